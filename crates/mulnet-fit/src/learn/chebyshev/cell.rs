//! One cell of the learner: its interpolant, and the decision on what to do with it next.

use mulnet_runtime::{
    accuracy::tolerance::{Role, Size, in_units},
    base::{
        float::{largest, rms, worse},
        samples::{Sample, Samples, column},
    },
    geometry::region::{self, Span},
};

use super::underflow;
use crate::{
    chart::Axis,
    numerics::{
        decay::{self, Decay},
        polynomial::Polynomial,
        tensor::Tensor,
    },
};

/// The most nodes along an axis. Past this, two halves need hardly more calls than the whole.
const MAX_NODES: usize = 129;
/// The most nodes in a cell, which bounds the time of one transform.
const MAX_GRID: usize = 300_000;
/// A cell that misses a test point although its coefficients look fine grows to this, and then splits.
const BLIND_NODES: usize = 17;
/// The samples of a cell that its parts must still reproduce, at no cost in calls.
const INHERITED: usize = 96;
/// Gaussian noise exceeds this many deviations once in 500 million values.
const NOISE_PEAK: f64 = 6.0;
/// A noisy grid grows until it has this many nodes for each term that is kept, which averages the
/// noise down by the square root of that, or until it has `MAX_SMOOTHING_GRID` nodes.
const NODES_PER_TERM: usize = 8;
const MAX_SMOOTHING_GRID: usize = 2000;
/// Leaves the nodes at the ends a small weight in the RMS.
const BEYOND_THE_END: f64 = 1.001;
/// A kink whose error is below this share of what is allowed needs no caution.
const HARMLESS: f64 = 1e-3;
/// Coefficients that fall as 1/k², as a kink's do, have about this ratio at the end of a series.
const SLOW_RATIO: f64 = 0.25;
/// Those of an analytic function fall to less than this over the second half of their series.
const SLOW_FALL: f64 = 0.03;
/// What the function, the transform and the sum of a series may round a value by.
const ROUNDING: f64 = 8.0 * f64::EPSILON;
/// The deviations that the last coefficients reach by noise, by the number of inputs. The largest
/// over many lines lies further above the mean than that of a single one.
const TAIL_OF_NOISE: [f64; 3] = [2.5, 6.0, 8.0];
/// Under a relative tolerance, splitting lowers the rounding only where values differ by this
/// factor.
const WIDE_RANGE: f64 = 4.0;
/// A root could hide among resolved samples only if their magnitudes differed by more than this factor.
const ROOM_FOR_A_ROOT: f64 = 16.0;
/// It is worth doing unless the allowed error is this many times what cannot be avoided.
const ROOM_FOR_NOISE: f64 = 8.0;
/// Real noise has rare values this much larger than Gaussian noise, which no finer grid would
/// match.
const OUTLIERS: f64 = 3.0;
/// The median magnitude of a normal value, in deviations.
const MEDIAN_SIZE: f64 = 0.67;
/// Noise that was measured on a few dozen points may be this much larger.
const NOISE_DOUBT: f64 = 1.5;
/// The largest of many normal values seldom passes its typical size by this many deviations.
const EXTREME_SPREAD: f64 = 0.7;
/// Near a kink, decay is trusted from this many nodes on.
const ROUGH_PATIENCE: usize = 7;
/// There, halving is cheaper than a grid of more nodes than this.
const ROUGH_REACH: f64 = 22.0;
/// Coefficients with a larger ratio fall more slowly than those of a kink, and may be noise.
const LEVEL_RATIO: f64 = 0.3;
/// Halving a cell cuts the error of a kink to half, and leaves more than this of noise or a jump.
const FUTILE_HALVING: f64 = 0.7;
/// Within this many deviations of the noise, the rate of decay cannot be read.
const NEAR_NOISE: f64 = 10.0;
/// The most that an axis grows in a step, which bounds the calls that a wrong forecast wastes.
const MAX_GROWTH: f64 = 1.6;
/// The same with no forecast at all.
const BLIND_GROWTH: f64 = 1.5;

