//! Three inputs are learned as a tensor train where that works, since it takes about n·r² calls and a
//! grid n³. The train is then multiplied out, and checked and shaped as a grid's polynomial would be.

use mulnet_runtime::{base::error::Result, geometry::partition::Partition};

use super::{Options, budget::Budget, many::scope};
use crate::{
    learn::many::{Family, Planner, Scope},
    numerics::polynomial::Polynomial,
    reference::{Leaf, Reference, surrogate::Surrogate},
    source::Source,
    verify::{Checks, Effort, Yardstick},
};

/// With a higher degree, grids that split the domain need fewer calls.
const MAX_LENGTH: usize = 80;
/// The share of the tolerance that the checks must leave for the network.
const ENOUGH_LEFT: f64 = 0.4;

/// `None` if the function is not smooth enough.
pub(super) fn learn(
    source: &mut Source,
    options: &Options,
    budget: &Budget,
) -> Result<Option<(Reference, Checks)>> {
    let scope = Scope {
        family: Some(Family::TensorTrain),
        may_change: false,
        is_impatient: true,
        ..scope(options, budget)
    };
    // Most of a small budget stays with the grids, in case this fails.
    let kept_back = budget.calls - (budget.calls - budget.kept_back) / 3;
    source.restrict(kept_back, budget.deadlines[0]);
    if source.calls_left() < 200 {
        return Ok(None);
    }
    source.progress().stage = "learning";
    let mut planner =
        Planner::new(source, scope, if options.measure.is_mean() { 0.2 } else { 0.04 })?;
    for round in 1..=3 {
        source.restrict(kept_back, budget.deadlines[0]);
        planner.refine(source)?;
        let Some(reference) = planner
            .stall
            .is_none()
            .then(|| {
                multiply_out(
                    &planner.learned(source, &options.output_names(source.outputs())).reference,
                    source,
                    options.seed,
                )
            })
            .flatten()
        else {
            break;
        };
        source.progress().stage = "checking";
        source.restrict(kept_back.saturating_sub(budget.kept_back), budget.deadlines[1]);
        let effort =
            Effort { checks: budget.checks, is_lavish: false, seed: options.seed, miss: 0.25 };
        let mut checks = Checks::aimed(source, &reference, effort)?;
        // The grids count their rounds from 1, and must get other points.
        if options.measure.is_mean() || checks.share_left(&reference, source) > ENOUGH_LEFT {
            checks.add_random(source, &reference, 1000 + round)?;
        }
        if checks.shortfall.is_some() {
            break;
        }
        if checks.share_left(&reference, source) > ENOUGH_LEFT {
            return Ok(Some((reference, checks)));
        }
        planner.take_witnesses(source, checks.witnesses(options.measure));
    }
    Ok(None)
}

fn multiply_out(train: &Surrogate, source: &Source, seed: u64) -> Option<Reference> {
    let region = source.domain().spans().to_vec();
    let coefficients = train.coefficients(MAX_LENGTH)?;
    let sizes =
        Yardstick::new(train, source, mulnet_runtime::base::random::Random::new(seed, 0)).sizes;
    let leaf = Leaf {
        allowed: sizes.iter().map(|&size| source.tolerance.allowed(size, 0.0)).collect(),
        floor: vec![0.0; sizes.len()],
        unresolved: vec![0.0; sizes.len()],
        nodes: source.calls(),
        polynomial: Polynomial { region: region.clone(), coefficients },
    };
    let partition = Partition { bounds: region, cuts: vec![None] };
    Some(Reference {
        tree: partition.tree(),
        partition,
        leaves: vec![leaf],
        noise: vec![None; sizes.len()],
        sizes,
    })
}
