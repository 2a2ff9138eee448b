//! The course of a fit of many inputs.

use mulnet_runtime::{
    accuracy::{precision::Precision, tolerance::Measure},
    base::{
        error::{ErrorKind, Result},
        float::{largest, rounded_up},
    },
    eval::Evaluator,
    model::report::counted,
    network::Network,
};

use super::{
    Method, Options,
    budget::Budget,
    plan::{KEPT_SAMPLES, Outcome},
};
use crate::{
    learn::{
        many::{Family, Learned, Planner, Scope},
        pole,
    },
    reference::surrogate::{Body, Form, Surrogate},
    regress,
    shape::{Goal, many::prune, regressed::regress},
    source::Source,
    verify::{Effort, InFloats, ManyChecks},
};

/// After this many checks that each found the reference wrong, more are not worth their calls.
const MAX_ROUNDS: u64 = 12;

pub(super) fn scope(options: &Options, budget: &Budget) -> Scope {
    let family = match options.method {
        Some(Method::Sparse) => Some(Family::Sparse),
        Some(Method::TensorTrain) => Some(Family::TensorTrain),
        _ => None,
    };
    let Budget { is_lavish, work, .. } = *budget;
    // Logarithms and roots are not sums and products.
    let may_change = options.goal != Goal::Depth;
    Scope { family, may_change, is_impatient: false, is_lavish, seed: options.seed, work }
}

pub(super) fn run(source: &mut Source, options: &Options, budget: &Budget) -> Result<Outcome> {
    let (planner, learned, mut checks) = learn(source, options, budget)?;
    source.progress().stage = "shaping";
    source.progress().fraction = 0.9;
    // A reference that cannot pass is shaped without adding much to its error.
    let aim = source.tolerance.tol;
    let can_pass = checks.room(aim) > 0.0;
    let mut room = if can_pass { checks.room(aim) } else { 0.1 * checks.error().min(1.0) };
    let mut attempts = 0;
    loop {
        let shaped = shape(source, options, &learned.reference, room, &mut checks)?;
        let mut per_output = checks
            .judge(&Evaluator::new(shaped.network.clone(), source.domain().spans()), source)?;
        let mut rounding = None;
        if options.precision == Precision::F32 {
            let (domain, samples, sizes) =
                (&options.domain, checks.all_samples(), &checks.yardstick.sizes);
            let floats = InFloats {
                network: &shaped.network,
                domain,
                samples,
                measure: options.measure,
                sizes,
            };
            rounding = floats.judge(&mut per_output, source.watch())?;
        }
        let error = largest(per_output.iter().map(|output| output.error));
        (attempts, room) = (attempts + 1, 0.5 * room);
        if error > options.tol && can_pass && shaped.limit.is_none() && attempts < 4 {
            continue;
        }
        per_output.iter_mut().zip(&learned.noise).for_each(|(output, &noise)| output.noise = noise);
        // At the floor, the learner has converged, though short of the margin that it aimed for.
        let unfinished = planner.stall.clone().filter(|_| !planner.is_at_floor());
        let is_absolute = matches!(options.measure, Measure::Absolute | Measure::L2);
        let limit = match &planner.stall {
            Some(cause) if error > 0.3 && !is_absolute => {
                format!("{cause}, which hides whatever is smooth in it")
            }
            Some(cause) => {
                format!("{cause}; a tolerance of {:.1e} is reachable", rounded_up(3.0 * error))
            }
            None => "the checks kept finding errors that the learner had not seen; raise max-calls"
                .into(),
        };
        return Ok(Outcome {
            network: shaped.network,
            method: shaped.method,
            reason: format!("{}; {}", shaped.reason, learned.reason),
            per_output,
            sizes: checks.yardstick.sizes.clone(),
            unfinished: unfinished.or(checks.shortfall.clone()),
            limit: shaped.limit.or(rounding).unwrap_or(limit),
            checks: checks.calls,
            samples: checks.samples().take(KEPT_SAMPLES).collect(),
        });
    }
}

