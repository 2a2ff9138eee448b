//! What the errors say about a table: the score of a linear fit, outliers, roughness, stray outputs.

use mulnet_linalg::{Mat, least_squares, product};
use mulnet_runtime::base::{
    float::{Exact, rms},
    random::Random,
    text::excerpt,
};

use super::{
    changes::Changes,
    folds::Fold,
    inputs::Predictor,
    rows::{Rows, listed},
};
use crate::{
    numerics::statistics::{NORMAL_MEDIAN, kurtosis},
    regress::{Observations, Selection},
};

/// An outlier is off by this many typical errors, and by this share of the target's spread.
const OUTLIER_ERRORS: f64 = 8.0;
const OUTLIER_SPREAD: f64 = 0.02;
/// Beyond this share of the rows, they are no longer exceptions.
const MAX_OUTLIER_SHARE: f64 = 0.2;
/// Outliers stand alone if other errors stay below a share of theirs: the second if they are off by
/// [`GROSS`] times the spread, and else the first, since the row nearest a kink stands out a little too.
const LONE_SHARES: [f64; 2] = [0.15, 0.6];
const GROSS: f64 = 0.1;
/// Smooth data leave residuals like noise, whose kurtosis is 3. Kinks and jumps leave a few large ones.
const ROUGH_KURTOSIS: f64 = 7.0;
/// Errors below this share of the spread are not worth a warning, and those above the next always are.
const NEGLIGIBLE: f64 = 3e-3;
const POOR: f64 = 0.3;
/// A kink that was fitted well leaves small errors, but with a tail that no smooth target has.
const FAINT: f64 = 5e-4;
const KINK_KURTOSIS: f64 = 10.0;
/// A failure code is this many times as frequent as other values, of which there are at least so many.
const CODE_REPEATS: f64 = 3.0;
const MIN_ORDINARY: usize = 5;
const MAX_CODES: usize = 3;
/// A value stands apart if the nearest tenth of the others lies within this multiple of the gap to them.
const NEAR_GAP: f64 = 1.0;
/// A column that the others predict to within this share of its spread looks like their result.
const DEPENDENT: f64 = 0.08;
/// The work of the polynomial that tries to predict it.
const DEPENDENCE_WORK: f64 = 3e8;
/// Just enough to solve for inputs that repeat each other.
const LINEAR_RIDGE: f64 = 1e-8;
/// No row stands out by less than this, which is rounding in the scaled units.
const ROUNDING: f64 = 1e-12;
/// The final model cannot follow a row if it is off by this many typical residuals, and by this
/// share of the row's held-out error.
const UNFIT_RESIDUALS: f64 = 4.0;
const UNFIT_SHARE: f64 = 0.2;

pub(super) fn spread(values: &[f64]) -> f64 {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    rms(values.iter().map(|value| value - mean))
}

fn median(numbers: impl Iterator<Item = f64>) -> f64 {
    let mut numbers: Vec<f64> = numbers.collect();
    let middle = numbers.len() / 2;
    *numbers.select_nth_unstable_by(middle, f64::total_cmp).1
}

/// The held-out RMS error of the best affine function.
pub(super) fn linear_error(rows: &Rows, values: &[f64], folds: &[Fold]) -> f64 {
    const ENOUGH_ROWS: usize = 20_000;
    let mut errors = Vec::new();
    for Fold { train, test } in folds {
        let train = &train[..train.len().min(ENOUGH_ROWS)];
        let design = |at: &[usize]| {
            Mat::from_fn(at.len(), rows.inputs.len() + 1, |row, input| {
                rows.weights[at[row]]
                    * match rows.inputs.get(input) {
                        Some(Predictor { reach, .. }) => {
                            reach.frame().apply(rows.cell(input, at[row]))
                        }
                        None => 1.0,
                    }
            })
        };
        let known =
            Mat::from_fn(train.len(), 1, |row, _| rows.weights[train[row]] * values[train[row]]);
        let slopes = least_squares(design(train).as_ref(), known.as_ref(), LINEAR_RIDGE);
        let predictions = product(design(test).as_ref(), slopes.as_ref());
        errors.extend(
            predictions
                .col_as_slice(0)
                .iter()
                .zip(test)
                .map(|(y, &row)| y - rows.weights[row] * values[row]),
        );
    }
    rms(errors.into_iter())
}

/// The errors of one target's model, scaled so that noise is alike in all rows.
pub(super) struct Residuals<'a> {
    pub rows: &'a Rows,
    pub target: usize,
    pub held_out: &'a [(usize, f64)],
    /// The held-out RMS error.
    pub rmse: f64,
    /// Of the final model, at every row.
    pub residuals: &'a [f64],
    /// Whether the model passes through the rows whatever they hold.
    pub interpolates: bool,
}

