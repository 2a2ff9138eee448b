//! Arithmetic on columns.

use std::ops::Range;

pub(crate) use mulnet_runtime::base::float::dot;

/// Rows are worked on in blocks of this many, whose columns stay in cache.
pub(crate) const BLOCK: usize = 512;

/// `0..count` in pieces of [`BLOCK`].
pub(crate) fn blocks(count: usize) -> impl Iterator<Item = Range<usize>> {
    (0..count).step_by(BLOCK).map(move |first| first..count.min(first + BLOCK))
}

/// sum += factor·column
pub(crate) fn add_scaled(sum: &mut [f64], factor: f64, column: &[f64]) {
    sum.iter_mut().zip(column).for_each(|(sum, entry)| *sum += factor * entry);
}

/// target = a·b, entry by entry.
pub(crate) fn multiply_into(target: &mut [f64], a: &[f64], b: &[f64]) {
    target.iter_mut().zip(a).zip(b).for_each(|((target, a), b)| *target = a * b);
}

/// a·b, entry by entry.
pub(crate) fn multiplied(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a * b).collect()
}
