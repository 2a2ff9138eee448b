//! Exact derivatives, as another network.
//!
//! The derivative of every layer is made of layers, so gradients run on the same kernels as values,
//! and differentiating twice gives second derivatives. The sweep is backwards, once for each
//! output, so its cost does not grow with the number of inputs.

use std::{collections::HashMap, ops::Range};

use super::{Activation, Builder, Layer, Network, Row, Value};

/// The coefficients of the derivative of a Chebyshev series.
pub fn series_derivative(coefficients: &[f64]) -> Vec<f64> {
    let degree = coefficients.len() - 1;
    let mut slope = vec![0.0; degree + 2];
    for k in (1..=degree).rev() {
        slope[k - 1] = slope[k + 1] + 2.0 * k as f64 * coefficients[k];
    }
    slope[0] /= 2.0;
    slope.truncate(degree.max(1));
    slope
}

impl Network {
    /// The network of the derivative of each output by each input, output by output.
    pub fn derivative(&self) -> Self {
        let mut builder = Builder::extending(self.clone());
        let layers: Vec<_> = self.numbered_layers().collect();
        let mut outputs = Vec::new();
        for &output in &self.outputs {
            let mut sweep = Sweep { builder: &mut builder, pending: HashMap::new() };
            sweep.add_scaled(output, Factor::Constant(1.0), 1.0);
            for (layer, values) in layers.iter().rev() {
                sweep.pass_through(layer, values.clone());
            }
            let mut rows = vec![Row::default(); self.frames.len()];
            for (input, factor) in sweep.settle(0..self.frames.len() as Value) {
                factor.add_to(&mut rows[input], self.frames[input].scale);
            }
            outputs.extend(builder.push(Layer::Sparse { rows }));
        }
        builder.finish(outputs).without_unused_layers()
    }

    fn without_unused_layers(self) -> Self {
        let mut used = vec![false; self.value_count()];
        self.outputs.iter().for_each(|&value| used[value as usize] = true);
        let mut layers: Vec<_> = self.numbered_layers().collect();
        layers.reverse();
        layers.retain(|(layer, values)| {
            let needed = values.clone().any(|value| used[value as usize]);
            if needed {
                layer.reads().iter().for_each(|&value| used[value as usize] = true);
            }
            needed
        });
        let mut builder = Builder::new(self.frames.clone());
        let mut renamed: Vec<Value> = (0..used.len() as Value).collect();
        for (layer, values) in layers.into_iter().rev() {
            let mut layer = layer.clone();
            layer.for_each_read(|value| *value = renamed[*value as usize]);
            values.zip(builder.push(layer)).for_each(|(old, new)| renamed[old as usize] = new);
        }
        builder.finish(self.outputs.iter().map(|&value| renamed[value as usize]))
    }
}

/// The derivative of the output by some value.
#[derive(Clone, Copy)]
enum Factor {
    Constant(f64),
    Value(Value),
}

impl Factor {
    fn add_to(self, row: &mut Row, weight: f64) {
        match self {
            Self::Constant(constant) => row.bias += weight * constant,
            Self::Value(value) => row.weights.push((value, weight)),
        }
    }
}

/// A [`Factor`] whose terms are still being collected.
#[derive(Default)]
struct Sum {
    affine: Row,
    products: Vec<[Value; 2]>,
}

struct Sweep<'a> {
    builder: &'a mut Builder,
    /// Values that are absent have no effect on the output so far.
    pending: HashMap<Value, Sum>,
}

