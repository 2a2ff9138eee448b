//! The course of a fit: learn until the checks find no miss, shape, and judge.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{Fit, Method};
use crate::{
    domain::check_names,
    error::{Error, Result},
    eval::Evaluator,
    float::{largest, rounded_up},
    learn::chebyshev::Learner,
    model::{Model, Truth},
    network::{MAX_PIECE_INPUTS, Network},
    precision::Precision,
    progress::Watch,
    reference::Reference,
    report::{OutputReport, Report, counted, default_output_names},
    shape::{Goal, Request},
    source::{Function, Source},
    tolerance::{Measure, Tolerance},
    verify::{Checks, Effort, InFloats, is_met},
};

const DEFAULT_MAX_CALLS: usize = 1_000_000;
/// A formula gets this many calls, or as many as take about five seconds if that is fewer.
const FORMULA_MAX_CALLS: usize = 3_000_000;
const FORMULA_WORK: usize = 5_000_000_000;
const DEFAULT_CHECKS: usize = 1000;
/// For a formula, by the number of inputs.
const FORMULA_CHECKS: [usize; 3] = [50_000, 100_000, 100_000];
const MAX_CHECKS: usize = 10_000_000;
/// Each miss leads to a finer grid there, so this many rounds of them mean an endless supply.
const MAX_ROUNDS: u64 = 60;
/// The checks that a model keeps for plotting, when it has no formula to compare with.
const KEPT_SAMPLES: usize = 256;

pub(super) fn run<'a>(
    mut options: Fit<'a>,
    function: Function<'a>,
    formula: Option<&str>,
) -> Result<Model> {
    let tolerance = Tolerance::new(options.tol, options.measure)?;
    if options.max_levels.is_some() {
        options.goal = Goal::Depth;
    }
    let budget = Budget::new(&options, &function)?;
    let named = options.outputs.as_ref().map(Vec::len);
    if let Some(names) = &options.outputs {
        check_names("output", names)?;
    }
    if let (Function::Formula(formula), Some(named)) = (&function, named)
        && formula.outputs() != named
    {
        let (found, named) = (counted(formula.outputs(), "output"), counted(named, "name"));
        return Err(Error::argument(format!("the formula has {found}, but got {named} for them")));
    }
    let watch = Watch::new(options.progress.take());
    let aim = options.precision.worth_learning(tolerance);
    let mut source = Source::new(function, options.domain.clone(), named, aim, budget.calls, watch);
    source.threads = options.threads;
    if let Some(path) = &options.journal {
        source.keep_journal(path, options.outputs.as_deref(), options.trust_journal)?;
    }

    let (reference, mut checks, stall) = learn(&mut source, &options, &budget)?;
    let best = shape(&mut source, &options, &reference, &mut checks)?;
    let Judged { network, reason, mut per_output, .. } = best;
    let names = options.outputs.unwrap_or_else(|| default_output_names(per_output.len()));
    per_output.iter_mut().zip(names).for_each(|(output, name)| output.name = name);
    let unfinished = stall.or(checks.shortfall.clone());
    let met = is_met(&mut per_output, tolerance, &reference.sizes) && unfinished.is_none();
    let report = Report {
        met: Some(met),
        tol: Some(tolerance.tol),
        measure: tolerance.measure,
        limit: (!met).then(|| {
            unfinished
                .or(best.limit)
                .or(best.rounding)
                .unwrap_or_else(|| floor_message(&per_output, &reference, tolerance))
        }),
        per_output,
        calls: Some(source.calls()),
        checks: Some(checks.calls),
        method: options.method.unwrap_or(Method::Chebyshev).to_string(),
        reason: Some(reason),
        precision: options.precision,
        warnings: source.warning().into_iter().collect(),
        ..Report::default()
    };
    let kept = checks.uniform.clone().take(if formula.is_some() { 0 } else { KEPT_SAMPLES });
    let truth = Truth {
        formula: formula.map(Into::into),
        samples: kept.map(|index| checks.samples.get(index)).collect(),
    };
    Ok(Model::new(options.domain, Arc::unwrap_or_clone(network), report, truth))
}

struct Budget {
    calls: usize,
    checks: usize,
    /// Whether calls are cheap and plentiful enough for a dense search.
    is_lavish: bool,
    /// When learning ends, and when checking does.
    deadlines: [Option<Instant>; 2],
}

impl Budget {
    fn new(options: &Fit, function: &Function) -> Result<Self> {
        let inputs = options.domain.dimension();
        if inputs > MAX_PIECE_INPUTS {
            return Err(Error::argument(format!("a fit takes one to three inputs, not {inputs}")));
        }
        let (default_calls, default_checks) = match function {
            // Every output is stored, so more of them leave room for fewer calls.
            Function::Formula(formula) => {
                let affordable =
                    (FORMULA_WORK / formula.cost()).min(3 * FORMULA_MAX_CALLS / formula.outputs());
                (FORMULA_MAX_CALLS.min(affordable.max(20_000)), FORMULA_CHECKS[inputs - 1])
            }
            _ => (DEFAULT_MAX_CALLS, DEFAULT_CHECKS),
        };
        let calls = options
            .max_calls
            .unwrap_or(default_calls + options.checks.unwrap_or(0).min(MAX_CHECKS));
        let checks = options.checks.unwrap_or(default_checks.min(calls / 5).max(1));
        if !(1..=MAX_CHECKS).contains(&checks) {
            return Err(Error::argument(format!(
                "checks must be from 1 to {MAX_CHECKS}, not {checks}"
            )));
        }
        let least = reserve(calls, checks) + 3usize.pow(inputs as u32);
        if calls < least {
            let checks = counted(checks, "check");
            return Err(Error::argument(format!(
                "max-calls is {calls}, too few for a first grid and {checks}"
            )));
        }
        let mut deadlines = [None; 2];
        if let Some(seconds) = options.max_seconds {
            if seconds.is_nan() || seconds <= 0.0 {
                return Err(Error::argument(format!(
                    "max-seconds must be positive, not {seconds}"
                )));
            }
            let after = |share: f64| {
                Instant::now().checked_add(Duration::try_from_secs_f64(share * seconds).ok()?)
            };
            deadlines = [after(0.8), after(1.0)];
        }
        let is_lavish = matches!(function, Function::Formula(_)) && checks >= 10 * DEFAULT_CHECKS;
        Ok(Self { calls, checks, is_lavish, deadlines })
    }
}

/// The calls that learning must leave for the checks.
fn reserve(calls: usize, checks: usize) -> usize {
    checks + calls / 8
}

/// Whether the network will be the best polynomial of its degree. Any error that learning or a margin
/// adds to that may cost a whole level.
fn is_minimax(options: &Fit) -> bool {
    options.goal == Goal::Depth && options.domain.dimension() == 1
}

/// A reference, its checks, and why the search stopped short if it did.
fn learn(
    source: &mut Source,
    options: &Fit,
    budget: &Budget,
) -> Result<(Reference, Checks, Option<String>)> {
    // The share of the tolerance that the reference may use. When calls are free, it is small so that
    // the network can have the rest. A mean lies well below the largest error, which this bounds.
    let share = match (options.measure.is_mean(), budget.is_lavish) {
        (true, _) => 0.5,
        (false, true) if is_minimax(options) => 0.002,
        (false, false) if is_minimax(options) => 0.02,
        (false, true) => 0.08,
        (false, false) => 0.25,
    };
    let kept_back = reserve(budget.calls, budget.checks);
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
    options: &Fit,
    reference: &Reference,
    checks: &mut Checks,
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
        share,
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
