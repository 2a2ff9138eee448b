//! Minimising a smooth function within bounds, by the quasi-Newton method of Broyden, Fletcher, Goldfarb
//! and Shanno.

use mulnet_runtime::{base::float::largest, geometry::region::Span};

use super::vectors::{add_scaled, dot};

/// No step moves a variable by more. They are logarithms, and beyond this a quadratic says little.
const MAX_STEP: f64 = 2.0;
const RETREATS: usize = 6;
/// Armijo's condition: a step must gain this share of what the slope promises.
const SUFFICIENT: f64 = 1e-4;
/// So many steps in a row that each gain too little end the search.
const STALLS: usize = 3;

/// The least value that up to `steps` steps from `start` find, and where. `function` gives its value and
/// gradient, or `None` where it has none. Gains below `negligible` do not count.
pub(crate) fn minimise(
    mut function: impl FnMut(&[f64]) -> Option<(f64, Vec<f64>)>,
    start: Vec<f64>,
    bounds: &[Span],
    (steps, negligible): (usize, f64),
) -> Option<(f64, Vec<f64>)> {
    let (mut point, count) = (start, bounds.len());
    let (mut value, mut gradient) = function(&point)?;
    let row = |own| (0..count).map(|other| f64::from(own == other)).collect();
    let mut inverse: Vec<Vec<f64>> = (0..count).map(row).collect();
    let times = |inverse: &[Vec<f64>], vector: &[f64]| -> Vec<f64> {
        inverse.iter().map(|row| dot(row, vector)).collect()
    };
    let (mut stalls, mut is_scaled) = (0, false);
    for _ in 0..steps {
        let is_held =
            |i: usize| point[i] == if gradient[i] > 0.0 { bounds[i].low } else { bounds[i].high };
        let free = |vector: &[f64]| -> Vec<f64> {
            (0..count).map(|i| if is_held(i) { 0.0 } else { vector[i] }).collect()
        };
        let uphill = free(&times(&inverse, &free(&gradient)));
        let full = (MAX_STEP / largest(uphill.iter().copied())).min(1.0);
        let found = (0..RETREATS).find_map(|retreats| {
            let length = full / 3f64.powi(retreats as i32);
            let next: Vec<f64> =
                (0..count).map(|i| bounds[i].clamp(point[i] - length * uphill[i])).collect();
            let step: Vec<f64> = next.iter().zip(&point).map(|(to, from)| to - from).collect();
            let (lower, slopes) = function(&next)?;
            (lower < value + SUFFICIENT * dot(&step, &gradient).min(0.0))
                .then_some((next, step, lower, slopes))
        });
        let Some((next, step, lower, slopes)) = found else { break };
        let change: Vec<f64> = slopes.iter().zip(&gradient).map(|(to, from)| to - from).collect();
        let curvature = dot(&step, &change);
        if curvature > 0.0 {
            if !std::mem::replace(&mut is_scaled, true) {
                let scale = curvature / dot(&change, &change);
                inverse.iter_mut().flatten().for_each(|entry| *entry *= scale);
            }
            let moved = times(&inverse, &change);
            let factor = (1.0 + dot(&change, &moved) / curvature) / curvature;
            for (i, row) in inverse.iter_mut().enumerate() {
                add_scaled(row, factor * step[i] - moved[i] / curvature, &step);
                add_scaled(row, -step[i] / curvature, &moved);
            }
        }
        stalls = if value - lower < negligible { stalls + 1 } else { 0 };
        (point, value, gradient) = (next, lower, slopes);
        if stalls == STALLS {
            break;
        }
    }
    Some((value, point))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_the_floor_of_a_curved_valley_and_stops_at_a_bound() {
        let rosenbrock = |p: &[f64]| {
            let (off, along) = (p[1] - p[0] * p[0], 1.0 - p[0]);
            Some((
                100.0 * off * off + along * along,
                vec![-400.0 * off * p[0] - 2.0 * along, 200.0 * off],
            ))
        };
        for (high, expected) in [(5.0, [1.0, 1.0]), (0.5, [0.5, 0.25])] {
            let bounds = [Span { low: -5.0, high }, Span { low: -5.0, high: 5.0 }];
            let (_, found) = minimise(rosenbrock, vec![-1.2, 1.0], &bounds, (300, 1e-14)).unwrap();
            assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-3), "{found:?}");
        }
    }
}
