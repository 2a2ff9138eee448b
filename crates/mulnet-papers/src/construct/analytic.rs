//! Theorems 1 and 2: an analytic function, by a polynomial whose degree its ellipse gives.

use mulnet_runtime::{
    base::error::{Error, Result},
    geometry::domain::Domain,
    model::Model,
};

use super::{
    Units,
    ellipse::Surveyor,
    job::{Draft, Job, figure},
    layout::{Term, lay_out, warn_of_powers},
    polynomial::{CHECKS, MARGIN, describe, probe_each_wave, single_span, usable},
    series::{Series, shorten},
    size::{MAX_DEGREE, check_degree},
};

/// Not a power of two plus one, on which nodes some Chebyshev polynomials look constant. Doubling
/// this four times just passes twice the highest degree.
pub(super) const FIRST_NODES: usize = 1281;
const ADVICE: &str = "shrink the interval or raise the tolerance, or use `fit`, which has pieces";

pub(super) fn build(
    job: &mut Job,
    text: &str,
    domain: Domain,
    given_s: Option<f64>,
    given_bound: Option<f64>,
) -> Result<Model> {
    let span = single_span(job, &domain)?;
    if let Some(s) = given_s.filter(|s| !(*s > 1.0 && s.is_finite())) {
        return Err(Error::argument(format!("the ellipse must be a number above 1, not {s}")));
    }
    if let Some(bound) = given_bound.filter(|bound| !(*bound > 0.0 && bound.is_finite())) {
        return Err(Error::argument(format!("the bound must be a positive number, not {bound}")));
    }
    if given_bound.is_some() && given_s.is_none() {
        return Err(Error::argument("a bound needs the ellipse on which it holds"));
    }
    let (formula, mut subject) = job.formula_subject(text, domain, CHECKS)?;
    let witness = &mut subject.witness;

    job.stage("finding the ellipse", 0.1)?;
    let series = Series::new(|points| witness.values(points), span, FIRST_NODES)?;
    // ReLU products get the other half.
    let series_share = if job.units == Units::Relu { 0.5 } else { 1.0 };
    let goal = (series_share * witness.allowed().unwrap_or(0.0)).max(f64::MIN_POSITIVE);
    let mut surveyor = Surveyor::new(&formula, span, &series)?;
    let ellipse = match given_s {
        Some(s) => surveyor.confirm(s, given_bound, &mut job.watch)?,
        None => surveyor.best(goal, &mut job.watch)?,
    };
    let asked = ellipse.degree(goal).ceil();
    if !series.is_resolved {
        check_degree(asked, ADVICE)?;
    }
    probe_each_wave(witness, span, series.coefficients.len().min(MAX_DEGREE))?;

    job.finish(subject, |job, witness, share| {
        // The theorem's degree is enough. The coefficients themselves may show that less will do.
        let (mut coefficients, budget) = (series.coefficients.clone(), share * usable(witness));
        let cut = (ellipse.degree(share * goal).ceil() as usize).saturating_add(1);
        let mut dropped: f64 =
            coefficients.drain(cut.min(coefficients.len())..).map(f64::abs).sum();
        if given_s.is_none() {
            dropped += shorten(&mut coefficients, series_share * budget - dropped);
        }
        let term = Term::new(vec![1.0], coefficients, job.wiring)?;
        check_degree(term.degree() as f64, ADVICE)?;
        let budget = (budget - dropped).max(budget / 4.0);
        term.size(job, budget)
            .check("this function", "raise the tolerance, or use product units")?;
        let (network, error) =
            lay_out(job, vec![span.frame()], std::slice::from_ref(&term), budget)?;
        let reason = format!(
            "{}; the ellipse {}, where |f| ≤ {}, asks for degree {asked}",
            describe(job, term.degree()),
            figure(ellipse.s),
            figure(ellipse.bound),
        );
        let rounding = term.rounding(job.wiring);
        Ok(Draft {
            bound: Some(ellipse.promise(asked).max(MARGIN * (dropped + error))),
            warnings: warn_of_powers(job, rounding, witness.peak(), witness.allowed()),
            ..Draft::new(network, reason, rounding)
        })
    })
}
