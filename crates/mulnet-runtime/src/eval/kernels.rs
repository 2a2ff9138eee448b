//! The kernels of all steps but sums and pieces.
//!
//! Each lane gets the same operations in the same order whatever the vector type, so a point's
//! value does not depend on its place in a batch. All of them require what [`Tile`] requires.

use std::ops::RangeInclusive;

use super::{
    elementary::{self, EXP_RANGE, EXP_VANISHES, LOG_RANGE},
    lanes::Lanes,
    tile::{Slot, Tile},
};
use crate::network::{Activation, arithmetic::BLOCK, fused::Block};

/// Whether 32 registers hold values of four vectors, as with AVX-512 and NEON, and not just 16. A
/// single point takes one register for a value, which leaves as much room.
pub(super) const fn has_many_registers(lanes: usize) -> bool {
    lanes == 8 || lanes == 1 || cfg!(target_arch = "aarch64")
}

/// The rows of a block whose sums fit in the registers with their operands.
pub(super) const fn block_rows(lanes: usize) -> usize {
    if has_many_registers(lanes) { 6 } else { 3 }
}

/// `block` has at most `most_rows` rows, a constant, so that no taller kernel is compiled.
#[inline(always)]
pub(super) unsafe fn block<L: Lanes>(
    tile: Tile,
    block: &Block,
    targets: &[Slot],
    most_rows: usize,
) {
    unsafe {
        match targets.len() {
            2 => rows::<L, 2>(tile, block, targets),
            3 => rows::<L, 3>(tile, block, targets),
            4 if most_rows >= 4 => rows::<L, 4>(tile, block, targets),
            5 if most_rows >= 5 => rows::<L, 5>(tile, block, targets),
            6 if most_rows >= 6 => rows::<L, 6>(tile, block, targets),
            _ => unreachable!("the plan was made for these registers"),
        }
    }
}

#[inline(always)]
unsafe fn rows<L: Lanes, const ROWS: usize>(tile: Tile, block: &Block, targets: &[Slot]) {
    let (bias, columns) = (&block.bias[..ROWS], block.weights.as_chunks::<ROWS>().0);
    for at in (0..tile.points).step_by(L::WIDTH) {
        let mut sums = [L::splat(0.0); ROWS];
        for row in 0..ROWS {
            sums[row] = L::splat(bias[row]);
        }
        for (&(input, factor), weights) in block.inputs.iter().zip(columns) {
            let mut x: L = unsafe { tile.load(input, at) };
            if let Some(factor) = factor {
                x = x.mul_add(unsafe { tile.load(factor, at) }, L::splat(-0.0));
            }
            for row in 0..ROWS {
                sums[row] = x.mul_add(L::splat(weights[row]), sums[row]);
            }
        }
        for row in 0..ROWS {
            unsafe { tile.store(targets[row], at, sums[row]) };
        }
    }
}

/// `L` spans the tile.
#[inline(always)]
pub(super) unsafe fn gate<L: Lanes>(tile: Tile, rows: &[Vec<[Slot; 2]>], targets: &[Slot]) {
    for (pairs, &target) in rows.iter().zip(targets) {
        let mut sum = L::splat(0.0);
        for &[left, right] in pairs {
            sum = unsafe { tile.load::<L>(left, 0).mul_add(tile.load(right, 0), sum) };
        }
        unsafe { tile.store(target, 0, sum) };
    }
}

#[inline(always)]
pub(super) unsafe fn basis<L: Lanes>(
    tile: Tile,
    input: Slot,
    is_stored: &[bool],
    targets: &[Slot],
) {
    for at in (0..tile.points).step_by(L::WIDTH) {
        let mut polynomials = Polynomials::new(unsafe { tile.load::<L>(input, at) });
        let mut target = targets.as_ptr();
        macro_rules! step {
            ($is_stored:expr) => {
                let next = polynomials.next();
                if $is_stored {
                    // SAFETY: each that is stored has a target.
                    unsafe {
                        tile.store(*target, at, next);
                        target = target.add(1);
                    }
                }
            };
        }
        let (pairs, last) = is_stored.as_chunks();
        for &[first, second] in pairs {
            step!(first);
            step!(second);
        }
        if let &[last] = last {
            step!(last);
        }
    }
}

/// Chebyshev's recurrence, from T_2 on. Loops take two steps at a time, after which each
/// variable is back in its own register.
pub(super) struct Polynomials<L> {
    twice: L,
    previous: L,
    current: L,
}

impl<L: Lanes> Polynomials<L> {
    #[inline(always)]
    pub fn new(x: L) -> Self {
        Self { twice: x.add(x), previous: L::splat(1.0), current: x }
    }

    #[inline(always)]
    pub fn next(&mut self) -> L {
        // Unlike 0 − x, this is a plain negation, which costs no instruction of its own.
        let next = self.twice.mul_add(self.current, L::splat(-0.0).sub(self.previous));
        (self.previous, self.current) = (self.current, next);
        next
    }
}