/// A cell before it is sampled.
#[derive(Clone, Debug)]
pub(super) struct Draft {
    pub region: Vec<Span>,
    /// The number of nodes wanted along each axis.
    pub sizes: Vec<usize>,
    /// Samples off the grid that the interpolant must match.
    pub test_points: Vec<Sample>,
    /// By output, as measured here or in an enclosing cell.
    pub noise: Option<Vec<f64>>,
    /// The error of the enclosing cell in each output, until noise has been looked for here.
    pub parent_error: Option<Vec<f64>>,
    /// Whether it comes from a cell that was split for slow decay, and so may well be split again.
    pub is_rough: bool,
    pub depth: usize,
}

impl Draft {
    pub fn nodes(&self, axes: &[Axis]) -> Vec<Vec<f64>> {
        let parts = self.region.iter().zip(&self.sizes).zip(axes);
        parts.map(|((&span, &size), axis)| axis.nodes(span, size)).collect()
    }

    /// No fewer than its grid takes.
    pub fn calls(&self, axes: &[Axis]) -> usize {
        let parts = self.region.iter().zip(&self.sizes).zip(axes);
        parts
            .map(
                |((&span, &size), axis)| {
                    if axis.is_plain() { size } else { axis.nodes(span, size).len() }
                },
            )
            .product()
    }

    pub fn grid_size(&self) -> usize {
        self.sizes.iter().product()
    }
}

#[derive(Clone, Debug)]
pub(super) struct Cell {
    pub draft: Draft,
    pub polynomial: Polynomial,
    /// By axis, then by output.
    decays: Vec<Vec<Decay>>,
    pub outputs: Vec<Observed>,
}

/// What the samples of a cell say about one output.
#[derive(Clone, Debug)]
pub(super) struct Observed {
    role: Role,
    /// The least magnitude, which is 0 if the sign changes.
    pub least: f64,
    pub most: f64,
    /// Whether the least is at none of the corners.
    has_dip: bool,
    /// If it is a logarithm, and some of its values have underflowed.
    underflow: Option<underflow::Border>,
    pub rms: f64,
    /// The largest error at a test point.
    missed: f64,
}

pub(super) enum Refinement {
    /// To these sizes.
    Grow(Vec<usize>),
    /// Along these axes.
    Split {
        axes: Vec<usize>,
        is_rough: bool,
    },
    MeasureNoise,
}

impl Cell {
    /// `roles` go by output.
    pub fn new(
        draft: Draft,
        (axes, nodes): (&[Axis], &[Vec<f64>]),
        roles: &[Role],
        truths: &[f64],
    ) -> Self {
        let (count, mut values) = (roles.len(), truths.to_vec());
        for (output, role) in roles.iter().enumerate() {
            let &Role::Logarithm(least) = role else { continue };
            let mut own: Vec<f64> = column(truths, output, count).collect();
            underflow::fill_in(&mut own, least, &draft.region, nodes);
            values
                .iter_mut()
                .skip(output)
                .step_by(count)
                .zip(own)
                .for_each(|(value, own)| *value = own);
        }
        let shape = nodes.iter().map(Vec::len).chain([count]).collect();
        let (coefficients, mut decays) =
            decay::analyse(&Tensor::new(shape, values), &draft.region, nodes);
        let is_covered = |axis: usize| axes[axis].is_covered(draft.region[axis], draft.sizes[axis]);
        for (_, decays) in decays.iter_mut().enumerate().filter(|(axis, _)| is_covered(*axis)) {
            decays.iter_mut().for_each(|decay| decay.error = 0.0);
        }
        // Chebyshev nodes crowd at the ends. Weights of √(1 - t²) undo that, near enough for a size.
        let weights = nodes.iter().zip(&draft.region).enumerate().fold(
            vec![1.0],
            |weights, (axis, (nodes, span))| {
                let weight =
                    |&x: &f64| (BEYOND_THE_END - span.frame().apply(x).powi(2)).abs().sqrt();
                let own = if is_covered(axis) {
                    vec![1.0; nodes.len()]
                } else {
                    nodes.iter().map(weight).collect()
                };
                let mean = own.iter().sum::<f64>() / own.len() as f64;
                weights
                    .iter()
                    .flat_map(|weight| own.iter().map(move |own| weight * (own / mean).sqrt()))
                    .collect()
            },
        );
        let polynomial = Polynomial { region: draft.region.clone(), coefficients };
        let observed = |(output, &role): (usize, &Role)| {
            let own: Vec<f64> = column(truths, output, count).collect();
            let magnitudes = truths.chunks(count).map(|row| role.magnitude(row, output));
            let is_signed =
                role == Role::Real && own.iter().any(|&value| (value < 0.0) != (own[0] < 0.0));
            let (underflow, missed) = match role {
                Role::Logarithm(least) => (
                    underflow::Border::new(&own, least, nodes),
                    underflow::overshoot(&polynomial, output, &own, least, nodes),
                ),
                _ => (None, 0.0),
            };
            let lowest = magnitudes
                .clone()
                .zip(0..)
                .min_by(|a, b| a.0.total_cmp(&b.0))
                .map_or(0, |lowest| lowest.1);
            // The first two nodes of each axis are its ends.
            let (_, has_dip) = nodes.iter().rfold((lowest, false), |(rest, is_inside), nodes| {
                (rest / nodes.len(), is_inside || rest % nodes.len() > 1)
            });
            Observed {
                role,
                has_dip,
                least: if is_signed {
                    0.0
                } else {
                    magnitudes.clone().fold(f64::INFINITY, f64::min)
                },
                most: largest(magnitudes),
                underflow,
                rms: rms(own.iter().zip(&weights).map(|(value, weight)| value * weight)),
                missed,
            }
        };
        let outputs = roles.iter().enumerate().map(observed).collect();
        let mut cell = Self { draft, polynomial, decays, outputs };
        for test_point in std::mem::take(&mut cell.draft.test_points) {
            cell.add_test_point(test_point);
        }
        cell
    }

