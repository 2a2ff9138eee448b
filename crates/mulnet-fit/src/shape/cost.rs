//! The model of what a network costs.
//!
//! For speed, the unit is cycles a point, and only ratios matter. The evaluator knows what its kernels
//! of pieces take. Here they are weighed with small batches and with the bytes of the table.

use mulnet_runtime::{
    eval::{Evaluator, Layout, Target},
    geometry::region::Span,
    network::{Activation, Builder, Layer, Network},
};

use crate::problem::{Goal, Problem};

/// The instructions for each weight of a dense layer, where a loaded operand serves several rows.
const DENSE_OPERAND: f64 = 1.1;
/// The same where each operand is loaded.
const OPERAND: f64 = 1.4;
/// The same to start each value and store it.
const STORE: f64 = 3.0;
/// The same for a logarithm or an exponential.
const ELEMENTARY: f64 = 30.0;
/// The cycles to move an input in or a result out, which no layout saves.
const MOVING: f64 = 1.0;
/// The weight of batches that are too small to sort, as a solver's are.
const SMALL_BATCHES: f64 = 0.1;
/// The cycles a point for each byte. A solver's other work drives the table from the caches, and each
/// line is fetched again, at some 25 cycles, for every 30,000 points or so.
const COLD_BYTE: f64 = 25.0 / 64.0 / 30_000.0;
/// Bytes are also memory and length of file. The cost grows as this power of them, so that a model of
/// twice the size must be 4% faster.
const SIZE_EXPONENT: f64 = 0.06;
/// Up to here, size is of no account.
const FREE_BYTES: f64 = 1000.0;
/// A network over the limit of bytes costs this much, and its bytes on top. So the cheapest is the
/// fastest within the limit if there is one, and otherwise the smallest.
const OVER_THE_LIMIT: f64 = 1e12;

#[derive(Clone, Copy)]
pub(super) struct Cost {
    pub goal: Goal,
    pub target: Target,
    /// What the layers of the chart leave of the limit.
    pub max_bytes: Option<usize>,
    /// The cycles of those layers, which also keep the points from being sorted.
    chart: f64,
}

/// Those that the model reports, if `network` is what lies inside the chart.
pub(crate) fn bytes(problem: &Problem, network: &Network) -> usize {
    bytes_alone(&problem.chart.compose(network))
}

fn bytes_alone(network: &Network) -> usize {
    let anywhere = vec![Span { low: -1.0, high: 1.0 }; network.frames.len()];
    Evaluator::new(network.clone(), &anywhere).bytes()
}

impl Cost {
    pub fn new(problem: &Problem) -> Self {
        let (mut max_bytes, mut chart) = (problem.max_bytes, 0.0);
        if problem.chart.has_layers() {
            let outputs = vec![0; problem.chart.outputs.len().max(1)];
            let around =
                problem.chart.compose(&Builder::on(problem.domain.spans()).finish(outputs));
            let is_elementary = |layer: &Layer| {
                matches!(
                    layer,
                    Layer::Activation { function: Activation::Log | Activation::Exp, .. }
                )
            };
            let instructions = around
                .layers
                .iter()
                .map(|layer| if is_elementary(layer) { ELEMENTARY } else { STORE + OPERAND });
            chart = instructions.sum::<f64>() * problem.target.instruction();
            max_bytes = max_bytes.map(|most| most.saturating_sub(bytes_alone(&around)));
        }
        Self { goal: problem.goal, target: problem.target, max_bytes, chart }
    }

    /// Whether to try the small networks, which are slow to find.
    pub fn minds_size(self) -> bool {
        self.goal == Goal::Size || self.max_bytes.is_some()
    }

    pub fn allows(self, network: &Network) -> bool {
        self.max_bytes.is_none_or(|most| bytes_alone(network) <= most)
    }

    /// `ends` counts the inputs and the outputs.
    fn total(self, cycles: f64, ends: usize, bytes: f64, parameters: f64) -> f64 {
        if self.max_bytes.is_some_and(|most| bytes > most as f64) {
            return OVER_THE_LIMIT + bytes;
        }
        if self.goal == Goal::Size {
            return parameters;
        }
        (cycles + self.chart + MOVING * ends as f64 + COLD_BYTE * bytes)
            * (1.0 + bytes / FREE_BYTES).powf(SIZE_EXPONENT)
    }

    /// As if it took `spared` cycles less.
    pub fn of_pure(self, network: &Network, spared: f64) -> f64 {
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
        let cycles =
            network.layers.iter().map(instructions).sum::<f64>() * self.target.instruction();
        let parameters = network.parameters();
        // Compiling it is worth the time only where the bytes must be exact.
        let bytes = self.max_bytes.map_or(size_of::<f64>() * parameters, |_| bytes_alone(network));
        let ends = network.frames.len() + network.outputs.len();
        self.total(cycles - spared, ends, bytes as f64, parameters as f64)
    }

    /// If only this `share` of its work and size stays. It never falls as cells are added.
    pub fn of_layout(self, layout: &Layout, share: f64) -> f64 {
        let [large, small] = self.target.in_batches(layout);
        let unsorted = if self.chart > 0.0 { 1.0 } else { SMALL_BATCHES };
        let cycles = share * (large + unsorted * (small - large));
        let (bytes, parameters) = (layout.bytes() as f64, layout.parameters() as f64);
        self.total(cycles, layout.inputs + layout.outputs, share * bytes, share * parameters)
    }
}
