//! Large batches of pieces with many terms, sorted by cell on the way.
//!
//! Each cell has a bucket that collects the numbers of its points. A full bucket is a tile whose points
//! share their coefficients, so a term costs one instruction for a whole vector of them. The table is
//! then read once a tile and not once a point, which lets few cells of a high degree be the fastest.

use std::mem::MaybeUninit;

use super::{
    batch::Batch,
    entry::{self, Points},
    isa::{Machine, Task},
    lanes::{Lanes, Quad, Register},
    locate::Locator,
    patches::Patches,
    tile::{Scratch, Slot, Tile, prefetch},
};
use crate::geometry::{
    partition::Link,
    region::{Frame, Span},
};

/// Up to one part in this many of a bucket, its last points are quicker one by one.
const NEARLY_EMPTY: usize = 16;
/// With this many cells, the room for a result has left the first cache by the time it is computed.
const FAR_FROM: usize = 24;

pub(super) struct Sorted<'a, const D: usize, const G: usize> {
    pub patches: &'a Patches,
    pub inputs: &'a [(Span, Frame)],
    pub targets: &'a [Slot],
    /// The number of results for each point.
    pub width: usize,
    /// It has fewer than 2³² points.
    pub batch: Batch<'a>,
    /// Evaluates the point of this number, and says whether it is outside the domain.
    pub alone: &'a dyn Fn(usize, &mut [f64]) -> bool,
}

impl<const D: usize, const G: usize> Task for Sorted<'_, D, G> {
    /// The number of points outside the domain.
    type Output = usize;

    #[inline(always)]
    fn run<M: Machine, V: Register<W>, const W: usize>(mut self) -> usize {
        let (points, first, width) = (self.batch.points, self.batch.first, self.width);
        let (total, cells) = (self.batch.values.len() / width, self.patches.cells);
        let inputs: [_; D] = *self.inputs.first_chunk().expect("there are as many");
        assert!(u32::try_from(total).is_ok() && points.has(D, first + total));
        let mut scratch = Scratch::take();
        let memory = scratch.reserve((D + width) * M::TILE + entry::spare::<M>(D));
        let (memory, spare) = memory.split_at_mut((D + width) * M::TILE);
        // Points outside go to a last bucket, which is emptied one by one.
        let mut buckets = Buckets::new(cells + 1, M::TILE);
        let mut links = self.patches.locator.numbered();
        let outside = links.len() as u32;
        links.push(Link(cells as u32));
        let (mut strays, mut entries) = (0, MaybeUninit::uninit());
        for start in (0..total).step_by(M::TILE) {
            let (count, rows) = (M::TILE.min(total - start), &mut memory[..D * M::TILE]);
            let chosen = first + start..first + start + count;
            entry::fetch_tile::<M, D>(points, chosen.start);
            let (x, mut stray) =
                entry::in_place::<M, V, W, D>(points, &inputs, chosen, rows, spare);
            let (x, locator) = (self.patches.in_order(x), &self.patches.locator);
            // SAFETY: each of `x` is a whole row.
            let entries = unsafe { locator.entries(&x, M::TILE, &mut entries) };
            while stray != 0 {
                entries[stray.trailing_zeros() as usize] = outside;
                stray &= stray - 1;
            }
            // SAFETY: each entry has a link, and these are the points of one tile.
            let filled =
                unsafe { buckets.fill::<M, D>(&entries[..count], &links, locator, &x, start) };
            entry::fetch_ahead::<M>(self.batch.values[start * width..].as_ptr(), width);
            for &(cell, bucket) in &buckets.full[..filled] {
                let bucket = &mut buckets.points[bucket as usize..][..M::TILE];
                strays += self.empty::<M>(cell, bucket, M::TILE, memory);
            }
        }
        for (cell, &end) in buckets.ends.iter().enumerate() {
            let count = end as usize % M::TILE;
            let bucket = &mut buckets.points[end as usize - count..][..M::TILE];
            strays += self.empty::<M>(cell, bucket, count, memory);
        }
        strays
    }
}

struct Buckets {
    /// The numbers of the points in all buckets, a tile's worth for each.
    points: Vec<u32>,
    /// For each cell, where its next point goes.
    ends: Vec<u32>,
    /// The cell and the start of each bucket that the last tile filled. All others here are spare.
    full: Vec<(usize, u32)>,
}

impl Buckets {
    fn new(cells: usize, size: usize) -> Self {
        // At worst, each point of a tile fills a bucket.
        let starts = (0..cells + size).map(|bucket| (bucket * size) as u32);
        Self {
            points: vec![0; (cells + size) * size],
            ends: starts.clone().take(cells).collect(),
            full: starts.skip(cells).map(|start| (0, start)).collect(),
        }
    }

