//! A network as two flat tables and a list of steps.

use mulnet_runtime::{
    accuracy::precision::Precision,
    base::error::{Error, Result},
    model::report::counted,
    network::{Layer, Network, Placed, Value},
};

use crate::code::{cells::Lookup, job::Job, kernel::Kernel};

/// The values of one point lie on the stack, of which a main thread has 8 MB.
const MAX_SLOTS: usize = 500_000;
/// The values of a block of points stay within 256 kB, which any thread's stack and most caches hold.
const BLOCK_VALUES: usize = 32_768;
/// Four vectors of eight doubles hide the latency of a sum.
const MAX_LANES: usize = 32;

#[derive(Default)]
pub(crate) struct Routine {
    /// What the names of its tables start with.
    pub name: String,
    /// For each layer: the place of its kernel, its rows, and its starts in the two tables.
    pub steps: Vec<[usize; 4]>,
    /// The kernels in use, in the order of their first steps. Each describes what it reads.
    pub kernels: Vec<Kernel>,
    pub indices: Vec<usize>,
    pub weights: Vec<f64>,
    /// Each layer of pieces, with its targets.
    pub cells: Vec<(Lookup, Vec<Value>)>,
    pub slots: usize,
    pub outputs: Vec<usize>,
}

impl Routine {
    /// That of the values, and that of the gradient if it is wanted.
    pub fn for_job(job: &Job) -> Result<(Self, Option<Self>)> {
        let named = |network: &Network, role| {
            Self::new(network, job.precision, format!("{}_{role}", job.name))
        };
        let slopes = || named(&job.network().derivative(1)?, "slope");
        Ok((named(job.network(), "value")?, job.gradient.then(slopes).transpose()?))
    }

    fn new(network: &Network, precision: Precision, name: String) -> Result<Self> {
        let Placed { layers, outputs, slots } = network.placed();
        if slots > MAX_SLOTS {
            return Err(Error::argument(format!(
                "the network holds {} at once, and C and Rust keep at most {} on the stack; \
                 export it to Python or ONNX",
                counted(slots, "value"),
                counted(MAX_SLOTS, "value")
            )));
        }
        let outputs = outputs.into_iter().map(|slot| slot as usize).collect();
        let mut routine = Self { name, slots, outputs, ..Self::default() };
        for (layer, targets) in layers {
            let (rows, index, weight) =
                (targets.len(), routine.indices.len(), routine.weights.len());
            let kernel = routine.append(&layer, targets, precision);
            let place = routine.kernels.iter().take_while(|&&other| other != kernel).count();
            if place == routine.kernels.len() {
                routine.kernels.push(kernel);
            }
            routine.steps.push([place, rows, index, weight]);
        }
        Ok(routine)
    }

    /// The points that a batch takes through the layers together.
    pub fn lanes(&self) -> usize {
        1 << (BLOCK_VALUES / self.slots).clamp(1, MAX_LANES).ilog2()
    }

    /// The most numbers that a single point keeps on the stack.
    pub fn reals_per_point(&self) -> usize {
        let rows = self.cells.iter().map(|(cells, _)| cells.table.runs.len() * cells.table.lanes);
        self.slots + rows.max().unwrap_or(0)
    }

    fn append(&mut self, layer: &Layer, targets: Vec<Value>, precision: Precision) -> Kernel {
        let Self { indices, weights, cells, .. } = self;
        let mut list = |slots: &[Value]| indices.extend(slots.iter().map(|&slot| slot as usize));
        match layer {
            Layer::Dense { inputs, weights: matrix, bias } => {
                list(&[&[targets[0]], &inputs[..], &targets].concat());
                for (row, &bias) in bias.iter().enumerate() {
                    weights.extend(&matrix[row * inputs.len()..][..inputs.len()]);
                    weights.push(bias);
                }
                Kernel::Dense
            }
            Layer::Sparse { rows } => {
                for (row, target) in rows.iter().zip(targets) {
                    let (reads, own): (Vec<Value>, Vec<f64>) =
                        row.smallest_first().into_iter().unzip();
                    list(&[&[target], &reads[..], &[target]].concat());
                    weights.extend(own.into_iter().chain([row.bias]));
                }
                Kernel::Sparse
            }
            Layer::Gate { rows } => {
                for (pairs, target) in rows.iter().zip(targets) {
                    list(&[&[target], pairs.as_flattened(), &[target]].concat());
                }
                Kernel::Gate
            }
            Layer::Basis { input, .. } => {
                list(&[&[*input], &targets[..]].concat());
                Kernel::Basis
            }
            Layer::Series { inputs, coefficients, .. } => {
                for ((&input, series), target) in inputs.iter().zip(coefficients).zip(targets) {
                    list(&[target, input, series.len() as Value - 1]);
                    weights.extend(series.iter().rev());
                }
                Kernel::Series
            }
            Layer::Activation { inputs, function } => {
                inputs.iter().zip(targets).for_each(|(&input, target)| list(&[target, input]));
                Kernel::Activation(*function)
            }
            Layer::Pieces(pieces) => {
                cells.push((Lookup::for_loops(pieces, precision), targets));
                Kernel::Pieces(cells.len() - 1)
            }
        }
    }
}
