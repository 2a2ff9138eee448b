//! Taking a batch of points through a plan, tile by tile.

use super::{
    entry::{self, Ahead, Points},
    exit::{self, Outside},
    isa::{Machine, Task},
    kernels,
    lanes::{Lanes, Register},
    plan::{Compiled, Plan},
    tile::{Scratch, Tile},
};
use crate::geometry::region::{Frame, Span};

/// The points from number `first` on, as many as `values` has room for.
pub(super) struct Batch<'a> {
    pub points: Points<'a>,
    pub first: usize,
    pub values: &'a mut [f64],
    pub outside: Outside,
}

pub(super) struct Pass<'a> {
    pub plan: &'a Plan,
    pub inputs: &'a [(Span, Frame)],
    pub batch: Batch<'a>,
}

impl Task for Pass<'_> {
    /// The number of points outside the domain.
    type Output = usize;

    #[inline(always)]
    fn run<M: Machine, V: Register<W>, const W: usize>(self) -> usize {
        let Self { plan, inputs, batch: Batch { points, mut first, values, outside } } = self;
        let mut scratch = Scratch::take();
        let memory = scratch.reserve(plan.slots * M::TILE + entry::spare::<M>(inputs.len()));
        let (memory, spare) = memory.split_at_mut(plan.slots * M::TILE);
        let (outputs, mut strays) = (plan.outputs.len(), 0);
        for values in values.chunks_mut(M::TILE * outputs) {
            let count =
                if values.len() == M::TILE * outputs { M::TILE } else { values.len() / outputs };
            let rows = &mut memory[..inputs.len() * M::TILE];
            let stray = entry::enter::<M, V, W>(points, inputs, first..first + count, rows, spare);
            let ahead = Ahead::new::<M>(points, inputs.len(), first, values);
            // SAFETY: the memory was sized for this plan, which was compiled for `W` lanes.
            unsafe { run_stages::<M, V, W>(plan, Tile::new(memory, M::TILE), ahead) };
            exit::leave::<M, V, W>(&plan.outputs, memory, values);
            if stray != 0 {
                strays +=
                    exit::void(stray, (points, inputs.len(), first), values, outputs, outside);
            }
            first += count;
        }
        strays
    }
}

#[inline(always)]
unsafe fn run_stages<M: Machine, V: Register<W>, const W: usize>(
    plan: &Plan,
    tile: Tile,
    mut ahead: Ahead,
) {
    for stage in &plan.stages {
        if M::TILE > 1 {
            ahead.fetch::<M>(stage.lines_ahead);
        }
        let targets = &stage.targets[..];
        unsafe {
            match &stage.layer {
                Compiled::Sums(sums) => sums.run::<M, W>(tile),
                Compiled::Gate(rows) => kernels::gate::<M::Wide>(tile, rows, targets),
                Compiled::Basis(input, is_stored) if kernels::has_many_registers(W) => {
                    kernels::basis::<M::Wide>(tile, *input, is_stored, targets);
                }
                Compiled::Basis(input, is_stored) => {
                    kernels::basis::<M::Medium>(tile, *input, is_stored, targets);
                }
                Compiled::Block(block) => {
                    kernels::block::<M::Medium>(tile, block, targets, kernels::block_rows(W));
                }
                Compiled::Series(all) => {
                    for ((input, blocks), &target) in all.iter().zip(targets) {
                        for at in (0..M::TILE).step_by(M::Narrow::WIDTH) {
                            let x: M::Narrow = tile.load(*input, at);
                            tile.store(target, at, kernels::series(blocks, x));
                        }
                    }
                }
                Compiled::Activation(inputs, function) => {
                    kernels::activation::<V>(tile, inputs, *function, targets);
                }
                Compiled::Patches(patches) => patches.run(tile, targets),
            }
        }
    }
}
