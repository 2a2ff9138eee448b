//! Enclosing the values that a network really returns on a box, in each way that it is run.
//!
//! This follows `eval` for doubles and the table in `precision` for floats, operation for operation.
//! A change to the order of operations there must be made here too.

use std::borrow::Cow;

use mulnet_runtime::{
    accuracy::precision::Precision,
    base::{
        error::{Error, Result},
        float::first_passing,
    },
    eval::into_blocks,
    geometry::region::{Frame, Span},
    network::{Arithmetic, Layer, Network, Operation, Pieces, Powers, Row},
};

use super::{machine::Machine, taylor::Taylor};

/// One way to run a network.
pub(super) struct Form<'a> {
    pub precision: Precision,
    network: &'a Network,
    body: Body<'a>,
}

enum Body<'a> {
    Layers,
    /// The only layer, and the frame of each cell along each of its inputs.
    Pieces(Cow<'a, Pieces>, Vec<Frame>),
    Wired(Arithmetic),
}

pub(crate) const COVERED: &str =
    "proofs cover only the polynomials and pieces of the method `chebyshev`";

impl<'a> Form<'a> {
    /// All the forms in which the error of a model of this `precision` is promised.
    pub fn all(network: &'a Network, bounds: &[Span], precision: Precision) -> Result<Vec<Self>> {
        let form = |precision, body| Self { precision, network, body };
        let has_floats = precision == Precision::F32;
        if network.is_pure() {
            let mut forms = vec![form(Precision::F64, Body::Layers)];
            if has_floats {
                forms.push(form(precision, Body::Layers));
                forms.extend(network.arithmetic().map(|wired| form(precision, Body::Wired(wired))));
            }
            return Ok(forms);
        }
        let pieces = match &network.layers[..] {
            [Layer::Pieces(pieces)] if divides_domain(network, pieces, bounds) => pieces,
            _ => {
                return Err(Error::argument(format!(
                    "{COVERED}, and this network has other layers"
                )));
            }
        };
        let frames = pieces.partition.cells().into_iter().flatten().map(Span::frame).collect();
        let mut forms = vec![form(Precision::F64, Body::Pieces(Cow::Borrowed(pieces), frames))];
        if has_floats {
            let (rounded, frames) = pieces.in_precision(precision);
            forms.push(form(precision, Body::Pieces(Cow::Owned(rounded), frames)));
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
        let machine = Machine::new(self.precision);
        let read = |(x, is_blurred): (&Taylor, bool)| {
            let [low, high] = [x.range().low, x.range().high].map(|end| self.precision.round(end));
            match self.precision {
                Precision::F32 if low == high && !is_blurred => machine.constant(low),
                Precision::F32 => machine.round(x.clone()),
                _ => x.clone(),
            }
        };
        let mut values: Vec<Taylor> = inputs.iter().zip(is_blurred).map(read).collect();
        match &self.body {
            Body::Wired(program) => {
                let outputs = run_wired(&machine, program, values);
                return machine.finish(outputs);
            }
            Body::Layers => {
                let frames = values.iter().zip(&self.network.frames);
                values = frames.map(|(x, &frame)| map(&machine, x, frame)).collect();
                for layer in &self.network.layers {
                    values.extend(self.run_layer(&machine, layer, &values)?);
                }
            }
            Body::Pieces(pieces, frames) => {
                let frames = pieces.inputs.iter().zip(&frames[cell * inputs.len()..]);
                let mapped: Vec<Taylor> =
                    frames.map(|(&x, &frame)| map(&machine, &values[x as usize], frame)).collect();
                let terms = pieces.powers.len();
                let polynomials =
                    pieces.coefficients[cell * pieces.outputs * terms..].chunks(terms);
                let sum = |polynomial| horner(&machine, &pieces.powers, polynomial, &mapped, 0);
                values.extend(polynomials.take(pieces.outputs).map(sum));
            }
        }
        let outputs = self.network.outputs.iter().map(|&output| values[output as usize].clone());
        machine.finish(outputs.collect())
    }

    fn run_layer(
        &self,
        machine: &Machine,
        layer: &Layer,
        values: &[Taylor],
    ) -> Option<Vec<Taylor>> {
        let value = |index: u32| &values[index as usize];
        let in_doubles = self.precision == Precision::F64;
        let affine = |row: Row| {
            let (bias, zero) = (machine.constant(row.bias), Taylor::from(0.0));
            let (first, last) = if in_doubles { (bias, zero) } else { (zero, bias) };
            let is_sorted = !in_doubles && matches!(layer, Layer::Sparse { .. });
            let weights = if is_sorted { row.smallest_first() } else { row.weights };
            let sum = weights.into_iter().fold(first, |sum, (input, weight)| {
                machine.multiply_add(value(input), &machine.constant(weight), &sum)
            });
            machine.add(&sum, &last)
        };
        let gate = |pairs: &Vec<[u32; 2]>| {
            let add = |sum, &[p, q]: &[u32; 2]| machine.multiply_add(value(p), value(q), &sum);
            pairs.iter().fold(0.0.into(), add)
        };
        let series = |(&input, series): (&u32, &Vec<f64>)| match value(input) {
            x if in_doubles => machine.blocked_series(&into_blocks(series.clone()), x),
            x => machine
                .clenshaw((x, x.range().most()), series.len(), |k| machine.constant(series[k])),
        };
        Some(match layer {
            Layer::Dense { .. } | Layer::Sparse { .. } => {
                (0..layer.width()).filter_map(|row| layer.affine_row(row)).map(affine).collect()
            }
            Layer::Gate { rows } => rows.iter().map(gate).collect(),
            Layer::Basis { input, degree, .. } => machine.basis(value(*input), *degree),
            Layer::Series { inputs, coefficients, .. } => {
                inputs.iter().zip(coefficients).map(series).collect()
            }
            Layer::Activation { .. } | Layer::Pieces(_) => return None,
        })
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

fn map(machine: &Machine, x: &Taylor, frame: Frame) -> Taylor {
    let centred = machine.add(x, &machine.constant(-frame.centre));
    machine.multiply(&centred, &machine.constant(frame.scale))
}

/// The sum of terms that agree in their powers of the inputs before `axis`. The vector kernels pad
/// it with leading zeros, which changes no rounding.
fn horner(
    machine: &Machine,
    powers: &[Powers],
    mut coefficients: &[f64],
    mapped: &[Taylor],
    axis: usize,
) -> Taylor {
    if axis == mapped.len() {
        return machine.constant(coefficients[0]);
    }
    powers.chunk_by(|a, b| a[axis] == b[axis]).rev().fold(0.0.into(), |sum, group| {
        let own;
        (coefficients, own) = coefficients.split_at(coefficients.len() - group.len());
        machine.multiply_add(&sum, &mapped[axis], &horner(machine, group, own, mapped, axis + 1))
    })
}

fn run_wired(machine: &Machine, program: &Arithmetic, mut results: Vec<Taylor>) -> Vec<Taylor> {
    for &operation in &program.operations {
        results.push(match operation {
            Operation::Add(a, b) if a == b => machine.twice(&results[a]),
            Operation::Add(a, b) => machine.add(&results[a], &results[b]),
            Operation::Subtract(a, b) => machine.add(&results[a], &-&results[b]),
            Operation::Multiply(a, b) => machine.multiply(&results[a], &results[b]),
            Operation::Negate(a) => -&results[a],
            Operation::Shift(a, c) => machine.add(&results[a], &machine.constant(c)),
            Operation::Scale(a, c) => machine.multiply(&results[a], &machine.constant(c)),
        });
    }
    program.outputs.iter().map(|&output| results[output].clone()).collect()
}
