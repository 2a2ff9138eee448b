//! Running a network in floats, as `precision` defines it, and bounding what rounding does to it.
//!
//! Every operation is recorded. A sweep backwards then gives the effect of each rounding on an output,
//! to first order.

use mulnet_runtime::{
    accuracy::{precision::Precision, tolerance::in_units},
    geometry::{
        partition::Tree,
        region::{Frame, Span},
    },
    network::{Activation, Arithmetic, Layer, Network, Operation, Pieces},
};

/// The most that one rounding changes a result, as a share of it.
const UNIT: f64 = f32::EPSILON as f64 / 2.0;
/// What a library's functions may be off by, in such units: 4 ulps.
const LIBRARY_UNITS: f64 = 8.0;
/// ONNX Runtime's tanh is a quotient of polynomials that is off by up to 5.5 ulps, so this is 8.
const TANH_UNITS: f64 = 16.0;
/// Many roundings never all reach their limits with the same sign. If they are uniform and
/// independent, their sum passes this many roots of the squared limits once in 10^10 points.
const ROOTS: f64 = 4.0;

/// One output at one point.
#[derive(Clone, Copy)]
pub(crate) struct Rounded {
    /// Its value in floats.
    pub value: f64,
    /// How far rounding may move it, here or nearby.
    pub bound: f64,
    /// The input whose own rounding moves it most, and by how much.
    pub by_input: (usize, f64),
}

pub(crate) struct Rounding<'a> {
    network: &'a Network,
    bounds: &'a [Span],
    /// The layers, with the weights of sparse rows in the order of summing.
    layers: Vec<Layer>,
    /// For each layer of pieces.
    cells: Vec<(Tree, Vec<Frame>)>,
    arithmetic: Option<Arithmetic>,
    tape: Tape,
}

impl<'a> Rounding<'a> {
    pub fn new(network: &'a Network, bounds: &'a [Span]) -> Self {
        let (mut layers, mut cells) = (network.layers.clone(), Vec::new());
        for layer in &mut layers {
            match layer {
                Layer::Sparse { rows } => {
                    rows.iter_mut().for_each(|row| row.weights = row.smallest_first());
                }
                Layer::Pieces(pieces) => {
                    let (rounded, frames) = pieces.in_precision(Precision::F32);
                    cells.push((rounded.partition.tree(), frames));
                    *pieces = rounded;
                }
                _ => {}
            }
        }
        let arithmetic = network.arithmetic();
        Self { network, bounds, layers, cells, arithmetic, tape: Tape::default() }
    }

    /// The operations that one point takes.
    pub fn work(&mut self) -> usize {
        self.at(&self.bounds.iter().map(|span| span.low).collect::<Vec<_>>());
        (50 + self.tape.entries.len()) * (1 + self.network.outputs.len())
    }

    /// Each output at `point`. Of the two forms of a pure network, the worse bound counts.
    pub fn at(&mut self, point: &[f64]) -> Vec<Rounded> {
        let tape = &mut self.tape;
        tape.entries.clear();
        let inputs: Vec<Id> = point.iter().map(|&x| tape.input(x)).collect();
        let frames = self.network.frames.iter().zip(&inputs);
        let mut values: Vec<Id> = frames.map(|(&frame, &x)| tape.map(x, frame)).collect();
        let mut cells = self.cells.iter();
        for layer in &self.layers {
            let cells = matches!(layer, Layer::Pieces(_)).then(|| cells.next()).flatten();
            let made = tape.layer(layer, &values, cells);
            values.extend(made);
        }
        let wired = self.arithmetic.as_ref().map(|program| tape.arithmetic(program, inputs));
        let of_output = |(index, &output): (usize, &u32)| {
            let mut rounded = tape.sweep(values[output as usize], point.len());
            if let Some(wired) = &wired {
                rounded.bound = rounded.bound.max(tape.sweep(wired[index], point.len()).bound);
            }
            rounded
        };
        self.network.outputs.iter().enumerate().map(of_output).collect()
    }
}

/// The place of an entry on the tape.
type Id = u32;

struct Entry {
    value: f32,
    /// The most that its own rounding changes it.
    limit: f64,
    /// Its operands, each with the derivative by it.
    operands: [(Id, f64); 2],
}

#[derive(Default)]
struct Tape {
    entries: Vec<Entry>,
    effects: Vec<f64>,
}

const NONE: (Id, f64) = (0, 0.0);

impl Tape {
    fn value(&self, id: Id) -> f32 {
        self.entries[id as usize].value
    }

