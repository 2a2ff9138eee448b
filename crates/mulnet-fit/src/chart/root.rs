//! A factor that vanishes where the function does, so that a relative error has a meaning there.

use mulnet_runtime::network::{Activation, Builder, Value};

use super::warp::{append_triangle, shifted};

/// The distance from one value of one input, over `scale`, to some `power`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Root {
    pub axis: usize,
    pub at: f64,
    /// What the root exceeds `at` by, as π does its double.
    pub rest: f64,
    /// It is whole, unless the root is an end of the range.
    pub power: f64,
    /// 1 if the root is the lower end, -1 if it is the upper one, and otherwise 0.
    pub side: f64,
    /// Closer than this, the quotient is 0/0, and is taken from this far away.
    pub gap: f64,
    /// A power of two, so that dividing by it is exact.
    pub scale: f64,
    /// Whether the factor levels off at 1, beyond `scale`. Otherwise the quotient may underflow before
    /// the function does.
    pub is_damped: bool,
}

impl Root {
    pub fn distance(&self, x: f64) -> f64 {
        (x - self.at) - self.rest
    }

    /// `value` over the factor at `x`.
    pub fn divide(&self, value: f64, x: f64) -> f64 {
        let distance = if self.side < 0.0 { -self.distance(x) } else { self.distance(x) };
        let base = match (self.is_damped, self.side) {
            (false, _) => distance / self.scale,
            (true, 0.0) => distance / distance.hypot(self.scale),
            (true, _) => distance / (distance + self.scale),
        };
        match self.power.fract() {
            0.0 => (0..self.power as usize).fold(value, |value, _| value / base),
            _ => value / base.powf(self.power),
        }
    }

    /// Multiplies `value` by the factor at `x`.
    pub fn append(&self, builder: &mut Builder, value: Value, x: Value) -> Value {
        let sign = if self.side < 0.0 { -1.0 } else { 1.0 };
        // Each step is a row of its own, since a sum of all three could lose the digits of the distance.
        let distance = builder.affine(&[(x, sign)], -sign * self.at + 0.0);
        let distance = builder.affine(&[(distance, 1.0)], -sign * self.rest + 0.0);
        let base = if self.is_damped {
            let (numerator, denominator) = if self.side == 0.0 {
                let [leg, _, hypotenuse] = append_triangle(builder, distance, self.scale);
                (leg, hypotenuse)
            } else {
                (distance, builder.affine(&[(distance, 1.0)], self.scale))
            };
            let reciprocal = builder.activate(Activation::Reciprocal, denominator);
            builder.product(numerator, reciprocal)
        } else {
            builder.affine(&[(distance, self.scale.recip())], 0.0)
        };
        // One at a time, since a power of the base may underflow where the product does not.
        let value = (0..self.power as usize).fold(value, |value, _| builder.product(value, base));
        let factor = match self.power.fract() {
            0.0 => return value,
            0.5 => builder.activate(Activation::Sqrt, base),
            fraction => {
                let log = builder.activate(Activation::Log, base);
                let exponent = builder.affine(&[(log, fraction)], 0.0);
                builder.activate(Activation::Exp, exponent)
            }
        };
        builder.product(value, factor)
    }

    /// Such as `(x - 1)^2`.
    pub fn describe(&self, name: &str) -> String {
        let base =
            if self.at == 0.0 { name.into() } else { format!("({})", shifted(name, self.at)) };
        if self.power == 1.0 { base } else { format!("{base}^{}", self.power) }
    }
}
