//! The tables and functions of one routine.

use mulnet_runtime::network::Arithmetic;

use super::{
    kernels::{self, Summing},
    pieces,
    routine::Routine,
    writer::{Language, Phrase, Type, Writer, bits},
};
use crate::code::{
    expression::{Expression, atom},
    job::Job,
    kernel::Kernel,
};

/// Longer lists of steps go in a table too, since compilers are slow on long functions.
const MAX_CALLS: usize = 24;

/// The table `{name}_domain`, which every routine reads.
pub(crate) fn domain(job: &Job, language: &dyn Language) -> String {
    let mut code = Writer::new(language, 1);
    code.comment("For each input: its bounds, and the centre and scale of its map.");
    code.reals(&format!("{}_domain", job.name), job.domain().as_flattened());
    if !job.shifters().is_empty() {
        code.comment("Adding and subtracting these rounds the inputs that must be whole.");
        code.reals(&format!("{}_shifters", job.name), &job.shifters());
    }
    code.text
}

impl Routine {
    pub(crate) fn tables(&self, language: &dyn Language) -> String {
        let (mut code, name) = (Writer::new(language, 1), &self.name);
        code.indices(&format!("{name}_outputs"), &self.outputs);
        code.indices(&format!("{name}_indices"), &self.indices);
        code.reals(&format!("{name}_weights"), &self.weights);
        if self.steps.len() > MAX_CALLS {
            code.comment("For each layer: its kernel, its rows, and its starts in the tables.");
            code.indices(&format!("{name}_steps"), self.steps.as_flattened());
        }
        for (index, (cells, targets)) in self.cells.iter().enumerate() {
            let name = format!("{name}_{}", Kernel::Pieces(index).name());
            pieces::tables(&mut code, cells, targets, &name);
        }
        code.text
    }

    /// The kernels, and the function `{name}_{role}_run` that takes `lanes` points through them.
    pub(crate) fn functions(
        &self,
        job: &Job,
        language: &dyn Language,
        role: &str,
        lanes: usize,
    ) -> String {
        let (mut code, prefix) = (Writer::new(language, lanes), format!("{}_{role}", job.name));
        for (place, &kernel) in self.kernels.iter().enumerate() {
            // Kernels that differ only in their sizes share a function.
            if self.kernels[..place].iter().all(|other| other.name() != kernel.name()) {
                self.kernel(&mut code, kernel, &format!("{prefix}_{}", kernel.name()));
            }
        }
        let parameters = [(Type::Reals, "points"), (Type::Results, "y")];
        code.block(Phrase::Function(&format!("{prefix}_run"), &parameters, lanes), |code| {
            code.say(Phrase::Declare(Type::Slots(lanes), "v", &[self.slots]));
            let zero = code.symbolic.constant(0.0);
            let [fault] = code.state([("fault", &zero)]);
            enter(code, job, &fault);
            self.calls(code, &prefix, Kernel::name);
            self.leave(code);
        });
        code.text
    }

    /// The parts of a block for a target that writes the rest itself, and each kernel with `own`:
    /// `{name}_block_clamp` enters the points, and `{name}_block_layers` runs them.
    pub(crate) fn block_parts(
        &self,
        job: &Job,
        language: &dyn Language,
        own: impl Fn(Kernel, &str) -> String,
    ) -> String {
        let (lanes, prefix) = (self.lanes(), format!("{}_block", job.name));
        let mut code = Writer::new(language, lanes);
        for &kernel in &self.kernels {
            code.line(&own(kernel, &format!("{prefix}_{}", kernel.sized_name())));
        }
        let all = [(Type::Slots(lanes), "v"), (Type::Reals, "points"), (Type::Results, "fault")];
        code.block(Phrase::Function(&format!("{prefix}_clamp"), &all, lanes), |code| {
            let fault = code.own("fault");
            code.update(&fault, |on| on.constant(0.0));
            enter(code, job, &fault);
        });
        code.block(Phrase::Function(&format!("{prefix}_layers"), &all[..1], 1), |code| {
            self.calls(code, &prefix, Kernel::sized_name);
        });
        code.text
    }

    /// The plain loops of `kernel` for a block.
    pub(crate) fn block_kernel(
        &self,
        language: &dyn Language,
        kernel: Kernel,
        name: &str,
    ) -> String {
        let mut code = Writer::new(language, self.lanes());
        self.kernel(&mut code, kernel, name);
        code.text
    }

