//! Small inputs of the kinds that break approximation tools.

mod common;

use std::f64::consts::{PI, TAU};

use common::true_error;
use mulnet::{Domain, Error, ErrorKind, Evidence, Fit, FitError, Measure, Model};

const UNIT: (f64, f64) = (-1.0, 1.0);

fn on(ranges: &[(f64, f64)]) -> Fit<'static> {
    let inputs =
        ["x", "y", "z"].into_iter().zip(ranges).map(|(name, &(low, high))| (name, low, high));
    Fit::new(Domain::new(inputs).unwrap())
}

#[track_caller]
fn meets(fit: Fit, formula: &str, truth: impl Fn(&[f64]) -> f64) -> Model {
    let model = fit.run_formula(formula).unwrap();
    let error = true_error(&model, truth);
    assert!(error <= model.report().tol.unwrap(), "{formula} errs by {error:e}");
    model
}

#[track_caller]
fn missed(outcome: Result<Model, FitError>, reason: &str) -> Model {
    let Err(FitError::Missed(model)) = outcome else { panic!("expected a miss, got {outcome:?}") };
    assert_eq!(model.report().met, Some(false));
    assert!(model.report().limit.as_ref().unwrap().contains(reason), "{model}");
    *model
}

#[track_caller]
fn refused(outcome: Result<Model, FitError>, kind: ErrorKind) -> Error {
    match outcome {
        Err(FitError::Failed(error)) if error.kind() == kind => error,
        other => panic!("expected {kind:?}, got {:?}", other.map(|model| model.to_string())),
    }
}

#[test]
fn polynomials_that_alias_to_constants() {
    meets(on(&[UNIT]).tol(1e-10), "cos(128*acos(x))", |x| (128.0 * x[0].acos()).cos());
    meets(on(&[UNIT]).tol(1e-4), "sin(64*acos(x))", |x| (64.0 * x[0].acos()).sin());
}

#[test]
fn a_spike_between_the_nodes() {
    let truth = |x: &[f64]| x[0].cos() + (-((x[0] - 0.3137) / 0.002).powi(2)).exp();
    meets(on(&[UNIT]).tol(1e-8), "cos(x)+exp(-((x-0.3137)/0.002)^2)", truth);
    assert!(true_error(&on(&[UNIT]).tol(1e-8).run(truth).unwrap(), truth) <= 1e-8);
}

#[test]
fn a_needle_too_fine_for_sampling_is_found_by_a_proof() {
    let needle = "1+exp(-((x-0.61803)/1e-7)^2)";
    assert_eq!(on(&[UNIT]).run_formula(needle).unwrap().report().evidence, Evidence::Sampled);
    let model = on(&[UNIT]).prove(true).run_formula(needle).unwrap();
    assert_eq!(model.report().evidence, Evidence::Proved);
    for step in -500..=500 {
        let x = 0.61803 + 1e-9 * f64::from(step);
        let truth = 1.0 + (-((x - 0.61803) / 1e-7).powi(2)).exp();
        assert!((model.value(&[x]) - truth).abs() <= 2e-6, "at {x}");
    }
}

#[test]
fn a_bump_in_two_inputs() {
    let truth = |p: &[f64]| {
        (p[0] + p[1]).sin() + (-2000.0 * ((p[0] - 0.63).powi(2) + (p[1] + 0.47).powi(2))).exp()
    };
    let model = meets(on(&[UNIT; 2]), "sin(x+y)+exp(-2000*((x-0.63)^2+(y+0.47)^2))", truth);
    assert!((model.value(&[0.63, -0.47]) - 1.159318206614246).abs() < 1.16e-6);
}

#[test]
fn zero_and_constants_are_exact() {
    assert_eq!(meets(on(&[UNIT]).tol(1e-12), "0*x", |_| 0.0).value(&[0.3]), 0.0);
    let constant = meets(on(&[(0.0, 1.0), (-2.0, 5.0), (3.0, 4.0)]).tol(1e-14), "7.25", |_| 7.25);
    assert_eq!(constant.eval(&[0.5, 0.0, 3.0].repeat(100)).unwrap(), [7.25; 100]);
    assert_eq!((constant.report().parameters, constant.report().product_depth), (1, Some(0)));
}

