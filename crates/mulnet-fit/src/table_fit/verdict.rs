//! What the held-out rows say of each output, and of a tolerance.

use mulnet_runtime::{
    accuracy::tolerance::{Measure, Size, in_units},
    base::{
        float::{largest, rms},
        samples::column,
        text::excerpt,
    },
    eval::{Evaluator, Outside, Points},
    model::report::{OutputReport, updated},
};

use super::{
    assemble,
    candidate::Regressor,
    choices::Choices,
    diagnose::{self, Residuals, spread},
    folds::Folds,
    levels::Gaps,
    options::Origin,
    rows::{Response, Rows},
    validation::Ensemble,
};
use crate::{numerics::statistics::grows_with, problem::Stop, verify::HeldOut};

/// The held-out predictions that a model keeps for its plot, besides the worst ones, and those of a field.
const PLOTTED: usize = 1000;
const WORST_PLOTTED: usize = 50;
const PLOTTED_CURVES: usize = 6;

pub(super) struct Context<'a> {
    pub rows: &'a Rows,
    pub folds: &'a Folds,
    pub choices: &'a Choices,
    pub origin: &'a Origin,
    pub is_field: bool,
    pub gaps: &'a Gaps,
    /// Of the models of the rows' targets, on the rows' domain.
    pub evaluator: &'a Evaluator,
}

/// Those of one output, in its scaled units.
pub(super) struct Predictions<'a> {
    pub target: &'a Response,
    /// The same rows for every output.
    pub held_out: Vec<(usize, f64)>,
    /// The final model less the truth, at every row.
    pub residuals: Vec<f64>,
}

impl<'a> Predictions<'a> {
    /// The residuals come from the evaluator that users get.
    pub fn of_targets(context: &Context<'a>, ensembles: &[Ensemble], threads: usize) -> Vec<Self> {
        let rows = context.rows;
        let mut fitted = vec![0.0; rows.len() * rows.targets.len()];
        let cells: Vec<&[f64]> = rows.columns.iter().map(Vec::as_slice).collect();
        context.evaluator.run(Points::Columns(&cells), &mut fitted, Outside::Nan, threads);
        let of_target = |(index, target): (usize, &'a Response)| {
            let fitted = column(&fitted, index, rows.targets.len()).zip(&target.values);
            let residuals = fitted.map(|(fit, value)| fit / target.unit - value).collect();
            Self { target, held_out: ensembles[index].held_out.clone(), residuals }
        };
        rows.targets.iter().enumerate().map(of_target).collect()
    }

    /// At the held-out rows, times their weights.
    pub fn errors(&self, rows: &Rows) -> Vec<f64> {
        self.held_out
            .iter()
            .map(|&(row, found)| rows.weights[row] * (found - self.target.values[row]))
            .collect()
    }

    pub fn weighted_residuals(&self, rows: &Rows) -> Vec<f64> {
        self.residuals
            .iter()
            .zip(&rows.weights)
            .map(|(residual, weight)| residual * weight)
            .collect()
    }

    /// The standard deviation of the noise in a row of weight 1, if that is all that the model cannot follow.
    /// A linear smoother's own errors fall short of it by the factor by which its held-out ones exceed it.
    pub fn noise(&self, rows: &Rows) -> f64 {
        let [own, held] =
            [self.weighted_residuals(rows), self.errors(rows)].map(|all| rms(all.into_iter()));
        (own.min(held) * held).sqrt()
    }
}

/// The score of `outputs` together, in multiples of `size`. The first is target `index` of the table.
fn score(context: &Context, (index, outputs): (usize, &[Predictions]), size: f64) -> HeldOut {
    let rows = context.rows;
    let factors: Vec<f64> = outputs.iter().map(|own| (own.target.unit / size).abs()).collect();
    let pooled = |of: &dyn Fn(&Predictions) -> Vec<f64>| -> Vec<f64> {
        let all: Vec<Vec<f64>> = outputs.iter().map(of).collect();
        (0..all[0].len())
            .map(|at| rms(all.iter().zip(&factors).map(|(own, factor)| own[at] * factor)))
            .collect()
    };
    let errors = pooled(&|own| own.errors(rows));
    if let Origin::Means(variances) = context.origin {
        let width = variances.len() / rows.len();
        let variance = |&(row, _): &(usize, f64)| {
            let own = &variances[rows.lines[row] * width + index..][..outputs.len()];
            own.iter().sum::<f64>() / outputs.len() as f64 / size / size
        };
        return HeldOut::of_means(
            errors,
            &Vec::from_iter(outputs[0].held_out.iter().map(variance)),
        );
    }
    let mut score = HeldOut::new(errors);
    score.raise_to(&pooled(&|own| own.weighted_residuals(rows)));
    score
}

