//! Turning a reference into the best network for a goal.
//!
//! Nothing here calls the function. Candidates are compared by a model of their cost, not by a
//! clock, so the result is repeatable.

mod cost;
mod intervals;
mod patches;
mod piecewise;
mod single;

use self::{cost::Cost, piecewise::Piecewise};
use crate::{
    error::{Result, named_choice},
    eval::{Isa, pickable_cells},
    network::Network,
    progress::Watch,
    reference::{Leaf, Reference},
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
}

impl Request<'_> {
    /// The error that the network may add to `output` in `leaf`, where its magnitude is `floor` or more.
    fn budget(&self, leaf: &Leaf, output: usize, floor: f64) -> f64 {
        let gain = if self.is_relative { (floor / leaf.floor[output]).max(1.0) } else { 1.0 };
        self.share * leaf.allowed[output] * gain
    }

    fn cost(&self) -> Cost {
        Cost { goal: self.goal, lanes: Isa::chosen().lanes() }
    }

    pub fn shape(self, watch: &mut Watch) -> Result<Shaped> {
        let single = single::shape(&self, watch)?;
        if self.is_smooth {
            return Ok(single.shaped);
        }
        // Pieces must be clearly faster to make up for the jumps in their derivatives.
        let handicap = if self.goal == Goal::Speed { 0.75 } else { 0.0 };
        let to_beat =
            if single.shaped.limit.is_none() { single.cost - handicap } else { f64::INFINITY };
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
