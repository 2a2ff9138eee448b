//! The parts of a network that exported code holds in another form, so that it rounds less.

use super::{Pieces, Row, Value};
use crate::{accuracy::precision::Precision, geometry::region::Frame};

impl Row {
    /// The weights in the order of summing. The partial sums then stay small for longest.
    pub fn smallest_first(&self) -> Vec<(Value, f64)> {
        let mut weights = self.weights.clone();
        weights.sort_by(|a, b| a.1.abs().total_cmp(&b.1.abs()));
        weights
    }
}

impl Pieces {
    /// The same pieces for inputs of `precision`, and the frame of each cell along each input.
    ///
    /// Cuts are rounded up, which leaves every such input in its cell, though it may leave cells
    /// empty. Centres are rounded to nearest, and the polynomials are expanded about them again.
    /// Scales and coefficients are still to be rounded.
    pub fn in_precision(&self, precision: Precision) -> (Self, Vec<Frame>) {
        let (mut rounded, mut frames) = (self.clone(), Vec::new());
        let terms = self.powers.len();
        let by_cell = rounded.coefficients.chunks_mut(self.outputs * terms);
        let divisions: Vec<_> = (0..self.inputs.len()).map(|axis| self.divisions(axis)).collect();
        for (cell, polynomials) in self.partition.cells().into_iter().zip(by_cell) {
            for (span, divisions) in cell.into_iter().zip(&divisions) {
                let Frame { centre, scale } = span.frame();
                let frame = Frame { centre: precision.saturate(centre), scale };
                let shift = (frame.centre - centre) * scale;
                // A cell that lies further than this from the nearest float holds none.
                if shift != 0.0 && shift.abs() <= 1.0 {
                    for polynomial in polynomials.chunks_mut(terms) {
                        for &(term, lower) in divisions {
                            polynomial[lower] += shift * polynomial[term];
                        }
                    }
                }
                let is_in_range = precision.round(scale).is_finite();
                frames.push(if is_in_range { frame } else { Frame { scale: 0.0, ..frame } });
            }
        }
        for cut in rounded.partition.cuts.iter_mut().flatten() {
            cut.at = precision.round_up(cut.at);
        }
        (rounded, frames)
    }

    /// The steps of the repeated synthetic division that moves the origin of `axis`: each is a term,
    /// and the term with one power less.
    fn divisions(&self, axis: usize) -> Vec<(usize, usize)> {
        let degree = self.powers.iter().map(|term| term[axis]).max().unwrap_or(0);
        let pass = |done: u8| {
            let raised = self.powers.iter().enumerate().rev().filter(move |t| t.1[axis] > done);
            raised.filter_map(move |(index, &(mut term))| {
                term[axis] -= 1;
                Some((index, self.powers.binary_search(&term).ok()?))
            })
        };
        (0..degree).flat_map(pass).collect()
    }
}
