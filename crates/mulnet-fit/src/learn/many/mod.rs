//! Learning a function of many inputs, with no hints.
//!
//! A [`survey`] ranks the changes of variable, and the [`interactions`] pick the learner for each.
//! The favourite then runs alone for as long as doubling its calls cuts its error well. Otherwise its
//! rivals get a fraction of its calls, and one that does better with them takes over.

mod cross;
mod entrant;
mod grid;
mod interactions;
mod ladder;
mod sparse;
mod survey;

use mulnet_runtime::base::error::{Error, ErrorKind, Result};

pub(crate) use self::entrant::Family;
use self::{
    entrant::{Choice, Course, Entrant, Stall},
    grid::Grid,
    ladder::MAX_NODES,
    survey::{Survey, choose_anchor},
};
use super::{noise, pole};
use crate::{
    chart::change::Change,
    reference::{
        sparse::SparsePolynomial,
        surrogate::{Body, Surrogate},
    },
    source::Source,
    verify::Witnesses,
};

/// All errors are in the units of the [`Grid`].
trait Learner {
    /// Looks for its own errors, and returns the largest.
    fn probe(&mut self, source: &mut Source, grid: &mut Grid) -> Result<f64>;
    /// Removes the errors above `threshold` that the last probe saw. Returns whether there were any.
    fn grow(&mut self, source: &mut Source, grid: &mut Grid, threshold: f64) -> Result<bool>;
    /// Finds out why `output` is wrong at `witness`. Returns whether that made it grow.
    fn heed(
        &mut self,
        source: &mut Source,
        grid: &mut Grid,
        witness: &[f64],
        output: usize,
    ) -> Result<bool>;
    fn body(&mut self, grid: &Grid) -> Body;
    /// Its arithmetic so far, in nanoseconds as counted.
    fn work(&self) -> f64;
}

#[derive(Clone, Copy)]
pub(crate) struct Scope {
    pub family: Option<Family>,
    pub may_change: bool,
    /// Whether to give up as soon as progress is slow, since there is another way.
    pub is_impatient: bool,
    pub is_lavish: bool,
    pub seed: u64,
    /// In nanoseconds as counted.
    pub work: f64,
}

pub(crate) struct Planner {
    scope: Scope,
    course: Course,
    entrants: Vec<Entrant>,
    favourite: usize,
    /// Whether the last checks found a feature that no learner had seen.
    is_surprised: bool,
    /// Whether a train may be started at the worst witness: once, and again after each surprise.
    may_restart: bool,
    /// Why the target was not reached.
    pub stall: Option<String>,
}

/// The factor by which doubling the calls must cut the error to keep the rivals out.
const GOOD_GAIN: f64 = 8.0;
/// After this many first laps of calls, rivals run in any case, since one may be far better still.
const GRACE_LAPS: usize = 6;
/// Below this gain, the cause may be noise.
const POOR_GAIN: f64 = 3.0;
/// An error of this many tolerances is more than the spread between one set of witnesses and the next.
const NEW_FEATURE: f64 = 30.0;
/// The four of a survey, and three fresh starts.
const MAX_ENTRANTS: usize = 7;

impl Planner {
    /// `target` is the share of the tolerance that the reference may use.
    pub fn new(source: &mut Source, scope: Scope, target: f64) -> Result<Self> {
        let witnesses = Witnesses::scouting(source, scope.is_lavish, scope.seed)?;
        let course =
            Course { witnesses, active: Vec::new(), noise: Vec::new(), seed: scope.seed, target };
        let mut planner = Self {
            scope,
            course,
            entrants: Vec::new(),
            favourite: 0,
            is_surprised: false,
            may_restart: true,
            stall: None,
        };
        planner.within_budget(|planner| planner.enter(source))?;
        Ok(planner)
    }

    fn within_budget(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        match work(self) {
            Err(error) if error.kind() == ErrorKind::Budget => self.stall = Some(error.to_string()),
            other => other?,
        }
        Ok(())
    }

    fn enter(&mut self, source: &mut Source) -> Result<()> {
        let Scope { seed, may_change, family, .. } = self.scope;
        let anchor = choose_anchor(source, &self.course.witnesses.samples, seed)?;
        let survey = Survey::new(source, &self.course.witnesses.samples, anchor, may_change)?;
        let grids = survey.grids(source, &self.course.witnesses.sizes(source));
        self.course.active = survey.active();
        let choice = family.map_or(Choice::Suited, Choice::Fixed);
        self.entrants = grids.iter().map(|grid| Entrant::new(grid.clone(), choice)).collect();
        if family.is_none() {
            self.entrants.push(Entrant::new(grids[0].clone(), Choice::Unsuited));
        }
        Ok(())
    }

