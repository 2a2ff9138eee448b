//! The steps of a fit to a table.

use mulnet_runtime::{
    accuracy::tolerance::{Measure, Tolerance},
    base::{
        error::{Error, Result},
        float::rms,
        progress::Watch,
    },
    eval::Evaluator,
    model::{
        Model, Truth,
        report::{Evidence, Report, counted, updated},
    },
    network::Builder,
};

use super::{
    assemble::{self, Blend},
    band,
    candidate::{MAX_KERNEL_ROWS, Regressor},
    changes::{choose_among_copies, may_bend},
    choices::Choices,
    describe,
    field::Field,
    folds::Folds,
    levels::Gaps,
    options::{Origin, TableFitOptions},
    rows::{Response, Rows},
    shaping,
    validation::{CrossValidation, Ensemble},
    verdict::{self, Context, Predictions, Verdict},
};
use crate::{
    problem::{Allowances, Method, Stop, Trends},
    regress::Family,
    table::columns::Columns,
    verify::is_met,
};

/// Models stop growing at this share of the tolerance, or at this error relative to the values.
const AIM: f64 = 0.25;
const ROUNDING: f64 = 1e-15;
/// Laying a model out may add this share of its error, which does not show in the report.
const LAYOUT_SHARE: f64 = 1e-3;

/// With more rows, the other kinds follow a curve better than a spline.
const MAX_SPLINE_ROWS: usize = 100;
const KINDS: [Regressor; 6] = [
    Regressor::Grid,
    Regressor::Sparse,
    Regressor::Kernel,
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
    if fit.field && fit.tols.is_some() {
        return Err(Error::argument("the values of a `field` share one tolerance"));
    }
    tolerances(fit, targets)?;
    shaping::check(fit)?;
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
            "`{name}` picks its own points; a table takes kernel, sparse, ridge or grown"
        ))
    })
}

/// Units take most of the time, so a fit that `is_hurried` goes without.
fn kinds(rows: &Rows, folds: &Folds, is_hurried: bool) -> Vec<Regressor> {
    let applies = |kind: &Regressor| match kind {
        Regressor::Grid => folds.grid.is_some() && !rows.is_weighted(),
        Regressor::Sparse => true,
        Regressor::Kernel => may_bend(rows) && rows.len() <= MAX_KERNEL_ROWS,
        Regressor::Units(_) => may_bend(rows) && !is_hurried,
        Regressor::Spline => {
            rows.inputs.len() == 1 && rows.len() <= MAX_SPLINE_ROWS && !rows.is_weighted()
        }
    };
    KINDS.into_iter().filter(applies).collect()
}

pub fn run(mut fit: TableFitOptions, columns: Columns) -> Result<Model> {
    let watch = &mut Watch::new(fit.progress.take());
    let fixed = shaping::take_fixed_point(&mut fit)?;
    let model = fit_rows(&fit, columns, (&Origin::Table, false), watch)?.model;
    match fixed {
        Some(request) => request.finish(&model, watch),
        None => Ok(model),
    }
}

/// A model, with what a caller needs to go on from it.
pub(crate) struct Fitted {
    pub model: Model,
    /// The lines of the rows that were held out, each with the predictions of all outputs.
    pub held_out: Vec<(usize, Vec<f64>)>,
    /// The upper confidence bound of the worst error, as a share of its tolerance.
    pub excess: f64,
    /// Whether the goal, the precision or a limit of size kept the network from the model's accuracy.
    pub is_cramped: bool,
}

/// A model that stopped growing early may miss by the bound on its error, where a larger one would not.
pub(crate) fn fit_rows(
    fit: &TableFitOptions,
    columns: Columns,
    (origin, is_hurried): (&Origin, bool),
    watch: &mut Watch,
) -> Result<Fitted> {
    let may_retry = (fit.tol.is_some() || fit.tols.is_some())
        && matches!(origin, Origin::Table | Origin::Calls)
        && !is_hurried;
    let spare = may_retry.then(|| columns.clone());
    let first = fit_with_aim(fit, columns, (origin, is_hurried, AIM), watch)?;
    let report = first.model.report();
    let is_near = report.per_output.iter().all(|own| Some(own.error) <= report.tol_of(own));
    let Some(columns) = spare.filter(|_| is_near && first.excess > 1.0 && !first.is_cramped) else {
        return Ok(first);
    };
    watch.progress.fraction = 0.0;
    let second = fit_with_aim(fit, columns, (origin, is_hurried, 0.0), watch)?;
    Ok(if second.model.report().met == Some(true) { second } else { first })
}

