//! The shape of a network in training, the place of each weight, and its form as a [`Network`].

use std::ops::Range;

use mulnet_runtime::{
    geometry::region::Frame,
    network::{Activation, Builder, Layer, Network, Row, Value},
};

use super::{LayerKind, Nonlinearity};

/// An affine input layer, `blocks` layers of one kind and an affine output layer.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stack {
    pub inputs: usize,
    pub outputs: usize,
    pub blocks: usize,
    pub width: usize,
    pub kind: LayerKind,
    pub activation: Nonlinearity,
}

/// One layer. Its parameters are its weights row by row, then its biases, then its gates.
#[derive(Clone, Debug)]
pub(super) struct Stage {
    pub kind: LayerKind,
    pub activation: Nonlinearity,
    pub inputs: usize,
    pub outputs: usize,
    pub weights: Range<usize>,
    pub bias: Range<usize>,
    pub gates: Range<usize>,
}

impl Stage {
    /// The input that gate `neuron` of a product layer multiplies input `neuron` by.
    #[inline(always)]
    pub fn partner(&self, neuron: usize) -> usize {
        if neuron + 1 == self.inputs { 0 } else { neuron + 1 }
    }
}

impl Stack {
    pub fn stages(&self) -> Vec<Stage> {
        let mut first = 0;
        let stage = |index: usize| {
            let (is_first, is_last) = (index == 0, index == self.blocks + 1);
            let inputs = if is_first { self.inputs } else { self.width };
            let outputs = if is_last { self.outputs } else { self.width };
            let kind = if is_first || is_last { LayerKind::Mlp } else { self.kind };
            let activation = if is_last { Nonlinearity::None } else { self.activation };
            let gates = match kind {
                LayerKind::Product => outputs,
                LayerKind::SingleGate => 1,
                LayerKind::Mlp => 0,
            };
            let [weights, bias, gates] = [inputs * outputs, outputs, gates].map(|count| {
                first += count;
                first - count..first
            });
            Stage { kind, activation, inputs, outputs, weights, bias, gates }
        };
        (0..self.blocks + 2).map(stage).collect()
    }

    pub fn parameter_count(&self) -> usize {
        self.stages().last().map_or(0, |stage| stage.gates.end)
    }

    /// Each gate gets a value of its own with one reader, so that it counts as part of that neuron.
    pub fn to_network(self, parameters: &[f64], frames: Vec<Frame>) -> Network {
        let mut builder = Builder::new(frames);
        let mut values: Vec<Value> = (0..self.inputs as Value).collect();
        // A single gate with no activation after it passes into the neurons of the next layer,
        // which saves a layer of depth.
        let mut deferred: Option<f64> = None;
        for stage in self.stages() {
            let [weights, bias, gates] =
                [&stage.weights, &stage.bias, &stage.gates].map(|part| &parameters[part.clone()]);
            let gate_of = |neuron: usize| match deferred {
                Some(gate) => {
                    Some(([values[0], values[1]], gate * weights[neuron * stage.inputs + 1]))
                }
                None => (stage.kind == LayerKind::Product)
                    .then(|| ([values[neuron], values[stage.partner(neuron)]], gates[neuron])),
            };
            let gated: Vec<_> = (0..stage.outputs).filter_map(gate_of).collect();
            values = push_neurons(&mut builder, &values, weights, bias, &gated).collect();
            let single = (stage.kind == LayerKind::SingleGate).then(|| gates[0]);
            let function = match stage.activation {
                Nonlinearity::None => {
                    deferred = single;
                    continue;
                }
                Nonlinearity::Relu => Activation::Relu,
                Nonlinearity::Sigmoid => Activation::Sigmoid,
                Nonlinearity::Tanh => Activation::Tanh,
            };
            if let Some(gate) = single {
                let gated = [([values[0], values[1]], gate)];
                values[1] = push_neurons(&mut builder, &values[1..2], &[1.0], &[0.0], &gated).start;
            }
            values = builder.push(Layer::Activation { inputs: values, function }).collect();
        }
        builder.finish(values)
    }
}

/// Adds an affine layer with no gates, or with a pair and its weight for each neuron.
fn push_neurons(
    builder: &mut Builder,
    inputs: &[Value],
    weights: &[f64],
    bias: &[f64],
    gates: &[([Value; 2], f64)],
) -> Range<Value> {
    if gates.is_empty() {
        let (inputs, weights, bias) = (inputs.to_vec(), weights.to_vec(), bias.to_vec());
        return builder.push(Layer::Dense { inputs, weights, bias });
    }
    let products =
        builder.push(Layer::Gate { rows: gates.iter().map(|gate| vec![gate.0]).collect() });
    let rows = (weights.chunks(inputs.len()).zip(bias).zip(products.zip(gates))).map(
        |((row, &bias), (product, gate))| {
            let terms = inputs.iter().copied().zip(row.iter().copied());
            Row { weights: terms.chain([(product, gate.1)]).collect(), bias }
        },
    );
    builder.push(Layer::Sparse { rows: rows.collect() })
}
