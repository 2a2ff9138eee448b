//! `mulnet.Model.invert`

use mulnet::Inverse;
use pyo3::prelude::*;

use crate::{
    errors::{Signals, choice},
    model::Model,
};

#[pyfunction]
pub(crate) fn invert(
    py: Python<'_>,
    model: &Model,
    input: &str,
    tol: Option<f64>,
    measure: Option<&str>,
    threads: usize,
) -> PyResult<Model> {
    py.detach(|| {
        let signals = Signals::default();
        let mut inverse = model.inner.inverse().threads(threads).progress(signals.watch());
        inverse = measure.map(choice).transpose()?.into_iter().fold(inverse, Inverse::measure);
        let outcome = tol.into_iter().fold(inverse, Inverse::tol).run(input);
        signals.finish(outcome).map(Model::from)
    })
}
