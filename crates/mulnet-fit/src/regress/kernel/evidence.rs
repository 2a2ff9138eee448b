//! Tuning a process by its marginal likelihood, with its overall variance profiled out.

use mulnet_linalg::{Cholesky, Mat, product};

use super::tuning::{Design, LEAST_NUGGET, Tuning};
use crate::{
    numerics::{bfgs::minimise, vectors::dot},
    regress::Observations,
};

/// A gain in the logarithm of the posterior that would not change a prediction.
const NEGLIGIBLE: f64 = 0.02;

/// The search amplifies rounding, and a table in other units must give the same tuning. So it sees the rows
/// rounded to this, which is far below the root of the least nugget.
const QUANTUM: f64 = 1.0 / (1u64 << 28) as f64;

/// Up to `steps` steps from `start`, with minus the logarithm of the posterior density of the values.
pub(super) fn tune(start: &Tuning, data: &Observations, steps: usize) -> (f64, Tuning) {
    let (offset, scale) = data.offset_and_scale();
    let mut data = data.clone().standardised(offset, scale);
    let rounded = |x: &mut f64| *x = (*x / QUANTUM).round() * QUANTUM;
    (0..data.inputs())
        .for_each(|input| data.points.col_as_slice_mut(input).iter_mut().for_each(rounded));
    data.values.iter_mut().chain(&mut data.weights).for_each(rounded);
    let with = |logs: &[f64]| Tuning { logs: logs.into(), ..*start };
    let limits = (steps, NEGLIGIBLE);
    match minimise(|logs| cost(&with(logs), &data), start.logs.clone(), &start.bounds(), limits) {
        Some((cost, logs)) => (cost + data.len() as f64 * scale.ln(), with(&logs)),
        None => (f64::INFINITY, start.clone()),
    }
}

/// That of standardised rows, and its gradient.
fn cost(tuning: &Tuning, data: &Observations) -> Option<(f64, Vec<f64>)> {
    let (rows, inputs, covariance) = (data.len(), data.inputs(), tuning.covariance());
    let design = Design::new(&covariance, &data.points);
    let mut matrix = product(design.trend.as_ref(), design.trend.transpose());
    // The derivatives of the kernel by the squared distance. Both matrices are needed below the diagonal only.
    let mut slopes = Mat::zeros(rows, rows);
    for (column, nugget) in tuning.nuggets(&data.weights).into_iter().enumerate() {
        let slopes = slopes.col_as_slice_mut(column);
        design.distances_to(&design, column, slopes);
        for (entry, slope) in matrix.col_as_slice_mut(column).iter_mut().zip(slopes).skip(column) {
            let (value, by_distance) = tuning.profile.at(*slope);
            (*entry, *slope) = (*entry + value, by_distance);
        }
        matrix[(column, column)] += nugget;
    }
    let factors = Cholesky::new(matrix.as_ref())?;
    let weights = factors.solve(Mat::from_fn(rows, 1, |row, _| data.values[row]).as_ref());
    let weights = weights.col_as_slice(0);
    let variance = (dot(weights, &data.values) / rows as f64).max(1e-300);
    let (prior, mut gradient) = tuning.prior();

    // The derivative of the cost by each entry of the covariance is half of this.
    let mut pull = factors.inverse();
    for (column, own) in weights.iter().enumerate() {
        let pairs = pull.col_as_slice_mut(column).iter_mut().zip(weights);
        pairs.for_each(|(entry, other)| *entry -= own * other / variance);
    }
    for column in 0..rows {
        let below = &mut slopes.col_as_slice_mut(column)[column..];
        below
            .iter_mut()
            .zip(&pull.col_as_slice(column)[column..])
            .for_each(|(slope, by)| *slope *= by);
        for (input, slope) in gradient[..inputs].iter_mut().enumerate() {
            let x = &design.scaled.col_as_slice(input)[column..];
            let squares: Vec<f64> = x.iter().map(|other| (other - x[0]) * (other - x[0])).collect();
            *slope += 2.0 * dot(below, &squares);
        }
    }
    let (pulled, diagonal) =
        (product(pull.as_ref(), design.trend.as_ref()), pull.diagonal().column_vector());
    let by_least_nugget = LEAST_NUGGET * rows as f64 * diagonal.iter().sum::<f64>();
    let terms = (0..inputs).flat_map(|input| tuning.degrees().map(move |degree| (input, degree)));
    for (term, (input, degree)) in terms.enumerate() {
        let slope = dot(pulled.col_as_slice(term), design.trend.col_as_slice(term))
            + by_least_nugget * covariance.trend[input][degree].powi(2);
        gradient[inputs + input] += slope;
        for (rate, fall) in tuning.decay(degree).into_iter().enumerate() {
            gradient[2 * inputs + rate] -= slope * fall;
        }
    }
    let noises = diagonal
        .iter()
        .zip(&data.weights)
        .map(|(pull, weight)| pull / (weight * weight).max(1e-90));
    gradient[2 * inputs + 2] += 0.5 * tuning.noise() * noises.sum::<f64>();
    let cost = prior + 0.5 * (factors.log_determinant() + rows as f64 * variance.ln());
    (cost.is_finite() && gradient.iter().all(|slope| slope.is_finite())).then_some((cost, gradient))
}

#[cfg(test)]
mod tests {
    use mulnet_runtime::{base::random::Random, model::covariance::Profile};

    use super::*;

    #[test]
    fn the_gradient_is_that_of_the_cost() {
        let random = &mut Random::new(0, 0);
        let points = Mat::from_fn(30, 3, |_, _| random.between(-1.0, 1.0));
        let values = (0..30).map(|row| (3.0 * points[(row, 0)] * points[(row, 1)]).sin()).collect();
        let weights = (0..30).map(|_| random.between(0.5, 1.5)).collect();
        let data = Observations { points, values, weights };
        for profile in [Profile::Gaussian, Profile::Rational] {
            let tuning = Tuning { profile, ..Tuning::starts(3)[1].clone() };
            for (index, slope) in cost(&tuning, &data).unwrap().1.into_iter().enumerate() {
                let [low, high] = [-1e-5, 1e-5].map(|step| {
                    let mut moved = tuning.clone();
                    moved.logs[index] += step;
                    cost(&moved, &data).unwrap().0
                });
                assert!(((high - low) / 2e-5 - slope).abs() < 1e-5, "{index}: {slope}");
            }
        }
    }
}
