//! What every fit does first and last: set up the source, and report on the judged network.

use mulnet_runtime::{
    accuracy::tolerance::{Size, Tolerance},
    base::{
        error::{Error, Result},
        progress::Watch,
        samples::Sample,
    },
    geometry::domain::check_names,
    model::{
        Model, Truth,
        report::{Evidence, OutputReport, Report, counted, updated},
    },
    network::Network,
};

use super::{Method, Options, budget::Budget, few, many, proved};
use crate::{
    shape::Goal,
    source::{Function, Source},
    verify::is_met,
};

/// The checks that a model keeps for plotting, when it has no formula to compare with.
pub(super) const KEPT_SAMPLES: usize = 256;

pub fn run<'a>(
    mut options: Options<'a>,
    function: Function<'a>,
    formula: Option<&str>,
) -> Result<Model> {
    let tolerance = Tolerance::new(options.tol, options.measure)?;
    if options.max_levels.is_some() {
        options.goal = Goal::Depth;
    }
    let budget = Budget::new(&options, &function)?;
    let named = options.outputs.as_ref().map(Vec::len);
    if let Some(names) = &options.outputs {
        check_names("output", names)?;
    }
    if let (Function::Formula(formula), Some(named)) = (&function, named)
        && formula.outputs() != named
    {
        let (found, named) = (counted(formula.outputs(), "output"), counted(named, "name"));
        return Err(Error::argument(format!("the formula has {found}, but got {named} for them")));
    }
    let watch = Watch::new(options.progress.take());
    let promise =
        options.prove.then(|| proved::promise(&options, formula, tolerance)).transpose()?;
    let aim = options.precision.worth_learning(tolerance);
    let mut source = Source::new(function, options.domain.clone(), named, aim, budget.calls, watch);
    source.threads = options.threads;
    if let Some(path) = &options.journal {
        source.keep_journal(path, options.outputs.as_deref(), options.trust_journal)?;
    }

    let (outcome, evidence) = if let Some(promise) = &promise {
        proved::run(&mut source, &options, &budget, promise)?
    } else if budget.is_many {
        (many::run(&mut source, &options, &budget)?, Evidence::Sampled)
    } else {
        (few::run(&mut source, &options, &budget, &few::Lessons::default())?, Evidence::Sampled)
    };
    let Outcome { mut per_output, unfinished, .. } = outcome;
    let names = options.output_names(per_output.len());
    per_output.iter_mut().zip(names).for_each(|(output, name)| output.name = name);
    let met = is_met(&mut per_output, tolerance, &outcome.sizes) && unfinished.is_none();
    let report = updated!(Report {
        met: Some(met),
        tol: Some(tolerance.tol),
        measure: tolerance.measure,
        precision: options.precision,
        limit: (!met).then(|| unfinished.unwrap_or(outcome.limit)),
        per_output,
        evidence,
        calls: Some(source.calls()),
        checks: Some(outcome.checks),
        method: outcome.method.to_string(),
        reason: Some(outcome.reason),
        warnings: source.warnings(),
        ..Report::default()
    });
    let samples = if formula.is_some() { Vec::new() } else { outcome.samples };
    let truth = Truth { formula: formula.map(Into::into), samples, ..Truth::default() };
    Ok(Model::new(options.domain, outcome.network, report, truth))
}

/// A judged network.
pub(super) struct Outcome {
    pub network: Network,
    pub method: Method,
    pub reason: String,
    pub per_output: Vec<OutputReport>,
    pub sizes: Vec<Size>,
    /// Why learning or checking stopped short. The tolerance is then not met, whatever the errors.
    pub unfinished: Option<String>,
    /// What is to blame if the errors are too large all the same.
    pub limit: String,
    pub checks: usize,
    /// Some of the random checks.
    pub samples: Vec<Sample>,
}
