//! Comparing a reference with the true function, at points that the learner has not seen.

use std::{collections::BTreeMap, ops::Range};

use mulnet_runtime::{
    accuracy::tolerance::{Measure, Role, Tolerance, in_units},
    base::{
        error::Result,
        float::{largest, rms},
        random::Random,
        samples::{Sample, Samples},
    },
    eval::Evaluator,
    geometry::region::{self, Span, grid_points},
};

use super::{
    climb::{Climber, climb, highest_apart},
    dense,
    errors::{Comparison, Parts},
    many::Validation,
    margins,
    points::{Effort, latin_hypercube},
};
use crate::{
    chart::Chart,
    numerics::chebyshev,
    problem::{Budgeted, Stop, stop_of},
    reference::{Cells, Leaf},
    source::Source,
};

/// The multiply-adds that one stage of a cheap check may spend on the reference: about a second.
const STAGE_WORK: f64 = 1.5e9;
/// Where a kink may hide, the margin is large, so the reference gets only this share of the tolerance.
const WARY_SHARE: f64 = 0.04;
/// Two leaves that are each within that share differ by no more than this at their border.
const NOTABLE_STEP: f64 = 2.0 * WARY_SHARE;
/// The points along each axis of a face at which they are compared, with two inputs and with three.
const FACE_NODES: [usize; 2] = [17, 7];
/// The largest of a few thousand values of real noise is within this many deviations.
const NOISE_REACH: f64 = 10.0;
/// The multiply-adds of finding a point's leaf and storing its sample.
const WORK_PER_CHECK: f64 = 300.0;
/// Probes come within so many powers of ten of a face, for cheap calls and for dear ones.
const DECADES: [f64; 2] = [14.0, 4.0];

/// Having been split, for one, makes a function suspect. With one input, caution costs so few calls
/// that it needs no reason.
fn is_wary(inputs: usize, is_suspect: bool, measure: Measure) -> bool {
    (inputs == 1 || is_suspect) && !measure.is_mean()
}

/// The share of the tolerance that cells may use, if it is `usual` for a smooth function.
pub(crate) fn wary_share(usual: f64, inputs: usize, is_suspect: bool, measure: Measure) -> f64 {
    if is_wary(inputs, is_suspect, measure) { usual.min(WARY_SHARE) } else { usual }
}

pub(super) struct CellChecks {
    pub samples: Samples,
    /// The reference at the same points.
    expected: Vec<f64>,
    /// The samples that are spread evenly over the domain. It is empty until that stage is reached.
    pub uniform: Range<usize>,
    /// The samples aimed at each leaf.
    by_leaf: Vec<Range<usize>>,
    /// Why the checks could not be finished.
    pub stop: Option<Stop>,
    /// The calls made for these checks alone.
    pub calls: usize,
    /// The multiply-adds spent on the reference.
    pub work: f64,
    /// For each sample, its leaf and its error as a share of what is allowed there.
    ratios: Vec<(usize, f64)>,
    effort: Effort,
}

