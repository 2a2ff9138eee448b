//! `mulnet fit --table`

use std::path::PathBuf;

use clap::Args;
use mulnet::TableFit;

use crate::{
    arguments::{self, Delivery, Reading, is_same_file},
    failure::{Failure, Result},
    progress::Display,
};

/// The options of `fit` that have no meaning for a table.
const FOR_FUNCTIONS: [&str; 18] = [
    "condition",
    "failures",
    "border",
    "atol",
    "gradient_tol",
    "hessian_tol",
    "formula",
    "command",
    "ask",
    "noisy",
    "budget",
    "start",
    "prove",
    "outputs",
    "checks",
    "max_calls",
    "max_seconds",
    "journal",
];

#[derive(Args)]
#[group(id = "table_options")]
#[command(mut_group("reading", |group| group.conflicts_with_all(FOR_FUNCTIONS)))]
pub(crate) struct Arguments {
    /// Fit a table of runs: CSV or other text, a workbook or .npy. It has no tolerance by default
    #[arg(long, value_name = "FILE", requires = "target", conflicts_with_all = FOR_FUNCTIONS, help_heading = "Tables")]
    pub table: Option<PathBuf>,
    /// The columns to learn
    #[arg(long, num_args = 1.., value_name = "NAME", requires = "table", conflicts_with_all = FOR_FUNCTIONS, help_heading = "Tables")]
    target: Vec<String>,
    /// The columns to learn them from [default: those of --on, or all other numeric columns]
    #[arg(long, num_args = 1.., value_name = "NAME", requires = "table", conflicts_with_all = FOR_FUNCTIONS, help_heading = "Tables")]
    inputs: Option<Vec<String>>,
    /// Values of a target that mark a failed run, such as -999
    #[arg(long, num_args = 1.., value_name = "VALUE", value_parser = mulnet::constant, requires = "table", conflicts_with_all = FOR_FUNCTIONS, help_heading = "Tables")]
    missing: Vec<f64>,
    /// The column of the rows' weights, which multiply their squared errors
    #[arg(long, value_name = "COLUMN", requires = "table", conflicts_with_all = FOR_FUNCTIONS, help_heading = "Tables")]
    weights: Option<String>,
    #[command(flatten)]
    reading: Reading,
}

/// `fit` has the options that tables share with functions.
pub(crate) fn run(
    arguments: Arguments,
    fit: TableFit,
    on: &[String],
    delivery: &Delivery,
) -> Result {
    let table = arguments.table.unwrap_or_default();
    delivery.check()?;
    if delivery.output.as_ref().is_some_and(|output| is_same_file(&table, output)) {
        return Err(Failure::usage("the model would overwrite the table; give it another name"));
    }
    let mut display = Display::new();
    let mut fit = fit.missing(arguments.missing).progress(move |progress| display.update(progress));
    fit = arguments.inputs.into_iter().fold(fit, TableFit::inputs);
    fit = arguments.weights.into_iter().fold(fit, TableFit::weights);
    fit = arguments.reading.apply(fit, TableFit::sheet, TableFit::encoding);
    if !on.is_empty() {
        fit = fit.on(arguments::domain(on)?);
    }
    delivery.deliver(fit.run_table(table, &arguments.target))
}
