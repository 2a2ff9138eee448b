//! One polynomial for the whole domain, as a pure network.

use mulnet_runtime::{
    accuracy::precision::Precision,
    base::{
        error::Result,
        float::{largest, worse},
        progress::Watch,
        samples::column,
    },
    network::{Builder, Layer, Network, Row, Value, Wiring},
};

use super::{
    factored,
    piecewise::describe_degrees,
    request::{Request, Shaped},
};
use crate::{
    numerics::{chebyshev, decay, polynomial::Polynomial},
    problem::{Goal, Stop},
    reference::{Cells, tensor_train::Form},
};

/// The share of the budget for the error of interpolation. The rest is for dropping terms.
const INTERPOLATION: f64 = 0.3;
/// With several inputs the number of terms sets the cost, so lowering degrees gets only this share.
const FOR_DEGREES: f64 = 0.1;
/// An axis grows if it has this share of the worst error. If that is as small a share of the
/// budget, the coefficients do not show the cause, and all grow.
const URGENT: f64 = 0.1;
/// A doubled grid that misses is kept only if it cuts the error to this.
const WORTH_ITS_SIZE: f64 = 0.7;

pub(super) fn shape(request: &Request, watch: &mut Watch) -> Result<Shaped> {
    let reference = request.reference;
    let budget: Vec<f64> = (0..reference.outputs()).map(|o| request.least_budget(o)).collect();
    let (mut polynomial, errors) = interpolant(request, watch)?;
    let left: Vec<f64> = budget.iter().zip(&errors).map(|(budget, error)| budget - error).collect();
    let stop = left.iter().any(|&left| left < 0.0).then(|| {
        let degrees = describe_degrees(
            &polynomial.lengths().iter().map(|length| length - 1).collect::<Vec<_>>(),
        );
        Stop::OnePolynomial(degrees, "`smooth`")
    });
    let by_degree = if reference.bounds().len() == 1 { 1.0 } else { FOR_DEGREES };
    let spent =
        polynomial.shorten(&left.iter().map(|left| by_degree * left.max(0.0)).collect::<Vec<_>>());
    let left: Vec<f64> = left.iter().zip(&spent).map(|(left, spent)| left - spent).collect();
    // A train's chains of products round too much in single precision.
    let trains = if request.precision == Precision::F64 {
        let forms: &[Form] = match request.cost.goal {
            Goal::Size => &[Form::Small],
            _ if request.cost.minds_size() => &[Form::Fast, Form::Small],
            _ => &[Form::Fast],
        };
        forms.iter().flat_map(|&form| factored::candidates(&polynomial, &left, form)).collect()
    } else {
        Vec::new()
    };
    for (output, &left) in left.iter().enumerate() {
        prune(&mut polynomial, output, left);
    }
    let degrees: Vec<usize> = polynomial.lengths().iter().map(|length| length - 1).collect();
    let plain = format!("one polynomial of degree {}", describe_degrees(&degrees));
    let (mut network, mut reason) = (lay_out(&polynomial), plain.clone());
    let mut cost = request.cost.of_pure(&network, 0.0);
    for (train, rank) in trains {
        let own = request.cost.of_pure(&train, 0.0);
        if own < cost {
            cost = own;
            (network, reason) = (train, format!("{plain} and rank {rank}"));
        }
    }
    Ok(Shaped { degrees, stop, ..Shaped::new(network, reason) })
}

/// The reference as one polynomial, with each output's error. Several cells are interpolated on ever
/// larger grids.
pub(super) fn interpolant(request: &Request, watch: &mut Watch) -> Result<(Polynomial, Vec<f64>)> {
    let reference = request.reference;
    let budget: Vec<f64> = (0..reference.outputs()).map(|o| request.least_budget(o)).collect();
    if let [leaf] = &reference.leaves[..] {
        return Ok((leaf.polynomial.clone(), vec![0.0; budget.len()]));
    }
    let (region, outputs) = (reference.bounds(), 0..budget.len());
    // The most nodes along an axis and in all. Unless it is the only choice, a polynomial is worth
    // only the effort up to where it could still win.
    let (max_nodes, max_grid) = match (request.is_pure, request.cost.minds_size()) {
        (true, _) => (if region.len() == 1 { 16_385 } else { 1025 }, 1_200_000),
        (false, true) => (if region.len() == 1 { 4097 } else { 257 }, 300_000),
        (false, false) => (65, 5000),
    };
    let mut sizes = vec![17; region.len()];
    let mut fallback: Option<(Polynomial, Vec<f64>)> = None;
    loop {
        watch.tick()?;
        let nodes: Vec<Vec<f64>> =
            region.iter().zip(&sizes).map(|(&span, &size)| chebyshev::nodes(span, size)).collect();
        let (mut coefficients, decays) = decay::analyse(&reference.on_grid(&nodes), region, &nodes);
        coefficients.data.iter_mut().filter(|c| !c.is_finite()).for_each(|c| *c = 0.0);
        let polynomial = Polynomial { region: region.to_vec(), coefficients };
        // The reference jumps a little at its borders, which keeps coefficients from falling further.
        // So they only choose the axes, and the error is measured.
        let errors = distance(&polynomial, reference, |_, error, _| error);
        if outputs.clone().all(|output| errors[output] <= INTERPOLATION * budget[output]) {
            return Ok((polynomial, errors));
        }
        let urgency =
            |axis: usize| {
                largest(outputs.clone().map(|output| {
                    decays[axis][output].error / budget[output].max(f64::MIN_POSITIVE)
                }))
            };
        let most = largest((0..region.len()).map(urgency));
        let mut grown = sizes.clone();
        for axis in
            (0..region.len()).filter(|&axis| urgency(axis) >= URGENT * most || most < URGENT)
        {
            let others = grown.iter().product::<usize>() / grown[axis];
            if (2 * sizes[axis] - 1) <= max_nodes && (2 * sizes[axis] - 1) * others <= max_grid {
                grown[axis] = 2 * sizes[axis] - 1;
            }
        }
        // If all fail, the best is the last that was clearly worth its size and is quick to check.
        let is_better =
            |best: &[f64]| outputs.clone().any(|o| errors[o] < WORTH_ITS_SIZE * best[o]);
        let is_within = outputs.clone().all(|output| errors[output] <= budget[output]);
        let is_small = sizes.iter().product::<usize>() <= 70_000;
        let best = match fallback {
            Some(best) if !(is_within || is_small && is_better(&best.1)) => best,
            _ => (polynomial, errors),
        };
        if grown == sizes {
            return Ok(best);
        }
        fallback = Some(best);
        sizes = grown;
    }
}

