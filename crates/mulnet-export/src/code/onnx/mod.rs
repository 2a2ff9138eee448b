//! An ONNX graph of plain operators, with no control flow.
//!
//! Within it, each layer's values are a matrix with one row for each value and one column for each point.

mod graph;
mod messages;

use std::{collections::BTreeMap, f64::consts::FRAC_PI_2};

use mulnet_runtime::{
    accuracy::precision::Precision,
    network::{Activation, Layer, Pieces, Value},
};
use prost::Message;
use serde_json::json;

use self::{
    graph::{Array, Graph},
    messages::{Entry, INT64, OperatorSet, Port},
};
use super::{
    Job,
    cells::Cells,
    text::heading,
    uniform::{by_column, uniform},
};

/// Those of ONNX 1.8, from 2020, so that old runtimes read the file too.
const IR_VERSION: i64 = 7;
const OPSET: i64 = 13;
const OUTPUT: &str = "values";

pub(super) fn file(job: &Job) -> Vec<u8> {
    let network = uniform(job.network(), job.precision);
    let (inputs, outputs) = (network.frames.len(), network.outputs.len());
    let mut graph = Graph::new(job.precision);
    let (mapped, fault) = enter(&mut graph, job);
    let mut values =
        Values { graph, blocks: vec![Block { first: 0, rows: inputs, array: mapped }] };
    for (layer, own) in network.numbered_layers() {
        let array = values.layer(layer);
        values.blocks.push(Block { first: own.start, rows: own.len(), array });
    }
    let results = values.gather(&network.outputs, &[outputs]);
    let Values { mut graph, .. } = values;
    let results = graph.node("Add", &[results, fault]);
    graph.node("Transpose", &[results]);
    graph.nodes.last_mut().into_iter().for_each(|last| last.output = OUTPUT.into());

    let entry = |(key, names): (&str, &[String])| Entry {
        key: key.into(),
        value: json!(names).to_string(),
    };
    let model = messages::Model {
        ir_version: IR_VERSION,
        producer_name: "mulnet".into(),
        producer_version: env!("CARGO_PKG_VERSION").into(),
        doc_string: heading(job, true).join("\n"),
        graph: messages::Graph {
            name: job.name.clone(),
            input: Port::batch(&Array::INPUT.name(), graph.real_type(), inputs),
            output: Port::batch(OUTPUT, graph.real_type(), outputs),
            node: graph.nodes,
            initializer: graph.constants,
        },
        opset_import: OperatorSet { domain: String::new(), version: OPSET },
        metadata_props: [("inputs", job.input_names()), ("outputs", job.model.outputs())]
            .map(entry)
            .into(),
    };
    model.encode_to_vec()
}

/// The mapped inputs, and for each point NaN if it is to have no result, and otherwise zero.
fn enter(graph: &mut Graph, job: &Job) -> (Array, Array) {
    let rows: Vec<[f64; 4]> = job
        .inputs()
        .map(|(span, frame)| [span.low, span.high, frame.centre, frame.scale])
        .collect();
    let [low, high, centre, scale] =
        [0, 1, 2, 3].map(|part| graph.reals(&[rows.len(), 1], rows.iter().map(|row| row[part])));
    let given = graph.node("Transpose", &[Array::INPUT]);
    // Unlike Max and Min, comparisons treat NaN alike in all runtimes.
    let is_above = graph.node("Greater", &[given, low]);
    let raised = graph.node("Where", &[is_above, given, low]);
    let is_below = graph.node("Less", &[raised, high]);
    let inside = graph.node("Where", &[is_below, raised, high]);
    let is_accepted = graph.node("Equal", &[given, if job.clamps() { given } else { inside }]);
    let (zero, nan) = (graph.real(0.0), graph.real(f64::NAN));
    let faults = graph.node("Where", &[is_accepted, zero, nan]);
    let centred = graph.node("Sub", &[inside, centre]);
    (graph.node("Mul", &[centred, scale]), graph.sum(faults))
}

struct Block {
    first: Value,
    rows: usize,
    array: Array,
}

struct Values {
    graph: Graph,
    blocks: Vec<Block>,
}

impl Values {
    /// The rows of `values`, arranged in `shape`. Only the blocks that hold some of them are read.
    fn gather(&mut self, values: &[Value], shape: &[usize]) -> Array {
        let mut wanted = values.to_vec();
        wanted.sort_unstable();
        wanted.dedup();
        let mut by_block: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for &value in &wanted {
            let index = self.blocks.partition_point(|block| block.first <= value) - 1;
            by_block.entry(index).or_default().push((value - self.blocks[index].first) as usize);
        }
        let part = |(index, rows): (usize, Vec<usize>)| match &self.blocks[index] {
            block if block.rows == rows.len() => block.array,
            block => self.graph.pick(block.array, 0, &[rows.len()], rows),
        };
        let parts: Vec<Array> = by_block.into_iter().map(part).collect();
        let stacked = self.graph.stack(&parts);
        if shape.len() == 1 && wanted == values {
            return stacked;
        }
        let places = values.iter().map(|value| wanted.partition_point(|other| other < value));
        self.graph.pick(stacked, 0, shape, places)
    }

