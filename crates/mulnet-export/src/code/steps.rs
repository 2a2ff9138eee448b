//! A network as two flat tables and a list of steps, for languages that loop.
//!
//! The code of an export is then one short kernel for each kind of layer, whatever the model's size.

use mulnet_runtime::{
    accuracy::precision::Precision,
    base::error::{Error, Result},
    model::report::counted,
    network::{Activation, Layer, Network, Placed, Value},
};

use super::cells::Cells;

/// The values of one point lie on the stack, of which a main thread has 8 MB.
const MAX_SLOTS: usize = 500_000;
/// The values of a block of points stay within 256 kB, which any thread's stack and most caches hold.
const BLOCK_VALUES: usize = 32_768;
/// Four vectors of eight doubles hide the latency of a sum.
const MAX_LANES: usize = 32;
/// Longer lists of steps go in a table too, since compilers are slow on long functions.
pub(super) const MAX_CALLS: usize = 24;

/// The templates describe what each kernel reads from the tables.
///
/// The operands of a sum end at its target, which is never among them. Given their number instead,
/// GCC would merge pairs of passes over the points, and then fail to vectorise them.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kernel {
    Dense,
    Sparse,
    Gate,
    Basis,
    Series,
    Activation(Activation),
    /// By its place in [`Routine::cells`].
    Pieces(usize),
}

impl Kernel {
    /// The section of a template that has its code.
    pub fn section(self) -> &'static str {
        match self {
            Self::Dense => "dense",
            Self::Sparse => "sparse",
            Self::Gate => "gate",
            Self::Basis => "basis",
            Self::Series => "series",
            Self::Activation(_) => "activation",
            Self::Pieces(_) => "pieces",
        }
    }

    pub fn name(self) -> String {
        match self {
            Self::Activation(function) => format!("apply_{function:?}").to_lowercase(),
            Self::Pieces(index) => format!("pieces{}", index + 1),
            _ => self.section().into(),
        }
    }

    pub fn has_weights(self) -> bool {
        matches!(self, Self::Dense | Self::Sparse | Self::Series)
    }
}

pub(super) struct Step {
    pub kernel: Kernel,
    pub rows: usize,
    /// Where its parts of the tables start.
    pub index: usize,
    pub weight: usize,
}

#[derive(Default)]
pub(super) struct Routine {
    pub steps: Vec<Step>,
    /// The kernels in use, in the order of their first steps.
    pub kernels: Vec<Kernel>,
    pub indices: Vec<usize>,
    pub weights: Vec<f64>,
    pub cells: Vec<Cells>,
    pub slots: usize,
    pub outputs: Vec<Value>,
}

impl Routine {
    pub fn new(network: &Network, precision: Precision) -> Result<Self> {
        let Placed { layers, outputs, slots } = network.placed();
        if slots > MAX_SLOTS {
            return Err(Error::argument(format!(
                "the network holds {} at once, and C and Rust keep at most {} on the stack; \
                 export it to Python or ONNX",
                counted(slots, "value"),
                counted(MAX_SLOTS, "value")
            )));
        }
        let mut routine = Self { slots, outputs, ..Self::default() };
        for (layer, targets) in layers {
            let (rows, index, weight) =
                (targets.len(), routine.indices.len(), routine.weights.len());
            let kernel = routine.append(&layer, targets, precision);
            routine.steps.push(Step { kernel, rows, index, weight });
            if !routine.kernels.contains(&kernel) {
                routine.kernels.push(kernel);
            }
        }
        Ok(routine)
    }

    /// The points that a batch takes through the layers together.
    pub fn lanes(&self) -> usize {
        1 << (BLOCK_VALUES / self.slots).clamp(1, MAX_LANES).ilog2()
    }

    /// Each step as the place of its kernel, its rows, and its starts in the tables.
    pub fn step_table(&self) -> impl Iterator<Item = [usize; 4]> + '_ {
        self.steps.iter().map(|step| {
            let place = self.kernels.iter().position(|&kernel| kernel == step.kernel);
            [place.unwrap_or(0), step.rows, step.index, step.weight]
        })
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
                cells.push(Cells::for_loops(pieces, targets, precision));
                Kernel::Pieces(cells.len() - 1)
            }
        }
    }
}
