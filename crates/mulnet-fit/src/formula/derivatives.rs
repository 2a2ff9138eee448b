//! The first and second derivatives of a formula, by the chain rule.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, LN_10};

use super::{
    DISTURBANCE, Formula, Operator, Step, disturb_row,
    functions::{Arity, Builtin},
};

/// The derivatives of a step by its two operands a and b: by a, b, aa, ab and bb.
type Partials = [f64; 5];

/// Those of a function that has no closed form here, by central differences of the sixth order. Their
/// error is about 1e-12 in the first derivatives and 1e-9 in the second.
fn differenced(
    body: impl Fn(f64, f64) -> f64,
    [a, b]: [f64; 2],
    steps: [f64; 2],
    varies: [bool; 2],
) -> Partials {
    let slope = |f: &dyn Fn(f64) -> f64, x: f64, h: f64| {
        let odd = |k: f64| f(x + k * h) - f(x - k * h);
        (45.0 * odd(1.0) - 9.0 * odd(2.0) + odd(3.0)) / (60.0 * h)
    };
    let by_a = |a: f64, b: f64| if varies[0] { slope(&|a| body(a, b), a, steps[0]) } else { 0.0 };
    let by_b = |a: f64, b: f64| if varies[1] { slope(&|b| body(a, b), b, steps[1]) } else { 0.0 };
    let (aa, bb) = (slope(&|a| by_a(a, b), a, steps[0]), slope(&|b| by_b(a, b), b, steps[1]));
    let ab = if varies == [true; 2] { slope(&|b| by_a(a, b), b, steps[1]) } else { 0.0 };
    [by_a(a, b), by_b(a, b), aa, ab, bb]
}

/// The step of those differences, as a share of the distance over which a function changes.
const STEP: f64 = 4e-3;

fn of_one(name: &str, body: fn(f64) -> f64, x: f64, y: f64) -> [f64; 2] {
    let logarithm = |x: f64, base: f64| [(x * base).recip(), -(x * x * base).recip()];
    // For a slope of sign/√inner, where inner is 1 + bend·x² or x² − 1.
    let arc = |sign: f64, inner: f64, bend: f64| {
        [sign / inner.sqrt(), -sign * bend * x / (inner * inner.sqrt())]
    };
    let bell = FRAC_2_SQRT_PI * (-x * x).exp();
    match name {
        "exp" => [y, y],
        "expm1" => [x.exp(); 2],
        "log" | "ln" => logarithm(x, 1.0),
        "log1p" => logarithm(1.0 + x, 1.0),
        "log2" => logarithm(x, LN_2),
        "log10" => logarithm(x, LN_10),
        "sqrt" => [0.5 / y, -0.25 / (x * y)],
        "cbrt" => [(3.0 * y * y).recip(), -2.0 / (9.0 * x * y * y)],
        "abs" => [x.signum(), 0.0],
        "sign" => [0.0; 2],
        "sin" => [x.cos(), -y],
        "cos" => [-x.sin(), -y],
        "tan" => [1.0 + y * y, 2.0 * y * (1.0 + y * y)],
        "asin" => arc(1.0, (1.0 - x) * (1.0 + x), -1.0),
        "acos" => arc(-1.0, (1.0 - x) * (1.0 + x), -1.0),
        "asinh" => arc(1.0, 1.0 + x * x, 1.0),
        "acosh" => arc(1.0, (x - 1.0) * (x + 1.0), 1.0),
        "atan" => [(1.0 + x * x).recip(), -2.0 * x / (1.0 + x * x).powi(2)],
        "atanh" => [(1.0 - x * x).recip(), 2.0 * x / (1.0 - x * x).powi(2)],
        "sinh" => [x.cosh(), y],
        "cosh" => [x.sinh(), y],
        "tanh" => [x.cosh().powi(-2), -2.0 * y * x.cosh().powi(-2)],
        "erf" => [bell, -2.0 * x * bell],
        "erfc" => [-bell, 2.0 * x * bell],
        "sigmoid" => [y * body(-x), y * body(-x) * (body(-x) - y)],
        "j0" => [-libm::j1(x), (libm::jn(2, x) - y) / 2.0],
        "j1" => [(libm::j0(x) - libm::jn(2, x)) / 2.0, (libm::jn(3, x) - 3.0 * y) / 4.0],
        _ => {
            // The gamma function has poles at the whole numbers up to 0.
            let to_a_pole = if x > 0.0 { x } else { (x - x.round()).abs() };
            let reach = if name.ends_with("gamma") { to_a_pole.min(1.0) } else { 1.0 };
            let [slope, _, curvature, ..] =
                differenced(|x, _| body(x), [x, 0.0], [STEP * reach, 1.0], [true, false]);
            [slope, curvature]
        }
    }
}

