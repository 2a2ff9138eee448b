//! The nodes along one input: a Leja sequence, which stays well spread as it grows by one node.
//!
//! Each node lies where the product of the distances to all earlier ones is largest. So the error of
//! interpolation at the next node is about its largest anywhere, and one call measures it.

use mulnet_runtime::geometry::region::Span;

use crate::{
    chart::{Axis, change::InputChange},
    numerics::{chebyshev, tensor::Tensor},
};

/// Past this degree, an input is not smooth enough for one polynomial.
pub(super) const MAX_NODES: usize = 257;
/// The places from which nodes are picked: several for each gap between the most nodes.
const CANDIDATES: usize = 2049;
const UNIT: Span = Span { low: -1.0, high: 1.0 };

#[derive(Clone)]
pub(super) struct Leja {
    pub input: InputChange,
    axis: Axis,
    /// The nodes, in the input's own units.
    pub points: Vec<f64>,
    /// Where those lie in [-1, 1], after rounding.
    places: Vec<f64>,
    /// Row j holds Newton's polynomials 0 to j at node j. Polynomial k is 1 at node k and 0 before.
    newton: Vec<Vec<f64>>,
    divisors: Vec<f64>,
    /// Each candidate, with the product of its distances to the nodes.
    candidates: Vec<(f64, f64)>,
}

impl Leja {
    pub fn new(input: InputChange, axis: Axis, first: f64) -> Self {
        let place =
            |t: f64| if axis.is_plain() { t } else { input.apply(axis.snap(input.invert(t))) };
        let candidates =
            chebyshev::extrema(UNIT, CANDIDATES).into_iter().map(|t| (place(t), 1.0)).collect();
        let (points, places, newton, divisors) = Default::default();
        let mut leja = Self { input, axis, points, places, newton, divisors, candidates };
        leja.push(first);
        leja
    }

    fn push(&mut self, x: f64) {
        let (t, mut row) = (self.input.apply(x), vec![1.0]);
        for (k, place) in self.places.iter().enumerate() {
            if k == self.divisors.len() {
                self.divisors.push(row[k] * (t - place));
            }
            row.push(row[k] * (t - place) / self.divisors[k]);
        }
        // The factor 2 keeps the products near 1.
        self.candidates.iter_mut().for_each(|(at, product)| *product *= 2.0 * (*at - t).abs());
        self.points.push(x);
        self.places.push(t);
        self.newton.push(row);
    }

    /// Makes sure of `count` nodes, or as many of them as there can be, and returns that number.
    pub fn reach(&mut self, count: usize) -> usize {
        while self.points.len() < count.min(MAX_NODES) {
            let best = self.candidates.iter().max_by(|a, b| a.1.total_cmp(&b.1));
            let x = self.input.invert(best.map_or(0.0, |best| best.0));
            let x = self.axis.snap(x);
            if self.places.contains(&self.input.apply(x)) {
                break;
            }
            self.push(x);
        }
        count.min(self.points.len())
    }

    /// Newton's polynomial `degree` at `node`, which is no lower.
    pub fn newton(&self, degree: usize, node: usize) -> f64 {
        self.newton[node][degree]
    }

    /// How far each of the `values` at the first nodes is from the polynomial through those before.
    pub fn surpluses(&self, values: impl IntoIterator<Item = f64>) -> Vec<f64> {
        let mut surpluses: Vec<f64> = Vec::new();
        for (value, row) in values.into_iter().zip(&self.newton) {
            surpluses.push(value - surpluses.iter().zip(row).map(|(c, n)| c * n).sum::<f64>());
        }
        surpluses
    }

    /// The nearest to `x` of the first `count` nodes.
    pub fn nearest(&self, x: f64, count: usize) -> usize {
        let distance = |&node: &usize| (self.places[node] - self.input.apply(x)).abs();
        (0..count).min_by(|a, b| distance(a).total_cmp(&distance(b))).unwrap_or(0)
    }

    /// Turns values at the first nodes into Chebyshev coefficients, along `axis`.
    pub fn interpolate(&self, values: &Tensor, axis: usize) -> Tensor {
        chebyshev::interpolate(values, axis, UNIT, &self.places[..values.shape[axis]])
    }

    /// Column k holds the Chebyshev coefficients of Newton's polynomial k.
    pub fn to_chebyshev(&self, count: usize) -> Tensor {
        let entry = |index: usize| *self.newton[index / count].get(index % count).unwrap_or(&0.0);
        self.interpolate(
            &Tensor::new(vec![count, count], (0..count * count).map(entry).collect()),
            0,
        )
    }
}
