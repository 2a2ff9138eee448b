//! Options that several functions share.

use mulnet::{Domain, Input};
use pyo3::prelude::*;

use crate::errors::raise;

/// The name, bounds, kind and labels of an input.
pub(crate) type Range = (String, f64, f64, String, Vec<String>);

pub(crate) fn domain(ranges: Vec<Range>) -> PyResult<Domain> {
    let input = |(name, low, high, kind, labels): Range| {
        let input = match kind.as_str() {
            "log" => Input::Log(low, high),
            "integers" => Input::Integers(low as i64, high as i64),
            "choices" => Input::Choices(labels),
            _ => Input::Real(low, high),
        };
        (name, input)
    };
    Domain::with_inputs(ranges.into_iter().map(input)).map_err(raise)
}

pub(crate) fn ranges(domain: &Domain) -> Vec<Range> {
    let range = |(name, input): (&String, &Input)| {
        let kind = match input {
            Input::Log(..) => "log",
            Input::Integers(..) => "integers",
            Input::Choices(_) => "choices",
            _ => "real",
        };
        let (low, high) = input.bounds();
        (name.clone(), low, high, kind.into(), input.labels().to_vec())
    };
    domain.names().iter().zip(domain.inputs()).map(range).collect()
}

#[derive(FromPyObject)]
pub(crate) enum Tol {
    One(f64),
    InOrder(Vec<f64>),
    ByName(Vec<(String, f64)>),
}
