//! What a shaper is asked for, and what it gives.

use mulnet_runtime::{
    accuracy::{precision::Precision, tolerance::Measure},
    network::Network,
};

use super::cost::Cost;
use crate::{
    problem::{Method, Problem, Stop},
    reference::{Cells, Leaf},
    verify::{Rounding, probes},
};

/// The most coefficients in a network of pieces: 16 MB in memory, and 45 MB in a file.
pub(super) const MAX_COEFFICIENTS: usize = 2_000_000;
/// An error below this share of the rounding of the result would cost size and gain nothing.
const BELOW_ROUNDING: f64 = 0.25;

pub(crate) struct Shaped {
    pub network: Network,
    /// The highest degree in each input, if it comes from cells.
    pub degrees: Vec<usize>,
    pub reason: String,
    /// Why it may be further from the reference than was asked.
    pub stop: Option<Stop>,
    /// If it no longer has the form that was learned.
    pub method: Option<Method>,
}

impl Shaped {
    pub fn new(network: Network, reason: String) -> Self {
        Self { network, degrees: Vec::new(), reason, stop: None, method: None }
    }

    pub(super) fn levels(&self) -> usize {
        self.network.counts().map_or(0, |counts| counts.levels)
    }
}

/// The task of a shaper of cells.
#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    pub reference: &'a Cells,
    /// The share of each leaf's allowed error that the network may add.
    pub share: f64,
    pub is_relative: bool,
    pub cost: Cost,
    pub is_pure: bool,
    pub precision: Precision,
    pub max_levels: Option<usize>,
}

impl<'a> Request<'a> {
    pub fn new(problem: &Problem, reference: &'a Cells, share: f64) -> Self {
        let Problem { is_pure, precision, max_levels, .. } = *problem;
        let is_relative = problem.tolerance.measure == Measure::Relative;
        Self {
            reference,
            share,
            is_relative,
            cost: Cost::new(problem),
            is_pure,
            precision,
            max_levels,
        }
    }

    /// The error that the network may add to `output` in `leaf`, where its magnitude is `floor` or more.
    pub fn budget(&self, leaf: &Leaf, output: usize, floor: f64) -> f64 {
        let unit = |magnitude: f64| {
            Measure::Relative.unit(self.reference.size_in(leaf, output), magnitude)
        };
        let gain = if self.is_relative {
            (unit(floor.max(0.0)) / unit(leaf.floor[output])).max(1.0)
        } else {
            1.0
        };
        let budget = self.share * leaf.allowed[output] * gain;
        if self.precision == Precision::F64 {
            return budget;
        }
        let peak = self.reference.sizes[output].peak;
        let size = if self.is_relative { floor.max(leaf.floor[output]) } else { peak };
        budget.max(size * self.precision.epsilon() * BELOW_ROUNDING)
    }

    /// The error that the network may add to `output` anywhere.
    pub fn least_budget(&self, output: usize) -> f64 {
        let budgets = self.reference.leaves.iter().map(|leaf| self.budget(leaf, output, 0.0));
        budgets.fold(f64::INFINITY, f64::min)
    }

    /// Whether its rounding is within the budget. One long polynomial rounds far more than pieces do.
    pub fn rounds_well(&self, network: &Network) -> bool {
        const PROBES: usize = 200;
        let (reference, bounds) = (self.reference, self.reference.bounds());
        self.precision == Precision::F64 || {
            let mut rounding = Rounding::new(network, bounds);
            probes(bounds, PROBES).chunks(bounds.len()).all(|point| {
                let leaf = &reference.leaves[reference.tree.cell_of(point)];
                let mut outputs = rounding.at(point).into_iter().enumerate();
                outputs.all(|(output, at)| at.bound <= self.budget(leaf, output, at.value.abs()))
            })
        }
    }
}
