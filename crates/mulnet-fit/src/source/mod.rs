//! The only code that calls the user's function. It counts calls, keeps to the budgets and the
//! journal, never asks twice for a point, and lets no NaN or infinity through. It may use `chart`,
//! `problem`, `formula` and `table`.
//!
//! This file has the function as it is given, and [`charted`] has it as learners see it.

mod cache;
mod charted;
mod constraints;
mod failures;
mod far;
mod journal;
mod limit;
mod pool;
mod process;
mod program;
mod runs;
mod timing;
mod view;

use std::{path::Path, time::Instant};

use mulnet_runtime::{
    accuracy::tolerance::{Size, Tolerance},
    base::{
        error::{Error, ErrorKind, Result},
        progress::{Progress, Watch},
    },
    geometry::domain::Domain,
};

pub use self::{cache::Batch, program::Program};
use self::{
    cache::Cache,
    journal::Journal,
    timing::Timing,
    view::{Peaks, View},
};
pub(crate) use self::{
    constraints::Constraints,
    pool::Pool,
    view::{Lookout, Stray},
};
use crate::{
    chart::{Chart, Region},
    formula::Formula,
    problem::{Allowances, Budgeted, Failures, FunctionKind, Halt, Problem, Stop},
};

pub type BatchFunction<'a> = Box<dyn FnMut(&mut Batch) -> Result<()> + 'a>;

pub enum Function<'a> {
    Formula(Formula),
    Batches(BatchFunction<'a>),
    /// The user fills in the journal.
    Ask,
}

impl Function<'_> {
    pub(crate) fn kind(&self) -> FunctionKind {
        match self {
            Self::Formula(formula) => {
                FunctionKind::Formula { cost: formula.cost(), outputs: formula.outputs() }
            }
            Self::Batches(_) => FunctionKind::Batches,
            Self::Ask => FunctionKind::Asking,
        }
    }
}

pub struct Source<'a> {
    function: Function<'a>,
    cache: Cache<'a>,
    pub tolerance: Tolerance,
    pub threads: usize,
    /// The user's budget, for messages, and the parts of it that this region and this stage may reach.
    max_calls: usize,
    pub(crate) ceiling: usize,
    call_limit: usize,
    pub(crate) allowances: Allowances,
    pub(crate) constraints: Constraints<'a>,
    /// The points whose calls failed under [`Failures::Skip`].
    skipped: usize,
    /// What the box of the chart stands for.
    pub(crate) region: Region,
    pub(crate) lookout: Lookout,
    peaks: Peaks,
    view: View,
    /// The first point far out on an infinite range at which the function's trend stood in for it.
    extended: Option<Vec<f64>>,
    /// The first point at which the function was not finite, but had a limit.
    bridged: Option<Vec<f64>>,
    /// Attempts to improve a finite value near a 0/0 that came to nothing.
    futile: usize,
}

/// The RMS is unknown to a source, and the peak is seldom more times it than this.
const CREST_FACTOR: f64 = 10.0;

impl<'a> Source<'a> {
    pub fn new(
        function: Function<'a>,
        domain: Domain,
        outputs: Option<usize>,
        tolerance: Tolerance,
        max_calls: usize,
        watch: Watch<'a>,
    ) -> Self {
        Self {
            function,
            view: View::new(Chart::plain(&domain)),
            constraints: Constraints::default(),
            skipped: 0,
            region: Region::plain(&domain),
            lookout: Lookout::default(),
            ceiling: max_calls,
            cache: Cache::new(domain, outputs, watch),
            tolerance,
            threads: 0,
            max_calls,
            call_limit: max_calls,
            allowances: Allowances::default(),
            peaks: Peaks::default(),
            extended: None,
            bridged: None,
            futile: 0,
        }
    }

    pub(crate) fn of(problem: &Problem, function: Function<'a>, watch: Watch<'a>) -> Self {
        let (domain, named) = (&problem.chart.domain, problem.outputs.as_ref().map(Vec::len));
        let mut source = Self::new(
            function,
            domain.clone(),
            named,
            problem.tolerance,
            problem.budget.calls,
            watch,
        );
        source.cache.failures = problem.failures;
        source.enter(Region::plain(domain), problem);
        source
    }

    /// From now on, learners see the box of `region`, which is that of `problem`.
    pub(crate) fn enter(&mut self, region: Region, problem: &Problem) {
        self.tolerance = problem.precision.worth_learning(problem.tolerance);
        (self.region, self.allowances) = (region, problem.allowances.clone());
        self.set_chart(problem.chart.clone());
        self.view.signs.clear();
    }

