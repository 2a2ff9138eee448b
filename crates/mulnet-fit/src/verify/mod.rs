//! The only code that may say that a tolerance is met.
//!
//! The error of a fitted network has two parts. Its distance from the reference is measured densely
//! and for free. The reference's distance from the function is seen only at the checks, so it is
//! multiplied by a margin. The two are added, although they seldom peak at the same point.

mod checks;
mod climb;
mod dense;
mod errors;
mod floats;
mod importance;
mod many;
mod rounding;
mod witness;

use mulnet_runtime::{
    accuracy::tolerance::{Measure, in_units},
    base::{
        error::{ErrorKind, Result},
        float::{largest, rms},
    },
    eval::Evaluator,
    geometry::region,
    model::report::{OutputReport, updated},
};

pub use self::{
    checks::latin_hypercube,
    errors::Comparison,
    witness::{Verdict, Witness},
};
pub(crate) use self::{
    checks::{Checks, Effort},
    errors::is_met,
    floats::{InFloats, probes},
    many::{ManyChecks, VERTICES_PER_CHECK, Witnesses, Yardstick},
    rounding::Rounding,
};
use crate::{reference::Reference, source::Source};

/// For the peaks of the network's error that the dense grids and their climbs fell just short of.
const DENSE_MARGIN: f64 = 1.04;
/// The same for a fine grid, which misses a peak by 0.06% at most.
const FINE_MARGIN: f64 = 1.002;

impl Checks {
    fn dense_margin(&self) -> f64 {
        if self.is_fine { FINE_MARGIN } else { DENSE_MARGIN }
    }

    /// The error of one output of a model, given its values at the checks, with the margin.
    fn error_of(
        &self,
        found: &[f64],
        output: usize,
        reference: &Reference,
        measure: Measure,
    ) -> f64 {
        let comparison =
            Comparison { samples: &self.samples, found, uniform: self.uniform.clone() };
        let size = reference.sizes[output];
        let seen = comparison.report(output, measure, size).error;
        if !measure.is_mean() {
            return self.margin(reference, output, measure) * seen;
        }
        // Random points rarely fall into small leaves, so the probes of each leaf give a second estimate.
        let errors: Vec<f64> = comparison.errors(output).collect();
        let by_leaf = self.by_leaf.iter().zip(&reference.leaves).map(|(probes, leaf)| {
            let share = region::share(&leaf.polynomial.region, reference.bounds());
            rms(errors[probes.clone()].iter().copied()) * (share * self.by_leaf.len() as f64).sqrt()
        });
        // A probe near a border overstates a leaf's mean, hence the half.
        seen.max(in_units(rms(by_leaf) / 2.0, measure.unit(size, 0.0)))
    }

    /// The share of the tolerance that the reference leaves for the network. It may be negative.
    pub fn share_left(&self, reference: &Reference, source: &Source) -> f64 {
        let errors = (0..reference.outputs()).map(|output| {
            self.error_of(&self.expected, output, reference, source.tolerance.measure)
        });
        let usable = if self.is_fine { 0.999 } else { 0.98 };
        (usable - largest(errors) / source.tolerance.tol) / self.dense_margin()
    }

    /// The errors of the finished network, through the evaluator that users get. `degrees` are its
    /// highest along each input.
    pub fn judge(
        &mut self,
        evaluator: &Evaluator,
        degrees: &[usize],
        reference: &Reference,
        source: &mut Source,
    ) -> Result<Vec<OutputReport>> {
        let measure = source.tolerance.measure;
        let distances =
            dense::distances(evaluator, degrees, reference, measure, self.is_fine, source.watch())?;
        // The function itself is asked where the network is furthest from the reference.
        let per_output = if self.is_lavish() { usize::MAX } else { 1 };
        let peaks = distances.iter().flat_map(|distance| distance.peaks.iter().take(per_output));
        match self.add(source, reference, &peaks.flatten().copied().collect::<Vec<_>>()) {
            Err(error) if error.kind() != ErrorKind::Budget => return Err(error),
            _ => {}
        }

        let found = evaluator.values(&self.samples.points, source.threads);
        let uniform =
            if self.uniform.is_empty() { 0..self.samples.len() } else { self.uniform.clone() };
        let comparison = Comparison { samples: &self.samples, found: &found, uniform };
        let report = |(output, distance): (usize, dense::Distance)| {
            let size = reference.sizes[output];
            let mut report = comparison.report(output, measure, size);
            let estimate = if measure.is_mean() {
                self.error_of(&found, output, reference, measure)
            } else {
                // Another instruction set may round the result the other way.
                let rounding = if report.error > 0.0 {
                    in_units(f64::EPSILON * size.peak, measure.unit(size, size.peak))
                } else {
                    0.0
                };
                self.dense_margin() * distance.error
                    + self.error_of(&self.expected, output, reference, measure)
                    + rounding
            };
            report.error =
                largest([report.error, estimate, unresolved(reference, output, measure)]);
            report.max_abs_error = report.max_abs_error.max(distance.absolute);
            updated!(OutputReport { noise: reference.noise[output], ..report })
        };
        Ok(distances.into_iter().enumerate().map(report).collect())
    }
}

/// The learner's own estimate of the error where it gave up, which the checks may well have missed.
fn unresolved(reference: &Reference, output: usize, measure: Measure) -> f64 {
    let size = reference.sizes[output];
    let errors = reference.leaves.iter().map(|leaf| {
        // An estimate from coefficients that do not fall says no more than "as large as the function".
        let error = in_units(
            leaf.unresolved[output].min(2.0 * size.peak),
            measure.unit(size, leaf.floor[output]),
        );
        (error, region::share(&leaf.polynomial.region, reference.bounds()))
    });
    if measure.is_mean() {
        rms(errors.map(|(error, share)| error * (share * reference.leaves.len() as f64).sqrt()))
    } else {
        largest(errors.map(|(error, _)| error))
    }
}
