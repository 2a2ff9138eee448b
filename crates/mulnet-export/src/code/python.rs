//! A Python module. That of a pure network comes from [`straight`]; any other runs on NumPy.

use std::fmt::Display;

use mulnet_runtime::{
    accuracy::precision::Precision,
    eval::Outside,
    model::report::counted,
    network::{Arithmetic, Network},
};

use super::{
    arrays::{Arrays, Step, Table, sides},
    expression::{Primary, Symbolic, Syntax, atom},
    job::Job,
    kernel::Kernel,
    names::python_parameters,
    straight,
    text::{Template, comment, heading, joined, number, wrapped},
};

/// Points go through the layers in chunks whose largest array has about this many numbers.
const CHUNK_NUMBERS: usize = 1 << 20;
/// With fewer points the time goes on calling NumPy, and with more the arrays leave the cache.
const CHUNK: std::ops::RangeInclusive<usize> = 16..=8192;

pub(super) fn module(job: &Job) -> String {
    let real = if job.precision == Precision::F32 { "float32" } else { "float64" };
    let template = Template::new(include_str!("templates/python.txt"), job, real.into());
    let (parameters, single) =
        (python_parameters(job.input_names()), job.model.outputs().len() == 1);
    let is_plain = job.outside.is_none() && job.regions.sides.is_none();
    let program = is_plain.then(|| job.network().straight_line()).flatten();
    let mut lines = heading(job, program.is_none());
    let mut summary = "Takes numbers or arrays, which broadcast.";
    if let Some(counts) = program.as_ref().and_then(|_| job.network().counts()) {
        let (products, levels) =
            (counted(counts.products, "product"), counted(counts.levels, "level"));
        lines.push(format!("It takes {products}, and {levels} under CKKS."));
        summary = "Takes anything with +, - and *: floats, arrays, tensors or ciphertexts.";
    }
    let through = |support: String| {
        let first = if single { "[0]" } else { "" };
        format!("    return _evaluate({}){first}\n\n\n{support}", joined(&parameters))
    };
    let body = match &program {
        Some(program) if program.operations.len() <= straight::MAX_OPERATIONS => {
            straight::statements(program, &parameters, &mut Symbolic::new(&Python(job.precision)))
        }
        Some(program) => through(straight::table(program, &template, job.precision)),
        None => through(on_numpy(job, &template)),
    };
    let returns = if single { "" } else { " Returns a tuple of the outputs." };
    let (opening, name, parameters) = (comment(&lines, "#"), &job.name, joined(&parameters));
    format!("{opening}\n\ndef {name}({parameters}):\n    \"\"\"{summary}{returns}\"\"\"\n{body}")
}

fn on_numpy(job: &Job, template: &Template) -> String {
    let mut writer = Tables { precision: job.precision, kernels: Vec::new() };
    let (nodes, has_forks) = (job.regions.nodes(), job.regions.sides.is_some());
    let networks: String = nodes.iter().map(|node| writer.network(&node.network)).collect();
    let python = Python(job.precision);
    let kernels = writer.kernels.iter().map(|&kernel| python.kernel(kernel, template));
    let raises = job.outside == Some(Outside::Error);
    let whole = match job.shifters() {
        shifters if shifters.is_empty() => String::new(),
        shifters => template.fill("whole", &[("SHIFTERS", &writer.reals(shifters))]),
    };
    let common = template.fill(
        "common",
        &[
            ("WHOLE", &whole),
            ("MAP", &Symbolic::new(&python).map(&atom("part"), &["centre", "scale"].map(atom))),
            ("FAULTS", &if job.clamps() { "_np.isnan(points)" } else { "(points != inside)" }),
            ("RAISE", &if raises { template.fill("raise", &[]) } else { String::new() }),
            ("RUN", &if has_forks { "_branch(inside, 0)" } else { "_run(inside, *_NETWORKS[0])" }),
            ("HOLES", &if has_forks { " | _np.isnan(results[0])" } else { "" }),
        ],
    );
    let number = |side: Option<usize>| side.map_or("None".into(), |place| place.to_string());
    let sides = sides(job.regions)
        .into_iter()
        .map(|own| format!("({})", joined(own.into_iter().map(number))));
    let forks = has_forks.then(|| template.fill("forks", &[("SIDES", &joined(sides))]));
    format!(
        "{common}\n\n{}\n\n_BOUNDS = {}\n\
         # For each network: the centre and scale of each input's map, its slots, the points to take at a\n\
         # time, and its outputs. Then for each of its layers: the kernel, the targets and the tables.\n\
         _NETWORKS = [\n{networks}]\n",
        kernels.chain(forks).collect::<Vec<_>>().join("\n\n"),
        writer.reals(job.spans.iter().flat_map(|span| [span.low, span.high])),
    )
}

