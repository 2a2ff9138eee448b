//! Values far out on an infinite range, where the function's own arithmetic overflows.
//!
//! At 1e200, x²·exp(-x) is ∞·0, and x/√(1 + x²) is 0. If the function has settled on a constant or a
//! power before that, its trend stands in for it.

use mulnet_runtime::base::samples::column;

use super::Source;
use crate::problem::Budgeted;

/// The magnitudes from which a trend is read, in turn. Squares overflow above the first, exponentials
/// above 709, and their squares above 354.
const REACHES: [f64; 10] = [1e150, 1e100, 1e75, 1e30, 1e15, 1e8, 1e4, 700.0, 350.0, 100.0];
/// Nearer than this, a 0 is taken for what it says.
const OVERFLOWING_ZERO: f64 = 1e30;
/// The share of the tolerance that a trend may be off by.
const NEGLIGIBLE: f64 = 0.02;
/// A power is taken to be a multiple of one over this.
const POWER_STEPS: f64 = 120.0;

impl Source<'_> {
    pub(super) fn far_warning(&self) -> Option<String> {
        let place = self.given().describe(self.extended.as_ref()?);
        Some(format!(
            "the function overflows or fails far out, as at {place}; the model follows its trend there"
        ))
    }

    /// The places of the `values` at `points` that an overflow has spoilt, each with its trend.
    pub(super) fn trends(&mut self, points: &[f64], values: &[f64]) -> Budgeted<Vec<(usize, f64)>> {
        let mut trends = Vec::new();
        let (inputs, outputs) = (self.given().dimension(), self.outputs());
        let infinite: Vec<usize> =
            (0..inputs).filter(|&axis| self.given().inputs()[axis].is_infinite()).collect();
        for (index, value) in values.iter().enumerate().filter(|_| !infinite.is_empty()) {
            let (point, output) = (&points[index / outputs * inputs..][..inputs], index % outputs);
            if (!value.is_finite() || *value == 0.0)
                && let Some(trend) = self.trend(point, &infinite, output, value.is_finite())?
                && trend != *value
            {
                self.extended.get_or_insert_with(|| point.to_vec());
                trends.push((index, trend));
            }
        }
        Ok(trends)
    }

    fn trend(
        &mut self,
        point: &[f64],
        infinite: &[usize],
        output: usize,
        is_zero: bool,
    ) -> Budgeted<Option<f64>> {
        let spans = self.given().spans().to_vec();
        let far =
            |reach: f64| infinite.iter().copied().filter(move |&axis| point[axis].abs() > reach);
        let at = |source: &mut Self, reach: f64, shares: &[f64]| -> Budgeted<Vec<f64>> {
            let pulled = |share: &f64| {
                let mut pulled = point.to_vec();
                far(reach).for_each(|axis| {
                    pulled[axis] = spans[axis].clamp(share * reach.copysign(point[axis]))
                });
                pulled
            };
            let values = source.raw(&shares.iter().flat_map(pulled).collect::<Vec<_>>())?;
            Ok(column(&values, output, source.outputs()).collect())
        };
        // Most zeros are those of a tail that has long vanished, and cost this one call at most.
        if is_zero
            && (far(OVERFLOWING_ZERO).count() == 0 || at(self, OVERFLOWING_ZERO, &[1.0])?[0] == 0.0)
        {
            return Ok(None);
        }
        for reach in REACHES.into_iter().filter(|&reach| !is_zero || reach >= OVERFLOWING_ZERO) {
            if far(reach).count() == 0 {
                continue;
            }
            let last = at(self, reach, &[1.0])?[0];
            if !last.is_finite() || last == 0.0 && reach > OVERFLOWING_ZERO {
                continue;
            }
            let [first, middle] = at(self, reach, &[0.25, 0.5])?[..] else { continue };
            let is_near = |source: &Self, found: f64, truth: f64| {
                (found - truth).abs()
                    <= (NEGLIGIBLE * source.allowed(output, truth))
                        .max(8.0 * f64::EPSILON * truth.abs())
            };
            let power = ((last / first).log2() / 2.0 * POWER_STEPS).round() / POWER_STEPS;
            let follows =
                |value: f64, steps: f64| is_near(self, value * (steps * power).exp2(), last);
            let axes: Vec<usize> = far(reach).collect();
            return Ok(match axes[..] {
                _ if last.abs() <= middle.abs() && is_near(self, 0.0, last) => Some(0.0),
                _ if is_near(self, first, last) && is_near(self, middle, last) => Some(last),
                [axis] if follows(first, 2.0) && follows(middle, 1.0) => {
                    Some(last * (point[axis].abs() / reach).powf(power))
                        .filter(|value| value.is_finite())
                }
                _ => None,
            });
        }
        Ok(None)
    }
}
