//! The model of what a network costs.
//!
//! For speed, the unit is cycles per point beyond moving the point in and out. The constants were
//! fitted to timings on Ice Lake and Zen 4 servers, and only their ratios matter.

use mulnet_runtime::{
    eval::{Isa, pickable_cells},
    network::{Layer, Network, Powers},
};

use super::{piecewise::Piecewise, request::Request};
use crate::problem::Goal;

/// The instructions for each weight of a dense layer, where a loaded operand serves several rows.
const DENSE_OPERAND: f64 = 1.2;
/// The same where each operand is loaded.
const OPERAND: f64 = 1.4;
/// The same to start each value and store it.
const STORE: f64 = 4.0;
/// Permutes share a port, so pieces that are picked from registers take this much longer.
const PERMUTING: f64 = 1.15;
/// The cycles to find a point's cell: in all, and for each input.
const LOCATING: [f64; 2] = [3.0, 2.0];
/// The cycles for a row of coefficients that is in the first cache.
const ROW: f64 = 0.6;

#[derive(Clone, Copy)]
pub(super) struct Cost {
    pub goal: Goal,
    pub lanes: usize,
}

impl Request<'_> {
    pub(super) fn cost(&self) -> Cost {
        Cost { goal: self.goal, lanes: Isa::chosen().lanes() }
    }
}

impl Cost {
    /// Of one vector instruction, two of which run in each cycle.
    fn instruction(self) -> f64 {
        0.5 / if is_zen_4() { self.lanes.min(4) } else { self.lanes } as f64
    }

    pub fn of_pure(self, network: &Network) -> f64 {
        if self.goal == Goal::Size {
            return network.parameters() as f64;
        }
        let instructions = |layer: &Layer| match layer {
            Layer::Series { coefficients, .. } => {
                coefficients.iter().map(|series| 14 + 9 * series.len().div_ceil(8)).sum::<usize>()
                    as f64
            }
            Layer::Dense { weights, .. } => {
                DENSE_OPERAND * weights.len() as f64 + STORE * layer.width() as f64
            }
            _ => OPERAND * layer.reads().len() as f64 + STORE * layer.width() as f64,
        };
        network.layers.iter().map(instructions).sum::<f64>() * self.instruction()
    }

    pub fn of_pieces(self, pieces: &Piecewise) -> f64 {
        self.of_layout(
            pieces.axes.len(),
            pieces.outputs,
            &pieces.powers,
            pieces.partition.cell_count(),
        )
    }

    /// It never falls as `cells` grows past those that can be picked from registers.
    pub fn of_layout(self, inputs: usize, outputs: usize, powers: &[Powers], cells: usize) -> f64 {
        if self.goal == Goal::Size {
            return (cells * (outputs * powers.len() + 1) - 1) as f64;
        }
        if cells <= pickable_cells(self.lanes) {
            let search = if inputs == 1 {
                4 * cells.next_power_of_two().ilog2() as usize
            } else {
                2 * inputs * (cells - 1)
            };
            return (search + 6 * inputs + 2 * outputs * powers.len()) as f64
                * self.instruction()
                * PERMUTING;
        }
        let rows =
            outputs * powers.iter().filter(|term| usize::from(term[0]) % self.lanes == 0).count();
        let blocks = outputs
            * (powers.iter().map(|term| usize::from(term[0])).max().unwrap_or(0) / self.lanes + 1);
        let locating = LOCATING[0] + LOCATING[1] * inputs as f64;
        let transposing = 0.5 * self.lanes as f64 + 0.5;
        let bytes = 8 * self.lanes * rows * cells;
        locating
            + blocks as f64 * transposing
            + rows as f64 * (ROW + self.lanes as f64 / 8.0 * line_cost(bytes))
    }
}

/// Zen 4 takes two turns for a vector of eight doubles, and has quicker caches than Ice Lake. Both
/// favour more pieces of lower degree.
fn is_zen_4() -> bool {
    // Only AMD has the first feature, and Zen 5, with its full width, added the last.
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("sse4a")
        && is_x86_feature_detected!("avx512f")
        && !is_x86_feature_detected!("avx512vp2intersect");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// The extra cycles to fetch a cache line at random from a table of this size.
fn line_cost(bytes: usize) -> f64 {
    /// The bytes that each cache holds beside the points, and the cycles of missing it.
    const CACHES: [f64; 3] = [32e3, 800e3, 8e6];
    const MISSES: [f64; 3] = [1.6, 7.0, 10.0];
    const ZEN_4_MISSES: [f64; 3] = [1.0, 2.0, 10.0];
    let misses = if is_zen_4() { ZEN_4_MISSES } else { MISSES };
    CACHES.iter().zip(misses).map(|(size, miss)| miss * (1.0 - size / bytes as f64).max(0.0)).sum()
}
