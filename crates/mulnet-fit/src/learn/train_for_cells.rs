//! A tensor train of few inputs, multiplied out so that it is checked and shaped as a grid's
//! polynomial would be.

use mulnet_runtime::{
    base::{error::Result, random::Random},
    geometry::partition::Partition,
};

use super::{
    learner::{Learned, Learner, Shares},
    many::{Portfolio, Scope, SeriesKind},
};
use crate::{
    numerics::polynomial::Polynomial,
    problem::{Budgeted, Method, Problem, Stop},
    reference::{Cells, Leaf, Reference},
    source::Source,
    verify::{Distance, Judge},
};

/// With a higher degree, grids that split the domain need fewer calls.
const MAX_LENGTH: usize = 80;

pub(super) struct TrainForCells<'a> {
    train: Portfolio<'a>,
    seed: u64,
}

impl<'a> TrainForCells<'a> {
    pub fn new(problem: &'a Problem, shares: Shares, source: &mut Source) -> Budgeted<Self> {
        let scope =
            Scope { family: Some(SeriesKind::TensorTrain), has_charts: false, is_impatient: true };
        Ok(Self { train: Portfolio::new(problem, scope, shares, source)?, seed: problem.seed })
    }
}

impl Learner for TrainForCells<'_> {
    fn refine(&mut self, source: &mut Source) -> Result<()> {
        self.train.refine(source)
    }

    fn learned(&self, source: &Source) -> Option<Learned> {
        let train = self.stop().is_none().then(|| self.train.series(source).0.best)?;
        let region = source.domain().spans().to_vec();
        let coefficients = train.coefficients(MAX_LENGTH)?;
        let sizes = Distance::new(&train, source, Random::new(self.seed, 0)).sizes;
        let leaf = Leaf {
            allowed: sizes.iter().map(|&size| source.tolerance.allowed(size, 0.0)).collect(),
            floor: vec![0.0; sizes.len()],
            unresolved: vec![0.0; sizes.len()],
            nodes: source.calls(),
            polynomial: Polynomial { region: region.clone(), coefficients },
        };
        let (partition, noise) =
            (Partition { bounds: region, cuts: vec![None] }, vec![None; sizes.len()]);
        let cells = Cells { tree: partition.tree(), partition, leaves: vec![leaf], noise, sizes };
        Some(Learned {
            reference: Reference::Cells(cells),
            method: Method::TensorTrain,
            findings: None,
        })
    }

    fn review(&mut self, judge: &mut Judge, source: &mut Source) -> Result<bool> {
        self.train.review(judge, source)
    }

    fn stop(&self) -> Option<Stop> {
        self.train.stop()
    }
}
