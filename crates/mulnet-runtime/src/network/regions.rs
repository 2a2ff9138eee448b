//! A tree of networks, for a function that has borders or a domain that is not a box.

use std::sync::Arc;

use super::{Builder, Layer, Network, Row, Value};
use crate::{base::error::Result, geometry::region::Frame};

/// JSON readers limit nesting, and each fork takes two levels of it.
pub const MAX_FORKS_DEEP: usize = 48;

/// Without `sides`, the outputs of the network are the results. With them it is a *fork*: its first
/// output picks a side, the second if it is above zero, and its other outputs are that side's inputs.
#[derive(Clone, Debug, PartialEq)]
pub struct Regions {
    pub network: Arc<Network>,
    /// A side that is `None` is outside the domain.
    pub sides: Option<Box<[Option<Regions>; 2]>>,
}

impl From<Network> for Regions {
    fn from(network: Network) -> Self {
        Self { network: network.into(), sides: None }
    }
}

impl Regions {
    pub fn fork(network: Network, sides: [Option<Self>; 2]) -> Self {
        Self { network: network.into(), sides: Some(sides.into()) }
    }

    fn inner_sides(&self) -> impl Iterator<Item = &Self> {
        self.sides.iter().flat_map(|sides| sides.iter().flatten())
    }

    /// This one, and then all below it.
    pub fn nodes(&self) -> Vec<&Self> {
        std::iter::once(self).chain(self.inner_sides().flat_map(Self::nodes)).collect()
    }

    /// The network of each region.
    pub fn leaves(&self) -> impl Iterator<Item = &Network> {
        self.nodes().into_iter().filter(|node| node.sides.is_none()).map(|node| &*node.network)
    }

    /// The number of results for each point.
    pub fn width(&self) -> usize {
        self.leaves().next().map_or(0, |leaf| leaf.outputs.len())
    }

    /// Whether some of the box is outside the domain.
    pub fn has_outside(&self) -> bool {
        let is_open = |node: &Self| node.sides.iter().any(|sides| sides.contains(&None));
        self.nodes().into_iter().any(is_open)
    }

    /// The same forks, with the number of each region as its result.
    pub fn numbered(&self) -> Self {
        self.numbered_from(&mut 0.0)
    }

    fn numbered_from(&self, count: &mut f64) -> Self {
        let Some(sides) = &self.sides else {
            let mut builder = Builder::new(self.network.frames.clone());
            let rows = vec![Row { weights: Vec::new(), bias: *count }];
            let number = builder.push(Layer::Sparse { rows });
            *count += 1.0;
            return builder.finish(number).into();
        };
        let sides = sides.each_ref().map(|side| Some(side.as_ref()?.numbered_from(count)));
        Self { network: self.network.clone(), sides: Some(sides.into()) }
    }

    /// With the layers that `append` adds to the outputs of each region, and their outputs.
    pub fn followed_by(&self, append: &dyn Fn(&mut Builder, &[Value]) -> Vec<Value>) -> Self {
        let Some(sides) = &self.sides else {
            let mut builder = Builder::extending(Network::clone(&self.network));
            let outputs = append(&mut builder, &self.network.outputs);
            return builder.finish(outputs).without_unused_layers().into();
        };
        let sides = sides.each_ref().map(|side| Some(side.as_ref()?.followed_by(append)));
        Self { network: self.network.clone(), sides: Some(sides.into()) }
    }

    /// With `derive` applied to each region, as a network of the model's own inputs.
    pub fn derived(&self, derive: &dyn Fn(&Network) -> Result<Network>) -> Result<Self> {
        if self.sides.is_none() {
            return derive(&self.network).map(Self::from);
        }
        let inputs = self.network.frames.len();
        let plain = Builder::new(vec![Frame::IDENTITY; inputs]).finish(0..inputs as Value);
        self.derived_after(&plain, derive)
    }

    /// The outputs of `before` are the inputs of this node.
    fn derived_after(
        &self,
        before: &Network,
        derive: &dyn Fn(&Network) -> Result<Network>,
    ) -> Result<Self> {
        let mut builder = Builder::extending(before.clone());
        let outputs = builder.append(&self.network, &before.outputs);
        let whole = builder.finish(outputs);
        let Some(sides) = &self.sides else { return derive(&whole).map(Self::from) };
        let with =
            |outputs: Vec<Value>| Network { outputs, ..whole.clone() }.without_unused_layers();
        let passed = with(whole.outputs[1..].to_vec());
        let [low, high] = sides
            .each_ref()
            .map(|side| side.as_ref().map(|side| side.derived_after(&passed, derive)).transpose());
        let inputs = 0..whole.frames.len() as Value;
        let fork = with(std::iter::once(whole.outputs[0]).chain(inputs).collect());
        Ok(Self::fork(fork, [low?, high?]))
    }

    /// Checks that it may stand in a model file.
    pub fn validate(&self) -> Result<(), String> {
        for node in self.nodes() {
            node.network.validate()?;
            let passes_on = |side: &Self| {
                let inputs = side.network.frames.len();
                inputs > 0 && 1 + inputs == node.network.outputs.len()
            };
            if node.sides.is_some()
                && (node.inner_sides().count() == 0 || !node.inner_sides().all(passes_on))
            {
                return Err("a fork needs a side, and an output for each input of that".into());
            }
        }
        let width = self.width();
        if self.leaves().any(|leaf| leaf.outputs.len() != width) {
            return Err("its regions differ in their number of outputs".into());
        }
        Ok(())
    }
}
