//! Turning a reference into the best network for a goal.
//!
//! Nothing here calls the function. Candidates are compared by a model of their cost, not by a
//! clock, so the result is repeatable.
//!
//! Of this crate, it may use `numerics`, `chart`, `reference`, `regress` and `verify`.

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
mod request;
mod single;

use mulnet_runtime::{
    base::{error::Result, progress::Watch},
    eval::pickable_cells,
};

use self::piecewise::Piecewise;
pub use self::request::Goal;
pub(crate) use self::request::{MAX_COEFFICIENTS, Request, Shaped};

impl Request<'_> {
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
