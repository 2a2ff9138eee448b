//! What a net does by way of its family: values, derivatives and layers.

use std::ops::Range;

use mulnet_linalg::Mat;
use mulnet_runtime::network::{Builder, Value};

use super::{Family, Net, grown, ridge};
use crate::numerics::vectors::blocks;

impl Net {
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
    pub(super) fn standardised(&self, weights: &[f64], points: &Mat<f64>) -> Vec<f64> {
        let of_block = |rows| match self.family {
            Family::Grown => grown::values(self.units, weights, points, rows),
            Family::Ridge => ridge::values(weights, points, rows),
        };
        blocks(points.nrows()).flat_map(of_block).collect()
    }

    /// The derivatives of [`Self::standardised`] by the weights, with row i times `factors[i]`.
    pub(super) fn jacobian(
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
