//! Finding borders from values alone: kinks, jumps, and the edges of where there are values.
//!
//! A [`line`] is searched for the places where it breaks. A [`survey`] of a few lines along each axis
//! decides where a box should be parted, as at a [`junction`], and a [`trace`] follows one border across it, for an [`interpolant`] of its
//! place. This is the subdivision of Saye's quadrature on implicit domains (SIAM J. Sci. Comput. 37, 2015).

mod bracket;
mod interpolant;
mod junction;
mod line;
mod probe;
mod survey;
mod trace;

pub(crate) use self::{
    bracket::{Break, Kind, NEGLIGIBLE},
    interpolant::{Interpolant, interpolate},
    probe::Probe,
    survey::{Parting, Survey},
    trace::Trace,
};
