//! The course of a fit of one to three inputs: learn until the checks find no miss, shape, and judge.

use std::sync::Arc;

use mulnet_runtime::{
    accuracy::{
        precision::Precision,
        tolerance::{Measure, Tolerance},
    },
    base::{
        error::Result,
        float::{largest, rounded_up},
    },
    eval::Evaluator,
    model::report::OutputReport,
    network::Network,
};

use super::{
    Method, Options,
    budget::Budget,
    plan::{KEPT_SAMPLES, Outcome},
    three,
};
use crate::{
    learn::chebyshev::Learner,
    reference::Reference,
    shape::{Goal, Request},
    source::Source,
    verify::{Checks, Effort, InFloats},
};

/// Each miss leads to a finer grid there, so this many rounds of them mean an endless supply.
const MAX_ROUNDS: u64 = 60;
/// Learning a function more closely than this only to spare a level would chase its rounding.
const FINEST_ERROR: f64 = 1e-13;

/// What failed proofs have taught.
#[derive(Default)]
pub(super) struct Lessons {
    /// Points to check, row by row.
    pub suspects: Vec<f64>,
    /// The share of its usual error that the network may have.
    pub share: Option<f64>,
}

pub(super) fn run(
    source: &mut Source,
    options: &Options,
    budget: &Budget,
    lessons: &Lessons,
) -> Result<Outcome> {
    let as_train = if budget.tries_train { three::learn(source, options, budget)? } else { None };
    let method = if as_train.is_some() { Method::TensorTrain } else { Method::Chebyshev };
    let (reference, mut checks, stall) = match as_train {
        Some((reference, checks)) => (reference, checks, None),
        None => learn(source, options, budget, &lessons.suspects)?,
    };
    let Judged { network, reason, limit, rounding, per_output, .. } =
        shape(source, options, &reference, &mut checks, lessons.share.unwrap_or(1.0))?;
    Ok(Outcome {
        network: Arc::unwrap_or_clone(network),
        method,
        reason,
        limit: limit
            .or(rounding)
            .unwrap_or_else(|| floor_message(&per_output, &reference, source.tolerance)),
        per_output,
        sizes: reference.sizes,
        unfinished: stall.or(checks.shortfall.clone()),
        checks: checks.calls,
        samples: checks
            .uniform
            .clone()
            .take(KEPT_SAMPLES)
            .map(|index| checks.samples.get(index))
            .collect(),
    })
}

/// Whether the network will be the best polynomial of its degree. Any error that learning or a margin
/// adds to that may cost a whole level.
fn is_minimax(options: &Options) -> bool {
    options.goal == Goal::Depth && options.domain.dimension() == 1
}

/// A reference, its checks, and why the search stopped short if it did.
fn learn(
    source: &mut Source,
    options: &Options,
    budget: &Budget,
    suspects: &[f64],
) -> Result<(Reference, Checks, Option<String>)> {
    // The share of the tolerance that the reference may use. When calls are free, it is small so that
    // the network can have the rest. A mean lies well below the largest error, which this bounds.
    let share = match (options.measure.is_mean(), budget.is_lavish) {
        (true, _) => 0.5,
        (false, true) if is_minimax(options) => (FINEST_ERROR / options.tol).clamp(0.002, 0.08),
        (false, false) if is_minimax(options) => (FINEST_ERROR / options.tol).clamp(0.02, 0.25),
        (false, true) => 0.08,
        (false, false) => 0.25,
    };
    let kept_back = budget.kept_back;
    source.restrict(kept_back, budget.deadlines[1]);
    source.progress().stage = "learning";
    let mut learner = Learner::new(source, share)?;
    let mut round = 0;
    loop {
        source.restrict(kept_back, budget.deadlines[0]);
        source.progress().stage = "learning";
        learner.refine(source)?;
        let reference = learner.reference(source);

        source.restrict(0, budget.deadlines[1]);
        source.progress().stage = "checking";
        let is_affordable = budget.is_lavish && options.checks.is_none();
        let count = if is_affordable {
            Checks::affordable(&reference, budget.checks)
        } else {
            budget.checks
        };
        let effort =
            Effort { checks: count, is_lavish: budget.is_lavish, seed: options.seed, miss: share };
        let mut checks = Checks::aimed(source, &reference, effort)?;
        checks.add(source, &reference, suspects)?;
        round += 1;
        let mut is_refuted = learner.refute(checks.misses(), source);
        // Another round must be able to finish its own checks.
        let may_go_on = |source: &Source| round < MAX_ROUNDS && source.calls_left() > kept_back;
        if !(is_refuted && learner.stall.is_none() && may_go_on(source)) {
            checks.add_random(source, &reference, round)?;
            is_refuted = learner.refute(checks.misses(), source);
        }
        learner.charge(checks.work);
        if is_refuted && learner.stall.is_none() && may_go_on(source) && checks.shortfall.is_none()
        {
            continue;
        }
        let stall = learner.stall.clone().or_else(|| {
            is_refuted.then(|| match round {
                MAX_ROUNDS => {
                    format!("the checks found new features in each of {MAX_ROUNDS} rounds")
                }
                _ => source.out_of_calls().to_string(),
            })
        });
        return Ok((reference, checks, stall));
    }
}

