//! Sums of ridge functions: one profile, applied to several linear forms of the inputs.

use std::f64::consts::FRAC_PI_2;

use mulnet_fit::{
    formula::Formula,
    numerics::chebyshev::{self, UNIT},
};
use mulnet_linalg::{Mat, MatRef, product};
use mulnet_runtime::{
    base::{error::Result, parallel},
    geometry::region::Span,
    network::{Activation, Builder, Layer, Network},
};

use super::{
    Units,
    job::BuildJob,
    layout::{PolyRidge, lay_out},
    series::ChebSeries,
    size::{NetworkSize, check_degree},
};

#[derive(Clone)]
pub(super) enum Profile {
    Unit(Activation),
    Kernel(Formula),
}

/// weight·profile(slopes·t + shift), where t is the input mapped to [-1, 1].
#[derive(Clone)]
pub(super) struct Ridge {
    pub slopes: Vec<f64>,
    pub shift: f64,
    pub weight: f64,
}

#[derive(Clone, Default)]
pub(super) struct RidgeSum {
    pub ridges: Vec<Ridge>,
    pub constant: f64,
}

/// The columns that one thread fills at a time.
const COLUMNS_PER_JOB: usize = 4;
/// The ridges that are evaluated together.
pub(super) const BLOCK: usize = 64;
/// The mean of the values this far to each side of a 0/0 errs by about its square.
const LIMIT_STEP: f64 = 1e-7;
/// About the cube root of the rounding, at which a central difference errs least.
const STEP: f64 = 1e-5;

impl Profile {
    /// That of one hidden layer of these units. Products stand in for a cosine.
    pub fn of(units: Units) -> Self {
        Self::Unit(match units {
            Units::Relu => Activation::Relu,
            Units::Step => Activation::Step,
            Units::Sigmoid => Activation::Sigmoid,
            Units::Cosine | Units::Product => Activation::Cos,
        })
    }

    pub fn is_cosine(&self) -> bool {
        matches!(self, Self::Unit(Activation::Cos))
    }

    pub fn values(&self, arguments: &[f64]) -> Vec<f64> {
        let formula = match self {
            Self::Unit(unit) => return arguments.iter().map(|&z| unit.apply(z)).collect(),
            Self::Kernel(formula) => formula,
        };
        let mut values = formula.evaluate(arguments, 1);
        for (value, z) in values.iter_mut().zip(arguments).filter(|(value, _)| value.is_nan()) {
            // A kernel is analytic, so this is a 0/0, as in sin(t)/t.
            *value =
                formula.evaluate(&[z - LIMIT_STEP, z + LIMIT_STEP], 1).iter().sum::<f64>() / 2.0;
        }
        values
    }

    pub fn slopes(&self, arguments: &[f64]) -> Vec<f64> {
        let moved =
            |step: f64| self.values(&arguments.iter().map(|z| z + step).collect::<Vec<_>>());
        match self {
            Self::Unit(Activation::Cos) => moved(FRAC_PI_2),
            Self::Unit(Activation::Relu) => Self::Unit(Activation::Step).values(arguments),
            Self::Unit(Activation::Sigmoid) => {
                self.values(arguments).iter().map(|s| s * (1.0 - s)).collect()
            }
            _ => {
                moved(STEP).iter().zip(moved(-STEP)).map(|(a, b)| (a - b) / (2.0 * STEP)).collect()
            }
        }
    }

    /// One column for each of `ridges`, with its values at `points`, which come from [`mapped`].
    pub fn columns(&self, ridges: &[Ridge], points: MatRef<f64>, threads: usize) -> Vec<f64> {
        let forms = Mat::from_fn(points.ncols(), ridges.len(), |axis, j| {
            ridges[j].slopes.get(axis).copied().unwrap_or(ridges[j].shift)
        });
        fill_columns(&product(points, forms.as_ref()), 1, threads, |j, arguments, column| {
            for (entry, value) in column.iter_mut().zip(self.values(arguments)) {
                *entry = ridges[j].weight * value;
            }
        })
    }
}

/// Calls `fill` with each column of `arguments`, and room for `each` columns of the result.
pub(super) fn fill_columns(
    arguments: &Mat<f64>,
    each: usize,
    threads: usize,
    fill: impl Fn(usize, &[f64], &mut [f64]) + Sync,
) -> Vec<f64> {
    let room = each * arguments.nrows();
    let mut columns = vec![0.0; room * arguments.ncols()];
    let jobs = columns.chunks_mut(COLUMNS_PER_JOB * room.max(1)).enumerate();
    let work = |(): &mut (), (job, part): (usize, &mut [f64])| {
        for (room, j) in part.chunks_mut(room).zip(job * COLUMNS_PER_JOB..) {
            fill(j, arguments.col_as_slice(j), room);
        }
    };
    parallel::for_each(threads, jobs, || (), work);
    columns
}

/// One row for each of `points`: its coordinates mapped to [-1, 1], and then a 1.
pub(super) fn mapped(points: &[f64], spans: &[Span]) -> Mat<f64> {
    let frames: Vec<_> = spans.iter().map(|span| span.frame()).collect();
    Mat::from_fn(points.len() / spans.len(), spans.len() + 1, |row, axis| {
        frames.get(axis).map_or(1.0, |frame| frame.apply(points[row * spans.len() + axis]))
    })
}

