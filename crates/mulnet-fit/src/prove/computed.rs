//! Enclosing the values that a network really returns on a box, in each way that it is run.

use mulnet_runtime::{
    accuracy::precision::Precision,
    base::{
        error::{Error, Result},
        float::first_passing,
    },
    geometry::region::{Frame, Span},
    network::{Arithmetic, Layer, Network, Pieces, Tape},
};

use super::{machine::Enclosing, taylor::Taylor};

/// One way to run a network.
pub(super) struct Computation<'a> {
    pub precision: Precision,
    network: &'a Network,
    tape: Tape,
}

pub(crate) const COVERED: &str =
    "proofs cover only the polynomials and pieces of the method `chebyshev`";

impl<'a> Computation<'a> {
    /// All the forms in which the error of a model of this `precision` is promised.
    pub fn all(network: &'a Network, bounds: &[Span], precision: Precision) -> Result<Vec<Self>> {
        let is_covered = match &network.layers[..] {
            [Layer::Pieces(pieces)] => divides_domain(network, pieces, bounds),
            _ => network.is_pure(),
        };
        if !is_covered {
            return Err(Error::argument(format!("{COVERED}, and this network has other layers")));
        }
        let form = |precision, tape| Self { precision, network, tape };
        let mut forms = vec![form(Precision::F64, Tape::of_kernels(network))];
        if precision == Precision::F32 {
            forms.extend(Tape::in_floats(network).into_iter().map(|tape| form(precision, tape)));
        }
        Ok(forms)
    }

    /// Each cell, with the points that are sent to it. Together they are all of `bounds`.
    pub fn cells(&self, bounds: &[Span]) -> Vec<(usize, Vec<Span>)> {
        let Some(pieces) = self.network.pieces() else { return vec![(0, bounds.to_vec())] };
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
        && network.frames.iter().all(|&frame| frame == Frame::IDENTITY)
}
