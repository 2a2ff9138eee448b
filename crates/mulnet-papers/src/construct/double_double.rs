//! Polynomials in about 32 digits, since a change of basis cancels many of them.

use std::ops::{Add, Mul, Sub};

use mulnet_runtime::geometry::region::Frame;

/// The exact sum of a double and a far smaller one.
#[derive(Clone, Copy, Default)]
struct DoubleDouble(f64, f64);

impl From<f64> for DoubleDouble {
    fn from(value: f64) -> Self {
        Self(value, 0.0)
    }
}

impl DoubleDouble {
    fn sum(a: f64, b: f64) -> Self {
        let sum = a + b;
        let part = sum - a;
        Self(sum, (a - (sum - part)) + (b - part))
    }

    fn reciprocal(self) -> Self {
        let guess = 1.0 / self.0;
        Self::sum(guess, guess * (Self::from(1.0) - self * guess.into()).0)
    }
}

impl Add for DoubleDouble {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let Self(high, low) = Self::sum(self.0, other.0);
        Self::sum(high, low + self.1 + other.1)
    }
}

impl Sub for DoubleDouble {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.add(Self(-other.0, -other.1))
    }
}

impl Mul for DoubleDouble {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let high = self.0 * other.0;
        Self::sum(high, self.0.mul_add(other.0, -high) + (self.0 * other.1 + self.1 * other.0))
    }
}

/// Σ c_k·x^k
pub(super) fn power_value(coefficients: &[f64], x: f64) -> f64 {
    coefficients.iter().rfold(DoubleDouble::default(), |sum, &c| sum * x.into() + c.into()).0
}

/// Σ c_k·T_k(t), where t is `x` mapped exactly from `[low, high]` to [-1, 1].
pub(super) fn chebyshev_value(coefficients: &[f64], [low, high]: [f64; 2], x: f64) -> f64 {
    let t = (DoubleDouble::sum(x, -low) + DoubleDouble::sum(x, -high))
        * DoubleDouble::sum(high, -low).reciprocal();
    let (twice, zero) = (t + t, DoubleDouble::default());
    let (b1, b2) = (coefficients[1..].iter())
        .rfold((zero, zero), |(b1, b2), &c| (twice * b1 + (DoubleDouble::from(c) - b2), b1));
    (t * b1 - b2 + coefficients[0].into()).0
}

/// From the coefficients of x^k to those of T_k(t), where `frame` maps x to t.
pub(super) fn to_chebyshev(powers: &[f64], frame: Frame) -> Vec<f64> {
    let quarter_width = DoubleDouble::from(2.0 * frame.scale).reciprocal();
    let mut series = vec![DoubleDouble::default(); powers.len() + 1];
    for (done, &c) in powers.iter().rev().enumerate() {
        // Horner's rule, by 2t·T_j = T_(j+1) + T_|j−1|.
        let mut below = DoubleDouble::default();
        for j in 0..=done {
            let same = series[j];
            series[j] = same * frame.centre.into() + (below + series[j + 1]) * quarter_width;
            below = if j == 0 { same + same } else { same };
        }
        series[0] = series[0] + c.into();
    }
    series[..powers.len()].iter().map(|c| c.0).collect()
}

/// From the coefficients of T_k(t) to those of t^k, by Clenshaw's recurrence on polynomials.
pub(super) fn to_powers(series: &[f64]) -> Vec<f64> {
    let mut b1 = vec![DoubleDouble::default(); series.len()];
    let mut b2 = b1.clone();
    for (k, &c) in series.iter().enumerate().rev() {
        let factor = DoubleDouble::from(if k == 0 { 1.0 } else { 2.0 });
        b2[0] = DoubleDouble::from(c) - b2[0];
        for j in 1..series.len() - k {
            b2[j] = factor * b1[j - 1] - b2[j];
        }
        std::mem::swap(&mut b1, &mut b2);
    }
    b1.iter().map(|c| c.0).collect()
}
