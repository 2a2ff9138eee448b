//! A network as the tables of a few operations on whole arrays, for NumPy, JAX and PyTorch.

use mulnet_runtime::{
    accuracy::precision::Precision,
    network::{Layer, Network, Placed, Regions, Value},
};
use serde::Serialize;
use serde_json::json;

use super::{
    cells::Lookup,
    job::Job,
    kernel::Kernel,
    uniform::{by_column, uniform},
};

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Table {
    Number(usize),
    Indices(Vec<usize>),
    Reals(Vec<f64>),
}

pub(super) struct Step {
    pub kernel: Kernel,
    pub targets: Table,
    pub tables: Vec<Table>,
    /// The most forks on the way to a cell, in a layer of pieces.
    pub depth: usize,
}

pub(super) struct Arrays {
    /// The centre and scale of each input's map.
    pub frames: Table,
    pub slots: usize,
    /// The most numbers that an array holds for each point.
    pub widest: usize,
    pub outputs: Table,
    pub steps: Vec<Step>,
}

fn slots<'a>(values: impl IntoIterator<Item = &'a Value>) -> Table {
    Table::Indices(values.into_iter().map(|&value| value as usize).collect())
}

fn reals<'a>(numbers: impl IntoIterator<Item = &'a f64>) -> Table {
    Table::Reals(numbers.into_iter().map(|x| x.clamp(f64::MIN, f64::MAX)).collect())
}

impl Arrays {
    pub fn new(network: &Network, precision: Precision) -> Self {
        let Placed { layers, outputs, slots: count } = uniform(network, precision).placed();
        let frames = reals(network.frames.iter().flat_map(|frame| [&frame.centre, &frame.scale]));
        let mut this = Self {
            frames,
            slots: count,
            widest: count,
            outputs: slots(&outputs),
            steps: Vec::new(),
        };
        layers.iter().for_each(|(layer, targets)| this.add(layer, targets, precision));
        this
    }

    fn add(&mut self, layer: &Layer, targets: &[Value], precision: Precision) {
        self.widest = self.widest.max(layer.reads().len());
        let mut depth = 0;
        let (kernel, tables) = match layer {
            Layer::Dense { inputs, weights, bias } => {
                (Kernel::Dense, vec![slots(inputs), reals(weights), reals(bias)])
            }
            Layer::Sparse { rows } => {
                let terms = by_column(rows, |row| &row.weights);
                let weights = reals(terms.clone().map(|term| &term.1));
                let bias = reals(rows.iter().map(|row| &row.bias));
                (Kernel::Sparse, vec![slots(terms.map(|term| &term.0)), weights, bias])
            }
            Layer::Gate { rows } => {
                let side = |side: usize| slots(by_column(rows, |row| row).map(|pair| &pair[side]));
                (Kernel::Gate, vec![side(0), side(1)])
            }
            Layer::Basis { input, .. } => (Kernel::Basis, vec![Table::Number(*input as usize)]),
            Layer::Series { inputs, coefficients, .. } => {
                let coefficients = reals(by_column(coefficients, |series| series));
                (Kernel::Series, vec![slots(inputs), coefficients])
            }
            Layer::Activation { inputs, function } => {
                (Kernel::Activation(*function), vec![slots(inputs)])
            }
            Layer::Pieces(pieces) => {
                let cells = Lookup::for_arrays(pieces, precision);
                (self.widest, depth) = (self.widest.max(cells.table.cell_stride()), cells.depth());
                let tables = vec![
                    slots(&cells.table.inputs),
                    Table::Indices(cells.axes),
                    reals(&cells.cuts),
                    Table::Indices(cells.sides),
                    Table::Number(cells.table.header()),
                    Table::Indices(cells.table.runs[0].clone()),
                    reals(&cells.table.numbers),
                ];
                (Kernel::Pieces(0), tables)
            }
        };
        self.steps.push(Step { kernel, targets: slots(targets), tables, depth });
    }
}

/// For each of the nodes of `regions`, the places of its sides among them.
pub(super) fn sides(regions: &Regions) -> Vec<Vec<Option<usize>>> {
    let nodes = regions.nodes();
    let place = |side: &Option<Regions>| {
        let side = side.as_ref()?;
        nodes.iter().position(|&node| std::ptr::eq(node, side))
    };
    nodes
        .iter()
        .map(|node| node.sides.iter().flat_map(|own| own.iter().map(place)).collect())
        .collect()
}

pub(super) fn json(job: &Job) -> String {
    let step = |Step { kernel, targets, tables, depth }: &Step| json!({"kernel": kernel.name(), "targets": targets, "tables": tables, "depth": depth});
    let network = |(node, sides): (&&Regions, _)| {
        let Arrays { frames, slots, outputs, steps, .. } =
            Arrays::new(&node.network, job.precision);
        let steps: Vec<_> = steps.iter().map(step).collect();
        json!({"frames": frames, "slots": slots, "outputs": outputs, "steps": steps, "sides": sides})
    };
    let networks: Vec<_> =
        job.regions.nodes().iter().zip(sides(job.regions)).map(network).collect();
    let bounds: Vec<f64> = job.spans.iter().flat_map(|span| [span.low, span.high]).collect();
    let bounds = bounds.iter().map(|&x| job.precision.saturate(x)).collect();
    let is_whole = Table::Reals(job.shifters());
    json!({"bounds": Table::Reals(bounds), "shifters": is_whole, "networks": networks}).to_string()
}
