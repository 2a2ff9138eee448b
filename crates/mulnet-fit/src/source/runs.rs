//! Calls that stand for themselves: none is repeated or mended, so each point costs exactly one.

use mulnet_runtime::base::{
    error::{Error, ErrorKind, Result},
    samples::Samples,
};

use super::{Pool, Source};
use crate::problem::{Budgeted, Failures};

impl Source<'_> {
    /// The number of real outputs, once it is known.
    pub(crate) fn width(&self) -> Option<usize> {
        self.cache.outputs
    }

    /// The outputs at `points` of the user's box, with NaN where a call failed and the fit may go on.
    pub(crate) fn call_once(&mut self, points: &[f64]) -> Budgeted<Vec<f64>> {
        let values = self.raw(points)?;
        let inputs = self.given().dimension();
        for (point, values) in points.chunks(inputs).zip(values.chunks(self.width().unwrap_or(1))) {
            self.refuse_a_failure(point, values)?;
        }
        Ok(values)
    }

    fn refuse_a_failure(&mut self, point: &[f64], values: &[f64]) -> Result<()> {
        let Some(value) = values.iter().find(|value| !value.is_finite()) else { return Ok(()) };
        if self.failures() != Failures::Stop || !self.constraints.allow(point)?[0] {
            return Ok(());
        }
        let advice = "fit a domain where it is finite, or set failures to `skip`";
        Err(self.singular_at(&format!("is {value}"), point, advice))
    }

    /// Every call so far, failed ones too.
    pub(crate) fn runs(&self) -> Samples {
        let mut runs = Samples::empty(self.given().dimension(), self.width().unwrap_or(0));
        self.cache
            .known()
            .for_each(|entry| runs.extend(self.cache.point(entry), self.cache.values(entry)));
        runs
    }

    /// The rows of its journal.
    pub(crate) fn journal_length(&self) -> usize {
        self.cache.journal.as_ref().map_or(0, |journal| journal.length())
    }

    /// Takes all the journal's runs in the domain as calls, and returns the points of `pool` that wait there
    /// for their values.
    pub(crate) fn adopt_journal(&mut self, pool: &Pool) -> Result<Vec<Vec<f64>>> {
        let Some(journal) = &self.cache.journal else { return Ok(Vec::new()) };
        let mut pending = Vec::new();
        for (row, is_exact) in journal.rows_among(pool.even.iter().chain(&pool.outer)) {
            if row.values.is_empty() {
                pending.extend(is_exact.then_some(row.point));
            } else if self.given().contains(&row.point) && self.constraints.allow(&row.point)?[0] {
                self.refuse_a_failure(&row.point, &row.values)?;
                let entry = self.cache.entry(&row.point);
                self.cache.record(entry, &row.values)?;
                self.skipped += usize::from(row.values[0].is_nan());
            }
        }
        Ok(pending)
    }

    /// The error for runs of which only so many `worked`, where a model needs the `least`.
    pub(crate) fn too_many_failures(&self, worked: usize, least: usize) -> Error {
        let message = format!(
            "only {worked} of the runs gave values, and a model of these inputs needs {least}{}",
            self.first_failure()
        );
        Error::new(if self.skipped > 0 { ErrorKind::Function } else { ErrorKind::Budget }, message)
    }
}
