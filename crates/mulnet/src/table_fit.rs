//! Fitting a table of runs.

use std::path::Path;

use mulnet_fit::{
    table::columns::{Columns, Wanted},
    table_fit::{TableFitOptions, check, run},
};
use mulnet_runtime::base::error::Result;

use crate::{
    Domain, FitError, Goal, Measure, Method, Model, Precision, Processor, setters::strings,
};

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
pub struct TableFit<'a>(TableFitOptions<'a>);

impl<'a> TableFit<'a> {
    /// A fit with the default options, which seeks the most accurate model.
    pub fn new() -> Self {
        Self::default()
    }

    tolerance_setters! {
        /// The error allowed. The model stops growing once it is well within it.
    }
    setters! {
        /// The inputs and their ranges. By default, each range is that of the rows, widened by 2% at
        /// each end.
        on: Domain,
        /// Values that mark a failed run, such as -999.
        missing: impl IntoIterator<Item = f64> => Vec::from_iter(missing),
        /// How the error is measured: [`Measure::Rms`], the default, or [`Measure::L2`].
        measure: Measure,
        /// Tries only one kind of model: kernel, sparse, ridge or grown.
        method: Method,
        /// The column of the rows' weights, which multiply their squared errors.
        weights: impl Into<String> => weights.into(),
        /// The targets are samples of one curve or field. They share one scale and a reduced basis.
        field: bool,
        /// Inputs in which the model must never fall, by its construction. With several outputs, `rho:p`
        /// names one of them and an input.
        increasing: impl IntoIterator<Item = impl Into<String>> => strings(increasing),
        /// Inputs in which it must never rise.
        decreasing: impl IntoIterator<Item = impl Into<String>> => strings(decreasing),
        /// What the network should be best at.
        goal: Goal,
        /// Allows only sums and products.
        smooth: bool,
        /// The arithmetic in which the error must hold. Exports then use it.
        precision: Precision,
        /// The most levels that the network may take under encryption. It implies [`Goal::Depth`].
        max_levels: usize,
        /// The most that [`Model::nbytes`] may be.
        max_bytes: usize,
        /// Shapes the network for this kind of processor.
        processor: Processor,
        /// The seed of the folds and of the search for units; 0 by default.
        seed: u64,
        /// The most threads to use. The default, 0, means one for each core. The model is the same.
        threads: usize,
    }
    file_setters!();
    progress_setter!('a);

    /// Makes the column `name` a choice among `labels`. A column in memory then holds their indices.
    pub fn choice<L: Into<String>>(
        mut self,
        name: &str,
        labels: impl IntoIterator<Item = L>,
    ) -> Self {
        self.0.choices.push((name.into(), strings(labels)));
        self
    }

    /// The columns to learn from; by default those of the domain, or all other numeric ones. One that
    /// holds text becomes a choice.
    pub fn inputs<N: Into<String>>(self, names: impl IntoIterator<Item = N>) -> Self {
        Self(TableFitOptions { inputs: Some(strings(names)), ..self.0 })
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
        let columns = Columns::pick(columns, &self.0.file, &self.wanted(target)?)?;
        Model::finish(run(self.0, columns)?)
    }

    fn wanted(&self, target: &[impl AsRef<str>]) -> Result<Wanted> {
        check(&self.0, &strings(target.iter().map(AsRef::as_ref)))?;
        Wanted::new(self.0.on.as_ref(), self.0.inputs.as_deref(), target)?
            .with_choices(&self.0.choices)?
            .with_weights(self.0.weights.as_ref())
    }
}
