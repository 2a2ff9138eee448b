//! One network from the members of every target, cut off wherever it would blow up.

use mulnet_linalg::Mat;
use mulnet_runtime::{
    base::{random::Random, samples::column},
    eval::Evaluator,
    geometry::region::{Frame, Span},
    network::{Activation, Builder, Layer, Network, Row, Value},
};

use super::{
    changes::{Changes, OVERSHOOT, may_bend},
    rows::Rows,
    validation::Member,
};
use crate::{
    chart::change::{InputChange, OutputChange},
    numerics::statistics::range,
    verify::probes,
};

/// A member is cut off if a search finds it this many widths outside the range of the values. That
/// is short of the cut itself, since the search may miss the worst point.
const SUSPICIOUS: f64 = 0.75 * OVERSHOOT;
const PROBES: usize = 8192;
/// The most extreme probes each climb on, by this many rounds of random moves.
const CLIMBERS: usize = 8;
const CLIMBS: usize = 12;
const MOVES: usize = 64;

/// The members of one target, and the error that laying them out may add, in its scaled units.
pub(super) struct Blend<'a> {
    pub members: &'a [Member],
    pub slack: f64,
}

/// Starts a network with each input's plain and logarithmic change, where one of `all` uses it.
fn changed_inputs<'a>(
    rows: &Rows,
    all: impl Iterator<Item = &'a Changes> + Clone,
) -> (Builder, Vec<[Value; 2]>) {
    let in_use = |input: usize| {
        let changes = || all.clone().map(|changes| changes.inputs[input]);
        [false, true].map(|is_log| changes().find(|change| change.is_log == is_log))
    };
    let in_use: Vec<[Option<InputChange>; 2]> = (0..rows.inputs.len()).map(in_use).collect();
    // A logarithm needs the digits of small values, which only its own frame keeps.
    let frame = |pair: &[Option<InputChange>; 2]| {
        pair[1].or(pair[0]).map_or(Frame::IDENTITY, InputChange::frame)
    };
    let frames: Vec<Frame> = in_use.iter().map(frame).collect();
    let mut given: Vec<Frame> = rows.domain.spans().iter().map(|span| span.frame()).collect();
    for (input, Frame { centre, scale }) in rows.inputs.iter().zip(&frames) {
        given[input.place] = Frame { centre: input.sign * centre, scale: input.sign * scale };
    }
    let mut builder = Builder::new(given);
    let mut changed = Vec::new();
    for ((input, pair), &frame) in rows.inputs.iter().zip(&in_use).zip(&frames) {
        let Span { low, high } = rows.domain.spans()[input.place];
        let whole = range([low, high].into_iter().map(|end| input.sign * end));
        changed.push(pair.map(|change| {
            change.map_or(0, |change| append_input(&mut builder, input.place, frame, whole, change))
        }));
    }
    (builder, changed)
}

fn picked(changed: &[[Value; 2]], changes: &Changes) -> Vec<Value> {
    changed
        .iter()
        .zip(&changes.inputs)
        .map(|(pair, change)| pair[usize::from(change.is_log)])
        .collect()
}

/// The network of the changed inputs alone.
pub(super) fn inputs_network(rows: &Rows, changes: &Changes) -> Network {
    let (builder, changed) = changed_inputs(rows, std::iter::once(changes));
    builder.finish(picked(&changed, changes))
}

/// The network, and for each target whether it had to be cut off.
pub(super) fn network(rows: &Rows, blends: &[Blend]) -> (Network, Vec<bool>) {
    let members = blends.iter().flat_map(|blend| blend.members);
    let (mut builder, changed) = changed_inputs(rows, members.map(|member| &member.changes));
    let (mut outputs, mut cuts) = (Vec::new(), Vec::new());
    for (blend, target) in blends.iter().zip(&rows.targets) {
        let (mut weights, mut is_cut) = (Vec::new(), false);
        for member in blend.members {
            let Member { changes, shape, weight, .. } = member;
            let inputs = picked(&changed, changes);
            let slopes = [changes.range.low, changes.range.high].map(|y| changes.output.slope(y));
            let slack = blend.slack * slopes[0].min(slopes[1]);
            let strays = changes.range.width() > 0.0 && strays(member);
            let append = |builder: &mut Builder, inputs: &[Value]| {
                let mut value = shape.append(builder, inputs, slack);
                // Undoing a change can turn a small miss into a pole, and costs the purity anyway.
                if strays || changes.output != OutputChange::Plain {
                    value = append_clamp(builder, value, changes.limits(OVERSHOOT));
                }
                changes.output.append_inverse(builder, value)
            };
            let bent = member.bent_inputs(rows).into_iter().filter(|_| may_bend(rows));
            let bent: Vec<_> = bent.map(|input| (input, changes.ends(rows, input))).collect();
            is_cut |= strays;
            weights.push((
                append_straight(&mut builder, &inputs, &bent, &append),
                weight * target.unit,
            ));
        }
        outputs.push(builder.push(Layer::Sparse { rows: vec![Row { weights, bias: 0.0 }] }).start);
        cuts.push(is_cut);
    }
    (builder.finish(outputs), cuts)
}

