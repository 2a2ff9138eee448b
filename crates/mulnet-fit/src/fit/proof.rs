//! A proof as the last check of a fit: wherever it fails, the fit looks again.

use mulnet_runtime::base::{
    error::{Error, Result},
    progress::Watch,
};

use super::report::Outcome;
use crate::{
    problem::{Method, Problem, Stop},
    prove::{Allowance, COVERED, DEFAULT_WORK, Promise, Verdict},
};

/// Each round uncovers at least one hidden feature, and as a rule all that are alike.
const MAX_ROUNDS: usize = 30;
/// A network that fails narrowly is shaped again to these shares of its usual error.
const RETREATS: [f64; 3] = [0.7, 0.3, 0.1];
/// An error of more than this many tolerances is a feature that was not seen, and no narrow failure.
const HIDDEN: f64 = 1.5;

/// What failed proofs have taught.
#[derive(Default)]
pub(super) struct Lessons {
    /// Points to check, row by row.
    pub suspects: Vec<f64>,
    /// The share of its usual error that the network may have.
    pub share: Option<f64>,
}

pub(crate) struct Prover<'a> {
    promise: Promise<'a>,
    tol: f64,
    allowance: Allowance,
    rounds: usize,
    retreats: std::array::IntoIter<f64, 3>,
}

impl<'a> Prover<'a> {
    /// It is known before any work is done whether a proof could cover the problem.
    pub fn new(problem: &'a Problem, formula: Option<&str>, threads: usize) -> Result<Self> {
        if let Some(method) = problem.method.filter(|&method| method != Method::Chebyshev) {
            return Err(Error::argument(format!("{COVERED}, not `{method}`")));
        }
        let deadline = problem.budget.deadlines[1];
        Ok(Self {
            promise: Promise::new(
                formula,
                &problem.chart.domain,
                problem.tolerance,
                problem.precision,
            )?,
            tol: problem.tolerance.tol,
            allowance: Allowance { work: DEFAULT_WORK, deadline, threads },
            rounds: 0,
            retreats: RETREATS.into_iter(),
        })
    }

    /// Leaves `outcome` proved, unfinished, or with too large an error. Returns whether another
    /// attempt, with the `lessons`, may do better.
    pub(super) fn review(
        &mut self,
        outcome: &mut Outcome,
        lessons: &mut Lessons,
        watch: &mut Watch,
    ) -> Result<bool> {
        if outcome.unfinished().is_some() || outcome.error() > self.tol {
            return Ok(false);
        }
        let (network, outputs) = (&*outcome.regions.network, &mut outcome.per_output);
        let ruling = self.promise.judge(network, outputs, &mut self.allowance, watch)?;
        outcome.sizes.iter_mut().zip(ruling.peaks).for_each(|(size, peak)| size.peak = peak);
        let mut retreat =
            || self.retreats.next().map(|share| lessons.share = Some(share)).is_some();
        let (finding, may_go_on) = match ruling.verdict {
            Verdict::Proved => {
                outcome.is_proved = true;
                return Ok(false);
            }
            Verdict::Stuck(error) => (error.to_string(), false),
            Verdict::Wrong(finding) if outcome.error() > HIDDEN * self.tol => (finding, true),
            Verdict::Wrong(finding) => (finding, retreat()),
            Verdict::TooClose(error) => (error.to_string(), retreat()),
        };
        outcome.stops.push(Stop::Unproved(finding));
        lessons.suspects.extend(ruling.suspects);
        self.rounds += 1;
        Ok(may_go_on && self.rounds < MAX_ROUNDS)
    }
}
