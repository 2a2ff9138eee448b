//! Shaping a network whose derivatives hold, and estimating their errors from the reference alone.
//!
//! A fine network stands for the reference. A coarse one shows by how much differentiating amplifies the
//! errors of such a series. The reference's checked error, times that, bounds its own derivatives.

use mulnet_runtime::{
    base::{error::Result, float::largest},
    eval::Evaluator,
    network::Network,
};

use super::shaping::{self, Shapers};
use crate::{
    problem::{Goal, Problem, Trends},
    shape::{self, Shaped, Shaper},
    source::Source,
    verify::{
        AMPLIFICATION, DERIVATIVE_SEARCH, Judge, Judgement,
        derivatives::{Gauge, corners},
        probes,
    },
};

/// The share of the room that the fine network takes.
const FINE: f64 = 0.03;
/// The coarse one takes up to so many times the room, until it is this many times further off than the fine.
const COARSE: [f64; 3] = [1.0, 30.0, 1000.0];
const CLEARLY: f64 = 3.0;
const VALUE_PROBES: usize = 4000;
const CORNERS: usize = 20_000;
/// However the coarse network does, errors are amplified at least as those of a cubic are, by order.
const LEAST_AMPLIFICATION: [f64; 2] = [18.0, 96.0];
/// The network may always add this share of a tolerance, and is shaped anew so many times to keep to that.
const LEAST_SHARE: f64 = 0.3;
const ATTEMPTS: usize = 4;
/// With less of the room, pieces would be too many to be fast.
const LEAST_ROOM: f64 = 1e-6;

/// What is known of one order of derivatives.
struct Order<'a> {
    gauge: Gauge<'a>,
    fine: Evaluator,
    points: Vec<f64>,
    units: Vec<f64>,
    /// The errors of the fine network, by output.
    errors: Vec<f64>,
}

impl Order<'_> {
    /// By output: those of `network`, which lies inside the chart, from the fine one.
    fn distances(
        &self,
        problem: &Problem,
        network: &Network,
        source: &mut Source,
    ) -> Result<Vec<f64>> {
        let found = self.gauge.evaluator(&problem.chart.compose(network).into())?;
        let points = [&self.points[..], &problem.chart.invert(&corners(network, CORNERS))].concat();
        let worst = self.gauge.search(
            &found,
            &|points| exact(&self.fine, points),
            (&points, &self.units),
            source.watch(),
        )?;
        Ok(worst.iter().map(|own| DERIVATIVE_SEARCH * own.error).collect())
    }
}

pub(super) fn exact(derivatives: &Evaluator, points: &[f64]) -> [Vec<f64>; 2] {
    let values = derivatives.values(points, 1);
    let doubts = vec![0.0; values.len()];
    [values, doubts]
}

/// By output: the largest distance between the values of two networks, in the measure's units.
fn value_distances(problem: &Problem, judge: &Judge, pair: [&Network; 2]) -> Vec<f64> {
    let points = problem.chart.snap(&probes(problem.domain.spans(), VALUE_PROBES));
    let [found, truths] = pair
        .map(|network| Evaluator::new(network.clone(), problem.domain.spans()).values(&points, 1));
    let (outputs, measure) = (judge.sizes().len(), problem.tolerance.measure);
    let of_output = |(output, &size)| {
        largest(
            found
                .chunks(outputs)
                .zip(truths.chunks(outputs))
                .map(|(found, truths)| measure.error(size, found[output], truths, output)),
        )
    };
    judge.sizes().iter().enumerate().map(of_output).collect()
}

