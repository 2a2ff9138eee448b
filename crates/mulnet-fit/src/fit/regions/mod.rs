//! Fitting a function that has borders, or a domain that is not a box.
//!
//! A box is first fitted whole, with a [`lookout`] for borders. Only then does [`subdivision`] part it
//! until each region is smooth, with [`forks`] at the [`graphs`] of its borders. A formula's [`branches`] may
//! need no search. Both fill a [`tree`].

mod branches;
mod forks;
mod graphs;
mod lookout;
mod subdivision;
mod tree;

use mulnet_runtime::base::error::ErrorKind;

use self::tree::Tree;
use super::{driver::fit_box, report::Outcome};
use crate::{
    chart::Region,
    problem::{Budgeted, Failures, Halt, Problem, Stop},
    source::{Lookout, Source},
    verify::RegionChecks,
};

/// Each round looks again wherever the checks of the last one missed.
const ROUNDS: u64 = 3;
/// Regions that have not served after so many calls seldom will. They then leave two thirds of the budget to cells.
const ENOUGH: usize = 200_000;

pub(super) fn fit(problem: &Problem, source: &mut Source) -> Budgeted<Outcome> {
    if !source.constraints.is_empty() {
        return in_regions(problem, source, Vec::new(), problem.budget.calls);
    }
    let plain = Region::plain(source.given());
    let (suspects, whole) = match lookout::fit_unless_parted(problem, problem, &plain, &[], source)?
    {
        (Some(suspects), whole) => (suspects, whole),
        (None, whole) => return Ok(whole.expect("a box that has no border is fitted")),
    };
    let most = match problem.failures {
        Failures::Outside => problem.budget.calls,
        _ => (problem.budget.calls / 3).max(problem.budget.calls.min(ENOUGH)),
    };
    let parted = match in_regions(problem, source, suspects, most) {
        Err(Halt::Failed(error)) if error.kind() != ErrorKind::Singular => return Err(error.into()),
        Ok(parted) if parted.unfinished().is_none() || parted.regions.has_outside() => {
            return Ok(parted);
        }
        parted => parted,
    };
    // Cells may yet follow the border, at a higher price.
    (source.lookout, source.ceiling) = (Lookout::default(), problem.budget.calls);
    source.enter(plain, problem);
    match (parted, whole.map_or_else(|| fit_box(problem, source, &[]), Ok)) {
        // Unless it has only met a point without values, as the regions have.
        (_, Err(Halt::Failed(error))) if source.lookout.suspects.is_empty() => Err(error.into()),
        (Ok(mut parted), Ok(whole)) if !whole.meets(problem) && whole.error() < parted.error() => {
            parted.stops.retain(|stop| matches!(stop, Stop::Border(..)));
            Ok(Outcome { stops: [parted.stops, whole.stops].concat(), ..whole })
        }
        (Ok(_), Ok(whole)) if whole.meets(problem) => Ok(whole),
        (Ok(parted), _) => Ok(parted),
        (Err(_), whole) => whole,
    }
}

/// There is a border near each of `suspects`. The `most` calls include those so far.
fn in_regions(
    problem: &Problem,
    source: &mut Source,
    suspects: Vec<Vec<f64>>,
    most: usize,
) -> Budgeted<Outcome> {
    let (mut misses, mut last): (Vec<Vec<f64>>, Option<Outcome>) = Default::default();
    let mut may_branch = true;
    for round in 0..ROUNDS {
        source.ceiling = problem.budget.calls;
        source.restrict(0, problem.budget.deadlines[1]);
        let checks = match RegionChecks::draw(problem, source, round) {
            Err(Halt::Stopped(_)) if last.is_some() => break,
            checks => checks?,
        };
        let mut grow = |tree: &mut Tree, source: &mut Source| {
            source.ceiling = most.saturating_sub(checks.still_needed());
            if may_branch && let Some(regions) = branches::grow(tree, source)? {
                return Ok(regions);
            }
            may_branch = false;
            tree.clear();
            subdivision::grow(tree, source, &suspects)
        };
        let mut tree = Tree::new(problem, &checks, &misses, source);
        let mut regions = grow(&mut tree, source)?;
        if tree.share_out_bytes(&regions) {
            regions = grow(&mut tree, source)?;
        }
        source.ceiling = problem.budget.calls;
        let (outcome, missed) = tree.judge(regions, source)?;
        let is_stuck = last.as_ref().is_some_and(|last| last.regions == outcome.regions);
        // A miss that was seen stands, whatever other checks say of the same network.
        if !is_stuck {
            last = Some(outcome);
        }
        if is_stuck || missed.is_empty() {
            break;
        }
        misses.extend(missed);
    }
    Ok(last.expect("there has been a round"))
}
