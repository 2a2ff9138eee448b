//! `mulnet.fit`

use std::{path::PathBuf, time::Duration};

use mulnet::{Batch, Fit, Program};
use numpy::{Complex64, PyArray1, PyReadonlyArray1};
use pyo3::{prelude::*, types::PyString};

use crate::{
    errors::{Signals, choice},
    model::Model,
    options::{Range, Tol, domain},
};

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct Options {
    on: Vec<Range>,
    bounds: Vec<(String, End, End)>,
    condition: Option<String>,
    failures: String,
    border: Option<f64>,
    tol: Option<Tol>,
    atol: Option<f64>,
    gradient_tol: Option<f64>,
    hessian_tol: Option<f64>,
    increasing: Vec<String>,
    decreasing: Vec<String>,
    measure: Option<String>,
    goal: String,
    smooth: bool,
    prove: bool,
    precision: String,
    max_levels: Option<usize>,
    max_bytes: Option<usize>,
    processor: Option<String>,
    method: Option<String>,
    outputs: Option<Vec<String>>,
    checks: Option<usize>,
    max_calls: Option<usize>,
    max_seconds: Option<f64>,
    budget: Option<usize>,
    start: Option<Start>,
    noisy: bool,
    field: bool,
    seed: u64,
    threads: usize,
    journal: Option<PathBuf>,
    trust_journal: bool,
    /// At most one of the next three is given. With none, the user is asked.
    formula: Option<String>,
    caller: Option<Py<PyAny>>,
    command: Option<String>,
    jobs: Option<usize>,
    timeout: Option<f64>,
}

#[derive(FromPyObject)]
enum Start {
    Runs(Vec<f64>, Vec<f64>),
    File(PathBuf),
}

/// One of the bounds of an input that depends on others. A callable takes a list of the earlier inputs.
#[derive(FromPyObject)]
enum End {
    Number(f64),
    Formula(String),
    Callable(Py<PyAny>),
}

impl From<End> for mulnet::Bound<'_> {
    fn from(end: End) -> Self {
        match end {
            End::Number(number) => number.into(),
            End::Formula(formula) => formula.as_str().into(),
            End::Callable(callable) => Self::function(move |earlier| {
                Ok(Python::attach(|py| callable.call1(py, (earlier,))?.extract::<f64>(py))?)
            }),
        }
    }
}

#[pyfunction]
pub(crate) fn reads_inputs(text: &str, names: Vec<String>) -> bool {
    mulnet::reads_inputs(text, &names)
}

#[pyfunction]
pub(crate) fn fit(py: Python<'_>, options: Options) -> PyResult<Model> {
    py.detach(|| {
        let signals = Signals::default();
        let mut fit = Fit::new(domain(options.on)?)
            .noisy(options.noisy)
            .field(options.field)
            .increasing(options.increasing)
            .decreasing(options.decreasing)
            .failures(choice(&options.failures)?)
            .goal(choice(&options.goal)?)
            .smooth(options.smooth)
            .prove(options.prove)
            .precision(choice(&options.precision)?)
            .seed(options.seed)
            .threads(options.threads)
            .trust_journal(options.trust_journal)
            .progress(signals.watch());
        fit = options.method.as_deref().map(choice).transpose()?.into_iter().fold(fit, Fit::method);
        fit = match options.tol {
            None => fit,
            Some(Tol::One(tol)) => fit.tol(tol),
            Some(Tol::InOrder(tols)) => fit.tols(tols),
            Some(Tol::ByName(tols)) => fit.tols_by_name(tols),
        };
        fit = match options.start {
            None => fit,
            Some(Start::Runs(points, values)) => fit.start_runs(points, values),
            Some(Start::File(path)) => fit.start(path),
        };
        fit =
            options.measure.as_deref().map(choice).transpose()?.into_iter().fold(fit, Fit::measure);
        fit = options.budget.into_iter().fold(fit, Fit::budget);
        fit = options.jobs.filter(|_| options.command.is_none()).into_iter().fold(fit, Fit::jobs);
        fit = options
            .bounds
            .into_iter()
            .fold(fit, |fit, (name, low, high)| fit.between(&name, low, high));
        fit = options.condition.as_deref().into_iter().fold(fit, Fit::r#where);
        fit = options.border.into_iter().fold(fit, Fit::border);
        fit = options.gradient_tol.into_iter().fold(fit, Fit::gradient_tol);
        fit = options.hessian_tol.into_iter().fold(fit, Fit::hessian_tol);
        fit = options.atol.into_iter().fold(fit, Fit::atol);
        fit = options.outputs.into_iter().fold(fit, Fit::outputs);
        fit = options.checks.into_iter().fold(fit, Fit::checks);
        fit = options.max_calls.into_iter().fold(fit, Fit::max_calls);
        fit = options.max_levels.into_iter().fold(fit, Fit::max_levels);
        fit = options.max_bytes.into_iter().fold(fit, Fit::max_bytes);
        let processor = options.processor.as_deref().map(choice).transpose()?;
        fit = processor.into_iter().fold(fit, Fit::processor);
        fit = options.max_seconds.into_iter().fold(fit, Fit::max_seconds);
        fit = options.journal.into_iter().fold(fit, Fit::journal);
        let outcome = match (&options.formula, &options.caller, options.command) {
            (Some(formula), ..) => fit.run_formula(formula),
            (_, Some(caller), _) => {
                fit.run_batches(|batch| Python::attach(|py| call(caller.bind(py), batch)))
            }
            (.., Some(command)) => {
                let program = Program::new(command).jobs(options.jobs.unwrap_or(1));
                fit.run_program(&options.timeout.into_iter().fold(program, Program::timeout))
            }
            _ => fit.ask(),
        };
        signals.finish(outcome).map(Model::from)
    })
}

type Arrival<'py> = (usize, usize, Bound<'py, PyAny>, Option<f64>);

/// `caller(points)` is a generator of `(start, stop, values, seconds)` as results arrive, with the
/// function's own time if that was taken. An empty range only says that it is still waiting. The values of
/// a point that failed, in a fit that goes on after that, are the text of its exception.
pub(crate) fn call(caller: &Bound<'_, PyAny>, batch: &mut Batch) -> Result<(), mulnet::Error> {
    let points = PyArray1::from_slice(caller.py(), batch.points());
    let results = caller.call1((points,)).and_then(|results| results.try_iter());
    // Dropping the generator closes it, which cancels whatever it has not yet started.
    for result in results.map_err(|cause| batch.failure(None, cause))? {
        let arrived = result.and_then(|result| result.extract::<Arrival>());
        let (start, stop, values, seconds) = arrived.map_err(|cause| batch.failure(None, cause))?;
        if let Some(time) = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()) {
            batch.took(stop - start, time);
        }
        if let Ok(cause) = values.cast::<PyString>() {
            batch.fail(start, cause.to_string())?;
        } else if let Ok(values) = values.extract::<PyReadonlyArray1<Complex64>>() {
            let parts = values.as_array().iter().flat_map(|z| [z.re, z.im]).collect::<Vec<_>>();
            batch.set_complex(start..stop, &parts)?;
        } else {
            let values = values
                .extract::<PyReadonlyArray1<f64>>()
                .map_err(|cause| batch.failure(None, cause))?;
            batch.set_range(
                start..stop,
                values.as_slice().map_err(|cause| batch.failure(None, cause))?,
            )?;
        }
    }
    Ok(())
}
