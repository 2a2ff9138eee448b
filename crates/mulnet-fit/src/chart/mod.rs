//! Maps of the inputs and outputs that make a function easier to learn. They may use `numerics`.

pub mod change;