impl CellChecks {
    /// Probes every leaf, then climbs from the worst points. These are cheaper than the random
    /// points and find most misses, so they come first.
    pub fn aimed(
        source: &mut Source,
        reference: &Cells,
        effort: Effort,
        suspects: &[f64],
    ) -> Result<Self> {
        let (inputs, is_split) = (reference.bounds().len(), reference.leaves.len() > 1);
        let mut checks = Self {
            samples: Samples::empty(inputs, reference.outputs()),
            expected: Vec::new(),
            uniform: 0..0,
            by_leaf: Vec::new(),
            stop: None,
            calls: 0,
            work: 0.0,
            ratios: Vec::new(),
            effort,
        };
        // Half of what is left is kept for climbing and for the random points.
        let room = source.calls_left().saturating_sub(effort.checks) / 2;
        let wanted = |leaf: &Leaf| probe_count(leaf, reference.leaves.len(), effort.is_cheap);
        // The random points look between the nodes of a single leaf, but seldom of a small one.
        let between = |leaf: &Leaf| if is_split { gap_count(leaf) } else { 0 };
        let all: usize = reference.leaves.iter().map(|leaf| wanted(leaf) + between(leaf)).sum();
        let thinning = (room as f64 / all as f64).min(1.0);
        let mut points = Vec::new();
        for leaf in &reference.leaves {
            let start = points.len() / checks.samples.inputs;
            push_probes(
                &leaf.polynomial.region,
                [wanted(leaf), between(leaf)].map(|count| (count as f64 * thinning) as usize),
                effort,
                &mut points,
            );
            checks.by_leaf.push(start..points.len() / checks.samples.inputs);
        }
        if !checks.attempt(|checks| checks.add(source, reference, &points).map(drop))? {
            checks.by_leaf.clear();
        }
        // The corners of every leaf are nodes, so they cost nothing. They lie on both sides of each border.
        let corners_of = |Leaf { polynomial, .. }: &Leaf| {
            grid_points(
                &polynomial.region.iter().map(|&span| span.into()).collect::<Vec<[f64; 2]>>(),
            )
        };
        let corners: Vec<f64> =
            reference.leaves.iter().flat_map(corners_of).chain(source.peak_points()).collect();
        checks.attempt(|checks| checks.add(source, reference, &corners).map(drop))?;
        if is_split && inputs > 1 && !source.tolerance.measure.is_mean() {
            let mut steps = checks.steps_at_faces(reference, source.chart(), source.tolerance);
            steps.truncate(source.calls_left().saturating_sub(effort.checks) / 2 * inputs);
            checks.attempt(|checks| checks.add(source, reference, &steps).map(drop))?;
        }
        let mut borders = underflow_borders(reference, effort);
        borders.truncate(source.calls_left().saturating_sub(effort.checks) / 2 * inputs);
        checks.attempt(|checks| checks.add(source, reference, &borders).map(drop))?;
        checks.attempt(|checks| checks.climb_from(0, source, reference))?;
        checks.attempt(|checks| checks.add(source, reference, suspects).map(drop))?;
        Ok(checks)
    }

    /// The points, just outside a face of a leaf, where the reference steps by more than both sides
    /// may err. Small leaves have then seen a feature that reaches into a larger one between its
    /// nodes, as the tip of a cone does. The largest steps come first.
    fn steps_at_faces(
        &mut self,
        reference: &Cells,
        chart: &Chart,
        tolerance: Tolerance,
    ) -> Vec<f64> {
        let (bounds, outputs, mut steps) = (reference.bounds(), reference.outputs(), Vec::new());
        for (leaf, Leaf { polynomial, .. }) in reference.leaves.iter().enumerate() {
            let nodes = |&span: &Span| chebyshev::extrema(span, FACE_NODES[bounds.len() - 2]);
            for (axis, span) in polynomial.region.iter().enumerate() {
                let sides = [span.low.next_down(), span.high.next_up()];
                for (inside, outside) in [span.low, span.high].into_iter().zip(sides) {
                    if !bounds[axis].contains(outside) || chart.axes[axis].snap(outside) != outside
                    {
                        continue;
                    }
                    let mut axes: Vec<Vec<f64>> = polynomial.region.iter().map(nodes).collect();
                    axes[axis] = vec![inside];
                    let own = polynomial.on_grid(&axes).data;
                    axes[axis] = vec![outside];
                    let points = grid_points(&axes);
                    let beyond = reference.evaluate(&points);
                    self.work += (own.len() / outputs * polynomial.coefficients.data.len()) as f64;
                    let pairs = own.chunks(outputs).zip(beyond.chunks(outputs));
                    let sizes =
                        pairs.map(|(own, beyond)| ratio(reference, leaf, tolerance, own, beyond));
                    let worst =
                        sizes.zip(points.chunks(bounds.len())).max_by(|a, b| a.0.total_cmp(&b.0));
                    let worst = worst.filter(|worst| worst.0 > NOTABLE_STEP);
                    steps.extend(worst.map(|(size, point)| (size, point.to_vec())));
                }
            }
        }
        steps.sort_by(|a, b| b.0.total_cmp(&a.0));
        steps.into_iter().flat_map(|step| step.1).collect()
    }

