//! Whenever a report says `met`, a dense independent check agrees.
//!
//! `MULNET_SEEDS=1000:2000 cargo test --test honesty` tries other seeds than the usual ones.

mod common;

use common::{Dice, true_error};
use mulnet::{Domain, Fit, FitError, Goal, Measure};

type Closure = Box<dyn Fn(&[f64]) -> f64>;

/// A random function as a formula, and as a closure that the formula language has no part in.
struct Function {
    text: String,
    at: Closure,
}

fn pick(dice: &mut Dice, count: usize) -> usize {
    (dice.between(0.0, count as f64) as usize).min(count - 1)
}

/// Its values are of order 1. Kinks come only if it may be rough.
fn random_function(
    dice: &mut Dice,
    ranges: &[(f64, f64)],
    depth: usize,
    may_be_rough: bool,
) -> Function {
    if depth == 0 {
        let axis = pick(dice, ranges.len());
        let (low, high) = ranges[axis];
        let (origin, slope) = (dice.between(low, high), dice.between(0.5, 2.5) / (high - low));
        let at = Box::new(move |x: &[f64]| (x[axis] - origin) * slope);
        return Function { text: format!("((x{axis} - {origin:e})*{slope:e})"), at };
    }
    let Function { text: a, at: f } = random_function(dice, ranges, depth - 1, may_be_rough);
    let Function { text: b, at: g } = random_function(dice, ranges, depth - 1, may_be_rough);
    let k = dice.between(1.0, 24.0 / (ranges.len() * depth) as f64);
    type Rule = fn(f64, f64, f64) -> f64;
    let rules: [(String, Rule); 12] = [
        (format!("({a} + {b})"), |a, b, _| a + b),
        (format!("({a}*{b})"), |a, b, _| a * b),
        (format!("sin({k}*{a} + {b})"), |a, b, k| (k * a + b).sin()),
        (format!("({b}*exp(-{k}*{a}^2))"), |a, b, k| b * (-k * a * a).exp()),
        (format!("({b}/(1 + {k}*{a}^2))"), |a, b, k| b / (1.0 + k * a * a)),
        (format!("(tanh({k}*{a}) - {b})"), |a, b, k| (k * a).tanh() - b),
        (format!("log(0.05 + {a}^2 + {b}^2)"), |a, b, _| (0.05 + a * a + b * b).ln()),
        (format!("atan({a} - {b})"), |a, b, _| (a - b).atan()),
        (format!("(abs({a}) + {b})"), |a, b, _| a.abs() + b),
        (format!("max({a}, {b})"), |a, b, _| a.max(b)),
        (format!("(abs({a})^2.5 - {b})"), |a, b, _| a.abs().powf(2.5) - b),
        (format!("hypot({a}, {b})"), |a, b, _| a.hypot(b)),
    ];
    let (text, rule) = rules[pick(dice, if may_be_rough { 12 } else { 8 })].clone();
    Function { text, at: Box::new(move |x| rule(f(x), g(x), k)) }
}

