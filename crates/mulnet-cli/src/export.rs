//! `mulnet export`

use std::path::PathBuf;

use clap::Args;
use mulnet::{Export, Model, Outside, Target};

use crate::{
    arguments::{check_destination, is_same_file},
    failure::{Failure, Result, tell},
};

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// The model file
    model: PathBuf,
    /// The file to write. Its extension picks the target: .c (with a header beside it), .rs, .f90, .py, .onnx, .fmu or .json
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The target, whatever the file is called: c, rust, python, onnx or layers
    #[arg(long, value_name = "TARGET")]
    to: Option<Target>,
    /// The name of the function [default: mulnet_ and the stem of the file]
    #[arg(long)]
    name: Option<String>,
    /// Add a function for the gradient, in C, Rust and Fortran
    #[arg(long)]
    gradient: bool,
    /// Add one for the second derivatives too
    #[arg(long)]
    hessian: bool,
    /// For points outside the domain: nan, clamp, extrapolate, or in Python error [default: nan, but the Python of
    /// a pure network checks no domain]
    #[arg(long, value_name = "RULE")]
    outside: Option<Outside>,
}

const EXAMPLES: &str = "\
Examples:
  mulnet export j0.json -o j0.c --gradient
  mulnet export water.json -o water.onnx --outside clamp";

pub(crate) fn run(arguments: Arguments) -> Result {
    let model = Model::load(&arguments.model)?;
    let mut export = model.exporter().gradient(arguments.gradient).hessian(arguments.hessian);
    export = arguments.to.into_iter().fold(export, Export::to);
    export = arguments.name.into_iter().fold(export, Export::name);
    export = arguments.outside.into_iter().fold(export, Export::outside);
    check_destination(&arguments.output)?;
    if export.files(&arguments.output)?.iter().any(|path| is_same_file(path, &arguments.model)) {
        return Err(Failure::usage("the export would overwrite the model; give it another name"));
    }
    export.write(&arguments.output)?;
    if model.report().met == Some(false) {
        tell("warning: this model did not meet its tolerance; see `mulnet info`");
    }
    Ok(())
}
