//! Telling a pole from a sharp but bounded feature.
//!
//! Every sample near a pole is finite, and a huge one would stretch a scaled tolerance until any
//! model passed. So wherever the grids keep splitting, the function is climbed to its top.

use mulnet_runtime::{
    base::{
        float::ulp,
        samples::{Samples, column},
    },
    geometry::region::Span,
};

use crate::{problem::Budgeted, source::Source};

/// A climb towards 0 takes 270 steps to get through the exponents of a double.
const MAX_STEPS: usize = 600;
/// After so many gains in a row, the climb is crawling along a ridge, and lengthens its stride.
const CRAWL: usize = 4;
/// As a share of the region: a few dozen roundings.
const SMALLEST_STEP: f64 = 1e-14;
/// As a share of the region.
const FIRST_STEP: f64 = 0.125;
/// From steps this short on, 0 itself is tried. Doubles are so dense there that steps would not get
/// to it.
const NEAR_ZERO: f64 = 1e-6;
/// A top is bounded once the drop beside it has shrunk this many times.
const FLATTENED: f64 = 10.0;
/// Steps shrink by the first factor, and by the second once the top has stayed sharp for long.
const SHRINKING: [f64; 2] = [3.0, 16.0];
/// The steps without a move after which that is so.
const SHARP_AFTER: usize = 8;
/// Growth is measured from these many roundings away, the second in case a sum has rounded more.
const NEAREST: [f64; 2] = [4.0, 4096.0];
/// A logarithm's gains are all alike, and this allows for their rounding.
const STEADY: f64 = 0.8;
/// Growth by this share of the height cannot be noise.
const NOTABLE: f64 = 0.25;

/// Near a pole, some of even a few dozen samples lie this many times the usual range beyond it.
const OUTLIER: f64 = 3.0;

/// Whether some output has a sample that lies far beyond nine in ten of the others.
pub(crate) fn has_outlier(samples: &Samples) -> bool {
    (0..samples.outputs).any(|output| {
        let mut values: Vec<f64> = column(&samples.values, output, samples.outputs).collect();
        values.sort_by(f64::total_cmp);
        let [low, first, last, high] = [0, 1, 19, 20].map(|k| values[(values.len() - 1) * k / 20]);
        (first - low).max(high - last) > OUTLIER * (last - first)
    })
}

/// Hunts from the sample of each output that lies furthest from its median.
pub(crate) fn hunt_from(source: &mut Source, region: &[Span], grid: &Samples) -> Budgeted<()> {
    for output in 0..grid.outputs {
        let mut values: Vec<(f64, usize)> =
            column(&grid.values, output, grid.outputs).zip(0..).collect();
        values.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (low, median, high) = (values[0], values[values.len() / 2].0, values[values.len() - 1]);
        // Downwards, a logarithm has only the roots of the function.
        let usual = source.chart().log(output).map_or(median, |log| log.apply(0.0));
        let start = if usual - low.0 > high.0 - usual { low.1 } else { high.1 };
        hunt(source, region, grid.point(start), output, usual)?;
    }
    Ok(())
}

/// Fails if `output` grows without bound near `start`, where it is furthest from its `usual` value.
fn hunt(
    source: &mut Source,
    region: &[Span],
    start: &[f64],
    output: usize,
    usual: f64,
) -> Budgeted<()> {
    let (bounds, outputs) = (source.domain().spans().to_vec(), source.outputs());
    let heights = |source: &mut Source, points: &[Vec<f64>]| -> Budgeted<Vec<f64>> {
        let values = source.sample(&points.concat())?;
        Ok(values.chunks(outputs).map(|values| (values[output] - usual).abs()).collect())
    };
    let moved = |point: &[f64], axis: usize, distance: f64| {
        let mut moved = point.to_vec();
        moved[axis] = bounds[axis].clamp(point[axis] + distance);
        moved
    };
    let mut top = start.to_vec();
    let mut height = heights(source, std::slice::from_ref(&top))?[0];
    let (mut reach, mut first_drop, mut stays, mut moves) = (FIRST_STEP, None, 0, 0);
    for _ in 0..MAX_STEPS {
        let step = |axis: usize| reach * region[axis].width();
        let mut around: Vec<Vec<f64>> = (0..top.len())
            .flat_map(|axis| [-1.0, 1.0].map(|sign| moved(&top, axis, sign * step(axis))))
            .collect();
        let is_near_zero = |&axis: &usize| reach < NEAR_ZERO && top[axis].abs() < step(axis);
        around
            .extend((0..top.len()).filter(is_near_zero).map(|axis| moved(&top, axis, -top[axis])));
        if around.iter().all(|point| *point == top) {
            break;
        }
        let found = heights(source, &around)?;
        let highest = (0..found.len()).max_by(|&a, &b| found[a].total_cmp(&found[b])).unwrap_or(0);
        if found[highest] > height {
            let mut from = std::mem::replace(&mut top, around[highest].clone());
            (height, stays, moves) = (found[highest], 0, moves + 1);
            while let Some(axis) =
                (0..top.len()).find(|&axis| moves > CRAWL && top[axis] != from[axis])
            {
                let further = moved(&top, axis, 2.0 * (top[axis] - from[axis]));
                let reached = heights(source, std::slice::from_ref(&further))?[0];
                if reached <= height {
                    break;
                }
                (from, height) = (std::mem::replace(&mut top, further), reached);
            }
            continue;
        }
        let drop = found.iter().fold(0.0, |drop, &other| f64::max(drop, height - other));
        if drop <= *first_drop.get_or_insert(drop) / FLATTENED {
            // The top flattens as the steps shrink, unless they have vanished in the rounding of a sum.
            if reach < SMALLEST_STEP && drop == 0.0 {
                break;
            }
            return Ok(());
        }
        (stays, moves) = (stays + 1, 0);
        reach /= SHRINKING[usize::from(stays > SHARP_AFTER)];
    }

    // The top is as sharp as doubles allow, as at a jump too. But towards a pole, even one of a
    // logarithm, each factor in distance gains at least as much as the one before.
    for (axis, sign, nearest) in (0..top.len()).flat_map(|axis| {
        NEAREST.into_iter().flat_map(move |nearest| [(axis, -1.0, nearest), (axis, 1.0, nearest)])
    }) {
        // If the steps ran out first, the top is known only to within the last of them.
        let unit = ulp(top[axis]).max(reach * region[axis].width());
        let line: Vec<Vec<f64>> = (0..5)
            .map(|power| moved(&top, axis, sign * nearest * 64f64.powi(power) * unit))
            .collect();
        let found = heights(source, &line)?;
        let gains: Vec<f64> = found.windows(2).map(|pair| pair[0] - pair[1]).collect();
        let keeps_growing =
            gains.windows(2).all(|pair| pair[1] > 0.0 && pair[0] >= STEADY * pair[1]);
        if keeps_growing && found[0] - found[4] > first_drop.unwrap_or(0.0).min(NOTABLE * found[0])
        {
            return Err(source
                .singular("has a pole", &top, "fit a domain that leaves it out")
                .into());
        }
    }
    Ok(())
}
