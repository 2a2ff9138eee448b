//! Chebyshev series on [-1, 1]. Coefficients always run from T_0 upwards.

use std::f64::consts::PI;

use mulnet_runtime::geometry::region::Span;

use crate::numerics::tensor::Tensor;

pub const UNIT: Span = Span { low: -1.0, high: 1.0 };

/// Node `index` of the nested sequence -1, 1, 0, ±√½, …
///
/// The first 2^k + 1 nodes are the extrema of T_(2^k). Between those sizes, nodes come in an order
/// that keeps every stretch evenly filled, so that a grid can grow by a quarter at a time.
fn nested_node(index: usize) -> f64 {
    if index < 2 {
        return [-1.0, 1.0][index];
    }
    // Node 2k-1 has half the angle of node k, and node 2k lies opposite it on the circle.
    let (mut turn, mut weight, mut rest) = (0.0, 1.0, index);
    while rest > 2 {
        turn += if rest.is_multiple_of(2) { weight } else { 0.0 };
        (weight, rest) = (weight / 2.0, rest.div_ceil(2));
    }
    turn += weight / 2.0;
    // The sine form is exactly symmetric, and exactly 0 in the middle.
    (PI * (0.5 - f64::min(turn, 2.0 - turn))).sin()
}

/// The first `count` nested nodes of `span`, less any that round to an earlier one.
pub fn nodes(span: Span, count: usize) -> Vec<f64> {
    let frame = span.frame();
    let mut seen = std::collections::HashSet::with_capacity(count);
    (0..count)
        .map(|index| span.point(nested_node(index)))
        .filter(|&x| seen.insert(frame.apply(x).to_bits()))
        .collect()
}

/// The `count` extrema of T_(count-1) on `span`, ascending, both ends included.
pub fn extrema(span: Span, count: usize) -> Vec<f64> {
    let last = count.max(2) - 1;
    (0..=last).map(|k| span.point((PI * (k as f64 / last as f64 - 0.5)).sin())).collect()
}

/// Turns values at the [`nodes`] of `span` into coefficients along one axis.
///
/// This goes through Newton's form, not a cosine transform, so that it holds for any number of
/// nodes and for the nodes as they were rounded, which matters on a domain like [1e9, 1e9+1].
pub fn interpolate(values: &Tensor, axis: usize, span: Span, nodes: &[f64]) -> Tensor {
    let frame = span.frame();
    let t: Vec<f64> = nodes.iter().map(|&x| frame.apply(x)).collect();
    let (count, mut rows) = (t.len(), values.rows_along(axis));
    let width = rows.len() / count;

    // Divided differences in the basis Π 2(t - t_j), which stays near 1 in size.
    for k in 0..count - 1 {
        let (done, rest) = rows.split_at_mut((k + 1) * width);
        let pivot = &done[k * width..];
        if let [pivot] = pivot {
            // A single line, which is worth a loop that can be vectorised.
            rest.iter_mut()
                .zip(&t[k + 1..])
                .for_each(|(value, node)| *value = (*value - pivot) * (0.5 / (node - t[k])));
            continue;
        }
        for (row, node) in rest.chunks_exact_mut(width).zip(&t[k + 1..]) {
            let weight = 0.5 / (node - t[k]);
            row.iter_mut().zip(pivot).for_each(|(value, pivot)| *value = (*value - pivot) * weight);
        }
    }

    // Horner's rule on series, by 2t·T_j = T_(j+1) + T_|j-1|.
    let mut series = vec![0.0; (count + 1) * width];
    let mut next = series.clone();
    for k in (0..count).rev() {
        let (used, shift) = ((count - k) * width, 2.0 * t[k]);
        for j in 0..width {
            next[j] = series[width + j] - shift * series[j] + rows[k * width + j];
        }
        let neighbours =
            series[..used - width].iter().zip(&series[width..]).zip(&series[2 * width..]);
        for (slot, ((below, same), above)) in next[width..].iter_mut().zip(neighbours) {
            *slot = below + above - shift * same;
        }
        for j in 0..width {
            next[width + j] += series[j];
        }
        std::mem::swap(&mut series, &mut next);
    }
    values.with_rows_along(axis, &series[..count * width])
}

/// [`interpolate`] for one function of one input.
pub fn coefficients(values: Vec<f64>, span: Span, nodes: &[f64]) -> Vec<f64> {
    interpolate(&Tensor::new(vec![nodes.len()], values), 0, span, nodes).data
}

/// Drops the highest coefficients while their magnitudes sum to at most `budget`. Returns that sum.
pub fn chop(coefficients: &mut Vec<f64>, budget: f64) -> f64 {
    let mut dropped = 0.0;
    while let [_, .., last] = coefficients[..]
        && dropped + last.abs() <= budget
    {
        dropped += last.abs();
        coefficients.pop();
    }
    dropped
}

/// Appends T_0(t) to T_(count-1)(t).
pub fn push_basis(t: f64, count: usize, basis: &mut Vec<f64>) {
    let (mut previous, mut current) = (t, 1.0);
    basis.extend((0..count).map(|_| {
        (previous, current) = (current, 2.0 * t * current - previous);
        previous
    }));
}

