//! Every value of the function that a fit has seen, and the budgets on them.

use std::{
    hash::BuildHasher,
    time::{Duration, Instant},
};

use hashbrown::{DefaultHashBuilder, HashTable};
use mulnet_runtime::{
    base::{
        error::{Cause, Error, ErrorKind, Result},
        progress::Watch,
    },
    geometry::domain::Domain,
    model::report::counted,
};

use super::{journal::Journal, timing::Timing};
use crate::problem::{Failures, Halt, Stop};

/// Entries are numbered in the order in which their points were first asked for.
pub(super) struct Cache<'a> {
    pub domain: Domain,
    /// Unknown until the first value arrives, unless the outputs were named.
    pub outputs: Option<usize>,
    /// Whether they are pairs of a real and an imaginary part.
    pub is_complex: bool,
    pub journal: Option<Journal>,
    pub watch: Watch<'a>,
    pub deadline: Option<Instant>,
    /// What the report should say about how the function was called.
    pub warning: Option<String>,
    pub timing: Timing,
    pub failures: Failures,
    /// With its cause.
    pub first_failure: Option<(Vec<f64>, String)>,
    /// Failed entries that the journal cannot have until it knows its columns.
    unwritten: Vec<usize>,
    index: HashTable<u32>,
    hasher: DefaultHashBuilder,
    points: Vec<f64>,
    values: Vec<f64>,
    is_known: Vec<bool>,
}

impl<'a> Cache<'a> {
    pub fn new(domain: Domain, outputs: Option<usize>, watch: Watch<'a>) -> Self {
        Self {
            domain,
            outputs,
            is_complex: false,
            journal: None,
            watch,
            deadline: None,
            warning: None,
            timing: Timing::default(),
            failures: Failures::Stop,
            first_failure: None,
            unwritten: Vec::new(),
            index: HashTable::new(),
            hasher: DefaultHashBuilder::default(),
            points: Vec::new(),
            values: Vec::new(),
            is_known: Vec::new(),
        }
    }

    pub fn calls(&self) -> usize {
        self.watch.progress.calls
    }

    /// The entry of `point`, which is added without a value if it is new.
    pub fn entry(&mut self, point: &[f64]) -> usize {
        let (points, hasher) = (&self.points, &self.hasher);
        let stored = |entry: &u32| &points[*entry as usize * point.len()..][..point.len()];
        // Adding 0 makes the two zeros hash alike, as they compare alike.
        let hash = |point: &[f64]| {
            point.iter().fold(0, |hash: u64, x| hasher.hash_one((hash, (x + 0.0).to_bits())))
        };
        let slot = self.index.entry(
            hash(point),
            |entry| stored(entry) == point,
            |entry| hash(stored(entry)),
        );
        let entry = *slot.or_insert(self.is_known.len() as u32).get() as usize;
        if entry == self.is_known.len() {
            self.points.extend_from_slice(point);
            self.is_known.push(false);
        }
        entry
    }

    pub fn point(&self, entry: usize) -> &[f64] {
        &self.points[entry * self.domain.dimension()..][..self.domain.dimension()]
    }

    pub fn is_known(&self, entry: usize) -> bool {
        self.is_known[entry]
    }

    pub fn known(&self) -> impl Iterator<Item = usize> {
        (0..self.is_known.len()).filter(|&entry| self.is_known[entry])
    }

    pub fn values(&self, entry: usize) -> &[f64] {
        let outputs = self.outputs.unwrap_or(0);
        &self.values[entry * outputs..][..outputs]
    }

    pub fn record(&mut self, entry: usize, values: &[f64]) -> Result<()> {
        let outputs = *self.outputs.get_or_insert(values.len());
        if values.len() != outputs || outputs == 0 {
            let parts = 1 + usize::from(self.is_complex);
            let (found, point) = (counted(values.len() / parts, "value"), self.point(entry));
            let (place, wanted) = (self.domain.describe(point), (outputs / parts).max(1));
            let message = format!("the function gave {found} at {place}, not {wanted}");
            return Err(Error::new(ErrorKind::Function, message).at(point));
        }
        if self.failures != Failures::Stop
            && self.first_failure.is_none()
            && values.iter().any(|value| value.is_nan())
        {
            self.first_failure = Some((self.point(entry).to_vec(), "it gave NaN".into()));
        }
        self.values.resize(self.is_known.len() * outputs, f64::NAN);
        self.values[entry * outputs..][..outputs].copy_from_slice(values);
        self.watch.progress.calls +=
            usize::from(!std::mem::replace(&mut self.is_known[entry], true));
        Ok(())
    }

    /// Makes all the outputs of `entry` NaN, however many there turn out to be. It counts no call.
    pub fn leave_empty(&mut self, entry: usize) {
        self.values.resize(self.is_known.len() * self.outputs.unwrap_or(0), f64::NAN);
        self.is_known[entry] = true;
    }

    /// Adds `entries` to the journal.
    fn write(&mut self, entries: &[usize]) -> Result<()> {
        let Some(mut journal) = self.journal.take() else { return Ok(()) };
        let mut rows = std::mem::take(&mut self.unwritten);
        rows.extend(entries);
        let written = match self.outputs {
            Some(_) => {
                journal.append(rows.iter().map(|&entry| (self.point(entry), self.values(entry))))
            }
            None => {
                self.unwritten = rows;
                Ok(())
            }
        };
        self.journal = Some(journal);
        written
    }

