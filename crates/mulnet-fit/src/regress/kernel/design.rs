//! Choosing the runs that most lower a posterior's variance, summed over the domain (Cohn, 1996).

use mulnet_linalg::{Mat, product};
use mulnet_runtime::base::{error::Result, float::rms, progress::Watch};

use super::{Process, Tuned, process::factorised, tuning::Design};
use crate::{
    chart::change::OutputChange,
    numerics::{
        statistics::range,
        vectors::{add_scaled, dot},
    },
    regress::Observations,
};

/// Under a change of the output, a point counts at least this share of the mean. Its value is only a guess.
const LEAST_WEIGHT: f64 = 0.05;
/// Near a root of a square a weight would have no bound, so values count as at least this share of the RMS.
const NEAR_A_ROOT: f64 = 0.2;

/// What one process is still unsure of.
pub(crate) struct Doubt {
    /// Between all the candidates, given the runs and the choices so far.
    covariances: Mat<f64>,
    /// What the variance counts for at the first of them, which are spread evenly.
    weights: Vec<f64>,
    nugget: f64,
}

impl Doubt {
    /// All points are unchanged. Those that `failed` count as visited. The first `even` of the `candidates`
    /// stand for the domain.
    pub fn new(
        Tuned { inputs, output, tuning }: Tuned,
        (runs, failed): (&Observations, &Mat<f64>),
        candidates: &Mat<f64>,
        even: usize,
    ) -> Option<Self> {
        let (data, covariance) = (runs.changed(&inputs, output), tuning.covariance());
        let visited = Mat::from_fn(data.len() + failed.nrows(), inputs.len(), |row, input| {
            row.checked_sub(data.len()).map_or_else(
                || data.points[(row, input)],
                |row| inputs[input].apply(failed[(row, input)]),
            )
        });
        let candidates = Mat::from_fn(candidates.nrows(), inputs.len(), |row, input| {
            inputs[input].apply(candidates[(row, input)])
        });
        let nuggets = tuning.nuggets(&vec![1.0; visited.nrows()]);
        let [known, open] = [&visited, &candidates].map(|points| Design::new(&covariance, points));
        let explained = factorised(tuning.profile, &known, &nuggets)?
            .solve_lower(known.covariances(tuning.profile, &open));
        let covariances = open.covariances(tuning.profile, &open)
            - product(explained.transpose(), explained.as_ref());

        let mut weights = vec![1.0; even];
        if output != OutputChange::Plain {
            let seen = range(data.values.iter().copied());
            let least = NEAR_A_ROOT
                * rms(runs.values.iter().copied())
                * f64::from(matches!(output, OutputChange::Square { .. }));
            let guesses =
                Process::new(tuning, &data)?.predict(&candidates.subrows(0, even).to_owned());
            let weight =
                |guess| output.slope(output.invert(seen.clamp(guess)).abs().max(least)).recip();
            weights = guesses.into_iter().map(weight).collect();
            let typical = rms(weights.iter().copied());
            weights
                .iter_mut()
                .for_each(|weight| *weight = (*weight / typical).powi(2) + LEAST_WEIGHT);
        }
        // Each of several outputs has the same say.
        let whole: f64 = weights
            .iter()
            .enumerate()
            .map(|(row, weight)| weight * (covariances[(row, row)].max(0.0) + nuggets[0]))
            .sum();
        weights.iter_mut().for_each(|weight| *weight /= whole);
        whole.is_normal().then_some(Self { covariances, weights, nugget: nuggets[0] })
    }

    fn variance(&self, candidate: usize) -> f64 {
        self.covariances[(candidate, candidate)].max(0.0) + self.nugget
    }

    /// The share of the variance that a run at `candidate` would remove.
    fn gain(&self, candidate: usize) -> f64 {
        let even = &self.covariances.col_as_slice(candidate)[..self.weights.len()];
        let squares: Vec<f64> = even.iter().map(|covariance| covariance * covariance).collect();
        dot(&squares, &self.weights) / self.variance(candidate)
    }

    /// A variance does not depend on the values, so a round can be chosen before any is known.
    fn assume_run(&mut self, candidate: usize) {
        let (own, variance) =
            (self.covariances.col_as_slice(candidate).to_vec(), self.variance(candidate));
        for (column, covariance) in own.iter().enumerate() {
            add_scaled(self.covariances.col_as_slice_mut(column), -covariance / variance, &own);
        }
    }
}

/// The indices of `count` of so many `candidates`, the most useful first.
pub(crate) fn choose(
    doubts: &mut [Doubt],
    candidates: usize,
    count: usize,
    watch: &mut Watch,
) -> Result<Vec<usize>> {
    let mut chosen = Vec::new();
    while chosen.len() < count.min(candidates) {
        watch.tick()?;
        let rate =
            |candidate| (doubts.iter().map(|doubt| doubt.gain(candidate)).sum::<f64>(), candidate);
        // Of equals, the last counts, and the first is the most evenly placed.
        let rated = (0..candidates).rev().filter(|candidate| !chosen.contains(candidate)).map(rate);
        let (_, best) = rated.max_by(|a, b| a.0.total_cmp(&b.0)).expect("a candidate is left");
        doubts.iter_mut().for_each(|doubt| doubt.assume_run(best));
        chosen.push(best);
    }
    Ok(chosen)
}
