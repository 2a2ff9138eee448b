//! An ONNX graph of plain operators, with no control flow.
//!
//! Within it, each layer's values are a matrix with one row for each value and one column for each point.

mod arithmetic;
mod graph;
mod messages;

use std::collections::BTreeMap;

use mulnet_runtime::network::{Arithmetic, Layer, Pieces, Regions, Value};
use prost::Message;
use serde_json::json;

use self::{
    arithmetic::MaybeZero,
    graph::{Array, Nodes},
    messages::{EntryProto, GraphProto, INT64, ModelProto, OperatorSet, Port},
};
use super::{
    cells::Lookup,
    job::Job,
    text::heading,
    uniform::{by_column, uniform},
};

/// Those of ONNX 1.8, from 2020, so that old runtimes read the file too.
const IR_VERSION: i64 = 7;
const OPSET: i64 = 13;
const OUTPUT: &str = "values";

pub(super) fn file(job: &Job) -> Vec<u8> {
    let (inputs, outputs) = (job.spans.len(), job.regions.width());
    let mut graph = Nodes::new(job.precision);
    let (inside, fault) = enter(&mut graph, job);
    let results = results(&mut graph, job.regions, inside);
    let results = graph.node("Add", &[results, fault]);
    graph.node("Transpose", &[results]);
    graph.nodes.last_mut().into_iter().for_each(|last| last.output = OUTPUT.into());

    let entry = |(key, names): (&str, &[String])| EntryProto {
        key: key.into(),
        value: json!(names).to_string(),
    };
    let model = ModelProto {
        ir_version: IR_VERSION,
        producer_name: "mulnet".into(),
        producer_version: env!("CARGO_PKG_VERSION").into(),
        doc_string: heading(job, true).join("\n"),
        graph: GraphProto {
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

/// The outputs of `regions` at `points`. Every point goes through both sides of a fork.
fn results(graph: &mut Nodes, regions: &Regions, points: Array) -> Array {
    let network = uniform(&regions.network, graph.precision);
    let (rows, outputs) = (network.frames.len(), network.outputs.len());
    let centre = graph.reals(&[rows, 1], network.frames.iter().map(|frame| frame.centre));
    let scale = graph.reals(&[rows, 1], network.frames.iter().map(|frame| frame.scale));
    let mapped = graph.map(&Some(points), &[Some(centre), Some(scale)]);
    let blocks = vec![LayerArray { first: 0, rows, array: graph.array(mapped) }];
    let mut values = Arrays { graph, blocks };
    for (layer, own) in network.numbered_layers() {
        let array = values.layer(layer);
        values.blocks.push(LayerArray { first: own.start, rows: own.len(), array });
    }
    let Some(sides) = &regions.sides else { return values.gather(&network.outputs, &[outputs]) };
    let switch = values.gather(&network.outputs[..1], &[1]);
    let passed = values.gather(&network.outputs[1..], &[outputs - 1]);
    let [low, high] = sides.each_ref().map(|side| match side {
        Some(side) => results(graph, side, passed),
        None => graph.real(f64::NAN),
    });
    let zero = graph.real(0.0);
    let is_high = graph.node("Greater", &[switch, zero]);
    graph.node("Where", &[is_high, high, low])
}

/// The inputs within their bounds, and for each point NaN if it is to have no result, and otherwise zero.
fn enter(graph: &mut Nodes, job: &Job) -> (Array, Array) {
    let rows = job.domain();
    let [low, high] =
        [0, 1].map(|part| graph.reals(&[rows.len(), 1], rows.iter().map(|row| row[part])));
    let given = graph.node("Transpose", &[Array::INPUT]);
    // Unlike Max and Min, comparisons treat NaN alike in all runtimes.
    let is_above = graph.node("Greater", &[given, low]);
    let raised = graph.node("Where", &[is_above, given, low]);
    let is_below = graph.node("Less", &[raised, high]);
    let mut inside = graph.node("Where", &[is_below, raised, high]);
    if !job.shifters().is_empty() {
        let shifters = graph.reals(&[rows.len(), 1], job.shifters());
        let shifted = graph.node("Add", &[inside, shifters]);
        inside = graph.node("Sub", &[shifted, shifters]);
    }
    let is_accepted = graph.node("Equal", &[given, if job.clamps() { given } else { inside }]);
    let (zero, nan) = (graph.real(0.0), graph.real(f64::NAN));
    let faults = graph.node("Where", &[is_accepted, zero, nan]);
    (inside, graph.sum(faults))
}

struct LayerArray {
    first: Value,
    rows: usize,
    array: Array,
}

struct Arrays<'a> {
    graph: &'a mut Nodes,
    blocks: Vec<LayerArray>,
}

impl Arrays<'_> {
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
        let zeros = self.graph.node("Mul", &[input, zero]);
        self.graph.node("Add", &[zeros, column])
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
            Layer::Basis { input, degree: 1, .. } => self.gather(&[*input], &[1]),
            Layer::Basis { input, degree, .. } => {
                let x = self.gather(&[*input], &[1]);
                let terms = self.graph.basis(&Some(x), *degree);
                self.graph.stack(&terms.into_iter().flatten().collect::<Vec<_>>())
            }
            Layer::Series { coefficients, .. } if coefficients[0].len() == 1 => {
                self.constants(coefficients.concat())
            }
            Layer::Series { inputs, coefficients, .. } => {
                let x = self.gather(inputs, &[width]);
                let sum = self.graph.series(&Some(x), coefficients[0].len(), |graph, k| {
                    Some(graph.reals(&[width, 1], coefficients.iter().map(|series| series[k])))
                });
                self.graph.array(sum)
            }
            Layer::Activation { inputs, function } => {
                let x = self.gather(inputs, &[width]);
                let results = self.graph.activate(*function, &Some(x));
                self.graph.array(results)
            }
            Layer::Pieces(layer) => {
                let x = self.gather(&layer.inputs, &[layer.inputs.len()]);
                pieces(self.graph, x, layer)
            }
        }
    }
}

