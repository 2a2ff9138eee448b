//! What a tolerance means.

use crate::base::error::{Error, Result, named_choice};

named_choice! {
    /// How an error is measured. Each output is measured on its own.
    #[derive(Default)]
    pub enum Measure("measure") {
        /// The largest error, over the largest |f|.
        #[default]
        Scaled = "scaled",
        /// The largest error.
        Absolute = "absolute",
        /// The largest of the errors, each over |f| at its point.
        Relative = "relative",
        /// The root mean square of the error, over that of f.
        Rms = "rms",
        /// The root mean square of the error.
        L2 = "l2",
    }
}

/// How large one output of a function is over the domain.
#[derive(Clone, Copy, Debug, Default)]
pub struct Size {
    /// The largest magnitude seen. The true one is no smaller, so this errs on the strict side.
    pub peak: f64,
    pub rms: f64,
}

impl Measure {
    /// Whether it averages over the domain, where the others take the worst point.
    #[doc(hidden)]
    pub fn is_mean(self) -> bool {
        matches!(self, Self::Rms | Self::L2)
    }

    /// The error in the output's own units that counts as 1, where the function is `value`.
    #[doc(hidden)]
    #[inline]
    pub fn unit(self, size: Size, value: f64) -> f64 {
        match self {
            Self::Scaled => size.peak,
            Self::Absolute | Self::L2 => 1.0,
            Self::Relative => value.abs(),
            Self::Rms => size.rms,
        }
    }
}

/// `error` in multiples of `unit`. No error is 0 even in a unit of 0, and NaN is infinite.
#[inline]
pub fn in_units(error: f64, unit: f64) -> f64 {
    match error.abs() / unit {
        _ if error == 0.0 => 0.0,
        ratio if ratio.is_nan() => f64::INFINITY,
        ratio => ratio,
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Tolerance {
    pub tol: f64,
    pub measure: Measure,
}

impl Tolerance {
    pub fn new(tol: f64, measure: Measure) -> Result<Self> {
        if !(tol > 0.0 && tol.is_finite()) {
            return Err(Error::argument(format!(
                "the tolerance must be a positive number, not {tol}"
            )));
        }
        if tol < f64::EPSILON && !matches!(measure, Measure::Absolute | Measure::L2) {
            return Err(Error::argument(format!(
                "a tolerance of {tol:e} is below the rounding of doubles, which is 2.2e-16; \
                 about 1e-14 is reachable for most smooth functions"
            )));
        }
        Ok(Self { tol, measure })
    }

    /// The error allowed, in the output's own units, where the function is `value`.
    #[inline]
    pub fn allowed(self, size: Size, value: f64) -> f64 {
        self.tol * self.measure.unit(size, value)
    }
}
