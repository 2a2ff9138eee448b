//! A formula of one input, continued from a real interval into the complex plane.

use std::f64::consts::{LN_2, LN_10, PI};

use num_complex::Complex64 as Complex;

use super::{Formula, Operator, Step};

/// `abs`, `sign`, `cbrt`, `min`, `max` and comparisons each have two analytic branches. This keeps to the one
/// that each takes on the interval.
pub struct Continuation<'a> {
    formula: &'a Formula,
    /// For each such step, whether its argument is negative, or below its second argument.
    is_below: Vec<Option<bool>>,
    results: Vec<Complex>,
}

const NAN: Complex = Complex::new(f64::NAN, f64::NAN);

impl Formula {
    /// The continuation from the interval that `points` fill, or the name of a function that
    /// changes its branch there.
    pub fn continuation(&self, points: &[f64]) -> Result<Continuation<'_>, &'static str> {
        let is_below = vec![None; self.steps.len()];
        let mut continuation = Continuation { formula: self, is_below, results: Vec::new() };
        let mut reals = Vec::new();
        self.run(points, &mut vec![0.0; points.len() * self.outputs()], false, &mut reals);
        let row = |step: usize| &reals[step * points.len()..][..points.len()];
        for (step, is_below) in self.steps.iter().zip(&mut continuation.is_below) {
            let Step::Call(function, [a, b]) = *step else { continue };
            let gaps: Vec<f64> = match function.name {
                "abs" | "sign" | "cbrt" => row(a).to_vec(),
                "min" | "max" | "<" | "<=" | ">" | ">=" => {
                    row(a).iter().zip(row(b)).map(|(a, b)| a - b).collect()
                }
                _ => continue,
            };
            *is_below = match (gaps.iter().any(|&gap| gap < 0.0), gaps.iter().any(|&gap| gap > 0.0))
            {
                (true, true) => return Err(function.name),
                (false, false) => None,
                (below, _) => Some(below),
            };
        }
        Ok(continuation)
    }
}

impl Continuation<'_> {
    /// The first output at `z`.
    pub fn at(&mut self, z: Complex) -> Complex {
        self.results.clear();
        for (step, &is_below) in self.formula.steps.iter().zip(&self.is_below) {
            let of = |step: usize| self.results[step];
            let result = match *step {
                Step::Input(_) => z,
                Step::Constant(value, _) => value.into(),
                Step::Negate(x) => -of(x),
                Step::Binary(Operator::Add, [x, y]) => of(x) + of(y),
                Step::Binary(Operator::Subtract, [x, y]) => of(x) - of(y),
                Step::Binary(Operator::Multiply, [x, y]) => of(x) * of(y),
                Step::Binary(Operator::Divide, [x, y]) => divide(of(x), of(y)),
                Step::Binary(Operator::Power, [x, y]) => power(of(x), of(y)),
                Step::Call(function, [x, y]) => call(function.name, of(x), of(y), is_below),
                Step::Select([test, yes, no]) => of(if of(test) != 0.0.into() { yes } else { no }),
            };
            self.results.push(result);
        }
        self.results[self.formula.outputs[0]]
    }
}

/// As with real numbers, a divisor that has overflowed gives 0.
fn divide(a: Complex, b: Complex) -> Complex {
    if b.is_infinite() && a.is_finite() { 0.0.into() } else { a.fdiv(b) }
}

fn power(base: Complex, exponent: Complex) -> Complex {
    let is_whole = exponent.im == 0.0 && exponent.re.fract() == 0.0 && exponent.re.abs() < 1e9;
    if is_whole { base.powi(exponent.re as i32) } else { base.powc(exponent) }
}

/// The textbook formula overflows far from the imaginary axis, where tanh is ±1 to the last digit.
fn tanh(z: Complex) -> Complex {
    if z.re.abs() > 20.0 { z.re.signum().into() } else { z.tanh() }
}

