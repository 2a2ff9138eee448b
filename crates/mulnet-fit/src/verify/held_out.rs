//! Judging a fit to a table, by rows that its models were not fitted to.

use mulnet_runtime::{
    accuracy::tolerance::in_units,
    base::float::{rms, worse},
};

use super::margins::{CONFIDENCE, HELD_OUT_CONFIDENCE};
use crate::problem::{MIN_VOUCHING_ROWS, Stop};

/// The errors of one target.
pub(crate) struct HeldOut {
    pub errors: Vec<f64>,
    /// Their indices, from the largest error down.
    pub order: Vec<usize>,
    pub rmse: f64,
    /// An upper confidence bound of `rmse`.
    pub bound: f64,
}

impl HeldOut {
    pub fn new(errors: Vec<f64>) -> Self {
        let mut order: Vec<usize> = (0..errors.len()).collect();
        order.sort_by(|&a, &b| errors[b].abs().total_cmp(&errors[a].abs()));
        let rmse = rms(errors.iter().copied());
        let spread = rms(errors.iter().map(|error| error * error - rmse * rmse));
        let doubt = HELD_OUT_CONFIDENCE * spread / (errors.len() as f64).sqrt();
        Self { bound: (rmse * rmse + doubt).sqrt(), errors, order, rmse }
    }

    /// For rows that are means of noisy runs, with these `variances`. Only the error that those do not explain
    /// counts. Its estimate is unbiased, and spreads at least as normal noise would make it.
    pub fn of_means(errors: Vec<f64>, variances: &[f64]) -> Self {
        let excess =
            || errors.iter().zip(variances).map(|(error, variance)| error * error - variance);
        let count = errors.len() as f64;
        let mean = excess().sum::<f64>() / count;
        let least = std::f64::consts::SQRT_2 * rms(variances.iter().copied());
        let standard_error = rms(excess().map(|own| own - mean)).max(least) / count.sqrt();
        // An estimate within its own uncertainty would understate the error.
        let rmse = mean.max(standard_error).sqrt();
        let bound = (mean.max(0.0) + CONFIDENCE * standard_error).sqrt();
        Self { rmse, bound, ..Self::new(errors) }
    }

    /// For a network that is up to `distance` from the one that was tested. The two errors are unrelated as
    /// a rule, but may add up.
    pub fn widen(&mut self, distance: f64) {
        (self.rmse, self.bound) = (self.rmse.hypot(distance), self.bound + distance);
    }

    /// No model is better at fresh rows than at its own, where it has these `residuals`.
    pub fn raise_to(&mut self, residuals: &[f64]) {
        self.rmse = worse(self.rmse, rms(residuals.iter().copied()));
        self.bound = self.bound.max(self.rmse);
    }

    /// Why `tol` times `unit` cannot be claimed of the target `name`, if it cannot. `between` is the
    /// error that may lie between the levels of a designed table, and that in words.
    pub fn stop(
        &self,
        tol: f64,
        unit: f64,
        name: String,
        between: Option<(f64, String)>,
    ) -> Option<Stop> {
        let [error, bound] = [self.rmse, self.bound].map(|error| in_units(error, unit));
        if error > tol {
            Some(Stop::Rows(name))
        } else if bound > tol {
            Some(Stop::Uncertain(name, bound))
        } else if self.errors.len() < MIN_VOUCHING_ROWS {
            Some(Stop::FewRows)
        } else {
            between.filter(|between| between.0 > tol).map(|between| Stop::Gaps(between.1))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tolerance_needs_enough_rows_that_agree() {
        let stop = |errors: Vec<f64>| HeldOut::new(errors).stop(0.1, 2.0, "y".into(), None);
        assert_eq!(stop(vec![0.19; 100]), None);
        assert_eq!(stop(vec![0.21; 100]), Some(Stop::Rows("y".into())));
        assert_eq!(stop(vec![0.0; 5]), Some(Stop::FewRows));
        let one_outlier = [vec![1.5], vec![0.0; 99]].concat();
        assert!(matches!(stop(one_outlier), Some(Stop::Uncertain(_, bound)) if bound > 0.1));
    }
}
