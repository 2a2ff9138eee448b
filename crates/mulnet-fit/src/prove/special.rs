//! The error function, the logarithm of gamma and Bessel's functions, by series with bounded tails.
//!
//! Section numbers are those of NIST's Digital Library of Mathematical Functions.

use super::{ball::Ball, interval::Interval};

/// A series may end at a term of this size, which leaves room for the digits that cancel later.
const NEGLIGIBLE: f64 = 1e-25;

/// The Bernoulli numbers B_2, B_4, … as fractions. The last one only bounds a remainder.
const BERNOULLI: [(f64, f64); 9] = [
    (1.0, 6.0),
    (-1.0, 30.0),
    (1.0, 42.0),
    (-1.0, 30.0),
    (5.0, 66.0),
    (-691.0, 2730.0),
    (7.0, 6.0),
    (-3617.0, 510.0),
    (43867.0, 798.0),
];
/// From here on, Stirling's series is good to 1e-23.
const STIRLING_START: f64 = 20.0;
/// Further left, the product that leads to [`STIRLING_START`] overflows.
pub(super) const LEAST_GAMMA_ARGUMENT: f64 = -150.0;

/// erf(x) and erfc(x).
pub(super) fn erf_and_erfc(x: f64) -> (Ball, Ball) {
    /// From here on, a continued fraction of this depth has all the digits of a double.
    const FRACTION_START: f64 = 3.0;
    const DEPTH: usize = 60;
    /// From here on, erfc is below 1e-295 and about to underflow.
    const FRACTION_END: f64 = 26.0;
    if x < 0.0 {
        let erf = erf_and_erfc(-x).0;
        return (-erf, erf + 1.0);
    }
    let square = Ball::from(x) * x;
    let bell = || (-square).exp() / Ball::PI.sqrt();
    if x < FRACTION_START {
        // 7.6.2. Once each term is at most half the one before, the tail is below the last.
        let (mut term, mut sum, mut odd) = (Ball::from(x), Ball::from(x), 1.0);
        while odd < 5.0 * x * x || term.most() > NEGLIGIBLE * x.max(1e-200) {
            odd += 2.0;
            term = term * square / (odd / 2.0);
            sum = sum + term;
        }
        let erf = sum.widened(term.most()) * bell() * 2.0;
        return (erf, Ball::ONE - erf);
    }
    let erfc = if x < FRACTION_END {
        // Laplace's continued fraction, each of whose tails is above x.
        let step = |tail: Interval, k: usize| Interval::point(k as f64 / 2.0) / tail + x;
        let fraction = (1..=DEPTH).rev().fold(Interval::new(x, f64::INFINITY), step);
        let (centre, radius) = fraction.centre_and_radius();
        bell() / Ball::around(centre, radius)
    } else {
        Ball::around(0.0, 1e-295)
    };
    (Ball::ONE - erfc, erfc)
}

/// The whole steps from `x` to where Stirling's series holds.
fn steps_to_stirling(x: f64) -> usize {
    (STIRLING_START - x.max(LEAST_GAMMA_ARGUMENT)).ceil().max(0.0) as usize
}

/// ln |Γ(x)|, for x above [`LEAST_GAMMA_ARGUMENT`].
pub(super) fn lgamma(x: f64) -> Ball {
    let steps = steps_to_stirling(x);
    let product = (0..steps).fold(Ball::ONE, |product, j| product * (Ball::from(x) + j as f64));
    let size = if product.interval().low < 0.0 { -product } else { product };
    let z = Ball::from(x) + steps as f64;
    // 5.11.1. The remainder is below the first term left out, by 5.11(ii).
    let mut sum = (z - 0.5) * z.ln() - z + (Ball::PI * 2.0).ln() * 0.5 - size.ln();
    let mut power = Ball::ONE / z;
    let ratio = power * power;
    for (index, &(numerator, denominator)) in BERNOULLI.iter().enumerate() {
        let even = 2.0 * (index + 1) as f64;
        let term = power * numerator / (denominator * even * (even - 1.0));
        sum = if index + 1 < BERNOULLI.len() { sum + term } else { sum.widened(term.most()) };
        power = power * ratio;
    }
    sum
}

