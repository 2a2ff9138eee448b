//! The loops of a layer of pieces. Horner's rule is written out, which is what lets compilers keep it
//! in registers. Its length depends on the degree alone.

use mulnet_runtime::network::{Arithmetic, Value};

use super::writer::{Phrase, Type, Writer};
use crate::code::{
    cells::Lookup,
    expression::{Expression, Symbolic, atom},
};

/// The names of the tables start with `name`.
pub(super) fn tables(code: &mut Writer, cells: &Lookup, targets: &[Value], name: &str) {
    let targets: Vec<usize> = targets.iter().map(|&slot| slot as usize).collect();
    code.indices(&format!("{name}_targets"), &targets);
    if cells.forks() > 0 {
        let inputs = &cells.table.inputs;
        code.comment(
            "A tree of cuts, and the node of it to start from in each box of an even lattice.",
        );
        code.indices(&format!("{name}_starts"), &cells.starts);
        if inputs.len() > 1 {
            let slots: Vec<usize> = cells.axes.iter().map(|&axis| inputs[axis] as usize).collect();
            code.indices(&format!("{name}_inputs"), &slots);
        }
        code.reals(&format!("{name}_cuts"), &cells.cuts);
        code.indices(&format!("{name}_sides"), &cells.sides);
    }
    code.comment("For each cell: the centre and scale of each input, then the coefficients.");
    code.reals(&format!("{name}_cells"), &cells.table.numbers);
}

pub(super) fn kernel(code: &mut Writer, cells: &Lookup, name: &str) {
    let (table, cell) = (&cells.table, code.variable(Type::Reals, "cell", &[]));
    let t = [0, 1, 2].map(|axis| {
        cells.varies[axis].then(|| code.variable(Type::Real, &format!("t{}", axis + 1), &[]))
    });
    let place = (cells.forks() > 0).then(|| locate(code, cells));
    code.for_each_point(|code| {
        let start = place.map_or("0".into(), |place| descend(code, cells, &place, name));
        let stride = Some(table.cell_stride());
        code.set(&cell, code.phrase(Phrase::Rest(&format!("{name}_cells"), &start, stride)));
        for (axis, slot) in table.inputs.iter().enumerate() {
            let Some(t) = &t[axis] else { continue };
            let frame = [0, 1].map(|part| atom(format!("{cell}[{}]", 2 * axis + part)));
            let mapped = code.symbolic.map(&code.slot(slot), &frame);
            code.set(t, mapped);
        }
    });
    let t = t.map(|t| t.unwrap_or_else(|| code.symbolic.constant(0.0)));
    code.repeat("output", table.outputs, |code| {
        code.define_index("target", &format!("{name}_targets[output]"));
        horner(code, cells, &cell, &t);
    });
}

/// Finds the box of the lattice, in a loop of its own that compilers vectorise.
fn locate(code: &mut Writer, cells: &Lookup) -> Expression {
    let place = code.variable(Type::Int, "place", &[]);
    code.for_each_point(|code| {
        code.set(&place, 0);
        let axes = cells.lattice.iter().zip(&cells.table.inputs).zip(1..);
        for ((strips, slot), number) in axes.filter(|axis| axis.0.0.count > 1) {
            let [low, scale, zero, last] =
                [strips.low, strips.scale, 0.0, (strips.count - 1) as f64]
                    .map(|x| code.symbolic.constant(x));
            let (at, position) =
                (&format!("at{number}"), code.symbolic.map(&code.slot(slot), &[low, scale]));
            code.define(Type::Real, at, &position.text);
            code.set(at, code.choose(&format!("{at} > {zero}"), at, &zero.text));
            code.set(at, code.choose(&format!("{at} < {last}"), at, &last.text));
            let strip = code.phrase(Phrase::Convert(Type::Int, at));
            code.set(&place, format!("{place} * {} + {strip}", strips.count));
        }
    });
    place
}

/// Goes down the tree from the box at `place`. Returns where the cell's numbers start.
fn descend(code: &mut Writer, cells: &Lookup, place: &Expression, name: &str) -> String {
    let start = format!("{name}_starts[{}]", code.index(&place.text));
    code.define_index("node", &start);
    code.block(Phrase::While(&format!("node < {}", cells.forks())), |code| {
        let x = match cells.table.inputs[..] {
            [slot] => code.slot(slot),
            _ => code.slot(code.index(&format!("{name}_inputs[node]"))),
        };
        let side = code.phrase(Phrase::Count(&format!("{x} >= {name}_cuts[node]")));
        code.define(Type::Index, "side", &side);
        code.set("node", code.index(&format!("{name}_sides[2 * node + side]")));
    });
    format!("(node - {}) * {}", cells.forks(), cells.table.cell_stride())
}

/// Sums out the second and third inputs for a vector of powers of the first, and then the first.
fn horner(code: &mut Writer, cells: &Lookup, cell: &Expression, t: &[Expression; 3]) {
    let (table, target) = (&cells.table, code.slot("target"));
    let start = format!("{} + output * {}", table.header(), table.output_stride());
    let define_coefficients = |code: &mut Writer| {
        code.define_rest(Type::Reals, "c", [&cell.text, &start], Some(table.output_stride()));
    };
    if table.inputs.len() == 1 {
        return code.for_each_point(|code| {
            define_coefficients(code);
            let sum = code.symbolic.horner(&t[0], 0..cells.powers, |_, k| atom(format!("c[{k}]")));
            code.set(target, sum);
        });
    }
    let first = code.variable(Type::Real, "first", &[table.runs.len() * table.lanes]);
    code.for_each_point(|code| {
        define_coefficients(code);
        code.block(Phrase::ForVector("lane", &table.lanes.to_string()), |code| {
            let mut rows = (0..).map(|row| atom(format!("c[{} + lane]", row * table.lanes)));
            for (vector, runs) in (0..table.runs.len()).rev().zip(&table.runs) {
                let sum = code.symbolic.sum_out(t, runs, |_| rows.next().expect("it has no end"));
                code.set(format!("{first}[{} + lane]", vector * table.lanes), sum);
            }
        });
    });
    let coefficient = |_: &mut Symbolic, power| atom(format!("{first}[{power}]"));
    code.update(&target, |on| on.horner(&t[0], (0..cells.powers).rev(), coefficient));
}
