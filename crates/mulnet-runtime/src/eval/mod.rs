//! The tuned evaluator. All the `unsafe` code of the library lives below this module.
//!
//! A network is compiled into a [`plan`], which [`batch`] runs layer after layer over tiles of points
//! that stay in cache. A network of one layer goes [`direct`] instead. The kernels are written once in
//! terms of [`lanes`], and [`isa`] compiles them for each instruction set. Pieces have several, among
//! which [`cost`] chooses. At a fork of [`Regions`], points are parted into [`sides`].
//!
//! Proofs rest on `Tape::of_kernels`, and a test holds these kernels to it bit for bit.
//!
//! Of this crate, it may use `base`, `geometry`, `accuracy` and `network`.

mod batch;
mod cost;
mod direct;
mod elementary;
mod entry;
mod exit;
mod horner;
mod isa;
mod kernels;
mod lanes;
pub mod lines;
mod locate;
mod patches;
#[cfg(target_arch = "x86_64")]
mod picks;
mod plan;
mod rows;
mod sides;
mod sorted;
mod sums;
#[cfg(test)]
mod tests;
mod tile;
mod whole;

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicUsize, Ordering},
};

use self::{
    batch::{Batch, Pass},
    direct::Direct,
    plan::Plan,
    sides::Rows,
    tile::MAX_TILE,
};
pub use self::{
    cost::{Layout, Target},
    elementary::{EXP_RANGE, LOG_RANGE},
    entry::Points,
    exit::Outside,
    isa::{Isa, Processor},
    locate::Lattice,
};
use crate::{
    base::parallel,
    geometry::{
        domain::Domain,
        region::{Frame, Span},
    },
    network::{Network, Regions, Valid},
};

/// The name of the instruction set in use: `avx512`, `avx2`, `neon` or `portable`.
///
/// It is the best that the processor has, unless the environment variable `MULNET_ISA` names another.
pub fn instruction_set() -> &'static str {
    Isa::chosen().name()
}

/// A network with this many values alive at once would need 128 MB of scratch for a tile, so it is
/// run one point at a time.
const MAX_TILED_SLOTS: usize = 1 << 18;
/// With fewer points, most of a tile would be wasted.
const MIN_TILED_POINTS: usize = 3;
/// The work handed to a thread at a time, in multiply-adds: some 100 µs, twice the cost of starting one.
const WORK_PER_JOB: usize = 2_000_000;
/// Moving a point in and out takes about as long as this many multiply-adds.
const WORK_PER_POINT: usize = 25;
/// Sorting numbers the points of a batch with 32 bits.
const MAX_BATCH: usize = 1 << 30;
/// A job this many times the least that is worth sorting gains nearly all that sorting can.
const WELL_SORTED: usize = 32;

#[derive(Debug)]
pub struct Evaluator {
    network: Valid,
    inputs: Vec<(Span, Frame)>,
    /// The inputs that take only whole numbers.
    whole: Vec<usize>,
    isa: Isa,
    for_tiles: OnceLock<Plan>,
    for_one_point: OnceLock<Plan>,
    direct: OnceLock<Option<Direct>>,
    fork: Option<Box<Fork>>,
    /// The number of results for each point.
    width: usize,
    points_per_job: usize,
    work: usize,
}

#[derive(Debug)]
struct Fork {
    /// That of its own network alone.
    switch: Evaluator,
    sides: [Option<Evaluator>; 2],
}

impl Fork {
    /// Returns the number of points outside the domain. `width` counts the results of a point.
    fn run(&self, Batch { points, first, values, outside }: Batch, width: usize) -> usize {
        let (mut strays, own) = (0, self.switch.width);
        for (values, first) in
            values.chunks_mut(sides::RUN * width).zip((first..).step_by(sides::RUN))
        {
            let count = values.len() / width;
            let mut rows = Rows::take(count, own);
            let (numbers, places) = (&mut rows.numbers[..count * own], &mut rows.places[..count]);
            let beyond_the_box =
                self.switch.run_batch(Batch { points, first, values: numbers, outside });
            places.iter_mut().zip(0..).for_each(|(place, index)| *place = index);
            values.fill(f64::NAN);
            strays += beyond_the_box.max(count - self.pass_on(numbers, places, values));
            rows.give_back();
        }
        strays
    }