/// The Taylor coefficients 1 to `order` of w ↦ ln |Γ(x + step·w)|, for x free of poles and above
/// [`LEAST_GAMMA_ARGUMENT`]. They are ψ(x)·step, and then (−step)^k·ζ(k, x)/k.
pub(super) fn lgamma_coefficients(x: Interval, step: f64, order: usize) -> Vec<Interval> {
    let (steps, step) = (steps_to_stirling(x.low), Interval::point(step));
    let z = x + steps as f64;
    let ratios: Vec<Interval> = (0..=steps).map(|j| step / (x + j as f64)).collect();
    let mut powers = vec![Interval::ONE; ratios.len()];
    let coefficient = |k: usize| {
        powers.iter_mut().zip(&ratios).for_each(|(power, &ratio)| *power = *power * ratio);
        let k = k as f64;
        // The rest of Σ (x + j)^−k by Euler and Maclaurin. All derivatives of the summand
        // alternate in sign, so the remainder is below the first term left out: 2.10(i).
        let (mut rest, mut factor) = (Interval::point(0.5), Interval::point(k / 2.0) / z);
        for (index, &(numerator, denominator)) in BERNOULLI.iter().enumerate() {
            let (even, term) = (2.0 * (index + 1) as f64, factor * numerator / denominator);
            rest = rest
                + if index + 1 < BERNOULLI.len() { term } else { Interval::within(term.most()) };
            factor = factor * ((k + even - 1.0) * (k + even)) / ((even + 1.0) * (even + 2.0));
            factor = factor / z.square();
        }
        let integral = if k == 1.0 {
            let ln = |end: f64| Ball::from(end).ln().interval();
            -(ln(z.low).hull(ln(z.high)) * step)
        } else {
            powers[steps] * z / (k - 1.0)
        };
        let tail = integral + powers[steps] * rest;
        let sum = powers[..steps].iter().rev().fold(tail, |sum, &power| sum + power);
        sum / if k % 2.0 == 0.0 { k } else { -k }
    };
    (1..=order).map(coefficient).collect()
}

/// J_0(x) to J_highest(x), for `highest` up to about 25.
pub(super) fn bessel(x: f64, highest: usize) -> Vec<Ball> {
    /// The power series loses 12 digits here, and Hankel's expansion has 22.
    const FAR: f64 = 30.0;
    if x < 0.0 {
        let mirrored = bessel(-x, highest).into_iter().enumerate();
        return mirrored.map(|(n, value)| if n % 2 == 1 { -value } else { value }).collect();
    }
    if x <= FAR {
        return (0..=highest).map(|order| bessel_near(order, x)).collect();
    }
    let mut values = vec![bessel_far(0.0, x), bessel_far(1.0, x)];
    for n in 1..highest {
        values.push(values[n] * (2 * n) as f64 / x - values[n - 1]);
    }
    values.truncate(highest + 1);
    values
}

/// 10.2.2. Once each term is at most half the one before, the tail is below the last.
fn bessel_near(order: usize, x: f64) -> Ball {
    let half = Ball::from(x) * 0.5;
    let mut term = (1..=order).fold(Ball::ONE, |term, k| term * half / k as f64);
    let (ratio, mut sum, mut k) = (-(half * half), term, 0.0);
    while k < x || term.most() > NEGLIGIBLE * x.clamp(1e-200, 1.0) {
        k += 1.0;
        term = term * ratio / (k * (k + order as f64));
        sum = sum + term;
    }
    sum.widened(term.most())
}

/// 10.17.3, for the orders 0 and 1. Each of its two sums errs by less than the first term left out,
/// by 10.17(iii).
fn bessel_far(order: f64, x: f64) -> Ball {
    const TERMS: usize = 30;
    let (mut sums, mut term) = ([Ball::ONE, Ball::from(0.0)], Ball::ONE);
    for k in 1..TERMS + 2 {
        let odd = (2 * k - 1) as f64;
        term = term * (4.0 * order * order - odd * odd) / (8 * k) as f64 / x;
        let sum = &mut sums[k % 2];
        *sum = match k % 4 {
            _ if k >= TERMS => sum.widened(term.most()),
            0 | 1 => *sum + term,
            _ => *sum - term,
        };
    }
    let (sin, cos) = (Ball::from(x) - Ball::PI * (order / 2.0 + 0.25)).sin_cos();
    (Ball::from(2.0) / Ball::PI / x).sqrt() * (sums[0] * cos - sums[1] * sin)
}
