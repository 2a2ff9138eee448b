//! Exact derivatives, as another network.
//!
//! The derivative of every layer is made of layers, so gradients run on the same kernels as values,
//! and differentiating twice gives second derivatives. The sweep is backwards, once for each
//! output, so its cost does not grow with the number of inputs.

use std::collections::BTreeMap;

use super::{Activation, Builder, Layer, Network, Row, Value, horner_order, row_lanes};
use crate::base::error::{Error, Result};

/// Any network's derivatives may take this much memory. Each output has a sweep of its own, so a
/// file of a few kilobytes could otherwise ask for terabytes.
const BASE_BYTES: usize = 256 << 20;
/// And this much more for each parameter: enough for the Hessian of pieces of three inputs, which
/// has nine times their coefficients in rows that are mostly padding.
const BYTES_PER_PARAMETER: usize = 512;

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
    /// The network of the derivatives of this `order`, 1 or 2, by output and then by each input in turn.
    /// It is refused as soon as it outgrows the memory that a network of this size may claim.
    pub fn derivative(&self, order: usize) -> Result<Self> {
        let limit = self.most_derived_bytes();
        let next = |lower: &Self| lower.differentiated(Vec::new(), limit);
        (1..order).fold(next(self), |lower, _| next(&lower?)).ok_or_else(|| too_large(order, limit))
    }

    /// The network of the values and then the first derivatives, which share one forward sweep. Its
    /// values come from the layers of `self`, unchanged.
    pub fn with_gradient(&self) -> Result<Self> {
        let limit = self.most_derived_bytes();
        self.differentiated(self.outputs.clone(), limit).ok_or_else(|| too_large(1, limit))
    }

    fn most_derived_bytes(&self) -> usize {
        BASE_BYTES + BYTES_PER_PARAMETER * self.parameters()
    }

    /// The network of `outputs`, which are values of this one, and then of the first derivatives.
    fn differentiated(&self, mut outputs: Vec<Value>, mut room: usize) -> Option<Self> {
        let mut builder = Builder::extending(self.clone());
        let layers: Vec<_> = self.numbered_layers().collect();
        let inputs = self.frames.len() as Value;
        let mut counted = layers.len();
        let mut count_new_layers = |builder: &Builder| {
            let all = &builder.network.layers;
            room = room.checked_sub(all[counted..].iter().map(bytes).sum())?;
            counted = all.len();
            Some(())
        };
        for &output in &self.outputs {
            let mut sweep = ReverseSweep { builder: &mut builder, pending: BTreeMap::new() };
            sweep.add_scaled(output, Factor::Constant(1.0), 1.0);
            while let Some((&last, _)) = sweep.pending.range(inputs..).next_back() {
                let (layer, values) = &layers[layers.partition_point(|own| own.1.end <= last)];
                sweep.pass_through(layer, values.start);
                count_new_layers(sweep.builder)?;
            }
            let mut rows = vec![Row::default(); self.frames.len()];
            for (input, factor) in sweep.settle(0) {
                factor.add_to(&mut rows[input], self.frames[input].scale);
            }
            outputs.extend(push_rows(&mut builder, rows));
            count_new_layers(&builder)?;
        }
        Some(builder.finish(outputs).without_unused_layers())
    }

    pub(super) fn without_unused_layers(self) -> Self {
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

fn too_large(order: usize, limit: usize) -> Error {
    Error::argument(format!(
        "the model's {} would take more than {} MB, the limit for a model of its size; \
         use finite differences, or fit fewer outputs at a time",
        if order == 1 { "gradient" } else { "Hessian" },
        limit >> 20
    ))
}

/// The value that `row` only copies, if that is all it does.
fn copied(row: &Row) -> Option<Value> {
    match (&row.weights[..], row.bias) {
        (&[(value, 1.0)], 0.0) => Some(value),
        _ => None,
    }
}

/// The value of each of `rows`. A row that only copies a value is that value, and takes no layer.
fn push_rows(builder: &mut Builder, rows: Vec<Row>) -> Vec<Value> {
    let copies: Vec<Option<Value>> = rows.iter().map(copied).collect();
    let rows = rows.into_iter().filter(|row| copied(row).is_none()).collect();
    let mut made = builder.push(Layer::Sparse { rows });
    copies.into_iter().filter_map(|copy| copy.or_else(|| made.next())).collect()
}

/// About the memory of one copy of `layer`, as the widest kernels hold it.
fn bytes(layer: &Layer) -> usize {
    /// A row with its own allocation, its slot and its last use.
    const PER_VALUE: usize = 96;
    /// A cell's frames, its fork, and its share of the lattice.
    const PER_CELL: usize = 256;
    let contents = match layer {
        Layer::Pieces(pieces) => {
            let lanes = row_lanes(pieces.inputs.len());
            let numbers = pieces.outputs * horner_order(&pieces.powers, lanes).0.len() * lanes;
            pieces.partition.cell_count() * (PER_CELL + size_of::<f64>() * numbers)
        }
        Layer::Series { coefficients, .. } => {
            coefficients.iter().map(|c| size_of_val(&c[..])).sum()
        }
        _ => size_of::<(Value, f64)>() * layer.reads().len(),
    };
    size_of::<Layer>() + PER_VALUE * layer.width() + contents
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
struct Adjoint {
    affine: Row,
    products: Vec<[Value; 2]>,
}

struct ReverseSweep<'a> {
    builder: &'a mut Builder,
    /// Values that are absent have no effect on the output so far.
    pending: BTreeMap<Value, Adjoint>,
}

impl ReverseSweep<'_> {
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

    /// Turns the sums of the values from `first` on into layers. Returns each one's offset and factor.
    fn settle(&mut self, first: Value) -> Vec<(usize, Factor)> {
        let mut sums: Vec<(usize, Adjoint)> = (self.pending.split_off(&first).into_iter())
            .map(|(value, sum)| ((value - first) as usize, sum))
            .collect();
        let mut gated: Vec<&mut Adjoint> =
            sums.iter_mut().map(|(_, sum)| sum).filter(|sum| !sum.products.is_empty()).collect();
        let rows = gated.iter_mut().map(|sum| std::mem::take(&mut sum.products)).collect();
        for (sum, value) in gated.into_iter().zip(self.builder.push(Layer::Gate { rows })) {
            sum.affine.weights.push((value, 1.0));
        }
        let (mut factors, mut offsets, mut rows) = (Vec::new(), Vec::new(), Vec::new());
        for (offset, Adjoint { affine, .. }) in sums {
            if affine.weights.is_empty() {
                factors.push((offset, Factor::Constant(affine.bias)));
            } else if let Some(value) = copied(&affine) {
                factors.push((offset, Factor::Value(value)));
            } else {
                offsets.push(offset);
                rows.push(affine);
            }
        }
        let made = self.builder.push(Layer::Sparse { rows });
        factors.extend(offsets.into_iter().zip(made.map(Factor::Value)));
        factors
    }

    /// `first` is the first value of `layer`, which has the last of those that are pending.
    fn pass_through(&mut self, layer: &Layer, first: Value) {
        let factors = self.settle(first);
        let offsets: Vec<usize> = factors.iter().map(|&(offset, _)| offset).collect();
        let select = |all: &[Value]| offsets.iter().map(|&offset| all[offset]).collect::<Vec<_>>();
        // Each of the remaining layers gives, factor by factor, the values read and the slopes.
        let (targets, slopes): (Vec<Value>, Vec<Value>) = match layer {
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
                let rows = offsets.iter().map(|offset| basis_slope(offset + 1, first)).collect();
                (vec![*input; offsets.len()], push_rows(self.builder, rows))
            }
            Layer::Series { inputs, coefficients, wiring } => {
                let slope = |&offset: &usize| series_derivative(&coefficients[offset]);
                let coefficients = offsets.iter().map(slope).collect();
                let slopes =
                    Layer::Series { inputs: select(inputs), coefficients, wiring: *wiring };
                (select(inputs), self.builder.push(slopes).collect())
            }
            Layer::Activation { function: Activation::Step, .. } => return,
            Layer::Activation { inputs, function } => {
                let results = offsets.iter().map(|&offset| first + offset as Value).collect();
                (
                    select(inputs),
                    activation_slopes(self.builder, *function, select(inputs), results),
                )
            }
            Layer::Pieces(pieces) => {
                let slopes = self.builder.push(Layer::Pieces(pieces.derivative(&offsets)));
                (pieces.inputs.repeat(offsets.len()), slopes.collect())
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
) -> Vec<Value> {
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
    let slopes = match function {
        Activation::Relu => activate(builder, Activation::Step, inputs),
        Activation::Step => affine(builder, inputs, 0.0, 0.0),
        Activation::Sin => activate(builder, Activation::Cos, inputs),
        Activation::Log => activate(builder, Activation::Reciprocal, inputs),
        Activation::Exp => return results,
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
    };
    slopes.collect()
}
