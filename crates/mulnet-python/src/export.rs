//! `mulnet.Model.export`

use std::path::PathBuf;

use mulnet::Export;
use pyo3::prelude::*;

use crate::{
    errors::{choice, raise},
    model::Model,
};

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct Options {
    to: Option<String>,
    name: Option<String>,
    gradient: bool,
    hessian: bool,
    outside: Option<String>,
}

#[pyfunction]
pub(crate) fn export(
    py: Python<'_>,
    model: &Model,
    path: PathBuf,
    options: Options,
) -> PyResult<()> {
    let mut export = model.inner.exporter().gradient(options.gradient).hessian(options.hessian);
    export = options.name.into_iter().fold(export, Export::name);
    let outside = options.outside.as_deref().map(choice).transpose()?;
    export = outside.into_iter().fold(export, Export::outside);
    export = options.to.as_deref().map(choice).transpose()?.into_iter().fold(export, Export::to);
    py.detach(|| export.write(path)).map_err(raise)
}
