//! The inverse of a model in one of its inputs: a fit of its roots, between the values at that input's ends.

use mulnet_runtime::{
    accuracy::tolerance::{Measure, Tolerance},
    base::{
        error::{Error, Result, did_you_mean},
        float::{largest, middle_double, rms, rounded_up, steps_between},
        progress::Callback,
        samples::Sample,
        text::excerpt,
    },
    geometry::{domain::Domain, input::Input, region::Span},
    model::{
        Model, Truth,
        report::{BorderKind, Evidence, Report, counted, shown},
    },
    network::{Builder, Regions, Value},
};

use super::course::run;
use crate::{
    problem::{Bound, Failures, Options},
    source::Function,
    verify::{INHERITED, probes},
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
/// The lines along the input on which the model must be monotone, and their points.
const LINES: usize = 128;
const POINTS: usize = 1025;
/// The points at which the forward model's error is carried over.
const PROBES: usize = 4000;
/// Where the forward model's error leaves this share of the range open, the inverse is not unique.
const LEVEL: f64 = 0.1;

struct Forward<'a> {
    model: &'a Model,
    axis: usize,
    span: Span,
    /// 1 if it rises with that input, and otherwise -1.
    sign: f64,
}

impl Forward<'_> {
    fn inputs(&self) -> usize {
        self.model.domain().dimension()
    }

    fn values(&self, points: &[f64]) -> Vec<f64> {
        self.model.evaluator().values(points, 1)
    }

    /// Moves each of `points` along the axis to where the model has its target, or else to the nearer end.
    fn solve(&self, points: &mut [f64], targets: &[f64]) {
        let mut brackets = vec![self.span; targets.len()];
        while brackets.iter().any(|own| steps_between(own.low, own.high) > 1) {
            let roots = points.iter_mut().skip(self.axis).step_by(self.inputs());
            roots.zip(&brackets).for_each(|(x, own)| *x = middle_double(own.low, own.high));
            let found = self
                .values(points)
                .into_iter()
                .zip(points.iter().skip(self.axis).step_by(self.inputs()));
            for ((own, target), (value, &x)) in brackets.iter_mut().zip(targets).zip(found) {
                *(if self.sign * (value - target) < 0.0 { &mut own.low } else { &mut own.high }) =
                    x;
            }
        }
    }

    /// The lower and the upper ends of what the function may be at `points`.
    fn band(&self, points: &[f64]) -> Result<(Vec<f64>, Vec<f64>)> {
        self.model.evaluation().interval(points, 0.95)
    }

    fn refusal(&self, fault: &str, [from, to]: [&[f64]; 2]) -> Error {
        let (domain, output) = (self.model.domain(), excerpt(&self.model.outputs()[0]));
        let (input, ends) =
            (excerpt(&domain.names()[self.axis]), [from, to].map(|point| domain.describe(point)));
        Error::argument(format!(
            "the inverse is not unique: `{output}` {fault} in `{input}` from {} to {}",
            ends[0], ends[1]
        ))
        .at(to)
    }

    /// Finds its direction, and fails where it goes the other way by more than its error.
    fn orient(&mut self) -> Result<()> {
        let (domain, inputs) = (self.model.domain(), self.inputs());
        let mut points = Vec::new();
        for base in spread(domain, if inputs == 1 { 1 } else { LINES }).chunks(inputs) {
            for step in 0..POINTS {
                points.extend_from_slice(base);
                let place = points.len() - inputs + self.axis;
                points[place] =
                    domain.inputs()[self.axis].point(2.0 * step as f64 / (POINTS - 1) as f64 - 1.0);
            }
        }
        let values = self.values(&points);
        self.sign = values
            .chunks(POINTS)
            .map(|line| (line[POINTS - 1] - line[0]).signum())
            .sum::<f64>()
            .signum();
        let mut falls = Vec::new();
        for first in (0..values.len()).step_by(POINTS) {
            let (mut peak, mut worst) = (first, (0.0, [first; 2]));
            for at in first..first + POINTS {
                match self.sign * (values[peak] - values[at]) {
                    fall if fall <= 0.0 => peak = at,
                    fall if fall > worst.0 => worst = (fall, [peak, at]),
                    _ => {}
                }
            }
            falls.push(worst);
        }
        falls.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (fall, ends) in falls.into_iter().filter(|own| own.0 > 0.0) {
            let ends = ends.map(|at| &points[at * inputs..][..inputs]);
            let (low, high) = self.band(&ends.concat())?;
            if fall > (high[0] - low[0]).midpoint(high[1] - low[1]) {
                return Err(self.refusal(
                    if self.sign > 0.0 {
                        "rises elsewhere, but falls"
                    } else {
                        "falls elsewhere, but rises"
                    },
                    ends,
                ));
            }
        }
        Ok(())
    }

    /// How far its error may move the root: the largest, and the same in the units of `measure` with its point.
    fn inherited(&self, measure: Measure) -> Result<(f64, f64, Vec<f64>)> {
        let (points, inputs) = (spread(self.model.domain(), PROBES), self.inputs());
        let (low, high) = self.band(&points)?;
        let moved = [low, high].map(|targets| {
            let mut own = points.clone();
            self.solve(&mut own, &targets);
            own
        });
        let roots = || points.iter().skip(self.axis).step_by(inputs).copied();
        let shift =
            |index: usize| {
                largest(moved.iter().map(|own| {
                    own[index * inputs + self.axis] - points[index * inputs + self.axis]
                }))
            };
        let shifts: Vec<f64> = (0..points.len() / inputs).map(shift).collect();
        let furthest =
            (0..shifts.len()).max_by(|&a, &b| shifts[a].total_cmp(&shifts[b])).unwrap_or(0);
        if shifts[furthest] > LEVEL * self.span.width() {
            let ends = moved.each_ref().map(|own| &own[furthest * inputs..][..inputs]);
            return Err(self.refusal("is level, within its error,", ends));
        }
        let unit = |root: f64| match measure {
            Measure::Absolute | Measure::L2 => 1.0,
            Measure::Relative => root.abs().max(f64::MIN_POSITIVE),
            Measure::Rms => rms(roots()),
            _ => largest([self.span.low, self.span.high]),
        };
        let errors: Vec<f64> = match measure.is_mean() {
            true => vec![rms(shifts.iter().copied()) / unit(0.0)],
            false => shifts.iter().zip(roots()).map(|(shift, root)| shift / unit(root)).collect(),
        };
        let worst = (0..errors.len()).max_by(|&a, &b| errors[a].total_cmp(&errors[b])).unwrap_or(0);
        Ok((
            INHERITED * shifts[furthest],
            INHERITED * errors[worst],
            points[worst * inputs..][..inputs].into(),
        ))
    }
}