impl Residuals<'_> {
    /// The lines of the outliers, worst first. Adds the warnings that the errors call for.
    pub fn judge(&self, warnings: &mut Vec<String>) -> Vec<usize> {
        let target = &self.rows.targets[self.target];
        let (values, name) = (&target.values, excerpt(&target.name));
        let codes = self.failure_codes();
        let mut outliers = self.outliers();
        // Good rows next to failed ones are off as well.
        outliers.retain(|&row| codes.is_empty() || codes.iter().any(|run| run.0 == values[row]));
        let lines: Vec<usize> = outliers.iter().map(|&row| self.rows.lines[row]).collect();

        for (code, count) in &codes {
            let code = Exact(code * target.unit + 0.0);
            warnings.push(format!(
                "`{name}` is exactly {code} in {count} rows; if those runs failed, mark {code} as \
                 missing, as with `--missing {code}`"
            ));
        }
        if !lines.is_empty() && codes.is_empty() {
            let (listed, verb) = (listed(&lines), if lines.len() == 1 { "does" } else { "do" });
            warnings.push(format!(
                "{listed} {verb} not fit the rest in `{name}`, with {} at worst; unless that is a \
                 true sharp feature, remove such rows or mark them as missing",
                Exact(values[outliers[0]] * target.unit)
            ));
        }
        let share = self.rmse / spread(values);
        let held_out = self.held_out.iter().map(|&(row, prediction)| prediction - values[row]);
        let errors = if self.interpolates { held_out.collect() } else { self.residuals.to_vec() };
        let kurtosis = kurtosis(errors.into_iter());
        let is_rough = (self.is_notable() && kurtosis > ROUGH_KURTOSIS)
            || (share > FAINT && kurtosis > KINK_KURTOSIS);
        if share > POOR && outliers.is_empty() {
            warnings.push(format!(
                "`{name}` does not look like a smooth function of these inputs: it is noisy or \
                 rough, an input is missing, or there are too few rows"
            ));
        } else if is_rough && !self.stand_alone(&outliers) {
            warnings.push(format!(
                "`{name}` does not look smooth: its errors crowd in a few places, as at a jump, a \
                 kink or a sharp peak"
            ));
        }
        lines
    }

    /// The values, with their counts, that repeat far more often than others and do not belong.
    fn failure_codes(&self) -> Vec<(f64, usize)> {
        let mut sorted = self.rows.targets[self.target].values.clone();
        sorted.sort_unstable_by(f64::total_cmp);
        let runs: Vec<_> = sorted.chunk_by(|a, b| a == b).map(|run| (run[0], run.len())).collect();
        let usual = median(runs.iter().map(|run| run.1 as f64));
        let is_frequent = |run: &&(f64, usize)| run.1 as f64 >= CODE_REPEATS * usual;
        let (frequent, rest): (Vec<_>, Vec<&(f64, usize)>) = runs.iter().partition(is_frequent);
        let rest: Vec<f64> = rest.iter().map(|run| run.0).collect();
        let (low, high, tenth) = (rest[0], rest[rest.len() - 1], rest.len().div_ceil(10));
        let stands_out = |count: usize| {
            let rivals = runs.iter().filter(|run| CODE_REPEATS * run.1 as f64 > count as f64);
            rivals.count() <= MAX_CODES
        };
        // A model follows a cluster of failed runs well enough, but a gap sets their code apart.
        let is_code = |&(code, count): &(f64, usize)| {
            let gap = (low - code).max(code - high);
            let next =
                rest.get(if code < low { tenth } else { rest.len().wrapping_sub(1 + tenth) });
            let is_apart = next.is_some_and(|next| (next - code).abs() < (1.0 + NEAR_GAP) * gap);
            let is_suspect = || is_apart && self.is_notable() || self.defies_model(code);
            (rest.len() >= MIN_ORDINARY && gap > high - low)
                || ((gap > 0.0 || code == 0.0) && stands_out(count) && is_suspect())
        };
        frequent.into_iter().copied().filter(is_code).take(MAX_CODES).collect()
    }

    /// Whether the rows with this value fit worse than the others, unlike a true zero on an edge.
    fn defies_model(&self, code: f64) -> bool {
        let rows = || self.rows.targets[self.target].values.iter().zip(self.residuals);
        let typical = |is_code: bool| {
            median(rows().filter(|row| (*row.0 == code) == is_code).map(|row| row.1.abs()))
        };
        self.is_notable() && typical(true) > 2.0 * typical(false)
    }

    fn is_notable(&self) -> bool {
        self.rmse > NEGLIGIBLE * spread(&self.rows.targets[self.target].values)
    }

    /// The rows that are far from their held-out predictions, and that the final model cannot
    /// follow either: a row in a lonely corner fails only the first test.
    fn outliers(&self) -> Vec<usize> {
        let values = &self.rows.targets[self.target].values;
        let mut errors: Vec<f64> = self.residuals.iter().map(|residual| residual.abs()).collect();
        self.held_out
            .iter()
            .for_each(|&(row, prediction)| errors[row] = (prediction - values[row]).abs());
        // Medians, which the outliers cannot move.
        let middle = median(values.iter().copied());
        let width = median(values.iter().map(|value| (value - middle).abs())) / NORMAL_MEDIAN;
        let typical = median(errors.iter().copied()) / NORMAL_MEDIAN;
        let fitted = median(self.residuals.iter().map(|residual| residual.abs())) / NORMAL_MEDIAN;
        let bar = (OUTLIER_ERRORS * typical).max(OUTLIER_SPREAD * width).max(ROUNDING);
        let is_far = |&row: &usize| {
            let unfit = (UNFIT_RESIDUALS * fitted).max(UNFIT_SHARE * errors[row]);
            errors[row] > bar && self.residuals[row].abs() > unfit
        };
        let mut far: Vec<usize> = (0..values.len()).filter(is_far).collect();
        far.sort_by(|&a, &b| errors[b].total_cmp(&errors[a]));
        if far.len() as f64 > MAX_OUTLIER_SHARE * values.len() as f64 {
            far.clear();
        }
        far
    }

    /// Whether the outliers account for the long tail by themselves. Those of a jump or a kink
    /// lead a crowd of lesser errors.
    fn stand_alone(&self, outliers: &[usize]) -> bool {
        let mut rest: Vec<f64> = self.residuals.iter().map(|residual| residual.abs()).collect();
        let least = outliers.iter().map(|&row| rest[row]).fold(f64::INFINITY, f64::min);
        outliers.iter().for_each(|&row| rest[row] = 0.0);
        let is_gross = least > GROSS * spread(&self.rows.targets[self.target].values);
        let bar = least * LONE_SHARES[usize::from(is_gross)];
        !outliers.is_empty() && rest.iter().all(|&residual| residual < bar)
    }
}

