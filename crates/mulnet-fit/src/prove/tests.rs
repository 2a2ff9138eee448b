//! Enclosures hold the truth: mpmath's values of formulas, and what the evaluator returns.

use mulnet_runtime::{
    accuracy::precision::Precision,
    base::random::Random,
    eval::{Evaluator, Isa},
    geometry::{domain::Domain, region::Span},
    network::Valid,
};

use super::{ball::Ball, computed::Computation, exact, interval::Interval, taylor::Taylor};
use crate::{
    formula::Formula,
    job,
    problem::{Goal, Options},
    source::Function,
};

/// A point in the box's own coordinates, and the head and tail of the value there.
type Point = (Vec<f64>, f64, f64);
/// The ends of a box along each input, and points in it.
type Case = (Vec<[f64; 2]>, Vec<Point>);

fn assert_holds(enclosure: &Taylor, at: &[Ball], value: Ball, context: &str) {
    let (range, nearby) = (enclosure.range(), value.interval());
    assert!(range.low <= nearby.low && nearby.high <= range.high, "{context}: {range:?}");
    assert!(nearby.most() <= enclosure.bound(), "{context}");
    let (polynomial, remainder) = enclosure.clone().split();
    let distance = (polynomial.precisely(at) - value).interval().least();
    assert!(distance <= remainder, "{context}: {distance:e} is above {remainder:e}");
}

#[test]
fn formulas_are_enclosed_tightly() {
    let text = include_str!("enclosures.json");
    for (text, boxes) in serde_json::from_str::<Vec<(String, Vec<Case>)>>(text).unwrap() {
        let names = ["x", "y", "z"].map(String::from);
        let formula = Formula::parse(&text, &names[..boxes[0].0.len()]).unwrap();
        let mut tight = 0;
        for (ends, points) in &boxes {
            let region: Vec<Span> = ends.iter().map(|&[low, high]| Span { low, high }).collect();
            let Some(outputs) = exact::enclose(&formula, &Taylor::inputs(&region)) else {
                continue;
            };
            for (at, head, tail) in points {
                let (value, context) = (Ball::from(*head) + *tail, format!("{text} on {ends:?}"));
                let mapped: Vec<Ball> = at.iter().map(|&t| t.into()).collect();
                // Only a value that is no double gets room for the digits beyond its tail.
                if *tail == 0.0 {
                    assert!(outputs[0].range().contains(*head), "{context}");
                    continue;
                }
                assert_holds(&outputs[0], &mapped, value, &context);
                let of = |(span, t): (&Span, &f64)| span.low + span.width() * (t + 1.0) / 2.0;
                let point: Vec<f64> = region.iter().zip(at).map(of).collect();
                let single = exact::enclose(&formula, &Taylor::inputs(&super::claim::only(&point)));
                assert_holds(&single.unwrap()[0], &[], value, &context);
            }
            let size = outputs[0].range().most().max(1.0);
            tight += usize::from(outputs[0].clone().split().1 < 1e-12 * size);
        }
        assert!(tight >= 3, "{text} has only {tight} tight enclosures");
    }
}

#[test]
fn a_formula_that_may_be_undefined_has_no_enclosure() {
    let region = [Span { low: -1.0, high: 1.5 }];
    let cases =
        ["1/x", "x/x", "log(x+1)", "sqrt(x)", "tan(2*x)", "asin(x)", "gamma(x)", "x^0.5", "x^-2"];
    for text in cases {
        let formula = Formula::parse(text, &["x".into()]).unwrap();
        assert!(exact::enclose(&formula, &Taylor::inputs(&region)).is_none(), "{text}");
    }
}

