//! Learning a function of few inputs on nested Chebyshev grids.
//!
//! Each cell grows its grid along the axes whose coefficients have not yet fallen far enough, which
//! reuses all its samples, or is halved where they fall too slowly. All cells take their step in
//! the same round, so that the function gets large batches.

mod cell;
mod underflow;

use mulnet_runtime::{
    accuracy::tolerance::{Measure, Role, Size, in_units},
    base::{
        error::Result,
        float::{largest, rms},
        samples::{Sample, Samples},
    },
    geometry::{
        partition::{Cut, Partition},
        region::{self, Span, grid_points},
    },
};

use self::cell::{Cell, Draft, Refinement};
use super::{
    learner::{Learned, Learner},
    noise, pole,
};
use crate::{
    chart::{Axis, Warp},
    problem::{Budgeted, Method, Stop, stop_of},
    reference::{Cells, Leaf, Reference},
    source::Source,
    verify::{Judge, wary_share},
};

/// The first grid along each axis, by the number of inputs.
pub(super) const FIRST_NODES: [usize; 3] = [17, 7, 7];
/// Up to so many whole numbers each get cells of their own, as labels do. Polynomials through so few would
/// gain nothing.
const FEW_WHOLES: usize = 8;
/// An infinite range starts in parts, at these distances in its logarithm from where its features begin.
/// One grid would have all its nodes but the first where the function has long been constant.
const FIRST_BORDERS: [f64; 2] = [6.0, 40.0];
/// A cell on a face that is still to be halved at this share of the range hints at a singular end.
const THIN_LAYER: f64 = 0.05;
/// The first grid of a part of a cell, along each axis.
const PART_NODES: usize = 9;
/// The same where a kink is likely, whose error falls faster by halving than by degree.
const ROUGH_PART_NODES: usize = 7;
/// So many cells that are rough along several axes hint at a curved border. Each false alarm makes it four
/// times as many, which keeps the search a small share of the calls.
const ROUGH_CELLS: usize = 3;
/// A cell whose grid is still growing counts once for so many nodes.
const NODES_PER_ROUGH_CELL: f64 = 1400.0;
const CALLS_PER_ROUGH_CELL: f64 = 200.0;
/// The work allowed for each call of the budget, in multiply-adds. Ordinary fits need a tenth of it.
const WORK_PER_CALL: f64 = 3000.0;
/// The work of looking at a cell again in a later round.
const WORK_PER_VISIT: f64 = 300.0;
/// Keeps the allowed error of a cell of no volume finite.
const MAX_SLACK: f64 = 1e100;
/// A network may add this share of an error that the reference has anyway.
const ADDS_LITTLE: f64 = 0.25;
/// The share of the reference's error that goes to dropping its last terms.
const NEGLIGIBLE: f64 = 0.125;

enum Branch {
    Cell(Box<Cell>),
    Fork(Cut, [usize; 2]),
}

/// What a cell is to be replaced by.
enum Replacement {
    Draft(Box<Draft>),
    Fork(Cut, Box<[Replacement; 2]>),
}

pub(super) struct Grids {
    bounds: Vec<Span>,
    /// The root comes first.
    nodes: Vec<Branch>,
    /// The share of the tolerance that the reference of a smooth function may use up.
    share: f64,
    work_left: f64,
    hunted_depth: Option<usize>,
    /// Whether to give way if the cells close in on a face, so that a chart is looked for there.
    awaits_a_chart: bool,
    /// Why it stopped before it was done.
    stop: Option<Stop>,
}

impl Grids {
    /// Samples the first grid.
    pub fn new(source: &mut Source, share: f64, awaits_a_chart: bool) -> Budgeted<Self> {
        let bounds = source.domain().spans().to_vec();
        let borders: Vec<Vec<f64>> = source.chart().axes.iter().map(first_borders).collect();
        let along = |axis: usize, size: usize| match source.chart().axes[axis].input.is_whole()
            && !borders[axis].is_empty()
        {
            true => borders[axis].len() + 1,
            false => (borders[axis].len() + 1) * size,
        };
        let fits = |&size: &usize| {
            (0..bounds.len()).map(|axis| along(axis, size)).product::<usize>()
                <= source.calls_left()
        };
        let size = (3..=FIRST_NODES[bounds.len() - 1])
            .rev()
            .step_by(2)
            .find(fits)
            .ok_or_else(|| source.out_of_calls())?;
        let draft = Draft {
            region: bounds.clone(),
            sizes: vec![size; bounds.len()],
            test_points: Vec::new(),
            noise: None,
            parent_error: None,
            is_rough: false,
            // The judge is as wary of these parts as of any others.
            depth: usize::from(borders.iter().any(|own| !own.is_empty())),
        };
        let work_left = WORK_PER_CALL * source.calls_left().max(1_000_000) as f64;
        let root = Branch::Fork(Cut { axis: 0, at: 0.0 }, [0; 2]);
        let mut grids = Self {
            bounds,
            nodes: vec![root],
            share,
            work_left,
            hunted_depth: None,
            awaits_a_chart,
            stop: None,
        };
        let borders: Vec<&[f64]> = borders.iter().map(Vec::as_slice).collect();
        grids.replace(source, vec![(0, Replacement::at_borders(draft, &borders))])?;
        Ok(grids)
    }

