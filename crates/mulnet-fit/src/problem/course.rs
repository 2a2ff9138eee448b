//! The ways in which a fit may spend its calls, and the options that each cannot honour.

use mulnet_runtime::{
    accuracy::{precision::Precision, tolerance::Measure},
    base::error::{Error, Result},
    geometry::{domain::Domain, input::Input},
    model::report::counted,
};

use super::options::{Failures, Goal, Method, Options};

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
            refuse(
                "`field`",
                &[
                    (prove, "a proof", "its basis is not proved"),
                    (measure == Measure::Relative, "the measure `relative`", SHARED),
                    (options.tols.is_some(), "a tolerance for each output", SHARED),
                ],
            )?;
        }
        for (name, tol) in
            [("gradient-tol", options.gradient_tol), ("hessian-tol", options.hessian_tol)]
        {
            let Some(tol) = tol else { continue };
            if !(f64::EPSILON..1.0).contains(&tol) {
                return Err(Error::argument(format!(
                    "{name} is a share of a derivative's size, from 2.2e-16 to 1, not {tol}"
                )));
            }
            const UNCHECKED: &str = "its derivatives are not checked";
            refuse(
                &format!("`{name}`"),
                &[
                    (
                        budget.is_some() || noisy,
                        "a budget or noise",
                        "scattered runs say too little of derivatives",
                    ),
                    (
                        measure.is_mean(),
                        &format!("the measure `{measure}`"),
                        "it lets the values err in narrow places",
                    ),
                    (options.field, "`field`", UNCHECKED),
                    (prove, "a proof", "only values are proved"),
                    (options.precision != Precision::F64, "single precision", UNCHECKED),
                    (
                        matches!(method, Some(Method::Ridge | Method::Grown)),
                        "that `method`",
                        "it cannot come close enough",
                    ),
                ],
            )?;
            options.domain.refuse_unless(&format!("`{name}`"), |input| !input.is_infinite())?;
        }
        if options.is_monotone() {
            const PIECES: &str = "the guarantee comes from pieces";
            refuse(
                "`increasing` or `decreasing`",
                &[
                    (options.smooth, "`smooth`", PIECES),
                    (
                        options.goal == Goal::Depth || options.max_levels.is_some(),
                        "the goal `depth` or max-levels",
                        PIECES,
                    ),
                    (options.field, "`field`", "a basis has no such guarantee"),
                    (
                        matches!(method, Some(Method::Ridge | Method::Grown)) && budget.is_none(),
                        "that `method`",
                        PIECES,
                    ),
                ],
            )?;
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
        refuse(
            owner,
            &[
                (prove, "a proof", VALIDATED),
                (options.checks.is_some(), "`checks`", VALIDATED),
                (
                    !measure.is_mean(),
                    &format!("the measure `{measure}`"),
                    &format!("{VALIDATED}, in rms or l2"),
                ),
                (options.border.is_some(), "`border`", NO_EDGES),
                (
                    options.failures == Failures::Outside,
                    "failures `outside`",
                    &format!("{NO_EDGES}; use `skip`"),
                ),
                (picks_points, "that `method`", "it takes kernel, sparse, ridge or grown"),
                (
                    budget.is_some() && options.max_calls.is_some(),
                    "`max-calls`",
                    "the budget is the limit",
                ),
            ],
        )?;
        options.domain.refuse_unless(owner, |input| !input.is_infinite())?;
        if course == Self::Replicates {
            refuse(
                "`noisy` with a tolerance",
                &[
                    (
                        options.start.is_some(),
                        "`start`",
                        "it needs runs that repeat; leave the tolerance out",
                    ),
                    (
                        options.domain.inputs().iter().all(Input::is_whole),
                        "whole inputs alone",
                        "a run is repeated by moving a real input a little",
                    ),
                ],
            )?;
        }
        if let Some(budget) = budget.filter(|&budget| budget > MAX_BUDGET && course == Self::Budget)
        {
            return Err(Error::argument(format!(
                "a budget is at most {}, not {budget}; with more, give a tolerance and max-calls",
                counted(MAX_BUDGET, "call")
            )));
        }
        Ok(course)
    }
}
