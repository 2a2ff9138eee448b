//! What a user may ask of a fit.

use std::path::PathBuf;

use mulnet_runtime::{
    accuracy::{precision::Precision, tolerance::Measure},
    base::{error::named_choice, progress::Callback},
    eval::Processor,
    geometry::domain::Domain,
};

use super::tolerances::Tolerances;

named_choice! {
    /// What the network should be best at.
    #[derive(Default)]
    pub enum Goal("goal") {
        /// The fastest to evaluate on this processor, or on the one that is named.
        #[default]
        Speed = "speed",
        /// The fewest parameters.
        Size = "size",
        /// Only sums and products, in chains as short as can be, for homomorphic encryption.
        Depth = "depth",
    }
}

named_choice! {
    /// How the function is learned.
    pub enum Method("method") {
        /// Nested Chebyshev grids, for one to three inputs.
        Chebyshev = "chebyshev",
        /// A polynomial that lists its terms, for inputs that act in small groups.
        Sparse = "sparse",
        /// A product of matrices of polynomials, for inputs that all act together.
        TensorTrain = "tensor-train",
        /// A sum of cosines of weighted sums of the inputs.
        Ridge = "ridge",
        /// Gates that each multiply two weighted sums of the inputs and of earlier gates.
        Grown = "grown",
    }
}

/// `mulnet::Fit` describes each of these.
pub struct Options<'a> {
    pub domain: Domain,
    pub tol: f64,
    /// In place of `tol`.
    pub tols: Option<Tolerances>,
    pub atol: Option<f64>,
    pub measure: Measure,
    pub goal: Goal,
    pub smooth: bool,
    pub prove: bool,
    pub precision: Precision,
    pub max_levels: Option<usize>,
    pub max_bytes: Option<usize>,
    pub processor: Option<Processor>,
    pub method: Option<Method>,
    pub outputs: Option<Vec<String>>,
    pub checks: Option<usize>,
    pub max_calls: Option<usize>,
    pub max_seconds: Option<f64>,
    pub seed: u64,
    pub threads: usize,
    pub journal: Option<PathBuf>,
    pub trust_journal: bool,
    pub progress: Option<Callback<'a>>,
}

impl Options<'_> {
    pub fn new(domain: Domain) -> Self {
        Self {
            domain,
            tol: 1e-6,
            tols: None,
            atol: None,
            measure: Measure::Scaled,
            goal: Goal::Speed,
            smooth: false,
            prove: false,
            precision: Precision::F64,
            max_levels: None,
            max_bytes: None,
            processor: None,
            method: None,
            outputs: None,
            checks: None,
            max_calls: None,
            max_seconds: None,
            seed: 0,
            threads: 0,
            journal: None,
            trust_journal: false,
            progress: None,
        }
    }
}
