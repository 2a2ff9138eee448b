//! The steps of a fit to a table, and its report.

use mulnet_runtime::{
    accuracy::tolerance::{Measure, Size, Tolerance, in_units},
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
        report::{Evidence, OutputReport, Report, updated},
    },
};

use super::{
    TableFitOptions,
    assemble::{self, Blend},
    candidate::Regressor,
    changes::{choose_among_copies, may_bend},
    choices::Choices,
    diagnose::{self, Residuals, spread},
    folds::Folds,
    levels::Gaps,
    rows::{Response, Rows},
    validation::{CrossValidation, Ensemble, Member},
};
use crate::{
    chart::change::Change,
    problem::{Allowances, MIN_VOUCHING_ROWS, Method, Stop},
    regress::Family,
    table::columns::Columns,
    verify::{HeldOut, is_met},
};

/// Models stop growing at this share of the tolerance, or at this error relative to the values.
const AIM: f64 = 0.25;
const ROUNDING: f64 = 1e-15;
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
pub fn check(fit: &TableFitOptions, targets: &[String]) -> Result<()> {
    let measure = fit.measure.unwrap_or(Measure::Rms);
    if !measure.is_mean() {
        return Err(Error::argument(format!(
            "held-out rows cannot vouch for the largest error, which `{measure}` measures; \
             a table has the measures rms and l2"
        )));
    }
    tolerances(fit, targets)?;
    fit.method.map(named_kind).transpose().map(drop)
}

/// The loosest tolerance if there is one, and those of the `targets` if each has its own.
fn tolerances(fit: &TableFitOptions, targets: &[String]) -> Result<(Option<Tolerance>, Vec<f64>)> {
    let tols = fit.tols.as_ref().map_or(Ok(Vec::new()), |tols| tols.in_order(targets))?;
    let Some(tol) = tols.first().copied().or(fit.tol) else { return Ok((None, tols)) };
    let (loosest, _) =
        Allowances::new(tol, tols.clone(), None, fit.measure.unwrap_or(Measure::Rms))?;
    Ok((Some(loosest), tols))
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
    let TableFitOptions { seed, threads, .. } = fit;
    let names: Vec<String> = columns.targets.iter().map(|target| target.name.clone()).collect();
    let (tolerance, tols) = tolerances(&fit, &names)?;
    let loosest = tolerance.map(|tolerance| tolerance.tol);
    let tol_of = |target: usize| tols.get(target).copied().or(loosest);
    let (measure, mut watch) = (fit.measure.unwrap_or(Measure::Rms), Watch::new(fit.progress));
    let (mut warnings, are_named) = (std::mem::take(&mut columns.warnings), columns.are_named);
    let (choices, on) = Choices::expand(&mut columns, fit.on, &mut warnings)?;
    let mut rows = Rows::new(columns, on, &fit.missing, seed, &mut warnings)?;
    watch.progress.stage = "examining the inputs";
    choose_among_copies(&mut rows, &mut watch)?;
    warn_about_inputs(&rows, are_named, &mut warnings);
    let folds = Folds::new(&rows);
    let named = fit.method.map(named_kind).transpose()?;
    let kinds = named.map_or_else(|| kinds(&rows, &folds), |kind| vec![kind]);

    let mut outcomes = Vec::new();
    for (index, target) in rows.targets.iter().enumerate() {
        let (values, aim) =
            (&target.values[..], AIM * tol_of(index).unwrap_or(0.0) * unit(target, measure));
        let enough = aim.max(ROUNDING * rms(values.iter().copied())).powi(2);
        let (folds, kinds) = (&folds.all[..], &kinds[..]);
        let validation =
            CrossValidation { rows: &rows, values, folds, kinds, enough, seed, threads };
        outcomes.push(validation.run(&mut watch, 1.0 / rows.targets.len() as f64)?);
    }
    let mut scores: Vec<HeldOut> =
        outcomes.iter().zip(&rows.targets).map(held_out_errors).collect();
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
    let gaps = Gaps::new(&rows, &choices.are_whole(), &evaluator, is_straight, &mut warnings);

    let (mut per_output, mut sizes, mut stops, mut plotted) = (vec![], vec![], vec![], vec![]);
    for (index, (target, score)) in rows.targets.iter().zip(&mut scores).enumerate() {
        let (values, name, tol) = (&target.values, excerpt(&target.name), tol_of(index));
        let fitted = column(&fitted, index, rows.targets.len()).zip(values);
        let residuals: Vec<f64> = fitted.map(|(fit, value)| fit / target.unit - value).collect();
        score.raise_to(&residuals);
        let rmse = score.rmse;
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
        let between = gaps.doubt(&rows, index, score.bound, unit, &mut warnings);
        stops.extend(tol.and_then(|tol| score.stop(tol, unit, name.clone(), between)));
        // Where the rows fill only part of the domain, nothing is claimed of the rest.
        if let Some(tol) = tol.filter(|_| cuts[index] && !diagnose::has_gaps(&rows)) {
            let error = in_units(assemble::error_of_cut(&rows, index, &evaluator), unit);
            stops.extend((error > tol).then_some(Stop::CutOff(name, error)));
        }
        let size = target.unit.abs();
        sizes.push(Size {
            rms: unit * size,
            weight: tol.zip(loosest).map_or(1.0, |(own, loosest)| own / loosest),
            ..Size::default()
        });
        plotted.push(plotted_pairs(score, &outcomes[index], target));
        per_output.push(updated!(OutputReport {
            name: target.name.clone(),
            error: in_units(rmse, unit),
            tol: tols.get(index).copied(),
            max_abs_error: score.errors[score.order[0]].abs() * size,
            rmse: rmse * size,
            r2: r2(rmse),
            worst_point: choices.point(&rows.point(held_out[score.order[0]].0)),
            linear_rmse: Some(linear * size),
            linear_r2: r2(linear),
            outliers: Some(outliers),
            ..OutputReport::default()
        }));
    }
    stops.extend(loosest.and(gaps.unknown).map(Stop::Gaps));
    let report = updated!(Report {
        met: tolerance.map(|tolerance| is_met(&mut per_output, tolerance, &sizes, &stops)),
        tol: loosest,
        measure,
        per_output,
        limit: stops.first().map(Stop::to_string),
        evidence: Evidence::CrossValidated,
        calls: Some(rows.len()),
        method: method(&outcomes),
        reason: Some(reason(&rows, &folds, &outcomes)),
        warnings,
        ..Report::default()
    });
    let (domain, network) = choices.restore(&rows.domain, network)?;
    Ok(Model::new(domain, network, report, Truth { held_out: plotted, ..Truth::default() }))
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

fn held_out_errors((outcome, target): (&Ensemble, &Response)) -> HeldOut {
    let errors = outcome.held_out.iter().map(|&(row, prediction)| prediction - target.values[row]);
    HeldOut::new(errors.collect())
}

/// Pairs of a true value and its prediction.
fn plotted_pairs(score: &HeldOut, outcome: &Ensemble, target: &Response) -> Vec<[f64; 2]> {
    let (worst, rest) = score.order.split_at(score.order.len().min(WORST_PLOTTED));
    let picked = worst.iter().chain(rest.iter().step_by(rest.len().div_ceil(PLOTTED).max(1)));
    let pair = |&index: &usize| {
        let (row, prediction) = outcome.held_out[index];
        [target.values[row], prediction].map(|y| (y * target.unit).clamp(f64::MIN, f64::MAX))
    };
    picked.map(pair).collect()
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
