//! Inputs that take only whole numbers. The kernels know only the box around those.

use super::{entry::Points, exit::Outside};
use crate::{
    base::float::nearest_whole,
    geometry::region::{Frame, Span},
};

/// `None` if the inputs in `whole` are so at all `count` points. Otherwise, a copy of the points in
/// which those outside the domain are NaN or clamped, and their number.
pub(super) fn mended(
    points: Points,
    count: usize,
    inputs: &[(Span, Frame)],
    whole: &[usize],
    outside: Outside,
) -> Option<(Vec<f64>, usize)> {
    let dimension = inputs.len();
    let is_whole = |all: bool, &x: &f64| all & (nearest_whole(x) == x);
    let is_sound = |&axis: &usize| match points {
        Points::Rows(rows) => {
            rows[..count * dimension].iter().skip(axis).step_by(dimension).fold(true, is_whole)
        }
        Points::Columns(columns) => columns[axis][..count].iter().fold(true, is_whole),
    };
    if whole.iter().all(is_sound) {
        return None;
    }
    let (mut rows, mut strays) = (Vec::with_capacity(count * dimension), 0);
    for index in 0..count {
        let mut is_stray = false;
        for (axis, (span, _)) in inputs.iter().enumerate() {
            let x = points.coordinate(dimension, index, axis);
            let nearest =
                if whole.contains(&axis) { nearest_whole(span.clamp(x)) } else { span.clamp(x) };
            let is_kept = nearest == x || outside == Outside::Clamp && !x.is_nan();
            is_stray |= nearest != x;
            rows.push(if is_kept { nearest } else { f64::NAN });
        }
        strays += usize::from(is_stray);
    }
    Some((rows, strays))
}
