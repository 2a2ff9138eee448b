//! The tuned evaluator. All the `unsafe` code of the library lives below this module.
//!
//! A network is compiled into a [`plan`], which [`batch`] runs layer after layer over tiles of points
//! that stay in cache. [`kernels`], [`patches`] and `picks` do the arithmetic, written once in terms
//! of [`lanes`], and [`isa`] compiles them for each instruction set.
//!
//! Proofs rest on `Tape::of_kernels`, and a test holds these kernels to it bit for bit.
//!
//! Of this crate, it may use `base`, `geometry`, `accuracy` and `network`.

mod batch;
mod elementary;
mod entry;
mod isa;
mod kernels;
mod lanes;
pub mod lines;
mod locate;
mod patches;
#[cfg(target_arch = "x86_64")]
mod picks;
mod plan;
mod shortcut;
mod sums;
#[cfg(test)]
mod tests;
mod tile;

use std::{
    cell::RefCell,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
};

pub use self::{
    batch::Outside, entry::Points, isa::Isa, locate::lattice_counts, plan::pickable_cells,
};
use self::{
    batch::Pass,
    plan::Plan,
    shortcut::Shortcut,
    tile::{Aligned, MAX_TILE},
};
use crate::{
    base::parallel,
    geometry::region::{Frame, Span},
    network::{Network, Valid},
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

thread_local! {
    static SCRATCH: RefCell<Aligned> = const { RefCell::new(Aligned::new()) };
}

#[derive(Debug)]
pub struct Evaluator {
    network: Valid,
    inputs: Vec<(Span, Frame)>,
    isa: Isa,
    for_tiles: OnceLock<Plan>,
    for_one_point: OnceLock<Plan>,
    shortcut: OnceLock<Option<Shortcut>>,
    points_per_job: usize,
    work: usize,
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

    pub fn with_isa(network: Valid, spans: &[Span], isa: Isa) -> Self {
        assert_eq!(network.frames.len(), spans.len());
        let cells = network.pieces().map_or(1, |pieces| pieces.partition.cell_count());
        let work = WORK_PER_POINT + network.parameters() / cells + network.value_count();
        Self {
            inputs: spans.iter().copied().zip(network.frames.iter().copied()).collect(),
            points_per_job: (WORK_PER_JOB / work).max(1).next_multiple_of(MAX_TILE),
            network,
            isa,
            work,
            for_tiles: OnceLock::new(),
            for_one_point: OnceLock::new(),
            shortcut: OnceLock::new(),
        }
    }

    pub fn network(&self) -> &Network {
        &self.network
    }

    /// The cost of a point, in multiply-adds.
    pub fn work(&self) -> usize {
        self.work
    }

    fn tile_plan(&self) -> &Plan {
        self.for_tiles.get_or_init(|| Plan::new(&self.network, self.isa.lanes()))
    }

    fn point_plan(&self) -> &Plan {
        self.for_one_point.get_or_init(|| Plan::new(&self.network, 1))
    }

    /// The memory of the weights and tables that a batch reads.
    pub fn bytes(&self) -> usize {
        self.tile_plan().bytes()
    }

    /// The outputs at `points`, given row by row; NaN outside the domain.
    pub fn values(&self, points: &[f64], threads: usize) -> Vec<f64> {
        let mut values = vec![0.0; points.len() / self.inputs.len() * self.network.outputs.len()];
        self.run(Points::Rows(points), &mut values, Outside::Nan, threads);
        values
    }

    /// Fills `values`, point by point, and returns the number of points outside the domain.
    pub fn run(
        &self,
        points: Points,
        values: &mut [f64],
        outside: Outside,
        threads: usize,
    ) -> usize {
        let per_job = self.points_per_job * self.network.outputs.len();
        if threads == 1 || values.len() < 2 * per_job {
            return self.run_from(0, points, values, outside);
        }
        let strays = AtomicUsize::new(0);
        let work = |_: &mut (), (job, values): (usize, &mut [f64])| {
            let found = self.run_from(job * self.points_per_job, points, values, outside);
            strays.fetch_add(found, Ordering::Relaxed);
        };
        parallel::for_each(threads, values.chunks_mut(per_job).enumerate(), || (), work);
        strays.into_inner()
    }

    fn run_from(
        &self,
        first: usize,
        points: Points,
        values: &mut [f64],
        outside: Outside,
    ) -> usize {
        let tiled = values.len() >= MIN_TILED_POINTS * self.network.outputs.len()
            && self.tile_plan().slots <= MAX_TILED_SLOTS;
        let plan = if tiled { self.tile_plan() } else { self.point_plan() };
        SCRATCH.with_borrow_mut(|scratch| {
            let batch =
                Pass { plan, inputs: &self.inputs, points, first, values, outside, scratch };
            if tiled { self.isa.on_tiles(batch) } else { self.isa.on_one_point(batch) }
        })
    }

    /// The value of a network of one output, or NaN outside the domain.
    #[inline]
    pub fn value(&self, point: &[f64]) -> f64 {
        match (point, self.shortcut.get_or_init(|| Shortcut::new(&self.network, &self.inputs))) {
            (&[x], Some(shortcut)) => self.isa.on_one_point((shortcut, x)),
            _ => self.value_through_plan(point),
        }
    }

    #[inline(never)]
    fn value_through_plan(&self, point: &[f64]) -> f64 {
        let mut value = [0.0];
        self.run_from(0, Points::Rows(point), &mut value, Outside::Nan);
        value[0]
    }
}
