//! Training the paper's networks from a random start.

use std::{
    ops::ControlFlow,
    path::{Path, PathBuf},
};

use mulnet_fit::{source::Function, table::columns::Columns};
use mulnet_papers::train::{Options, on_formula, on_function, on_table};
use mulnet_runtime::base::error::Result;

#[cfg(doc)]
use crate::TableOptions;
use crate::{
    Batch, Domain, Error, Init, LayerKind, Model, Nonlinearity, Optimizer, Outputs, Progress,
    Sampling, fit::pointwise,
};

/// The options of a training run. End with one of the `run` methods.
///
/// There is no tolerance: the model's report gives the errors at test points that training never saw.
/// The model has the weights of the epoch with the lowest training loss. If the run diverges, the
/// report's `limit` says so.
///
/// [`Train::default`] is for a table, whose domain is the range of its rows widened by 2%.
///
/// ```
/// use mulnet::{Domain, Optimizer, Sampling, Train};
///
/// let model = Train::new(Domain::new([("x", 0.0, 1.0)])?)
///     .optimizer(Optimizer::Lm)
///     .points(64)
///     .sampling(Sampling::Chebyshev)
///     .run(|x| x[0].powi(5) - x[0])?;
/// assert!(model.report().test_mse < Some(1e-20));
/// # Ok::<(), mulnet::Error>(())
/// ```
#[derive(Default)]
#[must_use]
pub struct Train<'a>(Options<'a>);

impl<'a> Train<'a> {
    /// Training on `domain` with the default options.
    pub fn new(domain: Domain) -> Self {
        Self(Options { domain: Some(domain), ..Options::default() })
    }

    /// The kind of each block.
    pub fn kind(self, kind: LayerKind) -> Self {
        Self(Options { kind, ..self.0 })
    }

    /// By default ReLU for a perceptron, and otherwise none.
    pub fn activation(self, activation: Nonlinearity) -> Self {
        Self(Options { activation: Some(activation), ..self.0 })
    }

    /// The layers between the input and output layers; 4 by default.
    pub fn blocks(self, blocks: usize) -> Self {
        Self(Options { blocks, ..self.0 })
    }

    /// The neurons of each hidden layer; 10 by default.
    pub fn width(self, width: usize) -> Self {
        Self(Options { width, ..self.0 })
    }

    /// What lowers the error.
    pub fn optimizer(self, optimizer: Optimizer) -> Self {
        Self(Options { optimizer, ..self.0 })
    }

    /// By default the paper's for Adam, and the normalised one for Levenberg-Marquardt.
    pub fn init(self, init: Init) -> Self {
        Self(Options { init: Some(init), ..self.0 })
    }

    /// Adam's passes over the points, or the most steps of Levenberg-Marquardt; 100 by default.
    pub fn epochs(self, epochs: usize) -> Self {
        Self(Options { epochs, ..self.0 })
    }

    /// The points of each step of Adam; 64 by default.
    pub fn batch(self, batch: usize) -> Self {
        Self(Options { batch, ..self.0 })
    }

    /// Adam's learning rate; 1e-3 by default.
    pub fn rate(self, rate: f64) -> Self {
        Self(Options { rate, ..self.0 })
    }

    /// The training points of a function; 1,000 by default. Another 1,000 test the result.
    pub fn points(self, points: usize) -> Self {
        Self(Options { points, ..self.0 })
    }

    /// Where a function's training points lie.
    pub fn sampling(self, sampling: Sampling) -> Self {
        Self(Options { sampling, ..self.0 })
    }

    /// The columns of a table that are inputs: by default those of the domain, or without one, all
    /// the numeric columns that are not targets.
    pub fn inputs<N: Into<String>>(self, names: impl IntoIterator<Item = N>) -> Self {
        Self(Options { inputs: Some(names.into_iter().map(Into::into).collect()), ..self.0 })
    }

    /// Names a function's outputs, which are otherwise `f`, or `f1`, `f2`, …
    pub fn outputs<N: Into<String>>(self, names: impl IntoIterator<Item = N>) -> Self {
        Self(Options { outputs: Some(names.into_iter().map(Into::into).collect()), ..self.0 })
    }

    /// Values of a table's targets that mark failed runs, as blanks and NaN always do.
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

    /// The seed of the points, the first weights and the batches; 0 by default.
    pub fn seed(self, seed: u64) -> Self {
        Self(Options { seed, ..self.0 })
    }

    /// The most threads that evaluate a formula and test the model. The optimisers use one.
    pub fn threads(self, threads: usize) -> Self {
        Self(Options { threads, ..self.0 })
    }

    /// Adds a `.csv` or `.svg` file that gets the training and test loss of every epoch.
    pub fn losses(mut self, path: impl Into<PathBuf>) -> Self {
        self.0.losses.push(path.into());
        self
    }

    /// Calls `callback` up to 20 times a second. If it breaks, the run ends with an error.
    pub fn progress(self, callback: impl FnMut(&Progress) -> ControlFlow<()> + 'a) -> Self {
        Self(Options { progress: Some(Box::new(callback)), ..self.0 })
    }

    /// Trains on a closure that takes one point.
    pub fn run<T: Outputs>(self, function: impl FnMut(&[f64]) -> T + 'a) -> Result<Model> {
        self.run_batches(pointwise(function))
    }

    /// Trains on a closure that takes many points.
    pub fn run_batches(
        self,
        function: impl FnMut(&mut Batch) -> Result<(), Error> + 'a,
    ) -> Result<Model> {
        Ok(Model(on_function(self.0, Function::Batches(Box::new(function)), None)?.0))
    }

    /// Trains on a formula in the names of the inputs.
    pub fn run_formula(self, formula: &str) -> Result<Model> {
        Ok(Model(on_formula(self.0, formula)?.0))
    }

    /// Trains on a table, whose columns `target` are the outputs. A fifth of the
    /// rows is kept back to test the result.
    pub fn run_table(self, path: impl AsRef<Path>, target: &[impl AsRef<str>]) -> Result<Model> {
        self.0.check()?;
        let columns = Columns::read(path.as_ref(), &self.0.file, &self.0.wanted(target)?)?;
        on_table(self.0, columns).map(Model)
    }

    /// Like [`Self::run_table`], for named columns in memory.
    pub fn run_columns(
        self,
        columns: &[(impl AsRef<str>, impl AsRef<[f64]>)],
        target: &[impl AsRef<str>],
    ) -> Result<Model> {
        let columns: Vec<_> =
            columns.iter().map(|(name, cells)| (name.as_ref(), cells.as_ref())).collect();
        self.0.check()?;
        self.0.file.refuse()?;
        let columns = Columns::pick(&columns, &self.0.wanted(target)?)?;
        on_table(self.0, columns).map(Model)
    }
}
