//! Theorems 3 to 5: functions that are given by their spectrum, as sums of polynomial ridges.

use mulnet_runtime::{
    accuracy::tolerance::Measure,
    base::{
        error::{Error, Result},
        random::Random,
    },
    geometry::{domain::Domain, region::Span},
    model::{Model, report::shown},
};

use super::{
    Refine, Units,
    analytic::FIRST_NODES,
    ellipse::EllipseSearch,
    job::{BuildJob, Subject, figure, parse_single, values_of},
    ridge::{Depth, Profile, Ridge, RidgeSum},
    scheme::{RidgeScheme, check_count},
    series::ChebSeries,
};
use crate::spectrum::{Draw, KernelSeries, Sampler, Spectrum, SpectrumFormula, Tails, Transform};

/// Beyond this order, the powers of the highest frequencies that are looked at overflow.
const MAX_ORDER: usize = 30;
/// Below this band, every wave is constant on the cube to nine digits.
const MIN_BAND: f64 = 1e-9;
/// The mass left out is the error over these: for the band of the terms, and of the function that
/// they are judged against. Where no absolute error is given, it is rounding.
const TERMS_BAND_MARGIN: f64 = 10.0;
const TRUTH_BAND_MARGIN: f64 = 1000.0;
const ROUNDING: f64 = 1e-13;
/// A spectrum that was normalised to 1 may come out this much above.
const NORM_SLACK: f64 = 1e-9;
/// A tolerance within this factor of the function's own error leaves a network no room.
const MIN_ROOM: f64 = 1.01;

pub(super) fn bandlimited(
    job: &mut BuildJob,
    shape: &SpectrumFormula,
    band: f64,
    kernel: Option<&str>,
) -> Result<Model> {
    let widest = shape.widest_band();
    if !(MIN_BAND..=widest).contains(&band) {
        return Err(Error::argument(format!(
            "the band of this spectrum must be a number from {MIN_BAND:e} to {widest}, not {band}"
        )));
    }
    let (profile, kernel) = match kernel {
        Some(text) => real_kernel(job, text, band * shape.dimension as f64)
            .map_err(|error| error.within("the kernel"))?,
        None => (Profile::of(Units::Cosine), KernelSeries::fourier()),
    };
    let spectrum = Spectrum::new(shape, band, kernel.reach())?;
    let subject = subject(job, shape, &spectrum, &kernel, 0.0, Depth::Deep)?;
    let mut constants = format!("; C_F = {}", figure(spectrum.mass));
    if !profile.is_cosine() {
        constants += &format!(", D_K = {}", figure(kernel.peak));
    }
    let promise = |terms: usize| Some(spectrum.mass * kernel.peak / (terms as f64).sqrt());
    let notes = (constants, Vec::new());
    maurey(job, subject, &spectrum, profile, band, &promise, notes)
}

pub(super) fn sobolev(job: &mut BuildJob, shape: &SpectrumFormula, order: usize) -> Result<Model> {
    if !(1..=MAX_ORDER).contains(&order) {
        return Err(Error::argument(format!(
            "the order must be from 1 to {MAX_ORDER}, not {order}"
        )));
    }
    let tails = Tails::new(shape)?;
    let smoothness = shape.smoothness_norm(order)?;
    // The L2 norm of what a band leaves out: by the paper's estimate, or by the mass left out.
    let left_out = |band: f64| (smoothness * band.powi(-(order as i32))).min(tails.outside(band));
    let is_mean = job.measure.is_mean();
    let (whole, subject) = unbanded(job, shape, &tails, Depth::Deep, &|band| {
        if is_mean { left_out(band) } else { tails.outside(band) }
    })?;

    // The paper's band leaves out half the error. One that leaves out far less may be narrower.
    let sampling_error = job.terms.map(|terms| tails.mass / (terms as f64).sqrt());
    let error = subject.test_set.allowed().or(sampling_error).unwrap_or(0.0);
    let papers =
        if is_mean { (2.0 * smoothness / error).powf(1.0 / order as f64) } else { f64::INFINITY };
    let band = papers
        .max(tails.band_for(tails.mass / 2.0))
        .min(tails.band_for(error.min(tails.mass) / TERMS_BAND_MARGIN))
        .min(whole.band);
    let spectrum = Spectrum::new(shape, band, 1.0)?;

    let scale = tails.mass.max(smoothness);
    let is_inside = scale <= 1.0 + NORM_SLACK;
    let constants = format!(
        "; the norms are {} (L1) and {} (order {order}), so f lies {} the ball; band {}",
        figure(tails.mass),
        figure(smoothness),
        if is_inside { "in" } else { "outside" },
        figure(band),
    );
    let rescaled = format!(
        "f lies outside the ball, so the theorem was applied to f/{0}, and the network scaled back by {0}",
        figure(scale)
    );
    let warnings = if is_inside { Vec::new() } else { vec![rescaled] };
    let promise = |terms: usize| Some(spectrum.mass / (terms as f64).sqrt() + left_out(band));
    // Fitting does better if it may leave the band.
    let clip = if job.refine == Refine::Frequencies { whole.band } else { band };
    let notes = (constants, warnings);
    maurey(job, subject, &spectrum, Profile::of(Units::Cosine), clip, &promise, notes)
}

