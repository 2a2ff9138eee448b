//! A Python module. That of a pure network comes from [`straight`]; any other runs on NumPy.

use std::fmt::Display;

use mulnet_runtime::{
    accuracy::precision::Precision,
    eval::Outside,
    model::report::counted,
    network::{Activation, Layer, Placed, Value},
};

use super::{
    Job,
    cells::Cells,
    names::python_parameters,
    steps::Kernel,
    straight::{self, Code, TEMPLATE},
    text::{comment, fill, heading, joined, number, section, wrapped},
    uniform::{by_column, uniform},
};

/// Points go through the layers in chunks whose largest array has about this many numbers.
const CHUNK_NUMBERS: usize = 1 << 20;
const MAX_CHUNK: usize = 8192;

pub(super) fn module(job: &Job) -> String {
    let parameters = python_parameters(job.input_names());
    let arithmetic = job.outside.is_none().then(|| job.network().arithmetic()).flatten();
    let mut lines = heading(job, arithmetic.is_none());
    let (summary, code) = match arithmetic {
        Some(arithmetic) => {
            let counts = job.network().counts().into_iter();
            lines.extend(counts.map(|counts| {
                let products = counted(counts.products, "product");
                format!("It takes {products}, and {} under CKKS.", counted(counts.levels, "level"))
            }));
            let summary = "Takes anything with +, - and *: floats, arrays, tensors or ciphertexts.";
            (summary, straight::code(&arithmetic, &parameters, job.precision))
        }
        None => ("Takes numbers or arrays, which broadcast.", Code::through_tables(on_numpy(job))),
    };
    let single = job.network().outputs.len() == 1;
    let body = code.body.unwrap_or_else(|| {
        format!(
            "    return _evaluate({}){}\n",
            joined(&parameters),
            if single { "[0]" } else { "" }
        )
    });
    let returns = if single { "" } else { " Returns a tuple of the outputs." };
    format!(
        "{}\n\ndef {}({}):\n    \"\"\"{summary}{returns}\"\"\"\n{body}{}",
        comment(&lines, "#"),
        job.name,
        joined(&parameters),
        code.support
    )
}

fn on_numpy(job: &Job) -> String {
    let Placed { layers, outputs, slots } = uniform(job.network(), job.precision).placed();
    let mut writer = Writer { precision: job.precision, kernels: Vec::new(), widest: slots };
    let layers: String =
        layers.into_iter().map(|(layer, targets)| writer.layer(&layer, targets)).collect();
    let domain =
        job.inputs().flat_map(|(span, frame)| [span.low, span.high, frame.centre, frame.scale]);
    let raises = job.outside == Some(Outside::Error);
    let common = fill(
        &section(TEMPLATE, "common"),
        &[
            ("T", &if job.precision == Precision::F32 { "float32" } else { "float64" }),
            ("FAULTS", &if job.clamps() { "_np.isnan(points)" } else { "(points != inside)" }),
            ("RAISE", &if raises { section(TEMPLATE, "raise") } else { String::new() }),
            ("CHUNK", &(CHUNK_NUMBERS / writer.widest).clamp(16, MAX_CHUNK)),
            ("SLOTS", &slots),
        ],
    );
    format!(
        "{common}\n\n{}\n\n\
         # For each input: its bounds, and the centre and scale of its map.\n_DOMAIN = {}\n\
         _OUTPUTS = {}\n# For each layer: its kernel, its targets and its tables.\n_LAYERS = [\n{layers}]\n",
        writer.kernels.join("\n\n"),
        writer.reals(domain),
        indices(outputs),
    )
}

fn table(reader: &str, items: impl IntoIterator<Item = impl Display>) -> String {
    match wrapped(items, "") {
        text if text.trim().contains('\n') => format!("{reader}(\"\"\"{text}    \"\"\")"),
        text => format!("{reader}(\"{}\")", text.trim()),
    }
}

fn indices(items: impl IntoIterator<Item = impl Display>) -> String {
    table("_indices", items)
}

struct Writer {
    precision: Precision,
    /// The code of those in use.
    kernels: Vec<String>,
    /// The most numbers that an array holds for each point.
    widest: usize,
}

impl Writer {
    fn reals(&self, numbers: impl IntoIterator<Item = f64>) -> String {
        table("_reals", numbers.into_iter().map(|x| number(x, self.precision)))
    }

    fn layer(&mut self, layer: &Layer, targets: Vec<Value>) -> String {
        self.widest = self.widest.max(layer.reads().len());
        let (kernel, tables) = match layer {
            Layer::Dense { inputs, weights, bias } => {
                let [weights, bias] = [weights, bias].map(|all| self.reals(all.iter().copied()));
                (Kernel::Dense, vec![indices(inputs), weights, bias])
            }
            Layer::Sparse { rows } => {
                let terms = by_column(rows, |row| &row.weights);
                let weights = self.reals(terms.clone().map(|term| term.1));
                let bias = self.reals(rows.iter().map(|row| row.bias));
                (Kernel::Sparse, vec![indices(terms.map(|term| term.0)), weights, bias])
            }
            Layer::Gate { rows } => {
                let side = |side: usize| indices(by_column(rows, |row| row).map(|pair| pair[side]));
                (Kernel::Gate, vec![side(0), side(1)])
            }
            Layer::Basis { input, .. } => (Kernel::Basis, vec![input.to_string()]),
            Layer::Series { inputs, coefficients, .. } => {
                let coefficients = self.reals(by_column(coefficients, |series| series).copied());
                (Kernel::Series, vec![indices(inputs), coefficients])
            }
            Layer::Activation { inputs, function } => {
                (Kernel::Activation(*function), vec![indices(inputs)])
            }
            Layer::Pieces(pieces) => {
                let cells = Cells::for_arrays(pieces, targets.clone(), self.precision);
                self.widest = self.widest.max(cells.cell_stride());
                let tables = vec![
                    indices(&cells.inputs),
                    indices(&cells.axes),
                    self.reals(cells.cuts.iter().copied()),
                    indices(&cells.sides),
                    cells.header().to_string(),
                    indices(&cells.runs[0]),
                    self.reals(cells.table),
                ];
                (Kernel::Pieces(0), tables)
            }
        };
        let (mut name, mut code) =
            (kernel.section().to_owned(), section(TEMPLATE, kernel.section()));
        if let Kernel::Activation(function) = kernel {
            name = kernel.name();
            code = fill(&code, &[("KERNEL", &name), ("FORMULA", &formula(function))]);
        }
        if !self.kernels.contains(&code) {
            self.kernels.push(code);
        }
        format!("    (_{name}, {}, {}),\n", indices(targets), joined(tables))
    }
}

fn formula(function: Activation) -> &'static str {
    match function {
        Activation::Relu => "_np.maximum(x, 0)",
        Activation::Sigmoid => "1 / (1 + _np.exp(-x))",
        Activation::Tanh => "_np.tanh(x)",
        Activation::Step => "x > 0",
        Activation::Cos => "_np.cos(x)",
        Activation::Sin => "_np.sin(x)",
        Activation::Log => "_np.log(x)",
        Activation::Exp => "_np.exp(x)",
        Activation::Reciprocal => "1 / x",
        Activation::Sqrt => "_np.sqrt(_np.maximum(x, 0))",
    }
}
