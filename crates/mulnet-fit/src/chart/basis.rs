//! A reduced basis of curves or fields: their mean and their leading principal components.

use mulnet_linalg::{Mat, Svd, product};
use mulnet_runtime::{
    accuracy::precision::Precision,
    base::float::largest,
    eval::Evaluator,
    geometry::region::{Frame, Span},
    network::{Builder, Layer, Value},
};

use crate::numerics::vectors::{add_scaled, dot};

/// A field that needs more is not worth reducing, and its coefficients would take very long to fit.
pub(crate) const MAX_COMPONENTS: usize = 64;

#[derive(Clone)]
pub(crate) struct Basis {
    mean: Vec<f64>,
    /// Unless it is [`Self::cardinal`], they are orthogonal and have a mean square of 1, so that of an error is the sum of the squares
    /// of the errors in its coefficients.
    components: Vec<Vec<f64>>,
}

impl Basis {
    /// Of `curves` with so many `values` each, one after another. It has at least one component.
    pub fn new(curves: &[f64], values: usize) -> Option<Self> {
        let (rows, mut mean) = (curves.len() / values, vec![0.0; values]);
        curves.chunks(values).for_each(|curve| add_scaled(&mut mean, (rows as f64).recip(), curve));
        let scale = largest(curves.iter().copied()).max(f64::MIN_POSITIVE);
        let centred =
            Mat::from_fn(rows, values, |row, at| (curves[row * values + at] - mean[at]) / scale);
        let directions = Svd::new(centred.as_ref())?.v;
        let component = |index: usize| {
            let own = directions.col_as_slice(index);
            // A sign that depends on the curves alone.
            let peak =
                own.iter().copied().max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or(1.0);
            own.iter().map(|entry| entry * (values as f64).sqrt().copysign(peak)).collect()
        };
        Some(Self {
            mean,
            components: (0..directions.ncols().min(MAX_COMPONENTS)).map(component).collect(),
        })
    }

    pub fn len(&self) -> usize {
        self.components.len()
    }

    pub fn truncated(&self, count: usize) -> Self {
        Self {
            mean: self.mean.clone(),
            components: self.components[..count.min(self.len())].into(),
        }
    }

    /// A basis of the same curves whose coefficients are their values at some places, and those places.
    /// Errors in these add up to a few times one of them, and not to as many as there are.
    ///
    /// It is Gauss-Jordan elimination, with exchanges until no entry is much above 1 (Goreinov and others, 2010).
    pub fn cardinal(&self) -> (Self, Vec<usize>) {
        const DOMINANT: f64 = 1.02;
        const SWEEPS: usize = 10;
        let (mut components, mut places) = (self.components.clone(), vec![0; self.len()]);
        for step in 0..SWEEPS * self.len() {
            let (index, own) = (step % self.len(), &components[step % self.len()]);
            let place =
                (0..own.len()).max_by(|&a, &b| own[a].abs().total_cmp(&own[b].abs())).unwrap_or(0);
            if step < self.len() || own[place].abs() > DOMINANT {
                let pivot: Vec<f64> = own.iter().map(|entry| entry / own[place]).collect();
                for other in &mut components {
                    let factor = -other[place];
                    add_scaled(other, factor, &pivot);
                }
                (components[index], places[index]) = (pivot, place);
            }
        }
        (Self { mean: self.mean.clone(), components }, places)
    }

    /// What `coefficients` add to the mean at one `place`.
    pub fn offset_at(&self, coefficients: &[f64], place: usize) -> f64 {
        self.components
            .iter()
            .zip(coefficients)
            .map(|(own, coefficient)| own[place] * coefficient)
            .sum()
    }

    /// The coefficients of `curve`. After each, `rest` sees what those so far leave of it.
    pub fn project(&self, curve: &[f64], mut rest: impl FnMut(usize, &[f64])) -> Vec<f64> {
        let mut left: Vec<f64> =
            curve.iter().zip(&self.mean).map(|(value, mean)| value - mean).collect();
        let coefficient = |(index, component): (usize, &Vec<f64>)| {
            let coefficient = dot(&left, component) / left.len() as f64;
            add_scaled(&mut left, -coefficient, component);
            rest(index, &left);
            coefficient
        };
        self.components.iter().enumerate().map(coefficient).collect()
    }

    /// What all the components leave of `curve`.
    pub fn rest(&self, curve: &[f64]) -> Vec<f64> {
        let mut last = Vec::new();
        self.project(curve, |_, rest| rest.clone_into(&mut last));
        last
    }

    /// The curves of `coefficients`, both one after another.
    pub fn expand(&self, coefficients: &[f64]) -> Vec<f64> {
        let (count, values) = (self.len(), self.mean.len());
        let components = Mat::from_fn(values, count, |at, index| self.components[index][at]);
        let columns = Mat::from_fn(count, coefficients.len() / count, |index, row| {
            coefficients[row * count + index]
        });
        let curves = product(components.as_ref(), columns.as_ref());
        curves
            .col_iter()
            .flat_map(|curve| curve.iter().zip(&self.mean).map(|(a, b)| a + b))
            .collect()
    }

    /// For each value, the most that it is off if each coefficient is off by up to its own of `errors`.
    pub fn spread(&self, errors: &[f64]) -> Vec<f64> {
        let terms = |at: usize| {
            self.components.iter().zip(errors).map(move |(own, error)| own[at].abs() * error)
        };
        (0..self.mean.len()).map(|at| terms(at).sum()).collect()
    }

    /// For each value, a bound on the rounding of [`Self::append`] with coefficients up to `peaks`.
    pub fn rounding(&self, peaks: &[f64], precision: Precision) -> Vec<f64> {
        let share = (self.len() + 2) as f64 * precision.epsilon() / 2.0;
        self.spread(peaks)
            .iter()
            .zip(&self.mean)
            .map(|(sum, mean)| share * (sum + mean.abs()))
            .collect()
    }

    /// Adds the layer from `coefficients` to the values.
    pub fn append(&self, builder: &mut Builder, coefficients: &[Value]) -> Vec<Value> {
        let row = |at: usize| self.components.iter().map(move |component| component[at]);
        let weights = (0..self.mean.len()).flat_map(row).collect();
        builder
            .push(Layer::Dense { inputs: coefficients.into(), weights, bias: self.mean.clone() })
            .collect()
    }

    /// Those that its layer adds to a model.
    pub fn bytes(&self) -> usize {
        let mut builder = Builder::new(vec![Frame::IDENTITY; self.len()]);
        let outputs = self.append(&mut builder, &Vec::from_iter(0..self.len() as Value));
        Evaluator::new(builder.finish(outputs), &vec![Span::ALL; self.len()]).bytes()
    }

    /// What the limits of bytes and levels leave for the coefficients.
    pub fn leaves(
        &self,
        bytes: Option<usize>,
        levels: Option<usize>,
    ) -> (Option<usize>, Option<usize>) {
        (
            bytes.map(|most| most.saturating_sub(self.bytes())),
            levels.map(|most| most.saturating_sub(1)),
        )
    }
}
