//! Choosing the changes of variable and the profile of a process, by their evidence.

use mulnet_runtime::{
    base::{error::Result, progress::Watch},
    model::covariance::Profile,
};

use super::{Tuning, evidence::tune};
use crate::{
    chart::change::{InputChange, OutputChange},
    numerics::threads::parallel_map,
    regress::Observations,
};

/// A step costs the cube of the rows, so changes are compared on so many, and the winner is tuned on so many.
const TRIAL_ROWS: usize = 150;
pub(crate) const TUNING_ROWS: usize = 400;
/// The steps from a first guess, from another change's tuning, and from that of nearly the same rows.
const STEPS: [usize; 3] = [50, 25, 15];
/// What a change of the inputs and of the output must gain, in the logarithm of the posterior.
const PRICES: [f64; 2] = [1.0, 2.0];

#[derive(Clone)]
pub(crate) struct Tuned {
    pub inputs: Vec<InputChange>,
    pub output: OutputChange,
    pub tuning: Tuning,
}

impl Tuned {
    /// A guess that suits no function well and none badly.
    pub fn rough(inputs: Vec<InputChange>) -> Self {
        let [_, tuning] = Tuning::starts(inputs.len());
        Self { inputs, output: OutputChange::Plain, tuning }
    }
}

/// The best of the changes `inputs` and `outputs` for the unchanged `rows`, which are in random order.
/// The first of each is the one to beat.
pub(crate) fn search(
    rows: &Observations,
    (inputs, outputs): (&[Vec<InputChange>], &[OutputChange]),
    threads: usize,
    watch: &mut Watch,
) -> Result<Tuned> {
    let trial = rows.head(TRIAL_ROWS);
    let rate = |(input, output): (usize, usize), start: &Tuning, steps: usize| {
        let (cost, tuning) = tune(start, &trial.changed(&inputs[input], outputs[output]), steps);
        // The density of the values themselves, so that all changes compare.
        let stretch: f64 = trial.values.iter().map(|&y| outputs[output].slope(y).ln()).sum();
        let price = PRICES[0] * f64::from(input > 0) + PRICES[1] * f64::from(output > 0);
        let tuned = Tuned { inputs: inputs[input].clone(), output: outputs[output], tuning };
        (Some(cost - stretch + price).filter(|cost| cost.is_finite()).unwrap_or(f64::MAX), tuned)
    };
    let starts = Tuning::starts(rows.inputs());
    let first = least(parallel_map(threads, &starts, |start| rate((0, 0), start, STEPS[0])));
    watch.tick()?;
    let pairs =
        (0..inputs.len()).flat_map(|input| (0..outputs.len()).map(move |output| (input, output)));
    let mut rated =
        parallel_map(threads, pairs.skip(1), |pair| rate(pair, &first.1.tuning, STEPS[1]));
    rated.insert(0, first);
    let best = least(rated).1;
    watch.tick()?;
    let data = rows.head(TUNING_ROWS).changed(&best.inputs, best.output);
    let with = |profile| tune(&Tuning { profile, ..best.tuning.clone() }, &data, STEPS[0]);
    let tuning = least(parallel_map(threads, [Profile::Rational, Profile::Gaussian], with)).1;
    Ok(Tuned { tuning, ..best })
}

fn least<T>(rated: Vec<(f64, T)>) -> (f64, T) {
    rated.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).expect("there is a candidate")
}

/// A tuning for a part of the rows that `start` was found on, which no longer leans on the others. Among
/// more rows than it saw, those have too little say to matter.
pub(crate) fn retuned(start: &Tuning, data: &Observations) -> Tuning {
    if data.len() > TUNING_ROWS { start.clone() } else { tune(start, data, STEPS[2]).1 }
}
