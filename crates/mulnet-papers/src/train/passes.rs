//! The forward and backward passes, over up to 64 points at a time. They allocate nothing.

use std::ops::Range;

use mulnet_linalg::Mat;
use mulnet_runtime::{
    base::samples::Samples,
    eval::{
        Isa,
        lines::{Kernels, Line, POINTS, STRIDE},
    },
};

use super::{
    LayerKind, Nonlinearity,
    stack::{Stack, Stage},
};

/// What a bias multiplies.
static ONES: [Line; 1] = [Line([1.0; POINTS])];

/// The memory of the passes through one stack.
pub(super) struct Passes {
    pub isa: Isa,
    stages: Vec<Stage>,
    /// The inputs, and then the outputs of each stage.
    values: Vec<Vec<Line>>,
    /// z₀ and z₁ of each stage, as they were before its single gate.
    factors: Vec<[Line; 2]>,
    /// The derivatives by the outputs of the stage in hand, and by its inputs.
    deltas: [Vec<Line>; 2],
    products: Vec<Line>,
}

/// Takes the derivatives by the parameters, each as the two lines whose product it is.
trait Sink {
    /// One parameter for each pair of `deltas` and `inputs`, row by row.
    fn all_pairs(&mut self, parameters: Range<usize>, deltas: &[Line], inputs: &[Line]);
    /// One parameter for each of `deltas` and its counterpart in `inputs`.
    fn matched_pairs(&mut self, parameters: Range<usize>, deltas: &[Line], inputs: &[Line]);
}

/// Sums over the points.
struct Gradient<'a>(Kernels, &'a mut [f64]);

impl Sink for Gradient<'_> {
    fn all_pairs(&mut self, parameters: Range<usize>, deltas: &[Line], inputs: &[Line]) {
        self.0.all_dots(deltas, inputs, &mut self.1[parameters]);
    }

    fn matched_pairs(&mut self, parameters: Range<usize>, deltas: &[Line], inputs: &[Line]) {
        self.0.paired_dots(deltas, inputs, &mut self.1[parameters]);
    }
}

/// Gives each point one of these rows of a Jacobian.
struct JacobianRows<'a>(Range<usize>, &'a mut Mat<f64>);

impl JacobianRows<'_> {
    fn fill<'l>(
        &mut self,
        parameters: Range<usize>,
        pairs: impl Iterator<Item = (&'l Line, &'l Line)>,
    ) {
        for (parameter, (delta, input)) in parameters.zip(pairs) {
            let entries = &mut self.1.col_as_slice_mut(parameter)[self.0.clone()];
            for (entry, (delta, input)) in entries.iter_mut().zip(delta.0.iter().zip(&input.0)) {
                *entry = delta * input;
            }
        }
    }
}

impl Sink for JacobianRows<'_> {
    fn all_pairs(&mut self, parameters: Range<usize>, deltas: &[Line], inputs: &[Line]) {
        let pairs = deltas.iter().flat_map(|delta| inputs.iter().map(move |input| (delta, input)));
        self.fill(parameters, pairs);
    }

    fn matched_pairs(&mut self, parameters: Range<usize>, deltas: &[Line], inputs: &[Line]) {
        self.fill(parameters, deltas.iter().zip(inputs));
    }
}

impl Passes {
    pub fn new(stack: &Stack, isa: Isa) -> Self {
        let (stages, lines) = (stack.stages(), |count: usize| vec![Line::ZEROS; count]);
        let widths = [stack.inputs].into_iter().chain(stages.iter().map(|stage| stage.outputs));
        Self {
            isa,
            values: widths.map(lines).collect(),
            factors: vec![[Line::ZEROS; 2]; stages.len()],
            deltas: [stack.width.max(stack.outputs); 2].map(lines),
            products: lines(stack.width),
            stages,
        }
    }

    /// Sets `gradient` to that of the mean squared error over the `batch` of `samples`.
    pub fn gradient(
        &mut self,
        parameters: &[f64],
        samples: &Samples,
        batch: &[usize],
        gradient: &mut [f64],
    ) {
        gradient.fill(0.0);
        let scale = 2.0 / (batch.len() * samples.outputs) as f64;
        for tile in batch.chunks(POINTS) {
            let kernels = self.forward(parameters, samples, tile.iter().copied());
            let found = &self.values[self.stages.len()];
            for (output, (delta, found)) in self.deltas[0].iter_mut().zip(found).enumerate() {
                *delta = Line::ZEROS;
                for ((delta, found), &index) in delta.0.iter_mut().zip(&found.0).zip(tile) {
                    *delta = scale * (found - samples.values[index * samples.outputs + output]);
                }
            }
            self.backward(parameters, kernels, &mut Gradient(kernels, gradient));
        }
    }

