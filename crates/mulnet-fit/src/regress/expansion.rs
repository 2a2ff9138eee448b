//! A polynomial as a list of products of Legendre polynomials.
//!
//! They are orthonormal for evenly scattered rows, so a term can be judged nearly on its own.

use std::{collections::BTreeMap, ops::Range};

use mulnet_linalg::Mat;

use crate::{
    numerics::vectors::{add_scaled, blocks},
    reference::sparse::{SparsePolynomial, Term},
};

#[derive(Clone, Debug, Default)]
pub(crate) struct Expansion {
    pub terms: Vec<Term>,
    pub coefficients: Vec<f64>,
}

/// The Legendre polynomials of each input at some rows, by input and degree.
pub(super) struct LegendreTable(Vec<Vec<Vec<f64>>>);

/// The highest degree of each input among `factors`.
pub(super) fn degrees(inputs: usize, factors: impl Iterator<Item = (usize, usize)>) -> Vec<usize> {
    let mut degrees = vec![0; inputs];
    factors.for_each(|(input, degree)| degrees[input] = degree.max(degrees[input]));
    degrees
}

/// The polynomials of degrees 0 to `degree` at `x`, each with a mean square of 1 over [-1, 1].
pub(super) fn legendre(x: &[f64], degree: usize) -> Vec<Vec<f64>> {
    // x·p_k = link(k+1)·p_(k+1) + link(k)·p_(k−1)
    let link = |k: usize| k as f64 / ((4 * k * k) as f64 - 1.0).abs().sqrt();
    let mut columns = vec![vec![1.0; x.len()]];
    for k in 0..degree {
        let (up, down) = (link(k + 1).recip(), link(k));
        let rows = x.iter().zip(&columns[k]).zip(&columns[k.saturating_sub(1)]);
        columns.push(rows.map(|((x, last), before)| up * (x * last - down * before)).collect());
    }
    columns
}

impl LegendreTable {
    pub fn new(points: &Mat<f64>, rows: Range<usize>, degrees: &[usize]) -> Self {
        let of_input = |(input, &degree): (usize, &usize)| {
            legendre(&points.col_as_slice(input)[rows.clone()], degree)
        };
        Self(degrees.iter().enumerate().map(of_input).collect())
    }

    pub fn factor(&self, (input, degree): (usize, usize)) -> &[f64] {
        &self.0[input][degree]
    }

    /// column = start·term
    pub fn fill(&self, column: &mut [f64], start: &[f64], term: &[(usize, usize)]) {
        column.copy_from_slice(start);
        for &factor in term {
            column.iter_mut().zip(self.factor(factor)).for_each(|(entry, by)| *entry *= by);
        }
    }
}

impl Expansion {
    /// The values at `points`, which has a column for each input.
    pub fn predict(&self, points: &Mat<f64>) -> Vec<f64> {
        let degrees = degrees(points.ncols(), self.terms.iter().flatten().copied());
        let of_block = |rows: Range<usize>| {
            let (mut sum, mut column) = (vec![0.0; rows.len()], vec![0.0; rows.len()]);
            let basis = LegendreTable::new(points, rows, &degrees);
            for (term, &coefficient) in self.terms.iter().zip(&self.coefficients) {
                let (first, rest) = term.split_first().unwrap_or((&(0, 0), &[]));
                basis.fill(&mut column, basis.factor(*first), rest);
                add_scaled(&mut sum, coefficient, &column);
            }
            sum
        };
        blocks(points.nrows()).flat_map(of_block).collect()
    }

    /// The same polynomial in Chebyshev terms.
    pub fn to_chebyshev(&self, inputs: usize) -> SparsePolynomial {
        let degrees = degrees(inputs, self.terms.iter().flatten().copied());
        // P_n(cos θ) = Σ_k g_k·g_(n−k)·cos((n − 2k)·θ), with g_k = (2k choose k)/4^k.
        let mut g = vec![1.0];
        for k in 1..=degrees.iter().copied().max().unwrap_or(0) {
            g.push(g[k - 1] * (1.0 - 0.5 / k as f64));
        }
        let mut sum: BTreeMap<Term, f64> =
            self.terms.iter().cloned().zip(self.coefficients.iter().copied()).collect();
        for input in (0..inputs).filter(|&input| degrees[input] > 0) {
            for (term, coefficient) in std::mem::take(&mut sum) {
                let n = degree_in(&term, input);
                for k in 0..=n / 2 {
                    let share = g[k] * g[n - k] * if 2 * k == n { 1.0 } else { 2.0 };
                    *sum.entry(with_degree(&term, input, n - 2 * k)).or_default() +=
                        coefficient * share * ((2 * n + 1) as f64).sqrt();
                }
            }
        }
        let (terms, coefficients) = sum.into_iter().unzip();
        SparsePolynomial { terms, outputs: 1, coefficients }
    }
}

pub(super) fn degree_in(term: &[(usize, usize)], input: usize) -> usize {
    term.iter().find(|factor| factor.0 == input).map_or(0, |factor| factor.1)
}

pub(super) fn with_degree(term: &[(usize, usize)], input: usize, degree: usize) -> Term {
    let mut changed = Vec::with_capacity(term.len() + 1);
    changed.extend(term.iter().filter(|factor| factor.0 < input));
    changed.extend((degree > 0).then_some((input, degree)));
    changed.extend(term.iter().filter(|factor| factor.0 > input));
    changed
}
