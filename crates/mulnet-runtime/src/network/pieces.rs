//! The layer that finds a point's cell and evaluates that cell's polynomial.

use serde::{Deserialize, Serialize};

use super::Value;
use crate::geometry::partition::Partition;

pub const MAX_PIECE_INPUTS: usize = 3;

/// The exponent of each input in one term; 0 for inputs that the layer does not have.
pub type Powers = [u8; MAX_PIECE_INPUTS];

/// Each cell has one polynomial for each output, in the inputs mapped from that cell to [-1, 1].
///
/// The basis is plain powers, since Horner's rule needs half the operations of Clenshaw's, and the
/// degrees are too low for rounding to grow.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pieces {
    pub inputs: Vec<Value>,
    pub outputs: usize,
    pub partition: Partition,
    /// The terms of every polynomial, ascending. With any term come all that divide it.
    pub powers: Vec<Powers>,
    /// By cell, then by output, then by term.
    pub coefficients: Vec<f64>,
}

impl Pieces {
    /// The layer of the derivatives of `outputs`: for each of them, one for each input.
    pub(super) fn derivative(&self, outputs: &[usize]) -> Self {
        let terms = self.powers.len();
        // For each input and term, the term whose derivative it is.
        let raised: Vec<Vec<Option<usize>>> = (0..self.inputs.len())
            .map(|axis| {
                let raise = |mut term: Powers| {
                    term[axis] = term[axis].checked_add(1)?;
                    self.powers.binary_search(&term).ok()
                };
                self.powers.iter().copied().map(raise).collect()
            })
            .collect();
        let mut coefficients = Vec::new();
        let cells = self.partition.cells();
        for (cell, polynomials) in cells.iter().zip(self.coefficients.chunks(self.outputs * terms))
        {
            for polynomial in outputs.iter().map(|output| &polynomials[output * terms..]) {
                for (axis, span) in cell.iter().enumerate() {
                    let scale = span.frame().scale;
                    coefficients.extend(raised[axis].iter().map(|term| {
                        term.map_or(0.0, |t| {
                            polynomial[t] * f64::from(self.powers[t][axis]) * scale
                        })
                    }));
                }
            }
        }
        Self {
            inputs: self.inputs.clone(),
            outputs: outputs.len() * self.inputs.len(),
            partition: self.partition.clone(),
            powers: self.powers.clone(),
            coefficients,
        }
    }

    pub(super) fn check_shape(&self) -> Result<(), &'static str> {
        let inputs = self.inputs.len();
        if !(1..=MAX_PIECE_INPUTS).contains(&inputs) || self.partition.bounds.len() != inputs {
            return Err("pieces need one to three inputs, each with its bounds");
        }
        let cells = self.partition.try_cells()?.len();
        let has_divisors = |term: &Powers| {
            (0..MAX_PIECE_INPUTS).filter(|&axis| term[axis] > 0).all(|axis| {
                let mut divisor = *term;
                divisor[axis] -= 1;
                axis < inputs && self.powers.binary_search(&divisor).is_ok()
            })
        };
        if self.powers.is_empty()
            || !self.powers.is_sorted_by(|a, b| a < b)
            || !self.powers.iter().all(has_divisors)
        {
            return Err("the terms must ascend, and include all that divide one of them");
        }
        let expected =
            cells.checked_mul(self.powers.len()).and_then(|n| n.checked_mul(self.outputs));
        if expected != Some(self.coefficients.len()) {
            return Err("it needs one coefficient for each cell, output and term");
        }
        Ok(())
    }
}
