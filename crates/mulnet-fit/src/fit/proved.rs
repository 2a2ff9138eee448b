//! The course of a fit that must end in a proof: wherever the proof fails, the fit looks again.

use mulnet_runtime::{
    accuracy::tolerance::Tolerance,
    base::{
        error::{Error, Result},
        float::largest,
    },
    model::report::Evidence,
};

use super::{
    Method, Options,
    budget::Budget,
    few::{self, Lessons},
    plan::Outcome,
};
use crate::{
    prove::{Allowance, COVERED, DEFAULT_WORK, Promise, Verdict},
    source::Source,
};

/// Each round uncovers at least one hidden feature, and as a rule all that are alike.
const MAX_ROUNDS: usize = 30;
/// A network that fails narrowly is shaped again to these shares of its usual error.
const RETREATS: [f64; 3] = [0.7, 0.3, 0.1];
/// An error of more than this many tolerances is a feature that was not seen, and no narrow failure.
const HIDDEN: f64 = 1.5;

/// What the fit must prove. It is known before any work is done whether a proof could cover that.
pub(super) fn promise<'a>(
    options: &'a Options,
    formula: Option<&str>,
    tolerance: Tolerance,
) -> Result<Promise<'a>> {
    if let Some(method) = options.method.filter(|&method| method != Method::Chebyshev) {
        return Err(Error::argument(format!("{COVERED}, not `{method}`")));
    }
    Promise::new(formula, &options.domain, tolerance, options.precision)
}

/// Without a proof, the outcome is unfinished or has too large an error.
pub(super) fn run(
    source: &mut Source,
    options: &Options,
    budget: &Budget,
    promise: &Promise,
) -> Result<(Outcome, Evidence)> {
    let mut allowance =
        Allowance { work: DEFAULT_WORK, deadline: budget.deadlines[1], threads: options.threads };
    let (mut lessons, mut retreats) = (Lessons::default(), RETREATS.into_iter());
    let mut outcome = few::run(source, options, budget, &lessons)?;
    for round in 1.. {
        let error = |outcome: &Outcome| largest(outcome.per_output.iter().map(|of| of.error));
        if outcome.unfinished.is_some() || error(&outcome) > options.tol {
            break;
        }
        let names = options.output_names(outcome.per_output.len());
        outcome.per_output.iter_mut().zip(names).for_each(|(output, name)| output.name = name);
        let (network, outputs) = (&outcome.network, &mut outcome.per_output);
        let ruling = promise.judge(network, outputs, &mut allowance, source.watch())?;
        outcome.sizes.iter_mut().zip(ruling.peaks).for_each(|(size, peak)| size.peak = peak);
        let (message, may_go_on) = match ruling.verdict {
            Verdict::Proved => return Ok((outcome, Evidence::Proved)),
            Verdict::Stuck(error) => (error.to_string(), false),
            Verdict::Wrong(message) if error(&outcome) > HIDDEN * options.tol => (message, true),
            Verdict::Wrong(message) => (message, lessons.retreat(retreats.next())),
            Verdict::TooClose(error) => (error.to_string(), lessons.retreat(retreats.next())),
        };
        outcome.unfinished = Some(message);
        if !may_go_on || round == MAX_ROUNDS {
            break;
        }
        lessons.suspects.extend(ruling.suspects);
        // The source remembers its calls, so learning again repeats none.
        match few::run(source, options, budget, &lessons) {
            Err(error) if error.kind() == mulnet_runtime::base::error::ErrorKind::Budget => break,
            next => outcome = next?,
        }
    }
    Ok((outcome, Evidence::Sampled))
}

impl Lessons {
    fn retreat(&mut self, share: Option<f64>) -> bool {
        self.share = share.or(self.share);
        share.is_some()
    }
}
