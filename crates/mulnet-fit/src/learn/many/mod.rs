//! Learning a function of many inputs, with no hints.
//!
//! A [`survey`] ranks the changes of variable, and the [`interactions`] pick the learner for each.
//! The incumbent then runs alone for as long as doubling its calls cuts its error well. Otherwise its
//! challengers get a fraction of its calls, and one that does better with them takes over.

mod cross;
mod grid;
mod interactions;
mod leja;
mod scheme;
mod sparse;
mod survey;
mod trial;

use mulnet_runtime::base::error::Result;

pub(crate) use self::trial::SeriesKind;
use self::{
    survey::{Survey, choose_anchor},
    trial::{Choice, Context, Trial},
};
use super::{
    learner::{Learned, Learner, Shares},
    noise, pole,
};
use crate::{
    problem::{Budgeted, Method, Problem, Stop, stop_of},
    reference::{
        BoxSeries, Reference,
        surrogate::{Body, Surrogate},
    },
    source::Source,
    verify::{Judge, Validation},
};

#[derive(Clone, Copy)]
pub(super) struct Scope {
    pub family: Option<SeriesKind>,
    pub has_charts: bool,
    /// Whether to give up as soon as progress is slow, since there is another way.
    pub is_impatient: bool,
}

pub(super) struct Portfolio<'a> {
    problem: &'a Problem,
    scope: Scope,
    /// The share of the tolerance that the checks may find.
    passing: f64,
    context: Context,
    trials: Vec<Trial>,
    incumbent: usize,
    /// Whether the last checks found a feature that no trial had seen.
    is_surprised: bool,
    /// Whether a train may be started at the worst point: once, and again after each surprise.
    may_restart: bool,
    /// Why the target was not reached.
    stop: Option<Stop>,
}

/// The factor by which doubling the calls must cut the error to keep the challengers out.
const GOOD_GAIN: f64 = 8.0;
/// After this many first stages of calls, challengers run in any case, since one may be far better still.
const GRACE_STAGES: usize = 6;
/// Below this gain, the cause may be noise.
const POOR_GAIN: f64 = 3.0;
/// An error of this many tolerances is more than the spread between one set of validation points and the next.
const NEW_FEATURE: f64 = 30.0;
/// A search for a border takes a few hundred calls, which must be a small share of a smooth function's.
const CALLS_BEFORE_A_BORDER: usize = 8000;
/// The four of a survey, and three fresh starts.
const MAX_TRIALS: usize = 7;

/// A model whose checks are this many times worse than its validation has blown up between those points.
const BLOWN_UP: f64 = 100.0;
/// A challenger this many times worse than the incumbent was at the same calls gets fewer of them.
const OUTCLASSED: f64 = 10.0;
/// The factor between two errors that counts as a difference, and not as chance.
const CLEAR_LEAD: f64 = 2.0;

impl<'a> Portfolio<'a> {
    pub fn new(
        problem: &'a Problem,
        scope: Scope,
        shares: Shares,
        source: &mut Source,
    ) -> Budgeted<Self> {
        let (Shares { target, passing }, seed) = (shares, problem.seed);
        let validation = Validation::pilot(source, problem.budget.is_cheap, seed)?;
        let mut portfolio = Self {
            problem,
            scope,
            passing,
            context: Context { validation, active: Vec::new(), noise: Vec::new(), seed, target },
            trials: Vec::new(),
            incumbent: 0,
            is_surprised: false,
            may_restart: true,
            stop: None,
        };
        portfolio.stop = stop_of(portfolio.enter(source))?;
        Ok(portfolio)
    }

    fn enter(&mut self, source: &mut Source) -> Budgeted<()> {
        let Scope { has_charts, family, .. } = self.scope;
        let anchor = choose_anchor(source, &self.context.validation.samples, self.problem.seed)?;
        let survey = Survey::new(source, &self.context.validation.samples, anchor, has_charts)?;
        let grids = survey.grids(source, &self.context.validation.sizes(source));
        self.context.active = survey.active();
        let choice = family.map_or(Choice::Suited, Choice::Fixed);
        self.trials = grids.iter().map(|grid| Trial::new(grid.clone(), choice)).collect();
        if family.is_none() {
            self.trials.push(Trial::new(grids[0].clone(), Choice::Unsuited));
        }
        Ok(())
    }

