//! From a model to code that other programs run, and to pictures.
//!
//! From the bottom up, its folders are `code` and `plot`.
//!
//! This is a part of the crate `mulnet`, and has no stable interface of its own.

#![forbid(unsafe_code)]
#![allow(missing_docs)]

pub mod code;
pub mod plot;
