//! Regression on scattered points of [-1, 1]^d, by models that grow in steps.
//!
//! A [`Growth`] adds a unit where the residual asks for one, then polishes all weights together.
//! Its caller looks at the [`Net`] after each unit, and stops at an error or a size of its choice.
//! A [`Selection`] does the same with the terms of a polynomial, and a [`GridFit`] fits a full grid.
//! A [`Spline`] joins the rows of one input, and [`kernel`] has Gaussian processes.
//!
//! Of this crate, it may use `numerics`, `chart` and `reference`.

mod expansion;
mod family;
mod grid;
mod grown;
mod growth;
pub(crate) mod kernel;
mod net;
mod observations;
mod ridge;
mod selection;
mod spline;
#[cfg(test)]
mod tests;

use self::net::Proposal;
pub(crate) use self::{
    expansion::Expansion,
    grid::{GridFit, levels},
    growth::Growth,
    net::{Family, Net},
    observations::{Observations, by_columns},
    selection::{Chosen, Selection},
    spline::{Spline, lagrange},
};