    /// From now on, each output has two values. It fails if there have been real ones.
    pub fn mark_complex(&mut self) -> Result<()> {
        if !self.is_complex && self.values.iter().any(|value| !value.is_nan()) {
            let message = "the function gave complex values after real ones; make it return complex ones everywhere";
            return Err(Error::new(ErrorKind::Function, message));
        }
        if !std::mem::replace(&mut self.is_complex, true) {
            self.outputs = self.outputs.map(|outputs| 2 * outputs);
        }
        self.journal.as_mut().map_or(Ok(()), Journal::mark_complex)
    }

    /// Fails if the caller asks to stop, or the time is up.
    pub fn tick(&mut self) -> Result<()> {
        self.watch.tick()?;
        if self.is_late() {
            return Err(Halt::from(Stop::Time).into());
        }
        Ok(())
    }

    pub fn is_late(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }
}

/// Points whose values a fit needs. None of them has been asked for before.
///
/// Hand values over as soon as they arrive, in any order, so that a journal keeps them. When a
/// method fails, stop and return its error.
pub struct Batch<'a, 'b> {
    pub(super) cache: &'a mut Cache<'b>,
    pub(super) entries: &'a [usize],
    pub(super) points: &'a [f64],
}

impl<'a> Batch<'a, '_> {
    /// The points, one after another.
    pub fn points(&self) -> &'a [f64] {
        self.points
    }

    /// The points, one slice each.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &'a [f64]> + use<'a> {
        self.points.chunks(self.cache.domain.dimension())
    }

    /// Takes the outputs at point `index`.
    pub fn set(&mut self, index: usize, values: &[f64]) -> Result<()> {
        self.set_range(index..index + 1, values)
    }

    /// Takes the outputs at several points, one point after another.
    pub fn set_range(&mut self, indices: std::ops::Range<usize>, values: &[f64]) -> Result<()> {
        if !self.cache.is_complex {
            return self.record(indices, values);
        }
        self.record(indices, &values.iter().flat_map(|&value| [value, 0.0]).collect::<Vec<_>>())
    }

    /// Like [`Self::set_range`], for complex outputs: each is a real part and then an imaginary one.
    /// It must be used from the first point on.
    pub fn set_complex(&mut self, indices: std::ops::Range<usize>, parts: &[f64]) -> Result<()> {
        self.cache.mark_complex()?;
        self.record(indices, parts)
    }

    fn record(&mut self, indices: std::ops::Range<usize>, values: &[f64]) -> Result<()> {
        let entries =
            self.entries.get(indices).filter(|entries| values.len().is_multiple_of(entries.len()));
        let entries = entries
            .ok_or_else(|| Error::argument("the values do not match the points of the batch"))?;
        let outputs = values.len() / entries.len().max(1);
        for (index, &entry) in entries.iter().enumerate() {
            self.cache.record(entry, &values[index * outputs..][..outputs])?;
        }
        self.cache.write(entries)?;
        self.tick()
    }

    /// Takes a failure at point `index`. Unless the fit has been told to go on after those, this
    /// returns the error of [`Self::failure`].
    pub fn fail(&mut self, index: usize, cause: impl Into<Cause>) -> Result<()> {
        let Some(&entry) = self.entries.get(index).filter(|_| self.goes_on_after_failures()) else {
            return Err(self.failure(Some(index), cause));
        };
        if self.cache.first_failure.is_none() {
            self.cache.first_failure =
                Some((self.cache.point(entry).to_vec(), cause.into().to_string()));
        }
        self.cache.watch.progress.calls += usize::from(!self.cache.is_known(entry));
        self.cache.leave_empty(entry);
        self.cache.write(&[entry])?;
        self.tick()
    }

    pub(super) fn goes_on_after_failures(&self) -> bool {
        self.cache.failures != Failures::Stop
    }

    /// Takes the time of the function itself for so many `points`, without that of handing them over.
    #[doc(hidden)]
    pub fn took(&mut self, points: usize, time: Duration) {
        self.cache.timing.add(points, time);
    }

    /// The number of outputs, if they were named or some values have arrived.
    pub(super) fn outputs(&self) -> Option<usize> {
        self.cache.outputs.map(|outputs| outputs >> usize::from(self.cache.is_complex))
    }

    /// Takes values that turned out not to be trustworthy out of the journal again.
    pub(super) fn retract(&mut self, indices: std::ops::Range<usize>) -> Result<()> {
        let points = self.rows().skip(indices.start).take(indices.len());
        self.cache.journal.as_mut().map_or(Ok(()), |journal| journal.remove(points))
    }

    /// Reports progress and checks the time limit. Call it now and then while waiting for values.
    pub fn tick(&mut self) -> Result<()> {
        self.cache.tick()
    }

    /// The error to return when the function fails at point `index`, or on the batch as a whole.
    pub fn failure(&self, index: Option<usize>, cause: impl Into<Cause>) -> Error {
        let cause = cause.into();
        let error = match index.and_then(|index| self.rows().nth(index)) {
            Some(point) => {
                let place = self.cache.domain.describe(point);
                Error::new(ErrorKind::Function, format!("the function failed at {place}: {cause}"))
                    .at(point)
            }
            None => Error::new(ErrorKind::Function, format!("the function failed: {cause}")),
        };
        error.caused_by(cause)
    }
}