impl Sweep<'_> {
    fn add_scaled(&mut self, target: Value, factor: Factor, weight: f64) {
        factor.add_to(&mut self.pending.entry(target).or_default().affine, weight);
    }

    fn add_product(&mut self, target: Value, factor: Factor, slope: Value) {
        let sum = self.pending.entry(target).or_default();
        match factor {
            Factor::Constant(constant) => sum.affine.weights.push((slope, constant)),
            Factor::Value(value) => sum.products.push([value, slope]),
        }
    }

    /// Turns the sums of `values` into layers. Returns each one's offset in `values`, and factor.
    fn settle(&mut self, values: Range<Value>) -> Vec<(usize, Factor)> {
        let mut sums: Vec<(usize, Sum)> = (values.enumerate())
            .filter_map(|(offset, value)| Some((offset, self.pending.remove(&value)?)))
            .collect();
        let mut gated: Vec<&mut Sum> =
            sums.iter_mut().map(|(_, sum)| sum).filter(|sum| !sum.products.is_empty()).collect();
        let rows = gated.iter_mut().map(|sum| std::mem::take(&mut sum.products)).collect();
        for (sum, value) in gated.into_iter().zip(self.builder.push(Layer::Gate { rows })) {
            sum.affine.weights.push((value, 1.0));
        }
        let (mut factors, mut offsets, mut rows) = (Vec::new(), Vec::new(), Vec::new());
        for (offset, Sum { affine, .. }) in sums {
            match (&affine.weights[..], affine.bias) {
                ([], constant) => factors.push((offset, Factor::Constant(constant))),
                (&[(value, 1.0)], 0.0) => factors.push((offset, Factor::Value(value))),
                _ => {
                    offsets.push(offset);
                    rows.push(affine);
                }
            }
        }
        let made = self.builder.push(Layer::Sparse { rows });
        factors.extend(offsets.into_iter().zip(made.map(Factor::Value)));
        factors
    }

    fn pass_through(&mut self, layer: &Layer, values: Range<Value>) {
        let factors = self.settle(values.clone());
        if factors.is_empty() {
            return;
        }
        let offsets: Vec<usize> = factors.iter().map(|&(offset, _)| offset).collect();
        let select = |all: &[Value]| offsets.iter().map(|&offset| all[offset]).collect::<Vec<_>>();
        // Each of the remaining layers gives, factor by factor, the values read and the slopes.
        let (targets, slopes): (Vec<Value>, Range<Value>) = match layer {
            Layer::Dense { .. } | Layer::Sparse { .. } => {
                for (offset, factor) in factors {
                    for (target, weight) in layer.affine_row(offset).unwrap_or_default().weights {
                        self.add_scaled(target, factor, weight);
                    }
                }
                return;
            }
            Layer::Gate { rows } => {
                for (offset, factor) in factors {
                    for &[left, right] in &rows[offset] {
                        self.add_product(left, factor, right);
                        self.add_product(right, factor, left);
                    }
                }
                return;
            }
            Layer::Basis { input, .. } => {
                let rows =
                    offsets.iter().map(|offset| basis_slope(offset + 1, values.start)).collect();
                (vec![*input; offsets.len()], self.builder.push(Layer::Sparse { rows }))
            }
            Layer::Series { inputs, coefficients, wiring } => {
                let slope = |&offset: &usize| series_derivative(&coefficients[offset]);
                let coefficients = offsets.iter().map(slope).collect();
                let slopes =
                    Layer::Series { inputs: select(inputs), coefficients, wiring: *wiring };
                (select(inputs), self.builder.push(slopes))
            }
            Layer::Activation { function: Activation::Step, .. } => return,
            Layer::Activation { inputs, function } => {
                let results = select(&values.collect::<Vec<_>>());
                (
                    select(inputs),
                    activation_slopes(self.builder, *function, select(inputs), results),
                )
            }
            Layer::Pieces(pieces) => {
                let slopes = self.builder.push(Layer::Pieces(pieces.derivative(&offsets)));
                (pieces.inputs.repeat(offsets.len()), slopes)
            }
        };
        let reads_each = targets.len() / factors.len();
        for (index, (target, slope)) in targets.into_iter().zip(slopes).enumerate() {
            self.add_product(target, factors[index / reads_each].1, slope);
        }
    }
}

/// T_n' = 2n·(T_(n-1) + T_(n-3) + …), where T_0 counts half and `first` is the value of T_1.
fn basis_slope(n: usize, first: Value) -> Row {
    let weights =
        (1..n).rev().step_by(2).map(|k| (first + k as Value - 1, 2.0 * n as f64)).collect();
    Row { weights, bias: if n % 2 == 1 { n as f64 } else { 0.0 } }
}

fn activation_slopes(
    builder: &mut Builder,
    function: Activation,
    inputs: Vec<Value>,
    results: Vec<Value>,
) -> Range<Value> {
    let affine = |builder: &mut Builder, values: Vec<Value>, weight: f64, bias: f64| {
        let rows = values.into_iter().map(|value| Row { weights: vec![(value, weight)], bias });
        builder.push(Layer::Sparse { rows: rows.collect() })
    };
    let times_results = |builder: &mut Builder, values: Vec<Value>| {
        let rows = values.into_iter().zip(&results).map(|(value, &result)| vec![[value, result]]);
        builder.push(Layer::Gate { rows: rows.collect() })
    };
    let activate = |builder: &mut Builder, function, inputs| {
        builder.push(Layer::Activation { inputs, function })
    };
    match function {
        Activation::Relu => activate(builder, Activation::Step, inputs),
        Activation::Step => affine(builder, inputs, 0.0, 0.0),
        Activation::Sin => activate(builder, Activation::Cos, inputs),
        Activation::Log => activate(builder, Activation::Reciprocal, inputs),
        Activation::Exp => affine(builder, results.clone(), 1.0, 0.0),
        Activation::Cos => {
            let sines = activate(builder, Activation::Sin, inputs);
            affine(builder, sines.collect(), -1.0, 0.0)
        }
        Activation::Sigmoid => {
            let complements = affine(builder, results.clone(), -1.0, 1.0);
            times_results(builder, complements.collect())
        }
        Activation::Tanh | Activation::Reciprocal => {
            let squares = times_results(builder, results.clone());
            affine(builder, squares.collect(), -1.0, f64::from(function == Activation::Tanh))
        }
        Activation::Sqrt => {
            // step(x) / (2√x + 1 - step(x)): zero, not 0/0, where the root is cut off.
            let steps = activate(builder, Activation::Step, inputs);
            let rows = (steps.clone().zip(&results))
                .map(|(step, &root)| Row { weights: vec![(step, -1.0), (root, 2.0)], bias: 1.0 });
            let divisors = builder.push(Layer::Sparse { rows: rows.collect() });
            let quotients = activate(builder, Activation::Reciprocal, divisors.collect());
            let rows = steps.zip(quotients).map(|pair| vec![pair.into()]).collect();
            builder.push(Layer::Gate { rows })
        }
    }
}
