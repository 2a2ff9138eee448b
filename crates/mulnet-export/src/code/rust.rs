//! A Rust module without `unsafe`, which needs only `core` unless an activation needs `std`.

use std::fmt::Display;

use mulnet_runtime::{accuracy::precision::Precision, base::error::Result, network::Activation};

use super::{
    Job,
    cells::Cells,
    steps::{Kernel, MAX_CALLS, Routine},
    text::{comment, fill, gradient, heading, joined, number, section, wrapped},
};

const TEMPLATE: &str = include_str!("templates/rust.txt");

pub(super) fn module(job: &Job) -> Result<String> {
    let precision = job.precision;
    let mut routines = vec![("value", Routine::new(job.network(), precision)?)];
    if job.gradient {
        routines.push(("slope", Routine::new(&job.network().derivative(), precision)?));
    }
    let (inputs, outputs) = (job.input_names().len(), job.network().outputs.len());
    let mut parts = vec![section(TEMPLATE, "entries")];
    if outputs == 1 {
        let names = || (1..=inputs).map(|input| format!("x{input}"));
        let parameters = joined(names().map(|name| format!("{name}: $T")));
        let scalar = section(TEMPLATE, "scalar");
        parts.insert(
            0,
            fill(&scalar, &[("PARAMETERS", &parameters), ("ARGUMENTS", &joined(names()))]),
        );
    }
    parts.extend(job.gradient.then(|| gradient(TEMPLATE, job)));

    let domain = job.inputs().map(|(span, frame)| {
        let numbers = [span.low, span.high, frame.centre, frame.scale];
        format!("[{}]", joined(numbers.map(|x| number(x, precision))))
    });
    let fault = if job.clamps() { "given.is_nan()" } else { "given != inside" };
    let common = section(TEMPLATE, "common");
    let mut body = vec![fill(&common, &[("DOMAIN", &wrapped(domain, ",")), ("FAULT", &fault)])];
    let kernels = || routines.iter().flat_map(|(_, routine)| routine.kernels.iter().copied());
    for text in kernels().map(kernel) {
        if !body.contains(&text) {
            body.push(text);
        }
    }
    body.extend(routines.iter().map(|(name, own)| routine(name, own, precision)));
    parts.push(fill(&section(TEMPLATE, "parts"), &[("BODY", &indented(&body.join("\n")))]));

    let mut lines = heading(job, true);
    lines.push(String::from(
        match kernels().any(|k| matches!(k, Kernel::Activation(f) if needs_std(f))) {
            true => "Its activations need `std`.",
            false => "It needs only `core`, so it builds in a #![no_std] crate.",
        },
    ));
    let largest = routines.iter().map(|(_, routine)| largest_index(routine)).max().unwrap_or(0);
    let code = fill(
        &parts.join("\n"),
        &[
            ("NAME", &job.name),
            ("INPUTS", &inputs),
            ("OUTPUTS", &outputs),
            ("LANES", &routines[0].1.lanes()),
            ("T", &precision),
            ("I", &if largest <= u16::MAX.into() { "u16" } else { "u32" }),
        ],
    );
    Ok(format!("{}\n{code}", comment(&lines, "//")))
}

/// Whether `function` takes more than comparing and dividing.
fn needs_std(function: Activation) -> bool {
    !matches!(function, Activation::Relu | Activation::Step | Activation::Reciprocal)
}

fn indented(text: &str) -> String {
    text.lines().flat_map(|line| [if line.is_empty() { "" } else { "    " }, line, "\n"]).collect()
}

fn largest_index(routine: &Routine) -> usize {
    let nodes = routine.cells.iter().map(|cells| 2 * cells.forks());
    routine.indices.iter().copied().chain(nodes).fold(routine.slots, usize::max)
}

