//! The loops of all layers but pieces. Each takes the slots `v`, its number of `rows`, and its parts
//! of the tables of indices and of weights, `index` and `w`.

use mulnet_runtime::network::{Activation, Arithmetic, fused::MAX_SHARED_DEGREE};

use super::writer::{Phrase, Type, Writer};
use crate::code::{
    expression::{Expression, atom},
    kernel::Kernel,
};

/// What `kernel` reads from the tables, as its readers are told.
pub(super) fn description(kernel: Kernel) -> &'static str {
    match kernel {
        Kernel::Block { has_products: false, .. } => {
            "Indices: the targets, the number of inputs, each. Weights: the biases, then by input."
        }
        Kernel::Block { .. } => {
            "Indices: the targets, the number of pairs, each; the first target stands for 1."
        }
        Kernel::Shared { has_gate: false, .. } => {
            "Series of one input. Indices: it, the top degree; each degree and target. Weights: rising."
        }
        Kernel::Shared { .. } => {
            "Sums of series times values. Indices: the input, the top degree; each sum, as below. \
             A sum is a count, that many degrees and factors, and a target. Weights: rising."
        }
        Kernel::Sums { has_gate: false, .. } | Kernel::Dense | Kernel::Sparse => {
            "Indices of each row: a count, its inputs (each with its degree, for runs of T_1, T_2, ...), \
             its target. Weights: its bias, then its own."
        }
        Kernel::Sums { .. } => {
            "Indices of each sum: a count, that many rows and factors, its target. A row is a count \
             and its inputs (each with its degree, for runs). Weights: its bias, then its own."
        }
        Kernel::Gate => {
            "Sums of products. Indices of each row: its target, its pairs, its target again."
        }
        Kernel::Basis => {
            "T_2, T_3, ... Indices: the input, then each target, or the input for none."
        }
        Kernel::Series => {
            "Chebyshev series. Indices of each: its target, input and degree. Weights: highest first."
        }
        Kernel::Activation(_) => "Indices of each: its target, its input.",
        Kernel::Pieces(_) => {
            "Finds the point's cell, and evaluates its polynomials by Horner's rule."
        }
    }
}

/// The weighted sums of a routine, whose indices have this many `bits`.
#[derive(Clone, Copy)]
pub(super) struct Summing {
    pub bits: u32,
    pub is_bias_last: bool,
}

impl Summing {
    /// What a sum starts from.
    fn start(self, code: &mut Writer, bias: &Expression) -> Expression {
        if self.is_bias_last { code.symbolic.constant(0.0) } else { bias.clone() }
    }

    fn finish(self, code: &mut Writer, sum: &Expression, bias: &Expression) {
        if self.is_bias_last {
            code.update(sum, |on| on.add(sum, bias));
        }
    }

    /// Each row sums on its own, since how many registers there are is not known.
    pub fn block(self, code: &mut Writer, has_products: bool) {
        code.define_index("columns", "index[rows]");
        code.repeat("row", "rows", |code| {
            let bias = code.define(Type::Real, "bias", "w[row]");
            let start = self.start(code, &bias);
            let [sum] = code.state([("sum", &start)]);
            code.define_rest(Type::Entries(self.bits), "input", ["index", "rows + 1"], None);
            code.repeat("column", "columns", |code| {
                let weight = code.define(Type::Real, "weight", "w[rows * (column + 1) + row]");
                let mut x = code.slot(code.index("input[0]"));
                if has_products {
                    [x] = code.state([("x", &x)]);
                    let factor = code.slot(code.index("input[1]"));
                    code.block(Phrase::If("input[1] != index[0]"), |code| {
                        code.update(&x, |on| on.multiply(&x, &factor));
                    });
                }
                code.update(&sum, |on| on.multiply_add(&weight, &x, &sum));
                code.skip("input", if has_products { "2" } else { "1" });
            });
            self.finish(code, &sum, &bias);
            let target = code.define_index("target", "index[row]");
            code.update(&code.slot(target), |_| sum.clone());
        });
    }

    pub fn shared(self, code: &mut Writer, has_gate: bool) {
        code.say(Phrase::Declare(Type::Slots(code.lanes), "t", &[MAX_SHARED_DEGREE]));
        let t = code.own("t[k]");
        // GCC cannot see that no entry is longer than the degree, and would warn.
        code.repeat("k", MAX_SHARED_DEGREE, |code| code.update(&t, |on| on.constant(0.0)));
        code.define_index("degree", "index[1]");
        polynomials(code, "degree", |code, term| code.update(&t, |_| term.clone()));
        code.skip("index", "2");
        self.entries(code, has_gate, |code, entry| {
            code.repeat("k", "count", |code| add_term(code, entry, &t));
        });
    }

    pub fn sums(self, code: &mut Writer, has_polynomials: bool, has_gate: bool) {
        self.entries(code, has_gate, |code, entry| {
            code.repeat("run", "count", |code| {
                if has_polynomials {
                    code.define_index("degree", "index[1]");
                    polynomials(code, "degree", |code, term| add_term(code, entry, term));
                } else {
                    add_term(code, entry, &code.slot(code.index("index[0]")));
                }
                code.skip("index", if has_polynomials { "2" } else { "1" });
            });
        });
    }