/// The RMS error, in the target's scaled units, that may lie where its `model` is cut off.
///
/// A product of many inputs peaks in a corner that no row has seen, so held-out rows miss that error.
pub(super) fn error_of_cut(rows: &Rows, target: usize, model: &Evaluator) -> f64 {
    /// As many again crowd towards the corners, and a cut that only they reach counts as one of these.
    const UNIFORM: usize = 1 << 16;
    /// The cut, less the rounding of a change of variable and its inverse.
    const AT_THE_CUT: f64 = OVERSHOOT - 1e-6;
    let own = &rows.targets[target];
    let known = range(own.values.iter().copied());
    let values = model.values(&probes(rows.domain.spans(), 2 * UNIFORM), 1);
    let mut are_cut = column(&values, target, rows.targets.len())
        .map(|value| value / own.unit)
        .map(|y| (y - known.clamp(y)).abs() >= AT_THE_CUT * known.width());
    let uniform = are_cut.by_ref().take(UNIFORM).filter(|&is_cut| is_cut).count();
    let count = uniform + usize::from(are_cut.any(|is_cut| is_cut));
    known.width() * (count as f64 / UNIFORM as f64).sqrt()
}

/// What `append` adds, but taken only at the two levels of each `bent` input, and linear between them.
fn append_straight(
    builder: &mut Builder,
    inputs: &[Value],
    bent: &[(usize, [f64; 2])],
    append: &impl Fn(&mut Builder, &[Value]) -> Value,
) -> Value {
    let [(input, [low, high]), rest @ ..] = bent else { return append(builder, inputs) };
    let products = [(low, high), (high, low)].map(|(&level, other)| {
        let mut fixed = inputs.to_vec();
        fixed[*input] = append_affine(builder, inputs[*input], 0.0, level);
        let slope = (level - other).recip();
        let share = append_affine(builder, inputs[*input], slope, -slope * other);
        [share, append_straight(builder, &fixed, rest, append)]
    });
    builder.push(Layer::Gate { rows: vec![products.into()] }).start
}

fn append_affine(builder: &mut Builder, value: Value, factor: f64, bias: f64) -> Value {
    builder.push(Layer::Sparse { rows: vec![Row { weights: vec![(value, factor)], bias }] }).start
}

/// max(value, low) is low + relu(value − low), which stays exact however far below the value lies.
fn append_clamp(builder: &mut Builder, mut value: Value, limits: Span) -> Value {
    for (limit, sign) in [(limits.low, 1.0), (limits.high, -1.0)] {
        if limit.is_finite() {
            let inputs = vec![append_affine(builder, value, sign, -sign * limit)];
            let inside =
                builder.push(Layer::Activation { inputs, function: Activation::Relu }).start;
            value = append_affine(builder, inside, sign, limit);
        }
    }
    value
}

/// The changed input, from the input as `frame` maps it. It stays level outside the change's span.
fn append_input(
    builder: &mut Builder,
    input: usize,
    frame: Frame,
    whole: Span,
    change: InputChange,
) -> Value {
    let Span { low, high } = change.span;
    let ends = [
        if whole.low < low { low } else { f64::NEG_INFINITY },
        if whole.high > high { high } else { f64::INFINITY },
    ];
    let [first, second] = ends.map(|end| frame.apply(end));
    let limits = Span { low: first.min(second), high: first.max(second) };
    let (value, own) = (append_clamp(builder, input as Value, limits), change.frame());
    if change.is_log {
        let log =
            builder.push(Layer::Activation { inputs: vec![value], function: Activation::Log });
        append_affine(builder, log.start, change.log_scale(), 0.0)
    } else if own == frame {
        value
    } else {
        append_affine(builder, value, own.scale / frame.scale, own.apply(frame.centre))
    }
}

/// Whether a search of the box finds the member far outside the range of the values.
fn strays(Member { changes, shape, .. }: &Member) -> bool {
    let (limits, inputs) = (changes.limits(SUSPICIOUS), changes.inputs.len());
    let mut random = Random::new(0, 0x7374_7261);
    // Corners, points of edges and faces, and points inside, in turn.
    let probes = Mat::from_fn(PROBES, inputs, |row, _| match random.between(-1.0, 1.0) {
        inside if random.below(3) < row % 4 => inside,
        side => side.signum(),
    });
    let values = shape.predict(&probes);
    [(limits.low, -1.0), (limits.high, 1.0)].into_iter().any(|(limit, sign)| {
        let mut order: Vec<usize> = (0..PROBES).collect();
        order.sort_by(|&a, &b| (sign * values[b]).total_cmp(&(sign * values[a])));
        let mut best = Mat::from_fn(CLIMBERS, inputs, |row, input| probes[(order[row], input)]);
        let mut heights: Vec<f64> =
            order[..CLIMBERS].iter().map(|&row| sign * values[row]).collect();
        for _ in 0..CLIMBS {
            let moved = Mat::from_fn(CLIMBERS * MOVES, inputs, |row, input| {
                let step = 2.0 * random.between(-1.0, 1.0).powi(3);
                let is_moved = random.below(inputs) < 2;
                (best[(row / MOVES, input)] + if is_moved { step } else { 0.0 }).clamp(-1.0, 1.0)
            });
            for (row, value) in shape.predict(&moved).into_iter().enumerate() {
                if sign * value > heights[row / MOVES] {
                    heights[row / MOVES] = sign * value;
                    (0..inputs).for_each(|input| best[(row / MOVES, input)] = moved[(row, input)]);
                }
            }
        }
        heights.iter().any(|&height| height > sign * limit)
    })
}
