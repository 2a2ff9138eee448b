//! Halving the parts with the largest bounds, until all are near an error that was really found.
//!
//! The result rests on one thing only: every point is in a part whose bound was counted. The order,
//! the goals and the choice of axis decide just how long it takes and how tight the bound is.

use std::{cmp::Ordering, collections::BinaryHeap, time::Instant};

use mulnet_runtime::{
    accuracy::tolerance::{Measure, in_units},
    base::{error::Result, float::largest, parallel, progress::Watch},
};

use super::{
    claim::{Claim, Examined, Subbox},
    interval::Interval,
    peaks,
};

/// What a proof may still spend.
pub(crate) struct Allowance {
    /// In nanoseconds as counted.
    pub work: u64,
    pub deadline: Option<Instant>,
    pub threads: usize,
}

/// How near to the largest error found a bound must come, by the number of inputs.
const TIGHTNESS: [f64; 3] = [1.05, 1.2, 1.5];
/// A bound this far below the function's size is mostly rounding, which halving does not reduce.
const NEGLIGIBLE: f64 = 1e-13;
/// Once the verdict is known, this much work and four times that so far may go into the details.
const WORK_FOR_DETAILS: u64 = 300_000_000;
/// The work between looks at the clock and the callback.
const BATCH_WORK: u64 = 50_000_000;
const MAX_BATCH: u64 = 64;
/// Waiting parts take 300 MB at this many bounds in all.
const MAX_WAITING: usize = 1_000_000;
const MAX_SUSPECTS: usize = 256;

/// What is known of one output. Errors are over |f| for `relative`, and otherwise absolute.
#[derive(Clone, Default)]
pub(super) struct OutputBounds {
    /// Holds on all the parts counted so far.
    pub bound: f64,
    pub absolute_bound: f64,
    /// A value that |f| reaches.
    pub peak: f64,
    /// The largest bound at a single point, which no halving can get below.
    pub floor: PointError,
    /// The largest error that is certain, and the same in the output's own units.
    pub certain: PointError,
    pub absolute_certain: f64,
}

#[derive(Clone, Default)]
pub(super) struct PointError {
    pub error: f64,
    pub point: Vec<f64>,
}

impl PointError {
    fn raise(&mut self, error: f64, point: &[f64]) {
        if error > self.error || self.point.is_empty() {
            *self = Self { error, point: point.to_vec() };
        }
    }
}

/// A part that has been examined.
struct Open {
    part: Subbox,
    findings: Examined,
    /// The widths of the cell that it came from, and the halvings since.
    origin: [f64; 3],
    depth: usize,
    /// Its bound over the error allowed, for the worst output.
    urgency: f64,
    /// Whether the last halving gained little, perhaps since it took the wrong axis.
    is_stalled: bool,
}

/// Among equals the smaller part comes first, which leads straight to a pole or a spike.
impl Ord for Open {
    fn cmp(&self, other: &Self) -> Ordering {
        self.urgency.total_cmp(&other.urgency).then(self.depth.cmp(&other.depth))
    }
}

impl PartialOrd for Open {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Open {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Open {}

pub(super) struct Search<'a> {
    claim: &'a Claim<'a>,
    pub tallies: Vec<OutputBounds>,
    /// Points whose bound is above the tolerance, each with how many times.
    pub suspects: Vec<(f64, Vec<f64>)>,
    /// The budget that ran out, and a point of the worst part left.
    pub shortfall: Option<(&'static str, Vec<f64>)>,
    waiting: BinaryHeap<Open>,
    spent: u64,
    /// The parts to take at a time. It depends on counted work alone, so results repeat.
    batch: usize,
}

impl<'a> Search<'a> {
    /// Afterwards, the bounds of the tallies hold on the whole domain. They may be infinite.
    pub fn run(claim: &'a Claim, allowance: &mut Allowance, watch: &mut Watch) -> Result<Self> {
        let peaks = peaks::reached(claim, allowance.threads, watch)?;
        let mut search = Self {
            claim,
            tallies: peaks
                .into_iter()
                .map(|peak| OutputBounds { peak, ..OutputBounds::default() })
                .collect(),
            suspects: Vec::new(),
            shortfall: None,
            waiting: BinaryHeap::new(),
            spent: 0,
            batch: 2,
        };
        let mut unseen = claim.parts();
        let (cells, mut enough) = (unseen.len(), u64::MAX);
        loop {
            watch.tick()?;
            let next = unseen.last().or(search.waiting.peek().map(|open| &open.part));
            let Some(next) = next.filter(|_| search.spent <= enough) else { break };
            if let Some(budget) = search.exhausted(allowance) {
                let point = next.region.iter().map(|span| span.point(0.0)).collect();
                search.shortfall = Some((budget, point));
                break;
            }
            if unseen.is_empty() {
                search.halve_worst(allowance.threads);
            } else {
                let parts = unseen.split_off(unseen.len().saturating_sub(search.batch));
                search.begin(parts, allowance.threads);
                watch.progress.fraction =
                    watch.progress.fraction.max(0.5 - 0.5 * unseen.len() as f64 / cells as f64);
            }
            let is_within = search.waiting.peek().is_none_or(|open| open.urgency <= 1.0);
            if unseen.is_empty() && is_within || search.has_failed() {
                enough = enough.min(WORK_FOR_DETAILS + 5 * search.spent);
            } else {
                enough = u64::MAX;
            }
        }
        std::mem::take(&mut search.waiting).iter().for_each(|open| search.count(open));
        if !unseen.is_empty() {
            for tally in &mut search.tallies {
                (tally.bound, tally.absolute_bound) = (f64::INFINITY, f64::INFINITY);
            }
        }
        search.trim_suspects();
        allowance.work = allowance.work.saturating_sub(search.spent);
        Ok(search)
    }

