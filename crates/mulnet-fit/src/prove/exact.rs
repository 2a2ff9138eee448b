//! Enclosing the exact value of a formula on a box.

use std::cmp::Ordering;

use mulnet_runtime::base::error::{Error, Result};

use super::{interval::Interval, smooth::Smooth, taylor::Taylor};
use crate::formula::{Formula, Operator, Step};

/// `None` stands for "may be undefined somewhere in the box", here and below.
type Enclosure = fn(&Taylor, &Taylor) -> Option<Taylor>;

fn rule_for(name: &str) -> Option<Enclosure> {
    Some(match name {
        "exp" => |x, _| x.apply(Smooth::Exp),
        "expm1" => |x, _| x.apply(Smooth::Expm1),
        "log" | "ln" => |x, _| x.apply(Smooth::Log),
        "log1p" => |x, _| x.apply(Smooth::Log1p),
        "log2" => |x, _| logarithm(x, 2.0),
        "log10" => |x, _| logarithm(x, 10.0),
        "sqrt" => |x, _| sqrt(x),
        "cbrt" => |x, _| cbrt(x),
        "abs" => |x, _| Some(abs(x)),
        "sign" => |x, _| Some(sign(x)),
        "sin" => |x, _| x.apply(Smooth::Sin),
        "cos" => |x, _| x.apply(Smooth::Cos),
        "tan" => |x, _| x.apply(Smooth::Tan),
        "asin" => |x, _| x.apply(Smooth::Asin),
        "acos" => |x, _| x.apply(Smooth::Acos),
        "atan" => |x, _| x.apply(Smooth::Atan),
        "sinh" => |x, _| x.apply(Smooth::Sinh),
        "cosh" => |x, _| x.apply(Smooth::Cosh),
        "tanh" => |x, _| x.apply(Smooth::Tanh),
        "asinh" => |x, _| x.apply(Smooth::Asinh),
        "acosh" => |x, _| x.apply(Smooth::Acosh),
        "atanh" => |x, _| x.apply(Smooth::Atanh),
        "erf" => |x, _| x.apply(Smooth::Erf),
        "erfc" => |x, _| x.apply(Smooth::Erfc),
        "gamma" => |x, _| gamma(x),
        "lgamma" => |x, _| x.apply(Smooth::Lgamma),
        "j0" => |x, _| x.apply(Smooth::Bessel(0)),
        "j1" => |x, _| x.apply(Smooth::Bessel(1)),
        "sinc" => |x, _| sinc(x),
        "sigmoid" => |x, _| x.apply(Smooth::Sigmoid),
        "atan2" => atan2,
        "chebyshev" => chebyshev,
        "hypot" => |x, y| sqrt(&(&x.square() + &y.square())),
        "min" => |x, y| Some(-&max(&-x, &-y)),
        "max" => |x, y| Some(max(x, y)),
        _ => return None,
    })
}

/// Refuses a formula that calls a function with no rule.
pub(super) fn check(formula: &Formula) -> Result<()> {
    formula.steps().iter().try_for_each(|step| match step {
        Step::Call(function, _) if rule_for(function.name).is_none() => Err(Error::argument(
            format!("the function `{}` is unsupported in proofs", function.name),
        )),
        Step::Select(_) => Err(Error::argument("the function `where` is unsupported in proofs")),
        _ => Ok(()),
    })
}

/// Each output of `formula`.
pub(super) fn enclose(formula: &Formula, inputs: &[Taylor]) -> Option<Vec<Taylor>> {
    let mut values: Vec<Taylor> = Vec::with_capacity(formula.steps().len());
    for &step in formula.steps() {
        values.push(match step {
            Step::Input(axis) => inputs[axis].clone(),
            Step::Constant(value, side) => match side {
                Ordering::Less => Interval::new(value.next_down(), value).into(),
                Ordering::Equal => value.into(),
                Ordering::Greater => Interval::new(value, value.next_up()).into(),
            },
            Step::Negate(x) => -&values[x],
            Step::Binary(operator, [x, y]) => match operator {
                Operator::Add => &values[x] + &values[y],
                Operator::Subtract => &values[x] - &values[y],
                Operator::Multiply if x == y => values[x].square(),
                Operator::Multiply => &values[x] * &values[y],
                Operator::Divide => values[x].over(&values[y])?,
                Operator::Power => power(&values[x], &values[y])?,
            },
            Step::Call(function, [x, y]) => rule_for(function.name)?(&values[x], &values[y])?,
            Step::Select(_) => return None,
        });
    }
    Some(formula.output_steps().iter().map(|&step| values[step].clone()).collect())
}

/// The magnitude of `x`, if it is one whole number.
fn whole_size(x: &Taylor) -> Option<u32> {
    let range = x.range();
    let size = range.most() as u32;
    (range.is_point() && f64::from(size) == range.most()).then_some(size)
}

/// The binary digits of `n`, from the highest down.
fn digits(n: u32) -> impl Iterator<Item = bool> {
    (0..u32::BITS - n.leading_zeros()).rev().map(move |place| n >> place & 1 == 1)
}

