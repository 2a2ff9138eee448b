//! The weights that training starts from.

use mulnet_fit::numerics::statistics::moments;
use mulnet_linalg::{Mat, MatRef, least_squares, product};
use mulnet_runtime::{
    base::{random::Random, samples::Samples},
    eval::lines::{Line, POINTS},
};

use super::{
    Init, LayerKind,
    passes::activate,
    stack::{Stack, Stage},
};

/// The share of the paper's weights that is added to the identity.
const NEAR_IDENTITY: f64 = 0.1;
/// Enough points to know the means and variances of the neurons.
pub(super) const MAX_POINTS: usize = 2048;
/// The ridge, for each point, of the regression of a product on its layer's inputs. Those are nearly
/// dependent, so without it the weights would be huge.
const RIDGE: f64 = 0.1;
/// How far a neuron's product outweighs the input that it passes on. At 1 the highest degrees start
/// so weak that one run of Levenberg-Marquardt in eight crawls for hundreds of steps.
const GATE_SIZE: f64 = 3.0;
/// Small output weights start the network near zero.
const OUTPUT_SIZE: f64 = 0.1;
/// A single gate cannot be normalised by its own layer, so it starts small.
const SINGLE_GATE_SIZE: f64 = 0.1;
/// A neuron that varies less than this, as after a dead ReLU, is not scaled up.
const MIN_DEVIATION: f64 = 1e-6;

pub(super) fn parameters(
    stack: &Stack,
    init: Init,
    samples: &Samples,
    mut random: Random,
) -> Vec<f64> {
    let mut parameters = vec![0.0; stack.parameter_count()];
    if init == Init::Normalised {
        normalised(stack, samples, &mut parameters, &mut random);
        return parameters;
    }
    for (index, stage) in stack.stages().iter().enumerate() {
        let is_near_identity = init == Init::Identity && (1..=stack.blocks).contains(&index);
        let bound =
            if is_near_identity { NEAR_IDENTITY } else { 1.0 } / (stage.inputs as f64).sqrt();
        let own = &mut parameters[stage.weights.start..stage.gates.end];
        own.fill_with(|| random.between(-bound, bound));
        if is_near_identity {
            add_identity(&mut parameters[stage.weights.clone()], stage.inputs);
        }
    }
    parameters
}

fn add_identity(weights: &mut [f64], width: usize) {
    weights.iter_mut().step_by(width + 1).for_each(|diagonal| *diagonal += 1.0);
}

/// Sets each layer in turn, from the values that the layers before it take at the points.
fn normalised(stack: &Stack, samples: &Samples, parameters: &mut [f64], random: &mut Random) {
    let count = samples.len().min(MAX_POINTS);
    let spread = |row: usize| row * (samples.len() - 1) / (count - 1).max(1);
    let mut values =
        Mat::from_fn(count, stack.inputs, |row, axis| samples.point(spread(row))[axis]);
    for (index, stage) in stack.stages().iter().enumerate() {
        let root = (stage.inputs as f64).sqrt();
        let weights = &mut parameters[stage.weights.clone()];
        if index == 0 {
            let mut slope = || random.between(0.5, 1.5).copysign(random.uniform() - 0.5);
            weights.fill_with(|| slope() / root);
            parameters[stage.bias.clone()].fill_with(|| random.between(-0.5, 0.5));
        } else if index > stack.blocks {
            weights.fill_with(|| OUTPUT_SIZE * random.normal());
        } else {
            if stage.kind == LayerKind::Product {
                novel_gates(stage, &values, parameters, random);
            } else {
                weights.fill_with(|| random.normal() / root);
            }
            add_identity(&mut parameters[stage.weights.clone()], stage.inputs);
            standardise(stage, &values, parameters);
            if stage.kind == LayerKind::SingleGate {
                parameters[stage.gates.start] = SINGLE_GATE_SIZE * random.normal();
            }
        }
        values = sums(stage, &values, parameters);
        for neuron in 0..stage.outputs {
            for part in values.col_as_slice_mut(neuron).chunks_mut(POINTS) {
                let mut line = [Line::ZEROS];
                line[0].0[..part.len()].copy_from_slice(part);
                activate(stage.activation, &mut line);
                part.copy_from_slice(&line[0].0[..part.len()]);
            }
        }
    }
}

/// Makes each neuron a random multiple of the part of its product that the inputs do not explain.
fn novel_gates(stage: &Stage, inputs: &Mat<f64>, parameters: &mut [f64], random: &mut Random) {
    let (count, width) = inputs.shape();
    let products =
        Mat::from_fn(count, width, |i, j| inputs[(i, j)] * inputs[(i, stage.partner(j))]);
    let design =
        Mat::from_fn(count, width + 1, |i, j| if j < width { inputs[(i, j)] } else { 1.0 });
    let fit = least_squares(design.as_ref(), products.as_ref(), (RIDGE * count as f64).sqrt());
    let novel = products - product(design.as_ref(), fit.as_ref());
    for neuron in 0..width {
        let gate = GATE_SIZE * random.normal() / mean_and_unit(&novel, neuron).1;
        for input in 0..width {
            parameters[stage.weights.start + neuron * width + input] = -gate * fit[(input, neuron)];
        }
        parameters[stage.bias.start + neuron] = -gate * fit[(width, neuron)];
        parameters[stage.gates.start + neuron] = gate;
    }
}

/// Shifts and scales each neuron to mean 0 and variance 1 before its activation.
fn standardise(stage: &Stage, inputs: &Mat<f64>, parameters: &mut [f64]) {
    let sums = sums(stage, inputs, parameters);
    for neuron in 0..stage.outputs {
        let (mean, unit) = mean_and_unit(&sums, neuron);
        parameters[stage.bias.start + neuron] -= mean;
        let row = stage.weights.clone().skip(neuron * stage.inputs).take(stage.inputs);
        let gate = (stage.kind == LayerKind::Product).then_some(stage.gates.start + neuron);
        for index in row.chain([stage.bias.start + neuron]).chain(gate) {
            parameters[index] /= unit;
        }
    }
}

/// The mean and deviation of a column. One that hardly varies has the unit 1.
fn mean_and_unit(values: &Mat<f64>, column: usize) -> (f64, f64) {
    let (mean, deviation) = moments(values.col_as_slice(column).iter().copied());
    (mean, if deviation > MIN_DEVIATION { deviation } else { 1.0 })
}

/// The layer's neurons before their activation, a row for each point.
fn sums(stage: &Stage, inputs: &Mat<f64>, parameters: &[f64]) -> Mat<f64> {
    let [weights, bias, gates] =
        [&stage.weights, &stage.bias, &stage.gates].map(|part| &parameters[part.clone()]);
    let weights = MatRef::from_column_major_slice(weights, stage.inputs, stage.outputs);
    let linear = product(inputs.as_ref(), weights);
    let affine = |i: usize, j: usize| linear[(i, j)] + bias[j];
    Mat::from_fn(inputs.nrows(), stage.outputs, |i, j| {
        affine(i, j)
            + match stage.kind {
                LayerKind::Product => gates[j] * inputs[(i, j)] * inputs[(i, stage.partner(j))],
                LayerKind::SingleGate if j == 1 => gates[0] * affine(i, 0) * affine(i, 1),
                _ => 0.0,
            }
    })
}