    pub fn add_test_point(&mut self, test_point: Sample) {
        let found = self.polynomial.evaluate(&test_point.point);
        for (index, (output, found)) in self.outputs.iter_mut().zip(found).enumerate() {
            output.missed =
                worse(output.missed, output.role.difference(found, test_point.values[index]).abs());
            let magnitude = output.role.magnitude(&test_point.values, index);
            (output.has_dip, output.least) =
                (output.has_dip || magnitude < output.least, output.least.min(magnitude));
        }
        self.draft.test_points.push(test_point);
    }

    /// The test points for the parts of this cell: its own, and a selection of its `grid`.
    pub fn inherited(&self, grid: &Samples) -> Vec<Sample> {
        let extremes = (0..grid.outputs).flat_map(|output| {
            let order = |&a: &usize, &b: &usize| {
                grid.values_at(a)[output].total_cmp(&grid.values_at(b)[output])
            };
            [(0..grid.len()).min_by(order), (0..grid.len()).max_by(order)].into_iter().flatten()
        });
        // A large prime stride visits the grid without falling into step with its rows.
        let spread = (0..INHERITED.min(grid.len())).map(|index| index * 1_000_003 % grid.len());
        let own = &self.draft.test_points;
        // Old test points stay only if they are hard to match, or they would pile up with depth.
        let mut kept: Vec<(f64, &Sample)> =
            own.iter().map(|test_point| (self.surprise(test_point), test_point)).collect();
        kept.sort_by(|a, b| b.0.total_cmp(&a.0));
        let kept = kept.into_iter().take(INHERITED / 4).map(|(_, test_point)| test_point.clone());
        kept.chain(extremes.chain(spread).map(|index| grid.get(index))).collect()
    }

    fn surprise(&self, test_point: &Sample) -> f64 {
        let found = self.polynomial.evaluate(&test_point.point);
        let outputs = found.iter().zip(&test_point.values).zip(&self.outputs);
        largest(outputs.map(|((&found, &value), output)| {
            in_units(output.role.difference(found, value), output.missed)
        }))
    }

    /// The least magnitude that `output` may have here. Beside `atol` it may touch 0 between the samples.
    pub fn floor(&self, output: usize, size: Size) -> f64 {
        let Observed { least, most, has_dip, .. } = self.outputs[output];
        if size.offset > 0.0 && has_dip && most > ROOM_FOR_A_ROOT * least { 0.0 } else { least }
    }

    /// The estimated error of one output.
    pub fn error(&self, output: usize) -> f64 {
        worse(
            self.decays.iter().map(|decays| decays[output].error).sum(),
            self.outputs[output].missed,
        )
    }

