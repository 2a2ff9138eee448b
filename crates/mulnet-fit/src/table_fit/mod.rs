//! Fitting a table of runs: from rows to a cross-validated model.
//!
//! The table's `columns` picks what to use, [`choices`] turns labels into numbers, [`rows`] cleans it and [`inputs`] puts it in order. For each target,
//! [`validation`] runs every [`candidate`] on every one of the [`folds`] and blends the best. [`assemble`]
//! makes one network of the winners, and [`shaping`] another for the goal. [`verdict`] scores the held-out
//! errors, [`diagnose`] says what they show, [`levels`] what they cannot, and [`band`] makes error bars of
//! them. A [`field`] is learned by its coefficients.
//!
//! Of this crate, it may use `numerics`, `table`, `chart`, `regress`, `problem`, `verify`, `fixed` and `fit`.

mod assemble;
mod band;
mod candidate;
mod changes;
mod choices;
mod describe;
mod diagnose;
mod field;
mod folds;
mod inputs;
mod levels;
mod options;
mod order;
mod plan;
mod rows;
mod shaping;
mod validation;
mod verdict;

pub(crate) use self::{
    options::Origin,
    plan::{Fitted, fit_rows},
};
pub use self::{
    options::TableFitOptions,
    plan::{check, run},
};
