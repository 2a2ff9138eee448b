//! Spending as few calls as possible on an accurate reference.

pub(crate) mod chebyshev;
pub(crate) mod many;
mod noise;
pub(crate) mod pole;
