//! One hidden layer for one input, directly: steps make a staircase, and ReLUs a broken line.

use std::{cmp::Ordering, collections::BinaryHeap};

use mulnet_fit::verify::TestSet;
use mulnet_runtime::{
    base::{
        error::{Error, ErrorKind, Result},
        float::rms,
    },
    geometry::region::Span,
    model::{Model, report::counted},
    network::Activation,
};

use super::{
    Units,
    job::{BuildJob, DraftNet, Subject},
    polynomial::usable,
    ridge::{Ridge, RidgeSum},
    size::roughly,
};

/// Every unit is evaluated at a point of every piece, so checking takes time as the square of this.
const MAX_UNITS: usize = 100_000;
/// A piece is looked at in this many even steps, and at the points of a fine grid that it holds.
const STEPS: usize = 8;
const GRID: usize = 30_000;
/// A piece of this share of the interval is not split, or its slope would drown all in rounding.
const NARROWEST: f64 = 1e-13;
/// The count of units is only predicted, so a search gives up early at this multiple of the limit.
const HOPELESS: f64 = 4.0;
/// A knot stays within this part of [-1, 1], so that both of its pieces shrink.
const KNOT_REACH: f64 = 0.75;
/// A piece that cannot be split holds a jump if it still costs this much.
const JUMP_COST: f64 = 0.01;

struct Piece {
    span: Span,
    /// The network's values at its ends.
    ends: [f64; 2],
    /// Its largest error, or its part of the mean square error, over the error allowed.
    cost: f64,
    worst: f64,
}

impl Ord for Piece {
    fn cmp(&self, other: &Self) -> Ordering {
        self.cost.total_cmp(&other.cost).then(self.span.width().total_cmp(&other.span.width()))
    }
}

impl PartialOrd for Piece {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Piece {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Piece {}

struct Splitter {
    whole: Span,
    grid: Vec<(f64, f64)>,
    is_flat: bool,
    is_mean: bool,
    /// The error that costs 1.
    unit: f64,
}

pub(super) fn build(job: &mut BuildJob, mut subject: Subject) -> Result<Model> {
    if let Some(terms) = job.terms.filter(|&terms| terms > MAX_UNITS) {
        return Err(too_many(terms as f64));
    }
    let (domain, whole) = (subject.domain.clone(), subject.domain.spans()[0]);
    let points = evenly(whole, GRID);
    let grid: Vec<_> = points.iter().copied().zip(subject.test_set.values(&points)?).collect();
    let (is_flat, is_mean) = (job.units == Units::Step, job.measure.is_mean());
    let mut splitter = Splitter { whole, grid, is_flat, is_mean, unit: 0.0 };
    job.finish(subject, |job, test_set, share| {
        let unit = if job.terms.is_some() { test_set.peak() } else { share * usable(test_set) };
        splitter.unit = unit.max(f64::MIN_POSITIVE);
        let pieces = splitter.split(job, test_set, |x| {
            let place = domain.describe(&[x]);
            let message = format!(
                "the function is not continuous near {place}, or too steep there for this tolerance"
            );
            Error::new(ErrorKind::Singular, message).at(&[x])
        })?;
        test_set.probe(&pieces.iter().map(|piece| piece.worst).collect::<Vec<_>>())?;
        let sum = splitter.units(&pieces);
        let network =
            sum.one_layer(&[whole], if is_flat { Activation::Step } else { Activation::Relu });
        let shape = if is_flat { "a staircase" } else { "a broken line" };
        let terms = counted(sum.ridges.len(), "term");
        let limit = job.terms.map(|_| format!("it was held to {terms}"));
        let reason = format!("{terms}, {} units, as {shape}", job.units);
        Ok(DraftNet { limit, ..DraftNet::new(network, reason, sum.rounding()) })
    })
}

fn too_many(units: f64) -> Error {
    Error::argument(format!(
        "this would take about {}, and the limit is {}; ask for less, or use smooth units",
        roughly(units, "neuron"),
        counted(MAX_UNITS, "neuron")
    ))
}

fn evenly(span: Span, steps: usize) -> Vec<f64> {
    (0..=steps).map(|k| span.point(2.0 * k as f64 / steps as f64 - 1.0)).collect()
}

impl Splitter {
    /// Splits the costliest piece until there are enough. Returns them from left to right.
    fn split(
        &self,
        job: &mut BuildJob,
        test_set: &mut TestSet,
        jump: impl Fn(f64) -> Error,
    ) -> Result<Vec<Piece>> {
        let mut pieces = BinaryHeap::from([self.piece(self.whole, test_set)?]);
        // A staircase has a step between pieces, and a broken line a ReLU at the start of each.
        let wanted = job.terms.map(|terms| terms + usize::from(self.is_flat));
        let (mut total, mut settled) = (f64::INFINITY, Vec::new());
        while let Some(piece) = pieces.peek() {
            let count = pieces.len() + settled.len();
            job.stage("splitting", count as f64 / MAX_UNITS as f64)?;
            // A running total loses its digits as the large costs leave it.
            if count < 256 || count.is_multiple_of(256) {
                total = pieces.iter().chain(&settled).map(|piece| piece.cost).sum();
            }
            let excess = if self.is_mean { total.max(piece.cost).sqrt() } else { piece.cost };
            if wanted.map_or(excess <= 1.0, |wanted| count >= wanted) {
                break;
            }
            // From here on the error falls as the count, or as its square.
            let needed = count as f64 * if self.is_flat { excess } else { excess.sqrt() };
            if wanted.is_none()
                && (count > MAX_UNITS || (count >= 8192 && needed > HOPELESS * MAX_UNITS as f64))
            {
                return Err(too_many(needed));
            }
            let piece = pieces.pop().expect("it was just seen");
            let Span { low, high } = piece.span;
            // A broken line meets a kink exactly if it has a knot there.
            let aim = if self.is_flat { 0.0 } else { piece.span.frame().apply(piece.worst) };
            let knot = piece.span.point(aim.clamp(-KNOT_REACH, KNOT_REACH));
            if piece.span.width() < NARROWEST * self.whole.width() || knot <= low || knot >= high {
                if wanted.is_none() && piece.cost > JUMP_COST {
                    return Err(jump(piece.worst));
                }
                settled.push(piece);
                continue;
            }
            total -= piece.cost;
            for span in [Span { low, high: knot }, Span { low: knot, high }] {
                let part = self.piece(span, test_set)?;
                total += part.cost;
                pieces.push(part);
            }
        }
        settled.extend(pieces);
        settled.sort_by(|a, b| a.span.low.total_cmp(&b.span.low));
        Ok(settled)
    }