    /// Adds the points of `entries`, numbered from `start`, and returns how many buckets are now full.
    /// They are not emptied here, so that this loop keeps all that it needs in registers.
    #[inline(never)]
    unsafe fn fill<M: Machine, const D: usize>(
        &mut self,
        entries: &[u32],
        links: &[Link],
        locator: &Locator,
        x: &[*const f64; D],
        start: usize,
    ) -> usize {
        let (points, ends, mut filled) = (self.points.as_mut_ptr(), self.ends.as_mut_ptr(), 0);
        for (&entry, number) in entries.iter().zip(start as u32..) {
            // SAFETY: each cell has an end, which stays within its bucket.
            unsafe {
                let link = *links.get_unchecked(entry as usize);
                let cell = match link.as_cell() {
                    Some(cell) => cell,
                    None => locator.descend(link, x, number as usize - start),
                };
                let next = *ends.add(cell) + 1;
                (*points.add(next as usize - 1), *ends.add(cell)) = (number, next);
                if next.is_multiple_of(M::TILE as u32) {
                    let full = (cell, next - M::TILE as u32);
                    *ends.add(cell) = std::mem::replace(&mut self.full[filled], full).1;
                    filled += 1;
                }
            }
        }
        filled
    }
}

impl<const D: usize, const G: usize> Sorted<'_, D, G> {
    /// Evaluates the first `count` points of a bucket. Returns how many are outside the domain.
    #[inline(always)]
    fn empty<M: Machine>(
        &mut self,
        cell: usize,
        bucket: &mut [u32],
        count: usize,
        memory: &mut [f64],
    ) -> usize {
        let Batch { points, first, ref mut values, .. } = self.batch;
        let width = self.width;
        if cell == self.patches.cells || count <= M::TILE / NEARLY_EMPTY {
            let is_outside = |&&point: &&u32| {
                let point = point as usize;
                (self.alone)(first + point, &mut values[point * width..][..width])
            };
            return bucket[..count].iter().filter(is_outside).count();
        }
        if count < M::TILE {
            // Its last point is computed and written several times.
            let last = bucket[count - 1];
            bucket[count..].fill(last);
        }
        let (bucket, values) = (&bucket[..M::TILE], values.as_mut_ptr());
        let (rows, results) = memory.split_at_mut(D * M::TILE);
        if self.patches.cells >= FAR_FROM {
            bucket.iter().for_each(|&point| prefetch(values.wrapping_add(point as usize * width)));
        }
        // SAFETY: a bucket holds only numbers of points of the batch, which have room in `values`.
        unsafe {
            let x = gather::<M, D>(points, first, bucket, rows);
            let tile = Tile::new(results, M::TILE);
            self.patches.in_cell::<D, G>(cell, self.patches.in_order(x), tile, self.targets);
            // The widths of one output, alone and with its gradient, get loops of their own.
            match width {
                1 => scatter::<M>(bucket, results, values, 1),
                3 if G == 2 => scatter::<M>(bucket, results, values, 3),
                4 if G == 3 => scatter::<M>(bucket, results, values, 4),
                _ => scatter::<M>(bucket, results, values, width),
            }
        }
        0
    }
}

/// Copies `width` rows of `results` to the points of `bucket`.
#[inline(always)]
unsafe fn scatter<M: Machine>(bucket: &[u32], results: &[f64], values: *mut f64, width: usize) {
    for (at, &point) in bucket.iter().enumerate() {
        for place in 0..width {
            // Volatile, since scattering a vector is slower than its stores on processors that can.
            unsafe {
                let result = *results.get_unchecked(place * M::TILE + at);
                values.add(point as usize * width + place).write_volatile(result);
            }
        }
    }
}

/// Copies the points of `bucket`, counted from `first`, into one of `rows` for each input.
#[inline(always)]
unsafe fn gather<M: Machine, const D: usize>(
    points: Points,
    first: usize,
    bucket: &[u32],
    rows: &mut [f64],
) -> [*const f64; D] {
    let rows = rows.as_mut_ptr();
    let number = |at: usize| unsafe { bucket.as_ptr().add(at).read_volatile() as usize };
    match points {
        Points::Rows(all) => {
            let all = all[first * D..].as_ptr();
            for at in (0..M::TILE / 4).map(|four| 4 * four) {
                unsafe {
                    let starts = [0, 1, 2, 3].map(|point| all.add(number(at + point) * D));
                    let [a, b] = M::Quad::pairs(starts, 0);
                    a.store(rows.add(at));
                    b.store(rows.add(M::TILE + at));
                    if D == 3 {
                        M::Quad::pairs(starts, 1)[1].store(rows.add(2 * M::TILE + at));
                    }
                }
            }
        }
        Points::Columns(columns) => {
            let columns: [_; D] = std::array::from_fn(|axis| columns[axis][first..].as_ptr());
            for at in 0..M::TILE {
                let point = number(at);
                for (axis, column) in columns.into_iter().enumerate() {
                    unsafe { *rows.add(axis * M::TILE + at) = *column.add(point) };
                }
            }
        }
    }
    std::array::from_fn(|axis| unsafe { rows.add(axis * M::TILE).cast_const() })
}
