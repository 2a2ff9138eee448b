//! A polynomial of two or three inputs as a tensor train, which is far cheaper if its rank is low.

use mulnet_runtime::{
    base::float::largest,
    network::{Builder, Network},
};

use crate::{
    numerics::{polynomial::Polynomial, tensor::Tensor},
    reference::tensor_train::{Core, Form, TensorTrain},
};

/// Beyond this degree, the factoring would take longer than the rest of the fit.
const MAX_LENGTH: usize = 130;
const MAX_TERMS: usize = 300_000;
/// The roundings of the sum of all coefficients that are set aside for the train's own arithmetic.
const ROUNDINGS: f64 = 200.0;
/// The power of ten of the least threshold, in budgets. Below it, no term of so many is dropped.
const LEAST_EXPONENT: f64 = -5.0;
/// The power of ten to which the threshold is bisected: 12%.
const RESOLUTION: f64 = 0.05;

/// Networks within each output's `budget` of `polynomial`, with their ranks: one for each input
/// that can stand in the middle.
pub(super) fn candidates(
    polynomial: &Polynomial,
    budget: &[f64],
    form: Form,
) -> Vec<(Network, usize)> {
    let lengths = polynomial.lengths();
    if lengths.iter().any(|&length| length > MAX_LENGTH)
        || polynomial.coefficients.data.len() > MAX_TERMS
    {
        return Vec::new();
    }
    let orders: &[&[usize]] = match lengths.len() {
        2 => &[&[0, 1]],
        3 => &[&[0, 1, 2], &[1, 2, 0], &[2, 0, 1]],
        _ => &[],
    };
    // In units of the budget, all outputs weigh alike.
    let mut series = polynomial.coefficients.clone();
    scale(&mut series, &budget.iter().map(|budget| budget.recip()).collect::<Vec<_>>());
    let room = 1.0 - ROUNDINGS * f64::EPSILON * series.data.iter().map(|c| c.abs()).sum::<f64>();
    let candidate = |order: &&[usize]| {
        let is_possible = room > 0.0 && budget.iter().all(|&budget| budget > 0.0);
        let mut train = is_possible.then(|| pruned(&series, order, room))??;
        scale(&mut train.cores.last_mut()?.coefficients, budget);
        let mut builder = Builder::on(&polynomial.region);
        let outputs = train.append(&mut builder, &[0, 1, 2], form);
        let network = builder.finish(outputs);
        network.validate().is_ok().then(|| (network, train.rank()))
    };
    orders.iter().filter_map(candidate).collect()
}

fn scale(tensor: &mut Tensor, factors: &[f64]) {
    tensor.data.iter_mut().zip(factors.iter().cycle()).for_each(|(c, factor)| *c *= factor);
}

/// About the smallest train with its inputs in `order` that stays within `room` of `series`.
fn pruned(series: &Tensor, order: &[usize], room: f64) -> Option<TensorTrain> {
    let (canonical, weights) = exact(series, order).canonical(false)?;
    let (mut low, mut high, mut best) = (LEAST_EXPONENT, 0.0, None);
    while high - low > RESOLUTION {
        let middle = (low + high) / 2.0;
        let train = canonical.pruned(&weights, 10f64.powf(middle));
        if distance(&train, series) <= room {
            (low, best) = (middle, Some(train));
        } else {
            high = middle;
        }
    }
    best
}

/// All coefficients stand in the second core, and the cores beside it only pick a degree.
fn exact(series: &Tensor, order: &[usize]) -> TensorTrain {
    let axes: Vec<usize> = order.iter().copied().chain([order.len()]).collect();
    let places = series.places(axes.iter().copied());
    let shape: Vec<usize> = axes.iter().map(|&axis| series.shape[axis]).collect();
    let (first, rest) = (shape[0], shape[2..].iter().product());
    let mut tensors = vec![
        Tensor::new(vec![1, first, first], identity(first, first)),
        Tensor::new(
            vec![first, shape[1], rest],
            places.iter().map(|&place| series.data[place]).collect(),
        ),
    ];
    if let [_, _, length, outputs] = shape[..] {
        tensors.push(Tensor::new(vec![rest, length, outputs], identity(rest, rest)));
    }
    let core = |(&input, coefficients)| Core { input, coefficients };
    TensorTrain { cores: order.iter().zip(tensors).map(core).collect() }
}

fn identity(rows: usize, columns: usize) -> Vec<f64> {
    (0..rows * columns).map(|index| f64::from(index / columns == index % columns)).collect()
}

/// A bound on the largest difference in any output: the sum of those of the coefficients.
fn distance(train: &TensorTrain, series: &Tensor) -> f64 {
    let inputs = series.shape.len() - 1;
    let padded = (0..inputs).fold(train.expanded(inputs), |tensor, axis| {
        tensor.apply(axis, &identity(series.shape[axis], tensor.shape[axis]))
    });
    let mut sums = vec![0.0; series.shape[inputs]];
    for (index, (a, b)) in padded.data.iter().zip(&series.data).enumerate() {
        sums[index % series.shape[inputs]] += (a - b).abs();
    }
    largest(sums)
}
