//! Boxes, their names and their division into cells. It may use `base`.

pub mod domain;
pub mod input;
pub mod partition;
pub mod region;
