//! The formula language: parsed once into a list of steps, then evaluated in batches.
//!
//! It uses no other folder of this crate.

mod complex;
mod derivatives;
mod functions;
mod parse;
mod steps;
mod switches;
#[cfg(test)]
mod tests;
mod tokens;

use mulnet_runtime::base::{
    error::{Error, ErrorKind, Result},
    parallel,
};

use self::functions::Arity;
pub use self::{
    complex::Continuation,
    steps::{Operator, Step},
};

#[derive(Clone, Debug)]
pub struct Formula {
    inputs: usize,
    steps: Vec<Step>,
    outputs: Vec<usize>,
}

/// The value of a formula without inputs, such as `2*pi`.
///
/// ```
/// # use mulnet_fit::formula::constant;
/// assert_eq!(constant("2^3^2")?, 512.0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn constant(formula: &str) -> Result<f64> {
    let parsed = Formula::parse(formula, &[])?;
    let mut value = [0.0];
    if parsed.outputs() > 1 {
        let message = format!("`{formula}` is several numbers; write decimals with a point");
        return Err(Error::new(ErrorKind::Formula, message));
    }
    parsed.run(&[], &mut value, false, &mut Vec::new());
    Ok(value[0])
}

/// Whether `text` is a formula that depends on some of the inputs `names`.
pub fn reads_inputs(text: &str, names: &[impl AsRef<str>]) -> bool {
    let names: Vec<String> = names.iter().map(|name| name.as_ref().into()).collect();
    constant(text).is_err()
        && Formula::parse(text, &names).is_ok_and(|formula| !formula.inputs_read().is_empty())
}

/// Points that go through the steps together.
const CHUNK: usize = 128;
/// The relative disturbance that stands in for a rounding error: far above real rounding, so that it
/// is not itself rounded away, yet small enough to act linearly.
const DISTURBANCE: f64 = 256.0 * f64::EPSILON;

impl Formula {
    pub fn parse(text: &str, inputs: &[String]) -> Result<Self> {
        let (steps, outputs) = parse::parse(text, inputs)?;
        Ok(Self { inputs: inputs.len(), steps, outputs })
    }

    pub fn outputs(&self) -> usize {
        self.outputs.len()
    }

    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// The step that gives each output.
    pub fn output_steps(&self) -> &[usize] {
        &self.outputs
    }

    /// The work of one point, in units of about a nanosecond.
    pub fn cost(&self) -> usize {
        let cost = |step: &Step| match step {
            Step::Call(function, _) => function.cost as usize,
            Step::Binary(Operator::Power, _) => 20,
            _ => 1,
        };
        self.steps.iter().map(cost).sum()
    }

    /// Whether it divides by something other than a plain number, and so may have a 0/0.
    pub fn divides(&self) -> bool {
        self.steps.iter().any(|step| match *step {
            Step::Binary(Operator::Divide, [_, divisor]) => {
                !matches!(self.steps[divisor], Step::Constant(..))
            }
            Step::Binary(Operator::Power, [_, exponent]) => {
                !matches!(self.steps[exponent], Step::Constant(..))
            }
            _ => false,
        })
    }

    /// The outputs at `points`, both row by row.
    pub fn evaluate(&self, points: &[f64], threads: usize) -> Vec<f64> {
        self.run_in_parallel(points, false, threads)
    }

    /// The rough size of the rounding error in each of `values`, which are the outputs at `points`.
    ///
    /// It is found by disturbing every step and watching the outputs move.
    pub fn rounding(&self, points: &[f64], values: &[f64], threads: usize) -> Vec<f64> {
        let disturbed = self.run_in_parallel(points, true, threads);
        let moves =
            disturbed.iter().zip(values).map(|(disturbed, value)| (disturbed - value).abs());
        moves.map(|distance| distance * (f64::EPSILON / DISTURBANCE)).collect()
    }

    /// Whether an infinite `output` at `point` is an accident of rounding, and not the exact value.
    pub fn is_rounded_to_infinity(&self, point: &[f64], output: usize) -> bool {
        self.run_in_parallel(point, true, 1)[output].is_finite()
    }

    /// How many of `threads` share the work of so many `points`.
    pub fn threads_for(&self, points: usize, threads: usize) -> usize {
        parallel::threads_for(points.div_ceil(self.points_per_job()), threads)
    }

