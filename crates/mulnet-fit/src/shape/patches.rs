//! Pieces of one to three inputs: the reference's cells, halved until a given set of terms suffices.
//!
//! Halving a polynomial is exact and dropped Chebyshev coefficients bound the error, so no sampling
//! is involved.

use std::borrow::Cow;

use mulnet_runtime::{
    accuracy::tolerance::in_units,
    base::{error::Result, float::largest, progress::Watch},
    eval::Layout,
    geometry::{
        partition::{Cut, Partition},
        region::{LATTICE_CELLS, Span},
    },
    network::{MAX_PIECE_INPUTS, Powers, row_lanes},
};

use super::{
    piecewise::{Piecewise, growth},
    request::{MAX_COEFFICIENTS, Request},
};
use crate::{
    numerics::polynomial::Polynomial,
    problem::Goal,
    reference::{Cells, Leaf},
};

/// The terms t1^i·t2^j·t3^k with i < `first` and ⌊i⌋ + j + k ≤ `degree`, where ⌊i⌋ is i rounded
/// down to a multiple of `lanes`: powers that share a vector come at no cost.
#[derive(Clone, Copy)]
struct TermSet {
    lanes: usize,
    first: usize,
    degree: usize,
}

impl TermSet {
    fn exact(degree: usize) -> Self {
        Self { lanes: 1, first: degree + 1, degree }
    }

    /// Those that are within `lengths`, ascending.
    fn powers(self, lengths: [usize; MAX_PIECE_INPUTS]) -> Vec<Powers> {
        let mut powers = Vec::new();
        for i in 0..self.first.min(lengths[0]) {
            let left = (self.degree + 1).saturating_sub(i / self.lanes * self.lanes);
            for j in 0..left.min(lengths[1]) {
                powers.extend((0..(left - j).min(lengths[2])).map(|k| [i as u8, j as u8, k as u8]));
            }
        }
        powers
    }
}

/// For each number of inputs. Beyond these, powers lose too many digits, or have too many terms to win.
const MAX_DEGREES: [usize; MAX_PIECE_INPUTS] = [19, 23, 19];

/// The cheapest network of patches, if any costs less than `to_beat`.
pub(super) fn best(
    request: &Request,
    mut to_beat: f64,
    watch: &mut Watch,
) -> Result<Option<Piecewise>> {
    let (cost, inputs, mut best) = (request.cost, request.reference.bounds().len(), None);
    // Each family runs from many terms and few cells to the opposite.
    let mut families: Vec<Vec<TermSet>> = Vec::new();
    if cost.goal == Goal::Size {
        families.push([20, 16, 13, 10, 8, 6, 4, 3, 2, 1].map(TermSet::exact).to_vec());
    } else {
        if to_beat.is_infinite() && request.reference.terms() > MAX_COEFFICIENTS / 20 {
            // So large a reference leaves no time for choice.
            return Ok(roomiest(request));
        }
        // With one input, terms are loaded in pairs.
        let is_tried = |&degree: &usize| degree % 2 == 1 || inputs > 1 && degree < 16;
        let degrees = (1..=MAX_DEGREES[inputs - 1]).rev().filter(is_tried);
        families.push(degrees.map(TermSet::exact).collect());
        // A kernel that reads each point's rows pays for their padding anyway.
        let lanes = row_lanes(inputs);
        let in_rows = |first: usize, degrees: std::ops::RangeInclusive<usize>| {
            degrees.rev().map(|degree| TermSet { lanes, first, degree }).collect()
        };
        if inputs > 1 {
            families.extend([in_rows(2 * lanes, lanes..=9), in_rows(lanes, 1..=6)]);
        }
    }
    for family in families {
        // A family only gains cells, so those of the last layout rule some later ones out unseen.
        let (mut cells, mut last) = (1, Vec::new());
        for terms in family {
            watch.tick()?;
            let bisection = Bisection::new(request, terms);
            if std::mem::replace(&mut last, bisection.powers.clone()) == bisection.powers {
                continue;
            }
            let layout = Layout::new(inputs, request.reference.outputs(), &bisection.powers);
            let is_promising =
                |cells| cost.of_layout(&layout.with_cells(cells), AFTER_TRIMMING) <= to_beat;
            let most = last_passing(is_promising);
            if most < cells {
                continue;
            }
            let Some(pieces) = bisection.build(most) else {
                cells = cells.max(most.min(MAX_COEFFICIENTS / layout.parameters()));
                continue;
            };
            cells = pieces.partition.cell_count();
            let own = pieces.cost(cost);
            if own < to_beat {
                (to_beat, best) = (own, Some(pieces));
            }
        }
    }
    Ok(best)
}

/// The most cells that pass, given that fewer pass too.
fn last_passing(passes: impl Fn(usize) -> bool) -> usize {
    let (mut passing, mut failing) = (0, MAX_COEFFICIENTS + 1);
    while failing - passing > 1 {
        let middle = passing.midpoint(failing);
        *(if passes(middle) { &mut passing } else { &mut failing }) = middle;
    }
    passing
}

