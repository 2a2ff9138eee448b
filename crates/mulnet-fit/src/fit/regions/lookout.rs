//! Fitting a box until its learner gives way to a border that is really there.

use mulnet_runtime::{accuracy::tolerance::Size, base::error::ErrorKind};

use crate::{
    chart::Region,
    fit::{driver::fit_box, report::Outcome},
    learn::borders::{Probe, Survey},
    problem::{Budgeted, Halt, Problem, Stop},
    source::{Lookout, Source},
};

/// The calls that look for a border before there is proof of one: so many, or this share of all so far.
const GLANCE: (usize, f64) = (100, 0.02);

/// Points of the domain.
pub(super) type Points = Vec<Vec<f64>>;

/// Fits the box of `region` as the problem `own`, which is a part of the `whole`. Gives points near a border if
/// there is one, and the outcome if the learner went on to its end.
pub(super) fn fit_unless_parted(
    whole: &Problem,
    own: &Problem,
    region: &Region,
    misses: &[f64],
    source: &mut Source,
) -> Budgeted<(Option<Points>, Option<Outcome>)> {
    source.lookout = Lookout::new(own.budget.calls, source.formula().is_some());
    loop {
        source.enter(region.clone(), own);
        let outcome = fit_box(own, source, misses);
        let (is_near_the_end, suspects) = (
            source.calls_left() < own.budget.for_checks,
            std::mem::take(&mut source.lookout.suspects),
        );
        let (suspects, outcome) = match outcome {
            Err(Halt::Failed(error))
                if error.kind() == ErrorKind::Singular && !suspects.is_empty() =>
            {
                (suspects, None)
            }
            Ok(outcome)
                if outcome.unfinished().is_some_and(Stop::may_be_a_border)
                    && !is_near_the_end
                    && region.spans.len() > 1 =>
            {
                (vec![region.to_domain(&outcome.per_output[0].worst_point)], Some(outcome))
            }
            outcome => return Ok((None, Some(outcome?))),
        };
        source.enter(Region::plain(source.given()), whole);
        source.restrict(0, whole.budget.deadlines[0]);
        let has_border = match shows_a_border(whole, region, &suspects, source) {
            Err(Halt::Stopped(_)) => false,
            shows => shows?,
        };
        if has_border || outcome.is_some() {
            return Ok((has_border.then_some(suspects), outcome));
        }
        source.lookout.false_alarms = source.lookout.false_alarms.map(|count| count + 1);
    }
}

fn shows_a_border(
    problem: &Problem,
    region: &Region,
    suspects: &Points,
    source: &mut Source,
) -> Budgeted<bool> {
    if source.attempt(&suspects.concat(), true)?.iter().any(|value| value.is_nan()) {
        return source.refuse_scattered(&suspects.concat()).map(|()| true);
    }
    if source.formula().is_some_and(|formula| !formula.switches().is_empty()) && region.is_plain() {
        return Ok(true);
    }
    let calls = GLANCE.0.max((GLANCE.1 * source.calls() as f64) as usize);
    let sizes: Vec<Size> = (0..source.outputs()).map(|output| source.given_size(output)).collect();
    let probe = &mut Probe::new(source, region, problem, &sizes);
    Ok(Survey::glance(&within(region, suspects), calls, probe)?.is_some())
}

/// Those of `points` that lie in `region`, as points of its box.
pub(super) fn within(region: &Region, points: &[Vec<f64>]) -> Points {
    points.iter().filter_map(|point| region.find(point)).collect()
}