    /// Records `exact` as rounded, with an error of up to `units` roundings.
    fn push(&mut self, exact: f64, units: f64, operands: [(Id, f64); 2]) -> Id {
        // Some processors flush whatever is smaller than the least normal float to zero.
        let least = exact.abs().min(f32::MIN_POSITIVE.into());
        let limit = units * (UNIT * exact.abs()).max(least);
        self.entries.push(Entry { value: exact as f32, limit, operands });
        self.entries.len() as Id - 1
    }

    /// Doubles near `x` move by up to half the gap between floats.
    fn input(&mut self, x: f64) -> Id {
        let (value, size) = (x as f32, (x as f32).abs());
        let limit = f64::from(size - size.next_down()) / 2.0;
        self.entries.push(Entry { value, limit, operands: [NONE; 2] });
        self.entries.len() as Id - 1
    }

    fn constant(&mut self, c: f64) -> Id {
        self.push(c, f64::from(Precision::F32.round(c) != c), [NONE; 2])
    }

    /// a + `sign`·b
    fn combine(&mut self, a: Id, sign: f64, b: Id) -> Id {
        let (x, y) = (f64::from(self.value(a)), sign * f64::from(self.value(b)));
        let is_exact = x == 0.0 || y == 0.0 || a == b;
        self.push(x + y, f64::from(!is_exact), [(a, 1.0), (b, sign)])
    }

    fn add(&mut self, a: Id, b: Id) -> Id {
        self.combine(a, 1.0, b)
    }

    fn multiply(&mut self, a: Id, b: Id) -> Id {
        let (x, y) = (f64::from(self.value(a)), f64::from(self.value(b)));
        self.push(x * y, 1.0, [(a, y), (b, x)])
    }

    fn multiply_add(&mut self, a: Id, b: Id, c: Id) -> Id {
        let product = self.multiply(a, b);
        self.add(product, c)
    }

    fn shift(&mut self, a: Id, c: f64) -> Id {
        let c = self.constant(c);
        self.add(a, c)
    }

    fn scale(&mut self, a: Id, c: f64) -> Id {
        if c == 1.0 {
            return a;
        }
        let c = self.constant(c);
        self.multiply(a, c)
    }

    fn map(&mut self, x: Id, frame: Frame) -> Id {
        let centred = self.shift(x, -frame.centre);
        self.scale(centred, frame.scale)
    }

    fn affine(&mut self, terms: impl Iterator<Item = (Id, f64)>, bias: f64) -> Id {
        let mut sum = self.constant(0.0);
        for (value, weight) in terms {
            let term = self.scale(value, weight);
            sum = self.add(sum, term);
        }
        self.shift(sum, bias)
    }

    fn layer(
        &mut self,
        layer: &Layer,
        values: &[Id],
        cells: Option<&(Tree, Vec<Frame>)>,
    ) -> Vec<Id> {
        let id = |value: u32| values[value as usize];
        let zero = self.constant(0.0);
        match layer {
            Layer::Dense { inputs, weights, bias } => (bias.iter().enumerate())
                .map(|(row, &bias)| {
                    let terms = inputs.iter().zip(&weights[row * inputs.len()..]);
                    self.affine(terms.map(|(&value, &weight)| (id(value), weight)), bias)
                })
                .collect(),
            Layer::Sparse { rows } => (rows.iter())
                .map(|row| self.affine(row.weights.iter().map(|t| (id(t.0), t.1)), row.bias))
                .collect(),
            Layer::Gate { rows } => (rows.iter())
                .map(|row| {
                    row.iter().fold(zero, |sum, &[p, q]| self.multiply_add(id(p), id(q), sum))
                })
                .collect(),
            Layer::Basis { input, degree, .. } => {
                let twice = self.add(id(*input), id(*input));
                let mut basis = vec![self.constant(1.0), id(*input)];
                for k in 1..*degree {
                    let product = self.multiply(twice, basis[k]);
                    basis.push(self.combine(product, -1.0, basis[k - 1]));
                }
                basis.split_off(1)
            }
            Layer::Series { inputs, coefficients, .. } => (inputs.iter().zip(coefficients))
                .map(|(&input, series)| {
                    let (twice, mut b1, mut b2) = (self.add(id(input), id(input)), zero, zero);
                    for (k, &c) in series.iter().enumerate().rev() {
                        let c = self.constant(c);
                        let rest = self.combine(c, -1.0, b2);
                        let factor = if k == 0 { id(input) } else { twice };
                        (b1, b2) = (self.multiply_add(factor, b1, rest), b1);
                    }
                    b1
                })
                .collect(),
            Layer::Activation { inputs, function } => {
                inputs.iter().map(|&input| self.activate(id(input), *function)).collect()
            }
            Layer::Pieces(pieces) => {
                let inputs: Vec<Id> = pieces.inputs.iter().copied().map(id).collect();
                self.pieces(pieces, &inputs, cells.expect("each layer of pieces has its cells"))
            }
        }
    }

