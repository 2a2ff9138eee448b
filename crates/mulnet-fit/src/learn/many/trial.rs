//! One learner under one change of variable, steered by its errors at points that it did not choose.

use mulnet_runtime::{accuracy::tolerance::Size, base::float::largest, eval::Evaluator};

use super::{
    cross::Cross, grid::Grid, interactions::Interactions, leja::MAX_NODES, scheme::Scheme,
    sparse::SparseGrid,
};
use crate::{
    chart::change::OutputChange,
    problem::{Budgeted, Halt, Stop},
    reference::surrogate::{Form, Surrogate},
    source::Source,
    verify::Validation,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum SeriesKind {
    Sparse,
    TensorTrain,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Choice {
    Fixed(SeriesKind),
    /// Whichever suits the interactions, or the other one.
    Suited,
    Unsuited,
}

pub(super) struct Trial {
    pub grid: Grid,
    choice: Choice,
    learner: Option<Box<dyn Scheme>>,
    /// What was found out about the inputs.
    pub findings: String,
    pub calls: usize,
    /// Its calls and its error, in tolerances, at each step.
    history: Vec<(usize, f64)>,
    /// Its best model and that one's error, and before it, two that are each a few times worse.
    pub models: Vec<(f64, Surrogate)>,
    /// Why it can get no better. Noise counts as rounding here.
    pub stop: Option<Stop>,
    work: f64,
}

/// What all trials share.
pub(super) struct Context {
    pub validation: Validation,
    pub active: Vec<usize>,
    /// By output; empty until it has been measured.
    pub noise: Vec<f64>,
    pub seed: u64,
    /// The share of the tolerance to get under.
    pub target: f64,
}

/// A step takes on all errors down to this share of the largest.
const STRIDE: f64 = 0.25;
/// The nanoseconds for each coefficient of a model: to lay it out, and at each validation point.
const JUDGING: [f64; 2] = [60.0, 0.12];
/// A miss this many times what the local errors add up to has a cause that probes do not see.
const UNEXPLAINED: f64 = 6.0;
/// Once an input has all its nodes, errors this far below the largest are not worth chasing.
const FAR_BELOW: f64 = 1e4;
/// A local error is a difference of several noisy values, and reaches this many deviations.
const NOISE_IN_A_SURPLUS: f64 = 8.0;
/// A learner probes the faces and corners, which count this much less in a mean.
const SLACK_OF_A_MEAN: f64 = 100.0;
/// An earlier model is kept if it is this many times worse than the next.
const COARSER: f64 = 3.0;

impl Trial {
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
            stop: None,
            work: 0.0,
        }
    }

    /// In nanoseconds, as counted.
    pub fn work(&self) -> f64 {
        self.work + self.learner.as_ref().map_or(0.0, |learner| learner.work())
    }

    /// The least error that it had reached with so many calls.
    pub fn error_after(&self, calls: usize) -> f64 {
        let steps = self
            .history
            .iter()
            .filter(|step| step.0 <= calls && self.stop != Some(Stop::OutOfRange));
        steps.map(|step| step.1).fold(f64::INFINITY, f64::min)
    }

    pub fn error(&self) -> f64 {
        self.error_after(usize::MAX)
    }

    /// Judges its best model again, after the validation points have changed.
    pub fn reconsider(&mut self, source: &Source, context: &Context) {
        let Some((before, model)) = self.models.last() else { return };
        let now = context.validation.error(&values_of(model, source, context), source).0;
        let factor = now / before.max(f64::MIN_POSITIVE);
        self.history.iter_mut().for_each(|step| step.1 = now.max(step.1 * factor.min(1.0)));
        self.models.iter_mut().for_each(|model| model.0 = now.max(model.0));
    }

    /// The validation point at which its best model errs most.
    pub fn worst_point(&self, source: &Source, context: &Context) -> Option<Vec<f64>> {
        let found = values_of(&self.models.last()?.1, source, context);
        Some(context.validation.samples.point(context.validation.error(&found, source).1).to_vec())
    }

    /// Returns whether it has reached the target.
    pub fn step(&mut self, source: &mut Source, context: &Context) -> Budgeted<bool> {
        let before = source.calls();
        let outcome = self.try_step(source, context, before);
        self.calls += source.calls() - before;
        // The cache hashes and stores each call.
        self.work += ((source.calls() - before) * (500 + 40 * self.grid.inputs())) as f64;
        match outcome {
            Err(Halt::Stopped(Stop::OutOfRange)) => self.stop = Some(Stop::OutOfRange),
            other => return other,
        }
        Ok(false)
    }

    fn start(&mut self, source: &mut Source, context: &Context) -> Budgeted<Box<dyn Scheme>> {
        let interactions = Interactions::new(source, &mut self.grid, context.active.clone())?;
        self.findings = interactions.describe(self.grid.inputs());
        let is_sparse = match self.choice {
            Choice::Fixed(family) => family == SeriesKind::Sparse,
            choice => interactions.is_pairwise() == (choice == Choice::Suited),
        };
        Ok(if is_sparse {
            Box::new(SparseGrid::new(source, &mut self.grid, &interactions)?)
        } else {
            Box::new(Cross::new(source, &mut self.grid, &interactions.order(), context.seed)?)
        })
    }

    fn try_step(
        &mut self,
        source: &mut Source,
        context: &Context,
        calls_before: usize,
    ) -> Budgeted<bool> {
        if self.learner.is_none() {
            self.learner = Some(self.start(source, context)?);
        }
        let floor = self.floor(context);
        let (Some(learner), grid) = (self.learner.as_mut(), &mut self.grid) else {
            return Ok(false);
        };
        let level = learner.probe(source, grid)?;
        let model = grid.surrogate(learner.body(grid));
        let (found, samples) = (values_of(&model, source, context), &context.validation.samples);
        self.work += (model.size() + 50) as f64 * (JUDGING[0] + JUDGING[1] * samples.len() as f64);
        let (error, index, output) = context.validation.error(&found, source);
        self.history.push((self.calls + source.calls() - calls_before, error));
        let is_done =
            error <= context.target && level <= bearable(grid, source, context).max(floor);
        keep(&mut self.models, error, model, is_done);
        if is_done {
            return Ok(true);
        }

        let (point, truth) = (samples.point(index), samples.values_at(index)[output]);
        if !grid.changed(output, truth).is_finite() {
            return Err(Stop::OutOfRange.into());
        }
        let miss = grid.changed(output, found[index * samples.outputs + output])
            - grid.changed(output, truth);
        let miss = largest([miss]).min(grid.peak.max(grid.changed(output, truth).abs()));
        // The local errors along all inputs add up to the error at a point, at random.
        let spread = (context.active.len() as f64).sqrt();
        let is_real = miss > floor * spread && error > context.target;
        let is_unexplained = is_real && miss > UNEXPLAINED * spread * level;
        let has_grown = (is_unexplained && learner.repair(source, grid, point, output)?)
            || learner.grow(source, grid, (STRIDE * level).max(floor))?
            || (is_real && !is_unexplained && learner.repair(source, grid, point, output)?);
        let is_at_limit = grid.axes.iter().any(|leja| leja.points.len() == MAX_NODES);
        if !has_grown || (is_at_limit && miss > FAR_BELOW * level) {
            self.stop =
                Some(if is_at_limit { Stop::Degree(MAX_NODES - 1) } else { Stop::Rounding });
        }
        Ok(false)
    }

    /// The local error below which a learner would only chase noise or rounding.
    fn floor(&self, context: &Context) -> f64 {
        let of_output = |(output, noise): (usize, &f64)| {
            let typical = context.validation.rms(output);
            NOISE_IN_A_SURPLUS * noise * self.grid.outputs[output].slope(typical)
                / self.grid.scales[output]
        };
        let noise = context.noise.iter().enumerate().filter(|pair| *pair.1 > 0.0).map(of_output);
        largest(noise).max(self.grid.rounding())
    }
}

