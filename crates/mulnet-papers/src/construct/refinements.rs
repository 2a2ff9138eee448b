//! Making the network of each refinement of a recipe, and keeping the best.

use mulnet_fit::verify::Verdict;
use mulnet_runtime::{
    base::error::{ErrorKind, Result},
    model::{
        Model,
        report::{counted, shown},
    },
};

use super::{
    Refine,
    job::{Draft, Job, Subject},
    layout::warn_of_powers,
    recipe::{Found, MAX_TERMS, POLYNOMIAL_SHARE, Recipe, SMALLER},
    sampling, search,
    size::roughly,
};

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
