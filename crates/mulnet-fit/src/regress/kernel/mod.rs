//! Gaussian process regression.
//!
//! A [`Tuning`] holds the hyperparameters, which [`evidence`] finds and [`search`] chooses changes of
//! variable for. A [`Process`] is the mean of the posterior, and [`design`] asks it where to call next.

pub(crate) mod design;
mod evidence;
mod process;
mod search;
mod tuning;

pub(crate) use self::{
    process::Process,
    search::{TUNING_ROWS, Tuned, retuned, search},
    tuning::Tuning,
};
