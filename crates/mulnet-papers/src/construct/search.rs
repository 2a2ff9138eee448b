//! Growing a fitted sum of ridges to a number of terms, or to the fewest that meet a tolerance.
//!
//! A sum of n terms always grows from that of the power of two below n, so the search for a
//! tolerance ends in the very sum that its number of terms would give.

use std::f64::consts::FRAC_PI_2;

use mulnet_fit::{numerics::statistics::rms_error, verify::latin_hypercube};
use mulnet_linalg::Mat;
use mulnet_runtime::{
    base::{
        error::{Error, Result},
        float::rms,
        random::Random,
    },
    model::report::{counted, shown},
};

use super::{
    Refine,
    job::{BuildJob, Subject},
    refine::{FitPoints, Fitter, form_length, weight_count},
    ridge::{Ridge, RidgeSum, mapped},
    sampling,
    scheme::{Found, MAX_TERMS, RESERVE, RidgeScheme},
    size::roughly,
};

/// Points come in batches of this many. The first is held out.
const BATCH: usize = 2048;
const MAX_BATCHES: usize = 8;
/// With fewer points for each fitted number, a sum swings between them.
const POINTS_PER_PARAMETER: usize = 6;
/// The most numbers in a matrix of the points against the weights.
const MAX_ENTRIES: usize = 1 << 24;
const POOL: usize = 512;
/// The operations that narrowing down the number of terms may take, which is about a minute.
const NARROWING_WORK: f64 = 2e12;
/// Streams of the seed, above which each count of terms has one for its pool.
const POINT_STREAM: u64 = 1;
/// Fitted sums come to a thousandth of the peak or less, so sizes are predicted for this share.
const PILOT_BUDGET: f64 = 1e-4;
/// The error of fitted weights is not known beforehand, so it is taken to be this small.
const PRESUMED_ERROR: f64 = 1e-8;
/// Before a search is given up, its error is assumed to fall by at least this power of the terms.
const HOPEFUL_RATE: f64 = 3.0;
/// An error below this share of the peak is rounding, which more terms only add to.
const ROUNDING: f64 = 1e-13;

pub(super) fn find(
    job: &mut BuildJob,
    scheme: &RidgeScheme,
    subject: &mut Subject,
    most_terms: usize,
) -> Result<Found> {
    let mut random = Random::new(job.seed, sampling::STREAM);
    let pilot = RidgeSum {
        ridges: (0..16).map(|_| (scheme.candidate)(&mut random, 1)).collect(),
        constant: 0.0,
    };
    let budget = PILOT_BUDGET * subject.test_set.peak();
    let size = pilot.size_of_each(job, &scheme.profile, scheme.depth, budget)?;
    let describe = |terms: f64| {
        format!("{} and {}", roughly(terms, "term"), roughly(terms * size.neurons, "neuron"))
    };
    if let Some(terms) = job.terms.filter(|&terms| terms > MAX_TERMS) {
        let advice =
            if scheme.sample.is_some() { "; more can be drawn with `refine` none" } else { "" };
        return Err(Error::argument(format!(
            "the network would have {}, but at most {} can be fitted{advice}",
            describe(terms as f64),
            counted(MAX_TERMS, "term")
        )));
    }
    let mut grower = Grower::new(job, scheme, subject, &pilot.ridges);
    let mut below = FittedSum::default();

    if let Some(terms) = job.terms {
        while job.refine == Refine::Frequencies && below.next() < terms {
            below = grower.grow(job, &below, below.next())?;
        }
        let FittedSum { sum, error, .. } = grower.grow(job, &below, terms)?;
        let is_missed = job.tolerance.is_some_and(|tolerance| error > tolerance.tol);
        let limit = is_missed.then(|| format!("it was held to {}", counted(terms, "term")));
        return Ok(Found { sum, error, limit });
    }

    let goal = job.tolerance.map_or(0.0, |tolerance| tolerance.tol * (1.0 - RESERVE));
    let mut best: Option<FittedSum> = None;
    let mut above = loop {
        let stage = grower.grow(job, &below, below.next())?;
        if stage.error <= goal {
            break stage;
        }
        let (terms, rate) = (stage.terms(), (below.error / stage.error).log2());
        let needed = terms as f64 * (stage.error / goal).powf(1.0 / rate.max(0.5));
        let verdict = format!(
            "{} leave an error of {}, so it would take about {}, but at most {} can be fitted",
            counted(terms, "term"),
            shown(stage.error),
            describe(needed),
            counted(MAX_TERMS, "term")
        );
        // In few inputs the error may stand still and then plunge. In many it falls steadily.
        let hoped =
            stage.error * (terms as f64 / MAX_TERMS as f64).powf((2.0 * rate).max(HOPEFUL_RATE));
        let is_hopeless = grower.inputs() >= 6 && terms >= 16 && hoped > goal;
        if is_hopeless && terms == 16 {
            return Err(Error::argument(format!("{verdict}; raise the tolerance")));
        }
        let test_set = &grower.subject.test_set;
        let is_rounding = stage.error * test_set.unit() < ROUNDING * test_set.peak();
        let least =
            best.take().filter(|best| best.error <= stage.error).unwrap_or_else(|| stage.clone());
        if is_hopeless || is_rounding || terms >= most_terms.min(MAX_TERMS) {
            let limit =
                if is_rounding { "the rounding of doubles is larger".into() } else { verdict };
            return Ok(Found { sum: least.sum, error: least.error, limit: Some(limit) });
        }
        (below, best) = (stage, Some(least));
    };
    let (mut too_few, work_limit) = (below.terms(), grower.work + NARROWING_WORK);
    while above.terms() > too_few + 1 && too_few < most_terms && grower.work < work_limit {
        let stage = grower.grow(job, &below, too_few.midpoint(above.terms()))?;
        if stage.error <= goal { above = stage } else { too_few = stage.terms() }
    }
    Ok(Found { sum: above.sum, error: above.error, limit: None })
}

