//! Points to check at.

use mulnet_runtime::{base::random::Random, geometry::region::Span};

use crate::{chart::Warp, problem::Problem};

/// An input that runs through this many powers of ten is probed across them.
const DECADES: f64 = 2.0;
/// With no warp, the other checks suit the function, and a few probes in each decade are enough.
const PER_DECADE: f64 = 2.0;
/// The most such probes as a share of the random checks: with no warp, with one, and on an infinite range.
const SHARES: [f64; 3] = [0.06, 0.25, 1.0];

/// How hard to look.
#[derive(Clone, Copy)]
pub(super) struct Effort {
    /// The number of random points.
    pub checks: usize,
    /// Whether calls are all but free, as for a formula.
    pub is_cheap: bool,
    pub seed: u64,
}

/// Uniform random points with exactly one in each of `count` slices of every axis, so that no
/// feature as wide as two slices is missed along a single input.
pub fn latin_hypercube(region: &[Span], count: usize, random: &mut Random) -> Vec<f64> {
    let mut points = vec![0.0; count * region.len()];
    let mut slices: Vec<usize> = (0..count).collect();
    for (axis, span) in region.iter().enumerate() {
        random.shuffle(&mut slices);
        for (point, &slice) in points.chunks_mut(region.len()).zip(&slices) {
            point[axis] = span.point(2.0 * (slice as f64 + random.uniform()) / count as f64 - 1.0);
        }
    }
    points
}

/// Points spread evenly, then as many that crowd towards the faces and corners.
pub(crate) fn probes(bounds: &[Span], count: usize) -> Vec<f64> {
    let random = &mut Random::new(0, 0);
    let mut points = latin_hypercube(bounds, count / 2, random);
    for span in bounds.iter().cycle().take(count.div_ceil(2) * bounds.len()) {
        let t = (std::f64::consts::PI * random.uniform()).cos();
        points.push(span.point(if random.below(3) == 0 { t.signum() } else { t }));
    }
    points
}

/// Points of the user's domain in all the decades of each input, where even ones would miss most. They
/// are the same in each round of a `stream`, so that they are paid for once. A mean has no use for them.
pub(super) fn across_decades(problem: &Problem, calls_left: usize, stream: u64) -> Vec<f64> {
    let (axes, checks) = (&problem.chart.axes, problem.budget.checks);
    let wanted = axes.iter().map(|axis| match axis.decades() {
        _ if problem.tolerance.measure.is_mean() => 0.0,
        _ if axis.input.is_infinite() => SHARES[2] * checks as f64,
        _ if axis.warp != Warp::None => SHARES[1] * checks as f64,
        decades @ DECADES.. => (PER_DECADE * decades).min(SHARES[0] * checks as f64),
        _ => 0.0,
    });
    let count = (wanted.fold(0.0, f64::max) as usize).min(calls_left.saturating_sub(checks) / 4);
    let random = &mut Random::new(!problem.seed, !stream);
    axes.iter().cycle().take(count * axes.len()).map(|axis| axis.draw(random)).collect()
}
