//! The largest |f|, which the measure `scaled` divides by. A proof needs it from below, and calling
//! a model wrong needs it from above.

use mulnet_runtime::{
    base::{error::Result, progress::Watch, samples::column},
    geometry::region::{Span, grid_points},
};

use super::{
    claim::{Claim, only},
    taylor::with_work,
};

/// For each output, a value that |f| surely reaches. Doubles only suggest where to look.
pub(super) fn reached(claim: &Claim, threads: usize, watch: &mut Watch) -> Result<Vec<f64>> {
    /// The points along each axis of the first grid, and of those that close in on its best point.
    const FIRST: [usize; 3] = [2049, 65, 21];
    const LATER: usize = 7;
    const ROUNDS: usize = 8;
    let (inputs, outputs) = (claim.bounds.len(), claim.formula.outputs());
    let sample = |region: &[Span], count: usize| {
        let line = |span: &Span| -> Vec<f64> {
            (0..count).map(|k| span.point(2.0 * k as f64 / (count - 1) as f64 - 1.0)).collect()
        };
        let points = grid_points(&region.iter().map(line).collect::<Vec<_>>());
        (claim.formula.evaluate(&points, threads), points, count, region.to_vec())
    };
    let first = sample(claim.bounds, FIRST[inputs - 1]);
    let of_output = |output: usize| {
        let (mut grid, mut peak) = (first.clone(), 0.0);
        for _ in 0..ROUNDS {
            watch.tick()?;
            let (values, points, count, region) = grid;
            let found = column(&values, output, outputs).zip(points.chunks(inputs));
            let finite = found.filter(|found| found.0.is_finite());
            let Some((_, best)) = finite.max_by(|a, b| a.0.abs().total_cmp(&b.0.abs())) else {
                break;
            };
            peak = claim.sizes(&only(best)).map_or(0.0, |sizes| sizes[output].low).max(peak);
            let around = |(span, &x): (&Span, &f64)| {
                let step = span.width() / (count - 1) as f64;
                Span { low: span.clamp(x - step), high: span.clamp(x + step) }
            };
            grid = sample(&region.iter().zip(best).map(around).collect::<Vec<_>>(), LATER);
        }
        Ok(peak)
    };
    (0..outputs).map(of_output).collect()
}

/// Whether a short search proves that |f| of `output` stays below `limit`.
pub(super) fn stays_below(
    claim: &Claim,
    output: usize,
    limit: f64,
    watch: &mut Watch,
) -> Result<bool> {
    const MOST_WORK: u64 = 2_000_000_000;
    let (mut open, mut spent) = (vec![claim.bounds.to_vec()], 0);
    while let Some(region) = open.pop() {
        watch.tick()?;
        let (sizes, work) = with_work(|| claim.sizes(&region));
        spent += work + 1000;
        let size = sizes.map(|sizes| sizes[output]);
        if size.is_some_and(|size| size.high < limit) {
            continue;
        }
        let share = |axis: &usize| region[*axis].width() / claim.bounds[*axis].width();
        let axis = (0..region.len()).max_by(|a, b| share(a).total_cmp(&share(b))).unwrap_or(0);
        let span = region[axis];
        if span.width() == 0.0 || spent > MOST_WORK || size.is_some_and(|size| size.low >= limit) {
            return Ok(false);
        }
        open.extend(span.split(span.middle(claim.bounds[axis])).map(|half| {
            let mut part = region.clone();
            part[axis] = half;
            part
        }));
    }
    Ok(true)
}
