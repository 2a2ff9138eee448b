//! Checking the derivatives of a callable's model by differences of the function.
//!
//! A difference is exactly the mean of a derivative over its step. It is compared with the same mean of the
//! model's, so the step's length adds no error, and neither do the jumps between pieces.

use mulnet_runtime::{
    base::{float::largest, random::Random},
    eval::Evaluator,
    network::Regions,
};

use super::derivatives::{Gauge, Worst};
use crate::{problem::Budgeted, source::Source};

/// As a share of a range, or of the distance from zero in a range that spans decades.
const STEP: f64 = 1e-3;
/// Gauss's rule of four points on [0, 1].
const NODES: [f64; 4] = [
    0.069_431_844_202_973_71,
    0.330_009_478_207_571_87,
    0.669_990_521_792_428_1,
    0.930_568_155_797_026_3,
];
const WEIGHTS: [f64; 4] = [
    0.173_927_422_568_726_93,
    0.326_072_577_431_273_07,
    0.326_072_577_431_273_07,
    0.173_927_422_568_726_93,
];
/// A function is taken to be off by the first share of its largest value. If the checks of its values leave
/// room for that, it may be by up to the second, as an iterative solver is.
const ROUNDING: [f64; 2] = [16.0 * f64::EPSILON, 1e-11];
/// Over a step in which a derivative changes by this share of its size, the rule does not hold.
const ABRUPT: f64 = 0.02;

/// Up to `count` differences from `starts`, with `units` for each entry and for each output its peak and the
/// largest error of its values.
pub(crate) fn differences(
    gauge: &Gauge,
    (regions, derivatives): (&Regions, &Evaluator),
    (starts, count): (&[f64], usize),
    (units, peaks): (&[f64], &[[f64; 2]]),
    source: &mut Source,
) -> Budgeted<Vec<Worst>> {
    let (domain, outputs, width) = (gauge.domain, peaks.len(), units.len());
    let inputs = domain.dimension();
    let real: Vec<usize> = (0..inputs).filter(|&axis| !domain.inputs()[axis].is_whole()).collect();
    let mut worst = vec![Worst { point: starts[..inputs].into(), ..Worst::default() }; outputs];
    let (numbers, random) = (Evaluator::on(regions.numbered(), domain), &mut Random::new(0, 0));
    // Each has its entry, its points with their factors, and the points of its mean with their weights.
    let mut stencils = Vec::new();
    for index in 0..count * usize::from(!real.is_empty()) {
        let start = &starts[random.below(starts.len() / inputs) * inputs..][..inputs];
        let axes = [real[index % real.len()], real[random.below(real.len())]];
        let steps = axes.map(|axis| {
            let (span, x) = (domain.spans()[axis], start[axis]);
            let length = STEP
                * if span.low * span.high > 0.0 { span.width().min(x.abs()) } else { span.width() };
            (x + if x + 2.0 * length <= span.high { length } else { -length }) - x
        });
        let at = |shares: [f64; 2]| {
            let mut point = start.to_vec();
            (0..gauge.order).for_each(|side| point[axes[side]] += shares[side] * steps[side]);
            point
        };
        let area: f64 = steps[..gauge.order].iter().product();
        let corner = |bits: usize| {
            (
                at([bits & 1, bits >> 1].map(|bit| bit as f64)),
                if (bits.count_ones() as usize + gauge.order).is_multiple_of(2) {
                    area.recip()
                } else {
                    -area.recip()
                },
            )
        };
        let node = |index: usize| {
            (
                at([NODES[index % 4], NODES[index / 4]]),
                WEIGHTS[index % 4] * if gauge.order == 2 { WEIGHTS[index / 4] } else { 1.0 },
            )
        };
        let (corners, nodes): (Vec<_>, Vec<_>) = (
            (0..2 * gauge.order).map(corner).collect(),
            (0..4 * gauge.order * gauge.order).map(node).collect(),
        );
        let own = numbers.values(&Vec::from_iter(corners.iter().flat_map(|own| own.0.clone())), 1);
        if own.iter().all(|&region| region == own[0]) {
            stencils.push((
                axes[..gauge.order].iter().fold(0, |entry, axis| entry * inputs + axis),
                corners,
                nodes,
            ));
        }
    }
    let points: Vec<f64> =
        stencils.iter().flat_map(|own| &own.1).flat_map(|corner| corner.0.clone()).collect();
    let values = source.attempt(&points, true)?;
    for ((entry, corners, nodes), values) in
        stencils.iter().zip(values.chunks(2 * gauge.order * outputs))
    {
        let found =
            derivatives.values(&Vec::from_iter(nodes.iter().flat_map(|node| node.0.clone())), 1);
        for (output, worst) in worst.iter_mut().enumerate() {
            let entry = output * gauge.per_output() + entry;
            let difference: f64 = corners
                .iter()
                .zip(values.chunks(outputs))
                .map(|(corner, values)| corner.1 * values[output])
                .sum();
            let own = || found.iter().skip(entry).step_by(width);
            let mean: f64 = own().zip(nodes).map(|(derivative, node)| derivative * node.1).sum();
            let [peak, seen] = peaks[output];
            let rounding = seen.max(ROUNDING[0] * peak).min(ROUNDING[1] * peak)
                * corners[0].1.abs()
                * corners.len() as f64;
            let error = ((difference - mean).abs() - rounding) / units[entry];
            if error > worst.error
                && largest(own().map(|derivative| derivative - mean)) < ABRUPT * units[entry]
            {
                *worst = Worst { error, entry, point: corners[0].0.clone() };
            }
        }
    }
    Ok(worst)
}
