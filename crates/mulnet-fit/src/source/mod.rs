//! The only code that calls the user's function. It counts calls, keeps to the budgets and the
//! journal, never asks twice for a point, and lets no NaN or infinity through.

mod glance;
mod journal;
mod ledger;
mod limit;
mod process;
mod program;

use std::{path::Path, time::Instant};

use mulnet_runtime::{
    accuracy::tolerance::{Measure, Size, Tolerance},
    base::{
        error::{Error, ErrorKind, Result},
        progress::{Progress, Watch},
    },
    geometry::domain::Domain,
    model::report::counted,
};

use self::{journal::Journal, ledger::Ledger};
pub use self::{ledger::Batch, program::Program};
use crate::formula::Formula;

pub type BatchFunction<'a> = Box<dyn FnMut(&mut Batch) -> Result<()> + 'a>;

pub enum Function<'a> {
    Formula(Formula),
    Batches(BatchFunction<'a>),
    /// The user fills in the journal.
    Ask,
}

pub struct Source<'a> {
    function: Function<'a>,
    ledger: Ledger<'a>,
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
    limits: limit::Tally,
}

/// Sums of larger values than this overflow.
const MAX_MAGNITUDE: f64 = 1e305;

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
            ledger: Ledger::new(domain, outputs, watch),
            tolerance,
            threads: 0,
            max_calls,
            call_limit: max_calls,
            peaks: Vec::new(),
            peak_points: Vec::new(),
            first_sample: None,
            limits: limit::Tally::default(),
        }
    }

    pub fn domain(&self) -> &Domain {
        &self.ledger.domain
    }

    /// The number of outputs, once there has been a sample.
    pub fn outputs(&self) -> usize {
        self.peaks.len()
    }

    /// For the report.
    pub fn warnings(&self) -> Vec<String> {
        self.warning().into_iter().chain(self.ledger.warning.clone()).collect()
    }

    pub fn peaks(&self) -> &[f64] {
        &self.peaks
    }

    /// A peak stretches a scaled tolerance, so a model must be checked there, whoever found it.
    pub fn peak_points(&self) -> Vec<f64> {
        self.peak_points.concat()
    }

    pub fn calls(&self) -> usize {
        self.ledger.calls()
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
        self.ledger.deadline = deadline;
    }

    pub fn progress(&mut self) -> &mut Progress {
        &mut self.ledger.watch.progress
    }

    pub fn watch(&mut self) -> &mut Watch<'a> {
        &mut self.ledger.watch
    }

    pub fn out_of_calls(&self) -> Error {
        let message =
            format!("the budget of {} ran out; raise max-calls", counted(self.max_calls, "call"));
        Error::new(ErrorKind::Budget, message)
    }

    /// The outputs at `points`, both row by row. Every one is finite.
    pub fn sample(&mut self, points: &[f64]) -> Result<Vec<f64>> {
        if points.is_empty() {
            return Ok(Vec::new());
        }
        let mut values = self.raw(points)?;
        let (inputs, outputs) = (self.domain().dimension(), self.ledger.outputs.unwrap_or(1));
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
                return Err(self.singular(fault, point, "scale it down or shrink the domain"));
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
        // The RMS is unknown at this level, and seldom below a tenth of the peak.
        let size = Size { peak: self.peaks[output], rms: self.peaks[output] / 10.0 };
        self.tolerance.allowed(size, value)
    }

    fn refuse_roots(&mut self, point: &[f64], values: &[f64]) -> Result<()> {
        let (first_point, first) =
            self.first_sample.get_or_insert_with(|| (point.to_vec(), values.to_vec()));
        let place = if values.contains(&0.0) {
            format!("is 0 at {}", self.ledger.domain.describe(point))
        } else if values.iter().zip(&*first).any(|(a, b)| (*a < 0.0) != (*b < 0.0)) {
            let domain = &self.ledger.domain;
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
    fn raw(&mut self, points: &[f64]) -> Result<Vec<f64>> {
        let dimension = self.domain().dimension();
        let entries: Vec<usize> =
            points.chunks(dimension).map(|point| self.ledger.entry(point)).collect();
        let mut missing: Vec<usize> =
            entries.iter().copied().filter(|&entry| !self.ledger.is_known(entry)).collect();
        missing.sort_unstable();
        missing.dedup();
        if missing.len() > self.calls_left() {
            return Err(self.out_of_calls());
        }
        self.recall(&mut missing)?;
        if !missing.is_empty() {
            self.call(&missing)?;
        }
        let mut values = Vec::with_capacity(entries.len() * self.ledger.outputs.unwrap_or(0));
        entries.iter().for_each(|&entry| values.extend_from_slice(self.ledger.values(entry)));
        Ok(values)
    }

    fn call(&mut self, entries: &[usize]) -> Result<()> {
        self.ledger.tick()?;
        let dimension = self.domain().dimension();
        let points: Vec<f64> =
            entries.iter().flat_map(|&entry| self.ledger.point(entry)).copied().collect();
        let mut batch = Batch { ledger: &mut self.ledger, entries, points: &points };
        let outcome = match &mut self.function {
            Function::Formula(formula) => {
                // About a tenth of a second at a time, so that it can be interrupted.
                let step = 100_000_000 / formula.cost() + 1;
                points.chunks(step * dimension).enumerate().try_for_each(|(index, points)| {
                    let indices = index * step..index * step + points.len() / dimension;
                    batch.set_range(indices, &formula.evaluate(points, self.threads))
                })
            }
            Function::Batches(function) => function(&mut batch),
            Function::Ask => {
                let rows = points.chunks(dimension);
                let journal = self.ledger.journal.as_mut();
                Err(journal
                    .map_or_else(|| Error::argument("asking needs a journal"), |j| j.ask(rows)))
            }
        };
        self.ledger.journal.iter_mut().try_for_each(Journal::sync)?;
        outcome?;
        match entries.iter().find(|&&entry| !self.ledger.is_known(entry)) {
            None => Ok(()),
            Some(&entry) => {
                let point = self.ledger.point(entry);
                let message =
                    format!("the function gave no value at {}", self.domain().describe(point));
                Err(Error::new(ErrorKind::Function, message).at(point))
            }
        }
    }

    /// Takes what the journal has of the `missing` entries, and leaves the others.
    fn recall(&mut self, missing: &mut Vec<usize>) -> Result<()> {
        if self.ledger.journal.is_none() {
            return Ok(());
        }
        for &entry in missing.iter() {
            let point = self.ledger.point(entry);
            let Some(values) = self.ledger.journal.as_ref().and_then(|journal| journal.find(point))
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
            self.ledger.record(entry, &values)?;
        }
        missing.retain(|&entry| !self.ledger.is_known(entry));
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
            let entries: Vec<usize> =
                rows.iter().map(|row| self.ledger.entry(&row.point)).collect();
            if !entries.is_empty() {
                self.call(&entries)?;
            }
            for (row, &entry) in rows.iter().zip(&entries) {
                journal.compare(row, self.ledger.values(entry), self.domain(), self.tolerance)?;
            }
            // Starting afresh keeps the count of calls the same with and without a journal.
            let watch = std::mem::replace(&mut self.ledger.watch, Watch::new(None));
            self.ledger = Ledger::new(self.ledger.domain.clone(), self.ledger.outputs, watch);
            self.progress().calls = 0;
        }
        self.ledger.journal = Some(journal);
        Ok(())
    }
}
