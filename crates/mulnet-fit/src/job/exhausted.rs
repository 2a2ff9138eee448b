//! What is left to do when a fit has missed its tolerance: to see whether the function is random, and to make
//! the most of too few calls.

use mulnet_runtime::{
    accuracy::tolerance::Size,
    base::{
        error::{ErrorKind, Result},
        float::rms,
        samples::Samples,
    },
    geometry::input::Input,
    model::{Model, report::Evidence},
};

use super::{budget, noisy, runs};
use crate::{
    fit::report::{self, Outcome},
    problem::{Failures, FunctionKind, Halt, Options, Problem, Stop},
    source::Source,
    table_fit::Origin,
    verify::Comparison,
};

/// With more calls, the learners of a fit to a tolerance do about as well as a process.
const MAX_CALLS: usize = 2000;
/// The checks that are repeated to see whether the function is random.
const REPEATED: usize = 3;
/// The two models are compared at no fewer checks than this, and the new one must lower the error to this share.
const LEAST_CHECKS: usize = 4;
const CLEAR_GAIN: f64 = 0.8;

pub(super) fn finish(
    options: &Options,
    problem: &Problem,
    source: &mut Source,
    outcome: Outcome,
    formula: Option<&str>,
) -> Result<Model> {
    if outcome.meets(problem) || problem.is_field {
        return Ok(report::model(problem, source, outcome, formula));
    }
    source.ceiling = problem.budget.calls;
    source.restrict(0, problem.budget.deadlines[1]);
    let is_short = outcome.stops.iter().any(Stop::is_for_calls);
    let is_small = is_short && problem.budget.calls <= MAX_CALLS;
    let mut checks = Samples::empty(problem.domain.dimension(), source.outputs());
    outcome.samples.iter().for_each(|sample| checks.extend(&sample.point, &sample.values));
    let mut noise = None;
    let may_be_noise = is_short
        || outcome.stops.iter().any(|stop| {
            stop.may_be_a_border() || matches!(stop, Stop::Noise(_) | Stop::Border(..))
        });
    if problem.function == FunctionKind::Batches
        && may_be_noise
        && !is_small
        && checks.len() >= REPEATED
    {
        let points: Vec<_> = (0..REPEATED).map(|index| checks.point(index).to_vec()).collect();
        match noisy::randomness(problem, source, &points) {
            Err(Halt::Failed(error)) => return Err(error),
            found => noise = found.ok().flatten(),
        }
    }
    let (is_floor, sizes) = (outcome.stops.iter().all(Stop::is_floor), outcome.sizes.clone());
    let mut model = report::model(problem, source, outcome, formula);
    if let Some(noise) = noise {
        let cause = model
            .report
            .limit
            .take()
            .filter(|_| is_floor)
            .unwrap_or_else(|| Stop::Noise(noise).to_string());
        model.report.limit =
            Some(format!("the function is random, and `noisy` fits its mean; {cause}"));
    }
    let is_possible = problem.method.is_none()
        && !options.prove
        && !problem.checks_derivatives()
        && problem.failures != Failures::Outside
        && !problem.chart.domain.inputs().iter().any(Input::is_infinite);
    if !(is_small && is_possible && checks.len() >= LEAST_CHECKS) {
        return Ok(model);
    }
    match from_runs(options, problem, source, (&model, &checks, &sizes), formula) {
        Ok(Some(better)) => return Ok(better),
        // The runs may be too few, or too alike, for a table.
        Err(error)
            if !matches!(
                error.kind(),
                ErrorKind::Argument | ErrorKind::Format | ErrorKind::Budget
            ) =>
        {
            return Err(error);
        }
        _ => model.report.calls = Some(source.calls()),
    }
    Ok(model)
}

/// The model of all the runs, with those that are left spent as a budget's are, if it beats the `old` one at
/// the random `checks`. Those alone also give its error, since the other runs lie on lines and grids.
fn from_runs(
    options: &Options,
    problem: &Problem,
    source: &mut Source,
    (old, checks, sizes): (&Model, &Samples, &[Size]),
    formula: Option<&str>,
) -> Result<Option<Model>> {
    let pool = source.pool(2 * MAX_CALLS, problem.seed)?;
    budget::spend(problem, source, (&Samples::empty(checks.inputs, checks.outputs), &pool), 1)?;
    let (worked, _) = runs::part(&source.runs());
    let fitted =
        runs::fit(&runs::table_options(options), problem, source, &worked, (&Origin::Calls, true))?;
    let (mut tested, mut found) = (Samples::empty(checks.inputs, checks.outputs), Vec::new());
    for (line, predictions) in &fitted.held_out {
        if checks.points.chunks(checks.inputs).any(|point| point == worked.point(*line)) {
            tested.extend(worked.point(*line), worked.values_at(*line));
            found.extend(predictions);
        }
    }
    let measure = problem.tolerance.measure;
    let error = |found: &[f64]| {
        let comparison = Comparison { samples: &tested, found, uniform: 0..tested.len() };
        rms(sizes
            .iter()
            .enumerate()
            .map(|(output, &size)| rms(comparison.weighed(output, measure, size))))
    };
    if tested.len() < LEAST_CHECKS
        || fitted.is_cramped
        || error(&found) >= CLEAR_GAIN * error(&old.eval(&tested.points)?)
    {
        return Ok(None);
    }
    let mut model = runs::finish(fitted.model, problem, source, formula)?;
    let comparison = Comparison { samples: &tested, found: &found, uniform: 0..tested.len() };
    let mut report = model.report.clone();
    for (index, (output, before)) in
        report.per_output.iter_mut().zip(&old.report.per_output).enumerate()
    {
        let seen = comparison.report(index, measure, sizes[index]);
        (output.tol, output.allowed, output.error) =
            (before.tol, before.allowed, seen.error * sizes[index].weight);
        (output.rmse, output.r2, output.max_abs_error, output.worst_point) =
            (seen.rmse, seen.r2, seen.max_abs_error, seen.worst_point);
        (output.linear_rmse, output.linear_r2) = (None, None);
    }
    (report.met, report.tol, report.atol, report.measure) =
        (Some(false), old.report.tol, old.report.atol, measure);
    (report.limit, report.evidence) = (old.report.limit.clone(), Evidence::CrossValidated);
    model =
        Model::new(model.domain().clone(), model.regions().clone(), report, model.truth().clone());
    Ok(Some(model))
}