    /// About a millisecond of work.
    fn points_per_job(&self) -> usize {
        (1_000_000 / self.cost()).max(1).next_multiple_of(CHUNK)
    }

    fn run_in_parallel(&self, points: &[f64], disturb: bool, threads: usize) -> Vec<f64> {
        let mut values = vec![0.0; points.len() / self.inputs * self.outputs()];
        let per_job = self.points_per_job();
        let jobs =
            points.chunks(per_job * self.inputs).zip(values.chunks_mut(per_job * self.outputs()));
        parallel::for_each(threads, jobs, Vec::new, |scratch, (points, values)| {
            let chunks =
                points.chunks(CHUNK * self.inputs).zip(values.chunks_mut(CHUNK * self.outputs()));
            chunks.for_each(|(points, values)| self.run(points, values, disturb, scratch));
        });
        values
    }

    fn run(&self, points: &[f64], values: &mut [f64], disturb: bool, scratch: &mut Vec<f64>) {
        let count = values.len() / self.outputs();
        scratch.resize(self.steps.len() * count, 0.0);
        // Steps that do not depend on the point round alike everywhere, which is no noise.
        let mut varies = vec![false; self.steps.len()];
        for (index, &step) in self.steps.iter().enumerate() {
            let (earlier, rest) = scratch.split_at_mut(index * count);
            let (row, result) =
                (|step: usize| &earlier[step * count..][..count], &mut rest[..count]);
            match step {
                Step::Input(axis) => {
                    let column = points[axis..].iter().step_by(self.inputs);
                    result.iter_mut().zip(column).for_each(|(result, &x)| *result = x);
                }
                Step::Constant(value, _) => result.fill(value),
                Step::Negate(x) => combine(result, [row(x); 2], |x, _| -x),
                Step::Binary(operator, operands) => operator.apply(result, operands.map(row)),
                Step::Call(function, operands) => match function.body {
                    Arity::One(body) => combine(result, operands.map(row), |x, _| body(x)),
                    Arity::Two(body) | Arity::Fold(body) => {
                        combine(result, operands.map(row), body)
                    }
                },
                Step::Select(operands) => {
                    let [tests, yes, no] = operands.map(row);
                    for (at, (result, &test)) in result.iter_mut().zip(tests).enumerate() {
                        *result = if test.is_nan() {
                            test
                        } else if test != 0.0 {
                            yes[at]
                        } else {
                            no[at]
                        };
                    }
                }
            }
            varies[index] = match step {
                Step::Input(_) => true,
                Step::Constant(..) => false,
                Step::Negate(x) => varies[x],
                Step::Binary(_, [x, y]) | Step::Call(_, [x, y]) => varies[x] || varies[y],
                Step::Select(operands) => operands.iter().any(|&x| varies[x]),
            };
            if disturb && varies[index] && matches!(step, Step::Binary(..) | Step::Call(..)) {
                disturb_row(result, index);
            }
        }
        for (point, values) in values.chunks_mut(self.outputs()).enumerate() {
            for (value, step) in values.iter_mut().zip(&self.outputs) {
                *value = scratch[step * count + point];
            }
        }
    }
}

/// Steps get unrelated sizes and signs, so that their disturbances seldom cancel.
fn disturb_row(row: &mut [f64], step: usize) {
    let golden = (step as f64 * 0.618_033_988_749_895).fract();
    let factor = 1.0
        + DISTURBANCE
            * (0.5 + golden)
            * if step.count_ones().is_multiple_of(2) { 1.0 } else { -1.0 };
    row.iter_mut().for_each(|value| *value *= factor);
}

impl Operator {
    fn apply(self, result: &mut [f64], operands: [&[f64]; 2]) {
        match self {
            Self::Add => combine(result, operands, |x, y| x + y),
            Self::Subtract => combine(result, operands, |x, y| x - y),
            Self::Multiply => combine(result, operands, |x, y| x * y),
            Self::Divide => combine(result, operands, |x, y| x / y),
            Self::Power => {
                combine(result, operands, |x, y| if y == 2.0 { x * x } else { x.powf(y) })
            }
        }
    }
}

fn combine(result: &mut [f64], [left, right]: [&[f64]; 2], operation: impl Fn(f64, f64) -> f64) {
    for (result, (&x, &y)) in result.iter_mut().zip(left.iter().zip(right)) {
        *result = operation(x, y);
    }
}
