//! `mulnet info` and `mulnet plot`

use std::{
    io::{self, Write},
    path::PathBuf,
};

use clap::Args;
use mulnet::Model;

use crate::{
    arguments::{check_destination, is_same_file},
    failure::{Failure, Result},
};

#[derive(Args)]
pub(crate) struct Info {
    /// The model file
    model: PathBuf,
    /// Print the report as one JSON object
    #[arg(long)]
    json: bool,
}

pub(crate) fn info(arguments: Info) -> Result {
    let model = Model::load(&arguments.model)?;
    let text = if arguments.json { model.report().to_json() } else { model.to_string() };
    Ok(writeln!(io::stdout(), "{text}")?)
}

#[derive(Args)]
pub(crate) struct Plot {
    /// The model file
    model: PathBuf,
    /// The .svg or .png file [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub(crate) fn plot(arguments: Plot) -> Result {
    let model = Model::load(&arguments.model)?;
    let Some(path) = arguments.output else {
        return Ok(io::stdout().write_all(model.to_svg()?.as_bytes())?);
    };
    if is_same_file(&path, &arguments.model) {
        return Err(Failure::usage("the plot would overwrite the model; give it another name"));
    }
    check_destination(&path)?;
    Ok(model.plot(path)?)
}
