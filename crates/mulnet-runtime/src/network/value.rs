//! How layers refer to what they read.

/// The number of a value within its network.
pub type Value = u32;
