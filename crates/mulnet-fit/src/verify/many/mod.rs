//! Checking a model of many inputs, where no grid is dense.
//!
//! Errors hide in corners and along edges, so under every measure the function is called at the
//! vertices, on edges and on low faces. The largest error is then searched for, from the worst of those
//! and from the peaks of the difference between the reference and a coarser model. A mean is estimated
//! from points that are drawn around the same peaks.

mod ascent;
mod distance;
mod validation;

use mulnet_runtime::{
    accuracy::tolerance::{Measure, Size},
    base::{
        error::Result,
        float::{largest, rms},
        random::Random,
        samples::Samples,
    },
    eval::Evaluator,
    geometry::region::Span,
};

use self::{
    ascent::{
        Ascender, ascend, highest, on_edges, on_lines, round_cost, towards_corners, vertices,
    },
    distance::ROUNDS,
    validation::KEPT_FOR_A_MEAN,
};
pub(crate) use self::{distance::Distance, validation::Validation};
use super::{
    errors::{Comparison, Parts, weighed},
    importance::{Density, Mixture, PeakEffort},
    margins,
    points::{Effort, latin_hypercube},
};
use crate::{
    chart::change::OutputChange,
    problem::{Budgeted, Halt, Stop, VERTICES_PER_CHECK, stop_of},
    reference::{BoxSeries, surrogate::Form},
    source::Source,
};

/// Storing more would cost more than the fit.
const MAX_VERTICES: usize = 1 << 14;
/// Vertices are moved inwards by these shares of half the range, since x·exp(-kx) vanishes on the
/// boundary itself. The first shows a layer of either kind down to a width of 1e-5, and is the only one
/// where calls are dear.
const INSETS: [f64; 3] = [2e-4, 0.0, 1e-2];
/// Points are kept by chance, and this leaves room for more than were expected.
const NEARLY_HALF: f64 = 0.45;

pub(super) struct BoxChecks {
    pub distance: Distance,
    /// The uniform ones come first.
    checks: Validation,
    uniform: usize,
    /// The reference at the checks.
    expected: Vec<f64>,
    /// Why the checks could not be finished.
    pub stop: Option<Stop>,
    /// The calls made for these checks alone.
    pub calls: usize,
    effort: Effort,
}

impl BoxChecks {
    /// The points are new in each `stream`.
    pub fn new(
        source: &mut Source,
        series: &BoxSeries,
        effort: Effort,
        stream: u64,
        suspects: &[f64],
    ) -> Result<Self> {
        let spans = source.domain().spans().to_vec();
        let samples = Samples::empty(spans.len(), source.outputs());
        let mut this = Self {
            distance: Distance::new(&series.best, source, Random::new(!effort.seed, stream)),
            checks: Validation { samples, weights: Vec::new() },
            uniform: 0,
            expected: Vec::new(),
            stop: None,
            calls: 0,
            effort,
        };
        let coarser = Evaluator::new(series.coarser.network(Form::Fast), &spans);
        let points = latin_hypercube(&spans, effort.checks, &mut Random::new(effort.seed, stream));
        this.attempt(source, |this, source| {
            this.add_uniform(source, &points)?;
            this.add(source, suspects)?;
            this.aim_at_boundary(source)?;
            if source.tolerance.measure.is_mean() {
                this.aim_at_mean(source, &coarser)
            } else {
                this.aim_at_peaks(source, &coarser)
            }
        })?;
        if this.uniform == 0 {
            // The budget has run out, and what is known already must do for an estimate.
            this.add_uniform(source, &series.known)?;
        }
        Ok(this)
    }

    fn attempt(
        &mut self,
        source: &mut Source,
        stage: impl FnOnce(&mut Self, &mut Source) -> Budgeted<()>,
    ) -> Result<()> {
        let before = source.calls();
        self.stop = stop_of(stage(self, source))?;
        self.calls += source.calls() - before;
        Ok(())
    }

    fn add_uniform(&mut self, source: &mut Source, points: &[f64]) -> Budgeted<()> {
        self.add(source, points)?;
        self.uniform = self.checks.samples.len();
        self.checks.weights.fill(1.0);
        Ok(())
    }

    fn add(&mut self, source: &mut Source, points: &[f64]) -> Budgeted<Vec<f64>> {
        let points = &source.chart().snap(points);
        let values = source.sample(points)?;
        self.checks.samples.extend(points, &values);
        let weight = if self.distance.measure.is_mean() { 0.0 } else { 1.0 };
        self.checks.weights.resize(self.checks.samples.len(), weight);
        self.expected.extend(self.distance.reference.values(points, source.threads));
        for (size, now) in self.distance.sizes.iter_mut().zip(source.sizes_of_a_series(|_| 0.0)) {
            *size = Size { rms: size.rms, ..now };
        }
        Ok(values)
    }

