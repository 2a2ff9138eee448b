//! The options of a fit, and what its report promises.

mod common;

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
    collections::HashSet,
    ops::ControlFlow,
};

use common::{Dice, true_error};
use mulnet::{Domain, ErrorKind, Fit, FitError, Goal, Model, Outside, Processor};

fn line() -> Fit<'static> {
    Fit::new(Domain::new([("x", 0.0, 2.0)]).unwrap())
}

fn plane<'a>() -> Fit<'a> {
    Fit::new(Domain::new([("T", 300.0, 450.0), ("P", 1e6, 2e7)]).unwrap())
}

fn wave(p: &[f64]) -> f64 {
    (p[0] / 20.0).sin() * p[1].ln()
}

fn best(outcome: Result<Model, FitError>) -> Model {
    match outcome {
        Err(FitError::Missed(model)) => *model,
        other => panic!("expected a miss, got {:?}", other.map(|model| model.to_string())),
    }
}

#[test]
fn every_call_is_counted_inside_the_domain_and_made_once() {
    let mut seen = HashSet::new();
    let model = plane().checks(256).run(|p| {
        assert!((300.0..=450.0).contains(&p[0]) && (1e6..=2e7).contains(&p[1]));
        assert!(seen.insert([p[0].to_bits(), p[1].to_bits()]));
        wave(p)
    });
    let report = model.unwrap().report().clone();
    assert_eq!(report.calls, Some(seen.len()));
    assert!((256..seen.len()).contains(&report.checks.unwrap()));
}

#[test]
fn each_output_meets_the_tolerance_on_its_own_scale() {
    let model = line()
        .tol(1e-9)
        .outputs(["big", "small"])
        .run_formula("1e9*exp(x), 1e-9*sin(30*x)")
        .unwrap();
    assert_eq!(model.outputs(), ["big", "small"]);
    for x in (0..=2000).map(|step| f64::from(step) / 1000.0) {
        let values = model.eval(&[x]).unwrap();
        assert!(
            (values[0] / 1e9 - x.exp()).abs() <= 7.39e-9
                && (values[1] * 1e9 - (30.0 * x).sin()).abs() <= 1e-9
        );
    }
}

#[test]
fn the_size_goal_is_smaller_and_smooth_has_no_pieces() {
    // With wider vectors, the smallest network is also the fastest.
    let [fast, small, smooth] =
        [plane().processor(Processor::Avx2), plane().goal(Goal::Size), plane().smooth(true)]
            .map(|fit| fit.tol(1e-9).run(wave).unwrap());
    assert!(small.report().parameters < fast.report().parameters);
    assert!(
        smooth.report().pure && smooth.report().pieces.is_none() && smooth.report().depth.is_some()
    );
    for model in [fast, small, smooth] {
        assert!(true_error(&model, wave) <= model.report().error);
    }
}

#[test]
fn one_polynomial_cannot_follow_a_jump() {
    let model = best(line().smooth(true).run_formula("sign(x-0.7)"));
    assert!(model.report().pure && model.report().limit.as_ref().unwrap().contains("smooth"));
}

#[test]
fn derivatives_approach_those_of_the_function() {
    for smooth in [false, true] {
        let model = plane().tol(1e-13).smooth(smooth).run(wave).unwrap();
        let ([t, p], (sin, cos)) = ([333.0, 7e6f64], (333.0f64 / 20.0).sin_cos());
        let mixed = cos / 20.0 / p;
        let exact =
            [cos / 20.0 * p.ln(), sin / p, -sin / 400.0 * p.ln(), mixed, mixed, -sin / p / p];
        let found = [model.gradient(&[t, p]).unwrap(), model.hessian(&[t, p]).unwrap()].concat();
        for (found, exact) in found.iter().zip(exact) {
            assert!((found / exact - 1.0).abs() < 1e-4, "{found} against {exact}");
        }
    }
}

#[test]
fn clamping_keeps_the_value_beside_a_slope_of_zero() {
    let model = plane().run(wave).unwrap();
    let border = model.domain().bounds().next().unwrap().1;
    let on_border = model.value_and_gradient(&[border, 7e6]).unwrap();
    assert_eq!(on_border[0], model.value(&[border, 7e6]));
    assert_eq!(on_border[1..], model.gradient(&[border, 7e6]).unwrap());
    let clamped = model.evaluation().outside(mulnet::Outside::Clamp).value_and_gradient();
    assert_eq!(clamped.width(), 3);
    assert_eq!(clamped.rows(&[2.0 * border, 7e6]).unwrap(), [on_border[0], 0.0, on_border[2]]);
}

#[test]
fn the_model_does_not_depend_on_threads() {
    let with =
        |threads| plane().threads(threads).run_formula("jv(T/100, P/1e6)").unwrap().to_json();
    assert!(with(1) == with(3));
}