    fn piece(&self, span: Span, test_set: &mut TestSet) -> Result<Piece> {
        let points = evenly(span, STEPS);
        let values = test_set.values(&points)?;
        let first = self.grid.partition_point(|sample| sample.0 <= span.low);
        let inside = self.grid[first..].iter().copied().take_while(|sample| sample.0 < span.high);
        let samples: Vec<(f64, f64)> =
            points.into_iter().zip(values.iter().copied()).chain(inside).collect();
        let heights = || samples.iter().map(|sample| sample.1);
        let ends = match (self.is_flat, self.is_mean) {
            (false, _) => [values[0], values[STEPS]],
            (true, true) => [heights().map(|value| value / samples.len() as f64).sum(); 2],
            (true, false) => {
                [heights().fold(f64::MAX, f64::min).midpoint(heights().fold(f64::MIN, f64::max)); 2]
            }
        };
        let error = |&(x, value): &(f64, f64)| {
            (ends[0] + (ends[1] - ends[0]) * ((x - span.low) / span.width()) - value).abs()
                / self.unit
        };
        let worst =
            samples.iter().max_by(|a, b| error(a).total_cmp(&error(b))).expect("there are some");
        let cost = match self.is_mean {
            true => rms(samples.iter().map(error)).powi(2) * (span.width() / self.whole.width()),
            false => error(worst),
        };
        Ok(Piece { span, ends, cost, worst: worst.0 })
    }

    fn units(&self, pieces: &[Piece]) -> RidgeSum {
        let frame = self.whole.frame();
        let slope = |piece: &Piece| {
            (piece.ends[1] - piece.ends[0])
                / (frame.apply(piece.span.high) - frame.apply(piece.span.low))
        };
        let level = |piece: &Piece| if self.is_flat { piece.ends[0] } else { slope(piece) };
        let unit = |piece: &Piece, weight| Ridge {
            slopes: vec![1.0],
            shift: -frame.apply(piece.span.low),
            weight,
        };
        let start = (!self.is_flat).then(|| unit(&pieces[0], level(&pieces[0])));
        let changes =
            pieces.windows(2).map(|pair| unit(&pair[1], level(&pair[1]) - level(&pair[0])));
        RidgeSum { ridges: start.into_iter().chain(changes).collect(), constant: pieces[0].ends[0] }
    }
}
