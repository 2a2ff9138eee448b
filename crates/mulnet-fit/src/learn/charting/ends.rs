//! How fine the function's features are at the ends of a range and at 0, and the warp that suits them.
//!
//! The scale of a place is the width of the widest stretch beside it on which the function is simple.
//! Where that is a tiny share of the range, halving would take many cells, and a logarithm takes one.

use mulnet_runtime::{
    accuracy::tolerance::Measure,
    base::float::largest,
    geometry::{input::Input, region::Span},
};

use super::lines::{Lines, Section};
use crate::{chart::Warp, problem::Budgeted, source::Source};

/// The halvings from the whole range to a scale that is worth a logarithm: with one input, with more,
/// and with more at an end that is a tiny number. With one, pieces are cheap and a logarithm is not.
const HALVINGS: [f64; 3] = [9.0, 8.0, 4.0];
/// The same for the other measures, which are blind to small values. They get logarithms only of inputs
/// that run through so many halvings: with one input, with a few, and with one polynomial, whose learner
/// finds a logarithm of fewer decades itself.
const HALVINGS_OF_DECADES: [f64; 3] = [12.0, 6.0, 16.0];
/// A scale is found to within this many halvings.
const CLOSE_ENOUGH: f64 = 2.0;
/// A stretch of fewer values of the input than this is as simple as one gets.
const FEWEST_VALUES: f64 = 8.0;
/// A simple stretch is about this many times as wide as its distance from the singularity.
const WIDTH_OVER_DISTANCE: f64 = 4.0;
/// An origin may be this many times nearer or further than that, if it is then a rounder number.
const LEEWAY: f64 = 12.0;
/// The share of its range by which a function has changed at its first feature, and at its main one.
const CHANGES: [f64; 2] = [0.01, 0.5];
/// The distances, in units of the finite end, at which a function must have stopped oscillating.
const FAR: [f64; 2] = [1e7, 1e25];
/// It is looked at over this share of the distance, at so many points. Three turns there make tens of
/// thousands on the way.
const FAR_SHARE: f64 = 1e-4;
const FAR_POINTS: usize = 13;
const TURNS: usize = 3;
/// A logarithm grows twelvefold from there to the largest double. More growth than this is a power's.
const GROWTH: f64 = 1e3;

/// The finite ends of the range, each with the side on which the range lies.
fn finite_ends(lines: &Lines) -> impl Iterator<Item = (f64, f64)> {
    let (low, high) = lines.axis.input.bounds();
    [(low, 1.0), (high, -1.0)].into_iter().filter(|end| end.0.is_finite())
}

/// Fails if the function keeps oscillating towards an infinite end, or if it grows so that a scaled
/// tolerance would allow anything.
pub(super) fn refuse_without_limit(lines: &Lines, source: &mut Source) -> Budgeted<()> {
    let (low, high) = lines.axis.input.bounds();
    let from = finite_ends(lines).next().map_or(0.0, |end| end.0);
    let name = source.chart().domain.names()[lines.index].clone();
    for side in [low, high].into_iter().filter(|end| end.is_infinite()).map(f64::signum) {
        let end = if side > 0.0 {
            format!("as {name} goes to inf")
        } else {
            format!("as {name} goes to -inf")
        };
        let mut sections_at = |places: Vec<f64>| -> Budgeted<Vec<Section>> {
            let values = source.sample_given(&lines.points(&places))?;
            Ok(lines.sections(places, None, &values))
        };
        let ladders = sections_at(lines.ladder(from, side))?;
        let mut stretches = Vec::new();
        for far in FAR {
            // Square roots fall into step with no period.
            let place = |index: usize| {
                from + side
                    * far
                    * from.abs().max(1.0)
                    * (1.0 + FAR_SHARE * (index as f64 / FAR_POINTS as f64).sqrt())
            };
            stretches.extend(sections_at(
                (0..FAR_POINTS).map(|index| lines.axis.nearest(place(index))).collect(),
            )?);
        }
        let refusal = |source: &Source, fault: &str, advice: &str, place: f64| {
            let point = &lines.points(&[place])[..lines.inputs()];
            source.singular_at(&format!("{fault} {end}, as seen"), point, advice).into()
        };
        for section in &stretches {
            let negligible = source
                .allowed(section.output, largest(section.values.iter().copied()))
                .max(section.negligible(source));
            let steps = section.values.windows(2).map(|pair| pair[1] - pair[0]);
            let steps: Vec<f64> = steps.filter(|step| step.abs() > negligible).collect();
            if steps.windows(2).filter(|pair| (pair[0] < 0.0) != (pair[1] < 0.0)).count() >= TURNS {
                return Err(refusal(
                    source,
                    "keeps oscillating, and has no limit that can be fitted",
                    "end the range at a finite number",
                    section.places[0],
                ));
            }
        }
        for Section { places, values, .. } in
            ladders.iter().filter(|_| source.tolerance.measure == Measure::Scaled)
        {
            let near = places
                .iter()
                .zip(values)
                .filter(|(x, _)| (*x - from).abs() <= FAR[1] * from.abs().max(1.0));
            if values[values.len() - 1].abs() > GROWTH * largest(near.map(|pair| *pair.1)) {
                return Err(refusal(
                    source,
                    "grows without a limit",
                    "use the measure `relative`, or end the range at a finite number",
                    places[places.len() - 1],
                ));
            }
        }
    }
    Ok(())
}

