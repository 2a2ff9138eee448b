//! Enclosing what floating-point operations return.

use mulnet_runtime::{
    accuracy::precision::Precision,
    network::{
        Activation, Arithmetic,
        arithmetic::{BLOCK, baby_steps_by_doubling, chebyshev_recurrence, clenshaw_recurrence},
    },
};

use super::{
    interval::{Interval, UNIT, above},
    smooth::Smooth,
    taylor::Taylor,
};

/// T_8 is made by three doublings, which each round by 3 units and pass on four times the error
/// before them. That makes 63 units while |x| is at most [`NEAR_ONE`]; this is twice as many.
const GIANT_STEP_UNITS: f64 = 128.0;
/// What a chart's logarithm or exponential may be off by, in units of the last place. It is assumed. The
/// evaluator's own are tested to within one of the C library's.
const ELEMENTARY_ULPS: f64 = 4.0;
const NEAR_ONE: f64 = 1.0001;

/// Each result is the exact one, widened by the most that rounding can move it. That includes not
/// moving it at all, so a product followed by a sum covers their fused form too.
pub(super) struct Enclosing {
    precision: Precision,
    /// Once a number may have overflowed, no result means anything.
    has_failed: bool,
    /// Of the recurrence that is under way.
    drift: Drift,
}

/// The distances between the terms of a three-term recurrence as a machine computes them, and
/// polynomials that follow them.
///
/// Intervals would grow by a factor at every step. But the recurrence is linear, so an error of δ at
/// one step moves the term m steps later by just δ·U_m(x), and |U_m| ≤ (m + 1)·`growth`.
#[derive(Default)]
struct Drift {
    /// Bounds on |x|, and on |T_k(x)| for every k in use.
    reach: f64,
    growth: f64,
    /// The sum of the errors of all steps.
    total: f64,
    /// The bound for each term, after two zeros.
    bounds: Vec<f64>,
}

impl Drift {
    /// For up to `degree` steps.
    fn new(degree: usize, x: &Taylor) -> Self {
        let reach = x.range().most();
        Self { reach, growth: growth(degree, reach), total: 0.0, bounds: vec![0.0; 2] }
    }

    /// The bounds for the last term and for the one before.
    fn latest(&self) -> [f64; 2] {
        [1, 2].map(|back| self.bounds[self.bounds.len() - back])
    }

    fn push(&mut self, error: f64) {
        self.total = above(self.total + error);
        self.bounds.push(above(self.latest()[0] + self.growth * self.total));
    }
}

/// A bound on |T_k(x)| for k ≤ `degree` and |x| ≤ `reach`. Just beyond 1, T_k(x) is cosh(y) with
/// y² ≤ 2k²(x − 1), and cosh(y) ≤ 1/(1 − y²/2).
fn growth(degree: usize, reach: f64) -> f64 {
    let excess = (Interval::from(reach) - 1.0).high.max(0.0);
    let room = Interval::ONE - Interval::from(degree as f64).square() * excess;
    if room.low > 0.0 { (Interval::ONE / room).high } else { f64::INFINITY }
}

impl Enclosing {
    pub fn new(precision: Precision) -> Self {
        Self { precision, has_failed: false, drift: Drift::default() }
    }

    /// The `results`, unless something on the way to them may have overflowed.
    pub fn finish<T>(self, results: T) -> Option<T> {
        (!self.has_failed).then_some(results)
    }

    fn least_normal(&self) -> f64 {
        match self.precision {
            Precision::F32 => f32::MIN_POSITIVE.into(),
            _ => f64::MIN_POSITIVE,
        }
    }

    /// The most that rounding moves a number of up to this `size`: half the gap between numbers
    /// there, or what flushing to zero may take.
    fn rounding(&mut self, size: f64) -> f64 {
        const EXPONENT: u64 = 0x7ff << 52;
        if size.is_nan() || size > self.precision.saturate(f64::MAX) {
            self.has_failed = true;
            return f64::INFINITY;
        }
        let power_of_two = f64::from_bits(size.to_bits() & EXPONENT);
        (power_of_two * (self.precision.epsilon() / 2.0)).max(size.min(self.least_normal()))
    }

    pub fn round(&mut self, exact: Taylor) -> Taylor {
        match self.rounding(exact.range().most()) {
            0.0 => exact,
            rounding => exact.widened(rounding),
        }
    }

    /// A result that rounding does not move, but that must not overflow.
    fn in_range(&mut self, result: Taylor) -> Taylor {
        self.rounding(result.range().most());
        result
    }
}

impl Arithmetic<Taylor> for Enclosing {
    fn constant(&mut self, value: f64) -> Taylor {
        let rounded = self.precision.round(value);
        if rounded.is_finite() && rounded.abs() >= self.least_normal() {
            rounded.into()
        } else {
            self.round(rounded.into())
        }
    }

