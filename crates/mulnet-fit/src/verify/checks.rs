//! Comparing a reference with the true function, at points that the learner has not seen.

use std::{collections::BTreeMap, ops::Range};

use mulnet_runtime::{
    accuracy::tolerance::{Measure, Tolerance, in_units},
    base::{
        error::{ErrorKind, Result},
        float::largest,
        random::Random,
        samples::{Sample, Samples},
    },
    geometry::region::{Span, grid_points},
};

use super::climb::{Climber, climb, highest_apart};
use crate::{
    reference::{Leaf, Reference},
    source::Source,
};

/// How hard to look.
#[derive(Clone, Copy)]
pub(crate) struct Effort {
    /// The number of random points.
    pub checks: usize,
    /// Whether calls are all but free, as for a formula.
    pub is_lavish: bool,
    pub seed: u64,
    /// The share of the allowed error above which a point counts as a miss.
    pub miss: f64,
}

/// The multiply-adds that one stage of a lavish check may spend on the reference: about a second.
const STAGE_WORK: f64 = 1.5e9;
/// The error of a polynomial at a kink is a narrow spike. Probes between the nodes see as little as a
/// third of it, and a sixth at a cusp like √|x|. So where one may hide, the reference gets only this
/// share of the tolerance, and what the checks see counts that many times.
const WARY_SHARE: f64 = 0.04;
const WARY_MARGIN: f64 = 8.0;

/// Having been split, for one, makes a function suspect. With one input, caution costs so few calls
/// that it needs no reason.
fn is_wary(inputs: usize, is_suspect: bool, measure: Measure) -> bool {
    (inputs == 1 || is_suspect) && !measure.is_mean()
}

pub(crate) struct Checks {
    pub samples: Samples,
    /// The reference at the same points.
    pub expected: Vec<f64>,
    /// The samples that are spread evenly over the domain. It is empty until that stage is reached.
    pub uniform: Range<usize>,
    /// The samples aimed at each leaf.
    pub by_leaf: Vec<Range<usize>>,
    /// Why the checks could not be finished.
    pub shortfall: Option<String>,
    /// The calls made for these checks alone.
    pub calls: usize,
    /// The multiply-adds spent on the reference.
    pub work: f64,
    /// Whether to search a network of one input so finely that next to no margin is needed.
    pub is_fine: bool,
    /// For each sample, its leaf and its error as a share of what is allowed there.
    pub(super) strains: Vec<(usize, f64)>,
    effort: Effort,
}

impl Checks {
    /// The share of the tolerance that a reference may use, if it is `usual` for a smooth function.
    pub fn share(usual: f64, inputs: usize, is_suspect: bool, measure: Measure) -> f64 {
        if is_wary(inputs, is_suspect, measure) { usual.min(WARY_SHARE) } else { usual }
    }

    /// The factor by which the largest error of `output` may exceed the largest that the checks saw.
    pub(super) fn margin(&self, reference: &Reference, output: usize, measure: Measure) -> f64 {
        let (usual, wary) = if self.is_lavish() { (1.3, 3.0) } else { (2.0, WARY_MARGIN) };
        // Noise has no spikes, and where it takes the reference's whole share, it is what is seen.
        let is_noisy = reference.noise[output].is_some_and(|noise| {
            reference.leaves.iter().any(|leaf| 10.0 * noise > WARY_SHARE * leaf.allowed[output])
        });
        let is_split = reference.leaves.len() > 1;
        if is_wary(self.samples.inputs, is_split, measure) && !is_noisy { wary } else { usual }
    }

    /// Probes every leaf, then climbs from the worst points. These are cheaper than the random
    /// points and find most misses, so they come first.
    pub fn aimed(source: &mut Source, reference: &Reference, effort: Effort) -> Result<Self> {
        let (inputs, is_split) = (reference.bounds().len(), reference.leaves.len() > 1);
        let miss = Self::share(effort.miss, inputs, is_split, source.tolerance.measure);
        let effort = Effort { miss, ..effort };
        let mut checks = Self {
            samples: Samples::empty(inputs, reference.outputs()),
            expected: Vec::new(),
            uniform: 0..0,
            by_leaf: Vec::new(),
            shortfall: None,
            calls: 0,
            work: 0.0,
            is_fine: false,
            strains: Vec::new(),
            effort,
        };
        // Half of what is left is kept for climbing and for the random points.
        let room = source.calls_left().saturating_sub(effort.checks) / 2;
        let wanted = |leaf: &Leaf| probe_count(leaf, reference.leaves.len(), effort.is_lavish);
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
        // The corners of every leaf are nodes, so they cost nothing. They lie on both sides of each border.
        for leaf in &reference.leaves {
            points.extend(grid_points(
                &leaf
                    .polynomial
                    .region
                    .iter()
                    .map(|span| [span.low, span.high])
                    .collect::<Vec<_>>(),
            ));
        }
        points.extend(source.peak_points());
        let corners = points
            .split_off(checks.by_leaf.last().map_or(0, |last| last.end) * checks.samples.inputs);
        if !checks.attempt(|checks| checks.add(source, reference, &points).map(drop))? {
            checks.by_leaf.clear();
        }
        checks.add(source, reference, &corners)?;
        checks.attempt(|checks| checks.climb_from(0, source, reference))?;
        Ok(checks)
    }

