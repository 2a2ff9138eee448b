//! Proving that a model is within its tolerance of a formula at every point, rounding included.
//!
//! [`exact`] encloses the formula on a box and [`computed`] what the network returns there, both as
//! [`taylor`] models. [`claim`] bounds their difference, [`search`] halves boxes until the bounds are
//! small, and [`verdict`] says what follows. All rounding is outward, and no library's accuracy is
//! taken on trust. docs/proofs.md lists what is assumed.

mod claim;
mod computed;
mod exact;
mod interval;
mod machine;
mod peaks;
mod search;
mod smooth;
mod special;
mod taylor;
mod terms;
#[cfg(test)]
mod tests;
mod verdict;
mod wide;

use std::{
    ops::ControlFlow,
    time::{Duration, Instant},
};

pub(crate) use self::{
    computed::COVERED,
    search::Allowance,
    verdict::{Promise, Ruling, Verdict},
};
use crate::{
    error::Error,
    model::{FitError, Model},
    progress::{Callback, Progress, Watch},
    report::{Evidence, Report},
    tolerance::{Size, Tolerance},
    verify::is_met,
};

/// The work that a proof may take by default: about half a minute of one core.
pub(crate) const DEFAULT_WORK: u64 = 30_000_000_000;

impl Model {
    /// The same model with a bound that holds at every point of the domain, rounding included. Its
    /// evidence is [`Evidence::Proved`], and its error is the bound.
    ///
    /// The model must come from a formula of one to three inputs, by the method `chebyshev`. If it
    /// is wrong, the error is [`FitError::Missed`], whose report says where. If it can be shown
    /// neither right nor wrong, the error is of the kind [`Unproved`](crate::ErrorKind::Unproved).
    ///
    /// ```
    /// use mulnet::{Domain, Evidence, Fit};
    ///
    /// let model = Fit::new(Domain::new([("x", -4.0, 4.0)])?).tol(1e-10).run_formula("erf(x)")?;
    /// let proved = model.prove()?;
    /// assert_eq!(proved.report().evidence, Evidence::Proved);
    /// assert!(proved.report().error <= 1e-10);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn prove(&self) -> Result<Self, FitError> {
        self.proof().run()
    }

    /// Proves with options.
    pub fn proof(&self) -> Proof<'_> {
        Proof { model: self, max_seconds: None, threads: 0, progress: None }
    }
}

/// The options of a proof. End with [`Self::run`].
#[must_use]
pub struct Proof<'a> {
    model: &'a Model,
    max_seconds: Option<f64>,
    threads: usize,
    progress: Option<Callback<'a>>,
}

impl<'a> Proof<'a> {
    /// The time after which to give up, in place of the default budget, which counts work.
    pub fn max_seconds(self, max_seconds: f64) -> Self {
        Self { max_seconds: Some(max_seconds), ..self }
    }

    /// The most threads to use. The default, 0, means one for each core. The bound is the same.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// Calls `callback` up to 20 times a second. If it breaks, the proof ends with an error.
    pub fn progress(self, callback: impl FnMut(&Progress) -> ControlFlow<()> + 'a) -> Self {
        Self { progress: Some(Box::new(callback)), ..self }
    }

    /// See [`Model::prove`].
    pub fn run(self) -> Result<Model, FitError> {
        let (model, mut allowance) = (self.model, self.allowance()?);
        let mut report = model.report().clone();
        let tol = report.tol.filter(|_| report.method == "chebyshev").ok_or_else(|| {
            Error::argument(format!(
                "{COVERED}, and this model's is `{}`",
                report.method.escape_debug()
            ))
        })?;
        let tolerance = Tolerance::new(tol, report.measure)?;
        let promise = Promise::new(model.formula(), model.domain(), tolerance, report.precision)?;
        let watch = &mut Watch::new(self.progress);
        let Ruling { verdict, peaks, .. } =
            promise.judge(model.network(), &mut report.per_output, &mut allowance, watch)?;
        let (evidence, limit) = match verdict {
            Verdict::Proved => (Evidence::Proved, None),
            Verdict::Wrong(message) => (Evidence::Sampled, Some(message)),
            Verdict::TooClose(error) | Verdict::Stuck(error) => return Err(error.into()),
        };
        let sizes: Vec<Size> = peaks.into_iter().map(|peak| Size { peak, rms: 0.0 }).collect();
        let met = Some(is_met(&mut report.per_output, tolerance, &sizes) && limit.is_none());
        let report = Report { met, evidence, limit, ..report };
        Model::new(model.domain().clone(), model.network().clone(), report, model.truth().clone())
            .into_result()
    }

    fn allowance(&self) -> Result<Allowance, Error> {
        let (work, deadline) = match self.max_seconds {
            None => (DEFAULT_WORK, None),
            Some(seconds) if seconds > 0.0 => {
                let time = Duration::try_from_secs_f64(seconds).ok();
                (u64::MAX, time.and_then(|time| Instant::now().checked_add(time)))
            }
            Some(seconds) => {
                return Err(Error::argument(format!(
                    "max-seconds must be positive, not {seconds}"
                )));
            }
        };
        Ok(Allowance { work, deadline, threads: self.threads })
    }
}
