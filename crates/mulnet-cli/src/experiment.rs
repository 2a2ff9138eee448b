//! `mulnet experiment`

use std::{
    io::{self, Write},
    path::PathBuf,
};

use clap::Args;
use mulnet::{Experiment, Study};

use crate::{failure::Result, progress::Display};

#[derive(Args)]
pub(crate) struct Arguments {
    /// rates: sizes of product and ReLU networks; barron: error against units;
    /// degrees, capacity: trained networks
    #[arg(value_name = "NAME")]
    study: Study,
    /// The folder for the CSV tables and SVG figures
    #[arg(short, long, value_name = "FOLDER", default_value = ".")]
    output: PathBuf,
    /// The seed of all that is random
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The most threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
}

pub(crate) fn run(arguments: Arguments) -> Result {
    let mut display = Display::new();
    let files = Experiment::new(arguments.study)
        .seed(arguments.seed)
        .threads(arguments.threads.unwrap_or(0))
        .progress(move |progress| display.update(progress))
        .run(arguments.output)?;
    Ok(files.iter().try_for_each(|file| writeln!(io::stdout(), "{}", file.display()))?)
}
