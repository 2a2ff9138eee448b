//! Error bars: the posterior of each target's process, scaled to the errors at held-out rows.

use mulnet_runtime::{
    base::{error::Result, float::rms},
    model::{
        band::{Band, MAX_BAND_POINTS, Posterior, Spread},
        interval::normal_reach,
    },
};

use super::{
    assemble::inputs_network,
    options::Origin,
    validation::Ensemble,
    verdict::{Context, Predictions, Verdict},
};
use crate::{
    chart::change::OutputChange,
    numerics::statistics::{grows_with, kurtosis, quantile},
};

/// The level at which the band is calibrated.
const LEVEL: f64 = 0.95;
/// A table has noise if the nugget is this share of a typical held-out variance, the model's own errors are
/// this share of its held-out ones, and their tails are no heavier than this.
const NUGGET_SHARE: f64 = 0.3;
const OWN_SHARE: f64 = 0.5;
const NOISE_KURTOSIS: f64 = 5.0;
/// The gap between held-out and own errors shows a model's variance, but not its bias.
const FOR_BIAS: f64 = 1.3;
/// Errors at fresh points have longer tails than the few that were held out.
const FOR_TAILS: f64 = 1.3;
/// A posterior of only some rows has narrows at those, which this share of the error fills.
const FOR_OTHER_ROWS: f64 = 0.3;

/// A posterior, with what its outputs are scaled by.
struct Shape {
    posterior: Posterior,
    /// At each held-out row, as if that were unknown.
    deviations: Vec<f64>,
    /// If the rows have noise: its deviation at the first of them, times their weights.
    noise: Option<Vec<f64>>,
    is_relative: bool,
}

fn has_noise(context: &Context, own: &Predictions, nugget_shares: Vec<f64>) -> bool {
    let Origin::Table = context.origin else { return !matches!(context.origin, Origin::Calls) };
    let (residuals, errors) = (own.weighted_residuals(context.rows), own.errors(context.rows));
    quantile(nugget_shares, 0.5) > NUGGET_SHARE
        && rms(residuals.iter().copied()) > OWN_SHARE * rms(errors.into_iter())
        && (kurtosis(residuals.iter().copied()) < NOISE_KURTOSIS
            || grows_with(&residuals, own.target.values.iter().copied()))
}

impl Shape {
    /// `points` are those of the first rows.
    fn new(
        context: &Context,
        points: &[Vec<f64>],
        ensemble: &Ensemble,
        own: &Predictions,
    ) -> Result<Self> {
        let (Context { rows, choices, .. }, (changes, tuning)) = (context, &ensemble.posterior);
        let network = choices.restore(&rows.domain, inputs_network(rows, changes))?.1;
        let data = changes.observe(rows, &own.target.values, &Vec::from_iter(0..points.len()));
        let nuggets = tuning.nuggets(&data.standardised(0.0, 1.0).weights);
        let with = |nuggets, remainder| {
            Posterior::new(network.clone(), tuning.covariance(), nuggets, remainder)
        };
        let left_out = with(nuggets.clone(), 0.0).left_out_variances(points);
        let shares =
            nuggets.iter().zip(left_out).map(|(nugget, variance)| nugget / (nugget + variance));
        let noise = has_noise(context, own, shares.collect()).then(|| {
            nuggets
                .iter()
                .zip(&rows.weights)
                .map(|(nugget, weight)| nugget.sqrt() * weight)
                .collect()
        });
        let posterior = match noise {
            // Each point stands for several rows, which average their noise.
            Some(_) => with(
                nuggets
                    .iter()
                    .map(|nugget| nugget * points.len() as f64 / rows.len() as f64)
                    .collect(),
                0.0,
            ),
            None => with(nuggets.clone(), quantile(nuggets, 0.5)),
        };
        let left_out = posterior.left_out_variances(points);
        let deviation = |&(row, _): &(usize, f64)| {
            let beyond = || posterior.variances(points, &choices.point(&rows.point(row)))[0];
            left_out.get(row).copied().unwrap_or_else(beyond).sqrt()
        };
        let deviations = own.held_out.iter().map(deviation).collect();
        Ok(Self {
            posterior,
            deviations,
            noise,
            is_relative: matches!(changes.output, OutputChange::Log { .. }),
        })
    }

