//! Smooth functions of one argument: their values and Taylor coefficients over an interval.

use super::{
    ball::Ball,
    interval::Interval,
    special::{self, LEAST_GAMMA_ARGUMENT},
};

#[derive(Clone, Copy, Debug)]
pub(super) enum Smooth {
    Exp,
    Expm1,
    Log,
    Log1p,
    Reciprocal,
    /// Of an argument that is not negative.
    Power(Interval),
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Asinh,
    Acosh,
    Atanh,
    Sigmoid,
    Erf,
    Erfc,
    Lgamma,
    /// Of order 0 or 1.
    Bessel(usize),
}

use Smooth::*;

const UP_TO_ONE: Interval = Interval::new(-1.0, 1.0);
/// Below this, x² is less than an ulp of x.
const LINEAR_BELOW: f64 = 1e-17;
/// Beyond this e^x may overflow, so only a lower bound on it and on sinh is given.
const FAR_RIGHT: f64 = 700.0;
const BEYOND: Interval = Interval::new(1e303, f64::INFINITY);

impl Smooth {
    /// Roughly the nanoseconds of one expansion.
    pub fn cost(self) -> usize {
        match self {
            Reciprocal => 3_000,
            Erf | Erfc => 30_000,
            Lgamma | Bessel(_) => 100_000,
            _ => 8_000,
        }
    }

    /// Its values on `x`, or `None` if it may be undefined somewhere there.
    pub fn image(self, x: Interval) -> Option<Interval> {
        let ends = || match x.is_point() {
            true => self.at(x.low),
            false => self.at(x.low).hull(self.at(x.high)),
        };
        // Whether x may hold a point that is `turns` past a whole number of periods.
        let passes = |turns: f64| {
            let periods = x / (Interval::PI * 2.0) - turns;
            !x.is_point() && periods.low.ceil() <= periods.high
        };
        let wave = |crest: f64| {
            let Interval { low, high } = ends();
            let low = if passes(crest + 0.5) { -1.0 } else { low };
            Interval::new(low, if passes(crest) { 1.0 } else { high })
        };
        let (centre, radius) = x.centre_and_radius();
        Some(match self {
            Log if x.low <= 0.0 => return None,
            Log1p if x.low <= -1.0 => return None,
            Reciprocal if x.contains(0.0) => return None,
            Power(a) if x.low < 0.0 || x.low == 0.0 && a.low <= 0.0 => return None,
            Tan if Cos.image(x)?.contains(0.0) => return None,
            Asin | Acos if x.most() > 1.0 => return None,
            Acosh if x.low < 1.0 => return None,
            Atanh if x.most() >= 1.0 => return None,
            Lgamma if x.low <= LEAST_GAMMA_ARGUMENT || x.low.ceil() <= x.high.min(0.0) => {
                return None;
            }
            Sin => wave(0.25),
            Cos => wave(0.0),
            Cosh if x.contains(0.0) => ends().hull(Interval::ONE),
            Lgamma | Bessel(_) if x.is_point() => ends(),
            Lgamma if radius.is_infinite() => Interval::ALL,
            Lgamma => self.at(centre) + special::lgamma_coefficients(x, radius, 1)[0] * UP_TO_ONE,
            // No slope of these is above 1.
            Bessel(_) => (self.at(centre) + Interval::within(radius)).meet(UP_TO_ONE),
            // All the others are monotone here.
            _ => ends(),
        })
    }

