//! The native part of the Python package. Whatever reads better in Python is in python/mulnet.

mod arrays;
mod build;
mod errors;
mod export;
mod fit;
mod fit_table;
mod host;
mod invert;
mod methods;
mod model;
mod options;
mod points;
mod prove;
mod results;
mod train;
mod ufunc;

use std::ffi::OsString;

use pyo3::prelude::*;

/// Runs the `mulnet` command and returns its exit status.
#[pyfunction]
fn run_command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| mulnet_cli::run(arguments))
}

#[pyfunction]
fn instruction_set() -> &'static str {
    mulnet::instruction_set()
}

#[pyfunction]
fn constant(formula: &str) -> PyResult<f64> {
    mulnet::constant(formula).map_err(errors::raise)
}

#[pyfunction]
fn dates(texts: Vec<String>) -> PyResult<Option<Vec<f64>>> {
    mulnet::TableReader::dates(&texts).map_err(errors::raise)
}

#[pymodule]
#[pyo3(name = "_core")]
fn native_module(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<host::Host>()?;
    module.add_function(wrap_pyfunction!(ufunc::ufunc, module)?)?;
    module.add_class::<model::Model>()?;
    module.add_function(wrap_pyfunction!(build::build, module)?)?;
    module.add_function(wrap_pyfunction!(constant, module)?)?;
    module.add_function(wrap_pyfunction!(dates, module)?)?;
    module.add_function(wrap_pyfunction!(export::export, module)?)?;
    module.add_function(wrap_pyfunction!(fit::fit, module)?)?;
    module.add_function(wrap_pyfunction!(fit::reads_inputs, module)?)?;
    module.add_function(wrap_pyfunction!(fit_table::fit_table, module)?)?;
    module.add_function(wrap_pyfunction!(instruction_set, module)?)?;
    module.add_function(wrap_pyfunction!(invert::invert, module)?)?;
    module.add_function(wrap_pyfunction!(prove::prove, module)?)?;
    module.add_function(wrap_pyfunction!(train::train, module)?)?;
    module.add_function(wrap_pyfunction!(run_command, module)?)
}
