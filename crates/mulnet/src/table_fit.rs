//! Fitting a table of runs.

use std::{ops::ControlFlow, path::Path};

use mulnet_fit::{
    table::columns::{Columns, Wanted},
    table_fit::{Options, check, run},
};
use mulnet_runtime::base::error::Result;

#[cfg(doc)]
use crate::TableOptions;
use crate::{Domain, FitError, Measure, Method, Model, Progress};

/// The options of a fit to a table. End with one of the `run` methods.
///
/// The model's report gives its cross-validated error, and its warnings say what was left out.
///
/// ```
/// let x: Vec<f64> = (0..60).map(|row| f64::from(row) / 20.0).collect();
/// let y: Vec<f64> = x.iter().map(|x| x.sin()).collect();
/// let model = mulnet::TableFit::new().run_columns(&[("x", x), ("y", y)], &["y"])?;
/// assert!((model.value(&[1.234]) - 1.234f64.sin()).abs() < 1e-8);
/// # Ok::<(), mulnet::FitError>(())
/// ```
#[derive(Default)]
#[must_use]
pub struct TableFit<'a>(Options<'a>);

impl<'a> TableFit<'a> {
    /// A fit with the default options, which seeks the most accurate model.
    pub fn new() -> Self {
        Self::default()
    }

    /// The inputs and their ranges. By default, each range is that of the rows, widened by 2% at
    /// each end.
    pub fn on(self, domain: Domain) -> Self {
        Self(Options { on: Some(domain), ..self.0 })
    }

    /// The columns to learn from; by default those of the domain, or all other numeric ones.
    pub fn inputs<N: Into<String>>(self, names: impl IntoIterator<Item = N>) -> Self {
        Self(Options { inputs: Some(names.into_iter().map(Into::into).collect()), ..self.0 })
    }

    /// Values that mark a failed run, such as -999.
    pub fn missing(self, values: impl IntoIterator<Item = f64>) -> Self {
        Self(Options { missing: values.into_iter().collect(), ..self.0 })
    }

    /// The sheet of a workbook, as for [`TableOptions::sheet`].
    pub fn sheet(self, name: &str) -> Self {
        Self(Options { file: self.0.file.sheet(name), ..self.0 })
    }

    /// The encoding of a text file, as for [`TableOptions::encoding`].
    pub fn encoding(self, label: &str) -> Self {
        Self(Options { file: self.0.file.encoding(label), ..self.0 })
    }

    /// The error allowed. The model stops growing once it is well within it.
    pub fn tol(self, tol: f64) -> Self {
        Self(Options { tol: Some(tol), ..self.0 })
    }

    /// How the error is measured: [`Measure::Rms`], the default, or [`Measure::L2`].
    pub fn measure(self, measure: Measure) -> Self {
        Self(Options { measure: Some(measure), ..self.0 })
    }

    /// Tries only one kind of model: sparse, ridge or grown.
    pub fn method(self, method: Method) -> Self {
        Self(Options { method: Some(method), ..self.0 })
    }

    /// The seed of the folds and of the search for units; 0 by default.
    pub fn seed(self, seed: u64) -> Self {
        Self(Options { seed, ..self.0 })
    }

    /// The most threads to use. The default, 0, means one for each core. The model is the same.
    pub fn threads(self, threads: usize) -> Self {
        Self(Options { threads, ..self.0 })
    }

    /// Calls `callback` up to 20 times a second. If it breaks, the fit ends with an error.
    pub fn progress(self, callback: impl FnMut(&Progress) -> ControlFlow<()> + 'a) -> Self {
        Self(Options { progress: Some(Box::new(callback)), ..self.0 })
    }

    /// Fits the `target` columns of a file that [`TableReader`](crate::TableReader) reads. Without a
    /// header, its columns are named `x1`, `x2`, ….
    pub fn run_table(
        self,
        path: impl AsRef<Path>,
        target: &[impl AsRef<str>],
    ) -> Result<Model, FitError> {
        let columns = Columns::read(path.as_ref(), &self.0.file, &self.wanted(target)?)?;
        Model::finish(run(self.0, columns)?)
    }

    /// Like [`Self::run_table`], for named columns in memory. The report counts their rows from 0.
    pub fn run_columns(
        self,
        columns: &[(impl AsRef<str>, impl AsRef<[f64]>)],
        target: &[impl AsRef<str>],
    ) -> Result<Model, FitError> {
        let columns: Vec<_> =
            columns.iter().map(|(name, cells)| (name.as_ref(), cells.as_ref())).collect();
        self.0.file.refuse()?;
        let columns = Columns::pick(&columns, &self.wanted(target)?)?;
        Model::finish(run(self.0, columns)?)
    }

    fn wanted(&self, target: &[impl AsRef<str>]) -> Result<Wanted> {
        check(&self.0)?;
        let inputs = self.0.on.as_ref().map(|domain| domain.names().to_vec());
        let targets = target.iter().map(|name| name.as_ref().into()).collect();
        Wanted::new(inputs.or_else(|| self.0.inputs.clone()), targets)
    }
}