/// The logarithm of the input itself.
pub(super) fn plain_log(lines: &Lines) -> Warp {
    Warp::Log { origin: 0.0, side: lines.axis.given.low.signum() }
}

/// For one polynomial on an infinite range.
pub(super) fn rational_warp(lines: &Lines, source: &mut Source) -> Budgeted<Warp> {
    Ok(match finite_ends(lines).next() {
        Some((end, side)) => {
            let scale =
                first_change(lines, end, side, CHANGES[1], source)?.unwrap_or(end.abs().max(1.0));
            Warp::Reciprocal { origin: origin(lines, end, side, scale) }
        }
        None => {
            let [below, above] = [
                first_change(lines, 0.0, -1.0, CHANGES[1], source)?,
                first_change(lines, 0.0, 1.0, CHANGES[1], source)?,
            ];
            Warp::Stereographic {
                scale: below.into_iter().chain(above).reduce(f64::max).unwrap_or(1.0),
            }
        }
    })
}

/// The least power of ten from `from` at which some output has changed by `share` of its range.
fn first_change(
    lines: &Lines,
    from: f64,
    side: f64,
    share: f64,
    source: &mut Source,
) -> Budgeted<Option<f64>> {
    let sections = lines.at(lines.ladder(from, side), None, source)?;
    let distances = sections.iter().filter_map(|section| {
        let log = source.chart().log(section.output);
        let Section { places, values, .. } = section.through(source.chart());
        let range = largest(values.iter().map(|value| value - values[0]));
        let notable = share * if log.is_some() { range.min(1.0) } else { range };
        let first = values.iter().position(|value| (value - values[0]).abs() > notable)?;
        Some((places[first] - from).abs())
    });
    Ok(distances.reduce(f64::min))
}

/// It is `None` if no place has a scale that is worth it. Ends that `are_suspect` are searched under
/// any measure.
pub(super) fn logarithmic_warp(
    lines: &Lines,
    are_suspect: bool,
    source: &mut Source,
) -> Budgeted<Warp> {
    let (given, input) = (lines.axis.given, &lines.axis.input);
    let (is_hinted, is_relative) =
        (matches!(input, Input::Log(..)), source.tolerance.measure == Measure::Relative);
    let (halvings, several) =
        (lines.axis.decades() / 2f64.log10(), usize::from(lines.inputs() > 1));
    let of_decades = HALVINGS_OF_DECADES[if lines.is_grid { several } else { 2 }];
    let unwarped = if is_hinted { plain_log(lines) } else { Warp::None };
    if !input.is_infinite() {
        let is_candidate =
            (is_relative || are_suspect || halvings >= of_decades) && input.labels().is_empty();
        if !is_candidate || lines.overview(source)?.iter().all(|section| section.is_simple(source))
        {
            return Ok(unwarped);
        }
    }
    let mut origins = [None; 2];
    for (end, side) in finite_ends(lines) {
        let is_tiny = end != 0.0 && end.signum() == side;
        let threshold = match is_relative {
            true => HALVINGS[several * (1 + usize::from(is_tiny))],
            false if is_tiny && halvings >= of_decades => of_decades - CLOSE_ENOUGH,
            false => HALVINGS_OF_DECADES[0],
        };
        let found = match () {
            () if is_tiny && is_hinted => Some(0.0),
            () if !(is_tiny || is_relative || are_suspect || input.is_infinite()) => None,
            () => scale(lines, end, side, threshold, source)?
                .map(|scale| origin(lines, end, side, scale / WIDTH_OVER_DISTANCE)),
        };
        origins[usize::from(side < 0.0)] = found;
    }
    // Seen from an end, 0 is an ordinary point, and features there would be as narrow as without a warp.
    if lines.is_grid
        && given.low < 0.0
        && given.high > 0.0
        && !input.is_whole()
        && (origins == [None; 2] || input.is_infinite())
    {
        let threshold = HALVINGS[several];
        let scales = [
            scale(lines, 0.0, -1.0, threshold, source)?,
            scale(lines, 0.0, 1.0, threshold, source)?,
        ];
        let finest = scales.into_iter().flatten().reduce(f64::min);
        let is_far = |scale: &f64| finite_ends(lines).all(|end| end.0.abs() > LEEWAY * scale);
        if let Some(scale) = finest.filter(|scale| is_far(scale) || !input.is_infinite()) {
            return Ok(Warp::Signed {
                scale: (scale / WIDTH_OVER_DISTANCE).log2().round().exp2().max(f64::MIN_POSITIVE),
            });
        }
    }
    Ok(match origins {
        [Some(low), Some(high)] => Warp::Logit { low, high },
        [Some(origin), None] => Warp::Log { origin, side: 1.0 },
        [None, Some(origin)] => Warp::Log { origin, side: -1.0 },
        [None, None] => unwarped,
    })
}

