//! Values of the function at points that no learner chose, and the error that they show.

use mulnet_runtime::{
    accuracy::tolerance::{Measure, Size, in_units},
    base::{
        error::Result,
        float::rms,
        random::Random,
        samples::{Samples, column},
    },
};

use super::{
    super::{
        checks::{Checks, latin_hypercube},
        errors::{rms_upper_bound, weighed},
    },
    ascent::towards_corners,
};
use crate::{chart::change::Change, source::Source};

#[derive(Clone)]
pub(crate) struct Witnesses {
    pub samples: Samples,
    /// The volume that each stands for in a mean. They are 1 on average.
    pub(super) weights: Vec<f64>,
}

/// Each is evaluated at every step of a learner, so only this many are kept of a check for the
/// largest error, and ten times as many for a mean.
const KEPT: usize = 200;
pub(super) const KEPT_FOR_A_MEAN: usize = 10 * KEPT;

impl Checks {
    /// The checks of a reference of few inputs, for a learner to go on from.
    pub fn witnesses(&self, measure: Measure) -> Witnesses {
        let all =
            Witnesses { samples: self.samples.clone(), weights: vec![1.0; self.samples.len()] };
        let mut order: Vec<usize> = (0..self.samples.len()).collect();
        if measure.is_mean() {
            order = self.uniform.clone().collect();
        } else {
            order.sort_by(|&a, &b| self.strains[b].1.total_cmp(&self.strains[a].1));
        }
        all.reordered(&order)
    }
}

impl Witnesses {
    /// The first samples of a fit.
    pub fn scouting(source: &mut Source, is_lavish: bool, seed: u64) -> Result<Self> {
        let (spans, mut random) = (source.domain().spans().to_vec(), Random::new(seed, 0));
        let count = if is_lavish { 400 } else { 48 }.min(source.calls_left() / 4).max(1);
        let at_corners = if source.tolerance.measure.is_mean() { 0 } else { count / 2 };
        let mut points = latin_hypercube(&spans, count - at_corners, &mut random);
        points.extend(towards_corners(&Change::none(&spans, 0), at_corners, &mut random));
        let values = source.sample(&points)?;
        let samples = Samples { inputs: spans.len(), outputs: source.outputs(), points, values };
        Ok(Self { samples, weights: vec![1.0; count] })
    }

    /// `others` are in the order of their importance.
    pub fn absorb(&mut self, others: Self, source: &Source) {
        let mut kept = KEPT;
        if source.tolerance.measure.is_mean() {
            // These are more, and have not steered the learner.
            self.samples = Samples::empty(others.samples.inputs, others.samples.outputs);
            self.weights.clear();
            kept = KEPT_FOR_A_MEAN;
        }
        for index in 0..others.samples.len().min(kept) {
            self.samples.extend(others.samples.point(index), others.samples.values_at(index));
            self.weights.push(others.weights[index]);
        }
    }

    pub(super) fn reordered(&self, order: &[usize]) -> Self {
        let mut samples = Samples::empty(self.samples.inputs, self.samples.outputs);
        order.iter().for_each(|&index| {
            samples.extend(self.samples.point(index), self.samples.values_at(index))
        });
        Self { samples, weights: order.iter().map(|&index| self.weights[index]).collect() }
    }

    fn truths(&self, output: usize) -> impl Iterator<Item = f64> + Clone + '_ {
        column(&self.samples.values, output, self.samples.outputs)
    }

    pub fn rms(&self, output: usize) -> f64 {
        rms(weighed(self.truths(output), &self.weights))
    }

    pub fn mean(&self, output: usize) -> f64 {
        let total: f64 = self.weights.iter().sum();
        self.truths(output).zip(&self.weights).map(|(value, weight)| value * (weight / total)).sum()
    }

    pub fn sizes(&self, source: &Source) -> Vec<Size> {
        source
            .peaks()
            .iter()
            .enumerate()
            .map(|(output, &peak)| Size { peak, rms: self.rms(output) })
            .collect()
    }

    /// The weighted error at each sample, in the measure's units, of a model that has `found` there.
    pub(super) fn strains<'a>(
        &'a self,
        found: &'a [f64],
        output: usize,
        measure: Measure,
        size: Size,
    ) -> impl Iterator<Item = f64> + Clone + 'a {
        let pairs = column(found, output, self.samples.outputs).zip(self.truths(output));
        weighed(
            pairs.map(move |(found, truth)| in_units(found - truth, measure.unit(size, truth))),
            &self.weights,
        )
    }

    /// The largest error, or an upper confidence bound on the mean.
    pub(super) fn bound(&self, found: &[f64], output: usize, measure: Measure, size: Size) -> f64 {
        let strains = self.strains(found, output, measure, size);
        if measure.is_mean() { rms_upper_bound(strains) } else { strains.fold(0.0, f64::max) }
    }

    /// The error of the worst output in tolerances, its worst sample, and that output.
    pub fn error(&self, found: &[f64], source: &Source) -> (f64, usize, usize) {
        let measure = source.tolerance.measure;
        let of_output = |(output, size): (usize, Size)| {
            let strains = self.strains(found, output, measure, size);
            let worst =
                strains.clone().zip(0..).max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or((0.0, 0));
            let error = if measure.is_mean() { rms(strains) } else { worst.0 };
            (error / source.tolerance.tol, worst.1, output)
        };
        let errors = self.sizes(source).into_iter().enumerate().map(of_output);
        errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default()
    }
}
