//! A logarithm on a grid that reaches past the border of an underflow.
//!
//! Beyond that border the values lose their digits, and then are all 0. Following them would make a kink
//! of the border. Instead they are replaced by those that make the interpolant smoothest, which need only
//! stay below the border.

use mulnet_linalg::{Mat, least_squares};
use mulnet_runtime::{
    accuracy::tolerance::Role,
    base::float::largest,
    geometry::region::{Span, grid_points},
};

use crate::{
    chart::BELOW_THE_LEAST,
    numerics::{chebyshev, polynomial::Polynomial, tensor::Tensor},
};

/// The work grows as the cube of the nodes, and is half a second here.
pub(super) const MAX_GRID: usize = 1200;
/// Coefficients are expected to fall from the first size to the second along each axis.
const EXPECTED: [f64; 2] = [1e3, 1e-9];
/// What a value at the border is known to. Each power of e below it loses as much.
const DOUBT: f64 = 1e-13;

/// Values this far below the border at all the nodes need not be followed at all.
const SAFELY_BELOW: f64 = 4.0;

/// How the border runs through a grid.
#[derive(Clone, Copy, Debug)]
pub(super) struct Border {
    /// The axis along which the logarithm changes most, if it does.
    pub across: Option<usize>,
    /// Whether most nodes have no digits left, so that more of them would say little.
    pub has_mostly_vanished: bool,
}

impl Border {
    /// `None` if none of the `values` on the grid of `nodes` lies below `least`.
    pub fn new(values: &[f64], least: f64, nodes: &[Vec<f64>]) -> Option<Self> {
        values.iter().find(|&&value| value < least)?;
        let grid = Tensor::new(nodes.iter().map(Vec::len).collect(), values.to_vec());
        let change = |&axis: &usize| {
            let (rows, width) = (grid.rows_along(axis), values.len() / nodes[axis].len());
            largest(
                rows.iter().zip(rows[..width].iter().cycle()).map(|(value, first)| value - first),
            )
        };
        let axes = (0..nodes.len()).filter(|axis| change(axis) > 0.0);
        let across = axes.max_by(|a, b| change(a).total_cmp(&change(b)));
        let vanished = values.iter().filter(|&&value| value <= least - BELOW_THE_LEAST).count();
        Some(Self { across, has_mostly_vanished: 2 * vanished > values.len() })
    }
}

/// Replaces the `values` on the grid of `nodes` that lie below `least`.
pub(super) fn fill_in(values: &mut [f64], least: f64, region: &[Span], nodes: &[Vec<f64>]) {
    let low: Vec<usize> = (0..values.len()).filter(|&node| values[node] < least).collect();
    if values.iter().all(|&value| value < least - SAFELY_BELOW) {
        return values.fill(least - BELOW_THE_LEAST);
    }
    if low.is_empty() || values.len() > MAX_GRID {
        return;
    }
    // Column j has the coefficients of a 1 at low node j, and the last has those of the values.
    let (count, width) = (values.len(), low.len() + 1);
    let mut data = vec![0.0; count * width];
    low.iter().enumerate().for_each(|(column, &node)| data[node * width + column] = 1.0);
    values.iter().enumerate().for_each(|(node, &value)| data[node * width + low.len()] = value);
    let tensor = Tensor::new(nodes.iter().map(Vec::len).chain([width]).collect(), data);
    let series = (0..nodes.len()).fold(tensor, |tensor, axis| {
        chebyshev::interpolate(&tensor, axis, region[axis], &nodes[axis])
    });
    let shares = |nodes: &Vec<f64>| {
        (0..nodes.len()).map(|degree| degree as f64 / (nodes.len() - 1).max(1) as f64).collect()
    };
    let shares = grid_points(&nodes.iter().map(shares).collect::<Vec<Vec<f64>>>());
    let weight = |shares: &[f64]| {
        (EXPECTED[0] / EXPECTED[1])
            .powf(shares.iter().map(|share| share * share).sum::<f64>().sqrt().min(1.0))
            / EXPECTED[0]
    };
    let weights: Vec<f64> = shares.chunks(nodes.len()).map(weight).collect();
    // Each unknown is a change in multiples of the doubt of its value.
    let doubts: Vec<f64> = low.iter().map(|&node| DOUBT * (least - values[node]).exp()).collect();
    // Householder's method wants the heaviest rows first.
    let mut order: Vec<usize> = (0..count).collect();
    order.sort_by(|&a, &b| weights[b].total_cmp(&weights[a]));
    let entry =
        |row: usize, column: usize| weights[order[row]] * series.data[order[row] * width + column];
    let design = Mat::from_fn(count, low.len(), |row, column| entry(row, column) * doubts[column]);
    let targets = Mat::from_fn(count, 1, |row, _| -entry(row, low.len()));
    let changes = least_squares(design.as_ref(), targets.as_ref(), 1.0);
    low.iter()
        .enumerate()
        .for_each(|(column, &node)| values[node] += doubts[column] * changes[(column, 0)]);
}

/// The largest error of `output` at the nodes whose `truths` lie below `least`, and amid such nodes.
pub(super) fn overshoot(
    polynomial: &Polynomial,
    output: usize,
    truths: &[f64],
    least: f64,
    nodes: &[Vec<f64>],
) -> f64 {
    if truths.iter().all(|&truth| truth >= least) {
        return 0.0;
    }
    // Each place along an axis is a node or lies between two, and has their numbers.
    let places = |nodes: &Vec<f64>| {
        let mut order: Vec<usize> = (0..nodes.len()).collect();
        order.sort_by(|&a, &b| nodes[a].total_cmp(&nodes[b]));
        let between = order.windows(2).map(|pair| [pair[0], pair[1]]);
        between.chain((0..nodes.len()).map(|node| [node; 2])).collect::<Vec<_>>()
    };
    let places: Vec<Vec<[usize; 2]>> = nodes.iter().map(places).collect();
    let mut highest = Tensor::new(nodes.iter().map(Vec::len).collect(), truths.to_vec());
    for (axis, places) in places.iter().enumerate() {
        let rows = highest.rows_along(axis);
        let rows: Vec<&[f64]> = rows.chunks(rows.len() / nodes[axis].len()).collect();
        let higher =
            places.iter().flat_map(|&[a, b]| rows[a].iter().zip(rows[b]).map(|(a, b)| a.max(*b)));
        highest = highest.with_rows_along(axis, &higher.collect::<Vec<_>>());
    }
    let coordinates = |(nodes, places): (&Vec<f64>, &Vec<[usize; 2]>)| {
        places.iter().map(|&[a, b]| nodes[a].midpoint(nodes[b])).collect()
    };
    let found =
        polynomial.on_grid(&nodes.iter().zip(&places).map(coordinates).collect::<Vec<_>>()).data;
    let pairs = found.into_iter().skip(output).step_by(polynomial.outputs()).zip(highest.data);
    // An error above 1 would only overflow, and ranks no cell better.
    largest(
        pairs
            .filter(|pair| pair.1 < least)
            .map(|(found, truth)| Role::Logarithm(least).difference(found, truth).min(1.0)),
    )
}
