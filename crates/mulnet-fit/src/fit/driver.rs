//! The one course of every fit on a box: choose a chart, learn until the checks find no miss, shape, judge, and report.

use mulnet_runtime::base::{
    error::{ErrorKind, Result},
    progress::Watch,
};

use super::{
    amplification,
    proof::Lessons,
    recipe::{self, Recipe},
    report::{self, Outcome},
    shaping::{self, Shapers},
};
use crate::{
    learn::{Charting, Extent, Learned},
    problem::{Budgeted, FunctionKind, Halt, Method, Options, Problem, Stop},
    shape,
    source::{Function, Source},
    verify::{Composed, Judge, is_useless},
};

/// Where shaping stands on the bar of progress.
const SHAPING_STARTS: f64 = 0.9;
/// No larger error is the fault of a logarithm, which rounds by 2e-13 at the ends of the doubles.
const ROUNDING_OF_A_CHART: f64 = 1e-11;

/// The first outcome that meets the tolerance, with ever more modest charts, or else the most accurate.
/// It is checked at `suspects` too, which are points of the box.
pub(super) fn fit_box(
    problem: &Problem,
    source: &mut Source,
    suspects: &[f64],
) -> Budgeted<Outcome> {
    let mut charting = Charting::new();
    let mut best = through_a_chart(problem, &mut charting, source, suspects)?;
    let mut last = source.chart().clone();
    for extent in [Extent::Outputs, Extent::Least] {
        // Any other miss would be the same without the chart, and dearer.
        let is_jump = best.stops.iter().any(|stop| matches!(stop, Stop::Jump(_)));
        let is_rounding =
            best.stops.iter().all(Stop::is_floor) && best.error() > problem.tolerance.tol;
        let is_fine = best.error() < ROUNDING_OF_A_CHART || problem.allowances.atol.is_some();
        // Waves that a logarithm has squeezed look like noise.
        let is_swamped = is_rounding
            && extent == Extent::Outputs
            && last.is_warped()
            && is_useless(best.error(), problem.tolerance.measure);
        if !last.has_layers() || !(is_jump || is_swamped || is_rounding && is_fine) {
            break;
        }
        charting.extent = extent;
        match through_a_chart(problem, &mut charting, source, suspects) {
            Ok(next) if is_swamped => best = next,
            Ok(next) if next.unfinished().is_none() && (is_jump || next.error() < best.error()) => {
                best = next
            }
            Err(Halt::Failed(error)) if error.kind() != ErrorKind::Singular => {
                return Err(error.into());
            }
            _ => {}
        }
        last = source.chart().clone();
    }
    Ok(best)
}

/// Tries again for as long as what went wrong leads to a better chart. No call is repeated.
fn through_a_chart(
    problem: &Problem,
    charting: &mut Charting,
    source: &mut Source,
    suspects: &[f64],
) -> Budgeted<Outcome> {
    loop {
        source.restrict(problem.budget.kept_back, problem.budget.deadlines[0]);
        source.progress().stage = "learning";
        let chart = charting.choose(problem, source);
        let outcome = chart.and_then(|chart| {
            let lessons = Lessons { suspects: chart.apply(suspects), share: None };
            attempt(&problem.through(chart, charting.awaits_a_reason(problem)), source, &lessons)
        });
        match source.take_stray() {
            Some(stray) if outcome.is_err() && charting.learn_from(&stray, problem, source)? => {}
            _ if matches!(outcome, Err(Halt::Stopped(Stop::Slow)))
                && charting.awaits_a_reason(problem) =>
            {
                charting.has_a_reason = true;
            }
            _ => return outcome,
        }
    }
}

