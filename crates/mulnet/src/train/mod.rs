//! Training the paper's networks from a random start.
//!
//! [`plan`] gathers [`data`] from a function or from [`columns`] of a table, gives a [`stack`] of
//! layers its first weights by [`init`], and hands it to [`adam`] or [`lm`]. Both get their
//! derivatives from [`passes`], and leave their [`losses`] behind.

mod adam;
mod data;
mod init;
mod lm;
mod losses;
mod passes;
mod plan;
mod split;
mod stack;
#[cfg(test)]
mod tests;

use std::{
    ops::ControlFlow,
    path::{Path, PathBuf},
};

pub(crate) use self::losses::Loss;
use crate::{
    columns::{Columns, Wanted},
    domain::Domain,
    error::{Error, Result, named_choice},
    fit::{Outputs, pointwise},
    formula::Formula,
    model::Model,
    progress::{Callback, Progress},
    source::{Batch, Function},
    table::TableOptions,
};

named_choice! {
    /// The kind of each block of a trained network.
    #[derive(Default)]
    pub enum LayerKind("kind") {
        /// Neuron j adds a multiple of the product of inputs j and j+1 to its affine part.
        #[default]
        Product = "product",
        /// An affine map z, after which z₁ gains a multiple of z₀·z₁.
        SingleGate = "single-gate",
        /// An affine map alone: the plain perceptron.
        Mlp = "mlp",
    }
}

named_choice! {
    /// The activation that follows the input layer and each block.
    pub enum Nonlinearity("activation") {
        /// The identity.
        None = "none",
        /// max(x, 0)
        Relu = "relu",
        /// 1/(1 + e⁻ˣ)
        Sigmoid = "sigmoid",
        /// tanh x
        Tanh = "tanh",
    }
}

named_choice! {
    /// What lowers the mean squared error.
    #[derive(Default)]
    pub enum Optimizer("optimizer") {
        /// Adam, on shuffled minibatches.
        #[default]
        Adam = "adam",
        /// Levenberg-Marquardt with geodesic acceleration, on all the points at once.
        Lm = "lm",
    }
}

named_choice! {
    /// The weights that training starts from.
    pub enum Init("initialisation") {
        /// Uniform within ±1/√fan-in, as in PyTorch.
        Paper = "paper",
        /// Each block is the identity plus a tenth of that.
        Identity = "identity",
        /// Each neuron has mean 0 and variance 1 on the training points, and its gate adds only
        /// what its inputs lack. It suits shallow networks.
        Normalised = "normalised",
    }
}

named_choice! {
    /// Where a function's training points lie.
    #[derive(Default)]
    pub enum Sampling("sampling") {
        /// At random, evenly.
        #[default]
        Uniform = "uniform",
        /// At Chebyshev points, which several inputs take in independent random orders.
        Chebyshev = "chebyshev",
    }
}

/// The options of a training run. End with one of the `run` methods.
///
/// There is no tolerance: the model's report gives the errors at test points that training never saw.
/// The model has the weights of the epoch with the lowest training loss. If the run diverges, the
/// report's `limit` says so.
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
#[must_use]
pub struct Train<'a> {
    domain: Option<Domain>,
    kind: LayerKind,
    activation: Option<Nonlinearity>,
    blocks: usize,
    width: usize,
    optimizer: Optimizer,
    init: Option<Init>,
    epochs: usize,
    batch: usize,
    rate: f64,
    points: usize,
    sampling: Sampling,
    inputs: Option<Vec<String>>,
    outputs: Option<Vec<String>>,
    missing: Vec<f64>,
    file: TableOptions,
    seed: u64,
    threads: usize,
    losses: Vec<PathBuf>,
    progress: Option<Callback<'a>>,
}

/// Training on a table, whose domain is the range of its rows widened by 2%.
impl Default for Train<'_> {
    fn default() -> Self {
        Self {
            domain: None,
            kind: LayerKind::Product,
            activation: None,
            blocks: 4,
            width: 10,
            optimizer: Optimizer::Adam,
            init: None,
            epochs: 100,
            batch: 64,
            rate: 1e-3,
            points: 1000,
            sampling: Sampling::Uniform,
            inputs: None,
            outputs: None,
            missing: Vec::new(),
            file: TableOptions::default(),
            seed: 0,
            threads: 0,
            losses: Vec::new(),
            progress: None,
        }
    }
}

impl<'a> Train<'a> {
    /// Training on `domain` with the default options.
    pub fn new(domain: Domain) -> Self {
        Self { domain: Some(domain), ..Self::default() }
    }

    /// The kind of each block.
    pub fn kind(self, kind: LayerKind) -> Self {
        Self { kind, ..self }
    }

    /// By default ReLU for a perceptron, and otherwise none.
    pub fn activation(self, activation: Nonlinearity) -> Self {
        Self { activation: Some(activation), ..self }
    }

    /// The layers between the input and output layers; 4 by default.
    pub fn blocks(self, blocks: usize) -> Self {
        Self { blocks, ..self }
    }

    /// The neurons of each hidden layer; 10 by default.
    pub fn width(self, width: usize) -> Self {
        Self { width, ..self }
    }

