//! What a shaper is asked for, and what it gives.

use mulnet_runtime::{accuracy::precision::Precision, base::error::named_choice, network::Network};

use crate::{
    reference::{Leaf, Reference},
    verify::{Rounding, probes},
};

named_choice! {
    /// What the network should be best at.
    #[derive(Default)]
    pub enum Goal("goal") {
        /// The fastest to evaluate on this processor.
        #[default]
        Speed = "speed",
        /// The fewest parameters.
        Size = "size",
        /// Only sums and products, in chains as short as can be, for homomorphic encryption.
        Depth = "depth",
    }
}

/// The most coefficients in a network of pieces: 16 MB in memory, and 45 MB in a file.
pub(crate) const MAX_COEFFICIENTS: usize = 2_000_000;

pub(crate) struct Shaped {
    pub network: Network,
    /// The highest degree in each input.
    pub degrees: Vec<usize>,
    pub reason: String,
    /// Why it may be further from the reference than was asked.
    pub limit: Option<String>,
}

#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub reference: &'a Reference,
    /// The share of each leaf's allowed error that the network may add.
    pub share: f64,
    pub is_relative: bool,
    pub goal: Goal,
    pub is_smooth: bool,
    pub precision: Precision,
    pub max_levels: Option<usize>,
}

impl Request<'_> {
    /// The error that the network may add to `output` in `leaf`, where its magnitude is `floor` or more.
    pub(super) fn budget(&self, leaf: &Leaf, output: usize, floor: f64) -> f64 {
        let gain = if self.is_relative { (floor / leaf.floor[output]).max(1.0) } else { 1.0 };
        let budget = self.share * leaf.allowed[output] * gain;
        if self.precision == Precision::F64 {
            return budget;
        }
        // An error far below the rounding of the result would cost size and gain nothing.
        let peak = self.reference.sizes[output].peak;
        let size = if self.is_relative { floor.max(leaf.floor[output]) } else { peak };
        budget.max(size * self.precision.epsilon() / 4.0)
    }

    /// The error that the network may add to `output` anywhere.
    pub(super) fn least_budget(&self, output: usize) -> f64 {
        let budgets = self.reference.leaves.iter().map(|leaf| self.budget(leaf, output, 0.0));
        budgets.fold(f64::INFINITY, f64::min)
    }

    /// Whether its rounding is within the budget. One long polynomial rounds far more than pieces do.
    pub(super) fn rounds_well(&self, network: &Network) -> bool {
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
