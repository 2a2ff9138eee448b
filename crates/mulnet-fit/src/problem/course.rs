//! The ways in which a fit may spend its calls, and the options that each cannot honour.

use mulnet_runtime::{
    accuracy::tolerance::Measure,
    base::error::{Error, Result},
    geometry::{domain::Domain, input::Input},
    model::report::counted,
};

use super::options::{Failures, Method, Options};

/// With fewer runs, folds would have nothing to learn from.
pub(crate) const MIN_RUNS: usize = 5;
/// Beyond this, the learners of a fit to a tolerance do more with a call.
const MAX_BUDGET: usize = 30_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Course {
    /// A learner picks points until fresh checks meet the tolerance.
    Tolerance,
    /// So many scattered runs, which are then fitted as a table.
    Budget,
    /// Scattered points with several runs each, until the means vouch for the tolerance.
    Replicates,
}

/// The runs that a plane needs, and one to test it. Each label but one counts as an input.
pub(crate) fn least_runs(domain: &Domain) -> usize {
    let inputs: usize = domain.inputs().iter().map(|input| input.labels().len().max(2) - 1).sum();
    MIN_RUNS.max(inputs + 2)
}

/// Refuses the first option that is given.
fn refuse(owner: &str, options: &[(bool, &str, &str)]) -> Result<()> {
    let refusal = |(_, name, reason): &(bool, &str, &str)| {
        Err(Error::argument(format!("{owner} cannot be combined with {name}: {reason}")))
    };
    options.iter().find(|option| option.0).map_or(Ok(()), refusal)
}

impl Course {
    pub(super) fn of(options: &Options) -> Result<Self> {
        let Options { budget, noisy, prove, method, .. } = *options;
        let measure = options.chosen_measure();
        if options.field {
            const SHARED: &str = "its values share one scale and one tolerance";
            refuse("`field`", &[
                (prove, "a proof", "its basis is not proved"),
                (measure == Measure::Relative, "the measure `relative`", SHARED),
                (options.tols.is_some(), "a tolerance for each output", SHARED),
            ])?;
        }
        if options.jobs == Some(0) {
            return Err(Error::argument("jobs must be at least 1"));
        }
        let needs_a_budget = match () {
            () if budget.is_some() => None,
            () if options.start.is_some() => Some("`start`"),
            () if options.jobs.is_some() => Some("`jobs` without a command"),
            () if method == Some(Method::Kernel) && !noisy => Some("the method `kernel`"),
            () => None,
        };
        if let Some(option) = needs_a_budget {
            return Err(Error::argument(format!("{option} is only for a fit with a `budget`")));
        }
        let (course, owner) = match (budget, noisy) {
            (None, false) => return Ok(Self::Tolerance),
            (_, true) if options.has_tolerance() => (Self::Replicates, "`noisy`"),
            (None, true) => return Err(Error::argument("`noisy` needs a tolerance or a budget")),
            (Some(_), _) => (Self::Budget, "`budget`"),
        };
        const VALIDATED: &str = "its error is cross-validated";
        const NO_EDGES: &str = "scattered runs cannot place an edge";
        let picks_points = matches!(method, Some(Method::Chebyshev | Method::TensorTrain));
        refuse(owner, &[
            (prove, "a proof", VALIDATED),
            (options.checks.is_some(), "`checks`", VALIDATED),
            (!measure.is_mean(), &format!("the measure `{measure}`"), &format!("{VALIDATED}, in rms or l2")),
            (options.border.is_some(), "`border`", NO_EDGES),
            (options.failures == Failures::Outside, "failures `outside`", &format!("{NO_EDGES}; use `skip`")),
            (picks_points, "that `method`", "it takes kernel, sparse, ridge or grown"),
            (budget.is_some() && options.max_calls.is_some(), "`max-calls`", "the budget is the limit"),
        ])?;
        options.domain.refuse_unless(owner, |input| !input.is_infinite())?;
        if course == Self::Replicates {
            refuse("`noisy` with a tolerance", &[
                (options.start.is_some(), "`start`", "it needs runs that repeat; leave the tolerance out"),
                (options.domain.inputs().iter().all(Input::is_whole), "whole inputs alone", "a run is repeated by moving a real input a little"),
            ])?;
        }
        if let Some(budget) = budget.filter(|&budget| budget > MAX_BUDGET && course == Self::Budget) {
            return Err(Error::argument(format!(
                "a budget is at most {}, not {budget}; with more, give a tolerance and max-calls",
                counted(MAX_BUDGET, "call")
            )));
        }
        Ok(course)
    }
}