/// Whether a typical point of the box is much further from the rows than they are from each other.
pub(super) fn has_gaps(rows: &Rows) -> bool {
    const ROWS: usize = 1000;
    const PROBES: usize = 100;
    /// In squared distance.
    const FURTHER: f64 = 6.0;
    let inputs = &rows.inputs;
    let point = |row: usize| -> Vec<f64> {
        (0..inputs.len()).map(|i| inputs[i].reach.frame().apply(rows.cell(i, row))).collect()
    };
    let points: Vec<Vec<f64>> = (0..rows.len().min(ROWS)).map(point).collect();
    let gap = |from: &Vec<f64>| {
        let distance =
            |to: &Vec<f64>| from.iter().zip(to).map(|(a, b)| (a - b).powi(2)).sum::<f64>();
        points.iter().map(distance).filter(|&distance| distance > 0.0).fold(f64::MAX, f64::min)
    };
    // Each coordinate comes from a row of its own, so that switches and uneven spacing do not count.
    let mut random = Random::new(0, 0x6761_7073);
    let mixed = |_| (0..inputs.len()).map(|i| points[random.below(points.len())][i]).collect();
    let probes: Vec<Vec<f64>> = (0..PROBES).map(mixed).collect();
    median(probes.iter().map(gap)) > FURTHER * median(points.iter().take(PROBES).map(gap))
}

/// The inputs that the columns before them predict. Results are nearly always written after their
/// causes, and the other way round the test would accuse the causes too.
pub(super) fn dependent_inputs(rows: &Rows) -> Vec<Predictor> {
    const ROWS: usize = 600;
    const LAST_INPUTS: usize = 12;
    let at: Vec<usize> = (0..rows.len().min(ROWS)).collect();
    let (train, test) = at.split_at(at.len() * 3 / 4);
    let changes = Changes::none(rows, &rows.targets[0].values, &at);
    let order = rows.as_given();
    let [known, fresh] = [train, test].map(|at| {
        let points = changes.points(rows, at);
        Mat::from_fn(at.len(), order.len(), |row, input| points[(row, order[input])])
    });
    let is_dependent = |&input: &usize| {
        let [known, fresh] = [&known, &fresh].map(|points| {
            Observations::new(
                points.subcols(0, input).to_owned(),
                points.col_as_slice(input).into(),
            )
        });
        let (mut selection, bar) =
            (Selection::new(known, DEPENDENCE_WORK), DEPENDENT * spread(&fresh.values));
        (0..12).any(|_| {
            selection.grow() && {
                let predictions = selection.chosen().expansion.predict(&fresh.points);
                rms(fresh.residuals(&predictions).into_iter()) < bar
            }
        })
    };
    let inputs = rows.inputs.len();
    (inputs.saturating_sub(LAST_INPUTS).max(1)..inputs)
        .filter(is_dependent)
        .map(|input| rows.inputs[order[input]])
        .collect()
}
