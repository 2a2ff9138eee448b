//! The runs that a user already has, and whether they and the budget are enough.

use std::path::Path;

use mulnet_runtime::{
    base::{
        error::{Error, Result},
        samples::Samples,
        text::excerpt,
    },
    geometry::domain::Domain,
    model::report::{counted, default_output_names},
};

use crate::{
    problem::{Course, FunctionKind, Options, Problem, Start, least_runs},
    table::{
        TableOptions,
        columns::{Columns, Wanted},
        find_columns,
    },
};

/// Those inside the domain, failed ones too.
pub(super) struct Given {
    pub runs: Samples,
    pub warnings: Vec<String>,
}

/// The runs tell `problem` its number of outputs.
pub(super) fn read(
    options: &Options,
    problem: &mut Problem,
    function: FunctionKind,
) -> Result<Given> {
    let (domain, mut warnings) = (&options.domain, Vec::new());
    let mut runs = Samples::empty(domain.dimension(), 0);
    if let Some(start) = &options.start {
        let of_formula =
            if let FunctionKind::Formula { outputs, .. } = function { Some(outputs) } else { None };
        let names = problem.outputs.clone().or(of_formula.map(default_output_names));
        let all = match start {
            Start::File(path) => from_file(path, domain, names.as_deref(), &mut warnings)?,
            Start::Runs { points, values } => {
                from_memory(points, values, domain, names.as_deref())?
            }
        };
        problem.outputs = Some(names.unwrap_or_else(|| default_output_names(all.outputs)));
        runs.outputs = all.outputs;
        for index in (0..all.len()).filter(|&index| domain.contains(all.point(index))) {
            runs.extend(all.point(index), all.values_at(index));
        }
        if runs.len() < all.len() {
            warnings.push(format!(
                "left out {} outside the domain",
                counted(all.len() - runs.len(), "starting run")
            ));
        }
    }
    let worked = runs
        .values
        .chunks(runs.outputs.max(1))
        .filter(|run| run.iter().all(|y| y.is_finite()))
        .count();
    if worked < runs.len() {
        warnings.push(format!(
            "left out {} without values",
            counted(runs.len() - worked, "starting run")
        ));
    }
    // A point of a noisy function takes two runs.
    let least = least_runs(domain) * if problem.course == Course::Replicates { 2 } else { 1 };
    if problem.course != Course::Tolerance && problem.budget.calls + worked < least {
        let (option, calls) = (
            options.budget.map_or("max-calls", |_| "a budget"),
            counted(problem.budget.calls, "call"),
        );
        let given =
            options.start.as_ref().map_or(String::new(), |_| format!(", and `start` has {worked}"));
        let inputs = counted(domain.dimension(), "input");
        return Err(Error::argument(format!(
            "{option} of {calls} is too small: a model of {inputs} takes at least {least} runs{given}"
        )));
    }
    Ok(Given { runs, warnings })
}

fn from_memory(
    points: &[f64],
    values: &[f64],
    domain: &Domain,
    names: Option<&[String]>,
) -> Result<Samples> {
    let (inputs, rows) = (domain.dimension(), points.len() / domain.dimension());
    let outputs = names.map_or(values.len() / rows.max(1), <[_]>::len);
    if outputs == 0 || points.len() != rows * inputs || values.len() != rows * outputs {
        let each = names.map_or("some outputs".into(), |names| counted(names.len(), "output"));
        return Err(Error::argument(format!(
            "`start` has {} and {}, which are not whole runs of {} and {each}",
            counted(points.len(), "coordinate"),
            counted(values.len(), "value"),
            counted(inputs, "input")
        )));
    }
    Ok(Samples { inputs, outputs, points: points.into(), values: values.into() })
}

fn from_file(
    path: &Path,
    domain: &Domain,
    names: Option<&[String]>,
    warnings: &mut Vec<String>,
) -> Result<Samples> {
    let mut table = TableOptions::default().open(path)?;
    table.prefer_heading_with(domain.names());
    let header = table.header().unwrap_or_default();
    // The ids of a journal and the index that pandas writes say nothing about a run.
    let own: Vec<String> = header
        .iter()
        .filter(|name| domain.names().contains(name) || !["id", ""].contains(&&name[..]))
        .cloned()
        .collect();
    let names = names.map_or_else(
        || default_output_names(own.len().saturating_sub(domain.dimension()).max(1)),
        Vec::from,
    );
    let wanted = [domain.names(), &names].concat();
    // Another column may be an input that these runs varied and this fit does not.
    if own.len() != wanted.len() || find_columns(&own, &wanted).is_err() {
        return Err(Error::argument(format!(
            "the starting runs in {} have the columns `{}`, but this fit has `{}`; `outputs` names the last of those",
            path.display(),
            excerpt(&own.join(",")),
            excerpt(&wanted.join(","))
        )));
    }
    let mut columns =
        Columns::read(path, &TableOptions::default(), &Wanted::new(Some(domain), None, &names)?)?;
    warnings.append(&mut columns.warnings);
    let [points, values] = [&columns.inputs, &columns.targets].map(|set| {
        (0..columns.lines.len())
            .flat_map(|row| set.iter().map(move |column| column.cells[row]))
            .collect()
    });
    Ok(Samples { inputs: domain.dimension(), outputs: names.len(), points, values })
}
