//! Values at and near an isolated 0/0.
//!
//! At such a point the function is NaN, and close to it a formula like (1 - cos x)/x² loses all its
//! digits. Both are bridged by interpolation along a line, from points where the values are sound.

use std::f64::consts::PI;

use mulnet_runtime::{
    accuracy::tolerance::Measure,
    base::{float::largest, samples::column},
    geometry::region::Span,
};

use super::Source;
use crate::problem::{Budgeted, Failures, Halt};

/// After this many, the formula is noisy as a whole, and not just near a 0/0.
const MAX_FUTILE: usize = 200;
/// The share of the tolerance that the error of a value may take.
const NEGLIGIBLE: f64 = 0.02;
/// Half the length of each line that is tried, as a share of the domain.
const REACHES: [f64; 4] = [0.5, 0.1, 0.02, 0.002];
const LINE_NODES: usize = 16;
/// Rounding can make a 0/0 this wide: 1 - cos x is 0 below 1e-8. Anything wider is a region.
const ISOLATION: f64 = 1e-7;
/// A value is trusted if its error is within this share of it, or of the function near it.
const SOUND: f64 = 1e-6;
/// An interpolated value replaces a rounded one if it is this much more accurate.
const CLEARLY_BETTER: f64 = 4.0;
/// If the two differ by more than this many times the rounding, the function has a feature there.
const PLAUSIBLE: f64 = 16.0;
/// The estimate of rounding is linear, and falls short beyond this share of the value.
const LINEAR: f64 = 1e-3;
/// The rounding that any formula has, as a share of its value and of its peak.
const ORDINARY: [f64; 2] = [16.0 * f64::EPSILON, 4.0 * f64::EPSILON];
/// Interpolation across a gap gets no closer than this share of the function.
const BEST_BRIDGE: f64 = 1e-12;
/// The next double, and distances at which a square, a tenth power and a sum are no longer lost.
const NEAREST: [f64; 4] = [0.0, 1e-150, 1e-30, 1e-15];
/// Nodes within this share of the reach would have lost digits too.
const GAP: f64 = 0.02;
/// Multiples of the golden section stay far from all simple fractions.
const GOLDEN: f64 = 0.381_966;

/// A value that is interpolated along a line.
#[derive(Clone, Copy)]
struct Bridge {
    value: f64,
    /// What its last terms added.
    error: f64,
    /// How far the nearest node is from what the others predict. It is large across a jump or a kink.
    misfit: f64,
}

