//! The inverse of a model in one of its inputs: a fit of its roots, between the values at that input's ends.

mod forward;
mod reach;

use std::ops::ControlFlow;

use mulnet_runtime::{
    accuracy::tolerance::{Measure, Tolerance},
    base::{
        error::{Error, Result, did_you_mean},
        float::rounded_up,
        progress::{Callback, Watch},
        samples::Sample,
        text::excerpt,
    },
    geometry::{domain::Domain, input::Input, region::Span},
    model::{
        Model, Truth,
        report::{Evidence, counted, shown},
    },
    network::{Layer, Regions},
};

use self::{
    forward::{Forward, spread},
    reach::Reach,
};
use super::course::run;
use crate::{
    problem::{Failures, Options},
    source::Function,
};

/// `mulnet::Inverse` describes each of these.
#[derive(Default)]
pub struct InverseOptions<'a> {
    pub tol: Option<f64>,
    pub measure: Option<Measure>,
    pub threads: usize,
    pub progress: Option<Callback<'a>>,
}

const DEFAULT_TOL: f64 = 1e-6;
/// Without a tolerance, the inverse may err by this many times what the forward model leaves open.
const DEFAULT_SLACK: f64 = 4.0;
/// The points at which values are sought that a jump skips.
const PROBES: usize = 4000;

fn find_axis(model: &Model, input: &str) -> Result<usize> {
    let (domain, outputs) = (model.domain(), model.outputs());
    let axis = domain.names().iter().position(|name| name == input).ok_or_else(|| {
        let hint = did_you_mean(input, domain.names().iter().map(String::as_str));
        Error::argument(format!("the model has no input `{}`{hint}", excerpt(input)))
    })?;
    let fault = match () {
        () if outputs.len() > 1 => format!(
            "a model of one output, and this has {}; pick one",
            counted(outputs.len(), "output")
        ),
        () if model.regions().has_outside() => "a domain that is a box".into(),
        () if domain
            .names()
            .iter()
            .enumerate()
            .any(|(other, name)| other != axis && *name == outputs[0]) =>
        {
            "an output whose name no other input has".into()
        }
        () => {
            return domain
                .refuse_unless("an inverse", |input| !input.is_whole() && !input.is_infinite())
                .map(|()| axis);
        }
    };
    Err(Error::argument(format!("an inverse needs {fault}")))
}