#[test]
fn zero_up_to_rounding_suggests_an_absolute_tolerance() {
    let model =
        missed(on(&[(0.0, 3.0)]).tol(1e-8).run_formula("sin(x)^2+cos(x)^2-1"), "`absolute`");
    assert!(model.report().calls.unwrap() < 100_000);
    meets(on(&[(0.0, 3.0)]).tol(1e-8).measure(Measure::Absolute), "sin(x)^2+cos(x)^2-1", |_| 0.0);
}

#[test]
fn huge_and_tiny_values() {
    meets(on(&[UNIT]).tol(1e-12), "1e300*cos(3*x)", |x| 1e300 * (3.0 * x[0]).cos());
    meets(on(&[UNIT]).tol(1e-12), "1e-290*cos(3*x)", |x| 1e-290 * (3.0 * x[0]).cos());
}

#[test]
fn overflow_is_refused_with_a_point() {
    let error = refused(on(&[(0.0, 800.0)]).tol(1e-8).run_formula("exp(x)"), ErrorKind::Singular);
    assert!(error.point().unwrap()[0].exp().is_infinite());
}

#[test]
fn a_domain_far_from_zero() {
    for tol in [1e-6, 1e-12] {
        let model = meets(on(&[(1e9, 1e9 + 1.0)]).tol(tol), "sin(x-1e9)", |x| (x[0] - 1e9).sin());
        assert!((model.value(&[1e9 + 0.5]) - 0.479425538604203).abs() <= tol);
    }
}

#[test]
fn sampling_stays_inside_the_box() {
    let model = meets(on(&[(0.1, 0.7)]).tol(1e-12), "(sqrt(x-0.1)*sqrt(0.7-x))^2", |x| {
        (x[0] - 0.1) * (0.7 - x[0])
    });
    assert!(model.report().warnings.is_empty());
    for (x, truth) in [(0.1, 0.0), (0.4, 0.09), (0.7, 0.0)] {
        assert!((model.value(&[x]) - truth).abs() < 1e-13);
        assert!((model.eval(&[x; 100]).unwrap()[99] - truth).abs() < 1e-13);
    }
}

#[test]
fn a_reversed_range_is_named() {
    assert!(Domain::new([("speed", 1.0, 0.0)]).unwrap_err().to_string().contains("`speed`"));
}

#[test]
fn an_isolated_zero_over_zero_is_fitted() {
    let sinc = |x: f64| if x == 0.0 { 1.0 } else { x.sin() / x };
    let ratio = |x: f64| if x == 0.0 { 1.0 } else { x.exp_m1() / x };
    let model = meets(on(&[(-10.0, 10.0)]).tol(1e-12), "sin(x)/x", |x| sinc(x[0]));
    assert!(
        (model.value(&[0.0]) - 1.0).abs() < 1e-12 && model.report().warnings[0].contains("x=0")
    );
    for range in [UNIT, (0.0, 2.0), (-0.3, 5.0)] {
        let fit = || on(&[range]).tol(1e-10);
        meets(fit(), "(exp(x)-1)/x", |x| ratio(x[0]));
        meets(fit(), "x/(exp(x)-1)", |x| 1.0 / ratio(x[0]));
        meets(fit(), "(1-cos(x))/x^2", |x| sinc(x[0] / 2.0).powi(2) / 2.0);
    }
    meets(on(&[(0.0, 1.0)]).tol(1e-8), "x*log(x)", |x| {
        if x[0] == 0.0 { 0.0 } else { x[0] * x[0].ln() }
    });
    meets(on(&[UNIT; 2]).tol(1e-9), "sin(x-y)/(x-y)", |p| sinc(p[0] - p[1]));
    meets(on(&[(-8.0, 8.0); 2]).tol(1e-9), "r = hypot(x,y); sin(r)/r", |p| sinc(p[0].hypot(p[1])));
    let closure = on(&[UNIT]).tol(1e-10).run(|x| x[0].sin() / x[0]).unwrap();
    assert!(true_error(&closure, |x| sinc(x[0])) <= 1e-10);
}

