//! The checks of a network, and the type that shows that one has passed them.

use std::{ops::Deref, sync::Arc};

use super::{Layer, Network, Value};

/// A model may hold this many values, which bounds the memory that a small file can claim.
const MAX_VALUES: usize = 20_000_000;
/// The derivative of a basis of degree n has n²/4 weights, so a file may not ask for more.
const MAX_BASIS_DEGREE: usize = 4096;

/// A network whose indices and lengths are all right, and can no longer be changed. The vector
/// kernels check no bounds, so they are compiled from nothing else.
#[derive(Clone, Debug)]
pub struct Valid(Arc<Network>);

impl Valid {
    pub fn new(network: impl Into<Arc<Network>>) -> Result<Self, String> {
        let network = network.into();
        network.check_shape(Value::MAX as usize).map(|()| Self(network))
    }
}

impl Deref for Valid {
    type Target = Network;

    fn deref(&self) -> &Network {
        &self.0
    }
}

impl Network {
    /// Checks that it may stand in a model file: it is [`Valid`], finite, and within the limits.
    pub fn validate(&self) -> Result<(), String> {
        if !self.frames.iter().all(|frame| frame.centre.is_finite() && frame.scale.is_finite()) {
            return Err("the map of the inputs is not finite".into());
        }
        for (layer, number) in self.layers.iter().zip(1..) {
            if matches!(layer, Layer::Basis { degree, .. } if *degree > MAX_BASIS_DEGREE) {
                return Err(format!("layer {number}: its degree is above {MAX_BASIS_DEGREE}"));
            }
            if !layer.has_only(|weight| weight.is_finite()) {
                return Err(format!("layer {number}: a weight is not finite"));
            }
        }
        self.check_shape(MAX_VALUES)
    }

    fn check_shape(&self, most_values: usize) -> Result<(), String> {
        let mut known = self.frames.len();
        for (layer, number) in self.layers.iter().zip(1..) {
            layer.check_shape(known).map_err(|fault| format!("layer {number}: {fault}"))?;
            known = known.saturating_add(layer.width());
            if known > most_values {
                return Err(format!("the network has more than {most_values} values"));
            }
        }
        if self.outputs.iter().any(|&output| output as usize >= known) {
            return Err("an output names a value that does not exist".into());
        }
        Ok(())
    }
}