/// On one target, or on a whole field.
pub(super) struct Verdict {
    name: String,
    pub score: HeldOut,
    /// What the score is in multiples of.
    pub size: f64,
    /// The score that counts as 1.
    pub unit: f64,
    pub tol: Option<f64>,
    /// The error that may lie between the levels of an input, as the tolerance measures it, and that in words.
    between: Option<(f64, String)>,
    /// The same where the model is cut off.
    cut: f64,
    outliers: Vec<usize>,
    /// That of the network from the model that was tested, in the units of the score.
    pub distance: f64,
}

impl Verdict {
    pub fn new(
        context: &Context,
        (index, own, ensemble): (usize, &Predictions, &Ensemble),
        (unit, tol, is_cut): (f64, Option<f64>, bool),
        warnings: &mut Vec<String>,
    ) -> Self {
        let (rows, name, size) = (context.rows, excerpt(&own.target.name), own.target.unit.abs());
        let score = score(context, (index, std::slice::from_ref(own)), size);
        let outliers = match context.origin {
            Origin::Table => {
                let mut found = Vec::new();
                let outliers = examine(rows, (index, own, ensemble), score.rmse, &mut found);
                // The errors of one component say little about the smoothness of a field.
                warnings.extend(
                    found.into_iter().filter(|_| !context.is_field || !outliers.is_empty()),
                );
                outliers
            }
            _ => Vec::new(),
        };
        if is_cut {
            warnings.push(format!(
                "in parts of the domain, `{name}` leaves the range of the rows by far and may be cut \
                 off; trust the model only near the rows"
            ));
        }
        let between = context.gaps.doubt(rows, index, score.bound, unit, warnings);
        // Where the rows fill only part of the domain, nothing is claimed of the rest.
        let cut = match tol.is_some() && is_cut && !diagnose::has_gaps(rows) {
            true => in_units(assemble::error_of_cut(rows, index, context.evaluator), unit),
            false => 0.0,
        };
        Self { name, score, size, unit, tol, between, cut, outliers, distance: 0.0 }
    }

    /// From the values of the field, and the verdicts on its `components`.
    pub fn of_a_field(
        context: &Context,
        outputs: &[Predictions],
        mut components: Vec<Self>,
        measure: Measure,
    ) -> Self {
        let size = largest(outputs.iter().map(|own| own.target.unit));
        let score = score(context, (0, outputs), size);
        let unit = if measure == Measure::L2 {
            size.recip()
        } else {
            components[0].unit * (components[0].size / size)
        };
        let excess = |own: &Self| {
            let (total, words) = own.between.clone()?;
            Some((
                (total * total - in_units(own.score.bound, own.unit).powi(2)).max(0.0).sqrt(),
                words,
            ))
        };
        let excesses: Vec<(f64, String)> = components.iter().filter_map(excess).collect();
        let total = excesses.iter().fold(in_units(score.bound, unit), |sum, own| sum.hypot(own.0));
        let between =
            excesses.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).map(|own| (total, own.1));
        let cut = components.iter().fold(0.0, |sum: f64, own| sum.hypot(own.cut));
        Self {
            name: "the field".into(),
            score,
            size,
            unit,
            between,
            cut,
            ..components.swap_remove(0)
        }
    }

    pub fn widen(&mut self, distance: f64) {
        self.score.widen(distance);
        self.between.iter_mut().for_each(|between| between.0 += in_units(distance, self.unit));
        self.distance = distance;
    }

    /// Why its tolerance cannot be claimed.
    pub fn stops(&self) -> Vec<Stop> {
        let Some(tol) = self.tol else { return Vec::new() };
        let cut = (self.cut > tol).then(|| Stop::CutOff(self.name.clone(), self.cut));
        self.score
            .stop(tol, self.unit, self.name.clone(), self.between.clone())
            .into_iter()
            .chain(cut)
            .collect()
    }

    pub fn excess(&self) -> f64 {
        self.tol.map_or(0.0, |tol| in_units(self.score.bound, self.unit) / tol)
    }
}

