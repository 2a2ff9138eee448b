//! The reference for many inputs: one polynomial in changed variables.

use std::f64::consts::FRAC_1_SQRT_2;

use mulnet_runtime::{geometry::region::Span, model::report::counted, network::Network};

pub(crate) use crate::reference::tensor_train::Form;
use crate::{
    chart::change::Change,
    numerics::tensor::Tensor,
    reference::{sparse::SparsePolynomial, tensor_train::TensorTrain},
};

#[derive(Clone, Debug)]
pub(crate) struct Surrogate {
    pub change: Change,
    /// Takes each output of `body` to the changed output. Errors in `body` then weigh alike.
    pub scales: Vec<f64>,
    pub body: Body,
}

#[derive(Clone, Debug)]
pub(crate) enum Body {
    Sparse(SparsePolynomial),
    Train(TensorTrain),
}

impl Surrogate {
    pub fn constant(spans: &[Span], coefficients: Vec<f64>) -> Self {
        let outputs = coefficients.len();
        let body =
            Body::Sparse(SparsePolynomial { terms: vec![Vec::new()], outputs, coefficients });
        Self { change: Change::none(spans, outputs), scales: vec![1.0; outputs], body }
    }

    /// The polynomial that gives the changed outputs themselves.
    pub fn unscaled(&self) -> Body {
        let (mut body, outputs) = (self.body.clone(), self.scales.len());
        let coefficients = match &mut body {
            Body::Sparse(polynomial) => &mut polynomial.coefficients,
            Body::Train(train) => {
                &mut train.cores.last_mut().expect("a train has a core").coefficients.data
            }
        };
        coefficients
            .chunks_mut(outputs)
            .for_each(|row| row.iter_mut().zip(&self.scales).for_each(|(c, scale)| *c *= scale));
        body
    }

    /// `form` applies to a train.
    pub fn network(&self, form: Form) -> Network {
        self.change.network(|builder, inputs| match self.unscaled() {
            Body::Sparse(polynomial) => polynomial.append(builder, inputs),
            Body::Train(train) => train.append(builder, inputs, form),
        })
    }

    /// A function that drops whatever changes `body` by less than its argument.
    pub fn pruner(&self, is_mean: bool) -> impl Fn(f64) -> Self {
        let canonical = match &self.body {
            Body::Train(train) => train.canonical(is_mean),
            Body::Sparse(_) => None,
        };
        move |threshold| {
            let body = match (&canonical, &self.body) {
                (Some((train, weights)), _) => Body::Train(train.pruned(weights, threshold)),
                (None, Body::Sparse(polynomial)) => {
                    // The RMS of a factor is about √½, and its peak is 1.
                    Body::Sparse(
                        polynomial.pruned(if is_mean { FRAC_1_SQRT_2 } else { 1.0 }, threshold),
                    )
                }
                (None, train) => train.clone(),
            };
            Self { change: self.change.clone(), scales: self.scales.clone(), body }
        }
    }

    /// The number of its coefficients.
    pub fn size(&self) -> usize {
        match &self.body {
            Body::Sparse(polynomial) => polynomial.coefficients.len(),
            Body::Train(train) => train.size(),
        }
    }

    /// A train without changes of variable as one Chebyshev series, by input and then output. `None`
    /// for anything else, or if that would be longer than `max_length` along some input.
    pub fn coefficients(&self, max_length: usize) -> Option<Tensor> {
        let Body::Train(train) = self.unscaled() else { return None };
        (train.degree() < max_length).then(|| train.expanded(self.change.inputs.len()))
    }

    /// Such as "a tensor train of rank 3 and degree 8".
    pub fn describe(&self) -> String {
        match &self.body {
            Body::Sparse(polynomial) => {
                format!(
                    "a sparse polynomial of {}",
                    counted(polynomial.used_terms().count(), "term")
                )
            }
            Body::Train(train) => {
                format!("a tensor train of rank {} and degree {}", train.rank(), train.degree())
            }
        }
    }
}
