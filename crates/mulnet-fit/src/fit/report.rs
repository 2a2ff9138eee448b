//! From a judged network to a model, and from its stops to a sentence.

use mulnet_runtime::{
    accuracy::tolerance::{Measure, Role, Size},
    base::{
        float::{largest, rounded_up},
        samples::Sample,
        text::excerpt,
    },
    model::{
        Model, Truth,
        report::{BorderReport, Evidence, OutputReport, Report, updated},
    },
    network::Regions,
};

use crate::{
    problem::{Method, Problem, Stop},
    source::Source,
    verify::{is_met, is_useless},
};

/// The checks that a model keeps for plotting, when it has no formula to compare with.
pub(super) const KEPT_SAMPLES: usize = 256;

/// A judged network.
pub(crate) struct Outcome {
    pub regions: Regions,
    pub borders: Vec<BorderReport>,
    pub method: Method,
    pub reason: String,
    pub per_output: Vec<OutputReport>,
    pub sizes: Vec<Size>,
    /// The likeliest to be to blame for a large error comes first.
    pub stops: Vec<Stop>,
    pub is_proved: bool,
    /// That of its recipe.
    pub headroom: f64,
    pub checks: usize,
    /// Some of the random checks.
    pub samples: Vec<Sample>,
}

impl Outcome {
    /// That of the worst output.
    pub fn error(&self) -> f64 {
        largest(self.per_output.iter().map(|output| output.error))
    }

    pub fn unfinished(&self) -> Option<&Stop> {
        self.stops.iter().find(|stop| stop.is_unfinished())
    }

    pub fn meets(&self, problem: &Problem) -> bool {
        self.unfinished().is_none() && self.error() <= problem.tolerance.tol
    }

    /// Why it missed, and what is reachable.
    fn limit(&self, measure: Measure) -> String {
        if let Some(stop) = self.unfinished().or(self.stops.first()).filter(|stop| !stop.is_floor())
        {
            return stop.to_string();
        }
        let outputs = self.per_output.iter().zip(&self.sizes);
        let (worst, size) = outputs
            .max_by(|a, b| (a.0.error / a.1.weight).total_cmp(&(b.0.error / b.1.weight)))
            .expect("there is an output");
        let cause = worst.noise.map_or(Stop::Rounding, Stop::Noise);
        if is_useless(worst.error, measure) {
            let peak = size.peak;
            return match measure {
                Measure::Relative => format!(
                    "{cause} where it is near 0; give --atol, or use the measure `absolute`"
                ),
                _ => format!(
                    "{cause}, and is no larger than {peak:.1e} itself; use the measure `absolute`"
                ),
            };
        }
        format!(
            "{cause}; a tolerance of {:.1e} is reachable",
            rounded_up(self.headroom * worst.error)
        )
    }
}

pub(crate) fn model(
    problem: &Problem,
    source: &Source,
    mut outcome: Outcome,
    formula: Option<&str>,
) -> Model {
    let tolerance = problem.tolerance;
    problem.allowances.assign(&mut outcome.per_output, &outcome.sizes);
    problem.trends.describe(&problem.chart.domain, &mut outcome.per_output);
    let mut warnings = source.warnings();
    for (index, (output, size)) in outcome.per_output.iter().zip(&outcome.sizes).enumerate() {
        if matches!(size.role, Role::Underflowing(_)) && source.has_underflowed(index) {
            warnings.push(format!(
                "`{}` underflows in places; where it is below 2.2e-308, the smallest normal double, the error is held to that",
                excerpt(&output.name)
            ));
        }
    }
    let met = is_met(&mut outcome.per_output, tolerance, &outcome.sizes, &outcome.stops);
    let report = updated!(Report {
        met: Some(met),
        tol: Some(tolerance.tol),
        measure: tolerance.measure,
        precision: problem.precision,
        limit: (!met).then(|| outcome.limit(tolerance.measure)),
        per_output: outcome.per_output,
        evidence: if outcome.is_proved { Evidence::Proved } else { Evidence::Sampled },
        calls: Some(source.calls()),
        checks: Some(outcome.checks),
        method: outcome.method.to_string(),
        reason: Some(outcome.reason),
        warnings,
        borders: outcome.borders,
        gradient_tol: problem.derivative_tols[0],
        hessian_tol: problem.derivative_tols[1],
        atol: problem.allowances.atol,
        complex: source.is_complex(),
        field: problem.is_field,
        ..Report::default()
    });
    let samples = if formula.is_some() && !problem.is_field { Vec::new() } else { outcome.samples };
    let truth = Truth { formula: formula.map(Into::into), samples, ..Truth::default() };
    Model::new(problem.chart.domain.clone(), outcome.regions, report, truth)
}