    /// Adds a train that starts where the favourite errs most. From the middle of the box, the inputs
    /// of a peak in a corner may seem to have no effect, or not to interact.
    fn enter_at_worst(&mut self, source: &mut Source) -> Result<Option<usize>> {
        let Some(anchor) = self.entrants[self.favourite].worst_point(source, &self.course) else {
            return Ok(None);
        };
        let survey = Survey::new(source, &self.course.witnesses.samples, anchor, false)?;
        let grid = survey.grids(source, &self.course.witnesses.sizes(source)).swap_remove(0);
        self.course.active.extend(survey.active());
        self.course.active.sort_unstable();
        self.course.active.dedup();
        self.entrants.push(Entrant::new(grid, Choice::Fixed(Family::TensorTrain)));
        Ok(Some(self.entrants.len() - 1))
    }

    /// Learns until the witnesses see less than the target, or else sets `stall`.
    pub fn refine(&mut self, source: &mut Source) -> Result<()> {
        if self.stall.is_none() {
            self.within_budget(|planner| planner.race(source))?;
        }
        Ok(())
    }

    /// Goes on with harder `witnesses`, after the checks have found too large an error.
    pub fn take_witnesses(&mut self, source: &Source, witnesses: Witnesses) {
        self.course.witnesses.absorb(witnesses, source);
        self.entrants.iter_mut().for_each(|entrant| entrant.reconsider(source, &self.course));
        self.is_surprised = self.error() > NEW_FEATURE;
        self.may_restart |= self.is_surprised;
    }

    /// Runs one entrant until it has spent `calls`. Returns whether it reached the target.
    fn run(&mut self, source: &mut Source, index: usize, calls: usize) -> Result<bool> {
        while self.entrants[index].calls < calls && self.entrants[index].stall.is_none() {
            if self.entrants.iter().map(Entrant::work).sum::<f64>() > self.scope.work {
                let message =
                    "the function is too intricate for the budget of work; raise max-calls";
                return Err(Error::new(ErrorKind::Budget, message));
            }
            if self.entrants[index].step(source, &self.course)? {
                self.favourite = index;
                return Ok(true);
            }
            // The share of the digits that have been gained.
            let (error, tol) = (self.entrants[index].error(), source.tolerance.tol.min(0.5));
            let progress = source.progress();
            progress.fraction =
                progress.fraction.max(0.8 * (1.0 - error.ln() / -tol.ln()).clamp(0.0, 1.0));
        }
        Ok(false)
    }

    fn race(&mut self, source: &mut Source) -> Result<()> {
        // Errors say little before a train has had the chance to reach a rank of about 3.
        let first_lap = 500 + 50 * self.course.active.len();
        loop {
            let leader = self.favourite;
            let (calls, before) = (self.entrants[leader].calls, self.entrants[leader].error());
            if self.run(source, leader, (2 * calls).max(first_lap))? {
                return Ok(());
            }
            let Entrant { calls, stall, .. } = self.entrants[leader];
            let gain = before / self.entrants[leader].error();
            if stall.is_none() && gain > GOOD_GAIN && calls < GRACE_LAPS * first_lap {
                continue;
            }
            if self.scope.is_impatient && (stall.is_some() || gain < POOR_GAIN) {
                return Err(Error::new(ErrorKind::Budget, "progress was slow"));
            }
            if self.course.noise.is_empty() && (stall.is_some() || gain < POOR_GAIN) {
                let spans = source.domain().spans().to_vec();
                pole::hunt_from(source, &spans, &self.course.witnesses.samples)?;
                self.course.noise = noise::measure(source, &spans)?;
            }
            let is_free =
                self.scope.family != Some(Family::Sparse) && self.entrants.len() < MAX_ENTRANTS;
            let is_stuck =
                stall == Some(Stall::Degree) || gain < POOR_GAIN && self.error() > NEW_FEATURE;
            if is_free && (is_stuck || self.is_surprised) && self.may_restart {
                self.may_restart = false;
                if let Some(fresh) = self.enter_at_worst(source)?
                    && self.run(source, fresh, calls.max(3 * first_lap))?
                {
                    return Ok(());
                }
            }
            let rivals: Vec<usize> =
                (0..self.entrants.len()).filter(|&index| index != leader).collect();
            for (place, &rival) in rivals.iter().enumerate() {
                let spent = self.entrants[rival].calls;
                let is_outclassed = spent > 2 * first_lap
                    && self.entrants[rival].error()
                        > 10.0 * self.entrants[leader].error_after(spent);
                let share = match stall {
                    Some(_) => calls.max(first_lap),
                    None => calls / (6 + 4 * place) / if is_outclassed { 4 } else { 1 },
                };
                if 2 * share >= first_lap && self.run(source, rival, share)? {
                    return Ok(());
                }
            }
            for rival in rivals {
                let (one, other) = (&self.entrants[rival], &self.entrants[self.favourite]);
                let even = one.calls.min(other.calls);
                let is_better = match other.stall {
                    None => 2.0 * one.error_after(even) < other.error_after(even),
                    Some(_) => {
                        one.error() < 2.0 * other.error() || one.error() < other.error_after(even)
                    }
                };
                if is_better && one.stall.is_none() {
                    self.favourite = rival;
                }
            }
            if let Some(stall) = self.entrants[self.favourite].stall {
                self.stall = Some(self.explain(stall));
                return Ok(());
            }
        }
    }

