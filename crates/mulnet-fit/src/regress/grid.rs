//! Regression on a full grid, one axis at a time.
//!
//! Polynomials that are orthonormal on each axis's levels are orthonormal on the grid, so thousands
//! of coefficients cost no more than a few passes over the values, and noise spreads evenly over them.

use mulnet_linalg::{Mat, MatRef, product, qr, solve};

use super::{Expansion, Observations, expansion::legendre};
use crate::numerics::{
    statistics::NORMAL_MEDIAN,
    vectors::{add_scaled, dot},
};

const MAX_DEGREE: usize = 100;
/// Beyond this many terms, evaluation takes longer than a microsecond.
const MAX_TERMS: usize = 10_000;
/// How much a polynomial may grow between the levels. Evenly spaced levels make high degrees swing
/// near the ends, which costs the more the noisier the values are.
const SWINGS: [f64; 5] = [6.0, 20.0, 100.0, 3e3, 1e6];
/// Noise passes this many of its standard deviations in one coefficient of 2,000.
const SIGNIFICANT: f64 = 3.5;
/// The peak of a polynomial is taken to be this multiple of its root mean square.
const CREST_FACTOR: f64 = 3.0;

/// The distinct values of a column, in order.
pub(crate) fn levels(column: &[f64]) -> Vec<f64> {
    let mut levels = column.to_vec();
    levels.sort_unstable_by(f64::total_cmp);
    levels.dedup();
    levels
}

pub(crate) struct GridFit {
    /// For each input, the Legendre coefficients of its orthonormal polynomials, column by column.
    to_legendre: Vec<Mat<f64>>,
    /// For each input, how far each of its polynomials can reach in [-1, 1].
    swings: Vec<Vec<f64>>,
    /// In the orthonormal polynomials, the last input's degree changing fastest.
    coefficients: Vec<f64>,
    cells: usize,
    /// The sum of the squares of the coefficients above the highest degrees.
    remainder: f64,
}

/// Applies a matrix along each axis in turn. Every pass moves the first axis to the end.
fn transformed<'a>(values: Vec<f64>, matrices: impl Iterator<Item = MatRef<'a, f64>>) -> Vec<f64> {
    matrices.fold(values, |values, matrix| {
        let length = matrix.ncols();
        let slices = MatRef::from_row_major_slice(&values, length, values.len() / length);
        let result = product(matrix, slices);
        (0..result.ncols()).flat_map(|rest| result.col_as_slice(rest)).copied().collect()
    })
}

impl GridFit {
    /// Each pairs a limit on the swing with keeping all coefficients, or only the significant ones.
    pub const SETTINGS: usize = 2 * SWINGS.len();

    /// `None` unless every combination of levels has a row. Weights are ignored.
    pub fn new(data: &Observations) -> Option<Self> {
        let axes: Vec<Vec<f64>> =
            (0..data.inputs()).map(|input| levels(data.points.col_as_slice(input))).collect();
        let cells = axes.iter().try_fold(1usize, |cells, axis| cells.checked_mul(axis.len()));
        let cells = cells.filter(|&cells| cells <= data.len())?;
        let mut sums = vec![(0.0, 0.0); cells];
        for (row, value) in data.values.iter().enumerate() {
            let cell = axes.iter().enumerate().fold(0, |cell, (input, axis)| {
                cell * axis.len() + axis.partition_point(|&x| x < data.points[(row, input)])
            });
            sums[cell] = (sums[cell].0 + value, sums[cell].1 + 1.0);
        }
        let means = sums.iter().map(|&(sum, count)| (count > 0.0).then(|| sum / count));
        let means: Vec<f64> = means.collect::<Option<_>>()?;

        let (mut bases, mut to_legendre, mut swings) = (Vec::new(), Vec::new(), Vec::new());
        for axis in &axes {
            let count = axis.len().min(MAX_DEGREE + 1);
            let columns = legendre(axis, count - 1);
            let (q, r) = qr(Mat::from_fn(axis.len(), count, |i, k| columns[k][i]).as_ref());
            let inverse = solve(r.as_ref(), Mat::identity(count, count).as_ref());
            let swing = |k: usize| {
                let column = inverse.col_as_slice(k);
                (axis.len() as f64 * dot(column, column)).sqrt() * CREST_FACTOR
            };
            swings.push((0..count).map(swing).collect());
            bases.push(q);
            to_legendre.push(inverse);
        }
        let coefficients = transformed(means.clone(), bases.iter().map(|q| q.transpose()));
        let mut rest = transformed(coefficients.clone(), bases.iter().map(Mat::as_ref));
        add_scaled(&mut rest, -1.0, &means);
        Some(Self { to_legendre, swings, coefficients, cells, remainder: dot(&rest, &rest) })
    }

    /// The degree in each input of the coefficient at `index`, from the last input to the first.
    fn degrees(&self, mut index: usize) -> impl Iterator<Item = (usize, usize)> {
        self.swings.iter().enumerate().rev().map(move |(input, swings)| {
            let degree = index % swings.len();
            index /= swings.len();
            (input, degree)
        })
    }

    /// The polynomial for one of the [`Self::SETTINGS`].
    pub fn expansion(&self, setting: usize) -> Expansion {
        let tame = |swings: &Vec<f64>| {
            swings.iter().take_while(|&&swing| swing <= SWINGS[setting / 2]).count().max(2)
        };
        let counts: Vec<usize> = self.swings.iter().map(tame).collect();
        let (mut kept, mut dropped, mut sizes) =
            (self.coefficients.clone(), self.remainder, vec![]);
        for (index, coefficient) in kept.iter_mut().enumerate() {
            if self.degrees(index).all(|(input, degree)| degree < counts[input]) {
                sizes.push(coefficient.abs());
            } else {
                dropped += std::mem::take(coefficient).powi(2);
            }
        }
        sizes.sort_unstable_by(|a, b| b.total_cmp(a));
        let noise = match self.cells - sizes.len() {
            _ if setting % 2 == 1 => 0.0,
            0..10 => sizes[sizes.len() / 2] / NORMAL_MEDIAN,
            free => (dropped / free as f64).sqrt(),
        };
        let crowding = sizes.get(MAX_TERMS).copied().unwrap_or(0.0);
        let bar = (SIGNIFICANT * noise).max(f64::EPSILON * sizes[0]).max(crowding);
        kept.iter_mut().skip(1).filter(|entry| entry.abs() <= bar).for_each(|entry| *entry = 0.0);
        let legendre = transformed(kept, self.to_legendre.iter().map(Mat::as_ref));
        let used = legendre.into_iter().enumerate().filter(|&(index, c)| c != 0.0 || index == 0);
        let (terms, coefficients) = used
            .map(|(index, coefficient)| {
                let mut term: Vec<_> = self.degrees(index).filter(|factor| factor.1 > 0).collect();
                term.reverse();
                (term, coefficient)
            })
            .unzip();
        Expansion { terms, coefficients }
    }
}
