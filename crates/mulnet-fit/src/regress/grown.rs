//! Grown networks: each gate multiplies two affine forms of the inputs and all earlier gates.
//!
//! The *features* are 1, the inputs and the gates, in that order. The weights are each gate's left
//! and right form, over the features before it, and then the output's form over all of them.

use std::ops::Range;

use mulnet_linalg::{Mat, Svd, product};
use mulnet_runtime::{
    base::{float::rms, random::Random},
    network::{Builder, Layer, Value},
};

use super::{Net, Observations, Proposal};
use crate::numerics::vectors::{add_scaled, dot, multiplied, multiply_into};

/// Features that nearly repeat others would need huge weights, so whitening adds this share of the
/// largest variance to each.
const WHITENING_FLOOR: f64 = 1e-6;

/// Where the forms of `gate` start among the weights. The output's form follows the last gate's.
fn start(inputs: usize, gate: usize) -> usize {
    gate * (2 * inputs + 1 + gate)
}

fn forms(inputs: usize, gate: usize, weights: &[f64]) -> [&[f64]; 2] {
    let (left, right) =
        weights[start(inputs, gate)..start(inputs, gate + 1)].split_at(1 + inputs + gate);
    [left, right]
}

fn apply(form: &[f64], features: &[Vec<f64>]) -> Vec<f64> {
    let mut sum = vec![form[0]; features[0].len()];
    for (&weight, feature) in form.iter().zip(features).skip(1) {
        add_scaled(&mut sum, weight, feature);
    }
    sum
}

/// The values inside a network at some rows.
struct ForwardPass {
    features: Vec<Vec<f64>>,
    /// The two factors of each gate.
    factors: Vec<[Vec<f64>; 2]>,
}

impl ForwardPass {
    fn new(gates: usize, weights: &[f64], points: &Mat<f64>, rows: Range<usize>) -> Self {
        let inputs = points.ncols();
        let mut features = vec![vec![1.0; rows.len()]];
        features.extend((0..inputs).map(|input| points.col_as_slice(input)[rows.clone()].to_vec()));
        let mut factors = Vec::new();
        for gate in 0..gates {
            let pair = forms(inputs, gate, weights).map(|form| apply(form, &features));
            features.push(multiplied(&pair[0], &pair[1]));
            factors.push(pair);
        }
        Self { features, factors }
    }
}

pub(super) fn values(
    gates: usize,
    weights: &[f64],
    points: &Mat<f64>,
    rows: Range<usize>,
) -> Vec<f64> {
    let output = &weights[start(points.ncols(), gates)..];
    apply(output, &ForwardPass::new(gates, weights, points, rows).features)
}

pub(super) fn jacobian(
    gates: usize,
    weights: &[f64],
    points: &Mat<f64>,
    rows: Range<usize>,
    row_factors: &[f64],
) -> Mat<f64> {
    let (inputs, row_factors) = (points.ncols(), &row_factors[rows.clone()]);
    let mut jacobian = Mat::zeros(rows.len(), weights.len());
    let ForwardPass { features, factors } = ForwardPass::new(gates, weights, points, rows);
    let mut fill = |first: usize, count: usize, slope: &[f64]| {
        for (index, feature) in features[..count].iter().enumerate() {
            multiply_into(jacobian.col_as_slice_mut(first + index), slope, feature);
        }
    };
    let output = start(inputs, gates);
    fill(output, features.len(), row_factors);
    // The derivatives of the output by each gate, completed from the last gate backwards.
    let direct = |weight: &f64| row_factors.iter().map(|factor| factor * weight).collect();
    let mut slopes: Vec<Vec<f64>> = weights[output + 1 + inputs..].iter().map(direct).collect();
    for gate in (0..gates).rev() {
        for (side, form) in forms(inputs, gate, weights).into_iter().enumerate() {
            let slope = multiplied(&slopes[gate], &factors[gate][1 - side]);
            fill(start(inputs, gate) + side * form.len(), form.len(), &slope);
            for (earlier, &weight) in slopes.iter_mut().zip(&form[1 + inputs..]) {
                add_scaled(earlier, weight, &slope);
            }
        }
    }
    jacobian
}

