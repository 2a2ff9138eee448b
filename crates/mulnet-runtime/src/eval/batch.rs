//! Taking a batch of points through a plan, tile by tile.

use super::{
    isa::{Machine, Task},
    kernels,
    lanes::{Lanes, Register},
    plan::{Compiled, Plan},
    tile::{Aligned, Tile, prefetch},
};
use crate::{
    base::error::named_choice,
    geometry::region::{Frame, Span},
};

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
    }
}

const TILES_AHEAD: usize = 2;
/// The points of a tile with no more inputs than this are fetched in one go.
const FEW_INPUTS: usize = 3;

/// Points, as their caller holds them.
#[derive(Clone, Copy)]
pub enum Points<'a> {
    /// One point after another.
    Rows(&'a [f64]),
    /// One slice for each input.
    Columns(&'a [&'a [f64]]),
}

/// Evaluates the points from number `first` on, as many as `values` has room for.
pub(super) struct Pass<'a> {
    pub plan: &'a Plan,
    pub inputs: &'a [(Span, Frame)],
    pub points: Points<'a>,
    pub first: usize,
    pub values: &'a mut [f64],
    pub outside: Outside,
    pub scratch: &'a mut Aligned,
}

impl Task for Pass<'_> {
    /// The number of points outside the domain.
    type Output = usize;

    #[inline(always)]
    fn run<M: Machine, V: Register<W>, const W: usize>(self) -> usize {
        let Self { plan, inputs, points, mut first, values, outside, scratch } = self;
        let memory = scratch.reserve(plan.slots * M::TILE);
        let (outputs, mut strays) = (plan.outputs.len(), 0);
        // Many inputs are more cache lines than can be under way at once, so each stage asks for some.
        let lines_per_stage = match points {
            Points::Rows(_) if M::TILE > 1 && inputs.len() > FEW_INPUTS => {
                (M::TILE * inputs.len() / 8).div_ceil(plan.stages.len().max(1))
            }
            _ => 0,
        };
        for values in values.chunks_mut(M::TILE * outputs) {
            let count =
                if values.len() == M::TILE * outputs { M::TILE } else { values.len() / outputs };
            let rows = &mut memory[..inputs.len() * M::TILE];
            gather::<M, V, W>(points, inputs.len(), first, count, rows);
            let ahead = match points {
                Points::Rows(all) if lines_per_stage > 0 => {
                    all.as_ptr().wrapping_add((first + TILES_AHEAD * M::TILE) * inputs.len())
                }
                _ => {
                    if M::TILE > 1 {
                        fetch_ahead::<M>(points, inputs.len(), first, values);
                    }
                    std::ptr::null()
                }
            };
            let stray = map_inputs::<M>(inputs, rows);
            // SAFETY: the memory was sized for this plan, which was compiled for `W` lanes.
            unsafe {
                run_stages::<M, V, W>(plan, Tile::new(memory, M::TILE), ahead, lines_per_stage)
            };
            scatter::<M>(plan, memory, values);
            if stray != 0 {
                for (point, values) in values.chunks_mut(outputs).enumerate() {
                    if stray >> point & 1 != 0 {
                        strays += 1;
                        let index = first + point;
                        if outside != Outside::Clamp || points.has_nan(inputs.len(), index) {
                            values.fill(f64::NAN);
                        }
                    }
                }
            }
            first += count;
        }
        strays
    }
}

impl Points<'_> {
    pub fn coordinate(self, dimension: usize, index: usize, axis: usize) -> f64 {
        match self {
            Self::Rows(rows) => rows[index * dimension + axis],
            Self::Columns(columns) => columns[axis][index],
        }
    }

    fn has_nan(self, dimension: usize, index: usize) -> bool {
        (0..dimension).any(|axis| self.coordinate(dimension, index, axis).is_nan())
    }
}

/// Starts fetching the points and results of a later tile. Memory is otherwise idle while a tile is
/// computed, since the processor's own prefetching pauses when the reading does.
#[inline(always)]
fn fetch_ahead<M: Machine>(points: Points, dimension: usize, first: usize, values: &[f64]) {
    let fetch = |start: *const f64, length: usize| {
        for line in 0..length / 8 {
            prefetch(start.wrapping_add(TILES_AHEAD * length + 8 * line));
        }
    };
    match points {
        Points::Rows(all) => fetch(all[first * dimension..].as_ptr(), M::TILE * dimension),
        Points::Columns(columns) => {
            columns.iter().for_each(|column| fetch(column[first..].as_ptr(), M::TILE))
        }
    }
    fetch(values.as_ptr(), values.len());
}

