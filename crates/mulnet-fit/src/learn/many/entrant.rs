//! One learner under one change of variable, steered by its errors at points that it did not choose.

use mulnet_runtime::{
    base::{
        error::{Error, ErrorKind, Result},
        float::largest,
    },
    eval::Evaluator,
};

use super::{
    Learner, cross::Cross, grid::Grid, interactions::Interactions, ladder::MAX_NODES,
    sparse::SparseGrid,
};
use crate::{
    chart::change::OutputChange,
    reference::surrogate::{Form, Surrogate},
    source::Source,
    verify::Witnesses,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Family {
    Sparse,
    TensorTrain,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Choice {
    Fixed(Family),
    /// Whichever suits the interactions, or the other one.
    Suited,
    Unsuited,
}

/// Why an entrant can get no better.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stall {
    /// Its errors are those of noise or rounding.
    Floor,
    /// It needs a higher degree than there can be.
    Degree,
    /// The function has values that its change of variable cannot take.
    Unfit,
}

pub(super) struct Entrant {
    pub grid: Grid,
    choice: Choice,
    learner: Option<Box<dyn Learner>>,
    /// What was found out about the inputs.
    pub findings: String,
    pub calls: usize,
    /// Its calls and its error, in tolerances, at each step.
    history: Vec<(usize, f64)>,
    /// Its best model and that one's error, and before it, two that are each a few times worse.
    pub models: Vec<(f64, Surrogate)>,
    pub stall: Option<Stall>,
    work: f64,
}

/// What all entrants share.
pub(super) struct Course {
    pub witnesses: Witnesses,
    pub active: Vec<usize>,
    /// By output; empty until it has been measured.
    pub noise: Vec<f64>,
    pub seed: u64,
    /// The share of the tolerance to get under.
    pub target: f64,
}

/// A step takes on all errors down to this share of the largest.
const STRIDE: f64 = 0.25;

impl Entrant {
    pub fn new(grid: Grid, choice: Choice) -> Self {
        let (findings, history, models) = Default::default();
        Self {
            grid,
            choice,
            learner: None,
            findings,
            calls: 0,
            history,
            models,
            stall: None,
            work: 0.0,
        }
    }

    /// In nanoseconds, as counted.
    pub fn work(&self) -> f64 {
        self.work + self.learner.as_ref().map_or(0.0, |learner| learner.work())
    }

    /// The least error that it had reached with so many calls.
    pub fn error_after(&self, calls: usize) -> f64 {
        let steps =
            self.history.iter().filter(|step| step.0 <= calls && self.stall != Some(Stall::Unfit));
        steps.map(|step| step.1).fold(f64::INFINITY, f64::min)
    }

    pub fn error(&self) -> f64 {
        self.error_after(usize::MAX)
    }

    /// Judges its best model again, after the witnesses have changed.
    pub fn reconsider(&mut self, source: &Source, course: &Course) {
        let Some((before, model)) = self.models.last() else { return };
        let now = course.witnesses.error(&values_of(model, source, course), source).0;
        let factor = now / before.max(f64::MIN_POSITIVE);
        self.history.iter_mut().for_each(|step| step.1 = now.max(step.1 * factor.min(1.0)));
        self.models.iter_mut().for_each(|model| model.0 = now.max(model.0));
    }

    /// The witness at which its best model errs most.
    pub fn worst_point(&self, source: &Source, course: &Course) -> Option<Vec<f64>> {
        let found = values_of(&self.models.last()?.1, source, course);
        Some(course.witnesses.samples.point(course.witnesses.error(&found, source).1).to_vec())
    }

    /// Returns whether it has reached the target.
    pub fn step(&mut self, source: &mut Source, course: &Course) -> Result<bool> {
        let before = source.calls();
        let outcome = self.try_step(source, course, before);
        self.calls += source.calls() - before;
        // The ledger hashes and stores each call.
        self.work += ((source.calls() - before) * (500 + 40 * self.grid.inputs())) as f64;
        match outcome {
            Err(_) if self.grid.is_unfit => self.stall = Some(Stall::Unfit),
            other => return other,
        }
        Ok(false)
    }

    fn start(&mut self, source: &mut Source, course: &Course) -> Result<Box<dyn Learner>> {
        let interactions = Interactions::new(source, &mut self.grid, course.active.clone())?;
        self.findings = interactions.describe(self.grid.inputs());
        let is_sparse = match self.choice {
            Choice::Fixed(family) => family == Family::Sparse,
            choice => interactions.is_pairwise() == (choice == Choice::Suited),
        };
        Ok(if is_sparse {
            Box::new(SparseGrid::new(source, &mut self.grid, &interactions)?)
        } else {
            Box::new(Cross::new(source, &mut self.grid, &interactions.order(), course.seed)?)
        })
    }

    fn try_step(
        &mut self,
        source: &mut Source,
        course: &Course,
        calls_before: usize,
    ) -> Result<bool> {
        if self.learner.is_none() {
            self.learner = Some(self.start(source, course)?);
        }
        let floor = self.floor(course);
        let (Some(learner), grid) = (self.learner.as_mut(), &mut self.grid) else {
            return Ok(false);
        };
        let level = learner.probe(source, grid)?;
        let model = grid.surrogate(learner.body(grid));
        let (found, samples) = (values_of(&model, source, course), &course.witnesses.samples);
        self.work += (model.size() + 50) as f64 * (60.0 + 0.12 * samples.len() as f64);
        let (error, index, output) = course.witnesses.error(&found, source);
        self.history.push((self.calls + source.calls() - calls_before, error));
        let is_done = error <= course.target && level <= bearable(grid, source, course).max(floor);
        keep(&mut self.models, error, model, is_done);
        if is_done {
            return Ok(true);
        }

        let (witness, truth) = (samples.point(index), samples.values_at(index)[output]);
        if !grid.changed(output, truth).is_finite() {
            grid.is_unfit = true;
            return Err(Error::new(ErrorKind::Budget, "a witness is out of range"));
        }
        let miss = grid.changed(output, found[index * samples.outputs + output])
            - grid.changed(output, truth);
        let miss = largest([miss]).min(grid.peak.max(grid.changed(output, truth).abs()));
        // The local errors along all inputs add up to the error at a point, at random.
        let spread = (course.active.len() as f64).sqrt();
        let is_real = miss > floor * spread && error > course.target;
        let is_unexplained = is_real && miss > 6.0 * spread * level;
        let has_grown = (is_unexplained && learner.heed(source, grid, witness, output)?)
            || learner.grow(source, grid, (STRIDE * level).max(floor))?
            || (is_real && !is_unexplained && learner.heed(source, grid, witness, output)?);
        let is_at_limit = grid.ladders.iter().any(|ladder| ladder.points.len() == MAX_NODES);
        // Once an input has all its nodes, errors far below the largest are not worth chasing.
        if !has_grown || (is_at_limit && miss > 1e4 * level) {
            self.stall = Some(if is_at_limit { Stall::Degree } else { Stall::Floor });
        }
        Ok(false)
    }

    /// The local error below which a learner would only chase noise or rounding.
    fn floor(&self, course: &Course) -> f64 {
        let of_output = |(output, noise): (usize, &f64)| {
            let typical = course.witnesses.rms(output);
            8.0 * noise * self.grid.outputs[output].slope(typical) / self.grid.scales[output]
        };
        let noise = course.noise.iter().enumerate().filter(|pair| *pair.1 > 0.0).map(of_output);
        largest(noise).max(self.grid.rounding())
    }
}

fn values_of(model: &Surrogate, source: &Source, course: &Course) -> Vec<f64> {
    Evaluator::new(model.network(Form::Fast), source.domain().spans())
        .values(&course.witnesses.samples.points, 1)
}

/// The largest error that the learner may still see itself when the witnesses are content.
fn bearable(grid: &Grid, source: &Source, course: &Course) -> f64 {
    // A learner probes the faces and corners, which count for little in a mean.
    let share = if source.tolerance.measure.is_mean() { 100.0 } else { 1.0 };
    let of_output = |(output, size): (usize, mulnet_runtime::accuracy::tolerance::Size)| match grid
        .outputs[output]
    {
        // Here the slope varies too much for one number to mean anything.
        OutputChange::Square { .. } | OutputChange::Reciprocal { .. } => f64::INFINITY,
        change => {
            change.slope(size.rms) * source.tolerance.allowed(size, size.rms) / grid.scales[output]
        }
    };
    share * largest(course.witnesses.sizes(source).into_iter().enumerate().map(of_output))
}

fn keep(models: &mut Vec<(f64, Surrogate)>, error: f64, model: Surrogate, is_done: bool) {
    if models.last().is_some_and(|best| best.0 <= error) && !is_done {
        return;
    }
    if let [.., before, best] = &models[..]
        && before.0 < 3.0 * best.0
    {
        models.pop();
    }
    models.push((error, model));
    models.drain(..models.len().saturating_sub(3));
}
