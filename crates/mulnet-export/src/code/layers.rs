//! The plain form as JSON. docs/export.md describes the format.

use std::io::{self, Write};

use mulnet_runtime::{
    base::error::{Error, Result},
    model::report::counted,
    network::{Network, Neuron},
};
use serde::Serialize;
use serde_json::{Value as Json, json};

/// Copies can make the plain form far larger than its network. This many take about 1 GB of text.
const MAX_NEURONS: usize = 40_000_000;

#[derive(Serialize)]
struct PlainLayer {
    weights: Vec<(usize, u32, f64)>,
    gates: Vec<(usize, u32, u32, f64)>,
    bias: Vec<f64>,
    /// One name, or one for each row if they differ.
    activation: Json,
}

impl PlainLayer {
    fn new(neurons: &[Neuron]) -> Self {
        let name = |neuron: &Neuron| neuron.activation.map_or_else(|| json!("none"), |f| json!(f));
        let is_uniform = neurons.iter().all(|neuron| neuron.activation == neurons[0].activation);
        let mut layer = Self {
            weights: Vec::new(),
            gates: Vec::new(),
            bias: neurons.iter().map(|neuron| neuron.affine.bias).collect(),
            activation: match neurons.first() {
                Some(first) if is_uniform => name(first),
                _ => neurons.iter().map(name).collect(),
            },
        };
        for (row, neuron) in neurons.iter().enumerate() {
            let used = neuron.affine.weights.iter().filter(|term| term.1 != 0.0);
            layer.weights.extend(used.map(|&(column, weight)| (row, column, weight)));
            layer.gates.extend(neuron.gate.map(|([p, q], weight)| (row, p, q, weight)));
        }
        layer
    }
}

/// What writes the file, if the network has a plain form.
pub(super) fn plain_form(
    network: &Network,
) -> Result<impl FnOnce(&mut dyn Write) -> io::Result<()>> {
    let neurons = network.counts().map_or(0, |counts| counts.neurons);
    if neurons > MAX_NEURONS {
        return Err(Error::argument(format!(
            "the plain form has {}, and the limit is {}",
            counted(neurons, "neuron"),
            counted(MAX_NEURONS, "neuron")
        )));
    }
    let layers = network.plain_layers().ok_or_else(|| {
        Error::argument("a model with pieces has no plain layers; fit it again with `smooth`")
    })?;
    let (centre, scale): (Vec<f64>, Vec<f64>) =
        network.frames.iter().map(|frame| (frame.centre, frame.scale)).unzip();
    Ok(move |file: &mut dyn Write| {
        write!(file, r#"{{"centre":{},"scale":{},"layers":["#, json!(centre), json!(scale))?;
        for (index, neurons) in layers.enumerate() {
            writeln!(file, "{}", if index == 0 { "" } else { "," })?;
            serde_json::to_writer(&mut *file, &PlainLayer::new(&neurons))?;
        }
        writeln!(file, "\n]}}")
    })
}
