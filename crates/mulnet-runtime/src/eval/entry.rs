//! The way into a tile: from the caller's points to one row for each input, checked and mapped.

use std::ops::Range;

use super::{
    isa::Machine,
    lanes::Register,
    tile::{MAX_TILE, prefetch, prefetch_far},
};
use crate::geometry::region::{Frame, Span};

/// Points, as their caller holds them.
#[derive(Clone, Copy)]
pub enum Points<'a> {
    /// One point after another.
    Rows(&'a [f64]),
    /// One slice for each input.
    Columns(&'a [&'a [f64]]),
}

impl Points<'_> {
    #[inline(always)]
    pub fn coordinate(self, dimension: usize, index: usize, axis: usize) -> f64 {
        match self {
            Self::Rows(rows) => rows[index * dimension + axis],
            Self::Columns(columns) => columns[axis][index],
        }
    }

    /// Whether there are at least `count`.
    pub(super) fn has(self, dimension: usize, count: usize) -> bool {
        match self {
            Self::Rows(rows) => rows.len() / dimension >= count,
            Self::Columns(columns) => columns[..dimension].iter().all(|own| own.len() >= count),
        }
    }

    pub(super) fn has_nan(self, dimension: usize, index: usize) -> bool {
        (0..dimension).any(|axis| self.coordinate(dimension, index, axis).is_nan())
    }
}

/// Inputs are read four at a time, so the last read may reach this far into the next point.
const OVERRUN: usize = 3;

/// The doubles that [`enter`] needs, to fill up a short tile in.
#[inline(always)]
pub(super) fn spare<M: Machine>(dimension: usize) -> usize {
    M::TILE * dimension + OVERRUN
}

/// Fills `rows` with the `chosen` points, clamped to the domain and mapped. A short tile is filled up
/// with its last point. Returns a bit for each point that was outside.
#[inline(always)]
pub(super) fn enter<M: Machine, V: Register<W>, const W: usize>(
    points: Points,
    inputs: &[(Span, Frame)],
    chosen: Range<usize>,
    rows: &mut [f64],
    spare: &mut [f64],
) -> u64 {
    let (dimension, first, count) = (inputs.len(), chosen.start, chosen.len());
    assert!(rows.len() == dimension * M::TILE);
    let mut inside = [u8::MAX >> (8 - W); MAX_TILE];
    let inside = &mut inside[..M::TILE / W];
    match points {
        Points::Rows(all) if dimension > 1 && M::TILE > 1 => {
            let given = padded::<M>(&all[first * dimension..], dimension, count, OVERRUN, spare);
            for (four, axis) in inputs.chunks(4).zip((0..).step_by(4)) {
                let (from, rows) = (given[axis..].as_ptr(), rows[axis * M::TILE..].as_mut_ptr());
                // SAFETY: `given` has a whole tile and the overrun, and `rows` a row for each input.
                unsafe {
                    match four.len() {
                        1 => transposed::<M, V, W, 1>(from, dimension, four, rows, inside),
                        2 => transposed::<M, V, W, 2>(from, dimension, four, rows, inside),
                        3 => transposed::<M, V, W, 3>(from, dimension, four, rows, inside),
                        _ => transposed::<M, V, W, 4>(from, dimension, four, rows, inside),
                    }
                }
            }
        }
        _ => {
            for (axis, (row, &input)) in rows.chunks_exact_mut(M::TILE).zip(inputs).enumerate() {
                let column = match points {
                    Points::Rows(all) => &all[first * dimension + axis..],
                    Points::Columns(columns) => &columns[axis][first..],
                };
                let given = padded::<M>(column, 1, count, 0, spare);
                for (inside, at) in inside.iter_mut().zip((0..).step_by(W)) {
                    // SAFETY: both have a whole tile.
                    unsafe {
                        let x = V::load(given.as_ptr().add(at));
                        *inside &= map(x, input, row.as_mut_ptr().add(at));
                    }
                }
            }
        }
    }
    let all = u8::MAX >> (8 - W);
    if inside.iter().fold(all, |all, own| all & own) == all {
        return 0;
    }
    let strays = inside.iter().enumerate().map(|(at, inside)| u64::from(inside ^ all) << (at * W));
    let stray = strays.sum();
    clamp(points, inputs, chosen, stray, rows);
    stray
}