fn kernel(kernel: Kernel) -> String {
    let text = section(TEMPLATE, kernel.section());
    let Kernel::Activation(function) = kernel else { return text };
    let formula = match function {
        Activation::Relu => "if x < 0.0 { 0.0 } else { x }",
        Activation::Sigmoid => "1.0 / (1.0 + (-x).exp())",
        Activation::Tanh => "x.tanh()",
        Activation::Step => "if x > 0.0 { 1.0 } else { 0.0 }",
        Activation::Cos => "x.cos()",
        Activation::Sin => "x.sin()",
        Activation::Log => "x.ln()",
        Activation::Exp => "x.exp()",
        Activation::Reciprocal => "1.0 / x",
        Activation::Sqrt => "if x < 0.0 { 0.0 } else { x.sqrt() }",
    };
    fill(&text, &[("KERNEL", &kernel.name()), ("FORMULA", &formula)])
}

fn table(name: &str, kind: &str, items: impl ExactSizeIterator<Item = impl Display>) -> String {
    format!("static {name}: [{kind}; {}] = [{}];\n", items.len(), wrapped(items, ","))
}

fn routine(name: &str, routine: &Routine, precision: Precision) -> String {
    let mut tables = table("OUTPUTS", "$I", routine.outputs.iter());
    if !routine.indices.is_empty() {
        tables += &table("INDICES", "$I", routine.indices.iter());
    }
    if !routine.weights.is_empty() {
        tables += &table("WEIGHTS", "$T", routine.weights.iter().map(|&w| number(w, precision)));
    }
    for (index, cells) in routine.cells.iter().enumerate() {
        tables += &pieces(&Kernel::Pieces(index).name().to_uppercase(), cells, precision);
    }
    let call = |kernel: Kernel, [rows, index, weight]: [&dyn Display; 3]| match kernel {
        Kernel::Pieces(place) => {
            format!(
                "pieces::<L, {}>(v, &{})",
                routine.cells[place].lanes,
                kernel.name().to_uppercase()
            )
        }
        _ if kernel.has_weights() => {
            format!("{}(v, {rows}, &INDICES[{index}..], &WEIGHTS[{weight}..])", kernel.name())
        }
        _ => format!("{}(v, {rows}, &INDICES[{index}..])", kernel.name()),
    };
    let mut steps = String::new();
    if routine.steps.len() <= MAX_CALLS {
        for step in &routine.steps {
            steps += &format!("{};\n", call(step.kernel, [&step.rows, &step.index, &step.weight]));
        }
    } else {
        let rows: Vec<String> = routine.step_table().map(|step| format!("{step:?}")).collect();
        tables += &table("STEPS", "[usize; 4]", rows.iter());
        steps += "for &[kernel, rows, index, weight] in &STEPS {\n    match kernel {\n";
        for (place, &kernel) in routine.kernels.iter().enumerate() {
            steps +=
                &format!("        {place} => {},\n", call(kernel, [&"rows", &"index", &"weight"]));
        }
        steps += "        _ => {}\n    }\n}";
    }
    fill(
        &section(TEMPLATE, "routine"),
        &[
            ("ROUTINE", &name),
            ("SLOTS", &routine.slots),
            ("STEPS", &indented(&indented(&steps)).trim_end()),
            ("TABLES", &indented(&tables)),
        ],
    )
}

fn pieces(name: &str, cells: &Cells, precision: Precision) -> String {
    let number = |x: f64| number(x, precision);
    let inputs = cells.inputs.iter().zip(&cells.lattice).map(|(slot, strips)| {
        format!("({slot}, {}, {}, {})", number(strips.low), number(strips.scale), strips.count)
    });
    let forks = (cells.axes.iter().zip(&cells.cuts).zip(cells.sides.chunks(2))).map(
        |((&axis, &cut), sides)| format!("({}, {}, {sides:?})", cells.inputs[axis], number(cut)),
    );
    let fields = [
        ("inputs", wrapped(inputs, ",")),
        ("targets", wrapped(&cells.targets, ",")),
        ("starts", wrapped(&cells.starts, ",")),
        ("forks", wrapped(forks, ",")),
        ("runs", wrapped(cells.runs.iter().map(|runs| format!("&{runs:?}")), ",")),
        ("cells", wrapped(cells.table.iter().map(|&x| number(x)), ",")),
    ];
    let fields = fields.map(|(field, items)| format!("{field}: &[{items}],\n")).concat();
    format!("static {name}: Pieces = Pieces {{\n{}}};\n", indented(&fields))
}
