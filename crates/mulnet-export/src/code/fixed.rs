//! C for a model in fixed point. It has integers only, and does just what `Fixed::value` does.

use mulnet_runtime::{
    base::error::{Error, Result},
    network::fixed::{Fixed, Scaling},
};

use super::{
    job::Job,
    text::{Template, comment, heading, quoted, wrapped},
};

pub(super) fn source_and_header(job: &Job) -> Result<[String; 2]> {
    let fixed = job.model.fixed().ok_or_else(|| {
        Error::format("the model file is damaged: its network is not one of fixed point")
    })?;
    let (name, bits, inputs) = (&job.name, fixed.bits, fixed.inputs.len());
    let template = Template::new(include_str!("templates/fixed.txt"), job, format!("{name}_code"));
    let opening =
        format!("/*\n{} */\n", comment(&[heading(job, true), legend(job, &fixed)].concat(), " *"));
    let scalar = template.scalar(job, |parameter| format!("{name}_code {parameter}"));
    let more =
        scalar.as_ref().and_then(|text| text.lines().next()).map(|line| format!("\n{line};\n"));
    let declarations = template.fill(
        "declarations",
        &[
            ("BITS", &bits),
            ("SCALINGS", &scalings(job, &fixed)),
            ("MORE", &more.unwrap_or_default()),
        ],
    );

    let link = if fixed.sides.len() < 256 { "unsigned char" } else { "unsigned short" };
    let mut tables = format!(
        "static const {name}_sum {name}_coefficients[] = {{{}}};\n",
        wrapped(&fixed.coefficients, ",")
    );
    let mut descent = String::new();
    if !fixed.axes.is_empty() {
        tables +=
            &format!("static const {link} {name}_sides[] = {{{}}};\n", wrapped(&fixed.sides, ","));
        let mut axis = "0".into();
        if inputs == 2 {
            tables += &format!(
                "static const unsigned char {name}_axes[] = {{{}}};\n",
                wrapped(&fixed.axes, ",")
            );
            axis = format!("{name}_axes[node]");
        }
        descent = template.fill("descent", &[("FORKS", &fixed.axes.len()), ("AXIS", &axis)]);
    }
    let (rounding, shift) = match fixed.guard {
        1.. => ("shift down", fixed.guard - 1),
        _ => ("shift up", -fixed.guard),
    };
    let largest = (1u32 << (bits - 1)) - 1;
    let entries = template.fill(
        "entries",
        &[
            ("TIMES", &template.fill(&format!("times {bits}"), &[])),
            ("DESCENT", &descent),
            ("UNUSED", &(32 - bits)),
            ("STRIDE", &(fixed.terms() * fixed.outputs.len())),
            ("DEGREE", &fixed.degree),
            ("RUN", &template.fill(&format!("run of {inputs}"), &[])),
            ("ROUND", &template.fill(rounding, &[("SHIFT", &shift), ("LARGEST", &largest)])),
        ],
    );
    let source = [&opening, &declarations, &tables, &entries].into_iter().chain(&scalar);
    Ok([
        source.map(String::as_str).collect::<Vec<_>>().join("\n"),
        job.guarded(&opening, &declarations),
    ])
}

/// Each input and output with its scaling, and the name by which its macros go.
fn scaled<'a>(
    job: &'a Job,
    fixed: &'a Fixed,
) -> impl Iterator<Item = (String, &'a String, Scaling)> {
    let all = |letter: char, names: &'a [String], scalings: &'a [Scaling]| {
        let each = names.iter().zip(scalings).zip(1..);
        each.map(move |((name, &scaling), index)| (format!("{letter}{index}"), name, scaling))
    };
    all('X', job.input_names(), &fixed.inputs).chain(all('Y', job.model.outputs(), &fixed.outputs))
}

fn legend(job: &Job, fixed: &Fixed) -> Vec<String> {
    let line = |(label, name, Scaling { offset, step }): (String, &String, Scaling)| {
        format!("  {} = {offset:?} + {step:?} * {}", quoted(name), label.to_lowercase())
    };
    let opening = [
        String::new(),
        "The codes stand for these numbers. The error allows for rounding an input to its nearest code.".into(),
    ];
    opening.into_iter().chain(scaled(job, fixed).map(line)).collect()
}

fn scalings(job: &Job, fixed: &Fixed) -> String {
    let macros = |(label, _, Scaling { offset, step }): (String, _, Scaling)| {
        let start = format!("#define {}_{label}", job.name);
        format!("{start}_OFFSET ({offset:?})\n{start}_STEP ({step:?})\n")
    };
    scaled(job, fixed).map(macros).collect()
}
