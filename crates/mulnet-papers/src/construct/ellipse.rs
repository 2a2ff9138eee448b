//! Bernstein ellipses: where a formula is analytic, and how large it gets there.
//!
//! With x = (z + 1/z)/2, the ellipse of parameter s is the circle |z| = s. A function that is
//! analytic inside has the same Laurent coefficient at z^k and z^−k, and that is what is tested.

use std::f64::consts::{LN_2, PI};

use mulnet_fit::{
    formula::{Continuation, Formula},
    numerics::chebyshev,
};
use mulnet_runtime::{
    base::{
        error::{Error, ErrorKind, Result},
        float::{Exact, largest},
        progress::Watch,
    },
    geometry::region::Span,
};
use num_complex::Complex64 as Complex;

use super::{job::figure, series::ChebSeries, size::MAX_DEGREE};

/// An ellipse inside which a function is analytic and at most `bound` in magnitude.
#[derive(Clone, Copy)]
pub(super) struct Ellipse {
    pub s: f64,
    pub bound: f64,
}

impl Ellipse {
    /// Theorem 1: the error of the series cut after this degree is at most 2·C·s^−n/(s − 1).
    pub fn promise(self, degree: f64) -> f64 {
        (LN_2 + self.bound.ln() - degree * self.s.ln() - (self.s - 1.0).ln()).exp()
    }

    /// The degree, not yet rounded up, whose promise is `error`.
    pub fn degree(self, error: f64) -> f64 {
        ((LN_2 + self.bound.ln() - error.ln() - (self.s - 1.0).ln()) / self.s.ln()).max(0.0)
    }
}

/// ln s of the thinnest ellipse tried. It gains two digits by the highest degree allowed.
const THINNEST: f64 = 5.0 / MAX_DEGREE as f64;
/// ln s of the widest, where one degree gains nine digits.
const WIDEST: f64 = 20.0;
/// The ratio between one ln s and the next. The degree then lies within about 1% of the best.
const STRIDE: f64 = 1.15;
/// The pairs of Laurent coefficients that are compared. Poles that are spread evenly round a
/// circle show only in the higher ones.
const MOMENTS: usize = 24;
/// A branch point leaves the formula undefined just beyond an end, and clearly complex further out.
/// These are shares of the interval.
const JUST_BEYOND: f64 = 1e-9;
const WELL_BEYOND: f64 = 0.1;
/// An imaginary part below this share of the value is rounding.
const REAL: f64 = 1e-13;
/// A user's bound may be this share below the measured peak, which has its own rounding.
const BOUND_SLACK: f64 = 1e-9;
/// The best ellipse lies about one part in the degree inside a singularity, so bisection stops at
/// this ratio.
const BRACKET: f64 = 1.002;
/// Laurent coefficients are equal within this share of the peak, plus this multiple of the noise.
const SYMMETRY: f64 = 1e-10;
const SYMMETRY_NOISE: f64 = 100.0;
/// Cauchy's estimate has the factor 2, which aliasing may double. Noise comes on top.
const CAUCHY_FACTOR: f64 = 4.2;
const CAUCHY_NOISE: f64 = 8.0;

/// Tests ellipses round an interval.
pub(super) struct EllipseSearch<'a> {
    continuation: Continuation<'a>,
    span: Span,
    series: &'a ChebSeries,
}

impl<'a> EllipseSearch<'a> {
    /// `series` is that of `formula` on `span`. Fails if it has a kink or a branch point there.
    pub fn new(formula: &'a Formula, span: Span, series: &'a ChebSeries) -> Result<Self> {
        let points = chebyshev::extrema(span, 4097);
        let mut continuation = (formula.continuation(&points))
            .map_err(|name| not_analytic(format!("`{name}` changes its branch there")))?;
        for (end, outwards) in [(span.low, -span.width()), (span.high, span.width())] {
            // x^2.5 is so flat at 0 that no thin ellipse shows its cut. But beyond the end it is
            // undefined and turns complex, whereas cos(sqrt(x)) stays real.
            let is_undefined = formula.evaluate(&[end + JUST_BEYOND * outwards], 1)[0].is_nan();
            let beyond = continuation.at((end + WELL_BEYOND * outwards).into());
            if is_undefined && beyond.im.abs() > REAL * beyond.norm() {
                return Err(not_analytic(format!("it has a branch point at {}", Exact(end))));
            }
        }
        Ok(Self { continuation, span, series })
    }

    /// The ellipse that promises `error` at the lowest degree.
    pub fn best(&mut self, error: f64, watch: &mut Watch) -> Result<Ellipse> {
        let found = self.grow(WIDEST, watch)?;
        Ok(found
            .into_iter()
            .min_by(|a, b| a.degree(error).total_cmp(&b.degree(error)))
            .expect("there is one"))
    }

