//! A cubic spline through the rows of one input, which are too few or too uneven for a polynomial.

use mulnet_runtime::network::{Activation, Builder, Layer, Row, Value, Wiring};

use super::{Observations, levels};
use crate::numerics::vectors::dot;

/// The slope at a knot is that of the polynomial through this many knots around it.
const STENCIL: usize = 5;
/// A cubic whose end slopes are within this multiple of its secant's is monotone.
const MAX_STEEPNESS: f64 = 3.0;

/// It has a continuous slope, and goes on straight beyond its ends.
#[derive(Clone, Debug)]
pub(crate) struct Spline {
    knots: Vec<f64>,
    values: Vec<f64>,
    slopes: Vec<f64>,
}

/// The weights that give, from values at `nodes`, that of their polynomial at `x`.
pub(crate) fn lagrange(nodes: &[f64], x: f64) -> impl Iterator<Item = f64> {
    nodes.iter().map(move |own| {
        nodes.iter().filter(|&node| node != own).map(|node| (x - node) / (own - node)).product()
    })
}

impl Spline {
    /// Through the mean value at each point, of which there must be two or more.
    pub fn new(data: &Observations) -> Self {
        let points = data.points.col_as_slice(0);
        let knots = levels(points);
        let mean = |knot: &f64| {
            let at = || points.iter().zip(&data.values).filter(|row| row.0 == knot);
            at().map(|row| row.1).sum::<f64>() / at().count() as f64
        };
        let values: Vec<f64> = knots.iter().map(mean).collect();
        let secant = |a: usize, b: usize| (values[b] - values[a]) / (knots[b] - knots[a]);
        let slope = |k: usize| {
            let first = k.saturating_sub(STENCIL / 2).min(knots.len().saturating_sub(STENCIL));
            let others = || (first..knots.len().min(first + STENCIL)).filter(|&other| other != k);
            // The secants from a knot lie on a polynomial, whose value at that knot is the slope.
            let nodes: Vec<f64> = others().map(|other| knots[other]).collect();
            let weighted = lagrange(&nodes, knots[k]).zip(others());
            let slope: f64 = weighted.map(|(weight, other)| weight * secant(k, other)).sum();
            let [before, after] =
                [k.max(1), (k + 1).min(knots.len() - 1)].map(|k| secant(k - 1, k));
            let most = MAX_STEEPNESS * before.abs().min(after.abs());
            let is_backwards = slope * before < 0.0 && slope * after < 0.0;
            if is_backwards { 0.0 } else { slope.max(-most).min(most) }
        };
        let slopes = (0..knots.len()).map(slope).collect();
        Self { knots, values, slopes }
    }

    pub fn knots(&self) -> usize {
        self.knots.len()
    }

    /// The Chebyshev series of the rise from knot `k`, over the interval to the next.
    fn series(&self, k: usize) -> [f64; 4] {
        let half = (self.values[k + 1] - self.values[k]) / 2.0;
        let width = self.knots[k + 1] - self.knots[k];
        let [start, end] = [k, k + 1].map(|k| self.slopes[k] * width / 2.0);
        let (square, cube) = ((end - start) / 8.0, (start.midpoint(end) - half) / 8.0);
        [half - square, half - cube, square, cube]
    }

    pub fn value(&self, x: f64) -> f64 {
        let next = self.knots.partition_point(|&knot| knot <= x);
        let k = next.saturating_sub(1);
        if next == 0 || next == self.knots.len() {
            return self.values[k] + self.slopes[k] * (x - self.knots[k]);
        }
        let t = 2.0 * (x - self.knots[k]) / (self.knots[next] - self.knots[k]) - 1.0;
        let basis = [1.0, t, 2.0 * t * t - 1.0, (4.0 * t * t - 3.0) * t];
        self.values[k] + dot(&self.series(k), &basis)
    }

    /// Adds its layers and returns its output: the sum of the rises, each held level outside its interval.
    pub fn append(&self, builder: &mut Builder, input: Value) -> Value {
        let last = self.knots.len() - 1;
        let rows = self.knots.iter().map(|knot| Row { weights: vec![(input, 1.0)], bias: -knot });
        let inputs = builder.push(Layer::Sparse { rows: rows.collect() }).collect();
        let past: Vec<Value> =
            builder.push(Layer::Activation { inputs, function: Activation::Relu }).collect();
        let within = |k: usize| {
            let scale = 2.0 / (self.knots[k + 1] - self.knots[k]);
            Row { weights: vec![(past[k], scale), (past[k + 1], -scale)], bias: -1.0 }
        };
        let inputs =
            builder.push(Layer::Sparse { rows: (0..last).map(within).collect() }).collect();
        let coefficients = (0..last).map(|k| self.series(k).into()).collect();
        let rises = builder.push(Layer::Series { inputs, coefficients, wiring: Wiring::Tree });
        let ends =
            [(input, self.slopes[0]), (past[0], -self.slopes[0]), (past[last], self.slopes[last])];
        let weights = rises.map(|rise| (rise, 1.0)).chain(ends).collect();
        let bias = self.values[0] - self.slopes[0] * self.knots[0];
        builder.push(Layer::Sparse { rows: vec![Row { weights, bias }] }).start
    }
}
