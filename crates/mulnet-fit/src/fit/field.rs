//! A fit of a curve or field to a tolerance: a reduced basis, and a fit of its coefficients.
//!
//! The error of a value is at most what the basis leaves, which is measured at every call, and what the
//! errors of the coefficients add up to there.

use std::{cell::RefCell, ops::ControlFlow};

use mulnet_runtime::{
    accuracy::tolerance::{Measure, Size},
    base::{
        error::{Error, Result},
        float::{largest, rms},
        progress::Watch,
        samples::Samples,
    },
    eval::Evaluator,
    model::report::counted,
};

use super::{report::Outcome, to_tolerance};
use crate::{
    chart::basis::{Basis, MAX_COMPONENTS},
    problem::{Allowances, Halt, Problem, Stop},
    source::{Batch, Function, Source},
    verify::{Comparison, TRUNCATION, field_errors},
};

/// The curves of the first basis. They double until fresh ones are held too, up to the second number.
const PILOT: [usize; 2] = [32, 512];
/// The shares of the tolerance that the basis may leave of its own curves, and of any other.
const LEFT: [f64; 2] = [0.03, 0.08];
/// The share for the coefficients. With the margin on what the basis leaves, it makes less than 1.
const FOR_COEFFICIENTS: f64 = 0.97 - TRUNCATION * LEFT[1];
/// The fits that may be given up for a better basis.
const RESTARTS: usize = 4;
/// Curves are stored, so the default budget holds this many values: 400 MB.
const MAX_VALUES: usize = 50_000_000;
/// Those that a model keeps for its plot.
const KEPT_CURVES: usize = 6;

/// The curves that a basis is made from.
struct Curves<'a> {
    problem: &'a Problem,
    values: usize,
    all: Vec<f64>,
    /// That of the whole field.
    size: Size,
}

impl Curves<'_> {
    /// The size of an error in the whole curve.
    fn norm(&self, errors: &[f64]) -> f64 {
        let errors = errors.iter().copied();
        if self.problem.tolerance.measure.is_mean() { rms(errors) } else { largest(errors) }
    }

    fn allowed(&self) -> f64 {
        self.problem.tolerance.allowed(self.size, 0.0).max(f64::MIN_POSITIVE)
    }

    /// The coefficients of `curve`, and what they leave of it.
    fn project(&self, basis: &Basis, curve: &[f64]) -> (Vec<f64>, f64) {
        let mut left = 0.0;
        let coefficients = basis.project(curve, |index, rest| {
            if index + 1 == basis.len() {
                left = self.norm(rest);
            }
        });
        (coefficients, left)
    }

    fn add(&mut self, curves: &[f64]) {
        let is_finite = |curve: &&[f64]| curve.iter().all(|value| value.is_finite());
        self.all.extend(curves.chunks(self.values).filter(is_finite).flatten());
        self.size.peak = self.size.peak.max(largest(self.all.iter().copied()));
    }

    /// The shortest that holds the curves so far, with what it leaves of the worst.
    fn basis(&self) -> Result<(Basis, f64)> {
        let whole = Basis::new(&self.all, self.values)
            .ok_or_else(|| Error::argument("the field's values are too large; rescale them"))?;
        let mut left = vec![0.0f64; whole.len()];
        for curve in self.all.chunks(self.values) {
            whole.project(curve, |index, rest| left[index] = left[index].max(self.norm(rest)));
        }
        let last = left
            .iter()
            .position(|&left| left <= LEFT[0] * self.allowed())
            .unwrap_or(whole.len() - 1);
        Ok((whole.truncated(last + 1), left[last]))
    }
}

