//! A fit whose derivatives have tolerances. The values are fitted ever more closely until those hold.

use mulnet_runtime::{
    accuracy::tolerance::Measure,
    base::{
        error::{ErrorKind, Result},
        float::largest,
    },
    model::report::OutputReport,
};

use super::{amplification::exact, report::Outcome, to_tolerance};
use crate::{
    chart::Region,
    problem::{Halt, Problem, Stop},
    source::{Lookout, Source},
    verify::{
        DERIVATIVE_SEARCH, DIFFERENCES,
        derivatives::{Gauge, Worst},
        differences,
    },
};

/// The values are first fitted to these shares of the tolerance of each order, which suit series of
/// degree 10 to 20.
const FIRST_SHARES: [f64; 2] = [3e-3, 3e-5];
/// No fit gets closer than this share of the values.
const FINEST: f64 = 1e-14;
const ROUNDS: usize = 4;
/// A further round tightens the values by a factor between these.
const TIGHTENING: [f64; 2] = [1e-3, 0.2];
/// The points that show how large the outputs are.
const PILOT: usize = 8;
/// The checks that a difference stands for: in a box, and with regions, where nothing else is known.
const CHECKS_PER_DIFFERENCE: [usize; 2] = [20, 2];
/// The rounding of a formula's derivative is taken to be up to this many times its estimate.
const ROUNDING_DOUBT: f64 = 8.0;

fn error_of(output: &mut OutputReport, order: usize) -> &mut Option<f64> {
    if order == 1 { &mut output.gradient_error } else { &mut output.hessian_error }
}

fn gauges<'a>(
    problem: &'a Problem,
    outputs: &'a [String],
    border: f64,
) -> impl Iterator<Item = Gauge<'a>> {
    let gauge = move |(order, tol): (usize, Option<f64>)| {
        Some(Gauge { domain: &problem.chart.domain, order, outputs, tol: tol?, border })
    };
    (1..).zip(problem.derivative_tols).filter_map(gauge)
}

/// Gives `outcome` the errors of its derivatives, and returns the largest as a multiple of its tolerance.
fn judge(problem: &Problem, source: &mut Source, outcome: &mut Outcome) -> Result<f64> {
    let names: Vec<String> = outcome.per_output.iter().map(|output| output.name.clone()).collect();
    let peaks: Vec<f64> = (0..names.len()).map(|output| source.given_size(output).peak).collect();
    let (border, mut excess) = (largest(outcome.borders.iter().map(|border| border.error)), 0.0f64);
    // Borders that run right across the box leave one region more than there are of them.
    let is_striped = !outcome.regions.has_outside()
        && outcome.regions.leaves().count() <= outcome.borders.len() + 1;
    if source.formula().is_none() && problem.chart.domain.dimension() > 1 && !is_striped {
        outcome.stops.push(Stop::Tip);
        return Ok(0.0);
    }
    for gauge in gauges(problem, &names, border) {
        let found = gauge.evaluator(&outcome.regions)?;
        let cost = source.formula().map_or(0, |formula| 8 * formula.cost() * gauge.per_output());
        let points = gauge.points(found.work() + cost);
        let own = found.values(&points, source.threads);
        let (worst, margin): (Vec<Worst>, _) = if let Some(formula) = source.formula().cloned() {
            let truth = |points: &[f64]| {
                let [exact, rounding] = formula.derivatives(points, gauge.order);
                [exact, rounding.into_iter().map(|own| ROUNDING_DOUBT * own).collect()]
            };
            let [mut truths, doubts] = truth(&points);
            // Nothing counts outside the domain, nor what is lost in rounding.
            for ((truth, doubt), own) in truths.iter_mut().zip(doubts).zip(&own) {
                *truth = if own.is_nan() {
                    f64::NAN
                } else {
                    (truth.abs() - if doubt.is_finite() { doubt } else { 0.0 }).max(0.0)
                };
            }
            gauge.refuse_unbounded(&truth, &points, &truths)?;
            let units = gauge.units(&gauge.sizes(truths.into_iter()), |_| 0.0, &peaks);
            outcome.per_output.iter_mut().for_each(|output| *error_of(output, gauge.order) = None);
            (gauge.search(&found, &truth, (&points, &units), source.watch())?, DERIVATIVE_SEARCH)
        } else {
            gauge.refuse_unbounded(&|points| exact(&found, points), &points, &own)?;
            let units = gauge.units(&gauge.sizes(own.into_iter()), |_| f64::MAX, &peaks);
            let is_alone = usize::from(error_of(&mut outcome.per_output[0], gauge.order).is_none());
            let count = problem.budget.checks.div_ceil(CHECKS_PER_DIFFERENCE[is_alone]);
            source.ceiling = problem.budget.calls;
            source.restrict(0, problem.budget.deadlines[1]);
            let before = source.calls();
            let peaks: Vec<_> = peaks
                .iter()
                .zip(&outcome.per_output)
                // Differences that stand alone may not take what they see for the function's roughness.
                .map(|(&peak, own)| [peak, if is_alone == 1 { 0.0 } else { own.max_abs_error }])
                .collect();
            let worst = match differences(
                &gauge,
                (&outcome.regions, &found),
                (&points, count),
                (&units, &peaks),
                source,
            ) {
                Ok(worst) => worst,
                Err(Halt::Failed(error)) => return Err(error),
                Err(Halt::Stopped(stop)) => {
                    outcome.stops.push(Stop::Unchecked(stop.into()));
                    continue;
                }
            };
            outcome.checks += source.calls() - before;
            (worst, DIFFERENCES[is_alone])
        };
        for (index, (output, worst)) in outcome.per_output.iter_mut().zip(worst).enumerate() {
            let (seen, estimate) =
                (margin * worst.error, error_of(output, gauge.order).unwrap_or(0.0));
            let error = largest([seen, estimate]);
            *error_of(output, gauge.order) = Some(error);
            excess = excess.max(error / gauge.tol);
            if error > gauge.tol {
                let (name, point) = match seen >= estimate {
                    true => (gauge.name(worst.entry), &worst.point),
                    false => (
                        format!(
                            "a {} derivative of {}",
                            ["first", "second"][gauge.order - 1],
                            names[index]
                        ),
                        &output.worst_point,
                    ),
                };
                outcome.stops.push(Stop::Derivative(name, error, gauge.domain.describe(point)));
            }
        }
    }
    Ok(excess)
}

