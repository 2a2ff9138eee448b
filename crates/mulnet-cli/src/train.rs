//! `mulnet train`

use std::path::PathBuf;

use clap::Args;
use mulnet::{Init, LayerKind, Nonlinearity, Optimizer, Sampling, Train};

use crate::{
    arguments::{self, Delivery, Reading, count, is_same_file},
    failure::{Failure, Result, tell},
    progress::Display,
};

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// A formula such as 'chebyshev(9, x)'. Commas separate outputs
    #[arg(conflicts_with = "table")]
    formula: Option<String>,
    /// The inputs in order, each with its range, such as x=0:1
    #[arg(long, required_unless_present = "table", num_args = 1.., value_name = "NAME=LOW:HIGH")]
    on: Vec<String>,
    /// The training points; 1000 more test the result
    #[arg(long, default_value_t = 1000, value_name = "N", value_parser = count, conflicts_with = "table")]
    points: usize,
    /// Where the training points lie: uniform or chebyshev
    #[arg(long, default_value_t, conflicts_with = "table")]
    sampling: Sampling,
    /// The names of the outputs [default: f, or f1 f2 ...]
    #[arg(long, num_args = 1.., value_name = "NAME", value_delimiter = ',', conflicts_with = "table")]
    outputs: Option<Vec<String>>,
    #[command(flatten)]
    delivery: Delivery,
    /// Write the loss of every epoch to these .csv or .svg files
    #[arg(long, num_args = 1.., value_name = "FILE")]
    losses: Vec<PathBuf>,

    /// product: a gate in every neuron; single-gate: one gate a layer; mlp: no gates
    #[arg(long, default_value_t, help_heading = "Network")]
    kind: LayerKind,
    /// none, relu, sigmoid or tanh [default: relu for mlp, otherwise none]
    #[arg(long, help_heading = "Network")]
    activation: Option<Nonlinearity>,
    /// The layers between the input and output layers
    #[arg(long, default_value_t = 4, value_name = "N", value_parser = count, help_heading = "Network")]
    blocks: usize,
    /// The neurons of each hidden layer
    #[arg(long, default_value_t = 10, value_name = "N", value_parser = count, help_heading = "Network")]
    width: usize,

    /// adam, or lm for Levenberg-Marquardt
    #[arg(long, default_value_t, help_heading = "Optimizer")]
    optimizer: Optimizer,
    /// The first weights: paper, identity or normalised [default: paper for adam, normalised for lm]
    #[arg(long, help_heading = "Optimizer")]
    init: Option<Init>,
    /// Adam's passes over the points, or the most steps of lm
    #[arg(long, default_value_t = 100, value_name = "N", value_parser = count, help_heading = "Optimizer")]
    epochs: usize,
    /// The points of each step of Adam
    #[arg(long, default_value_t = 64, value_name = "N", value_parser = count, help_heading = "Optimizer")]
    batch: usize,
    /// Adam's learning rate
    #[arg(long, default_value = "1e-3", help_heading = "Optimizer")]
    rate: f64,
    /// The seed of the points, the first weights and the batches
    #[arg(long, default_value_t = 0, help_heading = "Optimizer")]
    seed: u64,
    /// The most threads that evaluate the formula and test the model [default: one for each core]
    #[arg(long, value_name = "N", help_heading = "Optimizer")]
    threads: Option<usize>,

    /// Train on a table: CSV or other text, a workbook or .npy. A fifth of its rows tests the result
    #[arg(long, value_name = "FILE", requires = "target", help_heading = "Tables")]
    table: Option<PathBuf>,
    /// The columns to learn
    #[arg(long, num_args = 1.., value_name = "NAME", requires = "table", conflicts_with = "formula", help_heading = "Tables")]
    target: Vec<String>,
    /// The columns to learn them from [default: those of --on, or all other numeric columns]
    #[arg(long, num_args = 1.., value_name = "NAME", requires = "table", conflicts_with = "formula", help_heading = "Tables")]
    inputs: Option<Vec<String>>,
    /// Values of a target that mark a failed run
    #[arg(long, num_args = 1.., value_name = "VALUE", value_parser = mulnet::constant, requires = "table", conflicts_with = "formula", help_heading = "Tables")]
    missing: Vec<f64>,
    #[command(flatten)]
    reading: Reading,
}

const EXAMPLES: &str = "\
Examples:
  mulnet train 'chebyshev(9, x)' --on x=0:1 --blocks 9 --width 10 -o t9.json --losses t9.svg
  mulnet train 'chebyshev(9, x)' --on x=0:1 --optimizer lm --points 64 --sampling chebyshev
  mulnet train --table runs.csv --target lift drag -o wing.json

The model has the weights of the epoch with the lowest training loss.
A run that diverges saves those too, and ends with status 3.";

pub(crate) fn run(mut arguments: Arguments) -> Result {
    if arguments.formula.is_none() && arguments.table.is_none() {
        // A formula that comes right after the ranges is read as one of them.
        let formula =
            arguments.on.pop_if(|last| !last.contains(':')).filter(|_| !arguments.on.is_empty());
        arguments.formula =
            Some(formula.ok_or_else(|| Failure::usage("give a formula or --table"))?);
    }
    arguments.delivery.check()?;
    let files: Vec<&PathBuf> =
        arguments.table.iter().chain(&arguments.delivery.output).chain(&arguments.losses).collect();
    for (index, file) in files.iter().enumerate() {
        if files[..index].iter().any(|earlier| is_same_file(earlier, file)) {
            return Err(Failure::usage(format!(
                "{} would be overwritten; give the table, the model and the losses different names",
                file.display()
            )));
        }
    }
    let mut display = Display::new();
    let mut train = match arguments.on.is_empty() {
        true => Train::default(),
        false => Train::new(arguments::domain(&arguments.on)?),
    }
    .kind(arguments.kind)
    .blocks(arguments.blocks)
    .width(arguments.width)
    .optimizer(arguments.optimizer)
    .epochs(arguments.epochs)
    .batch(arguments.batch)
    .rate(arguments.rate)
    .points(arguments.points)
    .sampling(arguments.sampling)
    .missing(arguments.missing)
    .seed(arguments.seed)
    .threads(arguments.threads.unwrap_or(0))
    .progress(move |progress| display.update(progress));
    train = arguments.activation.into_iter().fold(train, Train::activation);
    train = arguments.init.into_iter().fold(train, Train::init);
    train = arguments.inputs.into_iter().fold(train, Train::inputs);
    train = arguments.outputs.into_iter().fold(train, Train::outputs);
    train = arguments.losses.into_iter().fold(train, Train::losses);
    train = arguments.reading.apply(train, Train::sheet, Train::encoding);
    let model = match arguments.table {
        Some(table) => train
            .run_table(table, &arguments.target)
            .inspect(|model| tell(&format!("inputs     {}", model.domain())))?,
        None => train.run_formula(arguments.formula.unwrap_or_default().trim())?,
    };
    let divergence = model.report().limit.clone();
    let delivered = arguments.delivery.deliver(Ok(model));
    match (divergence, delivered) {
        (Some(message), Ok(())) => Err(Failure::missed(message)),
        (_, delivered) => delivered,
    }
}