    fn exhausted(&self, allowance: &Allowance) -> Option<&'static str> {
        if self.spent > allowance.work {
            Some("work")
        } else if self.waiting.len() * self.tallies.len() > MAX_WAITING {
            Some("memory")
        } else {
            allowance.deadline.is_some_and(|deadline| Instant::now() > deadline).then_some("time")
        }
    }

    /// The error that counts as 1 in the measure, or less.
    pub fn unit(&self, tally: &OutputBounds) -> f64 {
        if self.claim.tolerance.measure == Measure::Scaled { tally.peak } else { 1.0 }
    }

    /// An error that is surely within the tolerance.
    pub fn allowed(&self, tally: &OutputBounds) -> f64 {
        (Interval::point(self.claim.tolerance.tol) * self.unit(tally)).low
    }

    fn has_failed(&self) -> bool {
        self.tallies.iter().any(|tally| tally.floor.error > self.allowed(tally))
    }

    fn tightness(&self) -> f64 {
        TIGHTNESS[self.claim.bounds.len() - 1]
    }

    /// For each output, the bound that is good enough. It never falls.
    fn goals(&self) -> Vec<f64> {
        let goal = |tally: &OutputBounds| {
            let size = match self.claim.tolerance.measure {
                Measure::Absolute => tally.peak.min(1.0),
                _ => self.unit(tally),
            };
            (self.tightness() * tally.floor.error).max(NEGLIGIBLE * size).min(self.allowed(tally))
        };
        self.tallies.iter().map(goal).collect()
    }

    /// Whether halving has nothing to add: the part is good enough, or has a point that fails about
    /// as badly as any of it can.
    fn is_settled(&self, open: &Open, goals: &[f64]) -> bool {
        let Examined { everywhere, at_point, .. } = &open.findings;
        let is_settled = |(output, tally): (usize, &OutputBounds)| {
            let (bound, floor) = (everywhere[output].error.high, at_point[output].error.high);
            bound <= goals[output]
                || floor > self.allowed(tally) && bound <= self.tightness() * floor
        };
        self.tallies.iter().enumerate().all(is_settled)
            || open.part.region.iter().all(|span| span.low == span.high)
    }

    fn count(&mut self, open: &Open) {
        for (tally, errors) in self.tallies.iter_mut().zip(&open.findings.everywhere) {
            tally.bound = largest([tally.bound, errors.error.high]);
            tally.absolute_bound = largest([tally.absolute_bound, errors.absolute.high]);
        }
    }

    /// Examines whole cells.
    fn begin(&mut self, parts: Vec<Subbox>, threads: usize) {
        let (claim, goals) = (self.claim, self.goals());
        self.work_on(parts, threads, |part| {
            let origin =
                std::array::from_fn(|axis| part.region.get(axis).map_or(0.0, |s| s.width()));
            let findings = claim.examine(&part, &goals);
            vec![Open { part, findings, origin, depth: 0, urgency: 0.0, is_stalled: false }]
        });
    }

    fn halve_worst(&mut self, threads: usize) {
        let (claim, goals, mut worst) = (self.claim, self.goals(), Vec::new());
        while worst.len() < self.batch
            && let Some(open) = self.waiting.pop()
        {
            if self.is_settled(&open, &goals) { self.count(&open) } else { worst.push(open) }
        }
        self.work_on(worst, threads, |open| halve(claim, &open, &goals));
    }

