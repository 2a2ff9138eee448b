//! The steps of a fit to a table, and its report.

use mulnet_runtime::{
    accuracy::tolerance::{Measure, Tolerance, in_units},
    base::{
        error::{Error, Result},
        float::rms,
        progress::Watch,
        samples::column,
        text::excerpt,
    },
    eval::{Evaluator, Outside, Points},
    model::{
        Model, Truth,
        report::{Evidence, OutputReport, Report, shown, updated},
    },
};

use super::{
    TableFitOptions,
    assemble::{self, Blend},
    candidate::Regressor,
    changes::{choose_among_copies, may_bend},
    diagnose::{self, Residuals, spread},
    folds::{Folds, MIN_VOUCHING_ROWS},
    levels::Gaps,
    rows::{Response, Rows},
    validation::{Ensemble, Member, Validation},
};
use crate::{chart::change::Change, problem::Method, regress::Family, table::columns::Columns};

/// Models stop growing at this share of the tolerance, or at this error relative to the values.
const AIM: f64 = 0.25;
const ROUNDING: f64 = 1e-15;
/// A tolerance is met if the mean squared error is within it by this many of its standard errors.
const CONFIDENCE: f64 = 4.0;
/// Laying a model out may add this share of its error, which does not show in the report.
const LAYOUT_SHARE: f64 = 1e-3;
/// The held-out predictions that a model keeps for its plot, besides the worst ones.
const PLOTTED: usize = 1000;
const WORST_PLOTTED: usize = 50;

/// With more rows, the other kinds follow a curve better than a spline.
const MAX_SPLINE_ROWS: usize = 100;
const KINDS: [Regressor; 5] = [
    Regressor::Grid,
    Regressor::Sparse,
    Regressor::Units(Family::Grown),
    Regressor::Units(Family::Ridge),
    Regressor::Spline,
];

/// Refuses options that make no sense, before the table is read.
pub fn check(fit: &TableFitOptions) -> Result<()> {
    let measure = fit.measure.unwrap_or(Measure::Rms);
    if !measure.is_mean() {
        return Err(Error::argument(format!(
            "held-out rows cannot vouch for the largest error, which `{measure}` measures; \
             a table has the measures rms and l2"
        )));
    }
    fit.tol.iter().try_for_each(|&tol| Tolerance::new(tol, measure).map(drop))?;
    fit.method.map(named_kind).transpose().map(drop)
}

fn named_kind(method: Method) -> Result<Regressor> {
    let name = method.to_string();
    KINDS.into_iter().find(|kind| kind.name() == name).ok_or_else(|| {
        Error::argument(format!(
            "`{name}` picks its own points; a table takes sparse, ridge or grown"
        ))
    })
}

fn kinds(rows: &Rows, folds: &Folds) -> Vec<Regressor> {
    let applies = |kind: &Regressor| match kind {
        Regressor::Grid => folds.grid.is_some(),
        Regressor::Sparse => true,
        Regressor::Units(_) => may_bend(rows),
        Regressor::Spline => rows.inputs.len() == 1 && rows.len() <= MAX_SPLINE_ROWS,
    };
    KINDS.into_iter().filter(applies).collect()
}