    /// Its value at a point where it is defined. An infinite `x` stands for a missing bound.
    fn at(self, x: f64) -> Interval {
        let is_like_x =
            matches!(self, Expm1 | Log1p | Sin | Tan | Asin | Atan | Sinh | Tanh | Asinh | Atanh);
        if is_like_x && x.abs() < LINEAR_BELOW {
            // Each of these is within x² of x.
            return Interval::new(1f64.next_down(), 1f64.next_up()) * x;
        }
        let w = Ball::from(x);
        let arcsine = || (w / (((Ball::ONE - w) * (w + 1.0)).sqrt() + 1.0)).atan() * 2.0;
        let value = match self {
            Sinh | Tanh | Asinh if x < 0.0 => return -self.at(-x),
            Exp | Cos | Cosh | Erfc if x == 0.0 => return Interval::ONE,
            Erf | Power(_) if x == 0.0 => return Interval::ZERO,
            Log | Acos | Acosh if x == 1.0 => return Interval::ZERO,
            Exp | Expm1 | Sinh | Cosh if x > FAR_RIGHT => return BEYOND,
            Reciprocal => return Interval::ONE / Interval::point(x),
            Power(a) if a == Interval::point(0.5) => return Interval::point(x).sqrt(),
            Power(a) => return Exp.image(a * Log.at(x)).unwrap_or(Interval::ALL),
            Exp => w.exp(),
            Expm1 => w.exp() - 1.0,
            Log => w.ln(),
            Log1p => (w + 1.0).ln(),
            Sin => w.sin_cos().0,
            Cos => w.sin_cos().1,
            Tan => w.sin_cos().0 / w.sin_cos().1,
            Asin => arcsine(),
            Acos => Ball::PI * 0.5 - arcsine(),
            Atan => w.atan(),
            Sinh => (w.exp() - (-w).exp()) * 0.5,
            Cosh => (w.exp() + (-w).exp()) * 0.5,
            Tanh => Ball::from(2.0) / ((w * -2.0).exp() + 1.0) - 1.0,
            Asinh => (w + (w * w + 1.0).sqrt()).ln(),
            Acosh => (w + ((w - 1.0) * (w + 1.0)).sqrt()).ln(),
            Atanh => ((w + 1.0) / (Ball::ONE - w)).ln() * 0.5,
            Sigmoid if x < 0.0 => w.exp() / (w.exp() + 1.0),
            Sigmoid => Ball::ONE / ((-w).exp() + 1.0),
            Erf => special::erf_and_erfc(x).0,
            Erfc => special::erf_and_erfc(x).1,
            Lgamma => special::lgamma(x),
            Bessel(order) => special::bessel(x, order)[order],
        };
        value.interval().meet(match self {
            Exp | Acos | Acosh => Interval::NONNEGATIVE,
            Cosh => Interval::new(1.0, f64::INFINITY),
            Sin | Cos | Tanh | Erf | Bessel(_) => UP_TO_ONE,
            Sigmoid => Interval::new(0.0, 1.0),
            Erfc => Interval::new(0.0, 2.0),
            Atan => Interval::within(Interval::PI.high / 2.0),
            _ => Interval::ALL,
        })
    }

