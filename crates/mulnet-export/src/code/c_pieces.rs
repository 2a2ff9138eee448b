//! The C of a layer of pieces. Horner's rule is written out, which is what lets compilers keep it in
//! registers. Its length depends on the degree alone.

use super::{
    c_text::{TEMPLATE, Writer, indices},
    cells::Cells,
    text::{fill, joined, section},
};

pub(super) const EACH_POINT: &str = "for (size_t p = 0; p < $LANES; p++) {";

pub(super) fn tables(writer: &Writer, cells: &Cells, name: &str) -> String {
    let targets: Vec<usize> = cells.targets.iter().map(|&slot| slot as usize).collect();
    let mut text = indices(&format!("{name}_targets"), &targets);
    if cells.forks() > 0 {
        let slots: Vec<usize> =
            cells.axes.iter().map(|&axis| cells.inputs[axis] as usize).collect();
        text += "/* A tree of cuts, and the node of it to start from in each box of an even lattice. */\n";
        text += &indices(&format!("{name}_starts"), &cells.starts);
        if cells.inputs.len() > 1 {
            text += &indices(&format!("{name}_inputs"), &slots);
        }
        text += &writer.numbers(&format!("{name}_cuts"), &cells.cuts);
        text += &indices(&format!("{name}_sides"), &cells.sides);
    }
    text += "/* For each cell: the centre and scale of each input, then the coefficients. */\n";
    text + &writer.numbers(&format!("{name}_cells"), &cells.table)
}

pub(super) fn kernel(writer: &Writer, cells: &Cells) -> String {
    // An input that no term has is only located.
    let is_used = [
        cells.powers > 1,
        cells.runs.iter().any(|runs| runs.len() > 1),
        cells.runs.iter().flatten().any(|&length| length > 1),
    ];
    let used = || (0..cells.inputs.len()).filter(|&axis| is_used[axis]);
    let mut descend = descend(cells);
    for axis in used() {
        let (slot, at) = (cells.inputs[axis], 2 * axis);
        descend.push(format!(
            "t{}[p] = (v[{slot}][p] - cell[p][{at}]) * cell[p][{}];",
            axis + 1,
            at + 1
        ));
    }
    let mut locate = locate(writer, cells);
    if used().next().is_some() {
        locate.insert(
            0,
            format!("$T {};", joined(used().map(|axis| format!("t{}[$LANES]", axis + 1)))),
        );
    }
    fill(
        &section(TEMPLATE, "pieces"),
        &[
            ("LOCATE", &indented(&locate, 1)),
            ("DESCEND", &indented(&descend, 2)),
            ("HORNER", &indented(&horner(cells), 2)),
            ("OUTPUTS", &cells.targets.len()),
            ("HEADER", &cells.header()),
            ("STRIDE", &cells.output_stride()),
        ],
    )
}

fn indented(lines: &[String], steps: usize) -> String {
    lines.iter().map(|line| "    ".repeat(steps) + line).collect::<Vec<_>>().join("\n")
}

fn block(opening: &str, body: Vec<String>) -> Vec<String> {
    let body = body.into_iter().map(|line| format!("    {line}"));
    [opening.into()].into_iter().chain(body).chain(["}".into()]).collect()
}

/// Finds the box of the lattice, in a loop of its own that compilers vectorise.
fn locate(writer: &Writer, cells: &Cells) -> Vec<String> {
    if cells.forks() == 0 {
        return Vec::new();
    }
    let mut body = vec!["box[p] = 0;".into()];
    for (index, (strips, slot)) in cells.lattice.iter().zip(&cells.inputs).enumerate() {
        if strips.count > 1 {
            let [low, scale, last] =
                [strips.low, strips.scale, (strips.count - 1) as f64].map(|x| writer.literal(x));
            let (at, count) = (format!("at{}", index + 1), strips.count);
            body.extend([
                format!("$T {at} = (v[{slot}][p] - {low}) * {scale};").replace("- -", "+ "),
                format!("{at} = {at} > 0 ? {at} : 0;"),
                format!("{at} = {at} < {last} ? {at} : {last};"),
                format!("box[p] = box[p] * {count} + (int){at};"),
            ]);
        }
    }
    [vec!["int box[$LANES];".into()], block(EACH_POINT, body)].concat()
}

fn descend(cells: &Cells) -> Vec<String> {
    let (forks, stride) = (cells.forks(), cells.cell_stride());
    if forks == 0 {
        return vec!["cell[p] = $TABLES_cells;".into()];
    }
    let slot = match cells.inputs[..] {
        [slot] => slot.to_string(),
        _ => "$TABLES_inputs[node]".into(),
    };
    vec![
        "size_t node = $TABLES_starts[box[p]];".into(),
        format!("while (node < {forks}) {{"),
        format!("    const size_t side = v[{slot}][p] >= $TABLES_cuts[node];"),
        "    node = $TABLES_sides[2 * node + side];".into(),
        "}".into(),
        format!("cell[p] = $TABLES_cells + (node - {forks}) * {stride};"),
    ]
}

/// Sums out the second and third inputs for a vector of powers of the first, and then the first.
fn horner(cells: &Cells) -> Vec<String> {
    let along_first = |coefficient: &dyn Fn(usize) -> String| {
        let mut lines = vec![format!("$T sum = {};", coefficient(cells.powers - 1))];
        let lower = (0..cells.powers - 1).rev().map(coefficient);
        lines.extend(lower.map(|c| format!("sum = MULNET_MAD(sum, t1[p], {c});")));
        lines.push("v[target][p] = sum;".into());
        lines
    };
    if cells.inputs.len() == 1 {
        let lines = along_first(&|power| format!("c[{}]", cells.powers - 1 - power));
        return block(EACH_POINT, [vec!["const $T *c = cell[p] + start;".into()], lines].concat());
    }
    let has_third = cells.runs.iter().flatten().any(|&length| length > 1);
    let mut lines = vec![
        "const $T *c = cell[p] + start + lane;".into(),
        format!("$T row{};", if has_third { ", inner" } else { "" }),
    ];
    let mut rows = (0..).map(|row| format!("c[{}]", row * cells.lanes));
    for (vector, runs) in (0..cells.runs.len()).rev().zip(&cells.runs) {
        for (run, &length) in runs.iter().enumerate() {
            let mut inner = rows.next().unwrap_or_default();
            for row in rows.by_ref().take(length - 1) {
                lines.push(format!("inner = MULNET_MAD({inner}, t3[p], {row});"));
                inner = "inner".into();
            }
            lines.push(match run {
                0 => format!("row = {inner};"),
                _ => format!("row = MULNET_MAD(row, t2[p], {inner});"),
            });
        }
        lines.push(format!("first[p][{} + lane] = row;", vector * cells.lanes));
    }
    let each_lane =
        format!("MULNET_VECTOR for (size_t lane = 0; lane < {}; lane++) {{", cells.lanes);
    [
        vec![format!("$T first[$LANES][{}];", cells.runs.len() * cells.lanes)],
        block(EACH_POINT, block(&each_lane, lines)),
        block(EACH_POINT, along_first(&|power| format!("first[p][{power}]"))),
    ]
    .concat()
}