    /// Adds the random points, which are new in each `round`, and climbs from the worst of them.
    pub fn add_random(&mut self, source: &mut Source, reference: &Cells, round: u64) -> Result<()> {
        let start = self.samples.len();
        let points = latin_hypercube(
            reference.bounds(),
            self.effort.checks,
            &mut Random::new(self.effort.seed, round),
        );
        if self.attempt(|checks| checks.add(source, reference, &points).map(drop))? {
            self.uniform = start..self.samples.len();
            self.attempt(|checks| checks.climb_from(start, source, reference))?;
        }
        Ok(())
    }

    /// The number of random points for a formula: `most`, unless the reference is too slow for that.
    pub fn affordable(reference: &Cells, most: usize) -> usize {
        most.min(((STAGE_WORK / reference.cost()) as usize).max(most / 20))
    }

    /// Runs a stage, and returns false if a budget cut it short.
    fn attempt(&mut self, stage: impl FnOnce(&mut Self) -> Budgeted<()>) -> Result<bool> {
        let Some(stop) = stop_of(stage(self))? else { return Ok(true) };
        self.stop = Some(stop);
        Ok(false)
    }

    /// Samples `points`, and returns their errors as shares of what is allowed.
    fn add(
        &mut self,
        source: &mut Source,
        reference: &Cells,
        points: &[f64],
    ) -> Budgeted<Vec<f64>> {
        let (calls_before, points) = (source.calls(), &source.chart().snap(points));
        let values = source.sample(points);
        self.calls += source.calls() - calls_before;
        let (values, expected) = (values?, reference.evaluate(points));
        let (start, outputs) = (self.ratios.len(), self.samples.outputs);
        for ((point, values), expected) in points
            .chunks(self.samples.inputs)
            .zip(values.chunks(outputs))
            .zip(expected.chunks(outputs))
        {
            let leaf = reference.tree.cell_of(point);
            self.work +=
                WORK_PER_CHECK + reference.leaves[leaf].polynomial.coefficients.data.len() as f64;
            self.ratios.push((leaf, ratio(reference, leaf, source.tolerance, values, expected)));
        }
        self.samples.extend(points, &values);
        self.expected.extend(expected);
        Ok(self.ratios[start..].iter().map(|ratio| ratio.1).collect())
    }

    /// Climbs from the worst of the samples from `start` on.
    fn climb_from(&mut self, start: usize, source: &mut Source, reference: &Cells) -> Budgeted<()> {
        let (count, rounds) = match (self.effort.is_cheap, reference.leaves.len()) {
            (true, _) => (32, (12, 60)),
            (false, 1) => (2, (2, 12)),
            // More leaves have more places for an error to hide, and have cost more calls already.
            (false, leaves) => ((2 + leaves / 4).min(64), (4, 16)),
        };
        let mut order: Vec<usize> = (start..self.samples.len()).collect();
        let worse_first =
            |&a: &usize, &b: &usize| self.ratios[b].1.total_cmp(&self.ratios[a].1).then(a.cmp(&b));
        if order.len() > 30 * count {
            order.select_nth_unstable_by(30 * count, worse_first);
            order.truncate(30 * count);
        }
        order.sort_by(worse_first);
        let climber = |index: usize| {
            let (leaf, height) = self.ratios[index];
            let steps = reference.leaves[leaf].polynomial.half_spacing();
            Climber { point: self.samples.point(index).to_vec(), height, steps }
        };
        let mut climbers = highest_apart(order.into_iter().map(climber), count);
        // Under a small budget, the climb takes only the rounds that leave room for the random points.
        let owed = if self.uniform.is_empty() { 2 * self.effort.checks } else { 0 };
        let affordable = source.calls_left().saturating_sub(owed)
            / (2 * self.samples.inputs * climbers.len().max(1));
        let rounds = (rounds.0, rounds.1.min(affordable));
        climb(&mut climbers, reference.bounds(), rounds, |points| {
            self.add(source, reference, points)
        })
    }

