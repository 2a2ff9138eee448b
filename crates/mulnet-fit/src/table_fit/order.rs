//! The user's inputs in the order and with the signs in which the models have them and without units, so that a network that is
//! shaped from those does not depend on the table's layout either.

use mulnet_runtime::{
    accuracy::precision::Precision,
    base::{error::Result, float::largest},
    geometry::{domain::Domain, input::Input, region::Frame},
    network::{Builder, Network, Value},
};

use super::rows::Rows;

/// The place of each among the user's inputs, and what it is multiplied by.
pub(super) struct Order(Vec<(usize, f64)>);

impl Order {
    /// Inputs of other kinds than plain reals are not those of the models, and stay as they are.
    pub fn new(given: &Domain, rows: &Rows, precision: Precision) -> Self {
        // In single precision, another map would round otherwise than the one that was judged.
        let unit = |place: usize| {
            if precision == Precision::F64 {
                largest(<[f64; 2]>::from(given.spans()[place]))
            } else {
                1.0
            }
        };
        match given.is_box() {
            true => Self(
                rows.inputs
                    .iter()
                    .map(|input| (input.place, input.sign / unit(input.place)))
                    .collect(),
            ),
            false => Self((0..given.dimension()).map(|place| (place, 1.0)).collect()),
        }
    }

    pub fn domain(&self, given: &Domain) -> Result<Domain> {
        let input = |&(place, factor): &(usize, f64)| {
            let (name, own) = (given.names()[place].clone(), &given.inputs()[place]);
            let [a, b] = <[f64; 2]>::from(own.bounds()).map(|end| factor * end);
            (name, if factor == 1.0 { own.clone() } else { Input::Real(a.min(b), a.max(b)) })
        };
        Domain::with_inputs(self.0.iter().map(input))
    }

    /// Inputs that the models ignore stay at their lower ends.
    pub fn given_points(&self, points: &[f64], given: &Domain) -> Vec<f64> {
        let of_point = |point: &[f64]| {
            let mut whole: Vec<f64> = given.spans().iter().map(|span| span.low).collect();
            self.0.iter().zip(point).for_each(|(&(place, factor), x)| {
                whole[place] = given.spans()[place].clamp(x / factor)
            });
            whole
        };
        points.chunks(self.0.len()).flat_map(of_point).collect()
    }

    pub fn given_network(&self, network: &Network, given: &Domain) -> Network {
        let mut frames = vec![Frame::IDENTITY; given.dimension()];
        for (&(place, factor), Frame { centre, scale }) in self.0.iter().zip(&network.frames) {
            frames[place] = Frame { centre: centre / factor + 0.0, scale: factor * scale };
        }
        let mut builder = Builder::new(frames);
        let outputs = builder.embed(network, self.0.iter().map(|own| own.0 as Value).collect());
        builder.finish(outputs)
    }
}
