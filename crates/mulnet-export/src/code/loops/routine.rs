//! A network as two flat tables and a list of steps.

use mulnet_runtime::{
    accuracy::precision::Precision,
    base::error::{Error, Result},
    model::report::counted,
    network::{
        Layer, Network, Value,
        fused::{Block, Entry, Fused, MAX_SHARED_DEGREE, MOST_HELD, Step, Sums},
    },
};

use crate::code::{cells::Lookup, job::Job, kernel::Kernel};

/// The values of one point lie on the stack, of which a main thread has 8 MB.
const MAX_SLOTS: usize = 500_000;
/// The values of a block of points stay within 256 kB, which any thread's stack and most caches hold.
const BLOCK_VALUES: usize = 32_768;
/// Four vectors of eight doubles hide the latency of a sum.
const MAX_LANES: usize = 32;
/// Six sums of two vectors fit in 16 registers with their operands, and of four vectors in 32.
const BLOCK_ROWS: usize = 6;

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
    /// Floats add a bias after its products, as `Tape::of_export` says.
    pub is_bias_last: bool,
}

impl Routine {
    /// That of the values, and those of the derivatives that are wanted, with their roles.
    pub fn for_job(job: &Job) -> Result<(Self, Vec<(Self, &'static str)>)> {
        let named = |network: &Network, role| {
            Self::new(network, job.precision, format!("{}_{role}", job.name))
        };
        let derived = |(order, role)| Ok((named(&job.network().derivative(order)?, role)?, role));
        Ok((named(job.network(), "value")?, job.derivatives().map(derived).collect::<Result<_>>()?))
    }

    fn new(network: &Network, precision: Precision, name: String) -> Result<Self> {
        let is_bias_last = precision == Precision::F32;
        let Fused { steps, outputs, slots } = match precision {
            Precision::F32 => smallest_first(network).fused(BLOCK_ROWS),
            _ => network.fused(BLOCK_ROWS),
        };
        if slots > MAX_SLOTS {
            return Err(Error::argument(format!(
                "the network holds {} at once, and C and Rust keep at most {} on the stack; \
                 export it to Python or ONNX",
                counted(slots, "value"),
                counted(MAX_SLOTS, "value")
            )));
        }
        let outputs = outputs.into_iter().map(|slot| slot as usize).collect();
        let mut routine = Self { name, slots, outputs, is_bias_last, ..Self::default() };
        for (step, targets) in steps {
            let (index, weight) = (routine.indices.len(), routine.weights.len());
            let rows = if let Step::Basis(_, all) = &step { all.len() } else { targets.len() };
            let kernel = match step {
                Step::Basis(input, is_stored) => routine.append_basis(input, &is_stored, &targets),
                Step::Sums(sums) => routine.append_sums(sums, &targets, precision),
                Step::Block(block) => routine.append_block(&block, &targets),
                Step::Layer(layer) => routine.append(&layer, targets, precision),
            };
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
        let shares = self.kernels.iter().any(|kernel| matches!(kernel, Kernel::Shared { .. }));
        self.slots + rows.max().unwrap_or(0).max(usize::from(shares) * MAX_SHARED_DEGREE)
    }

    fn list(&mut self, slots: impl IntoIterator<Item = Value>) {
        self.indices.extend(slots.into_iter().map(|slot| slot as usize));
    }

    fn append_basis(&mut self, input: Value, is_stored: &[bool], targets: &[Value]) -> Kernel {
        let mut targets = targets.iter().copied();
        self.list([input]);
        self.list(
            is_stored.iter().map(|&is| is.then(|| targets.next()).flatten().unwrap_or(input)),
        );
        Kernel::Basis
    }

    fn append_block(&mut self, block: &Block, targets: &[Value]) -> Kernel {
        let has_products = block.inputs.iter().any(|input| input.1.is_some());
        self.list(targets.iter().copied().chain([block.inputs.len() as Value]));
        for &(input, factor) in &block.inputs {
            self.list(
                [input].into_iter().chain(has_products.then(|| factor.unwrap_or(targets[0]))),
            );
        }
        self.weights.extend(block.bias.iter().chain(&block.weights));
        Kernel::Block { rows: targets.len(), has_products }
    }

    fn append_sums(&mut self, mut sums: Sums, targets: &[Value], precision: Precision) -> Kernel {
        // Floats are for small memories, which zeros would waste.
        if precision != Precision::F32 {
            sums.pad();
        }
        let (degree, has_gate) = (sums.degree(), sums.gate.is_some());
        if sums.is_shared {
            self.list([sums.entries[0].runs[0].input, degree as Value]);
        }
        let mut entries = sums.entries.iter();
        let mut append_entry = |routine: &mut Self| {
            let entry: &Entry = entries.next().expect("each factor and target has an entry");
            routine.indices.push(if sums.is_shared { entry.terms() } else { entry.runs.len() });
            routine.weights.push(entry.bias);
            for run in &entry.runs {
                routine.weights.extend(&run.weights);
                if !sums.is_shared {
                    routine.list([run.input]);
                    routine.list((degree > 1).then_some(run.weights.len() as Value));
                }
            }
        };
        for (row, &target) in targets.iter().enumerate() {
            match &sums.gate {
                None => append_entry(self),
                Some(gate) => {
                    self.indices.push(gate[row].len());
                    for &factor in &gate[row] {
                        append_entry(self);
                        self.list([factor]);
                    }
                }
            }
            self.list([target]);
        }
        if !sums.is_shared {
            return Kernel::Sums { has_polynomials: degree > 1, has_gate };
        }
        Kernel::Shared { degree: degree.min(MOST_HELD + 1), is_ragged: sums.is_ragged(), has_gate }
    }

    fn append(&mut self, layer: &Layer, targets: Vec<Value>, precision: Precision) -> Kernel {
        let Self { indices, weights, cells, .. } = self;
        let mut list = |slots: &[Value]| indices.extend(slots.iter().map(|&slot| slot as usize));
        match layer {
            Layer::Dense { .. } | Layer::Sparse { .. } | Layer::Basis { .. } => {
                unreachable!("fusing leaves none")
            }
            Layer::Gate { rows } => {
                for (pairs, target) in rows.iter().zip(targets) {
                    list(&[&[target], pairs.as_flattened(), &[target]].concat());
                }
                Kernel::Gate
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

/// With the terms of each sparse row in the order in which floats sum them.
fn smallest_first(network: &Network) -> Network {
    let mut network = network.clone();
    for layer in &mut network.layers {
        if let Layer::Sparse { rows } = layer {
            rows.iter_mut().for_each(|row| row.weights = row.smallest_first());
        }
    }
    network
}
