//! The Chebyshev series of a function of one input.

use mulnet_fit::numerics::{chebyshev, tensor::Tensor};
use mulnet_runtime::{
    base::{error::Result, float::largest},
    geometry::region::Span,
};

use super::size::MAX_DEGREE;

pub(super) const UNIT: Span = Span { low: -1.0, high: 1.0 };

pub(super) struct Series {
    /// Those that are lost in the noise are 0, so that an even function has no odd ones.
    pub coefficients: Vec<f64>,
    /// The size of the coefficients that are only noise.
    pub noise: f64,
    /// Whether the coefficients died out before the limit of the degree.
    pub is_resolved: bool,
}

impl Series {
    /// Interpolates at `count` nodes, and doubles that until the highest coefficients are noise.
    pub fn new(
        mut function: impl FnMut(&[f64]) -> Result<Vec<f64>>,
        span: Span,
        mut count: usize,
    ) -> Result<Self> {
        loop {
            let nodes = chebyshev::nodes(span, count);
            let values = Tensor::new(vec![nodes.len()], function(&nodes)?);
            let peak = largest(values.data.iter().copied());
            let mut coefficients = chebyshev::interpolate(&values, 0, span, &nodes).data;
            let quarter = coefficients.len().div_ceil(4);
            let mut quarters = coefficients.rchunks(quarter).map(|c| largest(c.iter().copied()));
            let (last, before) = (quarters.next().unwrap_or(0.0), quarters.next().unwrap_or(0.0));
            // A formula may round far worse than one operation does, which shows as a plateau.
            let is_resolved = last <= 4.0 * f64::EPSILON * peak
                || (last <= 1e-11 * peak && before <= 3.0 * last)
                || nodes.len() < count;
            if is_resolved || count > 2 * MAX_DEGREE {
                let noise =
                    (if is_resolved { 2.0 * last } else { 0.0 }).max(f64::EPSILON * peak / 2.0);
                if is_resolved && nodes.len() == count {
                    coefficients.iter_mut().filter(|c| c.abs() <= noise).for_each(|c| *c = 0.0);
                }
                shorten(&mut coefficients, 0.0);
                return Ok(Self { coefficients, noise, is_resolved });
            }
            count = 2 * count - 1;
        }
    }
}

/// Drops the highest coefficients while their magnitudes sum to at most `budget`. Returns that sum.
pub(super) fn shorten(coefficients: &mut Vec<f64>, budget: f64) -> f64 {
    let mut dropped = 0.0;
    while let [_, .., last] = coefficients[..]
        && dropped + last.abs() <= budget
    {
        dropped += last.abs();
        coefficients.pop();
    }
    dropped
}
