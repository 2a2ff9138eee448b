//! From a way to draw ridges to a judged network: what the spectral constructions share.

use mulnet_fit::verify::Verdict;
use mulnet_runtime::{
    base::{
        error::{ErrorKind, Result},
        random::Random,
    },
    model::{
        Model,
        report::{counted, shown},
    },
};

use super::{
    Refine, Units,
    job::{Draft, Job, Subject},
    layout::warn_of_powers,
    ridge::{Depth, Profile, Ridge, Sum},
    sampling,
    search::{self, MAX_TERMS},
    size::roughly,
};

pub(super) type Sample<'a> = &'a dyn Fn(&mut Random, usize) -> Sum;

pub(super) struct Recipe<'a> {
    pub profile: Profile,
    pub depth: Depth,
    /// Draw number k, from 0, of a few ridges whose mean is the function.
    pub sample: Option<Sample<'a>>,
    /// A ridge that may be worth a place in a fitted sum of this many.
    pub candidate: &'a dyn Fn(&mut Random, usize) -> Ridge,
    /// The largest magnitude of a fitted slope.
    pub clip: f64,
    /// The theorem's bound on the RMS error of this many terms.
    pub promise: &'a dyn Fn(usize) -> Option<f64>,
    /// The constants of the theorem, for the report.
    pub constants: String,
    pub warnings: Vec<String>,
}

/// A sum, and what is known of it before it becomes a network.
pub(super) struct Found {
    pub sum: Sum,
    /// In the measure of the job.
    pub error: f64,
    /// Why it misses the tolerance.
    pub limit: Option<String>,
}

/// Polynomials may add this share of the error. The two are unrelated, so the sum grows far less.
pub(super) const POLYNOMIAL_SHARE: f64 = 0.1;
/// A sum must leave this share of the tolerance for the step to a network.
pub(super) const RESERVE: f64 = 1e-4;
pub(super) const SMALLER: &str = "ask for less, or let `refine` fit the frequencies";

/// Fitted sums err most in the corners, so their mean error takes many points to pin down. Drawn
/// ones get the same points, so that their errors can be compared.
pub(super) fn check_count(job: &Job, depth: Depth) -> usize {
    let neurons_each = if (depth, job.units) == (Depth::Deep, Units::Relu) { 200 } else { 1 };
    match job.terms {
        // Checking takes time as the product of the two.
        Some(terms) if terms > MAX_TERMS => (500_000_000 / neurons_each / terms).clamp(1024, 8192),
        _ => 16_384,
    }
}

/// A judged network.
struct Outcome {
    draft: Draft,
    verdict: Verdict,
    terms: usize,
}

impl Recipe<'_> {
    /// Fitting is not sure to gain, least of all in the largest error or near rounding level. So
    /// the network of each lesser refinement is made too, just as if it had been asked for, and
    /// wins if it errs less or, in a search for a tolerance, meets it with fewer terms.
    pub fn build(self, job: &mut Job, mut subject: Subject) -> Result<Model> {
        let lesser: &[Refine] = match job.refine {
            _ if self.sample.is_none() || job.terms > Some(MAX_TERMS) => &[],
            Refine::Frequencies => &[Refine::Weights, Refine::None],
            Refine::Weights => &[Refine::None],
            Refine::None => &[],
        };
        let found = self.find(job, &mut subject, usize::MAX);
        let mut best = found.and_then(|found| self.lay_out(job, &mut subject, found));
        for &refine in lesser {
            let (most_terms, error_to_beat) = match &best {
                Err(error) if error.kind() == ErrorKind::Interrupted => break,
                Ok(best) if best.verdict.met != Some(true) || job.terms.is_some() => {
                    (job.terms.unwrap_or(usize::MAX), Some(best.verdict.report.error))
                }
                Ok(best) => (best.terms - 1, None),
                Err(_) => (job.terms.unwrap_or(usize::MAX), None),
            };
            job.refine = refine;
            let rival = self.find(job, &mut subject, most_terms).and_then(|found| {
                let may_win = error_to_beat.is_some() || found.limit.is_none();
                let may_win = may_win && found.sum.ridges.len() <= most_terms;
                may_win.then(|| self.lay_out(job, &mut subject, found)).transpose()
            });
            let wins = |Verdict { report, met }: &Verdict| {
                error_to_beat.map_or(*met != Some(false), |error| report.error < error)
            };
            match rival {
                Ok(Some(mut rival)) if wins(&rival.verdict) => {
                    rival.draft.reason += "; more refinement did no better";
                    best = Ok(rival);
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
                _ => {}
            }
        }
        best.map(|best| job.model(subject, best.draft, best.verdict))
    }

    /// A search for a tolerance may give up once it is sure to take more than `most_terms`.
    fn find(&self, job: &mut Job, subject: &mut Subject, most_terms: usize) -> Result<Found> {
        match self.sample.filter(|_| job.refine == Refine::None) {
            Some(sample) => sampling::find(job, self, sample, subject, most_terms),
            None => search::find(job, self, subject, most_terms),
        }
    }

    fn lay_out(&self, job: &mut Job, subject: &mut Subject, found: Found) -> Result<Outcome> {
        let (spans, terms) = (subject.domain.spans().to_vec(), found.sum.ridges.len());
        let (draft, verdict) = job.best_draft(subject, |job, witness, share| {
            job.stage("laying out", 0.8)?;
            let error = found.error * witness.unit();
            let budget = share * POLYNOMIAL_SHARE * error.max(witness.allowed().unwrap_or(0.0));
            let size = found.sum.size_of_each(job, &self.profile, self.depth, budget)?;
            size.times(terms as f64).check(&roughly(terms as f64, "term"), SMALLER)?;
            let laid = found.sum.lay_out(job, &spans, &self.profile, self.depth, budget)?;

            let form = match laid.degree {
                Some(degree) => format!(" of degree up to {degree}, {} wiring", job.wiring),
                None => String::new(),
            };
            let fitted = match job.refine {
                Refine::None => "as drawn",
                Refine::Weights => "fitted weights",
                Refine::Frequencies => "fitted weights and frequencies",
            };
            let reason = format!(
                "{}{form}, {} units, {fitted}{}",
                counted(terms, "term"),
                job.units,
                self.constants
            );
            let mut warnings = self.warnings.clone();
            warnings.extend(warn_of_powers(job, laid.rounding, witness.peak(), Some(error)));
            if witness.doubt() > error / 2.0 && witness.doubt() > 1e-11 * witness.peak() {
                warnings.push(format!(
                    "the function itself could be computed only to {}, which the error includes",
                    shown(witness.doubt())
                ));
            }
            Ok(Draft {
                bound: (self.promise)(terms).filter(|_| job.measure.is_mean()),
                warnings,
                limit: found.limit.clone(),
                ..Draft::new(laid.network, reason, laid.rounding)
            })
        })?;
        Ok(Outcome { draft, verdict, terms })
    }
}