    /// Vertices, edges and low faces. They take at most two thirds of the calls that are left.
    fn aim_at_boundary(&mut self, source: &mut Source) -> Budgeted<()> {
        let Distance { change, random, .. } = &mut self.distance;
        let (checks, left) = (self.effort.checks, source.calls_left());
        let most = (VERTICES_PER_CHECK * checks).min(MAX_VERTICES).min(left / 2);
        let count = (checks / 4).min(left / 18);
        let insets = if self.effort.is_cheap { &INSETS[..] } else { &INSETS[..1] };
        let mut points = Vec::new();
        for inset in insets.iter().take((left / 2 / most.max(1)).max(1)) {
            let inner =
                |span: &Span| Span { low: span.point(inset - 1.0), high: span.point(1.0 - inset) };
            let spans: Vec<Span> = source.domain().spans().iter().map(inner).collect();
            points.extend(vertices(&spans, most, count, random));
        }
        points.extend(source.peak_points());
        points.extend(on_edges(change, count, random));
        points.extend(towards_corners(change, count, random));
        self.add(source, &points)?;
        Ok(())
    }

    /// The error of the reference's worst output at each of the checks from `start` on.
    fn heights_from(&self, start: usize) -> Vec<f64> {
        let Samples { outputs, ref values, .. } = self.checks.samples;
        let (found, truths) = (&self.expected[start * outputs..], &values[start * outputs..]);
        self.distance.worst_outputs(self.distance.heights(found, truths))
    }

    fn aim_at_mean(&mut self, source: &mut Source, coarser: &Evaluator) -> Budgeted<()> {
        let (spans, mut random) = (source.domain().spans().to_vec(), self.distance.fork());
        let mut mixture = Mixture::new(&spans, self.uniform);
        let mut densities = self.distance.cover_peaks(coarser, source.watch())?;
        densities.truncate(if self.effort.is_cheap { 12 } else { 4 });
        densities.extend(Density::crowded(spans.len()));
        let count = (self.uniform / 2).min(source.calls_left() / 3) / densities.len();
        let points: Vec<_> = densities.iter().map(|d| d.draw(&spans, count, &mut random)).collect();
        let start = self.checks.samples.points.len();
        self.add(source, &points.concat())?;
        for (density, index) in densities.into_iter().zip(1..) {
            let end = start + index * count * spans.len();
            mixture.record(density, count, &self.checks.samples.points[..end]);
        }
        let effort = match self.effort.is_cheap {
            true => PeakEffort { least: 8, most: 24, draws: 400 },
            false => PeakEffort { least: 2, most: 6, draws: 48 },
        };
        let start = (self.checks.samples.points.clone(), self.heights_from(0));
        let floor = source.tolerance.tol;
        let covered = mixture.cover_peaks(start, floor, effort, &mut random, |points| {
            let start = self.checks.samples.len();
            self.add(source, points).map(|_| self.heights_from(start))
        });
        self.checks.weights = mixture.weights(self.checks.samples.len());
        covered.map(drop)
    }

    fn aim_at_peaks(&mut self, source: &mut Source, coarser: &Evaluator) -> Budgeted<()> {
        let distance = &mut self.distance;
        let mut aims = vec![
            distance.peaks(coarser, source.watch())?,
            distance.extremes(source.watch(), |value| value)?,
        ];
        let is_square = |change: &OutputChange| matches!(change, OutputChange::Square { .. });
        if distance.measure == Measure::Relative || distance.change.outputs.iter().any(is_square) {
            // Both magnify errors where the function is small.
            aims.push(
                distance
                    .extremes(source.watch(), |value| 1.0 / (value.abs() + f64::MIN_POSITIVE))?,
            );
        }
        let each = (source.calls_left() / 12).min(if self.effort.is_cheap {
            usize::MAX
        } else {
            6 * source.outputs()
        });
        let mut points: Vec<f64> = aims
            .iter()
            .flat_map(|aims| aims.iter().take(each))
            .flat_map(|aim| aim.point.clone())
            .collect();
        // Such a top is often a node, where the error vanishes although it is large on the edges beside.
        let (tops, nodes) = if self.effort.is_cheap { (4, 64) } else { (1, 5) };
        let nodes = nodes.min(source.calls_left() / (12 * tops * distance.change.inputs.len()));
        for top in aims.iter().flat_map(|aims| aims.iter().take(tops)) {
            points.extend(on_lines(&distance.change, &top.point, nodes, &mut distance.random));
        }
        self.add(source, &points)?;
        // The same holds for the worst check so far, which is seldom one of those.
        let (change, checks) = (self.distance.change.clone(), &self.checks.samples);
        let heights = self.distance.heights(&self.expected, &checks.values);
        let mut worst = highest(&change, &checks.points, &heights, tops);
        worst.sort_by(|a, b| b.height.abs().total_cmp(&a.height.abs()));
        let lines =
            |top: &Ascender| on_lines(&change, &top.point, 2 * nodes, &mut self.distance.random);
        let points: Vec<f64> = worst.iter().take(tops).flat_map(lines).collect();
        self.add(source, &points)?;
        let reference =
            Evaluator::new(self.distance.reference.network().clone(), source.domain().spans());
        self.search(source, &reference, &self.expected.clone())
    }

