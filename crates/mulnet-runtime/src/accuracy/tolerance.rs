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
        /// The largest of the errors, each over |f| at its point. A value that underflows is held to the
        /// smallest normal double.
        Relative = "relative",
        /// The root mean square of the error, over that of f.
        Rms = "rms",
        /// The root mean square of the error.
        L2 = "l2",
    }
}

/// How large one output of a function is over the domain, and what else its errors are measured by.
#[derive(Clone, Copy, Debug)]
pub struct Size {
    /// The largest magnitude seen. The true one is no smaller, so this errs on the strict side.
    pub peak: f64,
    pub rms: f64,
    /// Its own tolerance over the one that all errors are compared with.
    pub weight: f64,
    /// What a relative tolerance adds to each magnitude: `atol` over `tol`.
    pub offset: f64,
    /// Whether all its values count as 0. Where it has a root, an error beside `offset` is a spike that is
    /// too narrow for any search.
    pub is_near_a_root: bool,
    pub role: Role,
}

/// What the values of an output stand for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Real,
    /// The next output is the imaginary part.
    RealPart,
    ImaginaryPart,
    /// A value below this one in magnitude may be off by as much.
    Underflowing(f64),
    /// The logarithm of such an output, with that of the limit.
    Logarithm(f64),
}

impl Default for Size {
    fn default() -> Self {
        Self {
            peak: 0.0,
            rms: 0.0,
            weight: 1.0,
            offset: 0.0,
            is_near_a_root: false,
            role: Role::Real,
        }
    }
}

impl Role {
    /// That of an output of a function that is real or complex.
    pub fn of(output: usize, is_complex: bool) -> Self {
        if is_complex { [Self::RealPart, Self::ImaginaryPart][output % 2] } else { Self::Real }
    }

    /// The magnitude of `output` among the `values` of one point, or the modulus that it is a part of.
    #[inline]
    pub fn magnitude(self, values: &[f64], output: usize) -> f64 {
        match self {
            Self::RealPart => values[output].hypot(values[output + 1]),
            Self::ImaginaryPart => values[output].hypot(values[output - 1]),
            _ => values[output].abs(),
        }
    }

    /// How far `found` is from `truth`. For a logarithm, that is the relative error of what it stands for.
    #[inline]
    pub fn difference(self, found: f64, truth: f64) -> f64 {
        match self {
            Self::Underflowing(least)
                if truth.abs().max((found - truth).abs()) <= least && !found.is_nan() =>
            {
                0.0
            }
            Self::Logarithm(least) if truth < least => {
                let excess = (found - least).exp() - (truth - least).exp() - 1.0;
                if excess < 0.0 { 0.0 } else { excess }
            }
            Self::Logarithm(_) => (found - truth).exp_m1(),
            _ => found - truth,
        }
    }
}

impl Measure {
    /// Whether it averages over the domain, where the others take the worst point.
    #[doc(hidden)]
    pub fn is_mean(self) -> bool {
        matches!(self, Self::Rms | Self::L2)
    }

    /// The error in the output's own units that counts as 1, where the function has this `magnitude`.
    #[doc(hidden)]
    #[inline]
    pub fn unit(self, size: Size, magnitude: f64) -> f64 {
        let unit = match (self, size.role) {
            (Self::Absolute | Self::L2, _) | (_, Role::Logarithm(_)) => 1.0,
            (Self::Scaled, _) => size.peak,
            (Self::Relative, _) if size.is_near_a_root => size.offset,
            (Self::Relative, _) => (magnitude.abs() + size.offset).max(f64::MIN_POSITIVE),
            (Self::Rms, _) => size.rms,
        };
        // Two parts that are each within this are within the whole in their modulus.
        let is_part = matches!(size.role, Role::RealPart | Role::ImaginaryPart);
        unit * size.weight * if is_part { std::f64::consts::FRAC_1_SQRT_2 } else { 1.0 }
    }

    /// The error of a model that has `found` for `output`, at a point where the function has `truths`.
    #[doc(hidden)]
    #[inline]
    pub fn error(self, size: Size, found: f64, truths: &[f64], output: usize) -> f64 {
        let unit = self.unit(size, size.role.magnitude(truths, output));
        in_units(size.role.difference(found, truths[output]), unit)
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
