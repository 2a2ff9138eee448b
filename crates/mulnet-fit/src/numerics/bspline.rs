//! B-splines on one axis. A spline whose coefficients ascend never falls, since its slope is a spline of their
//! differences, and B-splines are not negative.

use mulnet_runtime::geometry::region::Span;

use super::{tensor::Tensor, vectors::add_scaled};

#[derive(Clone)]
pub(crate) struct BSplines {
    pub degree: usize,
    /// The ends of the intervals.
    pub breaks: Vec<f64>,
}

impl BSplines {
    pub fn intervals(&self) -> usize {
        self.breaks.len() - 1
    }

    pub fn count(&self) -> usize {
        self.intervals() + self.degree
    }

    pub fn span(&self, interval: usize) -> Span {
        Span { low: self.breaks[interval], high: self.breaks[interval + 1] }
    }

    /// The first and the last break count `degree` + 1 times.
    fn knot(&self, index: usize) -> f64 {
        self.breaks[index.saturating_sub(self.degree).min(self.intervals())]
    }

    pub fn interval_of(&self, x: f64) -> usize {
        self.breaks[1..self.intervals()].partition_point(|&border| border <= x)
    }

    /// The B-splines from number `interval` on that are not zero there, as coefficients of the powers of its
    /// own variable in [-1, 1]. It is the recurrence of Cox and de Boor.
    pub fn polynomials(&self, interval: usize) -> Vec<Vec<f64>> {
        let span = self.span(interval);
        let (last, half) = (interval + self.degree, span.width() / 2.0);
        let mut lower = vec![vec![1.0]];
        for degree in 1..=self.degree {
            let mut higher = vec![vec![0.0; degree + 1]; degree + 1];
            for (place, own) in lower.iter().enumerate() {
                let first = last + 1 - degree + place;
                let (from, to) = (self.knot(first), self.knot(first + degree));
                let (offset, slope) =
                    (((span.low - from) + half) / (to - from), half / (to - from));
                for (target, offset, slope) in
                    [(place + 1, offset, slope), (place, 1.0 - offset, -slope)]
                {
                    add_scaled(&mut higher[target], offset, own);
                    add_scaled(&mut higher[target][1..], slope, own);
                }
            }
            lower = higher;
        }
        lower
    }

    /// For each of `points`: the first B-spline that is not zero there, and the values of those that are not.
    fn rows(&self, points: &[f64]) -> Vec<(usize, Vec<f64>)> {
        let row = |&x: &f64| {
            let interval = self.interval_of(x);
            let t = self.span(interval).frame().apply(x);
            let value = |powers: &Vec<f64>| powers.iter().rev().fold(0.0, |sum, c| sum * t + c);
            (interval, self.polynomials(interval).iter().map(value).collect())
        };
        points.iter().map(row).collect()
    }

    /// Greville's points, one for each B-spline, at which interpolation is well conditioned.
    pub fn sites(&self) -> Vec<f64> {
        let site = |index: usize| {
            let (first, last) = (self.knot(index + 1), self.knot(index + self.degree));
            let offsets: f64 = (1..=self.degree)
                .map(|k| (self.knot(index + k) - first) / self.degree as f64)
                .sum();
            (first + offsets).min(last)
        };
        (0..self.count()).map(site).collect()
    }

    /// From the values at the [`Self::sites`] along `axis` to coefficients. The matrix is banded and totally
    /// positive, so elimination needs no pivots.
    pub fn interpolate(&self, values: &Tensor, axis: usize) -> Tensor {
        let (mut matrix, mut data) = (self.rows(&self.sites()), values.rows_along(axis));
        let (count, width) = (self.count(), data.len() / self.count());
        let entry = |(first, row): &(usize, Vec<f64>), column: usize| {
            column.checked_sub(*first).and_then(|at| row.get(at)).copied().unwrap_or(0.0)
        };
        for pivot in 0..count {
            let (above, below) = matrix.split_at_mut(pivot + 1);
            let (own, (done, rest)) = (&above[pivot], data.split_at_mut((pivot + 1) * width));
            for (row, target) in
                below.iter_mut().zip(rest.chunks_mut(width)).take_while(|(row, _)| row.0 <= pivot)
            {
                let factor = -entry(row, pivot) / entry(own, pivot);
                let first = row.0;
                row.1.iter_mut().zip(first..).for_each(|(value, column)| {
                    *value += factor * entry(own, column) * f64::from(column >= pivot)
                });
                add_scaled(target, factor, &done[pivot * width..]);
            }
        }
        for pivot in (0..count).rev() {
            let (done, later) = data.split_at_mut((pivot + 1) * width);
            let own = &mut done[pivot * width..];
            for (column, known) in (pivot + 1..).zip(later.chunks(width)).take(self.degree) {
                add_scaled(own, -entry(&matrix[pivot], column), known);
            }
            own.iter_mut().for_each(|value| *value /= entry(&matrix[pivot], pivot));
        }
        values.with_rows_along(axis, &data)
    }

    /// Each of `rows` is a first coefficient along `axis`, the weights from there on, and whether they sum to 1
    /// and not to 0. Summing differences keeps a level stretch exactly level.
    fn combine(coefficients: &Tensor, axis: usize, rows: &[(usize, Vec<f64>, bool)]) -> Tensor {
        let (data, width) =
            (coefficients.rows_along(axis), coefficients.data.len() / coefficients.shape[axis]);
        let mut results = vec![0.0; rows.len() * width];
        for (sum, (first, weights, is_mean)) in results.chunks_mut(width).zip(rows) {
            let base = &data[first * width..][..width];
            for (weight, own) in weights.iter().zip(data[first * width..].chunks(width)).skip(1) {
                sum.iter_mut()
                    .zip(own.iter().zip(base))
                    .for_each(|(sum, (own, base))| *sum += weight * (own - base));
            }
            add_scaled(sum, f64::from(*is_mean), base);
        }
        coefficients.with_rows_along(axis, &results)
    }

    /// From coefficients along `axis` to the values at `points`.
    pub fn evaluate(&self, coefficients: &Tensor, axis: usize, points: &[f64]) -> Tensor {
        Self::combine(
            coefficients,
            axis,
            &Vec::from_iter(
                self.rows(points).into_iter().map(|(first, weights)| (first, weights, true)),
            ),
        )
    }

    /// From coefficients along `axis` to those of the powers in each interval.
    pub fn to_powers(&self, coefficients: &Tensor, axis: usize) -> Tensor {
        let of_interval = |interval: usize| {
            let polynomials = self.polynomials(interval);
            (0..=self.degree).map(move |power| {
                (interval, polynomials.iter().map(|own| own[power]).collect(), power == 0)
            })
        };
        Self::combine(
            coefficients,
            axis,
            &Vec::from_iter((0..self.intervals()).flat_map(of_interval)),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_polynomial_of_its_degree_is_reproduced_on_uneven_breaks() {
        for degree in 1..=7 {
            let splines = BSplines { degree, breaks: vec![1.0, 1.01, 1.02, 1.5, 1.75, 3.0] };
            let truth = |x: &f64| (x - 1.3).powi(degree as i32);
            let values =
                Tensor::new(vec![splines.count()], splines.sites().iter().map(truth).collect());
            let points = [1.0, 1.015, 1.5, 2.2, 3.0];
            let found = splines.evaluate(&splines.interpolate(&values, 0), 0, &points);
            assert!(
                found.data.iter().zip(&points).all(|(found, x)| (found - truth(x)).abs() < 1e-11),
                "{degree}"
            );
        }
    }
}