    /// Searches for the largest error of `model`, which has `found` at the checks.
    fn search(&mut self, source: &mut Source, model: &Evaluator, found: &[f64]) -> Budgeted<()> {
        let (change, mut random) = (self.distance.change.clone(), self.distance.fork());
        let Samples { inputs, outputs, ref points, ref values } = self.checks.samples;
        let heights = self.distance.heights(found, values);
        let (count, (patience, rounds), calls) = match self.effort.is_cheap {
            true => (2 * self.distance.searches, ROUNDS, source.calls_left() / 3),
            // A search may cost a third of what learning did, but needs some rounds in any case.
            false => (
                3,
                (2, 12),
                (source.calls() / 3).max(6 * outputs * round_cost(inputs)).min(source.calls_left()),
            ),
        };
        let affordable = calls / round_cost(inputs);
        let mut peaks: Vec<Ascender> = highest(
            &change,
            points,
            &heights,
            count.min(affordable / (rounds / 3 * outputs)).max(1),
        );
        let rounds = rounds.min(affordable / peaks.len().max(1));
        if rounds < 2 {
            return Err(source.out_of_calls());
        }
        ascend::<Halt>(&mut peaks, &change, (patience, rounds), &mut random, |points| {
            let points = &source.chart().snap(points);
            let truths = match source.sample_uncached(points)? {
                Some(truths) => truths,
                None => self.add(source, points)?,
            };
            Ok(self.distance.heights(&model.values(points, source.threads), &truths))
        })?;
        self.add(source, &peaks.into_iter().flat_map(|peak| peak.point).collect::<Vec<_>>())
            .map(drop)
    }

    /// The error of one output of the reference, with its margin.
    fn reference_error(&self, output: usize) -> f64 {
        let Distance { measure, sizes, .. } = &self.distance;
        let margin = margins::by_cost(margins::SEARCH, self.effort.is_cheap);
        let bound = self.checks.bound(&self.expected, output, *measure, sizes[output]);
        if measure.is_mean() { bound } else { margin * bound }
    }

    /// The error of the worst output of the reference.
    pub fn error(&self) -> f64 {
        largest((0..self.distance.sizes.len()).map(|output| self.reference_error(output)))
    }

    /// The checks, for a learner to go on from: for the largest error, the worst come first.
    pub fn validation(&mut self) -> Validation {
        let heights = self.heights_from(0);
        let mut order: Vec<usize> = (0..heights.len()).collect();
        if !self.distance.measure.is_mean() {
            order.sort_by(|&a, &b| heights[b].total_cmp(&heights[a]));
            return Validation::of(&self.checks.samples, &self.checks.weights, &order);
        }
        // Half of those kept are chosen evenly and half by their part in the mean square, and each
        // then stands for those that were not.
        let weights = &mut self.checks.weights.clone();
        let level = rms(weighed(heights.iter().copied(), weights));
        let rate = NEARLY_HALF * KEPT_FOR_A_MEAN as f64 / heights.len() as f64;
        let drawn = weights.iter().filter(|&&weight| weight > 0.0).count();
        order.retain(|&index| {
            let part = (weights[index] * (heights[index] / level).powi(2)).min(f64::MAX);
            let chance = (rate * (heights.len() as f64 / drawn as f64 + part)).min(1.0);
            weights[index] /= chance;
            weights[index] > 0.0 && self.distance.random.uniform() < chance
        });
        weights.iter_mut().for_each(|weight| *weight *= order.len() as f64 / heights.len() as f64);
        Validation::of(&self.checks.samples, weights, &order)
    }

    /// All the checks, and which of them are spread evenly.
    pub fn samples(&self) -> (&Samples, std::ops::Range<usize>) {
        (&self.checks.samples, 0..self.uniform)
    }

    /// What the checks and a free search show of each output of a finished `network`.
    pub fn measure(&mut self, network: &Evaluator, source: &mut Source) -> Result<Vec<Parts>> {
        let measure = self.distance.measure;
        self.distance.sharpen(network, source.watch())?;
        if !measure.is_mean() && self.stop.is_none() {
            // The function itself is asked where the network is furthest from the reference.
            let heights = self.distance.heights_of(network);
            let count = if self.effort.is_cheap { self.distance.searches } else { 1 };
            let peaks = highest(&self.distance.change, &self.distance.points, &heights, count);
            let points: Vec<f64> = peaks.into_iter().flat_map(|peak| peak.point).collect();
            self.attempt(source, |checks, source| checks.add(source, &points).map(drop))?;
        }
        let samples = &self.checks.samples;
        let found = network.values(&samples.points, source.threads);
        let comparison = Comparison { samples, found: &found, uniform: 0..self.uniform };
        let parts = |(output, distance): (usize, f64)| {
            let size = self.distance.sizes[output];
            let mut seen = comparison.report(output, measure, size);
            if measure.is_mean() {
                seen.error = rms(self.checks.ratios(&found, output, measure, size));
                seen.rmse = seen.error * measure.unit(size, 0.0);
            }
            Parts { seen, reference: self.reference_error(output), distance }
        };
        Ok(self.distance.distances(network).into_iter().enumerate().map(parts).collect())
    }
}
