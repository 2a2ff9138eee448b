//! From the user's options and function to a model, by the course that the options ask for.

use mulnet_runtime::{
    accuracy::precision::Precision,
    base::{error::Result, progress::Watch},
    model::Model,
};

use super::{budget, exhausted, noisy, start};
use crate::{
    fit::{self, Prover},
    fixed::Request,
    problem::{Course, Goal, Options, Problem},
    source::{Constraints, Function, Source},
};

pub fn run<'a>(
    mut options: Options<'a>,
    function: Function<'a>,
    formula: Option<&str>,
) -> Result<Model> {
    let fixed = Request::take(&mut options, false)?;
    let constraints = Constraints::new(&mut options)?;
    let mut problem = Problem::new(&options, function.kind())?;
    let start = start::read(&options, &mut problem, function.kind())?;
    let problem = &problem;
    let prover =
        options.prove.then(|| Prover::new(problem, formula, options.threads)).transpose()?;
    let source = &mut Source::of(problem, function, Watch::new(options.progress.take()));
    (source.threads, source.constraints) = (options.threads, constraints);
    if let Some(path) = &options.journal {
        source.keep_journal(
            path,
            problem.outputs.as_deref(),
            options.trust_journal || options.noisy,
        )?;
    }
    let model = match problem.course {
        Course::Budget => budget::fit(&options, problem, source, start, formula)?,
        Course::Replicates => noisy::fit(&options, problem, source, formula)?,
        Course::Tolerance => to_tolerance(&options, problem, source, prover, formula)?,
    };
    match fixed {
        Some(request) => request.finish(&model, source.watch()),
        None => Ok(model),
    }
}

fn to_tolerance(
    options: &Options,
    problem: &Problem,
    source: &mut Source,
    prover: Option<Prover>,
    formula: Option<&str>,
) -> Result<Model> {
    let outcome = match () {
        () if problem.is_field => fit::field::fit(problem, source)?,
        () if problem.checks_derivatives() => fit::derivatives::fit(problem, source)?,
        () => fit::to_tolerance(problem, source, prover)?,
    };
    let mut model = exhausted::finish(options, problem, source, outcome, formula)?;
    // Any other model is meant for another machine, whose times are not known here.
    if problem.goal == Goal::Speed && problem.precision == Precision::F64 && !problem.is_field {
        model.function_seconds = source.seconds_per_point();
    }
    Ok(model)
}
