//! `mulnet.fit_table`

use std::path::PathBuf;

use mulnet::{Domain, TableFit};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::{
    errors::{Signals, choice, raise},
    model::Model,
};

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct Options {
    /// In place of the columns.
    path: Option<PathBuf>,
    target: Vec<String>,
    inputs: Option<Vec<String>>,
    on: Option<Vec<(String, f64, f64)>>,
    missing: Vec<f64>,
    sheet: Option<String>,
    encoding: Option<String>,
    tol: Option<f64>,
    measure: String,
    method: Option<String>,
    seed: u64,
    threads: usize,
}

#[pyfunction]
pub(crate) fn fit_table(
    py: Python<'_>,
    columns: Vec<(String, PyReadonlyArray1<f64>)>,
    options: Options,
) -> PyResult<Model> {
    let columns: Vec<(String, Vec<f64>)> =
        columns.into_iter().map(|(name, cells)| (name, cells.as_array().to_vec())).collect();
    py.detach(|| {
        let signals = Signals::default();
        let mut fit = TableFit::new()
            .missing(options.missing)
            .measure(choice(&options.measure)?)
            .seed(options.seed)
            .threads(options.threads)
            .progress(signals.watch());
        let (on, method) = (options.on.map(Domain::new), options.method.as_deref().map(choice));
        fit = on.transpose().map_err(raise)?.into_iter().fold(fit, TableFit::on);
        fit = method.transpose()?.into_iter().fold(fit, TableFit::method);
        fit = options.inputs.into_iter().fold(fit, TableFit::inputs);
        fit = options.tol.into_iter().fold(fit, TableFit::tol);
        fit = options.sheet.as_deref().into_iter().fold(fit, TableFit::sheet);
        fit = options.encoding.as_deref().into_iter().fold(fit, TableFit::encoding);
        let outcome = match options.path {
            Some(path) => fit.run_table(path, &options.target),
            None => fit.run_columns(&columns, &options.target),
        };
        signals.finish(outcome).map(Model::from)
    })
}