/// Where to halve `span`. Near its middle, the coarsest line of the lattice is best, since the evaluator
/// finds the cells between such lines in the smallest table.
fn border(span: Span, whole: Span) -> f64 {
    let position = |t: f64| whole.lattice_position(LATTICE_CELLS, span.point(t));
    let (first, last) = (position(-0.4).ceil() as usize, position(0.4) as usize);
    if first == 0 || first >= last {
        return span.middle(whole);
    }
    let spared = ((first - 1) ^ last).ilog2();
    let border = whole.lattice_border(LATTICE_CELLS, last >> spared << spared);
    if span.low < border && border <= span.high { border } else { span.middle(whole) }
}

/// The layout that stays below the limit of size for longest.
pub(super) fn roomiest(request: &Request) -> Option<Piecewise> {
    // Kinks are cheapest at a low degree, and waves at a high one.
    let length = |leaf: &Leaf| leaf.polynomial.lengths().iter().copied().max().unwrap_or(1);
    let mean_length =
        request.reference.leaves.iter().map(length).sum::<usize>() / request.reference.leaves.len();
    let degree =
        if mean_length > 16 { [19, 15, 11][request.reference.bounds().len() - 1] } else { 7 };
    Bisection::new(request, TermSet::exact(degree)).build(usize::MAX)
}

/// Dropping negligible degrees keeps the tensors small. It may take this share of what is left of the
/// budget at each halving.
const SHORTENING: f64 = 0.01;
/// Each halving gains a factor of two at least, so more than this means that the budget is zero.
const MAX_HALVINGS: usize = 120;
/// Trimming seldom leaves less than this share of the cost.
const AFTER_TRIMMING: f64 = 0.7;

struct Bisection<'a> {
    request: &'a Request<'a>,
    /// The input of each entry of a term's powers, highest degree first, as the first is cheapest.
    axes: Vec<usize>,
    powers: Vec<Powers>,
    /// How much each term's coefficient adds to the rounding error.
    rounding: Vec<f64>,
}

/// The cells made so far.
#[derive(Default)]
struct Accepted {
    cuts: Vec<Option<Cut>>,
    coefficients: Vec<f64>,
    /// The unused budget, by cell and output.
    slack: Vec<f64>,
}

impl<'a> Bisection<'a> {
    fn new(request: &'a Request, terms: TermSet) -> Self {
        let reference = request.reference;
        let mut axes: Vec<usize> = (0..reference.bounds().len()).collect();
        axes.sort_by_key(|&axis| std::cmp::Reverse(total_length(reference, axis)));
        let longest =
            |axis: usize| reference.leaves.iter().map(|leaf| leaf.polynomial.lengths()[axis]).max();
        let powers = terms.powers(std::array::from_fn(|entry| {
            axes.get(entry).and_then(|&axis| longest(axis)).unwrap_or(1)
        }));
        let rounding = |term: &Powers| {
            request.precision.epsilon()
                * term.iter().map(|&power| growth(power.into())).product::<f64>()
        };
        // The constant rounds no worse than the function's own value does.
        let rounding = std::iter::once(0.0).chain(powers[1..].iter().map(rounding)).collect();
        Self { request, axes, powers, rounding }
    }

    /// Gives up as soon as it needs more than `most` cells.
    fn build(&self, most: usize) -> Option<Piecewise> {
        let reference = self.request.reference;
        let outputs = reference.outputs();
        let (mut cells, mut leaves) = (Accepted::default(), reference.leaves.iter());
        for cut in &reference.partition.cuts {
            if cut.is_some() {
                cells.cuts.push(*cut);
                continue;
            }
            let leaf = leaves.next()?;
            let mut open = vec![(Cow::Borrowed(&leaf.polynomial), vec![0.0; outputs], 0)];
            while let Some((polynomial, spent, depth)) = open.pop() {
                let count = cells.slack.len() / outputs + 1 + open.len() + leaves.len();
                if count * outputs * self.powers.len() > MAX_COEFFICIENTS
                    || depth > MAX_HALVINGS
                    || count > most
                {
                    return None;
                }
                let floors =
                    if self.request.is_relative { polynomial.floors() } else { vec![0.0; outputs] };
                let left: Vec<f64> = (0..outputs)
                    .map(|o| self.request.budget(leaf, o, floors[o]) - spent[o])
                    .collect();
                let Some(axis) = self.accept(&polynomial, &left, &mut cells) else { continue };
                let cut =
                    Cut { axis, at: border(polynomial.region[axis], reference.bounds()[axis]) };
                cells.cuts.push(Some(cut));
                for side in polynomial.region[axis].split(cut.at).into_iter().rev() {
                    let mut half = polynomial.restricted(axis, side);
                    let dropped = half
                        .shorten(&left.iter().map(|left| SHORTENING * left).collect::<Vec<_>>());
                    open.push((
                        Cow::Owned(half),
                        spent.iter().zip(dropped).map(|(a, b)| a + b).collect(),
                        depth + 1,
                    ));
                }
            }
        }
        let (powers, coefficients) = self.trim(cells.coefficients, cells.slack);
        let partition = Partition { bounds: reference.bounds().to_vec(), cuts: cells.cuts };
        Some(Piecewise { partition, axes: self.axes.clone(), outputs, powers, coefficients })
    }

