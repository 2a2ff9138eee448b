//! The matrix products of training, on lines that hold one value at many points.
//!
//! Unlike the evaluator's kernels, they read weights where they lie, since those change at every step.

use super::{
    Isa,
    isa::{Machine, Task},
    lanes::{Group, Lanes, Register},
};

/// The points of a [`Line`].
pub const POINTS: usize = 64;
/// Kernels take points in multiples of this: two of the widest registers.
pub const STRIDE: usize = 16;
/// Five rows of two registers each leave room for their operands even among AVX2's sixteen.
const ROWS: usize = 5;

#[derive(Clone, Copy, Debug)]
#[repr(C, align(64))]
pub struct Line(pub [f64; POINTS]);

impl Line {
    pub const ZEROS: Self = Self([0.0; POINTS]);

    /// # Safety
    /// `at + L::WIDTH` must not exceed `POINTS`.
    #[inline(always)]
    unsafe fn load<L: Lanes>(&self, at: usize) -> L {
        unsafe { L::load(self.0.as_ptr().add(at)) }
    }
}

/// The kernels for the first few points of each line.
#[derive(Clone, Copy, Debug)]
pub struct Kernels {
    isa: Isa,
    /// A multiple of `STRIDE`, and at most `POINTS`.
    points: usize,
}

impl Kernels {
    /// `points` is rounded up to a multiple of [`STRIDE`].
    pub fn new(isa: Isa, points: usize) -> Self {
        assert!(points <= POINTS);
        Self { isa, points: points.next_multiple_of(STRIDE) }
    }

    /// results = W·inputs + bias, with W row by row.
    pub fn affine(self, weights: &[f64], bias: &[f64], inputs: &[Line], results: &mut [Line]) {
        assert!(weights.len() == inputs.len() * results.len() && bias.len() == results.len());
        let (points, steps) = (self.points, [inputs.len(), 1]);
        self.isa.on_tiles(Combine { weights, steps, bias, inputs, results, points });
    }

    /// results = Wᵀ·inputs, with W row by row.
    pub fn transposed(self, weights: &[f64], inputs: &[Line], results: &mut [Line]) {
        assert!(weights.len() == inputs.len() * results.len());
        let (points, steps) = (self.points, [1, results.len()]);
        self.isa.on_tiles(Combine { weights, steps, bias: &[], inputs, results, points });
    }

    /// Adds the dot product of each of `left` with each of `right` to `sums`, row by row.
    pub fn all_dots(self, left: &[Line], right: &[Line], sums: &mut [f64]) {
        assert!(sums.len() == left.len() * right.len());
        self.isa.on_tiles(AllDots { left, right, sums, points: self.points });
    }

    /// Adds the dot product of each of `left` with its counterpart in `right` to `sums`.
    pub fn paired_dots(self, left: &[Line], right: &[Line], sums: &mut [f64]) {
        assert!(sums.len() == left.len() && sums.len() == right.len());
        self.isa.on_tiles(PairedDots { left, right, sums, points: self.points });
    }
}

struct Combine<'a> {
    weights: &'a [f64],
    /// From one result's weights to the next's, and from one input's to the next's.
    steps: [usize; 2],
    /// It may be empty.
    bias: &'a [f64],
    inputs: &'a [Line],
    results: &'a mut [Line],
    points: usize,
}

