//! The points of one round: those that the processes of the outputs learn most from.

use mulnet_runtime::{
    base::{
        error::Result,
        float::largest,
        random::Random,
        samples::{Samples, column},
    },
    geometry::input::Input,
};

use crate::{
    chart::{
        basis::Basis,
        change::{InputChange, OutputChange},
    },
    numerics::statistics::moments,
    problem::Problem,
    regress::{
        Observations, by_columns,
        kernel::{Tuned, design, search},
    },
    source::Source,
};

/// Each choice takes the square of the candidates in time.
pub(super) const MAX_CHOSEN: usize = 400;
/// With more runs, choosing takes long and gains little.
const MAX_RUNS: usize = 3500;
/// The even candidates, which also stand for the domain, and the outer ones beside those that are chosen.
const CANDIDATES: usize = 512;
/// With fewer runs a tuning may be far off, so a process that knows nothing has a say too.
const SURE_RUNS: usize = 25;
/// More outputs are replaced by so many of their principal components.
const MAX_GUIDES: usize = 3;

/// The values that the processes follow, each no larger than 1.
fn guides(runs: &Samples, is_field: bool) -> Vec<Vec<f64>> {
    let (mut values, mut count) = (runs.values.clone(), runs.outputs);
    if count > MAX_GUIDES {
        for output in (0..count).filter(|_| !is_field) {
            let deviation = moments(column(&runs.values, output, count)).1.max(f64::MIN_POSITIVE);
            values.iter_mut().skip(output).step_by(count).for_each(|value| *value /= deviation);
        }
        let Some(basis) = Basis::new(&values, count).map(|basis| basis.truncated(MAX_GUIDES))
        else {
            return Vec::new();
        };
        (values, count) = (
            values.chunks(count).flat_map(|curve| basis.project(curve, |_, _| ())).collect(),
            basis.len(),
        );
    }
    let scaled = |index: usize| {
        let (own, peak) = (column(&values, index, count), largest(column(&values, index, count)));
        (moments(own.clone()).1 > f64::EPSILON * peak)
            .then(|| own.map(|value| value / peak).collect())
    };
    (0..count).filter_map(scaled).collect()
}

/// Up to `count` of the open points, which are `even` or `outer`.
pub(super) fn choose<'a>(
    problem: &Problem,
    source: &mut Source,
    (worked, failed): (&Samples, &[f64]),
    [even, outer]: [&[&'a Vec<f64>]; 2],
    count: usize,
) -> Result<Vec<&'a Vec<f64>>> {
    let (domain, count) = (&problem.chart.domain, count.min(MAX_CHOSEN));
    if worked.len() + failed.len() / worked.inputs > MAX_RUNS || even.is_empty() {
        return Ok(Vec::new());
    }
    // A run of the sequence is as even as its start.
    let random = &mut Random::new(problem.seed, worked.len() as u64);
    let mut some = |set: &[&'a Vec<f64>], count: usize| {
        let first = random.below(set.len().saturating_sub(count) + 1);
        set[first..set.len().min(first + count)].to_vec()
    };
    let even = some(even, CANDIDATES);
    let candidates = [even.clone(), some(outer, CANDIDATES + count)].concat();

    // The order in which the calls came must not matter.
    let mut order: Vec<usize> = (0..worked.len()).collect();
    order
        .sort_by(|&a, &b| worked.point(a).partial_cmp(worked.point(b)).expect("points are finite"));
    random.shuffle(&mut order);
    let mut runs = Samples::empty(worked.inputs, worked.outputs);
    order.into_iter().for_each(|index| runs.extend(worked.point(index), worked.values_at(index)));

    let mut changes = Vec::from([false, true].map(|are_logs| {
        let change = |(input, &span): (&Input, _)| {
            let is_log = matches!(input, Input::Log(..)) || are_logs && input.labels().is_empty();
            InputChange::log(span).filter(|_| is_log).unwrap_or(InputChange::plain(span))
        };
        Vec::from_iter(domain.inputs().iter().zip(domain.spans()).map(change))
    }));
    changes.dedup();
    let open = Vec::from_iter(candidates.iter().copied().flatten().copied());
    let [points, failed, open] =
        [&runs.points[..], failed, &open].map(|all| by_columns(all, runs.inputs));
    let (threads, mut doubts) = (source.threads, Vec::new());
    for values in guides(&runs, problem.is_field) {
        let outputs = OutputChange::possible(values.iter().copied());
        let rows = Observations::new(points.clone(), values);
        let tuned = search(&rows, (&changes, &outputs), threads, source.watch())?;
        doubts.extend(design::Doubt::new(tuned, (&rows, &failed), &open, even.len()));
    }
    if runs.len() < SURE_RUNS && !doubts.is_empty() {
        let rows = Observations::new(points, vec![0.0; runs.len()]);
        doubts.extend(design::Doubt::new(
            Tuned::rough(changes.swap_remove(0)),
            (&rows, &failed),
            &open,
            even.len(),
        ));
    }
    let count = if doubts.is_empty() { 0 } else { count };
    let chosen = design::choose(&mut doubts, candidates.len(), count, source.watch())?;
    Ok(chosen.into_iter().map(|index| candidates[index]).collect())
}
