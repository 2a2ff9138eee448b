//! A network compiled for one width of register.

use super::{patches::Patches, tile::Slot};
use crate::network::{
    Activation, Layer, Placed, Row, Valid,
    arithmetic::{Blocks, into_blocks},
};

/// Its slots are those of `Network::placed`.
#[derive(Debug)]
pub(super) struct Plan {
    pub stages: Vec<PlacedLayer>,
    pub outputs: Vec<Slot>,
    pub slots: usize,
}

/// A layer that reads slots, and the slots that it writes. The two never overlap.
#[derive(Debug)]
pub(super) struct PlacedLayer {
    pub layer: Compiled,
    pub targets: Vec<Slot>,
}

#[derive(Debug)]
pub(super) enum Compiled {
    Dense {
        inputs: Vec<Slot>,
        weights: Vec<f64>,
        bias: Vec<f64>,
    },
    Sparse(Vec<Row>),
    Gate(Vec<Vec<[Slot; 2]>>),
    Basis(Slot),
    Series(Vec<(Slot, Blocks)>),
    Activation(Vec<Slot>, Activation),
    Patches(Patches),
    #[cfg(target_arch = "x86_64")]
    Picks(super::picks::Picks),
}

impl Plan {
    /// A plan of 8 `lanes` is for AVX-512 only.
    pub fn new(network: &Valid, lanes: usize) -> Self {
        let Placed { layers, outputs, slots } = network.placed();
        let stage = |(layer, targets)| PlacedLayer { layer: Compiled::new(layer, lanes), targets };
        let stages = layers.into_iter().map(stage).collect();
        Self { stages, outputs, slots }
    }

    /// The memory of all its weights and tables.
    pub fn bytes(&self) -> usize {
        let of_stage = |stage: &PlacedLayer| size_of_val(&stage.targets[..]) + stage.layer.bytes();
        self.stages.iter().map(of_stage).sum::<usize>() + size_of_val(&self.stages[..])
    }
}

impl Compiled {
    fn new(layer: Layer, lanes: usize) -> Self {
        match layer {
            Layer::Dense { inputs, weights, bias } => Self::Dense { inputs, weights, bias },
            Layer::Sparse { rows } => Self::Sparse(rows),
            Layer::Gate { rows } => Self::Gate(rows),
            Layer::Basis { input, .. } => Self::Basis(input),
            Layer::Series { inputs, coefficients, .. } => Self::Series(
                inputs.into_iter().zip(coefficients.into_iter().map(into_blocks)).collect(),
            ),
            Layer::Activation { inputs, function } => Self::Activation(inputs, function),
            #[cfg(target_arch = "x86_64")]
            Layer::Pieces(pieces) if pieces.partition.cell_count() <= pickable_cells(lanes) => {
                Self::Picks(super::picks::Picks::new(&pieces))
            }
            Layer::Pieces(pieces) => Self::Patches(Patches::new(&pieces, lanes)),
        }
    }

    fn bytes(&self) -> usize {
        match self {
            Self::Dense { inputs, weights, bias } => {
                4 * inputs.len() + 8 * (weights.len() + bias.len())
            }
            Self::Sparse(rows) => {
                rows.iter().map(|row| size_of_val(row) + size_of_val(&row.weights[..])).sum()
            }
            Self::Gate(rows) => {
                rows.iter().map(|row| size_of_val(row) + size_of_val(&row[..])).sum()
            }
            Self::Basis(_) => 0,
            Self::Series(all) => {
                all.iter().map(|one| size_of_val(one) + size_of_val(&one.1[..])).sum()
            }
            Self::Activation(inputs, _) => size_of_val(&inputs[..]),
            Self::Patches(patches) => patches.bytes(),
            #[cfg(target_arch = "x86_64")]
            Self::Picks(picks) => picks.bytes(),
        }
    }
}

/// The most pieces whose coefficients can be picked from registers of this many lanes.
pub fn pickable_cells(lanes: usize) -> usize {
    match lanes {
        #[cfg(target_arch = "x86_64")]
        8 => super::picks::CELLS,
        _ => 0,
    }
}
