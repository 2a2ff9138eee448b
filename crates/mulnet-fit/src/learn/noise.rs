//! Measuring the noise of a function.
//!
//! Over a short run of evenly spaced points, the high differences of a smooth function vanish, and
//! those of noise do not (Moré and Wild, "Estimating computational noise", 2011).

use mulnet_runtime::{
    base::{
        float::{largest, rms, ulp},
        random::Random,
        samples::column,
    },
    geometry::region::Span,
};

use crate::{problem::Budgeted, source::Source};

const RUN: usize = 14;
/// The median of three runs ignores one that happens to cross a kink or a jump.
const RUNS: usize = 3;
/// The spacing as a share of the region: some 50 times finer than the finest grid.
const SPACING: f64 = 2e-4;
/// For a function that is printed to so few digits that it is flat over the first runs.
const WIDE_SPACING: f64 = 7e-3;
/// Each run has this share of the region to itself, or two might cross one jump.
const SLOT: f64 = 0.32;
/// Where in its slot it starts, so that it ends there too even at the wide spacing.
const START: [f64; 2] = [0.1, 0.6];
/// Spacings vary by these factors, so that none falls into step with the digits of a result.
const JITTER: [f64; 2] = [0.7, 1.4];
/// The factor by which a formula's rounding may exceed the estimate of it.
const ROUNDING_DOUBT: f64 = 4.0;
/// Differences that shrink by less than this over two orders are those of noise.
const LEVELLED: f64 = 4.0;

/// The standard deviation of the noise in each output within `region`, or 0 where there is none.
pub(super) fn measure(source: &mut Source, region: &[Span]) -> Budgeted<Vec<f64>> {
    let (noise, is_flat) = measure_at(source, region, SPACING)?;
    if !is_flat.contains(&true) {
        return Ok(noise);
    }
    let (wide, _) = measure_at(source, region, WIDE_SPACING)?;
    Ok((0..noise.len())
        .map(|output| if is_flat[output] { wide[output] } else { noise[output] })
        .collect())
}

/// The noise of each output, and whether most runs saw no change in it at all.
fn measure_at(
    source: &mut Source,
    region: &[Span],
    spacing: f64,
) -> Budgeted<(Vec<f64>, Vec<bool>)> {
    let mut random = Random::new(0, 0);
    let mut points = Vec::new();
    for run in 0..RUNS {
        let lines: Vec<[f64; 2]> = (region.iter().zip(&source.chart().axes))
            .map(|(span, axis)| {
                // The steps between the values of a coarse axis would pass for noise.
                if axis.is_coarse_in(*span) {
                    return [axis.snap_within(span.point(0.0), *span).unwrap_or(span.low), 0.0];
                }
                // Whole multiples of the coarsest gap between doubles are evenly spaced exactly.
                let gap = ulp(span.low).max(ulp(span.high));
                let start = span.low
                    + span.width() * SLOT * (run as f64 + random.between(START[0], START[1]));
                let step = span.width() * spacing * random.between(JITTER[0], JITTER[1]);
                [start, step].map(|length| (length / gap).round() * gap)
            })
            .collect();
        for index in 0..RUN {
            points.extend(
                region
                    .iter()
                    .zip(&lines)
                    .map(|(span, [start, step])| span.clamp(start + index as f64 * step)),
            );
        }
    }
    let values = source.sample(&points)?;
    // The formula knows its rounding only as it is given.
    let formula =
        source.formula().filter(|_| !source.chart().has_layers() && source.region.is_plain());
    let rounding = formula.map(|formula| formula.rounding(&points, &values, 1));
    let outputs = source.outputs();
    let of_output = |output: usize| {
        let values: Vec<f64> = column(&values, output, outputs).collect();
        let mut levels: Vec<f64> = values.chunks(RUN).map(level).collect();
        levels.sort_by(f64::total_cmp);
        let flat_runs =
            values.chunks(RUN).filter(|run| run.iter().all(|&value| value == run[0])).count();
        // A formula has no noise but rounding. Anything beyond that is fast oscillation.
        let possible = rounding
            .as_ref()
            .map_or(f64::INFINITY, |all| ROUNDING_DOUBT * largest(column(all, output, outputs)));
        (if levels[RUNS / 2] <= possible { levels[RUNS / 2] } else { 0.0 }, 2 * flat_runs > RUNS)
    };
    Ok((0..outputs).map(of_output).unzip())
}

/// The noise in one run, or 0 if its differences are still shrinking.
fn level(run: &[f64]) -> f64 {
    let of_order = |order: usize, variance: f64| {
        let mut differences = run.to_vec();
        for _ in 0..order {
            differences = differences.windows(2).map(|pair| pair[1] - pair[0]).collect();
        }
        rms(differences.into_iter()) / variance.sqrt()
    };
    // The k-th difference of white noise has (2k choose k) times its variance.
    let (third, fifth) = (of_order(3, 20.0), of_order(5, 252.0));
    let sixth = of_order(6, 924.0);
    if LEVELLED * fifth > third {
        third
    } else if 2.0 * sixth > fifth {
        fifth
    } else {
        0.0
    }
}