fn table(reader: &str, items: impl IntoIterator<Item = impl Display>) -> String {
    match wrapped(items, "") {
        text if text.trim().contains('\n') => format!("{reader}(\"\"\"{text}    \"\"\")"),
        text => format!("{reader}(\"{}\")", text.trim()),
    }
}

struct Tables {
    precision: Precision,
    /// Those in use.
    kernels: Vec<Kernel>,
}

impl Tables {
    fn reals(&self, numbers: impl IntoIterator<Item = f64>) -> String {
        table("_reals", numbers.into_iter().map(|x| number(x, self.precision)))
    }

    fn spelled(&self, own: Table) -> String {
        match own {
            Table::Number(number) => number.to_string(),
            Table::Indices(indices) => table("_indices", indices),
            Table::Reals(reals) => self.reals(reals),
        }
    }

    fn network(&mut self, network: &Network) -> String {
        let Arrays { frames, slots, widest, outputs, steps } = Arrays::new(network, self.precision);
        let layers: String = steps.into_iter().map(|step| self.layer(step)).collect();
        let chunk = (CHUNK_NUMBERS / widest).clamp(*CHUNK.start(), *CHUNK.end());
        let [frames, outputs] = [frames, outputs].map(|own| self.spelled(own));
        format!("  ({frames}, {slots}, {chunk}, {outputs}, [\n{layers}  ]),\n")
    }

    fn layer(&mut self, Step { kernel, targets, tables, .. }: Step) -> String {
        if !self.kernels.contains(&kernel) {
            self.kernels.push(kernel);
        }
        let tables = [targets].into_iter().chain(tables).map(|own| self.spelled(own));
        format!("    (_{}, {}),\n", kernel.name(), joined(tables))
    }
}

struct Python(Precision);

impl Python {
    /// The template has the loops and the shapes of the arrays, and a blank for each step.
    fn kernel(&self, kernel: Kernel, template: &Template) -> String {
        let on = &mut Symbolic::new(self);
        let [x, twice, last, before, c] = &["x", "twice", "last", "before", "c"].map(atom);
        let steps = match kernel {
            Kernel::Basis => {
                vec![("TWICE", on.twice(x)), ("STEP", on.recur(twice, [last, before], None))]
            }
            Kernel::Series => vec![
                ("TWICE", on.twice(x)),
                ("STEP", on.recur(twice, [last, before], Some(c))),
                ("END", on.recur(x, [last, before], Some(&atom("coefficients[0]")))),
            ],
            Kernel::Activation(function) => vec![("STEP", on.activate(function, x))],
            Kernel::Pieces(_) => vec![
                ("MAP", on.map(x, &["centre", "scale"].map(atom))),
                ("STEP", on.horner(&atom("t[axis]"), ["total", "c"], |_, name| atom(name))),
            ],
            _ => Vec::new(),
        };
        let (name, steps) =
            (kernel.name(), steps.iter().map(|step| (step.0, &step.1 as &dyn Display)));
        template.fill(kernel.family(), &steps.chain([("KERNEL", &name as _)]).collect::<Vec<_>>())
    }
}

impl Syntax for Python {
    fn primary(&self, primary: Primary) -> String {
        match primary {
            Primary::Number(x) => number(x, self.0),
            Primary::Call(function, x) => format!("_np.{function}({x})"),
            Primary::Relu(x) => format!("_np.maximum({x}, 0)"),
            Primary::Step(x) => format!("({x} > 0)"),
        }
    }
}
