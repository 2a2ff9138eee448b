//! Pieces in place of one polynomial, where they are cheaper or it cannot follow the reference.

use mulnet_runtime::{
    base::{error::Result, progress::Watch},
    network::{Layer, Network},
};

use super::{
    intervals, patches,
    piecewise::Piecewise,
    request::{MAX_COEFFICIENTS, Request, Shaped},
};
use crate::problem::{Goal, Stop};

/// The cycles by which pieces must be faster to make up for the jumps in their derivatives.
const HANDICAP: f64 = 0.75;
/// A series of up to this many terms takes about twice as long as moving its points. It is
/// kept, since sums and products alone can go where pieces cannot.
const SHORT_SERIES: usize = 16;
/// The least and the most by which the error is let grow in a step, in search of a network that is
/// not too large. Between them, each step squares it.
const LOOSENING: [f64; 2] = [100.0, 1e6];

pub(super) fn shape(request: &Request, single: Shaped, watch: &mut Watch) -> Result<Shaped> {
    let is_usable = single.stop.is_none() && request.rounds_well(&single.network);
    let is_fast = request.cost.goal == Goal::Speed && is_short(&single.network);
    if is_usable && is_fast && request.cost.allows(&single.network) {
        return Ok(single);
    }
    let to_beat =
        if is_usable { request.cost.of_pure(&single.network, HANDICAP) } else { f64::INFINITY };
    if let Some(pieces) = cheapest(request, to_beat, watch)? {
        return Ok(pieces.into_shaped());
    }
    // The best model is now the most accurate one that is not too large.
    let (mut loosened, [least, most]) = (*request, LOOSENING);
    while single.stop.is_some() && loosened.share < f64::MAX {
        watch.tick()?;
        loosened.share *= (loosened.share * least).clamp(least, most);
        if let Some(pieces) = patches::roomiest(&loosened) {
            let stop = Some(Stop::Coefficients(MAX_COEFFICIENTS));
            return Ok(Shaped { stop, ..pieces.into_shaped() });
        }
    }
    Ok(single)
}

fn is_short(network: &Network) -> bool {
    let is_short = |series: &Vec<f64>| series.len() <= SHORT_SERIES;
    matches!(&network.layers[..], [Layer::Series { coefficients, .. }] if coefficients.iter().all(is_short))
}

/// The cheapest network of pieces, if any costs less than `to_beat`.
fn cheapest(request: &Request, mut to_beat: f64, watch: &mut Watch) -> Result<Option<Piecewise>> {
    let mut best = None;
    if request.reference.bounds().len() == 1 {
        for candidate in intervals::candidates(request) {
            let cost = candidate.cost(request.cost);
            if cost < to_beat {
                (to_beat, best) = (cost, Some(candidate));
            }
        }
    }
    Ok(patches::best(request, to_beat, watch)?.or(best))
}
