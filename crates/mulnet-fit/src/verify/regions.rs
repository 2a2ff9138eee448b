//! The last check of a model that has regions: at random points of the whole domain, and on both sides of
//! every border. Each region has been judged on its own.
//!
//! A point within half the slack of one of the model's jumps may have either side's answer. Probes just
//! beyond that show that the true jump is within the other half.

use mulnet_runtime::{
    accuracy::tolerance::{Role, Size},
    base::{
        error::Result,
        random::Random,
        samples::{Sample, Samples},
    },
    eval::Evaluator,
    model::{borders::Borders, report::OutputReport},
    network::Regions,
};

use super::{errors::Comparison, points::probes};
use crate::{
    problem::{Budgeted, Failures, Problem, Stop, stop_of},
    source::Source,
};

/// The most coordinates that are drawn to find points that the condition allows.
const MAX_DRAWN: usize = 4_000_000;
/// The most points beyond the condition that are kept. They cost no calls.
const MOST_OUTSIDE: usize = 20_000;
/// The lines that look for the model's borders, and the most crossings of those between two regions that are
/// probed, as shares of the random checks.
const LINES: usize = 20_000;
const CROSSINGS: [f64; 2] = [0.125, 0.5];
/// The share of the slack within which a point is excused, and that at which the probes stand.
const EXCUSED: f64 = 0.5;
const PROBED: f64 = 0.52;
/// The misses that the next round is told of, and the failures that are looked at for an edge.
const TOLD: usize = 8;
const FAILURES_LOOKED_AT: usize = 3;

/// The forks at which the function jumps. Each has the number of the first region of each side and that after
/// the last, and the share of the slack that it may take.
#[derive(Default)]
pub(crate) struct Jumps(Vec<([usize; 3], f64)>);

impl Jumps {
    pub fn add(&mut self, regions: [usize; 3], leeway: f64) {
        self.0.push((regions, leeway));
    }

    /// That of the fork between two regions, which is 0 unless it is a jump.
    fn leeway(&self, a: Option<usize>, b: Option<usize>) -> f64 {
        let Some((a, b)) = a.zip(b) else { return 0.0 };
        let parts = |&&([first, middle, end], _): &&([usize; 3], f64)| {
            (first..middle).contains(&a.min(b)) && (middle..end).contains(&a.max(b))
        };
        self.0.iter().find(parts).map_or(0.0, |fork| fork.1)
    }
}

/// Random points of the domain. They are drawn first, since they also show how large the function is.
pub(crate) struct RegionChecks {
    /// A point without values has NaN.
    samples: Samples,
    /// The share of the box that each stands for.
    weights: Vec<f64>,
    /// Points that the condition rules out.
    outside: Vec<f64>,
    stream: u64,
    count: usize,
}

pub(crate) struct Verdict {
    /// What the checks have seen.
    pub per_output: Vec<OutputReport>,
    pub misses: Vec<Vec<f64>>,
    pub stop: Option<Stop>,
    pub samples: Vec<Sample>,
    pub calls: usize,
}

impl RegionChecks {
    pub fn draw(problem: &Problem, source: &mut Source, stream: u64) -> Budgeted<Self> {
        let (domain, count) = (&problem.chart.domain, problem.budget.checks);
        let (inputs, random) = (domain.dimension(), &mut Random::new(!problem.seed, !(stream + 7)));
        let (mut points, mut weights, mut outside) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..(MAX_DRAWN / inputs).max(count) {
            let (point, weight) = source.constraints.draw(domain, random)?;
            if source.constraints.allow(&point)?[0] {
                points.extend(point);
                weights.push(weight);
            } else if outside.len() < MOST_OUTSIDE * inputs {
                outside.extend(point);
            }
            if weights.len() == count {
                break;
            }
        }
        let values = source.attempt(&points, true)?;
        let samples = Samples { points, values, ..Samples::empty(inputs, source.outputs()) };
        let failed = (0..samples.len()).filter(|&index| samples.values_at(index)[0].is_nan());
        let failed: Vec<f64> = failed
            .take(FAILURES_LOOKED_AT)
            .flat_map(|index| samples.point(index))
            .copied()
            .collect();
        source.refuse_scattered(&failed)?;
        Ok(Self { samples, weights, outside, stream, count })
    }

    /// The calls that judging may take.
    pub fn still_needed(&self) -> usize {
        2 * self.count
    }