/// Gates along the strongest quadratic directions of the weighted `residuals`, and some at random,
/// which help where the residual has no quadratic part.
pub(super) fn proposals(
    net: &Net,
    data: &Observations,
    residuals: &[f64],
    random: &mut Random,
) -> Vec<Proposal> {
    const RANDOM_GATES: usize = 12;
    let features = ForwardPass::new(net.units, &net.weights, &data.points, 0..data.len()).features;
    let pull = multiplied(residuals, &data.weights);
    let mut pairs = Vec::new();
    // Gates have long tails that can hide a plain quadratic, so the inputs are also tried alone.
    let counts = [features.len(), 1 + net.inputs];
    for &count in &counts[..if net.units == 0 { 1 } else { 2 }] {
        let directions = quadratic_directions(&features[..count], &pull);
        let padded = |form: &[f64]| [form, &vec![0.0; features.len() - count]].concat();
        let (Some((top, rising)), Some((bottom, falling))) =
            (directions.first(), directions.last())
        else {
            continue;
        };
        // λ·u² − μ·v² = (√λ·u + √μ·v)·(√λ·u − √μ·v)
        let mix = |sign: f64| {
            let mut form = vec![0.0; features.len()];
            add_scaled(&mut form, top.abs().sqrt(), rising);
            add_scaled(&mut form, sign * bottom.abs().sqrt(), falling);
            form
        };
        pairs.push([mix(1.0), mix(-1.0)]);
        pairs.extend([rising, falling].map(|form| [padded(form), padded(form)]));
    }
    for _ in 0..RANDOM_GATES {
        pairs.push([(); 2].map(|()| {
            let mut form = vec![0.0; features.len()];
            form[1 + random.below(features.len() - 1)] = 1.0;
            form
        }));
    }
    pairs.into_iter().filter_map(|pair| with_gate(net, pair, &features, random)).collect()
}

fn with_gate(
    net: &Net,
    mut pair: [Vec<f64>; 2],
    features: &[Vec<f64>],
    random: &mut Random,
) -> Option<Proposal> {
    /// The size of a factor at the rows. Below 1, long chains of gates stay small at the corners.
    const SIZE: f64 = 0.7;
    /// Two equal forms get equal steps, and would stay equal for ever.
    const JITTER: f64 = 0.01;
    for form in &mut pair {
        let size = rms(apply(form, features).into_iter());
        if !size.is_normal() {
            return None;
        }
        form.iter_mut().for_each(|weight| *weight *= SIZE / size);
        form[..=net.inputs]
            .iter_mut()
            .for_each(|weight| *weight += random.between(-JITTER, JITTER));
    }
    let column = multiplied(&apply(&pair[0], features), &apply(&pair[1], features));
    let (gates, output) = net.weights.split_at(start(net.inputs, net.units));
    let weights = [gates, &pair[0], &pair[1], output, &[0.0]].concat();
    Some(Proposal { net: Net { weights, units: net.units + 1, ..*net }, column })
}

/// The eigenvalues, in descending order, of Σ pull·u·uᵀ for the whitened features u, each with its
/// direction as a form over `features`, the first of which is the constant.
pub(super) fn quadratic_directions(features: &[Vec<f64>], pull: &[f64]) -> Vec<(f64, Vec<f64>)> {
    let (rows, count) = (pull.len(), features.len() - 1);
    let means: Vec<f64> =
        features[1..].iter().map(|f| dot(f, &features[0]) / rows as f64).collect();
    let centred = Mat::from_fn(rows, count, |row, index| features[index + 1][row] - means[index]);
    let Some(spread) = Svd::new(product(centred.transpose(), centred.as_ref()).as_ref()) else {
        return Vec::new();
    };
    let floor = WHITENING_FLOOR * spread.values[0];
    let whitening =
        Mat::from_fn(count, count, |i, j| spread.v[(i, j)] / (spread.values[j] + floor).sqrt());
    let white = product(centred.as_ref(), whitening.as_ref());
    let pulled = Mat::from_fn(rows, count, |row, index| white[(row, index)] * pull[row]);
    let mut curvature = product(white.transpose(), pulled.as_ref());
    // Once shifted to be positive, its singular vectors are its eigenvectors.
    let shift = curvature.norm_l2();
    (0..count).for_each(|index| curvature[(index, index)] += shift);
    let Some(eigen) = Svd::new(curvature.as_ref()) else { return Vec::new() };
    let directions = product(whitening.as_ref(), eigen.v.as_ref());
    let as_form = |index: usize| {
        let slopes = directions.col_as_slice(index);
        (eigen.values[index] - shift, [&[-dot(slopes, &means)], slopes].concat())
    };
    (0..count).map(as_form).collect()
}

pub(super) fn append(net: &Net, builder: &mut Builder, inputs: &[Value]) -> Value {
    let mut known = inputs.to_vec();
    for gate in 0..net.units {
        let [left, right] = forms(net.inputs, gate, &net.weights);
        let (weights, bias) = ([&left[1..], &right[1..]].concat(), vec![left[0], right[0]]);
        let factors = builder.push(Layer::Dense { inputs: known.clone(), weights, bias }).start;
        known.push(builder.push(Layer::Gate { rows: vec![vec![[factors, factors + 1]]] }).start);
    }
    let output = &net.weights[start(net.inputs, net.units)..];
    let weights = output[1..].iter().map(|weight| net.scale * weight).collect();
    let bias = vec![net.offset + net.scale * output[0]];
    builder.push(Layer::Dense { inputs: known, weights, bias }).start
}