    /// The worst few samples of each leaf that err by more than its `share` of what is allowed.
    pub fn misses(&self, reference: &Cells, share: f64, measure: Measure) -> Vec<Sample> {
        const PER_LEAF: usize = 8;
        let share = wary_share(share, self.samples.inputs, reference.leaves.len() > 1, measure);
        let mut by_leaf: BTreeMap<usize, Vec<(f64, usize)>> = BTreeMap::new();
        for (index, &(leaf, ratio)) in
            self.ratios.iter().enumerate().filter(|(_, ratio)| ratio.1 > share)
        {
            by_leaf.entry(leaf).or_default().push((ratio, index));
        }
        let worst = by_leaf.into_values().flat_map(|mut misses| {
            misses.sort_by(|a, b| b.0.total_cmp(&a.0));
            // The very worst lie together at the end of one climb, so the others are spread out.
            let stride = misses.len().div_ceil(PER_LEAF);
            misses.into_iter().step_by(stride)
        });
        worst.map(|(_, index)| self.samples.get(index)).collect()
    }

    /// The checks, for a learner to go on from: for the largest error, the worst come first.
    pub fn validation(&self, measure: Measure) -> Validation {
        let mut order: Vec<usize> = (0..self.samples.len()).collect();
        if measure.is_mean() {
            order = self.uniform.clone().collect();
        } else {
            order.sort_by(|&a, &b| self.ratios[b].1.total_cmp(&self.ratios[a].1));
        }
        Validation::of(&self.samples, &vec![1.0; self.samples.len()], &order)
    }

    /// The factor by which the largest error of `output` may exceed the largest that the checks saw.
    fn margin(&self, reference: &Cells, output: usize, measure: Measure) -> f64 {
        // Noise has no spikes, and where it takes the reference's whole share, it is what is seen.
        let is_noisy = reference.noise[output].is_some_and(|noise| {
            let mut allowed = reference.leaves.iter().map(|leaf| leaf.allowed[output]);
            allowed.any(|allowed| NOISE_REACH * noise > WARY_SHARE * allowed)
        });
        let is_wary =
            is_wary(self.samples.inputs, reference.leaves.len() > 1, measure) && !is_noisy;
        let pair = if is_wary { margins::WARY_CELLS } else { margins::SMOOTH_CELLS };
        margins::by_cost(pair, self.effort.is_cheap)
    }

    /// The error of one output of a model, given its values at the checks, with the margin.
    fn error_of(&self, found: &[f64], output: usize, reference: &Cells, measure: Measure) -> f64 {
        let comparison =
            Comparison { samples: &self.samples, found, uniform: self.uniform.clone() };
        let size = reference.sizes[output];
        if !measure.is_mean() {
            let outputs = self.samples.outputs;
            let rows =
                found.chunks(outputs).zip(self.samples.values.chunks(outputs)).zip(&self.ratios);
            let errors = rows.map(|((found, truths), &(leaf, _))| {
                measure.error(
                    reference.size_in(&reference.leaves[leaf], output),
                    found[output],
                    truths,
                    output,
                )
            });
            return self.margin(reference, output, measure) * largest(errors);
        }
        // Random points rarely fall into small leaves, so the probes of each leaf give a second estimate.
        let errors: Vec<f64> = comparison.errors(output).collect();
        let by_leaf = self.by_leaf.iter().map(|probes| rms(errors[probes.clone()].iter().copied()));
        comparison.report(output, measure, size).error.max(in_units(
            margins::LEAF_PROBES * mean_over(reference, by_leaf),
            measure.unit(size, 0.0),
        ))
    }

