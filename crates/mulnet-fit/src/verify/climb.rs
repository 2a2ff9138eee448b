//! Searching uphill from the worst points found.

use mulnet_runtime::geometry::region::Span;

/// A round that raises no climber by this factor is idle.
const GAIN: f64 = 1.1;

#[derive(Clone, Debug)]
pub(crate) struct Climber {
    pub point: Vec<f64>,
    pub height: f64,
    /// The length of the next step along each axis.
    pub steps: Vec<f64>,
}

/// The `count` highest of `climbers` that are more than a step apart.
pub(crate) fn highest_apart(
    climbers: impl IntoIterator<Item = Climber>,
    count: usize,
) -> Vec<Climber> {
    let mut all: Vec<Climber> =
        climbers.into_iter().filter(|climber| climber.height > 0.0).collect();
    all.sort_by(|a, b| b.height.total_cmp(&a.height));
    let mut chosen: Vec<Climber> = Vec::new();
    for climber in all {
        let is_near = |other: &Climber| {
            climber
                .point
                .iter()
                .zip(&other.point)
                .zip(&climber.steps)
                .all(|((a, b), step)| (a - b).abs() <= *step)
        };
        if chosen.len() < count && !chosen.iter().any(is_near) {
            chosen.push(climber);
        }
    }
    chosen
}

/// Compass search: each climber moves to its highest neighbour along the axes, or halves its steps.
///
/// All climb in the same batch. They stop after `most` rounds, or once `patience` rounds in a row
/// are idle.
pub(crate) fn climb<E>(
    climbers: &mut [Climber],
    bounds: &[Span],
    (patience, most): (usize, usize),
    mut heights: impl FnMut(&[f64]) -> Result<Vec<f64>, E>,
) -> Result<(), E> {
    let (dimension, mut idle) = (bounds.len(), 0);
    for _ in 0..most {
        if idle == patience || climbers.is_empty() {
            break;
        }
        let mut points = Vec::new();
        for Climber { point, steps, .. } in climbers.iter() {
            for (axis, sign) in (0..dimension).flat_map(|axis| [(axis, -1.0), (axis, 1.0)]) {
                let start = points.len();
                points.extend(point);
                points[start + axis] = bounds[axis].clamp(point[axis] + sign * steps[axis]);
            }
        }
        let found = heights(&points)?;
        idle += 1;
        for (index, climber) in climbers.iter_mut().enumerate() {
            let around = index * 2 * dimension..(index + 1) * 2 * dimension;
            match around
                .max_by(|&a, &b| found[a].total_cmp(&found[b]))
                .filter(|&best| found[best] > climber.height)
            {
                Some(best) => {
                    idle *= usize::from(found[best] < GAIN * climber.height);
                    (climber.point, climber.height) =
                        (points[best * dimension..][..dimension].to_vec(), found[best]);
                }
                None => climber.steps.iter_mut().for_each(|step| *step /= 2.0),
            }
        }
    }
    Ok(())
}
