//! A real kernel as a sum of waves, each of which factors by axis.

use std::f64::consts::TAU;

use mulnet_runtime::base::{
    error::{Error, Result},
    float::largest,
};
use num_complex::Complex64 as Complex;

/// K(t) = Re Σ amplitude·exp(i·rate·t) on some range.
pub(crate) struct KernelSeries {
    /// Rates, ascending from 0 or above, and their amplitudes.
    pub(super) waves: Vec<(f64, Complex)>,
    /// The error of that sum.
    pub(super) error: f64,
    /// Whether it is the real part of exp(it) alone, and not the whole of it.
    pub(super) is_real: bool,
    /// The largest |K| on the range, the paper's D_K.
    pub peak: f64,
}

type KernelValues<'a> = &'a dyn Fn(&[f64]) -> Vec<f64>;

/// The room beyond the range in which K is faded out, as a share of the range. Less room takes
/// more waves, but keeps clear of a singularity or of fast growth.
const MARGINS: [f64; 3] = [0.5, 0.12, 0.03];
const MAX_SAMPLES: usize = 1 << 15;
/// A narrower margin must divide the error by this to be worth its further waves.
const MARGIN_GAIN: f64 = 4.0;
/// A sum of waves within this share of the peak is near rounding, so no other margin is tried.
const ACCURATE: f64 = 1e-12;
/// A constant kernel has no rate, but its table needs some width.
const MIN_REACH: f64 = 1e-3;
/// In units of rounding: a series has converged if it ends below the first, and waves below the
/// second are dropped.
const CONVERGED: f64 = 16.0;
const NEGLIGIBLE: f64 = 4.0;

impl KernelSeries {
    /// exp(it)
    pub fn fourier() -> Self {
        Self { waves: vec![(1.0, 1.0.into())], error: 0.0, is_real: false, peak: 1.0 }
    }

    /// The kernel with these `values` on [-range, range].
    pub fn real(values: KernelValues, range: f64) -> Result<Self> {
        let points: Vec<f64> = (0..=1001).map(|k| range * (f64::from(k) / 500.5 - 1.0)).collect();
        let truths = values(&points);
        let peak = largest(truths.iter().copied().chain(values(&[0.0])));
        let mut best: Option<Self> = None;
        for margin in MARGINS {
            let Some(waves) = faded_waves(values, range, margin * range) else { continue };
            let sum = |t: f64| -> f64 {
                waves.iter().map(|(rate, amplitude)| (amplitude * Complex::cis(rate * t)).re).sum()
            };
            let error = 2.0 * largest(points.iter().zip(&truths).map(|(&t, truth)| sum(t) - truth));
            if best.as_ref().is_none_or(|best| error < best.error / MARGIN_GAIN) {
                best = Some(Self { waves, error, is_real: true, peak });
            }
            if error <= ACCURATE * peak {
                break;
            }
        }
        best.filter(|_| peak > 0.0).ok_or_else(|| {
            Error::argument(format!(
                "the kernel is zero, or too sharp to integrate, on ±{range}, the range of ω·x"
            ))
        })
    }

    /// The rate of its fastest wave.
    pub fn reach(&self) -> f64 {
        self.waves.last().map_or(1.0, |wave| wave.0.max(MIN_REACH))
    }
}

/// The Fourier series of K times a window that is 1 on the range and 0 beyond the margin.
fn faded_waves(values: KernelValues, range: f64, margin: f64) -> Option<Vec<(f64, Complex)>> {
    let period = 2.0 * (range + margin);
    // erfc(6) is 2e-17.
    let window = |t: f64| libm::erfc(12.0 * (t.abs() - range) / margin - 6.0) / 2.0;
    let mut count = 512;
    while count <= MAX_SAMPLES {
        let start = period * (0.5 / count as f64 - 0.5);
        let points: Vec<f64> =
            (0..count).map(|j| start + period * j as f64 / count as f64).collect();
        let faded: Vec<f64> =
            values(&points).iter().zip(&points).map(|(k, &t)| k * window(t)).collect();
        let floor = f64::EPSILON * largest(faded.iter().copied());
        if !floor.is_finite() {
            return None;
        }
        let turns: Vec<Complex> =
            (0..2 * count).map(|j| Complex::cis(-TAU * j as f64 / (2 * count) as f64)).collect();
        let wave = |k: usize| {
            // Point j lies 2j + 1 + count half steps round the circle from t = 0.
            let turn = |j: usize| turns[(k * (2 * j + 1 + count)) & (2 * count - 1)];
            let sum: Complex = faded.iter().enumerate().map(|(j, value)| turn(j) * value).sum();
            (TAU * k as f64 / period, sum * if k == 0 { 1.0 } else { 2.0 } / count as f64)
        };
        if (count / 2 - 16..count / 2).all(|k| wave(k).1.norm() <= CONVERGED * floor) {
            let is_needed = |wave: &(f64, Complex)| wave.1.norm() > NEGLIGIBLE * floor;
            return Some((0..count / 2).map(wave).filter(is_needed).collect());
        }
        count *= 2;
    }
    None
}
