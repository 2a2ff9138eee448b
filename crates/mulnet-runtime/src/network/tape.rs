//! A network as instructions whose order of operations is fixed, to be run in any [`Arithmetic`].

use super::{
    Activation, Layer, Network, Row, Value,
    arithmetic::{Arithmetic, BLOCK, Blocks, into_blocks},
    cell_table::CellTable,
    straight_line::Operation,
};
use crate::{
    accuracy::precision::Precision,
    geometry::{partition::Tree, region::Frame},
};

/// One way in which a network is really computed. Values are numbered as in a [`Network`].
pub struct Tape {
    /// There are none if the instructions map the inputs themselves.
    frames: Vec<Frame>,
    instructions: Vec<Instruction>,
    pub outputs: Vec<usize>,
}

enum Instruction {
    /// Starts from the bias, and adds the products in turn.
    BiasFirst(Row),
    /// Starts from zero, and adds the bias after the products.
    BiasLast(Row),
    Products(Vec<[Value; 2]>),
    Basis(Value, usize),
    Series(Value, Vec<f64>),
    BlockedSeries(Value, Blocks),
    Activate(Value, Activation),
    Pieces(Box<CellTable>, Tree),
    Single(Operation),
}

impl Tape {
    /// What the vector kernels compute. Only their logarithm and exponential are their own.
    pub fn of_kernels(network: &Network) -> Self {
        Self::lower(network, None)
    }

    /// What exported code computes. In doubles, Python and ONNX may sum in another order.
    pub fn of_export(network: &Network, precision: Precision) -> Self {
        Self::lower(network, Some(precision))
    }

    /// The forms in which an error in floats is promised: that of exported code, and then the
    /// straight line of a pure network.
    pub fn in_floats(network: &Network) -> Vec<Self> {
        let straight = network.straight_line().map(|program| Self {
            frames: Vec::new(),
            instructions: program.operations.into_iter().map(Instruction::Single).collect(),
            outputs: program.outputs,
        });
        [Self::of_export(network, Precision::F32)].into_iter().chain(straight).collect()
    }

    fn lower(network: &Network, export: Option<Precision>) -> Self {
        use Instruction::*;
        let mut instructions = Vec::new();
        for layer in &network.layers {
            let affine = |row: Row| match (export, layer) {
                (None | Some(Precision::F64), _) => BiasFirst(row),
                (_, Layer::Dense { .. }) => BiasLast(row),
                _ => BiasLast(Row { weights: row.smallest_first(), ..row }),
            };
            let series = |(&x, coefficients): (&Value, &Vec<f64>)| match export {
                None => BlockedSeries(x, into_blocks(coefficients.clone())),
                Some(_) => Series(x, coefficients.clone()),
            };
            match layer {
                Layer::Dense { .. } | Layer::Sparse { .. } => instructions
                    .extend((0..layer.width()).filter_map(|row| layer.affine_row(row)).map(affine)),
                Layer::Gate { rows } => instructions.extend(rows.iter().cloned().map(Products)),
                Layer::Basis { input, degree, .. } => instructions.push(Basis(*input, *degree)),
                Layer::Series { inputs, coefficients, .. } => {
                    instructions.extend(inputs.iter().zip(coefficients).map(series));
                }
                Layer::Activation { inputs, function } => {
                    instructions.extend(inputs.iter().map(|&x| Activate(x, *function)));
                }
                Layer::Pieces(pieces) => {
                    let precision = export.unwrap_or(Precision::F64);
                    let table = Box::new(CellTable::new(pieces, precision, 1));
                    instructions.push(Pieces(table, pieces.rounded_partition(precision).tree()));
                }
            }
        }
        let outputs = network.outputs.iter().map(|&output| output as usize).collect();
        Self { frames: network.frames.clone(), instructions, outputs }
    }

    /// All the values, of which [`Self::outputs`] names the outputs. For each layer of pieces,
    /// `locate` gives the cell of its inputs.
    pub fn run<N: Clone, A: Arithmetic<N>>(
        &self,
        on: &mut A,
        mut values: Vec<N>,
        locate: impl Fn(&A, &Tree, &[N]) -> usize,
    ) -> Vec<N> {
        for (x, frame) in values.iter_mut().zip(&self.frames) {
            let frame = [frame.centre, frame.scale].map(|part| on.constant(part));
            *x = on.map(x, &frame);
        }
        values.reserve(self.instructions.len());
        for instruction in &self.instructions {
            let value = |index: &Value| &values[*index as usize];
            let result = match instruction {
                Instruction::BiasFirst(row) => {
                    weighted_sum(on, row.bias, row.weights.iter().map(|(x, w)| (value(x), *w)))
                }
                Instruction::BiasLast(row) => {
                    let sum =
                        weighted_sum(on, 0.0, row.weights.iter().map(|(x, w)| (value(x), *w)));
                    let bias = on.constant(row.bias);
                    on.add(&sum, &bias)
                }
                Instruction::Products(pairs) => {
                    let zero = on.constant(0.0);
                    pairs.iter().fold(zero, |sum, [p, q]| on.multiply_add(value(p), value(q), &sum))
                }
                Instruction::Series(x, c) => {
                    on.series(value(x), c.len(), |on, k| on.constant(c[k]))
                }
                Instruction::BlockedSeries(x, blocks) => {
                    let steps = on.baby_steps(value(x));
                    on.series(&steps[BLOCK - 1], blocks.len(), |on, j| {
                        let [first, rest @ ..] = blocks[j];
                        weighted_sum(on, first, steps.iter().zip(rest))
                    })
                }
                Instruction::Activate(x, function) => on.activate(*function, value(x)),
                Instruction::Single(operation) => operation.apply(on, &values),
                Instruction::Basis(x, degree) => {
                    values.extend(on.basis(value(x), *degree));
                    continue;
                }
                Instruction::Pieces(table, tree) => {
                    let point: Vec<N> = table.inputs.iter().map(value).cloned().collect();
                    let cell = locate(on, tree, &point);
                    values.extend(polynomials(on, table, cell, &point));
                    continue;
                }
            };
            values.push(result);
        }
        values
    }
}

fn weighted_sum<'a, N: Clone + 'a>(
    on: &mut impl Arithmetic<N>,
    start: f64,
    terms: impl Iterator<Item = (&'a N, f64)>,
) -> N {
    terms.fold(on.constant(start), |sum, (x, weight)| {
        let weight = on.constant(weight);
        on.multiply_add(x, &weight, &sum)
    })
}

/// Kernels with wider rows pad the polynomials with leading zeros, which changes no rounding.
fn polynomials<N: Clone, A: Arithmetic<N>>(
    on: &mut A,
    table: &CellTable,
    cell: usize,
    point: &[N],
) -> Vec<N> {
    let mut numbers = table.numbers[cell * table.cell_stride()..].iter();
    let mut next = |on: &mut A| on.constant(*numbers.next().expect("the cell is in the table"));
    let t = [0, 1, 2].map(|axis| {
        let Some(x) = point.get(axis) else { return on.constant(0.0) };
        let frame = [next(on), next(on)];
        on.map(x, &frame)
    });
    let output = |_| on.horner(&t[0], &table.runs, |on, runs| on.sum_out(&t, runs, &mut next));
    (0..table.outputs).map(output).collect()
}
