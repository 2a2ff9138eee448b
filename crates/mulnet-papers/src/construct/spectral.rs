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
    ellipse::Surveyor,
    job::{Job, Subject, figure, parse_single, values_of},
    recipe::{Recipe, check_count},
    ridge::{Depth, Profile, Ridge, Sum},
    series::Series,
};
use crate::spectrum::{Draw, Kernel, Sampler, Shape, Spectrum, Tails, Transform};

/// Beyond this order, the powers of the highest frequencies that are looked at overflow.
const MAX_ORDER: usize = 30;

pub(super) fn bandlimited(
    job: &mut Job,
    shape: &Shape,
    band: f64,
    kernel: Option<&str>,
) -> Result<Model> {
    let widest = shape.widest_band();
    if !(1e-9..=widest).contains(&band) {
        return Err(Error::argument(format!(
            "the band of this spectrum must be a number from 1e-9 to {widest}, not {band}"
        )));
    }
    let (profile, kernel) = match kernel {
        Some(text) => real_kernel(job, text, band * shape.dimension as f64)
            .map_err(|error| error.within("the kernel"))?,
        None => (Profile::of(Units::Cosine), Kernel::fourier()),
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

pub(super) fn sobolev(job: &mut Job, shape: &Shape, order: usize) -> Result<Model> {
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
    let error = subject.witness.allowed().or(sampling_error).unwrap_or(0.0);
    let papers =
        if is_mean { (2.0 * smoothness / error).powf(1.0 / order as f64) } else { f64::INFINITY };
    let band = papers
        .max(tails.band_for(tails.mass / 2.0))
        .min(tails.band_for(error.min(tails.mass) / 10.0))
        .min(whole.band);
    let spectrum = Spectrum::new(shape, band, 1.0)?;

    let scale = tails.mass.max(smoothness);
    // A spectrum that was normalised to 1 may come out a little above.
    let is_inside = scale <= 1.0 + 1e-9;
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
    maurey(
        job,
        subject,
        &spectrum,
        Profile::of(Units::Cosine),
        clip,
        &promise,
        (constants, warnings),
    )
}

/// A spectrum without a band, on one so wide that the rest does not matter, and its function.
/// `left_out` bounds the error of cutting it to a band.
pub(super) fn unbanded<'a>(
    job: &mut Job,
    shape: &'a Shape,
    tails: &Tails,
    depth: Depth,
    left_out: &dyn Fn(f64) -> f64,
) -> Result<(Spectrum<'a>, Subject<'static>)> {
    let negligible = match job.tolerance {
        Some(tolerance) if matches!(job.measure, Measure::Absolute | Measure::L2) => {
            tolerance.tol.min(tails.mass) / 1000.0
        }
        _ => 1e-13 * tails.mass,
    };
    let band = tails.band_for(negligible).min(shape.widest_band());
    let spectrum = Spectrum::new(shape, band, 1.0)?;
    let subject = subject(job, shape, &spectrum, &Kernel::fourier(), left_out(band), depth)?;
    Ok((spectrum, subject))
}

/// The function of `spectrum` on the unit cube, which may be off by `doubt` before any quadrature.
fn subject(
    job: &mut Job,
    shape: &Shape,
    spectrum: &Spectrum,
    kernel: &Kernel,
    doubt: f64,
    depth: Depth,
) -> Result<Subject<'static>> {
    job.stage("integrating", 0.0)?;
    let transform = Transform::new(spectrum, kernel, &mut job.watch)?;
    let doubt = doubt + transform.doubt;
    let domain = Domain::new((1..=shape.dimension).map(|axis| (format!("x{axis}"), 0.0, 1.0)))?;
    let subject =
        job.subject(domain, move |points| Ok(transform.values(points)), check_count(job, depth))?;
    if subject.witness.allowed().is_some_and(|allowed| allowed <= 1.01 * doubt) {
        return Err(Error::argument(format!(
            "the function of this spectrum can itself be computed only to {}, so no network can \
             be shown to meet the tolerance; raise it",
            shown(doubt)
        )));
    }
    Ok(Subject { witness: subject.witness.with_doubt(doubt), ..subject })
}

/// The formula of a kernel that is analytic on [-range, range], and its waves.
fn real_kernel(job: &mut Job, text: &str, range: f64) -> Result<(Profile, Kernel)> {
    let (domain, span) = (Domain::new([("t", -range, range)])?, Span { low: -range, high: range });
    let formula = parse_single(text, domain.names())?;
    let series = Series::new(values_of(&formula, &domain, None, job.threads), span, FIRST_NODES)?;
    Surveyor::new(&formula, span, &series)?.best(f64::EPSILON, &mut job.watch)?;
    let profile = Profile::Kernel(formula);
    let kernel = Kernel::real(&|points| profile.values(points), range)?;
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
    job: &mut Job,
    subject: Subject,
    spectrum: &Spectrum,
    profile: Profile,
    band: f64,
    promise: &dyn Fn(usize) -> Option<f64>,
    (constants, warnings): (String, Vec<String>),
) -> Result<Model> {
    let sampler = Sampler::new(spectrum);
    let candidate = |random: &mut Random, _| ridge(&profile, &sampler.draw(random), spectrum.mass);
    let sample =
        |random: &mut Random, index| Sum { ridges: vec![candidate(random, index)], constant: 0.0 };
    let recipe = Recipe {
        profile: profile.clone(),
        depth: Depth::Deep,
        sample: Some(&sample),
        candidate: &candidate,
        clip: band / 2.0,
        promise,
        constants,
        warnings,
    };
    recipe.build(job, subject)
}
