//! Ridge sums: an affine form plus units a·cos(ω·x) + b·sin(ω·x).
//!
//! The weights are the form's constant and slopes, and then ω, a and b of each unit.

use std::ops::Range;

use mulnet_linalg::Mat;
use mulnet_runtime::{
    base::random::Random,
    network::{Builder, Layer, Row, Value, Wiring},
};

use super::{Family, Net, Observations, Proposal, grown::quadratic_directions};
use crate::numerics::{
    chebyshev,
    vectors::{add_scaled, dot, multiplied, multiply_into},
};

/// The most that ω·x may reach in the box, which bounds the degree of a unit's series.
const MAX_REACH: f64 = 100.0;
/// The frequencies that are drawn for each new unit, and the best of them that are tuned.
pub(super) const DRAWS: usize = 160;
const TUNED: usize = 5;
/// A wave that hardly varies would get a huge amplitude, so this is added to its variance.
const VARIANCE_FLOOR: f64 = 1e-3;
/// Fresh frequencies have lengths from 1 to e to this power, about 20, most of them short.
const LOG_LONGEST: f64 = 3.0;
/// A frequency in use moves along one axis by up to this: about a period across the box.
const MAX_MOVE: f64 = 3.0;

/// Each unit's ω, a and b.
fn units(weights: &[f64], inputs: usize) -> impl Iterator<Item = (&[f64], f64, f64)> {
    let units = weights[1 + inputs..].chunks(inputs + 2);
    units.map(move |unit| (&unit[..inputs], unit[inputs], unit[inputs + 1]))
}

fn reach(frequency: &[f64]) -> f64 {
    frequency.iter().map(|entry| entry.abs()).sum()
}

fn projection(slopes: &[f64], points: &Mat<f64>, rows: Range<usize>) -> Vec<f64> {
    let mut sum = vec![0.0; rows.len()];
    for (input, &slope) in slopes.iter().enumerate().filter(|(_, slope)| **slope != 0.0) {
        add_scaled(&mut sum, slope, &points.col_as_slice(input)[rows.clone()]);
    }
    sum
}

/// The cosines and sines of ω·x.
///
/// They take most of the time of a small fit, and the standard library's do not vectorise. These
/// are Taylor series of half the angle, once it is reduced to [-π, π], and err by about 1e-15·|ω·x|.
fn waves(frequency: &[f64], points: &Mat<f64>, rows: Range<usize>) -> (Vec<f64>, Vec<f64>) {
    use std::f64::consts::{PI, TAU};
    /// Adding and subtracting this rounds to a whole number.
    const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;
    /// (−1)^⌊k/2⌋/k!. The first term left out, (π/2)^22/22!, is 2e-17.
    const TAYLOR: [f64; 22] = {
        let (mut terms, mut k) = ([1.0; 22], 2);
        while k < terms.len() {
            terms[k] = -terms[k - 2] / (k * (k - 1)) as f64;
            k += 1;
        }
        terms
    };
    let mut cosines = projection(frequency, points, rows);
    let mut sines = vec![0.0; cosines.len()];
    for (cosine, sine) in cosines.iter_mut().zip(&mut sines) {
        let turns = *cosine * (1.0 / TAU);
        let half = PI * (turns - ((turns + ROUNDER) - ROUNDER));
        let (square, mut even, mut odd) = (half * half, 0.0, 0.0);
        for pair in TAYLOR.as_chunks::<2>().0.iter().rev() {
            (even, odd) = (even * square + pair[0], odd * square + pair[1]);
        }
        odd *= half;
        (*cosine, *sine) = (1.0 - 2.0 * odd * odd, 2.0 * odd * even);
    }
    (cosines, sines)
}

pub(super) fn values(weights: &[f64], points: &Mat<f64>, rows: Range<usize>) -> Vec<f64> {
    let inputs = points.ncols();
    let mut sum = projection(&weights[1..=inputs], points, rows.clone());
    sum.iter_mut().for_each(|value| *value += weights[0]);
    for (frequency, a, b) in units(weights, inputs) {
        let (cosines, sines) = waves(frequency, points, rows.clone());
        add_scaled(&mut sum, a, &cosines);
        add_scaled(&mut sum, b, &sines);
    }
    sum
}

