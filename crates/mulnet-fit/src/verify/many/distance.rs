//! The distance of a network from the reference, which costs no calls.

use mulnet_runtime::{
    accuracy::tolerance::{Measure, Size},
    base::{
        error::{Error, Result},
        float::{largest, rms},
        progress::Watch,
        random::Random,
        samples::{Samples, column},
    },
    eval::Evaluator,
};

use super::ascent::{Ascender, ascend, highest, on_edges, towards_corners, vertices};
use crate::{
    chart::{Chart, change::Change},
    reference::surrogate::{Form, Surrogate},
    source::Source,
    verify::{
        errors::{rms_upper_bound, weighed},
        importance::{Density, Mixture, PeakEffort},
        points::latin_hypercube,
    },
};

pub(crate) struct Distance {
    pub(super) reference: Evaluator,
    pub(super) change: Change,
    chart: Chart,
    pub measure: Measure,
    pub sizes: Vec<Size>,
    /// Uniform ones, then others that crowd the corners. They gain the peaks of each search.
    pub(super) points: Vec<f64>,
    pub(super) expected: Vec<f64>,
    mixture: Mixture,
    /// The volume that each point stands for in a mean.
    weights: Vec<f64>,
    /// How many searches can be afforded at once for each output.
    pub(super) searches: usize,
    pub(super) random: Random,
    pub threads: usize,
}

/// The multiply-adds of one pass over the points: a few hundredths of a second.
const PASS_WORK: usize = 600_000_000;
/// Enough to integrate a peak of ten inputs to about a tenth.
const PEAK_DRAWS: usize = 400;
/// The rounds without gain after which a search ends, and the most in all.
pub(super) const ROUNDS: (usize, usize) = (6, 40);

impl Distance {
    pub fn new(reference: &Surrogate, source: &Source, mut random: Random) -> Self {
        let (spans, measure) = (source.domain().spans(), source.tolerance.measure);
        let count = (PASS_WORK / (reference.size() + 100 * spans.len())).clamp(2000, 40_000);
        let (change, uniform) = (&reference.change, count / 2);
        let mut points = latin_hypercube(spans, uniform, &mut random);
        let mut mixture = Mixture::new(spans, uniform);
        for density in Density::crowded(spans.len()).into_iter().filter(|_| measure.is_mean()) {
            points.extend(density.draw(spans, count / 8, &mut random));
            mixture.record(density, count / 8, &points);
        }
        let aimed = if measure.is_mean() { count / 16 } else { count / 4 };
        points.extend(towards_corners(change, aimed, &mut random));
        points.extend(on_edges(change, aimed / 2, &mut random));
        points.extend(vertices(spans, count / 2, aimed / 2, &mut random));
        let (weights, points) =
            (mixture.weights(points.len() / spans.len()), source.chart().snap(&points));
        let evaluator = Evaluator::new(reference.network(Form::Fast), spans);
        let expected = evaluator.values(&points, source.threads);
        let level = |output: usize| {
            let values = weighed(column(&expected, output, source.outputs()), &weights);
            // The estimate is taken as far down as its bound lies above it, to err on the strict side.
            let (level, bound) = (rms(values.clone()), rms_upper_bound(values));
            if level > 0.0 { (level * (level / bound)).min(source.peaks()[output]) } else { 0.0 }
        };
        Self {
            reference: evaluator,
            change: reference.change.clone(),
            measure,
            sizes: source.sizes_of_a_series(level),
            chart: source.chart().clone(),
            searches: (count / (400 * source.outputs())).clamp(3, 24),
            points,
            expected,
            mixture,
            weights,
            random,
            threads: source.threads,
        }
    }

    /// New points of the kind that it has, in random order, with the values of the reference.
    pub fn fresh_samples(&mut self, count: usize) -> Samples {
        let mut points = Vec::new();
        for index in 0..count {
            if self.measure.is_mean() || index % 4 == 0 {
                points.extend(
                    self.change
                        .inputs
                        .iter()
                        .map(|input| self.random.between(input.span.low, input.span.high)),
                );
            } else {
                points.extend(
                    &towards_corners(&self.change, 3, &mut self.random)
                        [2 * self.change.inputs.len()..],
                );
            }
        }
        let points = self.chart.snap(&points);
        let values = self.reference.values(&points, self.threads);
        Samples { inputs: self.change.inputs.len(), outputs: self.sizes.len(), points, values }
    }

