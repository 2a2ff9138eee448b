//! What the base class of `mulnet.Model` holds. Its methods are in `methods`.

use pyo3::prelude::*;

/// Moving a point in and out takes about as long as this many multiply-adds.
const WORK_PER_POINT: usize = 25;

#[pyclass(subclass, frozen, module = "mulnet._core")]
pub(crate) struct Model {
    pub inner: mulnet::Model,
    /// The multiply-adds of one value or one derivative, roughly.
    pub work_per_result: usize,
    /// The shape of a Hessian: outputs, inputs and inputs.
    hessian_shape: [usize; 3],
}

impl From<mulnet::Model> for Model {
    fn from(inner: mulnet::Model) -> Self {
        let report = inner.report();
        let work = WORK_PER_POINT + report.parameters / report.pieces.unwrap_or(1).max(1);
        let (outputs, inputs) = (report.outputs.len(), report.inputs.len());
        let hessian_shape = [outputs, inputs, inputs];
        Self { inner, work_per_result: work.div_ceil(outputs), hessian_shape }
    }
}

impl Model {
    /// The axes that derivatives of this `order` add to those of a batch. One output adds none.
    pub fn axes(&self, order: usize) -> &[usize] {
        &self.hessian_shape[usize::from(self.hessian_shape[0] == 1)..1 + order]
    }
}
