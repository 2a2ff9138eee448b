//! The words of a report: what the models are, and what is odd about the inputs.

use mulnet_runtime::base::text::excerpt;

use super::{
    diagnose,
    folds::Folds,
    rows::{Response, Rows},
    validation::{Ensemble, Member},
};
use crate::{chart::change::Change, problem::MIN_VOUCHING_ROWS, table::columns::varies};

pub(super) fn warn_about_targets(rows: &Rows, warnings: &mut Vec<String>) {
    let constant = rows.targets.iter().filter(|target| !varies(&target.values));
    warnings.extend(
        constant.map(|target| format!("the target `{}` never varies", excerpt(&target.name))),
    );
}

pub(super) fn warn_about_inputs(rows: &Rows, are_named: bool, warnings: &mut Vec<String>) {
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

/// The kinds in use, as in `sparse+grown`.
pub(super) fn method(outcomes: &[Ensemble]) -> String {
    let mut names = Vec::new();
    for member in outcomes.iter().flat_map(|outcome| &outcome.members) {
        if !names.contains(&member.kind.name()) {
            names.push(member.kind.name());
        }
    }
    names.join("+")
}

pub(super) fn reason(rows: &Rows, folds: &Folds, outcomes: &[Ensemble]) -> String {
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
