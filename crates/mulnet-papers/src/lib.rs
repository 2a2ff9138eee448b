//! The papers' constructions, training and experiments.
//!
//! From the bottom up, its folders are `spectrum`, `construct`, `train` and `experiment`.
//!
//! This is a part of the crate `mulnet`, and has no stable interface of its own.

#![forbid(unsafe_code)]
#![allow(missing_docs)]

pub mod construct;
pub mod experiment;
mod spectrum;
pub mod train;