pub(crate) fn fit(problem: &Problem, source: &mut Source) -> Result<Outcome> {
    let domain = &problem.chart.domain;
    // The tolerance on the values, as a share of their size.
    let mut scaled = problem.allowances.tightest(problem.tolerance.tol);
    if problem.tolerance.measure == Measure::Absolute {
        source.restrict(0, problem.budget.deadlines[0]);
        source.find_a_value(problem.seed)?;
        let points = source.pool(PILOT, problem.seed)?.even.concat();
        source.attempt(&points, true)?;
        let share = |output| source.allowed(output, 0.0) / source.given_size(output).peak;
        scaled = (0..source.outputs()).map(share).fold(0.0, f64::max).min(1e300);
    }
    let wanted = problem
        .derivative_tols
        .iter()
        .zip(FIRST_SHARES)
        .filter_map(|(tol, share)| Some((*tol)? * share));
    let mut share = (wanted.fold(1.0, f64::min).max(FINEST) / scaled).min(1.0);
    let mut best: Option<(f64, Outcome)> = None;
    for _ in 0..ROUNDS {
        let tight = problem.tightened(share);
        (source.lookout, source.ceiling) = (Lookout::default(), problem.budget.calls);
        source.enter(Region::plain(domain), &tight);
        let mut outcome = match to_tolerance(&tight, source, None) {
            Err(error) if error.kind() == ErrorKind::Budget && best.is_some() => break,
            outcome => outcome?,
        };
        let has_room = outcome.meets(&tight) && share * scaled > FINEST;
        let excess = judge(problem, source, &mut outcome)?;
        // A closer fit that does not halve the error has met a kink, or noise.
        let has_gained = best.as_ref().is_none_or(|best| excess < 0.5 * best.0);
        if best.as_ref().is_none_or(|best| {
            excess < best.0
                && outcome
                    .stops
                    .iter()
                    .all(|stop| !stop.is_unfinished() || matches!(stop, Stop::Derivative(..)))
        }) {
            best = Some((excess, outcome));
        }
        if excess <= 1.0 || !has_room || !has_gained && excess > TIGHTENING[1].recip() {
            break;
        }
        share = (share * (0.3 / excess).clamp(TIGHTENING[0], TIGHTENING[1])).max(FINEST / scaled);
    }
    Ok(best.expect("there has been a round").1)
}
