//! `mulnet eval`

use std::{
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use clap::{ArgGroup, Args};
use mulnet::{Evaluation, Input, Model, Outside, TableOptions, TableReader, column_heading};

use crate::{
    arguments::{Reading, assignments},
    failure::{Failure, Result, tell},
};

#[derive(Args)]
#[command(
    group(ArgGroup::new("where").args(["table", "at"]).required(true)),
    override_usage = "mulnet eval [OPTIONS] <MODEL> <POINTS|--at NAME=VALUE...>"
)]
pub(crate) struct Arguments {
    /// The model file
    model: PathBuf,
    /// A table, or - for standard input. Columns are matched by name, or by position without a header
    #[arg(id = "table", value_name = "POINTS")]
    points: Option<PathBuf>,
    /// One point, such as x=2.5 y=pi/4 t=2031-03-01T06:00
    #[arg(long, num_args = 1.., conflicts_with = "reading", value_name = "NAME=VALUE")]
    at: Vec<String>,
    /// Copy the table's own columns before the results
    #[arg(long)]
    keep: bool,
    /// Add the first derivatives
    #[arg(long)]
    gradient: bool,
    /// Add the second derivatives
    #[arg(long)]
    hessian: bool,
    /// Add the ends of an interval that covers the true function, at a level such as 0.95
    #[arg(long, value_name = "LEVEL")]
    interval: Option<f64>,
    /// For points outside the domain: nan, clamp (use the nearest point inside), extrapolate (with the slope there) or error
    #[arg(long, default_value_t)]
    outside: Outside,
    /// The most threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
    #[command(flatten)]
    reading: Reading,
}

/// The numbers that are held at a time, which keeps memory at a few megabytes.
const NUMBERS_PER_CHUNK: usize = 1 << 18;
/// An input whose range goes beyond this may be seconds since 1970. For any other, 1/2/2000 and
/// 2031-03-01 are formulas.
const LEAST_DATE: f64 = 1e6;

pub(crate) fn run(arguments: Arguments) -> Result {
    let model = Model::load(&arguments.model)?;
    let values =
        model.evaluation().outside(arguments.outside).threads(arguments.threads.unwrap_or(0));
    let first = if arguments.gradient { values.value_and_gradient() } else { values };
    let parts = [Some(first), arguments.hessian.then(|| values.hessian())];
    let mut printer = Printer {
        parts: parts.into_iter().flatten().map(|part| (part, Vec::new())).collect(),
        interval: arguments.interval.map(|level| (values, level, Vec::new())),
        output: BufWriter::with_capacity(1 << 16, io::stdout().lock()),
        inputs: model.domain().names().len(),
        kept: Vec::new(),
        rows: 0,
        strays: 0,
    };
    // Derivatives that are refused may have more names than memory can hold.
    printer.parts.iter().try_for_each(|(part, _)| part.rows(&[]).map(drop))?;
    let mut header = header(&model, &arguments);
    match &arguments.points {
        None => {
            let point = point(&model, &arguments.at)?;
            printer.evaluate(&point)?;
            if arguments.keep {
                let inputs = model.domain().inputs().iter().zip(&point);
                printer.kept.push(inputs.map(|(input, &x)| input.spelled(x)).collect());
                header.splice(0..0, model.domain().names().iter().cloned());
            }
            if header.len() > model.outputs().len() {
                printer.print_header(&header)?;
            }
            printer.print_rows()?;
        }
        Some(path) => {
            let options = arguments.reading.apply(
                TableOptions::default(),
                TableOptions::sheet,
                TableOptions::encoding,
            );
            let mut table = if path == Path::new("-") {
                options.read(io::stdin(), "standard input")?
            } else {
                options.open(path)?
            };
            table.select_inputs(model.domain())?;
            if arguments.keep {
                header
                    .splice(0..0, table.header().unwrap_or(model.domain().names()).iter().cloned());
            }
            let (rows, mut points) =
                (NUMBERS_PER_CHUNK.div_ceil(printer.inputs + header.len()), Vec::new());
            // The header waits for the first rows, so that a small table with a fault prints nothing.
            let mut header = Some(header);
            while table.read_with_cells(
                rows,
                &mut points,
                arguments.keep.then_some(&mut printer.kept),
            )? > 0
                || header.is_some()
            {
                printer.evaluate(&points)?;
                header.take().iter().try_for_each(|header| printer.print_header(header))?;
                printer.print_rows()?;
                points.clear();
            }
            table.warnings().iter().for_each(|warning| tell(&format!("warning: {warning}")));
        }
    }
    printer.output.flush()?;
    if printer.strays > 0 && arguments.outside == Outside::Nan {
        let subject = match (printer.strays, printer.rows) {
            (_, 1) => "the point is".into(),
            (1, rows) => format!("1 of {rows} rows is blank or"),
            (strays, rows) => format!("{strays} of {rows} rows are blank or"),
        };
        tell(&format!(
            "warning: {subject} outside the domain {}, which gives NaN; see --outside",
            model.domain()
        ));
    }
    Ok(())
}

