//! The logarithm and exponential without branches or tables, so that loops over them are vectorised.
//!
//! Networks with a change of variable would otherwise spend half their time in the C library. Each is
//! within about an ulp on its usual range, and means nothing outside it.

use std::{
    f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E},
    ops::RangeInclusive,
};

use crate::base::float::SHIFTER;

pub const LOG_RANGE: RangeInclusive<f64> = f64::MIN_POSITIVE..=f64::MAX;
pub const EXP_RANGE: RangeInclusive<f64> = -700.0..=700.0;
/// Below this, the exponential rounds to zero.
pub(super) const EXP_VANISHES: f64 = -746.0;

/// ln 2 in two parts. The first is so short that its products with exponents are exact.
const LN_2_HIGH: f64 = f64::from_bits(LN_2.to_bits() >> 21 << 21);
const LN_2_LOW: f64 = (LN_2 - LN_2_HIGH) + 2.319_046_813_846_299_6e-17;

#[inline(always)]
fn mul_add(a: f64, b: f64, c: f64, is_fused: bool) -> f64 {
    if is_fused { a.mul_add(b, c) } else { a * b + c }
}

/// Σ terms[k]·x^k, with the even and the odd powers apart, which halves the chain of operations.
#[inline(always)]
fn polynomial<const N: usize>(terms: &[f64; N], x: f64, is_fused: bool) -> f64 {
    let (square, mut even, mut odd) = (x * x, terms[N - 2], terms[N - 1]);
    for k in (0..N / 2 - 1).rev() {
        even = mul_add(even, square, terms[2 * k], is_fused);
        odd = mul_add(odd, square, terms[2 * k + 1], is_fused);
    }
    mul_add(odd, x, even, is_fused)
}

#[inline(always)]
pub(super) fn log(x: f64, is_fused: bool) -> f64 {
    // A table, since a loop with its divisions is neither unrolled nor vectorised.
    const ATANH_TERMS: [f64; 10] = {
        let (mut all, mut n) = ([0.0; 10], 0);
        while n < all.len() {
            all[n] = 2.0 / (2 * n + 3) as f64;
            n += 1;
        }
        all
    };
    // x = 2^k·(1 + f), with 1 + f between √½ and √2.
    let biased = (x.to_bits().wrapping_add(1f64.to_bits() - FRAC_1_SQRT_2.to_bits())) >> 52;
    let f =
        f64::from_bits(x.to_bits().wrapping_sub(biased << 52).wrapping_add(1f64.to_bits())) - 1.0;
    let k = f64::from_bits(SHIFTER.to_bits() + biased) - (SHIFTER + 1023.0);
    // ln(1 + f) = 2·atanh(s) = 2s + s·tail, and 2s = f − s·f.
    let s = f / (2.0 + f);
    let tail = polynomial(&ATANH_TERMS, s * s, is_fused) * (s * s);
    mul_add(k, LN_2_HIGH, f - mul_add(s, f - tail, k * -LN_2_LOW, is_fused), is_fused)
}

#[inline(always)]
pub(super) fn exp(x: f64, is_fused: bool) -> f64 {
    // x = k·ln 2 + r, with |r| ≤ 0.35, where 13 terms of Taylor's series are enough.
    const FROM_THE_SQUARE: [f64; 12] = {
        let (mut all, mut n) = ([0.5; 12], 1);
        while n < all.len() {
            all[n] = all[n - 1] / (n + 2) as f64;
            n += 1;
        }
        all
    };
    let shifted = mul_add(x, LOG2_E, SHIFTER, is_fused);
    let k = shifted - SHIFTER;
    let r = mul_add(k, -LN_2_LOW, mul_add(k, -LN_2_HIGH, x, is_fused), is_fused);
    (1.0 + mul_add(r * r, polynomial(&FROM_THE_SQUARE, r, is_fused), r, is_fused))
        * f64::from_bits((shifted.to_bits() << 52).wrapping_add(1f64.to_bits()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::{float::steps_between, random::Random};

    #[test]
    fn both_are_within_an_ulp_of_the_c_library() {
        let mut random = Random::new(0, 0);
        for is_fused in [false, true] {
            let (log, exp) = (|x| log(x, is_fused), |x| exp(x, is_fused));
            for reach in [700.0, 3.0, 0.4, 1e-6] {
                for _ in 0..50_000 {
                    let x = random.between(-reach, reach);
                    assert!(steps_between(exp(x), x.exp()) <= 1, "exp({x})");
                    assert!(steps_between(log(x.exp()), x.exp().ln()) <= 1, "log(exp({x}))");
                }
            }
            assert_eq!([log(1.0), exp(0.0), log(f64::MAX)], [0.0, 1.0, f64::MAX.ln()]);
        }
    }
}