/// The outliers of a table's target, with the warnings that its errors call for.
fn examine(
    rows: &Rows,
    (index, own, ensemble): (usize, &Predictions, &Ensemble),
    rmse: f64,
    warnings: &mut Vec<String>,
) -> Vec<usize> {
    /// A process whose own errors are below this share of its held-out ones passes through its rows.
    const FOLLOWS: f64 = 0.3;
    /// A model is not made to follow values below this share of the RMS by their ratio.
    const SMALL: f64 = 0.1;
    let values = &own.target.values;
    let typical = rms(values.iter().copied());
    let is_relative = grows_with(&own.weighted_residuals(rows), values.iter().copied());
    let scale = |row: usize| {
        rows.weights[row]
            * if is_relative { typical / values[row].abs().max(SMALL * typical) } else { 1.0 }
    };
    let evened =
        |&(row, found): &(usize, f64)| (row, values[row] + scale(row) * (found - values[row]));
    let held_out: Vec<_> = own.held_out.iter().map(evened).collect();
    let residuals: Vec<f64> =
        own.residuals.iter().enumerate().map(|(row, own)| scale(row) * own).collect();
    let interpolates = ensemble.members.iter().any(|member| match member.kind {
        Regressor::Kernel => rms(residuals.iter().copied()) < FOLLOWS * rmse,
        kind => kind == Regressor::Spline,
    });
    Residuals {
        rows,
        target: index,
        held_out: &held_out,
        rmse,
        residuals: &residuals,
        interpolates,
    }
    .judge(warnings)
}

/// The report and the size of each output. There is a verdict for each, or one for all.
pub(super) fn reports(
    context: &Context,
    outputs: &[Predictions],
    verdicts: &[Verdict],
    (tols, loosest): (&[f64], Option<f64>),
) -> (Vec<OutputReport>, Vec<Size>) {
    let (rows, is_shared) = (context.rows, verdicts.len() < outputs.len());
    let of_output = |(index, own): (usize, &Predictions)| {
        let (verdict, values, size) =
            (&verdicts[index.min(verdicts.len() - 1)], &own.target.values, own.target.unit.abs());
        let mut score = score(context, (index, std::slice::from_ref(own)), size);
        score.widen(verdict.distance * (verdict.size / size));
        let (worst, found) = own.held_out[score.order[0]];
        let variance = spread(values).powi(2);
        let r2 = |rmse: f64| (variance > 0.0).then(|| 1.0 - rmse * rmse / variance);
        let has_linear = !is_shared && !matches!(context.origin, Origin::Means(_));
        let linear = has_linear.then(|| diagnose::linear_error(rows, values, &context.folds.all));
        let report = updated!(OutputReport {
            name: own.target.name.clone(),
            error: in_units(verdict.score.rmse, verdict.unit),
            tol: tols.get(index).copied(),
            max_abs_error: (found - values[worst]).abs() * size,
            rmse: score.rmse * size,
            r2: r2(score.rmse),
            worst_point: context.choices.point(&rows.point(worst)),
            noise: matches!(context.origin, Origin::NoisyCalls).then(|| own.noise(rows) * size),
            linear_rmse: linear.map(|linear| linear * size),
            linear_r2: linear.and_then(r2),
            outliers: matches!(context.origin, Origin::Table).then(|| verdict.outliers.clone()),
            ..OutputReport::default()
        });
        let weight = verdict.tol.zip(loosest).map_or(1.0, |(own, loosest)| own / loosest);
        (report, Size { rms: verdict.unit * verdict.size, weight, ..Size::default() })
    };
    outputs.iter().enumerate().map(of_output).unzip()
}

/// For each output, pairs of a true value and its prediction. Those of a field are at the same rows, which
/// range from the worst to the best.
pub(super) fn plotted(
    outputs: &[Predictions],
    verdicts: &[Verdict],
    is_field: bool,
) -> Vec<Vec<[f64; 2]>> {
    let of_output = |(index, own): (usize, &Predictions)| {
        let order = &verdicts[index.min(verdicts.len() - 1)].score.order;
        let (worst, others) = if is_field { (0, PLOTTED_CURVES) } else { (WORST_PLOTTED, PLOTTED) };
        let (worst, rest) = order.split_at(order.len().min(worst));
        let pair = |&index: &usize| {
            let (row, prediction) = own.held_out[index];
            [own.target.values[row], prediction]
                .map(|y| (y * own.target.unit).clamp(f64::MIN, f64::MAX))
        };
        worst
            .iter()
            .chain(rest.iter().step_by(rest.len().div_ceil(others).max(1)))
            .map(pair)
            .collect()
    };
    outputs.iter().enumerate().map(of_output).collect()
}