    /// The factor and the floor for an output, in its scaled units. The factor of a relative one has no units.
    fn scale(&self, context: &Context, own: &Predictions, is_relative: bool) -> [f64; 2] {
        let (rows, values) = (context.rows, &own.target.values);
        let magnitude = |value: f64| if is_relative { value.abs() } else { 1.0 };
        let held = || own.held_out.iter().zip(&self.deviations);
        let error = rms(own.errors(rows).into_iter());
        if let Some(deviations) = &self.noise {
            let noise = own.noise(rows);
            let by_noise = noise
                / rms(deviations
                    .iter()
                    .zip(values)
                    .map(|(deviation, &value)| deviation * magnitude(value)));
            let typical = rms(held().map(|(&(_, found), deviation)| deviation * magnitude(found)));
            return [
                by_noise.max(FOR_BIAS * (error * error - noise * noise).max(0.0).sqrt() / typical),
                0.0,
            ];
        }
        let scores = held().map(|(&(row, found), deviation)| {
            (found - values[row]).abs() / (deviation * magnitude(found))
        });
        // One more point than there are, as in conformal prediction.
        let level = LEVEL * (1.0 + (self.deviations.len() as f64).recip());
        let others = if rows.len() > MAX_BAND_POINTS { FOR_OTHER_ROWS * error } else { 0.0 };
        let residuals = own.residuals.iter().map(|residual| residual.abs()).collect();
        let floor = (quantile(residuals, 0.68)).hypot(others).max(f64::EPSILON);
        [FOR_TAILS * quantile(scores.collect(), level) / normal_reach(LEVEL), floor]
    }
}

/// The band of the `learned` targets, or of the field that they are the components of.
pub(super) fn new(
    context: &Context,
    ensembles: &[Ensemble],
    (learned, field): (&[Predictions], Option<&[Predictions]>),
    verdicts: &[Verdict],
) -> Result<Band> {
    let rows = context.rows;
    let points: Vec<_> = (0..rows.len().min(MAX_BAND_POINTS))
        .map(|row| context.choices.point(&rows.point(row)))
        .collect();
    let mut leads: Vec<_> = ensembles.iter().zip(learned).collect();
    if field.is_some() {
        // All values take the shape of the component that errs most.
        let error = |(ensemble, own): &(&Ensemble, &Predictions)| {
            ensemble.error(rows, own.target) * own.target.unit.abs()
        };
        leads = Vec::from_iter(leads.into_iter().max_by(|a, b| error(a).total_cmp(&error(b))));
    }
    let shapes =
        leads.into_iter().map(|(ensemble, own)| Shape::new(context, &points, ensemble, own));
    let shapes: Vec<Shape> = shapes.collect::<Result<_>>()?;
    let spread = |(index, own): (usize, &Predictions)| {
        let (posterior, size) = (index.min(shapes.len() - 1), own.target.unit.abs());
        let relative = shapes[posterior].is_relative && field.is_none();
        let [factor, floor] = shapes[posterior].scale(context, own, relative);
        let distance = verdicts[posterior].distance * verdicts[posterior].size;
        // JSON has neither infinity nor NaN, which only a target that never varies gives.
        let finite = |number: f64| if number.is_nan() { 0.0 } else { number.min(f64::MAX) };
        let factor = finite(if relative { factor } else { factor * size });
        Spread { posterior, factor, relative, floor: finite((floor * size).hypot(distance)) }
    };
    let outputs = field.unwrap_or(learned).iter().enumerate().map(spread).collect();
    Ok(Band {
        points,
        outputs,
        posteriors: shapes.into_iter().map(|shape| shape.posterior).collect(),
    })
}
