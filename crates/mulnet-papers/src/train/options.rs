//! What a user may ask of a training run.

use std::path::PathBuf;

use mulnet_fit::table::TableOptions;
use mulnet_runtime::{
    base::{
        error::{Error, Result, named_choice},
        progress::Callback,
    },
    geometry::domain::Domain,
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

/// `mulnet::Train` describes each of these.
pub struct TrainOptions<'a> {
    pub domain: Option<Domain>,
    pub kind: LayerKind,
    pub activation: Option<Nonlinearity>,
    pub blocks: usize,
    pub width: usize,
    pub optimizer: Optimizer,
    pub init: Option<Init>,
    pub epochs: usize,
    pub batch: usize,
    pub rate: f64,
    pub points: usize,
    pub sampling: Sampling,
    pub inputs: Option<Vec<String>>,
    pub outputs: Option<Vec<String>>,
    pub missing: Vec<f64>,
    pub file: TableOptions,
    pub seed: u64,
    pub threads: usize,
    pub losses: Vec<PathBuf>,
    pub progress: Option<Callback<'a>>,
}

impl Default for TrainOptions<'_> {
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

impl TrainOptions<'_> {
    pub(super) fn function_domain(&self) -> Result<&Domain> {
        self.file.refuse()?;
        self.domain.as_ref().ok_or_else(|| Error::argument("training on a function needs a domain"))
    }
}
