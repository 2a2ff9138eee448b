//! The hyperparameters of a process, their prior, and the matrices that they give.

use mulnet_linalg::{Mat, product};
use mulnet_runtime::{
    geometry::region::Span,
    model::covariance::{Covariance, Profile},
};

/// The trend has at most this degree, and about so many terms in all inputs together.
const MAX_DEGREE: usize = 16;
const MAX_TERMS: usize = 400;
/// With less than this share of its trace on the diagonal, rounding may leave a covariance indefinite.
pub(super) const LEAST_NUGGET: f64 = 2e-15;

/// The logarithms of: each input's scale, each input's amplitude in the trend, the exponential and the
/// algebraic rate at which the trend falls with the degree, and the nugget.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Tuning {
    pub(super) profile: Profile,
    pub(super) logs: Vec<f64>,
}

/// The features of many points, a row for each.
pub(super) struct Design {
    pub scaled: Mat<f64>,
    pub trend: Mat<f64>,
}

/// Under it, two random points are about one length apart.
fn usual_log_scale(inputs: usize) -> f64 {
    -0.5 * (inputs as f64).ln()
}

impl Tuning {
    /// Guesses for a smooth function and for a rough or noisy one.
    pub(super) fn starts(inputs: usize) -> [Self; 2] {
        [(0.3, -10.0), (1.5, -5.0)].map(|(shortening, nugget)| {
            let scales = vec![usual_log_scale(inputs) + shortening; inputs];
            let logs = [scales, vec![-1.5; inputs], vec![-0.5, -0.5, nugget]].concat();
            Self { profile: Profile::Rational, logs }
        })
    }

    pub(super) fn inputs(&self) -> usize {
        (self.logs.len() - 3) / 2
    }

    pub(super) fn bounds(&self) -> Vec<Span> {
        let mut bounds = vec![Span { low: -9.0, high: 6.0 }; 2 * self.inputs()];
        bounds.extend([Span { low: -4.0, high: 2.0 }; 2]);
        bounds.push(Span { low: -32.0, high: 6.0 });
        bounds
    }

    /// The degrees of the trend.
    pub(super) fn degrees(&self) -> std::ops::RangeInclusive<usize> {
        0..=(MAX_TERMS / self.inputs()).clamp(2, MAX_DEGREE)
    }

    /// The two parts of the logarithm by which a term of this `degree` is smaller than the linear one.
    pub(super) fn decay(&self, degree: usize) -> [f64; 2] {
        let (rates, degree) = (&self.logs[2 * self.inputs()..], degree.max(1) as f64);
        [rates[0].exp() * (degree - 1.0), rates[1].exp() * degree.ln()]
    }

    pub fn covariance(&self) -> Covariance {
        let (scales, rest) = self.logs.split_at(self.inputs());
        let falls: Vec<f64> =
            self.degrees().map(|degree| self.decay(degree).iter().sum()).collect();
        let trend = |amplitude: &f64| falls.iter().map(|fall| (amplitude - fall).exp()).collect();
        Covariance {
            profile: self.profile,
            scales: scales.iter().map(|log| log.exp()).collect(),
            trend: rest[..self.inputs()].iter().map(trend).collect(),
        }
    }

    /// The part of the nugget that rows divide by the squares of their weights.
    pub(super) fn noise(&self) -> f64 {
        self.logs[self.logs.len() - 1].exp()
    }

    /// The variance that the covariance leaves unexplained at rows of these `weights`, whose RMS is 1.
    pub fn nuggets(&self, weights: &[f64]) -> Vec<f64> {
        let trend: f64 = self.covariance().trend.iter().flatten().map(|own| own * own).sum();
        let least = LEAST_NUGGET * weights.len() as f64 * (1.0 + trend);
        weights.iter().map(|weight| least + (self.noise() / (weight * weight)).min(1e100)).collect()
    }

    /// Minus the logarithm of the prior density, and its gradient.
    ///
    /// Like RobustGaSP's (Gu, Wang and Berger, 2018), it keeps the covariance away from the identity, where
    /// few rows would give a constant with spikes. Its tails are heavy towards an input that does nothing.
    pub(super) fn prior(&self) -> (f64, Vec<f64>) {
        /// Few rows cannot tell roughness from noise, and runs are more often rough.
        const PRICE_OF_NOISE: f64 = 0.15;
        let normal = |x: f64, width: f64| ((x / width).powi(2) / 2.0, x / (width * width));
        let cauchy =
            |x: f64, width: f64| ((x / width).powi(2).ln_1p(), 2.0 * x / (width * width + x * x));
        let inputs = self.inputs();
        let term = |(index, &log): (usize, &f64)| match log - usual_log_scale(inputs) {
            excess if index < inputs && excess > 0.0 => normal(excess, 1.05),
            excess if index < inputs => cauchy(excess, 1.5),
            _ if index < 2 * inputs => cauchy(log + 2.0, 2.5),
            _ if index < 2 * inputs + 2 => normal(log + 0.5, 1.0),
            _ => (PRICE_OF_NOISE * log, PRICE_OF_NOISE),
        };
        let (terms, slopes): (Vec<f64>, _) = self.logs.iter().enumerate().map(term).unzip();
        (terms.iter().sum(), slopes)
    }
}

impl Design {
    /// `points` has a column for each input.
    pub fn new(covariance: &Covariance, points: &Mat<f64>) -> Self {
        let point = |row: usize| covariance.features(points.row(row).iter().copied());
        let rows: Vec<_> = (0..points.nrows()).map(point).collect();
        let terms = covariance.trend.iter().map(Vec::len).sum();
        Self {
            scaled: Mat::from_fn(rows.len(), points.ncols(), |row, input| rows[row].scaled[input]),
            trend: Mat::from_fn(rows.len(), terms, |row, term| rows[row].trend[term]),
        }
    }

    /// Fills `distances` with the squared ones from each of its points to the point `row` of `other`.
    pub fn distances_to(&self, other: &Self, row: usize, distances: &mut [f64]) {
        distances.fill(0.0);
        for input in 0..self.scaled.ncols() {
            let (to, pairs) = (
                other.scaled[(row, input)],
                distances.iter_mut().zip(self.scaled.col_as_slice(input)),
            );
            pairs.for_each(|(sum, x)| *sum += (x - to) * (x - to));
        }
    }

    /// The covariances of its points, by row, with those of `other`.
    pub fn covariances(&self, profile: Profile, other: &Self) -> Mat<f64> {
        let mut all = product(self.trend.as_ref(), other.trend.transpose());
        let mut distances = vec![0.0; all.nrows()];
        for column in 0..all.ncols() {
            self.distances_to(other, column, &mut distances);
            let pairs = all.col_as_slice_mut(column).iter_mut().zip(&distances);
            pairs.for_each(|(entry, &distance)| *entry += profile.at(distance).0);
        }
        all
    }
}
