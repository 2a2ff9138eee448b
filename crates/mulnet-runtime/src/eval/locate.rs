//! Finding the cell that holds a point.

use std::mem::MaybeUninit;

use super::tile::MAX_TILE;
use crate::{
    geometry::{
        partition::{Fork, Link, Partition, Tree},
        region::{LATTICE_CELLS, Span},
    },
    network::MAX_PIECE_INPUTS,
};

/// A table over an even lattice gives the place in the tree of cuts to start from. For most points
/// that is the cell itself, and the rest descend from there. The answer is always the tree's.
#[derive(Debug)]
pub(super) struct Locator {
    axes: [LatticeAxis; MAX_PIECE_INPUTS],
    /// Here a cell is not named by its number, but by that times `stride`.
    table: Vec<Link>,
    stride: usize,
    tree: Tree,
}

#[derive(Clone, Copy, Debug, Default)]
struct LatticeAxis {
    low: f64,
    scale: f64,
    last: f64,
    /// Its step in the table is two to this power.
    shift: u32,
}

/// The points whose entries are found together. No tile is shorter.
const AT_ONCE: usize = 16;
/// Finer tables stop paying when they fall out of the cache.
const MAX_TABLE: usize = 1 << 16;
/// This keeps the table small beside the coefficients.
const MAX_ENTRIES_PER_CELL: usize = 32;
/// But a few cells may have this many entries, or a kink between two would send many points down the tree.
const LEAST_LIMIT: usize = 128;
/// The share of points that may descend the tree, at some 100 cycles each, for a smaller table.
const RARELY: f64 = 1e-3;

impl Locator {
    /// It gives the place of each cell in a table where they stand `cell_stride` apart.
    pub fn new(partition: &Partition, cell_stride: usize) -> Self {
        assert!(Link::is_cell_number(partition.cell_count() * cell_stride));
        let counts = Lattice::new(partition).counts;
        let (mut tree, mut axes) = (partition.tree(), [LatticeAxis::default(); MAX_PIECE_INPUTS]);
        let mut shift = 0;
        let mut strips: Vec<Vec<Span>> = Vec::new();
        for ((axis, &span), &count) in axes.iter_mut().zip(&partition.bounds).zip(&counts) {
            let scale = count as f64 / span.width();
            *axis = LatticeAxis { low: span.low, scale, last: count as f64 - 1.0, shift };
            shift += count.ilog2();
            // Points beyond the bounds go to the outermost strips.
            let mut rest = Span { low: f64::NEG_INFINITY, high: f64::INFINITY };
            let mut strip = Vec::new();
            for index in 1..count {
                let [low, high] = rest.split(span.lattice_border(count, index));
                strip.push(low);
                rest = high;
            }
            strip.push(rest);
            strips.push(strip);
        }
        let table: Vec<Link> = (0..1usize << shift)
            .map(|entry| {
                let strip = |(strip, axis): (&Vec<Span>, &LatticeAxis)| {
                    strip[(entry >> axis.shift) % strip.len()]
                };
                let link = tree.enclosing(&strips.iter().zip(&axes).map(strip).collect::<Vec<_>>());
                link.as_cell().map_or(link, |cell| Link((cell * cell_stride) as u32))
            })
            .collect();
        if table.iter().all(|link| link.as_cell().is_some()) {
            tree.forks = Vec::new();
        }
        Self { axes, table, stride: cell_stride, tree }
    }

    /// What coordinate `x` of `axis` adds to a point's entry in the table.
    #[inline(always)]
    fn offset(&self, axis: usize, x: f64) -> u32 {
        let LatticeAxis { low, scale, last, shift } = self.axes[axis];
        let position = (x - low) * scale;
        let position = if position > 0.0 { position } else { 0.0 };
        let position = if position < last { position } else { last };
        // SAFETY: the comparisons leave a number from 0 to `last`, even for NaN.
        let strip = unsafe { position.to_int_unchecked::<i32>() as u32 };
        if axis == 0 { strip } else { strip << shift }
    }

    /// The place of the cell of `point`, which has a number for each input.
    #[inline(always)]
    pub fn place<const D: usize>(&self, point: &[f64; D]) -> usize {
        let entry: u32 = (0..D).map(|axis| self.offset(axis, point[axis])).sum();
        let link = self.table[entry as usize];
        link.as_cell().unwrap_or_else(|| self.tree.descend(link, point) * self.stride)
    }

