//! Cutting a reference of many inputs down to the tolerance.

use mulnet_runtime::{
    base::{error::Result, float::largest, progress::Watch},
    eval::Evaluator,
};

use super::{
    cost::{Cost, bytes},
    request::Shaped,
};
use crate::{
    problem::{Goal, Problem, Stop},
    reference::surrogate::{Body, Form, Surrogate},
    verify::Distance,
};

/// The room grows by at least this factor for as long as the network has too many levels.
const LOOSENING: f64 = 3.0;
/// The power of ten to which the threshold is bisected: 7%.
const RESOLUTION: f64 = 0.03;

pub(super) fn shape(
    problem: &Problem,
    reference: &Surrogate,
    mut room: f64,
    distance: &mut Distance,
    watch: &mut Watch,
) -> Result<Shaped> {
    let mut stop = None;
    loop {
        let pruned = prune(reference, room, distance, watch)?;
        let network = match (problem.goal, pruned.unscaled()) {
            (Goal::Speed, _) => match pruned.network(Form::Fast) {
                fast if Cost::new(problem).allows(&fast) => fast,
                fast => std::cmp::min_by_key(fast, pruned.network(Form::Small), |network| {
                    bytes(problem, network)
                }),
            },
            (Goal::Size, _) => pruned.network(Form::Small),
            (Goal::Depth, Body::Train(_)) => pruned.network(Form::Shallow),
            (Goal::Depth, Body::Sparse(terms)) => pruned
                .change
                .network(|builder, inputs| terms.append_in_fewest_levels(builder, inputs)),
        };
        let shaped = Shaped { stop, ..Shaped::new(network, pruned.describe()) };
        let most = problem.max_levels.filter(|&most| shaped.levels() > most && room.is_finite());
        let Some(most) = most else { return Ok(shaped) };
        room = (LOOSENING * room.max(f64::EPSILON)).max(room * room);
        stop = Some(Stop::Levels(most, None));
    }
}

/// The most that can be dropped from `reference` while it stays within `room` of it.
///
/// Bounds on what a dropped term changes are far too loose in many inputs, and do not pass through a
/// change of variable. So one threshold is found by bisection, on the distance as measured.
fn prune(
    reference: &Surrogate,
    room: f64,
    distance: &mut Distance,
    watch: &mut Watch,
) -> Result<Surrogate> {
    let spans = reference.change.spans();
    let pruned = reference.pruner(distance.measure.is_mean());
    let evaluator =
        |exponent: f64| Evaluator::new(pruned(10f64.powf(exponent)).network(Form::Fast), &spans);
    let fits =
        |distance: &Distance, network: &Evaluator| largest(distance.distances(network)) <= room;
    // The learner scaled its values to about 1.
    const LEAST: f64 = -19.0;
    let mut high = 1.0;
    // Each search may find points that the bisection did not have.
    for round in 0..5 {
        let mut low = if round == 0 { LEAST } else { high - 2.0 };
        while high - low > RESOLUTION {
            watch.tick()?;
            let middle = (low + high) / 2.0;
            if fits(distance, &evaluator(middle)) { low = middle } else { high = middle }
        }
        let network = evaluator(low);
        distance.sharpen(&network, watch)?;
        if fits(distance, &network) {
            return Ok(pruned(10f64.powf(low)));
        }
        high = low - RESOLUTION * f64::from(round);
    }
    Ok(reference.clone())
}
