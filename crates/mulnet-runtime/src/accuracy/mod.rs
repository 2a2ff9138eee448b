//! How an error is measured, and in what arithmetic it holds. It may use `base`.

pub mod precision;
pub mod tolerance;
