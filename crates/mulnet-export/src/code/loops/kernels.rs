//! The loops of all layers but pieces. Each takes the slots `v`, its number of `rows`, and its parts
//! of the tables of indices and of weights, `index` and `w`.

use mulnet_runtime::network::{Activation, Arithmetic};

use super::writer::{Phrase, Type, Writer};
use crate::code::{expression::atom, kernel::Kernel};

/// What `kernel` reads from the tables, as its readers are told.
pub(super) fn description(kernel: Kernel) -> &'static str {
    match kernel {
        Kernel::Dense => {
            "Indices: the first target, the inputs, the targets. Weights: each row, then its bias."
        }
        Kernel::Sparse => {
            "Indices of each row: its target, its inputs, its target. Weights: its own, then its bias."
        }
        Kernel::Gate => {
            "Sums of products. Indices of each row: its target, its pairs, its target again."
        }
        Kernel::Basis => "The Chebyshev polynomials T_1, T_2, ... Indices: the input, the targets.",
        Kernel::Series => {
            "Chebyshev series. Indices of each: its target, input and degree. Weights: highest first."
        }
        Kernel::Activation(_) => "Indices of each: its target, its input.",
        Kernel::Pieces(_) => {
            "Finds the point's cell, and evaluates its polynomials by Horner's rule."
        }
    }
}

/// A dense, sparse or gate layer, whose indices have this many `bits`.
///
/// The operands of a sum end at its target, which is never among them. Given their number instead,
/// GCC would merge pairs of passes over the points, and then fail to vectorise them.
pub(super) fn sums(code: &mut Writer, kernel: Kernel, bits: u32) {
    let (zero, weight) = (code.symbolic.constant(0.0), atom("w[0]"));
    let [first, second] = ["input[0]", "input[1]"].map(|entry| code.slot(code.index(entry)));
    code.repeat("row", "rows", |code| {
        let [sum] = code.state([("sum", &zero)]);
        code.define_rest(Type::Entries(bits), "input", ["index", "1"], None);
        code.block(Phrase::While("input[0] != index[0]"), |code| {
            if kernel.has_weights() {
                // With the weight second, GCC picks a slower form of the instruction.
                code.update(&sum, |on| on.multiply_add(&weight, &first, &sum));
                code.skip("w", "1");
            } else {
                code.update(&sum, |on| on.multiply_add(&first, &second, &sum));
            }
            code.skip("input", if kernel.has_weights() { "1" } else { "2" });
        });
        let target = code.index(if kernel == Kernel::Dense { "input[row]" } else { "input[0]" });
        let target = code.define(Type::Index, "target", &target);
        let bias = kernel.has_weights().then(|| code.define(Type::Real, "bias", "w[0]"));
        code.update(&code.slot(target), |on| bias.map_or(sum.clone(), |bias| on.add(&sum, &bias)));
        if kernel.has_weights() {
            code.skip("w", "1");
        }
        if kernel != Kernel::Dense {
            code.set("index", code.phrase(Phrase::Rest("input", "1", None)));
        }
    });
}

pub(super) fn basis(code: &mut Writer) {
    let (one, x) = (code.symbolic.constant(1.0), code.slot(code.index("index[0]")));
    let twice = code.symbolic.twice(&x);
    let [twice, before, last] = code.state([("twice", &twice), ("before", &one), ("last", &x)]);
    code.repeat("row", "rows", |code| {
        code.skip("index", "1");
        let target = code.define_index("target", "index[0]");
        code.for_each_point(|code| {
            let term = code.define(Type::Real, "term", &last.text);
            code.set(code.slot(target), &term);
            let next = code.symbolic.recur(&twice, [&term, &before], None);
            code.set(&last, next);
            code.set(&before, term);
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
