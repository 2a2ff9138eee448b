//! Laying a network out in its plain form.

use super::{
    Network,
    circuit::{Circuit, Counts, Neuron, Node, factor_levels},
};

impl Network {
    /// The layers of the plain form, which a network with pieces does not have. A neuron reads the
    /// layer before its own by position, and the last layer is the outputs.
    pub fn plain_layers(&self) -> Option<impl Iterator<Item = Vec<Neuron>> + use<>> {
        Circuit::new(self).map(Circuit::into_layers)
    }

    /// Its neurons, each of which reads earlier ones by position, and the positions of the outputs.
    /// The inputs come first. They, and neurons that no output depends on, are blank.
    pub fn neurons(&self) -> Option<(Vec<Neuron>, Vec<Node>)> {
        let mut circuit = Circuit::new(self)?;
        let mut neurons = vec![Neuron::default(); circuit.neurons.len()];
        for node in circuit.needed() {
            std::mem::swap(&mut neurons[node], &mut circuit.neurons[node]);
        }
        Some((neurons, circuit.outputs))
    }

    /// The counts of the plain form, which a network with pieces does not have.
    pub fn counts(&self) -> Option<Counts> {
        let circuit = Circuit::new(self)?;
        let input_levels = self.frames.iter().map(|frame| factor_levels(frame.scale)).collect();
        Some(circuit.counts(input_levels))
    }
}