/// A spectrum without a band, on one so wide that the rest does not matter, and its function.
/// `left_out` bounds the error of cutting it to a band.
pub(super) fn unbanded<'a>(
    job: &mut BuildJob,
    shape: &'a SpectrumFormula,
    tails: &Tails,
    depth: Depth,
    left_out: &dyn Fn(f64) -> f64,
) -> Result<(Spectrum<'a>, Subject<'static>)> {
    let negligible = match job.tolerance {
        Some(tolerance) if matches!(job.measure, Measure::Absolute | Measure::L2) => {
            tolerance.tol.min(tails.mass) / TRUTH_BAND_MARGIN
        }
        _ => ROUNDING * tails.mass,
    };
    let band = tails.band_for(negligible).min(shape.widest_band());
    let spectrum = Spectrum::new(shape, band, 1.0)?;
    let subject = subject(job, shape, &spectrum, &KernelSeries::fourier(), left_out(band), depth)?;
    Ok((spectrum, subject))
}

/// The function of `spectrum` on the unit cube, which may be off by `doubt` before any quadrature.
fn subject(
    job: &mut BuildJob,
    shape: &SpectrumFormula,
    spectrum: &Spectrum,
    kernel: &KernelSeries,
    doubt: f64,
    depth: Depth,
) -> Result<Subject<'static>> {
    job.stage("integrating", 0.0)?;
    let transform = Transform::new(spectrum, kernel, &mut job.watch)?;
    let doubt = doubt + transform.error;
    let domain = Domain::new((1..=shape.dimension).map(|axis| (format!("x{axis}"), 0.0, 1.0)))?;
    let subject =
        job.subject(domain, move |points| Ok(transform.values(points)), check_count(job, depth))?;
    if subject.test_set.allowed().is_some_and(|allowed| allowed <= MIN_ROOM * doubt) {
        return Err(Error::argument(format!(
            "the function of this spectrum can itself be computed only to {}, so no network can \
             be shown to meet the tolerance; raise it",
            shown(doubt)
        )));
    }
    Ok(Subject { test_set: subject.test_set.with_doubt(doubt), ..subject })
}

/// The formula of a kernel that is analytic on [-range, range], and its waves.
fn real_kernel(job: &mut BuildJob, text: &str, range: f64) -> Result<(Profile, KernelSeries)> {
    let (domain, span) = (Domain::new([("t", -range, range)])?, Span { low: -range, high: range });
    let formula = parse_single(text, domain.names())?;
    let series =
        ChebSeries::new(values_of(&formula, &domain, None, job.threads), span, FIRST_NODES)?;
    EllipseSearch::new(&formula, span, &series)?.best(f64::EPSILON, &mut job.watch)?;
    let profile = Profile::Kernel(formula);
    let kernel = KernelSeries::real(&|points| profile.values(points), range)?;
    Ok((profile, kernel))
}

/// The term of one frequency, with this `weight`.
pub(super) fn ridge(profile: &Profile, draw: &Draw, weight: f64) -> Ridge {
    // ω·x = (ω/2)·t + Σω/2
    let slopes: Vec<f64> = draw.frequency.iter().map(|w| w / 2.0).collect();
    let middle: f64 = slopes.iter().sum();
    match profile {
        Profile::Kernel(_) => Ridge { slopes, shift: middle, weight: weight * draw.phase.cos() },
        Profile::Unit(_) => Ridge { slopes, shift: middle + draw.phase, weight },
    }
}

/// Draws from the density |F|/C_F. Fitted frequencies stay within `band`.
fn maurey(
    job: &mut BuildJob,
    subject: Subject,
    spectrum: &Spectrum,
    profile: Profile,
    band: f64,
    promise: &dyn Fn(usize) -> Option<f64>,
    (constants, warnings): (String, Vec<String>),
) -> Result<Model> {
    let sampler = Sampler::new(spectrum);
    let candidate = |random: &mut Random, _| ridge(&profile, &sampler.draw(random), spectrum.mass);
    let sample = |random: &mut Random, index| RidgeSum {
        ridges: vec![candidate(random, index)],
        constant: 0.0,
    };
    let scheme = RidgeScheme {
        profile: profile.clone(),
        depth: Depth::Deep,
        sample: Some(&sample),
        candidate: &candidate,
        clip: band / 2.0,
        promise,
        constants,
        warnings,
    };
    scheme.build(job, subject)
}
