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
    accuracy::precision::Precision,
    geometry::partition::Link,
    network::{CellTable, MAX_PIECE_INPUTS, Pieces, Runs},
};

#[derive(Debug)]
pub(super) struct Patches {
    inputs: Vec<Slot>,
    locator: Locator,
    runs: Runs,
    /// The numbers of a [`CellTable`] whose rows are vectors.
    table: Aligned,
    output_stride: usize,
    cell_stride: usize,
}

/// The room that a cell's centres and scales take in the table.
const fn header_length(inputs: usize, lanes: usize) -> usize {
    (2 * inputs).next_multiple_of(lanes)
}

impl Patches {
    pub fn new(pieces: &Pieces, lanes: usize) -> Self {
        let (cells, mut table) = (CellTable::new(pieces, Precision::F64, lanes), Aligned::new());
        table.reserve(cells.numbers.len())[..cells.numbers.len()].copy_from_slice(&cells.numbers);
        Self {
            locator: Locator::new(&pieces.partition, 0),
            table,
            output_stride: cells.output_stride(),
            cell_stride: cells.cell_stride(),
            inputs: cells.inputs,
            runs: cells.runs,
        }
    }

    pub fn bytes(&self) -> usize {
        self.table.bytes() + self.locator.bytes()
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

        let mut starts = [self.table.as_ptr(); MAX_TILE];
        for (point, (start, &entry)) in
            starts.iter_mut().zip(&entries).enumerate().take(tile.points)
        {
            let link = unsafe { self.locator.start(entry) };
            let cell = match link.as_cell() {
                Some(cell) => cell,
                None => self.descend(link, &x, point),
            };
            *start = unsafe { start.add(cell * self.cell_stride) };
        }

        let (header, mut t) = (header_length(D, W), [[0.0; MAX_TILE]; D]);
        for at in (0..tile.points).step_by(W) {
            let mut frames = [V::splat(0.0); header_length(MAX_PIECE_INPUTS, 8)];
            for offset in (0..header).step_by(W) {
                let rows = unsafe { sum_run::<V, W>(&starts[at..at + W], &[], &mut { offset }, 1) };
                frames[offset..offset + W].copy_from_slice(&V::transpose(rows));
            }
            for axis in 0..D {
                unsafe {
                    let shifted = V::load(x[axis].as_ptr().add(at)).sub(frames[2 * axis]);
                    let mapped = shifted.mul_add(frames[2 * axis + 1], V::splat(-0.0));
                    mapped.store(t[axis][at..at + W].as_mut_ptr());
                }
            }
        }

        for (output, &target) in targets.iter().enumerate() {
            let offset = header + output * self.output_stride;
            for at in (0..tile.points).step_by(W) {
                unsafe { tile.store(target, at, self.horner::<V, W, D>(&starts, &t, at, offset)) };
            }
        }
    }

    /// Kept apart, so that the loop over the points stays short.
    #[cold]
    fn descend<const D: usize>(&self, link: Link, x: &[&[f64]; D], point: usize) -> usize {
        self.locator.descend(link, &x.map(|x| x[point]))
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
