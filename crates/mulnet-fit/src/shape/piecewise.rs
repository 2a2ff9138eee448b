//! A candidate network of pieces, while its polynomials are still Chebyshev series.

use mulnet_runtime::{
    eval::Layout,
    geometry::{
        partition::{Cut, Partition},
        region::Frame,
    },
    model::report::counted,
    network::{Builder, Layer, Pieces, Powers, Value},
};

use super::{cost::Cost, request::Shaped};
use crate::numerics::{chebyshev, tensor::Tensor};

pub(super) struct Piecewise {
    /// Its axes are the inputs in their own order.
    pub partition: Partition,
    /// The input that each entry of a term's powers belongs to.
    pub axes: Vec<usize>,
    pub outputs: usize,
    pub powers: Vec<Powers>,
    /// The coefficients of T_i·T_j·T_k, by cell, then by term, then by output.
    pub coefficients: Vec<f64>,
}

/// How much larger than 1 the terms of T_n can be when it is written in powers. Horner's rule
/// rounds in proportion.
pub(super) fn growth(degree: usize) -> f64 {
    ((1.0 + std::f64::consts::SQRT_2).powi(degree as i32) / 2.0).max(1.0)
}

impl Piecewise {
    pub fn cost(&self, cost: Cost) -> f64 {
        let layout = Layout::new(self.axes.len(), self.outputs, &self.powers);
        cost.of_layout(&layout.with_partition(&self.in_layer_order()), 1.0)
    }

    /// The partition with its axes in the order of a term's powers.
    fn in_layer_order(&self) -> Partition {
        let position = |input: usize| self.axes.iter().position(|&axis| axis == input).unwrap_or(0);
        let renamed = |cut: Cut| Cut { axis: position(cut.axis), ..cut };
        Partition {
            bounds: self.axes.iter().map(|&input| self.partition.bounds[input]).collect(),
            cuts: self.partition.cuts.iter().map(|cut| cut.map(renamed)).collect(),
        }
    }

    pub fn into_shaped(self) -> Shaped {
        let partition = self.in_layer_order();
        let Self { axes, outputs, powers, coefficients, .. } = self;
        let highest =
            |axis: usize| powers.iter().map(|term| usize::from(term[axis])).max().unwrap_or(0);
        let shape: Vec<usize> =
            (0..axes.len()).map(|axis| highest(axis) + 1).chain([outputs]).collect();
        let matrices: Vec<Vec<f64>> =
            shape[..axes.len()].iter().map(|&count| chebyshev::to_powers(count)).collect();
        let place = |term: &Powers| {
            (0..axes.len()).fold(0, |place, axis| place * shape[axis] + usize::from(term[axis]))
                * outputs
        };
        let mut in_powers = Vec::with_capacity(coefficients.len());
        for cell in coefficients.chunks(powers.len() * outputs) {
            let mut tensor = Tensor::new(shape.clone(), vec![0.0; shape.iter().product()]);
            for (term, values) in powers.iter().zip(cell.chunks(outputs)) {
                tensor.data[place(term)..][..outputs].copy_from_slice(values);
            }
            let tensor = matrices
                .iter()
                .enumerate()
                .fold(tensor, |tensor, (axis, matrix)| tensor.apply(axis, matrix));
            for output in 0..outputs {
                // Only an unresolved function near the largest doubles overflows, and it fails its checks.
                let finite = |c: f64| if c.is_finite() { c } else { 0.0 };
                in_powers
                    .extend(powers.iter().map(|term| finite(tensor.data[place(term) + output])));
            }
        }

        let position = |input: usize| axes.iter().position(|&axis| axis == input).unwrap_or(0);
        let degrees: Vec<usize> = (0..axes.len()).map(|input| highest(position(input))).collect();
        let reason = format!(
            "{} of degree {}",
            counted(partition.cell_count(), "piece"),
            describe_degrees(&degrees)
        );
        // Each piece maps the inputs itself, so that narrow pieces keep every digit of them.
        let mut builder = Builder::new(vec![Frame::IDENTITY; axes.len()]);
        let inputs = axes.iter().map(|&input| input as Value).collect();
        let values = builder.push(Layer::Pieces(Pieces {
            inputs,
            outputs,
            partition,
            powers,
            coefficients: in_powers,
        }));
        Shaped { degrees, ..Shaped::new(builder.finish(values), reason) }
    }
}

/// As in "7×5".
pub(super) fn describe_degrees(degrees: &[usize]) -> String {
    degrees.iter().map(usize::to_string).collect::<Vec<_>>().join("×")
}
