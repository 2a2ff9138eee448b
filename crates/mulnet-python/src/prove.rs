//! `mulnet.Model.prove`

use mulnet::Proof;
use pyo3::prelude::*;

use crate::{errors::Signals, model::Model};

#[pyfunction]
pub(crate) fn prove(
    py: Python<'_>,
    model: &Model,
    max_seconds: Option<f64>,
    threads: usize,
) -> PyResult<Model> {
    py.detach(|| {
        let signals = Signals::default();
        let proof = model.inner.proof().threads(threads).progress(signals.watch());
        let outcome = max_seconds.into_iter().fold(proof, Proof::max_seconds).run();
        signals.finish(outcome).map(Model::from)
    })
}
