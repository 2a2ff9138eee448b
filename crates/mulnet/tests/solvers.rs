//! Budgets, derivatives, monotone fits, inverses and fixed point through the Rust API.

use mulnet::{Domain, Fit, Outside, Precision};

fn unit() -> Domain {
    Domain::new([("x", 0.0, 1.0)]).unwrap()
}

fn grid() -> Vec<f64> {
    (0..=1000).map(|k| f64::from(k) / 1000.0).collect()
}

#[test]
fn a_budget_is_kept_and_its_intervals_cover_the_function() {
    let f = |x: f64| (5.0 * x).sin() / (1.0 + x);
    let model = Fit::new(unit()).budget(12).run(|x| f(x[0])).unwrap();
    assert_eq!(model.report().calls, Some(12));
    let (low, high) = model.interval(&grid(), 0.95).unwrap();
    let is_covered = |(k, x): &(usize, f64)| (low[*k]..=high[*k]).contains(&f(*x));
    assert!(grid().into_iter().enumerate().filter(is_covered).count() > 900);
}

#[test]
fn a_checked_slope_goes_on_outside_and_inverts() {
    let fit = Fit::new(unit()).tol(1e-12).gradient_tol(1e-8);
    let model = fit.run(|x| x[0].exp()).unwrap();
    let inverse = model.invert("x", 1e-9).unwrap();
    for (x, slope) in grid().into_iter().zip(model.gradient(&grid()).unwrap()) {
        assert!((slope - x.exp()).abs() <= 1e-8 * 1f64.exp());
        assert!((inverse.value(&[x.exp()]) - x).abs() <= 1e-9);
    }
    let beyond = model.evaluation().outside(Outside::Extrapolate).rows(&[-2.0]).unwrap();
    assert!((beyond[0] + 1.0).abs() < 1e-7);
}

#[test]
fn a_monotone_model_is_sorted() {
    let fit = Fit::new(unit()).tol(1e-3).increasing(["x"]);
    let values = fit.run_formula("tanh(9*x)").unwrap().eval(&grid()).unwrap();
    assert!(values.is_sorted_by(|a, b| *a <= b + 4.0 * f64::EPSILON));
}

#[test]
fn fixed_point_exports_only_integers() {
    let fit = Fit::new(unit()).tol(1e-4).precision(Precision::Q15);
    let (model, folder) = (fit.run_formula("exp(x)").unwrap(), tempfile::tempdir().unwrap());
    model.export(folder.path().join("f.c")).unwrap();
    let source = std::fs::read_to_string(folder.path().join("f.c")).unwrap();
    assert!(source.contains("int16_t") && !source.contains("double") && !source.contains("float"));
}