    /// Rows that hold a constant for every point.
    fn constants(&mut self, numbers: Vec<f64>) -> Array {
        let (input, zero) = (self.gather(&[0], &[1]), self.graph.real(0.0));
        let column = self.graph.reals(&[numbers.len(), 1], numbers);
        self.graph.multiply_add(input, zero, column)
    }

    /// The sums of rows of `length` terms. `terms` makes them in the shape that it is given.
    fn sums(
        &mut self,
        length: usize,
        rows: usize,
        terms: impl FnOnce(&mut Self, &[usize]) -> Array,
    ) -> Array {
        if length == 1 {
            return terms(self, &[rows]);
        }
        let terms = terms(self, &[length, rows]);
        self.graph.sum(terms)
    }

    fn layer(&mut self, layer: &Layer) -> Array {
        let width = layer.width();
        if layer.reads().is_empty() {
            let bias = |row| layer.affine_row(row).map_or(0.0, |row| row.bias);
            return self.constants((0..width).map(bias).collect());
        }
        match layer {
            Layer::Dense { inputs, weights, bias } => {
                let x = self.gather(inputs, &[inputs.len()]);
                let weights = self.graph.reals(&[width, inputs.len()], weights.iter().copied());
                let sums = self.graph.node("MatMul", &[weights, x]);
                let bias = self.graph.reals(&[width, 1], bias.iter().copied());
                self.graph.node("Add", &[sums, bias])
            }
            Layer::Sparse { rows } => {
                let (reads, weights): (Vec<Value>, Vec<f64>) =
                    by_column(rows, |row| &row.weights).copied().unzip();
                let sums = self.sums(reads.len() / width, width, |values, shape| {
                    let x = values.gather(&reads, shape);
                    let weights = values.graph.reals(&[shape, &[1]].concat(), weights);
                    values.graph.node("Mul", &[weights, x])
                });
                let bias = self.graph.reals(&[width, 1], rows.iter().map(|row| row.bias));
                self.graph.node("Add", &[sums, bias])
            }
            Layer::Gate { rows } => self.sums(rows[0].len(), width, |values, shape| {
                let factors = [0, 1].map(|side| {
                    let reads = by_column(rows, |row| row).map(|pair| pair[side]);
                    values.gather(&reads.collect::<Vec<_>>(), shape)
                });
                values.graph.node("Mul", &factors)
            }),
            Layer::Basis { input, degree, .. } => {
                let x = self.gather(&[*input], &[1]);
                basis(&mut self.graph, x, *degree)
            }
            Layer::Series { coefficients, .. } if coefficients[0].len() == 1 => {
                self.constants(coefficients.concat())
            }
            Layer::Series { inputs, coefficients, .. } => {
                let x = self.gather(inputs, &[width]);
                series(&mut self.graph, x, coefficients)
            }
            Layer::Activation { inputs, function } => {
                let x = self.gather(inputs, &[width]);
                activate(&mut self.graph, x, *function)
            }
            Layer::Pieces(layer) => {
                let x = self.gather(&layer.inputs, &[layer.inputs.len()]);
                pieces(&mut self.graph, x, layer)
            }
        }
    }
}

fn basis(graph: &mut Graph, x: Array, degree: usize) -> Array {
    if degree == 1 {
        return x;
    }
    let (twice, mut basis) = (graph.node("Add", &[x, x]), vec![graph.real(1.0), x]);
    for k in 1..degree {
        let product = graph.node("Mul", &[twice, basis[k]]);
        basis.push(graph.node("Sub", &[product, basis[k - 1]]));
    }
    graph.stack(&basis[1..])
}

fn series(graph: &mut Graph, x: Array, coefficients: &[Vec<f64>]) -> Array {
    let column = |graph: &mut Graph, k: usize| {
        graph.reals(&[coefficients.len(), 1], coefficients.iter().map(|series| series[k]))
    };
    let degree = coefficients[0].len() - 1;
    let twice = if degree > 1 { graph.node("Add", &[x, x]) } else { x };
    let (mut b1, mut b2) = (column(graph, degree), None);
    for k in (0..degree).rev() {
        let c = column(graph, k);
        let rest = b2.map_or(c, |b2| graph.node("Sub", &[c, b2]));
        (b1, b2) = (graph.multiply_add(if k == 0 { x } else { twice }, b1, rest), Some(b1));
    }
    b1
}

