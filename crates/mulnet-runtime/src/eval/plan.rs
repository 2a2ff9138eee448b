//! A network compiled for one width of register.

use super::{isa::Isa, kernels::block_rows, patches::Patches, sums::SumTable, tile::Slot};
use crate::network::{
    Activation, Layer, Valid,
    arithmetic::{Blocks, into_blocks},
    fused::{Block, Fused, Step},
};

/// Its slots are those of `Network::fused`.
#[derive(Debug)]
pub(super) struct Plan {
    pub stages: Vec<PlacedLayer>,
    pub outputs: Vec<Slot>,
    pub slots: usize,
}

/// A step that reads slots, and the slots that it writes, which held nothing that it reads.
#[derive(Debug)]
pub(super) struct PlacedLayer {
    pub layer: Compiled,
    pub targets: Vec<Slot>,
    /// The cache lines of a later tile's points to ask for on the way.
    pub lines_ahead: usize,
}

#[derive(Debug)]
pub(super) enum Compiled {
    Sums(SumTable),
    Basis(Slot, Vec<bool>),
    Gate(Vec<Vec<[Slot; 2]>>),
    Block(Block),
    Series(Vec<(Slot, Blocks)>),
    Activation(Vec<Slot>, Activation),
    Patches(Box<Patches>),
}

impl Plan {
    /// `lanes` are those of `isa`, or 1 for one point at a time.
    pub fn new(network: &Valid, isa: Isa, lanes: usize) -> Self {
        let Fused { steps, outputs, slots } = network.fused(block_rows(lanes));
        // Memory is kept busy by asking for the points in proportion to the work that is done.
        let whole: usize = steps.iter().map(|step| step.0.terms()).sum();
        let (lines, mut done) = (lanes * network.frames.len(), 0);
        let stage = |(step, targets): (Step, Vec<Slot>)| {
            let before = (lines * done).div_ceil(whole.max(1));
            done += step.terms();
            let lines_ahead = (lines * done).div_ceil(whole.max(1)) - before;
            PlacedLayer { layer: Compiled::new(step, &targets, isa), targets, lines_ahead }
        };
        let stages = steps.into_iter().map(stage).collect();
        Self { stages, outputs, slots }
    }

    /// The memory of all its weights and tables.
    pub fn bytes(&self) -> usize {
        let of_stage = |stage: &PlacedLayer| size_of_val(&stage.targets[..]) + stage.layer.bytes();
        self.stages.iter().map(of_stage).sum::<usize>() + size_of_val(&self.stages[..])
    }
}

impl Compiled {
    fn new(step: Step, targets: &[Slot], isa: Isa) -> Self {
        let layer = match step {
            Step::Basis(input, is_stored) => return Self::Basis(input, is_stored),
            Step::Sums(sums) => return Self::Sums(SumTable::new(sums, targets)),
            Step::Block(block) => return Self::Block(block),
            Step::Layer(layer) => layer,
        };
        match layer {
            Layer::Gate { rows } => Self::Gate(rows),
            Layer::Series { inputs, coefficients, .. } => Self::Series(
                inputs.into_iter().zip(coefficients.into_iter().map(into_blocks)).collect(),
            ),
            Layer::Activation { inputs, function } => Self::Activation(inputs, function),
            Layer::Pieces(pieces) => Self::Patches(Box::new(Patches::new(&pieces, isa))),
            Layer::Basis { .. } | Layer::Dense { .. } | Layer::Sparse { .. } => {
                unreachable!("fusing leaves none")
            }
        }
    }

    fn bytes(&self) -> usize {
        match self {
            Self::Sums(sums) => sums.bytes(),
            Self::Basis(_, is_stored) => is_stored.len(),
            Self::Gate(rows) => {
                rows.iter().map(|row| size_of_val(row) + size_of_val(&row[..])).sum()
            }
            Self::Block(Block { inputs, weights, bias }) => {
                size_of_val(&inputs[..]) + size_of_val(&weights[..]) + size_of_val(&bias[..])
            }
            Self::Series(all) => {
                all.iter().map(|one| size_of_val(one) + size_of_val(&one.1[..])).sum()
            }
            Self::Activation(inputs, _) => size_of_val(&inputs[..]),
            Self::Patches(patches) => patches.bytes(),
        }
    }
}