    fn activate(&mut self, input: Id, function: Activation) -> Id {
        let x = f64::from(self.value(input));
        let y = function.apply(x);
        let (slope, units) = match function {
            Activation::Relu => (f64::from(x > 0.0), 0.0),
            Activation::Step => (0.0, 0.0),
            Activation::Reciprocal => (-y * y, 1.0),
            // At zero the slope is infinite, and the tape cannot see past it.
            Activation::Sqrt => (in_units(f64::from(x > 0.0), 2.0 * y), 1.0),
            Activation::Sigmoid => (y * (1.0 - y), 2.0 + LIBRARY_UNITS * (1.0 - y)),
            Activation::Tanh => (1.0 - y * y, TANH_UNITS),
            Activation::Cos => (-x.sin(), LIBRARY_UNITS),
            Activation::Sin => (x.cos(), LIBRARY_UNITS),
            Activation::Log => (x.recip(), LIBRARY_UNITS),
            Activation::Exp => (y, LIBRARY_UNITS),
        };
        self.push(y, units, [(input, slope), NONE])
    }

    fn pieces(
        &mut self,
        pieces: &Pieces,
        inputs: &[Id],
        (tree, frames): &(Tree, Vec<Frame>),
    ) -> Vec<Id> {
        let point: Vec<f64> = inputs.iter().map(|&input| self.value(input).into()).collect();
        let (cell, terms) = (tree.cell_of(&point), pieces.powers.len());
        let frames = inputs.iter().zip(&frames[cell * inputs.len()..]);
        let mapped: Vec<Id> = frames.map(|(&input, &frame)| self.map(input, frame)).collect();
        let polynomials = pieces.coefficients[cell * pieces.outputs * terms..].chunks(terms);
        (polynomials.take(pieces.outputs))
            .map(|polynomial| self.horner(&pieces.powers, polynomial, &mapped, 0))
            .collect()
    }

    /// The sum of terms that agree in their powers of the inputs before `axis`.
    fn horner(
        &mut self,
        powers: &[[u8; 3]],
        mut coefficients: &[f64],
        t: &[Id],
        axis: usize,
    ) -> Id {
        if axis == t.len() {
            return self.constant(coefficients[0]);
        }
        let mut sum = self.constant(0.0);
        for group in powers.chunk_by(|a, b| a[axis] == b[axis]).rev() {
            let own;
            (coefficients, own) = coefficients.split_at(coefficients.len() - group.len());
            let inner = self.horner(group, own, t, axis + 1);
            sum = self.multiply_add(sum, t[axis], inner);
        }
        sum
    }

    fn arithmetic(&mut self, program: &Arithmetic, mut results: Vec<Id>) -> Vec<Id> {
        for &operation in &program.operations {
            results.push(match operation {
                Operation::Add(a, b) => self.add(results[a], results[b]),
                Operation::Subtract(a, b) => self.combine(results[a], -1.0, results[b]),
                Operation::Multiply(a, b) => self.multiply(results[a], results[b]),
                Operation::Negate(a) => {
                    self.push((-self.value(results[a])).into(), 0.0, [(results[a], -1.0), NONE])
                }
                Operation::Shift(a, c) => self.shift(results[a], c),
                Operation::Scale(a, c) => self.scale(results[a], c),
            });
        }
        program.outputs.iter().map(|&output| results[output]).collect()
    }

    /// The first `inputs` entries are the inputs.
    fn sweep(&mut self, output: Id, inputs: usize) -> Rounded {
        self.effects.clear();
        self.effects.resize(output as usize + 1, 0.0);
        self.effects[output as usize] = 1.0;
        let (mut sum, mut squares, mut by_input) = (0.0, 0.0, (0, 0.0));
        for (id, entry) in self.entries[..=output as usize].iter().enumerate().rev() {
            let effect = self.effects[id];
            if effect == 0.0 {
                continue;
            }
            let shift = effect.abs() * entry.limit;
            (sum, squares) = (sum + shift, squares + shift * shift);
            if id < inputs && shift > by_input.1 {
                by_input = (id, shift);
            }
            for (operand, slope) in entry.operands {
                self.effects[operand as usize] += effect * slope;
            }
        }
        let value = f64::from(self.value(output));
        let is_finite = value.is_finite() && sum.is_finite();
        let bound = if is_finite { f64::min(sum, ROOTS * squares.sqrt()) } else { f64::INFINITY };
        Rounded { value, bound, by_input }
    }
}
