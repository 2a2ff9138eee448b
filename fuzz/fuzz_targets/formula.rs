//! Any text is refused, or is a formula that can be evaluated anywhere.

#![no_main]

use libfuzzer_sys::fuzz_target;
use mulnet_fit::formula::{Formula, constant};

const POINTS: [[f64; 2]; 5] =
    [[0.0, 1.0], [-0.7, 2.5], [1e300, -1e-300], [-3.0, 1e9], [f64::INFINITY, f64::NAN]];

fuzz_target!(|text: &str| {
    let _ = constant(text);
    if let Ok(formula) = Formula::parse(text, &["x".into(), "y".into()]) {
        let values = formula.evaluate(POINTS.as_flattened(), 1);
        assert_eq!(values.len(), POINTS.len() * formula.outputs());
        formula.rounding(POINTS.as_flattened(), &values, 1);
    }
});