fn power(base: &Taylor, exponent: &Taylor) -> Option<Taylor> {
    if let Some(count) = whole_size(exponent) {
        let is_inverse = exponent.range().low < 0.0;
        let base = if is_inverse { base.apply(Smooth::Reciprocal)? } else { base.clone() };
        let first = if count == 0 { 1.0.into() } else { base.clone() };
        let raise =
            |power: Taylor, is_odd| if is_odd { &power.square() * &base } else { power.square() };
        return Some(digits(count).skip(1).fold(first, raise));
    }
    if exponent.is_flat() || base.range().low <= 0.0 {
        return base.apply(Smooth::Power(exponent.range()));
    }
    (exponent * &base.apply(Smooth::Log)?).apply(Smooth::Exp)
}

fn sqrt(x: &Taylor) -> Option<Taylor> {
    x.apply(Smooth::Power(Interval::point(0.5)))
}

fn cbrt(x: &Taylor) -> Option<Taylor> {
    let (root, range) = (Smooth::Power(Interval::ONE / 3.0), x.range());
    if range.low >= 0.0 {
        x.apply(root)
    } else if range.high <= 0.0 {
        Some(-&(-x).apply(root)?)
    } else {
        Some(Interval::within(root.image(range.abs())?.high).into())
    }
}

fn logarithm(x: &Taylor, base: f64) -> Option<Taylor> {
    x.apply(Smooth::Log)?.over(&Taylor::from(base).apply(Smooth::Log)?)
}

fn abs(x: &Taylor) -> Taylor {
    match x.range() {
        range if range.low >= 0.0 => x.clone(),
        range if range.high <= 0.0 => -x,
        range => range.abs().into(),
    }
}

fn sign(x: &Taylor) -> Taylor {
    let of = |end: f64| if end == 0.0 { 0.0 } else { end.signum() };
    Interval::new(of(x.range().low), of(x.range().high)).into()
}

fn max(x: &Taylor, y: &Taylor) -> Taylor {
    let (lead, a, b) = ((x - y).range(), x.range(), y.range());
    let larger = if lead.low >= 0.0 {
        x.clone()
    } else if lead.high <= 0.0 {
        y.clone()
    } else if lead.high < -lead.low {
        y.shifted(Interval::new(0.0, lead.high))
    } else {
        x.shifted(Interval::new(0.0, -lead.low))
    };
    larger.within(Interval::new(a.low.max(b.low), a.high.max(b.high)))
}

fn gamma(x: &Taylor) -> Option<Taylor> {
    let size = x.apply(Smooth::Lgamma)?.apply(Smooth::Exp)?;
    // The range holds no pole, so one end tells the sign.
    let low = x.range().low;
    Some(if low < 0.0 && low.floor() % 2.0 != 0.0 { -&size } else { size })
}

fn sinc(x: &Taylor) -> Option<Taylor> {
    /// With an angle up to 2, the next term is below 1e-20.
    const TERMS: u32 = 13;
    let angle = x.scaled(Interval::PI);
    let value = if angle.range().most() <= 2.0 {
        // sin(a)/a = 1 − a²/(2·3)·(1 − a²/(4·5)·(1 − …)), where every bracket lies in [0, 1].
        let square = angle.square();
        (1..=TERMS).rev().fold(Interval::new(0.0, 1.0).into(), |inner: Taylor, k| {
            (&square * &inner).scaled(-Interval::ONE / f64::from(2 * k * (2 * k + 1))).shifted(1.0)
        })
    } else {
        angle.apply(Smooth::Sin)?.over(&angle).unwrap_or(Interval::ALL.into())
    };
    Some(value.within(Interval::within(1.0)))
}

fn atan2(y: &Taylor, x: &Taylor) -> Option<Taylor> {
    let (across, along) = (y.range(), x.range());
    if across.least() > along.least() {
        let right_angle = Interval::PI * 0.5f64.copysign(across.low);
        Some((-&x.over(y)?.apply(Smooth::Atan)?).shifted(right_angle))
    } else if along.low > 0.0 {
        y.over(x)?.apply(Smooth::Atan)
    } else if along.high < 0.0 && (across.low >= 0.0 || across.high < 0.0) {
        let half_turn = if across.low >= 0.0 { Interval::PI } else { -Interval::PI };
        Some(y.over(x)?.apply(Smooth::Atan)?.shifted(half_turn))
    } else {
        Some(Interval::within(Interval::PI.high).into())
    }
}

/// By T_2k = 2·T_k² − 1 and T_(2k+1) = 2·T_k·T_(k+1) − x.
fn chebyshev(degree: &Taylor, x: &Taylor) -> Option<Taylor> {
    let limits = if x.range().most() <= 1.0 { Interval::within(1.0) } else { Interval::ALL };
    let double = |t: &Taylor| t.square().scaled(2.0).shifted(-1.0).within(limits);
    let step = |(t, next): (Taylor, Taylor), is_odd| {
        let between = (&(&t * &next).scaled(2.0) - x).within(limits);
        if is_odd { (between, double(&next)) } else { (double(&t), between) }
    };
    Some(digits(whole_size(degree)?).fold((1.0.into(), x.clone()), step).0)
}