    fn with_values(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.samples.len()).filter(|&index| !self.samples.values_at(index)[0].is_nan())
    }

    pub fn some_with_values(&self) -> impl Iterator<Item = &[f64]> {
        self.with_values().take(1000).map(|index| self.samples.point(index))
    }

    /// Those of the whole function.
    pub fn sizes(&self, source: &Source) -> Vec<Size> {
        let size = |output: usize| {
            let (size, role) = (source.given_size(output), Role::of(output, source.is_complex()));
            let square = |index: usize| {
                (role.magnitude(self.samples.values_at(index), output) / size.peak).powi(2)
            };
            let [sum, weight] = self.with_values().fold([0.0; 2], |[sum, weight], index| {
                [sum + self.weights[index] * square(index), weight + self.weights[index]]
            });
            Size { rms: size.peak * (sum / weight).sqrt().max(0.0), ..size }
        };
        (0..source.outputs()).map(size).collect()
    }

    /// It keeps up to `kept` of the random checks for plots.
    pub fn judge(
        &self,
        problem: &Problem,
        (regions, jumps): (&Regions, &Jumps),
        sizes: &[Size],
        kept: usize,
        source: &mut Source,
    ) -> Result<Verdict> {
        let (domain, before) = (&problem.chart.domain, source.calls());
        let model = Judged {
            problem,
            evaluator: Evaluator::on(regions.clone(), domain),
            borders: Borders::new(regions, domain),
            jumps,
            sizes,
        };
        let mut samples = self.samples.clone();
        let points = self.aimed(&model, source)?;
        let stop =
            stop_of(source.attempt(&points, true).map(|values| samples.extend(&points, &values)))?;
        let found = model.evaluator.values(&samples.points, source.threads);

        let (mut compared, mut values) =
            (Samples::empty(samples.inputs, samples.outputs), Vec::new());
        let (mut uniform, mut misses, mut misplaced) = (0, Vec::new(), Vec::new());
        for (index, found) in found.chunks(samples.outputs).enumerate() {
            let (point, truths) = (samples.point(index), samples.values_at(index));
            if truths[0].is_nan() || found[0].is_nan() {
                misplaced.extend((truths[0].is_nan() != found[0].is_nan()).then_some(index));
                continue;
            }
            let error = model.error(found, truths);
            if error > problem.tolerance.tol {
                if model.is_beside_a_jump(point) {
                    continue;
                }
                misses.push((error, point.to_vec()));
            }
            compared.extend(point, truths);
            values.extend_from_slice(found);
            uniform += usize::from(index < self.samples.len());
        }
        let mut wrong = Vec::new();
        let later =
            stop_of(model.unexcused(&samples, &misplaced, source).map(|points| wrong = points))?;
        let stop = stop.or(later).map(|cause| Stop::Unchecked(cause.into()));
        misses.sort_by(|a, b| b.0.total_cmp(&a.0));
        let stop = match (wrong.first(), misses.first()) {
            (Some(point), _) => Some(Stop::Border(domain.describe(point), None)),
            (_, Some((_, point))) if model.is_beside_a_border(point) => {
                Some(Stop::Border(domain.describe(point), None))
            }
            (_, first) => stop.or(first.map(|_| Stop::Missed)),
        };
        let comparison = Comparison {
            samples: &compared,
            found: &values,
            uniform: 0..if uniform > 0 { uniform } else { compared.len() },
        };
        Ok(Verdict {
            per_output: sizes
                .iter()
                .enumerate()
                .map(|(output, &size)| comparison.report(output, problem.tolerance.measure, size))
                .collect(),
            misses: wrong
                .into_iter()
                .take(TOLD)
                .chain(misses.into_iter().take(TOLD).map(|miss| miss.1))
                .collect(),
            stop,
            samples: (0..uniform.min(kept)).map(|index| compared.get(index)).collect(),
            calls: self.samples.len() + source.calls() - before,
        })
    }

    /// The points beside the random ones: the peaks, the faces, and the borders of the model and of the domain.
    fn aimed(&self, model: &Judged, source: &mut Source) -> Result<Vec<f64>> {
        let (domain, inputs) = (&model.problem.chart.domain, self.samples.inputs);
        let few = (CROSSINGS[0] * self.count as f64).ceil() as usize;
        let mut points = [source.given_peak_points(), self.outside.clone()].concat();
        for (index, point) in probes(domain.spans(), 2 * few).chunks(inputs).enumerate() {
            let mut nearest = point.to_vec();
            if !source.constraints.clamp(&mut nearest)? {
                points.extend_from_slice(point);
            }
            // The later ones crowd towards the faces.
            points.extend(nearest.into_iter().filter(|_| index >= few));
        }
        if let Some(condition) = &source.constraints.condition {
            let pairs = self.samples.points.chunks(inputs).zip(self.outside.chunks(inputs));
            points.extend(
                pairs
                    .take(few.min(LINES / 10))
                    .flat_map(|(inside, outside)| condition.last_positive(inside, outside)),
            );
        }

        // Each line runs along one axis, which is the direction in which the slack is measured.
        let random = &mut Random::new(model.problem.seed, !(self.stream + 7));
        let (mut from, mut to) = (Vec::new(), Vec::new());
        for line in 0..LINES.min(MAX_DRAWN / 10 / inputs) {
            let mut point: Vec<f64> =
                match self.samples.points.chunks(inputs).nth(line / 2).filter(|_| line % 2 == 0) {
                    Some(known) => known.to_vec(),
                    None => domain
                        .inputs()
                        .iter()
                        .map(|input| input.point(random.between(-1.0, 1.0)))
                        .collect(),
                };
            from.extend_from_slice(&point);
            let axis = random.below(inputs);
            point[axis] = domain.inputs()[axis].point(random.between(-1.2, 1.2).clamp(-1.0, 1.0));
            to.extend(point);
        }
        let [near, far] = model.borders.crossings(&from, &to);
        let sides = model.borders.regions(&near).into_iter().zip(model.borders.regions(&far));
        // The first crossing between each two regions comes before the second between any.
        let mut counts = std::collections::HashMap::new();
        let mut crossings: Vec<_> = sides
            .zip(near.chunks(inputs).zip(far.chunks(inputs)))
            .map(|((a, b), ends)| {
                let count = counts.entry((a.min(b), a.max(b))).or_insert(0);
                *count += 1;
                (*count, (a, b), ends)
            })
            .collect();
        crossings.sort_by_key(|crossing| crossing.0);
        let most = (CROSSINGS[1] * self.count as f64).ceil() as usize;
        for (_, (a, b), (near, far)) in
            crossings.into_iter().take(most).take_while(|crossing| crossing.0 <= few)
        {
            let slack = if a.is_none() || b.is_none() { 1.0 } else { model.jumps.leeway(a, b) };
            for (own, other) in [(near, far), (far, near)] {
                let beyond = |axis: usize| match own[axis] - other[axis] {
                    0.0 => own[axis],
                    step => model.moved(own[axis], axis, slack * PROBED.copysign(step)),
                };
                points.extend((0..inputs).map(beyond));
            }
        }
        Ok(points)
    }
}