    /// `add_terms` adds to an entry what its `count` stands for.
    fn entries(
        self,
        code: &mut Writer,
        has_gate: bool,
        add_terms: impl Fn(&mut Writer, &Expression),
    ) {
        let next_index = |code: &mut Writer, name| {
            let index = code.define_index(name, "index[0]");
            code.skip("index", "1");
            index
        };
        let entry = |code: &mut Writer| {
            next_index(code, "count");
            let bias = code.define(Type::Real, "bias", "w[0]");
            code.skip("w", "1");
            let start = self.start(code, &bias);
            let [entry] = code.state([("entry", &start)]);
            add_terms(code, &entry);
            self.finish(code, &entry, &bias);
            entry
        };
        code.repeat("row", "rows", |code| {
            let result = if has_gate {
                let zero = code.symbolic.constant(0.0);
                let [sum] = code.state([("sum", &zero)]);
                next_index(code, "products");
                code.repeat("product", "products", |code| {
                    let (entry, factor) = (entry(code), next_index(code, "factor"));
                    let factor = code.slot(factor);
                    code.update(&sum, |on| on.multiply_add(&factor, &entry, &sum));
                });
                sum
            } else {
                entry(code)
            };
            let target = next_index(code, "target");
            code.update(&code.slot(target), |_| result);
        });
    }

    /// The operands of a sum end at its target, which is never among them.
    pub fn gate(self, code: &mut Writer) {
        let zero = code.symbolic.constant(0.0);
        let [first, second] = ["input[0]", "input[1]"].map(|entry| code.slot(code.index(entry)));
        code.repeat("row", "rows", |code| {
            let [sum] = code.state([("sum", &zero)]);
            code.define_rest(Type::Entries(self.bits), "input", ["index", "1"], None);
            code.block(Phrase::While("input[0] != index[0]"), |code| {
                code.update(&sum, |on| on.multiply_add(&first, &second, &sum));
                code.skip("input", "2");
            });
            let target = code.define_index("target", "input[0]");
            code.update(&code.slot(target), |_| sum.clone());
            code.set("index", code.phrase(Phrase::Rest("input", "1", None)));
        });
    }
}

/// Adds `x` times the next weight.
fn add_term(code: &mut Writer, sum: &Expression, x: &Expression) {
    // With the weight second, GCC picks a slower form of the instruction.
    code.update(sum, |on| on.multiply_add(&atom("w[0]"), x, sum));
    code.skip("w", "1");
}

/// Writes `body` for T_1 to T_`count` of the slot `index[0]`, with `k` counting from 0.
fn polynomials(code: &mut Writer, count: &str, body: impl FnOnce(&mut Writer, &Expression)) {
    let (one, x) = (code.symbolic.constant(1.0), code.slot(code.index("index[0]")));
    let twice = code.symbolic.twice(&x);
    let [twice, before, last] = code.state([("twice", &twice), ("before", &one), ("last", &x)]);
    code.repeat("k", count, |code| {
        body(code, &last);
        code.for_each_point(|code| {
            let next = code.symbolic.recur(&twice, [&last, &before], None);
            let next = code.define(Type::Real, "next", &next.text);
            code.set(&before, &last);
            code.set(&last, next);
        });
    });
}

/// The first index is the input's, so T_1 is not stored either.
pub(super) fn basis(code: &mut Writer) {
    polynomials(code, "rows + 1", |code, term| {
        let target = code.define_index("target", "index[k]");
        code.block(Phrase::If("index[k] != index[0]"), |code| {
            code.update(&code.slot(target), |_| term.clone());
        });
    });
}

pub(super) fn series(code: &mut Writer) {
    let zero = code.symbolic.constant(0.0);
    code.repeat("row", "rows", |code| {
        let x = code.slot(code.index("index[1]"));
        let [x, last, before] = code.state([("x", &x), ("last", &zero), ("before", &zero)]);
        code.define_index("degree", "index[2]");
        code.repeat("k", "degree", |code| {
            code.for_each_point(|code| {
                let twice = code.symbolic.twice(&x);
                let next = code.symbolic.recur(&twice, [&last, &before], Some(&atom("w[0]")));
                let next = code.define(Type::Real, "next", &next.text);
                code.set(&before, &last);
                code.set(&last, next);
            });
            code.skip("w", "1");
        });
        let target = code.define_index("target", "index[0]");
        let constant = code.define(Type::Real, "constant", "w[0]");
        code.update(&code.slot(target), |on| on.recur(&x, [&last, &before], Some(&constant)));
        code.skip("index", "3");
        code.skip("w", "1");
    });
}

pub(super) fn activation(code: &mut Writer, function: Activation) {
    code.repeat("row", "rows", |code| {
        let target = code.define_index("target", "index[0]");
        let [x] = code.state([("x", &code.slot(code.index("index[1]")))]);
        code.update(&code.slot(target), |on| on.activate(function, &x));
        code.skip("index", "2");
    });
}
