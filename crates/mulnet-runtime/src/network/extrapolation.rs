//! Networks that go on beyond their box with the value and the slope at its nearest point.

use super::{Activation, Builder, Layer, Network, Regions, Value};
use crate::{
    base::error::Result,
    geometry::region::{Frame, Span},
};

/// The start of a network that parts each input into its nearest value in the box, and the rest.
struct Parted {
    builder: Builder,
    nearest: Vec<Value>,
    /// By input, unless it cannot leave its span.
    beyond: Vec<Option<Value>>,
    /// Each is 1 beyond one face.
    masks: Vec<(Value, f64)>,
}

impl Parted {
    /// Masks keep the nearest value exact, where a difference of ramps would round.
    fn new(spans: &[Span]) -> Self {
        let mut builder = Builder::new(vec![Frame::IDENTITY; spans.len()]);
        let (mut nearest, mut beyond, mut masks) = (Vec::new(), Vec::new(), Vec::new());
        for (x, span) in (0..).zip(spans) {
            let ends = [(span.low, -1.0), (span.high, 1.0)]
                .into_iter()
                .filter(|end| end.0.abs() < f64::MAX);
            let mask = |(end, side): (f64, f64)| {
                let excess = builder.affine(&[(x, side)], -side * end);
                (builder.activate(Activation::Step, excess), end)
            };
            let own: Vec<(Value, f64)> = ends.map(mask).collect();
            let inside =
                builder.affine(&Vec::from_iter(own.iter().map(|mask| (mask.0, -1.0))), 1.0);
            let kept = builder.product(x, inside);
            let near = builder.affine(&[&[(kept, 1.0)], &own[..]].concat(), 0.0);
            beyond.push((!own.is_empty()).then(|| builder.affine(&[(x, 1.0), (near, -1.0)], 0.0)));
            nearest.push(near);
            masks.extend(own.iter().map(|mask| (mask.0, 1.0)));
        }
        Self { builder, nearest, beyond, masks }
    }

    fn continued(mut self, network: &Network) -> Result<Network> {
        let results = self.builder.append(&network.with_gradient()?, &self.nearest);
        let (values, slopes) = results.split_at(network.outputs.len());
        let one = self.builder.affine(&[], 1.0);
        let row = |(&value, slopes): (&Value, &[Value])| {
            let steps = slopes
                .iter()
                .zip(&self.beyond)
                .filter_map(|(&slope, rest)| Some([slope, (*rest)?]));
            steps.chain([[value, one]]).collect()
        };
        let rows = values.iter().zip(slopes.chunks(self.nearest.len())).map(row).collect();
        let outputs = self.builder.push(Layer::Gate { rows });
        Ok(self.builder.finish(outputs).without_unused_layers())
    }

    /// A fork that passes the inputs on as they came.
    fn fork(self, switch: Value, sides: [Option<Regions>; 2]) -> Regions {
        let outputs = std::iter::once(switch).chain(0..self.nearest.len() as Value);
        Regions::fork(self.builder.finish(outputs).without_unused_layers(), sides)
    }
}

impl Regions {
    /// Itself within `spans`, and its continuation beyond them.
    pub fn extrapolated(&self, spans: &[Span]) -> Result<Self> {
        let beyond = self.derived(&|network| Ok(network.clone()))?.continued(spans)?;
        let mut parted = Parted::new(spans);
        let is_beyond = parted.builder.affine(&parted.masks, 0.0);
        Ok(parted.fork(is_beyond, [Some(self.clone()), Some(beyond)]))
    }

    /// Each of its networks must read the model's own inputs.
    fn continued(&self, spans: &[Span]) -> Result<Self> {
        let mut parted = Parted::new(spans);
        let Some(sides) = &self.sides else {
            return parted.continued(&self.network).map(Self::from);
        };
        let switch = parted.builder.append(&self.network, &parted.nearest)[0];
        let [low, high] = sides
            .each_ref()
            .map(|side| side.as_ref().map(|side| side.continued(spans)).transpose());
        Ok(parted.fork(switch, [low?, high?]))
    }
}
