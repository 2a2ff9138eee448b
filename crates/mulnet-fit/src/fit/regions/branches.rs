//! A formula as its smooth branches, each fitted on the whole box, and the signs that choose among them.
//!
//! That takes no search, and works with any number of inputs. But a branch may have no value, or be hard to
//! fit, where it is not taken.

use mulnet_runtime::{
    accuracy::tolerance::Size,
    base::error::ErrorKind,
    geometry::region::Frame,
    model::report::{BorderKind, BorderReport},
    network::{Builder, Network, Regions, Value},
};

use super::{graphs::aside, tree::Tree};
use crate::{
    chart::Region,
    fit::driver::fit_box,
    formula::Formula,
    problem::{Budgeted, Halt, Options, Stop},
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
    let (Some(formula), condition) =
        (source.formula().cloned(), source.constraints.condition.clone())
    else {
        return Ok(None);
    };
    // In a plane, a subdivision follows any condition, and spares the formula what lies outside.
    if !source.constraints.dependent().is_empty()
        || condition.is_some() && source.given().dimension() < 3
    {
        return Ok(None);
    }
    let points = probes(source.given().spans(), PROBES);
    let mut branches = Branches { tree, source, points };
    let count = |own: &Formula| branches.count(own, MAX_BRANCHES);
    if !(2..=MAX_BRANCHES).contains(&(count(&formula) * condition.as_ref().map_or(1, count))) {
        return Ok(None);
    }
    match branches.grow(&formula, condition.as_ref()) {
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

    /// That of its branches, or some number above `most`.
    fn count(&self, formula: &Formula, most: usize) -> usize {
        let Some((switch, _)) = self.first_switch(formula).filter(|_| most > 0) else { return 1 };
        let below = self.count(&formula.held(switch, false), most - 1);
        below + self.count(&formula.held(switch, true), most.saturating_sub(below))
    }

    /// The switches of the `condition` come first. `None` is outside the domain.
    fn grow(
        &mut self,
        formula: &Formula,
        condition: Option<&Formula>,
    ) -> Budgeted<Option<Regions>> {
        let own = condition.unwrap_or(formula);
        let Some((switch, point)) = self.first_switch(own) else {
            let first = &self.points[..self.source.given().dimension()];
            return match condition.map(|condition| condition.evaluate(first, 1)[0] > 0.0) {
                Some(true) => self.grow(formula, None),
                Some(false) => Ok(None),
                None => self.leaf(formula.clone()).map(Some),
            };
        };
        let holds = condition.and_then(|condition| condition.holds_where_positive(switch));
        let (fork, error) = self.fork(own.deciding(switch), holds)?;
        let kind = if holds.is_some() { BorderKind::Bound } else { BorderKind::Switch };
        self.tree.borders.push(BorderReport::new(kind, error, point));
        let (mut sides, mut starts) = ([None, None], [self.tree.leaf_count(); 3]);
        for side in 0..2 {
            let held = own.held(switch, side == 1);
            sides[side] = if condition.is_some() {
                self.grow(formula, Some(&held))?
            } else {
                self.grow(&held, None)?
            };
            starts[side + 1] = self.tree.leaf_count();
        }
        if condition.is_none() && formula.jumps_at(switch) {
            self.tree.jumps.add(starts, 1.0);
        }
        Ok((sides != [None, None]).then(|| Regions::fork(fork, sides)))
    }

    /// The network that forks by the sign of `deciding`, with its error. The border of a comparison goes
    /// to the side on which that `holds`.
    fn fork(&self, deciding: Formula, holds: Option<bool>) -> Budgeted<(Network, f64)> {
        let (whole, inputs) = (self.tree.problem, self.source.given().dimension());
        let share = |size: &Size| whole.tolerance.allowed(*size, size.peak) / size.peak;
        let slack = self.tree.sizes.iter().map(share).fold(whole.border, f64::min);
        let mut options = Options::new(whole.chart.domain.clone());
        (options.tol, options.threads) =
            (Some((PRECISION[0] * slack).max(PRECISION[1])), self.source.threads);
        let (problem, mut source) = aside(whole, &options, Function::Formula(deciding))?;
        let fitted = fit_box(&problem, &mut source, &[])?;
        if fitted.unfinished().is_some() || fitted.error() > slack.max(PRECISION[1]) {
            return Err(Stop::Slow.into());
        }
        let outward = 2.0 * fitted.error().max(PRECISION[1]) * fitted.sizes[0].peak;
        let mut builder = Builder::new(vec![Frame::IDENTITY; inputs]);
        let passed: Vec<Value> = (0..inputs as Value).collect();
        let sign = builder.append(&fitted.regions.network, &passed)[0];
        let sign = builder.affine(
            &[(sign, 1.0)],
            holds.map_or(0.0, |holds| if holds { outward } else { -outward }),
        );
        Ok((builder.finish([sign].into_iter().chain(passed)), fitted.error()))
    }

    fn leaf(&mut self, branch: Formula) -> Budgeted<Regions> {
        let region = Region::plain(self.source.given());
        let problem = self.tree.leaf_problem(&region, self.source);
        let misses = self.tree.misses.concat();
        self.source.enter(region.clone(), &problem);
        self.source.lookout = Lookout::new(problem.budget.calls, true);
        let outcome = self.source.with_formula(branch, |source| fit_box(&problem, source, &misses));
        self.source.enter(region.clone(), self.tree.problem);
        match outcome? {
            // A limit of bytes would hold the other way too.
            outcome if outcome.meets(&problem) || problem.max_bytes.is_some() => {
                Ok(self.tree.add_leaf(&region, Some(outcome)))
            }
            _ => Err(Stop::Slow.into()),
        }
    }
}
