//! The kinds of input and tolerance, as a Rust program spells them. `tests/test_ranges.py` has the rest.

use mulnet::{Complex64, Domain, ErrorKind, Fit, FitError, Input, Measure, Model, TableFit};

fn gases() -> Input {
    Input::Choices(vec!["argon".into(), "neon".into()])
}

#[test]
fn every_kind_of_input_is_fitted_and_saved() {
    let inputs =
        [("gas", gases()), ("n", Input::Integers(1, 300)), ("t", Input::Real(0.0, f64::INFINITY))];
    let domain = Domain::with_inputs(inputs).unwrap();
    let function = |p: &[f64]| {
        assert!(p[0].fract() == 0.0 && p[1].fract() == 0.0 && p[2].is_finite());
        [2.0, -1.0][p[0] as usize] * p[1].sqrt() / (1.0 + p[2])
    };
    let model = Fit::new(domain.clone()).tol(1e-7).run(function).unwrap();
    let model = Model::from_json(&model.to_json()).unwrap();
    assert_eq!(model.domain(), &domain);
    let neon = domain.index_of("gas", "neon").unwrap();
    for point in [[neon, 7.0, 0.3], [0.0, 300.0, 1e-9], [neon, 1.0, f64::MAX]] {
        assert!((model.value(&point) - function(&point)).abs() <= 1e-7 * 1200f64.sqrt());
    }
    assert!(model.value(&[0.5, 7.0, 1.0]).is_nan() && model.value(&[0.0, 7.5, 1.0]).is_nan());
    assert_eq!(domain.index_of("gas", "xenon").unwrap_err().kind(), ErrorKind::Argument);
}

#[test]
fn complex_outputs_have_their_own_tolerances() {
    let function = |x: &[f64]| [Complex64::cis(9.0 * x[0]), Complex64::new(x[0], 0.1).inv()];
    let fit = Fit::new(Domain::new([("x", -1.0, 1.0)]).unwrap()).measure(Measure::Relative);
    let model = fit
        .outputs(["phase", "pole"])
        .tols_by_name([("pole", 1e-11), ("phase", 1e-4)])
        .run(function)
        .unwrap();
    for x in (-100..=100).map(|step| f64::from(step) / 100.0) {
        let pairs = model.eval_complex(&[x]).unwrap().into_iter().zip(function(&[x]));
        assert!(
            pairs
                .zip([1e-4, 1e-11])
                .all(|((found, truth), tol)| (found / truth - 1.0).norm() <= tol)
        );
    }
}

#[test]
fn atol_covers_the_roots() {
    let fit = Fit::new(Domain::new([("x", 0.0, 3.0)]).unwrap()).measure(Measure::Relative);
    let model = fit.tol(1e-6).atol(1e-12).run_formula("exp(x) - 3").unwrap();
    for x in (0..60).flat_map(|power| [-1.0, 1.0].map(|side| 3f64.ln() + side * 0.5f64.powi(power)))
    {
        assert!(
            (model.value(&[x]) - (x.exp() - 3.0)).abs() <= 1e-12 + 1e-6 * (x.exp() - 3.0).abs()
        );
    }
}

#[test]
fn a_wrong_list_of_tolerances_is_refused_before_any_call() {
    let fit = Fit::new(Domain::new([("x", 0.0, 1.0)]).unwrap()).outputs(["a", "b"]).tols([1e-3]);
    let outcome = fit.run(|_| -> [f64; 2] { panic!("it was called") });
    assert!(matches!(outcome, Err(FitError::Failed(error)) if error.kind() == ErrorKind::Argument));
}

#[test]
fn a_column_in_memory_may_be_a_choice() {
    let x: Vec<f64> = (0..90).map(|row| (f64::from(row) * 0.618).fract()).collect();
    let kind: Vec<f64> = (0..90).map(|row| f64::from(row % 3)).collect();
    let y: Vec<f64> =
        x.iter().zip(&kind).map(|(x, &kind)| [1.0, -2.0, 0.5][kind as usize] * x).collect();
    let fit = TableFit::new().inputs(["kind", "x"]).choice("kind", ["a", "b", "c"]).tol(1e-6);
    let model = fit.run_columns(&[("kind", kind), ("x", x), ("y", y)], &["y"]).unwrap();
    assert!((model.value(&[1.0, 0.25]) + 0.5).abs() < 1e-6);
}
