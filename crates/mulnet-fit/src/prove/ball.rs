//! Ball arithmetic: numbers of about 31 digits that carry a bound on their own error, and the
//! elementary functions of them.
//!
//! The system's mathematical library gives first guesses only. A wrong guess widens the result.

use std::{
    ops::{Add, Div, Mul, Neg, Sub},
    sync::LazyLock,
};

use super::interval::{Interval, UNIT, above, two_sum};

/// A real number within `radius` of `head + tail`. If a part is not finite, nothing is known.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ball {
    head: f64,
    tail: f64,
    radius: f64,
}

/// 1/k!
static INVERSE_FACTORIALS: LazyLock<[Ball; 30]> = LazyLock::new(|| {
    let mut value = Ball::ONE;
    std::array::from_fn(|k| {
        value = value / k.max(1) as f64;
        value
    })
});

impl Ball {
    pub const ONE: Self = Self::around(1.0, 0.0);
    pub const UNKNOWN: Self = Self::around(0.0, f64::INFINITY);
    pub const PI: Self =
        Self { head: std::f64::consts::PI, tail: 1.224_646_799_147_353_2e-16, radius: 1e-32 };
    const LN_2: Self =
        Self { head: std::f64::consts::LN_2, tail: 2.319_046_813_846_299_6e-17, radius: 1e-32 };

    pub const fn around(centre: f64, radius: f64) -> Self {
        Self { head: centre, tail: 0.0, radius }
    }

    pub fn interval(self) -> Interval {
        Interval::within(self.radius) + self.tail + self.head
    }

    /// A bound on its magnitude, which may be NaN.
    pub fn most(self) -> f64 {
        above(self.head.abs() + self.tail.abs() + self.radius)
    }

    pub fn widened(self, by: f64) -> Self {
        Self { radius: above(self.radius + by), ..self }
    }

    fn exactly(a: f64, b: f64) -> Self {
        let (head, tail) = two_sum(a, b);
        Self { head, tail, radius: 0.0 }
    }

    /// The number must be known not to be negative.
    pub fn sqrt(self) -> Self {
        if self.interval().low <= 0.0 {
            return Self::around(0.0, above(self.most().sqrt()));
        }
        let first = self.head.sqrt();
        let guess = Self::exactly(first, (self - Self::from(first) * first).head / (2.0 * first));
        // |√a − g| = |a − g²| / (√a + g)
        let least = guess.interval().low.max(0.0);
        guess.widened((self - guess * guess).most() / least)
    }

    pub fn exp(self) -> Self {
        /// With |r| ≤ ln(2)/2, the next term is below 1e-34.
        const TERMS: usize = 24;
        /// Near underflow only a bound is given. It holds for an argument known to 1 part in 1,000.
        const FAR_LEFT: f64 = -691.0;
        const BOUND_THERE: f64 = 1e-299;
        if self.head < FAR_LEFT && self.radius < self.head.abs() / 1e3 {
            return Self::around(0.0, BOUND_THERE);
        }
        let twos = (self.head / Self::LN_2.head).round();
        let r = self - Self::LN_2 * twos;
        if !(twos.abs() <= 1022.0 && r.most() <= 1.0) {
            return Self::UNKNOWN;
        }
        // Lagrange's remainder is the last coefficient: e^ξ/n!, where e^ξ < 3.
        let last = Self::around(0.0, 3.0) * INVERSE_FACTORIALS[TERMS];
        let series = INVERSE_FACTORIALS[..TERMS].iter().rev().fold(last, |sum, &c| sum * r + c);
        series * f64::from_bits(((twos as i64 + 1023) as u64) << 52)
    }

