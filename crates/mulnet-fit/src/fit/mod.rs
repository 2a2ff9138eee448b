//! The main job: from a function, a domain and a tolerance to a checked model.
//!
//! [`recipe`] chooses how to go about a box, and [`driver`] follows a recipe for any number of inputs.
//! [`regions`] parts a domain into such boxes, where it has borders. A [`field`] is fitted by its
//! coefficients, and [`reshape`] takes a network for the function. [`derivatives`] and [`amplification`] hold
//! derivatives to their tolerances, and [`monotone`] lays out a network that cannot step back. It may use `numerics`, `chart`, `formula`,
//! `problem`, `regress`, `source`, `verify`, `learn`, `shape` and `prove`.

mod amplification;
pub(crate) mod derivatives;
mod driver;
pub(crate) mod field;
pub(crate) mod monotone;
mod proof;
mod recipe;
mod regions;
pub(crate) mod report;
mod run;
mod shaping;
mod speed;

pub use self::speed::speed_warning;
pub(crate) use self::{driver::reshape, proof::Prover, run::to_tolerance};
