//! A network that is monotone by its construction, in place of one that is so only within its error.
//!
//! With up to three inputs it is a spline. With more, it is a spline in the monotone inputs whose coefficients
//! are a network of the others, and are put in order at every evaluation.

use mulnet_runtime::{
    accuracy::tolerance::Measure,
    base::{error::Result, progress::Watch},
    eval::Evaluator,
    geometry::{domain::Domain, input::Input, region::Frame},
    model::report::counted,
    network::{Activation, Builder, Layer, MAX_PIECE_INPUTS, Network, Row, Value},
};

use super::report::Outcome;
use crate::{
    numerics::{bspline::BSplines, tensor::Tensor},
    problem::{Options, Problem, Stop, Tolerances},
    shape::{
        Shaped,
        monotone::{self, Fall, Spline, Target},
    },
    verify::probes,
};

/// The points of the other inputs at which the spline is tested.
const BASES: usize = 96;
/// The degrees to try. The one with the fewest coefficients is taken.
const DEGREES: [usize; 4] = [7, 5, 3, 1];
/// Each is an output of the network of the other inputs.
const MAX_COEFFICIENTS: usize = 600;
/// The shares of the allowed error for the spline, and for its coefficients.
const SHARES: [f64; 2] = [0.35, 0.6];
const EFFORT: (usize, f64) = (200_000, 6e9);

/// The driver's `reshape`. It is passed in, since the driver comes here in its turn.
pub(crate) type Reshape =
    fn(&Options, &dyn Fn(&[f64]) -> Vec<f64>, f64, &mut Watch) -> Result<Outcome>;

/// `allowed` is the error that may be added to an output where it has a value. The work ends early at a fall of
/// `hopeless` such errors. Returns the largest fall of the `original` too.
pub(crate) fn lay_out(
    problem: &Problem,
    original: &Network,
    (names, allowed): (&[String], &dyn Fn(usize, f64) -> f64),
    (hopeless, reshape): (Option<f64>, Reshape),
    watch: &mut Watch,
) -> Result<(Shaped, Option<Fall>)> {
    let (domain, hopeless) = (&problem.chart.domain, hopeless.unwrap_or(f64::INFINITY));
    let (inputs, original) = (domain.dimension(), &Evaluator::on(original.clone(), domain));
    let signs = &problem.trends.signs(inputs, names)?;
    let whole = Target {
        original,
        domain,
        axes: (0..inputs).collect(),
        signs,
        allowed,
        bases: vec![0.0; inputs],
        hopeless,
    };
    if inputs <= MAX_PIECE_INPUTS && !domain.inputs().iter().any(Input::is_whole) {
        return monotone::shape(problem, &whole, watch);
    }
    let for_the_spline = |output, value| SHARES[0] * allowed(output, value);
    let (axes, bases) = (problem.trends.inputs(), probes(domain.spans(), BASES));
    let target =
        Target { axes, allowed: &for_the_spline, bases, hopeless: hopeless / SHARES[0], ..whole };
    let count =
        |axes: &[BSplines]| names.len() * axes.iter().map(BSplines::count).product::<usize>();
    let mut splines = Vec::new();
    for degree in DEGREES {
        splines.push(target.spline(degree, |axes| count(axes) <= MAX_COEFFICIENTS, watch)?);
    }
    let fall = splines
        .iter_mut()
        .filter_map(|spline| spline.fall.take())
        .max_by(|a, b| a.excess.total_cmp(&b.excess));
    let fall = fall.map(|fall| fall.scaled(SHARES[0]));
    let spline = splines
        .into_iter()
        .min_by_key(|spline| if spline.is_close { count(&spline.axes) } else { usize::MAX })
        .expect("there is a degree");

    let others: Vec<usize> = (0..inputs).filter(|input| !target.axes.contains(input)).collect();
    let own = |&input: &usize| (domain.names()[input].clone(), domain.inputs()[input].clone());
    let sites: Vec<Vec<f64>> = spline.axes.iter().map(BSplines::sites).collect();
    let at_the_bases = target.values(&sites, &target.bases).data;
    let least = |output: usize| {
        at_the_bases
            .iter()
            .skip(output)
            .step_by(names.len())
            .map(|&value| allowed(output, value))
            .fold(f64::MAX, f64::min)
    };
    // A fit that is about to be refused needs no accuracy.
    let loosening =
        fall.as_ref().map(|fall| fall.excess).filter(|&excess| excess > hopeless).unwrap_or(1.0);
    let tols: Vec<f64> = (0..names.len())
        .map(|output| (loosening * SHARES[1] * least(output)).max(f64::MIN_POSITIVE))
        .collect();
    let options = Options {
        tols: Some(Tolerances::InOrder(
            tols.iter().copied().cycle().take(count(&spline.axes)).collect(),
        )),
        measure: Some(if problem.tolerance.measure.is_mean() {
            Measure::L2
        } else {
            Measure::Absolute
        }),
        max_calls: Some(EFFORT.0),
        precision: problem.precision,
        seed: problem.seed,
        ..Options::new(Domain::with_inputs(others.iter().map(|input| unhinted(own(input))))?)
    };
    let coefficients = |points: &[f64]| {
        let mut bases = target.bases[..inputs].repeat(points.len() / others.len());
        for (base, point) in bases.chunks_mut(inputs).zip(points.chunks(others.len())) {
            others.iter().zip(point).for_each(|(&input, &x)| base[input] = x);
        }
        let tensor = spline
            .axes
            .iter()
            .enumerate()
            .fold(target.values(&sites, &bases), |tensor, (axis, own)| {
                own.interpolate(&tensor, axis)
            });
        tensor.rows_along(sites.len())
    };
    let outcome = reshape(&options, &coefficients, EFFORT.1, watch)?;

    let mut builder = Builder::new(vec![Frame::IDENTITY; inputs]);
    let others: Vec<Value> = others.iter().map(|&input| input as Value).collect();
    let mut values = builder.append(&outcome.regions.network, &others);
    let mut stride = values.len();
    for (own, &input) in spline.axes.iter().zip(&target.axes) {
        stride /= own.count();
        values = append_ordering(&mut builder, values, (own.count(), stride), |line| {
            signs[line % names.len()][input]
        });
    }
    for (own, &input) in spline.axes.iter().zip(&target.axes) {
        values = append_sum(&mut builder, &values, own, input as Value);
    }
    let reason = format!(
        "a monotone spline whose {} are {}",
        counted(count(&spline.axes), "coefficient"),
        outcome.reason
    );
    let (degrees, stop) = (vec![DEGREES[0]; inputs], (!spline.is_close).then_some(Stop::Spline));
    Ok((Shaped { degrees, stop, ..Shaped::new(builder.finish(values), reason) }, fall))
}

