//! A tolerance on the mean of a random function.
//!
//! Each point gets several runs. Their spread is the noise, so the held-out error of the means can be told
//! from it without any assumption about the model.

use mulnet_runtime::{
    accuracy::tolerance::Size,
    base::{
        error::Result,
        float::{largest, rms, ulp},
        random::Random,
        samples::{Samples, column},
    },
    geometry::{domain::Domain, input::Input, region::Span},
    model::{
        Model,
        report::{counted, shown},
    },
};

use super::runs;
use crate::{
    numerics::statistics::moments,
    problem::{Budgeted, Halt, Options, Problem, Stop, least_runs},
    source::Source,
    table_fit::Origin,
};

/// The first points: at least so many, and so many for each input.
const FIRST_POINTS: [usize; 2] = [128, 10];
const MAX_POINTS: usize = 20_000;
/// A mean is given this many times the runs that would bring its noise down to the tolerance. Fewer points
/// with more runs measure an error better, and more points show more of the function.
const RUNS_PER_TOLERANCE: f64 = 0.85;
/// The least and the most by which the points grow.
const GROWTH: [f64; 2] = [1.25, 2.0];
/// It gives up when this many times the points have not lowered the error's bound to this share.
const PATIENCE: (usize, f64) = (8, 0.7);
/// A run is repeated within this share of each range, since no point is called twice. It is far below any
/// tolerance that noise allows, and far above the rounding of a program's input.
const JITTER: f64 = 1e-7;

/// Run `index` of `point`, moved by up to `share` of each range.
fn repeat(domain: &Domain, point: &[f64], index: usize, share: f64) -> Vec<f64> {
    let random = &mut Random::new(index as u64, 0x7265_7065);
    let axes = domain.inputs().iter().zip(domain.spans()).zip(point);
    let moved = |((input, span), &x): ((&Input, &Span), &f64)| {
        let width = if matches!(input, Input::Log(..)) || input.is_infinite() {
            x.abs()
        } else {
            span.width()
        };
        let step = random.between(-1.0, 1.0) * (share * width).max(1e4 * ulp(x));
        if index == 0 || input.is_whole() {
            x
        } else if span.contains(x + step) {
            x + step
        } else {
            span.clamp(x - step)
        }
    };
    axes.map(moved).collect()
}

/// The means at points that have two values or more.
struct Means {
    means: Samples,
    /// Like their values: the variance of each mean, and that of a single run.
    variances: [Vec<f64>; 2],
}

fn means(source: &mut Source, points: &[Vec<f64>], repeats: usize) -> Budgeted<Means> {
    let domain = source.given().clone();
    let runs = points
        .iter()
        .flat_map(|point| (0..repeats).flat_map(|index| repeat(&domain, point, index, JITTER)));
    source.progress().stage = "calling";
    let values = source.call_once(&Vec::from_iter(runs))?;
    let outputs = source.width().unwrap_or(1);
    let mut found =
        Means { means: Samples::empty(domain.dimension(), outputs), variances: Default::default() };
    for (point, values) in points.iter().zip(values.chunks(repeats * outputs)) {
        let worked: Vec<f64> = values
            .chunks(outputs)
            .filter(|run| run.iter().all(|y| y.is_finite()))
            .flatten()
            .copied()
            .collect();
        let count = (worked.len() / outputs) as f64;
        if count >= 2.0 {
            let (means, deviations): (Vec<f64>, Vec<f64>) =
                (0..outputs).map(|output| moments(column(&worked, output, outputs))).unzip();
            found.means.extend(point, &means);
            for (variances, divisor) in
                found.variances.iter_mut().zip([count - 1.0, 1.0 - count.recip()])
            {
                variances
                    .extend(deviations.iter().map(|deviation| deviation * deviation / divisor));
            }
        }
    }
    Ok(found)
}

impl Means {
    fn noise(&self, output: usize) -> f64 {
        rms(column(&self.variances[1], output, self.means.outputs).map(f64::sqrt))
    }

    /// That of the noisiest output, in tolerances.
    fn relative_noise(&self, problem: &Problem, is_complex: bool) -> f64 {
        let (Samples { outputs, values, .. }, tolerance) = (&self.means, problem.tolerance);
        let of_output = |output: usize| {
            let own = if problem.is_field {
                rms(values.iter().copied())
            } else {
                rms(column(values, output, *outputs))
            };
            let size =
                Size { rms: own, ..problem.allowances.size(output, is_complex, tolerance.tol) };
            self.noise(output) / tolerance.allowed(size, 0.0).max(f64::MIN_POSITIVE)
        };
        let all = (0..*outputs).map(of_output);
        if problem.is_field { rms(all) } else { largest(all) }
    }
}