    fn explain(&self, stall: Stall) -> String {
        match (stall, self.course.noise.iter().copied().reduce(f64::max)) {
            (Stall::Degree, _) => format!(
                "an input needs a degree above {}, as at a kink or a jump; fit each side on its own",
                MAX_NODES - 1
            ),
            (_, Some(noise)) if noise > 0.0 && !self.scope.is_lavish => {
                format!("the function has noise of about {noise:.1e}")
            }
            _ => "the rounding of doubles limits the accuracy".into(),
        }
    }

    /// The least error at the witnesses, in tolerances.
    pub fn error(&self) -> f64 {
        self.entrants.iter().map(Entrant::error).fold(f64::INFINITY, f64::min)
    }

    /// Whether more calls would not help, so that the error reached is about the least there is.
    pub fn is_at_floor(&self) -> bool {
        self.entrants.get(self.favourite).is_some_and(|entrant| entrant.stall == Some(Stall::Floor))
    }

    pub fn known_points(&self) -> &[f64] {
        &self.course.witnesses.samples.points
    }

    /// The best reference so far.
    pub fn learned(&self, source: &Source, outputs: &[String]) -> Learned {
        let least =
            |a: &usize, b: &usize| self.entrants[*a].error().total_cmp(&self.entrants[*b].error());
        let best = match self.stall {
            Some(_) => (0..self.entrants.len()).min_by(least),
            None => Some(self.favourite),
        };
        // A learner that has not caught the function may be far worse than its mean.
        let samples = &self.course.witnesses.samples;
        let means: Vec<f64> =
            (0..samples.outputs).map(|output| self.course.witnesses.mean(output)).collect();
        let of_mean = self.course.witnesses.error(&means.repeat(samples.len()), source).0;
        let constant = Surrogate {
            change: Change::none(source.domain().spans(), samples.outputs),
            scales: vec![1.0; samples.outputs],
            body: Body::Sparse(SparsePolynomial {
                terms: vec![Vec::new()],
                outputs: samples.outputs,
                coefficients: means,
            }),
        };
        let noise = |output| {
            self.course
                .noise
                .get(output)
                .copied()
                .filter(|&noise: &f64| noise > 0.0 && !self.scope.is_lavish)
        };
        let noise = (0..samples.outputs).map(noise).collect();
        let Some(best) =
            best.filter(|&best| self.stall.is_none() || self.entrants[best].error() < of_mean)
        else {
            let reason = "no learner did better than a constant".into();
            return Learned { reference: constant.clone(), coarser: constant, reason, noise };
        };
        let Entrant { models, findings, grid, .. } = &self.entrants[best];
        let (error, reference) = models[models.len() - 1].clone();
        let coarser = models
            .iter()
            .rfind(|model| model.0 > 2.0 * error)
            .map_or(constant, |model| model.1.clone());
        let mut reason = format!("a first look found that {findings}");
        let change = grid.change().describe(source.domain().names(), outputs);
        if !change.is_empty() {
            reason += &format!("; it is simpler in {change}");
        }
        if best > 0 {
            reason += "; the first choice of learner was slower to converge";
        }
        Learned { reference, coarser, reason, noise }
    }
}

pub(crate) struct Learned {
    pub reference: Surrogate,
    /// An earlier model. Where the two differ most, the reference is likeliest to be wrong.
    pub coarser: Surrogate,
    pub reason: String,
    /// By output.
    pub noise: Vec<Option<f64>>,
}