    /// The error of the worst output of the reference, with its margin.
    pub fn error(&self, reference: &Cells, measure: Measure) -> f64 {
        let of_output = |output| self.error_of(&self.expected, output, reference, measure);
        largest((0..reference.outputs()).map(of_output))
    }

    /// What the checks and dense grids show of each output of a finished `network`. `is_fine` searches
    /// one input so finely that next to no margin is needed.
    pub fn measure(
        &mut self,
        (network, degrees): (&Evaluator, &[usize]),
        reference: &Cells,
        is_fine: bool,
        source: &mut Source,
    ) -> Result<Vec<Parts>> {
        let measure = source.tolerance.measure;
        let chart = source.chart().clone();
        let distances = dense::distances(
            (network, degrees),
            (reference, &chart),
            measure,
            is_fine,
            source.watch(),
        )?;
        // The function itself is asked where the network is furthest from the reference.
        let per_output = if self.effort.is_cheap { usize::MAX } else { 1 };
        let peaks = distances.iter().flat_map(|distance| distance.peaks.iter().take(per_output));
        let peaks: Vec<f64> = peaks.flatten().copied().collect();
        stop_of(self.add(source, reference, &peaks).map(drop))?;

        let found = network.values(&self.samples.points, source.threads);
        let uniform =
            if self.uniform.is_empty() { 0..self.samples.len() } else { self.uniform.clone() };
        let comparison = Comparison { samples: &self.samples, found: &found, uniform };
        let parts = |(output, farthest): (usize, dense::Farthest)| {
            let mut seen = comparison.report(output, measure, reference.sizes[output]);
            seen.error = largest([seen.error, unresolved(reference, output, measure)]);
            seen.max_abs_error = seen.max_abs_error.max(farthest.absolute);
            // The mean error of cells has no narrow peaks, so the checks see that of the network itself.
            let (values, distance) =
                if measure.is_mean() { (&found, 0.0) } else { (&self.expected, farthest.error) };
            Parts { seen, reference: self.error_of(values, output, reference, measure), distance }
        };
        Ok(distances.into_iter().enumerate().map(parts).collect())
    }
}

/// Points at which the logarithm of an output is just above an underflow. The nodes beyond that border
/// say nothing, so errors peak there as they do past the end of a grid.
fn underflow_borders(reference: &Cells, effort: Effort) -> Vec<f64> {
    /// The lines that are bisected in each leaf for each of its inputs, for cheap calls and for dear ones.
    const LINES: [f64; 2] = [200.0, 16.0];
    const BISECTIONS: usize = 12;
    let (mut points, inputs) = (Vec::new(), reference.bounds().len());
    for (output, size) in reference.sizes.iter().enumerate() {
        let Role::Logarithm(least) = size.role else { continue };
        for Leaf { polynomial, .. } in &reference.leaves {
            let count = margins::by_cost(LINES, effort.is_cheap) as usize * (inputs - 1) + 1;
            let mut starts = grid_points(
                &polynomial.region.iter().map(|&span| span.into()).collect::<Vec<[f64; 2]>>(),
            );
            push_probes(&polynomial.region, [0, count.max(BISECTIONS)], effort, &mut starts);
            let is_above = |point: &[f64]| polynomial.evaluate(point)[output] >= least;
            let (above, below): (Vec<&[f64]>, Vec<&[f64]>) =
                starts.chunks(inputs).partition(|point| is_above(point));
            for (above, below) in above
                .iter()
                .cycle()
                .zip(below.iter().cycle())
                .take(count.min(above.len() * below.len()))
            {
                let mut ends = [below.to_vec(), above.to_vec()];
                for _ in 0..BISECTIONS {
                    let middle: Vec<f64> =
                        ends[0].iter().zip(&ends[1]).map(|(a, &b)| a.midpoint(b)).collect();
                    let side = usize::from(is_above(&middle));
                    ends[side] = middle;
                }
                points.extend(&ends[1]);
            }
        }
    }
    points
}

