//! Changes of variable for a table: applying them to rows, and choosing them.

use mulnet_linalg::Mat;
use mulnet_runtime::{
    base::{
        error::Result,
        float::{largest, rms},
        progress::Watch,
    },
    geometry::region::Span,
};

use super::{inputs::Predictor, rows::Rows};
use crate::{
    chart::change::{InputChange, OutputChange},
    numerics::statistics::{grows_with, quantile, range},
    regress::{
        Observations, Selection, Spline,
        kernel::{Tuned, Tuning, search},
        levels,
    },
};

/// A model may leave the range of the values by this many times its width. There it is cut off.
pub(super) const OVERSHOOT: f64 = 1.5;
/// Changes are judged by a small polynomial on this many rows.
const TRIAL_ROWS: usize = 600;
const TRIAL_TERMS: usize = 50;
const TRIAL_WORK: f64 = 4e8;
/// The most inputs whose logarithms are judged one by one.
const MAX_SWITCHES: usize = 10;
/// The most inputs of two levels that are straightened by copies of a model, and by its terms. Each
/// doubles the size of the network.
const MAX_COPIED: usize = 5;
const MAX_EXPANDED: usize = 12;
/// What a change must gain, in the units of [`Changes::cost`]: about two terms. It costs time in
/// every evaluation, and the network's purity.
const PRICE: f64 = 12.0;
/// The same for a logarithm that leaves a third of [-1, 1] nearly without rows, as that of evenly
/// spread rows near zero does. Errors there do not show in the rows' own residuals.
const TAIL_PRICE: f64 = 80.0;
const MIN_FILLED_WIDTH: f64 = 1.4;
/// What a copy of an input must gain to take its place: more than the luck of a greedy search.
const COPY_PRICE: f64 = 80.0;
/// A spline takes a logarithm that shrinks the widest gap between rows to this share.
const EVENER: f64 = 0.5;
/// It takes that of a target whose values differ by this factor, unless that predicts worse.
const WIDE_RATIO: f64 = 10.0;
/// A logarithm reaches this factor nearer to zero than the rows, where the domain does.
const LOG_REACH: f64 = 4.0;
/// Errors below this are rounding, and say nothing about the changes.
const ROUNDING: f64 = 1e-13;
/// With half its rows beyond this place of [-1, 1], an input is taken by a process only in its logarithm.
const CROWDED: f64 = 0.9;
/// Rows are weighed by their relative errors if that raises the RMS error by less than this factor.
const AS_GOOD: f64 = 1.15;

/// The changes of the inputs and of one target.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Changes {
    pub inputs: Vec<InputChange>,
    pub output: OutputChange,
    /// The range of the target's values.
    pub range: Span,
    /// Whether the noise is a share of the value, so that all rows weigh the same under a logarithm.
    pub is_relative: bool,
}

/// The logarithm of an input whose rows all have one sign. Its span may be less than the domain's,
/// which can reach across zero.
fn logarithm(rows: &Rows, input: usize) -> Option<InputChange> {
    let Predictor { range: Span { low, high }, reach, has_two_levels, .. } = rows.inputs[input];
    InputChange::log(Span { low, high }).filter(|_| !has_two_levels)?;
    let signed = Span { low: low.min(low / LOG_REACH), high: high.max(high / LOG_REACH) };
    let same_sign = if low > 0.0 {
        Span { high: f64::MAX, ..signed }
    } else {
        Span { low: f64::MIN, ..signed }
    };
    InputChange::log(reach.overlap(same_sign)?)
}

/// Whether models may curve in the inputs of two levels, because they can be straightened afterwards:
/// by a copy for each combination of those levels, or by a term for each if there is no other input.
pub(super) fn may_bend(rows: &Rows) -> bool {
    let count = rows.inputs.iter().filter(|input| input.has_two_levels).count();
    count <= if count == rows.inputs.len() { MAX_EXPANDED } else { MAX_COPIED }
}

