//! The limits of size, which are checked before a network is made.

use mulnet_runtime::{
    base::error::{Error, Result},
    model::report::counted,
};

/// The memory of a build is at most about 500 bytes a neuron, or 60 bytes a weight.
const MAX_NEURONS: f64 = 4e6;
const MAX_WEIGHTS: f64 = 12e6;
/// Finding and checking a series takes time as the square of its degree.
pub(super) const MAX_DEGREE: usize = 10_000;

/// The predicted size of a network. It is in doubles, since a request may be absurdly large.
#[derive(Clone, Copy, Default)]
pub(super) struct NetworkSize {
    pub neurons: f64,
    pub weights: f64,
}

impl NetworkSize {
    pub fn times(self, factor: f64) -> Self {
        Self { neurons: factor * self.neurons, weights: factor * self.weights }
    }

    /// `what` is the request, as in "64 terms".
    pub fn check(self, what: &str, advice: &str) -> Result<()> {
        if self.neurons <= MAX_NEURONS && self.weights <= MAX_WEIGHTS {
            return Ok(());
        }
        Err(Error::argument(format!(
            "{what} would take about {} and {}, and the limit is {} and {}; {advice}",
            roughly(self.neurons, "neuron"),
            roughly(self.weights, "weight"),
            roughly(MAX_NEURONS, "neuron"),
            roughly(MAX_WEIGHTS, "weight"),
        )))
    }
}

pub(super) fn check_degree(degree: f64, advice: &str) -> Result<()> {
    if degree <= MAX_DEGREE as f64 {
        return Ok(());
    }
    Err(Error::argument(format!(
        "a polynomial of degree {degree:.0} is needed, with about {} as a chain of products, and \
         the limit is degree {MAX_DEGREE}; {advice}",
        roughly(3.0 * degree, "neuron")
    )))
}

/// A predicted count with its noun.
pub(super) fn roughly(count: f64, noun: &str) -> String {
    if count < 1e9 { counted(count.ceil() as usize, noun) } else { format!("{count:.1e} {noun}s") }
}