    /// Whether coefficients that matter beside `allowed` fall as slowly as those of a kink do.
    pub fn falls_slowly(&self, allowed: &[f64]) -> bool {
        self.slow_axes(allowed) > 0
    }

    /// The number of axes along which they do.
    pub fn slow_axes(&self, allowed: &[f64]) -> usize {
        let is_slow = |(decay, allowed): (&Decay, &f64)| {
            let over_second_half = decay.rate.powi(decay.nodes as i32 / 2);
            decay.error > HARMLESS * allowed
                && (decay.ratio > SLOW_RATIO || over_second_half > SLOW_FALL)
        };
        self.decays.iter().filter(|decays| decays.iter().zip(allowed).any(is_slow)).count()
    }

    /// Where the upper half of its degrees add most, beside what is `allowed`.
    pub fn roughest_point(&self, allowed: &[f64]) -> Vec<f64> {
        const PLACES: usize = 24;
        // They avoid round numbers, where a symmetric function has its special lines.
        let places = |span: &Span| {
            (0..PLACES)
                .map(|step| span.point((2.0 * step as f64 + 0.87) / PLACES as f64 - 1.0))
                .collect()
        };
        let axes: Vec<Vec<f64>> = self.draft.region.iter().map(places).collect();
        let mut lower = self.polynomial.clone();
        self.polynomial
            .lengths()
            .iter()
            .enumerate()
            .for_each(|(axis, length)| lower.coefficients.truncate(axis, length.div_ceil(2)));
        let [whole, lower] =
            [&self.polynomial, &lower].map(|polynomial| polynomial.on_grid(&axes).data);
        let excess =
            |&index: &usize| in_units(whole[index] - lower[index], allowed[index % allowed.len()]);
        let worst = (0..whole.len()).max_by(|a, b| excess(a).total_cmp(&excess(b))).unwrap_or(0);
        region::grid_points(&axes)[worst / allowed.len() * axes.len()..][..axes.len()].to_vec()
    }

    pub fn noise(&self, output: usize) -> f64 {
        self.draft.noise.as_ref().map_or(0.0, |noise| noise[output])
    }

    /// The error at single points that noise and rounding account for.
    pub fn unavoidable(&self, output: usize) -> f64 {
        NOISE_PEAK * self.noise(output) + ROUNDING * self.outputs[output].most
    }

    /// Whether the coefficients along `axis` have come down to the level of noise or rounding.
    fn has_bottomed_out(&self, axis: usize, output: usize) -> bool {
        let decay = &self.decays[axis][output];
        let margin = TAIL_OF_NOISE[self.decays.len() - 1];
        let of_noise = margin * self.noise(output) * (2.0 / decay.nodes as f64).sqrt();
        // Only on a full grid does noise spread evenly over the coefficients.
        let is_full = decay.nodes >= 17 && (decay.nodes - 1).is_power_of_two();
        decay.tail <= 2.0 * f64::EPSILON * self.outputs[output].most
            || (is_full && decay.tail <= of_noise)
    }

    /// What would bring the error of each output within `allowed`, or `None` if it is done.
    /// `must_resolve` forbids settling for the rounding of the cell's largest value.
    pub fn next_step(&self, allowed: &[f64], must_resolve: bool) -> Option<Refinement> {
        let step = self.usual_step(allowed, must_resolve)?;
        let Some(border) = self.outputs.iter().find_map(|output| output.underflow) else {
            return Some(step);
        };
        Some(match step {
            Refinement::Grow(_) if !border.has_mostly_vanished => step,
            _ if border.across.is_none() => step,
            // Halving along the border too would double the cells with each step towards it.
            _ => Refinement::Split { axes: Vec::from_iter(border.across), is_rough: false },
        })
    }

