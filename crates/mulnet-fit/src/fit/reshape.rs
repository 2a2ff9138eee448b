//! A network for a goal, from another one that serves as the function.

use mulnet_runtime::base::{error::Result, progress::Watch};

use super::{driver::fit_box, report::Outcome};
use crate::{
    problem::{FunctionKind, Options, Problem},
    source::{Function, Source},
};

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