#[test]
fn singular_ends() {
    let model = meets(on(&[(0.0, 1.0)]), "sqrt(x)", |x| x[0].sqrt());
    assert!(model.value(&[0.0]).abs() <= 1e-6 && (model.value(&[1e-10]) - 1e-5).abs() <= 1e-6);
    meets(on(&[(0.0, 1.0)]), "x^0.1", |x| x[0].powf(0.1));
    // Steep, but bounded, and so no pole.
    meets(on(&[(1e-30, 1.0)]).tol(1e-9), "log(x)", |x| x[0].ln());
    meets(on(&[(1e-12, 1.0)]).measure(Measure::Relative), "1/x", |x| 1.0 / x[0]);
    meets(on(&[UNIT]), "1/((x-0.3)^2+1e-12)", |x| 1.0 / ((x[0] - 0.3).powi(2) + 1e-12));
}

#[test]
fn poles_are_refused_with_their_place() {
    let cases = [
        ("1/(x-0.3)", UNIT, 0.3),
        ("tan(x/2)", (0.0, TAU), PI),
        ("1/(x^2-2)", (0.0, 2.0), 2f64.sqrt()),
        ("log(abs(x^2-0.5))", (0.0, 1.0), 0.5f64.sqrt()),
        ("x + 1e-7/cos(x)", (0.0, 2.0), PI / 2.0),
        ("sin(x)/x^2", UNIT, 0.0),
        ("1/sqrt(abs(x))", (-1.0, 2.0), 0.0),
        ("abs(x-1e-250)^-0.5", (-1.0, 2.0), 0.0),
        ("log(abs(x))", (-1.0, 2.0), 0.0),
        ("tan(x)", (0.0, PI / 2.0), PI / 2.0),
        ("gamma(x)", (-1.7, -0.2), -1.0),
    ];
    for (formula, range, pole) in cases {
        let error = refused(on(&[range]).run_formula(formula), ErrorKind::Singular);
        assert!((error.point().unwrap()[0] - pole).abs() < 1e-9, "{formula}: {error}");
    }
    let error = refused(on(&[UNIT; 2]).run_formula("1/(x^2+y^2-0.7)"), ErrorKind::Singular);
    assert!((error.point().unwrap().iter().map(|x| x * x).sum::<f64>() - 0.7).abs() < 1e-9);
    refused(on(&[UNIT; 3]).run(|p| (p[0] + p[1] * p[2] + 0.2).tan()), ErrorKind::Singular);
}

#[test]
fn nan_regions_are_refused_with_a_point() {
    let error = refused(on(&[UNIT; 2]).run_formula("sqrt(1.9-x^2-y^2)"), ErrorKind::Singular);
    assert!(error.point().unwrap().iter().map(|x| x * x).sum::<f64>() > 1.9);
    let error =
        refused(on(&[UNIT]).run_formula("x + 0*sqrt(abs(x-0.4)-0.001)"), ErrorKind::Singular);
    assert!((error.point().unwrap()[0] - 0.4).abs() < 0.001);
}

#[test]
fn a_kink_that_halving_never_meets() {
    let model = meets(on(&[UNIT]).tol(1e-9), "abs(x-1/3)+x", |x| (x[0] - 1.0 / 3.0).abs() + x[0]);
    assert!((model.value(&[1.0 / 3.0]) - 1.0 / 3.0).abs() < 1.7e-9);
}

#[test]
fn a_diagonal_kink_takes_regions_or_ends_with_an_honest_error() {
    meets(on(&[UNIT; 2]), "max(x,y)", |p| p[0].max(p[1]));
    // Floats allow no regions.
    let model =
        missed(on(&[UNIT; 2]).precision(mulnet::Precision::F32).run_formula("max(x,y)"), "budget");
    let error = true_error(&model, |p| p[0].max(p[1]));
    assert!(error <= model.report().error && model.report().error < 1e-2);
}

#[test]
fn jumps_get_a_border_on_the_exact_double() {
    let truth = |x: &[f64]| (x[0] - 0.2).signum() + x[0].cos();
    let model = meets(on(&[UNIT]).tol(1e-8), "(x-0.2)/abs(x-0.2)+cos(x)", truth);
    for x in [0.2f64.next_down(), 0.2f64.next_up()] {
        assert!((model.value(&[x]) - truth(&[x])).abs() < 2e-8);
    }
    let sign = on(&[UNIT]).run_formula("sign(x)").unwrap();
    for (x, truth) in [(-5e-324, -1.0), (0.0, 0.0), (5e-324, 1.0)] {
        assert!((sign.value(&[x]) - truth).abs() <= 1e-6);
    }
}

