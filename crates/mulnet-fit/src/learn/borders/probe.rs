//! What is searched for borders: the function, or the sign of a formula.

use mulnet_runtime::{
    accuracy::tolerance::{Size, Tolerance},
    base::samples::column,
};

use crate::{
    chart::Region,
    formula::Formula,
    problem::{Budgeted, Failures, Problem},
    source::Source,
};

/// An edge of failure is placed within this share of the slack that it has. A function that ends like a
/// square root is steep there, and its region would show any wobble of the edge.
const EDGE_PRECISION: f64 = 1e-5;

/// At a looser tolerance, a kink would be lost wherever it comes near a face or another border. A search
/// keeps this many times above the noise.
const LOOSEST: f64 = 3e-6;
const OVER_THE_NOISE: f64 = 1000.0;

/// Of nine values at even steps.
pub(super) fn eighth_difference(values: impl IntoIterator<Item = f64>) -> f64 {
    let weights = [1.0, -8.0, 28.0, -56.0, 70.0, -56.0, 28.0, -8.0, 1.0];
    values.into_iter().zip(weights).map(|(value, weight)| value * weight).sum()
}

pub(crate) struct Probe<'a, 'source> {
    pub source: &'a mut Source<'source>,
    pub region: &'a Region,
    /// With one, the probe is 0 where that is positive and NaN elsewhere, and costs no calls.
    pub switch: Option<&'a Formula>,
    pub tolerance: Tolerance,
    pub sizes: &'a [Size],
    /// The share of a range by which a jump may be misplaced.
    pub border: f64,
}

impl<'a, 'source> Probe<'a, 'source> {
    /// Of the function of `problem`.
    pub fn new(
        source: &'a mut Source<'source>,
        region: &'a Region,
        problem: &Problem,
        sizes: &'a [Size],
    ) -> Self {
        Self {
            source,
            region,
            switch: None,
            tolerance: problem.tolerance,
            sizes,
            border: problem.border,
        }
    }

    /// Tightens a loose tolerance as far as the noise near `starts` allows, which are points of the domain.
    pub fn sharpen(&mut self, starts: &[&[f64]]) -> Budgeted<()> {
        let share = |size: &Size| self.tolerance.allowed(*size, size.peak) / size.peak;
        let shares: Vec<f64> = self.sizes.iter().map(share).collect();
        if shares.iter().all(|&share| share > LOOSEST) {
            let noises = self.noise(starts)?.into_iter().zip(self.sizes).zip(shares);
            self.tolerance.tol *= noises
                .map(|((noise, size), share)| {
                    LOOSEST.max(OVER_THE_NOISE * noise / size.peak) / share
                })
                .fold(0.0, f64::max)
                .min(1.0);
        }
        Ok(())
    }

    /// That of each output, by the middle one of short lines from `starts`.
    fn noise(&mut self, starts: &[&[f64]]) -> Budgeted<Vec<f64>> {
        /// A step as a share of the way to the middle of the box, and what the eighth difference makes of noise.
        const STEP: f64 = 1e-4;
        const GAIN: f64 = 113.0;
        let (spans, outputs) = (self.source.given().spans().to_vec(), self.outputs());
        let mut levels = vec![Vec::new(); outputs];
        for start in starts {
            let moved = |step: usize| {
                start
                    .iter()
                    .zip(&spans)
                    .map(move |(x, span)| x + STEP * step as f64 * (span.point(0.0) - x))
            };
            let values = self.source.attempt(&(0..9).flat_map(moved).collect::<Vec<_>>(), false)?;
            for (output, levels) in levels.iter_mut().enumerate() {
                levels.push(eighth_difference(column(&values, output, outputs)).abs() / GAIN);
            }
        }
        levels.iter_mut().for_each(|own| own.sort_by(f64::total_cmp));
        Ok(levels.iter().map(|own| own.get(own.len() / 2).copied().unwrap_or(0.0)).collect())
    }

    pub fn outputs(&self) -> usize {
        if self.switch.is_some() { 1 } else { self.sizes.len() }
    }

    /// Whether there may be points without values.
    pub fn has_edges(&self) -> bool {
        self.switch.is_some() || self.source.failures() == Failures::Outside
    }

    /// At `points` of the region's box. A point without values has NaN.
    pub fn sample(&mut self, points: &[f64]) -> Budgeted<Vec<f64>> {
        let Some(switch) = self.switch else {
            let points = self.source.in_domain(self.region, points)?;
            return self.source.attempt(&points, false);
        };
        let points = self.region.to_domain(points);
        self.source.tick()?;
        Ok(switch
            .evaluate(&points, 1)
            .into_iter()
            .map(|x| if x > 0.0 { 0.0 } else { f64::NAN })
            .collect())
    }

    /// The error allowed in `output` where it has this `magnitude`, or else its rounding.
    pub fn allowed(&self, output: usize, magnitude: f64) -> f64 {
        const ROUNDING: f64 = 256.0 * f64::EPSILON;
        self.tolerance
            .allowed(self.sizes[output], magnitude)
            .max(ROUNDING * magnitude)
            .max(f64::MIN_POSITIVE)
    }

    /// How far a jump may be misplaced along `axis`.
    pub fn slack(&self, axis: usize) -> f64 {
        self.border * self.region.units[axis]
    }

    /// How closely an edge is placed along `axis`.
    pub fn edge_precision(&self, axis: usize) -> f64 {
        let wanted = if self.switch.is_some() { 0.0 } else { EDGE_PRECISION * self.slack(axis) };
        wanted.max(self.region.rounding(axis))
    }
}
