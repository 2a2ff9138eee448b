//! The kernels of all layers but pieces.
//!
//! Each lane gets the same operations in the same order whatever the vector type, so a point's
//! value does not depend on its place in a batch. All of them require what [`Tile`] requires.

use std::ops::RangeInclusive;

use super::{
    elementary::{self, EXP_RANGE, LOG_RANGE},
    lanes::Lanes,
    tile::{Slot, Tile},
};
use crate::network::{Activation, Row, arithmetic::BLOCK};

#[inline(always)]
pub(super) unsafe fn dense<L: Lanes>(
    tile: Tile,
    inputs: &[Slot],
    weights: &[f64],
    bias: &[f64],
    targets: &[Slot],
) {
    // Three rows of four vectors, with their operands, fill the 16 registers of AVX2.
    const ROWS: usize = 3;
    let mut row = 0;
    while row < targets.len() {
        let (weights, bias, targets) =
            (&weights[row * inputs.len()..], &bias[row..], &targets[row..]);
        if targets.len() >= ROWS {
            unsafe { dense_rows::<L, ROWS>(tile, inputs, weights, bias, targets) };
            row += ROWS;
        } else {
            unsafe { dense_rows::<L, 1>(tile, inputs, weights, bias, targets) };
            row += 1;
        }
    }
}

#[inline(always)]
unsafe fn dense_rows<L: Lanes, const ROWS: usize>(
    tile: Tile,
    inputs: &[Slot],
    weights: &[f64],
    bias: &[f64],
    targets: &[Slot],
) {
    let weights = &weights[..ROWS * inputs.len()];
    for at in (0..tile.points).step_by(L::WIDTH) {
        let mut sums = [L::splat(0.0); ROWS];
        for row in 0..ROWS {
            sums[row] = L::splat(bias[row]);
        }
        for (column, &input) in inputs.iter().enumerate() {
            let x: L = unsafe { tile.load(input, at) };
            for (row, sum) in sums.iter_mut().enumerate() {
                let weight = unsafe { *weights.get_unchecked(row * inputs.len() + column) };
                *sum = x.mul_add(L::splat(weight), *sum);
            }
        }
        for row in 0..ROWS {
            unsafe { tile.store(targets[row], at, sums[row]) };
        }
    }
}

/// `L` spans the tile, here and in [`gate`] and [`basis`].
#[inline(always)]
pub(super) unsafe fn sparse<L: Lanes>(tile: Tile, rows: &[Row], targets: &[Slot]) {
    for (row, &target) in rows.iter().zip(targets) {
        let mut sum = L::splat(row.bias);
        for &(input, weight) in &row.weights {
            sum = unsafe { tile.load::<L>(input, 0) }.mul_add(L::splat(weight), sum);
        }
        unsafe { tile.store(target, 0, sum) };
    }
}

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
pub(super) unsafe fn basis<L: Lanes>(tile: Tile, input: Slot, targets: &[Slot]) {
    let x: L = unsafe { tile.load(input, 0) };
    let (twice, mut previous, mut current) = (x.add(x), L::splat(1.0), x);
    for &target in targets {
        unsafe { tile.store(target, 0, current) };
        // Unlike 0 − x, this is a plain negation, which costs no instruction of its own.
        (previous, current) = (current, twice.mul_add(current, L::splat(-0.0).sub(previous)));
    }
}

#[inline(always)]
pub(super) fn series<L: Lanes>(blocks: &[[f64; BLOCK]], x: L) -> L {
    let (zero, minus_one) = (L::splat(0.0), L::splat(-1.0));
    let (minus_x, twice_x) = (zero.sub(x), x.add(x));
    let t2 = twice_x.mul_add(x, minus_one);
    let twice_t2 = t2.add(t2);
    let (t3, t4) = (twice_x.mul_add(t2, minus_x), twice_t2.mul_add(t2, minus_one));
    let twice_t3 = t3.add(t3);
    let (t5, t6) = (twice_t2.mul_add(t3, minus_x), twice_t3.mul_add(t3, minus_one));
    let babies = [x, t2, t3, t4, t5, t6, twice_t3.mul_add(t4, minus_x)];
    let Some((first, rest)) = blocks.split_first() else { return zero };
    if rest.is_empty() {
        return block_sum(first, &babies);
    }
    let giant = t4.add(t4).mul_add(t4, minus_one);
    let (twice_giant, mut b1, mut b2) = (giant.add(giant), zero, zero);
    for block in rest.iter().rev() {
        (b1, b2) = (twice_giant.mul_add(b1, block_sum(block, &babies).sub(b2)), b1);
    }
    giant.mul_add(b1, block_sum(first, &babies).sub(b2))
}

#[inline(always)]
fn block_sum<L: Lanes>(block: &[f64; BLOCK], babies: &[L; BLOCK - 1]) -> L {
    let mut sum = L::splat(block[0]);
    for i in 1..BLOCK {
        sum = babies[i - 1].mul_add(L::splat(block[i]), sum);
    }
    sum
}

#[inline(always)]
pub(super) unsafe fn activation(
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
            Activation::Log => apply_within(LOG_RANGE, elementary::log, function, from, to),
            Activation::Exp => apply_within(EXP_RANGE, elementary::exp, function, from, to),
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

/// `quick` stands in for `function` on `range`.
#[inline(always)]
fn apply_within(
    range: RangeInclusive<f64>,
    quick: impl Fn(f64) -> f64,
    function: Activation,
    from: &[f64],
    to: &mut [f64],
) {
    let mut is_within = true;
    for (result, &x) in to.iter_mut().zip(from) {
        *result = quick(x);
        is_within &= (*range.start() <= x) & (x <= *range.end());
    }
    if !is_within {
        let strays = to.iter_mut().zip(from).filter(|(_, x)| !range.contains(x));
        strays.for_each(|(result, &x)| *result = function.apply(x));
    }
}
