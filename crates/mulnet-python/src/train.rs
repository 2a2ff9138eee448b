//! `mulnet.train`

use std::path::PathBuf;

use mulnet::Train;
use pyo3::prelude::*;

use crate::{
    errors::{Signals, choice},
    fit::call,
    model::Model,
    options::{self, Range},
};

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct Options {
    on: Option<Vec<Range>>,
    kind: String,
    activation: Option<String>,
    blocks: usize,
    width: usize,
    optimizer: String,
    init: Option<String>,
    epochs: usize,
    batch: usize,
    rate: f64,
    points: usize,
    sampling: String,
    inputs: Option<Vec<String>>,
    outputs: Option<Vec<String>>,
    missing: Vec<f64>,
    sheet: Option<String>,
    encoding: Option<String>,
    seed: u64,
    threads: usize,
    losses: Vec<PathBuf>,
    target: Vec<String>,
    /// At most one of the next three is given. With none, the table is `columns`.
    formula: Option<String>,
    caller: Option<Py<PyAny>>,
    table: Option<PathBuf>,
    columns: Vec<(String, Vec<f64>)>,
}

#[pyfunction]
pub(crate) fn train(py: Python<'_>, options: Options) -> PyResult<Model> {
    py.detach(|| {
        let signals = Signals::default();
        let domain = options.on.map(options::domain).transpose()?;
        let mut train = domain
            .map_or_else(Train::default, Train::new)
            .kind(choice(&options.kind)?)
            .blocks(options.blocks)
            .width(options.width)
            .optimizer(choice(&options.optimizer)?)
            .epochs(options.epochs)
            .batch(options.batch)
            .rate(options.rate)
            .points(options.points)
            .sampling(choice(&options.sampling)?)
            .missing(options.missing)
            .seed(options.seed)
            .threads(options.threads)
            .progress(signals.watch());
        if let Some(activation) = &options.activation {
            train = train.activation(choice(activation)?);
        }
        if let Some(init) = &options.init {
            train = train.init(choice(init)?);
        }
        train = options.inputs.into_iter().fold(train, Train::inputs);
        train = options.outputs.into_iter().fold(train, Train::outputs);
        train = options.losses.into_iter().fold(train, Train::losses);
        train = options.sheet.as_deref().into_iter().fold(train, Train::sheet);
        train = options.encoding.as_deref().into_iter().fold(train, Train::encoding);
        let outcome = match (&options.formula, &options.caller, options.table) {
            (Some(formula), ..) => train.run_formula(formula),
            (_, Some(caller), _) => {
                train.run_batches(|batch| Python::attach(|py| call(caller.bind(py), batch)))
            }
            (.., Some(table)) => train.run_table(table, &options.target),
            _ => train.run_columns(&options.columns, &options.target),
        };
        outcome.map(Model::from).map_err(|error| signals.raise(error))
    })
}
