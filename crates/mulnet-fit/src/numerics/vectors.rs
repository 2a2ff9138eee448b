//! Arithmetic on columns.

use std::ops::Range;

/// Rows are worked on in blocks of this many, whose columns stay in cache.
pub(crate) const BLOCK: usize = 512;

/// `0..count` in pieces of [`BLOCK`].
pub(crate) fn blocks(count: usize) -> impl Iterator<Item = Range<usize>> {
    (0..count).step_by(BLOCK).map(move |first| first..count.min(first + BLOCK))
}

/// Eight running sums let the compiler use vectors, and fix the order of the additions.
pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        sums = std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane]);
    }
    sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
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
