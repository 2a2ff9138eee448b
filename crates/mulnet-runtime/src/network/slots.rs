//! Giving each value a place in memory.

use super::{Layer, Network, Value};

/// A network whose layers read slots in place of values.
///
/// Inputs take the first slots. Slots are reused once their value has been read for the last time,
/// which keeps the memory in cache.
pub struct Placed {
    /// Each layer with the slots that it writes, which are never among those that it reads.
    pub layers: Vec<(Layer, Vec<Value>)>,
    pub outputs: Vec<Value>,
    pub slots: usize,
}

impl Network {
    pub fn placed(&self) -> Placed {
        // The last layer that reads or makes each value.
        let mut last_use = vec![0; self.value_count()];
        for (index, (layer, values)) in self.numbered_layers().enumerate() {
            layer
                .reads()
                .into_iter()
                .chain(values)
                .for_each(|value| last_use[value as usize] = index);
        }
        self.outputs.iter().for_each(|&value| last_use[value as usize] = usize::MAX);

        let mut slot_of: Vec<Value> = (0..self.frames.len() as Value).collect();
        let (mut slots, mut free, mut layers) = (slot_of.len(), Vec::new(), Vec::new());
        for (index, (layer, values)) in self.numbered_layers().enumerate() {
            let mut placed = layer.clone();
            placed.for_each_read(|value| *value = slot_of[*value as usize]);
            let fresh = |slots: &mut usize| std::mem::replace(slots, *slots + 1) as Value;
            let targets: Vec<Value> =
                values.clone().map(|_| free.pop().unwrap_or_else(|| fresh(&mut slots))).collect();
            slot_of.extend(&targets);
            for value in layer.reads().into_iter().chain(values).map(|value| value as usize) {
                if last_use[value] == index {
                    last_use[value] = usize::MAX;
                    free.push(slot_of[value]);
                }
            }
            layers.push((placed, targets));
        }
        let outputs = self.outputs.iter().map(|&value| slot_of[value as usize]).collect();
        Placed { layers, outputs, slots }
    }
}