/// Of an input and its copies, keeps the one that suits the targets best: a power law in kelvins is
/// none in degrees Celsius.
pub(super) fn choose_among_copies(rows: &mut Rows, watch: &mut Watch) -> Result<()> {
    let at: Vec<usize> = (0..rows.len()).collect();
    let cost = |rows: &Rows| -> f64 {
        rows.targets.iter().map(|target| Changes::choose(rows, &target.values, &at, &[]).0).sum()
    };
    let mut least = None;
    for index in 0..rows.copies.len().min(MAX_SWITCHES) {
        watch.tick()?;
        let (input, copy) = rows.copies[index];
        let (before, kept) = (*least.get_or_insert_with(|| cost(rows)), rows.inputs[input]);
        rows.inputs[input] = copy;
        match cost(rows) {
            after if after + COPY_PRICE < before => {
                (least, rows.copies[index].1) = (Some(after), kept)
            }
            _ => rows.inputs[input] = kept,
        }
    }
    Ok(())
}

impl Changes {
    pub fn none(rows: &Rows, values: &[f64], at: &[usize]) -> Self {
        let inputs = rows.inputs.iter().map(|input| InputChange::plain(input.reach)).collect();
        Self {
            inputs,
            output: OutputChange::Plain,
            range: range(at.iter().map(|&row| values[row])),
            is_relative: false,
        }
    }

    /// The changes under which a small polynomial best follows `values` at the rows `at`, after
    /// their cost. The inputs in `plain_inputs` stay as they are.
    pub fn choose(
        rows: &Rows,
        values: &[f64],
        at: &[usize],
        plain_inputs: &[usize],
    ) -> (f64, Self) {
        let plain = Self::none(rows, values, at);
        let mut outputs = OutputChange::possible(at.iter().map(|&row| values[row]));
        outputs.retain(|&output| output == OutputChange::Plain || may_bend(rows));
        let log = |input| logarithm(rows, input).filter(|_| !plain_inputs.contains(&input));
        let logs: Vec<_> = (0..rows.inputs.len()).map(log).collect();
        let switchable: Vec<usize> = (0..logs.len()).filter(|&i| logs[i].is_some()).collect();
        if plain.range.width() == 0.0 {
            return (0.0, plain);
        }
        let at = &at[..at.len().min(TRIAL_ROWS)];
        let mut best = (plain.cost(rows, values, at), plain.clone());
        let mut tried = vec![plain.clone()];
        let mut consider = |best: &mut (f64, Self), trial: Self| {
            if !tried.contains(&trial) {
                let cost = trial.cost(rows, values, at);
                tried.push(trial.clone());
                if cost < best.0 {
                    *best = (cost, trial);
                }
            }
        };
        let logged: Vec<_> =
            logs.iter().zip(&plain.inputs).map(|(log, &plain)| log.unwrap_or(plain)).collect();
        for inputs in [&plain.inputs, &logged] {
            for &output in &outputs {
                consider(&mut best, Self { inputs: inputs.clone(), output, ..plain });
            }
        }
        for &input in switchable.iter().take(MAX_SWITCHES) {
            let mut trial = best.1.clone();
            let other = if trial.inputs[input].is_log { &plain.inputs } else { &logged };
            trial.inputs[input] = other[input];
            consider(&mut best, trial);
        }
        for &output in &outputs {
            let trial = Self { output, ..best.1.clone() };
            consider(&mut best, trial);
        }
        if let Some(&output) =
            outputs.iter().find(|output| matches!(output, OutputChange::Log { .. }))
        {
            let trial = Self { output, is_relative: true, ..best.1.clone() };
            let [own, other] = [&trial, &best.1].map(|changes| changes.trial(rows, values, at).0);
            let [error, least] = [&own, &other].map(|errors| rms(errors.iter().copied()));
            if (ROUNDING..AS_GOOD * least).contains(&error)
                && grows_with(&own, at.iter().map(|&row| values[row]))
            {
                best.1 = trial;
            }
        }
        best
    }

