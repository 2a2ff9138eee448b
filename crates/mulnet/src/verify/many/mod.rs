//! Checking a model of many inputs, where no grid is dense.
//!
//! A mean is estimated from uniform points together with points drawn where a coarser model differs
//! from the reference, since a few corners may hold most of the error. The largest error is searched
//! for, from points near corners and from the peaks of that same difference.

mod ascent;
mod witnesses;
mod yardstick;

use self::{
    ascent::{Ascender, ascend, highest, round_cost, towards_corners},
    yardstick::ROUNDS,
};
pub(crate) use self::{witnesses::Witnesses, yardstick::Yardstick};
use super::{Comparison, checks::latin_hypercube};
use crate::{
    change::OutputChange,
    error::{ErrorKind, Result},
    eval::Evaluator,
    float::largest,
    random::Random,
    report::OutputReport,
    samples::Samples,
    source::Source,
    surrogate::{Form, Surrogate},
    tolerance::{Measure, in_units},
    verify::Effort,
};

/// For the peaks that a free search, of many thousand points, fell short of.
const SEARCH_MARGIN: f64 = 1.3;
/// The same for a search that pays for each point.
const FRUGAL_MARGIN: f64 = 3.0;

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
    /// The points are new in each `round`, from 1.
    pub fn new(
        source: &mut Source,
        reference: &Surrogate,
        coarser: &Surrogate,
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
            if source.tolerance.measure.is_mean() {
                checks.aim_at_mean(source, &coarser)
            } else {
                checks.aim_at_peaks(source, &coarser)
            }
        })?;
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
        self.witnesses.weights.resize(self.witnesses.samples.len(), 1.0);
        self.expected.extend(self.yardstick.reference.values(points, source.threads));
        self.yardstick
            .sizes
            .iter_mut()
            .zip(source.peaks())
            .for_each(|(size, &peak)| size.peak = peak);
        Ok(values)
    }

    /// Importance sampling, weighted together with the uniform points by the balance heuristic.
    fn aim_at_mean(&mut self, source: &mut Source, coarser: &Evaluator) -> Result<()> {
        let Samples { inputs, outputs, .. } = self.witnesses.samples;
        let densities = |heights: Vec<f64>| -> Vec<f64> {
            heights
                .chunks(outputs)
                .map(|row| largest(row.iter().copied()).clamp(1e-100, 1e100).powi(2))
                .collect()
        };
        let pool = densities(self.yardstick.heights_of(coarser));
        let (total, count) = (
            pool.iter().sum::<f64>(),
            (self.uniform / 4).min(pool.len() / 4).min(source.calls_left()),
        );
        let (mut points, mut due) = (Vec::new(), self.yardstick.random.uniform());
        for (point, density) in self.yardstick.points.chunks(inputs).zip(&pool) {
            due -= density / total * count as f64;
            while due < 0.0 {
                points.extend(point);
                due += 1.0;
            }
        }
        self.add(source, &points)?;
        let found = coarser.values(&self.witnesses.samples.points, source.threads);
        let (all, aimed) = (self.witnesses.samples.len() as f64, (points.len() / inputs) as f64);
        let weight = |density: f64| {
            all / (self.uniform as f64 + aimed * density * pool.len() as f64 / total)
        };
        self.witnesses.weights = densities(self.yardstick.heights(&found, &self.expected))
            .into_iter()
            .map(weight)
            .collect();
        Ok(())
    }

    fn aim_at_peaks(&mut self, source: &mut Source, coarser: &Evaluator) -> Result<()> {
        let yardstick = &mut self.yardstick;
        let count = (self.effort.checks / if self.effort.is_lavish { 2 } else { 4 })
            .min(source.calls_left() / 4);
        let mut points = towards_corners(&yardstick.change, count, &mut yardstick.random);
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
        points
            .extend(aims.iter().flat_map(|aims| aims.iter().take(each)).flat_map(|aim| &aim.point));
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
        if self.yardstick.measure.is_mean() {
            // The checks are few, so their bound on the network's error is loose.
            0.7 * (tol - self.error()).max(0.0).sqrt() * (tol + self.error()).sqrt()
        } else {
            (0.98 * tol - self.error()).max(0.0) / SEARCH_MARGIN
        }
    }

    /// The checks, for a learner to go on from: for the largest error, the worst come first.
    pub fn into_witnesses(mut self) -> Witnesses {
        let mut order: Vec<usize> = (0..self.witnesses.samples.len()).collect();
        if self.yardstick.measure.is_mean() {
            self.yardstick.random.shuffle(&mut order);
        } else {
            let heights = self.yardstick.heights(&self.expected, &self.witnesses.samples.values);
            let rows = heights.chunks(self.witnesses.samples.outputs);
            let worst: Vec<f64> = rows.map(|row| largest(row.iter().copied())).collect();
            order.sort_by(|&a, &b| worst[b].total_cmp(&worst[a]));
        }
        self.witnesses.reordered(&order)
    }

    pub fn all_samples(&self) -> &Samples {
        &self.witnesses.samples
    }

    /// The uniform checks.
    pub fn samples(&self) -> impl Iterator<Item = crate::samples::Sample> {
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
            let (seen, own) =
                (self.witnesses.bound(&found, output, measure, size), self.reference_error(output));
            // Another instruction set may round the result the other way.
            let rounding = f64::from(seen > 0.0)
                * in_units(f64::EPSILON * size.peak, measure.unit(size, size.peak));
            let estimate = if measure.is_mean() {
                own.hypot(distance)
            } else {
                own + SEARCH_MARGIN * distance + rounding
            };
            OutputReport {
                error: largest([seen, estimate]),
                ..comparison.report(output, measure, size)
            }
        };
        Ok(self.yardstick.distances(network).into_iter().enumerate().map(report).collect())
    }
}