impl Combine<'_> {
    /// Makes results `R` at a time from `first` on, and returns the first that is left over.
    #[inline(always)]
    fn rows<L: Lanes, const R: usize>(&mut self, mut first: usize) -> usize {
        while first + R <= self.results.len() {
            let mut bias = [0.0; R];
            if !self.bias.is_empty() {
                bias.copy_from_slice(&self.bias[first..first + R]);
            }
            for group in 0..self.points / L::WIDTH {
                let (at, mut sums) = (group * L::WIDTH, [L::splat(0.0); R]);
                for row in 0..R {
                    sums[row] = L::splat(bias[row]);
                }
                for (column, input) in self.inputs.iter().enumerate() {
                    // SAFETY: the group ends within `points`.
                    let x: L = unsafe { input.load(at) };
                    for (row, sum) in sums.iter_mut().enumerate() {
                        let index = (first + row) * self.steps[0] + column * self.steps[1];
                        // SAFETY: `Kernels` has seen a weight for each input and result.
                        let weight = unsafe { *self.weights.get_unchecked(index) };
                        *sum = x.mul_add(L::splat(weight), *sum);
                    }
                }
                for (sum, result) in sums.iter().zip(&mut self.results[first..first + R]) {
                    // SAFETY: as for the load.
                    unsafe { sum.store(result.0.as_mut_ptr().add(at)) };
                }
            }
            first += R;
        }
        first
    }
}

impl Task for Combine<'_> {
    type Output = ();

    #[inline(always)]
    fn run<M: Machine, V: Register<W>, const W: usize>(mut self) {
        let next = self.rows::<Group<V, 2>, ROWS>(0);
        let next = self.rows::<Group<V, 2>, 2>(next);
        self.rows::<Group<V, 2>, 1>(next);
    }
}

/// The dot products of the first `R` of `left` with the first `C` of `right`.
#[inline(always)]
fn dots<V: Register<W>, const W: usize, const R: usize, const C: usize>(
    left: &[Line],
    right: &[Line],
    points: usize,
) -> [[V; C]; R] {
    let (left, right, mut sums) = (&left[..R], &right[..C], [[V::splat(0.0); C]; R]);
    for group in 0..points / W {
        for row in 0..R {
            for column in 0..C {
                // SAFETY: the group ends within `points`.
                let (a, b): (V, V) =
                    unsafe { (left[row].load(group * W), right[column].load(group * W)) };
                sums[row][column] = a.mul_add(b, sums[row][column]);
            }
        }
    }
    sums
}

struct AllDots<'a> {
    left: &'a [Line],
    right: &'a [Line],
    sums: &'a mut [f64],
    points: usize,
}

impl AllDots<'_> {
    #[inline(always)]
    fn block<V: Register<W>, const W: usize, const R: usize, const C: usize>(
        &mut self,
        row: usize,
        column: usize,
    ) {
        let found = dots::<V, W, R, C>(&self.left[row..], &self.right[column..], self.points);
        for (offset, found) in found.iter().enumerate() {
            let sums = &mut self.sums[(row + offset) * self.right.len() + column..][..C];
            for index in 0..C {
                sums[index] += found[index].total();
            }
        }
    }

    /// Takes `R` rows at a time from `first` on, and returns the first that is left over.
    #[inline(always)]
    fn rows<V: Register<W>, const W: usize, const R: usize>(&mut self, mut first: usize) -> usize {
        let columns = self.right.len();
        while first + R <= self.left.len() {
            for pair in 0..columns / 2 {
                self.block::<V, W, R, 2>(first, 2 * pair);
            }
            if columns % 2 == 1 {
                self.block::<V, W, R, 1>(first, columns - 1);
            }
            first += R;
        }
        first
    }
}

impl Task for AllDots<'_> {
    type Output = ();

    #[inline(always)]
    fn run<M: Machine, V: Register<W>, const W: usize>(mut self) {
        let next = self.rows::<V, W, ROWS>(0);
        let next = self.rows::<V, W, 2>(next);
        self.rows::<V, W, 1>(next);
    }
}

struct PairedDots<'a> {
    left: &'a [Line],
    right: &'a [Line],
    sums: &'a mut [f64],
    points: usize,
}

impl Task for PairedDots<'_> {
    type Output = ();

    #[inline(always)]
    fn run<M: Machine, V: Register<W>, const W: usize>(self) {
        for (row, sum) in self.sums.iter_mut().enumerate() {
            let [[dot]] = dots::<V, W, 1, 1>(&self.left[row..], &self.right[row..], self.points);
            *sum += dot.total();
        }
    }
}
