//! Taylor models: a polynomial and a remainder that enclose a function on a box.

use std::{
    cell::Cell,
    ops::{Add, Mul, Neg, Sub},
};

use mulnet_runtime::geometry::region::Span;

use super::{
    interval::{Interval, UNIT, above},
    smooth::Smooth,
    terms::Monomials,
};

/// A quantity that depends on the point of a box.
///
/// At every point, it lies in `range` and within `remainder` of the polynomial, whose variables are
/// the inputs mapped into [-1, 1]. It need not be continuous, so it may be a rounded result. The
/// range is what is left to go by at a kink, or on a box too large for the polynomial.
#[derive(Clone, Debug)]
pub(super) struct Taylor {
    terms: &'static Monomials,
    degree: usize,
    /// All finite.
    coefficients: Vec<f64>,
    /// A bound on the sum of the magnitudes of all coefficients but the first.
    swing: f64,
    remainder: f64,
    range: Interval,
}

thread_local! {
    static WORK: Cell<u64> = const { Cell::new(0) };
}

/// The result of `job`, and its work in units of about a nanosecond. Budgets count these.
pub(super) fn with_work<T>(job: impl FnOnce() -> T) -> (T, u64) {
    let before = WORK.get();
    (job(), WORK.get() - before)
}

fn spend(work: usize) {
    WORK.set(WORK.get() + work as u64);
}

fn total_size(coefficients: &[f64]) -> f64 {
    coefficients.iter().map(|c| c.abs()).sum()
}

impl From<Interval> for Taylor {
    fn from(range: Interval) -> Self {
        let (centre, remainder) = range.centre_and_radius();
        let coefficients = vec![centre];
        Self { terms: Monomials::of(1), degree: 0, coefficients, swing: 0.0, remainder, range }
    }
}

impl From<f64> for Taylor {
    fn from(value: f64) -> Self {
        Interval::from(value).into()
    }
}

impl Taylor {
    /// The coordinates of the points of `region`.
    pub fn inputs(region: &[Span]) -> Vec<Self> {
        let terms = Monomials::of(region.len());
        let input = |(axis, span): (usize, &Span)| {
            let range = Interval::new(span.low, span.high);
            if range.is_point() {
                return range.into();
            }
            let mut coefficients = vec![0.0; terms.ends[1]];
            (coefficients[0], coefficients[1 + axis]) = range.centre_and_radius();
            Self::new(terms, 1, coefficients, 0.0, range)
        };
        region.iter().enumerate().map(input).collect()
    }

    fn new(
        terms: &'static Monomials,
        degree: usize,
        coefficients: Vec<f64>,
        remainder: f64,
        range: Interval,
    ) -> Self {
        spend(120 + 2 * coefficients.len());
        let swing = if degree == 0 { 0.0 } else { above(total_size(&coefficients[1..])) };
        if !(coefficients[0].is_finite() && swing.is_finite() && remainder.is_finite()) {
            return range.into();
        }
        let reach = Interval::within(above(swing + remainder)) + coefficients[0];
        Self { terms, degree, coefficients, swing, remainder, range: reach }.within(range)
    }

    /// The same quantity, which is known to lie in `range` too.
    pub fn within(self, range: Interval) -> Self {
        let range = self.range.meet(range);
        if self.remainder > range.high - range.low { range.into() } else { Self { range, ..self } }
    }

    /// Any quantity that is within `distance` of this one.
    pub fn widened(self, distance: f64) -> Self {
        let range = self.range + Interval::within(distance);
        match above(self.remainder + distance) {
            remainder if remainder.is_finite() => Self { remainder, range, ..self },
            _ => range.into(),
        }
    }

    /// The polynomial itself, and how far the quantity may be from it.
    pub fn split(self) -> (Self, f64) {
        let range = Interval::within(self.swing) + self.coefficients[0];
        let remainder = self.remainder;
        (Self { remainder: 0.0, range, ..self }, remainder)
    }

    pub fn range(&self) -> Interval {
        self.range
    }

    /// Whether the polynomial is a constant, so that the range says all that is known.
    pub fn is_flat(&self) -> bool {
        self.degree == 0
    }

    fn size(&self) -> f64 {
        self.coefficients[0].abs() + self.swing
    }

    /// A bound on its magnitude. An error that waves has large powers that cancel, so the sum is
    /// taken over its Chebyshev coefficients.
    pub fn bound(&self) -> f64 {
        let mut series = vec![0.0; self.coefficients.len()];
        for (c, expansion) in self.coefficients.iter().zip(&self.terms.in_chebyshev) {
            expansion.iter().for_each(|&(term, weight)| series[usize::from(term)] += c * weight);
        }
        spend(20 * series.len());
        let rounding = (series.len() as f64 * UNIT) * self.size();
        above(total_size(&series) + rounding + self.remainder).min(self.range.most())
    }

    /// The polynomial at a point of [-1, 1]^d, with no bound on the rounding.
    pub fn estimate(&self, at: &[f64]) -> f64 {
        spend(10 * self.coefficients.len());
        let term = |(c, powers): (&f64, &[usize; 3])| {
            at.iter().zip(powers).fold(*c, |product, (x, &power)| product * x.powi(power as i32))
        };
        self.coefficients.iter().zip(&self.terms.powers).map(term).sum()
    }

