//! The methods of the base class of `mulnet.Model`.

use std::path::PathBuf;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::{
    prelude::*,
    types::{PyDict, PyTuple},
};

use crate::{
    errors::{choice, raise},
    model::Model,
    options::{Range, ranges},
    points::{by_input, by_row},
    results::{Call, Wanted, thread_count},
};

// With only `*inputs` and `**keywords`, PyO3 hands a method its arguments without copying them.
#[pymethods]
impl Model {
    /// The subclass is made from an instance of this class.
    #[new]
    fn new(native: &Self) -> Self {
        native.inner.clone().into()
    }

    #[staticmethod]
    fn _load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        py.detach(|| mulnet::Model::load(path)).map(Self::from).map_err(raise)
    }

    #[staticmethod]
    fn _from_json(py: Python<'_>, text: &str) -> PyResult<Self> {
        py.detach(|| mulnet::Model::from_json(text)).map(Self::from).map_err(raise)
    }

    #[pyo3(signature = (*inputs, **keywords))]
    fn __call__<'py>(
        this: &Bound<'py, Self>,
        inputs: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        by_input(this, Wanted::Value, inputs, keywords)
    }

    /// The values at an (n, inputs) array, or at a frame, row or dict, taken by label.
    ///
    /// The result has the shape (n,), or (n, outputs) for several outputs.
    #[pyo3(
        signature = (points, *, outside = "nan", threads = None, out = None),
        text_signature = "($self, points, *, outside='nan', threads=None, out=None)"
    )]
    fn eval<'py>(
        this: &Bound<'py, Self>,
        points: &Bound<'py, PyAny>,
        outside: &str,
        threads: Option<&Bound<'py, PyAny>>,
        out: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let mut call = Call::new(this, Wanted::Value);
        call.threads = threads.map_or(Ok(0), thread_count)?;
        (call.outside, call.out) = (choice(outside)?, out);
        by_row(&call, points)
    }

    /// The network's exact derivatives, of shape (..., outputs, inputs).
    ///
    /// One output drops its axis. Only a `gradient_tol` of the fit covers their error.
    #[pyo3(
        signature = (*inputs, **keywords),
        text_signature = "($self, /, *inputs, outside='nan', threads=None, out=None, **named)"
    )]
    fn gradient<'py>(
        this: &Bound<'py, Self>,
        inputs: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        by_input(this, Wanted::Gradient, inputs, keywords)
    }

    /// The second derivatives, of shape (..., outputs, inputs, inputs), as for `gradient`.
    #[pyo3(
        signature = (*inputs, **keywords),
        text_signature = "($self, /, *inputs, outside='nan', threads=None, out=None, **named)"
    )]
    fn hessian<'py>(
        this: &Bound<'py, Self>,
        inputs: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        by_input(this, Wanted::Hessian, inputs, keywords)
    }

    /// The results of a call and of `gradient` as a pair, for less work than the two apart.
    ///
    /// The arrays may be views of one buffer. `out` is a pair too.
    #[pyo3(
        signature = (*inputs, **keywords),
        text_signature = "($self, /, *inputs, outside='nan', threads=None, out=None, **named)"
    )]
    fn value_and_gradient<'py>(
        this: &Bound<'py, Self>,
        inputs: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        by_input(this, Wanted::ValueAndGradient, inputs, keywords)
    }

    /// The two ends, for points that are given row by row.
    fn _interval<'py>(
        &self,
        py: Python<'py>,
        points: PyReadonlyArray1<f64>,
        level: f64,
        outside: &str,
    ) -> PyResult<[Bound<'py, PyArray1<f64>>; 2]> {
        let (points, outside) = (points.as_array().to_vec(), choice(outside)?);
        let ends = py.detach(|| self.inner.evaluation().outside(outside).interval(&points, level));
        Ok(<[_; 2]>::from(ends.map_err(raise)?).map(|end| PyArray1::from_vec(py, end)))
    }

    fn _output(&self, name: &str) -> PyResult<Self> {
        self.inner.output(name).map(Self::from).map_err(raise)
    }

    fn _arrays(&self, outside: &str) -> PyResult<String> {
        self.inner.exporter().outside(choice(outside)?).arrays().map_err(raise)
    }

    fn _domain(&self) -> Vec<Range> {
        ranges(self.inner.domain())
    }

    /// Whether a call takes labels or gives complex numbers.
    fn _needs_conversions(&self) -> bool {
        self.inner.report().complex
            || self.inner.domain().inputs().iter().any(|input| !input.labels().is_empty())
    }

    fn _formula(&self) -> Option<&str> {
        self.inner.formula()
    }

    fn _nbytes(&self) -> usize {
        self.inner.nbytes()
    }

    /// The report as JSON, and as a summary.
    fn _report(&self) -> (String, String) {
        (self.inner.report().to_json(), self.inner.report().to_string())
    }

    /// The message for a missed tolerance.
    fn _miss(&self) -> String {
        mulnet::FitError::Missed(self.inner.clone().into()).to_string()
    }

    fn _speed_warning(&self, py: Python<'_>) -> Option<String> {
        py.detach(|| self.inner.speed_warning())
    }

    fn __str__(&self) -> String {
        self.inner.to_string()
    }

    fn _to_json(&self, py: Python<'_>) -> String {
        py.detach(|| self.inner.to_json())
    }

    fn _save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        py.detach(|| self.inner.save(path)).map_err(raise)
    }

    fn _to_svg(&self, py: Python<'_>) -> PyResult<String> {
        py.detach(|| self.inner.to_svg()).map_err(raise)
    }

    fn _plot(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        py.detach(|| self.inner.plot(path)).map_err(raise)
    }
}