/// Learns and checks in turn, until the checks leave room for a network.
fn learn(
    source: &mut Source,
    options: &Options,
    budget: &Budget,
) -> Result<(Planner, Learned, ManyChecks)> {
    // The shares of the tolerance that the learner aims for at its witnesses, and that the checks,
    // with their margin, may then find.
    let (target, passing) = match (options.measure.is_mean(), budget.is_lavish) {
        (true, _) => (0.35, 0.85),
        (false, true) => (0.1, 0.6),
        (false, false) => (0.05, 0.75),
    };
    let effort = Effort {
        checks: budget.checks,
        is_lavish: budget.is_lavish,
        seed: options.seed,
        miss: passing,
    };
    source.restrict(budget.kept_back, budget.deadlines[1]);
    source.progress().stage = "learning";
    let mut planner = Planner::new(source, scope(options, budget), target)?;
    let (names, mut checked) = (options.output_names(source.outputs()), 0);
    for round in 1.. {
        source.restrict(
            budget.kept_back.saturating_sub(checked).max(budget.for_checks),
            budget.deadlines[0],
        );
        source.progress().stage = "learning";
        planner.refine(source)?;
        if planner.stall == Some(source.out_of_calls().to_string()) {
            let calls = counted(source.calls() - checked, "call");
            planner.stall = Some(format!(
                "learning used up its part of the budget in {calls}; raise max-calls"
            ));
        }
        source.restrict(0, budget.deadlines[1]);
        source.progress().stage = "checking";
        let learned = planner.learned(source, &names);
        let checks = ManyChecks::new(
            source,
            &learned.reference,
            &learned.coarser,
            planner.known_points(),
            effort,
            round,
        )?;
        checked += checks.calls;
        let has_passed = checks.error() <= passing * source.tolerance.tol;
        // What the checks have climbed to may be the side of a pole. A hunt takes hundreds of calls.
        let samples = checks.all_samples();
        if !has_passed && (budget.is_lavish || pole::has_outlier(samples)) {
            match pole::hunt_from(source, options.domain.spans(), samples) {
                Err(error) if error.kind() != ErrorKind::Budget => return Err(error),
                _ => {}
            }
        }
        let may_go_on = checks.shortfall.is_none()
            && round < MAX_ROUNDS
            && source.calls_left() > budget.for_checks;
        // A stalled model may blow up between its witnesses, and another may then be the best.
        let is_wild = checks.error() > 100.0 * source.tolerance.tol * planner.error();
        if has_passed || !may_go_on || planner.stall.is_some() && !is_wild {
            return Ok((planner, learned, checks));
        }
        planner.take_witnesses(source, checks.into_witnesses());
    }
    unreachable!("the last round returns")
}

struct Shaped {
    network: Network,
    method: Method,
    reason: String,
    limit: Option<String>,
}

fn shape(
    source: &mut Source,
    options: &Options,
    reference: &Surrogate,
    room: f64,
    checks: &mut ManyChecks,
) -> Result<Shaped> {
    let mut best = polynomial(source, options.goal, reference, room, checks)?;
    let levels = |shaped: &Shaped| shaped.network.counts().map_or(0, |counts| counts.levels);
    let mut loosened = room.max(1e-16);
    while let Some(most) =
        options.max_levels.filter(|&most| levels(&best) > most && loosened < 1e300)
    {
        loosened = (3.0 * loosened).max(loosened * loosened);
        best = polynomial(source, options.goal, reference, loosened, checks)?;
        best.limit = Some(format!("{} allow no more; raise max-levels", counted(most, "level")));
    }
    for (method, family) in
        [(Method::Ridge, regress::Family::Ridge), (Method::Grown, regress::Family::Grown)]
    {
        let is_forced = options.method == Some(method);
        if !(is_forced || options.method.is_none() && options.goal == Goal::Size) {
            continue;
        }
        let most = if is_forced { usize::MAX } else { best.network.parameters() };
        let found = regress(
            family,
            &reference.change,
            (room, most),
            &mut checks.yardstick,
            source.watch(),
        )?;
        if let Some(found) = found.filter(|found| found.fits || is_forced) {
            let limit = (!found.fits)
                .then(|| format!("{} got no closer; leave the method to be chosen", found.reason));
            best = Shaped { network: found.network, method, reason: found.reason, limit };
        }
    }
    Ok(best)
}

fn polynomial(
    source: &mut Source,
    goal: Goal,
    reference: &Surrogate,
    room: f64,
    checks: &mut ManyChecks,
) -> Result<Shaped> {
    let pruned = prune(reference, room, &mut checks.yardstick, source.watch())?;
    let network = match (goal, &pruned.unscaled()) {
        (Goal::Speed, _) => pruned.network(Form::Fast),
        (Goal::Size, _) => pruned.network(Form::Small),
        (Goal::Depth, Body::Train(_)) => pruned.network(Form::Shallow),
        (Goal::Depth, Body::Sparse(terms)) => {
            pruned.change.network(|builder, inputs| terms.append_in_fewest_levels(builder, inputs))
        }
    };
    let method =
        if matches!(pruned.body, Body::Train(_)) { Method::TensorTrain } else { Method::Sparse };
    Ok(Shaped { network, method, reason: pruned.describe(), limit: None })
}
