//! The kernel for any number of pieces.
//!
//! Nothing is sorted. A vector holds neighbouring powers of the first input for one point, so the
//! other inputs are summed out with plain loads. A transposition then gives each point a lane
//! again, and Horner's rule finishes along the first input.

use super::{
    lanes::Register,
    locate::Locator,
    tile::{Aligned, MAX_TILE, Slot, Tile},
};
use crate::{
    network::{Pieces, Powers},
    region::Frame,
};

/// The terms of a polynomial in the order of Horner's rule, highest first, `lanes` powers of the
/// first input at a time. For each such block and power of the second input, it gives the number of
/// powers of the third.
pub(super) type Runs = Vec<Vec<usize>>;

/// The first term of each row of `lanes` coefficients, in the order of evaluation, and their runs.
pub(super) fn horner_order(powers: &[Powers], lanes: usize) -> (Vec<Powers>, Runs) {
    let rows: Vec<Powers> =
        powers.iter().rev().filter(|term| usize::from(term[0]) % lanes == 0).copied().collect();
    let runs_of = |block: &[Powers]| block.chunk_by(|a, b| a[1] == b[1]).map(<[_]>::len).collect();
    let runs = rows.chunk_by(|a, b| a[0] == b[0]).map(runs_of).collect();
    (rows, runs)
}

#[derive(Debug)]
pub(super) struct Patches {
    pub inputs: Vec<Slot>,
    locator: Locator,
    /// By cell, then by input.
    frames: Vec<Frame>,
    runs: Runs,
    /// By cell, then by output, then in the order of `runs`, padded with zeros to whole vectors.
    coefficients: Aligned,
    output_stride: usize,
    cell_stride: usize,
}

impl Patches {
    pub fn new(pieces: &Pieces, lanes: usize) -> Self {
        let (rows, runs) = horner_order(&pieces.powers, lanes);
        let sources: Vec<Option<usize>> = (rows.iter())
            .flat_map(|&[first, second, third]| {
                let find =
                    move |lane| pieces.powers.binary_search(&[first + lane as u8, second, third]);
                (0..lanes).map(move |lane| find(lane).ok())
            })
            .collect();
        let polynomials = pieces.coefficients.chunks(pieces.powers.len());
        let mut coefficients = Aligned::new();
        let padded = coefficients.reserve(polynomials.len() * sources.len());
        for (padded, polynomial) in padded.chunks_mut(sources.len()).zip(polynomials) {
            for (slot, source) in padded.iter_mut().zip(&sources) {
                *slot = source.map_or(0.0, |term| polynomial[term]);
            }
        }
        Self {
            inputs: pieces.inputs.clone(),
            locator: Locator::new(&pieces.partition),
            frames: pieces.partition.cells().iter().flatten().map(|span| span.frame()).collect(),
            runs,
            coefficients,
            output_stride: sources.len(),
            cell_stride: sources.len() * pieces.outputs,
        }
    }

    pub fn bytes(&self) -> usize {
        self.coefficients.bytes() + self.locator.bytes() + size_of_val(&self.frames[..])
    }

    /// The first output at `x`, for one input and a layout of one lane.
    #[inline(always)]
    pub unsafe fn value<V: Register<W>, const W: usize>(&self, x: f64) -> V {
        unsafe {
            let cell = self.locator.descend(self.locator.start(self.locator.offset(0, x)), &[x]);
            let t = V::splat(self.frames.get_unchecked(cell).apply(x));
            let coefficients = self.coefficients.as_ptr().add(cell * self.cell_stride);
            let mut sum = V::splat(*coefficients);
            for index in 1..self.output_stride {
                sum = sum.mul_add(t, V::splat(*coefficients.add(index)));
            }
            sum
        }
    }

