//! `mulnet invert`

use std::path::PathBuf;

use clap::Args;
use mulnet::{Inverse, Measure, Model};

use crate::{
    arguments::{Delivery, is_same_file},
    failure::{Failure, Result},
    progress::Display,
};

#[derive(Args)]
#[command(after_help = "Example:\n  mulnet invert kepler.json --for E --tol 1e-9 -o anomaly.json")]
pub(crate) struct Arguments {
    /// The model file
    model: PathBuf,
    /// The input to solve for. The model's output takes its place
    #[arg(long = "for", value_name = "INPUT")]
    input: String,
    /// The output to invert, if the model has several
    #[arg(long, value_name = "OUTPUT")]
    of: Option<String>,
    /// The error allowed, with that of the model [default: 1e-6, or what the model allows]
    #[arg(long)]
    tol: Option<f64>,
    /// As for `fit` [default: relative if the model's is, and otherwise scaled]
    #[arg(long)]
    measure: Option<Measure>,
    /// The most threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
    #[command(flatten)]
    delivery: Delivery,
}

pub(crate) fn run(arguments: Arguments) -> Result {
    let whole = Model::load(&arguments.model)?;
    let model = arguments.of.map_or(Ok(whole.clone()), |name| whole.output(&name))?;
    arguments.delivery.check()?;
    if arguments
        .delivery
        .output
        .as_ref()
        .is_some_and(|output| is_same_file(output, &arguments.model))
    {
        return Err(Failure::usage("the inverse would overwrite the model; give it another name"));
    }
    let mut display = Display::new();
    let mut inverse = model
        .inverse()
        .threads(arguments.threads.unwrap_or(0))
        .progress(move |progress| display.update(progress));
    inverse = arguments.tol.into_iter().fold(inverse, Inverse::tol);
    inverse = arguments.measure.into_iter().fold(inverse, Inverse::measure);
    arguments.delivery.deliver(inverse.run(&arguments.input))
}