    pub(crate) fn failures(&self) -> Failures {
        self.cache.failures
    }

    /// As the user gave it.
    pub(crate) fn given(&self) -> &Domain {
        &self.cache.domain
    }

    /// The number of real outputs, once there has been a sample.
    pub fn outputs(&self) -> usize {
        self.peaks.heights.len()
    }

    /// Whether those are pairs of a real and an imaginary part.
    pub fn is_complex(&self) -> bool {
        self.cache.is_complex
    }

    /// For the report.
    pub fn warnings(&self) -> Vec<String> {
        [self.warning(), self.far_warning(), self.skip_warning(), self.cache.warning.clone()]
            .into_iter()
            .flatten()
            .collect()
    }

    /// The points of the domain at which each output is largest so far.
    pub(crate) fn given_peak_points(&self) -> Vec<f64> {
        self.peaks.points.concat()
    }

    /// That of `output` as it is given. Its RMS is a cautious guess.
    pub(crate) fn given_size(&self, output: usize) -> Size {
        let peak = self.peaks.heights[output];
        let size = self.allowances.size(output, self.is_complex(), self.tolerance.tol);
        Size { peak, rms: peak / CREST_FACTOR, ..size }
    }

    pub fn calls(&self) -> usize {
        self.cache.calls()
    }

    /// The least time that the function has taken for a point of a large batch.
    pub fn seconds_per_point(&self) -> Option<f64> {
        self.cache.timing.seconds_per_point()
    }

    pub fn calls_left(&self) -> usize {
        self.call_limit.saturating_sub(self.calls())
    }

    /// The formula, if the function is one. Its calls are then all but free.
    pub fn formula(&self) -> Option<&Formula> {
        match &self.function {
            Function::Formula(formula) => Some(formula),
            _ => None,
        }
    }

    /// Keeps `calls` of the budget back for a later stage, and sets the time by which this one ends.
    pub fn restrict(&mut self, calls: usize, deadline: Option<Instant>) {
        self.call_limit = self.ceiling.saturating_sub(calls);
        self.cache.deadline = deadline;
    }

    pub fn progress(&mut self) -> &mut Progress {
        &mut self.cache.watch.progress
    }

    /// Shows the digits gained as a share of those wanted, given an error of so many tolerances.
    pub fn report_learning(&mut self, error: f64) {
        /// The share of the bar that learning fills.
        const LEARNING: f64 = 0.8;
        /// A looser tolerance would leave too few digits to show.
        const LOOSEST: f64 = 1e-3;
        let gained = 1.0 + error.ln() / self.tolerance.tol.min(LOOSEST).ln();
        let fraction = &mut self.progress().fraction;
        *fraction = fraction.max(LEARNING * gained.min(1.0));
    }