    /// What lowers the error.
    pub fn optimizer(self, optimizer: Optimizer) -> Self {
        Self { optimizer, ..self }
    }

    /// By default the paper's for Adam, and the normalised one for Levenberg-Marquardt.
    pub fn init(self, init: Init) -> Self {
        Self { init: Some(init), ..self }
    }

    /// Adam's passes over the points, or the most steps of Levenberg-Marquardt; 100 by default.
    pub fn epochs(self, epochs: usize) -> Self {
        Self { epochs, ..self }
    }

    /// The points of each step of Adam; 64 by default.
    pub fn batch(self, batch: usize) -> Self {
        Self { batch, ..self }
    }

    /// Adam's learning rate; 1e-3 by default.
    pub fn rate(self, rate: f64) -> Self {
        Self { rate, ..self }
    }

    /// The training points of a function; 1,000 by default. Another 1,000 test the result.
    pub fn points(self, points: usize) -> Self {
        Self { points, ..self }
    }

    /// Where a function's training points lie.
    pub fn sampling(self, sampling: Sampling) -> Self {
        Self { sampling, ..self }
    }

    /// The columns of a table that are inputs: by default those of the domain, or without one, all
    /// the numeric columns that are not targets.
    pub fn inputs<N: Into<String>>(self, names: impl IntoIterator<Item = N>) -> Self {
        Self { inputs: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    /// Names a function's outputs, which are otherwise `f`, or `f1`, `f2`, …
    pub fn outputs<N: Into<String>>(self, names: impl IntoIterator<Item = N>) -> Self {
        Self { outputs: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    /// Values of a table's targets that mark failed runs, as blanks and NaN always do.
    pub fn missing(self, values: impl IntoIterator<Item = f64>) -> Self {
        Self { missing: values.into_iter().collect(), ..self }
    }

    /// The sheet of a workbook, as for [`TableOptions::sheet`].
    pub fn sheet(self, name: &str) -> Self {
        Self { file: self.file.sheet(name), ..self }
    }

    /// The encoding of a text file, as for [`TableOptions::encoding`].
    pub fn encoding(self, label: &str) -> Self {
        Self { file: self.file.encoding(label), ..self }
    }

    /// The seed of the points, the first weights and the batches; 0 by default.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The most threads that evaluate a formula and test the model. The optimisers use one.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// Adds a `.csv` or `.svg` file that gets the training and test loss of every epoch.
    pub fn losses(mut self, path: impl Into<PathBuf>) -> Self {
        self.losses.push(path.into());
        self
    }

    /// Calls `callback` up to 20 times a second. If it breaks, the run ends with an error.
    pub fn progress(self, callback: impl FnMut(&Progress) -> ControlFlow<()> + 'a) -> Self {
        Self { progress: Some(Box::new(callback)), ..self }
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
        Ok(plan::on_function(self, Function::Batches(Box::new(function)), None)?.0)
    }

    /// Trains on a formula in the names of the inputs.
    pub fn run_formula(self, formula: &str) -> Result<Model> {
        Ok(self.run_formula_with_losses(formula)?.0)
    }

    pub(crate) fn run_formula_with_losses(self, formula: &str) -> Result<(Model, Vec<Loss>)> {
        let parsed = Formula::parse(formula, self.function_domain()?.names())?;
        plan::on_function(self, Function::Formula(parsed), Some(formula))
    }

    /// Trains on a table, whose columns `target` are the outputs. A fifth of the
    /// rows is kept back to test the result.
    pub fn run_table(self, path: impl AsRef<Path>, target: &[impl AsRef<str>]) -> Result<Model> {
        self.check()?;
        let columns = Columns::read(path.as_ref(), &self.file, &self.wanted(target)?)?;
        plan::on_table(self, columns)
    }

    /// Like [`Self::run_table`], for named columns in memory.
    pub fn run_columns(
        self,
        columns: &[(impl AsRef<str>, impl AsRef<[f64]>)],
        target: &[impl AsRef<str>],
    ) -> Result<Model> {
        let columns: Vec<_> =
            columns.iter().map(|(name, cells)| (name.as_ref(), cells.as_ref())).collect();
        self.check()?;
        self.file.refuse()?;
        let columns = Columns::pick(&columns, &self.wanted(target)?)?;
        plan::on_table(self, columns)
    }

    fn function_domain(&self) -> Result<&Domain> {
        self.file.refuse()?;
        self.domain.as_ref().ok_or_else(|| Error::argument("training on a function needs a domain"))
    }

    fn wanted(&self, target: &[impl AsRef<str>]) -> Result<Wanted> {
        match (self.domain.as_ref().map(Domain::names), self.inputs.as_deref()) {
            (Some(ranged), Some(named)) if ranged != named => Err(Error::argument(
                "the inputs differ from those of the domain; the domain alone is enough",
            )),
            (ranged, named) => Wanted::new(ranged.or(named).map(Vec::from), owned(target)),
        }
    }
}

fn owned(names: &[impl AsRef<str>]) -> Vec<String> {
    names.iter().map(|name| name.as_ref().to_owned()).collect()
}
