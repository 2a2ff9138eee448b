//! The values that a model reaches between the ends of one input, mapped to [0, 1].
//!
//! A bound that users state is exact, and gets a region of its own. These are known only as well as the forward
//! model is, so the domain has that much slack, and no value that the function takes is lost.

use mulnet_runtime::{
    accuracy::tolerance::Measure,
    base::{error::Result, float::largest, progress::Watch},
    eval::Evaluator,
    geometry::{
        domain::Domain,
        region::{Frame, Span},
    },
    network::{Activation, Builder, Network, Value},
};

use super::forward::{Forward, spread};
use crate::{
    fit::reshape,
    numerics::statistics::range,
    problem::{Options, Tolerances},
};

const PROBES: usize = 4000;
/// Values of one sign that differ by this factor are mapped by their logarithm.
const WIDE_RATIO: f64 = 100.0;
/// The box of the values has this share of its width more at each end, for the extremes between the probes.
const WIDENING: f64 = 0.02;
/// The two ends are known to no less than so many roundings. They are fitted to so many times their error, with
/// so many calls and nanoseconds.
const ROUNDINGS: f64 = 64.0;
const END_ERRORS: f64 = 4.0;
const EFFORT: (usize, f64) = (300_000, 6e9);

pub(super) struct Reach {
    /// From the other inputs to the least and the greatest value, as those are mapped.
    ends: Network,
    evaluator: Evaluator,
    /// The sign of the values, if their logarithm is mapped.
    log: Option<f64>,
    /// How far a value may lie beyond each end, as it is mapped.
    slack: [f64; 2],
    /// Around all the values.
    pub span: Span,
}

fn mapped(log: Option<f64>, value: f64) -> f64 {
    log.map_or(value, |sign| sign * (sign * value).ln())
}

fn unmapped(log: Option<f64>, value: f64) -> f64 {
    log.map_or(value, |sign| sign * (sign * value).exp())
}

impl Reach {
    pub fn new(
        forward: &Forward,
        others: &Domain,
        threads: usize,
        watch: &mut Watch,
    ) -> Result<Self> {
        let (count, probes) = (others.dimension(), spread(others, PROBES));
        let [least, most] =
            forward.ends().map(|end| forward.band(&forward.points(&probes, count, end)));
        let bands = [least?, most?];
        let all = range(bands.iter().flat_map(|band| band.0.iter().chain(&band.1)).copied());
        let is_wide = (all.high / all.low).max(all.low / all.high) > WIDE_RATIO
            && all.low.signum() == all.high.signum();
        let log = is_wide.then_some(all.high.signum());
        let whole = Span { low: mapped(log, all.low), high: mapped(log, all.high) };
        let errors = bands.each_ref().map(|(low, high)| {
            let own = largest(
                low.iter()
                    .zip(high)
                    .map(|(&low, &high)| (mapped(log, high) - mapped(log, low)) / 2.0),
            );
            own.max(ROUNDINGS * f64::EPSILON * largest([whole.low, whole.high]))
        });
        let function = |points: &[f64]| {
            let [low, high] =
                forward.ends().map(|end| forward.values(&forward.points(points, count, end)));
            low.into_iter()
                .zip(high)
                .flat_map(|(low, high)| [mapped(log, low), mapped(log, high)])
                .collect()
        };
        // A network's own pieces jump by its error, which no closer fit could follow cheaply.
        let tols = Some(Tolerances::InOrder(errors.map(|error| END_ERRORS * error).into()));
        let options = Options {
            tols,
            measure: Some(Measure::Absolute),
            max_calls: Some(EFFORT.0),
            threads,
            ..Options::new(others.clone())
        };
        let outcome = reshape(&options, &function, EFFORT.1, watch)?;
        let ends = Network::clone(&outcome.regions.network);
        let slack = [0, 1].map(|end| errors[end] + outcome.per_output[end].error);
        let room = WIDENING * whole.width() + largest(slack);
        let span =
            Span { low: unmapped(log, whole.low - room), high: unmapped(log, whole.high + room) };
        Ok(Self { evaluator: Evaluator::new(ends.clone(), others.spans()), ends, log, slack, span })
    }

    /// The values at `points`, each of which has the other inputs and then a share of the way between the ends.
    pub fn values(&self, points: &[f64]) -> Vec<f64> {
        let count = self.ends.frames.len();
        let others: Vec<f64> =
            points.chunks(count + 1).flat_map(|point| &point[..count]).copied().collect();
        let ends = self.evaluator.values(&others, 1);
        let value = |(point, ends): (&[f64], &[f64])| {
            unmapped(self.log, ends[0] + point[count] * (ends[1] - ends[0]))
        };
        points.chunks(count + 1).zip(ends.chunks(2)).map(value).collect()
    }

    /// The fork from the inputs of the inverse, whose value comes at `axis`, to such points. Its first output is
    /// positive within the domain.
    pub fn fork(&self, axis: usize) -> Network {
        let inputs = self.ends.frames.len() + 1;
        let mut builder = Builder::new(vec![Frame::IDENTITY; inputs]);
        let others: Vec<Value> =
            (0..inputs as Value).filter(|&input| input != axis as Value).collect();
        let (ends, mut value) = (builder.append(&self.ends, &others), axis as Value);
        if let Some(sign) = self.log {
            value = builder.affine(&[(value, sign)], 0.0);
            value = builder.activate(Activation::Log, value);
            value = builder.affine(&[(value, sign)], 0.0);
        }
        let [above, below, width] = [[value, ends[0]], [ends[1], value], [ends[1], ends[0]]]
            .map(|[a, b]| builder.affine(&[(a, 1.0), (b, -1.0)], 0.0));
        let scale = builder.activate(Activation::Reciprocal, width);
        let margins = [(above, self.slack[0]), (below, self.slack[1])].map(|(gap, slack)| {
            let margin = builder.affine(&[(gap, 1.0)], slack);
            builder.product(margin, scale)
        });
        let is_inside = builder.product(margins[0], margins[1]);
        // The share, held within [0, 1].
        let share = builder.product(above, scale);
        let (share, excess) =
            (builder.activate(Activation::Relu, share), builder.affine(&[(share, 1.0)], -1.0));
        let excess = builder.activate(Activation::Relu, excess);
        let share = builder.affine(&[(share, 1.0), (excess, -1.0)], 0.0);
        builder.finish([&[is_inside], &others[..], &[share]].concat())
    }
}
