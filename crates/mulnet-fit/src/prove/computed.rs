//! Enclosing the values that a network really returns on a box, in each way that it is run.

use mulnet_runtime::{
    accuracy::precision::Precision,
    base::{
        error::{Error, Result},
        float::{first_passing, middle_double},
    },
    geometry::{
        partition::Tree,
        region::{Frame, Span},
    },
    network::{Activation, Arithmetic, Layer, Network, Pieces, Tape},
};

use super::{interval::Interval, machine::Enclosing, taylor::Taylor};

/// One way to run a network.
pub(super) struct Computation<'a> {
    pub precision: Precision,
    network: &'a Network,
    tape: Tape,
    /// If its pieces lie behind a chart: the layers that give their inputs, and their cells.
    chart: Option<(Tape, Tree, Vec<Vec<Span>>)>,
}

/// A box that may lie in more cells than this is halved unseen.
const MOST_CELLS: usize = 8;
/// A proof starts from no more boxes than this, unless there are more cells.
const MOST_PARTS: usize = 10_000;
/// Within this share of a border behind a chart, either cell may get a point.
const BORDER_WIDTH: f64 = 1e-13;

pub(crate) const COVERED: &str =
    "proofs cover only the polynomials and pieces of the method `chebyshev`";

impl<'a> Computation<'a> {
    /// All the forms in which the error of a model of this `precision` is promised.
    pub fn all(network: &'a Network, bounds: &[Span], precision: Precision) -> Result<Vec<Self>> {
        use Activation::{Exp, Log, Reciprocal, Relu, Sqrt, Step};
        let is_of_a_chart = |layer: &Layer| match layer {
            Layer::Activation { function, .. } => {
                [Exp, Log, Reciprocal, Relu, Sqrt, Step].contains(function)
            }
            _ => true,
        };
        let mut places = (0..network.layers.len())
            .filter(|&place| matches!(network.layers[place], Layer::Pieces(_)));
        let (first, second) = (places.next(), places.next());
        if second.is_some() || !network.layers.iter().all(is_of_a_chart) {
            return Err(Error::argument(format!("{COVERED}, and this network has other layers")));
        }
        let behind = first
            .zip(network.pieces())
            .filter(|(_, pieces)| !divides_domain(network, pieces, bounds));
        let chart = || {
            behind.map(|(place, pieces)| {
                let (frames, layers) = (network.frames.clone(), network.layers[..place].to_vec());
                let front = Network { frames, layers, outputs: pieces.inputs.clone() };
                (Tape::of_kernels(&front), pieces.partition.tree(), pieces.partition.cells())
            })
        };
        if behind.is_some() && precision != Precision::F64 {
            return Err(Error::argument(format!(
                "{COVERED}, and in single precision none behind a chart"
            )));
        }
        let form = |precision, tape| Self { precision, network, tape, chart: chart() };
        let mut forms = vec![form(Precision::F64, Tape::of_kernels(network))];
        if precision == Precision::F32 {
            forms.extend(Tape::in_floats(network).into_iter().map(|tape| form(precision, tape)));
        }
        Ok(forms)
    }

    /// Each cell, with the points that are sent to it. Together they are all of `bounds`.
    pub fn cells(&self, bounds: &[Span]) -> Vec<(usize, Vec<Span>)> {
        let Some(pieces) = self.network.pieces().filter(|_| self.chart.is_none()) else {
            return vec![(0, bounds.to_vec())];
        };
        let points_of = |cell: Vec<Span>| {
            let mut region = bounds.to_vec();
            for (&input, span) in pieces.inputs.iter().zip(cell) {
                let whole = bounds[input as usize];
                // The cell is found from the rounded input, which may even leave the domain.
                let start = |cut: f64| self.first_rounding_to(cut, whole);
                let low = if span.low == whole.low { whole.low } else { start(span.low) };
                let end = span.high.next_up();
                let end = if span.high == whole.high { end } else { start(end) };
                region[input as usize] = Span { low, high: end.next_down() };
            }
            region.iter().all(|span| span.low <= span.high).then_some(region)
        };
        let cells = pieces.partition.cells().into_iter().enumerate();
        cells.filter_map(|(index, cell)| Some((index, points_of(cell)?))).collect()
    }

    /// `region` in parts over which no input that may go through a logarithm grows manyfold. Halving
    /// would narrow all the other inputs on the way down to its small values.
    pub fn by_magnitudes(&self, region: Vec<Span>) -> Vec<Vec<Span>> {
        const GROWTH: f64 = 4.0;
        let is_log =
            |layer: &Layer| matches!(layer, Layer::Activation { function: Activation::Log, .. });
        if !self.network.layers.iter().any(is_log) {
            return vec![region];
        }
        let (mut parts, mut open) = (Vec::new(), vec![region]);
        while let Some(part) = open.pop() {
            let is_wide = |span: &Span| {
                span.low > 0.0 && span.high > GROWTH * span.low
                    || span.high < 0.0 && span.low < GROWTH * span.high
            };
            match part.iter().position(is_wide).filter(|_| parts.len() + open.len() < MOST_PARTS) {
                None => parts.push(part),
                Some(axis) => open.extend(
                    part[axis]
                        .split(middle_double(part[axis].low, part[axis].high))
                        .map(|half| [&part[..axis], &[half], &part[axis + 1..]].concat()),
                ),
            }
        }
        parts
    }