pub(super) fn jacobian(
    weights: &[f64],
    points: &Mat<f64>,
    rows: Range<usize>,
    factors: &[f64],
) -> Mat<f64> {
    let (inputs, factors) = (points.ncols(), &factors[rows.clone()]);
    let mut jacobian = Mat::zeros(rows.len(), weights.len());
    jacobian.col_as_slice_mut(0).copy_from_slice(factors);
    let mut next = 1;
    let mut push = |a: &[f64], b: &[f64]| {
        multiply_into(jacobian.col_as_slice_mut(next), a, b);
        next += 1;
    };
    let input = |index: usize| &points.col_as_slice(index)[rows.clone()];
    (0..inputs).for_each(|index| push(factors, input(index)));
    for (frequency, a, b) in units(weights, inputs) {
        let (cosines, sines) = waves(frequency, points, rows.clone());
        let slope: Vec<f64> = cosines.iter().zip(&sines).map(|(c, s)| b * c - a * s).collect();
        let slope = multiplied(&slope, factors);
        (0..inputs).for_each(|index| push(&slope, input(index)));
        push(factors, &cosines);
        push(factors, &sines);
    }
    jacobian
}

pub(super) fn constrain(weights: &mut [f64], inputs: usize) {
    for unit in weights[1 + inputs..].chunks_mut(inputs + 2) {
        let excess = (reach(&unit[..inputs]) / MAX_REACH).max(1.0);
        unit[..inputs].iter_mut().for_each(|entry| *entry /= excess);
    }
}

/// Draws frequencies, and tunes those that best match the weighted `residuals`, each on its own,
/// by some steps of `descend`.
pub(super) fn proposals(
    net: &Net,
    data: &Observations,
    residuals: &[f64],
    random: &mut Random,
    descend: fn(&mut Net, &Observations, usize),
) -> Vec<Proposal> {
    const TUNING_STEPS: usize = 5;
    let (inputs, pull) = (net.inputs, multiplied(residuals, &data.weights));
    let squares = multiplied(&data.weights, &data.weights);
    let total: f64 = squares.iter().sum();
    let score = |frequency: Vec<f64>| {
        let (cosines, sines) = waves(&frequency, &data.points, 0..data.len());
        let [(a, first), (b, second)] = [cosines, sines].map(|wave| {
            let (weighted, overlap) = (multiplied(&wave, &squares), dot(&wave, &pull));
            let spread = dot(&weighted, &wave) - dot(&wave, &squares).powi(2) / total;
            let amplitude = overlap / (spread + VARIANCE_FLOOR * total);
            (amplitude, amplitude * overlap)
        });
        (first + second, [&frequency[..], &[a, b]].concat())
    };
    let mut drawn: Vec<_> = frequencies(net, data, &pull, random).into_iter().map(score).collect();
    drawn.sort_by(|a, b| b.0.total_cmp(&a.0));

    let unweighted = |(residual, weight): (&f64, &f64)| residual / weight.max(f64::MIN_POSITIVE);
    let values = residuals.iter().zip(&data.weights).map(unweighted).collect();
    let rest = Observations { values, ..data.clone() };
    let (_, size) = rest.offset_and_scale();
    let rest = rest.standardised(0.0, size);
    let tune = |(_, mut unit): (f64, Vec<f64>)| {
        unit[inputs..].iter_mut().for_each(|amplitude| *amplitude /= size);
        let mut alone = Net { units: 1, ..Net::empty(Family::Ridge, inputs) };
        alone.weights.extend(unit);
        descend(&mut alone, &rest, TUNING_STEPS);
        let (frequency, a, b) = units(&alone.weights, inputs).next().expect("it has one unit");
        let (cosines, sines) = waves(frequency, &data.points, 0..data.len());
        let column = cosines.iter().zip(&sines).map(|(c, s)| a * c + b * s).collect();
        let weights = [&net.weights, frequency, &[0.0, 0.0]].concat();
        Proposal { net: Net { weights, units: net.units + 1, ..*net }, column }
    };
    drawn.into_iter().take(TUNED).map(tune).collect()
}

