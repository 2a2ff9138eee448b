//! From the user's options to the model.

use mulnet_runtime::{
    accuracy::precision::Precision,
    base::{error::Result, progress::Watch},
    model::Model,
};

use super::{
    driver,
    proof::{Lessons, Prover},
    regions, report,
};
use crate::{
    problem::{Failures, Goal, Halt, Options, Problem},
    source::{Constraints, Function, Source},
};

pub fn run<'a>(
    mut options: Options<'a>,
    function: Function<'a>,
    formula: Option<&str>,
) -> Result<Model> {
    let constraints = Constraints::new(&mut options)?;
    let problem = &Problem::new(&options, function.kind())?;
    let mut prover =
        options.prove.then(|| Prover::new(problem, formula, options.threads)).transpose()?;
    let source = &mut Source::of(problem, function, Watch::new(options.progress.take()));
    (source.threads, source.constraints) = (options.threads, constraints);
    if let Some(path) = &options.journal {
        source.keep_journal(path, problem.outputs.as_deref(), options.trust_journal)?;
    }
    if problem.failures != Failures::Stop || !source.constraints.is_empty() {
        source.restrict(0, problem.budget.deadlines[0]);
        source.find_a_value(problem.seed)?;
    }

    let mut lessons = Lessons::default();
    let mut outcome = match problem.has_regions {
        true => regions::fit(problem, source)?,
        false => driver::fit_box(problem, source, &[])?,
    };
    while let Some(prover) = &mut prover
        && prover.review(&mut outcome, &mut lessons, source.watch())?
    {
        // The source remembers its calls, so learning again repeats none.
        match driver::attempt(problem, source, &lessons) {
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