/// The RMS over the domain, from that in each leaf.
fn mean_over(reference: &Cells, by_leaf: impl Iterator<Item = f64> + Clone) -> f64 {
    let weight = |leaf: &Leaf| {
        region::share(&leaf.polynomial.region, reference.bounds()) * reference.leaves.len() as f64
    };
    rms(by_leaf.zip(&reference.leaves).map(|(level, leaf)| level * weight(leaf).sqrt()))
}

/// The learner's own estimate of the error where it gave up, which the checks may well have missed.
fn unresolved(reference: &Cells, output: usize, measure: Measure) -> f64 {
    let size = reference.sizes[output];
    // An estimate from coefficients that do not fall says no more than "as large as the function".
    let errors = reference.leaves.iter().map(|leaf| {
        in_units(
            leaf.unresolved[output].min(2.0 * size.peak),
            measure.unit(size, leaf.floor[output]),
        )
    });
    if measure.is_mean() { mean_over(reference, errors) } else { largest(errors) }
}

/// The error of the worst output, as a share of what is allowed.
fn ratio(
    reference: &Cells,
    leaf: usize,
    tolerance: Tolerance,
    truths: &[f64],
    found: &[f64],
) -> f64 {
    largest(truths.iter().zip(found).enumerate().map(|(output, (&truth, found))| {
        let size = reference.size_in(&reference.leaves[leaf], output);
        let allowed = tolerance.allowed(size, size.role.magnitude(truths, output));
        in_units(
            size.role.difference(*found, truth),
            allowed.max(reference.leaves[leaf].allowed[output]),
        )
    }))
}

fn probe_count(leaf: &Leaf, leaves: usize, is_cheap: bool) -> usize {
    if !is_cheap {
        return 4 + leaf.nodes / 32;
    }
    let affordable = STAGE_WORK / (leaves * leaf.polynomial.coefficients.data.len()) as f64;
    (24 + leaf.nodes / 2).max(4000 / leaves).min(16 + affordable as usize)
}

/// Enough for two probes in each gap between nodes along the longest axis of the leaf's grid.
fn gap_count(leaf: &Leaf) -> usize {
    let lengths = leaf.polynomial.lengths();
    let mean = (leaf.nodes as f64).powf(1.0 / lengths.len() as f64).round() as usize;
    2 * (lengths.iter().copied().fold(mean.max(1), usize::max) - 1)
}

/// Points that crowd towards the faces of `region` as the errors of polynomials do.
///
/// The first `count` are random, and a third of their coordinates lie a random power of ten from an
/// end, where a singularity would show. The `even` ones leave no wide gap along any axis.
fn push_probes(region: &[Span], [count, even]: [usize; 2], effort: Effort, points: &mut Vec<f64>) {
    // Seeding by the region makes a leaf that has not changed ask for the same points again, which is free.
    let stream = region.iter().fold(0, |hash: u64, span| {
        hash.rotate_left(21) ^ span.low.to_bits() ^ span.high.to_bits().rotate_left(9)
    });
    let mut random = Random::new(!effort.seed, stream);
    let decades = margins::by_cost(DECADES, effort.is_cheap);
    for span in region.iter().cycle().take(count * region.len()) {
        let t = (std::f64::consts::PI * random.uniform()).cos();
        let near_end = (1.0 - 0.1f64.powf(1.0 + decades * random.uniform())).copysign(t);
        points.push(span.point(if random.below(3) == 0 { near_end } else { t }));
    }
    let start = points.len();
    points.resize(start + even * region.len(), 0.0);
    for (axis, &span) in region.iter().enumerate() {
        let angle = |k: usize| std::f64::consts::PI * (k as f64 + 0.5) / even as f64;
        let mut line: Vec<f64> = (0..even).map(|k| span.point(angle(k).cos())).collect();
        random.shuffle(&mut line);
        points[start..].chunks_mut(region.len()).zip(line).for_each(|(point, x)| point[axis] = x);
    }
}
