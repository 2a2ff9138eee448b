//! What a trial asks of a sparse grid and of a cross approximation.

use super::grid::Grid;
use crate::{problem::Budgeted, reference::surrogate::Body, source::Source};

/// All errors are in the units of the [`Grid`].
pub(super) trait Scheme {
    /// Looks for its own errors, and returns the largest.
    fn probe(&mut self, source: &mut Source, grid: &mut Grid) -> Budgeted<f64>;
    /// Removes the errors above `threshold` that the last probe saw. Returns whether there were any.
    fn grow(&mut self, source: &mut Source, grid: &mut Grid, threshold: f64) -> Budgeted<bool>;
    /// Finds out why `output` is wrong at `miss_at`. Returns whether that made it grow.
    fn repair(
        &mut self,
        source: &mut Source,
        grid: &mut Grid,
        miss_at: &[f64],
        output: usize,
    ) -> Budgeted<bool>;
    fn body(&mut self, grid: &Grid) -> Body;
    /// Its arithmetic so far, in nanoseconds as counted.
    fn work(&self) -> f64;
}
