//! Few pieces of one input, each as long as its degree allows.

use mulnet_runtime::{
    accuracy::tolerance::in_units,
    base::{
        float::{largest, middle_double, steps_between},
        samples::column,
    },
    geometry::{partition::Partition, region::Span},
};

use super::{
    piecewise::{Piecewise, growth},
    request::Request,
};
use crate::{
    numerics::{chebyshev, polynomial::Polynomial, tensor::Tensor},
    problem::Goal,
};

/// Past this degree, powers lose too many digits to be of use.
const MAX_DEGREE: usize = 26;
/// A larger reference needs so many pieces that their exact borders hardly matter.
const MAX_REFERENCE_TERMS: usize = 6000;
/// The most pieces to try where their number is not set by the registers.
const MAX_PIECES: usize = 200;
/// For speed, more than this are better off with their borders on the lattice.
const FEW_PIECES: usize = 32;
/// A piece this much short of the longest costs no more pieces, as a rule.
const CLOSE_ENOUGH: f64 = 0.02;
/// Down to this share of the guess, a piece that fails is quartered.
const FAR_SHORTER: f64 = 1e-3;
/// Even a sliver of a leaf is tested at this many points.
const LEAST_POINTS: f64 = 5.0;
/// And each half-wave of the error at this many, which may miss its peak by 8%.
const POINTS_PER_DEGREE: f64 = 4.0;
const SEEN_OF_A_PEAK: f64 = 0.92;

pub(super) fn candidates(request: &Request) -> Vec<Piecewise> {
    if request.reference.terms() > MAX_REFERENCE_TERMS * request.reference.outputs() {
        return Vec::new();
    }
    let with_degrees = |degrees: &[usize], mut most: usize| {
        let mut found = Vec::new();
        // From the top, since a degree that needs too many pieces rules out those below it.
        for &degree in degrees.iter().rev() {
            let Some(pieces) = cover(request, degree, most) else { break };
            most = most.min(4 * pieces.partition.cell_count());
            found.push(pieces);
        }
        found
    };
    let pickable = request.cost.target.pickable_cells();
    let mut found = match request.cost.minds_size() {
        true => with_degrees(&[0, 1, 2, 3, 4, 6, 8, 11, 15, 20, MAX_DEGREE], MAX_PIECES),
        false if pickable == 0 => with_degrees(&[1, 3, 5, 7, 11], FEW_PIECES),
        false => Vec::new(),
    };
    if request.cost.goal == Goal::Speed && pickable > 0 {
        // The least degree that fits the registers, and any that were passed on the way to it.
        let (mut low, mut high) = (0, MAX_DEGREE + 1);
        while low < high {
            let degree = (2 * low + high) / 3;
            match cover(request, degree, pickable) {
                Some(pieces) => {
                    high = degree;
                    found.push(pieces);
                }
                None => low = degree + 1,
            }
        }
    }
    found
}

/// Covers the domain from left to right, unless that takes more than `most` pieces.
fn cover(request: &Request, degree: usize, most: usize) -> Option<Piecewise> {
    let whole = request.reference.bounds()[0];
    let (mut borders, mut coefficients, mut rest) = (Vec::new(), Vec::new(), whole);
    let mut guess = whole.width() / most.min(16) as f64;
    loop {
        let piece = longest_piece(request, degree, rest, guess)?;
        let span = piece.region[0];
        coefficients.extend(piece.coefficients.data);
        if span.high == whole.high {
            break;
        }
        if borders.len() + 1 == most {
            return None;
        }
        (rest.low, guess) = (span.high.next_up(), span.width());
        borders.push(rest.low);
    }
    let powers = (0..=degree as u8).map(|power| [power, 0, 0]).collect();
    let partition = Partition::of_intervals(whole, &borders);
    Some(Piecewise {
        partition,
        axes: vec![0],
        outputs: request.reference.outputs(),
        powers,
        coefficients,
    })
}

