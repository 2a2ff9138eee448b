//! Training the paper's networks from a random start.
//!
//! [`plan`] gathers [`data`] from a function or from [`columns`] of a table, gives a [`stack`] of
//! layers its first weights by [`init`], and hands it to [`adam`] or [`lm`]. Both get their
//! derivatives from [`passes`], and leave their [`losses`] behind.
//!
//! It uses no other folder of this crate.

mod adam;
mod data;
mod init;
mod lm;
mod losses;
mod options;
mod passes;
mod plan;
mod split;
mod stack;
#[cfg(test)]
mod tests;

pub use self::{
    losses::Loss,
    options::{Init, LayerKind, Nonlinearity, Optimizer, Sampling, TrainOptions},
    plan::{on_formula, on_function, on_table},
};
