//! One polynomial of the least total degree, which makes a pure network of the least depth.

use mulnet_runtime::{
    accuracy::tolerance::in_units,
    base::{error::Result, float::largest, progress::Watch, samples::column},
    geometry::region::{Frame, Span},
    network::{Builder, Value, factor_levels},
};

use super::{
    levels,
    remez::{Abscissa, Approximand, Minimax},
    request::{Request, Shaped},
    single,
};
use crate::{
    numerics::{chebyshev, polynomial::Polynomial},
    problem::Stop,
    reference::sparse::{SparsePolynomial, Term},
};

/// Twelve levels. An exchange then takes a quarter of a second, and a search some dozens of them.
const MAX_DEGREE: usize = 4095;
/// Of a reference with more terms than this, Remez's grid takes only a part of the leaves.
const MAX_FEATURES: usize = 50_000;
/// The reference is symmetric only to within its own error, so symmetry may cost this share of the
/// budget.
const ASYMMETRY: f64 = 0.05;
/// The same as a share of the error of a polynomial that misses.
const ASYMMETRY_OF_A_MISS: f64 = 1e-3;
/// Even a polynomial that misses can spare this share of its error for terms that symmetry rules
/// out.
const ALWAYS_SPARE: f64 = 0.01;

/// The highest total degree that `max_levels` allow on `bounds`, if they set a limit.
fn affordable_degree(bounds: &[Span], max_levels: Option<usize>) -> Option<usize> {
    let mapping = bounds.iter().map(|span| factor_levels(span.frame().scale)).max().unwrap_or(0);
    // A line takes one level on any bounds, since its factors can take in those of the map.
    max_levels.map(|levels| (1 << levels.saturating_sub(mapping).clamp(levels.min(1), 30)) - 1)
}

pub(super) fn shape(request: &Request, watch: &mut Watch) -> Result<Shaped> {
    let bounds = request.reference.bounds();
    let affordable = affordable_degree(bounds, request.max_levels);
    let most = affordable.unwrap_or(MAX_DEGREE).min(MAX_DEGREE);
    let (mut polynomial, shortfall) = match bounds.len() {
        1 => minimax(request, most, watch)?,
        _ => truncated(request, most, watch)?,
    };
    let degree = polynomial.used_terms().map(levels::degree).max().unwrap_or(0);
    let mut degrees = vec![0; bounds.len()];
    for &(input, k) in polynomial.used_terms().flatten() {
        degrees[input] = k.max(degrees[input]);
    }
    let stop = shortfall.map(|highest| match request.max_levels {
        Some(levels) if Some(highest) == affordable => Stop::Levels(levels, affordable),
        _ => Stop::OnePolynomial(highest.to_string(), "the goal `depth`"),
    });
    let reason = match bounds.len() {
        1 => format!("the minimax polynomial of degree {degree}"),
        _ => format!("one polynomial of total degree {degree}"),
    };
    let mut frames: Vec<Frame> = bounds.iter().map(|span| span.frame()).collect();
    if degree == 1 {
        absorb_scales(&mut polynomial, &mut frames);
    }
    let mut builder = Builder::new(frames);
    let inputs: Vec<Value> = (0..bounds.len() as Value).collect();
    let outputs = polynomial.append_in_fewest_levels(&mut builder, &inputs);
    Ok(Shaped { degrees, stop, ..Shaped::new(builder.finish(outputs), reason) })
}

/// Moves the scales of the map into the coefficients of a line, which saves a level.
fn absorb_scales(line: &mut SparsePolynomial, frames: &mut [Frame]) {
    for (term, row) in line.terms.iter().zip(line.coefficients.chunks_mut(line.outputs)) {
        if let [(input, 1)] = term[..] {
            let scale = std::mem::replace(&mut frames[input].scale, 1.0);
            row.iter_mut().for_each(|c| *c = (*c * scale).clamp(f64::MIN, f64::MAX));
        }
    }
}

/// The least degree up to `most` that `passes`, which must hold for all higher ones too.
fn least_degree(
    most: usize,
    mut passes: impl FnMut(usize) -> Result<bool>,
) -> Result<Option<usize>> {
    // These are the degrees where a level is used up.
    let (mut low, mut high) = (0, 0);
    while !passes(high)? {
        if high == most {
            return Ok(None);
        }
        (low, high) = (high + 1, (2 * high + 1).min(most));
    }
    while low < high {
        let middle = low.midpoint(high);
        if passes(middle)? { high = middle } else { low = middle + 1 }
    }
    Ok(Some(high))
}

