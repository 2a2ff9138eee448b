//! The plain evaluator: each layer's definition, written as directly as possible, for tests to
//! compare the tuned one with.

use crate::network::{Layer, Network};

pub(super) fn evaluate(network: &Network, point: &[f64]) -> Vec<f64> {
    let mut values: Vec<f64> = network.frames.iter().zip(point).map(|(f, &x)| f.apply(x)).collect();
    for layer in &network.layers {
        let made = evaluate_layer(layer, &values);
        values.extend(made);
    }
    network.outputs.iter().map(|&output| values[output as usize]).collect()
}

fn evaluate_layer(layer: &Layer, values: &[f64]) -> Vec<f64> {
    let value = |index: u32| values[index as usize];
    match layer {
        Layer::Dense { .. } | Layer::Sparse { .. } => (0..layer.width())
            .filter_map(|index| layer.affine_row(index))
            .map(|row| row.bias + row.weights.iter().map(|&(v, w)| w * value(v)).sum::<f64>())
            .collect(),
        Layer::Gate { rows } => {
            rows.iter().map(|row| row.iter().map(|&[p, q]| value(p) * value(q)).sum()).collect()
        }
        Layer::Basis { input, degree, .. } => basis(value(*input)).skip(1).take(*degree).collect(),
        Layer::Series { inputs, coefficients, .. } => (inputs.iter().zip(coefficients))
            .map(|(&input, series)| {
                series.iter().zip(basis(value(input))).map(|(c, t)| c * t).sum()
            })
            .collect(),
        Layer::Activation { inputs, function } => {
            inputs.iter().map(|&input| function.apply(value(input))).collect()
        }
        Layer::Pieces(pieces) => {
            let point: Vec<f64> = pieces.inputs.iter().map(|&input| value(input)).collect();
            let bounds = pieces.partition.bounds.iter().zip(&point);
            let nearest: Vec<f64> = bounds.map(|(span, &x)| span.clamp(x)).collect();
            let cells = pieces.partition.cells();
            let cell = cells
                .iter()
                .position(|cell| crate::geometry::region::contains(cell, &nearest))
                .unwrap();
            let term = |powers: &[u8; 3]| -> f64 {
                let axes = cells[cell].iter().zip(&point).zip(powers);
                axes.map(|((span, &x), &power)| span.frame().apply(x).powi(power.into())).product()
            };
            let polynomials = pieces.coefficients.chunks(pieces.powers.len());
            (polynomials.skip(cell * pieces.outputs).take(pieces.outputs))
                .map(|polynomial| {
                    polynomial.iter().zip(&pieces.powers).map(|(c, p)| c * term(p)).sum()
                })
                .collect()
        }
    }
}

/// T_0(x), T_1(x), …
fn basis(x: f64) -> impl Iterator<Item = f64> {
    std::iter::successors(Some((1.0, x)), move |&(a, b)| Some((b, 2.0 * x * b - a)))
        .map(|pair| pair.0)
}
