//! A way to draw ridges, and the sum that comes of it: what the spectral constructions share.

use mulnet_runtime::base::random::Random;

use super::{
    Units,
    job::BuildJob,
    ridge::{Depth, Profile, Ridge, RidgeSum},
};

pub(super) type DrawRidges<'a> = &'a dyn Fn(&mut Random, usize) -> RidgeSum;

pub(super) struct RidgeScheme<'a> {
    pub profile: Profile,
    pub depth: Depth,
    /// Draw number k, from 0, of a few ridges whose mean is the function.
    pub sample: Option<DrawRidges<'a>>,
    /// A ridge that may be worth a place in a fitted sum of this many.
    pub candidate: &'a dyn Fn(&mut Random, usize) -> Ridge,
    /// The largest magnitude of a fitted slope.
    pub clip: f64,
    /// The theorem's bound on the RMS error of this many terms.
    pub promise: &'a dyn Fn(usize) -> Option<f64>,
    /// The constants of the theorem, for the report.
    pub constants: String,
    pub warnings: Vec<String>,
}

/// A sum, and what is known of it before it becomes a network.
pub(super) struct Found {
    pub sum: RidgeSum,
    /// In the measure of the job.
    pub error: f64,
    /// Why it misses the tolerance.
    pub limit: Option<String>,
}

/// Fitting takes time as the cube of the terms, and memory as their square.
pub(super) const MAX_TERMS: usize = 1024;
/// Polynomials may add this share of the error. The two are unrelated, so the sum grows far less.
pub(super) const POLYNOMIAL_SHARE: f64 = 0.1;
/// A sum must leave this share of the tolerance for the step to a network.
pub(super) const RESERVE: f64 = 1e-4;
pub(super) const SMALLER: &str = "ask for less, or let `refine` fit the frequencies";

/// Fitted sums err most in the corners, so their mean error takes many points to pin down. Drawn
/// ones get the same points, so that their errors can be compared.
pub(super) fn check_count(job: &BuildJob, depth: Depth) -> usize {
    let neurons_each = if (depth, job.units) == (Depth::Deep, Units::Relu) { 200 } else { 1 };
    match job.terms {
        // Checking takes time as the product of the two.
        Some(terms) if terms > MAX_TERMS => (500_000_000 / neurons_each / terms).clamp(1024, 8192),
        _ => 16_384,
    }
}