    /// Calls `visit` with an output, the first of some samples, and the errors at those.
    pub fn errors(
        &mut self,
        parameters: &[f64],
        samples: &Samples,
        mut visit: impl FnMut(usize, usize, &[f64]),
    ) {
        for first in (0..samples.len()).step_by(POINTS) {
            let count = POINTS.min(samples.len() - first);
            self.forward(parameters, samples, first..first + count);
            for (output, found) in self.values[self.stages.len()].iter_mut().enumerate() {
                let truths = samples.values[first * samples.outputs..].chunks(samples.outputs);
                let errors = &mut found.0[..count];
                errors.iter_mut().zip(truths).for_each(|(error, truth)| *error -= truth[output]);
                visit(output, first, errors);
            }
        }
    }

    /// These rows of the Jacobian, which has all the samples of one output before the next.
    pub fn jacobian(
        &mut self,
        parameters: &[f64],
        samples: &Samples,
        rows: Range<usize>,
    ) -> Mat<f64> {
        let (mut jacobian, mut done) = (Mat::zeros(rows.len(), parameters.len()), 0);
        while done < rows.len() {
            let row = rows.start + done;
            let (output, first) = (row / samples.len(), row % samples.len());
            let count = POINTS.min(samples.len() - first).min(rows.len() - done);
            let kernels = self.forward(parameters, samples, first..first + count);
            self.deltas[0][..samples.outputs].fill(Line::ZEROS);
            self.deltas[0][output] = ONES[0];
            let sink = &mut JacobianRows(done..done + count, &mut jacobian);
            self.backward(parameters, kernels, sink);
            done += count;
        }
        jacobian
    }

    fn forward(
        &mut self,
        parameters: &[f64],
        samples: &Samples,
        tile: impl ExactSizeIterator<Item = usize> + Clone,
    ) -> Kernels {
        let (count, kernels) = (tile.len(), Kernels::new(self.isa, tile.len()));
        for (axis, Line(line)) in self.values[0].iter_mut().enumerate() {
            for (slot, index) in line.iter_mut().zip(tile.clone()) {
                *slot = samples.points[index * samples.inputs + axis];
            }
            // Spare lanes repeat a real point: any other might overflow, and ∞·0 spoils the sums.
            let first = line[0];
            line[count..count.next_multiple_of(STRIDE)].fill(first);
        }
        for (index, (stage, factors)) in self.stages.iter().zip(&mut self.factors).enumerate() {
            let (earlier, later) = self.values.split_at_mut(index + 1);
            let (inputs, outputs) = (&earlier[index][..], &mut later[0][..]);
            let [weights, bias, gates] =
                [&stage.weights, &stage.bias, &stage.gates].map(|part| &parameters[part.clone()]);
            kernels.affine(weights, bias, inputs, outputs);
            self.isa.vectorised(
                #[inline(always)]
                || {
                    apply_gates(stage, gates, inputs, outputs, factors);
                    activate(stage.activation, outputs);
                },
            );
        }
        kernels
    }

    /// Goes from the derivatives by the outputs, in `deltas[0]`, to those by every parameter.
    fn backward(&mut self, parameters: &[f64], kernels: Kernels, sink: &mut impl Sink) {
        for (index, stage) in self.stages.iter().enumerate().rev() {
            let (inputs, outputs) = (&self.values[index][..], &self.values[index + 1][..]);
            let [deltas, earlier] = &mut self.deltas;
            let (deltas, products) = (&mut deltas[..stage.outputs], &mut self.products[..]);
            let gates = &parameters[stage.gates.clone()];
            self.isa.vectorised(
                #[inline(always)]
                || undo_activation(stage.activation, outputs, deltas),
            );
            if stage.kind == LayerKind::SingleGate {
                let factors = &self.factors[index];
                self.isa.vectorised(
                    #[inline(always)]
                    || undo_single_gate(gates[0], factors, deltas, &mut products[0]),
                );
                sink.matched_pairs(stage.gates.clone(), &products[..1], &factors[1..]);
            }
            sink.all_pairs(stage.weights.clone(), deltas, inputs);
            sink.all_pairs(stage.bias.clone(), deltas, &ONES);
            if index > 0 {
                let earlier = &mut earlier[..stage.inputs];
                kernels.transposed(&parameters[stage.weights.clone()], deltas, earlier);
                if stage.kind == LayerKind::Product {
                    self.isa.vectorised(
                        #[inline(always)]
                        || undo_gates(stage, gates, inputs, deltas, earlier, products),
                    );
                    sink.matched_pairs(stage.gates.clone(), products, inputs);
                }
            }
            self.deltas.swap(0, 1);
        }
    }
}

/// Replaces each entry of `line` by a function of it and of its counterparts in `a` and `b`.
#[inline(always)]
fn update(line: &mut Line, a: &Line, b: &Line, function: impl Fn(f64, f64, f64) -> f64) {
    // Working on copies of a few entries shows the compiler that the lines do not overlap.
    let (a, b) = (a.0.as_chunks::<8>().0, b.0.as_chunks::<8>().0);
    for (index, entries) in line.0.as_chunks_mut::<8>().0.iter_mut().enumerate() {
        let (mut new, a, b) = (*entries, a[index], b[index]);
        for lane in 0..8 {
            new[lane] = function(new[lane], a[lane], b[lane]);
        }
        *entries = new;
    }
}

