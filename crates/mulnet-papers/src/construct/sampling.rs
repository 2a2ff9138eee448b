//! Maurey's lemma: the mean of independent draws, whose error falls as one over the root of their
//! number.

use mulnet_runtime::{
    base::{
        error::Result,
        float::{largest, rms},
        random::Random,
    },
    model::report::counted,
};

use super::{
    job::{Job, Subject},
    recipe::{Found, POLYNOMIAL_SHARE, RESERVE, Recipe, SMALLER, Sample},
    ridge::{BLOCK, Sum, mapped},
    size::roughly,
};

/// The stream of the seed that terms are drawn from. More terms go on from the same first ones.
pub(super) const STREAM: u64 = 0;
/// The draws, and the points, from which the error and the size are predicted.
const PILOT: usize = 256;

/// The terms that the job asks for, or the fewest that meet its tolerance.
pub(super) fn find(
    job: &mut Job,
    recipe: &Recipe,
    sample: Sample,
    subject: &mut Subject,
    most_terms: usize,
) -> Result<Found> {
    job.stage("sampling", 0.2)?;
    let draws = || {
        let mut random = Random::new(job.seed, STREAM);
        (0..).map(move |index| sample(&mut random, index))
    };
    let (pilot, mut draws): (Vec<Sum>, _) = (draws().take(PILOT).collect(), draws());
    let (each, spread) = (pilot[0].ridges.len(), spread(job, recipe, &pilot, subject));
    let witness = &mut subject.witness;
    let room = witness.allowed().map(|allowed| allowed - witness.doubt());
    let count = match job.terms {
        Some(terms) => (terms / each).max(1) as f64,
        None => (spread / room.unwrap_or(0.0)).powi(2).ceil().max(1.0),
    };
    let expected = (spread / count.sqrt()).max(witness.doubt());
    // A ridge's weight and its part of the budget shrink alike, so the pilot's ridges are typical.
    let budget = POLYNOMIAL_SHARE * expected.max(room.unwrap_or(0.0));
    let size = mean(pilot).size_of_each(job, &recipe.profile, recipe.depth, budget)?;
    let check = |draws: f64| {
        let terms = draws * each as f64;
        size.times(terms).check(&roughly(terms, "sampled term"), SMALLER)
    };
    check(count)?;
    let Some(tol) = job.tolerance.map(|tolerance| tolerance.tol).filter(|_| job.terms.is_none())
    else {
        let sum = mean(draws.take(count as usize).collect());
        let is_few = room.is_some_and(|room| expected > room / 10.0);
        let limit = is_few.then(|| format!("it was held to {}", counted(sum.ridges.len(), "term")));
        return Ok(Found { sum, error: expected / witness.unit(), limit });
    };

    // The error wanders as draws are added, so every count is tried. A cheap statistic says when
    // a verdict is worth its time.
    let (spans, threads) = (subject.domain.spans(), job.threads);
    let (points, truths) =
        (mapped(&witness.samples().points, spans), witness.samples().values.clone());
    let (mut drawn, mut totals): (Vec<Sum>, _) = (Vec::new(), vec![0.0; truths.len()]);
    let (goal, mut gate) = (tol * (1.0 - RESERVE), f64::INFINITY);
    loop {
        job.stage("sampling", 0.2 + 0.6 * (drawn.len() as f64 / count).min(1.0))?;
        // A draw may be unlucky, but not by this much unless the function's own error is in the way.
        let is_last = check((drawn.len() + 2 * BLOCK) as f64 * 1.1).is_err()
            || drawn.len() as f64 > 100.0 * count
            || drawn.len() * each >= most_terms;
        let block: Vec<Sum> = draws.by_ref().take(BLOCK).collect();
        let ridges: Vec<_> = block.iter().flat_map(|draw| draw.ridges.clone()).collect();
        let columns = recipe.profile.columns(&ridges, points.as_ref(), threads);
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
                    errors.take(witness.uniform()).map(|error| error * error).sum::<f64>().sqrt()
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
                Ok(mean(drawn.clone()).values(
                    &recipe.profile,
                    mapped(points, spans).as_ref(),
                    threads,
                ))
            };
            let error = witness.judge_given(&values, &mut model, 0.0)?.report.error;
            if error <= goal || is_last {
                let limit = (error > goal).then(|| {
                    format!(
                        "the draws were unlucky up to {}; try another seed",
                        counted(drawn.len() * each, "term")
                    )
                });
                return Ok(Found { sum: mean(drawn), error, limit });
            }
            // The verdict and the statistic keep nearly in step. One that needed no further
            // points is worth repeating on a small chance.
            let (doubt, slack) =
                (witness.doubt() / witness.unit(), if is_cheap { 1.03 } else { 1.0 });
            gate = slack * statistic * (goal - doubt) / (error - doubt);
        }
    }
}

/// The error of one draw, in the function's own units. That of n is √n times less.
fn spread(job: &Job, recipe: &Recipe, pilot: &[Sum], subject: &Subject) -> f64 {
    let (samples, spans) = (subject.witness.samples(), subject.domain.spans());
    let points = mapped(&samples.points[..PILOT * spans.len()], spans);
    let error = |draw: &Sum| {
        let found = draw.values(&recipe.profile, points.as_ref(), 1);
        rms(found.iter().zip(&samples.values).map(|(found, truth)| found - truth))
    };
    let spread = rms(pilot.iter().map(error).collect::<Vec<_>>().into_iter());
    // The largest error, with the judge's margin, is several times the mean one.
    if job.measure.is_mean() { spread } else { spread * (3.0 + spans.len() as f64).min(8.0) }
}

fn mean(draws: Vec<Sum>) -> Sum {
    let share = 1.0 / draws.len() as f64;
    let constant = draws.iter().map(|draw| share * draw.constant).sum();
    let mut ridges: Vec<_> = draws.into_iter().flat_map(|draw| draw.ridges).collect();
    ridges.iter_mut().for_each(|ridge| ridge.weight *= share);
    Sum { ridges, constant }
}