fn of_call(function: &Builtin, [a, b]: [f64; 2], varies: [bool; 2]) -> (f64, Partials) {
    let body = match function.body {
        Arity::One(body) => {
            let [slope, curvature] = of_one(function.name, body, a, body(a));
            return (body(a), [slope, 0.0, curvature, 0.0, 0.0]);
        }
        Arity::Two(body) | Arity::Fold(body) => body,
    };
    let (y, norm) = (body(a, b), a * a + b * b);
    let partials = match function.name {
        "atan2" => [
            b / norm,
            -a / norm,
            -2.0 * a * b / (norm * norm),
            (a * a - b * b) / (norm * norm),
            2.0 * a * b / (norm * norm),
        ],
        "hypot" => [a / y, b / y, b * b / (norm * y), -a * b / (norm * y), a * a / (norm * y)],
        "min" | "max" => [f64::from(y == a), f64::from(y != a), 0.0, 0.0, 0.0],
        "jv" => differenced(
            body,
            [a, b],
            [STEP, STEP * if a.fract() == 0.0 && !varies[0] { 1.0 } else { b.abs().min(1.0) }],
            varies,
        ),
        "chebyshev" => {
            differenced(body, [a, b], [STEP, STEP / (a * a).max(1.0)], [false, varies[1]])
        }
        _ => [0.0; 5],
    };
    (y, partials)
}

fn of_operator(operator: Operator, [a, b]: [f64; 2]) -> (f64, Partials) {
    match operator {
        Operator::Add => (a + b, [1.0, 1.0, 0.0, 0.0, 0.0]),
        Operator::Subtract => (a - b, [1.0, -1.0, 0.0, 0.0, 0.0]),
        Operator::Multiply => (a * b, [b, a, 0.0, 1.0, 0.0]),
        Operator::Divide => {
            (a / b, [b.recip(), -a / b / b, 0.0, -(b * b).recip(), 2.0 * a / b / b / b])
        }
        Operator::Power => {
            let (y, lower, log) = (a.powf(b), a.powf(b - 1.0), a.ln());
            let aa = times(b * (b - 1.0), a.powf(b - 2.0));
            (
                y,
                [
                    times(b, lower),
                    times(y, log),
                    aa,
                    times(lower, 1.0 + b * log),
                    times(y, log * log),
                ],
            )
        }
    }
}

/// A factor of exactly 0 stands for a term that is absent, whatever the other is.
fn times(factor: f64, other: f64) -> f64 {
    if factor == 0.0 { 0.0 } else { factor * other }
}

impl Formula {
    /// The derivatives of this `order`, 1 or 2, at `points`: by point, by output, and then by each input in turn.
    /// With them comes an estimate of the rounding of each.
    pub fn derivatives(&self, points: &[f64], order: usize) -> [Vec<f64>; 2] {
        let mut jets = Vec::new();
        let [exact, disturbed] = [false, true].map(|disturb| {
            let mut all = Vec::new();
            points
                .chunks(self.inputs)
                .for_each(|point| self.differentiate(point, (order, disturb), &mut jets, &mut all));
            all
        });
        let rounding = exact
            .iter()
            .zip(disturbed)
            .map(|(a, b)| (a - b).abs() * (f64::EPSILON / DISTURBANCE))
            .collect();
        [exact, rounding]
    }

