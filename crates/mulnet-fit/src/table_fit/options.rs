//! What a user may ask of a fit to a table.

use mulnet_runtime::{
    accuracy::tolerance::Measure, base::progress::Callback, geometry::domain::Domain,
};

use crate::{
    problem::{Method, Tolerances},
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
    pub seed: u64,
    pub threads: usize,
    pub progress: Option<Callback<'a>>,
}