/// The point of `--at`, in the order of the model's inputs.
fn point(model: &Model, words: &[String]) -> Result<Vec<f64>> {
    let (names, mut given) = (model.domain().names(), Vec::new());
    for word in words {
        // A column's name may have its own `=`, as in `T @ t=0`.
        let split = |name: &String| Some((name.len(), word.strip_prefix(name)?.strip_prefix('=')?));
        match names.iter().filter(|name| name.contains('=')).find_map(split) {
            Some((length, value)) => given.push((&word[..length], value)),
            None => given.extend(assignments(std::slice::from_ref(word), "--at", "NAME=VALUE")?),
        }
    }
    let fail =
        |fault: String| Failure::usage(format!("{fault}; the inputs are {}", names.join(", ")));
    if let Some((name, _)) = given.iter().find(|(name, _)| !names.iter().any(|known| known == name))
    {
        return Err(fail(format!("the model has no input `{name}`")));
    }
    let find = |(name, input): (&String, &Input)| match given
        .iter()
        .filter(|pair| pair.0 == name)
        .collect::<Vec<_>>()[..]
    {
        [(_, label)] if !input.labels().is_empty() => {
            Ok(model.domain().index_of(name, label.trim())?)
        }
        [(_, value)] => coordinate(value, input.bounds()),
        [] => Err(fail(format!("--at lacks a value for `{name}`"))),
        _ => Err(fail(format!("--at gives `{name}` twice"))),
    };
    names.iter().zip(model.domain().inputs()).map(find).collect()
}

/// A formula or a date, for an input with these bounds.
fn coordinate(text: &str, (low, high): (f64, f64)) -> Result<f64> {
    let formula = mulnet::constant(text);
    let may_be_date = match formula {
        Ok(value) => high.max(-low) > LEAST_DATE && !(low..=high).contains(&value),
        Err(_) => true,
    };
    let date = if may_be_date { TableReader::dates(&[text])? } else { None };
    Ok(date.map_or(formula, |seconds| Ok(seconds[0]))?)
}

fn header(model: &Model, arguments: &Arguments) -> Vec<String> {
    let Arguments { gradient, hessian, interval, .. } = *arguments;
    let (inputs, outputs) = (model.domain().names(), model.outputs());
    let mut names = outputs.to_vec();
    for f in outputs.iter().filter(|_| gradient) {
        names.extend(inputs.iter().map(|x| format!("d({f})/d({x})")));
    }
    for (f, x) in
        outputs.iter().filter(|_| hessian).flat_map(|f| inputs.iter().map(move |x| (f, x)))
    {
        names.extend(inputs.iter().map(|y| format!("d2({f})/d({x})d({y})")));
    }
    for f in outputs.iter().filter(|_| interval.is_some()) {
        names.extend([format!("{f}_low"), format!("{f}_high")]);
    }
    names
}

struct Printer<'a> {
    /// Values with any gradient, and any Hessian, each with its latest results.
    parts: Vec<(Evaluation<'a>, Vec<f64>)>,
    /// With its level, and the two ends for each of the latest values.
    interval: Option<(Evaluation<'a>, f64, Vec<f64>)>,
    output: BufWriter<io::StdoutLock<'static>>,
    inputs: usize,
    /// The cells that come before the latest results, by row.
    kept: Vec<Vec<String>>,
    rows: usize,
    strays: usize,
}

fn csv_line(cells: impl Iterator<Item = String>) -> io::Result<Vec<u8>> {
    /// A writer is made for each line, so its buffer is no larger than most are.
    const LINE_BYTES: usize = 256;
    let mut writer = csv::WriterBuilder::new().buffer_capacity(LINE_BYTES).from_writer(Vec::new());
    writer.write_record(cells)?;
    writer.flush()?;
    Ok(writer.get_ref().clone())
}

impl Printer<'_> {
    fn evaluate(&mut self, points: &[f64]) -> Result {
        let (rows, mut strays) = (points.len() / self.inputs, 0);
        for (part, results) in &mut self.parts {
            results.resize(rows * part.width(), 0.0);
            strays = part.rows_into(points, results)?;
        }
        if let Some((values, level, ends)) = &mut self.interval {
            let (low, high) = values.interval(points, *level)?;
            *ends = low.into_iter().zip(high).flat_map(<[f64; 2]>::from).collect();
        }
        self.rows += rows;
        self.strays += strays;
        Ok(())
    }

    fn print_header(&mut self, names: &[String]) -> Result {
        Ok(self.output.write_all(&csv_line(names.iter().map(|name| column_heading(name)))?)?)
    }

    fn print_rows(&mut self) -> Result {
        let mut digits = ryu::Buffer::new();
        let ends = self.interval.iter().map(|(values, _, ends)| (2 * values.width(), ends));
        let parts: Vec<_> =
            self.parts.iter().map(|(part, results)| (part.width(), results)).chain(ends).collect();
        for row in 0..parts[0].1.len() / parts[0].0 {
            let mut separator: &[u8] = b"";
            if let Some(cells) = self.kept.get(row) {
                // Text that a spreadsheet would run stays text, as in a heading.
                let cell = |text: &String| {
                    if text.parse::<f64>().is_ok() { text.clone() } else { column_heading(text) }
                };
                let line = csv_line(cells.iter().map(cell))?;
                self.output.write_all(&line[..line.len() - 1])?;
                separator = b",";
            }
            for &(width, results) in &parts {
                for &number in &results[row * width..][..width] {
                    self.output.write_all(std::mem::replace(&mut separator, b","))?;
                    self.output.write_all(digits.format(number).as_bytes())?;
                }
            }
            self.output.write_all(b"\n")?;
        }
        self.kept.clear();
        Ok(())
    }
}