/// Like [`enter`], for `inputs` whose frames do nothing. It also returns the row of each input, which
/// is the caller's own memory if that needs no change.
#[inline(always)]
pub(super) fn in_place<M: Machine, V: Register<W>, const W: usize, const D: usize>(
    points: Points,
    inputs: &[(Span, Frame); D],
    chosen: Range<usize>,
    rows: &mut [f64],
    spare: &mut [f64],
) -> ([*const f64; D], u64) {
    let mut x = [std::ptr::null(); D];
    if chosen.len() == M::TILE {
        if let Points::Rows(all) = points
            && D > 1
        {
            let (given, rows) = (&all[chosen.start * D..][..D * M::TILE], &mut rows[..D * M::TILE]);
            for point in 0..M::TILE {
                for axis in 0..D {
                    rows[axis * M::TILE + point] = given[point * D + axis];
                }
            }
        }
        let mut is_inside = true;
        for (axis, (x, (span, _))) in x.iter_mut().zip(inputs).enumerate() {
            let row = match points {
                Points::Rows(_) if D > 1 => &rows[axis * M::TILE..][..M::TILE],
                Points::Rows(all) => &all[chosen.start..][..M::TILE],
                Points::Columns(columns) => &columns[axis][chosen.start..][..M::TILE],
            };
            // SAFETY: the row is a whole tile.
            is_inside &= unsafe { V::are_within(row.as_ptr(), M::TILE / W, span.low, span.high) };
            *x = row.as_ptr();
        }
        if is_inside {
            return (x, 0);
        }
    }
    let stray = enter::<M, V, W>(points, inputs, chosen, rows, spare);
    for (x, row) in x.iter_mut().zip(rows.chunks(M::TILE)) {
        *x = row.as_ptr();
    }
    (x, stray)
}

/// A whole tile of points and `overrun` more numbers, of which the first `count` points are `given`.
#[inline(always)]
fn padded<'a, M: Machine>(
    given: &'a [f64],
    dimension: usize,
    count: usize,
    overrun: usize,
    spare: &'a mut [f64],
) -> &'a [f64] {
    let length = M::TILE * dimension + overrun;
    if count == M::TILE && given.len() >= length {
        return given;
    }
    let (known, spare) = (count * dimension, &mut spare[..length]);
    spare[..known].copy_from_slice(&given[..known]);
    // Doubling the copies takes few calls.
    let (last, mut end) = (known - dimension, known);
    while end < length {
        let more = (end - last).min(length - end);
        spare.copy_within(last..last + more, end);
        end += more;
    }
    spare
}

/// Stores the mapped `x`, and returns a bit for each lane that is inside.
#[inline(always)]
unsafe fn map<V: Register<W>, const W: usize>(
    x: V,
    (span, frame): (Span, Frame),
    to: *mut f64,
) -> u8 {
    let mapped = x.sub(V::splat(frame.centre)).mul_add(V::splat(frame.scale), V::splat(-0.0));
    unsafe { mapped.store(to) };
    x.within(span.low, span.high)
}

/// Enters `N` neighbouring inputs.
#[inline(always)]
unsafe fn transposed<M: Machine, V: Register<W>, const W: usize, const N: usize>(
    from: *const f64,
    dimension: usize,
    inputs: &[(Span, Frame)],
    rows: *mut f64,
    inside: &mut [u8],
) {
    let inputs: [_; N] = *inputs.first_chunk().expect("there are as many");
    for (inside, at) in inside.iter_mut().zip((0..).step_by(W)) {
        let columns = unsafe { V::four_columns(from.add(at * dimension), dimension) };
        let mut all = u8::MAX;
        for axis in 0..N {
            all &= unsafe { map(columns[axis], inputs[axis], rows.add(axis * M::TILE + at)) };
        }
        *inside &= all;
    }
}

