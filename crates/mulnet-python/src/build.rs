//! `mulnet.build`

use std::path::PathBuf;

use mulnet::build::{self as constructions, Build};
use pyo3::{exceptions::PyValueError, prelude::*};

use crate::{
    errors::{Signals, choice},
    model::Model,
    options::{self, Range},
};

/// Each construction sets only the keys that it has.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct Options {
    construction: String,
    /// A formula or a spectrum.
    #[pyo3(default)]
    formula: String,
    /// Coefficients, or the rows of a table.
    #[pyo3(default)]
    numbers: Vec<f64>,
    #[pyo3(default)]
    on: Vec<Range>,
    #[pyo3(default)]
    dim: usize,
    #[pyo3(default)]
    band: f64,
    #[pyo3(default)]
    order: usize,
    #[pyo3(default)]
    table: Option<PathBuf>,
    #[pyo3(default)]
    columns: Vec<String>,
    #[pyo3(default)]
    target: Option<String>,
    #[pyo3(default)]
    sheet: Option<String>,
    #[pyo3(default)]
    encoding: Option<String>,
    #[pyo3(default)]
    units: Option<String>,
    #[pyo3(default)]
    wiring: Option<String>,
    #[pyo3(default)]
    terms: Option<usize>,
    #[pyo3(default)]
    refine: Option<String>,
    #[pyo3(default)]
    basis: Option<String>,
    #[pyo3(default)]
    ellipse: Option<f64>,
    #[pyo3(default)]
    bound: Option<f64>,
    #[pyo3(default)]
    phase: Option<String>,
    #[pyo3(default)]
    kernel: Option<String>,
    tol: Option<f64>,
    measure: String,
    seed: u64,
    threads: usize,
}

#[pyfunction]
pub(crate) fn build(py: Python<'_>, options: Options) -> PyResult<Model> {
    py.detach(|| {
        let signals = Signals::default();
        let Options { formula, numbers, dim, .. } = options;
        let domain = || options::domain(options.on);
        let mut build = match (options.construction.as_str(), options.table) {
            ("polynomial", _) => constructions::polynomial(numbers, domain()?),
            ("analytic", _) => constructions::analytic(&formula, domain()?),
            ("bandlimited", _) => constructions::bandlimited(&formula, dim, options.band),
            ("sobolev", _) => constructions::sobolev(&formula, dim, options.order),
            ("barron", _) => constructions::barron(&formula, dim),
            ("shannon", Some(table)) => constructions::shannon(table),
            ("shannon", None) => constructions::shannon_rows(options.columns, numbers),
            ("universal", _) => constructions::universal(&formula, domain()?),
            (other, _) => return Err(PyValueError::new_err(format!("no construction `{other}`"))),
        };
        build = options.sheet.as_deref().into_iter().fold(build, Build::sheet);
        build = options.encoding.as_deref().into_iter().fold(build, Build::encoding);
        build =
            options.units.as_deref().map(choice).transpose()?.into_iter().fold(build, Build::units);
        build = options
            .wiring
            .as_deref()
            .map(choice)
            .transpose()?
            .into_iter()
            .fold(build, Build::wiring);
        build = options
            .refine
            .as_deref()
            .map(choice)
            .transpose()?
            .into_iter()
            .fold(build, Build::refine);
        build =
            options.basis.as_deref().map(choice).transpose()?.into_iter().fold(build, Build::basis);
        build = options.tol.into_iter().fold(build, Build::tol);
        build = options.terms.into_iter().fold(build, Build::terms);
        build = options.ellipse.into_iter().fold(build, Build::ellipse);
        build = options.bound.into_iter().fold(build, Build::bound);
        build = options.phase.as_deref().into_iter().fold(build, Build::phase);
        build = options.kernel.as_deref().into_iter().fold(build, Build::kernel);
        build = options.target.as_deref().into_iter().fold(build, Build::target);
        let outcome = build
            .measure(choice(&options.measure)?)
            .seed(options.seed)
            .threads(options.threads)
            .progress(signals.watch())
            .run();
        signals.finish(outcome).map(Model::from)
    })
}
