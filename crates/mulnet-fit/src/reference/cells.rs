//! The reference for few inputs: a Chebyshev series on each cell of a partition.

use mulnet_runtime::{
    accuracy::tolerance::Size,
    geometry::{
        partition::{Partition, Tree},
        region::{Span, share},
    },
};

use crate::numerics::{polynomial::Polynomial, tensor::Tensor};

/// One polynomial for each cell of a partition.
#[derive(Clone, Debug)]
pub(crate) struct Cells {
    pub partition: Partition,
    pub tree: Tree,
    pub leaves: Vec<Leaf>,
    /// By output.
    pub sizes: Vec<Size>,
    /// By output: the standard deviation of the noise that was smoothed away, if there was any.
    pub noise: Vec<Option<f64>>,
}

/// All its lists go by output, and are in the outputs' own units.
#[derive(Clone, Debug)]
pub(crate) struct Leaf {
    pub polynomial: Polynomial,
    /// The largest error that makes sense here: what the tolerance allows, unless noise, rounding
    /// or an unfinished search puts that out of reach.
    pub allowed: Vec<f64>,
    /// The least magnitude of the function here, on which a relative tolerance depends.
    pub floor: Vec<f64>,
    /// The learner's estimate of its error if it gave up on this leaf, otherwise 0.
    pub unresolved: Vec<f64>,
    /// The number of points on which it was learned.
    pub nodes: usize,
}

impl Cells {
    pub fn bounds(&self) -> &[Span] {
        &self.partition.bounds
    }

    pub fn outputs(&self) -> usize {
        self.sizes.len()
    }

    /// That of `output` within one of its leaves.
    pub fn size_in(&self, leaf: &Leaf, output: usize) -> Size {
        let size = self.sizes[output];
        Size { is_near_a_root: size.offset > 0.0 && leaf.floor[output] == 0.0, ..size }
    }

    /// Whether the learner gave up on some leaf.
    pub fn is_unresolved(&self) -> bool {
        self.leaves.iter().flat_map(|leaf| &leaf.unresolved).any(|&error| error != 0.0)
    }

    pub fn terms(&self) -> usize {
        self.leaves.iter().map(|leaf| leaf.polynomial.coefficients.data.len()).sum()
    }

    /// The mean number of terms at a random point.
    pub fn cost(&self) -> f64 {
        let cost = |Leaf { polynomial, .. }: &Leaf| {
            share(&polynomial.region, self.bounds()) * polynomial.coefficients.data.len() as f64
        };
        self.leaves.iter().map(cost).sum()
    }

    /// The outputs at `points`, both row by row.
    pub fn evaluate(&self, points: &[f64]) -> Vec<f64> {
        let (inputs, outputs) = (self.bounds().len(), self.outputs());
        let mut order: Vec<(usize, usize)> =
            points.chunks(inputs).map(|point| self.tree.cell_of(point)).zip(0..).collect();
        order.sort_unstable();
        let mut values = vec![0.0; order.len() * outputs];
        for group in order.chunk_by(|a, b| a.0 == b.0) {
            let own: Vec<f64> = group
                .iter()
                .flat_map(|&(_, index)| &points[index * inputs..][..inputs])
                .copied()
                .collect();
            let results = self.leaves[group[0].0].polynomial.evaluate(&own);
            for (&(_, index), result) in group.iter().zip(results.chunks(outputs)) {
                values[index * outputs..][..outputs].copy_from_slice(result);
            }
        }
        values
    }

    /// The outputs at every combination of the coordinates in `axes`, which lie within the bounds.
    pub fn on_grid(&self, axes: &[Vec<f64>]) -> Tensor {
        let outputs = self.outputs();
        let shape: Vec<usize> = axes.iter().map(Vec::len).chain([outputs]).collect();
        if let [points] = axes {
            return Tensor::new(shape, self.evaluate(points));
        }
        let mut grid = Tensor::new(shape.clone(), vec![0.0; shape.iter().product()]);
        for Leaf { polynomial, .. } in &self.leaves {
            let (mut own_axes, mut places) = (Vec::new(), vec![0]);
            for (axis, span) in polynomial.region.iter().enumerate() {
                let inside: Vec<usize> =
                    (0..shape[axis]).filter(|&index| span.contains(axes[axis][index])).collect();
                own_axes.push(inside.iter().map(|&index| axes[axis][index]).collect());
                let stride = grid.stride(axis);
                places = places
                    .iter()
                    .flat_map(|place| inside.iter().map(move |index| place + index * stride))
                    .collect();
            }
            if !places.is_empty() {
                for (place, values) in
                    places.into_iter().zip(polynomial.on_grid(&own_axes).data.chunks(outputs))
                {
                    grid.data[place..place + outputs].copy_from_slice(values);
                }
            }
        }
        grid
    }
}