/// The series at each of `points`, by Clenshaw's recurrence.
pub fn evaluate(coefficients: &[f64], points: &[f64]) -> Vec<f64> {
    // Independent points hide the latency of the recurrence.
    const GROUP: usize = 8;
    let mut values = Vec::with_capacity(points.len());
    for group in points.chunks(GROUP) {
        let (mut t, mut b1, mut b2) = ([0.0; GROUP], [0.0; GROUP], [0.0; GROUP]);
        t[..group.len()].copy_from_slice(group);
        for &c in coefficients[1..].iter().rev() {
            for i in 0..GROUP {
                (b1[i], b2[i]) = (c - b2[i] + 2.0 * t[i] * b1[i], b1[i]);
            }
        }
        values.extend((0..group.len()).map(|i| coefficients[0] - b2[i] + t[i] * b1[i]));
    }
    values
}

/// The matrix that takes `count` coefficients on `whole` to those of the same polynomial on `part`.
pub fn restriction(whole: Span, part: Span, count: usize) -> Vec<f64> {
    let (outer, inner) = (whole.frame(), part.frame());
    let shift = outer.apply(inner.centre);
    let slope = if inner.scale == 0.0 { 0.0 } else { outer.scale / inner.scale };
    recurrence_matrix(count, |series, j| {
        let below = [0.0, 2.0, 1.0][j.min(2)] * series[j.saturating_sub(1)];
        shift * series[j] + slope * (below + series[j + 1]) / 2.0
    })
}

/// The matrix that takes `count` coefficients to those of 1, t, t², …
pub fn to_powers(count: usize) -> Vec<f64> {
    recurrence_matrix(count, |powers, j| if j == 0 { 0.0 } else { powers[j - 1] })
}

/// The matrix that takes `count` coefficients to those in a basis that is orthonormal: under the
/// uniform measure if `is_uniform`, which makes it Legendre's, and otherwise under Chebyshev's.
pub fn to_orthonormal(count: usize, is_uniform: bool) -> Vec<f64> {
    // t·p_j = b(j+1)·p_(j+1) + b(j)·p_(j-1)
    let b = |j: usize| match j {
        0 => 0.0,
        _ if is_uniform => j as f64 / ((4 * j * j - 1) as f64).sqrt(),
        1 => 0.5f64.sqrt(),
        _ => 0.5,
    };
    recurrence_matrix(count, |p, j| b(j) * p[j.saturating_sub(1)] + b(j + 1) * p[j + 1])
}

/// Column k holds T_k in another basis, where `times_t(p, j)` is coefficient j of t·p.
fn recurrence_matrix(count: usize, times_t: impl Fn(&[f64], usize) -> f64) -> Vec<f64> {
    let mut matrix = vec![0.0; count * count];
    let (mut previous, mut current) = (vec![0.0; count + 2], vec![0.0; count + 2]);
    current[0] = 1.0;
    for k in 0..count {
        (0..=k).for_each(|j| matrix[j * count + k] = current[j]);
        let factor = if k == 0 { 1.0 } else { 2.0 };
        (0..=k + 1).for_each(|j| previous[j] = factor * times_t(&current, j) - previous[j]);
        std::mem::swap(&mut previous, &mut current);
    }
    matrix
}

#[cfg(test)]
mod tests {
    use super::*;

    fn series_of(span: Span, count: usize, f: impl Fn(f64) -> f64) -> Tensor {
        let x = nodes(span, count);
        interpolate(&Tensor::new(vec![x.len()], x.iter().map(|&x| f(x)).collect()), 0, span, &x)
    }

    #[test]
    fn full_levels_of_nodes_are_the_extrema() {
        let mut nested = nodes(UNIT, 33);
        nested.sort_by(f64::total_cmp);
        assert_eq!(nested, extrema(UNIT, 33));
    }

    #[test]
    fn coefficients_match_the_generating_function() {
        // (1 - r·t) / (1 - 2r·t + r²) = Σ r^k T_k(t)
        for count in [41, 49, 57, 65, 1025] {
            let series = series_of(UNIT, count, |t| (1.0 - 0.3 * t) / (1.09 - 0.6 * t));
            for (k, c) in series.data.iter().enumerate() {
                assert!((c - 0.3f64.powi(k as i32)).abs() < 1e-15, "{count} nodes, T_{k}: {c}");
            }
        }
    }

    #[test]
    fn rounded_nodes_cost_no_accuracy() {
        let span = Span { low: 1e9, high: 1e9 + 1.0 };
        let series = series_of(span, 17, |x| (x - 1e9).sin());
        assert!((evaluate(&series.data, &[0.5])[0] - 0.75f64.sin()).abs() < 1e-15);
    }

    #[test]
    fn restriction_and_derivative_agree_with_the_exponential() {
        let part = Span { low: 0.25, high: 0.75 };
        let series = series_of(UNIT, 21, f64::exp).apply(0, &restriction(UNIT, part, 21));
        assert!((evaluate(&series.data, &[0.5])[0] - 0.625f64.exp()).abs() < 2e-15);
        let slope = evaluate(&mulnet_runtime::network::series_derivative(&series.data), &[0.5])[0];
        assert!((4.0 * slope - 0.625f64.exp()).abs() < 1e-13);
    }

    #[test]
    fn t4_in_powers() {
        let t4 = Tensor::new(vec![5], vec![0.0, 0.0, 0.0, 0.0, 1.0]);
        assert_eq!(t4.apply(0, &to_powers(5)).data, [1.0, 0.0, -8.0, 0.0, 8.0]);
    }
}