    fn add(&mut self, a: &Taylor, b: &Taylor) -> Taylor {
        match (a.range(), b.range()) {
            (Interval::ZERO, _) => b.clone(),
            (_, Interval::ZERO) => a.clone(),
            _ => self.round(a + b),
        }
    }

    fn subtract(&mut self, a: &Taylor, b: &Taylor) -> Taylor {
        self.add(a, &-b)
    }

    fn multiply(&mut self, a: &Taylor, b: &Taylor) -> Taylor {
        match (a.range(), b.range()) {
            (Interval::ZERO, _) | (_, Interval::ZERO) => 0.0.into(),
            (_, Interval::ONE) => a.clone(),
            _ if std::ptr::eq(a, b) => self.round(a.square()),
            _ => self.round(a * b),
        }
    }

    fn negate(&mut self, a: &Taylor) -> Taylor {
        -a
    }

    fn activate(&mut self, function: Activation, x: &Taylor) -> Taylor {
        let range = x.range();
        let (exact, ulps) = match function {
            Activation::Relu if range.low >= 0.0 => return x.clone(),
            Activation::Relu => return Interval::new(0.0, range.high.max(0.0)).into(),
            Activation::Step => {
                return Interval::new(f64::from(range.low > 0.0), f64::from(range.high > 0.0))
                    .into();
            }
            Activation::Reciprocal => (x.apply(Smooth::Reciprocal), 0.5),
            Activation::Sqrt if range.low >= 0.0 => (x.apply(Smooth::Power(0.5.into())), 0.5),
            Activation::Exp => (x.apply(Smooth::Exp), ELEMENTARY_ULPS),
            Activation::Log => (x.apply(Smooth::Log), ELEMENTARY_ULPS),
            _ => (None, 0.0),
        };
        let exact = exact.unwrap_or(Interval::ALL.into());
        let rounding = 2.0 * ulps * self.rounding(exact.range().most());
        exact.widened(rounding)
    }

    fn twice(&mut self, a: &Taylor) -> Taylor {
        self.in_range(a.scaled(2.0))
    }

    /// Gives only the polynomial that follows the term. What is left out goes into the drift.
    fn recur(
        &mut self,
        factor: &Taylor,
        [last, before]: [&Taylor; 2],
        c: Option<&Taylor>,
    ) -> Taylor {
        let (product, rest) = (factor * last, c.unwrap_or(&0.0.into()) - before);
        let sum = &product + &rest;
        // What the machine rounds are its own terms, which have drifted from the polynomials.
        let [of_last, of_before] = self.drift.latest();
        let drifts = [2.0 * self.drift.reach * of_last, of_before];
        let mut of = |part: &Taylor, drift: f64| self.rounding(above(part.range().most() + drift));
        let mut rounding = of(&product, drifts[0]);
        if c.is_some_and(|c| c.range() != Interval::ZERO) {
            rounding += of(&rest, drifts[1]);
        }
        rounding += of(&sum, drifts[0] + drifts[1] + rounding);
        let (polynomial, remainder) = sum.split();
        self.drift.push(remainder + rounding);
        polynomial
    }

    fn basis(&mut self, x: &Taylor, degree: usize) -> Vec<Taylor> {
        let (twice, (polynomial, remainder)) = (self.twice(x), x.clone().split());
        self.drift = Drift::new(degree, x);
        self.drift.push(remainder);
        let polynomials = chebyshev_recurrence(self, polynomial, &twice, degree);
        let drifts = self.drift.bounds.split_off(2);
        let later = polynomials.into_iter().zip(drifts).skip(1);
        let later = later.map(|(polynomial, drift)| self.in_range(polynomial.widened(drift)));
        std::iter::once(x.clone()).chain(later).collect()
    }

    fn series(
        &mut self,
        x: &Taylor,
        count: usize,
        mut coefficient: impl FnMut(&mut Self, usize) -> Taylor,
    ) -> Taylor {
        if count == 1 {
            // The product of x and zero adds nothing, but x + x must not overflow.
            self.twice(x);
            return coefficient(self, 0);
        }
        self.drift = Drift::new(count, x);
        let polynomial = clenshaw_recurrence(self, x, count, coefficient);
        // An error at step k acts on the sum as a change of c_k would.
        self.in_range(polynomial.widened(above(self.drift.growth * self.drift.total)))
    }

    /// A Taylor model overshoots where T_8 touches ±1. Only doubles take these steps.
    fn baby_steps(&mut self, x: &Taylor) -> [Taylor; BLOCK] {
        let (mut steps, size) = (baby_steps_by_doubling(self, x), x.range().most());
        if size <= NEAR_ONE && self.precision == Precision::F64 {
            let reach = (Interval::from(growth(BLOCK, size)) + GIANT_STEP_UNITS * UNIT).high;
            steps[BLOCK - 1] = steps[BLOCK - 1].clone().within(Interval::within(reach));
        }
        steps
    }
}
