//! Turning a reference into the best network for a goal.
//!
//! Nothing here calls the function. Candidates are compared by a model of their cost, not by a
//! clock, so the result is repeatable.
//!
//! It may use `problem`, `numerics`, `chart`, `reference`, `regress` and `verify`.

mod cost;
mod depth;
mod factored;
mod intervals;
mod levels;
pub(crate) mod monotone;
mod patches;
mod pieces;
mod piecewise;
mod plane;
mod pruned;
mod regressed;
mod remez;
mod request;
mod single;

use mulnet_runtime::base::{error::Result, progress::Watch};

use self::request::Request;
pub(crate) use self::{cost::bytes, plane::plane, request::Shaped};
use crate::{problem::Problem, regress::Family, verify::Free};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Shaper {
    /// From cells: the polynomial of the least total degree.
    LeastDepth,
    /// From cells: one polynomial, with its small terms dropped.
    Polynomial,
    /// From cells, in place of that: a polynomial on each of many pieces.
    Pieces,
    /// From a series: the same, with its small terms dropped.
    Pruned,
    /// From a series, in place of that: units that are trained on it.
    Units(Family),
}

/// A network that differs from `reference` by at most `share` of `tol`. Each of `shapers` gets the
/// network of the one before, and keeps it unless it can do better.
pub(crate) fn shape(
    problem: &Problem,
    shapers: &[Shaper],
    mut reference: Free,
    (share, tol): (f64, f64),
    watch: &mut Watch,
) -> Result<Shaped> {
    let (mut best, on) = (None, |cells| Request::new(problem, cells, share));
    for &shaper in shapers {
        best = Some(match (shaper, &mut reference, best) {
            (Shaper::LeastDepth, &mut Free::Cells(cells), _) => depth::shape(&on(cells), watch)?,
            (Shaper::Polynomial, &mut Free::Cells(cells), _) => single::shape(&on(cells), watch)?,
            (Shaper::Pieces, &mut Free::Cells(cells), Some(best)) => {
                pieces::shape(&on(cells), best, watch)?
            }
            (Shaper::Pruned, Free::Series(series, distance), _) => {
                pruned::shape(problem, series, share * tol, distance, watch)?
            }
            (Shaper::Units(family), Free::Series(series, distance), Some(best)) => {
                let most = problem.method.map_or(best.network.parameters(), |_| usize::MAX);
                let limits = (share * tol, most);
                let units = regressed::shape(family, &series.change, limits, distance, watch)?;
                units
                    .filter(|units| units.stop.is_none() || problem.method.is_some())
                    .unwrap_or(best)
            }
            _ => unreachable!("a recipe's shapers suit its learner"),
        });
    }
    Ok(best.expect("a recipe has a shaper"))
}