fn call(name: &str, z: Complex, second: Complex, is_below: Option<bool>) -> Complex {
    let sign = is_below.map_or(0.0, |is_below| if is_below { -1.0 } else { 1.0 });
    let hypot = || (z * z + second * second).sqrt();
    match name {
        "exp" => z.exp(),
        "expm1" if z.norm() < 1.0 => 2.0 * (z / 2.0).sinh() * (z / 2.0).exp(),
        "expm1" => z.exp() - 1.0,
        "log" | "ln" => z.ln(),
        // The real part is ½·ln|1 + z|², with the 1 taken out.
        "log1p" => Complex::new((2.0 * z.re + z.norm_sqr()).ln_1p() / 2.0, (z + 1.0).arg()),
        "log2" => z.ln() / LN_2,
        "log10" => z.ln() / LN_10,
        "sqrt" => z.sqrt(),
        "cbrt" => sign * (sign * z).cbrt(),
        "abs" => sign * z,
        "sign" => sign.into(),
        "sin" => z.sin(),
        "cos" => z.cos(),
        "tan" => -Complex::I * tanh(Complex::I * z),
        "asin" => z.asin(),
        "acos" => z.acos(),
        "atan" => z.atan(),
        "sinh" => z.sinh(),
        "cosh" => z.cosh(),
        "tanh" => tanh(z),
        // It is odd, and its logarithm cancels on the left.
        "asinh" => z.re.signum() * (z.re.signum() * z).asinh(),
        "acosh" => z.acosh(),
        "atanh" => z.atanh(),
        "erf" => xsf::erf(z),
        "erfc" => xsf::erfc(z),
        "gamma" => xsf::gamma(z),
        // Left of zero, the real function is the logarithm of |Γ|.
        "lgamma" if z.re < 0.0 => (xsf::gamma(z) * libm::tgamma(z.re).signum()).ln(),
        "lgamma" => xsf::loggamma(z),
        "j0" => xsf::bessel_j(0.0, z),
        "j1" => xsf::bessel_j(1.0, z),
        "jv" if z.im == 0.0 => xsf::bessel_j(z.re, second),
        "sinc" if z == 0.0.into() => 1.0.into(),
        "sinc" => divide((PI * z).sin(), PI * z),
        "sigmoid" => divide(1.0.into(), 1.0 + (-z).exp()),
        "atan2" => -Complex::I * divide(second + Complex::I * z, hypot()).ln(),
        "hypot" => hypot(),
        "chebyshev" => (z * second.acosh()).cosh(),
        "min" | "max" if (sign < 0.0) == (name == "min") => z,
        "min" | "max" => second,
        "<" | "<=" | ">" | ">=" if sign == 0.0 => f64::from(name.ends_with('=')).into(),
        "<" | "<=" | ">" | ">=" => f64::from((sign < 0.0) == name.starts_with('<')).into(),
        "and" => f64::from(z.re != 0.0 && second.re != 0.0).into(),
        "or" => f64::from(z.re != 0.0 || second.re != 0.0).into(),
        _ => NAN,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formula::functions::{Arity, FUNCTIONS};

    /// A tiny imaginary step gives the derivative, if the continuation is the analytic one.
    #[test]
    fn every_function_continues_its_real_values_and_slope() {
        for function in FUNCTIONS {
            let text = match function.body {
                Arity::One(_) => format!("{}(x)", function.name),
                _ => format!("{}(3, x)", function.name),
            };
            let formula = Formula::parse(&text, &["x".into()]).unwrap();
            for x in [-1.7, -0.4, 0.6, 3.4] {
                let [left, value, right] = formula.evaluate(&[x - 1e-5, x, x + 1e-5], 1)[..] else {
                    unreachable!()
                };
                if value.is_finite() {
                    let found = formula.continuation(&[x]).unwrap().at(Complex::new(x, 1e-6));
                    assert!((found.re - value).abs() < 1e-9, "{text} at {x}: {found}");
                    let slope = (right - left) / 2e-5;
                    assert!((found.im / 1e-6 - slope).abs() < 1e-6, "{text} at {x}: {found}");
                }
            }
        }
    }
}
