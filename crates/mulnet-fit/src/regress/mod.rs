//! Regression on scattered points of [-1, 1]^d, by models that grow in steps.
//!
//! A [`Growth`] adds a unit where the residual asks for one, then polishes all weights together.
//! Its caller looks at the [`Net`] after each unit, and stops at an error or a size of its choice.
//! A [`Selection`] does the same with the terms of a polynomial, and a [`Grid`] fits a full grid.
//! A [`Spline`] joins the rows of one input.

mod expansion;
mod grid;
mod grown;
mod growth;
mod observations;
mod ridge;
mod selection;
mod spline;
#[cfg(test)]
mod tests;

use std::ops::Range;

use mulnet_linalg::Mat;
use mulnet_runtime::network::{Builder, Value};

pub(crate) use self::{
    expansion::Expansion,
    grid::{Grid, levels},
    growth::Growth,
    observations::{Observations, by_columns},
    selection::{Chosen, Selection},
    spline::{Spline, lagrange},
};

/// The kind of unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    /// Each gate multiplies two affine forms of the inputs and all earlier gates.
    Grown,
    /// Each unit is a cosine of an affine form of the inputs.
    Ridge,
}

/// A function of one output: an affine form of the inputs and of some units.
#[derive(Clone, Debug)]
pub(crate) struct Net {
    family: Family,
    inputs: usize,
    units: usize,
    /// In the order that the family's module describes. They give the standardised output.
    weights: Vec<f64>,
    /// The output is `offset + scale·standardised`.
    offset: f64,
    scale: f64,
}

/// Rows are worked on in blocks of this many, whose columns stay in cache.
pub(crate) const BLOCK: usize = 512;

impl Net {
    /// The function 0, with no units.
    fn empty(family: Family, inputs: usize) -> Self {
        Self { family, inputs, units: 0, weights: vec![0.0; inputs + 1], offset: 0.0, scale: 1.0 }
    }

    /// The number of gates or cosines.
    pub fn units(&self) -> usize {
        self.units
    }

    /// The number of fitted weights. A ridge sum's network also stores a series for each unit.
    pub fn parameters(&self) -> usize {
        self.weights.len()
    }

    /// The values at `points`, which has a column for each input.
    pub fn predict(&self, points: &Mat<f64>) -> Vec<f64> {
        let standardised = self.standardised(&self.weights, points);
        standardised.iter().map(|value| self.offset + self.scale * value).collect()
    }

    /// Adds its layers, which are pure, and returns its output. `inputs` must lie in [-1, 1].
    /// Cosines become Chebyshev series that together err by at most `slack`.
    pub fn append(&self, builder: &mut Builder, inputs: &[Value], slack: f64) -> Value {
        match self.family {
            Family::Grown => grown::append(self, builder, inputs),
            Family::Ridge => ridge::append(self, builder, inputs, slack),
        }
    }

    /// The standardised output that it would have with these weights.
    fn standardised(&self, weights: &[f64], points: &Mat<f64>) -> Vec<f64> {
        let of_block = |rows| match self.family {
            Family::Grown => grown::values(self.units, weights, points, rows),
            Family::Ridge => ridge::values(weights, points, rows),
        };
        blocks(points.nrows()).flat_map(of_block).collect()
    }

    /// The derivatives of [`Self::standardised`] by the weights, with row i times `factors[i]`.
    fn jacobian(
        &self,
        weights: &[f64],
        points: &Mat<f64>,
        rows: Range<usize>,
        factors: &[f64],
    ) -> Mat<f64> {
        match self.family {
            Family::Grown => grown::jacobian(self.units, weights, points, rows, factors),
            Family::Ridge => ridge::jacobian(weights, points, rows, factors),
        }
    }
}

/// A unit that could be added.
struct Proposal {
    /// The net with the unit, which does not change its values yet.
    net: Net,
    /// The unit's values at the rows.
    column: Vec<f64>,
}

/// `0..count` in pieces of [`BLOCK`].
pub(crate) fn blocks(count: usize) -> impl Iterator<Item = Range<usize>> {
    (0..count).step_by(BLOCK).map(move |first| first..count.min(first + BLOCK))
}

/// Eight running sums let the compiler use vectors, and fix the order of the additions.
pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        sums = std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane]);
    }
    sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}

/// sum += factor·column
pub(crate) fn add_scaled(sum: &mut [f64], factor: f64, column: &[f64]) {
    sum.iter_mut().zip(column).for_each(|(sum, entry)| *sum += factor * entry);
}

/// target = a·b, entry by entry.
pub(crate) fn multiply_into(target: &mut [f64], a: &[f64], b: &[f64]) {
    target.iter_mut().zip(a).zip(b).for_each(|((target, a), b)| *target = a * b);
}

/// a·b, entry by entry.
pub(crate) fn multiplied(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a * b).collect()
}
