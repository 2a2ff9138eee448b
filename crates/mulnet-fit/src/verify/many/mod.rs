//! Checking a model of many inputs, where no grid is dense.
//!
//! Errors hide in corners and along edges, so under every measure the function is called at the
//! vertices, on edges and on low faces. The largest error is then searched for, from the worst of those
//! and from the peaks of the difference between the reference and a coarser model. A mean is estimated
//! from points that are drawn around the same peaks.

mod ascent;
mod witnesses;
mod yardstick;

use mulnet_runtime::{
    accuracy::tolerance::{Measure, in_units},
    base::{
        error::{ErrorKind, Result},
        float::{largest, rms},
        random::Random,
        samples::Samples,
    },
    eval::Evaluator,
    geometry::region::Span,
    model::report::{OutputReport, updated},
};

use self::{
    ascent::{
        Ascender, ascend, highest, on_edges, on_lines, round_cost, towards_corners, vertices,
    },
    witnesses::KEPT_FOR_A_MEAN,
    yardstick::ROUNDS,
};
pub(crate) use self::{witnesses::Witnesses, yardstick::Yardstick};
use super::{
    Comparison,
    checks::latin_hypercube,
    errors::weighed,
    importance::{Density, Mixture, PeakEffort},
};
use crate::{
    chart::change::OutputChange,
    reference::surrogate::{Form, Surrogate},
    source::Source,
    verify::Effort,
};

/// For the peaks that a free search, of many thousand points, fell short of.
const SEARCH_MARGIN: f64 = 1.3;
/// For the peaks that a free quadrature left uncovered.
const QUADRATURE_MARGIN: f64 = 1.1;
/// For the peaks missed by a search that pays for each point.
const FRUGAL_MARGIN: f64 = 3.0;

/// Every vertex is checked if there are at most this many for each random point: up to ten inputs with
/// 256 checks. Beyond [`MAX_VERTICES`], storing them would cost more than the fit.
pub(crate) const VERTICES_PER_CHECK: usize = 4;
const MAX_VERTICES: usize = 1 << 14;
/// Vertices are moved inwards by these shares of half the range, since x·exp(-kx) vanishes on the
/// boundary itself. The first shows a layer of either kind down to a width of 1e-5, and is the only one
/// where calls are dear.
const INSETS: [f64; 3] = [2e-4, 0.0, 1e-2];

pub(crate) struct ManyChecks {
    pub yardstick: Yardstick,
    /// The uniform ones come first.
    witnesses: Witnesses,
    uniform: usize,
    /// The reference at the witnesses.
    expected: Vec<f64>,
    /// Why the checks could not be finished.
    pub shortfall: Option<String>,
    /// The calls made for these checks alone.
    pub calls: usize,
    effort: Effort,
}

impl ManyChecks {
    /// The points are new in each `round`, from 1. Those that are `known` cost no calls.
    pub fn new(
        source: &mut Source,
        reference: &Surrogate,
        coarser: &Surrogate,
        known: &[f64],
        effort: Effort,
        round: u64,
    ) -> Result<Self> {
        let spans = source.domain().spans().to_vec();
        let samples = Samples::empty(spans.len(), source.outputs());
        let mut checks = Self {
            yardstick: Yardstick::new(reference, source, Random::new(!effort.seed, round)),
            witnesses: Witnesses { samples, weights: Vec::new() },
            uniform: 0,
            expected: Vec::new(),
            shortfall: None,
            calls: 0,
            effort,
        };
        let coarser = Evaluator::new(coarser.network(Form::Fast), &spans);
        let points = latin_hypercube(&spans, effort.checks, &mut Random::new(effort.seed, round));
        checks.attempt(source, |checks, source| {
            checks.add(source, &points)?;
            checks.uniform = effort.checks;
            checks.witnesses.weights.fill(1.0);
            checks.aim_at_boundary(source)?;
            if source.tolerance.measure.is_mean() {
                checks.aim_at_mean(source, &coarser)
            } else {
                checks.aim_at_peaks(source, &coarser)
            }
        })?;
        if checks.uniform == 0 {
            // The budget has run out, and what is known already must do for an estimate.
            checks.add(source, known)?;
            checks.uniform = checks.witnesses.samples.len();
            checks.witnesses.weights.fill(1.0);
        }
        Ok(checks)
    }

    fn attempt(
        &mut self,
        source: &mut Source,
        stage: impl FnOnce(&mut Self, &mut Source) -> Result<()>,
    ) -> Result<()> {
        let before = source.calls();
        match stage(self, source) {
            Err(error) if error.kind() == ErrorKind::Budget => {
                self.shortfall = Some(format!("{error} (the checks could not be finished)"));
            }
            other => other?,
        }
        self.calls += source.calls() - before;
        Ok(())
    }

