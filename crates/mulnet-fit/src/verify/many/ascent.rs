//! Searching for the largest error among many inputs.
//!
//! There, nearly all of a box is far from its corners, but the errors along all inputs add up at some
//! of them. So the search starts near corners, and moves along all inputs at once.

use std::f64::consts::PI;

use mulnet_runtime::{
    base::random::Random,
    geometry::region::{Span, grid_points},
};

use crate::chart::change::Change;

/// Random points that range from corners over edges and faces to the inside.
pub(super) fn towards_corners(change: &Change, count: usize, random: &mut Random) -> Vec<f64> {
    let mut places = Vec::new();
    for index in 0..count {
        // With even odds, the corners where most inputs are low, or most are high, would never come up.
        let high = if index < 2 {
            index as f64
        } else {
            (0.5 + LOPSIDED * (PI * random.uniform()).cos().powi(5)).clamp(0.0, 1.0)
        };
        let at_end = if index < 2 { 1.0 } else { AT_END * random.uniform() };
        for _ in &change.inputs {
            let reach =
                if random.uniform() < at_end { 1.0 } else { (PI / 2.0 * random.uniform()).cos() };
            places.push(if random.uniform() < high { reach } else { -reach });
        }
    }
    change.invert_points(&places)
}

/// Every vertex of the box if there are at most `most`, and otherwise `count` random ones.
///
/// A peak in a corner may show nowhere else, not even at the next vertex.
pub(super) fn vertices(spans: &[Span], most: usize, count: usize, random: &mut Random) -> Vec<f64> {
    let ends: Vec<[f64; 2]> = spans.iter().map(|&span| span.into()).collect();
    if most.checked_ilog2().is_some_and(|bits| spans.len() <= bits as usize) {
        return grid_points(&ends);
    }
    ends.iter().cycle().take(count * spans.len()).map(|ends| ends[random.below(2)]).collect()
}

/// `count` random points on edges of the box. No edge gets a second before all have one.
pub(super) fn on_edges(change: &Change, count: usize, random: &mut Random) -> Vec<f64> {
    let (inputs, mut places) = (change.inputs.len(), Vec::new());
    // An odd stride visits all patterns of low bits, and a large one scatters the high bits.
    let (start, stride) = (random.below(usize::MAX), random.below(usize::MAX) | 1);
    for index in 0..count {
        let (free, pattern) =
            (index % inputs, start.wrapping_add(stride.wrapping_mul(index / inputs)));
        let mut point: Vec<f64> = (0..inputs as u32 - 1)
            .map(|bit| pattern.checked_shr(bit).unwrap_or_else(|| random.below(2)) & 1)
            .map(|bit| 2.0 * bit as f64 - 1.0)
            .collect();
        point.insert(free, (PI * random.uniform()).cos());
        places.extend(point);
    }
    change.invert_points(&places)
}

/// `count` points on each line through `point` along an input, one in each slice of the angle.
pub(super) fn on_lines(
    change: &Change,
    point: &[f64],
    count: usize,
    random: &mut Random,
) -> Vec<f64> {
    let mut points = Vec::new();
    for (axis, input) in change.inputs.iter().enumerate() {
        for slice in 0..count {
            let x = input.invert((PI * (slice as f64 + random.uniform()) / count as f64).cos());
            points.extend([&point[..axis], &[x], &point[axis + 1..]].concat());
        }
    }
    points
}

#[derive(Clone)]
pub(super) struct Ascender {
    pub point: Vec<f64>,
    pub output: usize,
    /// With its sign, which the search keeps.
    pub height: f64,
}

/// The `count` highest of `points` for each output, given the `heights` of all outputs there. Of
/// points that are close along every input, only the highest is taken.
pub(super) fn highest(
    change: &Change,
    points: &[f64],
    heights: &[f64],
    count: usize,
) -> Vec<Ascender> {
    let (inputs, outputs) = (change.inputs.len(), change.outputs.len());
    let mut all = Vec::new();
    for output in 0..outputs {
        let height = |index: usize| heights[index * outputs + output];
        let mut order: Vec<usize> =
            (0..points.len() / inputs).filter(|&index| height(index) != 0.0).collect();
        order.sort_by(|&a, &b| height(b).abs().total_cmp(&height(a).abs()));
        let first = all.len();
        for index in order.into_iter().take(100 * count) {
            let point = &points[index * inputs..][..inputs];
            let is_near = |other: &Ascender| {
                let mut axes = change.inputs.iter().zip(point).zip(&other.point);
                axes.all(|((input, a), b)| (a - b).abs() < NEAR * input.span.width())
            };
            if all.len() - first < count && !all[first..].iter().any(is_near) {
                all.push(Ascender { point: point.to_vec(), output, height: height(index) });
            }
        }
    }
    all
}

