//! Horner's rule for the polynomial of a piece, with or without its slopes.
//!
//! The kernels of pieces differ only in what a vector holds and where its coefficients come from.
//! They all use these steps, so a point gets the same bits from each.

#![allow(clippy::needless_range_loop, reason = "iterators would keep arrays of vectors in memory")]

use std::slice::Iter;

use super::{
    lanes::Lanes,
    tile::{Slot, Tile},
};
use crate::network::{CellTable, Pieces, Run, row_lanes, term_runs};

/// A target that is not wanted.
pub(super) const DROPPED: Slot = Slot::MAX;

/// Where the numbers of a cell stand, in a [`CellTable`] of [`row_lanes`].
#[derive(Debug)]
pub(super) struct Scheme {
    pub terms: usize,
    pub output_stride: usize,
    pub cell_stride: usize,
    /// The runs of each power of the first input, from the highest down.
    pub by_power: Vec<Run>,
    /// The same for each row's worth of those powers.
    pub by_row: Vec<Run>,
}

impl Scheme {
    pub fn new(pieces: &Pieces, table: &CellTable) -> Self {
        Self {
            terms: pieces.powers.len(),
            output_stride: table.output_stride(),
            cell_stride: table.cell_stride(),
            by_power: term_runs(pieces, table.lanes, 1),
            by_row: term_runs(pieces, table.lanes, table.lanes),
        }
    }
}

/// Runs `$step` for `$n` = 1, 2, … while that is less than `$count`.
///
/// Runs are short, and compilers prepare a loop at a cost of several steps. Written out, a step needs
/// only one comparison, and its addresses are constants.
macro_rules! written_out {
    ($n:ident < $count:expr => $step:expr) => {
        written_out!($n < $count => $step, 1 2 3 4 5 6 7 8 9 10 11 12 13; 14)
    };
    ($n:ident < $count:expr => $step:expr, $($each:literal)*; $rest:literal) => {
        'steps: {
            let count = $count;
            $(
                let $n: usize = $each;
                if count <= $n {
                    break 'steps;
                }
                $step;
            )*
            for later in $rest..count {
                // Otherwise this loop is prepared even for the runs that do not reach it.
                let $n = std::hint::black_box(later);
                $step;
            }
        }
    };
}
pub(super) use written_out;

/// The numbers of the cells of some points, from some place in a cell on.
pub(super) trait Numbers<L>: Copy {
    /// # Safety
    /// The number must lie within the cell.
    unsafe fn get(self, index: usize) -> L;
    fn after(self, count: usize) -> Self;
}

/// The one cell of all the points.
#[derive(Clone, Copy)]
pub(super) struct Shared(pub *const f64);

impl<L: Lanes> Numbers<L> for Shared {
    #[inline(always)]
    unsafe fn get(self, index: usize) -> L {
        L::splat(unsafe { *self.0.add(index) })
    }

    #[inline(always)]
    fn after(self, count: usize) -> Self {
        Self(self.0.wrapping_add(count))
    }
}

/// A value, and its slopes along all `G` mapped inputs. `G` is 0 for the value alone.
#[derive(Clone, Copy)]
pub(super) struct Jet<L, const G: usize> {
    pub value: L,
    pub slopes: [L; G],
}

impl<L: Lanes, const G: usize> Jet<L, G> {
    #[inline(always)]
    pub fn constant(value: L) -> Self {
        Self { value, slopes: [L::splat(0.0); G] }
    }

    /// self·t + term, where t is input `axis`. Neither depends on an earlier input, nor `term` on t.
    #[inline(always)]
    pub fn step(mut self, axis: usize, t: L, term: Self) -> Self {
        for along in axis..G {
            let own = if along == axis { self.value } else { term.slopes[along] };
            self.slopes[along] = self.slopes[along].mul_add(t, own);
        }
        self.value = self.value.mul_add(t, term.value);
        self
    }

    /// Stores the value, and then each slope along the input itself, which has one of `scales`.
    #[inline(always)]
    pub unsafe fn store(self, scales: &[L], tile: Tile, targets: &[Slot], at: usize) {
        if G == 0 || targets[0] != DROPPED {
            unsafe { tile.store(targets[0], at, self.value) };
        }
        for axis in 0..G {
            unsafe { tile.store(targets[1 + axis], at, self.slopes[axis].mul(scales[axis])) };
        }
    }
}

