//! Theorems 1 and 2: an analytic function, by a polynomial whose degree its ellipse gives.

use mulnet_fit::numerics::chebyshev;
use mulnet_runtime::{
    base::error::{Error, Result},
    geometry::domain::Domain,
    model::Model,
};

use super::{
    Units,
    ellipse::EllipseSearch,
    job::{BuildJob, DraftNet, figure},
    layout::{PolyRidge, lay_out, warn_of_powers},
    polynomial::{CHECKS, MARGIN, describe, probe_each_wave, single_span, usable},
    series::ChebSeries,
    size::{MAX_DEGREE, check_degree},
};

/// Not a power of two plus one, on which nodes some Chebyshev polynomials look constant. Doubling
/// this four times just passes twice the highest degree.
pub(super) const FIRST_NODES: usize = 1281;
const ADVICE: &str = "shrink the interval or raise the tolerance, or use `fit`, which has pieces";
/// ReLU products keep this share of the budget, even if the series has overspent.
const MIN_PRODUCT_SHARE: f64 = 0.25;

pub(super) fn build(
    job: &mut BuildJob,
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
    let test_set = &mut subject.test_set;

    job.stage("finding the ellipse", 0.1)?;
    let series = ChebSeries::new(|points| test_set.values(points), span, FIRST_NODES)?;
    // ReLU products get the other half.
    let series_share = if job.units == Units::Relu { 0.5 } else { 1.0 };
    let goal = (series_share * test_set.allowed().unwrap_or(0.0)).max(f64::MIN_POSITIVE);
    let mut search = EllipseSearch::new(&formula, span, &series)?;
    let ellipse = match given_s {
        Some(s) => search.confirm(s, given_bound, &mut job.watch)?,
        None => search.best(goal, &mut job.watch)?,
    };
    let asked = ellipse.degree(goal).ceil();
    if !series.is_resolved {
        check_degree(asked, ADVICE)?;
    }
    probe_each_wave(test_set, span, series.coefficients.len().min(MAX_DEGREE))?;

    job.finish(subject, |job, test_set, share| {
        // The theorem's degree is enough. The coefficients themselves may show that less will do.
        let (mut coefficients, budget) = (series.coefficients.clone(), share * usable(test_set));
        let cut = (ellipse.degree(share * goal).ceil() as usize).saturating_add(1);
        let mut dropped: f64 =
            coefficients.drain(cut.min(coefficients.len())..).map(f64::abs).sum();
        if given_s.is_none() {
            dropped += chebyshev::chop(&mut coefficients, series_share * budget - dropped);
        }
        let term = PolyRidge::new(vec![1.0], coefficients, job.wiring)?;
        check_degree(term.degree() as f64, ADVICE)?;
        let budget = (budget - dropped).max(MIN_PRODUCT_SHARE * budget);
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
        Ok(DraftNet {
            bound: Some(ellipse.promise(asked).max(MARGIN * (dropped + error))),
            warnings: warn_of_powers(job, rounding, test_set.peak(), test_set.allowed()),
            ..DraftNet::new(network, reason, rounding)
        })
    })
}
