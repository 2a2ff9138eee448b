//! The arithmetic in which a model's error holds.
//!
//! # What `f32` means
//!
//! `Tape::of_export` is the definition. The exporters print it, and `verify::floats` judges it.
//!
//! The model stores doubles, and the library evaluates them as doubles. Its error also holds, against
//! the function at any point x of the domain, for the following computation in IEEE binary32. Every
//! constant and every result is rounded to nearest, except that a product may be fused with the sum
//! that takes it.
//!
//! | Step | Operations, in order |
//! | --- | --- |
//! | input | x is rounded to a float, then mapped by (x − centre)·scale |
//! | dense | the products w·v are summed in the order of the inputs; the bias is added last |
//! | sparse | the same, in the order of `Row::smallest_first` |
//! | gate | the products are summed in the order of the pairs |
//! | basis | T_(k+1) = (x + x)·T_k − T_(k−1) |
//! | series | b_k = (x + x)·b_(k+1) + (c_k − b_(k+2)), and at the end x·b_1 + (c_0 − b_2) |
//! | activation | sigmoid is 1/(1 + exp(−x)); exp, log, sin and cos may be off by 4 ulps, and tanh by 8 |
//! | pieces | with the cuts of `Pieces::rounded_partition` and the numbers of `CellTable`, Horner's rule in the third input, inside that in the second, inside that in the first |
//!
//! A pure network has a second form, `Network::straight_line`, which is its Python export. The error
//! holds for that one in binary32 too.
//!
//! `Fixed::value` defines `q15` and `q31` likewise.

use crate::{
    accuracy::tolerance::{Measure, Tolerance},
    base::error::named_choice,
};

named_choice! {
    /// The arithmetic in which the tolerance must hold.
    #[derive(Default)]
    pub enum Precision("precision") {
        /// Doubles.
        #[default]
        F64 = "f64",
        /// Floats for the inputs, the weights and every operation, as in the exported code.
        F32 = "f32",
        /// Integers of 16 bits for the inputs and the outputs, as in the exported C.
        Q15 = "q15",
        /// Integers of 32 bits.
        Q31 = "q31",
    }
}

impl Precision {
    /// The width of a code, in fixed point. Such a model's own numbers are doubles.
    #[doc(hidden)]
    pub fn bits(self) -> Option<u32> {
        match self {
            Self::Q15 => Some(16),
            Self::Q31 => Some(32),
            Self::F64 | Self::F32 => None,
        }
    }

    #[doc(hidden)]
    pub fn least_normal(self) -> f64 {
        if self == Self::F32 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE }
    }

    /// The gap between 1 and the next number.
    #[doc(hidden)]
    pub fn epsilon(self) -> f64 {
        match self {
            Self::F32 => f32::EPSILON.into(),
            _ => f64::EPSILON,
        }
    }

    /// What to learn a function to. Digits that no float can hold are not worth any calls.
    #[doc(hidden)]
    pub fn worth_learning(self, tolerance: Tolerance) -> Tolerance {
        match (self, tolerance.measure) {
            (Self::F64, _) | (_, Measure::Absolute | Measure::L2) => tolerance,
            _ => Tolerance { tol: tolerance.tol.max(self.epsilon() / 2.0), ..tolerance },
        }
    }

    /// The nearest number of this precision.
    #[doc(hidden)]
    #[inline]
    pub fn round(self, x: f64) -> f64 {
        match self {
            Self::F32 => (x as f32).into(),
            _ => x,
        }
    }

    /// The nearest finite number of this precision.
    #[doc(hidden)]
    pub fn saturate(self, x: f64) -> f64 {
        match self {
            Self::F32 => (x as f32).clamp(f32::MIN, f32::MAX).into(),
            _ => x.clamp(f64::MIN, f64::MAX),
        }
    }

    /// The least number of this precision that is not below `x`.
    #[doc(hidden)]
    pub fn round_up(self, x: f64) -> f64 {
        if self.round(x) < x { (x as f32).next_up().into() } else { self.round(x) }
    }
}
