//! Training as a problem of least squares, for the Levenberg-Marquardt solver.

use std::ops::Range;

use mulnet_fit::numerics::levenberg::{Algebra, LeastSquares, Levenberg, SolverOptions};
use mulnet_linalg::Mat;
use mulnet_runtime::base::{error::Result, progress::Watch, samples::Samples};

use super::{losses::History, passes::Passes};

/// The SVD of a Jacobian with more entries than this takes many seconds.
const MAX_PRECISE_ENTRIES: f64 = 4e6;
/// Enough rows for a matrix product to run at full speed.
const STREAMED_ROWS: usize = 1024;
/// Targets are of order 1, so a mean squared error of this size is their rounding.
const ROUNDING_LOSS: f64 = 1e-30;

struct TrainingErrors<'a> {
    passes: &'a mut Passes,
    samples: &'a Samples,
}

impl LeastSquares for TrainingErrors<'_> {
    fn residuals(&mut self, parameters: &[f64]) -> Vec<f64> {
        let (mut residuals, count) = (vec![0.0; self.samples.values.len()], self.samples.len());
        self.passes.errors(parameters, self.samples, |output, first, errors| {
            residuals[output * count + first..][..errors.len()].copy_from_slice(errors);
        });
        residuals
    }

    fn jacobian(&mut self, parameters: &[f64], rows: Range<usize>) -> Mat<f64> {
        self.passes.jacobian(parameters, self.samples, rows)
    }
}

fn algebra(residuals: f64, parameters: f64) -> Algebra {
    if residuals * parameters <= MAX_PRECISE_ENTRIES {
        Algebra::Precise
    } else if residuals > parameters {
        Algebra::Streamed(STREAMED_ROWS)
    } else {
        Algebra::Gram
    }
}

/// About the most doubles that the solver holds at once.
pub(super) fn doubles_needed(residuals: f64, parameters: f64) -> f64 {
    let jacobian = match algebra(residuals, parameters) {
        // The SVD and its factors are several more matrices of that size.
        Algebra::Precise => 6.0 * residuals * parameters,
        Algebra::Gram => residuals * parameters,
        Algebra::Streamed(rows) => rows as f64 * parameters,
    };
    jacobian + 4.0 * residuals.min(parameters).powi(2) + 6.0 * residuals
}

/// Takes steps until none helps or `history` wants no more.
pub(super) fn run(
    start: Vec<f64>,
    passes: &mut Passes,
    history: &mut History,
    watch: &mut Watch,
) -> Result<()> {
    let mut problem = TrainingErrors { passes, samples: &history.data.train };
    let residuals = problem.samples.values.len() as f64;
    let algebra = algebra(residuals, start.len() as f64);
    let options = SolverOptions { algebra, ..SolverOptions::default() };
    let mut solver = Levenberg::new(&mut problem, start, options);
    while history.record(problem.passes, solver.parameters(), watch)?
        && solver.squared_error() > ROUNDING_LOSS * residuals
        && solver.step(&mut problem)
    {}
    Ok(())
}
