//! Turning a reference into the best network for a goal.
//!
//! Nothing here calls the function. Candidates are compared by a model of their cost, not by a
//! clock, so the result is repeatable.

mod cost;
mod depth;
mod factored;
mod intervals;
mod levels;
pub(crate) mod many;
mod patches;
mod piecewise;
pub(crate) mod regressed;
mod remez;
mod single;

use mulnet_runtime::{
    accuracy::precision::Precision,
    base::{
        error::{Result, named_choice},
        progress::Watch,
    },
    eval::{Isa, pickable_cells},
    network::Network,
};

use self::{cost::Cost, piecewise::Piecewise};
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
    fn budget(&self, leaf: &Leaf, output: usize, floor: f64) -> f64 {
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
    fn least_budget(&self, output: usize) -> f64 {
        let budgets = self.reference.leaves.iter().map(|leaf| self.budget(leaf, output, 0.0));
        budgets.fold(f64::INFINITY, f64::min)
    }

    /// Whether its rounding is within the budget. One long polynomial rounds far more than pieces do.
    fn rounds_well(&self, network: &Network) -> bool {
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

    fn cost(&self) -> Cost {
        Cost { goal: self.goal, lanes: Isa::chosen().lanes() }
    }

    pub fn shape(self, watch: &mut Watch) -> Result<Shaped> {
        if self.goal == Goal::Depth {
            return depth::shape(&self, watch);
        }
        let single = single::shape(&self, watch)?;
        if self.is_smooth {
            return Ok(single.shaped);
        }
        // Pieces must be clearly faster to make up for the jumps in their derivatives.
        let handicap = if self.goal == Goal::Speed { 0.75 } else { 0.0 };
        let is_usable = single.shaped.limit.is_none() && self.rounds_well(&single.shaped.network);
        let to_beat = if is_usable { single.cost - handicap } else { f64::INFINITY };
        if let Some(pieces) = self.best_pieces(to_beat, watch)? {
            return Ok(pieces.into_shaped());
        }
        if single.shaped.limit.is_none() {
            return Ok(single.shaped);
        }
        // The best model is now the most accurate one that is not too large.
        let mut loosened = self;
        while loosened.share < f64::MAX {
            watch.tick()?;
            loosened.share *= (loosened.share * 100.0).clamp(100.0, 1e6);
            if let Some(pieces) = patches::roomiest(&loosened) {
                let limit = Some(format!(
                    "the network would need more than {MAX_COEFFICIENTS} coefficients"
                ));
                return Ok(Shaped { limit, ..pieces.into_shaped() });
            }
        }
        Ok(single.shaped)
    }

    /// The cheapest network of pieces, if any costs less than `to_beat`.
    fn best_pieces(&self, mut to_beat: f64, watch: &mut Watch) -> Result<Option<Piecewise>> {
        let mut best = None;
        if self.reference.bounds().len() == 1 {
            for candidate in intervals::candidates(self, pickable_cells(self.cost().lanes)) {
                let cost = self.cost().of_pieces(&candidate);
                if cost < to_beat {
                    (to_beat, best) = (cost, Some(candidate));
                }
            }
        }
        Ok(patches::best(self, to_beat, watch)?.or(best))
    }
}