    /// Adds a train that starts where the incumbent errs most. From the middle of the box, the inputs
    /// of a peak in a corner may seem to have no effect, or not to interact.
    fn enter_at_worst(&mut self, source: &mut Source) -> Budgeted<Option<usize>> {
        let Some(anchor) = self.trials[self.incumbent].worst_point(source, &self.context) else {
            return Ok(None);
        };
        let survey = Survey::new(source, &self.context.validation.samples, anchor, false)?;
        let grid = survey.grids(source, &self.context.validation.sizes(source)).swap_remove(0);
        self.context.active.extend(survey.active());
        self.context.active.sort_unstable();
        self.context.active.dedup();
        self.trials.push(Trial::new(grid, Choice::Fixed(SeriesKind::TensorTrain)));
        Ok(Some(self.trials.len() - 1))
    }

    /// Runs one trial until it has spent `calls`. Returns whether it reached the target.
    fn run(&mut self, source: &mut Source, index: usize, calls: usize) -> Budgeted<bool> {
        while self.trials[index].calls < calls && self.trials[index].stop.is_none() {
            if self.trials.iter().map(Trial::work).sum::<f64>() > self.problem.budget.work {
                return Err(Stop::Work.into());
            }
            if self.trials[index].step(source, &self.context)? {
                self.incumbent = index;
                return Ok(true);
            }
            source.report_learning(self.trials[index].error());
        }
        Ok(false)
    }

    fn race(&mut self, source: &mut Source) -> Budgeted<()> {
        // Errors say little before a train has had the chance to reach a rank of about 3.
        let first_stage = 500 + 50 * self.context.active.len();
        loop {
            let leader = self.incumbent;
            let (calls, before) = (self.trials[leader].calls, self.trials[leader].error());
            if self.run(source, leader, (2 * calls).max(first_stage))? {
                return Ok(());
            }
            let (calls, stop) = (self.trials[leader].calls, self.trials[leader].stop.clone());
            let gain = before / self.trials[leader].error();
            if stop.is_none() && gain > GOOD_GAIN && calls < GRACE_STAGES * first_stage {
                continue;
            }
            if self.scope.is_impatient && (stop.is_some() || gain < POOR_GAIN) {
                return Err(Stop::Slow.into());
            }
            if source.lookout.false_alarms == Some(0)
                && (stop.is_some() || gain < POOR_GAIN)
                && self.error() > NEW_FEATURE
                && (calls >= CALLS_BEFORE_A_BORDER || source.formula().is_some())
                && let Some(worst) = self.trials[leader].worst_point(source, &self.context)
            {
                return Err(source.suspect(&worst).into());
            }
            if self.context.noise.is_empty() && (stop.is_some() || gain < POOR_GAIN) {
                let spans = source.domain().spans().to_vec();
                pole::hunt_from(source, &spans, &self.context.validation.samples)?;
                self.context.noise = noise::measure(source, &spans)?;
            }
            let is_free =
                self.scope.family != Some(SeriesKind::Sparse) && self.trials.len() < MAX_TRIALS;
            let is_stuck = matches!(stop, Some(Stop::Degree(_)))
                || gain < POOR_GAIN && self.error() > NEW_FEATURE;
            if is_free && (is_stuck || self.is_surprised) && self.may_restart {
                self.may_restart = false;
                if let Some(fresh) = self.enter_at_worst(source)?
                    && self.run(source, fresh, calls.max(3 * first_stage))?
                {
                    return Ok(());
                }
            }
            let challengers: Vec<usize> =
                (0..self.trials.len()).filter(|&index| index != leader).collect();
            for (place, &challenger) in challengers.iter().enumerate() {
                let spent = self.trials[challenger].calls;
                let is_outclassed = spent > 2 * first_stage
                    && self.trials[challenger].error()
                        > OUTCLASSED * self.trials[leader].error_after(spent);
                let share = match stop {
                    Some(_) => calls.max(first_stage),
                    None => calls / (6 + 4 * place) / if is_outclassed { 4 } else { 1 },
                };
                if 2 * share >= first_stage && self.run(source, challenger, share)? {
                    return Ok(());
                }
            }
            for challenger in challengers {
                let (one, other) = (&self.trials[challenger], &self.trials[self.incumbent]);
                let even = one.calls.min(other.calls);
                let is_better = match other.stop {
                    None => CLEAR_LEAD * one.error_after(even) < other.error_after(even),
                    Some(_) => {
                        one.error() < CLEAR_LEAD * other.error()
                            || one.error() < other.error_after(even)
                    }
                };
                if is_better && one.stop.is_none() {
                    self.incumbent = challenger;
                }
            }
            if let Some(stop) = self.trials[self.incumbent].stop.clone() {
                let noise = self.noise().flatten().reduce(f64::max);
                return Err(noise.filter(|_| stop.is_floor()).map_or(stop, Stop::Noise).into());
            }
        }
    }