/// Returns the polynomial, and the highest degree tried if that was not enough.
fn minimax(
    request: &Request,
    most: usize,
    watch: &mut Watch,
) -> Result<(SparsePolynomial, Option<usize>)> {
    let (reference, outputs) = (request.reference, request.reference.outputs());
    let (span, stride) = (reference.bounds()[0], 1 + reference.terms() / outputs / MAX_FEATURES);
    let features: Vec<f64> = (reference.leaves.iter().step_by(stride).map(|leaf| &leaf.polynomial))
        .flat_map(|leaf| chebyshev::extrema(leaf.region[0], 2 * leaf.lengths()[0] + 1))
        .map(|x| span.frame().apply(x).clamp(-1.0, 1.0))
        .collect();
    let (mut all, mut shortfall) = (Vec::new(), None);
    for output in 0..outputs {
        // Values are taken in units of the peak, so that no sum of them overflows.
        let peak = reference.sizes[output].peak.max(f64::MIN_POSITIVE);
        let unit = allowance(request, output);
        let sample = |points: &[f64]| {
            let values =
                reference.evaluate(&points.iter().map(|&t| span.point(t)).collect::<Vec<_>>());
            let site = |(&t, value): (&f64, f64)| Abscissa {
                t,
                value: value / peak,
                unit: (unit(value) / peak).max(f64::EPSILON),
            };
            points.iter().zip(column(&values, output, outputs)).map(site).collect()
        };
        let target = Approximand { sample: &sample, features: sample(&features) };
        let passes = |degree| Ok(target.minimax(degree, Some(1.0), watch)?.error <= 1.0);
        let degree = least_degree(most, passes)?;
        shortfall = shortfall.or(degree.is_none().then_some(most));
        let best = target.minimax(degree.unwrap_or(most), None, watch)?;
        let slack = if degree.is_some() {
            (1.0 - best.error).clamp(0.0, ASYMMETRY)
        } else {
            ASYMMETRY_OF_A_MISS * best.error
        };
        let Minimax { coefficients, .. } = target.symmetrised(best, slack);
        all.push(coefficients.into_iter().map(|c| c * peak).collect::<Vec<_>>());
    }
    let length = all.iter().map(Vec::len).max().unwrap_or(1);
    let of_degree = |k: usize| all.iter().map(move |series| series.get(k).copied().unwrap_or(0.0));
    let polynomial = SparsePolynomial {
        terms: (0..length).map(|k| Term::from_iter((k > 0).then_some((0, k)))).collect(),
        outputs,
        coefficients: (0..length)
            .flat_map(of_degree)
            .map(|c| c.clamp(f64::MIN, f64::MAX))
            .collect(),
    };
    Ok((polynomial, shortfall))
}

/// The error that the network may add to `output`, given the function's value. Unlike the budgets of
/// the leaves, it does not jump at their borders.
fn allowance(request: &Request, output: usize) -> impl Fn(f64) -> f64 {
    let (least, leaves) = (request.least_budget(output), request.reference.leaves.iter());
    let rate = leaves.map(|leaf| request.budget(leaf, output, 0.0) / leaf.floor[output].max(0.0));
    let rate = Some(rate.fold(f64::INFINITY, f64::min)).filter(|rate| rate.is_finite());
    let rate = rate.filter(|_| request.is_relative).unwrap_or(0.0);
    move |value| least.max(rate * value.abs())
}

/// Cuts the Chebyshev series of several inputs off at a total degree. Returns what [`minimax`] does.
fn truncated(
    request: &Request,
    most: usize,
    watch: &mut Watch,
) -> Result<(SparsePolynomial, Option<usize>)> {
    let (reference, outputs) = (request.reference, request.reference.outputs());
    let (whole, _) = single::interpolant(request, watch)?;
    let terms = terms_of(&whole);
    let allowances: Vec<_> = (0..outputs).map(|output| allowance(request, output)).collect();
    let ratios = |polynomial: &Polynomial| {
        let weigh = |output: usize, error, truth| in_units(error, allowances[output](truth));
        single::distance(polynomial, reference, weigh)
    };
    let up_to = |degree: usize| {
        let mut cut = whole.clone();
        let rows = terms.iter().zip(cut.coefficients.data.chunks_mut(outputs));
        rows.filter(|(term, _)| levels::degree(term) > degree).for_each(|(_, row)| row.fill(0.0));
        cut
    };
    let most = most.min(terms.last().map_or(0, levels::degree));
    let passes = |degree| watch.tick().map(|()| largest(ratios(&up_to(degree))) <= 1.0);
    let degree = least_degree(most, passes)?;
    let mut polynomial = up_to(degree.unwrap_or(most));
    for (output, ratio) in ratios(&polynomial).into_iter().enumerate() {
        let spare = (1.0 - ratio).max(ALWAYS_SPARE * ratio) * request.least_budget(output);
        single::prune(&mut polynomial, output, spare);
    }
    let coefficients = polynomial.coefficients.data;
    Ok((SparsePolynomial { terms, outputs, coefficients }, degree.is_none().then_some(most)))
}

/// The term of each row of the coefficients.
fn terms_of(polynomial: &Polynomial) -> Vec<Term> {
    let mut terms = vec![Term::new()];
    for (input, &length) in polynomial.lengths().iter().enumerate() {
        let raised = |term: Term| {
            (0..length)
                .map(move |k| term.iter().copied().chain((k > 0).then_some((input, k))).collect())
        };
        terms = terms.into_iter().flat_map(raised).collect();
    }
    terms
}
