//! Spending as few calls as possible on an accurate reference.

pub(crate) mod chebyshev;
mod noise;
mod pole;
