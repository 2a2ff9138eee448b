//! Barron's theorem: one hidden layer, drawn from the density ‖ω‖·|F|/C.
//!
//! With u the distance from the cube's centre, f is f(centre) plus C times the mean of
//! [cos(ω·u + θ) − cos θ]/‖ω‖. That bracket is in turn a mean of steps along ω, so a step is drawn
//! from it in the same way, and each draw stays one unit.

use mulnet_runtime::{
    base::{
        error::{Error, Result},
        random::Random,
    },
    model::Model,
};

use super::{
    Refine, Units,
    job::{BuildJob, figure},
    ridge::{Depth, Profile, Ridge, RidgeSum},
    scheme::RidgeScheme,
    spectral::{ridge, unbanded},
    universal::through_the_cube,
};
use crate::spectrum::{Sampler, SpectrumFormula, Tails};

/// Draw number n rises across 1/(this·√n) of its range if it stands in for a step. The bias of all
/// of them is then a few percent of the sampling error.
const STEEPNESS: f64 = 20.0;

pub(super) fn build(job: &mut BuildJob, shape: &SpectrumFormula) -> Result<Model> {
    let (units, profile) = (job.units, Profile::of(job.units));
    if (units, job.refine, job.terms) == (Units::Relu, Refine::None, Some(1)) {
        return Err(Error::argument(
            "a drawn step takes two ReLU units, so ask for two terms or more",
        ));
    }
    let (tails, moment) = (Tails::new(shape)?, shape.first_moment()?);
    let (spectrum, mut subject) =
        unbanded(job, shape, &tails, Depth::Shallow, &|band| tails.outside(band))?;
    let sampler = Sampler::new(&spectrum);
    let on_band = sampler.barron_constant();
    let constant = on_band.max(moment);
    let at_centre = subject.test_set.values(&vec![0.5; shape.dimension])?[0];

    let wave = |random: &mut Random| {
        let draw = sampler.draw_tilted(random);
        ridge(&profile, &draw, on_band / draw.norm())
    };
    let sample = |random: &mut Random, index: usize| {
        let wave = wave(random);
        if units == Units::Cosine {
            return RidgeSum {
                constant: at_centre - wave.weight * wave.shift.cos(),
                ridges: vec![wave],
            };
        }
        // cos(z + θ) − cos θ = −∫ sin(s + θ) ds from 0 to z, and |z| is at most the reach.
        let (reach, place) = (wave.reach(), random.between(-1.0, 1.0));
        let height =
            -2.0 * reach * wave.weight * (place * reach + wave.shift).sin() * place.signum();
        let rise = STEEPNESS * (index as f64 + 1.0).sqrt() * place.signum();
        let unit = |lift: f64, weight: f64| Ridge {
            slopes: wave.slopes.iter().map(|slope| rise * slope / reach).collect(),
            shift: lift - rise * place,
            weight,
        };
        let ridges = match units {
            Units::Relu => vec![unit(0.5, height), unit(-0.5, -height)],
            _ => vec![unit(0.0, height)],
        };
        RidgeSum { ridges, constant: at_centre }
    };
    let candidate = |random: &mut Random, _| match (units, wave(random)) {
        (Units::Cosine, wave) => wave,
        // A sigmoid of twice the slope follows half a wave.
        (_, wave) => {
            through_the_cube(wave.slopes.iter().map(|slope| 2.0 * slope).collect(), random)
        }
    };
    let radius = (shape.dimension as f64).sqrt() / 2.0;
    let promise = |terms: usize| {
        let factor = if units == Units::Cosine { 1.0 } else { 2.0 };
        Some(factor * radius * constant / (terms as f64).sqrt())
    };
    let scheme = RidgeScheme {
        profile: profile.clone(),
        depth: Depth::Shallow,
        sample: Some(&sample),
        candidate: &candidate,
        clip: f64::INFINITY,
        promise: &promise,
        constants: format!(
            "; Barron's constant is {}, and the radius {}",
            figure(constant),
            figure(radius)
        ),
        warnings: Vec::new(),
    };
    scheme.build(job, subject)
}
