//! Noticing that a function was cheaper than its model.

use std::{hint::black_box, time::Instant};

use mulnet_runtime::{
    base::random::Random,
    eval::{Outside, Points},
    model::Model,
};

/// The model must take this many times as long, which the noise of a clock does not explain.
const CLEARLY_SLOWER: f64 = 2.0;
/// Enough to fill the vector kernels and outlast the clock's step.
const POINTS: usize = 1024;
/// The model must be slow in each. The first also compiles it, and others may be interrupted.
const ROUNDS: usize = 6;

/// What to tell a user whose function was clearly quicker than `model`, which is timed here.
pub fn speed_warning(model: &Model) -> Option<String> {
    let function = model.function_seconds?;
    let (inputs, mut random) = (model.domain().inputs(), Random::new(0, 0));
    let axes = inputs.iter().cycle().take(POINTS * inputs.len());
    let points: Vec<f64> = axes.map(|input| input.point(random.between(-1.0, 1.0))).collect();
    let mut values = vec![0.0; POINTS * model.outputs().len()];
    let mut least = f64::INFINITY;
    for _ in 0..ROUNDS {
        let start = Instant::now();
        model.evaluator().run(Points::Rows(&points), black_box(&mut values), Outside::Nan, 1);
        least = least.min(start.elapsed().as_secs_f64() / POINTS as f64);
        if least <= CLEARLY_SLOWER * function {
            return None;
        }
    }
    Some(format!(
        "the function is cheaper than its model: in batches on one thread it took {:.1} ns a \
         point, and the model takes {:.1} ns; for speed, call the function itself",
        1e9 * function,
        1e9 * least
    ))
}
