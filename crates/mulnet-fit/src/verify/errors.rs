//! The errors of a model at points where the function is known.

use std::ops::Range;

use mulnet_runtime::{
    accuracy::tolerance::{Measure, Size, Tolerance, in_units},
    base::{
        float::{largest, rms},
        samples::{Samples, column},
    },
    model::report::{OutputReport, updated},
};

/// A mean passes only if it would still pass this many standard errors higher.
const CONFIDENCE: f64 = 3.0;

/// A model's values beside the function's.
pub struct Comparison<'a> {
    pub samples: &'a Samples,
    /// The model at the same points.
    pub found: &'a [f64],
    /// The samples that are spread evenly over the domain. Means use only these.
    pub uniform: Range<usize>,
}

impl Comparison<'_> {
    fn truths(&self, output: usize) -> impl Iterator<Item = f64> + Clone + '_ {
        column(&self.samples.values, output, self.samples.outputs)
    }

    pub fn errors(&self, output: usize) -> impl Iterator<Item = f64> + Clone + '_ {
        column(self.found, output, self.samples.outputs)
            .zip(self.truths(output))
            .map(|(found, truth)| found - truth)
    }

    fn uniform<I: Iterator<Item = f64> + Clone>(
        &self,
        all: I,
    ) -> impl Iterator<Item = f64> + Clone + use<I> {
        all.skip(self.uniform.start).take(self.uniform.len())
    }

    /// What the samples show of one output. Its `error` is the largest seen, or for a mean, an upper
    /// confidence bound. `name` is left empty.
    pub fn report(&self, output: usize, measure: Measure, size: Size) -> OutputReport {
        let weigh = |(error, truth): (f64, f64)| in_units(error, measure.unit(size, truth));
        let worst = self
            .errors(output)
            .zip(self.truths(output))
            .map(weigh)
            .enumerate()
            .max_by(|a, b| a.1.total_cmp(&b.1));
        let (errors, truths) =
            (self.uniform(self.errors(output)), self.uniform(self.truths(output)));
        let rmse = rms(errors.clone());
        let mean: f64 = truths.clone().map(|truth| truth / self.uniform.len() as f64).sum();
        let deviation = rms(truths.map(|truth| truth - mean));
        updated!(OutputReport {
            error: match measure.is_mean() {
                true => in_units(rms_upper_bound(errors), measure.unit(size, 0.0)),
                false => worst.map_or(0.0, |worst| worst.1),
            },
            max_abs_error: largest(self.errors(output)),
            rmse,
            // A deviation this small is only the rounding of the mean.
            r2: (deviation > 1e-13 * mean.abs()).then(|| 1.0 - (rmse / deviation).powi(2)),
            worst_point: self.samples.point(worst.map_or(0, |worst| worst.0)).to_vec(),
            ..OutputReport::default()
        })
    }
}

/// Values whose plain mean square is that of `values` under `weights`.
pub(super) fn weighed<'a>(
    values: impl Iterator<Item = f64> + Clone + 'a,
    weights: &'a [f64],
) -> impl Iterator<Item = f64> + Clone + 'a {
    // A value that is not finite counts even where it has no weight.
    values.zip(weights).map(|(value, weight)| value * weight.sqrt())
}

/// An upper confidence bound on the RMS of the distribution that `errors` were drawn from.
pub(super) fn rms_upper_bound(errors: impl Iterator<Item = f64> + Clone) -> f64 {
    let (level, count) = (rms(errors.clone()), errors.clone().count() as f64);
    if level == 0.0 || level.is_infinite() {
        return level;
    }
    // A handful of errors may be alike by chance, so their spread is taken to be at least that of a sine.
    let squares = errors.map(|error| (error / level).powi(2));
    let spread = rms(squares.clone().map(|square| square - 1.0)).max(0.7);
    // The second term is that of Bernstein's inequality, for a heavy tail of which little was drawn.
    level * (1.0 + CONFIDENCE * (spread / count.sqrt() + largest(squares) / count)).sqrt()
}

/// Whether `outputs` meet the tolerance. Fills in what it allows each of them.
pub(crate) fn is_met(outputs: &mut [OutputReport], tolerance: Tolerance, sizes: &[Size]) -> bool {
    for (output, &size) in outputs.iter_mut().zip(sizes) {
        output.allowed =
            (tolerance.measure != Measure::Relative).then(|| tolerance.allowed(size, 0.0));
    }
    outputs.iter().all(|output| output.error <= tolerance.tol)
}
