//! Maurey's lemma: the mean of independent draws, whose error falls as one over the root of their
//! number.

use mulnet_fit::numerics::statistics::rms_error;
use mulnet_runtime::{
    base::{
        error::Result,
        float::{largest, rms},
        random::Random,
    },
    model::report::counted,
};

use super::{
    job::{BuildJob, Subject},
    ridge::{BLOCK, RidgeSum, mapped},
    scheme::{DrawRidges, Found, POLYNOMIAL_SHARE, RESERVE, RidgeScheme, SMALLER},
    size::roughly,
};

/// The stream of the seed that terms are drawn from. More terms go on from the same first ones.
pub(super) const STREAM: u64 = 0;
/// The draws, and the points, from which the error and the size are predicted.
const PILOT: usize = 256;
/// Draws may be unlucky, but not by this factor in their count, nor in their error by its root.
const MAX_BAD_LUCK: f64 = 100.0;
/// The size is only predicted, so drawing stops this factor short of its limit.
const SIZE_MARGIN: f64 = 1.1;
/// A verdict that needed no further points is repeated if the statistic is within this factor.
const RETRY_SLACK: f64 = 1.03;
/// The largest error, with the judge's margin, is the mean one times the first of these plus the
/// inputs, up to the second.
const PEAK_FACTOR: f64 = 3.0;
const MAX_PEAK_FACTOR: f64 = 8.0;

/// The terms that the job asks for, or the fewest that meet its tolerance.
pub(super) fn find(
    job: &mut BuildJob,
    scheme: &RidgeScheme,
    sample: DrawRidges,
    subject: &mut Subject,
    most_terms: usize,
) -> Result<Found> {
    job.stage("sampling", 0.2)?;
    let draws = || {
        let mut random = Random::new(job.seed, STREAM);
        (0..).map(move |index| sample(&mut random, index))
    };
    let (pilot, mut draws): (Vec<RidgeSum>, _) = (draws().take(PILOT).collect(), draws());
    let (each, spread) = (pilot[0].ridges.len(), spread(job, scheme, &pilot, subject));
    let test_set = &mut subject.test_set;
    let room = test_set.allowed().map(|allowed| allowed - test_set.doubt());
    let count = match job.terms {
        Some(terms) => (terms / each).max(1) as f64,
        None => (spread / room.unwrap_or(0.0)).powi(2).ceil().max(1.0),
    };
    let expected = (spread / count.sqrt()).max(test_set.doubt());
    // A ridge's weight and its part of the budget shrink alike, so the pilot's ridges are typical.
    let budget = POLYNOMIAL_SHARE * expected.max(room.unwrap_or(0.0));
    let size = mean(pilot).size_of_each(job, &scheme.profile, scheme.depth, budget)?;
    let check = |draws: f64| {
        let terms = draws * each as f64;
        size.times(terms).check(&roughly(terms, "sampled term"), SMALLER)
    };
    check(count)?;
    let Some(tol) = job.tolerance.map(|tolerance| tolerance.tol).filter(|_| job.terms.is_none())
    else {
        let sum = mean(draws.take(count as usize).collect());
        let is_few = room.is_some_and(|room| expected > room / MAX_BAD_LUCK.sqrt());
        let limit = is_few.then(|| format!("it was held to {}", counted(sum.ridges.len(), "term")));
        return Ok(Found { sum, error: expected / test_set.unit(), limit });
    };

    // The error wanders as draws are added, so every count is tried. A cheap statistic says when
    // a verdict is worth its time.
    let (spans, threads) = (subject.domain.spans(), job.threads);
    let (points, truths) =
        (mapped(&test_set.samples().points, spans), test_set.samples().values.clone());
    let (mut drawn, mut totals): (Vec<RidgeSum>, _) = (Vec::new(), vec![0.0; truths.len()]);
    let (goal, mut gate) = (tol * (1.0 - RESERVE), f64::INFINITY);
    loop {
        job.stage("sampling", 0.2 + 0.6 * (drawn.len() as f64 / count).min(1.0))?;
        let is_last = check((drawn.len() + 2 * BLOCK) as f64 * SIZE_MARGIN).is_err()
            || drawn.len() as f64 > MAX_BAD_LUCK * count
            || drawn.len() * each >= most_terms;
        let block: Vec<RidgeSum> = draws.by_ref().take(BLOCK).collect();
        let ridges: Vec<_> = block.iter().flat_map(|draw| draw.ridges.clone()).collect();
        let columns = scheme.profile.columns(&ridges, points.as_ref(), threads);
        for (draw, columns) in block.into_iter().zip(columns.chunks(each * truths.len())) {
            for (column, constant) in columns.chunks(truths.len()).zip([draw.constant, 0.0]) {
                totals.iter_mut().zip(column).for_each(|(total, value)| *total += value + constant);
            }
            drawn.push(draw);
            let (share, scale) = (1.0 / drawn.len() as f64, 1.0 / spread.max(f64::MIN_POSITIVE));
            let errors =
                totals.iter().zip(&truths).map(|(total, truth)| scale * (share * total - truth));
            let statistic = match job.measure.is_mean() {
                true => {
                    errors.take(test_set.uniform()).map(|error| error * error).sum::<f64>().sqrt()
                }
                false => largest(errors),
            };
            if statistic > gate && !is_last {
                continue;
            }
            let values: Vec<f64> = totals.iter().map(|total| share * total).collect();
            let mut is_cheap = true;
            let mut model = |points: &[f64]| {
                is_cheap = false;
                let points = mapped(points, spans);
                Ok(mean(drawn.clone()).values(&scheme.profile, points.as_ref(), threads))
            };
            let error = test_set.judge_given(&values, &mut model, 0.0)?.report.error;
            if error <= goal || is_last {
                let terms = counted(drawn.len() * each, "term");
                let limit = (error > goal)
                    .then(|| format!("the draws were unlucky up to {terms}; try another seed"));
                return Ok(Found { sum: mean(drawn), error, limit });
            }
            // The verdict and the statistic keep nearly in step.
            let (doubt, slack) =
                (test_set.doubt() / test_set.unit(), if is_cheap { RETRY_SLACK } else { 1.0 });
            gate = slack * statistic * (goal - doubt) / (error - doubt);
        }
    }
}

/// The error of one draw, in the function's own units. That of n is √n times less.
fn spread(job: &BuildJob, scheme: &RidgeScheme, pilot: &[RidgeSum], subject: &Subject) -> f64 {
    let (samples, spans) = (subject.test_set.samples(), subject.domain.spans());
    let points = mapped(&samples.points[..PILOT * spans.len()], spans);
    let error = |draw: &RidgeSum| {
        rms_error(&draw.values(&scheme.profile, points.as_ref(), 1), &samples.values)
    };
    let spread = rms(pilot.iter().map(error).collect::<Vec<_>>().into_iter());
    let peak_factor = (PEAK_FACTOR + spans.len() as f64).min(MAX_PEAK_FACTOR);
    if job.measure.is_mean() { spread } else { spread * peak_factor }
}

fn mean(draws: Vec<RidgeSum>) -> RidgeSum {
    let share = 1.0 / draws.len() as f64;
    let constant = draws.iter().map(|draw| share * draw.constant).sum();
    let mut ridges: Vec<_> = draws.into_iter().flat_map(|draw| draw.ridges).collect();
    ridges.iter_mut().for_each(|ridge| ridge.weight *= share);
    RidgeSum { ridges, constant }
}
