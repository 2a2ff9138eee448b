//! Comparing a finished network with its reference, which is free and so can be dense.

use mulnet_runtime::{
    accuracy::tolerance::Measure,
    base::{
        error::{Error, Result},
        float::worse,
        progress::Watch,
    },
    eval::Evaluator,
    geometry::region::{Span, grid_points},
};

use super::climb::{Climber, climb, highest_apart};
use crate::{
    chart::{Axis, Chart},
    numerics::chebyshev,
    reference::{Cells, Leaf},
};

/// Grid points for each degree along an axis, by the number of inputs.
const OVERSAMPLING: [f64; 3] = [8.0, 4.0, 2.0];
/// The same for a fine search along one input.
const FINE_OVERSAMPLING: f64 = 48.0;
/// Beyond this many points in all, the grids are thinned.
const MAX_POINTS: f64 = 4e6;
/// The same for multiply-adds in a network without pieces.
const MAX_WORK: f64 = 4e10;
const CLIMBERS: usize = 24;

/// How far one output of the network is from the reference.
pub(super) struct Farthest {
    /// In the units of the measure.
    pub error: f64,
    pub absolute: f64,
    /// The tops of the highest hills of the error, highest first.
    pub peaks: Vec<Vec<f64>>,
}

/// Lays a grid, borders included, on every overlap of a piece of the network with a leaf of the
/// reference, then climbs from the worst points. `degrees` are those of the network.
pub(super) fn distances(
    (evaluator, degrees): (&Evaluator, &[usize]),
    (reference, chart): (&Cells, &Chart),
    measure: Measure,
    is_fine: bool,
    watch: &mut Watch,
) -> Result<Vec<Farthest>> {
    let (inputs, outputs) = (degrees.len(), reference.outputs());
    let mut overlaps = Vec::new();
    for cell in cells(evaluator, reference.bounds()) {
        for own in reference.tree.overlapping(&cell).into_iter().map(|leaf| &reference.leaves[leaf])
        {
            let leaf = &own.polynomial;
            let axis_of = |axis: usize| {
                let part = cell[axis].overlap(leaf.region[axis]).unwrap_or(cell[axis]);
                // Waves crowd at the ends, so a short part may hold the square root of its share of them.
                let waves =
                    |length: usize, of: Span| length as f64 * (part.width() / of.width()).sqrt();
                (
                    part,
                    waves(degrees[axis] + 1, cell[axis])
                        .max(waves(leaf.lengths()[axis], leaf.region[axis]))
                        .max(1.0),
                )
            };
            overlaps.push((own, (0..inputs).map(axis_of).collect::<Vec<_>>()));
        }
    }
    let waves: f64 = overlaps
        .iter()
        .map(|(_, axes)| axes.iter().map(|axis| axis.1 + 0.5).product::<f64>())
        .sum();
    let network = evaluator.network();
    let most = if network.pieces().is_some() {
        MAX_POINTS
    } else {
        MAX_POINTS.min(MAX_WORK / network.parameters() as f64)
    };
    let wanted = if is_fine { FINE_OVERSAMPLING } else { OVERSAMPLING[inputs - 1] };
    let oversampling = wanted.min((most / waves).powf(1.0 / inputs as f64));

    let height = |leaf: &Leaf, output: usize, found: &[f64], expected: &[f64]| {
        measure.error(reference.size_in(leaf, output), found[output], expected, output)
    };
    let (mut starts, mut absolute) = (vec![Vec::new(); outputs], vec![0.0; outputs]);
    for (leaf, axes) in overlaps {
        watch.tick()?;
        let places = |(&(span, waves), axis): (&(Span, f64), &Axis)| {
            let mut places = chebyshev::extrema(span, (oversampling * waves) as usize + 2);
            axis.snap_all(&mut places, span);
            places
        };
        let grid: Vec<Vec<f64>> = axes.iter().zip(&chart.axes).map(places).collect();
        let points = grid_points(&grid);
        if points.is_empty() {
            continue;
        }
        let (found, expected) = (evaluator.values(&points, 1), leaf.polynomial.on_grid(&grid).data);
        let mut worst = vec![(0.0, 0); outputs];
        for (index, (found, expected)) in
            found.chunks(outputs).zip(expected.chunks(outputs)).enumerate()
        {
            for output in 0..outputs {
                absolute[output] =
                    worse(absolute[output], (found[output] - expected[output]).abs());
                let height = height(leaf, output, found, expected);
                if height > worst[output].0 {
                    worst[output] = (height, index);
                }
            }
        }
        let steps: Vec<f64> =
            axes.iter().zip(&grid).map(|(axis, grid)| axis.0.width() / grid.len() as f64).collect();
        for (starts, (height, index)) in starts.iter_mut().zip(worst) {
            starts.push(Climber {
                point: points[index * inputs..][..inputs].to_vec(),
                height,
                steps: steps.clone(),
            });
        }
    }

    let mut distances = Vec::new();
    for (output, starts) in starts.into_iter().enumerate() {
        let mut climbers = highest_apart(starts, CLIMBERS);
        climb::<Error>(&mut climbers, reference.bounds(), (8, 30), |points| {
            let points = &chart.snap(points);
            let (found, expected) = (evaluator.values(points, 1), reference.evaluate(points));
            let pairs = found.chunks(outputs).zip(expected.chunks(outputs));
            let leaves =
                points.chunks(inputs).map(|point| &reference.leaves[reference.tree.cell_of(point)]);
            Ok(pairs
                .zip(leaves)
                .map(|((found, expected), leaf)| height(leaf, output, found, expected))
                .collect())
        })?;
        climbers.sort_by(|a, b| b.height.total_cmp(&a.height));
        let error = climbers.first().map_or(0.0, |highest| highest.height);
        distances.push(Farthest {
            error,
            absolute: absolute[output],
            peaks: climbers.into_iter().map(|top| top.point).collect(),
        });
    }
    Ok(distances)
}

/// The boxes of the network's pieces, with their axes in the order of the inputs.
fn cells(evaluator: &Evaluator, bounds: &[Span]) -> Vec<Vec<Span>> {
    let Some(pieces) = evaluator.network().pieces() else { return vec![bounds.to_vec()] };
    let reorder = |cell: Vec<Span>| {
        let mut region = bounds.to_vec();
        pieces.inputs.iter().zip(cell).for_each(|(&input, span)| region[input as usize] = span);
        region
    };
    pieces.partition.cells().into_iter().map(reorder).collect()
}