/// Enters the points of `stray` again, at the nearest place inside.
#[cold]
fn clamp(
    points: Points,
    inputs: &[(Span, Frame)],
    chosen: Range<usize>,
    mut stray: u64,
    rows: &mut [f64],
) {
    let tile = rows.len() / inputs.len();
    while stray != 0 {
        let point = stray.trailing_zeros() as usize;
        let index = (chosen.start + point).min(chosen.end - 1);
        for (axis, (span, frame)) in inputs.iter().enumerate() {
            let x = points.coordinate(inputs.len(), index, axis);
            rows[axis * tile + point] = frame.apply(span.clamp(x));
        }
        stray &= stray - 1;
    }
}

const TILES_AHEAD: usize = 2;
/// The doubles of a cache line.
const LINE: usize = 8;

/// For a network of one layer, whose tiles are over so soon that [`TILES_AHEAD`] would be too late.
const POINTS_AHEAD: usize = 256;

/// Starts fetching the tile that lies [`POINTS_AHEAD`] after `start`, with so many `numbers` a point.
#[inline(always)]
pub(super) fn fetch_ahead<M: Machine>(start: *const f64, numbers: usize) {
    for row in 0..numbers {
        let start = start.wrapping_add(numbers * POINTS_AHEAD + row * M::TILE);
        for line in 0..M::TILE / LINE {
            prefetch(start.wrapping_add(LINE * line));
        }
    }
}

/// Starts fetching a later tile of `D` inputs.
#[inline(always)]
pub(super) fn fetch_tile<M: Machine, const D: usize>(points: Points, first: usize) {
    let fetch = fetch_ahead::<M>;
    match points {
        Points::Rows(all) => fetch(all.as_ptr().wrapping_add(first * D), D),
        Points::Columns(columns) => {
            columns[..D].iter().for_each(|own| fetch(own.as_ptr().wrapping_add(first), 1))
        }
    }
}

/// Fetches the points of a later tile, a few cache lines at a time. Memory is otherwise idle while a
/// tile is computed, since the processor's own prefetching pauses when the reading does.
pub(super) struct Ahead<'a> {
    points: Points<'a>,
    /// Where that tile starts in each slice of `points`.
    start: usize,
    lines_done: usize,
}

impl<'a> Ahead<'a> {
    /// It asks for that tile's share of `values` at once.
    #[inline(always)]
    pub fn new<M: Machine>(
        points: Points<'a>,
        dimension: usize,
        first: usize,
        values: &[f64],
    ) -> Self {
        if M::TILE > 1 {
            for line in 0..values.len() / LINE {
                prefetch(values.as_ptr().wrapping_add(TILES_AHEAD * values.len() + LINE * line));
            }
        }
        let per_point = if matches!(points, Points::Rows(_)) { dimension } else { 1 };
        Self { points, start: (first + TILES_AHEAD * M::TILE) * per_point, lines_done: 0 }
    }

    #[inline(always)]
    pub fn fetch<M: Machine>(&mut self, lines: usize) {
        let lines = self.lines_done..self.lines_done + lines;
        self.lines_done = lines.end;
        match self.points {
            Points::Rows(all) => lines
                .for_each(|line| prefetch_far(all.as_ptr().wrapping_add(self.start + LINE * line))),
            Points::Columns(columns) => {
                for line in lines {
                    let (column, at) = (LINE * line / M::TILE, LINE * line % M::TILE);
                    prefetch_far(columns[column].as_ptr().wrapping_add(self.start + at));
                }
            }
        }
    }
}