    fn cells(&self) -> impl Iterator<Item = (usize, &Cell)> + Clone {
        self.nodes.iter().enumerate().filter_map(|(index, node)| match node {
            Branch::Cell(cell) => Some((index, &**cell)),
            Branch::Fork(..) => None,
        })
    }

    fn sizes(&self, source: &Source) -> Vec<Size> {
        let count = self.cell_count() as f64;
        source.sizes(|output| {
            rms(self.cells().map(|(_, cell)| {
                cell.outputs[output].rms * (cell.share(&self.bounds) * count).sqrt()
            }))
        })
    }

    fn cell_count(&self) -> usize {
        self.nodes.len().div_ceil(2)
    }

    /// The share of the `allowed` errors that `cell` may use up.
    fn share(&self, cell: &Cell, allowed: &[f64], source: &Source) -> f64 {
        let is_suspect = cell.draft.depth > 0 || cell.falls_slowly(allowed);
        wary_share(self.share, self.bounds.len(), is_suspect, source.tolerance.measure)
    }

    /// The largest error that the tolerance allows in each output of `cell`.
    fn allowed(&self, cell: &Cell, source: &Source, sizes: &[Size]) -> Vec<f64> {
        // Under a mean, every cell may add as much as any other, so a small one may err more.
        let slack = match source.tolerance.measure.is_mean() {
            true => (cell.share(&self.bounds) * self.cell_count() as f64)
                .sqrt()
                .recip()
                .clamp(1.0, MAX_SLACK),
            false => 1.0,
        };
        let allowed =
            |(output, &size)| slack * source.tolerance.allowed(size, cell.floor(output, size));
        sizes.iter().enumerate().map(allowed).collect()
    }

    /// Every cell that is not done, with its step and how many times too large its error is.
    fn open_cells(&self, source: &Source) -> Vec<(usize, Refinement, f64)> {
        let sizes = self.sizes(source);
        let open = |(index, cell): (usize, &Cell)| {
            let mut allowed = self.allowed(cell, source, &sizes);
            let share = self.share(cell, &allowed, source);
            allowed.iter_mut().for_each(|allowed| *allowed *= share);
            let step = cell.next_step(&allowed, source.tolerance.measure == Measure::Relative)?;
            let excess = largest(
                allowed.iter().enumerate().map(|(output, &all)| in_units(cell.error(output), all)),
            );
            Some((index, step, excess))
        };
        self.cells().filter_map(open).collect()
    }

    /// A point in each of the worst `open` cells, if they look like those along a curved border and
    /// following it by cells would be dear.
    fn along_a_border(
        &self,
        open: &[(usize, Refinement, f64)],
        source: &Source,
    ) -> Option<Vec<f64>> {
        let (sizes, false_alarms) = (self.sizes(source), source.lookout.false_alarms?);
        let (mut crossed, mut evidence, mut calls) = (Vec::new(), 0.0, 0.0);
        for (index, step, excess) in open {
            let Branch::Cell(cell) = &self.nodes[*index] else { continue };
            let (allowed, nodes) =
                (self.allowed(cell, source, &sizes), cell.draft.grid_size() as f64);
            // A small grid that is to grow may just be too coarse.
            let is_at_its_limit = !matches!(step, Refinement::Grow(_)) && cell.draft.depth > 0;
            if cell.slow_axes(&allowed) > 1
                && (is_at_its_limit || nodes >= NODES_PER_ROUGH_CELL / 2.0)
            {
                evidence += (nodes / NODES_PER_ROUGH_CELL).max(f64::from(is_at_its_limit));
                // The error of a kink falls with the size of its cells, whose number grows as fast.
                calls += CALLS_PER_ROUGH_CELL * excess;
                crossed.push((cell, allowed));
            }
        }
        let is_sure = evidence >= ROUGH_CELLS as f64 * 4f64.powi(false_alarms as i32);
        let suspects = crossed
            .iter()
            .take(ROUGH_CELLS)
            .flat_map(|(cell, allowed)| cell.roughest_point(allowed));
        (is_sure && calls >= source.lookout.patience as f64).then(|| suspects.collect())
    }

