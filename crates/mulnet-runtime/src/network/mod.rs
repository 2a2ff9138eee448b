//! The one network type that every method produces.
//!
//! Values are numbered in the order of their making: first the mapped inputs, then the outputs of
//! each layer. A layer may read any earlier value.
//!
//! [`arithmetic`] states the operations of every layer once, for any kind of number. A [`Tape`] runs
//! a network in it, and exporters print it.
//!
//! Of this crate, it may use `base`, `geometry` and `accuracy`.

pub mod arithmetic;
mod cell_table;
mod circuit;
mod derivative;
mod extrapolation;
pub mod fixed;
pub mod fused;
mod layer;
mod pieces;
mod plain;
mod ranges;
mod regions;
mod slots;
mod straight_line;
mod tape;
mod valid;
mod value;
mod wiring;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use self::{
    arithmetic::{Arithmetic, Doubles},
    cell_table::{CellTable, Run, Runs, horner_order, row_lanes, term_runs},
    circuit::{Neuron, factor_levels},
    derivative::series_derivative,
    layer::{Activation, Layer, Row, Wiring},
    pieces::{MAX_PIECE_INPUTS, Pieces, Powers},
    regions::{MAX_FORKS_DEEP, Regions},
    slots::Placed,
    straight_line::{Operation, StraightLine},
    tape::Tape,
    valid::Valid,
    value::Value,
};
use crate::geometry::region::{Frame, Span};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Network {
    /// Value i is input i mapped by frame i.
    pub frames: Vec<Frame>,
    pub layers: Vec<Layer>,
    pub outputs: Vec<Value>,
}

impl Network {
    pub fn value_count(&self) -> usize {
        self.frames.len() + self.layers.iter().map(Layer::width).sum::<usize>()
    }

    /// Each layer with the values that it makes.
    pub fn numbered_layers(&self) -> impl Iterator<Item = (&Layer, Range<Value>)> {
        self.layers.iter().scan(self.frames.len() as Value, |next, layer| {
            let first = *next;
            *next += layer.width() as Value;
            Some((layer, first..*next))
        })
    }

    /// Whether it is made of sums and products alone.
    pub fn is_pure(&self) -> bool {
        !self
            .layers
            .iter()
            .any(|layer| matches!(layer, Layer::Activation { .. } | Layer::Pieces(_)))
    }

    pub fn parameters(&self) -> usize {
        self.layers.iter().map(Layer::parameters).sum()
    }

    /// The first layer of pieces, if there is one.
    pub fn pieces(&self) -> Option<&Pieces> {
        self.layers.iter().find_map(|layer| match layer {
            Layer::Pieces(pieces) => Some(pieces),
            _ => None,
        })
    }
}

/// Assembles a [`Network`] layer by layer.
pub struct Builder {
    network: Network,
    values: Value,
}

impl Builder {
    /// Values `0..frames.len()` are the mapped inputs.
    pub fn new(frames: Vec<Frame>) -> Self {
        let values = frames.len() as Value;
        Self { network: Network { frames, layers: Vec::new(), outputs: Vec::new() }, values }
    }

    /// Starts with each input mapped from its span to [-1, 1].
    pub fn on(spans: &[Span]) -> Self {
        Self::new(spans.iter().map(|span| span.frame()).collect())
    }

    /// Goes on from the last layer of `network`.
    pub fn extending(network: Network) -> Self {
        Self { values: network.value_count() as Value, network }
    }

    /// The number that the next value will get.
    pub fn next(&self) -> Value {
        self.values
    }

    /// Adds a layer, unless it is empty, and returns its values.
    pub fn push(&mut self, layer: Layer) -> Range<Value> {
        let first = self.values;
        self.values += layer.width() as Value;
        if self.values > first {
            self.network.layers.push(layer);
        }
        first..self.values
    }

    /// Adds Σ weight·value + bias.
    pub fn affine(&mut self, weights: &[(Value, f64)], bias: f64) -> Value {
        match (weights, bias) {
            (&[(value, 1.0)], 0.0) => value,
            _ => {
                self.push(Layer::Sparse { rows: vec![Row { weights: weights.into(), bias }] }).start
            }
        }
    }

    pub fn activate(&mut self, function: Activation, value: Value) -> Value {
        self.push(Layer::Activation { inputs: vec![value], function }).start
    }

    pub fn product(&mut self, left: Value, right: Value) -> Value {
        self.push(Layer::Gate { rows: vec![vec![[left, right]]] }).start
    }

    /// Adds the layers of `network`, with `mapped` for its mapped inputs, and returns its outputs.
    pub fn embed(&mut self, network: &Network, mut mapped: Vec<Value>) -> Vec<Value> {
        for mut layer in network.layers.iter().cloned() {
            layer.for_each_read(|value| *value = mapped[*value as usize]);
            mapped.extend(self.push(layer));
        }
        network.outputs.iter().map(|&output| mapped[output as usize]).collect()
    }

    /// Like [`Self::embed`], with `inputs` that its frames are still to map.
    pub fn append(&mut self, network: &Network, inputs: &[Value]) -> Vec<Value> {
        let mapped = inputs.iter().zip(&network.frames).map(|(&x, &frame)| self.map(x, frame));
        let mapped = mapped.collect();
        self.embed(network, mapped)
    }

    /// Adds the map of `frame`, which rounds just as that of an input does.
    pub fn map(&mut self, value: Value, frame: Frame) -> Value {
        let centred = self.affine(&[(value, 1.0)], -frame.centre + 0.0);
        self.affine(&[(centred, frame.scale)], 0.0)
    }

    pub fn finish(mut self, outputs: impl IntoIterator<Item = Value>) -> Network {
        self.network.outputs = outputs.into_iter().collect();
        self.network
    }
}
