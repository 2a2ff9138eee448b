//! The one course of every fit: learn until the checks find no miss, shape, judge, and report.

use mulnet_runtime::{
    accuracy::precision::Precision,
    base::{error::Result, progress::Watch},
    model::Model,
};

use super::{
    proof::{Lessons, Prover},
    recipe::{self, Recipe},
    report::{self, Outcome},
    shaping,
};
use crate::{
    learn::Learned,
    problem::{Budgeted, Goal, Halt, Method, Options, Problem, Stop},
    shape,
    source::{Function, Source},
    verify::Judge,
};

/// Where shaping stands on the bar of progress.
const SHAPING_STARTS: f64 = 0.9;

pub fn run<'a>(
    mut options: Options<'a>,
    function: Function<'a>,
    formula: Option<&str>,
) -> Result<Model> {
    let problem = &Problem::new(&options, function.kind())?;
    let mut prover =
        options.prove.then(|| Prover::new(problem, formula, options.threads)).transpose()?;
    let (domain, named) = (options.domain, options.outputs.as_ref().map(Vec::len));
    let aim = problem.precision.worth_learning(problem.tolerance);
    let watch = Watch::new(options.progress.take());
    let source = &mut Source::new(function, domain, named, aim, problem.budget.calls, watch);
    source.threads = options.threads;
    if let Some(path) = &options.journal {
        source.keep_journal(path, options.outputs.as_deref(), options.trust_journal)?;
    }

    let mut lessons = Lessons::default();
    let mut outcome = attempt(problem, source, &lessons)?;
    while let Some(prover) = &mut prover
        && prover.review(&mut outcome, &mut lessons, source.watch())?
    {
        // The source remembers its calls, so learning again repeats none.
        match attempt(problem, source, &lessons) {
            Ok(next) => outcome = next,
            Err(Halt::Stopped(_)) => break,
            Err(Halt::Failed(error)) => return Err(error),
        }
    }
    let mut model = report::model(problem, source, outcome, formula);
    // Any other model is meant for another machine, whose times are not known here.
    if problem.goal == Goal::Speed && problem.precision == Precision::F64 {
        model.function_seconds = source.seconds_per_point();
    }
    Ok(model)
}

/// Follows the first recipe that does not give up.
fn attempt(problem: &Problem, source: &mut Source, lessons: &Lessons) -> Budgeted<Outcome> {
    let recipes = recipe::choose(problem);
    for (recipe, later) in recipes.iter().zip((0..recipes.len()).rev()) {
        let checked = learn(problem, recipe, source, lessons, later as u64)?;
        let Some(mut checked) = checked.filter(|checked| later == 0 || checked.stops.is_empty())
        else {
            continue;
        };
        source.restrict(0, problem.budget.deadlines[1]);
        source.progress().stage = "shaping";
        source.progress().fraction = SHAPING_STARTS;
        let judge = &mut checked.judge;
        let mut best =
            shaping::shape(problem, recipe, source, judge, lessons.share.unwrap_or(1.0))?;
        checked.stops.extend(judge.stop());
        if checked.stops.iter().any(Stop::is_unfinished)
            && let Some(plane) = shape::plane(problem, &judge.for_a_plane(source)?)
            && problem.max_bytes.is_none_or(|most| shape::bytes(&plane.network) <= most)
            && let Some(judgement) = judge.prefer(&plane.network, &best.0.network, source)?
        {
            best = (plane, judgement);
        }
        let (shaped, judgement) = best;
        let reason = [Some(shaped.reason), checked.findings].into_iter().flatten();
        return Ok(Outcome {
            network: shaped.network,
            method: shaped.method.unwrap_or(checked.method),
            reason: reason.collect::<Vec<_>>().join("; "),
            stops: [shaped.stop, judgement.stop]
                .into_iter()
                .flatten()
                .chain(checked.stops)
                .collect(),
            per_output: judgement.per_output,
            sizes: judge.sizes().to_vec(),
            is_proved: false,
            headroom: recipe.headroom,
            checks: judge.calls(),
            samples: judge.uniform_samples().take(report::KEPT_SAMPLES).collect(),
        });
    }
    Err(Stop::Slow.into())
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
