//! Numerical methods that know nothing of fits.
//!
//! It uses no other folder of this crate.

pub(crate) mod bfgs;
pub(crate) mod bspline;
pub mod chebyshev;
pub mod decay;
pub mod levenberg;
pub mod polynomial;
pub mod sensitivity;
pub mod statistics;
pub mod tensor;
pub mod threads;
pub(crate) mod vectors;
