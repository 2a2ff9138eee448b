//! The kernels that read each point's own coefficients, for any number of pieces.
//!
//! A vector holds four neighbouring powers of the first input for one point, so the other inputs are
//! summed out with plain loads. A transposition then gives each point a lane again, and Horner's rule
//! finishes along the first input. Wider vectors were no faster, since they are mostly padding.

#![allow(clippy::needless_range_loop, reason = "iterators would keep arrays of vectors in memory")]

use std::mem::MaybeUninit;

use super::{
    horner::{Jet, Numbers, Scheme, Shared, header, in_lanes, sum_out, written_out},
    lanes::{Group, Lanes, Quad},
    locate::Locator,
    tile::{MAX_TILE, Slot, Tile},
};

/// The cells of `N` points.
#[derive(Clone, Copy)]
struct Rows<const N: usize>([*const f64; N]);

impl<Q: Quad, const N: usize> Numbers<Group<Q, N>> for Rows<N> {
    #[inline(always)]
    unsafe fn get(self, index: usize) -> Group<Q, N> {
        let mut rows = [Q::splat(0.0); N];
        for point in 0..N {
            rows[point] = unsafe { Q::load(self.0[point].add(index)) };
        }
        Group(rows)
    }

    #[inline(always)]
    fn after(self, count: usize) -> Self {
        Self(shifted(self.0, count))
    }
}

#[inline(always)]
fn shifted<const N: usize>(mut starts: [*const f64; N], count: usize) -> [*const f64; N] {
    for point in 0..N {
        starts[point] = starts[point].wrapping_add(count);
    }
    starts
}

/// A table, and the points of a tile with the means to find their cells in it.
#[derive(Clone, Copy)]
pub(super) struct Located<'a, const D: usize> {
    pub scheme: &'a Scheme,
    pub table: *const f64,
    pub locator: &'a Locator,
    /// There is a multiple of eight.
    pub entries: &'a [u32],
    pub x: &'a [*const f64; D],
}

impl<const D: usize> Located<'_, D> {
    /// The cells of the four points from `at` on.
    #[inline(always)]
    unsafe fn starts(&self, at: usize) -> [*const f64; 4] {
        let [a, b, c, d] = unsafe { self.locator.places(self.entries, self.x, at) };
        unsafe { [self.table.add(a), self.table.add(b), self.table.add(c), self.table.add(d)] }
    }
}

/// Numbers `index` and `index + 1` of each of eight points.
#[inline(always)]
unsafe fn pairs<Q: Quad>(starts: [[*const f64; 4]; 2], index: usize) -> [Group<Q, 2>; 2] {
    let (low, high) = unsafe { (Q::pairs(starts[0], index), Q::pairs(starts[1], index)) };
    [Group([low[0], high[0]]), Group([low[1], high[1]])]
}

/// With one input there is nothing to sum out, so coefficients are transposed as they are loaded.
#[inline(always)]
pub(super) unsafe fn of_one_input<Q: Quad, const D: usize, const G: usize>(
    located: Located<D>,
    tile: Tile,
    targets: &[Slot],
) {
    let stride = located.scheme.output_stride;
    for at in (0..located.entries.len() / 8).map(|eight| 8 * eight) {
        let mut starts = unsafe { [located.starts(at), located.starts(at + 4)] };
        let [centre, scale] = unsafe { pairs::<Q>(starts, 0) };
        let t = unsafe { Group::load(located.x[0].add(at)) }.sub(centre).mul(scale);
        if targets.len() == 1 + G {
            unsafe { sum_of_pairs::<Q, G>(starts, stride, t).store(&[scale], tile, targets, at) };
            continue;
        }
        for targets in targets.chunks_exact(1 + G) {
            unsafe { sum_of_pairs::<Q, G>(starts, stride, t).store(&[scale], tile, targets, at) };
            starts = [shifted(starts[0], stride), shifted(starts[1], stride)];
        }
    }
}

/// The polynomials of `length` numbers that follow a header at `starts`.
#[inline(always)]
unsafe fn sum_of_pairs<Q: Quad, const G: usize>(
    starts: [[*const f64; 4]; 2],
    length: usize,
    t: Group<Q, 2>,
) -> Jet<Group<Q, 2>, G> {
    let [low, high] = unsafe { pairs(starts, header(1)) };
    let mut sum = Jet::constant(high).step(0, t, Jet::constant(low));
    written_out!(
        n < length / 2 => {
            let [low, high] = unsafe { pairs(starts, header(1) + 2 * n) };
            sum = sum.step(0, t, Jet::constant(high)).step(0, t, Jet::constant(low))
        }
    );
    sum
}