#[test]
fn intervals_hold_the_results_of_wider_arithmetic() {
    let random = &mut Random::new(0, 0);
    let mut number = || random.between(-1.0, 1.0) * 10f64.powf(random.between(-100.0, 100.0));
    for _ in 0..20_000 {
        let (a, b) = (number(), number());
        let (narrow, wide) = (Interval::point(a), Ball::from(a));
        let pairs = [(narrow + b, wide + b), (narrow * b, wide * b), (narrow / b, wide / b)];
        for (interval, precise) in pairs {
            assert!(interval.high <= interval.low.next_up(), "{a} and {b}");
            assert!((precise - interval.low).interval().high >= 0.0, "{a} and {b}");
            assert!((precise - interval.high).interval().low <= 0.0, "{a} and {b}");
        }
    }
}

#[test]
fn what_the_evaluator_returns_is_enclosed_on_every_instruction_set() {
    let ranges = [("x", -0.7, 1.1), ("y", 1e3, 1e3 + 1.0), ("z", 0.0, 0.3)];
    let fits = [
        (1, Goal::Speed, false, "sin(9*x)/x"),
        (1, Goal::Speed, true, "sin(40*x), x"),
        (1, Goal::Size, false, "abs(x - 2) * exp(x)"),
        (1, Goal::Depth, false, "cos(3*x)"),
        (2, Goal::Speed, false, "sin(9*x*(y-999)), x*y"),
        (2, Goal::Speed, true, "sin(3*x + y)"),
        (2, Goal::Depth, false, "exp(x) * cos(y)"),
        (3, Goal::Speed, false, "abs(x) * cos(y + 9*z)"),
        (3, Goal::Speed, true, "exp(x*z) * cos(y)"),
    ];
    let random = &mut Random::new(1, 0);
    for (inputs, goal, smooth, text) in fits {
        let (ranges, tol) =
            if inputs == 1 { (&[("x", 0.1, 7.3)][..], 1e-11) } else { (&ranges[..inputs], 1e-7) };
        let domain = Domain::new(ranges.iter().copied()).unwrap();
        let function = Function::Formula(Formula::parse(text, domain.names()).unwrap());
        let options = Options { tol: Some(tol), goal, smooth, ..Options::new(domain) };
        let model = job::run(options, function, Some(text)).unwrap();
        assert_eq!(model.report().met, Some(true));
        let (network, bounds) =
            (Valid::new(model.network().clone()).unwrap(), model.domain().spans());
        let on = |isa| Evaluator::with_isa(network.clone(), bounds, isa);
        let evaluators: Vec<Evaluator> = Isa::available().into_iter().map(on).collect();
        let form = &Computation::all(&network, bounds, Precision::F64).unwrap()[0];
        let cells = form.cells(bounds);
        for round in 0..12 {
            let (cell, whole) = &cells[random.below(cells.len())];
            let part = |span: &Span| {
                let width = span.width() * 0.25f64.powi(round);
                let low = random.between(span.low - width, span.high);
                Span { low: span.clamp(low), high: span.clamp(low + width) }
            };
            let region: Vec<Span> = whole.iter().map(part).collect();
            let enclosures = form.enclose(*cell, &Taylor::inputs(&region), [false; 3]).unwrap();
            for _ in 0..20 {
                let coordinate =
                    |span: &Span| span.point(random.between(-1.2, 1.2).clamp(-1.0, 1.0));
                let point: Vec<f64> = region.iter().map(coordinate).collect();
                let mapped = |(span, &x): (&Span, &f64)| {
                    let (centre, radius) = Interval::new(span.low, span.high).centre_and_radius();
                    (Ball::from(x) - centre) / if radius > 0.0 { radius } else { 1.0 }
                };
                let at: Vec<Ball> = region.iter().zip(&point).map(mapped).collect();
                for evaluator in &evaluators {
                    // A batch, a lone point and a single value take different paths.
                    let mut values = evaluator.values(&point.repeat(4), 1);
                    values.extend(evaluator.values(&point, 1));
                    values.extend((enclosures.len() == 1).then(|| evaluator.value(&point)));
                    for (value, enclosure) in values.into_iter().zip(enclosures.iter().cycle()) {
                        let context = format!("{:?} at {point:?}", model.formula());
                        assert_holds(enclosure, &at, value.into(), &context);
                    }
                }
            }
        }
    }
}
