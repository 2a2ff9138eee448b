//! Lemma 1: a polynomial, exactly.

use mulnet_fit::{
    numerics::{chebyshev, threads::parallel_map},
    verify::TestSet,
};
use mulnet_runtime::{
    base::{
        error::{Error, ErrorKind, Result},
        float::Exact,
    },
    geometry::{
        domain::Domain,
        region::{Frame, Span},
    },
    model::Model,
};

use super::{
    Basis, Units, Wiring, double_double,
    job::{BuildJob, DraftNet},
    layout::{PolyRidge, lay_out, warn_of_powers},
    size::check_degree,
};

pub(super) const CHECKS: usize = 8192;

pub(super) fn build(
    job: &mut BuildJob,
    coefficients: &[f64],
    basis: Basis,
    domain: Domain,
) -> Result<Model> {
    let span = single_span(job, &domain)?;
    if coefficients.is_empty() {
        return Err(Error::argument("a polynomial needs at least one coefficient"));
    }
    if let Some(degree) = coefficients.iter().position(|c| !c.is_finite()) {
        return Err(Error::argument(format!("the coefficient of degree {degree} is not finite")));
    }
    let mut coefficients = coefficients.to_vec();
    chebyshev::chop(&mut coefficients, 0.0);
    let degree = coefficients.len() - 1;
    check_degree(degree as f64, "drop the highest coefficients")?;

    let (frame, term) = match (basis, job.wiring) {
        // As in the paper, the input is not mapped and the coefficients are the user's own.
        (Basis::Power, Wiring::Powers) => (
            Frame::IDENTITY,
            PolyRidge { direction: vec![1.0], coefficients: coefficients.clone(), range: span },
        ),
        (Basis::Power, wiring) => {
            let series = double_double::to_chebyshev(&coefficients, span.frame());
            (span.frame(), PolyRidge::new(vec![1.0], series, wiring)?)
        }
        (Basis::Chebyshev, wiring) => {
            (span.frame(), PolyRidge::new(vec![1.0], coefficients.clone(), wiring)?)
        }
    };
    let threads = job.threads;
    let function = |points: &[f64]| exact_values(&coefficients, basis, span, points, threads);
    let mut subject = job.subject(domain, function, CHECKS)?;
    probe_each_wave(&mut subject.test_set, span, degree)?;

    job.finish(subject, |job, test_set, share| {
        let budget = share * usable(test_set);
        term.size(job, budget)
            .check("this polynomial", "raise the tolerance, or use product units")?;
        let (network, error) = lay_out(job, vec![frame], std::slice::from_ref(&term), budget)?;
        let (reason, rounding) = (describe(job, degree), term.rounding(job.wiring));
        let warnings = warn_of_powers(job, rounding, test_set.peak(), test_set.allowed());
        // With products, `error` is 0 and all of the network's error is rounding.
        let rounding = if job.units == Units::Relu { rounding } else { f64::INFINITY };
        Ok(DraftNet {
            bound: Some(MARGIN * error),
            warnings,
            ..DraftNet::new(network, reason, rounding)
        })
    })
}

/// The judge adds 5% to the largest error that it finds in one input, and a little for rounding.
pub(super) const MARGIN: f64 = 1.1;

/// The largest error that is sure to pass, in the function's own units.
pub(super) fn usable(test_set: &TestSet) -> f64 {
    test_set.allowed().unwrap_or(0.0) / MARGIN
}

pub(super) fn describe(job: &BuildJob, degree: usize) -> String {
    format!("degree {degree}, {} wiring, {} units", job.wiring, job.units)
}

pub(super) fn single_span(job: &BuildJob, domain: &Domain) -> Result<Span> {
    match *domain.spans() {
        [span] => Ok(span),
        _ => Err(Error::argument(format!(
            "`{}` takes one input, not {}; for more, use `fit` with the option `smooth`",
            job.method,
            domain.dimension()
        ))),
    }
}

/// The error of a polynomial swings about as often as its degree.
pub(super) fn probe_each_wave(test_set: &mut TestSet, span: Span, degree: usize) -> Result<()> {
    test_set.probe(&chebyshev::extrema(span, 4 * degree + 5))
}

fn exact_values(
    coefficients: &[f64],
    basis: Basis,
    span: Span,
    points: &[f64],
    threads: usize,
) -> Result<Vec<f64>> {
    let value = |&x: &f64| match basis {
        Basis::Power => double_double::power_value(coefficients, x),
        Basis::Chebyshev => double_double::chebyshev_value(coefficients, span.into(), x),
    };
    let of_job = |points: &[f64]| Vec::from_iter(points.iter().map(value));
    let values = parallel_map(threads, points.chunks(1024), of_job).concat();
    match points.iter().zip(&values).find(|(_, value)| !value.is_finite()) {
        None => Ok(values),
        Some((&x, _)) => {
            let message = format!("the polynomial overflows at {}; shrink the domain", Exact(x));
            Err(Error::new(ErrorKind::Singular, message).at(&[x]))
        }
    }
}