#[derive(Clone, Default)]
struct FittedSum {
    sum: RidgeSum,
    /// In the measure of the job.
    error: f64,
    /// The RMS error at the points that are held out.
    held_out_error: f64,
}

impl FittedSum {
    fn terms(&self) -> usize {
        self.sum.ridges.len()
    }

    fn next(&self) -> usize {
        (2 * self.terms()).max(1)
    }
}

struct Grower<'a, 'f> {
    scheme: &'a RidgeScheme<'a>,
    subject: &'a mut Subject<'f>,
    /// The points to fit to, and the function there. They are made as they are needed.
    points: Vec<f64>,
    values: Vec<f64>,
    random: Random,
    /// The size of the profile's values.
    height: f64,
    work: f64,
}

impl<'a, 'f> Grower<'a, 'f> {
    fn new(
        job: &BuildJob,
        scheme: &'a RidgeScheme,
        subject: &'a mut Subject<'f>,
        pilot: &[Ridge],
    ) -> Self {
        let arguments =
            pilot.iter().flat_map(|ridge| [-0.5, 0.5].map(|t| ridge.shift + t * ridge.reach()));
        let height = rms(scheme.profile.values(&arguments.collect::<Vec<_>>()).into_iter());
        let height = if height.is_normal() { height } else { 1.0 };
        let random = Random::new(job.seed, POINT_STREAM);
        Self { scheme, subject, points: Vec::new(), values: Vec::new(), random, height, work: 0.0 }
    }

    fn inputs(&self) -> usize {
        self.subject.domain.dimension()
    }

    /// The points for a fit of this many terms, after those that are held out.
    fn points(&mut self, job: &BuildJob, terms: usize) -> Result<Mat<f64>> {
        let (profile, spans) = (&self.scheme.profile, self.subject.domain.spans());
        let weights = terms * weight_count(profile);
        let forms = if job.refine == Refine::Weights {
            weights
        } else {
            terms * form_length(profile, spans.len())
        };
        let wanted = (POINTS_PER_PARAMETER * (weights + forms)).min(MAX_ENTRIES / weights);
        let rows = BATCH * (1 + wanted.div_ceil(BATCH).min(MAX_BATCHES));
        while self.values.len() < rows {
            let mut points = latin_hypercube(spans, BATCH, &mut self.random);
            // The largest error lies towards the faces and corners, so many points crowd there.
            // A few do for a mean too, or the sum would run wild beyond the outermost point.
            let crowded = BATCH / if job.measure.is_mean() { 16 } else { 2 };
            for (x, span) in points[..crowded * spans.len()].iter_mut().zip(spans.iter().cycle()) {
                *x = span.point((FRAC_PI_2 * span.frame().apply(*x)).sin());
            }
            self.values.extend(self.subject.test_set.values(&points)?);
            self.points.extend(points);
        }
        Ok(mapped(&self.points[..rows * spans.len()], spans))
    }

    /// A sum of `terms`, which starts from that of `below` if frequencies are fitted.
    fn grow(&mut self, job: &mut BuildJob, below: &FittedSum, terms: usize) -> Result<FittedSum> {
        let whole = job.terms.unwrap_or(MAX_TERMS) as f64;
        job.stage("fitting", 0.1 + 0.7 * (below.terms() as f64 / whole).sqrt())?;
        let (points, scheme, threads) = (self.points(job, terms)?, self.scheme, job.threads);
        let (held_out, data) = points.split_at_row(BATCH);
        let held_out = FitPoints { points: held_out, values: &self.values[..BATCH] };
        let data = FitPoints { points: data, values: &self.values[BATCH..points.nrows()] };
        let candidates = |stream: u64, count: usize| -> Vec<Ridge> {
            let mut random = Random::new(job.seed, stream);
            (0..count).map(|_| (scheme.candidate)(&mut random, terms)).collect()
        };
        let fitter =
            |error| Fitter::new(&scheme.profile, data, (error, self.height), scheme.clip, threads);
        let sum = if job.refine == Refine::Weights {
            let fitter = fitter(PRESUMED_ERROR * self.subject.test_set.peak());
            self.work +=
                6.0 * (data.values.len() * (terms * weight_count(&scheme.profile)).pow(2)) as f64;
            fitter.sum(&fitter.forms(&candidates(sampling::STREAM, terms)))
        } else {
            let fitter = fitter(below.held_out_error);
            let (mut forms, added) = (fitter.forms(&below.sum.ridges), terms - below.terms());
            let pool = candidates(POINT_STREAM + terms as u64, POOL.max(2 * added));
            fitter.choose(&mut forms, &fitter.forms(&pool), added);
            self.work += fitter.polish(&mut forms, held_out, &mut job.watch)?;
            fitter.sum(&forms)
        };
        let found = sum.values(&scheme.profile, held_out.points, threads);
        let held_out_error = rms_error(&found, held_out.values);
        let spans = self.subject.domain.spans();
        let mut model = |points: &[f64]| {
            Ok(sum.values(&scheme.profile, mapped(points, spans).as_ref(), threads))
        };
        let error = self.subject.test_set.judge(&mut model, sum.rounding())?.report.error;
        Ok(FittedSum { sum, error, held_out_error })
    }
}
