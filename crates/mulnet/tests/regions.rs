//! Borders, bounds and failures through the Rust interface.

use std::cell::Cell;

use mulnet::{BorderKind, Bound, Domain, ErrorKind, Failures, Fit, FitError, Model};

fn square() -> Domain {
    Domain::new([("x", -1.0, 1.0), ("y", -1.0, 1.0)]).unwrap()
}

/// Holds `model` to `truth` at points of the square that fill it evenly. Both may be NaN.
fn assert_follows(model: &Model, truth: impl Fn(f64, f64) -> f64, allowed: f64) {
    for index in 0..20_000 {
        let [x, y] = [0.754_877_666_246_692_7, 0.569_840_290_998_053_2]
            .map(|step: f64| 2.0 * (0.3 + step * f64::from(index)).fract() - 1.0);
        let (found, truth) = (model.value(&[x, y]), truth(x, y));
        assert!(
            (found - truth).abs() <= allowed || found.is_nan() && truth.is_nan(),
            "{found} for {truth} at {x}, {y}"
        );
    }
}

#[test]
fn a_kink_along_a_curve_parts_two_regions() {
    let truth = |x: f64, y: f64| (y - 0.5 * x.sin()).abs() + x.exp();
    let model = Fit::new(square()).tol(1e-9).run(|p| truth(p[0], p[1])).unwrap();
    assert_follows(&model, truth, 5e-9);
    let [border] = &model.report().borders[..] else { panic!("{model}") };
    assert_eq!((model.report().regions, border.kind), (Some(2), BorderKind::Kink));
    assert!((border.point[1] - 0.5 * border.point[0].sin()).abs() < 1e-9);
    assert_follows(&Model::from_json(&model.to_json()).unwrap(), truth, 5e-9);
}

#[test]
fn a_closure_may_be_a_bound_and_no_call_lies_beyond_it() {
    let is_inside = |x: f64, y: f64| y >= x * x - 1.0 && y <= 0.5 * x.cos() && x + y < 1.0;
    let strays = Cell::new(0);
    let model = Fit::new(square())
        .between("y", "x^2-1", Bound::function(|earlier| Ok(0.5 * earlier[0].cos())))
        .r#where("x+y<1")
        .run(|p| {
            strays.set(strays.get() + u32::from(!is_inside(p[0], p[1])));
            (p[0] - p[1]).sin()
        })
        .unwrap();
    assert_eq!(strays.get(), 0);
    assert_follows(&model, |x, y| if is_inside(x, y) { (x - y).sin() } else { f64::NAN }, 1e-6);
}

#[test]
fn an_error_of_the_closure_ends_the_fit_or_the_domain() {
    let function =
        |p: &[f64]| if p[1] > p[0].powi(3) / 2.0 { Ok(p[0].cos() * p[1]) } else { Err("diverged") };
    let Err(FitError::Failed(error)) = Fit::new(square()).run(function) else {
        panic!("it was fitted")
    };
    assert_eq!(error.kind(), ErrorKind::Function);
    let model = Fit::new(square()).failures(Failures::Outside).border(1e-7).run(function).unwrap();
    assert_follows(&model, |x, y| function(&[x, y]).unwrap_or(f64::NAN), 1e-6);
}

#[test]
fn bounds_need_an_input_of_their_name() {
    let error = Fit::new(square()).between("z", 0.0, "x").run_formula("x*y").unwrap_err();
    assert!(error.to_string().contains("no such input"), "{error}");
}
