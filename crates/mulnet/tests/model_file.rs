//! Saving and loading.

use mulnet::{Domain, ErrorKind, Fit, Model};
use serde_json::{Value, json};

fn models() -> Vec<Model> {
    let line = || Fit::new(Domain::new([("x", 0.1, 0.7)]).unwrap()).tol(1e-4);
    let plane = || {
        Fit::new(Domain::new([("x", 0.0, 1.0), ("é \"y\"", -3.0, 1e-3)]).unwrap())
            .tol(1e-2)
            .checks(4)
    };
    let function = |p: &[f64]| [(p[0] - 0.3).abs() * p[1], p[1].exp()];
    let fits = [
        line().run_formula("abs(x-0.3)"),
        line().smooth(true).run_formula("sin(x), 1e-300*x"),
        plane().run(function),
        plane().smooth(true).run(|p| (p[0] * p[1]).exp()),
    ];
    fits.into_iter().map(Result::unwrap).collect()
}

fn some_points(model: &Model) -> Vec<f64> {
    let point = |step| {
        model.domain().bounds().map(move |(low, high)| low + (high - low) * f64::from(step) / 70.0)
    };
    (0..70).flat_map(point).collect()
}

#[test]
fn saving_and_loading_changes_no_bit() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.json");
    for model in models() {
        model.save(&path).unwrap();
        let (loaded, points) = (Model::load(&path).unwrap(), some_points(&model));
        assert_eq!((loaded.to_json(), loaded.report()), (model.to_json(), model.report()));
        assert_eq!(loaded.eval(&points).unwrap(), model.eval(&points).unwrap());
        // As an editor on Windows saves it.
        std::fs::write(&path, format!("\u{feff}{}\r\n", model.to_json())).unwrap();
        assert_eq!(Model::load(&path).unwrap().to_json(), model.to_json());
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn a_file_cut_anywhere_is_an_error() {
    let text = models()[0].to_json();
    for length in 0..text.len() {
        assert_eq!(Model::from_json(&text[..length]).unwrap_err().kind(), ErrorKind::Format);
    }
}

#[test]
fn other_files_and_later_versions_are_named() {
    let cases = [
        (r#"{"format": "mulnet", "version": 3, "network": "anything"}"#.into(), "upgrade"),
        (r#"{"weights": []}"#.into(), "not a mulnet model"),
        ("x,y\n1,2".into(), "not a mulnet model"),
        ("[".repeat(100_000), "not a mulnet model"),
        (r#"{"format": "mulnet", "version": 1}"#.into(), "damaged"),
    ];
    for (text, expected) in cases {
        let message = Model::from_json(&text).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_report_that_no_fit_can_give_is_refused() {
    let file: Value = serde_json::from_str(&models()[3].to_json()).unwrap();
    let errors = "tol error bound train_mse test_mse per_output/0/error per_output/0/allowed \
        per_output/0/max_abs_error per_output/0/rmse per_output/0/noise per_output/0/linear_rmse \
        per_output/0/sobol_first/0 per_output/0/sobol_total/1 calls parameters";
    let negative = errors.split(' ').map(|place| (place, json!(-1.26e-7)));
    let absurd = [
        ("tol", json!(0)),
        ("tol", json!(null)),
        ("tol", json!(1e-15)),
        ("error", json!(1e-300)),
        ("per_output/0/error", json!(5)),
        ("per_output/0/name", json!("other")),
        ("per_output/0/r2", json!(1.5)),
        ("per_output/0/linear_r2", json!(1e308)),
        ("per_output/0/sobol_first/0", json!(2)),
        ("per_output/0/sobol_total", json!([1])),
        ("calls", json!(1)),
        ("neurons", json!(u64::MAX)),
    ];
    for (place, number) in negative.chain(absurd) {
        let mut changed = file.clone();
        *changed["report"].pointer_mut(&format!("/{place}")).unwrap() = number;
        let kind = Model::from_json(&changed.to_string()).err().map(|error| error.kind());
        assert_eq!(kind, Some(ErrorKind::Format), "{place}");
    }
}

fn pointers(value: &Value, here: String, all: &mut Vec<String>) {
    match value {
        Value::Array(items) => {
            (items.iter().enumerate().take(6))
                .for_each(|(index, item)| pointers(item, format!("{here}/{index}"), all));
        }
        Value::Object(fields) => {
            fields.iter().for_each(|(key, item)| pointers(item, format!("{here}/{key}"), all))
        }
        _ => {}
    }
    all.push(here);
}

#[test]
fn any_changed_field_gives_an_error_or_a_model_that_runs() {
    let replacements = [
        json!(null),
        json!(0),
        json!(1),
        json!(255),
        json!(4_000_000_000u64),
        json!(u64::MAX),
        json!(-1.26e-7),
        json!(-1e308),
        json!(1e308),
        json!([]),
        json!("?"),
    ];
    let (mut refused, mut accepted) = (0, 0);
    for model in models() {
        let (file, mut places): (Value, _) =
            (serde_json::from_str(&model.to_json()).unwrap(), Vec::new());
        pointers(&file, String::new(), &mut places);
        for (place, replacement) in
            places.iter().flat_map(|place| replacements.iter().map(move |r| (place, r)))
        {
            let mut changed = file.clone();
            *changed.pointer_mut(place).unwrap() = replacement.clone();
            let Ok(loaded) = Model::from_json(&changed.to_string()) else {
                refused += 1;
                continue;
            };
            accepted += 1;
            let points = some_points(&loaded);
            assert_eq!(loaded.eval(&points).unwrap().len(), 70 * loaded.outputs().len());
            loaded.hessian(&points[..loaded.domain().names().len()]).unwrap();
            assert!(loaded.to_string().contains(&format!("({}, ", loaded.report().measure)));
            if place.starts_with("/report") && model.domain().names().len() == 1 {
                assert!(loaded.to_svg().unwrap().starts_with("<svg"));
            }
        }
    }
    assert!(refused > 1000 && accepted > 1000);
}
