//! The best model that so many calls allow: a space-filling start, and then rounds of chosen points.

use std::collections::HashSet;

use mulnet_runtime::{
    base::{error::Result, samples::Samples},
    model::{Model, report::counted},
};

use super::{round, runs, start::Given};
use crate::{
    problem::{FunctionKind, Options, Problem, Stop, least_runs, stop_of},
    source::{Pool, Source},
    table_fit::Origin,
};

/// The share of all runs that fill the space before any is chosen.
const START_SHARE: f64 = 0.4;
/// A round adds this share to the runs so far: the second where each one is a round trip to the user.
const GROWTH: [f64; 2] = [0.25, 0.5];
/// The pool has this many points of each kind beyond the runs.
const SPARE_POINTS: usize = 2048;
/// Where the calls end on the bar of progress.
const CALLS_END: f64 = 0.8;

pub(super) fn fit(
    options: &Options,
    problem: &Problem,
    source: &mut Source,
    given: Given,
    formula: Option<&str>,
) -> Result<Model> {
    source.restrict(0, problem.budget.deadlines[1]);
    let pool = source
        .pool(problem.budget.calls.max(source.journal_length()) + SPARE_POINTS, problem.seed)?;
    let mut pending = source.adopt_journal(&pool)?;
    let Given { runs: start, mut warnings } = given;
    if source.calls() > problem.budget.calls {
        warnings.push(format!(
            "the journal has {}, more than the budget, and all were used",
            counted(source.calls(), "run")
        ));
    }
    pending.truncate(source.calls_left());
    let mut stop = stop_of(source.call_once(&pending.concat()).map(drop))?;
    if stop.is_none() {
        stop = spend(problem, source, (&start, &pool), options.jobs.unwrap_or(1))?;
    }
    warnings.extend(stop.map(|stop| format!("a part of the budget was not spent: {stop}")));
    let (worked, _) = runs::part(&all_runs(source, &start));
    let origin = if options.noisy { Origin::NoisyCalls } else { Origin::Calls };
    let table = runs::judged_options(options, problem, source)?;
    let mut model = runs::fit(&table, problem, source, &worked, (&origin, false))?.model;
    model.report.warnings.extend(warnings);
    runs::finish(model, problem, source, formula)
}

fn all_runs(source: &Source, start: &Samples) -> Samples {
    let mut all = source.runs();
    all.extend(&start.points, &start.values);
    all
}

/// Makes the calls that are left, in rounds that keep so many `jobs` busy, unless something stops it.
pub(super) fn spend(
    problem: &Problem,
    source: &mut Source,
    (start, pool): (&Samples, &Pool),
    jobs: usize,
) -> Result<Option<Stop>> {
    let least = least_runs(&problem.chart.domain) + 1;
    while source.calls_left() > 0 {
        let all = all_runs(source, start);
        let (worked, failed) = runs::part(&all);
        let bits = |point: &[f64]| Vec::from_iter(point.iter().map(|x| (x + 0.0).to_bits()));
        let mut seen: HashSet<_> = all.points.chunks(all.inputs).map(bits).collect();
        let [even, outer] = [&pool.even, &pool.outer]
            .map(|set| Vec::from_iter(set.iter().filter(|point| seen.insert(bits(point)))));

        let left = source.calls_left();
        let filling = (START_SHARE * (all.len() + left) as f64) as usize;
        let lacking = filling.saturating_sub(all.len()).max(least.saturating_sub(worked.len()));
        let growth = GROWTH[usize::from(problem.function == FunctionKind::Asking)];
        let wanted = if lacking > 0 {
            lacking
        } else {
            ((growth * all.len() as f64) as usize).clamp(1, round::MAX_CHOSEN)
        };
        let size = wanted.next_multiple_of(jobs);
        // A small remainder is not worth a round of its own.
        let size = if 3 * left.saturating_sub(size) < size { left } else { size };
        let mut points = Vec::new();
        if lacking == 0 {
            source.progress().stage = "choosing points";
            points = round::choose(problem, source, (&worked, &failed), [&even, &outer], size)?;
        }
        let filled: Vec<_> = even
            .iter()
            .filter(|point| !points.contains(point))
            .take(size - points.len())
            .copied()
            .collect();
        let points: Vec<f64> = points.into_iter().chain(filled).flatten().copied().collect();
        source.progress().stage = "calling";
        let stop = stop_of(source.call_once(&points).map(drop))?;
        source.progress().fraction =
            CALLS_END * source.calls() as f64 / problem.budget.calls as f64;
        if stop.is_some() || points.is_empty() {
            return Ok(stop);
        }
    }
    Ok(None)
}
