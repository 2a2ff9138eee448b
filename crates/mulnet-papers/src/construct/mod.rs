//! The constructions behind the approximation theorems for multiplicative networks, and Barron's.
//!
//! Of this crate, it may use `spectrum`.

mod analytic;
mod barron;
mod construction;
mod double_double;
mod ellipse;
mod job;
mod knots;
mod layout;
mod options;
mod polynomial;
mod refine;
mod refinements;
mod ridge;
mod sampling;
mod sawtooth;
mod scheme;
mod search;
mod series;
mod shannon;
mod size;
mod spectral;
mod universal;

pub use self::{
    construction::Construction,
    options::{Basis, BuildOptions, Refine, Units, Wiring},
    shannon::SampleTable,
};
