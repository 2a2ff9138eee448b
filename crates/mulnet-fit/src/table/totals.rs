//! Finding the rows of sums and means that people put under a table.
//!
//! A reader that streams can know one only by its label. Once all rows are in memory, their numbers
//! give away those with another label or none.

use mulnet_runtime::base::float::{largest, rms, rounding};

/// As in sum, mean, standard deviation, least, greatest and count.
const MAX_ROWS: usize = 6;
/// Among fewer rows, one may be the sum or the mean of the others by chance.
const MIN_RUNS: usize = 4;
/// However few digits it shows, a statistic is within this share of its column's spread.
const MAX_ERROR: f64 = 0.02;
/// A sum may instead be rounded to three digits.
const THREE_DIGITS: f64 = 5e-3;
/// The share of a sum that adding in another order may change.
const SUMMING_ERROR: f64 = 1e-9;

/// Whether a row of totals has this in place of its first number.
pub(super) fn is_label(cell: &str) -> bool {
    const LABELS: [&str; 7] = ["total", "totals", "grand total", "sum", "mean", "average", "avg"];
    cell.starts_with(char::is_alphabetic)
        && LABELS.iter().any(|word| word.eq_ignore_ascii_case(cell.trim_end_matches(':')))
}

/// The first row of totals, or else the number of rows. `columns` start with that many `targets`.
pub(crate) fn first_row(columns: &[&[f64]], targets: usize) -> usize {
    let rows = columns[0].len();
    let is_start = |&runs: &usize| {
        // A total that is appended in pandas covers the totals before it.
        let holds = |row: usize, is_total: bool| {
            let covers = |above: usize| summarises(columns, targets, above, row, is_total);
            covers(runs) || (row > runs && covers(row))
        };
        let is_empty = |row: usize| columns[..targets].iter().all(|cells| cells[row].is_nan());
        (runs..rows).any(|row| holds(row, true))
            && (runs..rows).all(|row| is_empty(row) || holds(row, true) || holds(row, false))
    };
    (rows.saturating_sub(MAX_ROWS).max(MIN_RUNS)..rows).find(is_start).unwrap_or(rows)
}

/// Whether `row` holds, for each column's first cells `above` it, nothing or a statistic: the sum,
/// mean or standard deviation if `is_total`, and else also one that a run may happen to equal.
fn summarises(
    columns: &[&[f64]],
    targets: usize,
    above: usize,
    row: usize,
    is_total: bool,
) -> bool {
    let known = |cells: &[f64]| -> Vec<f64> {
        cells[..above].iter().copied().filter(|cell| cell.is_finite()).collect()
    };
    // The centre of a designed experiment is close to the means too, so no rounding is assumed there.
    let is_centre = |cells: &&[f64]| {
        let offsets = || cells[..above].iter().map(|cell| cell - cells[row]);
        let (low, high) = (offsets().fold(0.0, f64::min), offsets().fold(0.0, f64::max));
        (low + high).abs() <= SUMMING_ERROR * high
    };
    let is_designed = columns[targets..].iter().all(is_centre);
    // `None` for a cell that says nothing either way.
    let verdict = |cells: &&[f64]| {
        let (cell, known) = (cells[row], known(cells));
        let (count, sum) = (known.len() as f64, known.iter().sum::<f64>());
        let spread = rms(known.iter().map(|x| x - sum / count));
        let numbers_rows = cells[row - 3..=row].windows(2).all(|pair| pair[1] == pair[0] + 1.0);
        if cell.is_nan() || numbers_rows || known.iter().all(|&x| x == cell) {
            return None;
        }
        let is_near = |truth: f64, summands: f64| {
            let error = (cell - truth).abs() - SUMMING_ERROR * largest([truth, spread]);
            let rounded_sum = if summands > 1.0 { THREE_DIGITS * sum.abs() } else { 0.0 };
            let most = (MAX_ERROR * spread).max(rounded_sum);
            let shown = || if is_designed { 0.0 } else { rounding(&[cell]) };
            error <= most && error <= shown() + summands.sqrt() * rounding(&known)
        };
        let [least, greatest] =
            [f64::min, f64::max].map(|end| known.iter().copied().fold(f64::NAN, end));
        let deviations = [spread, spread * (count / (count - 1.0)).sqrt()];
        let is_deviation = || deviations.into_iter().any(|truth| is_near(truth, 1.0));
        // In a sweep that doubles, each value is nearly the sum of those before it.
        let is_sum = || cell != 2.0 * cells[row - 1] && is_near(sum, count);
        Some(match is_total {
            // Levels of -1 and 1 equal their own deviation.
            true => {
                is_sum() || is_near(sum / count, 1.0) || (!known.contains(&cell) && is_deviation())
            }
            false => {
                is_deviation()
                    || [least, greatest, count].into_iter().any(|truth| is_near(truth, 1.0))
            }
        })
    };
    columns[..targets].iter().any(|cells| verdict(cells) == Some(true))
        && columns.iter().all(|cells| verdict(cells) != Some(false))
        && (columns[targets..].iter().any(|cells| cells[row].is_nan() || verdict(cells).is_some()))
}