fn values_of(model: &Surrogate, source: &Source, context: &Context) -> Vec<f64> {
    Evaluator::new(model.network(Form::Fast), source.domain().spans())
        .values(&context.validation.samples.points, 1)
}

/// The largest error that the learner may still see itself when the validation points are content.
fn bearable(grid: &Grid, source: &Source, context: &Context) -> f64 {
    let share = if source.tolerance.measure.is_mean() { SLACK_OF_A_MEAN } else { 1.0 };
    let of_output = |(output, size): (usize, Size)| match grid.outputs[output] {
        // Here the slope varies too much for one number to mean anything.
        OutputChange::Square { .. } | OutputChange::Reciprocal { .. } => f64::INFINITY,
        change => {
            change.slope(size.rms) * source.tolerance.allowed(size, size.rms) / grid.scales[output]
        }
    };
    share * largest(context.validation.sizes(source).into_iter().enumerate().map(of_output))
}

fn keep(models: &mut Vec<(f64, Surrogate)>, error: f64, model: Surrogate, is_done: bool) {
    if models.last().is_some_and(|best| best.0 <= error) && !is_done {
        return;
    }
    if let [.., before, best] = &models[..]
        && before.0 < COARSER * best.0
    {
        models.pop();
    }
    models.push((error, model));
    models.drain(..models.len().saturating_sub(3));
}