pub(super) fn fit(
    options: &Options,
    problem: &Problem,
    source: &mut Source,
    formula: Option<&str>,
) -> Result<Model> {
    let (calls, least) = (problem.budget.calls, least_runs(&problem.chart.domain));
    source.restrict(0, problem.budget.deadlines[1]);
    let pool = source.pool((calls / 2).min(MAX_POINTS), problem.seed)?.even;
    let mut count = FIRST_POINTS[0].max(FIRST_POINTS[1] * least).min(pool.len());
    let mut found = means(source, &pool[..count], 2)?;
    let wanted = (RUNS_PER_TOLERANCE * found.relative_noise(problem, source.is_complex()).powi(2))
        .ceil()
        .max(2.0);
    let needed = wanted * count as f64;
    // A million calls are too many to spend on a miss unasked.
    let is_hopeless = needed > calls as f64;
    let repeats = if is_hopeless && problem.budget.has_default_calls {
        2
    } else {
        (wanted as usize).min(calls / count)
    };
    let (table, mut history) = (runs::judged_options(options, problem, source)?, Vec::new());
    let mut stop = None;
    let mut model = loop {
        match means(source, &pool[..count], repeats) {
            Ok(more) => found = more,
            Err(Halt::Stopped(own)) => stop = Some(own),
            Err(Halt::Failed(error)) => return Err(error),
        }
        source.progress().fraction = 0.0;
        let fitted = runs::fit(
            &table,
            problem,
            source,
            &found.means,
            (&Origin::Means(found.variances[0].clone()), false),
        )?;
        let most = pool.len().min(calls / repeats);
        history.push((count, fitted.excess));
        let is_stuck = history.iter().any(|&(before, excess)| {
            PATIENCE.0 * before <= count && fitted.excess > PATIENCE.1 * excess
        });
        if fitted.model.report.met == Some(true)
            || stop.is_some()
            || is_stuck
            || is_hopeless
            || fitted.is_cramped
        {
            break fitted.model;
        } else if count == most {
            stop = (most < pool.len() || calls / 2 <= MAX_POINTS).then_some(Stop::Calls(calls));
            break fitted.model;
        }
        let growth = largest([fitted.excess]).clamp(GROWTH[0], GROWTH[1]);
        count = most.min((count as f64 * growth) as usize);
    };
    let report = &mut model.report;
    report
        .per_output
        .iter_mut()
        .enumerate()
        .for_each(|(index, output)| output.noise = Some(found.noise(index)));
    let limit = options.budget.map_or("max-calls", |_| "the budget");
    if report.met == Some(false) && is_hopeless {
        report.limit = Some(format!(
            "with this noise, the tolerance takes at least {} calls, and {limit} is {calls}",
            shown(needed)
        ));
    } else if let Some(stop) = stop.filter(|_| report.met == Some(false)) {
        report.limit = Some(stop.to_string().replace("max-calls", limit));
    }
    let runs = format!(
        "the means of {} at each of {}",
        counted(repeats, "run"),
        counted(found.means.len(), "point")
    );
    report.reason = report.reason.take().map(|reason| format!("{reason}; from {runs}"));
    runs::finish(model, problem, source, formula)
}

/// The deviation of the noisiest output, if the function is random by more than the tolerance allows at
/// most of `points`, where it has been called.
pub(super) fn randomness(
    problem: &Problem,
    source: &mut Source,
    points: &[Vec<f64>],
) -> Budgeted<Option<f64>> {
    /// No slope shows at this share of a range.
    const NUDGE: f64 = 1e-13;
    /// A difference below this share of the value is rounding.
    const ROUNDING: f64 = 1e-9;
    let domain = &problem.chart.domain;
    let pairs =
        points.iter().flat_map(|point| [0, 1].map(|index| repeat(domain, point, index, NUDGE)));
    let (values, outputs) = (source.raw(&Vec::from_iter(pairs.flatten()))?, source.outputs());
    let step = |pair: &[f64]| {
        let steps = (0..outputs)
            .map(|output| (output, pair[output], (pair[output] - pair[outputs + output]).abs()));
        let clear = steps.filter(|&(output, value, step)| {
            step > source.allowed(output, value).max(ROUNDING * value.abs())
        });
        clear.map(|(.., step)| step).reduce(f64::max)
    };
    let steps: Vec<f64> = values.chunks(2 * outputs).filter_map(step).collect();
    Ok((2 * steps.len() > points.len()).then(|| rms(steps.into_iter()) / std::f64::consts::SQRT_2))
}