    fn add(&mut self, source: &mut Source, points: &[f64]) -> Result<Vec<f64>> {
        let values = source.sample(points)?;
        self.witnesses.samples.extend(points, &values);
        let weight = if self.yardstick.measure.is_mean() { 0.0 } else { 1.0 };
        self.witnesses.weights.resize(self.witnesses.samples.len(), weight);
        self.expected.extend(self.yardstick.reference.values(points, source.threads));
        self.yardstick
            .sizes
            .iter_mut()
            .zip(source.peaks())
            .for_each(|(size, &peak)| size.peak = peak);
        Ok(values)
    }

    /// Vertices, edges and low faces. They take at most two thirds of the calls that are left.
    fn aim_at_boundary(&mut self, source: &mut Source) -> Result<()> {
        let Yardstick { change, random, .. } = &mut self.yardstick;
        let (checks, left) = (self.effort.checks, source.calls_left());
        let most = (VERTICES_PER_CHECK * checks).min(MAX_VERTICES).min(left / 2);
        let count = (checks / 4).min(left / 18);
        let insets = if self.effort.is_lavish { &INSETS[..] } else { &INSETS[..1] };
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
        let Samples { outputs, ref values, .. } = self.witnesses.samples;
        let (found, truths) = (&self.expected[start * outputs..], &values[start * outputs..]);
        self.yardstick.worst_outputs(self.yardstick.heights(found, truths))
    }

    fn aim_at_mean(&mut self, source: &mut Source, coarser: &Evaluator) -> Result<()> {
        let (spans, mut random) = (source.domain().spans().to_vec(), self.yardstick.fork());
        let mut mixture = Mixture::new(&spans, self.uniform);
        let mut densities = self.yardstick.cover_peaks(coarser, source.watch())?;
        densities.truncate(if self.effort.is_lavish { 12 } else { 4 });
        densities.extend(Density::crowded(spans.len()));
        let count = (self.uniform / 2).min(source.calls_left() / 3) / densities.len();
        let points: Vec<_> = densities.iter().map(|d| d.draw(&spans, count, &mut random)).collect();
        let start = self.witnesses.samples.points.len();
        self.add(source, &points.concat())?;
        for (density, index) in densities.into_iter().zip(1..) {
            let end = start + index * count * spans.len();
            mixture.record(density, count, &self.witnesses.samples.points[..end]);
        }
        let effort = match self.effort.is_lavish {
            true => PeakEffort { least: 8, most: 24, draws: 400 },
            false => PeakEffort { least: 2, most: 6, draws: 48 },
        };
        let start = (self.witnesses.samples.points.clone(), self.heights_from(0));
        let floor = source.tolerance.tol;
        let covered = mixture.cover_peaks(start, floor, effort, &mut random, |points| {
            let start = self.witnesses.samples.len();
            self.add(source, points).map(|_| self.heights_from(start))
        });
        self.witnesses.weights = mixture.weights(self.witnesses.samples.len());
        covered.map(drop)
    }

