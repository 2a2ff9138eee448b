//! The constructions behind the approximation theorems for multiplicative networks, and Barron's.
//!
//! Of this crate, it may use `spectrum`.

mod analytic;
mod barron;
mod construction;
mod ellipse;
mod job;
mod knots;
mod layout;
mod options;
mod polynomial;
mod recipe;
mod refine;
mod refinements;
mod ridge;
mod sampling;
mod sawtooth;
mod search;
mod series;
mod shannon;
mod size;
mod spectral;
mod universal;
mod wide;

pub use self::{
    construction::Construction,
    options::{Basis, Options, Refine, Units, Wiring},
    shannon::Input,
};