    /// Each step's jet is its value, its gradient, and for the second order its Hessian.
    fn differentiate(
        &self,
        point: &[f64],
        (order, disturb): (usize, bool),
        jets: &mut Vec<f64>,
        results: &mut Vec<f64>,
    ) {
        let count = self.inputs;
        let width = 1 + count + if order == 2 { count * count } else { 0 };
        jets.clear();
        jets.resize(self.steps.len() * width, 0.0);
        for (index, &step) in self.steps.iter().enumerate() {
            let (earlier, rest) = jets.split_at_mut(index * width);
            let (jet, own) = (|step: usize| &earlier[step * width..][..width], &mut rest[..width]);
            let values = |operands: [usize; 2]| operands.map(|step| jet(step)[0]);
            let varies = |step: usize| jet(step)[1..].iter().any(|&slope| slope != 0.0);
            let (operands, (value, [by_a, by_b, aa, ab, bb])) = match step {
                Step::Input(axis) => {
                    (own[0], own[1 + axis]) = (point[axis], 1.0);
                    continue;
                }
                Step::Constant(value, _) => {
                    own[0] = value;
                    continue;
                }
                Step::Select([test, yes, no]) => {
                    own.copy_from_slice(jet(if jet(test)[0] != 0.0 { yes } else { no }));
                    continue;
                }
                Step::Negate(x) => ([x, x], (-jet(x)[0], [-1.0, 0.0, 0.0, 0.0, 0.0])),
                Step::Binary(operator, operands) => {
                    (operands, of_operator(operator, values(operands)))
                }
                Step::Call(function, operands) => {
                    (operands, of_call(function, values(operands), operands.map(varies)))
                }
            };
            let [a, b] = operands.map(jet);
            own[0] = value;
            (1..width).for_each(|at| own[at] = times(a[at], by_a) + times(b[at], by_b));
            for i in (1..=count).filter(|&i| order == 2 && (a[i] != 0.0 || b[i] != 0.0)) {
                for j in 1..=count {
                    own[i * count + j] += times(a[i] * a[j], aa)
                        + times(a[i] * b[j] + b[i] * a[j], ab)
                        + times(b[i] * b[j], bb);
                }
            }
            if disturb && operands.into_iter().any(varies) {
                // The value and the derivatives round apart.
                let (value, derivatives) = own.split_at_mut(1);
                disturb_row(value, index);
                disturb_row(derivatives, index + 1);
            }
        }
        let wanted = if order == 2 { 1 + count..width } else { 1..width };
        self.outputs.iter().for_each(|step| results.extend(&jets[step * width..][wanted.clone()]));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formula::functions::FUNCTIONS;

    #[test]
    fn every_function_agrees_with_differences_of_its_values() {
        let calls = FUNCTIONS.iter().map(|function| match (function.name, function.body) {
            ("acosh", _) => "acosh(1 + x*y)".into(),
            ("chebyshev", _) => "chebyshev(5, x*y)".into(),
            (name, Arity::One(_)) => format!("{name}(x*y)"),
            (name, _) => format!("{name}(x + 2*y, x*y)"),
        });
        for text in calls.chain(["x^y/(x - y)".into(), "where(x < y, -x^3, y)".into()]) {
            let formula = Formula::parse(&text, &["x".into(), "y".into()]).unwrap();
            let [x, y, xx, xy, yy] = differenced(
                |x, y| formula.evaluate(&[x, y], 1)[0],
                [0.4, 0.9],
                [3e-3; 2],
                [true; 2],
            );
            let found =
                [1, 2].map(|order| formula.derivatives(&[0.4, 0.9], order)[0].clone()).concat();
            for (found, expected) in found.into_iter().zip([x, y, xx, xy, xy, yy]) {
                assert!(
                    (found - expected).abs() < 1e-7 * (1.0 + expected.abs()),
                    "{text}: {found}, {expected}"
                );
            }
        }
    }
}
