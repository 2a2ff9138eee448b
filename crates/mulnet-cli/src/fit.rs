//! `mulnet fit`

use std::path::PathBuf;

use clap::{ArgGroup, Args};
use mulnet::{Failures, Fit, Goal, Measure, Method, Precision, Processor, Program, TableFit};

use crate::{
    arguments::{self, Delivery, count, is_same_file},
    failure::{Failure, Result, tell},
    fit_table,
    progress::Display,
};

#[derive(Args)]
#[command(group(ArgGroup::new("function").args(["formula", "command", "ask"])), after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// A formula such as 'exp(-x)*sin(y)'. Commas separate outputs, and 'a = x*y; a+1' names a step
    formula: Option<String>,
    /// The inputs in order, each with its range, such as x=0:2*pi, p=1e-8:1e3:log, t=0:inf, n=0..20, gas=argon,neon or y=0:x^2
    #[arg(long, required_unless_present = "table", num_args = 1.., value_name = "NAME=LOW:HIGH")]
    on: Vec<String>,
    /// Only the part of the domain where this holds, such as 'x+y<=1'. The function is never called elsewhere
    #[arg(long = "where", value_name = "CONDITION")]
    condition: Option<String>,
    /// stop: a failed call ends the fit; outside: where calls fail is outside the domain; skip: failures are accidents
    #[arg(long, default_value_t)]
    failures: Failures,
    /// Within this share of a range from a jump or an edge of failure, either side's answer is allowed [default: the tolerance]
    #[arg(long, value_name = "B")]
    border: Option<f64>,
    /// The error allowed, or one for each output, such as rho=1e-9 h=1e-4. A table or a budget needs none [default: 1e-6]
    #[arg(long)]
    tol: Vec<String>,
    /// With --measure relative: the error may be this plus the tolerance times |f|
    #[arg(long, value_name = "A")]
    atol: Option<f64>,
    /// scaled: largest error over max|f|; absolute; relative: over |f| at each point; rms: RMS error over RMS f [default: scaled; rms for a table, a budget or noise]
    #[arg(long)]
    measure: Option<Measure>,
    /// The share of its own largest size by which each first derivative may err
    #[arg(long, value_name = "G")]
    gradient_tol: Option<f64>,
    /// The same for second derivatives
    #[arg(long, value_name = "H")]
    hessian_tol: Option<f64>,
    /// Inputs in which the model must never fall. With several outputs, OUTPUT:INPUT names one
    #[arg(long, num_args = 1.., value_name = "INPUT", value_delimiter = ',')]
    increasing: Vec<String>,
    /// Inputs in which it must never rise
    #[arg(long, num_args = 1.., value_name = "INPUT", value_delimiter = ',')]
    decreasing: Vec<String>,
    /// speed: fastest to evaluate; size: fewest parameters; depth: only sums and products, in the fewest levels
    #[arg(long, default_value_t)]
    goal: Goal,
    /// Use only sums and products, so that derivatives have no jumps
    #[arg(long)]
    smooth: bool,
    /// Meet the tolerance by proof, for a formula of one to three inputs
    #[arg(long)]
    prove: bool,
    /// f64, f32, or the fixed point q15 or q31: the arithmetic of exports, in which the tolerance holds
    #[arg(long, default_value_t)]
    precision: Precision,
    /// The most levels under encryption, at the cost of accuracy. Implies --goal depth
    #[arg(long, value_name = "N", value_parser = count)]
    max_levels: Option<usize>,
    /// The most bytes of weights and tables. The model is the best for its goal within them
    #[arg(long, value_name = "N", value_parser = count)]
    max_bytes: Option<usize>,
    /// Shape for avx512, avx2, neon, or scalar (one point a call). Any model runs anywhere [default: this processor]
    #[arg(long)]
    processor: Option<Processor>,
    /// Override the automatic choice of method: chebyshev, sparse, tensor-train, ridge, grown or kernel
    #[arg(long)]
    method: Option<Method>,
    /// The names of the outputs [default: f, or f1 f2 ...]
    #[arg(long, num_args = 1.., value_name = "NAME", value_delimiter = ',')]
    outputs: Option<Vec<String>>,
    /// The outputs are samples of one curve or field, with one scale and a reduced basis
    #[arg(long)]
    field: bool,
    /// The function is random. The tolerance is on its mean, in rms or l2
    #[arg(long)]
    noisy: bool,
    #[command(flatten)]
    delivery: Delivery,

    /// Fresh random points for the final check [default: 1000, and far more for a formula]
    #[arg(long, value_name = "N", value_parser = count, help_heading = "Effort")]
    checks: Option<usize>,
    /// The most values of the function to use [default: a million; up to three for a formula]
    #[arg(long, value_name = "N", value_parser = count, help_heading = "Effort")]
    max_calls: Option<usize>,
    /// Stop calling the function after this long
    #[arg(long, value_name = "S", help_heading = "Effort")]
    max_seconds: Option<f64>,
    /// The seed of the check points
    #[arg(long, default_value_t = 0, help_heading = "Effort")]
    seed: u64,
    /// The most threads to use [default: one for each core]
    #[arg(long, value_name = "N", help_heading = "Effort")]
    threads: Option<usize>,

    /// Fit a program. With {NAME} placeholders it runs once a point and prints the outputs on its last line;
    /// without, it reads a point a line and prints a line of outputs for each
    #[arg(long, value_name = "CMD", help_heading = "Expensive functions")]
    command: Option<String>,
    /// The best model that this many calls allow, with error bars. It needs no tolerance
    #[arg(long, value_name = "N", value_parser = count, help_heading = "Expensive functions")]
    budget: Option<usize>,
    /// A table of runs that you already have. They are not charged to the budget
    #[arg(long, value_name = "FILE", help_heading = "Expensive functions")]
    start: Option<PathBuf>,
    /// Runs of the program at once. With --budget, also with --ask, each round has a multiple of that [default: 1]
    #[arg(long, value_name = "N", conflicts_with_all = ["formula", "table"], help_heading = "Expensive functions")]
    jobs: Option<usize>,
    /// The seconds that one run may take
    #[arg(long, value_name = "S", requires = "command", conflicts_with_all = ["formula", "ask"], help_heading = "Expensive functions")]
    timeout: Option<f64>,
    /// Record every call in this CSV file, and reuse the calls that it has
    #[arg(long, value_name = "FILE", help_heading = "Expensive functions")]
    journal: Option<PathBuf>,
    /// Do not repeat one call to check that the journal belongs to this function
    #[arg(long, requires = "journal", help_heading = "Expensive functions")]
    trust_journal: bool,
    /// Call nothing: add the points needed next to the journal, for you to fill in
    #[arg(long, requires = "journal", help_heading = "Expensive functions")]
    ask: bool,

    #[command(flatten)]
    table: fit_table::Arguments,
}