    /// The user's ellipse, if the function is analytic inside it and keeps to the user's bound.
    pub fn confirm(&mut self, s: f64, bound: Option<f64>, watch: &mut Watch) -> Result<Ellipse> {
        let widest = *self.grow(s.ln(), watch)?.last().expect("there is one");
        if widest.s < s.ln().exp() {
            let message = format!(
                "the function is not analytic, or overflows, inside the ellipse {s}; the widest \
                 that holds is about {}",
                figure(widest.s)
            );
            return Err(Error::new(ErrorKind::Singular, message));
        }
        match bound {
            Some(bound) if bound < widest.bound * (1.0 - BOUND_SLACK) => {
                Err(Error::argument(format!(
                    "the function reaches {} on the ellipse {s}, which is above the bound {}",
                    figure(widest.bound),
                    Exact(bound)
                )))
            }
            _ => Ok(Ellipse { s, bound: bound.unwrap_or(widest.bound) }),
        }
    }

    /// Ever wider ellipses, at least one, up to ln s = `limit` or close to the first singularity.
    fn grow(&mut self, limit: f64, watch: &mut Watch) -> Result<Vec<Ellipse>> {
        let mut good = THINNEST.min(limit);
        let mut found = vec![self.measure(good).ok_or_else(|| {
            not_analytic("it has a singularity there or very near, or swings too fast".into())
        })?];
        let mut bad: Option<f64> = None;
        while good < limit && bad.is_none_or(|bad| bad > BRACKET * good) {
            watch.tick()?;
            let trial = bad.map_or((STRIDE * good).min(limit), |bad| good.midpoint(bad));
            match self.measure(trial) {
                Some(ellipse) => {
                    found.push(ellipse);
                    good = trial;
                }
                None => bad = Some(trial),
            }
        }
        Ok(found)
    }

    /// The ellipse of this ln s, if the function is analytic inside it.
    fn measure(&mut self, log_s: f64) -> Option<Ellipse> {
        let ChebSeries { coefficients, noise, .. } = self.series;
        let length = coefficients.len();
        let mut count = (2 * length).max(128).next_power_of_two();
        let bound = loop {
            let (bound, asymmetry) = self.go_round(log_s, count);
            // Far from zero, the points of the ellipse are rounded by a good share of its width.
            let jitter =
                f64::EPSILON * largest([self.span.low, self.span.high]) / self.span.width();
            let allowed = (SYMMETRY + jitter * length as f64) * bound + SYMMETRY_NOISE * noise;
            if !bound.is_finite() {
                return None;
            } else if asymmetry <= allowed {
                break bound;
            } else if count > (16 * length).max(4096) {
                return None;
            }
            count *= 2;
        };
        // Cauchy's estimate catches a weak pole that is lost beside large values on the ellipse.
        let obeys = |(k, c): (usize, &f64)| {
            c.abs() <= CAUCHY_FACTOR * (bound.ln() - k as f64 * log_s).exp() + CAUCHY_NOISE * noise
        };
        coefficients.iter().enumerate().all(obeys).then_some(Ellipse { s: log_s.exp(), bound })
    }

    /// From `count` points on the upper half of an ellipse: the largest magnitude, and the largest
    /// gap between Laurent coefficients that should be equal.
    fn go_round(&mut self, log_s: f64, count: usize) -> (f64, f64) {
        let (centre, half) = (self.span.point(0.0), self.span.width() / 2.0);
        let mut at =
            |angle: f64| self.continuation.at(centre + half * Complex::new(log_s, angle).cosh());
        // The peak tends to lie on a vertex, where a 0/0 may lie too.
        let vertices = [0.0, PI / 2.0, PI].map(|angle| at(angle).norm());
        let mut peak = vertices.into_iter().fold(0.0, f64::max);
        let (mut inward, mut outward) = ([0.0; MOMENTS], [0.0; MOMENTS]);
        for index in 0..count {
            let angle = PI * (index as f64 + 0.5) / count as f64;
            let (value, step) = (at(angle), Complex::cis(angle));
            peak = largest([peak, value.norm()]);
            let (value, mut turn) = (value / count as f64, step);
            for (inward, outward) in inward.iter_mut().zip(&mut outward) {
                *inward += (value * turn).re;
                *outward += (value * turn.conj()).re;
                turn *= step;
            }
        }
        let gap = |k: usize| inward[k] - outward[k] * (-2.0 * (k + 1) as f64 * log_s).exp();
        (peak, largest((0..MOMENTS).map(gap)))
    }
}

fn not_analytic(why: String) -> Error {
    Error::new(ErrorKind::Singular, format!("the function is not analytic on the interval: {why}"))
}
