//! The Python of a pure network: `+`, `-` and `*` on the arguments, and nothing else.
//!
//! Results are large when they are arrays or ciphertexts, so a variable is used again as soon as its
//! value has been read for the last time.

use mulnet_runtime::{
    accuracy::precision::Precision,
    network::{Arithmetic, Operation},
};

use super::text::{fill, joined, number, section, wrapped};

pub(super) const TEMPLATE: &str = include_str!("templates/python.txt");
/// Up to here, statements can be read and ported to another library. Longer programs go in a table.
const MAX_OPERATIONS: usize = 5000;
/// An expression no longer than this is written into its only reader. Two then still fit in a line.
const MAX_INLINED: usize = 42;

pub(super) struct Code {
    /// The statements of the function. Without any, it calls `_evaluate`.
    pub body: Option<String>,
    /// What follows the function.
    pub support: String,
}

impl Code {
    pub fn through_tables(support: String) -> Self {
        Self { body: None, support: format!("\n\n{support}") }
    }
}

pub(super) fn code(program: &Arithmetic, parameters: &[String], precision: Precision) -> Code {
    if program.operations.len() > MAX_OPERATIONS {
        return Code::through_tables(table(program, precision));
    }
    Code { body: Some(statements(program, parameters, precision)), support: String::new() }
}

/// The variables, numbered after the inputs, and what they hold.
struct Variables {
    inputs: usize,
    /// By result: the reads that are still to come, and its variable.
    reads: Vec<usize>,
    variable: Vec<usize>,
    free: Vec<usize>,
    count: usize,
}

impl Variables {
    fn new(program: &Arithmetic) -> Self {
        let results = program.inputs + program.operations.len();
        let mut reads = vec![0; results];
        let operands = program.operations.iter().flat_map(|operation| operation.operands());
        operands.chain(program.outputs.iter().copied()).for_each(|result| reads[result] += 1);
        let (inputs, variable) = (program.inputs, (0..results).collect());
        Self { inputs, reads, variable, free: Vec::new(), count: inputs }
    }

    /// The variable for `result`, whose statement reads the variables of `operands`.
    fn assign(&mut self, result: usize, operands: impl IntoIterator<Item = usize>) -> usize {
        for operand in operands {
            self.reads[operand] -= 1;
            if self.reads[operand] == 0 && operand >= self.inputs {
                self.free.push(self.variable[operand]);
            }
        }
        self.variable[result] = self.free.pop().unwrap_or_else(|| {
            self.count += 1;
            self.count - 1
        });
        self.variable[result]
    }
}

fn table(program: &Arithmetic, precision: Precision) -> String {
    let mut variables = Variables::new(program);
    let steps = program.operations.iter().zip(program.inputs..).map(|(&operation, result)| {
        let slot = |result: usize| variables.variable[result];
        let step = match operation {
            Operation::Add(a, b) => format!("+:{}:{}", slot(a), slot(b)),
            Operation::Subtract(a, b) => format!("-:{}:{}", slot(a), slot(b)),
            Operation::Multiply(a, b) => format!("*:{}:{}", slot(a), slot(b)),
            Operation::Negate(a) => format!("~:{0}:{0}", slot(a)),
            Operation::Shift(a, c) => format!("+:{}:{}", slot(a), number(c, precision)),
            Operation::Scale(a, c) => format!("*:{}:{}", slot(a), number(c, precision)),
        };
        format!("{}:{step}", variables.assign(result, operation.operands()))
    });
    let steps = wrapped(steps, "");
    let outputs = joined(program.outputs.iter().map(|&result| variables.variable[result]));
    let spare = variables.count - program.inputs;
    fill(
        &section(TEMPLATE, "table"),
        &[("SPARE", &spare), ("OUTPUTS", &outputs), ("STEPS", &steps)],
    )
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Binding {
    Sum,
    Product,
    Atom,
}

#[derive(Clone)]
struct Expression {
    text: String,
    binding: Binding,
    /// The results whose variables it names.
    reads: Vec<usize>,
}

impl Expression {
    fn atom(text: String, reads: Vec<usize>) -> Self {
        Self { text, binding: Binding::Atom, reads }
    }

    /// Parentheses keep the order of the operations exactly.
    fn binary(left: &Self, sign: char, right: &Self) -> Self {
        let binding = if sign == '*' { Binding::Product } else { Binding::Sum };
        let enclosed = |operand: &Self, is_needed: bool| match is_needed {
            true => format!("({})", operand.text),
            false => operand.text.clone(),
        };
        let (a, b) =
            (enclosed(left, left.binding < binding), enclosed(right, right.binding <= binding));
        Self {
            text: format!("{a} {sign} {b}"),
            binding,
            reads: [&left.reads[..], &right.reads].concat(),
        }
    }
}

fn statements(program: &Arithmetic, parameters: &[String], precision: Precision) -> String {
    let (mut variables, mut text) = (Variables::new(program), String::new());
    let mut results: Vec<Expression> = parameters
        .iter()
        .zip(0..)
        .map(|(name, input)| Expression::atom(name.clone(), vec![input]))
        .collect();
    let constant = |c: f64| Expression::atom(number(c, precision), Vec::new());
    for (&operation, result) in program.operations.iter().zip(program.inputs..) {
        let mut expression = match operation {
            Operation::Add(a, b) => Expression::binary(&results[a], '+', &results[b]),
            Operation::Subtract(a, b) => Expression::binary(&results[a], '-', &results[b]),
            Operation::Multiply(a, b) => Expression::binary(&results[a], '*', &results[b]),
            Operation::Shift(a, c) if c < 0.0 => {
                Expression::binary(&results[a], '-', &constant(-c))
            }
            Operation::Shift(a, c) => Expression::binary(&results[a], '+', &constant(c)),
            Operation::Scale(a, c) => Expression::binary(&results[a], '*', &constant(c)),
            Operation::Negate(a) => {
                Expression { text: format!("-({})", results[a].text), ..results[a].clone() }
            }
        };
        if variables.reads[result] != 1 || expression.text.len() > MAX_INLINED {
            let name =
                format!("_{}", variables.assign(result, expression.reads) - program.inputs + 1);
            text += &format!("    {name} = {}\n", expression.text);
            expression = Expression::atom(name, vec![result]);
        }
        results.push(expression);
    }
    text + &format!(
        "    return {}\n",
        joined(program.outputs.iter().map(|&output| &results[output].text))
    )
}
