//! From the library's errors to Python's exceptions, and from Python's signals to the library.

use std::{cell::RefCell, error::Error as _, io, ops::ControlFlow, str::FromStr};

use mulnet::{Error, ErrorKind, FitError, Model, Progress};
use pyo3::{exceptions::PyRuntimeError, prelude::*};

/// The exception for `error`. One that Python raised in the first place is returned as it is.
pub(crate) fn raise(error: Error) -> PyErr {
    let class = match error.kind() {
        ErrorKind::Argument => "ArgumentError",
        ErrorKind::Formula => "FormulaError",
        ErrorKind::Function => "FunctionError",
        ErrorKind::Singular => "SingularityError",
        ErrorKind::Outside => "OutsideError",
        ErrorKind::Format => "FormatError",
        ErrorKind::Journal => "JournalError",
        ErrorKind::Waiting => "Waiting",
        ErrorKind::Budget => "BudgetError",
        ErrorKind::Unproved => "UnprovedError",
        _ => "Error",
    };
    if let Some(cause) = error.source().and_then(|cause| cause.downcast_ref::<io::Error>()) {
        // PyO3 picks the subclass of OSError from the kind.
        return io::Error::new(cause.kind(), error.to_string()).into();
    }
    let arguments = (error.to_string(), error.point().map(<[f64]>::to_vec));
    if let Some(Ok(original)) = error.into_cause().map(|cause| cause.downcast::<PyErr>()) {
        return *original;
    }
    exception(class, arguments)
}

pub(crate) fn argument_error(message: String) -> PyErr {
    exception("ArgumentError", (message, None))
}

/// One of mulnet's own, with its message and point.
fn exception(class: &str, arguments: (String, Option<Vec<f64>>)) -> PyErr {
    Python::attach(|py| {
        let exception =
            py.import("mulnet._errors").and_then(|errors| errors.call_method1(class, arguments));
        exception.map_or_else(|failure| failure, PyErr::from_value)
    })
}

/// One of the library's named choices, such as a measure.
pub(crate) fn choice<T: FromStr<Err = Error>>(name: &str) -> PyResult<T> {
    name.parse().map_err(raise)
}

/// Holds the exception of a signal handler, as for Ctrl-C, while the library winds down.
#[derive(Default)]
pub(crate) struct Signals(RefCell<Option<PyErr>>);

impl Signals {
    /// A progress callback that stops the work when a signal handler raises.
    pub fn watch(&self) -> impl FnMut(&Progress) -> ControlFlow<()> {
        |_| match Python::attach(|py| py.check_signals()) {
            Ok(()) => ControlFlow::Continue(()),
            Err(exception) => {
                self.0.replace(Some(exception));
                ControlFlow::Break(())
            }
        }
    }

    /// The exception that stopped the work.
    pub fn raise(self, error: Error) -> PyErr {
        self.0.into_inner().unwrap_or_else(|| raise(error))
    }

    /// The model, even if it missed its tolerance: the Python side raises for that.
    pub fn finish(self, outcome: Result<Model, FitError>) -> PyResult<Model> {
        match outcome {
            Ok(model) => Ok(model),
            Err(FitError::Missed(model)) => Ok(*model),
            Err(FitError::Failed(error)) => Err(self.raise(error)),
            Err(other) => Err(PyRuntimeError::new_err(other.to_string())),
        }
    }
}