impl Source<'_> {
    /// A warning for the report, if the function had no value somewhere.
    pub fn warning(&self) -> Option<String> {
        let place = self.given().describe(self.bridged.as_ref()?);
        Some(format!("the function has no value at {place}; the model takes its limit there"))
    }

    /// Replaces the `values` at `points` that are not finite or are ruined by rounding, or fails. Those
    /// with one of the `trends` get that.
    pub(super) fn take_limits(
        &mut self,
        points: &[f64],
        values: &mut [f64],
        trends: &[(usize, f64)],
    ) -> Budgeted<()> {
        let (inputs, outputs) = (self.given().dimension(), self.outputs());
        let mut doubts = self.doubts(points, values);
        trends.iter().for_each(|&(index, trend)| (values[index], doubts[index]) = (trend, 0.0));
        for (index, (value, doubt)) in values.iter().zip(&doubts).enumerate() {
            if *doubt <= SOUND * value.abs() && value.is_finite() {
                self.peaks.heights[index % outputs] =
                    self.peaks.heights[index % outputs].max(value.abs());
            }
        }
        for (index, (value, &doubt)) in values.iter_mut().zip(&doubts).enumerate() {
            if value.is_finite() && (doubt == 0.0 || self.futile >= MAX_FUTILE) {
                continue;
            }
            let (point, output) = (&points[index / outputs * inputs..][..inputs], index % outputs);
            if !value.is_finite() {
                *value = self.limit(point, output, *value)?;
                if self.failures() != Failures::Skip {
                    self.bridged.get_or_insert_with(|| point.to_vec());
                }
            } else if doubt > self.negligible(output, *value) {
                let is_better = |bridge: &Bridge| {
                    CLEARLY_BETTER * bridge.error < doubt
                        && (bridge.value - *value).abs() <= PLAUSIBLE * doubt
                };
                // There, rounding decides the side, and a value between the two belongs to neither.
                let negligible = self.negligible(output, *value);
                let is_across_a_jump = |bridge: &Bridge| {
                    bridge.error > negligible
                        && (bridge.value - *value).abs() < PLAUSIBLE * bridge.misfit
                };
                match self.interpolate(point, output)?.filter(is_better) {
                    Some(bridge) if is_across_a_jump(&bridge) => {}
                    Some(bridge) => *value = bridge.value,
                    None => self.futile += 1,
                }
            }
        }
        Ok(())
    }

    /// The rounding error of each value, where it can be known and a 0/0 is possible; otherwise 0.
    fn doubts(&self, points: &[f64], values: &[f64]) -> Vec<f64> {
        let Some(formula) = self.formula().filter(|formula| formula.divides()) else {
            return vec![0.0; values.len()];
        };
        let mut doubts = formula.rounding(points, values, self.threads);
        for (doubt, value) in doubts.iter_mut().zip(values) {
            if doubt.is_nan() || *doubt > LINEAR * value.abs() && *value != 0.0 {
                *doubt = doubt.max(value.abs());
            }
        }
        doubts
    }

    fn negligible(&self, output: usize, value: f64) -> f64 {
        let ordinary = ORDINARY[0] * value.abs();
        let floor = if self.tolerance.measure == Measure::Relative {
            0.0
        } else {
            self.peaks.heights[output]
        };
        (NEGLIGIBLE * self.allowed(output, value)).max(ordinary).max(ORDINARY[1] * floor)
    }

    /// The limit at a point where the function is `found` to be NaN or infinite.
    pub(super) fn limit(&mut self, point: &[f64], output: usize, found: f64) -> Budgeted<f64> {
        let refusal = |source: &Self| {
            let (fault, advice) = match source.failures() {
                Failures::Skip if found.is_nan() => (
                    "fails all around the point",
                    "if it has no values there, use failures `outside`",
                ),
                _ if found.is_nan() => {
                    ("is NaN", "fit a domain on which it is finite, or use failures `outside`")
                }
                _ => ("is infinite", "fit a domain on which it is finite"),
            };
            Halt::from(source.singular_at(fault, point, advice))
        };
        // An infinity is a 0/0 only if rounding made it, as in x/(exp(x) - 1) at 1e-17.
        if found.is_infinite()
            && !self.formula().is_some_and(|formula| formula.is_rounded_to_infinity(point, output))
        {
            return Err(refusal(self));
        }
        if self.failures() == Failures::Skip
            && let Some(Bridge { value, error, .. }) = self.interpolate(point, output)?
            && error <= self.negligible(output, value).max(BEST_BRIDGE * self.peaks.heights[output])
        {
            return Ok(value);
        }
        let sides = self.along_line(point, &[ISOLATION, -ISOLATION], output)?;
        // At an edge of the domain, the step backwards goes nowhere.
        let is_at_edge = self.line_reach(point) < ISOLATION;
        if !sides[0].is_finite() || !(is_at_edge || sides[1].is_finite()) {
            return Err(refusal(self));
        }
        let mut size = self.peaks.heights[output].max(sides[0].abs());
        let mut bridge = self.interpolate(point, output)?;
        if found.is_infinite() {
            // If this is a pole after all, it has stretched the peak until any value would do.
            size = self.along_line(point, &[REACHES[2]], output)?[0].abs();
            bridge = bridge.filter(|bridge| bridge.error <= SOUND * size.max(bridge.value.abs()));
        }
        if let Some(Bridge { value, error, .. }) = bridge
            && error <= self.negligible(output, value).max(BEST_BRIDGE * size)
        {
            return Ok(value);
        }
        // No smooth curve passes through, as at a jump or for x·log x, so the nearest value serves.
        for distance in NEAREST {
            let value = self.along_line(point, &[distance], output)?[0];
            if value.is_finite() && (value - sides[0]).abs() <= size / 2.0 {
                return Ok(value);
            }
        }
        match bridge {
            Some(Bridge { value, error, .. }) if error <= SOUND * size => Ok(value),
            _ => Err(refusal(self)),
        }
    }

    /// The best value at `point` that interpolation along a line gives.
    fn interpolate(&mut self, point: &[f64], output: usize) -> Budgeted<Option<Bridge>> {
        let mut best: Option<Bridge> = None;
        for reach in REACHES {
            let back = reach.min(self.line_reach(point));
            let root = |k: usize| (PI * (k as f64 + 0.5) / LINE_NODES as f64).cos();
            let mut offsets: Vec<f64> = (0..LINE_NODES)
                .map(|k| (reach - back) / 2.0 + (reach + back) / 2.0 * root(k))
                .filter(|offset| offset.abs() > GAP * reach)
                .collect();
            offsets.sort_by(|a, b| a.abs().total_cmp(&b.abs()));
            let mut values = self.along_line(point, &offsets, output)?;
            if self.failures() == Failures::Skip {
                (offsets, values) =
                    offsets.into_iter().zip(values).filter(|node| !node.1.is_nan()).unzip();
            }
            let estimates = neville(&offsets, &values, 0.0);
            let [.., before, previous, value] = estimates[..] else { continue };
            let error = largest([value - previous, value - before]);
            if error < best.map_or(f64::INFINITY, |best| best.error) {
                let predicted = neville(&offsets[1..], &values[1..], offsets[0]);
                let misfit = (predicted[predicted.len() - 1] - values[0]).abs();
                best = Some(Bridge { value, error, misfit });
                if error <= self.negligible(output, value) {
                    break;
                }
            }
        }
        Ok(best)
    }

    /// How far a step of 1 along the line through `point` moves on each axis. The line heads for the
    /// middle of the domain, at a slant that no singular line is likely to share.
    fn line_direction(&self, point: &[f64]) -> Vec<f64> {
        let axes = self.surroundings(point).into_iter().zip(point).zip(0..);
        let slant = |axis: u32| 1.0 - 0.5 * (f64::from(axis) * GOLDEN).fract();
        axes.map(|((span, &x), axis)| (slant(axis) * span.width()).copysign(span.point(0.0) - x))
            .collect()
    }

    /// The box within which a line through `point` stays. No whole number is left.
    fn surroundings(&self, point: &[f64]) -> Vec<Span> {
        let axes = self.given().inputs().iter().zip(self.given().spans()).zip(point);
        axes.map(|((input, &span), &x)| {
            let reach = match input {
                _ if input.is_whole() => 0.0,
                _ if input.is_infinite() => x.abs().max(2.0) / 2.0,
                _ => return span,
            };
            Span { low: span.clamp(x - reach), high: span.clamp(x + reach) }
        })
        .collect()
    }

    /// How far back the line goes before it leaves the domain.
    fn line_reach(&self, point: &[f64]) -> f64 {
        let axes = self.surroundings(point).into_iter().zip(point).zip(self.line_direction(point));
        axes.map(|((span, x), step)| (x - span.low).min(span.high - x) / step.abs())
            .fold(1.0, f64::min)
    }

    /// One output at `offsets` along the line.
    fn along_line(&mut self, point: &[f64], offsets: &[f64], output: usize) -> Budgeted<Vec<f64>> {
        Ok(column(&self.raw(&self.line_points(point, offsets))?, output, self.outputs()).collect())
    }

    /// Every step moves at least to the next double.
    pub(super) fn line_points(&self, point: &[f64], offsets: &[f64]) -> Vec<f64> {
        let (direction, spans) = (self.line_direction(point), self.surroundings(point));
        let mut points = Vec::new();
        for offset in offsets {
            for ((span, &x), step) in spans.iter().zip(point).zip(&direction) {
                let shift = offset * step;
                let moved = if shift.is_sign_positive() {
                    (x + shift).max(x.next_up())
                } else {
                    (x + shift).min(x.next_down())
                };
                points.push(span.clamp(moved));
            }
        }
        points
    }
}

/// The values `at` some place of the polynomials through the first one, two, three, … of the points.
fn neville(x: &[f64], y: &[f64], at: f64) -> Vec<f64> {
    let mut y = y.to_vec();
    (0..x.len())
        .map(|last| {
            for first in (0..last).rev() {
                y[first] = y[first + 1]
                    + (y[first + 1] - y[first]) * (x[last] - at) / (x[first] - x[last]);
            }
            y[0]
        })
        .collect()
}
