//! Judging an interpolant by how its Chebyshev coefficients fall.

use mulnet_runtime::{
    base::{
        float::{largest, worse},
        samples::column,
    },
    geometry::region::Span,
};

use crate::numerics::{chebyshev, tensor::Tensor};

/// The windows to come form a geometric series. Interpolation errs by twice their sum on a full
/// grid, and by about twice that again on one that is filled in part.
const ALIASING: f64 = 4.0;
/// Without decay, this multiple of the last window stands in for that error. For a kink, with
/// coefficients like 1/k², it is still an excess.
const MAX_UNSEEN: f64 = 12.0;
/// Until the tail is below this share of the largest coefficient, it is aliasing and shows no rate.
const RESOLVED: f64 = 0.02;

/// The coefficients of one output along one axis, taking the largest over all lines of the grid.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Decay {
    pub nodes: usize,
    /// The estimated error of interpolation along this axis.
    pub error: f64,
    /// The mean size of the last quarter of the coefficients.
    pub tail: f64,
    /// The largest coefficient after the constant.
    pub variation: f64,
    /// The factor by which coefficients fall from one to the next, over the second half.
    pub rate: f64,
    /// The sum of the last few coefficients over that of the few before.
    pub ratio: f64,
}

impl Decay {
    fn new(sizes: &[f64]) -> Self {
        let nodes = sizes.len();
        let sum = |part: &[f64]| part.iter().sum::<f64>();
        let variation = largest(sizes[1..].iter().copied());
        if nodes < 5 {
            // Only a span of a few doubles has so few nodes, and nothing can be read from them.
            let (error, tail) = (variation, variation);
            return Self { nodes, error, tail, variation, rate: 1.0, ratio: 1.0 };
        }
        // Windows are even, since every other coefficient vanishes for an even or odd function.
        let window = 2 * (nodes / 12).max(1);
        let (last, before) =
            (sum(&sizes[nodes - window..]), sum(&sizes[nodes - 2 * window..nodes - window]));
        let ratio = (last / before).min(1.0);
        let unseen = last * (ALIASING * ratio / (1.0 - ratio)).min(MAX_UNSEEN);
        let final_pair = sum(&sizes[nodes - 2..]);
        let half = largest(sizes[nodes / 2 - 1..].iter().copied());
        let rate = (largest(sizes[nodes - 2..].iter().copied()) / half)
            .powf(1.0 / (nodes - 1 - nodes / 2) as f64);
        let quarter = (nodes / 4).max(2);
        let tail = sum(&sizes[nodes - quarter..]) / quarter as f64;
        let error = worse(unseen, final_pair);
        Self { nodes, error, tail, variation, rate: rate.min(1.0), ratio }
    }

    /// Whether the grid follows the function well enough for the decay to mean something.
    pub fn is_resolved(&self) -> bool {
        self.tail < RESOLVED * self.variation
    }

    /// The nodes that would bring the error down to `allowed`, if the decay went on as it is.
    pub fn nodes_needed(&self, allowed: f64) -> f64 {
        self.nodes as f64 + (self.error / allowed).ln() / self.rate.ln().abs()
    }
}

/// The coefficients of the interpolant of `values`, whose last axis is the output, and their decay
/// by axis and output.
pub(crate) fn analyse(
    values: &Tensor,
    region: &[Span],
    nodes: &[Vec<f64>],
) -> (Tensor, Vec<Vec<Decay>>) {
    let outputs = values.shape[region.len()];
    let along = |tensor: &Tensor, axis: usize| {
        chebyshev::interpolate(tensor, axis, region[axis], &nodes[axis])
    };
    let decays_of = |lines: &Tensor, axis: usize| {
        let sizes = lines.profile(axis, worse);
        (0..outputs)
            .map(|output| Decay::new(&column(&sizes, output, outputs).collect::<Vec<_>>()))
            .collect()
    };
    let mut coefficients = along(values, 0);
    let mut decays = vec![decays_of(&coefficients, 0)];
    for axis in 1..region.len() {
        decays.push(decays_of(&along(values, axis), axis));
        coefficients = along(&coefficients, axis);
    }
    (coefficients, decays)
}
