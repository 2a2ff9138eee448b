//! The error bars of a model that was fitted to runs: the posterior of a Gaussian process, scaled to the
//! errors at held-out runs.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::covariance::{Covariance, Features};
use crate::{base::float::dot, eval::Evaluator, geometry::region::Span, network::Network};

/// A file may not ask for a larger factorisation, nor for a longer trend.
pub const MAX_BAND_POINTS: usize = 400;
const MAX_TREND: usize = 64;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Band {
    /// Those of the runs, or of some of them.
    pub points: Vec<Vec<f64>>,
    pub posteriors: Vec<Posterior>,
    pub outputs: Vec<Spread>,
}

/// The variance of an output is (factor·g)² times that of its posterior, plus floor².
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spread {
    pub posterior: usize,
    pub factor: f64,
    /// Whether g is the magnitude of the model's value, and not 1.
    pub relative: bool,
    pub floor: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Posterior {
    /// From the model's inputs to those of the covariance.
    network: Network,
    covariance: Covariance,
    /// For each point, the variance of what the covariance does not explain.
    nuggets: Vec<f64>,
    /// The same at any other point, unless it is noise.
    remainder: f64,
    #[serde(skip)]
    factors: Arc<OnceLock<Factors>>,
}

#[derive(Debug)]
struct Factors {
    inputs: Evaluator,
    points: Vec<Features>,
    /// The rows of the Cholesky factor of the points' covariance.
    lower: Vec<Vec<f64>>,
}

/// Solves L·x = b in place, for as many rows as b has.
fn substitute(lower: &[Vec<f64>], b: &mut [f64]) {
    for (index, row) in lower.iter().enumerate().take(b.len()) {
        b[index] = (b[index] - dot(&row[..index], &b[..index])) / row[index];
    }
}

impl Posterior {
    pub fn new(
        network: Network,
        covariance: Covariance,
        nuggets: Vec<f64>,
        remainder: f64,
    ) -> Self {
        Self { network, covariance, nuggets, remainder, factors: Arc::default() }
    }

    fn features(&self, inputs: &Evaluator, points: &[f64]) -> Vec<Features> {
        let changed = inputs.values(points, 1);
        let rows = changed.chunks(self.covariance.scales.len());
        rows.map(|point| self.covariance.features(point.iter().copied())).collect()
    }

    fn factors(&self, known: &[Vec<f64>]) -> &Factors {
        self.factors.get_or_init(|| {
            let anywhere = vec![Span::ALL; self.network.frames.len()];
            let inputs = Evaluator::new(self.network.clone(), &anywhere);
            let points = self.features(&inputs, &known.concat());
            let mut lower: Vec<Vec<f64>> = Vec::new();
            for (index, (own, &nugget)) in points.iter().zip(&self.nuggets).enumerate() {
                let (mut row, variance) = self.condition(&points[..index], &lower, own);
                row.push((variance + nugget).sqrt());
                lower.push(row);
            }
            Factors { inputs, points, lower }
        })
    }

    /// L⁻¹ times the covariances of `point` with the `known` ones, and the variance that those leave it.
    fn condition(
        &self,
        known: &[Features],
        lower: &[Vec<f64>],
        point: &Features,
    ) -> (Vec<f64>, f64) {
        let mut row: Vec<f64> =
            known.iter().map(|other| self.covariance.between(point, other)).collect();
        substitute(lower, &mut row);
        let variance = self.covariance.between(point, point) - dot(&row, &row);
        (row, variance.max(0.0))
    }

    /// At each of `points`, given the `known` ones, which must be the same in every call.
    pub fn variances(&self, known: &[Vec<f64>], points: &[f64]) -> Vec<f64> {
        /// The features of so many points stay in cache.
        const BLOCK: usize = 256;
        let Factors { inputs, points: known, lower } = self.factors(known);
        let blocks = points.chunks(BLOCK * self.network.frames.len());
        let features = blocks.flat_map(|block| self.features(inputs, block));
        features.map(|point| self.condition(known, lower, &point).1 + self.remainder).collect()
    }

    /// At each of the `known` points, given the others.
    pub fn left_out_variances(&self, known: &[Vec<f64>]) -> Vec<f64> {
        let lower = &self.factors(known).lower;
        let of_point = |(index, nugget): (usize, &f64)| {
            let mut column: Vec<f64> =
                (0..lower.len()).map(|row| f64::from(row == index)).collect();
            substitute(lower, &mut column);
            (dot(&column, &column).recip() - nugget).max(0.0) + self.remainder
        };
        self.nuggets.iter().enumerate().map(of_point).collect()
    }
}

impl Band {
    /// The standard deviation of each of the model's `values` at `points`.
    pub fn deviations(&self, points: &[f64], values: &[f64]) -> Vec<f64> {
        let variances: Vec<Vec<f64>> =
            self.posteriors.iter().map(|own| own.variances(&self.points, points)).collect();
        let deviation = |(index, value): (usize, &f64)| {
            let (point, spread) =
                (index / self.outputs.len(), self.outputs[index % self.outputs.len()]);
            let scale = spread.factor * if spread.relative { value.abs() } else { 1.0 };
            (scale * variances[spread.posterior][point].sqrt()).hypot(spread.floor)
        };
        values.iter().enumerate().map(deviation).collect()
    }

    /// Checks that it may stand in the file of a model with so many inputs and outputs.
    pub(super) fn validate(&self, inputs: usize, outputs: usize) -> Result<(), String> {
        let is_sound = |own: &Posterior| {
            let Covariance { scales, trend, .. } = &own.covariance;
            own.network.frames.len() == inputs
                && [scales.len(), trend.len()] == [own.network.outputs.len(); 2]
                && !scales.is_empty()
                && trend.iter().all(|deviations| deviations.len() <= MAX_TREND)
                && own.nuggets.len() == self.points.len()
                && own.nuggets.iter().all(|&nugget| nugget > 0.0)
                && own.remainder >= 0.0
        };
        self.posteriors.iter().try_for_each(|own| own.network.validate())?;
        let agree = self.points.len() <= MAX_BAND_POINTS
            && self.points.iter().all(|point| point.len() == inputs)
            && self.posteriors.iter().all(is_sound)
            && self.outputs.len() == outputs
            && self.outputs.iter().all(|spread| spread.posterior < self.posteriors.len());
        if agree { Ok(()) } else { Err("the parts of its band disagree".into()) }
    }
}