fn pilot<'a>(problem: &'a Problem, source: &mut Source) -> Result<Curves<'a>> {
    source.restrict(0, problem.budget.deadlines[0]);
    source.find_a_value(problem.seed)?;
    let (values, pool) = (source.outputs(), source.pool(PILOT[1] / 2, problem.seed)?);
    let size = problem.allowances.size(0, source.is_complex(), problem.tolerance.tol);
    let mut curves = Curves { problem, values, all: Vec::new(), size };
    let most = (problem.budget.calls / 8).clamp(1, PILOT[1] / 2);
    let (mut pairs, mut even) = (0..most.min(PILOT[0] / 2), Vec::new());
    while !pairs.is_empty() {
        let basis = (!curves.all.is_empty()).then(|| curves.basis()).transpose()?;
        let [own, outer] = [&pool.even, &pool.outer]
            .map(|set| set[pairs.start.min(set.len())..pairs.end.min(set.len())].concat());
        let fresh = source.attempt(&[&own[..], &outer].concat(), true)?;
        even.extend(
            fresh[..own.len() / problem.domain.dimension() * values]
                .iter()
                .filter(|value| value.is_finite()),
        );
        curves.size.rms = rms(even.iter().copied());
        curves.add(&fresh);
        let is_held = |(basis, _): (Basis, f64)| {
            !fresh
                .chunks(values)
                .any(|curve| curves.project(&basis, curve).1 > LEFT[1] * curves.allowed())
        };
        if basis.is_some_and(is_held) {
            break;
        }
        pairs = pairs.end..most.min(2 * pairs.end);
    }
    if curves.all.is_empty() {
        return Err(source.too_many_failures(0, 1));
    }
    Ok(curves)
}

/// The problem of the coefficients, which together may err by `allowed`.
fn of_coefficients(
    problem: &Problem,
    basis: &Basis,
    allowed: f64,
    calls: usize,
) -> Result<Problem> {
    let (gain, measure) = match problem.tolerance.measure.is_mean() {
        true => ((basis.len() as f64).sqrt(), Measure::L2),
        false => (largest(basis.spread(&vec![1.0; basis.len()])), Measure::Absolute),
    };
    let tol = (allowed / gain).max(f64::MIN_POSITIVE);
    let budget = problem.budget.with_calls(calls);
    let mut inner = problem.within(
        &problem.chart.domain,
        budget,
        Allowances::new(tol, Vec::new(), None, measure)?,
    );
    inner.outputs = Some((1..=basis.len()).map(|index| format!("c{index}")).collect());
    (inner.max_bytes, inner.max_levels) = basis.leaves(problem.max_bytes, problem.max_levels);
    Ok(inner)
}

/// What the calls for the coefficients have shown of the curves.
#[derive(Default)]
struct Seen {
    left: f64,
    peak: f64,
    /// Those that ended the fit, since the basis left more of them than it may.
    strays: Vec<f64>,
}

/// Fits the coefficients of `basis`, unless it leaves more than `bearable` of a curve. With `places`, it fits
/// those of its cardinal basis.
fn fit_coefficients(
    inner: &Problem,
    source: &mut Source,
    (curves, basis, places): (&Curves, &Basis, Option<&[usize]>),
    bearable: f64,
) -> (Result<Outcome>, Seen) {
    let (mut constraints, threads) = (std::mem::take(&mut source.constraints), source.threads);
    source.restrict(0, inner.budget.deadlines[1]);
    let (outer, mut seen) = (RefCell::new(source), Seen::default());
    let call = |batch: &mut Batch| {
        let (values, mut coefficients) = (outer.borrow_mut().raw(batch.points())?, Vec::new());
        for curve in values.chunks(curves.values) {
            let (own, left) = curves.project(basis, curve);
            if left.is_finite() {
                (seen.left, seen.peak) =
                    (seen.left.max(left), seen.peak.max(largest(curve.iter().copied())));
                seen.strays.extend(curve.iter().filter(|_| left > bearable));
            }
            match places {
                Some(places) => {
                    coefficients.extend(places.iter().map(|&place| basis.offset_at(&own, place)))
                }
                None => coefficients.extend(own),
            }
        }
        if !seen.strays.is_empty() {
            return Err(Halt::from(Stop::Components(basis.len())).into());
        }
        batch.set_range(0..batch.rows().len(), &coefficients)
    };
    let watch = Watch::new(Some(Box::new(|progress| {
        let mut outer = outer.borrow_mut();
        (outer.progress().stage, outer.progress().fraction) = (progress.stage, progress.fraction);
        outer.watch().tick().map_or(ControlFlow::Break(()), ControlFlow::Continue)
    })));
    let mut own = Source::of(inner, Function::Batches(Box::new(call)), watch);
    (own.threads, own.constraints) = (threads, constraints.lent());
    let outcome = to_tolerance(inner, &mut own, None);
    drop(own);
    outer.into_inner().constraints = constraints;
    (outcome, seen)
}