/// The largest difference in each output on a grid in every leaf, which is where features hide.
/// `weigh` gets the output, the size of the difference and the reference's value.
pub(super) fn distance(
    polynomial: &Polynomial,
    reference: &Cells,
    weigh: impl Fn(usize, f64, f64) -> f64,
) -> Vec<f64> {
    let outputs = reference.outputs();
    let mut errors = vec![0.0; outputs];
    // Each leaf costs a pass over all the coefficients, so of very many only some are visited.
    let stride = 1 + reference.leaves.len() * polynomial.coefficients.data.len() / 50_000_000;
    for leaf in reference.leaves.iter().step_by(stride).map(|leaf| &leaf.polynomial) {
        let axes = leaf.region.iter().zip(leaf.lengths());
        let axes: Vec<Vec<f64>> =
            axes.map(|(&span, &length)| chebyshev::extrema(span, length + 3)).collect();
        let (found, truth) = (polynomial.on_grid(&axes), leaf.on_grid(&axes));
        for (index, (found, truth)) in found.data.iter().zip(&truth.data).enumerate() {
            let output = index % outputs;
            errors[output] = worse(errors[output], weigh(output, (found - truth).abs(), *truth));
        }
    }
    errors
}

/// Sets the smallest coefficients of `output` to zero, for as long as their sum is within `budget`.
pub(super) fn prune(polynomial: &mut Polynomial, output: usize, mut budget: f64) {
    let outputs = polynomial.outputs();
    let data = &mut polynomial.coefficients.data;
    let mut order: Vec<usize> = (output + outputs..data.len()).step_by(outputs).collect();
    order.sort_by(|&a, &b| data[a].abs().total_cmp(&data[b].abs()));
    for index in order {
        budget -= data[index].abs();
        if budget < 0.0 {
            break;
        }
        data[index] = 0.0;
    }
}

fn lay_out(polynomial: &Polynomial) -> Network {
    let mut builder = Builder::on(&polynomial.region);
    let (outputs, wiring) = (polynomial.outputs(), Wiring::Tree);
    let series = (0..outputs)
        .map(|output| column(&polynomial.coefficients.data, output, outputs).collect::<Vec<_>>());
    if polynomial.region.len() == 1 {
        let trimmed = series
            .map(|series| series[..=series.iter().rposition(|&c| c != 0.0).unwrap_or(0)].to_vec());
        let values = builder.push(Layer::Series {
            inputs: vec![0; outputs],
            coefficients: trimmed.collect(),
            wiring,
        });
        return builder.finish(values);
    }
    let bases: Vec<Vec<Value>> = (polynomial.lengths().iter().zip(0..))
        .map(|(length, input)| {
            builder.push(Layer::Basis { input, degree: length - 1, wiring }).collect()
        })
        .collect();
    let rows =
        series.map(|coefficients| sum_over_axes(&mut builder, &bases, &coefficients)).collect();
    let values = builder.push(Layer::Sparse { rows });
    builder.finish(values)
}

/// The series as Σ_k T_k·q_k along its first axis, where each q_k is such a sum over the other axes.
/// One product then serves a whole line of coefficients.
fn sum_over_axes(builder: &mut Builder, bases: &[Vec<Value>], coefficients: &[f64]) -> Row {
    let Some((basis, other_bases)) = bases.split_first() else {
        return Row { weights: Vec::new(), bias: coefficients[0] };
    };
    let mut blocks = coefficients.chunks(coefficients.len() / (basis.len() + 1));
    let mut sum =
        blocks.next().map(|block| sum_over_axes(builder, other_bases, block)).unwrap_or_default();
    let (mut rows, mut partners) = (Vec::new(), Vec::new());
    for (block, &t) in blocks.zip(basis) {
        let factor = sum_over_axes(builder, other_bases, block);
        if !factor.weights.is_empty() {
            rows.push(factor);
            partners.push(t);
        } else if factor.bias != 0.0 {
            sum.weights.push((t, factor.bias));
        }
    }
    if !rows.is_empty() {
        let pairs = builder.push(Layer::Sparse { rows }).zip(partners).map(Into::into).collect();
        sum.weights.push((builder.push(Layer::Gate { rows: vec![pairs] }).start, 1.0));
    }
    sum
}
