//! Finding the cell that holds a point.

use crate::{
    geometry::{
        partition::{Link, Partition, Tree},
        region::{LATTICE_CELLS, Span},
    },
    network::MAX_PIECE_INPUTS,
};

/// A table over an even lattice gives the place in the tree of cuts to start from. For most points
/// that is the cell itself, and the rest descend from there. The answer is always the tree's.
#[derive(Debug)]
pub(super) struct Locator {
    axes: [LatticeAxis; MAX_PIECE_INPUTS],
    table: Vec<Link>,
    tree: Tree,
}

#[derive(Clone, Copy, Debug, Default)]
struct LatticeAxis {
    low: f64,
    scale: f64,
    last: f64,
    stride: u32,
}

/// Finer tables stop paying when they fall out of the cache.
const MAX_TABLE: usize = 1 << 16;
/// This keeps the table small beside the coefficients.
const MAX_ENTRIES_PER_CELL: usize = 32;

impl Locator {
    /// The table may have `least_room` entries even if there are few cells.
    pub fn new(partition: &Partition, least_room: usize) -> Self {
        let counts = lattice_counts(partition, least_room);
        let (tree, mut axes) = (partition.tree(), [LatticeAxis::default(); MAX_PIECE_INPUTS]);
        let mut stride = 1;
        let mut strips: Vec<Vec<Span>> = Vec::new();
        for ((axis, &span), &count) in axes.iter_mut().zip(&partition.bounds).zip(&counts) {
            let scale = count as f64 / span.width();
            *axis = LatticeAxis { low: span.low, scale, last: count as f64 - 1.0, stride };
            stride *= count as u32;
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
        let table = (0..stride as usize)
            .map(|entry| {
                let strip = |(strip, axis): (&Vec<Span>, &LatticeAxis)| {
                    strip[entry / axis.stride as usize % strip.len()]
                };
                tree.enclosing(&strips.iter().zip(&axes).map(strip).collect::<Vec<_>>())
            })
            .collect();
        Self { axes, table, tree }
    }

    /// What coordinate `x` of `axis` adds to a point's entry in the table.
    #[inline(always)]
    pub fn offset(&self, axis: usize, x: f64) -> u32 {
        let LatticeAxis { low, scale, last, stride } = self.axes[axis];
        let position = (x - low) * scale;
        let position = if position > 0.0 { position } else { 0.0 };
        let position = if position < last { position } else { last };
        // SAFETY: the comparisons leave a number from 0 to `last`, even for NaN.
        unsafe { position.to_int_unchecked::<i32>() as u32 * stride }
    }

    /// # Safety
    /// `entry` must be a sum of [`Self::offset`]s of different axes.
    #[inline(always)]
    pub unsafe fn start(&self, entry: u32) -> Link {
        unsafe { *self.table.get_unchecked(entry as usize) }
    }

    #[inline(always)]
    pub fn descend(&self, start: Link, point: &[f64]) -> usize {
        self.tree.descend(start, point)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.table[..]) + size_of_val(&self.tree.forks[..])
    }
}

/// Doubles the lattice along the axis with the most border that is still off it, within the limits.
pub fn lattice_counts(partition: &Partition, least_room: usize) -> Vec<usize> {
    let cells = partition.cells();
    // For each axis, the lower faces of cells: the least lattice that holds each, and its area.
    let faces: Vec<Vec<(usize, f64)>> = (partition.bounds.iter().enumerate())
        .map(|(axis, whole)| {
            let face = |cell: &Vec<Span>| {
                let position = |x| whole.lattice_position(LATTICE_CELLS, x) as usize;
                let index = position(cell[axis].low);
                let on_lattice = position(cell[axis].low.next_down()) < index;
                let needed =
                    if on_lattice { LATTICE_CELLS >> index.trailing_zeros() } else { usize::MAX };
                let others =
                    cell.iter().zip(&partition.bounds).enumerate().filter(|other| other.0 != axis);
                (needed, others.map(|(_, (part, all))| part.width() / all.width()).product())
            };
            cells.iter().filter(|cell| cell[axis].low > whole.low).map(face).collect()
        })
        .collect();
    let mut counts = vec![1; faces.len()];
    let limit = MAX_TABLE.min(MAX_ENTRIES_PER_CELL * cells.len()).max(least_room);
    while 2 * counts.iter().product::<usize>() <= limit {
        // The share of points that have to descend because of this axis.
        let straddling = |axis: usize| {
            let missed = faces[axis].iter().filter(|face| face.0 > counts[axis]);
            missed.map(|face| face.1).sum::<f64>() / counts[axis] as f64
        };
        let open = (0..counts.len()).filter(|&axis| counts[axis] < LATTICE_CELLS);
        match open.map(|axis| (axis, straddling(axis))).max_by(|a, b| a.1.total_cmp(&b.1)) {
            Some((axis, share)) if share > 0.0 => counts[axis] *= 2,
            _ => break,
        }
    }
    counts
}