/// That of `from` on one `side`. On a finite range it is `None` unless it is more than `threshold`
/// halvings below the whole.
fn scale(
    lines: &Lines,
    from: f64,
    side: f64,
    threshold: f64,
    source: &mut Source,
) -> Budgeted<Option<f64>> {
    let (given, is_infinite) = (lines.axis.given, lines.axis.input.is_infinite());
    let stretch = |from: f64, width: f64| {
        let other = lines.axis.nearest(from + side * width);
        Span { low: from.min(other), high: from.max(other) }
    };
    let widest = match is_infinite {
        true => {
            let first =
                first_change(lines, from, side, CHANGES[0], source)?.unwrap_or(f64::INFINITY);
            WIDTH_OVER_DISTANCE * from.abs().max(1.0).min(LEEWAY * first)
        }
        false => given.width() / threshold.exp2(),
    };
    if lines.is_simple(stretch(from, widest), source)? {
        return Ok(is_infinite.then_some(widest));
    }
    // Waves and noise are as bad anywhere else, and no warp helps against them.
    let elsewhere = lines.axis.nearest(given.point(0.3 * side));
    if !is_infinite && !lines.is_simple(stretch(elsewhere, widest), source)? {
        return Ok(None);
    }
    // In halvings, since the ratio of two widths may overflow.
    let (mut failing, finest) = (widest.log2(), (FEWEST_VALUES * lines.axis.spacing(from)).log2());
    let (mut passing, mut step) = (None, 2.0 * CLOSE_ENOUGH);
    loop {
        let tried = match passing {
            None if failing - step <= finest => {
                passing = Some(finest);
                continue;
            }
            None => failing - step,
            Some(passing) if failing - passing <= CLOSE_ENOUGH => return Ok(Some(passing.exp2())),
            Some(passing) => passing.midpoint(failing),
        };
        match lines.is_simple(stretch(from, tried.exp2()), source)? {
            true => passing = Some(tried),
            false => (failing, step) = (tried, 3.0 * step),
        }
    }
}

/// The roundest number that lies about `distance` beyond `end`. Singularities tend to lie at such, and
/// the distance from 0 needs no subtraction.
fn origin(lines: &Lines, end: f64, side: f64, distance: f64) -> f64 {
    let [near, far] = [distance / LEEWAY, distance * LEEWAY]
        .map(|distance| side * end - distance.max(lines.axis.spacing(end)));
    if far <= 0.0 && near >= 0.0 {
        return 0.0;
    }
    if near < 0.0 && side * end >= 0.0 {
        // Just below 0, the rounder number is the further one, and that would lose the digits of the input.
        return -side * (distance.max(lines.axis.spacing(end))).log2().round().exp2();
    }
    let steps =
        std::iter::successors(Some(far.abs().max(near.abs()).log2().ceil().exp2()), |step| {
            Some(step / 2.0)
        });
    let rounded = steps.take_while(|&step| step > 0.0).map(|step| (near / step).floor() * step);
    side * rounded.into_iter().find(|&x| x >= far).unwrap_or(near)
}
