//! A tensor-product Chebyshev series on a box, with any number of outputs.

use mulnet_runtime::{base::samples::column, geometry::region::Span};

use crate::numerics::{chebyshev, tensor::Tensor};

#[derive(Clone, Debug)]
pub struct Polynomial {
    pub region: Vec<Span>,
    /// One axis for each input, then one for the output.
    pub coefficients: Tensor,
}

impl Polynomial {
    pub fn outputs(&self) -> usize {
        self.coefficients.shape[self.region.len()]
    }

    /// The number of coefficients along each input.
    pub fn lengths(&self) -> &[usize] {
        &self.coefficients.shape[..self.region.len()]
    }

    /// Half the mean distance between its nodes along each input: a step that sees between them.
    pub fn half_spacing(&self) -> Vec<f64> {
        self.region
            .iter()
            .zip(self.lengths())
            .map(|(span, &length)| span.width() / (2 * length + 4) as f64)
            .collect()
    }

    /// The outputs at `points`, both row by row.
    pub fn evaluate(&self, points: &[f64]) -> Vec<f64> {
        let frames: Vec<_> = self.region.iter().map(|span| span.frame()).collect();
        if frames.len() == 1 && self.outputs() == 1 {
            let mapped: Vec<f64> = points.iter().map(|&x| frames[0].apply(x)).collect();
            return chebyshev::evaluate(&self.coefficients.data, &mapped);
        }
        let mut values = Vec::with_capacity(points.len() / frames.len() * self.outputs());
        let (mut basis, mut current, mut next) = (Vec::new(), Vec::new(), Vec::new());
        for point in points.chunks(frames.len()) {
            for (axis, (frame, &x)) in frames.iter().zip(point).enumerate() {
                basis.clear();
                chebyshev::push_basis(frame.apply(x), self.lengths()[axis], &mut basis);
                sum_rows(
                    if axis == 0 { &self.coefficients.data } else { &current },
                    &basis,
                    &mut next,
                );
                std::mem::swap(&mut current, &mut next);
            }
            values.extend_from_slice(&current);
        }
        values
    }

    /// The outputs at every combination of the coordinates in `axes`. It is far cheaper than
    /// [`Self::evaluate`] on those points.
    pub fn on_grid(&self, axes: &[Vec<f64>]) -> Tensor {
        if let [points] = axes {
            return Tensor::new(vec![points.len(), self.outputs()], self.evaluate(points));
        }
        let mut tensor = self.coefficients.clone();
        for (axis, coordinates) in axes.iter().enumerate() {
            let (frame, mut matrix) = (self.region[axis].frame(), Vec::new());
            coordinates.iter().for_each(|&x| {
                chebyshev::push_basis(frame.apply(x), self.lengths()[axis], &mut matrix)
            });
            tensor = tensor.apply(axis, &matrix);
        }
        tensor
    }

    /// The same polynomial, as a series on the `part` of its box along `axis`.
    pub fn restricted(&self, axis: usize, part: Span) -> Self {
        let matrix = chebyshev::restriction(self.region[axis], part, self.lengths()[axis]);
        let mut region = self.region.clone();
        region[axis] = part;
        Self { region, coefficients: self.coefficients.apply(axis, &matrix) }
    }

    /// Drops the highest degrees along each axis, changing no output by more than its `budget`.
    /// Returns a bound on each change.
    pub fn shorten(&mut self, budget: &[f64]) -> Vec<f64> {
        let (axes, outputs) = (self.region.len(), budget.len());
        let mut spent = vec![0.0; outputs];
        for axis in 0..axes {
            let sums = self.coefficients.profile(axis, |sum, size| sum + size);
            let share = (axis + 1) as f64 / axes as f64;
            let mut length = self.lengths()[axis];
            for sums in sums.chunks(outputs).skip(1).rev() {
                if !(0..outputs)
                    .all(|output| spent[output] + sums[output] <= share * budget[output])
                {
                    break;
                }
                spent.iter_mut().zip(sums).for_each(|(spent, sum)| *spent += sum);
                length -= 1;
            }
            self.coefficients.truncate(axis, length);
        }
        spent
    }

    /// For each output, a number that its magnitude never falls below on the box; it may be negative.
    pub fn floors(&self) -> Vec<f64> {
        let outputs = self.outputs();
        let (constants, rest) = self.coefficients.data.split_at(outputs);
        let swing = |output| column(rest, output, outputs).map(f64::abs).sum::<f64>();
        (0..outputs).map(|output| constants[output].abs() - swing(output)).collect()
    }
}

/// Sets `sum` to the rows of `matrix`, each times its weight.
fn sum_rows(matrix: &[f64], weights: &[f64], sum: &mut Vec<f64>) {
    let width = matrix.len() / weights.len();
    sum.clear();
    sum.resize(width, 0.0);
    // The small terms go first, to round less, and four at a time, to pass over `sum` less often.
    let mut groups = matrix.rchunks_exact(4 * width);
    for (rows, w) in groups.by_ref().zip(weights.rchunks_exact(4)) {
        let [a, b, c, d] = [0, 1, 2, 3].map(|row| &rows[row * width..][..width]);
        for (index, sum) in sum[..width].iter_mut().enumerate() {
            *sum += (w[3] * d[index] + w[2] * c[index]) + (w[1] * b[index] + w[0] * a[index]);
        }
    }
    for (row, weight) in groups.remainder().chunks(width).zip(weights).rev() {
        sum.iter_mut().zip(row).for_each(|(sum, value)| *sum += weight * value);
    }
}
