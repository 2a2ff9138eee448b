//! A formula as its smooth branches, each fitted on the whole box, and the signs that choose among them.
//!
//! That takes no search, and works with any number of inputs. But a branch may have no value, or be hard to
//! fit, where it is not taken.

use mulnet_runtime::{
    accuracy::tolerance::{Measure, Size},
    base::error::ErrorKind,
    geometry::region::Frame,
    model::report::{BorderKind, BorderReport},
    network::{Builder, Regions, Value},
};

use super::{graphs::aside, tree::Tree};
use crate::{
    chart::Region,
    fit::{driver::fit_box, report::Outcome},
    formula::Formula,
    problem::{Budgeted, Halt, Options},
    source::{Function, Lookout, Source},
    verify::probes,
};

/// Their number may double with each switch.
const MAX_BRANCHES: usize = 32;
/// The points at which a switch must take both its branches.
const PROBES: usize = 8000;
/// What decides a switch is fitted to this share of the slack and of the tolerance, but to no less than the second number.
const PRECISION: [f64; 2] = [1e-3, 3e-14];

/// `None` unless the function is a formula, all of whose branches meet the tolerance.
pub(super) fn grow(tree: &mut Tree, source: &mut Source) -> Budgeted<Option<Regions>> {
    let Some(formula) = source.formula().cloned() else { return Ok(None) };
    let points = probes(source.given().spans(), PROBES);
    let mut branches = Branches { tree, source, points };
    let mut left = MAX_BRANCHES;
    if branches.first_switch(&formula).is_none() || !branches.count_down(&formula, &mut left) {
        return Ok(None);
    }
    match branches.grow(formula) {
        // Such as a root of a branch under a relative tolerance.
        Err(Halt::Failed(error))
            if matches!(error.kind(), ErrorKind::Singular | ErrorKind::Argument) =>
        {
            Ok(None)
        }
        Err(Halt::Stopped(_)) => Ok(None),
        grown => grown,
    }
}

struct Branches<'a, 'tree, 'source> {
    tree: &'a mut Tree<'tree>,
    source: &'a mut Source<'source>,
    points: Vec<f64>,
}

impl Branches<'_, '_, '_> {
    /// The innermost one that takes both its branches, with a point at which it changes.
    fn first_switch(&self, formula: &Formula) -> Option<(usize, Vec<f64>)> {
        formula.switches().into_iter().find_map(|switch| {
            let deciding = formula.deciding(switch);
            let signs = deciding.evaluate(&self.points, 1);
            let first = |sign: f64| {
                let index = signs.iter().position(|own| sign * own > 0.0)?;
                self.points.chunks(self.source.given().dimension()).nth(index)
            };
            Some((switch, deciding.last_positive(first(1.0)?, first(-1.0)?)))
        })
    }

    /// Takes the number of branches from `left`, unless there are more.
    fn count_down(&self, formula: &Formula, left: &mut usize) -> bool {
        match self.first_switch(formula) {
            Some((switch, _)) => [false, true]
                .into_iter()
                .all(|sign| self.count_down(&formula.held(switch, sign), left)),
            None => left.checked_sub(1).map(|less| *left = less).is_some(),
        }
    }

    fn grow(&mut self, formula: Formula) -> Budgeted<Option<Regions>> {
        let Some((switch, point)) = self.first_switch(&formula) else { return self.leaf(formula) };
        let (whole, inputs) = (self.tree.problem, point.len());
        let mut options = Options::new(whole.chart.domain.clone());
        let share = |size: &Size| whole.tolerance.allowed(*size, size.peak) / size.peak;
        let slack = self.tree.sizes.iter().map(share).fold(whole.border, f64::min);
        (options.tol, options.measure) =
            ((PRECISION[0] * slack).max(PRECISION[1]), Measure::Scaled);
        options.threads = self.source.threads;
        let (problem, mut source) =
            aside(whole, &options, Function::Formula(formula.deciding(switch)))?;
        let deciding = fit_box(&problem, &mut source, &[])?;
        if deciding.unfinished().is_some() || deciding.error() > slack.max(PRECISION[1]) {
            return Ok(None);
        }
        let mut builder = Builder::new(vec![Frame::IDENTITY; inputs]);
        let passed: Vec<Value> = (0..inputs as Value).collect();
        let sign = builder.append(&deciding.regions.network, &passed);
        self.tree.borders.push(BorderReport::new(BorderKind::Switch, deciding.error(), point));

        let first = self.tree.leaf_count();
        let Some(below) = self.grow(formula.held(switch, false))? else { return Ok(None) };
        let middle = self.tree.leaf_count();
        let Some(above) = self.grow(formula.held(switch, true))? else { return Ok(None) };
        if formula.jumps_at(switch) {
            self.tree.jumps.add([first, middle, self.tree.leaf_count()], 1.0);
        }
        Ok(Some(Regions::fork(builder.finish([sign, passed].concat()), [Some(below), Some(above)])))
    }

    fn leaf(&mut self, branch: Formula) -> Budgeted<Option<Regions>> {
        let region = Region::plain(self.source.given());
        let problem = self.tree.leaf_problem(&region, self.source);
        let misses = self.tree.misses.concat();
        self.source.enter(region.clone(), &problem);
        self.source.lookout = Lookout::new(problem.budget.calls, true);
        let outcome = self.source.with_formula(branch, |source| fit_box(&problem, source, &misses));
        self.source.enter(region.clone(), self.tree.problem);
        // A limit of bytes would hold the other way too.
        let is_kept = |outcome: &Outcome| outcome.meets(&problem) || problem.max_bytes.is_some();
        Ok(Some(outcome?).filter(is_kept).map(|outcome| self.tree.add_leaf(&region, Some(outcome))))
    }
}