pub(crate) fn fit(problem: &Problem, source: &mut Source) -> Result<Outcome> {
    let mut curves = pilot(problem, source)?;
    let most =
        if problem.budget.has_default_calls { MAX_VALUES / curves.values } else { usize::MAX };
    let mut restarts = 0;
    let (basis, mut outcome, seen) = loop {
        let (basis, left) = curves.basis()?;
        // Where the basis is the limit, finer coefficients would be wasted.
        let allowed = (FOR_COEFFICIENTS * curves.allowed()).max(TRUNCATION * left);
        let (cardinal, places) =
            (!problem.tolerance.measure.is_mean()).then(|| basis.cardinal()).unzip();
        let last = cardinal.unwrap_or_else(|| basis.clone());
        let inner = of_coefficients(problem, &last, allowed, source.calls_left().min(most))?;
        let may_restart = restarts < RESTARTS
            && basis.len() < MAX_COMPONENTS
            && source.calls_left() > source.calls();
        let bearable =
            if may_restart { (LEFT[1] * curves.allowed()).max(2.0 * left) } else { f64::INFINITY };
        let (outcome, mut seen) =
            fit_coefficients(&inner, source, (&curves, &basis, places.as_deref()), bearable);
        if seen.strays.is_empty() {
            seen.left = seen.left.max(left);
            break (last, outcome?, seen);
        }
        seen.strays.truncate(PILOT[1] * curves.values);
        curves.add(&seen.strays);
        restarts += 1;
    };

    let domain = &problem.chart.domain;
    let mut checks = Samples::empty(domain.dimension(), curves.values);
    checks.points = outcome.samples.iter().flat_map(|sample| &sample.point).copied().collect();
    source.restrict(0, None);
    checks.values = source.raw(&checks.points)?;
    let errors: Vec<f64> = outcome
        .per_output
        .iter()
        .zip(&outcome.sizes)
        .map(|(own, size)| own.error * size.weight)
        .collect();
    let peaks: Vec<f64> = outcome.sizes.iter().map(|size| size.peak).collect();
    outcome.regions =
        outcome.regions.followed_by(&|builder, coefficients| basis.append(builder, coefficients));
    let found =
        Evaluator::on(outcome.regions.clone(), domain).values(&checks.points, source.threads);
    let size = Size {
        peak: curves.size.peak.max(seen.peak),
        rms: if checks.len() > 0 { rms(checks.values.iter().copied()) } else { curves.size.rms },
        ..curves.size
    };
    let comparison = Comparison { samples: &checks, found: &found, uniform: 0..checks.len() };
    let parts = (&errors[..], seen.left, basis.rounding(&peaks, problem.precision));
    let mut per_output = field_errors(&comparison, &basis, parts, problem.tolerance.measure, size);
    let names = problem.output_names(curves.values, source.is_complex());
    for (output, name) in per_output.iter_mut().zip(names) {
        output.name = name;
        if output.worst_point.is_empty() {
            output.worst_point.clone_from(&outcome.per_output[0].worst_point);
        }
    }
    for stop in &mut outcome.stops {
        match stop {
            Stop::Calls(calls) => *calls = problem.budget.calls.min(most),
            Stop::Levels(levels, _) => *levels += 1,
            Stop::Bytes { most, least, .. } => {
                let whole = problem.max_bytes.unwrap_or(0);
                (*least, *most) = (least.map(|least| least + basis.bytes()), whole);
            }
            _ => {}
        }
    }
    if TRUNCATION * seen.left > (1.0 - FOR_COEFFICIENTS) * curves.allowed() {
        outcome.stops.insert(0, Stop::Components(basis.len()));
    }
    Ok(Outcome {
        reason: format!(
            "{}, with coefficients as {}",
            counted(basis.len(), "component"),
            outcome.reason
        ),
        per_output,
        sizes: vec![size; curves.values],
        checks: outcome.checks.min(source.calls()),
        samples: (0..checks.len().min(KEPT_CURVES)).map(|index| checks.get(index)).collect(),
        ..outcome
    })
}
