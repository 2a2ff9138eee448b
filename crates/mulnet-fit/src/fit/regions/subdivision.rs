//! Parting the domain until each region can be fitted as a box.
//!
//! The borders that the user states come first: dependent bounds, the steps of the condition, and once a
//! learner has given way, those of the formula. Any others are found from values.

use std::rc::Rc;

use mulnet_runtime::{
    base::error::{Error, ErrorKind},
    model::report::BorderReport,
    network::{MAX_FORKS_DEEP, Regions},
};

use super::{
    forks::{Fork, Origin},
    lookout::{Points, fit_unless_parted, within},
    tree::Tree,
};
use crate::{
    chart::Region,
    fit::{driver::fit_box, report::Outcome},
    formula::Formula,
    learn::borders::{Parting, Probe, Survey},
    problem::{Budgeted, Failures, Halt, Problem, Stop},
    source::{Lookout, Source},
    verify::probes,
};

/// With more, a border winds too much for regions to pay: among up to three inputs, and among more.
const MAX_FORKS: [usize; 2] = [300, 16];
/// After so many regions that miss, no more are made.
const MAX_UNRESOLVED: usize = 6;
/// After so many cuts in a row, a border that has not been followed never will be.
const MAX_CUTS: usize = 16;
/// The points that look for both branches of a switch, which a few lines may miss.
const SWITCH_PROBES: usize = 2000;
/// A point of a survey within this share of the range from a face lies on the border that made the face.
const ON_A_FACE: f64 = 1e-5;
/// Kinks of fewer tolerances are left to cells once cuts have not helped, as where two of them fade out together.
const SLIGHT: f64 = 100.0;
/// The most calls for a box whose border could not be followed.
const LAST_RESORT: usize = 30_000;

/// There is a border near each of `suspects`.
pub(super) fn grow(tree: &mut Tree, source: &mut Source, suspects: &Points) -> Budgeted<Regions> {
    let bounds = source.constraints.dependent();
    let mut region =
        Region::whole(source.given(), |axis| bounds.iter().all(|bound| bound.0 != axis));
    bounds.iter().for_each(|&(axis, is_upper)| region.widen(axis, is_upper));
    let cell = Cell {
        region,
        bounds,
        conditions: source.constraints.condition.iter().cloned().collect(),
        formula: source.formula().cloned(),
        needs_a_survey: !suspects.is_empty(),
        has_given_way: !suspects.is_empty(),
        suspects: suspects.clone(),
        cuts: 0,
    };
    let grown = Subdivision { tree, source, forks: 0, last_found: None }.grow(cell)?;
    grown.ok_or_else(|| {
        Error::argument(
            "the domain is too thin to be fitted; use its own coordinates as the inputs",
        )
        .into()
    })
}

#[derive(Clone)]
struct Cell {
    region: Region,
    /// The dependent bounds that are still to come.
    bounds: Vec<(usize, bool)>,
    /// These lack the switches that have one sign all over the cell.
    conditions: Vec<Formula>,
    formula: Option<Formula>,
    /// Whether a learner has, here or in a cell around it.
    has_given_way: bool,
    needs_a_survey: bool,
    suspects: Points,
    /// The forks in a row before it that followed no border.
    cuts: usize,
}

/// What becomes of a cell.
enum Fate {
    Outside,
    Fitted(Option<Box<Outcome>>),
    /// With the points of borders that its survey found.
    Parted(Box<Fork>, Origin, Points),
}

struct Subdivision<'a, 'tree, 'source> {
    tree: &'a mut Tree<'tree>,
    source: &'a mut Source<'source>,
    /// Those that took a search.
    forks: usize,
    /// A point on the last border that a survey found.
    last_found: Option<Vec<f64>>,
}