    pub fn watch(&mut self) -> &mut Watch<'a> {
        &mut self.cache.watch
    }

    /// Heeds an interruption and the time limit, during work that makes no calls.
    pub(crate) fn tick(&mut self) -> Budgeted<()> {
        self.cache.tick().map_err(|error| self.halt(error))
    }

    pub fn out_of_calls(&self) -> Halt {
        Stop::Calls(self.max_calls).into()
    }

    /// The time limit passes through the user's function as an error, and is a stop again here.
    fn halt(&self, error: Error) -> Halt {
        let is_late = error.kind() == ErrorKind::Budget && self.cache.is_late();
        if is_late { Stop::Time.into() } else { error.into() }
    }

    /// The outputs at `points` of the region's box, both row by row. Every one is finite.
    pub(crate) fn sample_given(&mut self, points: &[f64]) -> Budgeted<Vec<f64>> {
        if self.region.is_plain() && self.constraints.is_empty() {
            return self.sample_domain(points);
        }
        let points = self.in_domain(&self.region.clone(), points)?;
        self.sample_domain(&points)
    }

    /// Points of the box of `region` as those of the domain. A fitted bound is off by its rounding, which
    /// the function must not see.
    pub(crate) fn in_domain(&mut self, region: &Region, points: &[f64]) -> Result<Vec<f64>> {
        let mut points = region.to_domain(points);
        points
            .chunks_mut(region.spans.len())
            .try_for_each(|point| self.constraints.clamp(point).map(drop))?;
        Ok(points)
    }

    fn sample_domain(&mut self, points: &[f64]) -> Budgeted<Vec<f64>> {
        if points.is_empty() {
            return Ok(Vec::new());
        }
        let values = self.attempt(points, true)?;
        let rows = points.chunks(self.given().dimension()).zip(values.chunks(self.outputs()));
        let outside: Vec<&[f64]> = rows.filter(|row| row.1[0].is_nan()).map(|row| row.0).collect();
        if let Some(&middle) = outside.get(outside.len() / 2) {
            let error = self.singular_at(
                "has no value",
                middle,
                "the edge of the domain was not found there",
            );
            self.lookout.suspects = vec![middle.to_vec()];
            return Err(error.into());
        }
        Ok(values)
    }

    /// Replaces the `values` at `points` that are not finite, or fails.
    fn mend(&mut self, points: &[f64], values: &mut [f64]) -> Budgeted<()> {
        let trends = self.trends(points, values)?;
        self.take_limits(points, values, &trends)?;
        for (point, values) in
            points.chunks(self.given().dimension()).zip(values.chunks(self.outputs()))
        {
            self.peaks.add(point, values, self.cache.is_complex);
        }
        Ok(())
    }

    /// Does `work` with `formula` for the function, on the whole box. Its calls are counted with the others.
    pub(crate) fn with_formula<T>(
        &mut self,
        formula: Formula,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let watch = std::mem::replace(&mut self.cache.watch, Watch::new(None));
        let cache = Cache::new(self.given().clone(), Some(formula.outputs()), watch);
        let cache = std::mem::replace(&mut self.cache, cache);
        let function = std::mem::replace(&mut self.function, Function::Formula(formula));
        let (peaks, bridged) = (std::mem::take(&mut self.peaks), self.bridged.take());
        let constraints = std::mem::take(&mut self.constraints);
        let result = work(self);
        self.constraints = constraints;
        let watch = std::mem::replace(&mut self.cache, cache).watch;
        (self.cache.watch, self.function, self.peaks, self.bridged) =
            (watch, function, peaks, bridged);
        result
    }

    /// The error for a function that has some `fault` at `point` of the domain.
    pub(crate) fn singular_at(&self, fault: &str, point: &[f64], advice: &str) -> Error {
        let message = format!("the function {fault} at {}; {advice}", self.given().describe(point));
        Error::new(ErrorKind::Singular, message).at(point)
    }

    /// The error allowed in `output` where it has this `value`, as far as is known yet.
    pub(crate) fn allowed(&self, output: usize, value: f64) -> f64 {
        self.tolerance.allowed(self.given_size(output), value)
    }

    /// The outputs just as the function gives them.
    pub(crate) fn raw(&mut self, points: &[f64]) -> Budgeted<Vec<f64>> {
        let dimension = self.given().dimension();
        let entries: Vec<usize> =
            points.chunks(dimension).map(|point| self.cache.entry(point)).collect();
        let mut missing: Vec<usize> =
            entries.iter().copied().filter(|&entry| !self.cache.is_known(entry)).collect();
        missing.sort_unstable();
        missing.dedup();
        if !self.constraints.is_empty() {
            let new: Vec<f64> =
                missing.iter().flat_map(|&entry| self.cache.point(entry)).copied().collect();
            let refused = missing.iter().zip(self.constraints.allow(&new)?).filter(|pair| !pair.1);
            refused.for_each(|(&entry, _)| self.cache.leave_empty(entry));
            missing.retain(|&entry| !self.cache.is_known(entry));
        }
        let new = missing.clone();
        if missing.len() > self.calls_left() {
            return Err(self.out_of_calls());
        }
        self.recall(&mut missing)?;
        if !missing.is_empty() {
            self.call(&missing).map_err(|error| self.halt(error))?;
        }
        if self.failures() == Failures::Skip {
            let has_failed = |&&entry: &&usize| {
                self.cache.values(entry).first().is_none_or(|value| value.is_nan())
            };
            self.skipped += new.iter().filter(has_failed).count();
        }
        let mut values = Vec::with_capacity(entries.len() * self.cache.outputs.unwrap_or(0));
        entries.iter().for_each(|&entry| values.extend_from_slice(self.cache.values(entry)));
        Ok(values)
    }

    fn call(&mut self, entries: &[usize]) -> Result<()> {
        self.cache.tick()?;
        let dimension = self.given().dimension();
        let points: Vec<f64> =
            entries.iter().flat_map(|&entry| self.cache.point(entry)).copied().collect();
        let mut batch = Batch { cache: &mut self.cache, entries, points: &points };
        let outcome = match &mut self.function {
            Function::Formula(formula) => {
                // About a tenth of a second at a time, so that it can be interrupted.
                let step = 100_000_000 / formula.cost() + 1;
                points.chunks(step * dimension).enumerate().try_for_each(|(index, points)| {
                    let indices = index * step..index * step + points.len() / dimension;
                    let values = timed(formula, points, self.threads, &mut batch.cache.timing);
                    batch.set_range(indices, &values)
                })
            }
            Function::Batches(function) => {
                let start = Instant::now();
                function(&mut batch).map(|()| batch.took(entries.len(), start.elapsed()))
            }
            Function::Ask => {
                let rows = points.chunks(dimension);
                let journal = self.cache.journal.as_mut();
                Err(journal
                    .map_or_else(|| Error::argument("asking needs a journal"), |j| j.ask(rows)))
            }
        };
        self.cache.journal.iter_mut().try_for_each(Journal::sync)?;
        outcome?;
        match entries.iter().find(|&&entry| !self.cache.is_known(entry)) {
            None => Ok(()),
            Some(&entry) => {
                let point = self.cache.point(entry);
                let message =
                    format!("the function gave no value at {}", self.given().describe(point));
                Err(Error::new(ErrorKind::Function, message).at(point))
            }
        }
    }

    /// Takes what the journal has of the `missing` entries, and leaves the others.
    fn recall(&mut self, missing: &mut Vec<usize>) -> Result<()> {
        if self.cache.journal.is_none() {
            return Ok(());
        }
        for &entry in missing.iter() {
            let point = self.cache.point(entry);
            let Some(values) = self.cache.journal.as_ref().and_then(|journal| journal.find(point))
            else {
                continue;
            };
            if matches!(self.function, Function::Ask)
                && self.failures() == Failures::Stop
                && values.iter().any(|value| !value.is_finite())
            {
                let place = self.given().describe(point);
                let message = format!(
                    "the journal marks the run at {place} as failed; give it a value, fit a domain where runs succeed, or set failures to `skip` or `outside`"
                );
                return Err(Error::new(ErrorKind::Function, message).at(point));
            }
            let values = values.to_vec();
            self.cache.record(entry, &values)?;
        }
        missing.retain(|&entry| !self.cache.is_known(entry));
        Ok(())
    }

    /// Opens the journal and, unless told to `trust` it, makes sure that it is this function's.
    pub fn keep_journal(
        &mut self,
        path: &Path,
        names: Option<&[String]>,
        trust: bool,
    ) -> Result<()> {
        let is_asking = matches!(self.function, Function::Ask);
        let journal = Journal::open(path, self.given(), names, is_asking)?;
        if !trust && !is_asking {
            // A formula costs nothing to repeat, so all its rows are checked.
            let is_allowed = &mut |point: &[f64]| {
                Ok(self.constraints.is_empty() || self.constraints.allow(point)?[0])
            };
            let rows = journal.rows_to_check(
                &self.cache.domain,
                matches!(self.function, Function::Formula(_)),
                is_allowed,
            )?;
            let entries: Vec<usize> = rows.iter().map(|row| self.cache.entry(&row.point)).collect();
            if !entries.is_empty() {
                self.call(&entries)?;
            }
            // A call that may fail by accident says nothing if it has.
            let has_failed =
                |entry| self.cache.values(entry).first().is_none_or(|value| value.is_nan());
            let is_telling =
                |pair: &(_, &usize)| self.failures() != Failures::Skip || !has_failed(*pair.1);
            for (row, &entry) in rows.iter().zip(&entries).filter(is_telling) {
                journal.compare(row, self.cache.values(entry), self.given(), self.tolerance)?;
            }
            // Starting afresh keeps the count of calls the same with and without a journal.
            let watch = std::mem::replace(&mut self.cache.watch, Watch::new(None));
            let (is_complex, failures) = (self.cache.is_complex, self.failures());
            self.cache = Cache::new(self.cache.domain.clone(), self.cache.outputs, watch);
            (self.cache.is_complex, self.cache.failures) = (is_complex, failures);
            self.progress().calls = 0;
        }
        let is_complex = journal.is_complex;
        self.cache.journal = Some(journal);
        if is_complex || self.is_complex() { self.cache.mark_complex() } else { Ok(()) }
    }
}

/// The outputs of `formula` at `points`. The time of all its threads goes into `timing`.
fn timed(formula: &Formula, points: &[f64], threads: usize, timing: &mut Timing) -> Vec<f64> {
    let start = Instant::now();
    let values = formula.evaluate(points, threads);
    let (time, count) = (start.elapsed(), values.len() / formula.outputs());
    timing.add(count, time * formula.threads_for(count, threads) as u32);
    values
}
