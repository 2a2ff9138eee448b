//! The course of the proof of a finished model.

use std::time::{Duration, Instant};

use mulnet_runtime::{
    accuracy::tolerance::{Size, Tolerance},
    base::{
        error::{Error, Result},
        progress::{Callback, Watch},
    },
    model::{
        Model,
        report::{Evidence, Report, updated},
    },
};

use super::{
    computed::COVERED,
    search::Allowance,
    verdict::{Promise, Ruling, Verdict},
};
use crate::{
    problem::{ONE_TOLERANCE, Stop},
    verify::is_met,
};

/// The work that a proof may take by default: about half a minute of one core.
pub(crate) const DEFAULT_WORK: u64 = 30_000_000_000;

/// `mulnet::Proof` describes each of these.
#[derive(Default)]
pub struct ProofOptions<'a> {
    pub max_seconds: Option<f64>,
    pub threads: usize,
    pub progress: Option<Callback<'a>>,
}

/// The model with the report that the proof gives it, which may be that it misses its tolerance.
pub fn run(model: &Model, options: ProofOptions) -> Result<Model> {
    let mut allowance = options.allowance()?;
    let mut report = model.report().clone();
    let tol = report.tol.filter(|_| report.method == "chebyshev").ok_or_else(|| {
        Error::argument(format!(
            "{COVERED}, and this model's is `{}`",
            report.method.escape_debug()
        ))
    })?;
    if report.atol.is_some() || report.per_output.iter().any(|output| output.tol.is_some()) {
        return Err(Error::argument(ONE_TOLERANCE));
    }
    if model.regions().sides.is_some() {
        return Err(Error::argument(
            "a proof cannot take a model with regions; fit with `prove`, which makes none",
        ));
    }
    let tolerance = Tolerance::new(tol, report.measure)?;
    let promise = Promise::new(model.formula(), model.domain(), tolerance, report.precision)?;
    let watch = &mut Watch::new(options.progress);
    let Ruling { verdict, peaks, .. } =
        promise.judge(model.network(), &mut report.per_output, &mut allowance, watch)?;
    let (evidence, limit) = match verdict {
        Verdict::Proved => (Evidence::Proved, None),
        Verdict::Wrong(message) => (Evidence::Sampled, Some(message)),
        Verdict::TooClose(error) | Verdict::Stuck(error) => return Err(error),
    };
    let sizes: Vec<Size> = peaks.into_iter().map(|peak| Size { peak, ..Size::default() }).collect();
    let stop = limit.clone().map(Stop::Unproved);
    let met = Some(is_met(&mut report.per_output, tolerance, &sizes, stop.as_slice()));
    let report = updated!(Report { met, evidence, limit, ..report });
    Ok(Model::new(model.domain().clone(), model.network().clone(), report, model.truth().clone()))
}

impl ProofOptions<'_> {
    fn allowance(&self) -> Result<Allowance> {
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
