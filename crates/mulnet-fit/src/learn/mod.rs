//! Spending as few calls as possible on an accurate reference. A learner knows nothing of goals.
//!
//! It may use `problem`, `numerics`, `formula`, `chart`, `reference`, `source` and `verify`.

pub(crate) mod borders;
mod charting;
mod chebyshev;
mod learner;
mod many;
mod noise;
mod pole;
mod train_for_cells;

pub(crate) use self::{
    charting::{Charting, Extent},
    learner::{Learned, Shares},
    many::SeriesKind,
};
use self::{chebyshev::Grids, learner::Learner, many::Portfolio, train_for_cells::TrainForCells};
use crate::{
    problem::{Budgeted, Problem},
    source::Source,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum LearnerKind {
    /// Nested Chebyshev grids on cells, for one to three inputs.
    Cells,
    /// A tensor train that is multiplied out into one cell.
    TrainForCells,
    /// Sparse polynomials and tensor trains in competition, unless a `family` is given.
    Series { family: Option<SeriesKind>, has_charts: bool },
}

impl LearnerKind {
    /// Makes the first calls.
    pub fn start<'a>(
        self,
        problem: &'a Problem,
        shares: Shares,
        source: &mut Source,
    ) -> Budgeted<Box<dyn Learner + 'a>> {
        Ok(match self {
            Self::Cells => Box::new(Grids::new(source, shares.target, problem.awaits_a_chart)?),
            Self::TrainForCells => Box::new(TrainForCells::new(problem, shares, source)?),
            Self::Series { family, has_charts } => {
                let scope = many::Scope { family, has_charts, is_impatient: false };
                Box::new(Portfolio::new(problem, scope, shares, source)?)
            }
        })
    }
}