    /// Takes its own outputs for the points at `places` of `values` on to their regions, and returns
    /// how many got there.
    fn pass_on(&self, rows: &[f64], places: &[u32], values: &mut [f64]) -> usize {
        let (count, width, mut arrived) = (places.len(), self.switch.width - 1, 0);
        let mut parted = Rows::take(count, width);
        let [low, high] = sides::part(rows, places, width, &mut parted);
        for (side, own) in self.sides.iter().zip([0..low, count - high..count]) {
            let Some(side) = side.as_ref().filter(|_| !own.is_empty()) else { continue };
            let next = side.fork.as_ref().map_or(side, |fork| &fork.switch);
            let points = Points::Rows(&parted.numbers[own.start * width..own.end * width]);
            let mut rows = Rows::take(own.len(), next.width);
            let (results, places) =
                (&mut rows.numbers[..own.len() * next.width], &parted.places[own]);
            next.run_batch(Batch { points, first: 0, values: results, outside: Outside::Nan });
            arrived += match &side.fork {
                Some(fork) => fork.pass_on(results, places, values),
                None => {
                    sides::scatter(results, places, side.width, values);
                    places.len()
                }
            };
            rows.give_back();
        }
        parted.give_back();
        arrived
    }
}

impl Evaluator {
    /// For a network that the library built, with one input for each of `spans`.
    ///
    /// # Panics
    /// If the network is not [`Valid`], which is a bug in what built it.
    pub fn new(network: impl Into<Arc<Network>>, spans: &[Span]) -> Self {
        Self::with_isa(
            Valid::new(network).expect("the network is well built"),
            spans,
            Isa::chosen(),
        )
    }

    /// Like [`Self::new`], for any regions, and for a domain whose inputs may be whole numbers.
    pub fn on(regions: impl Into<Regions>, domain: &Domain) -> Self {
        let whole = (0..domain.dimension()).filter(|&axis| domain.inputs()[axis].is_whole());
        Self { whole: whole.collect(), ..Self::of_regions(&regions.into(), domain.spans()) }
    }

    fn of_regions(regions: &Regions, spans: &[Span]) -> Self {
        let own = || Self::new(regions.network.clone(), spans);
        let Some(sides) = &regions.sides else { return own() };
        let anywhere = vec![Span::ALL; regions.network.outputs.len() - 1];
        let sides = sides.each_ref().map(|side| Some(Self::of_regions(side.as_ref()?, &anywhere)));
        let switch = own();
        let work = switch.work + sides.iter().flatten().map(|side| side.work).max().unwrap_or(0);
        Self {
            direct: None.into(),
            width: regions.width(),
            points_per_job: (WORK_PER_JOB / work).max(1).next_multiple_of(sides::RUN),
            work,
            fork: Some(Fork { switch, sides }.into()),
            ..own()
        }
    }

    pub fn with_isa(network: Valid, spans: &[Span], isa: Isa) -> Self {
        assert_eq!(network.frames.len(), spans.len());
        let cells = network.pieces().map_or(1, |pieces| pieces.partition.cell_count());
        let work = WORK_PER_POINT + network.parameters() / cells + network.value_count();
        Self {
            inputs: spans.iter().copied().zip(network.frames.iter().copied()).collect(),
            points_per_job: (WORK_PER_JOB / work).max(1).next_multiple_of(MAX_TILE),
            width: network.outputs.len(),
            whole: Vec::new(),
            network,
            isa,
            work,
            for_tiles: OnceLock::new(),
            for_one_point: OnceLock::new(),
            direct: OnceLock::new(),
            fork: None,
        }
    }

    /// The evaluator of the gradient, after the values if those are `kept`, if this network has kernels
    /// of its own for that. It shares this one's table, and its [`Self::network`] is still this one's.
    pub fn with_slopes(&self, are_values_kept: bool) -> Option<Self> {
        let direct = self.direct()?.with_slopes(are_values_kept)?;
        let plain = Self::with_isa(self.network.clone(), &self.spans(), self.isa);
        Some(Self {
            width: direct.width(),
            direct: Some(direct).into(),
            whole: self.whole.clone(),
            ..plain
        })
    }

    fn spans(&self) -> Vec<Span> {
        self.inputs.iter().map(|input| input.0).collect()
    }

    #[inline]
    fn direct(&self) -> Option<&Direct> {
        self.direct.get_or_init(|| Direct::new(&self.network, &self.spans(), self.isa)).as_ref()
    }

