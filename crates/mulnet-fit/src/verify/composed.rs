//! The last check of a fit through a chart: the whole network, at points of the user's own domain.
//!
//! The judge has seen the network inside the chart. The layers around it round too, and the division by a
//! root rests on the function being accurate right up to that.

use mulnet_runtime::{
    accuracy::tolerance::{Measure, Role, Size},
    base::{
        error::Result,
        float::largest,
        random::Random,
        samples::{Sample, Samples},
    },
    eval::Evaluator,
    model::report::{OutputReport, updated},
    network::Network,
};

use super::{errors::Comparison, judge::Judge, margins, points::across_decades};
use crate::{
    problem::{Halt, Problem, Stop},
    source::Source,
};

/// The checks of the judge that are repeated. They cost no calls, and rounding needs no more to show.
const MOST_REPEATED: usize = 20_000;
/// The probes on each side of a root: the nearest values of the input, and then ever further ones.
const BESIDE_A_ROOT: [usize; 2] = [2, 8];

/// A network of the function itself, with its errors in the units of `sizes`.
pub(crate) struct Composed {
    pub network: Network,
    pub per_output: Vec<OutputReport>,
    pub sizes: Vec<Size>,
    /// Up to so many random checks as were asked for.
    pub samples: Vec<Sample>,
    pub stop: Option<Stop>,
    pub calls: usize,
}

impl Composed {
    /// From the `inner` network, and the errors that `judge` found in it.
    pub fn new(
        problem: &Problem,
        judge: &Judge,
        (inner, mut per_output): (&Network, Vec<OutputReport>),
        kept: usize,
        source: &mut Source,
    ) -> Result<Self> {
        let (chart, measure, before) = (&problem.chart, problem.tolerance.measure, source.calls());
        let (checks, uniform) = judge.checks();
        per_output
            .iter_mut()
            .for_each(|output| output.worst_point = chart.invert(&output.worst_point));
        let size = |(output, size): (usize, &Size)| match chart.outputs.get(output) {
            Some(change) if change.is_changed() => {
                let role = if size.offset > 0.0 {
                    Role::Real
                } else {
                    Role::Underflowing(f64::MIN_POSITIVE)
                };
                Size { role, ..source.given_size(output) }
            }
            _ => Size { is_near_a_root: false, ..*size },
        };
        let sizes = judge.sizes().iter().enumerate().map(size).collect();
        let mut this = Self {
            network: chart.compose(inner),
            per_output,
            sizes,
            samples: Vec::new(),
            stop: None,
            calls: 0,
        };
        if !chart.has_layers() || measure.is_mean() {
            let given = |index: usize| Sample {
                point: chart.invert(checks.point(index)),
                ..checks.get(index)
            };
            this.samples = uniform.take(kept).map(given).collect();
            return Ok(this);
        }

        let even = uniform.len().min(MOST_REPEATED / 2);
        let others = (0..checks.len()).filter(|index| !uniform.contains(index));
        let others = others.step_by((2 * checks.len()).div_ceil(MOST_REPEATED).max(1));
        let mut repeated = Samples::empty(checks.inputs, checks.outputs);
        uniform
            .clone()
            .take(even)
            .for_each(|index| repeated.extend(checks.point(index), checks.values_at(index)));
        let mut points = chart.invert(&repeated.points);
        others.for_each(|index| points.extend(chart.invert(checks.point(index))));
        if source.region.is_plain() {
            points.extend(source.given_peak_points());
        }
        points.extend(beside_roots(problem));
        points.extend(
            across_decades(problem, source.calls_left(), 1)
                .chunks(4 * checks.inputs)
                .flat_map(|four| &four[..checks.inputs]),
        );
        let values = match source.sample_given(&points) {
            Ok(values) => values,
            Err(Halt::Stopped(stop)) => {
                return Ok(Self { stop: Some(Stop::Unchecked(stop.into())), ..this });
            }
            Err(Halt::Failed(error)) => return Err(error),
        };
        let samples = Samples { points, values, ..Samples::empty(checks.inputs, checks.outputs) };
        this.samples = (0..even.min(kept)).map(|index| samples.get(index)).collect();
        this.calls = source.calls() - before;

        let inside = Evaluator::new(inner.clone(), problem.domain.spans())
            .values(&repeated.points, source.threads);
        let inside = Comparison { samples: &repeated, found: &inside, uniform: 0..0 };
        let found = Evaluator::new(this.network.clone(), chart.domain.spans())
            .values(&samples.points, source.threads);
        let uniform = if even > 0 { 0..even } else { 0..samples.len() };
        let whole = Comparison { samples: &samples, found: &found, uniform };
        for (output, report) in this.per_output.iter_mut().enumerate() {
            *report = with_rounding(
                report,
                (&inside, judge.sizes()[output]),
                (&whole, this.sizes[output]),
                output,
                measure,
            );
        }
        Ok(this)
    }
}

/// The `judged` error of the inner network, with what the layers around it add.
fn with_rounding(
    judged: &OutputReport,
    (inside, inner_size): (&Comparison, Size),
    (whole, size): (&Comparison, Size),
    output: usize,
    measure: Measure,
) -> OutputReport {
    // An aimed point may lie on a border and change its piece, so there only an error above all tells.
    let before = inside.weighed(output, measure, inner_size).chain(std::iter::repeat(judged.error));
    let added = whole
        .weighed(output, measure, size)
        .zip(before)
        .map(|(error, before)| (error - before).max(0.0));
    updated!(OutputReport {
        name: judged.name.clone(),
        error: judged.error + margins::CHART_ROUNDING * largest(added),
        noise: judged.noise,
        gradient_error: judged.gradient_error,
        hessian_error: judged.hessian_error,
        ..whole.report(output, measure, size)
    })
}

/// Each root, and points at all distances from it.
fn beside_roots(problem: &Problem) -> Vec<f64> {
    let (axes, random, mut points) =
        (&problem.chart.axes, &mut Random::new(!problem.seed, 0), Vec::new());
    for root in problem.chart.roots() {
        let (axis, mut places) = (&axes[root.axis], vec![root.at]);
        let [nearest, furthest] = [axis.spacing(root.at), root.scale].map(f64::log2);
        for side in [-1.0, 1.0] {
            places.extend(
                std::iter::successors(Some(root.at), |&x| Some(axis.next(x, side)))
                    .skip(1)
                    .take(BESIDE_A_ROOT[0]),
            );
            for step in 0..BESIDE_A_ROOT[1] {
                let share = (step as f64 + random.uniform()) / BESIDE_A_ROOT[1] as f64;
                places.push(axis.nearest(
                    root.at + side * (furthest + share * share * (nearest - furthest)).exp2(),
                ));
            }
        }
        for x in places {
            points.extend(
                axes.iter()
                    .enumerate()
                    .map(|(index, axis)| if index == root.axis { x } else { axis.draw(random) }),
            );
        }
    }
    points
}
