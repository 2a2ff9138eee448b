//! The least-squares plane, which a fit falls back on when its budget allows nothing better.

use mulnet_linalg::{Mat, least_squares};
use mulnet_runtime::{
    base::{
        float::largest,
        samples::{Samples, column},
    },
    network::{Builder, Layer, Row},
};

use super::request::Shaped;
use crate::problem::Problem;

/// With fewer points than coefficients, it picks the flattest plane through them.
const RIDGE: f64 = 1e-6;

/// `None` if it would take more levels than are allowed.
pub(crate) fn plane(problem: &Problem, samples: &Samples) -> Option<Shaped> {
    let (spans, &Samples { inputs, outputs, .. }) = (problem.domain.spans(), samples);
    let design = Mat::from_fn(samples.len(), inputs + 1, |row, input| match spans.get(input) {
        Some(span) => span.frame().apply(samples.point(row)[input]),
        None => 1.0,
    });
    let row = |output: usize| {
        let values = column(&samples.values, output, outputs);
        let mean: f64 = values.clone().map(|value| value / samples.len() as f64).sum();
        let unit = largest(values.map(|value| value - mean)).max(f64::MIN_POSITIVE);
        let targets =
            Mat::from_fn(samples.len(), 1, |row, _| (samples.values_at(row)[output] - mean) / unit);
        let solution = least_squares(design.as_ref(), targets.as_ref(), RIDGE);
        let weights = (0..inputs).map(|input| (input as u32, unit * solution[(input, 0)]));
        Row { weights: weights.collect(), bias: mean + unit * solution[(inputs, 0)] }
    };
    let rows: Vec<Row> = (0..outputs).map(row).collect();
    let numbers = rows.iter().flat_map(|row| row.weights.iter().map(|w| w.1).chain([row.bias]));
    largest(numbers).is_finite().then_some(())?;
    let mut builder = Builder::on(spans);
    let values = builder.push(Layer::Sparse { rows });
    let reason = "a plane, since nothing that was learned is clearly closer".into();
    let shaped = Shaped::new(builder.finish(values), reason);
    problem.max_levels.is_none_or(|most| shaped.levels() <= most).then_some(shaped)
}
