//! The rows that a regression is fitted to.

use mulnet_linalg::Mat;
use mulnet_runtime::base::float::{largest, rms};

use crate::{
    chart::change::{InputChange, OutputChange},
    numerics::vectors::{dot, multiplied},
};

/// A row's weight under a change holds for errors that are small beside its value. Near zero they are
/// not, so values count as at least this share of their RMS: under a square, and under other changes.
const SQUARE_FLOOR: f64 = 0.2;
const FLOOR: f64 = 0.03;

/// Points of [-1, 1]^d with the values of one output.
#[derive(Clone, Debug)]
pub(crate) struct Observations {
    /// A column for each input.
    pub points: Mat<f64>,
    pub values: Vec<f64>,
    /// Each row's error is multiplied by its weight before it is squared.
    pub weights: Vec<f64>,
}

/// Points that are stored row by row, with a column for each input.
pub(crate) fn by_columns(points: &[f64], inputs: usize) -> Mat<f64> {
    Mat::from_fn(points.len() / inputs, inputs, |row, input| points[row * inputs + input])
}

impl Observations {
    /// Rows of equal weight.
    pub fn new(points: Mat<f64>, values: Vec<f64>) -> Self {
        Self { points, weights: vec![1.0; values.len()], values }
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn inputs(&self) -> usize {
        self.points.ncols()
    }

    /// At most `count` of the rows, from the start.
    pub fn head(&self, count: usize) -> Self {
        let count = count.min(self.len());
        Self {
            points: self.points.subrows(0, count).to_owned(),
            values: self.values[..count].to_vec(),
            weights: self.weights[..count].to_vec(),
        }
    }

    /// From rows in their own units: the changed rows, weighted so that their errors count as before.
    pub fn changed(&self, inputs: &[InputChange], output: OutputChange) -> Self {
        let is_square = matches!(output, OutputChange::Square { .. });
        let floor = if is_square { SQUARE_FLOOR } else { FLOOR } * rms(self.values.iter().copied());
        let rows = self.values.iter().zip(&self.weights);
        Self {
            points: Mat::from_fn(self.len(), self.inputs(), |row, input| {
                inputs[input].apply(self.points[(row, input)])
            }),
            values: self.values.iter().map(|&value| output.apply(value)).collect(),
            weights: rows
                .map(|(value, weight)| weight * output.slope(value.abs().max(floor)).recip())
                .collect(),
        }
    }

    /// With weights under which a logarithm of the values leaves every row as it was.
    pub fn with_relative_errors(mut self) -> Self {
        let floor = FLOOR * rms(self.values.iter().copied());
        self.weights
            .iter_mut()
            .zip(&self.values)
            .for_each(|(weight, y)| *weight /= y.abs().max(floor));
        self
    }

    /// The weighted mean of the values, and their weighted spread, or 1 if they have none.
    pub fn offset_and_scale(&self) -> (f64, f64) {
        let heaviest = largest(self.weights.iter().copied());
        let weights: Vec<f64> = self.weights.iter().map(|weight| weight / heaviest).collect();
        let squares = multiplied(&weights, &weights);
        let offset = dot(&squares, &self.values) / squares.iter().sum::<f64>();
        let deviations = self.values.iter().zip(&weights).map(|(y, weight)| (y - offset) * weight);
        let scale = rms(deviations) / rms(weights.iter().copied());
        (offset, if scale > 0.0 { scale } else { 1.0 })
    }

    /// With values (y − offset)/scale, and weights whose root mean square is 1.
    pub fn standardised(mut self, offset: f64, scale: f64) -> Self {
        let typical = rms(self.weights.iter().copied());
        self.values.iter_mut().for_each(|value| *value = (*value - offset) / scale);
        self.weights.iter_mut().for_each(|weight| *weight /= typical);
        self
    }

    /// The weighted differences of the values from `predictions`.
    pub fn residuals(&self, predictions: &[f64]) -> Vec<f64> {
        let rows = self.values.iter().zip(predictions).zip(&self.weights);
        rows.map(|((value, prediction), weight)| (value - prediction) * weight).collect()
    }
}