    /// Adds `polynomial` as a cell if the terms suffice. Otherwise, returns the axis to halve.
    fn accept(&self, polynomial: &Polynomial, left: &[f64], cells: &mut Accepted) -> Option<usize> {
        let (tensor, outputs) = (&polynomial.coefficients, left.len());
        let strides: Vec<usize> = self.axes.iter().map(|&axis| tensor.stride(axis)).collect();
        let place = |term: &Powers| {
            let mut entries = self.axes.iter().zip(term).zip(&strides);
            entries.try_fold(0, |place, ((&axis, &power), stride)| {
                (usize::from(power) < tensor.shape[axis])
                    .then_some(place + usize::from(power) * stride)
            })
        };
        // What each coefficient adds to the error: all of itself if dropped, its rounding if kept.
        let mut errors = tensor.clone();
        let start = cells.coefficients.len();
        for (term, rounding) in self.powers.iter().zip(&self.rounding) {
            match place(term) {
                Some(place) => {
                    cells.coefficients.extend_from_slice(&tensor.data[place..place + outputs]);
                    errors.data[place..place + outputs]
                        .iter_mut()
                        .for_each(|error| *error *= rounding);
                }
                None => cells.coefficients.extend(std::iter::repeat_n(0.0, outputs)),
            }
        }
        let by_axis = |axis| errors.profile(axis, |sum, size| sum + size);
        let total = |sums: &[f64], output: usize, shrink: f64| {
            sums.chunks(outputs).rev().fold(0.0, |total, sums| total * shrink + sums[output])
        };
        let sums = by_axis(0);
        let slack: Vec<f64> =
            (0..outputs).map(|output| left[output] - total(&sums, output, 1.0)).collect();
        if slack.iter().all(|&slack| slack >= 0.0) {
            cells.cuts.push(None);
            cells.slack.extend(slack);
            return None;
        }
        cells.coefficients.truncate(start);
        // Halving an axis divides the coefficients of degree k along it by about 2^k.
        let after_halving = |axis: usize| {
            let sums = by_axis(axis);
            (
                axis,
                largest(
                    (0..outputs).map(|output| in_units(total(&sums, output, 0.5), left[output])),
                ),
            )
        };
        let divisible = (0..self.axes.len()).filter(|&axis| polynomial.region[axis].width() > 0.0);
        Some(
            divisible
                .map(after_halving)
                .min_by(|a, b| a.1.total_cmp(&b.1))
                .map_or(0, |best| best.0),
        )
    }

    /// Drops the terms that every cell can spare, from the highest degree down.
    fn trim(&self, coefficients: Vec<f64>, mut slack: Vec<f64>) -> (Vec<Powers>, Vec<f64>) {
        let (outputs, count) = (self.request.reference.outputs(), self.powers.len());
        let size = |term: usize, at: usize| {
            coefficients[(at / outputs * count + term) * outputs + at % outputs].abs()
        };
        let mut order: Vec<(f64, usize)> = (1..count)
            .map(|term| {
                (
                    largest(
                        slack
                            .iter()
                            .enumerate()
                            .map(|(at, &slack)| in_units(size(term, at), slack)),
                    ),
                    term,
                )
            })
            .filter(|&(ratio, _)| ratio <= 1.0)
            .collect();
        order.sort_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(&a.1)));
        let mut is_kept = vec![true; count];
        loop {
            let before = order.len();
            order.retain(|&(_, term)| {
                let divides_another = (0..MAX_PIECE_INPUTS).any(|axis| {
                    let mut multiple = self.powers[term];
                    multiple[axis] += 1;
                    self.powers.binary_search(&multiple).is_ok_and(|other| is_kept[other])
                });
                if !divides_another
                    && slack.iter().enumerate().all(|(at, &slack)| size(term, at) <= slack)
                {
                    slack.iter_mut().enumerate().for_each(|(at, slack)| *slack -= size(term, at));
                    is_kept[term] = false;
                }
                divides_another
            });
            if order.len() == before {
                break;
            }
        }
        let kept_terms =
            coefficients.chunks(outputs).zip(is_kept.iter().cycle()).filter(|term| *term.1);
        let powers =
            self.powers.iter().zip(&is_kept).filter(|term| *term.1).map(|term| *term.0).collect();
        (powers, kept_terms.flat_map(|term| term.0).copied().collect())
    }
}

fn total_length(reference: &Cells, axis: usize) -> usize {
    reference.leaves.iter().map(|leaf| leaf.polynomial.lengths()[axis]).sum()
}
