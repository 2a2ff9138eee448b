//! Dense arrays of any rank, and linear maps along one axis.

/// Stored row by row: the last axis changes fastest.
#[derive(Clone, Debug, PartialEq)]
pub struct Tensor {
    pub shape: Vec<usize>,
    pub data: Vec<f64>,
}

impl Tensor {
    pub fn new(shape: Vec<usize>, data: Vec<f64>) -> Self {
        debug_assert_eq!(shape.iter().product::<usize>(), data.len());
        Self { shape, data }
    }

    /// The distance in `data` between neighbours along `axis`.
    pub fn stride(&self, axis: usize) -> usize {
        self.shape[axis + 1..].iter().product()
    }

    /// The place in `data` of every entry, in the order that they would have with these `axes`.
    pub fn places(&self, axes: impl IntoIterator<Item = usize>) -> Vec<usize> {
        axes.into_iter().fold(vec![0], |places, axis| {
            let (length, stride) = (self.shape[axis], self.stride(axis));
            places.iter().flat_map(|place| (0..length).map(move |k| place + k * stride)).collect()
        })
    }

    /// Lays the entries out as one row for each index of `axis`, so that work along that axis
    /// runs over long rows. The other axes keep their order within a row.
    pub fn rows_along(&self, axis: usize) -> Vec<f64> {
        swap_blocks(&self.data, self.shape[axis], self.stride(axis))
    }

    /// Undoes [`Self::rows_along`], perhaps with another number of rows.
    pub fn with_rows_along(&self, axis: usize, rows: &[f64]) -> Self {
        let mut shape = self.shape.clone();
        shape[axis] = rows.len() / (self.data.len() / shape[axis]);
        let outer = shape[..axis].iter().product();
        Self::new(shape, swap_blocks(rows, outer, self.stride(axis)))
    }

    /// Multiplies every line along `axis` by `matrix`, which is given row by row.
    pub fn apply(&self, axis: usize, matrix: &[f64]) -> Self {
        let columns = self.shape[axis];
        let width = self.data.len() / columns;
        let rows = self.rows_along(axis);
        let mut product = vec![0.0; matrix.len() / columns * width];
        for (sum, weights) in product.chunks_mut(width).zip(matrix.chunks(columns)) {
            for (row, &weight) in rows.chunks(width).zip(weights) {
                if weight != 0.0 {
                    sum.iter_mut().zip(row).for_each(|(sum, value)| *sum += weight * value);
                }
            }
        }
        self.with_rows_along(axis, &product)
    }

    /// Keeps the first `length` entries along `axis`.
    pub fn truncate(&mut self, axis: usize, length: usize) {
        if length < self.shape[axis] {
            let stride = self.stride(axis);
            let blocks = self.data.chunks(self.shape[axis] * stride);
            self.data = blocks.flat_map(|block| &block[..length * stride]).copied().collect();
            self.shape[axis] = length;
        }
    }

    /// For each index of `axis` and then of the last axis, folds the magnitudes of the entries that
    /// have those indices with `combine`, from 0.
    pub fn profile(&self, axis: usize, combine: impl Fn(f64, f64) -> f64) -> Vec<f64> {
        let (stride, last) = (self.stride(axis), self.shape[self.shape.len() - 1]);
        // Folding whole blocks first keeps the inner loop long.
        let mut folded = vec![0.0; self.shape[axis] * stride];
        for block in self.data.chunks(folded.len()) {
            folded
                .iter_mut()
                .zip(block)
                .for_each(|(total, value)| *total = combine(*total, value.abs()));
        }
        let fold = |run: &[f64], index: usize| {
            run[index..].iter().step_by(last).copied().fold(0.0, &combine)
        };
        folded.chunks(stride).flat_map(|run| (0..last).map(move |index| fold(run, index))).collect()
    }
}

/// Transposes a matrix of `columns` columns whose entries are blocks of `block` numbers.
fn swap_blocks(data: &[f64], columns: usize, block: usize) -> Vec<f64> {
    let mut swapped = Vec::with_capacity(data.len());
    for column in 0..columns {
        if block == 1 {
            swapped.extend(data[column..].iter().step_by(columns));
        } else {
            for row in data.chunks(columns * block) {
                swapped.extend_from_slice(&row[column * block..][..block]);
            }
        }
    }
    swapped
}