const EXAMPLES: &str = "\
Examples:
  mulnet fit 'j0(x)' --on x=0:100 --tol 1e-10 -o j0.json
  mulnet fit --command './solver {T} {P}' --on T=300:450 P=1e6:2e7 --journal calls.csv --jobs 8 -o water.json
  mulnet fit --command './solver {a} {b} {c}' --on a=0:1 b=0:1 c=1:5 --budget 60 --failures skip -o runs.json
  mulnet fit --table runs.csv --target lift drag -o wing.json";

pub(crate) fn run(mut arguments: Arguments) -> Result {
    if arguments.table.table.is_some() {
        let mut fit = TableFit::new()
            .field(arguments.field)
            .increasing(arguments.increasing)
            .decreasing(arguments.decreasing)
            .goal(arguments.goal)
            .smooth(arguments.smooth)
            .precision(arguments.precision)
            .seed(arguments.seed)
            .threads(arguments.threads.unwrap_or(0));
        fit = arguments.max_levels.into_iter().fold(fit, TableFit::max_levels);
        fit = arguments.max_bytes.into_iter().fold(fit, TableFit::max_bytes);
        fit = arguments.processor.into_iter().fold(fit, TableFit::processor);
        fit =
            arguments::with_tolerances(fit, &arguments.tol, TableFit::tol, TableFit::tols_by_name)?;
        fit = arguments.measure.into_iter().fold(fit, TableFit::measure);
        fit = arguments.method.into_iter().fold(fit, TableFit::method);
        return fit_table::run(arguments.table, fit, &arguments.on, &arguments.delivery);
    }
    if arguments.formula.is_none() && arguments.command.is_none() && !arguments.ask {
        // A formula that comes right after the ranges is read as one of them.
        let formula = arguments
            .on
            .pop_if(|last| !last.contains(':') && !last.contains(".."))
            .filter(|_| !arguments.on.is_empty());
        arguments.formula = Some(
            formula.ok_or_else(|| Failure::usage("give a formula, --command, --table or --ask"))?,
        );
    }
    arguments.delivery.check()?;
    for (noun, path) in [("journal", &arguments.journal), ("starting runs", &arguments.start)] {
        if path
            .as_ref()
            .zip(arguments.delivery.output.as_ref())
            .is_some_and(|(path, output)| is_same_file(path, output))
        {
            return Err(Failure::usage(format!(
                "the model would overwrite the {noun}; give them different names"
            )));
        }
    }
    let mut display = if arguments.command.is_some() {
        Display::new().catching_signals()
    } else {
        Display::new()
    };
    let (domain, dependent) = arguments::dependent_domain(&arguments.on)?;
    let mut fit = Fit::new(domain)
        .failures(arguments.failures)
        .goal(arguments.goal)
        .smooth(arguments.smooth)
        .prove(arguments.prove)
        .noisy(arguments.noisy)
        .increasing(arguments.increasing)
        .decreasing(arguments.decreasing)
        .field(arguments.field)
        .precision(arguments.precision)
        .seed(arguments.seed)
        .threads(arguments.threads.unwrap_or(0))
        .trust_journal(arguments.trust_journal)
        .progress(move |progress| display.update(progress));
    fit = arguments::with_tolerances(fit, &arguments.tol, Fit::tol, Fit::tols_by_name)?;
    fit = dependent.into_iter().fold(fit, |fit, [name, low, high]| fit.between(name, low, high));
    fit = arguments.condition.as_deref().map(str::trim).into_iter().fold(fit, Fit::r#where);
    fit = arguments.border.into_iter().fold(fit, Fit::border);
    fit = arguments.gradient_tol.into_iter().fold(fit, Fit::gradient_tol);
    fit = arguments.hessian_tol.into_iter().fold(fit, Fit::hessian_tol);
    fit = arguments.atol.into_iter().fold(fit, Fit::atol);
    fit = arguments.measure.into_iter().fold(fit, Fit::measure);
    fit = arguments.method.into_iter().fold(fit, Fit::method);
    fit = arguments.outputs.into_iter().fold(fit, Fit::outputs);
    fit = arguments.checks.into_iter().fold(fit, Fit::checks);
    fit = arguments.max_calls.into_iter().fold(fit, Fit::max_calls);
    fit = arguments.max_levels.into_iter().fold(fit, Fit::max_levels);
    fit = arguments.max_bytes.into_iter().fold(fit, Fit::max_bytes);
    fit = arguments.processor.into_iter().fold(fit, Fit::processor);
    fit = arguments.max_seconds.into_iter().fold(fit, Fit::max_seconds);
    fit = arguments.budget.into_iter().fold(fit, Fit::budget);
    fit = arguments.start.into_iter().fold(fit, Fit::start);
    fit = arguments.jobs.filter(|_| arguments.command.is_none()).into_iter().fold(fit, Fit::jobs);
    fit = arguments.journal.into_iter().fold(fit, Fit::journal);
    let outcome = match (arguments.formula, arguments.command) {
        (Some(formula), _) => fit.run_formula(formula.trim()),
        (_, Some(command)) => {
            let program = Program::new(command).jobs(arguments.jobs.unwrap_or(1));
            fit.run_program(&arguments.timeout.into_iter().fold(program, Program::timeout))
        }
        _ => fit.ask(),
    };
    let model = outcome.as_ref().ok().cloned();
    arguments.delivery.deliver(outcome)?;
    if let Some(warning) = model.and_then(|model| model.speed_warning()) {
        tell(&format!("warning: {warning}"));
    }
    Ok(())
}
