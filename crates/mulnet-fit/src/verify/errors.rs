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

use super::margins::CONFIDENCE;
use crate::problem::Stop;

/// A deviation below this share of the mean is only the rounding of that.
const ROUNDING: f64 = 1e-13;
/// A few errors may be alike by chance, so their squares are taken to spread at least as those of a
/// sine.
const LEAST_SPREAD: f64 = 0.7;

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

    /// The error at each sample, in the units of `measure`.
    pub fn weighed(
        &self,
        output: usize,
        measure: Measure,
        size: Size,
    ) -> impl Iterator<Item = f64> + Clone + '_ {
        let pairs = column(self.found, output, self.samples.outputs)
            .zip(self.samples.values.chunks(self.samples.outputs.max(1)));
        pairs.map(move |(found, truths)| measure.error(size, found, truths, output))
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
        let worst =
            self.weighed(output, measure, size).enumerate().max_by(|a, b| a.1.total_cmp(&b.1));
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
            r2: (deviation > ROUNDING * mean.abs()).then(|| 1.0 - (rmse / deviation).powi(2)),
            worst_point: worst.map_or(Vec::new(), |worst| self.samples.point(worst.0).to_vec()),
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
    let squares = errors.map(|error| (error / level).powi(2));
    let spread = rms(squares.clone().map(|square| square - 1.0)).max(LEAST_SPREAD);
    // The second term is that of Bernstein's inequality, for a heavy tail of which little was drawn.
    level * (1.0 + CONFIDENCE * (spread / count.sqrt() + largest(squares) / count)).sqrt()
}

/// Whether the error is so large a share of the function that no tolerance is worth suggesting.
pub(crate) fn is_useless(error: f64, measure: Measure) -> bool {
    const TENTH: f64 = 0.1;
    error > TENTH && !matches!(measure, Measure::Absolute | Measure::L2)
}

/// The one verdict on a function, a table, a construction and a proof: whether `outputs` meet the
/// tolerance, after work that ended with `stops`. Fills in what it allows each of them.
pub(crate) fn is_met(
    outputs: &mut [OutputReport],
    tolerance: Tolerance,
    sizes: &[Size],
    stops: &[Stop],
) -> bool {
    for (output, &size) in outputs.iter_mut().zip(sizes) {
        output.allowed =
            (tolerance.measure != Measure::Relative).then(|| tolerance.allowed(size, 0.0));
    }
    outputs.iter().all(|output| output.error <= output.tol.unwrap_or(tolerance.tol))
        && !stops.iter().any(Stop::is_unfinished)
}

/// What a way of probing found out about one output of a network, in the measure's units.
pub(super) struct Parts {
    /// Its `error` is the least that can be claimed: what the checks show of the network itself.
    pub seen: OutputReport,
    /// From the function to the reference, with its margin.
    pub reference: f64,
    /// From the reference to the network, without a margin.
    pub distance: f64,
}

impl Parts {
    pub fn total(self, margin: f64, measure: Measure, size: Size) -> OutputReport {
        let Self { mut seen, reference, distance } = self;
        // Another instruction set may round the result the other way.
        let rounding = match seen.error > 0.0 {
            true => in_units(f64::EPSILON * size.peak, measure.unit(size, size.peak)),
            false => 0.0,
        };
        seen.error = largest([seen.error, reference + margin * distance + rounding]);
        seen
    }
}

#[cfg(test)]
mod tests {
    use mulnet_runtime::accuracy::tolerance::Role;

    use super::*;

    const SIZE: Size = Size {
        peak: 2.0,
        rms: 1.0,
        weight: 1.0,
        offset: 0.0,
        is_near_a_root: false,
        role: Role::Real,
    };

    fn total(seen: f64, reference: f64, distance: f64) -> OutputReport {
        let seen = updated!(OutputReport { error: seen, ..OutputReport::default() });
        Parts { seen, reference, distance }.total(1.5, Measure::Scaled, SIZE)
    }

    #[test]
    fn the_parts_add_up_and_never_hide_what_was_seen() {
        assert!((total(0.1, 0.25, 0.5).error - 1.0).abs() < 1e-15);
        assert_eq!(total(3.0, 0.25, 0.5).error, 3.0);
        assert_eq!(total(0.0, 0.0, 0.0).error, 0.0);
    }

    #[test]
    fn a_part_that_is_not_a_number_is_never_met() {
        let tolerance = Tolerance::new(1e300, Measure::Scaled).unwrap();
        for parts in [[f64::NAN, 0.0, 0.0], [0.0, f64::NAN, 0.0], [0.0, 0.0, f64::NAN]] {
            assert!(!is_met(&mut [total(parts[0], parts[1], parts[2])], tolerance, &[SIZE], &[]));
        }
    }

    #[test]
    fn unfinished_work_is_never_met_but_work_that_reached_its_floor_may_be() {
        let tolerance = Tolerance::new(1e-6, Measure::Scaled).unwrap();
        let met = |stop| is_met(&mut [total(0.0, 0.0, 0.0)], tolerance, &[SIZE], &[stop]);
        assert!(met(Stop::Noise(1e-9)) && met(Stop::Rounding));
        assert!(
            ![Stop::Time, Stop::Calls(9), Stop::Unchecked(Stop::Work.into())].into_iter().any(met)
        );
    }

    /// The fourth power of an exponential number has a mean of 24, most of it from rare large values.
    #[test]
    fn the_bound_on_a_mean_holds_under_a_heavy_tail() {
        let random = &mut mulnet_runtime::base::random::Random::new(0, 0);
        let holds = |_: &usize| {
            let errors: Vec<f64> =
                (0..1000).map(|_| (1.0 - random.uniform()).ln().powi(2)).collect();
            rms_upper_bound(errors.into_iter()) >= 24f64.sqrt()
        };
        assert!((0..200).filter(holds).count() >= 192);
    }
}
