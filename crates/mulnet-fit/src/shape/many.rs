//! Cutting a reference of many inputs down to the tolerance.

use mulnet_runtime::{
    base::{error::Result, float::largest, progress::Watch},
    eval::Evaluator,
};

use crate::{
    reference::surrogate::{Form, Surrogate},
    verify::Yardstick,
};

/// The most that can be dropped from `reference` while it stays within `room` of it.
///
/// Bounds on what a dropped term changes are far too loose in many inputs, and do not pass through a
/// change of variable. So one threshold is found by bisection, on the distance as measured.
pub(crate) fn prune(
    reference: &Surrogate,

    room: f64,
    yardstick: &mut Yardstick,
    watch: &mut Watch,
) -> Result<Surrogate> {
    let spans = reference.change.spans();
    let pruned = reference.pruner(yardstick.measure.is_mean());
    let evaluator =
        |exponent: f64| Evaluator::new(pruned(10f64.powf(exponent)).network(Form::Fast), &spans);
    let fits =
        |yardstick: &Yardstick, network: &Evaluator| largest(yardstick.distances(network)) <= room;
    // The learner scaled its values to about 1.
    const LEAST: f64 = -19.0;
    let mut high = 1.0;
    // Each search may find points that the bisection did not have.
    for round in 0..5 {
        let mut low = if round == 0 { LEAST } else { high - 2.0 };
        while high - low > 0.03 {
            watch.tick()?;
            let middle = (low + high) / 2.0;
            if fits(yardstick, &evaluator(middle)) { low = middle } else { high = middle }
        }
        let network = evaluator(low);
        yardstick.sharpen(&network, watch)?;
        if fits(yardstick, &network) {
            return Ok(pruned(10f64.powf(low)));
        }
        high = low - 0.03 * f64::from(round);
    }
    Ok(reference.clone())
}
