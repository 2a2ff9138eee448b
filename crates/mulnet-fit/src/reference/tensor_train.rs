//! A polynomial of many inputs as a product of matrices, each a Chebyshev series in one input.

use mulnet_linalg::{Mat, MatRef, Svd, product, qr};
use mulnet_runtime::network::{Builder, Layer, Row, Value};

use crate::{
    numerics::{chebyshev, tensor::Tensor},
    reference::sparse::append_basis,
};

/// The first matrix has one row, and the last has a column for each output.
#[derive(Clone, Debug)]
pub(crate) struct TensorTrain {
    pub cores: Vec<Core>,
}

#[derive(Clone, Debug)]
pub(crate) struct Core {
    pub input: usize,
    /// By row, degree and column.
    pub coefficients: Tensor,
}

impl Core {
    fn shape(&self) -> [usize; 3] {
        [0, 1, 2].map(|axis| self.coefficients.shape[axis])
    }

    /// The coefficients as a matrix of `rows` rows.
    fn unfolded(tensor: &Tensor, rows: usize) -> MatRef<'_, f64> {
        MatRef::from_row_major_slice(&tensor.data, rows, tensor.data.len() / rows)
    }

    fn folded(&self, matrix: MatRef<f64>, shape: [usize; 3]) -> Self {
        let data = matrix.row_iter().flat_map(|row| row.iter().copied()).collect();
        Self { input: self.input, coefficients: Tensor::new(shape.to_vec(), data) }
    }

    pub fn times(&self, right: MatRef<f64>) -> Self {
        let [rows, length, _] = self.shape();
        let result = product(Self::unfolded(&self.coefficients, rows * length), right);
        self.folded(result.as_ref(), [rows, length, right.ncols()])
    }

    fn after(&self, left: MatRef<f64>) -> Self {
        let [rows, length, columns] = self.shape();
        let result = product(left, Self::unfolded(&self.coefficients, rows));
        self.folded(result.as_ref(), [left.nrows(), length, columns])
    }

    fn get(&self, row: usize, degree: usize, column: usize) -> f64 {
        let [_, length, columns] = self.shape();
        self.coefficients.data[(row * length + degree) * columns + column]
    }

    /// Entry (`row`, `column`) as a sum over `basis`, which starts at T_1.
    fn entry(&self, row: usize, column: usize, basis: &[Value]) -> Row {
        let weights = basis.iter().zip(1..).map(|(&value, k)| (value, self.get(row, k, column)));
        Row {
            weights: weights.filter(|term| term.1 != 0.0).collect(),
            bias: self.get(row, 0, column),
        }
    }

    /// The value of each entry, row by row, or `None` where it is zero.
    fn append_entries(
        &self,
        builder: &mut Builder,
        basis: &[Value],
        form: Form,
    ) -> Vec<Option<Value>> {
        let [rows, _, columns] = self.shape();
        let entry = |index: usize| self.entry(index / columns, index % columns, basis);
        append_rows(builder, (0..rows * columns).map(entry).collect(), form)
    }
}

/// How a train is laid out.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Form {
    /// From left to right, in dense blocks where most weights are in use.
    Fast,
    /// The same, without storing a zero.
    Small,
    /// Neighbouring matrices are multiplied in pairs, for the least depth.
    Shallow,
}

impl TensorTrain {
    /// Merges each constant matrix into its right neighbour.
    pub fn new(cores: Vec<Core>) -> Self {
        let mut merged: Vec<Core> = Vec::new();
        for core in cores {
            let constant = merged.pop_if(|last| last.shape()[1] == 1);
            merged.push(match constant {
                Some(last) => core.after(Core::unfolded(&last.coefficients, last.shape()[0])),
                None => core,
            });
        }
        Self { cores: merged }
    }

    pub fn rank(&self) -> usize {
        self.cores.iter().map(|core| core.shape()[0]).max().unwrap_or(1)
    }

    pub fn size(&self) -> usize {
        self.cores.iter().map(|core| core.coefficients.data.len()).sum()
    }

