//! The error between the levels of an input whose values repeat from row to row.
//!
//! Held-out rows lie on the levels, so they vouch for the model only there. Along lines through some
//! rows, each inner level is therefore predicted from its neighbours, and so is the model halfway
//! between levels. Where both work, the levels resolve the target and the model does not swing.

use mulnet_runtime::{
    accuracy::tolerance::in_units,
    base::{
        float::{largest, rms},
        text::excerpt,
    },
    eval::Evaluator,
    model::report::shown,
};

use super::rows::{Response, Rows};
use crate::{
    chart::change::{InputChange, OutputChange},
    regress::{lagrange, levels},
};

/// Three levels cannot tell x³ from x.
const MIN_LEVELS: usize = 4;
/// More levels are as good as scattered values.
const MAX_LEVELS: usize = 100;
/// Values that crowd within this share of their range are readings of one setting.
const SETTING_WIDTH: f64 = 0.02;
const MIN_READINGS: usize = 3;
const LINES: usize = 48;
/// Through more evenly spaced neighbours, a polynomial amplifies rounding too much.
const MAX_NEIGHBOURS: usize = 16;
/// The error between levels earns a warning at this multiple of the held-out error, unless it is
/// below this share of the values.
const NOTABLE: f64 = 3.0;
const NEGLIGIBLE: f64 = 1e-9;

pub(super) struct Gaps {
    /// Why no tolerance can be claimed, if an input has too few levels to judge.
    pub unknown: Option<String>,
    /// The name of each input that was judged, and the error of each target between its levels.
    judged: Vec<(String, Vec<f64>)>,
}

impl Gaps {
    /// `are_whole` goes by the inputs of the domain. `is_straight` if the model is linear in the inputs of two levels.
    pub fn new(
        rows: &Rows,
        are_whole: &[bool],
        evaluator: &Evaluator,
        is_straight: bool,
        warnings: &mut Vec<String>,
    ) -> Self {
        let (mut two, mut few, mut judged) = (Vec::new(), Vec::new(), Vec::new());
        for input in rows.as_given() {
            let name = rows.name(rows.inputs[input]);
            match of_input(rows, input) {
                None => {}
                // Nothing lies between them.
                Some(levels)
                    if are_whole[rows.inputs[input].place]
                        && levels.windows(2).all(|pair| pair[1] - pair[0] == 1.0) => {}
                Some(_) if rows.inputs[input].has_two_levels && is_straight => two.push(name),
                Some(levels) if levels.len() < MIN_LEVELS => few.push(name),
                Some(levels) => {
                    judged.push((name, errors_between(rows, input, &levels, evaluator)))
                }
            }
        }
        let mut unknown = None;
        let kinds =
            [(few, "few distinct", ""), (two, "only two", ", so the model is linear in each")];
        for (names, count, note) in kinds.into_iter().filter(|kind| !kind.0.is_empty()) {
            let names = names.join("`, `");
            warnings.push(format!(
                "the rows have {count} values of `{names}`{note}, and the error between those is unknown"
            ));
            unknown =
                Some(format!("held-out rows say nothing between the few values of `{names}`"));
        }
        Self { unknown, judged }
    }

    /// How far the error of a target may exceed its held-out `bound`, in multiples of `unit`, and that
    /// in words. It warns if that is much more.
    pub fn doubt(
        &self,
        rows: &Rows,
        target: usize,
        bound: f64,
        unit: f64,
        warnings: &mut Vec<String>,
    ) -> Option<(f64, String)> {
        let Response { name, values, .. } = &rows.targets[target];
        let errors = || self.judged.iter().map(|judged| judged.1[target]);
        let (worst, total) =
            (errors().reduce(f64::max)?, in_units(errors().fold(bound, f64::hypot), unit));
        let notable = self.judged.iter().filter(|judged| NOTABLE * judged.1[target] >= worst);
        let words = format!(
            "the rows have few distinct values of `{}`, and between those the error in `{}` may be {}",
            notable.map(|judged| &judged.0[..]).collect::<Vec<_>>().join("`, `"),
            excerpt(name),
            shown(total)
        );
        if worst > (NOTABLE * bound).max(NEGLIGIBLE * rms(values.iter().copied())) {
            warnings.push(words.clone());
        }
        Some((total, words))
    }
}

