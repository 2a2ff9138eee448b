//! What single precision adds to the error of a network, whichever method made it.
//!
//! Rounding errors are as rough as noise, so the largest seen at some points says little about the
//! rest. What is searched for is the largest of their *bounds*, which vary smoothly and hold with and
//! without fused multiply-adds.

use std::collections::BTreeSet;

use mulnet_runtime::{
    accuracy::tolerance::{Measure, Size, in_units},
    base::{
        error::{Error, Result},
        float::{largest, rms, rounded_up, worse},
        progress::Watch,
        samples::{Samples, column},
    },
    eval::Evaluator,
    geometry::domain::Domain,
    model::report::{OutputReport, shown},
    network::Network,
};

use super::{
    climb::{Climber, climb, highest_apart},
    errors::is_useless,
    margins,
    points::probes,
    rounding::{Rounded, Rounding},
};

/// The operations to trace in each of the three stages: about half a second.
const STAGE_WORK: usize = 50_000_000;
const PROBES: std::ops::RangeInclusive<usize> = 200..=8000;
const CLIMBERS: usize = 4;
/// As a share of the range. The bounds vary as slowly as the function does.
const FIRST_STEP: f64 = 1.0 / 16.0;
/// Floats are named as the cause of a miss if they raise the error by this factor.
const TO_BLAME: f64 = 1.5;

/// A network whose error is known in doubles, and is to hold in floats too.
pub(crate) struct InFloats<'a> {
    pub network: &'a Network,
    pub domain: &'a Domain,
    /// Any values of the function. They show where rounding an input crosses a jump or a root's end.
    pub samples: &'a Samples,
    pub measure: Measure,
    pub sizes: &'a [Size],
}

impl InFloats<'_> {
    /// Raises the errors of `outputs` to those in floats. If that accounts for much of the worst, it
    /// returns what to tell a user whose tolerance is missed.
    pub fn judge(&self, outputs: &mut [OutputReport], watch: &mut Watch) -> Result<Option<String>> {
        let bounds = self.domain.spans();
        let mut rounding = Rounding::new(self.network, bounds);
        let affordable = STAGE_WORK / rounding.work();
        let count = affordable.clamp(*PROBES.start(), *PROBES.end());
        let mut points = probes(bounds, count);
        let stride = self.samples.len().div_ceil(affordable.max(count)).max(1);
        let known: Vec<usize> = (0..self.samples.len()).step_by(stride).collect();
        points.extend(known.iter().flat_map(|&index| self.samples.point(index)));
        let traces = (points.chunks(bounds.len()))
            .map(|point| watch.tick().map(|()| rounding.at(point)))
            .collect::<Result<Vec<_>>>()?;

        let known_points = &points[count * bounds.len()..];
        let in_doubles = Evaluator::new(self.network.clone(), bounds).values(known_points, 1);

        let mut verdicts = Vec::new();
        for (output, report) in outputs.iter_mut().enumerate() {
            let (size, before) = (self.sizes[output], report.error);
            let height = |at: &Rounded| in_units(at.bound, self.measure.unit(size, at.value));
            let found = || traces.iter().map(|trace| &trace[output]);
            let highest = found().max_by(|a, b| height(a).total_cmp(&height(b)));
            if self.measure.is_mean() {
                let uniform = || found().take(count / 2);
                let doubles = column(&in_doubles, output, self.sizes.len());
                let steps = found().skip(count).zip(doubles).map(|(at, double)| at.value - double);
                // The uniform points account for what rounding does elsewhere.
                let ordinary = 2.0 * largest(uniform().map(|at| at.bound));
                let samples = known_points.chunks(bounds.len()).zip(steps);
                let moved =
                    self.of_moved_jumps(samples.filter(|at| at.1.abs() > ordinary).collect());
                report.error +=
                    rms(uniform().map(height)) + in_units(moved, self.measure.unit(size, 0.0));
            } else {
                let steps: Vec<f64> = bounds.iter().map(|span| span.width() * FIRST_STEP).collect();
                let starts = found().zip(points.chunks(bounds.len())).map(|(at, point)| Climber {
                    point: point.to_vec(),
                    height: height(at),
                    steps: steps.clone(),
                });
                let mut climbers = highest_apart(starts, CLIMBERS);
                let rounds = affordable / (2 * bounds.len() * CLIMBERS * self.sizes.len());
                climb::<Error>(&mut climbers, bounds, (12, rounds.clamp(2, 60)), |points| {
                    watch.tick()?;
                    Ok(points
                        .chunks(bounds.len())
                        .map(|x| height(&rounding.at(x)[output]))
                        .collect())
                })?;
                report.error += margins::FLOATS * largest(climbers.iter().map(|top| top.height));
            }
            let mut cause = highest.map(|at| self.cause(at));
            for (at, &index) in found().skip(count).zip(&known) {
                let truth = self.samples.values_at(index)[output];
                report.max_abs_error = worse(report.max_abs_error, (at.value - truth).abs());
                let error = in_units(at.value - truth, self.measure.unit(size, truth));
                if !self.measure.is_mean() && error > report.error {
                    (report.error, report.worst_point) =
                        (error, self.samples.point(index).to_vec());
                    let place = self.domain.describe(&report.worst_point);
                    cause = Some(format!(
                        "the function changes too fast near {place} for floats to follow"
                    ));
                }
            }
            let cause = cause.filter(|_| report.error > TO_BLAME * before);
            verdicts
                .push((report.error, cause.map(|cause| self.advice(cause, size, report.error))));
        }
        Ok(verdicts.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).and_then(|worst| worst.1))
    }

    /// Rounding an input moves a jump by up to the gap between floats, and in that sliver the error is
    /// the whole step. `crossings` are the samples that lie in one, with their steps.
    fn of_moved_jumps(&self, crossings: Vec<(&[f64], f64)>) -> f64 {
        let (mut jumps, mut sliver) = (usize::MAX, 0.0);
        for (axis, span) in self.domain.spans().iter().enumerate() {
            let places = crossings.iter().map(|(point, _)| point[axis]);
            // The samples of one jump share a float along the input that it crosses.
            let floats: BTreeSet<u32> = places.clone().map(|x| (x as f32).to_bits()).collect();
            jumps = jumps.min(floats.len());
            sliver += largest(places) * f64::from(f32::EPSILON) / span.width();
        }
        largest(crossings.iter().map(|crossing| crossing.1))
            * (jumps as f64 * sliver).min(1.0).sqrt()
    }

    fn cause(&self, highest: &Rounded) -> String {
        let (input, shift) = highest.by_input;
        if shift > highest.bound / 2.0 {
            let name = self.domain.names()[input].escape_debug();
            format!("rounding `{name}` to a float moves the value by up to {}", shown(shift))
        } else {
            "the rounding of floats limits the accuracy".into()
        }
    }

    fn advice(&self, cause: String, size: Size, error: f64) -> String {
        // Below this, what floats flush to zero is no longer negligible.
        let is_tiny = size.peak < f64::from(f32::MIN_POSITIVE / f32::EPSILON);
        if error.is_infinite() && self.measure != Measure::Relative || is_tiny {
            return "the model has numbers beyond the range of floats, 1e-38 to 3e38; \
                    change the units, or use the precision `f64`"
                .into();
        }
        if is_useless(error, self.measure) {
            return format!("{cause}; no useful tolerance is reachable in the precision `f32`");
        }
        // The next fit has another network, which needs its own share.
        format!("{cause}; a tolerance of {:.1e} is reachable", rounded_up(2.0 * error))
    }
}