    pub fn degree(&self) -> usize {
        self.cores.iter().map(|core| core.shape()[1] - 1).max().unwrap_or(0)
    }

    /// The outputs at one point of [-1, 1]^d.
    pub fn values(&self, point: &[f64]) -> Vec<f64> {
        let (mut state, mut basis) = (vec![1.0], Vec::new());
        for core in &self.cores {
            let [_, length, columns] = core.shape();
            basis.clear();
            chebyshev::push_basis(point[core.input], length, &mut basis);
            let weights = state.iter().flat_map(|s| basis.iter().map(move |t| s * t));
            let mut next = vec![0.0; columns];
            for (weight, line) in weights.zip(core.coefficients.data.chunks(columns)) {
                next.iter_mut().zip(line).for_each(|(sum, c)| *sum += weight * c);
            }
            state = next;
        }
        state
    }

    /// All coefficients, with an axis for each of the `inputs` and a last one for the output.
    pub fn expanded(&self, inputs: usize) -> Tensor {
        let (mut shape, mut data) = (vec![1; inputs + 1], vec![1.0]);
        for core in &self.cores {
            let [rows, length, columns] = core.shape();
            let so_far = MatRef::from_row_major_slice(&data, data.len() / rows, rows);
            data = core.after(so_far).coefficients.data;
            (shape[core.input], shape[inputs]) = (length, columns);
        }
        // So far the axes are in the order of the cores.
        let mut series = Tensor::new(shape, vec![0.0; data.len()]);
        let places = series.places(self.cores.iter().map(|core| core.input).chain([inputs]));
        places.into_iter().zip(data).for_each(|(place, c)| series.data[place] = c);
        series
    }

    /// The same polynomial in the gauge of its singular vectors, and for each column of each core,
    /// the RMS change of the outputs when a coefficient in it changes by 1.
    ///
    /// The mean is over the box if `is_uniform`, and otherwise favours its faces as Chebyshev nodes do.
    pub fn canonical(&self, is_uniform: bool) -> Option<(Self, Vec<Vec<f64>>)> {
        let orthonormal = |core: &Core| {
            let matrix = chebyshev::to_orthonormal(core.shape()[1], is_uniform);
            core.coefficients.apply(1, &matrix)
        };
        // `factors[k]` has the same inner products of rows as all that follows core k.
        let outputs = self.cores.last()?.shape()[2];
        let mut factors = vec![Mat::identity(outputs, outputs)];
        for core in self.cores[1..].iter().rev() {
            let whole = orthonormal(&core.times(factors.last()?.as_ref()));
            let triangle = qr(Core::unfolded(&whole, core.shape()[0]).transpose()).1;
            factors.push(triangle.transpose().to_owned());
        }
        let (mut cores, mut weights, mut carry) = (Vec::new(), Vec::new(), Mat::identity(1, 1));
        for (core, factor) in self.cores.iter().zip(factors.iter().rev()) {
            let core = core.after(carry.as_ref());
            if cores.len() + 1 == self.cores.len() {
                cores.push(core);
                weights.push(vec![1.0; outputs]);
                break;
            }
            let lines = core.shape()[0] * core.shape()[1];
            let weighed = core.times(factor.as_ref());
            let svd = Svd::new(Core::unfolded(&orthonormal(&weighed), lines))?;
            let floor = f64::EPSILON * svd.values[0];
            let rank = svd.values.iter().filter(|&&value| value > floor).count();
            if rank == 0 {
                return None;
            }
            let unscaling = Mat::from_fn(svd.v.nrows(), rank, |i, j| svd.v[(i, j)] / svd.values[j]);
            cores.push(weighed.times(unscaling.as_ref()));
            let kept = svd.u.subcols(0, rank).transpose();
            carry = product(kept, Core::unfolded(&orthonormal(&core), lines));
            weights.push(svd.values[..rank].to_vec());
        }
        Some((Self { cores }, weights))
    }