    /// Adds the random points, which are new in each `round`, and climbs from the worst of them.
    pub fn add_random(
        &mut self,
        source: &mut Source,
        reference: &Reference,
        round: u64,
    ) -> Result<()> {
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
    pub fn affordable(reference: &Reference, most: usize) -> usize {
        most.min(((STAGE_WORK / reference.cost()) as usize).max(most / 20))
    }

    /// Runs a stage, and returns false if a budget cut it short.
    fn attempt(&mut self, stage: impl FnOnce(&mut Self) -> Result<()>) -> Result<bool> {
        match stage(self) {
            Err(error) if error.kind() == ErrorKind::Budget => {
                self.shortfall = Some(format!("{error} (the checks could not be finished)"));
                Ok(false)
            }
            other => other.map(|()| true),
        }
    }

    /// Samples `points`, and returns their strains.
    pub fn add(
        &mut self,
        source: &mut Source,
        reference: &Reference,
        points: &[f64],
    ) -> Result<Vec<f64>> {
        let calls_before = source.calls();
        let values = source.sample(points);
        self.calls += source.calls() - calls_before;
        let (values, expected) = (values?, reference.evaluate(points));
        let (start, outputs) = (self.strains.len(), self.samples.outputs);
        for ((point, values), expected) in points
            .chunks(self.samples.inputs)
            .zip(values.chunks(outputs))
            .zip(expected.chunks(outputs))
        {
            let leaf = reference.tree.cell_of(point);
            self.work += 300.0 + reference.leaves[leaf].polynomial.coefficients.data.len() as f64;
            self.strains.push((leaf, strain(reference, leaf, source.tolerance, values, expected)));
        }
        self.samples.extend(points, &values);
        self.expected.extend(expected);
        Ok(self.strains[start..].iter().map(|strain| strain.1).collect())
    }

    /// Climbs from the worst of the samples from `start` on.
    fn climb_from(
        &mut self,
        start: usize,
        source: &mut Source,
        reference: &Reference,
    ) -> Result<()> {
        let (count, rounds) = match (self.effort.is_lavish, reference.leaves.len()) {
            (true, _) => (32, (12, 60)),
            (false, 1) => (2, (2, 12)),
            // More leaves have more places for an error to hide, and have cost more calls already.
            (false, leaves) => ((2 + leaves / 4).min(64), (4, 16)),
        };
        let mut order: Vec<usize> = (start..self.samples.len()).collect();
        let worse_first = |&a: &usize, &b: &usize| {
            self.strains[b].1.total_cmp(&self.strains[a].1).then(a.cmp(&b))
        };
        if order.len() > 30 * count {
            order.select_nth_unstable_by(30 * count, worse_first);
            order.truncate(30 * count);
        }
        order.sort_by(worse_first);
        let climber = |index: usize| {
            let (leaf, height) = self.strains[index];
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

    /// The worst few samples of each leaf that missed.
    pub fn misses(&self) -> Vec<Sample> {
        const PER_LEAF: usize = 8;
        let mut by_leaf: BTreeMap<usize, Vec<(f64, usize)>> = BTreeMap::new();
        for (index, &(leaf, strain)) in
            self.strains.iter().enumerate().filter(|(_, strain)| strain.1 > self.effort.miss)
        {
            by_leaf.entry(leaf).or_default().push((strain, index));
        }
        let worst = by_leaf.into_values().flat_map(|mut misses| {
            misses.sort_by(|a, b| b.0.total_cmp(&a.0));
            // The very worst lie together at the end of one climb, so the others are spread out.
            let stride = misses.len().div_ceil(PER_LEAF);
            misses.into_iter().step_by(stride)
        });
        worst.map(|(_, index)| self.samples.get(index)).collect()
    }

    pub fn is_lavish(&self) -> bool {
        self.effort.is_lavish
    }
}

/// The error of the worst output, as a share of what is allowed.
fn strain(
    reference: &Reference,
    leaf: usize,
    tolerance: Tolerance,
    truths: &[f64],
    found: &[f64],
) -> f64 {
    largest(truths.iter().zip(found).enumerate().map(|(output, (&truth, found))| {
        let allowed = tolerance.allowed(reference.sizes[output], truth);
        in_units(found - truth, allowed.max(reference.leaves[leaf].allowed[output]))
    }))
}

fn probe_count(leaf: &Leaf, leaves: usize, is_lavish: bool) -> usize {
    if !is_lavish {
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
    let decades = if effort.is_lavish { 14.0 } else { 4.0 };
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

/// Uniform random points with exactly one in each of `count` slices of every axis, so that no
/// feature as wide as two slices is missed along a single input.
pub fn latin_hypercube(region: &[Span], count: usize, random: &mut Random) -> Vec<f64> {
    let mut points = vec![0.0; count * region.len()];
    let mut slices: Vec<usize> = (0..count).collect();
    for (axis, span) in region.iter().enumerate() {
        random.shuffle(&mut slices);
        for (point, &slice) in points.chunks_mut(region.len()).zip(&slices) {
            point[axis] = span.point(2.0 * (slice as f64 + random.uniform()) / count as f64 - 1.0);
        }
    }
    points
}
