//! Each input's share of the variance of a network: Sobol's indices.
//!
//! They are estimated on a scrambled Sobol sequence, by the formulas of Saltelli and others (2010)
//! for the first order and of Jansen (1999) for the total.

use mulnet_runtime::{
    base::samples::column,
    eval::Evaluator,
    geometry::input::Input,
    model::{Model, report::OutputReport},
};

use super::statistics;

/// The multiply-adds to spend: about a tenth of a second.
const WORK: usize = 800_000_000;
/// With fewer points than the first, the shares would be off by more than 0.05.
const POINTS: std::ops::RangeInclusive<usize> = 512..=16_384;
/// An output that varies by less than this share of its mean is a constant and its rounding.
const CONSTANT: f64 = 1e-13;

/// The model with the shares in its report.
pub fn added_to(mut model: Model) -> Model {
    // The shares have a meaning only for inputs that vary independently. A field has too many.
    if model.regions().has_outside() || model.report.field {
        return model;
    }
    let mut outputs = std::mem::take(&mut model.report.per_output);
    measure(model.evaluator(), model.domain().inputs(), &mut outputs);
    model.report.per_output = outputs;
    model
}

/// Fills in the shares of each output that varies, unless there is one input or the network is huge.
fn measure(evaluator: &Evaluator, axes: &[Input], outputs: &mut [OutputReport]) {
    let (inputs, width) = (axes.len(), outputs.len());
    let affordable = WORK / ((inputs + 2) * (evaluator.work() + 10 * inputs));
    if inputs == 1 || affordable < *POINTS.start() {
        return;
    }
    // The sequence is even only over a power of two.
    let count = 1 << affordable.min(*POINTS.end()).ilog2();
    let [mut base, other] = [0, 1].map(|set| {
        let coordinate = |index: usize| {
            let (point, axis) = (index / inputs, (2 * (index % inputs) + set) as u32);
            let (seed, axis) =
                (axis / sobol_burley::NUM_DIMENSIONS, axis % sobol_burley::NUM_DIMENSIONS);
            let uniform = sobol_burley::sample(point as u32, axis, seed);
            axes[index % inputs].point(2.0 * f64::from(uniform) - 1.0)
        };
        (0..count * inputs).map(coordinate).collect::<Vec<f64>>()
    });
    let (at_base, at_other) = (evaluator.values(&base, 1), evaluator.values(&other, 1));
    let moments = |output: usize| {
        let values = column(&at_base, output, width).chain(column(&at_other, output, width));
        let (mean, deviation) = statistics::moments(values);
        (deviation > CONSTANT * mean.abs() && deviation.is_finite()).then_some((mean, deviation))
    };
    let moments: Vec<_> = (0..width).map(moments).collect();
    for input in 0..inputs {
        let own: Vec<f64> = column(&base, input, inputs).collect();
        let set = |points: &mut [f64], values: &mut dyn Iterator<Item = f64>| {
            points.chunks_mut(inputs).zip(values).for_each(|(point, x)| point[input] = x);
        };
        set(&mut base, &mut column(&other, input, inputs));
        let at_mixed = evaluator.values(&base, 1);
        set(&mut base, &mut own.into_iter());
        for (output, report) in outputs.iter_mut().enumerate() {
            let Some((mean, deviation)) = moments[output] else { continue };
            let (mut first, mut total) = (0.0, 0.0);
            for index in (output..count * width).step_by(width) {
                let step = (at_mixed[index] - at_base[index]) / deviation;
                first += step * (at_other[index] - mean) / deviation / count as f64;
                total += step * step / (2 * count) as f64;
            }
            let share =
                |share: f64| (1e4 * if share > 0.0 { share.min(1.0) } else { 0.0 }).round() / 1e4;
            report.sobol_first.get_or_insert_default().push(share(first.min(total)));
            report.sobol_total.get_or_insert_default().push(share(total));
        }
    }
}
