//! A fit to a tolerance, from its problem to a judged network.

use mulnet_runtime::base::error::Result;

use super::{
    driver,
    proof::{Lessons, Prover},
    regions,
    report::Outcome,
};
use crate::{
    problem::{Failures, Halt, Problem},
    source::Source,
};

pub(crate) fn to_tolerance(
    problem: &Problem,
    source: &mut Source,
    mut prover: Option<Prover>,
) -> Result<Outcome> {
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
    Ok(outcome)
}
