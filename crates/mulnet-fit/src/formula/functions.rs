//! The functions of the formula language.

use std::f64::consts::PI;

#[derive(Debug)]
pub struct Builtin {
    pub name: &'static str,
    pub body: Arity,
    /// The time of one call, in units of about a nanosecond. Budgets count these and not seconds.
    pub cost: u32,
}

#[derive(Clone, Copy, Debug)]
pub enum Arity {
    One(fn(f64) -> f64),
    Two(fn(f64, f64) -> f64),
    /// Takes two arguments or more, from left to right.
    Fold(fn(f64, f64) -> f64),
}

pub(super) fn find(name: &str) -> Option<&'static Builtin> {
    FUNCTIONS.iter().find(|function| function.name == name)
}

/// Any function or logical operator that the code itself names.
pub(super) fn named(name: &str) -> &'static Builtin {
    FUNCTIONS.iter().chain(&LOGIC).find(|function| function.name == name).expect("it is listed")
}

const fn one(name: &'static str, body: fn(f64) -> f64, cost: u32) -> Builtin {
    Builtin { name, body: Arity::One(body), cost }
}

pub(super) static FUNCTIONS: &[Builtin] = &[
    one("exp", f64::exp, 10),
    one("expm1", f64::exp_m1, 15),
    one("log", f64::ln, 10),
    one("ln", f64::ln, 10),
    one("log1p", f64::ln_1p, 15),
    one("log2", f64::log2, 10),
    one("log10", f64::log10, 15),
    one("sqrt", f64::sqrt, 3),
    one("cbrt", f64::cbrt, 25),
    one("abs", f64::abs, 2),
    one("sign", |x| if x == 0.0 { 0.0 } else { x.signum() }, 2),
    one("sin", f64::sin, 25),
    one("cos", f64::cos, 25),
    one("tan", f64::tan, 30),
    one("asin", f64::asin, 20),
    one("acos", f64::acos, 20),
    one("atan", f64::atan, 20),
    one("sinh", f64::sinh, 25),
    one("cosh", f64::cosh, 20),
    one("tanh", f64::tanh, 25),
    // The standard library's versions of these three lose digits.
    one("asinh", libm::asinh, 30),
    one("acosh", libm::acosh, 30),
    one("atanh", libm::atanh, 30),
    one("erf", libm::erf, 30),
    one("erfc", libm::erfc, 30),
    one("gamma", libm::tgamma, 100),
    one("lgamma", libm::lgamma, 40),
    one("j0", libm::j0, 80),
    one("j1", libm::j1, 80),
    one("sinc", |x| if x == 0.0 { 1.0 } else { (PI * x).sin() / (PI * x) }, 30),
    one("sigmoid", |x| 1.0 / (1.0 + (-x).exp()), 12),
    Builtin { name: "atan2", body: Arity::Two(f64::atan2), cost: 30 },
    Builtin { name: "jv", body: Arity::Two(xsf::bessel_j), cost: 2000 },
    Builtin { name: "chebyshev", body: Arity::Two(chebyshev), cost: 60 },
    Builtin { name: "hypot", body: Arity::Fold(f64::hypot), cost: 15 },
    // `f64::min` and `f64::max` would hide a NaN.
    Builtin {
        name: "min",
        body: Arity::Fold(|a, b| if a < b || a.is_nan() { a } else { b }),
        cost: 2,
    },
    Builtin {
        name: "max",
        body: Arity::Fold(|a, b| if a > b || a.is_nan() { a } else { b }),
        cost: 2,
    },
];

/// The operators that give 1 for true and 0 for false. A NaN stays, unless the first operand of `and` or
/// `or` has decided already.
pub(super) static LOGIC: [Builtin; 6] = [
    two("<", |a, b| truth(a < b, a, b)),
    two("<=", |a, b| truth(a <= b, a, b)),
    two(">", |a, b| truth(a > b, a, b)),
    two(">=", |a, b| truth(a >= b, a, b)),
    two("and", |a, b| if a == 0.0 { 0.0 } else { truth(b != 0.0, a, b) }),
    two("or", |a, b| if a.abs() > 0.0 { 1.0 } else { truth(b != 0.0, a, b) }),
];

const fn two(name: &'static str, body: fn(f64, f64) -> f64) -> Builtin {
    Builtin { name, body: Arity::Two(body), cost: 2 }
}

fn truth(holds: bool, a: f64, b: f64) -> f64 {
    if a.is_nan() || b.is_nan() { f64::NAN } else { f64::from(holds) }
}

/// T_n(x) for a whole number n, and NaN for any other.
fn chebyshev(n: f64, x: f64) -> f64 {
    let parity = if x < 0.0 && n % 2.0 != 0.0 { -1.0 } else { 1.0 };
    if n.fract() != 0.0 {
        f64::NAN
    } else if x.abs() <= 1.0 {
        parity * (n * x.abs().acos()).cos()
    } else {
        parity * (n * libm::acosh(x.abs())).cosh()
    }
}