pub fn run(fit: TableFitOptions, mut columns: Columns) -> Result<Model> {
    let TableFitOptions { tol, seed, threads, .. } = fit;
    let (measure, mut watch) = (fit.measure.unwrap_or(Measure::Rms), Watch::new(fit.progress));
    let (mut warnings, are_named) = (std::mem::take(&mut columns.warnings), columns.are_named);
    let mut rows = Rows::new(columns, fit.on, &fit.missing, seed, &mut warnings)?;
    watch.progress.stage = "examining the inputs";
    choose_among_copies(&mut rows, &mut watch)?;
    warn_about_inputs(&rows, are_named, &mut warnings);
    let folds = Folds::new(&rows);
    let named = fit.method.map(named_kind).transpose()?;
    let kinds = named.map_or_else(|| kinds(&rows, &folds), |kind| vec![kind]);

    let mut outcomes = Vec::new();
    for target in &rows.targets {
        let (values, aim) = (&target.values[..], AIM * tol.unwrap_or(0.0) * unit(target, measure));
        let enough = aim.max(ROUNDING * rms(values.iter().copied())).powi(2);
        let (folds, kinds) = (&folds.all[..], &kinds[..]);
        let validation = Validation { rows: &rows, values, folds, kinds, enough, seed, threads };
        outcomes.push(validation.run(&mut watch, 1.0 / rows.targets.len() as f64)?);
    }
    let scores: Vec<Score> = outcomes.iter().zip(&rows.targets).map(Score::new).collect();
    let blends: Vec<Blend> = (outcomes.iter().zip(&scores))
        .map(|(outcome, score)| Blend {
            members: &outcome.members,
            slack: LAYOUT_SHARE * score.rmse,
        })
        .collect();
    let (network, cuts) = assemble::network(&rows, &blends);
    network.validate().map_err(|_| Error::argument("the values are too large; rescale them"))?;

    // The residuals come from the evaluator that users get.
    let mut fitted = vec![0.0; rows.len() * rows.targets.len()];
    let cells: Vec<&[f64]> = rows.columns.iter().map(Vec::as_slice).collect();
    let evaluator = Evaluator::new(network.clone(), rows.domain.spans());
    evaluator.run(Points::Columns(&cells), &mut fitted, Outside::Nan, threads);
    let is_straight = may_bend(&rows) || !matches!(named, Some(Regressor::Units(_)));
    let gaps = Gaps::new(&rows, &evaluator, is_straight, &mut warnings);

    let (mut per_output, mut limit, mut plotted) = (Vec::new(), None, Vec::new());
    for (index, (target, score)) in rows.targets.iter().zip(&scores).enumerate() {
        let (values, name) = (&target.values, excerpt(&target.name));
        let fitted = column(&fitted, index, rows.targets.len()).zip(values);
        let residuals: Vec<f64> = fitted.map(|(fit, value)| fit / target.unit - value).collect();
        // No model is better at fresh rows than at its own.
        let rmse = mulnet_runtime::base::float::worse(score.rmse, rms(residuals.iter().copied()));
        let held_out = &outcomes[index].held_out;
        let interpolates =
            outcomes[index].members.iter().any(|member| member.kind == Regressor::Spline);
        let errors = Residuals {
            rows: &rows,
            target: index,
            held_out,
            rmse,
            residuals: &residuals,
            interpolates,
        };
        let outliers = errors.judge(&mut warnings);
        if cuts[index] {
            warnings.push(format!(
                "in parts of the domain, `{name}` leaves the range of the rows by far and may be cut \
                 off; trust the model only near the rows"
            ));
        }
        let (unit, variance) = (unit(target, measure), spread(values).powi(2));
        let r2 = |rmse: f64| (variance > 0.0).then(|| 1.0 - rmse * rmse / variance);
        let linear = diagnose::linear_error(&rows, values, &folds.all);
        let [error, bound] = [rmse, score.bound.max(rmse)].map(|error| in_units(error, unit));
        limit = limit.or(tol.and_then(|tol| shortfall(tol, error, bound, held_out.len(), &name)));
        let doubt = gaps.doubt(&rows, index, score.bound.max(rmse), unit, &mut warnings);
        limit = limit
            .or(doubt.filter(|doubt| tol.is_some_and(|tol| doubt.0 > tol)).map(|doubt| doubt.1));
        let size = target.unit.abs();
        plotted.push(score.plotted(&outcomes[index], target));
        per_output.push(updated!(OutputReport {
            name: target.name.clone(),
            error,
            allowed: tol.map(|tol| tol * unit * size),
            max_abs_error: score.errors[score.order[0]].abs() * size,
            rmse: rmse * size,
            r2: r2(rmse),
            worst_point: rows.point(held_out[score.order[0]].0),
            linear_rmse: Some(linear * size),
            linear_r2: r2(linear),
            outliers: Some(outliers),
            ..OutputReport::default()
        }));
    }
    let limit = limit.or(tol.and(gaps.unknown));
    let report = updated!(Report {
        met: tol.map(|_| limit.is_none()),
        tol,
        measure,
        per_output,
        limit,
        evidence: Evidence::CrossValidated,
        calls: Some(rows.len()),
        method: method(&outcomes),
        reason: Some(reason(&rows, &folds, &outcomes)),
        warnings,
        ..Report::default()
    });
    Ok(Model::new(rows.domain, network, report, Truth { held_out: plotted, ..Truth::default() }))
}

/// The error, in the target's scaled units, that counts as 1.
fn unit(target: &Response, measure: Measure) -> f64 {
    if measure == Measure::L2 {
        target.unit.abs().recip()
    } else {
        rms(target.values.iter().copied())
    }
}