#[test]
fn a_small_jump_is_not_taken_for_noise() {
    for place in (1..=20).map(|step| f64::from(step) * 0.0471) {
        let truth = |x: &[f64]| (5.0 * x[0]).sin() + if x[0] < place { 0.0 } else { 1e-3 };
        let model = on(&[(0.0, 1.0)]).run(truth).unwrap();
        for x in [place.next_down(), place] {
            assert!((model.value(&[x]) - truth(&[x])).abs() <= 1e-6);
        }
    }
}

#[test]
fn fast_oscillation_is_not_taken_for_noise() {
    let truth = |x: &[f64]| (1000.0 * x[0]).sin();
    meets(on(&[UNIT]).tol(1e-10), "sin(1000*x)", truth);
    assert!(
        meets(on(&[UNIT]).tol(1e-10).smooth(true), "sin(1000*x)", truth).report().parameters < 1200
    );
    assert!(true_error(&on(&[UNIT]).tol(1e-10).run(truth).unwrap(), truth) <= 1e-10);
}

#[test]
fn a_chirp_ends_at_the_budget() {
    let model = missed(on(&[(1e-7, 1.0)]).run_formula("sin(1/x)"), "budget");
    assert!(model.report().calls.unwrap() <= 3_000_000);
}

#[test]
fn a_tolerance_below_rounding_says_what_is_reachable() {
    let error = refused(on(&[UNIT]).tol(1e-20).run_formula("exp(x)"), ErrorKind::Argument);
    assert!(error.to_string().contains("reachable"));
    missed(on(&[UNIT]).tol(1e-20).measure(Measure::Absolute).run_formula("exp(x)"), "reachable");
}

#[test]
fn noise_is_measured_and_the_reachable_tolerance_is_reachable() {
    let formula = "(exp(x)+1e10)-1e10";
    let model = missed(on(&[UNIT]).tol(1e-10).run_formula(formula), "noise");
    // Steps of 2^-19 have a deviation of 5.5e-7.
    assert!((3e-7..1e-6).contains(&model.report().per_output[0].noise.unwrap()));
    let limit = model.report().limit.as_ref().unwrap();
    let reachable: f64 = limit.rsplit(' ').nth(2).unwrap().parse().unwrap();
    meets(on(&[UNIT]).tol(reachable), formula, |x| (x[0].exp() + 1e10) - 1e10);
}

#[test]
fn an_even_function() {
    meets(on(&[UNIT]).tol(1e-12), "1/(1+16*x^2)", |x| 1.0 / (1.0 + 16.0 * x[0] * x[0]));
}

#[test]
fn relative_error_over_many_decades() {
    let model = meets(on(&[(0.0, 60.0)]).tol(1e-8).measure(Measure::Relative), "exp(-x)", |x| {
        (-x[0]).exp()
    });
    assert!((model.value(&[60.0]) / 8.75651076269652e-27 - 1.0).abs() <= 1e-8);
}

#[test]
fn relative_error_at_a_root_holds_if_that_can_be_divided_out_and_is_refused_if_not() {
    let fit = || on(&[(0.5, 3.0)]).tol(1e-8).measure(Measure::Relative);
    let model = fit().run_formula("log(x)").unwrap();
    for x in [1.0f64.next_down(), 1.0f64.next_up(), 1.0 + 1e-9, 2.5] {
        assert!((model.value(&[x]) / x.ln() - 1.0).abs() <= 1e-8);
    }
    let message = refused(fit().run_formula("exp(x) - 3"), ErrorKind::Argument).to_string();
    assert!(message.contains("`absolute`") && message.contains("--atol"));
}

#[test]
fn powers_bind_tightly_and_to_the_right() {
    assert!(
        (meets(on(&[(0.0, 3.0)]).tol(1e-13), "-x^2", |x| -x[0] * x[0]).value(&[2.0]) + 4.0).abs()
            < 1e-12
    );
    assert!(
        (meets(on(&[(0.0, 1.0)]).tol(1e-13), "2^3^2*x", |x| 512.0 * x[0]).value(&[1.0]) - 512.0)
            .abs()
            < 1e-10
    );
}
