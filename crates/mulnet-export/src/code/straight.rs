//! The Python of a pure network: `+`, `-` and `*` on the arguments, and nothing else.
//!
//! Results are large when they are arrays or ciphertexts, so a variable is used again as soon as its
//! value has been read for the last time.

use mulnet_runtime::{
    accuracy::precision::Precision,
    network::{Operation, StraightLine},
};

use super::{
    expression::{Expression, Symbolic, atom},
    text::{Template, joined, number, wrapped},
};

/// Up to here, statements can be read and ported to another library. Longer programs go in a table.
pub(super) const MAX_OPERATIONS: usize = 5000;
/// An expression no longer than this is written into its only reader. Two then still fit in a line.
const MAX_INLINED: usize = 42;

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
    fn new(program: &StraightLine) -> Self {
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

/// The steps as a table, and the function `_evaluate` that runs them.
pub(super) fn table(program: &StraightLine, template: &Template, precision: Precision) -> String {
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
    template.fill("table", &[("SPARE", &spare), ("RESULTS", &outputs), ("STEPS", &steps)])
}

/// The body of the function.
pub(super) fn statements(
    program: &StraightLine,
    parameters: &[String],
    symbolic: &mut Symbolic,
) -> String {
    let (mut variables, mut text) = (Variables::new(program), String::new());
    let mut results: Vec<Expression> = parameters.iter().map(atom).collect();
    // For each result, the results whose variables its expression names.
    let mut named: Vec<Vec<usize>> = (0..program.inputs).map(|input| vec![input]).collect();
    for (&operation, result) in program.operations.iter().zip(program.inputs..) {
        let mut expression = operation.apply(symbolic, &results);
        let mut reads: Vec<usize> = operation.operands().flat_map(|at| named[at].clone()).collect();
        if variables.reads[result] != 1 || expression.text.len() > MAX_INLINED {
            let name = format!("_{}", variables.assign(result, reads) - program.inputs + 1);
            text += &format!("    {name} = {expression}\n");
            (expression, reads) = (atom(name), vec![result]);
        }
        results.push(expression);
        named.push(reads);
    }
    text + &format!(
        "    return {}\n",
        joined(program.outputs.iter().map(|&output| &results[output]))
    )
}
