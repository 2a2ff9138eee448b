//! A dense check of a model that shares no code with the library's own.

use mulnet::{Measure, Model};
use rand_pcg::{Pcg64, rand_core::Rng};

pub struct Dice(Pcg64);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(Pcg64::new(
            u128::from(seed).wrapping_mul(0x2545_f491_4f6c_dd1d_9e37_79b9_7f4a_7c15),
            54,
        ))
    }

    pub fn between(&mut self, low: f64, high: f64) -> f64 {
        (low + (high - low) * (self.0.next_u64() >> 11) as f64 / (1u64 << 53) as f64).min(high)
    }
}

/// The error of a model of one output in the measure of its report.
///
/// It looks at uniform points, at points that crowd towards faces and corners, and then ever more
/// closely around the worst that it has found.
pub fn true_error(model: &Model, truth: impl Fn(&[f64]) -> f64) -> f64 {
    const COUNT: usize = 60_000;
    let bounds: Vec<(f64, f64)> = model.domain().bounds().collect();
    let dice = &mut Dice::new(12345);
    let uniform =
        |dice: &mut Dice| bounds.iter().map(|&(low, high)| dice.between(low, high)).collect();
    let mut points: Vec<Vec<f64>> = (0..COUNT).map(|_| uniform(dice)).collect();
    let measure = model.report().measure;
    let errors = |points: &[Vec<f64>]| -> Vec<f64> {
        let values = model.eval(&points.concat()).unwrap();
        assert!(values.iter().all(|value| value.is_finite()));
        let unit = |truth: f64| if measure == Measure::Relative { truth.abs() } else { 1.0 };
        values
            .iter()
            .zip(points.iter().map(|p| truth(p)))
            .map(|(v, t)| (v - t).abs() / unit(t))
            .collect()
    };
    let peak = |points: &[Vec<f64>]| {
        points.iter().map(|p| truth(p).abs()).fold(f64::MIN_POSITIVE, f64::max)
    };
    if measure == Measure::Rms {
        let scale = peak(&points);
        let squares = |all: Vec<f64>| all.iter().map(|v| (v / scale).powi(2)).sum::<f64>();
        return (squares(errors(&points)) / squares(points.iter().map(|p| truth(p)).collect()))
            .sqrt();
    }

    for _ in 0..COUNT / 3 {
        let near_face = |&(low, high): &(f64, f64)| {
            let inset = (high - low) * 0.1f64.powf(dice.between(0.0, 18.0));
            [low + inset, high - inset, dice.between(low, high)][dice.between(0.0, 2.999) as usize]
                .clamp(low, high)
        };
        points.push(bounds.iter().map(near_face).collect());
    }
    let mut worst: Vec<(f64, Vec<f64>)> = errors(&points).into_iter().zip(points.clone()).collect();
    for zoom in 1..30 {
        worst.sort_by(|a, b| b.0.total_cmp(&a.0));
        worst.truncate(30);
        let reach = 0.02 * 0.5f64.powi(zoom);
        let mut near = |point: &[f64]| {
            let axes = point.iter().zip(&bounds);
            axes.map(|(x, &(low, high))| {
                (x + (high - low) * dice.between(-reach, reach)).clamp(low, high)
            })
            .collect()
        };
        let around: Vec<Vec<f64>> = (0..600).map(|index| near(&worst[index % 30].1)).collect();
        worst.extend(errors(&around).into_iter().zip(around.clone()));
        points.extend(around);
    }
    let largest = worst.iter().map(|worst| worst.0).fold(0.0, f64::max);
    if measure == Measure::Scaled { largest / peak(&points) } else { largest }
}