    /// Those of a process, and its tuning on the first `count` rows. Its changes are the best of all that are
    /// possible if it `may_change`, and otherwise these.
    pub fn for_kernel(
        &self,
        rows: &Rows,
        values: &[f64],
        (count, may_change): (usize, bool),
        threads: usize,
        watch: &mut Watch,
    ) -> Result<(Self, Tuning)> {
        let all: Vec<usize> = (0..rows.len()).collect();
        let plain = Self::none(rows, values, &all);
        // Where the domain reaches zero, a logarithm has a tail without rows, unless they crowd there.
        let log = |input: usize| {
            let (own, middle) = (plain.inputs[input], quantile(rows.cells(input), 0.5));
            let is_safe = |log: &InputChange| {
                log.span == own.span || log.apply(middle).abs() < own.apply(middle).abs()
            };
            logarithm(rows, input).filter(is_safe).unwrap_or(own)
        };
        let is_crowded = |input: usize| {
            plain.inputs[input].apply(quantile(rows.cells(input), 0.5)).abs() > CROWDED
        };
        let first = |input: usize| if is_crowded(input) { log(input) } else { plain.inputs[input] };
        let mut inputs = vec![
            (0..rows.inputs.len()).map(first).collect::<Vec<_>>(),
            (0..rows.inputs.len()).map(log).collect(),
        ];
        inputs.dedup();
        let mut outputs = OutputChange::possible(values.iter().copied());
        let is_relative = self.is_relative && outputs.contains(&self.output);
        if (is_relative || !may_change) && outputs.contains(&self.output) {
            outputs = vec![self.output];
        }
        if !may_change {
            inputs = vec![self.inputs.clone()];
        }
        let own = Self { is_relative, ..plain };
        let data = own.unchanged(rows, values, &all[..count.min(rows.len())]);
        let Tuned { inputs, output, tuning } = search(&data, (&inputs, &outputs), threads, watch)?;
        Ok((Self { inputs, output, ..own }, tuning))
    }

    /// The changes for a spline through the rows `at` of a table of one input.
    pub fn for_spline(rows: &Rows, values: &[f64], at: &[usize]) -> Self {
        let mut plain = Self::none(rows, values, at);
        let knots = levels(&at.iter().map(|&row| rows.cell(0, row)).collect::<Vec<_>>());
        let (first, last) = (knots[0], knots[knots.len() - 1]);
        let widest = |change: InputChange| {
            let gaps = knots.windows(2).map(|pair| change.apply(pair[1]) - change.apply(pair[0]));
            largest(gaps) / (change.apply(last) - change.apply(first))
        };
        let log = logarithm(rows, 0).filter(|&log| widest(log) < EVENER * widest(plain.inputs[0]));
        plain.inputs[0] = log.unwrap_or(plain.inputs[0]);
        // Each inner row is predicted from the others, by ratio, or small values would have no say.
        let cost = |changes: &Self| {
            let miss = |&row: &usize| {
                let mut others = at.to_vec();
                others.retain(|&other| rows.sites[other] != rows.sites[row]);
                let spline = Spline::new(&changes.observe(rows, values, &others));
                let fit = spline.value(changes.inputs[0].apply(rows.cell(0, row)));
                (changes.output.invert(fit) / values[row]).max(0.0).ln().abs()
            };
            let is_inner = |&&row: &&usize| ![first, last].contains(&rows.cell(0, row));
            at.iter().filter(is_inner).map(miss).sum::<f64>()
        };
        let Span { low, high } = plain.range;
        let logged = Self { output: OutputChange::Log { sign: low.signum() }, ..plain.clone() };
        let is_wide = (WIDE_RATIO..f64::INFINITY).contains(&(high / low).max(low / high));
        if is_wide && cost(&logged) <= cost(&plain) { logged } else { plain }
    }