#[test]
fn a_budget_of_calls_is_kept() {
    for max_calls in [30, 100, 700, 5000] {
        let mut calls = 0;
        let model = best(plane().tol(1e-10).max_calls(max_calls).run(|p| {
            calls += 1;
            (p[0] - p[1] / 4e4).abs() * (p[0] / 2.0).sin() * (p[1] / 3e5).sin()
        }));
        assert!(calls <= max_calls && model.report().calls == Some(calls));
        assert!(model.report().limit.as_ref().unwrap().contains("max-calls"));
    }
    assert!(line().max_calls(100).run(|x| x[0].exp()).is_ok());
}

#[test]
fn a_time_limit_ends_the_fit_without_a_claim() {
    let mut calls = 0;
    let model = best(line().max_seconds(2.0).run(|x| {
        calls += 1;
        if calls == 40 {
            std::thread::sleep(std::time::Duration::from_secs(2));
        }
        (50.0 * x[0]).sin()
    }));
    assert!(model.report().limit.as_ref().unwrap().contains("max-seconds"));
}

#[test]
fn errors_and_interruptions_reach_the_caller() {
    let failing =
        |x: &[f64]| if x[0] > 1.5 { Err(std::io::Error::other("too hot")) } else { Ok(x[0]) };
    let Err(FitError::Failed(error)) = line().run(failing) else { panic!() };
    assert!(error.point().unwrap()[0] > 1.5);
    assert!(error.into_cause().unwrap().downcast::<std::io::Error>().is_ok());

    let outcome = plane().progress(|_| ControlFlow::Break(())).run_formula("sin(T*P)");
    assert!(
        matches!(outcome, Err(FitError::Failed(error)) if error.kind() == ErrorKind::Interrupted)
    );
}

#[test]
fn senseless_options_are_refused() {
    let fits = [
        line().tol(0.0),
        line().tol(f64::NAN),
        line().checks(0),
        line().max_calls(2),
        line().max_seconds(-1.0),
        line().outputs(["a", "b"]),
    ];
    for fit in fits {
        assert!(
            matches!(fit.run_formula("x"), Err(FitError::Failed(error)) if error.kind() == ErrorKind::Argument)
        );
    }
}

#[test]
fn noise_is_smoothed_and_reported() {
    let mut dice = Dice::new(0);
    let model = best(plane().tol(1e-10).run(|p| wave(p) + dice.between(-1e-3, 1e-3)));
    let (deviation, report) = (1e-3 / 3f64.sqrt(), model.report());
    assert!((0.5..2.0).contains(&(report.per_output[0].noise.unwrap() / deviation)), "{report}");
    assert!(report.calls.unwrap() < 8000, "{report}");
    // An interpolant would be as far from the clean function as the noise is, and more.
    let points: Vec<f64> =
        (0..2000).flat_map(|_| [dice.between(300.0, 450.0), dice.between(1e6, 2e7)]).collect();
    let values = model.eval(&points).unwrap();
    let squares: f64 =
        points.chunks(2).zip(values).map(|(p, value)| (value - wave(p)).powi(2)).sum();
    assert!((squares / 2000.0).sqrt() < 0.6 * deviation);
}

#[test]
fn a_function_printed_to_few_digits_is_noise_and_not_many_jumps() {
    for digits in [1e3, 1e6] {
        let report =
            best(line().tol(1e-9).run(|x| (x[0].exp() * digits).round() / digits)).report().clone();
        assert!(report.calls.unwrap() < 3000 && report.error < 1.0 / digits, "{report}");
    }
}

#[test]
fn a_point_outside_can_be_an_error() {
    let model = plane().run(wave).unwrap();
    let error =
        model.evaluation().outside(Outside::Error).rows(&[300.0, 1e6, 451.0, 1e6]).unwrap_err();
    assert_eq!((error.kind(), error.point()), (ErrorKind::Outside, Some(&[451.0, 1e6][..])));
    assert!(model.eval(&[300.0]).is_err());
}

struct Counting;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

// SAFETY: it only counts, and passes every call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn a_single_point_allocates_nothing() {
    let cases = [
        (line().run_formula("sin(9*x)"), &[0.5][..]),
        (plane().run(wave), &[333.0, 7e6]),
        (plane().smooth(true).run(wave), &[333.0, 7e6]),
    ];
    for (model, point) in cases {
        let model = model.unwrap();
        let (first, before, mut again) = (model.value(point), ALLOCATIONS.get(), [0.0]);
        assert_eq!((model.value(point), ALLOCATIONS.get()), (first, before));
        model.evaluation().rows_into(point, &mut again).unwrap();
        let before = ALLOCATIONS.get();
        model.evaluation().rows_into(point, &mut again).unwrap();
        assert_eq!((again, ALLOCATIONS.get()), ([first], before));
    }
}