    /// The differences of `found` from `truths` in the measure's units, with their signs.
    pub(super) fn heights(&self, found: &[f64], truths: &[f64]) -> Vec<f64> {
        let outputs = self.sizes.len();
        let height = |(index, &found): (usize, &f64)| {
            let (output, truths) = (index % outputs, &truths[index - index % outputs..][..outputs]);
            self.measure
                .error(self.sizes[output], found, truths, output)
                .copysign(found - truths[output])
        };
        found.iter().enumerate().map(height).collect()
    }

    pub(super) fn heights_of(&self, network: &Evaluator) -> Vec<f64> {
        self.heights(&network.values(&self.points, self.threads), &self.expected)
    }

    /// The distance of each output at the points that it has.
    pub fn distances(&self, network: &Evaluator) -> Vec<f64> {
        let (heights, outputs) = (self.heights_of(network), self.sizes.len());
        let distance = |output: usize| match column(&heights, output, outputs) {
            heights if self.measure.is_mean() => rms_upper_bound(weighed(heights, &self.weights)),
            heights => largest(heights),
        };
        (0..outputs).map(distance).collect()
    }

    /// Searches for the points where `network` is furthest from the reference, and keeps them.
    pub fn sharpen(&mut self, network: &Evaluator, watch: &mut Watch) -> Result<()> {
        if self.measure.is_mean() {
            return self.cover_peaks(network, watch).map(drop);
        }
        let peaks = self.peaks(network, watch)?;
        self.add(&peaks.into_iter().flat_map(|peak| peak.point).collect::<Vec<_>>());
        Ok(())
    }

    /// Returns the values of the reference.
    fn add(&mut self, points: &[f64]) -> Vec<f64> {
        let points = &self.chart.snap(points);
        let expected = self.reference.values(points, self.threads);
        self.expected.extend(&expected);
        self.points.extend(points);
        expected
    }

    /// For a mean: draws points around the peaks of the distance, and returns their densities.
    pub(super) fn cover_peaks(
        &mut self,
        network: &Evaluator,
        watch: &mut Watch,
    ) -> Result<Vec<Density>> {
        let effort = PeakEffort { least: 2, most: self.searches, draws: PEAK_DRAWS };
        let start = (self.points.clone(), self.worst_outputs(self.heights_of(network)));
        let (mut mixture, mut random) = (self.mixture.clone(), self.fork());
        let densities =
            mixture.cover_peaks::<Error>(start, 0.0, effort, &mut random, |points| {
                watch.tick()?;
                let (expected, points) = (self.add(points), &self.chart.snap(points));
                Ok(self
                    .worst_outputs(self.heights(&network.values(points, self.threads), &expected)))
            })?;
        self.weights = mixture.weights(self.expected.len() / self.sizes.len());
        self.mixture = mixture;
        Ok(densities)
    }

    /// The largest magnitude at each point.
    pub(super) fn worst_outputs(&self, heights: Vec<f64>) -> Vec<f64> {
        heights.chunks(self.sizes.len()).map(|row| largest(row.iter().copied())).collect()
    }

    /// Where `network` is furthest from the reference, highest first.
    pub(super) fn peaks(
        &mut self,
        network: &Evaluator,
        watch: &mut Watch,
    ) -> Result<Vec<Ascender>> {
        let heights = self.heights_of(network);
        self.search(&heights, watch, |this, points| {
            this.heights(
                &network.values(points, this.threads),
                &this.reference.values(points, this.threads),
            )
        })
    }

    /// Where `score` of the reference is largest in magnitude, highest first.
    pub(super) fn extremes(
        &mut self,
        watch: &mut Watch,
        score: fn(f64) -> f64,
    ) -> Result<Vec<Ascender>> {
        let heights: Vec<f64> = self.expected.iter().copied().map(score).collect();
        self.search(&heights, watch, |this, points| {
            this.reference.values(points, this.threads).into_iter().map(score).collect()
        })
    }

    fn search(
        &mut self,
        at_points: &[f64],
        watch: &mut Watch,
        heights: impl Fn(&Self, &[f64]) -> Vec<f64>,
    ) -> Result<Vec<Ascender>> {
        let mut peaks = highest(&self.change, &self.points, at_points, self.searches);
        let mut random = self.fork();
        ascend(&mut peaks, &self.change, ROUNDS, &mut random, |points| {
            watch.tick().map(|()| heights(self, &self.chart.snap(points)))
        })?;
        peaks.sort_by(|a, b| b.height.abs().total_cmp(&a.height.abs()));
        Ok(peaks)
    }

    pub(super) fn fork(&mut self) -> Random {
        Random::new(self.random.below(usize::MAX) as u64, 0)
    }
}
