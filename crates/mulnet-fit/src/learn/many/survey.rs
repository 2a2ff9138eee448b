//! The first few calls: which changes of variable make the function simplest.

use mulnet_linalg::{MatRef, Svd};
use mulnet_runtime::{
    accuracy::tolerance::Size,
    base::{
        float::largest,
        random::Random,
        samples::{Samples, column},
    },
};

use super::{grid::Grid, leja::Leja};
use crate::{
    chart::change::{InputChange, OutputChange},
    problem::Budgeted,
    source::Source,
};

/// Candidates are compared at this accuracy whatever the tolerance, so that a tighter one starts with
/// the same calls and finds them in the journal.
const ACCURACY: f64 = 1e-7;
/// The most nodes on a line through the anchor: enough to see how fast its surpluses fall.
const LINE_NODES: usize = 8;
/// The side of the matrix of values whose rank stands for those of a tensor train.
const SIDE: usize = 6;
/// A change costs time in every evaluation, so it must cut the predicted calls to this share.
const WORTH_A_CHANGE: f64 = 0.75;
/// The distance of the anchor from the middle, as a share of half the range.
const OFF_CENTRE: [f64; 2] = [0.1, 0.3];
/// An anchor where the function is below this share of its largest would magnify errors.
const VANISHING: f64 = 1e-3;

pub(super) struct Survey {
    /// For each input, its line as it is, and then perhaps in its logarithm.
    lines: Vec<Vec<Section>>,
    /// Row i and column j take the first half of the inputs from point i, and the rest from point j.
    matrix: Vec<f64>,
    /// Every value seen, row by row.
    seen: Vec<f64>,
    outputs: usize,
}

struct Section {
    leja: Leja,
    /// By node, then output.
    values: Vec<f64>,
}

impl Survey {
    /// `pilot` are samples spread over the domain.
    pub fn new(
        source: &mut Source,
        pilot: &Samples,
        anchor: Vec<f64>,
        may_change: bool,
    ) -> Budgeted<Self> {
        let outputs = pilot.outputs;
        let at_anchor = source.sample(&anchor)?;
        let axes = source.chart().axes.clone();
        let line = |axis: usize, input| Section {
            leja: Leja::new(input, axes[axis].clone(), anchor[axis]),
            values: at_anchor.clone(),
        };
        let spans = axes.iter().map(|axis| &axis.span).enumerate();
        let lines = spans.map(|(axis, &span)| vec![line(axis, InputChange::plain(span))]);
        let mut survey = Self {
            lines: lines.collect(),
            matrix: Vec::new(),
            seen: pilot.values.clone(),
            outputs,
        };
        survey.seen.extend(&at_anchor);
        survey.follow_lines(source, &anchor)?;
        if !may_change {
            return Ok(survey);
        }
        for (axis, lines) in survey.lines.iter_mut().enumerate() {
            if lines[0].values.len() == LINE_NODES * outputs {
                lines.extend(InputChange::log(lines[0].leja.input.span).map(|log| line(axis, log)));
            }
        }
        survey.follow_lines(source, &anchor)?;
        if (0..outputs).any(|output| survey.possible(output).len() > 1) && pilot.len() >= SIDE {
            let active = survey.active();
            let half = active.get(active.len() / 2).copied().unwrap_or(0);
            let mixed = |index: usize| {
                [&pilot.point(index / SIDE)[..half], &pilot.point(index % SIDE)[half..]].concat()
            };
            survey.matrix = source.sample(&(0..SIDE * SIDE).flat_map(mixed).collect::<Vec<_>>())?;
            survey.seen.extend(&survey.matrix);
        }
        Ok(survey)
    }

