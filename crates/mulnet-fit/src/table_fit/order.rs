//! The user's inputs in the order and with the signs in which the models have them, so that a network that is
//! shaped from those does not depend on the table's layout either.

use mulnet_runtime::{
    base::error::Result,
    geometry::{domain::Domain, input::Input, region::Frame},
    network::{Builder, Network, Value},
};

use super::rows::Rows;

/// The place of each among the user's inputs, and its sign.
pub(super) struct Order(Vec<(usize, f64)>);

impl Order {
    /// Inputs of other kinds than plain reals are not those of the models, and stay as they are.
    pub fn new(given: &Domain, rows: &Rows) -> Self {
        match given.is_box() {
            true => Self(rows.inputs.iter().map(|input| (input.place, input.sign)).collect()),
            false => Self((0..given.dimension()).map(|place| (place, 1.0)).collect()),
        }
    }

    pub fn domain(&self, given: &Domain) -> Result<Domain> {
        let input = |&(place, sign): &(usize, f64)| {
            let (name, own) = (given.names()[place].clone(), &given.inputs()[place]);
            if sign > 0.0 {
                (name, own.clone())
            } else {
                (name, Input::Real(-own.bounds().1, -own.bounds().0))
            }
        };
        Domain::with_inputs(self.0.iter().map(input))
    }

    /// Inputs that the models ignore stay at their lower ends.
    pub fn given_points(&self, points: &[f64], given: &Domain) -> Vec<f64> {
        let of_point = |point: &[f64]| {
            let mut whole: Vec<f64> = given.spans().iter().map(|span| span.low).collect();
            self.0.iter().zip(point).for_each(|(&(place, sign), x)| whole[place] = sign * x);
            whole
        };
        points.chunks(self.0.len()).flat_map(of_point).collect()
    }

    pub fn given_network(&self, network: &Network, given: &Domain) -> Network {
        let mut frames = vec![Frame::IDENTITY; given.dimension()];
        for (&(place, sign), Frame { centre, scale }) in self.0.iter().zip(&network.frames) {
            frames[place] = Frame { centre: sign * centre + 0.0, scale: sign * scale };
        }
        let mut builder = Builder::new(frames);
        let outputs = builder.embed(network, self.0.iter().map(|own| own.0 as Value).collect());
        builder.finish(outputs)
    }
}