    pub fn ln(self) -> Self {
        // Near the ends of the doubles, the exponential below would lose its digits.
        const SHIFT: f64 = (1u128 << 120) as f64;
        const TINY: f64 = 1e-250;
        const HUGE: f64 = 1e250;
        match self.head {
            head if head > 0.0 && head < TINY => return (self * SHIFT).ln() - Self::LN_2 * 120.0,
            head if head > HUGE && head.is_finite() => {
                return (self * (1.0 / SHIFT)).ln() + Self::LN_2 * 120.0;
            }
            _ => {}
        }
        let guess = self.head.ln();
        let excess = self * Self::from(-guess).exp() - 1.0;
        // |ln(1 + d) − d| ≤ d² for |d| ≤ 1/2.
        let size = excess.most();
        if size <= 0.5 { (excess + guess).widened(size * size) } else { Self::UNKNOWN }
    }

    pub fn sin_cos(self) -> (Self, Self) {
        /// With |r| ≤ π/4, the next term is below 1e-32.
        const TERMS: usize = 14;
        /// Beyond this, a double cannot count quarter turns.
        const MAX_QUARTERS: f64 = 1e15;
        let quarters = (self.head / std::f64::consts::FRAC_PI_2).round();
        if quarters.is_nan() || quarters.abs() > MAX_QUARTERS {
            return (Self::around(0.0, 1.0), Self::around(0.0, 1.0));
        }
        let r = self - Self::PI * (quarters / 2.0);
        let minus_square = -(r * r);
        let series = |first: usize| {
            let last = Self::around(0.0, 1.0) * INVERSE_FACTORIALS[2 * TERMS + first];
            let coefficients = (0..TERMS).rev().map(|j| INVERSE_FACTORIALS[2 * j + first]);
            coefficients.fold(last, |sum, c| sum * minus_square + c)
        };
        let (sin, cos) = (series(1) * r, series(0));
        [(sin, cos), (cos, -sin), (-sin, -cos), (-cos, sin)][(quarters as i64 & 3) as usize]
    }

    pub fn atan(self) -> Self {
        let guess = self.head.atan().clamp(-2.0, 2.0);
        let (sin, cos) = Self::from(guess).sin_cos();
        // These are in proportion to the cosine and sine of the angle that is still missing.
        let (along, across) = (cos + self * sin, self * cos - sin);
        if along.interval().low <= 0.0 {
            return Self::UNKNOWN;
        }
        let tangent = across / along;
        // |atan(d) − d| ≤ d²
        (tangent + guess).widened(tangent.most() * tangent.most())
    }
}

impl From<f64> for Ball {
    fn from(x: f64) -> Self {
        Self::around(x, 0.0)
    }
}

impl Neg for Ball {
    type Output = Self;

    fn neg(self) -> Self {
        Self { head: -self.head, tail: -self.tail, ..self }
    }
}

impl<T: Into<Ball>> Add<T> for Ball {
    type Output = Self;

    fn add(self, other: T) -> Self {
        let other = other.into();
        let (head, lost) = two_sum(self.head, other.head);
        let tails = self.tail + other.tail;
        let tail = lost + tails;
        let rounding = UNIT * (tails.abs() + tail.abs());
        Self::exactly(head, tail).widened(self.radius + other.radius + rounding)
    }
}

impl<T: Into<Ball>> Sub<T> for Ball {
    type Output = Self;

    fn sub(self, other: T) -> Self {
        self.add(-other.into())
    }
}

impl<T: Into<Ball>> Mul<T> for Ball {
    type Output = Self;

    fn mul(self, other: T) -> Self {
        let other = other.into();
        let head = self.head * other.head;
        let (left, right) = (self.head * other.tail, self.tail * other.head);
        let cross = left + right;
        let tail = self.head.mul_add(other.head, -head) + cross;
        let rounding = UNIT * (left.abs() + right.abs() + cross.abs() + tail.abs());
        let dropped = (self.tail * other.tail).abs();
        let inherited = self.most() * other.radius + other.most() * self.radius;
        Self::exactly(head, tail).widened(rounding + dropped + inherited)
    }
}

impl<T: Into<Ball>> Div<T> for Ball {
    type Output = Self;

    fn div(self, other: T) -> Self {
        let other = other.into();
        let first = self.head / other.head;
        let guess = Self::exactly(first, (self - other * first).head / other.head);
        // |a/b − g| = |a − g·b| / |b|
        guess.widened((self - other * guess).most() / other.interval().least())
    }
}