    /// That of the first fork, if there are regions.
    pub fn network(&self) -> &Network {
        &self.network
    }

    /// The cost of a point, in multiply-adds.
    pub fn work(&self) -> usize {
        self.work
    }

    fn tile_plan(&self) -> &Plan {
        self.for_tiles.get_or_init(|| Plan::new(&self.network, self.isa, self.isa.lanes()))
    }

    fn point_plan(&self) -> &Plan {
        self.for_one_point.get_or_init(|| Plan::new(&self.network, self.isa, 1))
    }

    /// The memory of the weights and tables that a batch reads.
    pub fn bytes(&self) -> usize {
        if let Some(fork) = &self.fork {
            return fork.switch.bytes()
                + fork.sides.iter().flatten().map(Self::bytes).sum::<usize>();
        }
        self.direct().map_or_else(|| self.tile_plan().bytes(), Direct::bytes)
    }

    /// The outputs at `points` of the box, given row by row. Inputs that must be whole are rounded.
    pub fn values(&self, points: &[f64], threads: usize) -> Vec<f64> {
        let mut values = vec![0.0; points.len() / self.inputs.len() * self.width];
        let outside = if self.whole.is_empty() { Outside::Nan } else { Outside::Clamp };
        self.run(Points::Rows(points), &mut values, outside, threads);
        values
    }

    /// Fills `values`, point by point, and returns the number of points outside the domain.
    #[inline]
    pub fn run(
        &self,
        points: Points,
        values: &mut [f64],
        outside: Outside,
        threads: usize,
    ) -> usize {
        let count = || values.len() / self.width;
        if !self.whole.is_empty()
            && let Some((rows, strays)) =
                whole::mended(points, count(), &self.inputs, &self.whole, outside)
        {
            self.run_in_box(Points::Rows(&rows), values, Outside::Nan, threads);
            return strays;
        }
        self.run_in_box(points, values, outside, threads)
    }

    #[inline(always)]
    fn run_in_box(
        &self,
        points: Points,
        values: &mut [f64],
        outside: Outside,
        threads: usize,
    ) -> usize {
        match self.direct() {
            Some(direct) if values.len() == self.width => {
                usize::from(direct.point(points, 0, values, outside))
            }
            _ if values.len() < 2 * self.points_per_job * self.width => {
                self.run_batch(Batch { points, first: 0, values, outside })
            }
            _ => self.run_in_jobs(points, values, outside, threads),
        }
    }

    fn run_in_jobs(
        &self,
        points: Points,
        values: &mut [f64],
        outside: Outside,
        threads: usize,
    ) -> usize {
        let threads = parallel::thread_count(threads);
        let share = (values.len() / self.width).div_ceil(threads).min(MAX_BATCH);
        let for_sorting = self.direct().and_then(Direct::sorted_from).unwrap_or(0);
        let wanted = if threads == 1 { share } else { for_sorting.saturating_mul(WELL_SORTED) };
        let per_job = wanted.min(share).max(self.points_per_job).next_multiple_of(MAX_TILE);
        let strays = AtomicUsize::new(0);
        let work = |_: &mut (), (job, values): (usize, &mut [f64])| {
            let found = self.run_batch(Batch { points, first: job * per_job, values, outside });
            strays.fetch_add(found, Ordering::Relaxed);
        };
        let jobs = values.chunks_mut(per_job * self.width).enumerate();
        parallel::for_each(threads, jobs, || (), work);
        strays.into_inner()
    }

    fn run_batch(&self, batch: Batch) -> usize {
        if let Some(direct) = self.direct() {
            return direct.run(batch);
        }
        if let Some(fork) = &self.fork {
            return fork.run(batch, self.width);
        }
        let tiled = batch.values.len() >= MIN_TILED_POINTS * self.width
            && self.tile_plan().slots <= MAX_TILED_SLOTS;
        let plan = if tiled { self.tile_plan() } else { self.point_plan() };
        let pass = Pass { plan, inputs: &self.inputs, batch };
        if tiled { self.isa.on_tiles(pass) } else { self.isa.on_one_point(pass) }
    }

    /// The value of a network of one output, or NaN outside the domain.
    #[inline]
    pub fn value(&self, point: &[f64]) -> f64 {
        let mut value = [0.0];
        self.run(Points::Rows(point), &mut value, Outside::Nan, 1);
        value[0]
    }
}
