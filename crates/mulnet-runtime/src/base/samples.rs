//! Points with the values of the function there.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sample {
    pub point: Vec<f64>,
    pub values: Vec<f64>,
}

/// Many samples, stored row by row.
#[derive(Clone, Debug)]
pub struct Samples {
    pub inputs: usize,
    pub outputs: usize,
    pub points: Vec<f64>,
    pub values: Vec<f64>,
}

#[allow(clippy::len_without_is_empty)]
impl Samples {
    pub fn empty(inputs: usize, outputs: usize) -> Self {
        Self { inputs, outputs, points: Vec::new(), values: Vec::new() }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.points.len() / self.inputs
    }

    #[inline]
    pub fn point(&self, index: usize) -> &[f64] {
        &self.points[index * self.inputs..][..self.inputs]
    }

    #[inline]
    pub fn values_at(&self, index: usize) -> &[f64] {
        &self.values[index * self.outputs..][..self.outputs]
    }

    pub fn get(&self, index: usize) -> Sample {
        Sample { point: self.point(index).to_vec(), values: self.values_at(index).to_vec() }
    }

    pub fn extend(&mut self, points: &[f64], values: &[f64]) {
        self.points.extend_from_slice(points);
        self.values.extend_from_slice(values);
    }
}

/// One column of a table that is stored row by row.
#[inline]
pub fn column(rows: &[f64], index: usize, width: usize) -> impl Iterator<Item = f64> + Clone + '_ {
    rows.iter().skip(index).step_by(width).copied()
}
