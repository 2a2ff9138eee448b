//! The points of a training run, and the units in which the network sees them.

use mulnet_fit::numerics::{chebyshev::extrema, statistics::moments};
use mulnet_runtime::{
    base::{
        random::Random,
        samples::{Samples, column},
    },
    geometry::region::{Frame, Span},
    network::Network,
};

use super::{Sampling, stack::Stack};

/// The first weights give outputs whose deviation lies between these.
const MIN_PLAIN: f64 = 0.25;
const MAX_PLAIN: f64 = 2.0;
/// A constant has no deviation but the rounding of its mean, which stays below this share.
const MIN_DEVIATION: f64 = 1e-12;

/// `count` points of the box, row by row.
pub(super) fn points(
    spans: &[Span],
    count: usize,
    sampling: Sampling,
    mut random: Random,
) -> Vec<f64> {
    let mut points = vec![0.0; count * spans.len()];
    for (axis, &span) in spans.iter().enumerate() {
        let coordinates = match sampling {
            Sampling::Uniform => (0..count).map(|_| random.between(span.low, span.high)).collect(),
            Sampling::Chebyshev => {
                let mut nodes = extrema(span, count);
                if axis > 0 {
                    random.shuffle(&mut nodes);
                }
                nodes
            }
        };
        let slots = points[axis..].iter_mut().step_by(spans.len());
        slots.zip(coordinates).for_each(|(slot, x)| *slot = x);
    }
    points
}

/// An output is `mean` + `size` times what the network learns.
#[derive(Clone, Copy, Debug)]
pub(super) struct Unit {
    mean: f64,
    pub size: f64,
}

impl Unit {
    /// An output of about the size that the first weights give is learned as it is, as in the paper.
    fn of(values: impl Iterator<Item = f64> + Clone) -> Self {
        let (mean, deviation) = moments(values);
        if mean.abs() <= 1.0 && (MIN_PLAIN..=MAX_PLAIN).contains(&deviation) {
            return Self { mean: 0.0, size: 1.0 };
        }
        Self { mean, size: deviation.max(MIN_DEVIATION * mean.abs()).max(f64::MIN_POSITIVE) }
    }
}

/// The training and test samples in the network's units.
pub(super) struct Dataset {
    pub train: Samples,
    pub test: Samples,
    pub units: Vec<Unit>,
    frames: Vec<Frame>,
}

impl Dataset {
    /// Inputs are mapped to [-1, 1] if `is_centred`, and otherwise to the paper's [0, 1].
    pub fn new(train: &Samples, test: &Samples, spans: &[Span], is_centred: bool) -> Self {
        let frame = |span: &Span| match is_centred {
            true => span.frame(),
            false => Frame { centre: span.low, scale: span.width().recip() },
        };
        let frames: Vec<Frame> = spans.iter().map(frame).collect();
        let unit = |output| Unit::of(column(&train.values, output, train.outputs));
        let units: Vec<Unit> = (0..train.outputs).map(unit).collect();
        let [train, test] = [train, test].map(|samples| {
            let points = samples.points.iter().zip(frames.iter().cycle());
            let values = samples.values.iter().zip(units.iter().cycle());
            Samples {
                points: points.map(|(&x, frame)| frame.apply(x)).collect(),
                values: values.map(|(y, unit)| (y - unit.mean) / unit.size).collect(),
                ..*samples
            }
        });
        Self { train, test, units, frames }
    }

    /// The network with these parameters, in the user's units.
    pub fn network(&self, stack: &Stack, mut parameters: Vec<f64>) -> Network {
        let last = &stack.stages()[stack.blocks + 1];
        for (output, unit) in self.units.iter().enumerate() {
            let row = &mut parameters[last.weights.start + output * last.inputs..][..last.inputs];
            row.iter_mut().for_each(|weight| *weight *= unit.size);
            let bias = &mut parameters[last.bias.start + output];
            *bias = unit.mean + unit.size * *bias;
        }
        stack.to_network(&parameters, self.frames.clone())
    }
}
