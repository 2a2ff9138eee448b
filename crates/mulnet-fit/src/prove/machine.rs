//! Enclosing what floating-point operations return.

use std::cell::Cell;

use mulnet_runtime::accuracy::precision::Precision;

use super::{
    interval::{Interval, UNIT, above},
    taylor::Taylor,
};

/// Each result is the exact one, widened by the most that rounding can move it. That includes not
/// moving it at all, so a product followed by a sum covers their fused form too.
pub(super) struct Machine {
    precision: Precision,
    /// Once a number may have overflowed, no result means anything.
    has_failed: Cell<bool>,
}

/// The distances between the terms of a three-term recurrence as a machine computes them, and
/// polynomials that follow them.
///
/// Intervals would grow by a factor at every step. But the recurrence is linear, so a slip of δ at
/// one step moves the term m steps later by just δ·U_m(x), and |U_m| ≤ (m + 1)·`growth`.
struct Slips {
    /// A bound on |T_k(x)| for every k in use.
    growth: f64,
    total: f64,
    /// The bounds for the last term and for the one before.
    drifts: [f64; 2],
}

impl Slips {
    /// For up to `degree` steps, where |x| ≤ `reach`.
    fn new(degree: usize, reach: f64) -> Self {
        Self { growth: growth(degree, reach), total: 0.0, drifts: [0.0; 2] }
    }

    fn push(&mut self, slip: f64) {
        self.total = above(self.total + slip);
        self.drifts = [above(self.drifts[0] + self.growth * self.total), self.drifts[0]];
    }
}

/// A bound on |T_k(x)| for k ≤ `degree` and |x| ≤ `reach`. Just beyond 1, T_k(x) is cosh(y) with
/// y² ≤ 2k²(x − 1), and cosh(y) ≤ 1/(1 − y²/2).
fn growth(degree: usize, reach: f64) -> f64 {
    let excess = (Interval::from(reach) - 1.0).high.max(0.0);
    let room = Interval::ONE - Interval::from(degree as f64).square() * excess;
    if room.low > 0.0 { (Interval::ONE / room).high } else { f64::INFINITY }
}

impl Machine {
    pub fn new(precision: Precision) -> Self {
        Self { precision, has_failed: Cell::new(false) }
    }

    /// The `results`, unless something on the way to them may have overflowed.
    pub fn finish<T>(self, results: T) -> Option<T> {
        (!self.has_failed.get()).then_some(results)
    }

    fn least_normal(&self) -> f64 {
        match self.precision {
            Precision::F32 => f32::MIN_POSITIVE.into(),
            _ => f64::MIN_POSITIVE,
        }
    }

    /// The most that rounding moves a number of up to this `size`: half the gap between numbers
    /// there, or what flushing to zero may take.
    fn slip(&self, size: f64) -> f64 {
        const EXPONENT: u64 = 0x7ff << 52;
        if size.is_nan() || size > self.precision.saturate(f64::MAX) {
            self.has_failed.set(true);
            return f64::INFINITY;
        }
        let power_of_two = f64::from_bits(size.to_bits() & EXPONENT);
        (power_of_two * (self.precision.epsilon() / 2.0)).max(size.min(self.least_normal()))
    }

    pub fn round(&self, exact: Taylor) -> Taylor {
        match self.slip(exact.range().most()) {
            0.0 => exact,
            slip => exact.widened(slip),
        }
    }

    pub fn constant(&self, value: f64) -> Taylor {
        let rounded = self.precision.round(value);
        if rounded.is_finite() && rounded.abs() >= self.least_normal() {
            rounded.into()
        } else {
            self.round(rounded.into())
        }
    }

    pub fn add(&self, a: &Taylor, b: &Taylor) -> Taylor {
        match (a.range(), b.range()) {
            (Interval::ZERO, _) => b.clone(),
            (_, Interval::ZERO) => a.clone(),
            _ => self.round(a + b),
        }
    }

    pub fn multiply(&self, a: &Taylor, b: &Taylor) -> Taylor {
        match (a.range(), b.range()) {
            (Interval::ZERO, _) | (_, Interval::ZERO) => 0.0.into(),
            (_, Interval::ONE) => a.clone(),
            _ if std::ptr::eq(a, b) => self.round(a.square()),
            _ => self.round(a * b),
        }
    }

    pub fn multiply_add(&self, a: &Taylor, b: &Taylor, c: &Taylor) -> Taylor {
        self.add(&self.multiply(a, b), c)
    }

