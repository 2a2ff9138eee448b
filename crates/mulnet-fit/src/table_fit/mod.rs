//! Fitting a table of runs: from rows to a cross-validated model.
//!
//! The table's `columns` picks what to use, [`choices`] turns labels into numbers, [`rows`] cleans it and [`inputs`] puts it in order. For each target,
//! [`validation`] runs every [`candidate`] on every one of the [`folds`] and blends the best. [`assemble`]
//! makes one network of the winners. [`diagnose`] says what the held-out errors show, and [`levels`]
//! what they cannot.
//!
//! Of this crate, it may use `numerics`, `table`, `chart`, `regress`, `problem` and `verify`.

mod assemble;
mod candidate;
mod changes;
mod choices;
mod diagnose;
mod folds;
mod inputs;
mod levels;
mod options;
mod plan;
mod rows;
mod validation;

pub use self::{
    options::TableFitOptions,
    plan::{check, run},
};
