//! A Rust module without `unsafe`, which needs only `core` unless an activation needs `std`.

use mulnet_runtime::{accuracy::precision::Precision, base::error::Result, network::Activation};

use super::{
    expression::{Primary, Syntax},
    job::Job,
    kernel::Kernel,
    loops::{self, Forks, Language, Phrase, Routine, Type},
    text::{Template, comment, heading, joined, number},
};

pub(super) fn module(job: &Job) -> Result<String> {
    let rust = &Rust(job.precision);
    let (body, kernels, lanes, block) = if job.regions.sides.is_some() {
        let forks = Forks::new(job, rust)?;
        (vec![forks.text], forks.kernels, 1, "point")
    } else {
        let (values, derivatives) = Routine::for_job(job)?;
        let (mut body, lanes) =
            (vec![loops::domain(job, rust), values.tables(rust)], values.lanes());
        body.push(values.functions(job, rust, "point", 1));
        body.push(values.functions(job, rust, "block", lanes));
        for (derived, role) in &derivatives {
            body.extend([derived.tables(rust), derived.functions(job, rust, role, 1)]);
        }
        let kernels = [values]
            .into_iter()
            .chain(derivatives.into_iter().map(|own| own.0))
            .flat_map(|routine| routine.kernels);
        (body, kernels.collect(), lanes, "block")
    };
    let template =
        Template::new(include_str!("templates/rust.txt"), job, job.precision.to_string());
    let mut parts =
        Vec::from_iter(template.scalar(job, |name| format!("{name}: {}", job.precision)));
    parts.push(template.fill("entries", &[("LANES", &lanes), ("BLOCK", &block)]));
    parts.extend(template.derivatives(job));
    parts.push(template.fill("parts", &[("BODY", &body.join("\n"))]));

    let mut lines = heading(job, true);
    lines.push(String::from(match kernels.into_iter().any(needs_std) {
        true => "Its activations need `std`.",
        false => "It needs only `core`, so it builds in a #![no_std] crate.",
    }));
    Ok(format!("{}\n{}", comment(&lines, "//"), parts.join("\n")))
}

/// Whether `kernel` takes more than adding, multiplying, comparing and dividing.
fn needs_std(kernel: Kernel) -> bool {
    use Activation::{Reciprocal, Relu, Step};
    matches!(kernel, Kernel::Activation(function) if !matches!(function, Relu | Step | Reciprocal))
}

struct Rust(Precision);

impl Rust {
    fn name(&self, kind: Type) -> String {
        match kind {
            Type::Real => self.0.to_string(),
            Type::Index => "usize".into(),
            Type::Int => "i32".into(),
            Type::Entry(bits) => format!("u{bits}"),
            Type::Reals => format!("&[{}]", self.0),
            Type::Entries(bits) => format!("&[u{bits}]"),
            Type::Results | Type::Slots(1) => format!("&mut [{}]", self.0),
            Type::Slots(lanes) => format!("&mut [[{}; {lanes}]]", self.0),
        }
    }
}

impl Syntax for Rust {
    fn primary(&self, primary: Primary) -> String {
        match primary {
            Primary::Number(x) => number(x, self.0),
            Primary::Call("log", x) => format!("{}::ln({x})", self.0),
            Primary::Call(function, x) => format!("{}::{function}({x})", self.0),
            Primary::Relu(x) => self.phrase(Phrase::Choose(&format!("{x} < 0.0"), "0.0", &x.text)),
            Primary::Step(x) => self.phrase(Phrase::Choose(&format!("{x} > 0.0"), "1.0", "0.0")),
        }
    }
}

impl Language for Rust {
    fn phrase(&self, phrase: Phrase) -> String {
        let array = |entry: String, shape: &[usize]| {
            shape.iter().rev().fold(entry, |inner, length| format!("[{inner}; {length}]"))
        };
        match phrase {
            Phrase::Comment(text) => format!("// {text}"),
            Phrase::Table(kind, name, length, items) => {
                format!("pub static {name}: [{}; {length}] = [{items}];", self.name(kind))
            }
            Phrase::Declare(Type::Slots(lanes), name, shape) => {
                let slot = if lanes == 1 { "0.0".into() } else { format!("[0.0; {lanes}]") };
                format!("let {name} = &mut {};", array(slot, shape))
            }
            Phrase::Declare(kind, name, shape) => {
                let blank = format!("<{}>::default()", self.name(kind));
                format!("let mut {name} = {};", array(blank, shape))
            }
            Phrase::Define(kind, name, value) => {
                format!("let mut {name}: {} = {value};", self.name(kind))
            }
            Phrase::Function(name, parameters, _) => {
                let parameter =
                    |&(kind, name): &(Type, &str)| format!("mut {name}: {}", self.name(kind));
                format!("pub fn {name}({})", joined(parameters.iter().map(parameter)))
            }
            Phrase::For(name, end) | Phrase::ForVector(name, end) => {
                format!("for {name} in 0..{end}")
            }
            Phrase::While(condition) => format!("while {condition}"),
            Phrase::If(condition) => format!("if {condition}"),
            Phrase::Switch(subject) => format!("match {subject}"),
            Phrase::Case(number, call) => format!("{number} => {call},"),
            Phrase::Otherwise => "_ => {}".into(),
            Phrase::Nan => format!("{}::NAN", self.0),
            Phrase::Convert(kind, x) => format!("{x} as {}", self.name(kind)),
            Phrase::Count(condition) => format!("({condition}) as usize"),
            Phrase::Choose(condition, yes, no) => {
                format!("if {condition} {{ {yes} }} else {{ {no} }}")
            }
            Phrase::Rest(table, start, None) => format!("&{table}[{start}..]"),
            Phrase::Rest(table, start, Some(length)) => format!("&{table}[{start}..][..{length}]"),
        }
    }
}
