//! Learning a function of few inputs on nested Chebyshev grids.
//!
//! Each cell grows its grid along the axes whose coefficients have not yet fallen far enough, which
//! reuses all its samples, or is halved where they fall too slowly. All cells take their step in
//! the same round, so that the function gets large batches.

mod cell;

use mulnet_runtime::{
    accuracy::tolerance::{Measure, Size, in_units},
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
    problem::{Budgeted, Method, Stop, stop_of},
    reference::{Cells, Leaf, Reference},
    source::Source,
    verify::{Judge, wary_share},
};

/// The first grid along each axis, by the number of inputs.
const FIRST_NODES: [usize; 3] = [17, 7, 7];
/// The first grid of a part of a cell, along each axis.
const PART_NODES: usize = 9;
/// The same where a kink is likely, whose error falls faster by halving than by degree.
const ROUGH_PART_NODES: usize = 7;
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
    /// Why it stopped before it was done.
    stop: Option<Stop>,
}

impl Grids {
    /// Samples the first grid.
    pub fn new(source: &mut Source, share: f64) -> Budgeted<Self> {
        let bounds = source.domain().spans().to_vec();
        let fits = |size: &usize| size.pow(bounds.len() as u32) <= source.calls_left();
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
            depth: 0,
        };
        let work_left = WORK_PER_CALL * source.calls_left().max(1_000_000) as f64;
        let nodes = draft.nodes();
        let cell = Cell::new(draft, &nodes, &source.sample(&grid_points(&nodes))?);
        Ok(Self {
            bounds,
            nodes: vec![Branch::Cell(cell.into())],
            share,
            work_left,
            hunted_depth: None,
            stop: None,
        })
    }

    fn cells(&self) -> impl Iterator<Item = (usize, &Cell)> + Clone {
        self.nodes.iter().enumerate().filter_map(|(index, node)| match node {
            Branch::Cell(cell) => Some((index, &**cell)),
            Branch::Fork(..) => None,
        })
    }

    fn sizes(&self, source: &Source) -> Vec<Size> {
        let count = self.cell_count() as f64;
        let size = |(output, &peak): (usize, &f64)| {
            let parts = self.cells().map(|(_, cell)| {
                cell.outputs[output].rms * (cell.share(&self.bounds) * count).sqrt()
            });
            Size { peak, rms: rms(parts) }
        };
        source.peaks().iter().enumerate().map(size).collect()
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
        sizes
            .iter()
            .zip(&cell.outputs)
            .map(|(&size, output)| slack * source.tolerance.allowed(size, output.least))
            .collect()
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
                self.cell(index).draft.grid_size()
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
            planned_calls += drafts.iter().map(|draft| draft.grid_size()).sum::<usize>() - reused;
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

        let nodes: Vec<Vec<Vec<f64>>> =
            plans.iter().flat_map(|plan| plan.1.drafts()).map(Draft::nodes).collect();
        let values = source
            .sample(&nodes.iter().flat_map(|nodes| grid_points(nodes)).collect::<Vec<_>>())?;
        let (mut nodes, mut rest, outputs) = (nodes.iter(), &values[..], source.outputs());
        for (index, replacement) in plans {
            source.watch().tick()?;
            self.nodes[index] = self.build(replacement, &mut |draft| {
                let nodes = nodes.next().expect("each draft has its nodes");
                let own;
                (own, rest) =
                    rest.split_at(nodes.iter().map(Vec::len).product::<usize>() * outputs);
                Cell::new(draft, nodes, own)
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
        let hunted_depth = self.hunted_depth;
        let cell = &*self.cell(index);
        let points = grid_points(&cell.draft.nodes());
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
        Ok(Replacement::halving(part, axes, &self.bounds))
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
                floor: cell.outputs.iter().map(|output| output.least).collect(),
                unresolved,
                nodes: cell.draft.grid_size(),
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
            self.stop = stop_of(self.take_steps(source, open))?;
        }
        Ok(())
    }

    fn learned(&self, source: &Source) -> Option<Learned> {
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
    /// `draft` cut in half along each of `axes` that has more than one double.
    fn halving(draft: Draft, axes: &[usize], bounds: &[Span]) -> Self {
        let Some((&axis, rest)) = axes.split_first() else { return Self::Draft(draft.into()) };
        if draft.region[axis].width() == 0.0 {
            return Self::halving(draft, rest, bounds);
        }
        let cut = Cut { axis, at: draft.region[axis].middle(bounds[axis]) };
        let sides = cut.sides(&draft.region).map(|region| {
            let mut side = Draft { region, ..draft.clone() };
            side.test_points.retain(|test_point| region::contains(&side.region, &test_point.point));
            Self::halving(side, rest, bounds)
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