    /// The Taylor coefficients 0 to `order` of w ↦ f(ξ + step·w), for every ξ in `x`, whose image is
    /// `value`. It is `None` if the function may not be smooth there.
    pub fn coefficients(
        self,
        x: Interval,
        value: Interval,
        step: f64,
        order: usize,
    ) -> Option<Vec<Interval>> {
        let (h, one, zero) = (Interval::point(step), Interval::ONE, Interval::ZERO);
        let mut series = vec![value];
        let mut from_derivatives = |cycle: &[Interval]| {
            let mut factor = one;
            series.extend((1..=order).map(|k| {
                factor = factor * h / k as f64;
                cycle[k % cycle.len()] * factor
            }));
        };
        let integral = |slopes: Vec<Interval>| {
            let terms = slopes.into_iter().zip(1..=order).map(|(slope, k)| slope * h / k as f64);
            Some(std::iter::once(value).chain(terms).collect())
        };
        // The function whose slope is `sign`·(constant + square·x²)^exponent, for −1 or −1/2.
        let inverse = |sign: f64, constant: f64, square: f64, exponent: f64| {
            let q = [x.square() * square + constant, x * h * (2.0 * square), h * h * square];
            if q[0].low <= 0.0 {
                return None;
            }
            let first = one * sign / if exponent == -1.0 { q[0] } else { q[0].sqrt() };
            integral(power_series(q, exponent.into(), first, order)?)
        };
        match self {
            Exp => from_derivatives(&[value]),
            Expm1 => from_derivatives(&[Exp.image(x)?]),
            Sinh => from_derivatives(&[value, Cosh.image(x)?]),
            Cosh => from_derivatives(&[value, Sinh.image(x)?]),
            Sin | Cos => {
                let slope = if matches!(self, Sin) { Cos.image(x)? } else { -Sin.image(x)? };
                from_derivatives(&[value, slope, -value, -slope]);
            }
            Bessel(n) if x.is_point() => from_derivatives(&bessel_derivatives(n, x.low, order)),
            // Each derivative is a mean of such functions, none of which is ever above 1.
            Bessel(_) => from_derivatives(&[UP_TO_ONE]),
            Lgamma => series.extend(special::lgamma_coefficients(x, step, order)),
            Reciprocal => return power_series([x, h, zero], -one, value, order),
            Power(a) => return power_series([x, h, zero], a, value, order),
            Log | Log1p => {
                let x = if matches!(self, Log) { x } else { x + 1.0 };
                return integral(power_series([x, h, zero], -one, one / x, order)?);
            }
            Asin => return inverse(1.0, 1.0, -1.0, -0.5),
            Acos => return inverse(-1.0, 1.0, -1.0, -0.5),
            Atan => return inverse(1.0, 1.0, 1.0, -1.0),
            Asinh => return inverse(1.0, 1.0, 1.0, -0.5),
            Acosh => return inverse(1.0, -1.0, 1.0, -0.5),
            Atanh => return inverse(1.0, 1.0, -1.0, -1.0),
            Tan => return Some(riccati_series([1.0, 0.0, 1.0], value, h, order)),
            Tanh => return Some(riccati_series([1.0, 0.0, -1.0], value, h, order)),
            Sigmoid => return Some(riccati_series([0.0, 1.0, -1.0], value, h, order)),
            Erf | Erfc => {
                let height = if matches!(self, Erf) { 2.0 } else { -2.0 };
                let mut bell = vec![Exp.image(-x.square())? * height / Interval::PI.sqrt()];
                // From y' = −2x·y.
                for k in 1..order {
                    let before = if k > 1 { bell[k - 2] * h } else { zero };
                    bell.push((bell[k - 1] * x + before) * h * -2.0 / k as f64);
                }
                return integral(bell);
            }
        }
        Some(series)
    }
}

/// The series of y = (q_0 + q_1·w + q_2·w²)^a that starts with `first`, from q·y' = a·q'·y.
fn power_series(
    q: [Interval; 3],
    a: Interval,
    first: Interval,
    order: usize,
) -> Option<Vec<Interval>> {
    if q[0].contains(0.0) {
        return None;
    }
    let (ratios, mut series) = (q.map(|term| term / q[0]), vec![first]);
    for k in 1..=order {
        let term = |j: usize| (a * j as f64 - (k - j) as f64) * ratios[j] * series[k - j];
        let sum = if k > 1 { term(1) + term(2) } else { term(1) };
        series.push(sum / k as f64);
    }
    Some(series)
}

/// The series of the solution of y' = step·(a + b·y + c·y²) that starts with `first`.
fn riccati_series(
    [a, b, c]: [f64; 3],
    first: Interval,
    step: Interval,
    order: usize,
) -> Vec<Interval> {
    let mut series = vec![first, (first.square() * c + first * b + a) * step];
    // Taking the two terms with `first` together spares them a cancellation.
    let linear = first * (2.0 * c) + b;
    for k in 1..order {
        let square = (1..k).fold(Interval::ZERO, |sum, j| sum + series[j] * series[k - j]);
        series.push((linear * series[k] + square * c) * step / (k + 1) as f64);
    }
    series
}

/// The derivatives 0 to `order` of J_n at `x`, from 2·J_m' = J_(m−1) − J_(m+1) and J_(−1) = −J_1.
fn bessel_derivatives(n: usize, x: f64, order: usize) -> Vec<Interval> {
    let mut row = special::bessel(x, n + order);
    let mut derivatives = vec![row[n].interval()];
    for _ in 0..order {
        let below = |m: usize| if m == 0 { -row[1] } else { row[m - 1] };
        row = (0..row.len() - 1).map(|m| (below(m) - row[m + 1]) * 0.5).collect();
        derivatives.push(row[n].interval());
    }
    derivatives
}
