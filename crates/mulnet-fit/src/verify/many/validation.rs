//! Values of the function at points that no learner chose, and the error that they show.

use mulnet_runtime::{
    accuracy::tolerance::{Measure, Size},
    base::{
        float::rms,
        random::Random,
        samples::{Samples, column},
    },
};

use super::{
    super::{
        errors::{rms_upper_bound, weighed},
        points::latin_hypercube,
    },
    ascent::towards_corners,
};
use crate::{chart::change::Change, problem::Budgeted, source::Source};

#[derive(Clone)]
pub(crate) struct Validation {
    pub samples: Samples,
    /// The volume that each stands for in a mean. They are 1 on average.
    pub(super) weights: Vec<f64>,
}

/// Each is evaluated at every step of a learner, so only this many are kept of a check for the
/// largest error, and ten times as many for a mean.
const KEPT: usize = 200;
pub(super) const KEPT_FOR_A_MEAN: usize = 10 * KEPT;

impl Validation {
    /// The first samples of a fit.
    pub fn pilot(source: &mut Source, is_cheap: bool, seed: u64) -> Budgeted<Self> {
        let (spans, mut random) = (source.domain().spans().to_vec(), Random::new(seed, 0));
        let count = if is_cheap { 400 } else { 48 }.min(source.calls_left() / 4).max(1);
        let at_corners = if source.tolerance.measure.is_mean() { 0 } else { count / 2 };
        let mut points = latin_hypercube(&spans, count - at_corners, &mut random);
        points.extend(towards_corners(&Change::none(&spans, 0), at_corners, &mut random));
        let points = source.chart().snap(&points);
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

    /// Those of `all` that `order` lists.
    pub(in crate::verify) fn of(all: &Samples, weights: &[f64], order: &[usize]) -> Self {
        let mut samples = Samples::empty(all.inputs, all.outputs);
        order.iter().for_each(|&index| samples.extend(all.point(index), all.values_at(index)));
        Self { samples, weights: order.iter().map(|&index| weights[index]).collect() }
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
        source.sizes_of_a_series(|output| self.rms(output))
    }

    /// The weighted error at each sample, in the measure's units, of a model that has `found` there.
    pub(super) fn ratios<'a>(
        &'a self,
        found: &'a [f64],
        output: usize,
        measure: Measure,
        size: Size,
    ) -> impl Iterator<Item = f64> + Clone + 'a {
        let outputs = self.samples.outputs;
        let pairs = column(found, output, outputs).zip(self.samples.values.chunks(outputs));
        weighed(
            pairs.map(move |(found, truths)| measure.error(size, found, truths, output)),
            &self.weights,
        )
    }

    /// The largest error, or an upper confidence bound on the mean.
    pub(super) fn bound(&self, found: &[f64], output: usize, measure: Measure, size: Size) -> f64 {
        let ratios = self.ratios(found, output, measure, size);
        if measure.is_mean() { rms_upper_bound(ratios) } else { ratios.fold(0.0, f64::max) }
    }

    /// The error of the worst output in tolerances, its worst sample, and that output.
    pub fn error(&self, found: &[f64], source: &Source) -> (f64, usize, usize) {
        let measure = source.tolerance.measure;
        let of_output = |(output, size): (usize, Size)| {
            let ratios = self.ratios(found, output, measure, size);
            let worst =
                ratios.clone().zip(0..).max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or((0.0, 0));
            let error = if measure.is_mean() { rms(ratios) } else { worst.0 };
            (error / source.tolerance.tol, worst.1, output)
        };
        let errors = self.sizes(source).into_iter().enumerate().map(of_output);
        errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default()
    }
}