    /// Adds nodes to each line until it is resolved or has [`LINE_NODES`].
    fn follow_lines(&mut self, source: &mut Source, anchor: &[f64]) -> Budgeted<()> {
        let outputs = self.outputs;
        for count in [3, 4, 6, LINE_NODES] {
            let limits: Vec<f64> = source.peaks().iter().map(|peak| ACCURACY * peak).collect();
            let (mut points, mut open) = (Vec::new(), Vec::new());
            for (input, lines) in self.lines.iter_mut().enumerate() {
                for line in lines {
                    let known = line.values.len() / outputs;
                    let is_resolved = |output| {
                        let surpluses = line.leja.surpluses(column(&line.values, output, outputs));
                        known > 1 && surpluses[known - 1].abs() <= limits[output]
                    };
                    if known >= count || (0..outputs).all(is_resolved) {
                        continue;
                    }
                    let count = line.leja.reach(count);
                    for &x in &line.leja.points[known..count] {
                        points.extend([&anchor[..input], &[x], &anchor[input + 1..]].concat());
                    }
                    open.push((line, (count - known) * outputs));
                }
            }
            let values = source.sample(&points)?;
            self.seen.extend(&values);
            let mut values = values.into_iter();
            open.into_iter().for_each(|(line, new)| line.values.extend(values.by_ref().take(new)));
        }
        Ok(())
    }

    /// The inputs that changed some output along their line.
    pub fn active(&self) -> Vec<usize> {
        let varies = |&input: &usize| {
            let values = &self.lines[input][0].values;
            values.chunks(self.outputs).any(|row| *row != values[..self.outputs])
        };
        (0..self.lines.len()).filter(varies).collect()
    }

    fn possible(&self, output: usize) -> Vec<OutputChange> {
        OutputChange::possible(column(&self.seen, output, self.outputs))
    }

    /// The error in a changed output that stays within [`ACCURACY`] at all the values seen.
    fn accuracy(&self, output: usize, change: OutputChange) -> f64 {
        let values = column(&self.seen, output, self.outputs);
        let peak = largest(values.clone());
        // The slope of a square vanishes at a root, where an error ε shows as √ε.
        let slopes = values.map(|value| change.slope(value.abs().max(ACCURACY * peak)));
        ACCURACY * peak * slopes.fold(f64::INFINITY, f64::min)
    }

    /// The nodes that `line` would need.
    fn nodes(&self, line: &Section, output: usize, change: OutputChange) -> f64 {
        let changed = column(&line.values, output, self.outputs).map(|value| change.apply(value));
        terms_needed(&line.leja.surpluses(changed)[1..], self.accuracy(output, change)) + 1.0
    }

    /// The calls that a tensor train of one changed output would take, up to a factor.
    fn cost(&self, output: usize, change: OutputChange) -> f64 {
        let least = |lines: &Vec<Section>| {
            lines.iter().map(|line| self.nodes(line, output, change)).fold(f64::INFINITY, f64::min)
        };
        let changed: Vec<f64> =
            column(&self.matrix, output, self.outputs).map(|value| change.apply(value)).collect();
        let svd = Svd::new(MatRef::from_row_major_slice(&changed, SIDE, SIDE));
        let rank = svd
            .map_or(f64::INFINITY, |svd| terms_needed(&svd.values, self.accuracy(output, change)));
        let handicap = if change == OutputChange::Plain { WORTH_A_CHANGE } else { 1.0 };
        handicap * self.lines.iter().map(least).sum::<f64>() * rank.max(1.0).powi(2)
    }

    /// Grids under the most promising changes, best first. One of them leaves the outputs as they are.
    pub fn grids(&self, source: &Source, sizes: &[Size]) -> Vec<Grid> {
        let ranked = |output: usize| {
            let mut changes = self.possible(output);
            if self.matrix.is_empty() {
                changes.truncate(1);
            } else {
                changes.sort_by(|&a, &b| self.cost(output, a).total_cmp(&self.cost(output, b)));
            }
            changes
        };
        let rankings: Vec<_> = (0..self.outputs).map(ranked).collect();
        let in_place = |place: usize| {
            rankings.iter().map(|ranking| ranking[place.min(ranking.len() - 1)]).collect()
        };
        let mut choices: Vec<Vec<OutputChange>> = Vec::new();
        for choice in [in_place(0), in_place(1), vec![OutputChange::Plain; self.outputs]] {
            if !choices.contains(&choice) {
                choices.push(choice);
            }
        }
        choices.into_iter().map(|outputs| self.grid(outputs, source, sizes)).collect()
    }