    fn aim_at_peaks(&mut self, source: &mut Source, coarser: &Evaluator) -> Result<()> {
        let yardstick = &mut self.yardstick;
        let mut aims = vec![
            yardstick.peaks(coarser, source.watch())?,
            yardstick.extremes(source.watch(), |value| value)?,
        ];
        let is_square = |change: &OutputChange| matches!(change, OutputChange::Square { .. });
        if yardstick.measure == Measure::Relative || yardstick.change.outputs.iter().any(is_square)
        {
            // Both magnify errors where the function is small.
            aims.push(yardstick.extremes(source.watch(), |value| 1.0 / (value.abs() + 1e-300))?);
        }
        let each = (source.calls_left() / 12).min(if self.effort.is_lavish {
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
        let (tops, nodes) = if self.effort.is_lavish { (4, 64) } else { (1, 5) };
        let nodes = nodes.min(source.calls_left() / (12 * tops * yardstick.change.inputs.len()));
        for top in aims.iter().flat_map(|aims| aims.iter().take(tops)) {
            points.extend(on_lines(&yardstick.change, &top.point, nodes, &mut yardstick.random));
        }
        self.add(source, &points)?;
        let reference =
            Evaluator::new(self.yardstick.reference.network().clone(), source.domain().spans());
        self.search(source, &reference, &self.expected.clone())
    }

    /// Searches for the largest error of `model`, which has `found` at the witnesses.
    fn search(&mut self, source: &mut Source, model: &Evaluator, found: &[f64]) -> Result<()> {
        let (change, mut random) = (self.yardstick.change.clone(), self.yardstick.fork());
        let Samples { inputs, outputs, ref points, ref values } = self.witnesses.samples;
        let heights = self.yardstick.heights(found, values);
        let (count, (patience, rounds), calls) = match self.effort.is_lavish {
            true => (2 * self.yardstick.searches, ROUNDS, source.calls_left() / 3),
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
        ascend(&mut peaks, &change, (patience, rounds), &mut random, |points| {
            let truths = match source.glance(points)? {
                Some(truths) => truths,
                None => self.add(source, points)?,
            };
            Ok(self.yardstick.heights(&model.values(points, source.threads), &truths))
        })?;
        self.add(source, &peaks.into_iter().flat_map(|peak| peak.point).collect::<Vec<_>>())
            .map(drop)
    }

    /// The error of one output of the reference, with its margin.
    fn reference_error(&self, output: usize) -> f64 {
        let Yardstick { measure, sizes, .. } = &self.yardstick;
        let margin = if self.effort.is_lavish { SEARCH_MARGIN } else { FRUGAL_MARGIN };
        let bound = self.witnesses.bound(&self.expected, output, *measure, sizes[output]);
        if measure.is_mean() { bound } else { margin * bound }
    }

    /// The error of the worst output of the reference.
    pub fn error(&self) -> f64 {
        largest((0..self.yardstick.sizes.len()).map(|output| self.reference_error(output)))
    }

    /// The distance from the reference at which a network should still pass. It may be 0.
    pub fn room(&self, tol: f64) -> f64 {
        let margin =
            if self.yardstick.measure.is_mean() { QUADRATURE_MARGIN } else { SEARCH_MARGIN };
        (0.98 * tol - self.error()).max(0.0) / margin
    }

    /// The checks, for a learner to go on from: for the largest error, the worst come first.
    pub fn into_witnesses(mut self) -> Witnesses {
        let heights = self.heights_from(0);
        let mut order: Vec<usize> = (0..heights.len()).collect();
        if !self.yardstick.measure.is_mean() {
            order.sort_by(|&a, &b| heights[b].total_cmp(&heights[a]));
            return self.witnesses.reordered(&order);
        }
        // Half of those kept are chosen evenly and half by their part in the mean square, and each
        // then stands for those that were not.
        let weights = &mut self.witnesses.weights;
        let level = rms(weighed(heights.iter().copied(), weights));
        let rate = 0.45 * KEPT_FOR_A_MEAN as f64 / heights.len() as f64;
        let drawn = weights.iter().filter(|&&weight| weight > 0.0).count();
        order.retain(|&index| {
            let part = (weights[index] * (heights[index] / level).powi(2)).min(f64::MAX);
            let chance = (rate * (heights.len() as f64 / drawn as f64 + part)).min(1.0);
            weights[index] /= chance;
            weights[index] > 0.0 && self.yardstick.random.uniform() < chance
        });
        weights.iter_mut().for_each(|weight| *weight *= order.len() as f64 / heights.len() as f64);
        self.witnesses.reordered(&order)
    }

    pub fn all_samples(&self) -> &Samples {
        &self.witnesses.samples
    }

    /// The uniform checks.
    pub fn samples(&self) -> impl Iterator<Item = mulnet_runtime::base::samples::Sample> {
        (0..self.uniform).map(|index| self.witnesses.samples.get(index))
    }

    /// The errors of the finished network, through the evaluator that users get.
    pub fn judge(&mut self, network: &Evaluator, source: &mut Source) -> Result<Vec<OutputReport>> {
        let measure = self.yardstick.measure;
        self.yardstick.sharpen(network, source.watch())?;
        if !measure.is_mean() && self.shortfall.is_none() {
            // The function itself is asked where the network is furthest from the reference.
            let heights = self.yardstick.heights_of(network);
            let count = if self.effort.is_lavish { self.yardstick.searches } else { 1 };
            let peaks = highest(&self.yardstick.change, &self.yardstick.points, &heights, count);
            let points: Vec<f64> = peaks.into_iter().flat_map(|peak| peak.point).collect();
            self.attempt(source, |checks, source| checks.add(source, &points).map(drop))?;
        }
        let samples = &self.witnesses.samples;
        let found = network.values(&samples.points, source.threads);
        let comparison = Comparison { samples, found: &found, uniform: 0..self.uniform };
        let report = |(output, distance): (usize, f64)| {
            let size = self.yardstick.sizes[output];
            let mut report = comparison.report(output, measure, size);
            let own = self.reference_error(output);
            let strains = self.witnesses.strains(&found, output, measure, size);
            let seen = if measure.is_mean() { rms(strains) } else { largest(strains) };
            // Another instruction set may round the result the other way.
            let rounding = f64::from(seen > 0.0)
                * in_units(f64::EPSILON * size.peak, measure.unit(size, size.peak));
            if measure.is_mean() {
                report.rmse = seen * measure.unit(size, 0.0);
            }
            let margin = if measure.is_mean() { QUADRATURE_MARGIN } else { SEARCH_MARGIN };
            updated!(OutputReport {
                error: largest([seen, own + margin * distance + rounding]),
                ..report
            })
        };
        Ok(self.yardstick.distances(network).into_iter().enumerate().map(report).collect())
    }
}