    fn cell(&mut self, index: usize) -> &mut Cell {
        match &mut self.nodes[index] {
            Branch::Cell(cell) => cell,
            Branch::Fork(..) => unreachable!("steps and test points go to cells"),
        }
    }

    /// One round. If the calls do not suffice for all the cells, the worst come first.
    fn take_steps(
        &mut self,
        source: &mut Source,
        open: Vec<(usize, Refinement, f64)>,
    ) -> Budgeted<()> {
        self.work_left -= WORK_PER_VISIT * self.nodes.len() as f64;
        let (mut plans, mut planned_calls, mut has_measured) = (Vec::new(), 0, false);
        for (index, step, _) in open {
            if self.work_left < 0.0 {
                break;
            }
            let reused = if matches!(step, Refinement::Grow(_)) {
                self.cell(index).polynomial.lengths().iter().product()
            } else {
                0
            };
            let replacement = match step {
                Refinement::MeasureNoise => {
                    let draft = &mut self.cell(index).draft;
                    let mut noise = noise::measure(source, &draft.region)?;
                    // It is measured again because it seemed too low, so a quiet run proves nothing.
                    let earlier = draft.noise.iter().flatten();
                    noise.iter_mut().zip(earlier).for_each(|(new, &old)| *new = new.max(old));
                    (draft.noise, draft.parent_error) = (Some(noise), None);
                    has_measured = true;
                    continue;
                }
                Refinement::Grow(sizes) => {
                    Replacement::Draft(Draft { sizes, ..self.cell(index).draft.clone() }.into())
                }
                Refinement::Split { axes, is_rough } => {
                    self.plan_split(source, index, &axes, is_rough)?
                }
            };
            let drafts = replacement.drafts();
            planned_calls += drafts
                .iter()
                .map(|draft| draft.calls(&source.chart().axes))
                .sum::<usize>()
                .saturating_sub(reused);
            if planned_calls > source.calls_left() {
                break;
            }
            for draft in drafts {
                // Looking a value up and moving it about costs as much as 150 multiply-adds.
                let per_value =
                    150 + 4 * draft.sizes.iter().sum::<usize>() + draft.test_points.len();
                self.work_left -= (per_value * draft.grid_size() * source.outputs()) as f64;
            }
            plans.push((index, replacement));
        }
        if plans.is_empty() && !has_measured {
            return Err(if self.work_left < 0.0 {
                Stop::Work.into()
            } else {
                source.out_of_calls()
            });
        }
        self.replace(source, plans)
    }

    /// Samples what the nodes with these numbers are to be replaced by.
    fn replace(&mut self, source: &mut Source, plans: Vec<(usize, Replacement)>) -> Budgeted<()> {
        let axes = source.chart().axes.clone();
        let nodes: Vec<Vec<Vec<f64>>> =
            plans.iter().flat_map(|plan| plan.1.drafts()).map(|draft| draft.nodes(&axes)).collect();
        let values = source
            .sample(&nodes.iter().flat_map(|nodes| grid_points(nodes)).collect::<Vec<_>>())?;
        let (mut nodes, mut rest, outputs) = (nodes.iter(), &values[..], source.outputs());
        let roles: Vec<Role> = (0..outputs).map(|output| source.role(output)).collect();
        for (index, replacement) in plans {
            source.watch().tick()?;
            self.nodes[index] = self.build(replacement, &mut |draft| {
                let nodes = nodes.next().expect("each draft has its nodes");
                let own;
                (own, rest) =
                    rest.split_at(nodes.iter().map(Vec::len).product::<usize>() * outputs);
                Cell::new(draft, (&axes, nodes), &roles, own)
            });
        }
        Ok(())
    }

    fn build(&mut self, replacement: Replacement, make: &mut impl FnMut(Draft) -> Cell) -> Branch {
        match replacement {
            Replacement::Draft(draft) => Branch::Cell(make(*draft).into()),
            Replacement::Fork(cut, sides) => Branch::Fork(
                cut,
                sides.map(|side| {
                    let node = self.build(side, make);
                    self.nodes.push(node);
                    self.nodes.len() - 1
                }),
            ),
        }
    }

