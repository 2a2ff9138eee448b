//! Points to check at.

use mulnet_runtime::{base::random::Random, geometry::region::Span};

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
