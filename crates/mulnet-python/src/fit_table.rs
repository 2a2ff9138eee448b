//! `mulnet.fit_table`

use std::path::PathBuf;

use mulnet::TableFit;
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::{
    errors::{Signals, choice},
    model::Model,
    options::{Range, Tol, domain},
};

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct Options {
    /// In place of the columns.
    path: Option<PathBuf>,
    target: Vec<String>,
    inputs: Option<Vec<String>>,
    on: Option<Vec<Range>>,
    missing: Vec<f64>,
    sheet: Option<String>,
    encoding: Option<String>,
    tol: Option<Tol>,
    choices: Vec<(String, Vec<String>)>,
    measure: String,
    method: Option<String>,
    weights: Option<String>,
    field: bool,
    increasing: Vec<String>,
    decreasing: Vec<String>,
    goal: String,
    smooth: bool,
    precision: String,
    max_levels: Option<usize>,
    max_bytes: Option<usize>,
    processor: Option<String>,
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
            .field(options.field)
            .increasing(options.increasing)
            .decreasing(options.decreasing)
            .goal(choice(&options.goal)?)
            .smooth(options.smooth)
            .precision(choice(&options.precision)?)
            .seed(options.seed)
            .threads(options.threads)
            .progress(signals.watch());
        let (on, method) = (options.on.map(domain), options.method.as_deref().map(choice));
        fit = on.transpose()?.into_iter().fold(fit, TableFit::on);
        fit = method.transpose()?.into_iter().fold(fit, TableFit::method);
        fit = options.weights.into_iter().fold(fit, TableFit::weights);
        fit = options.max_levels.into_iter().fold(fit, TableFit::max_levels);
        fit = options.max_bytes.into_iter().fold(fit, TableFit::max_bytes);
        let processor = options.processor.as_deref().map(choice).transpose()?;
        fit = processor.into_iter().fold(fit, TableFit::processor);
        fit = options.inputs.into_iter().fold(fit, TableFit::inputs);
        fit = match options.tol {
            None => fit,
            Some(Tol::One(tol)) => fit.tol(tol),
            Some(Tol::InOrder(tols)) => fit.tols(tols),
            Some(Tol::ByName(tols)) => fit.tols_by_name(tols),
        };
        fit =
            options.choices.into_iter().fold(fit, |fit, (name, labels)| fit.choice(&name, labels));
        fit = options.sheet.as_deref().into_iter().fold(fit, TableFit::sheet);
        fit = options.encoding.as_deref().into_iter().fold(fit, TableFit::encoding);
        let outcome = match options.path {
            Some(path) => fit.run_table(path, &options.target),
            None => fit.run_columns(&columns, &options.target),
        };
        signals.finish(outcome).map(Model::from)
    })
}