impl Subdivision<'_, '_, '_> {
    fn grow(&mut self, mut cell: Cell) -> Budgeted<Option<Regions>> {
        let fate = match self.decide(&mut cell) {
            Err(Halt::Stopped(stop)) => {
                let is_known = matches!(stop, Stop::Border(..));
                let stop = if is_known { stop } else { self.unresolved(&cell, Some(stop)) };
                self.tree.stops.push(stop);
                Fate::Fitted(None)
            }
            fate => fate?,
        };
        match fate {
            Fate::Outside => Ok(None),
            Fate::Fitted(outcome) => {
                Ok(Some(self.tree.add_leaf(&cell.region, outcome.map(|outcome| *outcome))))
            }
            Fate::Parted(fork, origin, found) => self.part(cell, *fork, origin, found),
        }
    }

    fn unresolved(&self, cell: &Cell, cause: Option<Stop>) -> Stop {
        match cell.suspects.first().or(self.last_found.as_ref()) {
            Some(point) => Stop::Border(self.source.given().describe(point), cause.map(Box::new)),
            None => cause.unwrap_or(Stop::Slow),
        }
    }

    fn part(
        &mut self,
        cell: Cell,
        fork: Fork,
        origin: Origin,
        found: Points,
    ) -> Budgeted<Option<Regions>> {
        let Fork { border, kind, leeway, error, misplacement, point } = fork;
        let (axis, border) = (border.axis, Rc::new(border));
        let report = |kind| {
            BorderReport::new(kind, error / cell.region.units[axis], cell.region.to_domain(&point))
        };
        let (listed, first) = (self.tree.borders.len(), self.tree.leaf_count());
        self.tree.borders.extend(kind.map(report));
        let around = self.tree.misplacement;
        self.tree.misplacement += misplacement;
        let (mut sides, mut middle) = ([None, None], first);
        for (is_above, region) in [false, true].into_iter().zip(cell.region.sides(&border)) {
            middle = self.tree.leaf_count();
            let is_empty = border.empty_side == Some(is_above);
            let Some(region) = region.filter(|_| !is_empty || origin == Origin::Values) else {
                continue;
            };
            let is_inner = |point: Vec<f64>| {
                kind.is_none()
                    || region.spans[axis].frame().apply(point[axis]).abs() < 1.0 - ON_A_FACE
            };
            let suspects: Points = found
                .iter()
                .filter(|point| region.find(point).is_some_and(is_inner))
                .cloned()
                .collect();
            let needs_a_survey = origin == Origin::Values && (is_empty || !suspects.is_empty());
            let cuts = if kind.is_some() { 0 } else { cell.cuts + 1 };
            sides[usize::from(is_above)] =
                self.grow(Cell { region, suspects, needs_a_survey, cuts, ..cell.clone() })?;
        }
        self.tree.misplacement = around;
        if let Some(leeway) = leeway {
            self.tree.jumps.add([first, middle, self.tree.leaf_count()], leeway);
        }
        if sides == [None, None] {
            self.tree.borders.truncate(listed);
            return Ok(None);
        }
        Ok(Some(Regions::fork(cell.region.fork(&border), sides)))
    }

    fn decide(&mut self, cell: &mut Cell) -> Budgeted<Fate> {
        let problem = self.tree.problem;
        self.source.restrict(0, problem.budget.deadlines[0]);
        while !cell.bounds.is_empty() {
            let (axis, is_upper) = cell.bounds.remove(0);
            match Fork::at_a_bound(problem, &cell.region, (axis, is_upper), self.source)? {
                Some(fork) => {
                    return Ok(Fate::Parted(
                        fork.into(),
                        Origin::Condition { holds: None },
                        Vec::new(),
                    ));
                }
                None => {
                    cell.conditions.extend(self.source.constraints.as_condition(axis, is_upper))
                }
            }
        }
        while !cell.conditions.is_empty() {
            let mut condition = cell.conditions.remove(0);
            let parted = self.by_switches(cell, &mut condition, |own, switch| {
                Origin::Condition { holds: own.holds_where_positive(switch) }
            })?;
            if let Some(parted) = parted {
                cell.conditions.insert(0, condition);
                return Ok(parted);
            }
            let middle: Vec<f64> = cell.region.spans.iter().map(|span| span.point(0.0)).collect();
            if condition.evaluate(&cell.region.to_domain(&middle), 1)[0] != 1.0 {
                return Ok(Fate::Outside);
            }
        }
        let mut fitted = None;
        let misses = self.tree.misses.iter().filter(|point| cell.region.find(point).is_some());
        let misses: Points = misses.cloned().collect();
        let mut has_tried = false;
        loop {
            if cell.has_given_way
                && let Some(mut formula) = cell.formula.take()
            {
                let parted = self.by_switches(cell, &mut formula, |own, switch| {
                    Origin::Switch { jumps: own.jumps_at(switch) }
                })?;
                if let Some(parted) = parted {
                    cell.formula = Some(formula);
                    return Ok(parted);
                }
            }
            if cell.needs_a_survey
                && let Some(fate) = self.by_values(cell, &misses, has_tried)?
            {
                return Ok(fate);
            }
            if has_tried {
                return self.last_resort(cell, fitted);
            }
            let own = self.tree.leaf_problem(&cell.region, self.source);
            let suspects;
            (suspects, fitted) = fit_unless_parted(
                problem,
                &own,
                &cell.region,
                &within(&cell.region, &misses).concat(),
                self.source,
            )?;
            self.source.enter(Region::plain(self.source.given()), problem);
            self.source.restrict(0, problem.budget.deadlines[0]);
            let Some(suspects) = suspects else { return Ok(Fate::Fitted(fitted.map(Box::new))) };
            (cell.suspects, cell.has_given_way, cell.needs_a_survey, has_tried) =
                (suspects, true, true, true);
        }
    }

    fn may_part(&self, cell: &Cell) -> bool {
        cell.region.depth() + 1 < MAX_FORKS_DEEP
            && cell.cuts < MAX_CUTS
            && self.tree.stops.len() < MAX_UNRESOLVED
            && self.forks < MAX_FORKS[usize::from(cell.region.spans.len() > 3)]
    }

    /// Parts the cell at the first switch of `formula` that changes in it, and drops those before that.
    fn by_switches(
        &mut self,
        cell: &mut Cell,
        formula: &mut Formula,
        origin: fn(&Formula, usize) -> Origin,
    ) -> Budgeted<Option<Fate>> {
        let (problem, region, inputs) = (self.tree.problem, &cell.region, cell.region.spans.len());
        let mut points = probes(&region.spans, SWITCH_PROBES);
        // Those on the faces may be on a border that is known already.
        points.truncate(SWITCH_PROBES / 2 * inputs);
        points.extend(
            self.tree
                .checks
                .some_with_values()
                .chain(self.tree.misses.iter().map(|point| &point[..]))
                .filter_map(|point| region.find(point))
                .flatten(),
        );
        let in_domain = region.to_domain(&points);
        while let Some(&switch) = formula.switches().first() {
            let (deciding, may_part) = (formula.deciding(switch), self.may_part(cell));
            let signs = deciding.evaluate(&in_domain, 1);
            let positive = signs.iter().filter(|&&sign| sign > 0.0).count();
            let is_positive = 2 * positive > signs.len();
            let rare =
                points.chunks(inputs).zip(&signs).filter(|pair| (*pair.1 > 0.0) != is_positive);
            let suspects: Points = rare.take(1).map(|pair| pair.0.to_vec()).collect();
            let probe = &mut Probe {
                switch: Some(&deciding),
                ..Probe::new(self.source, region, problem, &[])
            };
            let survey = Survey::new(region.spans.clone(), &suspects, probe)?;
            if let Some(parting) = survey.parting(probe)? {
                let found: Points = survey.points().map(|point| region.to_domain(point)).collect();
                self.last_found = found.first().cloned();
                let fork = if may_part {
                    fork(problem, &survey, parting, origin(formula, switch), probe)?
                } else {
                    None
                };
                let fork = fork
                    .ok_or_else(|| Stop::Border(self.source.given().describe(&found[0]), None))?;
                self.forks += 1;
                return Ok(Some(Fate::Parted(fork.into(), origin(formula, switch), Vec::new())));
            }
            *formula = formula.held(switch, is_positive);
        }
        Ok(None)
    }

    /// `None` if no border shows that can be followed. Only once a learner `has_tried` is an edge along a
    /// face worth a fork.
    fn by_values(
        &mut self,
        cell: &mut Cell,
        misses: &Points,
        has_tried: bool,
    ) -> Budgeted<Option<Fate>> {
        let (problem, may_part) = (self.tree.problem, self.may_part(cell));
        let region = &cell.region;
        let mut suspects = within(region, &cell.suspects);
        // A few lines may miss an island of values.
        if suspects.is_empty() && problem.failures == Failures::Outside {
            suspects = within(region, misses);
            suspects.extend(
                self.tree.checks.some_with_values().filter_map(|point| region.find(point)).take(1),
            );
        }
        let probe = &mut Probe::new(self.source, region, problem, &self.tree.sizes);
        probe.sharpen(&self.tree.checks.some_with_values().take(3).collect::<Vec<_>>())?;
        let survey = Survey::new(region.spans.clone(), &suspects, probe)?;
        if !survey.has_values() {
            return Ok(Some(Fate::Outside));
        }
        let found: Points = survey.points().map(|point| region.to_domain(point)).collect();
        if !found.is_empty() {
            (cell.suspects, self.last_found) = (found.clone(), found.first().cloned());
        }
        if cell.cuts >= 2
            && !has_tried
            && region.spans.len() == 2
            && survey.excess() * probe.tolerance.tol / problem.tolerance.tol < SLIGHT
        {
            return self.last_resort(cell, None).map(Some);
        }
        let parting = if may_part { survey.parting(probe)? } else { return Ok(None) };
        let Some(parting) = parting.or_else(|| survey.along_a_face().filter(|_| has_tried)) else {
            return Ok(None);
        };
        let fork = fork(problem, &survey, parting, Origin::Values, probe)?;
        self.forks += 1;
        Ok(fork.map(|fork| Fate::Parted(fork.into(), Origin::Values, found)))
    }

    /// Cells may follow a short stretch of border. A learner may have `fitted` them already.
    fn last_resort(&mut self, cell: &Cell, fitted: Option<Outcome>) -> Budgeted<Fate> {
        let ceiling = self.source.ceiling;
        let most = if self.tree.stops.is_empty() { LAST_RESORT } else { LAST_RESORT / 30 };
        self.source.ceiling = ceiling.min(self.source.calls() + most);
        let own = self.tree.leaf_problem(&cell.region, self.source);
        self.source.lookout = Lookout::default();
        self.source.enter(cell.region.clone(), &own);
        let outcome = fitted.map_or_else(|| fit_box(&own, self.source, &[]), Ok);
        self.source.ceiling = ceiling;
        self.source.enter(Region::plain(self.source.given()), self.tree.problem);
        let outcome = match outcome {
            Err(Halt::Failed(error)) if error.kind() != ErrorKind::Singular => {
                return Err(error.into());
            }
            outcome => outcome.ok(),
        };
        if !outcome.as_ref().is_some_and(|outcome| outcome.meets(&own)) {
            self.tree.stops.push(self.unresolved(cell, None));
        }
        Ok(Fate::Fitted(outcome.map(Box::new)))
    }
}

/// At `parting`, or else at a straight cut that may make it easier to follow. `None` if a side would have no room.
fn fork(
    problem: &Problem,
    survey: &Survey,
    parting: Parting,
    origin: Origin,
    probe: &mut Probe,
) -> Budgeted<Option<Fork>> {
    let fork = match Fork::new(problem, parting, origin, probe)? {
        None => Fork::new(problem, survey.cut(), origin, probe)?,
        fork => fork,
    };
    Ok(fork.filter(|fork| probe.region.has_room_beside(&fork.border)))
}
