//! The ranges of the numbers that a pure network computes with, for which encryption must make room.

use std::f64::consts::PI;

use super::{Doubles, Network, Operation};
use crate::{base::random::Random, geometry::region::Span};

/// A network with more values and parameters than this is far beyond any encryption.
const MAX_SIZE: usize = 200_000;
/// The operations to run, which take some milliseconds.
const WORK: usize = 4_000_000;
const POINTS: std::ops::RangeInclusive<usize> = 64..=2048;
/// Coordinates are drawn this much too wide and then clamped, so that a third lie on the faces.
const OVERSHOOT: f64 = 1.15;

impl Network {
    /// The least and the greatest that samples of `spans` find: among all the inputs, constants and
    /// results of [`Self::straight_line`], and for each output.
    pub fn ranges(&self, spans: &[Span]) -> Option<([f64; 2], Vec<[f64; 2]>)> {
        let is_small = self.value_count() + self.parameters() <= MAX_SIZE;
        let program = (is_small && self.is_pure()).then(|| self.straight_line())??;
        let work = spans.len().max(1 + program.operations.len());
        let count = (WORK / work).clamp(*POINTS.start(), *POINTS.end());
        // They stay finite, since JSON has no infinity.
        let widen = |[low, high]: &mut [f64; 2], x: f64| {
            (*low, *high) = (low.min(x).max(f64::MIN), high.max(x).min(f64::MAX));
        };
        let (mut all, mut random) = ([f64::MAX, f64::MIN], Random::new(0, 0));
        let mut outputs = vec![all; program.outputs.len()];
        for index in 0..count {
            let mut draw = || (OVERSHOOT * (PI * random.uniform()).cos()).clamp(-1.0, 1.0);
            // In many inputs, no draw would reach the lowest corner, the centre or the highest.
            let mut place = || [-1.0, 0.0, 1.0].get(index).copied().unwrap_or_else(&mut draw);
            let mut results: Vec<f64> = spans.iter().map(|span| span.point(place())).collect();
            for &operation in &program.operations {
                if let Operation::Shift(_, c) | Operation::Scale(_, c) = operation {
                    widen(&mut all, c);
                }
                results.push(operation.apply(&mut Doubles { is_fused: false }, &results));
            }
            results.iter().for_each(|&x| widen(&mut all, x));
            for (range, &output) in outputs.iter_mut().zip(&program.outputs) {
                widen(range, results[output]);
            }
        }
        Some((all, outputs))
    }
}
