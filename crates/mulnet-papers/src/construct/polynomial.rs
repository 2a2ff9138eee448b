//! Lemma 1: a polynomial, exactly.

use mulnet_fit::{numerics::chebyshev, verify::TestSet};
use mulnet_runtime::{
    base::{
        error::{Error, ErrorKind, Result},
        float::Exact,
        parallel,
    },
    geometry::{
        domain::Domain,
        region::{Frame, Span},
    },
    model::Model,
};

use super::{
    Basis, Units, Wiring,
    job::{Draft, Job},
    layout::{Term, lay_out, warn_of_powers},
    series::shorten,
    size::check_degree,
    wide,
};

pub(super) const CHECKS: usize = 8192;

pub(super) fn build(
    job: &mut Job,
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
    shorten(&mut coefficients, 0.0);
    let degree = coefficients.len() - 1;
    check_degree(degree as f64, "drop the highest coefficients")?;

    let (frame, term) = match (basis, job.wiring) {
        // As in the paper, the input is not mapped and the coefficients are the user's own.
        (Basis::Power, Wiring::Powers) => (
            Frame::IDENTITY,
            Term { direction: vec![1.0], coefficients: coefficients.clone(), range: span },
        ),
        (Basis::Power, wiring) => {
            let series = wide::to_chebyshev(&coefficients, span.frame());
            (span.frame(), Term::new(vec![1.0], series, wiring)?)
        }
        (Basis::Chebyshev, wiring) => {
            (span.frame(), Term::new(vec![1.0], coefficients.clone(), wiring)?)
        }
    };
    let threads = job.threads;
    let function = |points: &[f64]| exact_values(&coefficients, basis, span, points, threads);
    let mut subject = job.subject(domain, function, CHECKS)?;
    probe_each_wave(&mut subject.witness, span, degree)?;

    job.finish(subject, |job, witness, share| {
        let budget = share * usable(witness);
        term.size(job, budget)
            .check("this polynomial", "raise the tolerance, or use product units")?;
        let (network, error) = lay_out(job, vec![frame], std::slice::from_ref(&term), budget)?;
        let (reason, rounding) = (describe(job, degree), term.rounding(job.wiring));
        let warnings = warn_of_powers(job, rounding, witness.peak(), witness.allowed());
        Ok(match job.units {
            Units::Relu => Draft {
                bound: Some(MARGIN * error),
                warnings,
                ..Draft::new(network, reason, rounding)
            },
            // All of its error is rounding.
            _ => Draft { bound: Some(0.0), warnings, ..Draft::new(network, reason, f64::INFINITY) },
        })
    })
}

/// The judge adds 5% to the largest error that it finds in one input, and a little for rounding.
pub(super) const MARGIN: f64 = 1.1;

/// The largest error that is sure to pass, in the function's own units.
pub(super) fn usable(witness: &TestSet) -> f64 {
    witness.allowed().unwrap_or(0.0) / MARGIN
}

pub(super) fn describe(job: &Job, degree: usize) -> String {
    format!("degree {degree}, {} wiring, {} units", job.wiring, job.units)
}

pub(super) fn single_span(job: &Job, domain: &Domain) -> Result<Span> {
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
pub(super) fn probe_each_wave(witness: &mut TestSet, span: Span, degree: usize) -> Result<()> {
    witness.probe(&chebyshev::extrema(span, 4 * degree + 5))
}

fn exact_values(
    coefficients: &[f64],
    basis: Basis,
    span: Span,
    points: &[f64],
    threads: usize,
) -> Result<Vec<f64>> {
    let mut values = points.to_vec();
    parallel::for_each(
        threads,
        values.chunks_mut(1024),
        || (),
        |(), part| {
            for x in part {
                *x = match basis {
                    Basis::Power => wide::power_value(coefficients, *x),
                    Basis::Chebyshev => wide::chebyshev_value(coefficients, span.into(), *x),
                };
            }
        },
    );
    match points.iter().zip(&values).find(|(_, value)| !value.is_finite()) {
        None => Ok(values),
        Some((&x, _)) => {
            let message = format!("the polynomial overflows at {}; shrink the domain", Exact(x));
            Err(Error::new(ErrorKind::Singular, message).at(&[x]))
        }
    }
}
