//! Taking a batch of points through a plan, tile by tile.

use super::{
    entry::{self, Ahead, Points},
    isa::{Machine, Task},
    kernels,
    lanes::{Lanes, Register},
    plan::{Compiled, Plan},
    tile::{Aligned, Tile},
};
use crate::{
    base::error::named_choice,
    geometry::region::{Frame, Span},
};

named_choice! {
    /// What to do about a point outside the domain.
    #[derive(Default)]
    pub enum Outside("rule for points outside") {
        /// Give NaN.
        #[default]
        Nan = "nan",
        /// Give the value at the nearest point of the domain. Derivatives by a clamped input are 0.
        Clamp = "clamp",
        /// Fail.
        Error = "error",
    }
}

/// Evaluates the points from number `first` on, as many as `values` has room for.
pub(super) struct Pass<'a> {
    pub plan: &'a Plan,
    pub inputs: &'a [(Span, Frame)],
    pub points: Points<'a>,
    pub first: usize,
    pub values: &'a mut [f64],
    pub outside: Outside,
    pub scratch: &'a mut Aligned,
}

impl Task for Pass<'_> {
    /// The number of points outside the domain.
    type Output = usize;

    #[inline(always)]
    fn run<M: Machine, V: Register<W>, const W: usize>(self) -> usize {
        let Self { plan, inputs, points, mut first, values, outside, scratch } = self;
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
            scatter::<M, V, W>(plan, memory, values);
            if stray != 0 {
                for (point, values) in values.chunks_mut(outputs).enumerate() {
                    if stray >> point & 1 != 0 {
                        strays += 1;
                        let index = first + point;
                        if outside != Outside::Clamp || points.has_nan(inputs.len(), index) {
                            values.fill(f64::NAN);
                        }
                    }
                }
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
                Compiled::Patches(patches) => patches.run::<V, W>(tile, targets),
                #[cfg(target_arch = "x86_64")]
                Compiled::Picks(picks) => picks.run(tile, targets),
            }
        }
    }
}

#[inline(always)]
fn scatter<M: Machine, V: Register<W>, const W: usize>(
    plan: &Plan,
    memory: &[f64],
    values: &mut [f64],
) {
    let outputs = plan.outputs.len();
    if W > 1 && outputs >= W && values.len() == outputs * M::TILE {
        // The last square overlaps the one before.
        for first in (0..outputs).step_by(W).map(|first| first.min(outputs - W)) {
            let slots = &plan.outputs[first..][..W];
            for at in (0..M::TILE).step_by(W) {
                let mut square = [V::splat(0.0); W];
                // SAFETY: the memory has a row for each slot, and `values` a whole tile of points.
                unsafe {
                    for (line, &slot) in square.iter_mut().zip(slots) {
                        *line = V::load(memory.as_ptr().add(slot as usize * M::TILE + at));
                    }
                    for (line, point) in V::transpose(square).into_iter().zip(at..) {
                        line.store(values.as_mut_ptr().add(point * outputs + first));
                    }
                }
            }
        }
        return;
    }
    for (output, &slot) in plan.outputs.iter().enumerate() {
        let row = &memory[slot as usize * M::TILE..][..M::TILE];
        if outputs == 1 && values.len() == M::TILE {
            // SAFETY: both are a tile long. A plain copy would be a call of the C library.
            unsafe { M::Wide::load(row.as_ptr()).store(values.as_mut_ptr()) };
        } else {
            for (point, &value) in values.chunks_exact_mut(outputs).zip(row) {
                point[output] = value;
            }
        }
    }
}
