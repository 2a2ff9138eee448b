//! The universal approximation theorem: one hidden layer for a continuous formula.
//!
//! The theorem gives no count of units, so they are added until the tolerance is met.

use mulnet_runtime::{
    base::{
        error::{Error, Result},
        random::Random,
    },
    geometry::domain::Domain,
    model::Model,
};

use super::{
    Units,
    job::BuildJob,
    knots,
    ridge::{Depth, Profile, Ridge},
    scheme::RidgeScheme,
};

/// A continuous function may have narrow features, and a formula is cheap.
const CHECKS: usize = 65_536;
const MAX_INPUTS: usize = 100;
/// Units on a grid could follow waves up to about this slope, plus the second for each along a
/// side.
const BASE_SLOPE: f64 = 8.0;
const SLOPE_PER_UNIT: f64 = 4.0;

pub(super) fn build(job: &mut BuildJob, text: &str, domain: Domain) -> Result<Model> {
    let inputs = domain.dimension();
    if inputs > MAX_INPUTS {
        return Err(Error::argument(format!(
            "`universal` takes up to {MAX_INPUTS} inputs, not {inputs}"
        )));
    }
    let (_, subject) = job.formula_subject(text, domain, CHECKS)?;
    if inputs == 1 && matches!(job.units, Units::Relu | Units::Step) {
        return knots::build(job, subject);
    }
    let candidate = |random: &mut Random, terms: usize| {
        let steepest = BASE_SLOPE + SLOPE_PER_UNIT * (terms as f64).powf(1.0 / inputs as f64);
        let length = steepest.powf(random.uniform()) * random.between(0.5, 1.0);
        // Formulas tend to have parts that depend on few inputs.
        let (kept, share) = (random.below(inputs), random.uniform());
        let mut entry =
            |axis| random.between(-1.0, 1.0) * f64::from(axis == kept || random.uniform() < share);
        let direction: Vec<f64> = (0..inputs).map(&mut entry).collect();
        let norm = direction.iter().map(|x| x * x).sum::<f64>().sqrt().max(f64::MIN_POSITIVE);
        through_the_cube(direction.iter().map(|x| length * (x / norm)).collect(), random)
    };
    let scheme = RidgeScheme {
        profile: Profile::of(job.units),
        depth: Depth::Shallow,
        sample: None,
        candidate: &candidate,
        clip: f64::INFINITY,
        promise: &|_| None,
        constants: String::new(),
        warnings: Vec::new(),
    };
    scheme.build(job, subject)
}

/// A ridge whose argument is 0 at a random point of the domain.
pub(super) fn through_the_cube(slopes: Vec<f64>, random: &mut Random) -> Ridge {
    let shift = slopes.iter().map(|slope| slope * random.between(-1.0, 1.0)).sum();
    Ridge { slopes, shift, weight: 1.0 }
}