    /// By output. A formula has none but its rounding.
    fn noise(&self) -> impl Iterator<Item = Option<f64>> {
        let is_real = |noise: &f64| *noise > 0.0 && !self.problem.budget.is_cheap;
        let outputs = 0..self.context.validation.samples.outputs;
        outputs.map(move |output| self.context.noise.get(output).copied().filter(is_real))
    }

    /// The least error at the validation points, in tolerances.
    fn error(&self) -> f64 {
        self.trials.iter().map(Trial::error).fold(f64::INFINITY, f64::min)
    }

    /// The best reference so far, and what was found out on the way.
    pub fn series(&self, source: &Source) -> (BoxSeries, String) {
        let least =
            |a: &usize, b: &usize| self.trials[*a].error().total_cmp(&self.trials[*b].error());
        let best = match self.stop {
            Some(_) => (0..self.trials.len()).min_by(least),
            None => Some(self.incumbent),
        };
        // A trial that has not caught the function may be far worse than its mean.
        let (validation, samples) = (&self.context.validation, &self.context.validation.samples);
        let means: Vec<f64> = (0..samples.outputs).map(|output| validation.mean(output)).collect();
        let of_mean = validation.error(&means.repeat(samples.len()), source).0;
        let constant = Surrogate::constant(source.domain().spans(), means);
        let series = |best, coarser| BoxSeries {
            best,
            coarser,
            known: samples.points.clone(),
            noise: self.noise().collect(),
        };
        let Some(best) =
            best.filter(|&best| self.stop.is_none() || self.trials[best].error() < of_mean)
        else {
            let findings = "no learner did better than a constant".into();
            return (series(constant.clone(), constant), findings);
        };
        let Trial { models, findings, grid, .. } = &self.trials[best];
        let (error, reference) = models[models.len() - 1].clone();
        let coarser = models.iter().rfind(|model| model.0 > CLEAR_LEAD * error);
        let mut findings = format!("a first look found that {findings}");
        let outputs = self.problem.output_names(samples.outputs, source.is_complex());
        let change = grid.change().describe(source.domain().names(), &outputs);
        if !change.is_empty() {
            findings += &format!("; it is simpler in {change}");
        }
        if best > 0 {
            findings += "; the first choice of learner was slower to converge";
        }
        (series(reference, coarser.map_or(constant, |model| model.1.clone())), findings)
    }
}

impl Learner for Portfolio<'_> {
    fn refine(&mut self, source: &mut Source) -> Result<()> {
        if self.stop.is_none() {
            self.stop = stop_of(self.race(source))?;
        }
        Ok(())
    }

    fn learned(&self, source: &Source) -> Option<Learned> {
        let (series, findings) = self.series(source);
        let method = match series.best.body {
            Body::Train(_) => Method::TensorTrain,
            Body::Sparse(_) => Method::Sparse,
        };
        Some(Learned { reference: Reference::Series(series), method, findings: Some(findings) })
    }

    fn review(&mut self, judge: &mut Judge, source: &mut Source) -> Result<bool> {
        let error = judge.reference_error() / source.tolerance.tol;
        if error <= self.passing {
            return Ok(false);
        }
        // What the checks have climbed to may be the side of a pole. A hunt takes hundreds of calls.
        let samples = judge.samples();
        if !self.scope.is_impatient && (self.problem.budget.is_cheap || pole::has_outlier(samples))
        {
            stop_of(pole::hunt_from(source, self.problem.domain.spans(), samples))?;
        }
        // After a stop, the checks can only show that another trial's model is the best.
        if self.stop.is_some() && error <= BLOWN_UP * self.error() {
            return Ok(false);
        }
        self.context.validation.absorb(judge.validation(), source);
        self.trials.iter_mut().for_each(|trial| trial.reconsider(source, &self.context));
        self.is_surprised = self.error() > NEW_FEATURE;
        self.may_restart |= self.is_surprised;
        Ok(true)
    }

    fn stop(&self) -> Option<Stop> {
        self.stop.clone()
    }
}