impl Ridge {
    /// How far its argument strays from `shift`.
    pub fn reach(&self) -> f64 {
        self.slopes.iter().map(|slope| slope.abs()).sum()
    }

    /// A polynomial that differs from it by `budget` at most.
    fn polynomial(
        &self,
        job: &BuildJob,
        profile: &Profile,
        offset: f64,
        budget: f64,
    ) -> Result<PolyRidge> {
        const ADVICE: &str = "narrow the band";
        let reach = self.reach().max(f64::MIN_POSITIVE);
        // A wave needs a degree a little above its reach.
        check_degree(reach, ADVICE)?;
        let along = |points: &[f64]| {
            Ok(profile.values(&points.iter().map(|t| reach * t + self.shift).collect::<Vec<_>>()))
        };
        let nodes = (reach as usize + 16).next_power_of_two() + 1;
        let mut series = ChebSeries::new(along, UNIT, nodes)?.coefficients;
        series.iter_mut().for_each(|c| *c *= self.weight);
        series[0] += offset;
        chebyshev::chop(&mut series, budget);
        check_degree(series.len() as f64 - 1.0, ADVICE)?;
        PolyRidge::new(self.slopes.iter().map(|slope| slope / reach).collect(), series, job.wiring)
    }
}

/// A sum as a network.
pub(super) struct SumNetwork {
    pub network: Network,
    /// The highest degree of its polynomials, if it has any.
    pub degree: Option<usize>,
    pub rounding: f64,
}

/// Whether each ridge is one neuron, or a polynomial.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Depth {
    Shallow,
    Deep,
}

impl RidgeSum {
    pub fn values(&self, profile: &Profile, points: MatRef<f64>, threads: usize) -> Vec<f64> {
        let mut sums = vec![self.constant; points.nrows()];
        for ridges in self.ridges.chunks(BLOCK) {
            for column in profile.columns(ridges, points, threads).chunks(points.nrows().max(1)) {
                sums.iter_mut().zip(column).for_each(|(sum, value)| *sum += value);
            }
        }
        sums
    }

    /// The rough size of the rounding errors of one hidden layer.
    pub fn rounding(&self) -> f64 {
        let size = |ridge: &Ridge| ridge.weight.abs() * (1.0 + ridge.reach() + ridge.shift.abs());
        f64::EPSILON * self.ridges.iter().map(size).sum::<f64>()
    }

    /// The mean size of one ridge, judged by a few, if polynomials may add `budget` to the sum.
    pub fn size_of_each(
        &self,
        job: &BuildJob,
        profile: &Profile,
        depth: Depth,
        budget: f64,
    ) -> Result<NetworkSize> {
        if depth == Depth::Shallow {
            let weights = self.ridges[0].slopes.len() as f64 + 2.0;
            return Ok(NetworkSize { neurons: 1.0, weights });
        }
        let (for_series, for_products) = self.split(job, budget);
        let some = self.ridges.iter().step_by(self.ridges.len().div_ceil(32));
        let (count, mut total) = (some.len() as f64, NetworkSize::default());
        for ridge in some {
            let size = ridge.polynomial(job, profile, 0.0, for_series)?.size(job, for_products);
            total.neurons += size.neurons;
            total.weights += size.weights;
        }
        Ok(total.times(1.0 / count))
    }

    /// Each ridge's part of `budget` for cutting its series, and for its ReLU products.
    fn split(&self, job: &BuildJob, budget: f64) -> (f64, f64) {
        let each = budget / self.ridges.len() as f64;
        if job.units == Units::Relu { (each / 2.0, each / 2.0) } else { (each, 0.0) }
    }

    pub fn lay_out(
        &self,
        job: &mut BuildJob,
        spans: &[Span],
        profile: &Profile,
        depth: Depth,
        budget: f64,
    ) -> Result<SumNetwork> {
        if let (Depth::Shallow, &Profile::Unit(unit)) = (depth, profile) {
            let network = self.one_layer(spans, unit);
            return Ok(SumNetwork { network, degree: None, rounding: self.rounding() });
        }
        let (for_series, for_products) = self.split(job, budget);
        let mut terms: Vec<PolyRidge> = Vec::with_capacity(self.ridges.len());
        for ridge in &self.ridges {
            job.watch.tick()?;
            let offset = if terms.is_empty() { self.constant } else { 0.0 };
            terms.push(ridge.polynomial(job, profile, offset, for_series)?);
        }
        let frames = spans.iter().map(|span| span.frame()).collect();
        let (network, _) = lay_out(job, frames, &terms, for_products * terms.len() as f64)?;
        Ok(SumNetwork {
            network,
            degree: terms.iter().map(PolyRidge::degree).max(),
            rounding: terms.iter().map(|term| term.rounding(job.wiring)).sum(),
        })
    }

    pub fn one_layer(&self, spans: &[Span], function: Activation) -> Network {
        let mut builder = Builder::on(spans);
        let sums = builder.push(Layer::Dense {
            inputs: (0..builder.next()).collect(),
            weights: self.ridges.iter().flat_map(|ridge| &ridge.slopes).copied().collect(),
            bias: self.ridges.iter().map(|ridge| ridge.shift).collect(),
        });
        let inputs = builder.push(Layer::Activation { inputs: sums.collect(), function }).collect();
        let weights = self.ridges.iter().map(|ridge| ridge.weight).collect();
        let output = builder.push(Layer::Dense { inputs, weights, bias: vec![self.constant] });
        builder.finish(output)
    }
}