    /// a + a, which is exact unless it overflows.
    pub fn twice(&self, a: &Taylor) -> Taylor {
        let twice = a.scaled(2.0);
        self.slip(twice.range().most());
        twice
    }

    /// The next term of a recurrence, `factor`·last + (`constant` − before), where |factor| ≤ 2·`reach`.
    fn step(
        &self,
        (factor, reach): (&Taylor, f64),
        constant: &Taylor,
        [last, before]: [&Taylor; 2],
        slips: &mut Slips,
    ) -> Taylor {
        let (product, rest) = (factor * last, constant - before);
        let sum = &product + &rest;
        // What the machine rounds are its own terms, which have drifted from the polynomials.
        let drifts = [2.0 * reach * slips.drifts[0], slips.drifts[1]];
        let slip = |part: &Taylor, drift: f64| self.slip(above(part.range().most() + drift));
        let mut rounding = slip(&product, drifts[0]);
        if constant.range() != Interval::ZERO {
            rounding += slip(&rest, drifts[1]);
        }
        rounding += slip(&sum, drifts[0] + drifts[1] + rounding);
        let (polynomial, remainder) = sum.split();
        slips.push(remainder + rounding);
        polynomial
    }

    /// T_1 to T_degree, by T_(k+1) = (x + x)·T_k − T_(k−1).
    pub fn basis(&self, x: &Taylor, degree: usize) -> Vec<Taylor> {
        let (twice, reach, zero) = (self.twice(x), x.range().most(), Taylor::from(0.0));
        let (mut slips, mut values) = (Slips::new(degree, reach), vec![x.clone()]);
        let (mut before, (mut last, remainder)) = (Taylor::from(1.0), x.clone().split());
        slips.push(remainder);
        for _ in 1..degree {
            let next = self.step((&twice, reach), &zero, [&last, &before], &mut slips);
            let value = next.clone().widened(slips.drifts[0]);
            self.slip(value.range().most());
            values.push(value);
            (before, last) = (last, next);
        }
        values
    }

    /// Σ c_k·T_k(x) for k < `count` by Clenshaw's recurrence, where |x| ≤ `reach`.
    pub fn clenshaw(
        &self,
        (x, reach): (&Taylor, f64),
        count: usize,
        coefficient: impl Fn(usize) -> Taylor,
    ) -> Taylor {
        if count == 1 {
            // The product of x and zero adds nothing, but x + x must not overflow.
            self.twice(x);
            return coefficient(0);
        }
        let (twice, mut slips) = (self.twice(x), Slips::new(count, reach));
        let (mut last, mut before) = (Taylor::from(0.0), Taylor::from(0.0));
        for k in (0..count).rev() {
            let factor = if k == 0 { x } else { &twice };
            let next = self.step((factor, reach), &coefficient(k), [&last, &before], &mut slips);
            (before, last) = (last, next);
        }
        // A slip at step k acts on the sum as a change of c_k would.
        let sum = last.widened(above(slips.growth * slips.total));
        self.slip(sum.range().most());
        sum
    }

    /// The evaluator's `kernels::series`, operation for operation. It runs in doubles only.
    pub fn blocked_series(&self, blocks: &[[f64; 8]], x: &Taylor) -> Taylor {
        let (minus_one, minus_x) = (Taylor::from(-1.0), -x);
        let next = |a: &Taylor, b: &Taylor, c: &Taylor| self.multiply_add(&self.twice(a), b, c);
        let t2 = next(x, x, &minus_one);
        let (t3, t4) = (next(x, &t2, &minus_x), next(&t2, &t2, &minus_one));
        let (t5, t6) = (next(&t2, &t3, &minus_x), next(&t3, &t3, &minus_one));
        let (t7, giant) = (next(&t3, &t4, &minus_x), next(&t4, &t4, &minus_one));
        let babies = [x, &t2, &t3, &t4, &t5, &t6, &t7];
        let block_sum = |index: usize| {
            let terms = babies.iter().zip(&blocks[index][1..]);
            let add =
                |sum, (baby, &c): (&&Taylor, _)| self.multiply_add(baby, &self.constant(c), &sum);
            terms.fold(self.constant(blocks[index][0]), add)
        };
        // A Taylor model overshoots where T_8 touches ±1. Its three doublings each round by 3 units
        // and pass on four times the error before them, which makes 63 units while |x| is near 1.
        let size = x.range().most();
        let mut reach = giant.range().most();
        if size <= 1.0001 {
            reach = reach.min((Interval::from(growth(8, size)) + 128.0 * UNIT).high);
        }
        self.clenshaw((&giant, reach), blocks.len(), block_sum)
    }
}
