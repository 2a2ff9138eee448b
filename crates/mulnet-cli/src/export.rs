//! `mulnet export`

use std::path::PathBuf;

use clap::Args;
use mulnet::{Model, Target};

use crate::{
    arguments::{check_destination, is_same_file},
    failure::{Failure, Result},
};

#[derive(Args)]
pub(crate) struct Arguments {
    /// The model file
    model: PathBuf,
    /// The file to write. Its extension picks the target
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The target, whatever the file is called: layers
    #[arg(long, value_name = "TARGET")]
    to: Option<Target>,
}

pub(crate) fn run(arguments: Arguments) -> Result {
    let model = Model::load(&arguments.model)?;
    if is_same_file(&arguments.output, &arguments.model) {
        return Err(Failure::usage("the export would overwrite the model; give it another name"));
    }
    check_destination(&arguments.output)?;
    let export = arguments.to.into_iter().fold(model.exporter(), mulnet::Export::to);
    Ok(export.write(&arguments.output)?)
}