struct Judged<'a> {
    problem: &'a Problem,
    evaluator: Evaluator,
    borders: Borders,
    jumps: &'a Jumps,
    sizes: &'a [Size],
}

impl Judged<'_> {
    /// The largest of all outputs.
    fn error(&self, found: &[f64], truths: &[f64]) -> f64 {
        let error = |output: usize| {
            self.problem.tolerance.measure.error(self.sizes[output], found[output], truths, output)
        };
        (0..found.len()).map(error).fold(0.0, f64::max)
    }

    /// The coordinate `x` of `axis`, moved by a `share` of the slack.
    fn moved(&self, x: f64, axis: usize, share: f64) -> f64 {
        let span = self.problem.chart.domain.spans()[axis];
        span.clamp(x + share * self.problem.border * span.width())
    }

    /// The points at a `share` of the slack from `point`, along each axis.
    fn around(&self, point: &[f64], share: f64) -> Vec<f64> {
        let mut points = point.repeat(2 * point.len());
        for (index, own) in points.chunks_mut(point.len()).enumerate() {
            own[index / 2] =
                self.moved(own[index / 2], index / 2, if index % 2 == 0 { share } else { -share });
        }
        points
    }

    fn is_beside_a_jump(&self, point: &[f64]) -> bool {
        let own = self.borders.regions(point)[0];
        let mut leeways: Vec<f64> = self.jumps.0.iter().map(|fork| fork.1).collect();
        leeways.dedup();
        leeways.into_iter().any(|leeway| {
            let others = self.borders.regions(&self.around(point, EXCUSED * leeway));
            others.into_iter().any(|other| self.jumps.leeway(own, other) >= leeway)
        })
    }

    fn is_beside_a_border(&self, point: &[f64]) -> bool {
        let own = self.borders.regions(point)[0];
        self.borders.regions(&self.around(point, 1.0)).into_iter().any(|other| other != own)
    }

    /// Of the `misplaced` samples, at which only one of the model and the function has values: the points that have
    /// no edge within the slack. Beside an edge that the user states, the model must not end early.
    fn unexcused(
        &self,
        samples: &Samples,
        misplaced: &[usize],
        source: &mut Source,
    ) -> Budgeted<Vec<Vec<f64>>> {
        let mut wrong = Vec::new();
        for batch in misplaced.chunks(16 * TOLD) {
            let around: Vec<f64> =
                batch.iter().flat_map(|&index| self.around(samples.point(index), 1.0)).collect();
            let (values, allowed) =
                (source.attempt(&around, false)?, source.constraints.allow(&around)?);
            let neighbours = values
                .chunks(2 * samples.inputs * samples.outputs)
                .zip(allowed.chunks(2 * samples.inputs));
            for (&index, (values, allowed)) in batch.iter().zip(neighbours) {
                let mut others = values.iter().step_by(samples.outputs).zip(allowed);
                let is_excused = match samples.values_at(index)[0].is_nan() {
                    true => others.any(|(value, _)| !value.is_nan()),
                    false => {
                        self.problem.failures == Failures::Outside
                            && others.any(|(value, &is_allowed)| value.is_nan() && is_allowed)
                    }
                };
                wrong.extend((!is_excused).then(|| samples.point(index).to_vec()));
            }
            if !wrong.is_empty() {
                break;
            }
        }
        Ok(wrong)
    }
}
