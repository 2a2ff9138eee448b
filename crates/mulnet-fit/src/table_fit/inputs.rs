//! The inputs that a fit learns from, in an order and with signs that depend on the data alone.
//!
//! Folds, searches and ties all follow the order of the inputs. So a table whose columns are
//! reordered, negated, rescaled, copied or padded with constants must come out of here the same.

use std::cmp::Reverse;

use mulnet_runtime::{
    base::{
        error::{Error, Result},
        float::{largest, rounding},
    },
    geometry::region::Span,
};

use crate::numerics::{
    statistics::{moments, range},
    vectors::{add_scaled, dot, multiplied},
};

/// The search for terms looks at every pair of inputs.
const MAX_INPUTS: usize = 300;
/// Moments are compared in steps of this size, which rounding in other units does not reach.
const MOMENT_STEP: f64 = 1e-4;
/// Values within this share of each other differ only by the rounding of arithmetic.
const JITTER: f64 = 8.0 * f64::EPSILON;
/// However coarsely it was written, a copy stays within this share of the original's spread.
const MAX_COPY_ERROR: f64 = 0.02;

/// A column of the table, times `sign`.
#[derive(Clone, Copy)]
pub(super) struct Predictor {
    /// Among the inputs of the domain.
    pub place: usize,
    pub sign: f64,
    /// Of the rows.
    pub range: Span,
    /// The part of the domain that is near the rows.
    pub reach: Span,
    /// Whether the rows have only the two ends of `range`.
    pub has_two_levels: bool,
}

/// Says nothing that the input with this index does not.
pub(super) type Duplicate = (usize, Predictor);

pub(super) fn is_constant(range: Span) -> bool {
    range.width() <= JITTER * range.low.abs()
}

/// With a mean of 0 and, if they vary, a spread of 1.
fn standardised(cells: &[f64]) -> Vec<f64> {
    let (mean, spread) = moments(cells.iter().copied());
    cells.iter().map(|cell| (cell - mean) / spread.max(f64::MIN_POSITIVE)).collect()
}

fn moment(a: &[f64], b: &[f64]) -> i64 {
    (dot(a, b) / a.len() as f64 / MOMENT_STEP).round() as i64
}

/// The sign that gives `cells` their longer tail on the right.
pub(super) fn skew_sign(cells: &[f64]) -> f64 {
    let scores = standardised(cells);
    if moment(&scores, &multiplied(&scores, &scores)) < 0 { -1.0 } else { 1.0 }
}

impl Predictor {
    pub fn new(place: usize, cells: &[f64], range: Span, reach: Span) -> Self {
        let has_two_levels = cells.iter().all(|&cell| cell == range.low || cell == range.high);
        Self { place, sign: 1.0, range, reach, has_two_levels }
    }

    fn negated(self) -> Self {
        let [range, reach] = [self.range, self.reach].map(|s| Span { low: -s.high, high: -s.low });
        Self { sign: -self.sign, range, reach, ..self }
    }
}

/// Sorts the `varying` inputs by their skewness, and sets copies apart. The columns of a designed
/// experiment have none, so their moments with the `targets` come next.
pub(super) fn canonical(
    varying: Vec<Predictor>,
    columns: &[Vec<f64>],
    targets: &[&[f64]],
) -> Result<(Vec<Predictor>, Vec<Duplicate>)> {
    let mut response = vec![0.0; targets[0].len()];
    targets.iter().for_each(|y| add_scaled(&mut response, 1.0, &standardised(y)));
    let squared_response = multiplied(&response, &response);
    let rate = |input: Predictor| {
        let scores = standardised(&columns[input.place]);
        let squares = multiplied(&scores, &scores);
        let odd = [&squares, &response, &squared_response].map(|other| moment(&scores, other));
        let even = [&squares, &response, &squared_response].map(|other| moment(&squares, other));
        let sign = odd.iter().find(|&&moment| moment != 0).map_or(1, |moment| moment.signum());
        let key = [odd.map(|moment| sign * moment), even];
        (Reverse(key), if sign < 0 { input.negated() } else { input }, scores)
    };
    let mut distinct: Vec<Vec<(_, Predictor, Vec<f64>)>> = Vec::new();
    for mut rated in varying.into_iter().map(rate) {
        let cells = &columns[rated.1.place];
        let found = distinct.iter_mut().find_map(|group| {
            let (_, first, scores) = &group[0];
            let copy = compare([(&columns[first.place], scores), (cells, &rated.2)])?;
            Some((first.sign * copy.sign, copy.is_source, group))
        });
        if let Some((sign, is_source, group)) = found {
            rated.1 = if rated.1.sign == sign { rated.1 } else { rated.1.negated() };
            group.insert(if is_source { 0 } else { group.len() }, rated);
        } else if distinct.len() < MAX_INPUTS {
            distinct.push(vec![rated]);
        } else {
            let count = columns.len();
            return Err(Error::argument(format!(
                "there are {count} inputs; the limit is {MAX_INPUTS}"
            )));
        }
    }
    distinct.sort_by_key(|group| group[0].0);
    let copies = (distinct.iter().enumerate())
        .flat_map(|(index, group)| group[1..].iter().map(move |copy| (index, copy.1)));
    Ok((distinct.iter().map(|group| group[0].1).collect(), copies.collect()))
}

/// How a second column repeats a first.
struct Likeness {
    sign: f64,
    /// Whether the second holds the true values better.
    is_source: bool,
}

/// `None` unless two columns, each with its standardised cells, are the same but for their units
/// and the digits that they were written with.
fn compare(pair: [(&[f64], &[f64]); 2]) -> Option<Likeness> {
    /// Parsers and conversions of units lose up to this share of a value.
    const LOST: f64 = 1e-13;
    /// Rounding moves some cell of a column by at least this share of what it can.
    const TRACE: f64 = 0.7;
    let [(_, a), (_, b)] = pair;
    let gaps = |sign: f64| a.iter().zip(b).map(move |(a, b)| (a - sign * b).abs());
    let sign = [1.0, -1.0].into_iter().find(|&sign| gaps(sign).all(|gap| gap < MAX_COPY_ERROR))?;
    let [first, second] = pair.map(|(cells, scores)| {
        let blur = rounding(cells).max(LOST * largest(cells.iter().copied()));
        let width = |cells: &[f64]| range(cells.iter().copied()).width();
        blur * width(scores) / width(cells)
    });
    let gap = largest(gaps(sign));
    // A column whose rounding leaves no trace in the gaps was not rounded: the other came from it.
    let is_coarser_exact = gap < TRACE * first.max(second);
    let is_source = if is_coarser_exact { second > first } else { second < first };
    (gap <= 2.0 * (first + second)).then_some(Likeness { sign, is_source })
}
