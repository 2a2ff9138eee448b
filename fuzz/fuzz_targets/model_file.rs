//! Any text is refused, or is a model that runs, has derivatives or refuses them, and saves.

#![no_main]

use libfuzzer_sys::fuzz_target;
use mulnet_runtime::{eval::Outside, model::Model};

fuzz_target!(|text: &str| {
    let Ok(model) = Model::from_json(text) else { return };
    let spans = model.domain().spans();
    let point = |t: f64| spans.iter().map(move |span| span.point(t));
    let strays = [f64::INFINITY, f64::NAN].into_iter().flat_map(|x| vec![x; spans.len()]);
    let points: Vec<f64> = [-1.0, 0.3, 1.0].into_iter().flat_map(point).chain(strays).collect();
    let values = model.evaluation().threads(1).outside(Outside::Clamp);
    // A lone point and a batch take different kernels.
    for points in [&points[..spans.len()], &points] {
        values.rows(points).expect("a model that loads has values");
        let _ = values.gradient().rows(points);
        let _ = values.hessian().rows(points);
    }
    if model.outputs().len() == 1 {
        model.value(&points[..spans.len()]);
    }
    let again = Model::from_json(&model.to_json()).expect("a saved model loads");
    assert_eq!(again.to_string(), model.to_string());
});