/// The cell of each point, as a row. Every point takes as many steps down the tree as the deepest.
fn locate(graph: &mut Nodes, x: Array, cells: &Lookup) -> Array {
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
    let axes = (cells.table.inputs.len() > 1).then(|| graph.indices(&[nodes], axes));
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
fn pieces(graph: &mut Nodes, x: Array, pieces: &Pieces) -> Array {
    let cells = Lookup::for_arrays(pieces, graph.precision);
    let (table, outputs, cell) = (&cells.table, pieces.outputs, locate(graph, x, &cells));
    let cell = graph.pick(cell, 0, &[], [0]);
    // For each point, the numbers at `offsets` in its cell, as a row.
    let own = |graph: &mut Nodes, offsets: &[usize]| {
        let records = table.numbers.chunks(table.cell_stride());
        let numbers = records.flat_map(|record| offsets.iter().map(|&offset| record[offset]));
        let numbers = graph.reals(&[cells.forks() + 1, offsets.len()], numbers);
        Some(graph.node("Gather", &[numbers, cell]))
    };
    let points = graph.node("Transpose", &[x]);
    let t: [MaybeZero; 3] = [0, 1, 2].map(|axis| {
        let given = cells.varies[axis].then(|| graph.pick(points, 1, &[1], [axis]))?;
        let frame = [0, 1].map(|part| own(graph, &[2 * axis + part]));
        graph.map(&Some(given), &frame)
    });
    let mut start = table.header();
    let first = graph.sum_out(&t, &table.runs[0], |graph| {
        let place = |at: usize| start + at % outputs * table.output_stride() + at / outputs;
        let offsets: Vec<usize> = (0..table.lanes * outputs).map(place).collect();
        start += table.lanes;
        own(graph, &offsets)
    });
    let sum = graph.horner(&t[0], (0..table.lanes).rev(), |graph, power| {
        Some(graph.pick(first?, 1, &[outputs], power * outputs..(power + 1) * outputs))
    });
    let sum = graph.array(sum);
    graph.node("Transpose", &[sum])
}
