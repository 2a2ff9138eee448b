//! The only code that calls the user's function. It counts calls, keeps to the budgets and the
//! journal, never asks twice for a point, and lets no NaN or infinity through. It may use `problem`,
//! `formula` and `table`.

mod cache;
mod journal;
mod limit;
mod process;
mod program;
mod timing;

use std::{path::Path, time::Instant};

use mulnet_runtime::{
    accuracy::tolerance::{Measure, Size, Tolerance},
    base::{
        error::{Error, ErrorKind, Result},
        progress::{Progress, Watch},
        samples::Samples,
    },
    geometry::domain::Domain,
};

pub use self::{cache::Batch, program::Program};
use self::{cache::Cache, journal::Journal, timing::Timing};
use crate::{
    formula::Formula,
    problem::{Budgeted, FunctionKind, Halt, Stop},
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
    /// The user's budget, for messages, and the part of it that may be spent at this stage.
    max_calls: usize,
    call_limit: usize,
    /// The largest magnitude of each output so far.
    peaks: Vec<f64>,
    /// Where each was found.
    peak_points: Vec<Vec<f64>>,
    /// For a relative tolerance: the first sample, whose signs all others must share.
    first_sample: Option<(Vec<f64>, Vec<f64>)>,
    /// The first point at which the function was not finite, but had a limit.
    bridged: Option<Vec<f64>>,
    /// Attempts to improve a finite value near a 0/0 that came to nothing.
    futile: usize,
}