/// Frequencies along the residual's curvature, along few or all axes, and next to those in use:
/// products of functions have the sums and differences of their frequencies.
fn frequencies(net: &Net, data: &Observations, pull: &[f64], random: &mut Random) -> Vec<Vec<f64>> {
    let inputs = net.inputs;
    let mut features = vec![vec![1.0; data.len()]];
    features.extend((0..inputs).map(|input| data.points.col_as_slice(input).to_vec()));
    let curved = quadratic_directions(&features, pull);
    let known: Vec<&[f64]> = units(&net.weights, inputs).map(|unit| unit.0).collect();
    let draw = |index: usize| {
        let mut frequency = vec![0.0; inputs];
        let sign = if random.below(2) == 0 { 1.0 } else { -1.0 };
        let mut length = Some((LOG_LONGEST * random.uniform().powi(2)).exp());
        match index % 8 {
            0 if !curved.is_empty() => {
                let end = if sign > 0.0 { 0 } else { curved.len() - 1 };
                frequency.copy_from_slice(&curved[end].1[1..]);
            }
            1..=4 if !known.is_empty() => {
                frequency.copy_from_slice(known[random.below(known.len())]);
                if index % 8 <= 2 {
                    add_scaled(&mut frequency, sign, known[random.below(known.len())]);
                }
                frequency[random.below(inputs)] += sign * random.between(0.0, MAX_MOVE);
                length = None;
            }
            5 => frequency.fill_with(|| random.between(-1.0, 1.0)),
            _ => {
                for _ in 0..=random.below(3) {
                    frequency[random.below(inputs)] = random.between(-1.0, 1.0);
                }
            }
        }
        let norm = dot(&frequency, &frequency).sqrt().max(f64::MIN_POSITIVE);
        let factor = length.map_or(1.0, |length| length / norm).min(MAX_REACH / reach(&frequency));
        frequency.iter().map(|entry| entry * factor).collect()
    };
    (0..DRAWS).map(draw).collect()
}

pub(super) fn append(net: &Net, builder: &mut Builder, inputs: &[Value], slack: f64) -> Value {
    let (mut directions, mut coefficients) = (Vec::new(), Vec::new());
    for (frequency, a, b) in units(&net.weights, net.inputs) {
        let reach = reach(frequency).max(f64::MIN_POSITIVE);
        directions.extend(frequency.iter().map(|entry| entry / reach));
        coefficients.push(series(reach, net.scale * a, net.scale * b, slack / net.units as f64));
    }
    let bias = vec![0.0; net.units];
    let along = builder.push(Layer::Dense { inputs: inputs.to_vec(), weights: directions, bias });
    let waves =
        builder.push(Layer::Series { inputs: along.collect(), coefficients, wiring: Wiring::Tree });
    let slopes = inputs.iter().zip(&net.weights[1..]).map(|(&x, slope)| (x, net.scale * slope));
    let weights = slopes.chain(waves.map(|wave| (wave, 1.0))).collect();
    let bias = net.offset + net.scale * net.weights[0];
    builder.push(Layer::Sparse { rows: vec![Row { weights, bias }] }).start
}

/// The Chebyshev series of a·cos(reach·t) + b·sin(reach·t), by the Jacobi-Anger expansion.
fn series(reach: f64, a: f64, b: f64, slack: f64) -> Vec<f64> {
    // Past this order the Bessel functions are below rounding.
    let last = (1.5 * reach) as i32 + 24;
    let coefficient = |order: i32| {
        let factor = if order == 0 { 1.0 } else { 2.0 };
        factor * [a, b, -a, -b][order as usize % 4] * libm::jn(order, reach)
    };
    let mut series: Vec<f64> = (0..=last).map(coefficient).collect();
    chebyshev::chop(&mut series, slack);
    series
}