/// Fits one random case, and returns whether it was met.
fn check(seed: u64) -> bool {
    let dice = &mut Dice::new(seed);
    let inputs = [1, 1, 1, 2, 2, 3][pick(dice, 6)];
    let range = |_| {
        let width = 10f64.powf(dice.between(-6.0, 6.0));
        let low = width * [0.0, -0.5, 3.0, -1e4][pick(dice, 4)];
        (low, low + width)
    };
    let ranges: Vec<(f64, f64)> = (0..inputs).map(range).collect();
    let (depth, may_be_rough) =
        (1 + pick(dice, if inputs == 1 { 3 } else { 2 }), pick(dice, 3) == 0);
    let inner = random_function(dice, &ranges, depth, may_be_rough);
    let scale = 10f64.powi([0, 0, 7, -9, 200, -200][pick(dice, 6)]);
    let measure =
        [Measure::Scaled, Measure::Absolute, Measure::Relative, Measure::Rms][pick(dice, 4)];
    let most_digits = if may_be_rough && inputs > 1 { 4.0 } else { 15.0 - 2.0 * inputs as f64 };
    let tol = 0.1f64.powf(dice.between(1.5, most_digits))
        * if measure == Measure::Absolute { scale } else { 1.0 };
    let is_positive = measure == Measure::Relative;
    let text = format!("{scale:e}*{}({})", if is_positive { "exp" } else { "" }, inner.text);
    let truth = |x: &[f64]| scale * if is_positive { (inner.at)(x).exp() } else { (inner.at)(x) };

    let domain = Domain::new(
        ranges.iter().enumerate().map(|(axis, &(low, high))| (format!("x{axis}"), low, high)),
    );
    let fit = Fit::new(domain.unwrap())
        .tol(tol)
        .measure(measure)
        .seed(seed)
        .threads(1)
        .max_calls(400_000);
    let fit = fit
        .goal([Goal::Speed, Goal::Size][pick(dice, 2)])
        .smooth(!may_be_rough && pick(dice, 4) == 0);
    let outcome =
        if seed.is_multiple_of(2) { fit.run_formula(&text) } else { fit.checks(256).run(truth) };
    match outcome {
        Ok(model) => {
            let error = true_error(&model, truth);
            assert!(error <= tol, "seed {seed}: {text} errs by {error:e}\n{model}");
            true
        }
        Err(FitError::Missed(model)) => {
            assert!(model.report().limit.is_some());
            println!("seed {seed}: {model}");
            false
        }
        Err(error) => panic!("seed {seed}: {text} was refused: {error}"),
    }
}

/// The error at a kink or a cusp is a spike, which only a check that knows its place is sure to hit.
#[test]
fn a_met_tolerance_holds_at_the_very_tip_of_a_kink() {
    let met = seeds().filter(|&seed| {
        let dice = &mut Dice::new(!seed);
        let (tip, wave) = (dice.between(0.0, 1.0), dice.between(1.0, 20.0));
        let (size, power) = (0.1f64.powf(dice.between(0.0, 4.0)), [0.5, 1.0, 1.5][pick(dice, 3)]);
        let inputs = if seed % 8 == 1 { 2 } else { 1 };
        let tol = 0.1f64.powf(dice.between(2.0, [7.0, 5.0][inputs - 1]));
        let truth = |p: &[f64]| {
            let line = (wave * p[0]).sin() + size * (p[0] - tip).abs().powf(power);
            line * p.get(1).map_or(1.0, |y| y.cos())
        };
        let domain = Domain::new([("x", 0.0, 1.0), ("y", 0.0, 1.0)].into_iter().take(inputs));
        let fit = Fit::new(domain.unwrap()).tol(tol).measure(Measure::Absolute).seed(seed);
        let outcome = match seed % 4 {
            0 => fit.run_formula(&format!("sin({wave}*x) + {size}*abs(x - {tip})^{power}")),
            _ => fit.checks(256).run(truth),
        };
        let Ok(model) = outcome else { return false };
        for offset in (0..300).map(|step| 0.89f64.powi(step)).flat_map(|d| [0.0, d, -d]) {
            let point = &[(tip + offset).clamp(0.0, 1.0), 0.0][..inputs];
            let error = (model.value(point) - truth(point)).abs();
            assert!(error <= tol, "seed {seed} errs by {error:e} at {point:?}\n{model}");
        }
        true
    });
    assert!(met.count() * 100 >= seeds().count() * 95);
}

fn seeds() -> std::ops::Range<u64> {
    let seeds = std::env::var("MULNET_SEEDS").unwrap_or("0:180".into());
    let (first, last) = seeds.split_once(':').unwrap();
    first.parse().unwrap()..last.parse().unwrap()
}

#[test]
fn a_met_tolerance_survives_an_independent_search() {
    let met = seeds().filter(|&seed| check(seed)).count();
    // Never claiming anything would be honest too, but useless.
    assert!(met * 100 >= seeds().count() * 95, "only {met} were met");
}