fn warn_about_inputs(rows: &Rows, are_named: bool, warnings: &mut Vec<String>) {
    for &(input, copy) in &rows.copies {
        let [original, copy] = [rows.inputs[input], copy].map(|input| rows.name(input));
        warnings.push(format!(
            "`{copy}` repeats `{original}` up to its units, so the model ignores it"
        ));
    }
    if diagnose::has_gaps(rows) {
        warnings.push(
            "the rows fill only part of the domain, and the error holds only near them".into(),
        );
    }
    if rows.len() < 3 * (rows.inputs.len() + 1) || rows.len() < MIN_VOUCHING_ROWS {
        warnings.push(format!("{} rows are too few for a sure model or error", rows.len()));
    } else if !are_named {
        warnings.extend(diagnose::dependent_inputs(rows).into_iter().map(|input| {
            format!(
                "`{}` follows from the columns before it, so it may be another output; if it is, \
                 name the inputs or make it a target",
                rows.name(input)
            )
        }));
    }
}

/// The held-out errors of one target.
struct Score {
    errors: Vec<f64>,
    /// Their indices, from the largest error down.
    order: Vec<usize>,
    rmse: f64,
    /// An upper confidence bound of `rmse`.
    bound: f64,
}

impl Score {
    fn new((outcome, target): (&Ensemble, &Response)) -> Self {
        let errors: Vec<f64> = outcome
            .held_out
            .iter()
            .map(|&(row, prediction)| prediction - target.values[row])
            .collect();
        let mut order: Vec<usize> = (0..errors.len()).collect();
        order.sort_by(|&a, &b| errors[b].abs().total_cmp(&errors[a].abs()));
        let (rmse, squares) =
            (rms(errors.iter().copied()), errors.iter().map(|error| error * error));
        let doubt = spread(&squares.collect::<Vec<_>>()) / (errors.len() as f64).sqrt();
        Self { bound: (rmse * rmse + CONFIDENCE * doubt).sqrt(), errors, order, rmse }
    }

    /// Pairs of a true value and its prediction.
    fn plotted(&self, outcome: &Ensemble, target: &Response) -> Vec<[f64; 2]> {
        let (worst, rest) = self.order.split_at(self.order.len().min(WORST_PLOTTED));
        let picked = worst.iter().chain(rest.iter().step_by(rest.len().div_ceil(PLOTTED).max(1)));
        let pair = |&index: &usize| {
            let (row, prediction) = outcome.held_out[index];
            [target.values[row], prediction].map(|y| (y * target.unit).clamp(f64::MIN, f64::MAX))
        };
        picked.map(pair).collect()
    }
}

/// Why the tolerance cannot be claimed, if it cannot.
fn shortfall(tol: f64, error: f64, bound: f64, held_out: usize, name: &str) -> Option<String> {
    if error > tol {
        Some(format!(
            "no model of `{name}` does better on held-out rows; more or cleaner rows may help"
        ))
    } else if bound > tol {
        Some(format!("the held-out rows leave room for an error of {} in `{name}`", shown(bound)))
    } else {
        let message = format!("it takes {MIN_VOUCHING_ROWS} rows to vouch for a tolerance");
        (held_out < MIN_VOUCHING_ROWS).then_some(message)
    }
}

/// The kinds in use, as in `sparse+grown`.
fn method(outcomes: &[Ensemble]) -> String {
    let mut names = Vec::new();
    for member in outcomes.iter().flat_map(|outcome| &outcome.members) {
        if !names.contains(&member.kind.name()) {
            names.push(member.kind.name());
        }
    }
    names.join("+")
}

fn reason(rows: &Rows, folds: &Folds, outcomes: &[Ensemble]) -> String {
    let of_target = |(target, outcome): (&Response, &Ensemble)| {
        let of_member = |Member { kind, changes, shape, weight }: &Member| {
            let mut change = Change::none(rows.domain.spans(), 0);
            change.outputs.push(changes.output);
            for (input, &changed) in rows.inputs.iter().zip(&changes.inputs) {
                change.inputs[input.place] = changed;
            }
            let changed = change.describe(rows.domain.names(), std::slice::from_ref(&target.name));
            let share = if *weight < 1.0 { format!("{weight} × ") } else { String::new() };
            let with = if changed.is_empty() { changed } else { format!(" with {changed}") };
            format!("{share}{}{with}", shape.describe(*kind))
        };
        let members: Vec<String> = outcome.members.iter().map(of_member).collect();
        format!("{} is {}", target.name, members.join(" + "))
    };
    let mut parts: Vec<String> = rows.targets.iter().zip(outcomes).map(of_target).collect();
    parts.extend(folds.grid.as_ref().map(|levels| {
        let levels: Vec<String> = levels.iter().map(usize::to_string).collect();
        format!("the rows lie on a grid of {}, so whole planes were held out", levels.join("×"))
    }));
    parts.join("; ")
}
