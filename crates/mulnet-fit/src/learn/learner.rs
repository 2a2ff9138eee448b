//! What the driver asks of every learner.

use mulnet_runtime::base::error::Result;

use crate::{
    problem::{Method, Stop},
    reference::Reference,
    source::Source,
    verify::Judge,
};

pub(crate) trait Learner {
    /// Calls the function until it sees no error above its target, or has a [`Self::stop`].
    fn refine(&mut self, source: &mut Source) -> Result<()>;
    /// The best so far, or `None` if it gives way to another learner.
    fn learned(&self, source: &Source) -> Option<Learned>;
    /// Takes in what the checks have found. Returns whether that gives it more to do.
    fn review(&mut self, judge: &mut Judge, source: &mut Source) -> Result<bool>;
    /// Why it can go no further.
    fn stop(&self) -> Option<Stop>;
}

pub(crate) struct Learned {
    pub reference: Reference,
    pub method: Method,
    /// What it found out about the function, for the report.
    pub findings: Option<String>,
}

/// Shares of the tolerance.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Shares {
    /// What a learner aims for by its own estimate.
    pub target: f64,
    /// What the checks may then find.
    pub passing: f64,
}