/// Follows the first recipe that does not give up.
pub(super) fn attempt(
    problem: &Problem,
    source: &mut Source,
    lessons: &Lessons,
) -> Budgeted<Outcome> {
    let recipes = recipe::choose(problem);
    for (recipe, later) in recipes.iter().zip((0..recipes.len()).rev()) {
        let checked = match learn(problem, recipe, source, lessons, later as u64) {
            // Earlier attempts may have spent its share of the calls.
            Err(Halt::Stopped(Stop::Calls(_))) if later > 0 => None,
            checked => checked?,
        };
        let Some(mut checked) = checked.filter(|checked| later == 0 || checked.stops.is_empty())
        else {
            continue;
        };
        source.restrict(0, problem.budget.deadlines[1]);
        source.progress().stage = "shaping";
        source.progress().fraction = SHAPING_STARTS;
        let (judge, shapers) = (&mut checked.judge, &Shapers { plain: &recipe.shapers, reshape });
        let mut best = match problem.checks_derivatives()
            && checked.stops.iter().all(Stop::is_floor)
        {
            true => amplification::shape(problem, shapers, source, judge)?,
            false => shaping::shape(problem, shapers, source, judge, lessons.share.unwrap_or(1.0))?,
        };
        checked.stops.extend(judge.stop());
        if checked.stops.iter().any(Stop::is_unfinished)
            && problem.trends.is_empty()
            && let Some(plane) = shape::plane(problem, &judge.for_a_plane(source)?)
            && problem.max_bytes.is_none_or(|most| shape::bytes(problem, &plane.network) <= most)
            && let Some(judgement) = judge.prefer(&plane.network, &best.0.network, source)?
        {
            best = (plane, judgement);
        }
        let (shaped, judgement) = best;
        let composed = Composed::new(
            problem,
            judge,
            (&shaped.network, judgement.per_output),
            report::KEPT_SAMPLES,
            source,
        )?;
        let names = problem.output_names(source.outputs(), source.is_complex());
        let chart = problem
            .chart
            .has_layers()
            .then(|| format!("fitted in {}", problem.chart.describe(&names)));
        let reason = [Some(shaped.reason), chart, checked.findings].into_iter().flatten();
        let stops = [shaped.stop, judgement.stop, composed.stop].into_iter().flatten();
        return Ok(Outcome {
            regions: composed.network.into(),
            borders: Vec::new(),
            method: shaped.method.unwrap_or(checked.method),
            reason: reason.collect::<Vec<_>>().join("; "),
            stops: stops.chain(checked.stops).collect(),
            per_output: composed.per_output,
            sizes: composed.sizes,
            is_proved: false,
            headroom: recipe.headroom,
            checks: judge.calls() + composed.calls,
            samples: composed.samples,
        });
    }
    Err(Stop::Slow.into())
}

/// A network for a goal, from another one that serves as the function.
///
/// The errors of the outcome are in the measure's own units. `work` is in nanoseconds as counted.
pub(crate) fn reshape(
    options: &Options,
    original: &dyn Fn(&[f64]) -> Vec<f64>,
    work: f64,
    watch: &mut Watch,
) -> Result<Outcome> {
    let mut problem = Problem::new(options, FunctionKind::Batches)?;
    (problem.has_regions, problem.budget.work) = (false, work);
    let function = Function::Batches(Box::new(|batch| {
        let values = original(batch.points());
        batch.set_range(0..batch.rows().len(), &values)
    }));
    let source = &mut Source::of(&problem, function, watch.nested());
    source.threads = options.threads;
    let mut outcome = fit_box(&problem, source, &[])?;
    problem.allowances.assign(&mut outcome.per_output, &outcome.sizes);
    Ok(outcome)
}

/// A reference, with its judge.
struct Checked<'a> {
    judge: Judge<'a>,
    method: Method,
    findings: Option<String>,
    stops: Vec<Stop>,
}

/// Learns and checks in turn. `later` counts the recipes after this one.
fn learn<'a>(
    problem: &'a Problem,
    recipe: &Recipe,
    source: &mut Source,
    lessons: &Lessons,
    later: u64,
) -> Budgeted<Option<Checked<'a>>> {
    /// Each recipe draws its random points from streams of its own.
    const STREAMS_PER_RECIPE: u64 = 1000;
    let budget = &problem.budget;
    source.restrict(recipe.withheld + budget.kept_back, budget.deadlines[1]);
    source.progress().stage = "learning";
    let mut learner = recipe.learner.start(problem, recipe.shares, source)?;
    let (mut round, mut checked) = (0, 0);
    loop {
        round += 1;
        let kept_back = budget.kept_back.saturating_sub(checked).max(budget.for_checks);
        source.restrict(recipe.withheld + kept_back, budget.deadlines[0]);
        source.progress().stage = "learning";
        learner.refine(source)?;
        let Some(Learned { reference, method, findings }) = learner.learned(source) else {
            return Ok(None);
        };

        source.restrict(recipe.withheld, budget.deadlines[1]);
        source.progress().stage = "checking";
        let stream = STREAMS_PER_RECIPE * later + round;
        let mut judge = Judge::aim(problem, source, reference, stream, &lessons.suspects)?;
        // Another round must be able to finish its own checks.
        let may_go_on = |source: &Source, judge: &Judge| {
            round < recipe.rounds
                && judge.stop().is_none()
                && source.calls_left() > budget.for_checks
        };
        // The random points are spared if the aimed ones have refuted the reference already.
        let mut is_refuted = learner.review(&mut judge, source)?;
        if !(is_refuted && (later > 0 || may_go_on(source, &judge))) && judge.complete(source)? {
            is_refuted = learner.review(&mut judge, source)?;
        }
        checked += judge.calls();
        if is_refuted && may_go_on(source, &judge) {
            continue;
        }
        let exhausted = match round < recipe.rounds {
            true => Stop::Calls(budget.calls),
            false => Stop::Refuted(round),
        };
        let stops = [learner.stop(), judge.stop(), is_refuted.then_some(exhausted)];
        let stops = stops.into_iter().flatten().collect();
        return Ok(Some(Checked { judge, method, findings, stops }));
    }
}
