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
        let mut places = Places::new(self, &self.outputs);
        for (index, (layer, values)) in self.numbered_layers().enumerate() {
            places.note_uses(index, layer.reads().into_iter().chain(values));
        }
        let mut layers = Vec::new();
        for (index, (layer, values)) in self.numbered_layers().enumerate() {
            let targets = places.assign(index, layer.reads(), &values.collect::<Vec<_>>());
            let mut placed = layer.clone();
            placed.for_each_read(|value| *value = places.slot(*value));
            layers.push((placed, targets));
        }
        let outputs = self.outputs.iter().map(|&value| places.slot(value)).collect();
        Placed { layers, outputs, slots: places.count() }
    }
}

/// The slots of a network's values. The uses of all steps are noted first, and then each is assigned.
pub(super) struct Places {
    /// The last step that reads or makes each value, or [`NEVER`] if its slot is not to be freed.
    last_use: Vec<usize>,
    slot_of: Vec<Value>,
    free: Vec<Value>,
    count: usize,
}

const NEVER: usize = usize::MAX;

impl Places {
    pub fn new(network: &Network, outputs: &[Value]) -> Self {
        let mut last_use = vec![0; network.value_count()];
        outputs.iter().for_each(|&value| last_use[value as usize] = NEVER);
        let slot_of = (0..last_use.len() as Value).collect();
        Self { last_use, slot_of, free: Vec::new(), count: network.frames.len() }
    }

    pub fn note_uses(&mut self, step: usize, values: impl Iterator<Item = Value>) {
        for value in values {
            self.last_use[value as usize] = self.last_use[value as usize].max(step);
        }
    }

    /// Returns the slots of the values that `step` makes.
    pub fn assign(&mut self, step: usize, reads: Vec<Value>, made: &[Value]) -> Vec<Value> {
        for &value in made {
            self.slot_of[value as usize] = self.free.pop().unwrap_or_else(|| {
                self.count += 1;
                self.count as Value - 1
            });
        }
        for &value in reads.iter().chain(made) {
            if self.last_use[value as usize] == step {
                self.last_use[value as usize] = NEVER;
                self.free.push(self.slot(value));
            }
        }
        made.iter().map(|&value| self.slot(value)).collect()
    }

    pub fn slot(&self, value: Value) -> Value {
        self.slot_of[value as usize]
    }

    pub fn count(&self) -> usize {
        self.count
    }
}