    /// Requires what [`Tile`] requires, and a layout of `W` lanes.
    #[inline(always)]
    pub unsafe fn run<V: Register<W>, const W: usize>(&self, tile: Tile, targets: &[Slot]) {
        unsafe {
            match self.inputs.len() {
                1 => self.run_in::<V, W, 1>(tile, targets),
                2 => self.run_in::<V, W, 2>(tile, targets),
                _ => self.run_in::<V, W, 3>(tile, targets),
            }
        }
    }

    #[inline(always)]
    unsafe fn run_in<V: Register<W>, const W: usize, const D: usize>(
        &self,
        tile: Tile,
        targets: &[Slot],
    ) {
        let mut x: [&[f64]; D] = [&[]; D];
        let mut entries = [0; MAX_TILE];
        for (axis, x) in x.iter_mut().enumerate() {
            *x = unsafe { std::slice::from_raw_parts(tile.row(self.inputs[axis]), tile.points) };
            for (entry, &x) in entries.iter_mut().zip(*x) {
                *entry += self.locator.offset(axis, x);
            }
        }

        let mut starts = [self.coefficients.as_ptr(); MAX_TILE];
        let mut t = [[0.0; MAX_TILE]; D];
        for point in 0..tile.points {
            let mut coordinates = [0.0; D];
            for axis in 0..D {
                coordinates[axis] = x[axis][point];
            }
            unsafe {
                let cell = self.locator.descend(self.locator.start(entries[point]), &coordinates);
                starts[point] = self.coefficients.as_ptr().add(cell * self.cell_stride);
                for axis in 0..D {
                    t[axis][point] =
                        self.frames.get_unchecked(cell * D + axis).apply(coordinates[axis]);
                }
            }
        }

        for at in (0..tile.points).step_by(W) {
            for (output, &target) in targets.iter().enumerate() {
                unsafe {
                    let value =
                        self.horner::<V, W, D>(&starts, &t, at, output * self.output_stride);
                    tile.store(target, at, value);
                }
            }
        }
    }

    /// The polynomials of the `W` points from `at` on, which begin `offset` past their `starts`.
    #[inline(always)]
    unsafe fn horner<V: Register<W>, const W: usize, const D: usize>(
        &self,
        starts: &[*const f64; MAX_TILE],
        t: &[[f64; MAX_TILE]; D],
        at: usize,
        mut offset: usize,
    ) -> V {
        let (starts, first) = (&starts[at..at + W], unsafe { V::load(t[0][at..at + W].as_ptr()) });
        let (second, last) = (&t[1 % D][at..at + W], &t[D - 1][at..at + W]);
        let mut sum = V::splat(0.0);
        for runs in &self.runs {
            let rows: [V; W] = unsafe {
                match D {
                    1 => sum_run(starts, last, &mut offset, 1),
                    2 => sum_run(starts, last, &mut offset, runs.len()),
                    _ => {
                        let mut rows = [V::splat(0.0); W];
                        for &length in runs {
                            let inner: [V; W] = sum_run(starts, last, &mut offset, length);
                            for point in 0..W {
                                rows[point] =
                                    rows[point].mul_add(V::splat(second[point]), inner[point]);
                            }
                        }
                        rows
                    }
                }
            };
            for column in V::transpose(rows).into_iter().rev() {
                sum = sum.mul_add(first, column);
            }
        }
        sum
    }
}

/// For each of `W` points, Horner's rule in `t` over the next `length` vectors of its coefficients.
#[inline(always)]
unsafe fn sum_run<V: Register<W>, const W: usize>(
    starts: &[*const f64],
    t: &[f64],
    offset: &mut usize,
    length: usize,
) -> [V; W] {
    let mut sums = [V::splat(0.0); W];
    for point in 0..W {
        sums[point] = unsafe { V::load(starts[point].add(*offset)) };
    }
    for row in 1..length {
        for point in 0..W {
            let term = unsafe { V::load(starts[point].add(*offset + row * W)) };
            sums[point] = sums[point].mul_add(V::splat(t[point]), term);
        }
    }
    *offset += length * W;
    sums
}
