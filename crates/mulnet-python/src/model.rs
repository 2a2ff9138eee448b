//! The base class of `mulnet.Model`.

use std::path::PathBuf;

use mulnet::{Evaluation, Outside};
use numpy::{PyReadonlyArray1, PyReadwriteArray1};
use pyo3::{
    prelude::*,
    types::{PyDict, PyFloat, PyTuple},
};

use crate::errors::{choice, raise};

/// The most inputs for which a call with floats skips NumPy.
const MAX_QUICK_INPUTS: usize = 128;
/// Signals are checked after about this many multiply-adds: a tenth of a second or less.
const WORK_BETWEEN_SIGNALS: usize = 500_000_000;

#[pyclass(subclass, frozen, module = "mulnet._core")]
pub(crate) struct Model {
    pub inner: mulnet::Model,
}

impl From<mulnet::Model> for Model {
    fn from(inner: mulnet::Model) -> Self {
        Self { inner }
    }
}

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

    /// Plain floats are answered here, and anything else by the subclass.
    #[pyo3(signature = (*arguments, **keywords))]
    fn __call__<'py>(
        this: &Bound<'py, Self>,
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let model = &this.get().inner;
        let count = arguments.len();
        if keywords.is_none() && model.outputs().len() == 1 && count == model.domain().names().len()
        {
            let value = match count {
                ..=4 => quick_value::<4>(model, arguments),
                _ => quick_value::<MAX_QUICK_INPUTS>(model, arguments),
            };
            if let Some(value) = value {
                return Ok(PyFloat::new(this.py(), value).into_any());
            }
        }
        this.call_method("_call", arguments, keywords)
    }

    /// Fills `results` with derivatives of this `order`. `points` is one array of rows, or one array
    /// for each input.
    fn _evaluate(
        &self,
        py: Python<'_>,
        points: Vec<PyReadonlyArray1<f64>>,
        mut results: PyReadwriteArray1<f64>,
        order: u8,
        outside: &str,
        threads: usize,
    ) -> PyResult<()> {
        let values = self.inner.evaluation().outside(choice::<Outside>(outside)?).threads(threads);
        let evaluation: Evaluation =
            [values, values.gradient(), values.hessian()][usize::from(order.min(2))];
        let points = points.iter().map(|array| array.as_slice()).collect::<Result<Vec<_>, _>>()?;
        let (report, width) = (self.inner.report(), evaluation.width());
        let work = (25 + report.parameters / report.pieces.unwrap_or(1).max(1)) * width
            / report.outputs.len();
        let (step, stride) =
            (WORK_BETWEEN_SIGNALS / work + 256, report.inputs.len() / points.len());
        for (index, results) in results.as_slice_mut()?.chunks_mut(step * width).enumerate() {
            let rows = index * step..index * step + results.len() / width;
            let part: Vec<&[f64]> =
                points.iter().map(|all| &all[rows.start * stride..rows.end * stride]).collect();
            let run = || match part[..] {
                [rows] => evaluation.rows_into(rows, results),
                _ => evaluation.columns_into(&part, results),
            };
            py.detach(run).map_err(raise)?;
            py.check_signals()?;
        }
        Ok(())
    }

    fn _domain(&self) -> Vec<(&String, (f64, f64))> {
        self.inner.domain().names().iter().zip(self.inner.domain().bounds()).collect()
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

/// The value at `arguments`, if there are at most `N` and all are floats.
fn quick_value<const N: usize>(
    model: &mulnet::Model,
    arguments: &Bound<'_, PyTuple>,
) -> Option<f64> {
    let mut point = [0.0; N];
    let point = point.get_mut(..arguments.len())?;
    for (x, argument) in point.iter_mut().zip(arguments.iter_borrowed()) {
        *x = argument.cast::<PyFloat>().ok()?.value();
    }
    Some(model.value(point))
}