/// Points all over `domain`, with some on its faces.
fn spread(domain: &Domain, count: usize) -> Vec<f64> {
    let positions = probes(&vec![Span { low: -1.0, high: 1.0 }; domain.dimension()], count);
    positions.iter().zip(domain.inputs().iter().cycle()).map(|(&t, input)| input.point(t)).collect()
}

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

pub fn invert(model: &Model, input: &str, options: InverseOptions) -> Result<Model> {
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

    // Bounds depend on earlier inputs, so the new one comes last until the fit is done.
    let others = || (0..inputs).filter(|&other| other != axis);
    let named =
        others().map(|other| (domain.names()[other].clone(), domain.inputs()[other].clone()));
    let mut fit =
        Options::new(Domain::with_inputs(named.chain([(output.clone(), Input::Real(0.0, 1.0))]))?);
    let at = move |earlier: &[f64], x: f64| {
        [&earlier[..axis], &[x], &earlier[axis..inputs - 1]].concat()
    };
    let ends = if forward.sign > 0.0 { [low, high] } else { [high, low] };
    if inputs == 1 {
        let [low, high] = ends.map(|end| forward.values(&[end])[0]);
        fit.domain = Domain::new([(output.clone(), low, high)])?;
    } else {
        fit.bounds.push((
            output.clone(),
            ends.map(|end| Bound::function(move |earlier| Ok(model.value(&at(earlier, end))))),
        ));
    }
    let has_jumps = model.report.borders.iter().any(|border| border.kind == BorderKind::Jump);
    fit.failures = if has_jumps { Failures::Outside } else { Failures::Stop };
    // Its own jumps are noise to the roots, so a fit closer than a part of its error would chase those.
    (fit.tol, fit.measure) = (Some((tol - inherited).max(inherited.min(1.0) / 2.0)), Some(measure));
    (fit.outputs, fit.threads) = (Some(vec![input.into()]), options.threads);
    fit.progress = options.progress.map(|callback| callback as Callback);
    let roots = Function::Batches(Box::new(|batch| {
        let mut points: Vec<f64> = batch.rows().flat_map(|point| at(point, low)).collect();
        let targets: Vec<f64> = batch.rows().map(|point| point[inputs - 1]).collect();
        forward.solve(&mut points, &targets);
        let mut roots: Vec<f64> = points.iter().skip(axis).step_by(inputs).copied().collect();
        if has_jumps {
            let (low, high) = forward.band(&points)?;
            let is_skipped = |index: usize| {
                (targets[index] - low[index].midpoint(high[index])).abs() > high[index] - low[index]
            };
            (0..roots.len())
                .filter(|&index| is_skipped(index))
                .for_each(|index| roots[index] = f64::NAN);
        }
        batch.set_range(0..roots.len(), &roots)
    }));
    let fitted = run(fit, roots, None)?;

    let order: Vec<usize> =
        at(&Vec::from_iter((0..inputs).map(|place| place as f64)), (inputs - 1) as f64)
            .iter()
            .map(|&place| place as usize)
            .collect();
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
    reordered(&fitted, report, &order)
}

/// With its input `order[i]` in place i.
fn reordered(model: &Model, mut report: Report, order: &[usize]) -> Result<Model> {
    let (domain, Regions { network, sides }) = (model.domain(), model.regions());
    let point = |point: &[f64]| order.iter().map(|&place| point[place]).collect();
    let mut builder = Builder::new(order.iter().map(|&place| network.frames[place]).collect());
    let mut mapped = vec![0; order.len()];
    order.iter().zip(0..).for_each(|(&place, value): (_, Value)| mapped[place] = value);
    let outputs = builder.embed(network, mapped);
    report.per_output.iter_mut().for_each(|output| output.worst_point = point(&output.worst_point));
    report.borders.iter_mut().for_each(|border| border.point = point(&border.point));
    let samples = model
        .truth()
        .samples
        .iter()
        .map(|own| Sample { point: point(&own.point), values: own.values.clone() })
        .collect();
    let domain = Domain::with_inputs(
        order.iter().map(|&place| (domain.names()[place].clone(), domain.inputs()[place].clone())),
    )?;
    let regions = Regions { network: builder.finish(outputs).into(), sides: sides.clone() };
    Ok(Model::new(domain, regions, report, Truth { samples, ..Truth::default() }))
}
