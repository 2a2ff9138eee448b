//! All that a program needs to load and run a model.
//!
//! From the bottom up, its folders are `base`, `geometry`, `accuracy`, `network`, `eval` and `model`.
//!
//! This is a part of the crate `mulnet`, and has no stable interface of its own.

#![deny(unsafe_code)]
#![allow(missing_docs)]

pub mod accuracy;
pub mod base;
#[allow(unsafe_code)]
pub mod eval;
pub mod geometry;
pub mod model;
pub mod network;
