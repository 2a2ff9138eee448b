//! What a user may ask of a fit.

use std::path::PathBuf;

use mulnet_runtime::{
    accuracy::{precision::Precision, tolerance::Measure},
    base::{
        error::{Cause, named_choice},
        progress::Callback,
    },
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
        /// A Gaussian process, for a table or a budget.
        Kernel = "kernel",
    }
}

named_choice! {
    /// What a failed call means: an error, a bad status, a time-out or NaN.
    #[derive(Default)]
    pub enum Failures("rule for failures") {
        /// It ends the fit.
        #[default]
        Stop = "stop",
        /// Where the function fails is outside the domain. The edge of that is found.
        Outside = "outside",
        /// It is an accident. The fit goes on without that point.
        Skip = "skip",
    }
}

type BoundFunction<'a> = Box<dyn FnMut(&[f64]) -> Result<f64, Cause> + 'a>;

/// An end of an input's range that may depend on earlier inputs: a number, a formula or a closure.
pub struct Bound<'a>(pub(crate) BoundKind<'a>);

pub(crate) enum BoundKind<'a> {
    Number(f64),
    Formula(String),
    Function(BoundFunction<'a>),
}

impl<'a> Bound<'a> {
    /// `function` gets the inputs that come before the one that it bounds.
    pub fn function(function: impl FnMut(&[f64]) -> Result<f64, Cause> + 'a) -> Self {
        Self(BoundKind::Function(Box::new(function)))
    }
}

impl From<f64> for Bound<'_> {
    fn from(number: f64) -> Self {
        Self(BoundKind::Number(number))
    }
}

impl From<&str> for Bound<'_> {
    fn from(formula: &str) -> Self {
        Self(BoundKind::Formula(formula.into()))
    }
}

/// Runs that the user already has.
pub enum Start {
    File(PathBuf),
    /// Both row by row.
    Runs {
        points: Vec<f64>,
        values: Vec<f64>,
    },
}

/// `mulnet::Fit` describes each of these.
pub struct Options<'a> {
    pub domain: Domain,
    /// By the name of an input, in place of its range.
    pub bounds: Vec<(String, [Bound<'a>; 2])>,
    pub condition: Option<String>,
    pub failures: Failures,
    pub border: Option<f64>,
    pub tol: Option<f64>,
    /// In place of `tol`.
    pub tols: Option<Tolerances>,
    pub atol: Option<f64>,
    pub gradient_tol: Option<f64>,
    pub hessian_tol: Option<f64>,
    pub increasing: Vec<String>,
    pub decreasing: Vec<String>,
    pub measure: Option<Measure>,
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
    pub budget: Option<usize>,
    pub start: Option<Start>,
    pub jobs: Option<usize>,
    pub noisy: bool,
    pub field: bool,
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
            bounds: Vec::new(),
            condition: None,
            failures: Failures::Stop,
            border: None,
            tol: None,
            tols: None,
            atol: None,
            gradient_tol: None,
            hessian_tol: None,
            increasing: Vec::new(),
            decreasing: Vec::new(),
            measure: None,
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
            budget: None,
            start: None,
            jobs: None,
            noisy: false,
            field: false,
            seed: 0,
            threads: 0,
            journal: None,
            trust_journal: false,
            progress: None,
        }
    }

    pub(crate) fn has_tolerance(&self) -> bool {
        self.tol.is_some() || self.tols.is_some()
    }

    pub(crate) fn is_monotone(&self) -> bool {
        !self.increasing.is_empty() || !self.decreasing.is_empty()
    }

    /// The one that is given, or else that of the options' kind of fit.
    pub(crate) fn chosen_measure(&self) -> Measure {
        let is_mean = self.budget.is_some() || self.noisy;
        self.measure.unwrap_or(if is_mean { Measure::Rms } else { Measure::Scaled })
    }
}