/// Copies `count` points into one row of the tile for each input.
#[inline(always)]
fn gather<M: Machine, V: Register<W>, const W: usize>(
    points: Points,
    dimension: usize,
    first: usize,
    count: usize,
    rows: &mut [f64],
) {
    match (points, dimension) {
        (Points::Rows(all), 1) if count == M::TILE => deinterleave::<M, 1>(&all[first..], rows),
        (Points::Rows(all), 2) if count == M::TILE => deinterleave::<M, 2>(&all[2 * first..], rows),
        (Points::Rows(all), 3) if count == M::TILE => deinterleave::<M, 3>(&all[3 * first..], rows),
        (Points::Rows(all), _)
            if count == M::TILE
                && 2 * dimension >= W
                && all.len() >= (first + M::TILE) * dimension + W =>
        {
            transpose::<M, V, W>(&all[first * dimension..], dimension, rows);
        }
        (Points::Columns(columns), _) if count == M::TILE => {
            for (row, column) in rows.chunks_exact_mut(M::TILE).zip(columns) {
                deinterleave::<M, 1>(&column[first..], row);
            }
        }
        _ => {
            for (axis, row) in rows.chunks_exact_mut(M::TILE).enumerate() {
                for (point, x) in row.iter_mut().enumerate() {
                    // A short tile is filled up with its last point.
                    *x = points.coordinate(dimension, first + point.min(count - 1), axis);
                }
            }
        }
    }
}

#[inline(always)]
fn deinterleave<M: Machine, const D: usize>(points: &[f64], rows: &mut [f64]) {
    let (points, rows) = (&points[..D * M::TILE], &mut rows[..D * M::TILE]);
    for point in 0..M::TILE {
        for axis in 0..D {
            rows[axis * M::TILE + point] = points[point * D + axis];
        }
    }
}

/// Moves squares of `W` points and `W` inputs at a time. The last square reaches into the next
/// point, so `points` must go on for `W` numbers after the tile.
#[inline(always)]
fn transpose<M: Machine, V: Register<W>, const W: usize>(
    points: &[f64],
    dimension: usize,
    rows: &mut [f64],
) {
    assert!(points.len() >= M::TILE * dimension + W && rows.len() == M::TILE * dimension);
    for point in (0..M::TILE).step_by(W) {
        for axis in (0..dimension).step_by(W) {
            let mut square = [V::splat(0.0); W];
            for (offset, line) in square.iter_mut().enumerate() {
                // SAFETY: it starts within the tile, whose length is a multiple of `W`.
                *line =
                    unsafe { V::load(points.as_ptr().add((point + offset) * dimension + axis)) };
            }
            for (offset, line) in V::transpose(square).into_iter().enumerate() {
                if axis + offset < dimension {
                    // SAFETY: this is the row of an input.
                    unsafe { line.store(rows.as_mut_ptr().add((axis + offset) * M::TILE + point)) };
                }
            }
        }
    }
}

/// Clamps the inputs to the domain and maps them. Returns a bit for each point that was outside.
#[inline(always)]
fn map_inputs<M: Machine>(inputs: &[(Span, Frame)], rows: &mut [f64]) -> u64 {
    let mut stray = 0;
    for (row, &(span, frame)) in rows.chunks_exact_mut(M::TILE).zip(inputs) {
        let mut inside = true;
        for &x in row.iter() {
            inside &= (span.low <= x) & (x <= span.high);
        }
        if !inside {
            for (point, x) in row.iter_mut().enumerate() {
                stray |= u64::from(!span.contains(*x)) << point;
                *x = span.clamp(*x);
            }
        }
        if frame != Frame::IDENTITY {
            for x in row {
                *x = frame.apply(*x);
            }
        }
    }
    stray
}

/// Before each stage, it starts fetching `lines` more cache lines from `ahead` on.
#[inline(always)]
unsafe fn run_stages<M: Machine, V: Register<W>, const W: usize>(
    plan: &Plan,
    tile: Tile,
    mut ahead: *const f64,
    lines: usize,
) {
    for stage in &plan.stages {
        for _ in 0..lines {
            prefetch(ahead);
            ahead = ahead.wrapping_add(8);
        }
        let targets = &stage.targets[..];
        unsafe {
            match &stage.layer {
                Compiled::Dense { inputs, weights, bias } => {
                    kernels::dense::<M::Medium>(tile, inputs, weights, bias, targets);
                }
                Compiled::Sparse(rows) => kernels::sparse::<M::Wide>(tile, rows, targets),
                Compiled::Gate(rows) => kernels::gate::<M::Wide>(tile, rows, targets),
                Compiled::Basis(input) => kernels::basis::<M::Wide>(tile, *input, targets),
                Compiled::Series(all) => {
                    for ((input, blocks), &target) in all.iter().zip(targets) {
                        for at in (0..M::TILE).step_by(M::Narrow::WIDTH) {
                            let x: M::Narrow = tile.load(*input, at);
                            tile.store(target, at, kernels::series(blocks, x));
                        }
                    }
                }
                Compiled::Activation(inputs, function) => {
                    kernels::activation(tile, inputs, *function, targets);
                }
                Compiled::Patches(patches) => patches.run::<V, W>(tile, targets),
                #[cfg(target_arch = "x86_64")]
                Compiled::Picks(picks) => picks.run(tile, targets),
            }
        }
    }
}

#[inline(always)]
fn scatter<M: Machine>(plan: &Plan, memory: &[f64], values: &mut [f64]) {
    let outputs = plan.outputs.len();
    for (output, &slot) in plan.outputs.iter().enumerate() {
        let row = &memory[slot as usize * M::TILE..][..M::TILE];
        if outputs == 1 && values.len() == M::TILE {
            values[..M::TILE].copy_from_slice(row);
        } else {
            for (point, &value) in values.chunks_exact_mut(outputs).zip(row) {
                point[output] = value;
            }
        }
    }
}