    fn kernel(&self, code: &mut Writer, kernel: Kernel, name: &str) {
        let summing = Summing { bits: bits(&self.indices), is_bias_last: self.is_bias_last };
        let all = [
            (Type::Slots(code.lanes), "v"),
            (Type::Index, "rows"),
            (Type::Entries(summing.bits), "index"),
            (Type::Reals, "w"),
        ];
        code.comment(kernels::description(kernel));
        code.block(
            Phrase::Function(name, &all[..arity(kernel)], code.lanes),
            |code| match kernel {
                Kernel::Block { has_products, .. } => summing.block(code, has_products),
                Kernel::Shared { has_gate, .. } => summing.shared(code, has_gate),
                Kernel::Sums { has_polynomials, has_gate } => {
                    summing.sums(code, has_polynomials, has_gate);
                }
                Kernel::Gate => summing.gate(code),
                Kernel::Basis => kernels::basis(code),
                Kernel::Series => kernels::series(code),
                Kernel::Activation(function) => kernels::activation(code, function),
                Kernel::Pieces(index) => {
                    let tables = format!("{}_{}", self.name, kernel.name());
                    pieces::kernel(code, &self.cells[index].0, &tables);
                }
                Kernel::Dense | Kernel::Sparse => unreachable!("fusing leaves none"),
            },
        );
    }

    fn calls(&self, code: &mut Writer, prefix: &str, name: fn(Kernel) -> String) {
        let call = |code: &Writer, kernel: Kernel, [rows, index, weight]: [String; 3]| {
            let rest = |table, start| {
                code.phrase(Phrase::Rest(&format!("{}_{table}", self.name), start, None))
            };
            let all = ["v".into(), rows, rest("indices", &index), rest("weights", &weight)];
            format!("{prefix}_{}({})", name(kernel), all[..arity(kernel)].join(", "))
        };
        if self.steps.len() <= MAX_CALLS {
            for &[place, ref arguments @ ..] in &self.steps {
                let call = call(code, self.kernels[place], arguments.map(|n| n.to_string()));
                code.line(&(call + ";"));
            }
            return;
        }
        code.repeat("layer", self.steps.len(), |code| {
            let (kind, steps) =
                (Type::Entries(bits(self.steps.as_flattened())), format!("{}_steps", self.name));
            code.define_rest(kind, "step", [&steps, "4 * layer"], Some(4));
            code.block(Phrase::Switch("step[0]"), |code| {
                for (place, &kernel) in self.kernels.iter().enumerate() {
                    let arguments = [1, 2, 3].map(|at| code.index(&format!("step[{at}]")));
                    code.say(Phrase::Case(place, &call(code, kernel, arguments)));
                }
                code.say(Phrase::Otherwise);
            });
        });
    }

    fn leave(&self, code: &mut Writer) {
        code.repeat("output", self.outputs.len(), |code| {
            let slot = code.define_index("slot", &format!("{}_outputs[output]", self.name));
            let result = atom(format!("y[{}]", in_row(code, self.outputs.len(), "output")));
            let (value, fault) = (code.slot(slot), code.own("fault"));
            code.update(&result, |on| on.add(&value, &fault));
        });
    }
}

/// How many of the slots, the rows, the indices and the weights `kernel` takes.
fn arity(kernel: Kernel) -> usize {
    if matches!(kernel, Kernel::Pieces(_)) { 1 } else { 3 + usize::from(kernel.has_weights()) }
}

/// The place of `column` in the current point's row.
fn in_row(code: &Writer, length: usize, column: &str) -> String {
    if code.lanes == 1 { column.into() } else { format!("p * {length} + {column}") }
}

/// Maps the inputs. `fault` starts as zero, and becomes NaN for each point that is to have no result.
fn enter(code: &mut Writer, job: &Job, fault: &Expression) {
    let (inputs, zero) = (job.network().frames.len(), code.symbolic.constant(0.0));
    code.define_rest(Type::Reals, "x", ["points", "0"], Some(code.lanes * inputs));
    code.repeat("input", inputs, |code| {
        let [_, _, frame @ ..] =
            [(0, "low"), (1, "high"), (2, "centre"), (3, "scale")].map(|(at, name)| {
                code.define(Type::Real, name, &format!("{}_domain[4 * input + {at}]", job.name))
            });
        code.for_each_point(|code| {
            code.define(Type::Real, "given", &format!("x[{}]", in_row(code, inputs, "input")));
            code.define(Type::Real, "raised", &code.choose("given > low", "given", "low"));
            let inside = code.choose("raised < high", "raised", "high");
            let inside = code.define(Type::Real, "inside", &inside);
            if !job.shifters().is_empty() {
                let shifter = format!("{}_shifters[input]", job.name);
                code.set(&inside, format!("inside + {shifter}"));
                code.set(&inside, format!("inside - {shifter}"));
            }
            // NaN is unequal to everything, so it stays a fault even when the rest is clamped.
            let is_accepted = if job.clamps() { "given == given" } else { "given == inside" };
            let own = code.choose(is_accepted, &zero.text, &code.phrase(Phrase::Nan));
            // A sum, since GCC 12 at -O3 can lose a NaN that is only assigned.
            code.set(fault, format!("{fault} + {own}"));
            let mapped = code.symbolic.map(&inside, &frame);
            code.set(code.slot("input"), mapped);
        });
    });
}