/// The levels of an input, if the rows repeat them.
fn of_input(rows: &Rows, input: usize) -> Option<Vec<f64>> {
    let mut cells = rows.cells(input);
    let exact = levels(&cells);
    if exact.len() <= MAX_LEVELS && 2 * exact.len() <= rows.site_count() {
        return Some(exact);
    }
    cells.sort_unstable_by(f64::total_cmp);
    let near = SETTING_WIDTH * rows.inputs[input].range.width();
    let settings: Vec<&[f64]> = cells.chunk_by(|a, b| b - a <= near).collect();
    let is_tight =
        |cells: &&[f64]| cells.len() >= MIN_READINGS && cells[cells.len() - 1] - cells[0] <= near;
    let middles = settings.iter().map(|cells| cells[cells.len() / 2]);
    (rows.inputs.len() > 1 && settings.iter().all(is_tight)).then(|| middles.collect())
}

/// For each target, in its scaled units, how large the RMS error between `levels` may be.
fn errors_between(rows: &Rows, input: usize, levels: &[f64], evaluator: &Evaluator) -> Vec<f64> {
    let input = rows.inputs[input];
    // The levels have the even places.
    let stops: Vec<f64> =
        (0..2 * levels.len() - 1).map(|k| levels[k / 2].midpoint(levels[k.div_ceil(2)])).collect();
    let mut points = Vec::new();
    for mut point in (0..rows.len().min(LINES)).map(|row| rows.point(row)) {
        for stop in &stops {
            point[input.place] = input.sign * stop;
            points.extend_from_slice(&point);
        }
    }
    let values = evaluator.values(&points, 1);
    let changes = [Some(InputChange::plain(input.range)), InputChange::log(input.range)];
    let axes = changes.iter().flatten().map(|change| stops.iter().map(|&x| change.apply(x)));
    // With every other level as a neighbour, symmetric levels would predict any odd or even function.
    let counts = 2..=MAX_NEIGHBOURS.min(levels.len() - 2);
    let rules: Vec<Vec<Stencil>> = (axes.map(Vec::from_iter))
        .flat_map(|axis| counts.clone().map(move |count| rules(&axis, count)))
        .collect();
    let of_target = |(index, target): (usize, &Response)| {
        let values = values.iter().skip(index).step_by(rows.targets.len());
        let values: Vec<f64> = values.map(|value| value / target.unit).collect();
        let outputs = OutputChange::possible(values.iter().copied());
        let errors = outputs.into_iter().flat_map(|output| {
            let changed: Vec<f64> = values.iter().map(|&value| output.apply(value)).collect();
            let (values, length) = (&values, stops.len());
            // The worst stop counts, since a trouble at an end shows only faintly at the next level.
            rules.iter().map(move |rules| {
                largest(rules.iter().map(|(stop, weights)| {
                    rms(changed.chunks(length).zip(values.chunks(length)).map(|(changed, line)| {
                        let sum = weights.iter().map(|&(k, weight)| weight * changed[k]).sum();
                        output.invert(sum) - line[*stop]
                    }))
                }))
            })
        });
        errors.fold(f64::INFINITY, f64::min)
    };
    rows.targets.iter().enumerate().map(of_target).collect()
}

/// A stop, and the weights of the stops that predict it.
type Stencil = (usize, Vec<(usize, f64)>);

/// Predicts each inner stop of `axis` from the `count` nearest other levels.
fn rules(axis: &[f64], count: usize) -> Vec<Stencil> {
    let rule = |stop: usize| {
        let mut near: Vec<usize> = (0..axis.len()).step_by(2).filter(|&k| k != stop).collect();
        near.sort_by_key(|k| k.abs_diff(stop));
        near.truncate(count);
        let nodes: Vec<f64> = near.iter().map(|&k| axis[k]).collect();
        (stop, near.into_iter().zip(lagrange(&nodes, axis[stop])).collect())
    };
    (1..axis.len() - 1).map(rule).collect()
}
