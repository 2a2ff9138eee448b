//! Intervals of real numbers, rounded outward.
//!
//! The sign of each rounding error is found exactly, so an exact result stays a single point. That
//! is what keeps `sqrt(1 - x^2)` defined at x = 1.

use std::ops::{Add, Div, Mul, Neg, Sub};

/// The reals from `low` to `high`. An infinite end means "no bound"; no end is ever NaN.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Interval {
    pub low: f64,
    pub high: f64,
}

/// The most that rounding changes a double, as a share of the result.
pub(super) const UNIT: f64 = f64::EPSILON / 2.0;
/// Above this, the error of a product cannot underflow.
const SAFE: f64 = 1e-290;

/// An upper bound on the exact value of `rounded`, which was computed from nonnegative numbers by
/// sums and products, at most 4,000 deep. A product that may underflow must not be scaled up after.
pub(super) fn above(rounded: f64) -> f64 {
    rounded * (1.0 + 8192.0 * UNIT) + f64::MIN_POSITIVE
}

/// The rounded sum and its exact error, by Knuth's method.
pub(super) fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let from_b = sum - a;
    (sum, (a - (sum - from_b)) + (b - from_b))
}

/// The doubles around a result, given the sign of what rounding took from it, if that is finite.
fn bracket(rounded: f64, lost: f64) -> Interval {
    let is_unknown = !lost.is_finite();
    Interval {
        low: if is_unknown || lost < 0.0 { rounded.next_down() } else { rounded },
        high: if is_unknown || lost > 0.0 { rounded.next_up() } else { rounded },
    }
}

/// The same for a product or quotient near underflow, of which only the sign is sure.
fn bracket_tiny(rounded: f64) -> Interval {
    let size = Interval::new(rounded.abs().next_down().max(0.0), rounded.abs().next_up());
    if rounded.is_sign_negative() { -size } else { size }
}

fn sum(a: f64, b: f64) -> Interval {
    let (rounded, lost) = two_sum(a, b);
    bracket(rounded, lost)
}

fn product(a: f64, b: f64) -> Interval {
    match a * b {
        _ if a == 0.0 || b == 0.0 => Interval::ZERO,
        rounded if rounded.abs() < SAFE => bracket_tiny(rounded),
        rounded => bracket(rounded, a.mul_add(b, -rounded)),
    }
}

fn quotient(a: f64, b: f64) -> Interval {
    match a / b {
        _ if a == 0.0 || b.is_infinite() => Interval::ZERO,
        rounded if rounded.abs() < SAFE || a.abs() < SAFE => bracket_tiny(rounded),
        rounded => bracket(rounded, (-rounded).mul_add(b, a) * b.signum()),
    }
}

fn root(x: f64) -> Interval {
    match x.sqrt() {
        _ if x == 0.0 => Interval::ZERO,
        rounded if x < SAFE => bracket_tiny(rounded),
        rounded => bracket(rounded, (-rounded).mul_add(rounded, x)),
    }
}

impl Interval {
    pub const ZERO: Self = Self::point(0.0);
    pub const ONE: Self = Self::point(1.0);
    pub const ALL: Self = Self::new(f64::NEG_INFINITY, f64::INFINITY);
    pub const NONNEGATIVE: Self = Self::new(0.0, f64::INFINITY);
    pub const PI: Self = Self::new(std::f64::consts::PI, std::f64::consts::PI.next_up());

    pub const fn new(low: f64, high: f64) -> Self {
        Self { low, high }
    }

    pub const fn point(x: f64) -> Self {
        Self::new(x, x)
    }

    /// From −`radius` to `radius`; everything if that is NaN.
    pub fn within(radius: f64) -> Self {
        if radius.is_nan() { Self::ALL } else { Self::new(-radius, radius) }
    }

    pub fn is_point(self) -> bool {
        self.low == self.high
    }

    pub fn contains(self, x: f64) -> bool {
        self.low <= x && x <= self.high
    }

    /// The largest magnitude.
    pub fn most(self) -> f64 {
        self.low.abs().max(self.high.abs())
    }

    /// The least magnitude.
    pub fn least(self) -> f64 {
        self.low.max(-self.high).max(0.0)
    }

    /// A finite number near the middle, and a bound on its distance from both ends.
    pub fn centre_and_radius(self) -> (f64, f64) {
        if self.most().is_infinite() {
            return (0.0, f64::INFINITY);
        }
        let centre = (self.low / 2.0 + self.high / 2.0).clamp(self.low, self.high);
        (centre, (self - centre).most())
    }

    pub fn hull(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    /// What is left of two enclosures of one number.
    pub fn meet(self, other: Self) -> Self {
        let both = Self::new(self.low.max(other.low), self.high.min(other.high));
        // Only a fault could make them disjoint, and then neither is to be trusted.
        debug_assert!(both.low <= both.high, "{self:?} and {other:?} enclose one number");
        if both.low <= both.high { both } else { Self::ALL }
    }

    pub fn abs(self) -> Self {
        Self::new(self.least(), self.most())
    }

    pub fn square(self) -> Self {
        self.abs() * self.abs()
    }

    /// The roots of its nonnegative part, which must exist.
    pub fn sqrt(self) -> Self {
        Self::new(root(self.low.max(0.0)).low, root(self.high).high)
    }

    fn over_corners(self, other: Self, operation: impl Fn(f64, f64) -> Self) -> Self {
        let along = |a: f64| match other.is_point() {
            true => operation(a, other.low),
            false => operation(a, other.low).hull(operation(a, other.high)),
        };
        if self.is_point() { along(self.low) } else { along(self.low).hull(along(self.high)) }
    }
}

impl From<f64> for Interval {
    fn from(x: f64) -> Self {
        if x.is_finite() { Self::point(x) } else { Self::ALL }
    }
}

impl Neg for Interval {
    type Output = Self;

    fn neg(self) -> Self {
        Self::new(-self.high, -self.low)
    }
}

impl<T: Into<Interval>> Add<T> for Interval {
    type Output = Self;

    fn add(self, other: T) -> Self {
        let other = other.into();
        Self::new(sum(self.low, other.low).low, sum(self.high, other.high).high)
    }
}

impl<T: Into<Interval>> Sub<T> for Interval {
    type Output = Self;

    fn sub(self, other: T) -> Self {
        self.add(-other.into())
    }
}

impl<T: Into<Interval>> Mul<T> for Interval {
    type Output = Self;

    fn mul(self, other: T) -> Self {
        self.over_corners(other.into(), product)
    }
}

/// A divisor that holds zero gives everything. Whether that is a pole is for the caller to decide.
impl<T: Into<Interval>> Div<T> for Interval {
    type Output = Self;

    fn div(self, other: T) -> Self {
        let other = other.into();
        if other.contains(0.0) { Self::ALL } else { self.over_corners(other, quotient) }
    }
}
