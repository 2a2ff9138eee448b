//! Intervals that cover the true function.

use std::f64::consts::SQRT_2;

use super::{
    Evaluation, Model, Quantity,
    report::{Evidence, OutputReport},
};
use crate::{
    accuracy::tolerance::{Measure, Role},
    base::{
        error::{Error, Result},
        float::first_passing,
    },
    eval::Outside,
    geometry::region::Span,
};

/// The z for which a standard normal number lies between −z and z with the probability `level`.
pub fn normal_reach(level: f64) -> f64 {
    first_passing(0.0, 10.0, |z| libm::erf(z / SQRT_2) >= level)
}

impl Evaluation<'_> {
    /// The lower and the upper ends of intervals for the outputs at `points`, as `Model::interval` gives.
    pub fn interval(&self, points: &[f64], level: f64) -> Result<(Vec<f64>, Vec<f64>)> {
        if !(level > 0.0 && level < 1.0) {
            return Err(Error::argument(format!(
                "the level of an interval lies between 0 and 1, as 0.95 does, and {level} does not"
            )));
        }
        let model = self.model;
        if self.quantity != Quantity::Value {
            return Err(Error::argument("there are intervals for values, but not for derivatives"));
        }
        if self.outside == Outside::Extrapolate {
            return Err(Error::argument(
                "nothing is known of the error where a model extrapolates, so it has no interval",
            ));
        }
        let values = self.rows(points)?;
        let reaches = match &model.truth.band {
            Some(band) => {
                let spans = model.domain.spans().iter().cycle();
                let clamp = |(&x, span): (&f64, &Span)| {
                    if self.outside == Outside::Clamp { span.clamp(x) } else { x }
                };
                let points: Vec<f64> = points.iter().zip(spans).map(clamp).collect();
                let reach = normal_reach(level);
                band.deviations(&points, &values).into_iter().map(|own| reach * own).collect()
            }
            None => checked_errors(model, &values, normal_reach(level)),
        };
        Ok(values.iter().zip(reaches).map(|(value, reach)| (value - reach, value + reach)).unzip())
    }
}

/// What the report allows for each of `values`. Of a mean, it takes `reach` times the error.
fn checked_errors(model: &Model, values: &[f64], reach: f64) -> Vec<f64> {
    let report = &model.report;
    let error = |values: &[f64], index: usize, output: &OutputReport| {
        let tol = report.tol_of(output);
        let with_margin =
            output.allowed.zip(tol).map_or(0.0, |(allowed, tol)| allowed * (output.error / tol));
        match report.measure {
            _ if report.evidence == Evidence::CrossValidated => reach * output.rmse,
            Measure::Relative => {
                let offset = report.atol.zip(tol).map_or(0.0, |(atol, tol)| atol / tol);
                let magnitude = Role::of(index, report.complex).magnitude(values, index);
                // The error is a share of the true magnitude, which may be the larger.
                let share = output.error / (1.0 - output.error).max(0.0);
                (share * (magnitude + offset)).max(f64::MIN_POSITIVE)
            }
            measure if measure.is_mean() => output.max_abs_error.max(reach * with_margin),
            _ => output.max_abs_error.max(with_margin),
        }
    };
    let of_point = |values| {
        report
            .per_output
            .iter()
            .enumerate()
            .map(move |(index, output)| error(values, index, output))
    };
    values.chunks(report.per_output.len()).flat_map(of_point).collect()
}
