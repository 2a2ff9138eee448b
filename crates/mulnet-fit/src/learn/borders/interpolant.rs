//! One polynomial through the places of a border, on nested grids.
//!
//! Each place takes a search, and is noisy. A learner would spend hundreds of them on checks and on measuring
//! that noise, but the regions on both sides check a border for nothing: they are sampled right up to it.

use mulnet_runtime::geometry::region::grid_points;

use crate::{
    numerics::{chebyshev, polynomial::Polynomial, tensor::Tensor},
    problem::Budgeted,
    source::Source,
};

const FIRST_NODES: usize = 9;
/// The most along an axis, over one input and over two.
const MAX_NODES: [usize; 2] = [129, 65];
/// A residual that twice the nodes have lowered by less than this is noise, or comes from a corner.
const STALLED: f64 = 8.0;

pub(crate) enum Interpolant {
    /// With its error.
    Found(Polynomial, f64),
    /// It converges too slowly along an axis, most of all near a place.
    Slow { axis: usize, at: f64 },
}

/// Of the one output of `source`, which has one or two inputs. It aims at the first of `errors`, and takes the
/// second if it can do no better.
pub(crate) fn interpolate(source: &mut Source, [aim, enough]: [f64; 2]) -> Budgeted<Interpolant> {
    let region = source.domain().spans().to_vec();
    let (mut counts, most) = (vec![FIRST_NODES; region.len()], MAX_NODES[region.len() - 1]);
    let mut before = vec![f64::INFINITY; region.len()];
    loop {
        let nodes: Vec<Vec<f64>> = region
            .iter()
            .zip(&counts)
            .map(|(&span, &count)| chebyshev::nodes(span, count))
            .collect();
        let points = grid_points(&nodes);
        let values =
            Tensor::new(nodes.iter().map(Vec::len).chain([1]).collect(), source.sample(&points)?);
        let along = |values: Tensor, axis: usize| {
            chebyshev::interpolate(&values, axis, region[axis], &nodes[axis])
        };
        let whole = Polynomial {
            coefficients: (0..region.len()).fold(values.clone(), along),
            region: region.clone(),
        };
        let (mut kept, mut error, mut is_done) = (whole.clone(), 0.0, true);
        for axis in 0..region.len() {
            // The last quarter of the degrees shows what is still missing, and the noise.
            let (mut lower, length) = (whole.clone(), (3 * nodes[axis].len()).div_ceil(4));
            [&mut lower, &mut kept]
                .into_iter()
                .for_each(|own| own.coefficients.truncate(axis, length));
            let residuals = lower
                .on_grid(&nodes)
                .data
                .into_iter()
                .zip(&values.data)
                .map(|(found, value)| (found - value).abs());
            let (worst, residual) = residuals
                .enumerate()
                .max_by(|a, b| a.1.total_cmp(&b.1))
                .expect("a grid has points");
            error += residual;
            let gain = before[axis] / residual;
            let is_last = counts[axis] == most || gain < STALLED && counts[axis] > 2 * FIRST_NODES;
            if residual <= aim || is_last && residual <= enough {
                continue;
            }
            // With geometric decay, each doubling squares the gain.
            let doublings = (most - 1) / (counts[axis] - 1);
            if is_last
                || counts[axis] > 4 * FIRST_NODES
                    && residual / gain.powi(2 * doublings as i32 - 2) > enough
            {
                return Ok(Interpolant::Slow { axis, at: points[worst * region.len() + axis] });
            }
            (counts[axis], before[axis], is_done) = (2 * counts[axis] - 1, residual, false);
        }
        if is_done {
            return Ok(Interpolant::Found(kept, error));
        }
    }
}
