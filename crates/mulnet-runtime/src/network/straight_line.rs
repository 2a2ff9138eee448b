//! A pure network as single sums and products, which take the levels that its report counts.

use super::{
    Network, Row,
    arithmetic::Arithmetic,
    circuit::{Circuit, Neuron, factor_levels},
};

/// Operands are the numbers of earlier results.
///
/// The second operand has never used fewer levels than the first. TenSEAL brings a second operand
/// down to the level of the first in place, which would spoil it for later use.
#[derive(Clone, Copy, Debug)]
pub enum Operation {
    Add(usize, usize),
    Subtract(usize, usize),
    Multiply(usize, usize),
    Negate(usize),
    /// Adds a constant.
    Shift(usize, f64),
    /// Multiplies by a constant.
    Scale(usize, f64),
}

impl Operation {
    pub fn operands(self) -> impl Iterator<Item = usize> {
        let (first, second) = match self {
            Self::Add(a, b) | Self::Subtract(a, b) | Self::Multiply(a, b) => (a, Some(b)),
            Self::Negate(a) | Self::Shift(a, _) | Self::Scale(a, _) => (a, None),
        };
        std::iter::once(first).chain(second)
    }

    pub fn apply<N: Clone>(self, on: &mut impl Arithmetic<N>, results: &[N]) -> N {
        match self {
            Self::Add(a, b) if a == b => on.twice(&results[a]),
            Self::Add(a, b) => on.add(&results[a], &results[b]),
            Self::Subtract(a, b) => on.subtract(&results[a], &results[b]),
            Self::Multiply(a, b) => on.multiply(&results[a], &results[b]),
            Self::Negate(a) => on.negate(&results[a]),
            Self::Shift(a, c) => {
                let c = on.constant(c);
                on.add(&results[a], &c)
            }
            Self::Scale(a, c) => {
                let c = on.constant(c);
                on.multiply(&results[a], &c)
            }
        }
    }
}

/// The first results are the inputs, not yet mapped. Each operation adds one more.
pub struct StraightLine {
    pub inputs: usize,
    pub operations: Vec<Operation>,
    pub outputs: Vec<usize>,
}

/// A result, or its negative. Carrying the sign along spares nearly all negations.
#[derive(Clone, Copy)]
struct Signed {
    result: usize,
    levels: usize,
    is_negated: bool,
}

#[derive(Clone, Copy)]
enum Operand {
    Constant(f64),
    Variable(Signed),
}

use Operand::{Constant, Variable};

impl Network {
    /// `None` unless the network is pure.
    pub fn straight_line(&self) -> Option<StraightLine> {
        let circuit = Circuit::new(self).filter(|_| self.is_pure())?;
        let inputs = self.frames.len();
        let mut program = StraightLine { inputs, operations: Vec::new(), outputs: Vec::new() };
        let (needed, mut is_read) = (circuit.needed(), vec![false; circuit.neurons.len()]);
        let reads = needed.iter().flat_map(|&node| circuit.neurons[node].reads());
        for node in reads.chain(circuit.outputs.iter().map(|&node| node as usize)) {
            is_read[node] = true;
        }
        let mut nodes = vec![Constant(0.0); circuit.neurons.len()];
        for (result, frame) in self.frames.iter().enumerate().filter(|input| is_read[input.0]) {
            let input = Variable(Signed { result, levels: 0, is_negated: false });
            let centred = program.sum(input, Constant(-frame.centre));
            nodes[result] = program.product(centred, Constant(frame.scale));
        }
        for node in needed {
            nodes[node] = program.neuron(&circuit.neurons[node], &nodes);
        }
        program.outputs =
            circuit.outputs.iter().map(|&node| program.output(nodes[node as usize])).collect();
        Some(program)
    }
}

impl StraightLine {
    fn push(&mut self, operation: Operation) -> usize {
        self.operations.push(operation);
        self.inputs + self.operations.len() - 1
    }

    fn neuron(&mut self, neuron: &Neuron, nodes: &[Operand]) -> Operand {
        let Neuron { affine: affine @ Row { bias, .. }, gate, .. } = neuron;
        let mut sum = Constant(0.0);
        for (node, weight) in affine.smallest_first() {
            let term = self.product(nodes[node as usize], Constant(weight));
            sum = self.sum(sum, term);
        }
        if let Some((pair, weight)) = *gate {
            let mut pair = pair.map(|node| nodes[node as usize]);
            // The constant goes on whichever factor has a level to spare.
            pair.sort_by_key(|factor| match factor {
                Constant(_) => None,
                Variable(factor) => Some(factor.levels),
            });
            let scaled = self.product(pair[0], Constant(weight));
            let term = self.product(scaled, pair[1]);
            sum = self.sum(sum, term);
        }
        self.sum(sum, Constant(*bias))
    }

    fn sum(&mut self, a: Operand, b: Operand) -> Operand {
        match (a, b) {
            (Constant(a), Constant(b)) => Constant(a + b),
            (other, Constant(0.0)) | (Constant(0.0), other) => other,
            (Variable(a), Constant(c)) | (Constant(c), Variable(a)) => {
                let shift = Operation::Shift(a.result, if a.is_negated { -c } else { c });
                Variable(Signed { result: self.push(shift), ..a })
            }
            (Variable(a), Variable(b)) => {
                let (a, b) = if a.levels <= b.levels { (a, b) } else { (b, a) };
                let operation =
                    if a.is_negated == b.is_negated { Operation::Add } else { Operation::Subtract };
                let result = self.push(operation(a.result, b.result));
                Variable(Signed { result, levels: b.levels, is_negated: a.is_negated })
            }
        }
    }

    fn product(&mut self, a: Operand, b: Operand) -> Operand {
        match (a, b) {
            (Constant(a), Constant(b)) => Constant(a * b),
            (_, Constant(0.0)) | (Constant(0.0), _) => Constant(0.0),
            (Variable(a), Constant(c)) | (Constant(c), Variable(a)) if factor_levels(c) == 0 => {
                let result = self.multiple(a.result, c.abs() as u32);
                Variable(Signed { result, is_negated: a.is_negated != (c < 0.0), ..a })
            }
            (Variable(a), Constant(c)) | (Constant(c), Variable(a)) => {
                let result =
                    self.push(Operation::Scale(a.result, if a.is_negated { -c } else { c }));
                Variable(Signed { result, levels: a.levels + 1, is_negated: false })
            }
            (Variable(a), Variable(b)) => {
                let (a, b) = if a.levels <= b.levels { (a, b) } else { (b, a) };
                let result = self.push(Operation::Multiply(a.result, b.result));
                let is_negated = a.is_negated != b.is_negated;
                Variable(Signed { result, levels: b.levels + 1, is_negated })
            }
        }
    }

    /// `count` times a result, by doubling and adding.
    fn multiple(&mut self, result: usize, count: u32) -> usize {
        if count == 1 {
            return result;
        }
        let half = self.multiple(result, count / 2);
        let even = self.push(Operation::Add(half, half));
        if count % 2 == 1 { self.push(Operation::Add(even, result)) } else { even }
    }

    fn output(&mut self, operand: Operand) -> usize {
        match operand {
            Variable(Signed { result, is_negated: false, .. }) => result,
            Variable(Signed { result, .. }) => self.push(Operation::Negate(result)),
            // Only an input can lend a constant its type and shape. TenSEAL refuses x − x, and spends
            // no level on a product that is all zeros.
            Constant(constant) => {
                let zero = self.push(Operation::Scale(0, 0.0));
                self.push(Operation::Shift(zero, constant))
            }
        }
    }
}