#[inline(always)]
fn apply_gates(
    stage: &Stage,
    gates: &[f64],
    inputs: &[Line],
    outputs: &mut [Line],
    factors: &mut [Line; 2],
) {
    match stage.kind {
        LayerKind::Product => {
            for (neuron, (output, &gate)) in outputs.iter_mut().zip(gates).enumerate() {
                let (own, partner) = (&inputs[neuron], &inputs[stage.partner(neuron)]);
                update(output, own, partner, |y, p, q| y + gate * p * q);
            }
        }
        LayerKind::SingleGate => {
            let gate = gates[0];
            factors.copy_from_slice(&outputs[..2]);
            update(&mut outputs[1], &factors[0], &factors[1], |y, p, q| y + gate * p * q);
        }
        LayerKind::Mlp => {}
    }
}

/// Adds the gates' share to `earlier`. Gate j's derivative is then `partial[j]`·`inputs[j]`.
#[inline(always)]
fn undo_gates(
    stage: &Stage,
    gates: &[f64],
    inputs: &[Line],
    deltas: &[Line],
    earlier: &mut [Line],
    partial: &mut [Line],
) {
    for (neuron, (delta, &gate)) in deltas.iter().zip(gates).enumerate() {
        let partner = stage.partner(neuron);
        update(&mut partial[neuron], delta, &inputs[partner], |_, d, x| d * x);
        update(&mut earlier[neuron], delta, &inputs[partner], |sum, d, x| sum + gate * d * x);
        update(&mut earlier[partner], delta, &inputs[neuron], |sum, d, x| sum + gate * d * x);
    }
}

/// Takes `deltas` back to before the gate, whose own derivative is then `partial`·z₁.
#[inline(always)]
fn undo_single_gate(gate: f64, [z0, z1]: &[Line; 2], deltas: &mut [Line], partial: &mut Line) {
    let [first, second, ..] = deltas else { return };
    update(partial, second, z0, |_, d, z| d * z);
    update(first, second, z1, |sum, d, z| sum + gate * d * z);
    update(second, partial, partial, |sum, dz, _| sum + gate * dz);
}

#[inline(always)]
pub(super) fn activate(activation: Nonlinearity, lines: &mut [Line]) {
    for Line(line) in lines {
        match activation {
            Nonlinearity::None => {}
            Nonlinearity::Relu => {
                for x in line {
                    // Unlike `f64::max`, this keeps a NaN.
                    *x = if *x < 0.0 { 0.0 } else { *x };
                }
            }
            Nonlinearity::Sigmoid => {
                for x in line {
                    *x = sigmoid(*x);
                }
            }
            Nonlinearity::Tanh => {
                for x in line {
                    *x = 2.0 * sigmoid(2.0 * *x) - 1.0;
                }
            }
        }
    }
}

/// Multiplies `deltas` by the activation's slope, which follows from its `outputs`.
#[inline(always)]
fn undo_activation(activation: Nonlinearity, outputs: &[Line], deltas: &mut [Line]) {
    for (delta, y) in deltas.iter_mut().zip(outputs) {
        match activation {
            Nonlinearity::None => {}
            Nonlinearity::Relu => update(delta, y, y, |d, y, _| if y > 0.0 { d } else { 0.0 }),
            Nonlinearity::Sigmoid => update(delta, y, y, |d, y, _| d * y * (1.0 - y)),
            Nonlinearity::Tanh => update(delta, y, y, |d, y, _| d * (1.0 - y * y)),
        }
    }
}

/// 1/(1 + e⁻ˣ) to within 4e-16, without the branches and calls that would keep it from vectorising.
#[inline(always)]
fn sigmoid(x: f64) -> f64 {
    use std::f64::consts::{LN_2, LOG2_E};
    // Adding this rounds to a whole number, which lands in the lowest bits with the exponent's bias.
    const ROUNDER: f64 = (3u64 << 51) as f64 + 1023.0;
    // Beyond 40 the result is within 5e-18 of its limit.
    let t = (-x).clamp(-40.0, 40.0);
    let rounded = t * LOG2_E + ROUNDER;
    let power = f64::from_bits(rounded.to_bits() << 52);
    let r = t - (rounded - ROUNDER) * LN_2;
    // Padé's approximant of degree 6 is eʳ = (even + odd)/(even − odd), to 2e-19 for |r| ≤ ½·ln 2.
    let square = r * r;
    let even = 665_280.0 + square * (75_600.0 + square * (840.0 + square));
    let odd = r * (332_640.0 + square * (10_080.0 + square * 42.0));
    (even - odd) / (even - odd + power * (even + odd))
}