/// The moves that are tried along each input in a round: a step either way, and a jump.
const MOVES: usize = 3;
/// How many ways the best moves of all inputs are combined: all of them, the better half, and so on.
const BLENDS: usize = 4;
/// How far the odds of a high end stray from even. Beyond a half, some points have only one kind of
/// end.
const LOPSIDED: f64 = 0.7;
/// The most that the odds of lying on an end can be. Beyond 1, some points are vertices.
const AT_END: f64 = 1.2;
/// Two points within this share of every range are on the same peak.
const NEAR: f64 = 0.05;
/// In radians: a quarter wave at degree 16.
const FIRST_STEP: f64 = 0.1;
/// The sine of an angle whose cosine rounds to an end.
const AT_AN_END: f64 = 1e-7;
/// A step that gains grows by this factor, and one that does not is halved.
const STEP_GROWTH: f64 = 1.2;
/// A round that raises the height by less is idle.
const GAIN: f64 = 1.02;

/// The points that one ascender takes in a round.
pub(super) fn round_cost(inputs: usize) -> usize {
    MOVES * inputs + BLENDS
}

/// Moves all `ascenders` uphill in the same batches, each until it has gained little in `patience`
/// rounds, and for at most `rounds`. `heights` gives all outputs at points.
pub(super) fn ascend<E>(
    ascenders: &mut [Ascender],
    change: &Change,
    (patience, rounds): (usize, usize),
    random: &mut Random,
    mut heights: impl FnMut(&[f64]) -> Result<Vec<f64>, E>,
) -> Result<(), E> {
    let (inputs, outputs) = (change.inputs.len(), change.outputs.len());
    let mut active: Vec<_> =
        ascenders.iter_mut().map(|ascender| (ascender, vec![FIRST_STEP; inputs], 0)).collect();
    for round in 0..rounds {
        active.retain(|(ascender, _, idle)| *idle < patience && ascender.height.is_finite());
        let mut points = Vec::new();
        for (Ascender { point, .. }, steps, _) in &active {
            for (axis, input) in change.inputs.iter().enumerate() {
                // Steps are in the angle, in which the errors of a polynomial wave evenly.
                let angle = input.apply(point[axis]).clamp(-1.0, 1.0).acos();
                let jump = if round < 2 { PI * round as f64 } else { PI * random.uniform() };
                let turns = [angle - steps[axis], angle + steps[axis]];
                // At an end, the step outwards would mirror the other, so it jumps instead.
                let turns = turns.map(|turn| match turn {
                    _ if angle.sin() > AT_AN_END => turn.clamp(0.0, PI),
                    _ if (0.0..PI).contains(&turn) => turn,
                    _ => PI * random.uniform(),
                });
                for turn in turns.into_iter().chain([jump]) {
                    points.extend(
                        point[..axis]
                            .iter()
                            .chain(&[input.invert(turn.cos())])
                            .chain(&point[axis + 1..]),
                    );
                }
            }
        }
        let (found, mut blends) = (heights(&points)?, Vec::new());
        for (index, (ascender, steps, _)) in active.iter_mut().enumerate() {
            let mut gains = Vec::new();
            for (axis, step) in steps.iter_mut().enumerate() {
                let first = (index * inputs + axis) * MOVES;
                let gain = |&tried: &usize| {
                    (found[tried * outputs + ascender.output] - ascender.height)
                        * ascender.height.signum()
                };
                let best = (first..first + MOVES)
                    .max_by(|a, b| gain(a).total_cmp(&gain(b)))
                    .unwrap_or(first);
                if gain(&best) > 0.0 {
                    gains.push((gain(&best), axis, points[best * inputs + axis]));
                }
                *step = if gain(&best) > 0.0 {
                    (*step * STEP_GROWTH).min(2.0 * FIRST_STEP)
                } else {
                    *step / 2.0
                };
            }
            gains.sort_by(|a, b| b.0.total_cmp(&a.0));
            for count in [gains.len(), gains.len() / 2, gains.len() / 5, 1] {
                let mut point = ascender.point.clone();
                gains.iter().take(count.max(1)).for_each(|&(_, axis, x)| point[axis] = x);
                blends.extend(point);
            }
        }
        let found = heights(&blends)?;
        for (index, (ascender, _, idle)) in active.iter_mut().enumerate() {
            let before = ascender.height.abs();
            for blend in index * BLENDS..(index + 1) * BLENDS {
                let height = found[blend * outputs + ascender.output];
                if height.abs() > ascender.height.abs() {
                    (ascender.point, ascender.height) =
                        (blends[blend * inputs..][..inputs].to_vec(), height);
                }
            }
            *idle = if ascender.height.abs() > GAIN * before { 0 } else { *idle + 1 };
        }
    }
    Ok(())
}
