//! Training the paper's networks from a random start.

use std::path::{Path, PathBuf};

use mulnet_fit::{
    source::Function,
    table::columns::{Columns, Wanted},
};
use mulnet_papers::train::{TrainOptions, on_formula, on_function, on_table};
use mulnet_runtime::base::error::Result;

use crate::{
    Batch, Domain, Error, Init, LayerKind, Model, Nonlinearity, Optimizer, Outputs, Sampling,
    fit::pointwise, setters::strings,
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
pub struct Train<'a>(TrainOptions<'a>);

impl<'a> Train<'a> {
    /// Training on `domain` with the default options.
    pub fn new(domain: Domain) -> Self {
        Self(TrainOptions { domain: Some(domain), ..TrainOptions::default() })
    }

    setters! {
        /// The kind of each block.
        kind: LayerKind,
        /// By default ReLU for a perceptron, and otherwise none.
        activation: Nonlinearity,
        /// The layers between the input and output layers; 4 by default.
        blocks: usize,
        /// The neurons of each hidden layer; 10 by default.
        width: usize,
        /// What lowers the error.
        optimizer: Optimizer,
        /// By default the paper's for Adam, and the normalised one for Levenberg-Marquardt.
        init: Init,
        /// Adam's passes over the points, or the most steps of Levenberg-Marquardt; 100 by default.
        epochs: usize,
        /// The points of each step of Adam; 64 by default.
        batch: usize,
        /// Adam's learning rate; 1e-3 by default.
        rate: f64,
        /// The training points of a function; 1,000 by default. Another 1,000 test the result.
        points: usize,
        /// Where a function's training points lie.
        sampling: Sampling,
        /// Values of a table's targets that mark failed runs, as blanks and NaN always do.
        missing: impl IntoIterator<Item = f64> => Vec::from_iter(missing),
        /// The seed of the points, the first weights and the batches; 0 by default.
        seed: u64,
        /// The most threads that evaluate a formula and test the model. The optimisers use one.
        threads: usize,
    }
    file_setters!();
    progress_setter!('a);

    /// The columns of a table that are inputs: by default those of the domain, or without one, all
    /// the numeric columns that are not targets.
    pub fn inputs<N: Into<String>>(self, names: impl IntoIterator<Item = N>) -> Self {
        Self(TrainOptions { inputs: Some(strings(names)), ..self.0 })
    }

    /// Names a function's outputs, which are otherwise `f`, or `f1`, `f2`, …
    pub fn outputs<N: Into<String>>(self, names: impl IntoIterator<Item = N>) -> Self {
        Self(TrainOptions { outputs: Some(strings(names)), ..self.0 })
    }

    /// Adds a `.csv` or `.svg` file that gets the training and test loss of every epoch.
    pub fn losses(mut self, path: impl Into<PathBuf>) -> Self {
        self.0.losses.push(path.into());
        self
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
        let columns = Columns::read(path.as_ref(), &self.0.file, &self.wanted(target)?)?;
        on_table(self.0, columns).map(Model)
    }

    /// Like [`Self::run_table`], for named columns in memory.
    pub fn run_columns(
        self,
        columns: &[(impl AsRef<str>, impl AsRef<[f64]>)],
        target: &[impl AsRef<str>],
    ) -> Result<Model> {
        let columns = Columns::pick(columns, &self.0.file, &self.wanted(target)?)?;
        on_table(self.0, columns).map(Model)
    }

    fn wanted(&self, target: &[impl AsRef<str>]) -> Result<Wanted> {
        self.0.check()?;
        Wanted::new(self.0.domain.as_ref(), self.0.inputs.as_deref(), target)
    }
}
