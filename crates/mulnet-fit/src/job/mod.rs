//! What users ask for: a fit of a function, and the [`inverse`] of a model.
//!
//! [`course`] picks the way. [`budget`] and [`noisy`] gather scattered [`runs`], which are fitted as a table. So does
//! [`exhausted`], after a fit to a tolerance. It may use `numerics`, `table`, `chart`, `regress`, `problem`, `source`,
//! `verify`, `fixed`, `fit` and `table_fit`.

mod budget;
mod course;
mod exhausted;
mod inverse;
mod noisy;
mod round;
mod runs;
mod start;

pub use self::{
    course::run,
    inverse::{InverseOptions, invert},
};
