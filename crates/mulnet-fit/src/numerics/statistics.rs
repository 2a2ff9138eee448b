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

/// The mean fourth power over the square of the mean square. It is 3 for normal noise.
pub(crate) fn kurtosis(errors: impl Iterator<Item = f64> + Clone) -> f64 {
    let size = rms(errors.clone());
    rms(errors.map(|error| (error / size).powi(2))).powi(2)
}

/// Whether `errors` are clearly likelier to be normal noise in proportion to `values` than noise of one size.
pub(crate) fn grows_with(errors: &[f64], values: impl Iterator<Item = f64> + Clone) -> bool {
    /// Noise has no heavier tails, and a misfit that is largest where the values are has.
    const NOISE_KURTOSIS: f64 = 4.5;
    /// In the logarithm of the likelihood.
    const CLEARLY: f64 = 10.0;
    let shares = errors.iter().zip(values.clone()).map(|(error, value)| error / value);
    let ratio = rms(errors.iter().copied()) / rms(shares.clone());
    let gain: f64 = values.map(|value| (ratio / value.abs()).ln()).sum();
    gain > CLEARLY && kurtosis(shares) < NOISE_KURTOSIS
}

/// The least of `numbers` that this `share` of them does not exceed.
pub(crate) fn quantile(mut numbers: Vec<f64>, share: f64) -> f64 {
    let index = ((share * numbers.len() as f64).ceil() as usize).clamp(1, numbers.len()) - 1;
    *numbers.select_nth_unstable_by(index, f64::total_cmp).1
}