    fn grid(&self, outputs: Vec<OutputChange>, source: &Source, sizes: &[Size]) -> Grid {
        let nodes = |line: &Section| {
            largest(
                outputs
                    .iter()
                    .enumerate()
                    .map(|(output, &change)| self.nodes(line, output, change)),
            )
        };
        let leja = |lines: &Vec<Section>| match &lines[..] {
            [plain, log] if nodes(log) < WORTH_A_CHANGE * nodes(plain) => log.leja.clone(),
            _ => lines[0].leja.clone(),
        };
        let mut scales: Vec<f64> = (outputs.iter().zip(sizes))
            .map(|(change, &size)| {
                change.slope(size.rms) * source.tolerance.measure.unit(size, size.rms)
            })
            .map(|scale| if scale.is_normal() { scale } else { 1.0 })
            .collect();
        let scaled = self.seen.iter().zip(outputs.iter().zip(&scales).cycle());
        let peak = largest(scaled.map(|(&value, (change, scale))| change.apply(value) / scale));
        if peak.is_normal() {
            scales.iter_mut().for_each(|scale| *scale *= peak);
        }
        let axes = self.lines.iter().map(leja).collect();
        Grid { axes, outputs, scales, peak: f64::from(peak > 0.0) }
    }
}

/// How many of a falling sequence lie above `limit`, if it goes on as it began.
fn terms_needed(sizes: &[f64], limit: f64) -> f64 {
    /// Stands for a sequence that does not fall at all.
    const SLOWEST_RATE: f64 = 0.9;
    let count = sizes.len();
    let Some(last) = sizes.iter().rposition(|size| size.abs() > limit) else { return 0.0 };
    if last + 1 < count || count < 3 {
        return (last + 1) as f64;
    }
    // Pairs, since a term may be small by symmetry.
    let pair = |start: usize| sizes[start].hypot(sizes[start + 1]);
    let from = (count - 2) / 3;
    let rate =
        (pair(count - 2) / pair(from)).powf(1.0 / (count - 2 - from) as f64).min(SLOWEST_RATE);
    (count - 1) as f64 + (limit / pair(count - 2)).ln() / rate.ln()
}

/// A point near the middle, but off it, where symmetry would hide terms. If the function all but
/// vanishes there, it is the pilot point where the function is largest.
pub(super) fn choose_anchor(source: &mut Source, pilot: &Samples, seed: u64) -> Budgeted<Vec<f64>> {
    let mut random = Random::new(seed, u64::MAX - 1);
    let mut offset =
        || random.between(OFF_CENTRE[0], OFF_CENTRE[1]).copysign(random.uniform() - 0.5);
    let middle: Vec<f64> =
        source.domain().spans().iter().map(|span| span.point(offset())).collect();
    let middle = source.chart().snap(&middle);
    let values = source.sample(&middle)?;
    let height = |values: &[f64]| -> f64 {
        values
            .iter()
            .zip(source.peaks())
            .map(|(value, peak)| value.abs() / peak.max(f64::MIN_POSITIVE))
            .sum()
    };
    let of_pilot = |&index: &usize| height(pilot.values_at(index));
    let highest = (0..pilot.len()).max_by(|a, b| of_pilot(a).total_cmp(&of_pilot(b)));
    Ok(match highest.filter(|index| VANISHING * of_pilot(index) > height(&values)) {
        Some(index) => pilot.point(index).to_vec(),
        None => middle,
    })
}