fn activate(graph: &mut Graph, x: Array, function: Activation) -> Array {
    let mut with = |operator: &str, array: Array, constant: f64| {
        let constant = graph.real(constant);
        graph.node(operator, &[array, constant])
    };
    let (operator, argument) = match function {
        Activation::Relu => ("Relu", x),
        Activation::Tanh => ("Tanh", x),
        Activation::Sin => ("Sin", x),
        Activation::Log => ("Log", x),
        Activation::Exp => ("Exp", x),
        Activation::Reciprocal => ("Reciprocal", x),
        Activation::Sqrt => ("Sqrt", with("Max", x, 0.0)),
        Activation::Step => {
            let is_positive = with("Greater", x, 0.0);
            return graph.cast(is_positive, graph.real_type());
        }
        // The runtimes' own sigmoid is accurate only in absolute terms.
        Activation::Sigmoid => {
            let negated = with("Mul", x, -1.0);
            let (power, one) = (graph.node("Exp", &[negated]), graph.real(1.0));
            ("Reciprocal", graph.node("Add", &[power, one]))
        }
        Activation::Cos if graph.precision == Precision::F32 => ("Cos", x),
        // ONNX Runtime long had no cosine of doubles.
        Activation::Cos => {
            let quarter_turn = graph.real(FRAC_PI_2);
            ("Sin", graph.node("Add", &[x, quarter_turn]))
        }
    };
    graph.node(operator, &[argument])
}

/// The cell of each point, as a row. Every point takes as many steps down the tree as the deepest.
fn locate(graph: &mut Graph, x: Array, cells: &Cells) -> Array {
    let (forks, nodes) = (cells.forks(), 2 * cells.forks() + 1);
    let first = graph.pick(x, 0, &[1], [0]);
    let never = graph.node("Less", &[first, first]);
    let mut node = graph.cast(never, INT64);
    if forks == 0 {
        return node;
    }
    // Both sides of a cell are the cell itself.
    let cuts = graph.reals(&[nodes], cells.cuts.iter().copied().chain(vec![0.0; forks + 1]));
    let [low, high] = [0, 1].map(|side| {
        graph.indices(
            &[nodes],
            cells.sides.iter().copied().skip(side).step_by(2).chain(forks..nodes),
        )
    });
    let axes = cells.axes.iter().copied().chain(vec![0; forks + 1]);
    let axes = (cells.inputs.len() > 1).then(|| graph.indices(&[nodes], axes));
    for _ in 0..cells.depth() {
        let coordinate = axes.map_or(x, |axes| {
            let axis = graph.node("Gather", &[axes, node]);
            graph.node("GatherElements", &[x, axis])
        });
        let [cut, low, high] = [cuts, low, high].map(|table| graph.node("Gather", &[table, node]));
        let is_low = graph.node("Less", &[coordinate, cut]);
        node = graph.node("Where", &[is_low, low, high]);
    }
    let forks = graph.indices(&[], [forks]);
    graph.node("Sub", &[node, forks])
}

/// Each row of coefficients is a table of its own, so that few are gathered at any time.
fn pieces(graph: &mut Graph, x: Array, pieces: &Pieces) -> Array {
    let outputs = pieces.outputs;
    let cells = Cells::for_arrays(pieces, vec![0; outputs], graph.precision);
    let cell = locate(graph, x, &cells);
    let cell = graph.pick(cell, 0, &[], [0]);
    // For each point, the numbers at `offsets` in its cell, as a row.
    let own = |graph: &mut Graph, offsets: &[usize]| {
        let records = cells.table.chunks(cells.cell_stride());
        let numbers = records.flat_map(|record| offsets.iter().map(|&offset| record[offset]));
        let table = graph.reals(&[cells.forks() + 1, offsets.len()], numbers);
        graph.node("Gather", &[table, cell])
    };
    let (points, mut mapped) = (graph.node("Transpose", &[x]), [None; 3]);
    let mut horner = |graph: &mut Graph, sum: Option<Array>, axis: usize, term: Array| {
        let Some(sum) = sum else { return Some(term) };
        let t = *mapped[axis].get_or_insert_with(|| {
            let given = graph.pick(points, 1, &[1], [axis]);
            let [centre, scale] = [0, 1].map(|part| own(graph, &[2 * axis + part]));
            let centred = graph.node("Sub", &[given, centre]);
            graph.node("Mul", &[centred, scale])
        });
        Some(graph.multiply_add(sum, t, term))
    };
    let (mut first, mut start) = (None, cells.header());
    for &length in &cells.runs[0] {
        let mut inner = None;
        for _ in 0..length {
            let place = |at: usize| start + at % outputs * cells.output_stride() + at / outputs;
            let row = own(graph, &(0..cells.lanes * outputs).map(place).collect::<Vec<_>>());
            (inner, start) = (horner(graph, inner, 2, row), start + cells.lanes);
        }
        first = inner.and_then(|inner| horner(graph, first, 1, inner));
    }
    let (first, mut sum) = (first.expect("pieces have a term"), None);
    for power in (0..cells.lanes).rev() {
        let term = graph.pick(first, 1, &[outputs], power * outputs..(power + 1) * outputs);
        sum = horner(graph, sum, 0, term);
    }
    graph.node("Transpose", &[sum.expect("pieces have a term")])
}