struct Judged {
    network: Arc<Network>,
    reason: String,
    limit: Option<String>,
    /// What to say of a miss, if single precision would be its cause.
    rounding: Option<String>,
    per_output: Vec<OutputReport>,
    error: f64,
}

/// The first network that passes, or else the most accurate of those tried.
fn shape(
    source: &mut Source,
    options: &Options,
    reference: &Reference,
    checks: &mut Checks,
    retreat: f64,
) -> Result<Judged> {
    /// With less of the tolerance left than this, a network would be huge or could not pass.
    const LEAST_SHARE: f64 = 0.03;
    source.progress().stage = "shaping";
    source.progress().fraction = 0.9;
    checks.is_fine = is_minimax(options);
    let left = checks.share_left(reference, source);
    let is_unresolved =
        reference.leaves.iter().any(|leaf| largest(leaf.unresolved.iter().copied()) > 0.0);
    let can_pass = left > LEAST_SHARE && !is_unresolved;
    // Shaping bounds the largest error, and the mean of an error that waves is well below that.
    let share = if !can_pass {
        0.25
    } else if options.measure.is_mean() {
        1.4 * left
    } else {
        left
    };
    let is_relative = options.measure == Measure::Relative;
    let mut request = Request {
        reference,
        share: retreat * share,
        is_relative,
        goal: options.goal,
        is_smooth: options.smooth,
        precision: options.precision,
        max_levels: options.max_levels,
    };
    let mut attempt = |request: Request| -> Result<Judged> {
        let shaped = request.shape(source.watch())?;
        let network = Arc::new(shaped.network);
        let mut per_output = checks.judge(
            &Evaluator::new(network.clone(), reference.bounds()),
            &shaped.degrees,
            reference,
            source,
        )?;
        let mut rounding = None;
        if options.precision == Precision::F32 {
            let (domain, samples, sizes) = (&options.domain, &checks.samples, &reference.sizes);
            let floats =
                InFloats { network: &network, domain, samples, measure: options.measure, sizes };
            rounding = floats.judge(&mut per_output, source.watch())?;
        }
        let error = largest(per_output.iter().map(|output| output.error));
        Ok(Judged {
            network,
            reason: shaped.reason,
            limit: shaped.limit,
            rounding,
            per_output,
            error,
        })
    };
    let mut best = attempt(request)?;
    for factor in [0.7, 0.4, 0.2] {
        if best.error <= options.tol || !can_pass || best.limit.is_some() {
            break;
        }
        request.share *= factor;
        best = std::cmp::min_by(best, attempt(request)?, |a, b| a.error.total_cmp(&b.error));
    }
    Ok(best)
}

/// Why a fit that ran to its end still missed, and what is reachable.
fn floor_message(
    per_output: &[OutputReport],
    reference: &Reference,
    tolerance: Tolerance,
) -> String {
    let (index, worst) = per_output
        .iter()
        .enumerate()
        .max_by(|a, b| a.1.error.total_cmp(&b.1.error))
        .expect("there is an output");
    let cause = match worst.noise {
        Some(noise) => format!("the function has noise of about {noise:.1e}"),
        None => "the rounding of doubles limits the accuracy".into(),
    };
    if worst.error > 0.1 && !matches!(tolerance.measure, Measure::Absolute | Measure::L2) {
        let peak = reference.sizes[index].peak;
        return format!(
            "{cause}, and is no larger than {peak:.1e} itself; use the measure `absolute`"
        );
    }
    // The next fit has other checks, and shaping needs its share.
    format!("{cause}; a tolerance of {:.1e} is reachable", rounded_up(1.5 * worst.error))
}
