//! The covariance of a Gaussian process on [-1, 1]^d: a stationary kernel, and a trend in each input.

use serde::{Deserialize, Serialize};

use crate::base::float::dot;

/// How the kernel falls with the squared distance s.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Profile {
    /// exp(−s/2)
    Gaussian,
    /// (1 + s/4)⁻², the rational quadratic: a mixture of Gaussians of all widths.
    Rational,
}

impl Profile {
    /// Its value, and its derivative by s.
    #[inline]
    pub fn at(self, squared_distance: f64) -> (f64, f64) {
        match self {
            Self::Gaussian => {
                let value = (-0.5 * squared_distance).exp();
                (value, -0.5 * value)
            }
            Self::Rational => {
                let root = (1.0 + 0.25 * squared_distance).recip();
                (root * root, -0.5 * root * root * root)
            }
        }
    }
}

/// k(a, b) = profile(Σ (scale_i·(a_i − b_i))²) + Σ_i Σ_k trend_ik²·T_k(a_i)·T_k(b_i)
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Covariance {
    pub profile: Profile,
    /// For each input, one over its length.
    pub scales: Vec<f64>,
    /// For each input, the standard deviation of the coefficient of each Chebyshev polynomial.
    pub trend: Vec<Vec<f64>>,
}

/// A point, prepared for a [`Covariance`].
#[derive(Debug)]
pub struct Features {
    pub scaled: Vec<f64>,
    /// The polynomials of the trend, each times its deviation.
    pub trend: Vec<f64>,
}

impl Covariance {
    pub fn features(&self, point: impl Iterator<Item = f64>) -> Features {
        let (mut scaled, mut trend) = (Vec::new(), Vec::new());
        for ((x, scale), deviations) in point.zip(&self.scales).zip(&self.trend) {
            scaled.push(scale * x);
            let (mut before, mut last) = (x, 1.0);
            for deviation in deviations {
                trend.push(deviation * last);
                (before, last) = (last, 2.0 * x * last - before);
            }
        }
        Features { scaled, trend }
    }

    pub fn between(&self, a: &Features, b: &Features) -> f64 {
        let distance = a.scaled.iter().zip(&b.scaled).map(|(a, b)| (a - b) * (a - b)).sum();
        self.profile.at(distance).0 + dot(&a.trend, &b.trend)
    }
}