    /// The polynomial at a point of [-1, 1]^d.
    #[cfg(test)]
    pub fn precisely(&self, at: &[super::ball::Ball]) -> super::ball::Ball {
        let terms = self.coefficients.iter().zip(&self.terms.powers).map(|(&c, powers)| {
            let factors = at.iter().zip(powers).flat_map(|(&x, &power)| vec![x; power]);
            factors.fold(super::ball::Ball::from(c), |product, x| product * x)
        });
        terms.reduce(|sum, term| sum + term).expect("there is a constant term")
    }

    pub fn scaled(&self, factor: impl Into<Interval>) -> Self {
        self * &factor.into().into()
    }

    pub fn shifted(&self, by: impl Into<Interval>) -> Self {
        self + &by.into().into()
    }

    pub fn square(&self) -> Self {
        (self * self).within(self.range.square())
    }

    /// `None` if the divisor may be zero.
    pub fn over(&self, divisor: &Self) -> Option<Self> {
        Some((self * &divisor.apply(Smooth::Reciprocal)?).within(self.range / divisor.range))
    }

    /// `None` if the function may be undefined somewhere in the range.
    pub fn apply(&self, function: Smooth) -> Option<Self> {
        spend(function.cost() / if self.is_flat() { 4 } else { 1 });
        let image = function.image(self.range)?;
        Some(self.expand(function, image).map_or_else(|| image.into(), |sum| sum.within(image)))
    }

    /// Taylor's theorem with Lagrange's remainder, in w = (self − centre)/step, which lies in [-1, 1].
    fn expand(&self, function: Smooth, image: Interval) -> Option<Self> {
        let centre = Interval::point(self.coefficients[0].clamp(self.range.low, self.range.high));
        let step = (self.range - centre).most();
        if self.is_flat() || !step.is_normal() {
            return None;
        }
        let anywhere = function.coefficients(self.range, image, step, self.terms.order + 1)?;
        // The series ends where its terms drop below rounding, or else where they are least.
        let negligible = image.least().max(anywhere[1].least()) * UNIT / 16.0;
        let left_out = |k: &usize| anywhere[*k].most().max(negligible);
        let length = (2..anywhere.len()).min_by(|a, b| left_out(a).total_cmp(&left_out(b)))?;
        let remainder = anywhere[length].most();
        if remainder >= image.high - image.low {
            return None;
        }
        let series = function.coefficients(centre, function.image(centre)?, step, length - 1)?;
        let w = self.shifted(-centre).scaled(Interval::ONE / step);
        let horner = |sum: Self, &coefficient: &Interval| (&sum * &w).shifted(coefficient);
        let (&last, lower) = series[..length].split_last()?;
        Some(lower.iter().rev().fold(last.into(), horner).widened(remainder))
    }

    fn sizes_by_degree(&self) -> Vec<f64> {
        let size = |degree| total_size(&self.coefficients[self.terms.of_degree(degree)]);
        (0..=self.degree).map(size).collect()
    }
}

impl Neg for &Taylor {
    type Output = Taylor;

    fn neg(self) -> Taylor {
        let coefficients = self.coefficients.iter().map(|c| -c).collect();
        Taylor { coefficients, range: -self.range, ..*self }
    }
}

impl Add for &Taylor {
    type Output = Taylor;

    fn add(self, other: Self) -> Taylor {
        let (short, long) = if self.degree <= other.degree { (self, other) } else { (other, self) };
        let mut sum = long.coefficients.clone();
        sum.iter_mut().zip(&short.coefficients).for_each(|(sum, c)| *sum += c);
        let rounding = UNIT * total_size(&sum[..short.coefficients.len()]);
        let remainder = above(self.remainder + other.remainder + rounding);
        Taylor::new(long.terms, long.degree, sum, remainder, self.range + other.range)
    }
}

impl Sub for &Taylor {
    type Output = Taylor;

    fn sub(self, other: Self) -> Taylor {
        self.add(&-other)
    }
}

impl Mul for &Taylor {
    type Output = Taylor;

    fn mul(self, other: Self) -> Taylor {
        let (short, long) = if self.degree <= other.degree { (self, other) } else { (other, self) };
        let terms = long.terms;
        let degree = terms.order.min(short.degree + long.degree);
        let (mut product, mut factors) = (vec![0.0; terms.ends[degree]], 0);
        for (&a, places) in short.coefficients.iter().zip(&terms.products) {
            if a != 0.0 {
                factors += 1;
                spend(places.len().min(long.coefficients.len()));
                for (&b, &place) in long.coefficients.iter().zip(places) {
                    product[usize::from(place)] += a * b;
                }
            }
        }
        // Products beyond the order are lost whole. A sum of n others rounds by up to n units.
        let (mut lost, long_sizes) = (0.0, long.sizes_by_degree());
        for (first, a) in short.sizes_by_degree().into_iter().enumerate() {
            for (second, b) in long_sizes.iter().enumerate() {
                let summands = terms.summands.get(first + second);
                lost += (a * b) * summands.map_or(1.0, |&most| most.min(factors) as f64 * UNIT);
            }
        }
        let inherited =
            (self.size() + self.remainder) * other.remainder + other.size() * self.remainder;
        Taylor::new(terms, degree, product, above(lost + inherited), self.range * other.range)
    }
}
