//! The tables and functions of a network, for any language that loops.
//!
//! [`routine`] lays the network out as tables, so that the code is one short kernel for each kind of
//! layer, whatever the model's size. A target only has to be a [`Language`], and add its entry points.

mod forks;
mod functions;
mod kernels;
mod pieces;
mod routine;
mod writer;

pub(super) use self::{
    forks::Forks,
    functions::domain,
    routine::Routine,
    writer::{Language, Phrase, Type, bits},
};