    /// Without the coefficients that matter less than `threshold`, given the `weights` of
    /// [`Self::canonical`], and without the rows, columns and degrees that this leaves unused.
    pub fn pruned(&self, weights: &[Vec<f64>], threshold: f64) -> Self {
        let mut cores = Vec::new();
        let mut columns: Vec<usize> = (0..weights.last().map_or(0, Vec::len)).collect();
        for (core, weights) in self.cores.iter().zip(weights).rev() {
            let kept = |row, degree, column: usize| {
                let c = core.get(row, degree, column);
                if c.abs() * weights[column] > threshold { c } else { 0.0 }
            };
            let is_used = |row, degree| columns.iter().any(|&at| kept(row, degree, at) != 0.0);
            let [rows, length, _] = core.shape();
            let mut rows: Vec<usize> =
                (0..rows).filter(|&row| (0..length).any(|degree| is_used(row, degree))).collect();
            if rows.is_empty() {
                rows.push(0);
            }
            let degree = (0..length).rfind(|&degree| rows.iter().any(|&row| is_used(row, degree)));
            let length = degree.unwrap_or(0) + 1;
            let mut data = Vec::new();
            for (row, degree) in rows.iter().flat_map(|&row| (0..length).map(move |k| (row, k))) {
                data.extend(columns.iter().map(|&column| kept(row, degree, column)));
            }
            let coefficients = Tensor::new(vec![rows.len(), length, columns.len()], data);
            cores.push(Core { input: core.input, coefficients });
            columns = rows;
        }
        cores.reverse();
        Self::new(cores)
    }

    /// Appends layers that read `inputs` in [-1, 1], and returns the outputs.
    pub fn append(&self, builder: &mut Builder, inputs: &[Value], form: Form) -> Vec<Value> {
        let mut matrices: Vec<Matrix> = Vec::new();
        for core in &self.cores {
            let [rows, length, columns] = core.shape();
            let basis = append_basis(builder, inputs[core.input], length - 1);
            let state = matrices.pop_if(|_| form != Form::Shallow);
            let next = match state {
                // Whichever way has fewer values on the way moves less through the cache.
                Some(state) if length <= columns => {
                    Matrix { rows: 1, entries: expand(builder, &state.entries, core, &basis, form) }
                }
                _ => {
                    let own = Matrix { rows, entries: core.append_entries(builder, &basis, form) };
                    state.map_or_else(|| own.clone(), |state| state.times(&own, builder))
                }
            };
            matrices.push(next);
        }
        while matrices.len() > 1 {
            let joined = matrices.chunks(2).map(|pair| match pair {
                [left, right] => left.times(right, builder),
                _ => pair[0].clone(),
            });
            matrices = joined.collect();
        }
        let mut zero = || builder.push(Layer::Sparse { rows: vec![Row::default()] }).start;
        matrices[0].entries.iter().map(|value| value.unwrap_or_else(&mut zero)).collect()
    }
}

/// Values of a network, row by row. `None` is zero.
#[derive(Clone)]
struct Matrix {
    rows: usize,
    entries: Vec<Option<Value>>,
}

impl Matrix {
    fn times(&self, right: &Self, builder: &mut Builder) -> Self {
        let (columns, mut rows) = (right.entries.len() / right.rows, Vec::new());
        let entry = |index: usize| {
            let left = &self.entries[index / columns * right.rows..][..right.rows];
            let right = right.entries.iter().skip(index % columns).step_by(columns);
            let pairs: Vec<_> =
                left.iter().zip(right).filter_map(|(&a, &b)| Some([a?, b?])).collect();
            (!pairs.is_empty()).then(|| {
                rows.push(pairs);
                builder.next() + rows.len() as Value - 1
            })
        };
        let entries = (0..self.rows * columns).map(entry).collect();
        builder.push(Layer::Gate { rows });
        Self { rows: self.rows, entries }
    }
}