/// A hint would only be refused where logarithms are not allowed.
fn unhinted((name, input): (String, Input)) -> (String, Input) {
    (name, if let Input::Log(low, high) = input { Input::Real(low, high) } else { input })
}

/// Orders each line of `count` `values` that lie `stride` apart, as the spline's shaper does. `sign` gives the
/// direction of the line that starts at a place.
fn append_ordering(
    builder: &mut Builder,
    values: Vec<Value>,
    (count, stride): (usize, usize),
    sign: impl Fn(usize) -> f64,
) -> Vec<Value> {
    let firsts: Vec<usize> =
        (0..values.len()).filter(|&at| at / stride % count == 0 && sign(at) != 0.0).collect();
    let [forwards, backwards] = [1.0, -1.0].map(|way: f64| {
        let (mut extremes, place) = (values.clone(), |first: usize, step: usize| {
            first + stride * if way > 0.0 { step } else { count - 1 - step }
        });
        for step in 1..count {
            // The extreme so far moves on by the ramp of what the next value has beyond it.
            let lines = || {
                firsts.iter().map(|&first| {
                    (extremes[place(first, step - 1)], place(first, step), way * sign(first))
                })
            };
            let rows = lines()
                .map(|(last, at, way)| Row {
                    weights: vec![(values[at], way), (last, -way)],
                    bias: 0.0,
                })
                .collect();
            let inputs = builder.push(Layer::Sparse { rows }).collect();
            let ramps = builder.push(Layer::Activation { inputs, function: Activation::Relu });
            let rows = lines()
                .zip(ramps)
                .map(|((last, _, way), ramp)| Row {
                    weights: vec![(last, 1.0), (ramp, way)],
                    bias: 0.0,
                })
                .collect();
            firsts
                .iter()
                .zip(builder.push(Layer::Sparse { rows }))
                .for_each(|(&first, value)| extremes[place(first, step)] = value);
        }
        extremes
    });
    let mean = |(a, b): (Value, Value)| Row {
        weights: if a == b { vec![(a, 1.0)] } else { vec![(a, 0.5), (b, 0.5)] },
        bias: 0.0,
    };
    builder
        .push(Layer::Sparse { rows: forwards.into_iter().zip(backwards).map(mean).collect() })
        .collect()
}

/// Sums out the first axis of `values`, which are coefficients of `splines` in `input`.
fn append_sum(
    builder: &mut Builder,
    values: &[Value],
    splines: &BSplines,
    input: Value,
) -> Vec<Value> {
    let (count, rest) = (splines.count(), values.len() / splines.count());
    let identity = Tensor::new(
        vec![count, count],
        (0..count * count).map(|at| f64::from(at / count == at % count)).collect(),
    );
    let bases = builder.push(Layer::Pieces(Spline::pieces(
        std::slice::from_ref(splines),
        identity,
        vec![input],
    )));
    let row = |line: usize| {
        bases
            .clone()
            .zip(values[line..].iter().step_by(rest))
            .map(|(basis, &value)| [basis, value])
            .collect()
    };
    builder.push(Layer::Gate { rows: (0..rest).map(row).collect() }).collect()
}