    /// The entry in the table of each of `count` points, and of more up to a multiple of [`AT_ONCE`].
    ///
    /// # Safety
    /// There must be one of `x` for each input, with that many points, which fit in a tile.
    #[inline(always)]
    pub unsafe fn entries<'a, const D: usize>(
        &self,
        x: &[*const f64; D],
        count: usize,
        room: &'a mut MaybeUninit<[u32; MAX_TILE]>,
    ) -> &'a mut [u32] {
        let room = room.as_mut_ptr().cast::<u32>();
        let mut at = 0;
        while at < count {
            let mut entries = [0; AT_ONCE];
            for (axis, x) in x.iter().enumerate() {
                let x = unsafe { x.add(at).cast::<[f64; AT_ONCE]>().read() };
                for (entry, &x) in entries.iter_mut().zip(&x) {
                    *entry += self.offset(axis, x);
                }
            }
            unsafe { room.add(at).cast::<[u32; AT_ONCE]>().write(entries) };
            at += AT_ONCE;
        }
        unsafe { std::slice::from_raw_parts_mut(room, at) }
    }

    /// The places of the cells of the four points from `at` on.
    ///
    /// # Safety
    /// `entries` must be those of `x`, and have these points.
    #[inline(always)]
    pub unsafe fn places<const D: usize>(
        &self,
        entries: &[u32],
        x: &[*const f64; D],
        at: usize,
    ) -> [usize; 4] {
        let (mut links, mut any) = ([0; 4], 0);
        for (point, link) in links.iter_mut().enumerate() {
            // A volatile read keeps compilers from gathering a vector, only to take it apart again.
            let entry = unsafe { entries.as_ptr().add(at + point).read_volatile() };
            let own = unsafe { self.table.as_ptr().add(entry as usize).read_volatile().0 };
            (*link, any) = (own as usize, any | own);
        }
        if Link(any).as_cell().is_none() {
            for (point, link) in links.iter_mut().enumerate() {
                if Link(*link as u32).as_cell().is_none() {
                    *link =
                        unsafe { self.descend(Link(*link as u32), x, at + point) } * self.stride;
                }
            }
        }
        links
    }

    /// The table, with each cell named by its number.
    pub fn numbered(&self) -> Vec<Link> {
        let number = |cell: usize| Link(cell as u32 / self.stride as u32);
        self.table.iter().map(|&link| link.as_cell().map_or(link, number)).collect()
    }

    /// The number of the cell below `fork` that holds one `point` of the rows `x`.
    #[inline(always)]
    pub unsafe fn descend<const D: usize>(
        &self,
        fork: Link,
        x: &[*const f64; D],
        point: usize,
    ) -> usize {
        seldom();
        self.tree.descend_with(fork, |axis| unsafe { *x[axis].add(point) })
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.table[..]) + size_of_val(&self.tree.forks[..])
    }
}

/// Marks its branch as unlikely. A real call would make the kernels keep their vectors in memory.
#[cold]
#[inline]
fn seldom() {}

/// The even lattice over a partition from which a point's cell is found.
pub struct Lattice {
    /// The strips along each axis, each a power of two.
    pub counts: Vec<usize>,
    /// About the share of points whose box has several cells, and that have to descend the tree.
    pub straddling: f64,
}

impl Lattice {
    /// Doubles the lattice along the axis with the most border that is still off it, within the limits.
    pub fn new(partition: &Partition) -> Self {
        let cells = partition.cells();
        // For each axis, the lower faces of cells: the least lattice that holds each, and its area.
        let faces: Vec<Vec<(usize, f64)>> = (partition.bounds.iter().enumerate())
            .map(|(axis, whole)| {
                let face = |cell: &Vec<Span>| {
                    let position = |x| whole.lattice_position(LATTICE_CELLS, x) as usize;
                    let index = position(cell[axis].low);
                    let on_lattice = position(cell[axis].low.next_down()) < index;
                    let needed = if on_lattice {
                        LATTICE_CELLS >> index.trailing_zeros()
                    } else {
                        usize::MAX
                    };
                    let others = cell
                        .iter()
                        .zip(&partition.bounds)
                        .enumerate()
                        .filter(|other| other.0 != axis);
                    (needed, others.map(|(_, (part, all))| part.width() / all.width()).product())
                };
                cells.iter().filter(|cell| cell[axis].low > whole.low).map(face).collect()
            })
            .collect();
        let mut counts = vec![1; faces.len()];
        let limit = (MAX_ENTRIES_PER_CELL * cells.len()).clamp(LEAST_LIMIT, MAX_TABLE);
        loop {
            // The share of points that have to descend because of this axis.
            let straddling = |axis: usize| {
                let missed = faces[axis].iter().filter(|face| face.0 > counts[axis]);
                missed.map(|face| face.1).sum::<f64>() / counts[axis] as f64
            };
            let open = (0..counts.len()).filter(|&axis| counts[axis] < LATTICE_CELLS);
            match open.map(|axis| (axis, straddling(axis))).max_by(|a, b| a.1.total_cmp(&b.1)) {
                Some((axis, share))
                    if share > RARELY && 2 * counts.iter().product::<usize>() <= limit =>
                {
                    counts[axis] *= 2
                }
                _ => {
                    let straddling = (0..counts.len()).map(straddling).sum::<f64>().min(1.0);
                    return Self { counts, straddling };
                }
            }
        }
    }

    /// Those of the [`Locator`] of so many `cells`.
    pub(super) fn bytes(&self, cells: usize) -> usize {
        let forks = if self.straddling > 0.0 { cells - 1 } else { 0 };
        size_of::<Link>() * self.counts.iter().product::<usize>() + size_of::<Fork>() * forks
    }
}