#[inline(always)]
pub(super) unsafe fn of_several_inputs<Q: Quad, const D: usize, const G: usize>(
    located: Located<D>,
    tile: Tile,
    targets: &[Slot],
) {
    let (scheme, fours) = (located.scheme, (0..located.entries.len() / 4).map(|four| 4 * four));
    // The mapped inputs go through memory, from where each can fill a vector at no cost.
    let mut memory = MaybeUninit::<([[f64; MAX_TILE]; D], [*const f64; MAX_TILE])>::uninit();
    let mapped = unsafe { &raw mut (*memory.as_mut_ptr()).0 }.cast::<f64>();
    let cells = unsafe { &raw mut (*memory.as_mut_ptr()).1 }.cast::<*const f64>();
    for at in fours.clone() {
        let starts = unsafe { located.starts(at) };
        for point in 0..4 {
            unsafe { cells.add(at + point).write_volatile(starts[point]) };
        }
        for axis in 0..D {
            unsafe {
                let ([centre, scale], x) = (Q::pairs(starts, 2 * axis), located.x[axis]);
                Q::load(x.add(at)).sub(centre).mul(scale).store(mapped.add(axis * MAX_TILE + at));
            }
        }
    }
    for (output, targets) in targets.chunks_exact(1 + G).enumerate() {
        let offset = header(D) + output * scheme.output_stride;
        for at in fours.clone() {
            let (mut starts, first) = ([located.table; 4], unsafe { Q::load(mapped.add(at)) });
            let mut t = [Group([first; 4]); D];
            for point in 0..4 {
                starts[point] = unsafe { cells.add(at + point).read_volatile() };
                for axis in 1..D {
                    t[axis].0[point] =
                        Q::splat(unsafe { *mapped.add(axis * MAX_TILE + at + point) });
                }
            }
            let (mut sum, mut runs) = (Jet::<Q, G>::constant(Q::splat(0.0)), scheme.by_row.iter());
            while let Some(run) = runs.next() {
                let rows = Rows(shifted(starts, offset));
                let by_point: Jet<_, G> = unsafe { sum_out(rows, run, &mut runs, &t) };
                let values = Q::transpose(by_point.value.0);
                let mut slopes = [values; G];
                for axis in 1..G {
                    slopes[axis] = Q::transpose(by_point.slopes[axis].0);
                }
                sum = sum_of_four(sum, first, &values, &slopes);
            }
            let mut scales = [first; G];
            for axis in 0..G {
                scales[axis] = unsafe { Q::pairs(starts, 2 * axis)[1] };
            }
            unsafe { sum.store(&scales, tile, targets, at) };
        }
    }
}

/// Four more steps along the first input, given those powers' coefficients and their slopes.
#[inline(always)]
fn sum_of_four<L: Lanes, const G: usize>(
    mut sum: Jet<L, G>,
    t: L,
    values: &[L; 4],
    slopes: &[[L; 4]; G],
) -> Jet<L, G> {
    for power in (0..4).rev() {
        let mut term = Jet::constant(values[power]);
        for axis in 1..G {
            term.slopes[axis] = slopes[axis][power];
        }
        sum = sum.step(0, t, term);
    }
    sum
}

/// One point in the `cell` that starts there. `S` is a single double.
#[inline(always)]
pub(super) unsafe fn of_one_point<Q: Quad, S: Lanes, const D: usize, const G: usize>(
    scheme: &Scheme,
    cell: *const f64,
    x: [f64; D],
    tile: Tile,
    targets: &[Slot],
) {
    if D == 1 {
        return unsafe {
            in_lanes::<S, D, G>(scheme, Shared(cell), [S::splat(x[0]); D], (tile, targets, 0))
        };
    }
    let (mut t, mut scales, mut first) = ([Group([Q::splat(0.0)]); D], [S::splat(0.0); D], 0.0);
    for axis in (0..D).rev() {
        let (centre, scale) = unsafe { (*cell.add(2 * axis), *cell.add(2 * axis + 1)) };
        first = (x[axis] - centre) * scale;
        (t[axis], scales[axis]) = (Group::splat(first), S::splat(scale));
    }
    let mut polynomial = cell.wrapping_add(header(D));
    for targets in targets.chunks_exact(1 + G) {
        let (mut sum, mut runs) = (Jet::<S, G>::constant(S::splat(0.0)), scheme.by_row.iter());
        while let Some(run) = runs.next() {
            let row: Jet<_, G> = unsafe { sum_out(Rows([polynomial]), run, &mut runs, &t) };
            let values = apart(row.value.0[0]);
            let mut slopes = [values; G];
            for axis in 1..G {
                slopes[axis] = apart(row.slopes[axis].0[0]);
            }
            sum = sum_of_four(sum, S::splat(first), &values, &slopes);
        }
        unsafe { sum.store(&scales, tile, targets, 0) };
        polynomial = polynomial.wrapping_add(scheme.output_stride);
    }
}

#[inline(always)]
fn apart<Q: Quad, S: Lanes>(row: Q) -> [S; 4] {
    let mut lanes = [0.0; 4];
    // SAFETY: a quad has four doubles.
    unsafe { row.store(lanes.as_mut_ptr()) };
    [S::splat(lanes[0]), S::splat(lanes[1]), S::splat(lanes[2]), S::splat(lanes[3])]
}