/// Sums out the last input, and the second of three, for the power of the first that `run` begins.
/// It takes that power's other runs from `rest`.
#[inline(always)]
pub(super) unsafe fn sum_out<'a, L: Lanes, const D: usize, const G: usize>(
    polynomial: impl Numbers<L>,
    mut run: &'a Run,
    rest: &mut Iter<'a, Run>,
    t: &[L; D],
) -> Jet<L, G> {
    let mut outer = Jet::constant(L::splat(0.0));
    loop {
        let terms = polynomial.after(run.start as usize);
        let mut inner = Jet::constant(unsafe { terms.get(0) });
        written_out!(
            n < usize::from(run.length) => {
                let term = Jet::constant(unsafe { terms.get(n * row_lanes(D)) });
                inner = inner.step(D - 1, t[D - 1], term)
            }
        );
        if D == 2 {
            return inner;
        }
        outer = outer.step(1, t[1 % D], inner);
        if run.is_last {
            return outer;
        }
        // SAFETY: the final run is the last of its power.
        run = unsafe { rest.next().unwrap_unchecked() };
    }
}

/// All the outputs at the points from `at` on, each point in a lane of its own.
#[inline(always)]
pub(super) unsafe fn in_lanes<L: Lanes, const D: usize, const G: usize>(
    scheme: &Scheme,
    cell: impl Numbers<L>,
    mut t: [L; D],
    (tile, targets, at): (Tile, &[Slot], usize),
) {
    for axis in 0..D {
        t[axis] = unsafe { t[axis].sub(cell.get(2 * axis)).mul(cell.get(2 * axis + 1)) };
    }
    let mut polynomial = cell.after(header(D));
    for targets in targets.chunks_exact(1 + G) {
        let mut sum = Jet::<L, G>::constant(L::splat(0.0));
        if D == 1 {
            // Rows descend, but the two powers within each ascend. The first may be padded.
            let rows = polynomial;
            sum.value = unsafe { rows.get(0) };
            if scheme.terms.is_multiple_of(2) {
                sum = Jet::constant(unsafe { rows.get(1) }).step(0, t[0], sum);
            }
            let pairs = scheme.output_stride / 2;
            if L::WIDTH == 1 {
                written_out!(n < pairs => sum = unsafe { two_steps(sum, t[0], rows.after(2 * n)) });
            } else {
                // Many vectors make a step long enough for a loop, in which they keep their registers.
                for n in 1..pairs {
                    sum = unsafe { two_steps(sum, t[0], rows.after(2 * n)) };
                }
            }
        } else {
            let mut runs = scheme.by_power.iter();
            while let Some(run) = runs.next() {
                sum = sum.step(0, t[0], unsafe { sum_out(polynomial, run, &mut runs, &t) });
            }
        }
        let mut scales = [L::splat(0.0); G];
        for axis in 0..G {
            scales[axis] = unsafe { cell.get(2 * axis + 1) };
        }
        unsafe { sum.store(&scales, tile, targets, at) };
        polynomial = polynomial.after(scheme.output_stride);
    }
}

#[inline(always)]
unsafe fn two_steps<L: Lanes, const G: usize>(
    sum: Jet<L, G>,
    t: L,
    row: impl Numbers<L>,
) -> Jet<L, G> {
    let sum = sum.step(0, t, Jet::constant(unsafe { row.get(1) }));
    sum.step(0, t, Jet::constant(unsafe { row.get(0) }))
}

/// The numbers of a cell that come before its rows.
#[inline(always)]
pub(super) const fn header(inputs: usize) -> usize {
    (2 * inputs).next_multiple_of(row_lanes(inputs))
}

/// The inputs of the points from `at` on.
#[inline(always)]
pub(super) unsafe fn inputs<L: Lanes, const D: usize>(x: &[*const f64; D], at: usize) -> [L; D] {
    let mut all = [L::splat(0.0); D];
    for axis in 0..D {
        all[axis] = unsafe { L::load(x[axis].add(at)) };
    }
    all
}