    /// The weighted errors of a small polynomial at the rows `at`, its number of terms, and those rows changed.
    fn trial(&self, rows: &Rows, values: &[f64], at: &[usize]) -> (Vec<f64>, usize, Observations) {
        let data = self.observe(rows, values, at);
        let mut selection = Selection::new(data.clone(), TRIAL_WORK);
        let most = TRIAL_TERMS.min(at.len() / 4);
        for _ in 0..12 {
            let terms = selection.chosen().expansion.terms.len();
            if terms >= most
                || selection.is_spent()
                || selection.round((terms / 2).max(8).min(most - terms)) == 0
            {
                break;
            }
        }
        let expansion = &selection.chosen().expansion;
        let fitted = self.undo(expansion.predict(&data.points));
        let errors =
            fitted.iter().zip(at).map(|(fit, &row)| rows.weights[row] * (fit - values[row]));
        (errors.collect(), expansion.terms.len(), data)
    }

    /// The Bayesian information criterion of that polynomial, plus the price of the changes.
    fn cost(&self, rows: &Rows, values: &[f64], at: &[usize]) -> f64 {
        let (errors, terms, data) = self.trial(rows, values, at);
        let error = rms(errors.into_iter()).max(ROUNDING);
        let price = |input: usize| {
            let mut sorted = data.points.col_as_slice(input).to_vec();
            sorted.sort_unstable_by(f64::total_cmp);
            let [low, high] = [sorted.len() / 50, sorted.len() - 1 - sorted.len() / 50];
            if sorted[high] - sorted[low] < MIN_FILLED_WIDTH { TAIL_PRICE } else { PRICE }
        };
        let logs = (0..self.inputs.len()).filter(|&input| self.inputs[input].is_log);
        let prices = logs.map(price).sum::<f64>()
            + if self.output == OutputChange::Plain { 0.0 } else { PRICE };
        let count = at.len() as f64;
        2.0 * count * error.ln() + terms as f64 * count.ln() + prices
    }

    /// The least and the greatest of an input's cells, changed.
    pub fn ends(&self, rows: &Rows, input: usize) -> [f64; 2] {
        <[f64; 2]>::from(rows.inputs[input].range).map(|end| self.inputs[input].apply(end))
    }

    /// The changed inputs of the rows `at`.
    pub fn points(&self, rows: &Rows, at: &[usize]) -> Mat<f64> {
        Mat::from_fn(at.len(), self.inputs.len(), |row, input| {
            self.inputs[input].apply(rows.cell(input, at[row]))
        })
    }

    fn unchanged(&self, rows: &Rows, values: &[f64], at: &[usize]) -> Observations {
        let data = rows.observe(values, at);
        if self.is_relative { data.with_relative_errors() } else { data }
    }

    /// The changed rows, weighted so that their errors count as they will in the target's own units.
    pub fn observe(&self, rows: &Rows, values: &[f64], at: &[usize]) -> Observations {
        self.unchanged(rows, values, at).changed(&self.inputs, self.output)
    }

    /// The changed values that lie at most `overshoot` widths outside the range. An end is infinite
    /// where the inverse change keeps the value in bounds by itself.
    pub fn limits(&self, overshoot: f64) -> Span {
        let Span { low, high } = self.range;
        let room = overshoot * self.range.width();
        let (least, most) = (low.abs().min(high.abs()), low.abs().max(high.abs()) + room);
        let least = if least > 2.0 * room { least - room } else { 0.0 };
        let [low, high] = match self.output {
            OutputChange::Plain => [low - room, high + room],
            OutputChange::Log { .. } => [least.ln(), most.ln()],
            OutputChange::Square { .. } if least == 0.0 => [f64::NEG_INFINITY, most * most],
            OutputChange::Square { .. } => [least * least, most * most],
            OutputChange::Reciprocal { sign } => [sign / most, sign / least],
        };
        Span { low: low.min(high), high: low.max(high) }
    }

    /// From changed values back to the target's, cut off as the network will be.
    pub fn undo(&self, changed: Vec<f64>) -> Vec<f64> {
        let limits = self.limits(OVERSHOOT);
        changed.into_iter().map(|value| self.output.invert(limits.clamp(value))).collect()
    }
}