/// T_1 to T_8.
#[inline(always)]
fn baby_steps<L: Lanes>(x: L) -> [L; BLOCK] {
    // Unlike 0 − x, this is a plain negation, which costs no instruction of its own.
    let (minus_one, minus_x, twice_x) = (L::splat(-1.0), L::splat(-0.0).sub(x), x.add(x));
    let t2 = twice_x.mul_add(x, minus_one);
    let twice_t2 = t2.add(t2);
    let (t3, t4) = (twice_x.mul_add(t2, minus_x), twice_t2.mul_add(t2, minus_one));
    let twice_t3 = t3.add(t3);
    let (t5, t6) = (twice_t2.mul_add(t3, minus_x), twice_t3.mul_add(t3, minus_one));
    [x, t2, t3, t4, t5, t6, twice_t3.mul_add(t4, minus_x), t4.add(t4).mul_add(t4, minus_one)]
}

/// [`series`] for one of at most `TERMS` terms in two blocks, without the steps that add zero.
#[inline(always)]
pub(super) fn short_series<L: Lanes, const TERMS: usize>(blocks: &[[f64; BLOCK]; 2], x: L) -> L {
    let babies = baby_steps(x);
    let first = block_sum(&blocks[0], &babies[..TERMS.min(BLOCK) - 1]);
    if TERMS <= BLOCK {
        return first;
    }
    babies[BLOCK - 1].mul_add(block_sum(&blocks[1], &babies[..TERMS - BLOCK - 1]), first)
}

#[inline(always)]
pub(super) fn series<L: Lanes>(blocks: &[[f64; BLOCK]], x: L) -> L {
    let (zero, [babies @ .., giant]) = (L::splat(0.0), baby_steps(x));
    let Some((first, rest)) = blocks.split_first() else { return zero };
    if rest.is_empty() {
        return block_sum(first, &babies);
    }
    let (twice_giant, mut b1, mut b2) = (giant.add(giant), zero, zero);
    for block in rest.iter().rev() {
        (b1, b2) = (twice_giant.mul_add(b1, block_sum(block, &babies).sub(b2)), b1);
    }
    giant.mul_add(b1, block_sum(first, &babies).sub(b2))
}

#[inline(always)]
fn block_sum<L: Lanes>(block: &[f64; BLOCK], babies: &[L]) -> L {
    let mut sum = L::splat(block[0]);
    for (baby, &coefficient) in babies.iter().zip(&block[1..]) {
        sum = baby.mul_add(L::splat(coefficient), sum);
    }
    sum
}

#[inline(always)]
pub(super) unsafe fn activation<L: Lanes>(
    tile: Tile,
    inputs: &[Slot],
    function: Activation,
    targets: &[Slot],
) {
    for (&input, &target) in inputs.iter().zip(targets) {
        let from = unsafe { std::slice::from_raw_parts(tile.row(input), tile.points) };
        let to = unsafe { std::slice::from_raw_parts_mut(tile.row(target), tile.points) };
        // The functions that are single instructions get loops of their own, to be vectorised.
        match function {
            Activation::Relu => apply(Activation::Relu, from, to),
            Activation::Step => apply(Activation::Step, from, to),
            Activation::Reciprocal => apply(Activation::Reciprocal, from, to),
            Activation::Sqrt => apply(Activation::Sqrt, from, to),
            Activation::Log => apply_within::<L>(LOG_RANGE, Activation::Log, from, to),
            Activation::Exp => apply_within::<L>(EXP_RANGE, Activation::Exp, from, to),
            other => apply(other, from, to),
        }
    }
}

#[inline(always)]
fn apply(function: Activation, from: &[f64], to: &mut [f64]) {
    for (result, &x) in to.iter_mut().zip(from) {
        *result = function.apply(x);
    }
}

/// The logarithm or the exponential, from [`elementary`] where that is valid, which is on `range`.
#[inline(always)]
fn apply_within<L: Lanes>(
    range: RangeInclusive<f64>,
    function: Activation,
    from: &[f64],
    to: &mut [f64],
) {
    let mut is_within = true;
    for (result, &x) in to.iter_mut().zip(from) {
        let own = match function {
            Activation::Log => elementary::log(x, L::IS_FUSED),
            _ => elementary::exp(x, L::IS_FUSED),
        };
        // A tail that underflows may be most of a domain.
        let vanishes = (function == Activation::Exp) & (x < EXP_VANISHES);
        *result = if vanishes { 0.0 } else { own };
        is_within &= (*range.start() <= x) & (x <= *range.end()) | vanishes;
    }
    if !is_within {
        let is_stray =
            |x: &f64| !(range.contains(x) || function == Activation::Exp && *x < EXP_VANISHES);
        let strays = to.iter_mut().zip(from).filter(|(_, x)| is_stray(x));
        strays.for_each(|(result, &x)| *result = function.apply(x));
    }
}
