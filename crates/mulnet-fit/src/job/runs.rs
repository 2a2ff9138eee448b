//! The model of a function's scattered runs.

use mulnet_runtime::{
    accuracy::tolerance::Measure,
    base::{
        error::{Error, Result},
        samples::{Samples, column},
    },
    model::{Model, Truth, report::BorderReport},
    network::Regions,
};

use crate::{
    fit::to_tolerance,
    problem::{FunctionKind, Options, Problem, Stop, Tolerances, least_runs},
    source::{Function, Source},
    table::columns::{Column, Columns},
    table_fit::{Fitted, Origin, TableFitOptions, fit_rows},
};

/// The runs that gave values, and the points of the others.
pub(super) fn part(runs: &Samples) -> (Samples, Vec<f64>) {
    let (mut worked, mut failed) = (Samples::empty(runs.inputs, runs.outputs), Vec::new());
    for (point, values) in (0..runs.len()).map(|index| (runs.point(index), runs.values_at(index))) {
        match !values.is_empty() && values.iter().all(|value| value.is_finite()) {
            true => worked.extend(point, values),
            false => failed.extend_from_slice(point),
        }
    }
    (worked, failed)
}

/// The options of a table that stand for those of a function. They have no tolerance.
pub(super) fn table_options<'a>(options: &Options) -> TableFitOptions<'a> {
    let Options {
        method,
        field,
        goal,
        smooth,
        precision,
        max_levels,
        max_bytes,
        processor,
        seed,
        threads,
        ..
    } = *options;
    let (on, increasing, decreasing) =
        (Some(options.domain.clone()), options.increasing.clone(), options.decreasing.clone());
    TableFitOptions {
        on,
        increasing,
        decreasing,
        method,
        field,
        goal,
        smooth,
        precision,
        max_levels,
        max_bytes,
        processor,
        seed,
        threads,
        ..TableFitOptions::default()
    }
}

/// The same with the tolerance, if one was given.
pub(super) fn judged_options<'a>(
    options: &Options,
    problem: &Problem,
    source: &Source,
) -> Result<TableFitOptions<'a>> {
    let measure = problem.tolerance.measure;
    if source.is_complex() && measure == Measure::L2 && options.has_tolerance() {
        return Err(Error::argument(
            "with a budget or noise, a tolerance on complex values needs the measure `rms`",
        ));
    }
    let parts = 1 + usize::from(source.is_complex());
    let names = problem.outputs.as_deref().unwrap_or_default();
    let tols = options.tols.as_ref().map(|tols| tols.in_order(names)).transpose()?;
    let tols = tols.map(|tols| {
        Tolerances::InOrder(tols.into_iter().flat_map(|tol| vec![tol; parts]).collect())
    });
    Ok(TableFitOptions { tol: options.tol, tols, measure: Some(measure), ..table_options(options) })
}

/// Fits `runs`, which all have values. The line of each is its index.
pub(super) fn fit(
    options: &TableFitOptions,
    problem: &Problem,
    source: &mut Source,
    runs: &Samples,
    how: (&Origin, bool),
) -> Result<Fitted> {
    let domain = &problem.chart.domain;
    if runs.len() < least_runs(domain) {
        return Err(source.too_many_failures(runs.len(), least_runs(domain)));
    }
    let input = |(index, name): (usize, &String)| Column {
        name: name.clone(),
        cells: column(&runs.points, index, runs.inputs).collect(),
        labels: domain.inputs()[index].labels().into(),
    };
    let target = |(index, name)| Column {
        name,
        cells: column(&runs.values, index, runs.outputs).collect(),
        labels: Vec::new(),
    };
    let columns = Columns {
        inputs: domain.names().iter().enumerate().map(input).collect(),
        targets: problem
            .output_names(runs.outputs, source.is_complex())
            .into_iter()
            .enumerate()
            .map(target)
            .collect(),
        weights: None,
        are_named: true,
        lines: (0..runs.len()).collect(),
        warnings: Vec::new(),
    };
    fit_rows(options, columns, how, source.watch())
}

/// From the model of the table of runs to that of the function.
pub(super) fn finish(
    model: Model,
    problem: &Problem,
    source: &mut Source,
    formula: Option<&str>,
) -> Result<Model> {
    let (mut report, mut regions) = (model.report.clone(), model.regions().clone());
    if !source.constraints.is_empty() {
        (regions, report.borders) = confined(&model, source)?;
    }
    (report.calls, report.checks) = (Some(source.calls().min(problem.budget.calls)), Some(0));
    report.warnings.splice(0..0, source.warnings());
    report.complex = source.is_complex();
    let truth = Truth { formula: formula.map(Into::into), ..model.truth().clone() };
    let model = Model::new(model.domain().clone(), regions, report, truth);
    match problem.max_bytes {
        Some(most) if model.nbytes() > most && model.report.met != Some(false) => {
            Err(Error::argument(Stop::TooLarge(most).to_string()))
        }
        _ => Ok(model),
    }
}

/// The network of `model` behind the forks of the constraints, which a fit of a constant finds.
fn confined(model: &Model, source: &mut Source) -> Result<(Regions, Vec<BorderReport>)> {
    let problem = Problem::new(&Options::new(model.domain().clone()), FunctionKind::Batches)?;
    let constant = Function::Batches(Box::new(|batch| {
        let count = batch.rows().len();
        batch.set_range(0..count, &vec![1.0; count])
    }));
    let mut constraints = std::mem::take(&mut source.constraints);
    let mut own = Source::of(&problem, constant, source.watch().nested());
    own.constraints = constraints.lent();
    let outcome = to_tolerance(&problem, &mut own, None);
    drop(own);
    source.constraints = constraints;
    let outcome = outcome?;
    if let Some(stop) = outcome.unfinished() {
        return Err(Error::argument(format!("the domain could not be laid out: {stop}")));
    }
    Ok((outcome.regions.derived(&|_| Ok(model.network().clone()))?, outcome.borders))
}
