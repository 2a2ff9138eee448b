//! The model of what a network costs.
//!
//! For speed, the unit is cycles per point beyond moving the point in and out. The constants were
//! fitted to timings on Ice Lake and Zen 4 servers, and only their ratios matter.

use mulnet_runtime::{
    eval::{Isa, pickable_cells},
    network::{Layer, Network, Powers},
};

use super::{Goal, Request, piecewise::Piecewise};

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
            // A loaded operand serves several rows.
            Layer::Dense { weights, .. } => 1.2 * weights.len() as f64 + 4.0 * layer.width() as f64,
            // Each operand is loaded, and each value stored.
            _ => 1.4 * layer.reads().len() as f64 + 4.0 * layer.width() as f64,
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
                * 1.15;
        }
        let rows =
            outputs * powers.iter().filter(|term| usize::from(term[0]) % self.lanes == 0).count();
        let blocks = outputs
            * (powers.iter().map(|term| usize::from(term[0])).max().unwrap_or(0) / self.lanes + 1);
        let locating = 3.0 + 2.0 * inputs as f64;
        let transposing = 0.5 * self.lanes as f64 + 0.5;
        let bytes = 8 * self.lanes * rows * cells;
        locating
            + blocks as f64 * transposing
            + rows as f64 * (0.6 + self.lanes as f64 / 8.0 * line_cost(bytes))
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
    // The share of the table that does not fit in a cache of `size` bytes.
    let beyond = |size: f64| (1.0 - size / bytes as f64).max(0.0);
    if is_zen_4() {
        return 1.0 * beyond(32e3) + 2.0 * beyond(800e3) + 10.0 * beyond(8e6);
    }
    1.6 * beyond(32e3) + 7.0 * beyond(800e3) + 10.0 * beyond(8e6)
}