pub fn invert(model: &Model, input: &str, mut options: InverseOptions) -> Result<Model> {
    let (axis, domain, output) = (find_axis(model, input)?, model.domain(), &model.outputs()[0]);
    let mut forward = Forward { model, axis, span: domain.spans()[axis], sign: 1.0 };
    forward.orient()?;
    let (forward, Span { low, high }, inputs) = (&forward, forward.span, domain.dimension());
    let is_relative = model.report.measure == Measure::Relative && low * high > 0.0;
    let measure =
        options.measure.unwrap_or(if is_relative { Measure::Relative } else { Measure::Scaled });
    let (shift, inherited, worst) = forward.inherited(measure)?;
    let tol = options.tol.unwrap_or(DEFAULT_TOL.max(rounded_up(DEFAULT_SLACK * inherited)));
    Tolerance::new(tol, measure)?;

    // The fit has the other inputs, and then the value: itself with one input, and otherwise as a share of its reach.
    let mut named: Vec<(String, Input)> =
        domain.names().iter().cloned().zip(domain.inputs().iter().cloned()).collect();
    named.remove(axis);
    let watch = &mut Watch::new(options.progress.take());
    let reach = (inputs > 1)
        .then(|| Reach::new(forward, &Domain::with_inputs(named.clone())?, options.threads, watch))
        .transpose()?;
    let ends = if reach.is_some() { vec![0.0, 1.0] } else { forward.values(&forward.ends()) };
    let fitted_on = Domain::with_inputs(
        named.iter().cloned().chain([(output.clone(), Input::Real(ends[0], ends[1]))]),
    )?;
    let values = |points: &[f64]| {
        reach.as_ref().map_or_else(|| points.to_vec(), |reach| reach.values(points))
    };
    let roots =
        |points: &[f64]| forward.roots(&mut forward.points(points, inputs, low), &values(points));
    let has_jumps = roots(&spread(&fitted_on, PROBES))?.iter().any(|root| root.1);
    let fit = Options {
        failures: if has_jumps { Failures::Outside } else { Failures::Stop },
        // The forward model's pieces jump, so a fit much closer than its error would chase those.
        tol: Some((tol - inherited).max(inherited.min(1.0))),
        measure: Some(measure),
        outputs: Some(vec![input.into()]),
        threads: options.threads,
        progress: Some(Box::new(|progress| {
            watch.progress = *progress;
            watch.tick().map_or(ControlFlow::Break(()), ControlFlow::Continue)
        })),
        ..Options::new(fitted_on)
    };
    let function = Function::Batches(Box::new(|batch| {
        // A gap that no probe met is too narrow to matter, and the place of its jump is the root.
        let root = |(x, is_skipped)| if is_skipped && has_jumps { f64::NAN } else { x };
        let found: Vec<f64> = roots(batch.points())?.into_iter().map(root).collect();
        batch.set_range(0..found.len(), &found)
    }));
    let fitted = run(fit, function, None)?;

    let mut report = fitted.report.clone();
    let own = &mut report.per_output[0];
    (own.error, own.max_abs_error) = (own.error + inherited, own.max_abs_error + shift);
    own.allowed = own.allowed.zip(report.tol).map(|(allowed, inner)| allowed * (tol / inner));
    let met = report.met == Some(true) && own.error <= tol;
    if !met && inherited > tol / 2.0 {
        let (error, place) = (shown(inherited), domain.describe(&worst));
        report.limit = Some(format!(
            "the forward model's error alone leaves {error} open, at {place}; fit that more closely"
        ));
    }
    (report.met, report.tol, report.calls, report.checks) =
        (Some(met), Some(tol), Some(0), Some(0));
    report.evidence = if model.report.evidence == Evidence::CrossValidated {
        Evidence::CrossValidated
    } else {
        Evidence::Sampled
    };
    report.reason = report.reason.map(|reason| {
        format!("{reason}; {} of the error is the forward model's", shown(inherited))
    });
    if model.report.met == Some(false) {
        (report.met, report.limit) = (
            Some(false),
            Some("the forward model missed its own tolerance, so its error is unsure".into()),
        );
    }
    let given = |point: &[f64]| forward.points(point, inputs, values(point)[0]);
    report.per_output.iter_mut().for_each(|output| output.worst_point = given(&output.worst_point));
    report.borders.iter_mut().for_each(|border| border.point = given(&border.point));
    let samples = fitted
        .truth()
        .samples
        .iter()
        .map(|own| Sample { point: given(&own.point), values: own.values.clone() })
        .collect();
    let (span, regions) = match &reach {
        Some(reach) => {
            (reach.span, Regions::fork(reach.fork(axis), [None, Some(fitted.regions().clone())]))
        }
        None => (with_slack(forward, &fitted)?, fitted.regions().clone()),
    };
    named.insert(axis, (output.clone(), Input::Real(span.low, span.high)));
    Ok(Model::new(
        Domain::with_inputs(named)?,
        regions,
        report,
        Truth { samples, ..Truth::default() },
    ))
}

/// The range of the inverse of one input, with the values that the function itself may have at its ends. A
/// chart may have no value beyond its own range, and gets no more.
fn with_slack(forward: &Forward, fitted: &Model) -> Result<Span> {
    let (own, (low, high)) = (fitted.domain().spans()[0], forward.band(&forward.ends())?);
    let nodes = fitted.regions().nodes();
    let has_a_chart = nodes
        .iter()
        .flat_map(|node| &node.network.layers)
        .any(|layer| matches!(layer, Layer::Activation { .. }));
    Ok(if has_a_chart {
        own
    } else {
        Span { low: low[0].min(own.low), high: high[1].max(own.high) }
    })
}
