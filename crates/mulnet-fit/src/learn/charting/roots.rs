//! Finding out why a function is 0 or changes its sign, where a relative error is asked for.
//!
//! A root can be divided out if it lies at one value of one input, and the function is computed to a
//! small relative error right up to it.

use mulnet_runtime::base::{
    float::{largest, middle_double},
    random::Random,
    samples::column,
};

use crate::{
    chart::{Axis, Chart, Output, Root},
    problem::Budgeted,
    source::{Source, Stray},
};

/// Each is a product in every evaluation.
const MAX_ROOTS: usize = 64;
const MAX_POWER: f64 = 32.0;
/// A value below this beside a 0 has underflowed. Libraries flush a little above the subnormal numbers.
const TINY: f64 = 1e-290;
/// The distances from a root at which its power is read, in steps of the input.
const STEPS: [f64; 5] = [1.0, 2.0, 3.0, 16.0, 64.0];
/// The same for a root at 0, as powers of two. The first at which the function is not tiny serves.
const NEAR_ZERO: [f64; 6] = [-480.0, -240.0, -120.0, -80.0, -62.0, -52.0];
/// A power that is this near to a fraction with a denominator up to so much is that fraction.
const SAME_POWER: f64 = 1e-9;
const DENOMINATORS: u32 = 1000;
/// Quotients so near a root agree within this share of the tolerance, or else within this.
const AGREEMENT: [f64; 2] = [0.25, 1e-12];
/// A factor that would grow beyond this is damped.
const LARGEST_FACTOR: f64 = 1e6;
/// The other lines on which a root must lie at the same place.
const OTHER_LINES: usize = 3;

/// One output's quotient by the roots that are known, along one input.
struct Line<'a> {
    index: usize,
    axis: &'a Axis,
    through: Vec<f64>,
    output: usize,
}

impl Line<'_> {
    fn at(&self, places: &[f64], source: &mut Source) -> Budgeted<Vec<f64>> {
        let moved = |&x: &f64| {
            [&self.through[..self.index], &[x], &self.through[self.index + 1..]].concat()
        };
        let values =
            source.unchecked_quotients(&places.iter().flat_map(moved).collect::<Vec<_>>())?;
        Ok(column(&values, self.output, source.outputs()).collect())
    }
}

/// Adds the cause of `stray` to what is known of its `output`. Returns whether there is one that a chart
/// can deal with.
pub(super) fn explain(stray: &Stray, output: &mut Output, source: &mut Source) -> Budgeted<bool> {
    let domain = source.chart().domain.clone();
    let plain = Chart::plain(&domain);
    let Some(mut from) = stray.ordinary.clone() else { return Ok(mark_underflow(output)) };
    let sign = source.unchecked_quotients(&from)?[stray.output].signum();
    let is_ordinary =
        |value: f64| sign * value > 0.0 || output.underflows && value.abs() < f64::MIN_POSITIVE;
    for (index, axis) in plain.axes.iter().enumerate() {
        let line = Line { index, axis, through: from.clone(), output: stray.output };
        let (mut good, mut bad) = (from[index], stray.point[index]);
        if is_ordinary(line.at(&[bad], source)?[0]) {
            from[index] = bad;
            continue;
        }
        let is_known =
            |at: f64| output.roots.iter().any(|root| root.axis == index && root.at == at);
        // Most roots are at 0 or at an end, and those need no bisection.
        let mut root = None;
        for at in [0.0, bad].into_iter().filter(|&at| axis.given.contains(at) && !is_known(at)) {
            if root.is_none() && line.at(&[at], source)?[0] == 0.0 {
                root = measure(&line, at, 0.0, source)?;
            }
        }
        if root.is_none() {
            while axis.next(good, bad - good) != bad {
                let middle = if axis.input.is_whole() {
                    good.midpoint(bad).floor()
                } else {
                    middle_double(good.min(bad), good.max(bad))
                };
                *(if is_ordinary(line.at(&[middle], source)?[0]) { &mut good } else { &mut bad }) =
                    middle;
            }
            let [inside, outside] = line.at(&[good, bad], source)?[..] else { break };
            if outside == 0.0 && inside.abs() < TINY {
                return Ok(mark_underflow(output));
            }
            let share = if axis.input.is_whole() { 0.5 } else { inside / (inside - outside) };
            let (at, rest) = if outside == 0.0 { (bad, 0.0) } else { (good, share * (bad - good)) };
            root = if is_known(at) { None } else { measure(&line, at, rest, source)? };
        }
        let Some(mut root) = root.filter(|_| output.roots.len() < MAX_ROOTS) else { break };
        if !holds_elsewhere(&root, &line, &plain, source)? {
            // Its power may vary, as that of x^a does, and still leave no value between 0 and an underflow.
            let beside = line.at(&[axis.next(root.at, root.side)], source)?[0];
            return Ok(root.at == 0.0
                && beside.abs() < f64::MIN_POSITIVE
                && mark_underflow(output));
        }
        root.is_damped |= output.underflows;
        output.roots.push(root);
        return Ok(true);
    }
    Ok(false)
}