/// The longest piece at the start of `rest`, to within a few percent.
fn longest_piece(request: &Request, degree: usize, rest: Span, guess: f64) -> Option<Polynomial> {
    let up_to = |high: f64| fit(request, degree, Span { high, ..rest });
    let mut best = up_to(rest.low)?;
    let (mut passing, mut failing) = (rest.low, None);
    let mut end = rest.clamp(rest.low + guess).max(rest.low.next_up()).min(rest.high);
    while passing < rest.high {
        match up_to(end) {
            Some(piece) => (passing, best) = (end, piece),
            None => failing = Some(end),
        }
        let length = passing - rest.low;
        end = match failing {
            None => rest.clamp(passing + length),
            Some(failing)
                if steps_between(passing, failing) <= 1
                    || failing - passing < CLOSE_ENOUGH * length =>
            {
                break;
            }
            // Lengths may differ by many powers of ten, so they are bisected by their exponents.
            Some(failing) if length == 0.0 && failing - rest.low > guess * FAR_SHORTER => {
                rest.low + (failing - rest.low) / 4.0
            }
            Some(failing) => rest.low + middle_double(length, failing - rest.low),
        };
        end = end.max(passing.next_up()).min(failing.map_or(rest.high, f64::next_down));
    }
    // At a kink or a jump, the error leaps. The reference has a border there, and ending exactly on
    // it spares the slivers that would otherwise close the gap.
    let gap = Span { low: passing, high: failing.unwrap_or(passing) };
    let leaves = request.reference.tree.overlapping(&[gap]);
    let ends: Vec<f64> = leaves
        .iter()
        .map(|&leaf| request.reference.leaves[leaf].polynomial.region[0].high)
        .collect();
    let mut ends = &ends[..ends.partition_point(|&end| end < gap.high)];
    while let Some(&end) = ends.get(ends.len() / 2) {
        match up_to(end) {
            Some(piece) => (best, ends) = (piece, &ends[ends.len() / 2 + 1..]),
            None => ends = &ends[..ends.len() / 2],
        }
    }
    Some(best)
}

/// A polynomial of `degree` on `span`, if it stays within the budget.
fn fit(request: &Request, degree: usize, span: Span) -> Option<Polynomial> {
    let (reference, outputs) = (request.reference, request.reference.outputs());
    // A longer interpolant, cut short, is within a few percent of the best polynomial.
    let nodes = chebyshev::nodes(span, (degree + 3).next_power_of_two().max(8) + 1);
    let values = Tensor::new(vec![nodes.len(), outputs], reference.evaluate(&nodes));
    let mut data = chebyshev::interpolate(&values, 0, span, &nodes).data;
    data.resize((degree + 1) * outputs, 0.0);
    let rounding: Vec<f64> = (0..outputs)
        .map(|output| {
            column(&data, output, outputs)
                .enumerate()
                .skip(1)
                .map(|(k, c)| c.abs() * growth(k))
                .sum::<f64>()
                * request.precision.epsilon()
        })
        .collect();
    let piece = Polynomial {
        region: vec![span],
        coefficients: Tensor::new(vec![degree + 1, outputs], data),
    };

    let passes_in = |leaf: usize| {
        let leaf = &reference.leaves[leaf];
        let own = leaf.polynomial.region[0];
        let Some(part) = span.overlap(own) else { return true };
        let waves = |length: usize, of: Span| length as f64 * (part.width() / of.width()).sqrt();
        let count = LEAST_POINTS
            + (POINTS_PER_DEGREE * waves(degree + 2, span))
                .max(2.0 * waves(leaf.polynomial.lengths()[0], own))
                .max(0.0);
        let points = chebyshev::extrema(part, count as usize);
        let (truth, found) = (leaf.polynomial.evaluate(&points), piece.evaluate(&points));
        let excess = truth.iter().zip(found).enumerate().map(|(index, (truth, found))| {
            let output = index % outputs;
            in_units(
                (found - truth).abs() + rounding[output],
                request.budget(leaf, output, truth.abs()),
            )
        });
        largest(excess) <= SEEN_OF_A_PEAK
    };
    reference.tree.overlapping(&[span]).into_iter().all(passes_in).then_some(piece)
}