    /// Behind a chart: what the pieces may get for the points of `region`, within their own bounds.
    fn behind_chart(&self, region: &[Span]) -> Option<Vec<Span>> {
        let ((tape, ..), pieces) = self.chart.as_ref().zip(self.network.pieces())?;
        let inputs = region.iter().map(|span| Interval::new(span.low, span.high).into()).collect();
        let values: Vec<Taylor> =
            tape.run(&mut Enclosing::new(self.precision), inputs, |_, _, _| 0);
        let ranges =
            tape.outputs.iter().map(|&output| values[output].range()).zip(&pieces.partition.bounds);
        Some(
            ranges
                .map(|(range, bounds)| Span {
                    low: bounds.clamp(range.low),
                    high: bounds.clamp(range.high),
                })
                .collect(),
        )
    }

    /// The cells that may get points of `region`, which [`Self::cells`] gave to `cell`, unless they are many.
    pub fn cells_of(&self, cell: usize, region: &[Span]) -> Option<Vec<usize>> {
        let Some(((_, tree, _), inner)) = self.chart.as_ref().zip(self.behind_chart(region)) else {
            return Some(vec![cell]);
        };
        Some(tree.overlapping(&inner)).filter(|cells| (1..=MOST_CELLS).contains(&cells.len()))
    }

    /// Where to cut `region` along `axis` so that the parts lie in fewer cells behind a chart. Only the
    /// time of a proof depends on it.
    pub fn border(&self, region: &[Span], axis: usize) -> Option<f64> {
        let ((_, tree, cells), inner, span) =
            (self.chart.as_ref()?, self.behind_chart(region)?, region[axis]);
        let at = |x: f64| {
            let mut point: Vec<Span> =
                region.iter().map(|span| Span { high: span.low, ..*span }).collect();
            point[axis] = Span { low: x, high: x };
            self.behind_chart(&point).unwrap_or(point)
        };
        let (first, last) = (at(span.low), at(span.high));
        let input = (0..inner.len()).find(|&input| first[input] != last[input])?;
        let mut borders: Vec<f64> =
            tree.overlapping(&inner).into_iter().map(|cell| cells[cell][input].low).collect();
        borders.retain(|&border| border > inner[input].low);
        borders.sort_by(f64::total_cmp);
        let border = *borders.get(borders.len() / 2)?;
        let edges = [-1.0, 1.0].map(|side| border + side * BORDER_WIDTH * (1.0 + border.abs()));
        let edge =
            edges.into_iter().find(|&edge| first[input].low < edge && edge <= last[input].low)?;
        Some(first_passing(span.low, span.high, |x| at(x)[input].low >= edge))
    }

    /// The least double of `span` that is `border` or more once rounded, or else the first beyond it.
    pub fn first_rounding_to(&self, border: f64, span: Span) -> f64 {
        let passes = |x: f64| self.precision.round(x) >= border;
        if passes(span.low) {
            span.low
        } else {
            first_passing(span.low, span.high.next_up(), passes)
        }
    }

    /// Each output at the `inputs`, which lie in `cell`, or `None` if it may overflow. An input that
    /// rounds to one float throughout is taken as that float, unless it `is_blurred`.
    pub fn enclose(
        &self,
        cell: usize,
        inputs: &[Taylor],
        is_blurred: [bool; 3],
    ) -> Option<Vec<Taylor>> {
        let mut machine = Enclosing::new(self.precision);
        let read = |(x, is_blurred): (&Taylor, bool)| {
            let [low, high] = [x.range().low, x.range().high].map(|end| self.precision.round(end));
            match self.precision {
                Precision::F32 if low == high && !is_blurred => machine.constant(low),
                Precision::F32 => machine.round(x.clone()),
                _ => x.clone(),
            }
        };
        let inputs = inputs.iter().zip(is_blurred).map(read).collect();
        let values = self.tape.run(&mut machine, inputs, |_, _, _| cell);
        machine.finish(self.tape.outputs.iter().map(|&output| values[output].clone()).collect())
    }
}

/// Whether the pieces read each input once, as it is, and their cells make up the domain.
fn divides_domain(network: &Network, pieces: &Pieces, bounds: &[Span]) -> bool {
    let mut inputs = pieces.inputs.clone();
    inputs.sort_unstable();
    let mut spans = pieces.inputs.iter().zip(&pieces.partition.bounds);
    inputs.into_iter().eq(0..bounds.len() as u32)
        && spans.all(|(&input, &span)| bounds[input as usize] == span)
        && matches!(network.layers[0], Layer::Pieces(_))
        && network.frames.iter().all(|&frame| frame == Frame::IDENTITY)
}