    /// Takes in the parts that `examine` makes of each job.
    fn work_on<Job: Send>(
        &mut self,
        jobs: Vec<Job>,
        threads: usize,
        examine: impl Fn(Job) -> Vec<Open> + Sync,
    ) {
        let mut results: Vec<Vec<Open>> = jobs.iter().map(|_| Vec::new()).collect();
        let work = |(): &mut (), (job, result): (Job, &mut Vec<Open>)| *result = examine(job);
        parallel::for_each(threads, jobs.into_iter().zip(&mut results), || (), work);
        let work: u64 = results.iter().flatten().map(|open| open.findings.work).sum();
        self.spent += work;
        self.batch = (BATCH_WORK * results.len() as u64 / work.max(1)).clamp(2, MAX_BATCH) as usize;

        results.iter().flatten().for_each(|open| self.note_point(&open.findings));
        let goals = self.goals();
        for mut open in results.into_iter().flatten() {
            let outputs = open.findings.everywhere.iter().zip(&self.tallies);
            open.urgency =
                largest(outputs.map(|(of, tally)| in_units(of.error.high, self.allowed(tally))));
            if self.is_settled(&open, &goals) { self.count(&open) } else { self.waiting.push(open) }
        }
    }

    fn note_point(&mut self, Examined { point, at_point, .. }: &Examined) {
        for (tally, errors) in self.tallies.iter_mut().zip(at_point) {
            tally.peak = tally.peak.max(errors.size.low);
            tally.floor.raise(errors.error.high, point);
            tally.certain.raise(errors.error.low, point);
            tally.absolute_certain = tally.absolute_certain.max(errors.absolute.low);
        }
        let outputs = at_point.iter().zip(&self.tallies);
        let excess =
            largest(outputs.map(|(at, tally)| in_units(at.error.high, self.allowed(tally))));
        if excess > 1.0 {
            self.suspects.push((excess, point.clone()));
        }
        if self.suspects.len() > 2 * MAX_SUSPECTS {
            self.trim_suspects();
        }
    }

    fn trim_suspects(&mut self) {
        self.suspects.sort_by(|a, b| b.0.total_cmp(&a.0));
        self.suspects.dedup();
        self.suspects.truncate(MAX_SUSPECTS);
    }
}

/// The halves along the axis that has been halved least. After a stall the other axes are tried too,
/// since a ridge or a kink along one axis gains nothing from halving that one.
fn halve(claim: &Claim, open: &Open, goals: &[f64]) -> Vec<Open> {
    /// Below this many times its goal, a bound falls slowly whatever the axis.
    const FAR: f64 = 4.0;
    /// A halving that leaves more than this share of the bound has stalled: a kink would leave half.
    const STALL: f64 = 0.7;
    /// Another axis must leave less than this share, since uneven boxes cost more later.
    const CLEAR_GAIN: f64 = 0.75;
    let excess = |findings: &Examined| {
        let outputs = findings.everywhere.iter().zip(goals);
        largest(outputs.map(|(errors, &goal)| in_units(errors.error.high, goal))).min(f64::MAX)
    };
    let (region, before) = (&open.part.region, excess(&open.findings));
    let share = |axis: &usize| region[*axis].width() / open.origin[*axis];
    let mut axes: Vec<usize> =
        (0..region.len()).filter(|&axis| region[axis].width() > 0.0).collect();
    axes.sort_by(|a, b| share(b).total_cmp(&share(a)));
    let along = |axis: usize| {
        let halves = claim.halves(&open.part, axis).map(|part| (claim.examine(&part, goals), part));
        let left: f64 = halves.iter().map(|half| (excess(&half.0) / before).min(1.0)).sum();
        (left, halves)
    };
    let (mut best, mut wasted) = (along(axes[0]), 0);
    for &axis in axes[1..].iter().filter(|_| open.is_stalled) {
        let mut other = along(axis);
        if other.0 < CLEAR_GAIN * best.0 {
            std::mem::swap(&mut best, &mut other);
        }
        wasted += other.1.iter().map(|half| half.0.work).sum::<u64>();
    }
    best.1[0].0.work += wasted;
    let child = |(findings, part): (Examined, Subbox)| {
        let is_stalled = excess(&findings) > FAR.max(STALL * before);
        Open { part, findings, is_stalled, depth: open.depth + 1, ..*open }
    };
    best.1.into_iter().map(child).collect()
}
