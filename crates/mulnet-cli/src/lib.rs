//! The `mulnet` command as a function, so that the Python package can ship it too.

mod arguments;
mod build;
mod eval;
mod experiment;
mod export;
mod failure;
mod fit;
mod fit_table;
mod inspect;
mod invert;
mod progress;
mod prove;
mod train;

use std::{ffi::OsString, io::Write};

use clap::{Parser, Subcommand};

use crate::failure::Failure;

/// Turns a smooth function into a small, fast network of additions and multiplications.
#[derive(Parser)]
#[command(name = "mulnet", bin_name = "mulnet", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "\
Examples:
  mulnet fit 'j0(x)' --on x=0:100 --tol 1e-10 -o j0.json
  mulnet eval j0.json --at x=2.5

Exit status: 0 done, 1 failure, 2 bad usage, 3 tolerance not met, 4 waiting for values (--ask)";

#[derive(Subcommand)]
enum Command {
    /// Fit a formula, a program or a table
    Fit(Box<fit::Arguments>),
    /// Train a multiplicative network or a perceptron from a random start
    Train(Box<train::Arguments>),
    /// Reproduce an experiment of the papers, as tables and figures
    Experiment(experiment::Arguments),
    /// Evaluate a model at a point, or at the rows of a table
    Eval(eval::Arguments),
    /// Solve a model for one of its inputs
    Invert(invert::Arguments),
    /// Describe a model
    Info(inspect::Info),
    /// Draw a model and its error as SVG or PNG
    Plot(inspect::Plot),
    /// Prove that a formula's model is within its tolerance at every point
    Prove(prove::Arguments),
    /// Write a model as C, Rust, Python, ONNX or plain layers
    Export(export::Arguments),
    /// Build the network of an approximation theorem
    Build(Box<build::Arguments>),
}

/// Runs the command with these arguments, the first being its name, and returns its exit status.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let cli = match Cli::try_parse_from(arguments::shield_negatives(arguments)) {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            return error.exit_code() as u8;
        }
    };
    let outcome = match cli.command {
        Command::Fit(arguments) => fit::run(*arguments),
        Command::Train(arguments) => train::run(*arguments),
        Command::Experiment(arguments) => experiment::run(arguments),
        Command::Eval(arguments) => eval::run(arguments),
        Command::Invert(arguments) => invert::run(arguments),
        Command::Info(arguments) => inspect::info(arguments),
        Command::Plot(arguments) => inspect::plot(arguments),
        Command::Prove(arguments) => prove::run(arguments),
        Command::Export(arguments) => export::run(arguments),
        Command::Build(arguments) => build::run(*arguments),
    };
    outcome.and_then(|()| Ok(std::io::stdout().flush()?)).map_or_else(Failure::report, |()| 0)
}
