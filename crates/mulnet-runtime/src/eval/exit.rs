//! The way out of a tile: from one row for each result to the caller's memory.

use super::{entry::Points, isa::Machine, lanes::Register, tile::Slot};
use crate::base::error::named_choice;

named_choice! {
    /// What to do about a point outside the domain.
    #[derive(Default)]
    pub enum Outside("rule for points outside") {
        /// Give NaN.
        #[default]
        Nan = "nan",
        /// Give the value at the nearest point of the domain. Derivatives by a clamped input are 0.
        Clamp = "clamp",
        /// Fail.
        Error = "error",
        /// Go on from the nearest point of the domain with the value and the slope there.
        Extrapolate = "extrapolate",
    }
}

/// Fills `values`, point by point, from the rows of `memory` that `slots` names.
#[inline(always)]
pub(super) fn leave<M: Machine, V: Register<W>, const W: usize>(
    slots: &[Slot],
    memory: &[f64],
    values: &mut [f64],
) {
    let is_whole = values.len() == slots.len() * M::TILE;
    match *slots {
        [slot] if is_whole => {
            let row = &memory[slot as usize * M::TILE..][..M::TILE];
            for at in (0..M::TILE / W).map(|vector| W * vector) {
                // SAFETY: both are a tile long. A plain copy would be a call of the C library.
                unsafe { V::load(row.as_ptr().add(at)).store(values.as_mut_ptr().add(at)) };
            }
        }
        [a, b] if is_whole => interleave::<M, 2>([a, b], memory, values),
        [a, b, c] if is_whole => interleave::<M, 3>([a, b, c], memory, values),
        [a, b, c, d] if is_whole => interleave::<M, 4>([a, b, c, d], memory, values),
        _ if is_whole && W > 1 && slots.len() >= W => transpose::<M, V, W>(slots, memory, values),
        _ => {
            for (place, &slot) in slots.iter().enumerate() {
                let row = &memory[slot as usize * M::TILE..][..M::TILE];
                for (point, &value) in values.chunks_exact_mut(slots.len()).zip(row) {
                    point[place] = value;
                }
            }
        }
    }
}

#[inline(always)]
fn interleave<M: Machine, const N: usize>(slots: [Slot; N], memory: &[f64], values: &mut [f64]) {
    let (mut rows, values) = ([memory; N], &mut values[..N * M::TILE]);
    for (row, slot) in rows.iter_mut().zip(slots) {
        *row = &memory[slot as usize * M::TILE..][..M::TILE];
    }
    for point in 0..M::TILE {
        for place in 0..N {
            values[N * point + place] = rows[place][point];
        }
    }
}

/// Moves squares of `W` results and `W` points. The last square overlaps the one before.
#[inline(always)]
fn transpose<M: Machine, V: Register<W>, const W: usize>(
    slots: &[Slot],
    memory: &[f64],
    values: &mut [f64],
) {
    let width = slots.len();
    for first in (0..width).step_by(W).map(|first| first.min(width - W)) {
        let slots = &slots[first..][..W];
        for at in (0..M::TILE).step_by(W) {
            let mut square = [V::splat(0.0); W];
            // SAFETY: the memory has a row for each slot, and `values` a whole tile of points.
            unsafe {
                for (line, &slot) in square.iter_mut().zip(slots) {
                    *line = V::load(memory.as_ptr().add(slot as usize * M::TILE + at));
                }
                for (line, point) in V::transpose(square).into_iter().zip(at..) {
                    line.store(values.as_mut_ptr().add(point * width + first));
                }
            }
        }
    }
}

/// Gives NaN to those of a tile's `stray` points that are to have no result, and counts all strays.
/// The tile starts at number `first` of `points`, and each point has `width` of `values`.
#[cold]
pub(super) fn void(
    stray: u64,
    (points, dimension, first): (Points, usize, usize),
    values: &mut [f64],
    width: usize,
    outside: Outside,
) -> usize {
    let mut strays = 0;
    for (point, values) in values.chunks_mut(width).enumerate() {
        if stray >> point & 1 != 0 {
            strays += 1;
            if outside != Outside::Clamp || points.has_nan(dimension, first + point) {
                values.fill(f64::NAN);
            }
        }
    }
    strays
}