/// `state` times `core`, as one affine map of the products of the state with the basis.
fn expand(
    builder: &mut Builder,
    state: &[Option<Value>],
    core: &Core,
    basis: &[Value],
    form: Form,
) -> Vec<Option<Value>> {
    let [_, length, columns] = core.shape();
    let (mut gates, mut rows) = (Vec::new(), vec![Row::default(); columns]);
    for (index, line) in core.coefficients.data.chunks(columns).enumerate() {
        let Some(mut value) = state[index / length].filter(|_| line.iter().any(|&c| c != 0.0))
        else {
            continue;
        };
        if let Some(degree) = (index % length).checked_sub(1) {
            gates.push(vec![[value, basis[degree]]]);
            value = builder.next() + gates.len() as Value - 1;
        }
        for (row, &c) in rows.iter_mut().zip(line).filter(|pair| *pair.1 != 0.0) {
            row.weights.push((value, c));
        }
    }
    builder.push(Layer::Gate { rows: gates });
    append_rows(builder, rows, form)
}

/// One affine layer of the `rows` that are not zero.
fn append_rows(builder: &mut Builder, mut rows: Vec<Row>, form: Form) -> Vec<Option<Value>> {
    let mut next = builder.next()..;
    let values =
        rows.iter().map(|row| if *row == Row::default() { None } else { next.next() }).collect();
    rows.retain(|row| *row != Row::default());
    let mut inputs: Vec<Value> =
        rows.iter().flat_map(|row| &row.weights).map(|term| term.0).collect();
    let used = inputs.len();
    inputs.sort_unstable();
    inputs.dedup();
    // A weight of a dense block takes half the time of a listed one.
    if form != Form::Fast || 2 * used <= inputs.len() * rows.len() {
        builder.push(Layer::Sparse { rows });
        return values;
    }
    let mut weights = vec![0.0; inputs.len() * rows.len()];
    for (line, row) in weights.chunks_mut(inputs.len()).zip(&rows) {
        row.weights.iter().for_each(|&(value, c)| line[inputs.partition_point(|&v| v < value)] = c);
    }
    builder.push(Layer::Dense { inputs, weights, bias: rows.iter().map(|row| row.bias).collect() });
    values
}

#[cfg(test)]
mod tests {
    use mulnet_runtime::{base::random::Random, eval::Evaluator, geometry::region::Span};

    use super::*;
    use crate::chart::change::Change;

    #[test]
    fn every_gauge_and_layout_is_the_same_polynomial() {
        let spans = [Span { low: -1.0, high: 1.0 }; 5];
        for seed in 0..20 {
            let (mut random, mut rows) = (Random::new(seed, 0), 1);
            let mut core = |input: usize| {
                let shape = vec![rows, 1 + random.below(5), 1 + random.below(4)];
                let data = (0..shape.iter().product()).map(|_| random.between(-1.0, 1.0)).collect();
                rows = shape[2];
                Core { input, coefficients: Tensor::new(shape, data) }
            };
            let train = TensorTrain { cores: [3, 0, 4, 1, 2].map(&mut core).to_vec() };
            let point: Vec<f64> = (0..5).map(|_| random.between(-1.0, 1.0)).collect();
            let mut truth = train.expanded(5);
            for core in &train.cores {
                let cosine = |k: usize| (k as f64 * point[core.input].acos()).cos();
                truth =
                    truth.apply(core.input, &(0..core.shape()[1]).map(cosine).collect::<Vec<_>>());
            }
            let (canonical, weights) = train.canonical(seed % 2 == 0).unwrap();
            let pruned = canonical.pruned(&weights, 1e-15);
            for form in [Form::Fast, Form::Small, Form::Shallow] {
                let network = Change::none(&spans, truth.data.len())
                    .network(|builder, inputs| pruned.append(builder, inputs, form));
                network.validate().unwrap();
                let values = Evaluator::new(network, &spans).values(&point, 1);
                for found in [values, train.values(&point)] {
                    assert!(found.iter().zip(&truth.data).all(|(a, b)| (a - b).abs() < 1e-12));
                }
            }
        }
    }
}
