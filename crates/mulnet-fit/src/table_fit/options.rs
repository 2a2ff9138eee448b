//! What a user may ask of a fit to a table.

use mulnet_runtime::{
    accuracy::{precision::Precision, tolerance::Measure},
    base::progress::Callback,
    eval::Processor,
    geometry::domain::Domain,
};

use crate::{
    problem::{Goal, Method, Tolerances},
    table::TableOptions,
};

/// `mulnet::TableFit` describes each of these.
#[derive(Default)]
pub struct TableFitOptions<'a> {
    pub on: Option<Domain>,
    pub inputs: Option<Vec<String>>,
    pub missing: Vec<f64>,
    pub file: TableOptions,
    pub tol: Option<f64>,
    pub tols: Option<Tolerances>,
    pub choices: Vec<(String, Vec<String>)>,
    pub measure: Option<Measure>,
    pub method: Option<Method>,
    pub weights: Option<String>,
    pub field: bool,
    pub increasing: Vec<String>,
    pub decreasing: Vec<String>,
    pub goal: Goal,
    pub smooth: bool,
    pub precision: Precision,
    pub max_levels: Option<usize>,
    pub max_bytes: Option<usize>,
    pub processor: Option<Processor>,
    pub seed: u64,
    pub threads: usize,
    pub progress: Option<Callback<'a>>,
}

/// Where the rows come from.
pub(crate) enum Origin {
    /// The user's own, which may have noise, outliers and marks of failure.
    Table,
    /// Calls of a function that is not random.
    Calls,
    NoisyCalls,
    /// Means of noisy calls, with the variance of each: by line, and then by target.
    Means(Vec<f64>),
}

impl Origin {
    /// The true error over the held-out one. Chosen runs lie where no other can stand in for them.
    pub(super) fn realism(&self) -> f64 {
        if matches!(self, Self::Calls) { 0.4 } else { 1.0 }
    }
}