/// Models stop growing at this `share` of the tolerance.
fn fit_with_aim(
    fit: &TableFitOptions,
    mut columns: Columns,
    (origin, is_hurried, share): (&Origin, bool, f64),
    watch: &mut Watch,
) -> Result<Fitted> {
    let TableFitOptions { seed, threads, .. } = *fit;
    let names: Vec<String> = columns.targets.iter().map(|target| target.name.clone()).collect();
    let (tolerance, tols) = tolerances(fit, &names)?;
    let (loosest, measure) =
        (tolerance.map(|tolerance| tolerance.tol), fit.measure.unwrap_or(Measure::Rms));
    let (mut warnings, are_named) = (std::mem::take(&mut columns.warnings), columns.are_named);
    let (choices, on) = Choices::expand(&mut columns, fit.on.clone(), &mut warnings)?;
    let mut rows = Rows::new(columns, on, &fit.missing, seed, &mut warnings)?;
    let (given, _) = choices.restore(&rows.domain, Builder::on(rows.domain.spans()).finish([0]))?;
    let trends = Trends::new(&given, &fit.increasing, &fit.decreasing)?;
    trends.signs(given.dimension(), &names)?;
    let mut field = fit.field.then(|| Field::new(&mut rows)).transpose()?;
    watch.progress.stage = "examining the inputs";
    choose_among_copies(&mut rows, watch)?;
    if field.is_none() {
        describe::warn_about_targets(&rows, &mut warnings);
    }
    if matches!(origin, Origin::Table) {
        describe::warn_about_inputs(&rows, are_named, &mut warnings);
    }
    let folds = Folds::new(&rows);
    let named = fit.method.map(named_kind).transpose()?;
    let kinds =
        named.map_or_else(|| kinds(&rows, &folds, is_hurried || fit.field), |kind| vec![kind]);

    // For each target that is learned, the error in its scaled units that counts as 1.
    let unit = |target: &Response| match (measure, &field) {
        (Measure::L2, _) => target.unit.abs().recip(),
        (_, Some(field)) => field.rms / target.unit.abs(),
        (_, None) => {
            rms(target.values.iter().zip(&rows.weights).map(|(value, weight)| value * weight))
        }
    };
    let units: Vec<f64> = rows.targets.iter().map(unit).collect();
    let tol_of = |target: usize| tols.get(target).copied().or(loosest);
    let mut ensembles: Vec<Ensemble> = Vec::new();
    for (index, target) in rows.targets.iter().enumerate() {
        let (values, mut aim) =
            (&target.values[..], share * tol_of(index).unwrap_or(0.0) * units[index]);
        if let Some(field) = &field {
            let Some(own) = field.aim_of_next(&rows, &ensembles, aim, origin.realism()) else {
                break;
            };
            aim = own;
        }
        let enough = aim.max(ROUNDING * rms(values.iter().copied())).powi(2);
        let (folds, kinds) = (&folds.all[..], &kinds[..]);
        let is_designed = matches!(origin, Origin::Calls);
        let validation = CrossValidation {
            rows: &rows,
            values,
            folds,
            kinds,
            enough,
            is_designed,
            seed,
            threads,
        };
        let targets_left =
            if field.is_some() { Field::USUAL_COMPONENTS } else { rows.targets.len() - index };
        ensembles
            .push(validation.run(watch, (1.0 - watch.progress.fraction) / targets_left as f64)?);
    }
    field.iter_mut().for_each(|field| field.keep_useful(&mut rows, &mut ensembles));

    let blends: Vec<Blend> = (ensembles.iter().zip(&rows.targets))
        .map(|(own, target)| Blend {
            members: &own.members,
            slack: LAYOUT_SHARE * own.error(&rows, target),
        })
        .collect();
    let (network, cuts) = assemble::network(&rows, &blends);
    network.validate().map_err(|_| Error::argument("the values are too large; rescale them"))?;
    let evaluator = Evaluator::new(network.clone(), rows.domain.spans());
    let is_straight =
        may_bend(&rows) || !matches!(named, Some(Regressor::Units(_) | Regressor::Kernel));
    let gaps = Gaps::new(&rows, &choices.are_whole(), &evaluator, is_straight, &mut warnings);
    let context = Context {
        rows: &rows,
        folds: &folds,
        choices: &choices,
        origin,
        is_field: fit.field,
        gaps: &gaps,
        evaluator: &evaluator,
    };
    let learned = Predictions::of_targets(&context, &ensembles, threads);
    let of_field = field.as_ref().map(|field| field.predictions(&context, &learned));
    let outputs = of_field.as_deref().unwrap_or(&learned);

    let mut verdicts: Vec<Verdict> = Vec::new();
    for (index, (own, ensemble)) in learned.iter().zip(&ensembles).enumerate() {
        // Further components would only repeat what the first says of the table.
        let warnings = if field.is_none() || index == 0 { &mut warnings } else { &mut Vec::new() };
        let limits = (units[index], tol_of(index), cuts[index]);
        verdicts.push(Verdict::new(&context, (index, own, ensemble), limits, warnings));
    }
    if field.is_some() {
        verdicts = vec![Verdict::of_a_field(&context, outputs, verdicts, measure)];
    }

    watch.progress.stage = "shaping";
    let (domain, network) = choices.restore(&rows.domain, network)?;
    let has_kernel = ensembles
        .iter()
        .flat_map(|own| &own.members)
        .any(|member| member.kind == Regressor::Kernel);
    let task = shaping::Task {
        fit,
        domain: &domain,
        basis: field.as_ref().map(|field| &field.basis),
        has_kernel,
        inputs: rows.inputs.len(),
        realism: origin.realism(),
        trends: &trends,
        names: &names,
    };
    let shaped = task.shape(network, &context, &mut verdicts, watch)?;
    let band = band::new(&context, &ensembles, (&learned, of_field.as_deref()), &verdicts)?;

    let mut stops: Vec<Stop> = verdicts.iter().flat_map(Verdict::stops).collect();
    stops.extend(loosest.and(gaps.unknown.clone()).map(Stop::Gaps));
    if let Some(stop) = shaped.stop.clone().filter(|stop| !stops.is_empty() || stop.is_unfinished())
    {
        stops.insert(0, stop);
    }
    let (mut per_output, sizes) = verdict::reports(&context, outputs, &verdicts, (&tols, loosest));
    trends.describe(&domain, &mut per_output);
    let models = match field {
        Some(_) => format!("{} with a model each", counted(ensembles.len(), "component")),
        None => describe::reason(&rows, &folds, &ensembles),
    };
    let met = tolerance.map(|tolerance| is_met(&mut per_output, tolerance, &sizes, &stops));
    if let Some(stop) = shaped.stop.as_ref().filter(|_| met.is_none()) {
        warnings.push(format!("the network is less accurate than the rows allow: {stop}"));
    }
    let report = updated!(Report {
        met,
        tol: loosest,
        measure,
        precision: fit.precision,
        field: fit.field,
        per_output,
        limit: stops.first().filter(|_| met == Some(false)).map(Stop::to_string),
        evidence: Evidence::CrossValidated,
        calls: Some(rows.len()),
        method: describe::method(&ensembles),
        reason: Some(
            shaped
                .reason
                .map_or(models.clone(), |layout| format!("{models}; laid out as {layout}"))
        ),
        warnings,
        ..Report::default()
    });
    let plotted = verdict::plotted(outputs, &verdicts, fit.field);
    let truth = Truth { held_out: plotted, band: Some(band), ..Truth::default() };
    let predicted = |(index, &(row, _)): (usize, &(usize, f64))| {
        (
            rows.lines[row],
            outputs.iter().map(|own| own.held_out[index].1 * own.target.unit).collect(),
        )
    };
    Ok(Fitted {
        model: Model::new(domain, shaped.network, report, truth),
        held_out: outputs[0].held_out.iter().enumerate().map(predicted).collect(),
        excess: verdicts.iter().map(Verdict::excess).fold(0.0, f64::max),
        is_cramped: shaped.stop.is_some(),
    })
}
