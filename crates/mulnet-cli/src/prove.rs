//! `mulnet prove`

use std::path::PathBuf;

use clap::Args;
use mulnet::{Model, Proof};

use crate::{arguments::Delivery, failure::Result, progress::Display};

#[derive(Args)]
#[command(after_help = STATUSES)]
pub(crate) struct Arguments {
    /// The model file, which is updated. It must come from a formula of one to three inputs
    model: PathBuf,
    /// Save the result to this file, and leave MODEL as it is
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Print the report as one JSON object
    #[arg(long)]
    json: bool,
    /// Give up after this long [default: after about half a minute's work]
    #[arg(long, value_name = "S")]
    max_seconds: Option<f64>,
    /// The most threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
}

const STATUSES: &str = "\
Exit status 3 means that the model is wrong, and is now marked so, or that no proof was found, and
nothing was changed. The message says which, and where.";

pub(crate) fn run(arguments: Arguments) -> Result {
    let model = Model::load(&arguments.model)?;
    let delivery =
        Delivery { output: arguments.output.or(Some(arguments.model)), json: arguments.json };
    delivery.check()?;
    let mut display = Display::new();
    let proof = model
        .proof()
        .threads(arguments.threads.unwrap_or(0))
        .progress(move |progress| display.update(progress));
    delivery.deliver(arguments.max_seconds.into_iter().fold(proof, Proof::max_seconds).run())
}