    fn usual_step(&self, allowed: &[f64], must_resolve: bool) -> Option<Refinement> {
        let (axes, outputs) = (0..self.decays.len(), 0..allowed.len());
        let is_drowned = |&output: &usize| {
            let Observed { least, most, role, .. } = self.outputs[output];
            !matches!(role, Role::Logarithm(_))
                && most > WIDE_RANGE * least
                && ROOM_FOR_NOISE * self.unavoidable(output) > allowed[output]
        };
        if let Some(output) = outputs.clone().find(is_drowned).filter(|_| must_resolve) {
            let variation = |&axis: &usize| self.decays[axis][output].variation;
            let axis = axes.max_by(|a, b| variation(a).total_cmp(&variation(b)))?;
            return Some(Refinement::Split { axes: vec![axis], is_rough: false });
        }

        // Each open axis with its worst output, and the error that it may have.
        let open: Vec<(usize, usize, f64)> = axes
            .filter_map(|axis| {
                let share = |output: usize| allowed[output] / self.decays.len() as f64;
                let excess =
                    |output: usize| in_units(self.decays[axis][output].error, share(output));
                let is_open = |&output: &usize| {
                    excess(output) > 1.0
                        && self.error(output) > allowed[output]
                        && !self.has_bottomed_out(axis, output)
                };
                let worst = outputs
                    .clone()
                    .filter(is_open)
                    .max_by(|&a, &b| excess(a).total_cmp(&excess(b)))?;
                Some((axis, worst, share(worst)))
            })
            .collect();
        if open.is_empty() {
            let is_missed = |output: usize| {
                let outliers = if self.is_noisy(output) { OUTLIERS } else { 1.0 };
                self.outputs[output].missed
                    > allowed[output].max(outliers * self.unavoidable(output))
            };
            if outputs.clone().any(is_missed) {
                return Some(self.step_towards_miss());
            }
            let mut noisy = outputs.filter(|&output| self.noise(output) > allowed[output]);
            return noisy.find_map(|output| self.step_to_average(output));
        }
        Some(self.step_along(&open))
    }

    /// A finer grid, if there are too few nodes to tell `output` from its noise.
    fn step_to_average(&self, output: usize) -> Option<Refinement> {
        let mut sizes = self.draft.sizes.clone();
        // The parts of a function that had to be split would multiply the cost.
        if !self.is_noisy(output) || self.draft.depth > 0 {
            return None;
        }
        let threshold = self.noise_threshold(output);
        let coefficients = column(&self.polynomial.coefficients.data, output, self.outputs.len());
        let terms = coefficients.filter(|c| c.abs() >= threshold).count();
        if self.draft.grid_size() >= (NODES_PER_TERM * terms).min(MAX_SMOOTHING_GRID) {
            return None;
        }
        let can_grow =
            |&axis: &usize| sizes[axis] < MAX_NODES && self.has_bottomed_out(axis, output);
        let axis = (0..sizes.len()).filter(can_grow).min_by_key(|&axis| sizes[axis])?;
        sizes[axis] = sizes[axis].next_power_of_two() + 1;
        Some(Refinement::Grow(sizes))
    }

    /// The size that hardly any coefficient of `output` reaches by noise alone.
    fn noise_threshold(&self, output: usize) -> f64 {
        let lengths = self.polynomial.lengths();
        let expected = lengths.iter().fold(self.noise(output), |s, &n| s * (2.0 / n as f64).sqrt());
        // The noise was measured on few points, and may be a little larger. Most coefficients are
        // noise, so their median size tells.
        let coefficients = column(&self.polynomial.coefficients.data, output, self.outputs.len());
        let mut sizes: Vec<f64> = coefficients.map(f64::abs).collect();
        let count = sizes.len();
        let median = *sizes.select_nth_unstable_by(count / 2, f64::total_cmp).1;
        let deviation = (median / MEDIAN_SIZE).max(expected).min(NOISE_DOUBT * expected);
        // The largest of n normal values lies near √(2 ln n) deviations.
        deviation * ((2.0 * (count as f64).ln()).sqrt() + EXTREME_SPREAD)
    }

