//! Making the network of each refinement of a scheme, and keeping the best.

use mulnet_fit::verify::Assessment;
use mulnet_runtime::{
    base::error::{ErrorKind, Result},
    model::{
        Model,
        report::{counted, shown},
    },
};

use super::{
    Refine,
    job::{BuildJob, DraftNet, Subject},
    layout::warn_of_powers,
    sampling,
    scheme::{Found, MAX_TERMS, POLYNOMIAL_SHARE, RidgeScheme, SMALLER},
    search,
    size::roughly,
};

/// Below this share of the peak, the function's own error is too near rounding for a warning.
const NOTABLE_ERROR: f64 = 1e-11;

/// A judged network.
struct JudgedSum {
    draft: DraftNet,
    verdict: Assessment,
    terms: usize,
}

impl RidgeScheme<'_> {
    /// Fitting is not sure to gain, least of all in the largest error or near rounding level. So
    /// the network of each lesser refinement is made too, just as if it had been asked for, and
    /// wins if it errs less or, in a search for a tolerance, meets it with fewer terms.
    pub fn build(self, job: &mut BuildJob, mut subject: Subject) -> Result<Model> {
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
            let wins = |Assessment { report, met }: &Assessment| {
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
    fn find(&self, job: &mut BuildJob, subject: &mut Subject, most_terms: usize) -> Result<Found> {
        match self.sample.filter(|_| job.refine == Refine::None) {
            Some(sample) => sampling::find(job, self, sample, subject, most_terms),
            None => search::find(job, self, subject, most_terms),
        }
    }

    fn lay_out(
        &self,
        job: &mut BuildJob,
        subject: &mut Subject,
        found: Found,
    ) -> Result<JudgedSum> {
        let (spans, terms) = (subject.domain.spans().to_vec(), found.sum.ridges.len());
        let (draft, verdict) = job.best_draft(subject, |job, test_set, share| {
            job.stage("laying out", 0.8)?;
            let error = found.error * test_set.unit();
            let budget = share * POLYNOMIAL_SHARE * error.max(test_set.allowed().unwrap_or(0.0));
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
            warnings.extend(warn_of_powers(job, laid.rounding, test_set.peak(), Some(error)));
            if test_set.doubt() > error / 2.0 && test_set.doubt() > NOTABLE_ERROR * test_set.peak()
            {
                warnings.push(format!(
                    "the function itself could be computed only to {}, which the error includes",
                    shown(test_set.doubt())
                ));
            }
            Ok(DraftNet {
                bound: (self.promise)(terms).filter(|_| job.measure.is_mean()),
                warnings,
                limit: found.limit.clone(),
                ..DraftNet::new(laid.network, reason, laid.rounding)
            })
        })?;
        Ok(JudgedSum { draft, verdict, terms })
    }
}
