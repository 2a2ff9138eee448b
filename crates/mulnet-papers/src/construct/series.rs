//! The Chebyshev series of a function of one input.

use mulnet_fit::numerics::chebyshev;
use mulnet_runtime::{
    base::{error::Result, float::largest},
    geometry::region::Span,
};

use super::size::MAX_DEGREE;

/// Coefficients below this share of the peak are the rounding of a few operations.
const ROUNDING: f64 = 4.0 * f64::EPSILON;
/// A formula may round far worse. That shows as a plateau: coefficients below the first share of
/// the peak, which fall by less than the second factor from one quarter to the next.
const MAX_PLATEAU: f64 = 1e-11;
const PLATEAU_FALL: f64 = 3.0;

pub(super) struct ChebSeries {
    /// Those that are lost in the noise are 0, so that an even function has no odd ones.
    pub coefficients: Vec<f64>,
    /// The size of the coefficients that are only noise.
    pub noise: f64,
    /// Whether the coefficients died out before the limit of the degree.
    pub is_resolved: bool,
}

impl ChebSeries {
    /// Interpolates at `count` nodes, and doubles that until the highest coefficients are noise.
    pub fn new(
        mut function: impl FnMut(&[f64]) -> Result<Vec<f64>>,
        span: Span,
        mut count: usize,
    ) -> Result<Self> {
        loop {
            let nodes = chebyshev::nodes(span, count);
            let values = function(&nodes)?;
            let peak = largest(values.iter().copied());
            let mut coefficients = chebyshev::coefficients(values, span, &nodes);
            let quarter = coefficients.len().div_ceil(4);
            let mut quarters = coefficients.rchunks(quarter).map(|c| largest(c.iter().copied()));
            let (last, before) = (quarters.next().unwrap_or(0.0), quarters.next().unwrap_or(0.0));
            let is_resolved = last <= ROUNDING * peak
                || (last <= MAX_PLATEAU * peak && before <= PLATEAU_FALL * last)
                || nodes.len() < count;
            if is_resolved || count > 2 * MAX_DEGREE {
                let noise =
                    (if is_resolved { 2.0 * last } else { 0.0 }).max(f64::EPSILON * peak / 2.0);
                if is_resolved && nodes.len() == count {
                    coefficients.iter_mut().filter(|c| c.abs() <= noise).for_each(|c| *c = 0.0);
                }
                chebyshev::chop(&mut coefficients, 0.0);
                return Ok(Self { coefficients, noise, is_resolved });
            }
            count = 2 * count - 1;
        }
    }
}
