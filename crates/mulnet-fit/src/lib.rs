//! From a function or a table to a checked model.
//!
//! From the bottom up, its folders are `numerics`, `formula`, `table`, `chart`, `reference`,
//! `regress`, `problem`, `source`, `verify`, `learn`, `shape`, `prove`, `fixed`, `fit`,
//! `table_fit` and `job`.
//!
//! This is a part of the crate `mulnet`, and has no stable interface of its own.

#![forbid(unsafe_code)]
#![allow(missing_docs)]

mod chart;
pub mod fit;
mod fixed;
pub mod formula;
pub mod job;
mod learn;
pub mod numerics;
pub mod problem;
pub mod prove;
mod reference;
mod regress;
pub mod shape;
pub mod source;
pub mod table;
pub mod table_fit;
pub mod verify;