    fn step_along(&self, open: &[(usize, usize, f64)]) -> Refinement {
        // The nodes before which decay is not trusted, and the most that it is worth growing to.
        let (patience, reach) = if self.draft.is_rough {
            (ROUGH_PATIENCE, ROUGH_REACH)
        } else {
            (17, MAX_NODES as f64)
        };
        let (mut sizes, mut slow, mut full) = (self.draft.sizes.clone(), Vec::new(), Vec::new());
        for &(axis, output, allowed) in open {
            let (decay, size) = (&self.decays[axis][output], self.draft.sizes[axis]);
            let is_level = decay.ratio > LEVEL_RATIO && size >= patience;
            let halving_was_futile = self
                .draft
                .parent_error
                .as_ref()
                .is_some_and(|error| decay.error > FUTILE_HALVING * error[output]);
            if is_level && (self.draft.noise.is_none() || halving_was_futile) {
                return Refinement::MeasureNoise;
            }
            // Coefficients go no lower than the noise, so there is no point in aiming below it.
            let needed = decay.nodes_needed(
                allowed.max(self.noise(output)).max(f64::EPSILON * self.outputs[output].most),
            );
            let is_in_noise = decay.tail < NEAR_NOISE * self.noise(output);
            if size >= MAX_NODES || decay.nodes < size {
                full.push(axis);
            } else if is_in_noise || (!decay.is_resolved() && size >= 17) {
                sizes[axis] = size.next_power_of_two() + 1;
            } else if decay.is_resolved() && size >= patience && needed > reach {
                slow.push(axis);
            } else {
                // Decay often speeds up, so go only part of the way.
                sizes[axis] = next_size(
                    size,
                    (size as f64 + 0.5 * (needed - size as f64)).min(MAX_GROWTH * size as f64),
                );
            }
        }
        if !slow.is_empty() || !full.is_empty() {
            return Refinement::Split { is_rough: !slow.is_empty(), axes: [slow, full].concat() };
        }
        if sizes.iter().product::<usize>() > self.max_grid() {
            let longest = open.iter().map(|open| open.0).max_by_key(|&axis| sizes[axis]);
            return Refinement::Split { axes: longest.into_iter().collect(), is_rough: false };
        }
        Refinement::Grow(sizes)
    }

    fn max_grid(&self) -> usize {
        if self.outputs.iter().any(|output| output.underflow.is_some()) {
            underflow::MAX_GRID
        } else {
            MAX_GRID
        }
    }

    /// The grid shows no sign of what a test point has seen, so it gives no hint of an axis.
    fn step_towards_miss(&self) -> Refinement {
        let Draft { sizes, noise, region, .. } = &self.draft;
        let grow =
            |&size: &usize| size.max(next_size(size, BLIND_GROWTH * size as f64).min(BLIND_NODES));
        let grown: Vec<usize> = sizes.iter().map(grow).collect();
        if noise.is_none() && grown == *sizes {
            Refinement::MeasureNoise
        } else if grown != *sizes && grown.iter().product::<usize>() <= self.max_grid() {
            Refinement::Grow(grown)
        } else {
            Refinement::Split { axes: (0..region.len()).collect(), is_rough: false }
        }
    }

    /// The interpolant without what is noise, and without terms that matter less than `negligible`.
    pub fn smoothed(&self, negligible: &[f64]) -> Polynomial {
        let mut polynomial = self.polynomial.clone();
        let outputs = negligible.len();
        for output in (0..outputs).filter(|&output| self.is_noisy(output)) {
            let threshold = self.noise_threshold(output);
            for c in
                polynomial.coefficients.data[outputs..].iter_mut().skip(output).step_by(outputs)
            {
                *c = if c.abs() < threshold { 0.0 } else { *c };
            }
        }
        // Only a cell of a few subnormal doubles can overflow, and then only if it is unfinished.
        polynomial.coefficients.data.iter_mut().filter(|c| !c.is_finite()).for_each(|c| *c = 0.0);
        polynomial.shorten(negligible);
        polynomial
    }

    /// Whether noise, beyond the rounding of the result itself, shows in the coefficients.
    pub fn is_noisy(&self, output: usize) -> bool {
        self.noise(output) > 2.0 * f64::EPSILON * self.outputs[output].most
            && (0..self.decays.len()).any(|axis| self.has_bottomed_out(axis, output))
    }

    pub fn share(&self, whole: &[Span]) -> f64 {
        region::share(&self.draft.region, whole)
    }
}

/// The largest size up to `wanted` at which the nested nodes are evenly spread, but more than `size`.
/// Those are 5, 7, 9, 11, 13, 15, 17, 21, 25, 29, 33, 41, …
fn next_size(size: usize, wanted: f64) -> usize {
    let after = |size: usize| size + ((1 << (size - 1).max(1).ilog2()) / 4).max(2);
    let mut next = after(size);
    while after(next) as f64 <= wanted {
        next = after(next);
    }
    next.min(MAX_NODES)
}