    fn plan_split(
        &mut self,
        source: &mut Source,
        index: usize,
        axes: &[usize],
        is_rough: bool,
    ) -> Budgeted<Replacement> {
        let (hunted_depth, awaits_a_chart) = (self.hunted_depth, self.awaits_a_chart);
        let cell = &*self.cell(index);
        let is_a_thin_layer = |&axis: &usize| {
            let (part, whole) = (cell.draft.region[axis], source.chart().axes[axis].span);
            part.width() < THIN_LAYER * whole.width()
                && (part.low == whole.low || part.high == whole.high)
        };
        if awaits_a_chart && axes.iter().any(is_a_thin_layer) {
            return Err(Stop::Slow.into());
        }
        let chart = source.chart().clone();
        let points = grid_points(&cell.draft.nodes(&chart.axes));
        if axes.iter().any(|&axis| chart.axes[axis].blurs(cell.draft.region[axis])) {
            let place = source.to_domain(&points[..chart.axes.len()]);
            return Err(Stop::Jump(source.given().describe(&place)).into());
        }
        // No double maps such a span to [-1, 1], so halving would go on to single doubles. That is
        // only affordable at 0 itself, as for a jump there.
        let is_subnormal = |&axis: &usize| {
            let span = cell.draft.region[axis];
            span.high.abs().max(span.low.abs()) < f64::MIN_POSITIVE
                && span.high.abs().min(span.low.abs()) > span.width()
        };
        if axes.iter().any(is_subnormal) {
            let (fault, advice) =
                ("still bends among subnormal numbers", "keep 1e-300 away from 0");
            return Err(source.singular(fault, &points[..cell.draft.region.len()], advice).into());
        }
        let (inputs, outputs) = (cell.draft.region.len(), source.outputs());
        let grid = Samples { inputs, outputs, values: source.sample(&points)?, points };
        // A hunt at every level would cost a kink more calls than its cells do.
        let is_hunting = hunted_depth.is_none_or(|depth| cell.draft.depth > depth + depth / 4);
        if is_hunting {
            pole::hunt_from(source, &cell.draft.region, &grid)?;
        }
        let part_nodes = if is_rough { ROUGH_PART_NODES } else { PART_NODES };
        let part = Draft {
            region: cell.draft.region.clone(),
            sizes: cell.draft.sizes.iter().map(|&size| size.min(part_nodes)).collect(),
            test_points: cell.inherited(&grid),
            noise: cell.draft.noise.clone(),
            parent_error: Some((0..outputs).map(|output| cell.error(output)).collect()),
            is_rough,
            depth: cell.draft.depth + 1,
        };
        if is_hunting {
            self.hunted_depth = Some(part.depth - 1);
        }
        Ok(Replacement::halving(part, axes, &chart.axes))
    }

    /// Makes the cells answer for `misses`, and returns whether that leaves any of them open.
    fn refute(&mut self, misses: Vec<Sample>, source: &Source) -> bool {
        for miss in misses {
            let mut index = 0;
            while let Branch::Fork(cut, sides) = &self.nodes[index] {
                index = sides[usize::from(miss.point[cut.axis] >= cut.at)];
            }
            self.cell(index).add_test_point(miss);
        }
        !self.open_cells(source).is_empty()
    }

    fn reference(&self, source: &Source) -> Cells {
        let sizes = self.sizes(source);
        let mut is_open = vec![false; self.nodes.len()];
        self.open_cells(source).iter().for_each(|open| is_open[open.0] = true);
        let outputs = 0..sizes.len();
        let (mut cuts, mut leaves, mut pending) = (Vec::new(), Vec::new(), vec![0]);
        while let Some(index) = pending.pop() {
            let cell = match &self.nodes[index] {
                Branch::Cell(cell) => cell,
                Branch::Fork(cut, [low, high]) => {
                    cuts.push(Some(*cut));
                    pending.extend([high, low]);
                    continue;
                }
            };
            let unresolved: Vec<f64> = outputs
                .clone()
                .map(|output| if is_open[index] { cell.error(output) } else { 0.0 })
                .collect();
            let mut allowed = self.allowed(cell, source, &sizes);
            for (output, allowed) in allowed.iter_mut().enumerate() {
                let attainable = ADDS_LITTLE
                    * cell
                        .unavoidable(output)
                        .max(unresolved[output].min(cell.outputs[output].most));
                *allowed = allowed.max(attainable);
            }
            let share = self.share(cell, &allowed, source);
            let negligible: Vec<f64> =
                allowed.iter().map(|allowed| allowed * share * NEGLIGIBLE).collect();
            cuts.push(None);
            leaves.push(Leaf {
                polynomial: cell.smoothed(&negligible),
                allowed,
                floor: outputs.clone().map(|output| cell.floor(output, sizes[output])).collect(),
                unresolved,
                nodes: cell.polynomial.lengths().iter().product(),
            });
        }
        let noise_of = |output| {
            let noisy = self.cells().filter(|(_, cell)| cell.is_noisy(output));
            noisy.map(|(_, cell)| cell.noise(output)).reduce(f64::max)
        };
        let partition = Partition { bounds: self.bounds.clone(), cuts };
        Cells {
            tree: partition.tree(),
            partition,
            leaves,
            noise: outputs.map(noise_of).collect(),
            sizes,
        }
    }
}

