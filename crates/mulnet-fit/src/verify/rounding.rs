//! Running a network in floats, as `precision` defines it, and bounding what rounding does to it.
//!
//! Every operation is recorded. A sweep backwards then gives the effect of each rounding on an output,
//! to first order.

use mulnet_runtime::{
    accuracy::{precision::Precision, tolerance::in_units},
    geometry::{partition::Tree, region::Span},
    network::{Activation, Arithmetic, Network, Tape},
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
/// What a point costs apart from its operations, counted as so many of them.
const WORK_PER_POINT: usize = 50;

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
    bounds: &'a [Span],
    forms: Vec<Tape>,
    trace: FloatTrace,
}

impl<'a> Rounding<'a> {
    pub fn new(network: &Network, bounds: &'a [Span]) -> Self {
        Self { bounds, forms: Tape::in_floats(network), trace: FloatTrace::default() }
    }

    /// The operations that one point takes.
    pub fn work(&mut self) -> usize {
        let outputs = self.at(&self.bounds.iter().map(|span| span.low).collect::<Vec<_>>()).len();
        (WORK_PER_POINT + self.trace.entries.len()) * (1 + outputs)
    }

    /// Each output at `point`. Of the two forms of a pure network, the worse bound counts.
    pub fn at(&mut self, point: &[f64]) -> Vec<Rounded> {
        let (trace, mut outputs) = (&mut self.trace, Vec::<Rounded>::new());
        trace.entries.clear();
        let inputs: Vec<Id> = point.iter().map(|&x| trace.input(x)).collect();
        for form in &self.forms {
            let values = form.run(trace, inputs.clone(), FloatTrace::locate);
            for (index, &output) in form.outputs.iter().enumerate() {
                let rounded = trace.sweep(values[output], point.len());
                match outputs.get_mut(index) {
                    Some(first) => first.bound = first.bound.max(rounded.bound),
                    None => outputs.push(rounded),
                }
            }
        }
        outputs
    }
}

/// The place of an entry in the trace.
type Id = u32;

struct Traced {
    value: f32,
    /// The most that its own rounding changes it.
    limit: f64,
    /// Its operands, each with the derivative by it.
    operands: [(Id, f64); 2],
}

#[derive(Default)]
struct FloatTrace {
    entries: Vec<Traced>,
    effects: Vec<f64>,
}

const NONE: (Id, f64) = (0, 0.0);

impl FloatTrace {
    fn value(&self, id: Id) -> f64 {
        self.entries[id as usize].value.into()
    }

    fn locate(&self, tree: &Tree, point: &[Id]) -> usize {
        tree.cell_of(&point.iter().map(|&x| self.value(x)).collect::<Vec<_>>())
    }

    /// Records `exact` as rounded, with an error of up to `units` roundings.
    fn push(&mut self, exact: f64, units: f64, operands: [(Id, f64); 2]) -> Id {
        // Some processors flush whatever is smaller than the least normal float to zero.
        let least = exact.abs().min(f32::MIN_POSITIVE.into());
        let limit = units * (UNIT * exact.abs()).max(least);
        self.entries.push(Traced { value: exact as f32, limit, operands });
        self.entries.len() as Id - 1
    }

    /// Doubles near `x` move by up to half the gap between floats.
    fn input(&mut self, x: f64) -> Id {
        let (value, size) = (x as f32, (x as f32).abs());
        let limit = f64::from(size - size.next_down()) / 2.0;
        self.entries.push(Traced { value, limit, operands: [NONE; 2] });
        self.entries.len() as Id - 1
    }

    /// a + `sign`·b
    fn combine(&mut self, a: Id, sign: f64, b: Id) -> Id {
        let (x, y) = (self.value(a), sign * self.value(b));
        let is_exact = x == 0.0 || y == 0.0 || a == b;
        self.push(x + y, f64::from(!is_exact), [(a, 1.0), (b, sign)])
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
        let value = self.value(output);
        let is_finite = value.is_finite() && sum.is_finite();
        let bound = if is_finite { f64::min(sum, ROOTS * squares.sqrt()) } else { f64::INFINITY };
        Rounded { value, bound, by_input }
    }
}

impl Arithmetic<Id> for FloatTrace {
    fn constant(&mut self, c: f64) -> Id {
        self.push(c, f64::from(Precision::F32.round(c) != c), [NONE; 2])
    }

    fn add(&mut self, &a: &Id, &b: &Id) -> Id {
        self.combine(a, 1.0, b)
    }

    fn subtract(&mut self, &a: &Id, &b: &Id) -> Id {
        self.combine(a, -1.0, b)
    }

    fn multiply(&mut self, &a: &Id, &b: &Id) -> Id {
        // A factor that is 1 at every point leaves nothing to round.
        if let Traced { value: 1.0, limit: 0.0, operands: [NONE, NONE] } = self.entries[b as usize]
        {
            return a;
        }
        let (x, y) = (self.value(a), self.value(b));
        self.push(x * y, 1.0, [(a, y), (b, x)])
    }

    fn negate(&mut self, &a: &Id) -> Id {
        self.push(-self.value(a), 0.0, [(a, -1.0), NONE])
    }

    fn activate(&mut self, function: Activation, &input: &Id) -> Id {
        let x = self.value(input);
        let y = function.apply(x);
        let (slope, units) = match function {
            Activation::Relu => (f64::from(x > 0.0), 0.0),
            Activation::Step => (0.0, 0.0),
            Activation::Reciprocal => (-y * y, 1.0),
            // At zero the slope is infinite, and the trace cannot see past it.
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
}