/// Sums of larger values than this overflow.
const MAX_MAGNITUDE: f64 = 1e305;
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
            cache: Cache::new(domain, outputs, watch),
            tolerance,
            threads: 0,
            max_calls,
            call_limit: max_calls,
            peaks: Vec::new(),
            peak_points: Vec::new(),
            first_sample: None,
            bridged: None,
            futile: 0,
        }
    }

    pub fn domain(&self) -> &Domain {
        &self.cache.domain
    }

    /// The number of outputs, once there has been a sample.
    pub fn outputs(&self) -> usize {
        self.peaks.len()
    }

    /// For the report.
    pub fn warnings(&self) -> Vec<String> {
        self.warning().into_iter().chain(self.cache.warning.clone()).collect()
    }

    pub fn peaks(&self) -> &[f64] {
        &self.peaks
    }

    /// A peak stretches a scaled tolerance, so a model must be checked there, whoever found it.
    pub fn peak_points(&self) -> Vec<f64> {
        self.peak_points.concat()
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
        self.call_limit = self.max_calls.saturating_sub(calls);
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

    pub fn out_of_calls(&self) -> Halt {
        Stop::Calls(self.max_calls).into()
    }

    /// Up to `most` of the values that it has, spread over the order in which they were asked for.
    pub fn known(&self, most: usize) -> Samples {
        let mut samples = Samples::empty(self.domain().dimension(), self.outputs());
        for entry in self.cache.known().step_by(self.calls().div_ceil(most).max(1)) {
            let values = self.cache.values(entry);
            if values.iter().all(|value| value.abs() <= MAX_MAGNITUDE) {
                samples.extend(self.cache.point(entry), values);
            }
        }
        samples
    }

    /// The outputs of a formula at `points`, counted but not kept. `None` for any other function.
    ///
    /// A search in many inputs takes more points than could be stored. These values only guide it:
    /// they may be NaN, and what it finds must still be sampled.
    pub fn sample_uncached(&mut self, points: &[f64]) -> Budgeted<Option<Vec<f64>>> {
        let count = points.len() / self.domain().dimension();
        let Function::Formula(formula) = &self.function else { return Ok(None) };
        if count > self.calls_left() {
            return Err(self.out_of_calls());
        }
        let values = timed(formula, points, self.threads, &mut self.cache.timing);
        self.progress().calls += count;
        self.cache.tick().map_err(|error| self.halt(error))?;
        Ok(Some(values))
    }

    /// The time limit passes through the user's function as an error, and is a stop again here.
    fn halt(&self, error: Error) -> Halt {
        let is_late = error.kind() == ErrorKind::Budget && self.cache.is_late();
        if is_late { Stop::Time.into() } else { error.into() }
    }

    /// The outputs at `points`, both row by row. Every one is finite.
    pub fn sample(&mut self, points: &[f64]) -> Budgeted<Vec<f64>> {
        if points.is_empty() {
            return Ok(Vec::new());
        }
        let mut values = self.raw(points)?;
        let (inputs, outputs) = (self.domain().dimension(), self.cache.outputs.unwrap_or(1));
        self.peaks.resize(outputs, 0.0);
        self.peak_points.resize(outputs, Vec::new());
        self.take_limits(points, &mut values)?;
        for (point, values) in points.chunks(inputs).zip(values.chunks(outputs)) {
            for ((peak, at), value) in self.peaks.iter_mut().zip(&mut self.peak_points).zip(values)
            {
                if value.abs() >= *peak {
                    *peak = value.abs();
                    point.clone_into(at);
                }
            }
            if values.iter().any(|value| value.abs() > MAX_MAGNITUDE) {
                let fault = "is above 1e305, too near to overflow,";
                return Err(self
                    .singular(fault, point, "scale it down or shrink the domain")
                    .into());
            }
            if self.tolerance.measure == Measure::Relative {
                self.refuse_roots(point, values)?;
            }
        }
        Ok(values)
    }

    /// The error for a function that has some `fault` at `point`.
    pub fn singular(&self, fault: &str, point: &[f64], advice: &str) -> Error {
        let message =
            format!("the function {fault} at {}; {advice}", self.domain().describe(point));
        Error::new(ErrorKind::Singular, message).at(point)
    }

    /// The error allowed in `output` where it has this `value`, as far as is known yet.
    fn allowed(&self, output: usize, value: f64) -> f64 {
        let size = Size { peak: self.peaks[output], rms: self.peaks[output] / CREST_FACTOR };
        self.tolerance.allowed(size, value)
    }

    fn refuse_roots(&mut self, point: &[f64], values: &[f64]) -> Result<()> {
        let (first_point, first) =
            self.first_sample.get_or_insert_with(|| (point.to_vec(), values.to_vec()));
        let place = if values.contains(&0.0) {
            format!("is 0 at {}", self.cache.domain.describe(point))
        } else if values.iter().zip(&*first).any(|(a, b)| (*a < 0.0) != (*b < 0.0)) {
            let domain = &self.cache.domain;
            format!(
                "changes sign between {} and {}",
                domain.describe(first_point),
                domain.describe(point)
            )
        } else {
            return Ok(());
        };
        let advice = "use the measure `scaled` or `absolute`, or divide the root out";
        Err(Error::argument(format!(
            "the function {place}, and a relative error has no meaning at a root; {advice}"
        ))
        .at(point))
    }

    /// The outputs just as the function gives them.
    fn raw(&mut self, points: &[f64]) -> Budgeted<Vec<f64>> {
        let dimension = self.domain().dimension();
        let entries: Vec<usize> =
            points.chunks(dimension).map(|point| self.cache.entry(point)).collect();
        let mut missing: Vec<usize> =
            entries.iter().copied().filter(|&entry| !self.cache.is_known(entry)).collect();
        missing.sort_unstable();
        missing.dedup();
        if missing.len() > self.calls_left() {
            return Err(self.out_of_calls());
        }
        self.recall(&mut missing)?;
        if !missing.is_empty() {
            self.call(&missing).map_err(|error| self.halt(error))?;
        }
        let mut values = Vec::with_capacity(entries.len() * self.cache.outputs.unwrap_or(0));
        entries.iter().for_each(|&entry| values.extend_from_slice(self.cache.values(entry)));
        Ok(values)
    }

    fn call(&mut self, entries: &[usize]) -> Result<()> {
        self.cache.tick()?;
        let dimension = self.domain().dimension();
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
                    format!("the function gave no value at {}", self.domain().describe(point));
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
                && values.iter().any(|value| !value.is_finite())
            {
                let place = self.domain().describe(point);
                let message = format!(
                    "the journal marks the run at {place} as failed; give it a value, or fit a domain where runs succeed"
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
        let journal = Journal::open(path, self.domain(), names, is_asking)?;
        if !trust && !is_asking {
            // A formula costs nothing to repeat, so all its rows are checked.
            let rows = journal.rows_to_check(self.domain(), self.formula().is_some())?;
            let entries: Vec<usize> = rows.iter().map(|row| self.cache.entry(&row.point)).collect();
            if !entries.is_empty() {
                self.call(&entries)?;
            }
            for (row, &entry) in rows.iter().zip(&entries) {
                journal.compare(row, self.cache.values(entry), self.domain(), self.tolerance)?;
            }
            // Starting afresh keeps the count of calls the same with and without a journal.
            let watch = std::mem::replace(&mut self.cache.watch, Watch::new(None));
            self.cache = Cache::new(self.cache.domain.clone(), self.cache.outputs, watch);
            self.progress().calls = 0;
        }
        self.cache.journal = Some(journal);
        Ok(())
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
