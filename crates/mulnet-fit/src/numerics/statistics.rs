//! Summaries of a list of numbers.

use mulnet_runtime::{base::float::rms, geometry::region::Span};

/// The median of |z| for a standard normal z, which turns a median deviation into a standard one.
pub(crate) const NORMAL_MEDIAN: f64 = 0.67;

pub fn range(values: impl Iterator<Item = f64> + Clone) -> Span {
    Span { low: values.clone().fold(f64::MAX, f64::min), high: values.fold(f64::MIN, f64::max) }
}

/// The mean and the standard deviation, free of overflow.
pub fn moments(values: impl Iterator<Item = f64> + Clone) -> (f64, f64) {
    let count = values.clone().count() as f64;
    let mean: f64 = values.clone().map(|value| value / count).sum();
    (mean, rms(values.map(|value| value - mean)))
}

pub fn rms_error(found: &[f64], truths: &[f64]) -> f64 {
    rms(found.iter().zip(truths).map(|(found, truth)| found - truth))
}
