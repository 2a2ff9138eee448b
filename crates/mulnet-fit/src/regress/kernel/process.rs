//! The mean of a posterior, and its layers.

use mulnet_linalg::{Cholesky, Mat, product};
use mulnet_runtime::{
    model::covariance::{Covariance, Profile},
    network::{Activation, Builder, Layer, Value, Wiring},
};

use super::tuning::{Design, Tuning};
use crate::{
    numerics::{
        chebyshev,
        vectors::{blocks, dot},
    },
    regress::Observations,
};

/// A weighted sum of the kernel around each row, and a Chebyshev series in each input.
#[derive(Clone)]
pub(crate) struct Process {
    pub tuning: Tuning,
    covariance: Covariance,
    /// Times their scales.
    centres: Mat<f64>,
    weights: Vec<f64>,
    /// Those of the features of the trend.
    coefficients: Vec<f64>,
    offset: f64,
}

/// The Cholesky factor of the covariance of rows, whose `nuggets` are raised until it has one.
pub(super) fn factorised(profile: Profile, design: &Design, nuggets: &[f64]) -> Option<Cholesky> {
    let mut matrix = design.covariances(profile, design);
    (0..8).find_map(|attempt| {
        (0..nuggets.len())
            .for_each(|row| matrix[(row, row)] += 100f64.powi(attempt) * nuggets[row]);
        Cholesky::new(matrix.as_ref())
    })
}

impl Process {
    pub fn new(tuning: Tuning, data: &Observations) -> Option<Self> {
        let (offset, covariance) = (data.offset_and_scale().0, tuning.covariance());
        let data = data.clone().standardised(offset, 1.0);
        let design = Design::new(&covariance, &data.points);
        let factors = factorised(tuning.profile, &design, &tuning.nuggets(&data.weights))?;
        let weights =
            factors.solve(Mat::from_fn(data.len(), 1, |row, _| data.values[row]).as_ref());
        let coefficients =
            product(design.trend.transpose(), weights.as_ref()).col_as_slice(0).into();
        let weights = weights.col_as_slice(0).into();
        Some(Self { tuning, covariance, centres: design.scaled, weights, coefficients, offset })
    }

    pub fn centres(&self) -> usize {
        self.weights.len()
    }

    /// The values at `points`, which has a column for each input.
    pub fn predict(&self, points: &Mat<f64>) -> Vec<f64> {
        let centres = Design { scaled: self.centres.clone(), trend: Mat::new() };
        let (mut values, mut kernels) = (Vec::new(), vec![0.0; self.centres()]);
        for rows in blocks(points.nrows()) {
            let block =
                Design::new(&self.covariance, &points.subrows(rows.start, rows.len()).to_owned());
            for row in 0..rows.len() {
                centres.distances_to(&block, row, &mut kernels);
                kernels.iter_mut().for_each(|entry| *entry = self.covariance.profile.at(*entry).0);
                let trend = block.trend.row(row).iter().zip(&self.coefficients).map(|(a, b)| a * b);
                values.push(self.offset + dot(&kernels, &self.weights) + trend.sum::<f64>());
            }
        }
        values
    }

    /// Adds its layers, whose trend may err by `slack`, and returns its output.
    pub fn append(&self, builder: &mut Builder, inputs: &[Value], slack: f64) -> Value {
        let Covariance { profile, scales, trend } = &self.covariance;
        let squares =
            builder.push(Layer::Gate { rows: inputs.iter().map(|&x| vec![[x, x]]).collect() });
        let norm: Vec<_> =
            squares.zip(scales).map(|(square, scale)| (square, scale * scale)).collect();
        let norm = builder.affine(&norm, 0.0);
        // The argument is start + factor·s, and s = |x|² − 2·x·c + |c|².
        let (start, factor, function) = match profile {
            Profile::Gaussian => (0.0, -0.5, Activation::Exp),
            Profile::Rational => (1.0, 0.25, Activation::Reciprocal),
        };
        let (mut weights, mut bias) = (Vec::new(), Vec::new());
        for centre in self.centres.row_iter() {
            weights.extend(centre.iter().zip(scales).map(|(c, scale)| -2.0 * factor * c * scale));
            weights.push(factor);
            bias.push(start + factor * centre.iter().map(|c| c * c).sum::<f64>());
        }
        let arguments =
            builder.push(Layer::Dense { inputs: [inputs, &[norm]].concat(), weights, bias });
        let mut kernels = builder.push(Layer::Activation { inputs: arguments.collect(), function });
        if *profile == Profile::Rational {
            kernels = builder
                .push(Layer::Gate { rows: kernels.map(|root| vec![[root, root]]).collect() });
        }
        let series = |(deviations, coefficients): (&Vec<f64>, &[f64])| {
            let mut series: Vec<f64> =
                deviations.iter().zip(coefficients).map(|(a, b)| a * b).collect();
            chebyshev::chop(&mut series, slack / inputs.len() as f64);
            series
        };
        let coefficients =
            trend.iter().zip(self.coefficients.chunks(trend[0].len())).map(series).collect();
        let trends = builder.push(Layer::Series {
            inputs: inputs.into(),
            coefficients,
            wiring: Wiring::Tree,
        });
        let weights = self.weights.iter().copied().chain(trends.clone().map(|_| 1.0)).collect();
        let inputs = kernels.chain(trends).collect();
        builder.push(Layer::Dense { inputs, weights, bias: vec![self.offset] }).start
    }
}