/// Like `shaping::shape`, with the errors of the derivatives in the judgement.
pub(super) fn shape(
    problem: &Problem,
    with: &Shapers,
    source: &mut Source,
    judge: &mut Judge,
) -> Result<(Shaped, Judgement)> {
    let (tol, room) = (source.tolerance.tol, judge.room(source.tolerance).0);
    // Few pieces of a high degree are the most like the reference.
    let small = Problem {
        goal: Goal::Size,
        max_bytes: None,
        max_levels: None,
        trends: Trends::default(),
        ..problem.clone()
    };
    let plain = |shaper: &Shaper| match shaper {
        Shaper::Units(_) => None,
        Shaper::LeastDepth => Some(Shaper::Polynomial),
        shaper => Some(*shaper),
    };
    let shapers: Vec<Shaper> = with.plain.iter().filter_map(plain).collect();
    let mut stand_in = |share: f64, judge: &mut Judge| {
        shape::shape(&small, &shapers, judge.reference(), (share * room, tol), source.watch())
            .map(|own| own.network)
    };
    let (fine, fine_error) = (stand_in(FINE, judge)?, judge.reference_error() + FINE * room * tol);
    let (mut coarse, mut distances) = (fine.clone(), Vec::new());
    for share in COARSE {
        coarse = stand_in(share, judge)?;
        distances = value_distances(problem, judge, [&coarse, &fine]);
        if largest(distances.iter().copied()) > CLEARLY * fine_error {
            break;
        }
    }

    let (names, domain) =
        (problem.output_names(source.outputs(), source.is_complex()), &problem.chart.domain);
    let whole = problem.chart.compose(&fine);
    let values = Evaluator::on(whole.clone(), domain)
        .values(&problem.chart.invert(&probes(problem.domain.spans(), VALUE_PROBES)), 1);
    let peaks: Vec<f64> = (0..names.len())
        .map(|output| largest(values.iter().skip(output).step_by(names.len()).copied()))
        .collect();
    let mut orders = Vec::new();
    for (order, tol) in (1..).zip(problem.derivative_tols) {
        let Some(tol) = tol else { continue };
        let gauge = Gauge { domain, order, outputs: &names, tol, border: 0.0 };
        let (derivatives, other) = (
            gauge.evaluator(&whole.clone().into())?,
            gauge.evaluator(&problem.chart.compose(&coarse).into())?,
        );
        let points = gauge.points(derivatives.work() + other.work());
        let truths = derivatives.values(&points, 1);
        let ratio = |output: usize| AMPLIFICATION * fine_error / distances[output].max(fine_error);
        let gaps = gauge.sizes(other.values(&points, 1).iter().zip(&truths).map(|(a, b)| a - b));
        let units = gauge.units(
            &gauge.sizes(truths.into_iter()),
            |entry| ratio(entry / gauge.per_output()) * gaps[entry],
            &peaks,
        );
        let mut own = Order { gauge, fine: derivatives, points, units, errors: Vec::new() };
        let found = own.distances(problem, &coarse, source)?;
        let of_output = |(output, distance): (usize, f64)| {
            let entries = output * own.gauge.per_output()..(output + 1) * own.gauge.per_output();
            let size = largest(
                entries
                    .map(|entry| own.units[entry] * own.gauge.extent(entry))
                    .filter(|size| size.is_finite()),
            );
            let absolute = fine_error
                * source.tolerance.measure.unit(source.given_size(output), peaks[output]);
            (ratio(output) * distance / DERIVATIVE_SEARCH).max(if size > 0.0 {
                LEAST_AMPLIFICATION[order - 1] * absolute / size
            } else {
                0.0
            })
        };
        own.errors = found.into_iter().enumerate().map(of_output).collect();
        orders.push(own);
    }

    let mut share = Some(1.0);
    for attempt in 1..=ATTEMPTS {
        let network =
            shaping::network(problem, with, source, judge, share.unwrap_or(1.0) * room)?.network;
        let mut excess = 0.0f64;
        for order in &orders {
            let allowed =
                |error: &f64| (0.98 * order.gauge.tol - error).max(LEAST_SHARE * order.gauge.tol);
            let distances = order.distances(problem, &network, source)?;
            excess = excess.max(largest(
                distances
                    .iter()
                    .zip(&order.errors)
                    .map(|(distance, error)| distance / allowed(error)),
            ));
        }
        if excess <= 1.0 {
            break;
        }
        // Derivatives gain more slowly than values do, since the pieces get narrower.
        share = share
            .map(|share| share * 0.5 / excess.powf(1.4))
            .filter(|&share| attempt < ATTEMPTS && share > LEAST_ROOM);
        if share.is_none() {
            break;
        }
    }
    let (shaped, mut judgement) = match share {
        Some(share) => shaping::shape(problem, with, source, judge, share)?,
        None => shaping::shape(
            &Problem {
                goal: if problem.goal == Goal::Depth { Goal::Depth } else { Goal::Size },
                ..problem.clone()
            },
            with,
            source,
            judge,
            FINE,
        )?,
    };
    for order in &orders {
        let distances = order.distances(problem, &shaped.network, source)?;
        for ((output, distance), error) in
            judgement.per_output.iter_mut().zip(distances).zip(&order.errors)
        {
            *[&mut output.gradient_error, &mut output.hessian_error][order.gauge.order - 1] =
                Some(distance + error);
        }
    }
    Ok((shaped, judgement))
}