/// Returns whether that is news.
fn mark_underflow(output: &mut Output) -> bool {
    output.roots.iter_mut().for_each(|root| root.is_damped = true);
    !std::mem::replace(&mut output.underflows, true)
}

/// The root at `at` + `rest`, if the function follows a power of the distance from it.
fn measure(line: &Line, at: f64, rest: f64, source: &mut Source) -> Budgeted<Option<Root>> {
    let (axis, given) = (line.axis, line.axis.given);
    let side =
        if rest != 0.0 { 0.0 } else { f64::from(at == given.low) - f64::from(at == given.high) };
    let scale = at.abs().max(given.width().min(1.0)).log2().floor().exp2();
    let is_damped = (given.high - at).max(at - given.low) > LARGEST_FACTOR * scale;
    let mut root = Root {
        axis: line.index,
        at,
        rest,
        power: 1.0,
        side,
        gap: axis.spacing(at),
        scale,
        is_damped,
    };
    root.gap *= f64::from(rest == 0.0);
    if axis.input.is_whole() {
        return Ok(Some(root));
    }
    let mut step = axis.spacing(at);
    if at == 0.0 {
        let steps = NEAR_ZERO.map(|exponent| scale * exponent.exp2());
        let values = line.at(&steps.map(|step| if side < 0.0 { -step } else { step }), source)?;
        let Some(first) = values.iter().position(|value| value.abs() > TINY) else {
            return Ok(None);
        };
        (step, root.gap) = (steps[first], steps[first]);
    }
    let sides = [1.0, -1.0].into_iter().filter(|&own| own != -side);
    let places: Vec<f64> = sides
        .flat_map(|side| STEPS.map(|steps| at + side * steps * step))
        .filter(|&x| given.contains(x))
        .collect();
    let values = line.at(&places, source)?;
    let Some(last) = places.len().min(STEPS.len()).checked_sub(1) else { return Ok(None) };
    let power = (values[last] / values[0]).ln()
        / (root.distance(places[last]) / root.distance(places[0])).ln();
    let fractions = (1..=DENOMINATORS)
        .map(|denominator| (power * f64::from(denominator)).round() / f64::from(denominator));
    root.power = match side {
        0.0 => power.round(),
        _ => fractions
            .into_iter()
            .find(|fraction| (fraction - power).abs() < SAME_POWER)
            .unwrap_or(power),
    };
    if !(root.power > 0.0 && root.power <= MAX_POWER) {
        return Ok(None);
    }
    // At 0, a power that drifts as that of x·log x does shows only over many decades.
    let further = at
        + if side < 0.0 { -1.0 } else { 1.0 }
            * step.max(f64::MIN_POSITIVE)
            * if at == 0.0 { STEPS[4] * STEPS[4] } else { 1.0 };
    let (places, values) = (
        [&places[..], &[further]].concat(),
        [values, line.at(&[given.clamp(further)], source)?].concat(),
    );
    let quotients: Vec<f64> =
        places.iter().zip(values).map(|(&x, value)| root.divide(value, x)).collect();
    let spread = largest(quotients.iter().map(|quotient| quotient / quotients[0] - 1.0));
    Ok((spread <= (AGREEMENT[0] * source.tolerance.tol).max(AGREEMENT[1])).then_some(root))
}

/// Whether `root` is one on other lines too, with the same power.
fn holds_elsewhere(root: &Root, line: &Line, plain: &Chart, source: &mut Source) -> Budgeted<bool> {
    let random = &mut Random::new(0, 0);
    for _ in (0..OTHER_LINES).filter(|_| plain.axes.len() > 1) {
        let through = plain.axes.iter().map(|axis| axis.input.point(random.between(-1.0, 1.0)));
        let other = Line { through: through.collect(), ..*line };
        let sides = [
            root.at,
            line.axis.next(
                root.at,
                if root.rest == 0.0 { 1.0 - 2.0 * f64::from(root.side < 0.0) } else { root.rest },
            ),
        ];
        let [here, beside] = other.at(&sides, source)?[..] else { continue };
        let vanishes = if root.rest == 0.0 {
            here == 0.0
        } else {
            here.signum() != beside.signum() || here == 0.0 && beside == 0.0
        };
        // A line on which all has underflowed says nothing of the power.
        let found = measure(&other, root.at, root.rest, source)?;
        if !vanishes
            || found.is_some_and(|found| found.power != root.power)
            || found.is_none() && beside != 0.0
        {
            return Ok(false);
        }
    }
    Ok(true)
}