impl Learner for Grids {
    fn refine(&mut self, source: &mut Source) -> Result<()> {
        while self.stop.is_none() {
            let mut open = self.open_cells(source);
            if open.is_empty() {
                break;
            }
            open.sort_by(|a, b| b.2.total_cmp(&a.2));
            source.report_learning(open[0].2);
            if let Some(suspects) = self.along_a_border(&open, source) {
                return Err(source.suspect(&suspects));
            }
            self.stop = stop_of(self.take_steps(source, open))?;
        }
        Ok(())
    }

    fn learned(&self, source: &Source) -> Option<Learned> {
        if self.stop == Some(Stop::Slow) {
            return None;
        }
        let reference = Reference::Cells(self.reference(source));
        Some(Learned { reference, method: Method::Chebyshev, findings: None })
    }

    fn review(&mut self, judge: &mut Judge, source: &mut Source) -> Result<bool> {
        let (misses, work) = judge.misses(self.share);
        self.work_left -= work;
        Ok(self.refute(misses, source) && self.stop.is_none())
    }

    fn stop(&self) -> Option<Stop> {
        self.stop.clone()
    }
}

impl Replacement {
    /// `draft` cut in half along each of `axes` that has more than one value.
    fn halving(draft: Draft, axes: &[usize], chart: &[Axis]) -> Self {
        let Some((&axis, rest)) = axes.split_first() else { return Self::Draft(draft.into()) };
        let part = draft.region[axis];
        let border = (part.width() > 0.0).then(|| part.middle(chart[axis].span));
        match border.and_then(|middle| chart[axis].border(middle, part)) {
            Some(at) => {
                Self::fork(draft, Cut { axis, at }, |_, side| Self::halving(side, rest, chart))
            }
            None => Self::halving(draft, rest, chart),
        }
    }

    /// `draft` cut at all the `borders` of each axis, which ascend.
    fn at_borders(draft: Draft, borders: &[&[f64]]) -> Self {
        let Some(axis) = borders.iter().position(|own| !own.is_empty()) else {
            return Self::Draft(draft.into());
        };
        let (below, above) = borders[axis].split_at(borders[axis].len() / 2);
        Self::fork(draft, Cut { axis, at: above[0] }, |index, side| {
            let mut rest = borders.to_vec();
            rest[axis] = [below, &above[1..]][index];
            Self::at_borders(side, &rest)
        })
    }

    fn fork(draft: Draft, cut: Cut, go_on: impl Fn(usize, Draft) -> Self) -> Self {
        let regions = cut.sides(&draft.region);
        let sides = [0, 1].map(|index| {
            let mut side = Draft { region: regions[index].clone(), ..draft.clone() };
            side.test_points.retain(|test_point| region::contains(&side.region, &test_point.point));
            go_on(index, side)
        });
        Self::Fork(cut, sides.into())
    }

    fn drafts(&self) -> Vec<&Draft> {
        match self {
            Self::Draft(draft) => vec![draft],
            Self::Fork(_, sides) => sides.iter().flat_map(Self::drafts).collect(),
        }
    }
}

/// Where an axis is cut before anything is known of the function, ascending.
fn first_borders(axis: &Axis) -> Vec<f64> {
    let (low, high) = axis.input.bounds();
    if !axis.input.labels().is_empty() || axis.input.is_whole() && high - low < FEW_WHOLES as f64 {
        return (0..(high - low) as usize)
            .map(|step| axis.warp.apply(low + step as f64 + 0.5))
            .collect();
    }
    let (from, mut borders) = match axis.warp {
        Warp::Signed { .. } => (0.0, vec![0.0]),
        Warp::Log { origin, side } => (
            axis.warp
                .apply(origin + side * origin.abs().max(1.0))
                .clamp(axis.span.low, axis.span.high),
            Vec::new(),
        ),
        _ => return Vec::new(),
    };
    for end in [low, high].into_iter().filter(|end| end.is_infinite()) {
        borders.extend(FIRST_BORDERS.map(|distance| from + distance.copysign(end)));
    }
    borders.retain(|&border| axis.span.low < border && border < axis.span.high);
    borders.sort_by(f64::total_cmp);
    borders
}
