//! A tensor-product spline with ordered coefficients, in place of a network.
//!
//! It has no jumps, so its pieces cannot step back at their borders either.

use mulnet_runtime::{
    base::{error::Result, float::largest, progress::Watch, text::excerpt},
    eval::{Evaluator, Layout},
    geometry::{
        domain::Domain,
        partition::Partition,
        region::{Frame, Span, grid_points},
    },
    model::report::{counted, shown},
    network::{Builder, Layer, Pieces, Powers, Value},
};

use super::{
    cost::Cost,
    request::{MAX_COEFFICIENTS, Shaped},
};
use crate::{
    numerics::{bspline::BSplines, tensor::Tensor},
    problem::{Problem, Signs, Stop},
};

/// They are tried in turn, for as long as the cost falls.
const DEGREES: [usize; 5] = [7, 5, 4, 3, 2];
/// Where each interval is tested, between -1 and 1. Odd degrees err most in the middle, and even ones beside it.
const TESTS: [f64; 5] = [-0.85, -0.45, 0.0, 0.45, 0.85];
/// Enough halvings to come within a double of zero.
const ROUNDS: usize = 130;
/// Intervals become all alike if that adds less than this factor to them, since those are found fastest.
const EVEN: f64 = 1.5;

/// The original, on lines of the spline's axes.
pub(crate) struct Target<'a> {
    pub original: &'a Evaluator,
    pub domain: &'a Domain,
    /// The inputs that the spline has for its axes.
    pub axes: Vec<usize>,
    pub signs: &'a Signs,
    /// The error allowed in an output where it has a value.
    pub allowed: &'a dyn Fn(usize, f64) -> f64,
    /// Points of the domain, which give the other inputs.
    pub bases: Vec<f64>,
    /// A fall of so many allowed errors ends the work.
    pub hopeless: f64,
}

/// Two points between which an output moves the wrong way.
pub(crate) struct Fall {
    /// In allowed errors.
    pub excess: f64,
    size: f64,
    output: usize,
    input: usize,
    is_rise: bool,
    pub points: [Vec<f64>; 2],
}

impl Fall {
    /// In allowed errors that are larger by one over `share`.
    pub fn scaled(self, share: f64) -> Self {
        Self { excess: self.excess * share, ..self }
    }

    pub fn describe(&self, domain: &Domain, outputs: &[String]) -> String {
        let (output, input) =
            (excerpt(&outputs[self.output]), excerpt(&domain.names()[self.input]));
        let (wish, verb) =
            if self.is_rise { ("decreasing", "rises") } else { ("increasing", "falls") };
        let [from, to] = self.points.each_ref().map(|point| domain.describe(point));
        format!(
            "`{output}` is not {wish} in `{input}`: it {verb} by {} from {from} to {to}",
            shown(self.size)
        )
    }
}

pub(crate) struct Spline {
    pub axes: Vec<BSplines>,
    /// By each axis, by base and by output.
    coefficients: Tensor,
    pub fall: Option<Fall>,
    /// Whether it has come within the allowed error of all that is monotone in the original.
    pub is_close: bool,
}

impl Target<'_> {
    /// The points of a grid along the axes, with each of the `bases` for the other inputs.
    pub fn points(&self, grid: &[Vec<f64>], bases: &[f64]) -> Vec<f64> {
        let mut points = Vec::new();
        for node in grid_points(grid).chunks(grid.len()) {
            for base in bases.chunks(self.domain.dimension()) {
                let start = points.len();
                points.extend_from_slice(base);
                self.axes.iter().zip(node).for_each(|(axis, &x)| points[start + axis] = x);
            }
        }
        points
    }

    /// By each axis, by base and by output.
    pub fn values(&self, grid: &[Vec<f64>], bases: &[f64]) -> Tensor {
        let shape = grid
            .iter()
            .map(Vec::len)
            .chain([bases.len() / self.domain.dimension(), self.signs.len()]);
        Tensor::new(shape.collect(), self.original.values(&self.points(grid, bases), 1))
    }

    /// The nearest tensor that is ordered along `axis`: midway between the running maximum and the minimum of
    /// what follows. That keeps any order along the other axes.
    fn ordered(&self, tensor: &Tensor, axis: usize) -> Tensor {
        let mut data = tensor.rows_along(axis);
        let (count, width) = (tensor.shape[axis], data.len() / tensor.shape[axis]);
        for line in 0..width {
            let sign = self.signs[line % self.signs.len()][self.axes[axis]];
            if sign != 0.0 {
                let mut lows: Vec<f64> =
                    (0..count).map(|index| sign * data[index * width + line]).collect();
                (1..count)
                    .rev()
                    .for_each(|index| lows[index - 1] = lows[index - 1].min(lows[index]));
                let mut high = f64::MIN;
                for (entry, low) in data[line..].iter_mut().step_by(width).zip(lows) {
                    high = high.max(sign * *entry);
                    *entry = sign * high.midpoint(low);
                }
            }
        }
        tensor.with_rows_along(axis, &data)
    }

    /// The distance of each entry of `found` from that of `truths`, in allowed errors.
    fn errors(&self, found: &Tensor, truths: &Tensor) -> Vec<f64> {
        let pairs = found.data.iter().zip(&truths.data).zip((0..self.signs.len()).cycle());
        pairs
            .map(|((found, &truth), output)| {
                (found - truth).abs() / (self.allowed)(output, truth).max(f64::MIN_POSITIVE)
            })
            .collect()
    }

    /// The largest among `values` on `grid`, along `axis`.
    fn fall(&self, values: &Tensor, grid: &[Vec<f64>], axis: usize) -> Option<Fall> {
        let (stride, outputs, inputs) =
            (values.stride(axis), self.signs.len(), self.domain.dimension());
        let mut worst = (0.0, [0, 0]);
        for first in (0..values.data.len()).filter(|at| at / stride % values.shape[axis] == 0) {
            let (output, mut peak) = (first % outputs, first);
            let sign = self.signs[output][self.axes[axis]];
            for at in (first..).step_by(stride).take(values.shape[axis]).filter(|_| sign != 0.0) {
                let size = sign * (values.data[peak] - values.data[at]);
                let allowed = [peak, at].map(|end| (self.allowed)(output, values.data[end]));
                let excess = size / allowed[0].midpoint(allowed[1]);
                if size <= 0.0 {
                    peak = at;
                } else if excess > worst.0 {
                    worst = (excess, [peak, at]);
                }
            }
        }
        let ((excess, [from, to]), input) = (worst, self.axes[axis]);
        (excess > 0.0).then(|| {
            let (all, output) = (self.points(grid, &self.bases), from % outputs);
            let points = [from, to].map(|at| all[at / outputs * inputs..][..inputs].to_vec());
            let size = (values.data[from] - values.data[to]).abs();
            Fall { excess, size, output, input, is_rise: self.signs[output][input] < 0.0, points }
        })
    }

    /// Halves intervals until the spline of this `degree` is close, or the next one is not `affordable`.
    pub fn spline(
        &self,
        degree: usize,
        affordable: impl Fn(&[BSplines]) -> bool,
        watch: &mut Watch,
    ) -> Result<Spline> {
        let spans: Vec<_> = self.axes.iter().map(|&axis| self.domain.spans()[axis]).collect();
        let mut axes: Vec<BSplines> = spans
            .iter()
            .map(|&span| BSplines { degree, breaks: vec![span.low, span.high] })
            .collect();
        let share = 0.8 / axes.len() as f64;
        for round in 0.. {
            watch.tick()?;
            let sites: Vec<Vec<f64>> = axes.iter().map(BSplines::sites).collect();
            let values = self.values(&sites, &self.bases);
            let mut fall: Option<Fall> = None;
            let mut marks: Vec<Vec<bool>> =
                axes.iter().map(|own| vec![false; own.intervals()]).collect();
            for (axis, own) in axes.iter().enumerate() {
                let mut grid = sites.clone();
                grid[axis] = (0..own.intervals())
                    .flat_map(|interval| TESTS.map(|t| own.span(interval).point(t)))
                    .collect();
                let (truths, free) =
                    (self.values(&grid, &self.bases), own.interpolate(&values, axis));
                let falls = [
                    self.fall(&truths, &grid, axis),
                    self.fall(&values, &sites, axis),
                    fall.take(),
                ];
                fall = falls.into_iter().flatten().max_by(|a, b| a.excess.total_cmp(&b.excess));
                // What the original itself lacks in order is not the spline's to make up.
                let given = fall.as_ref().map_or(0.0, |fall| fall.excess);
                for (coefficients, bar) in
                    [(self.ordered(&free, axis), share + given), (free, share)]
                {
                    let errors =
                        self.errors(&own.evaluate(&coefficients, axis, &grid[axis]), &truths);
                    for (at, _) in errors.iter().enumerate().filter(|(_, error)| **error > bar) {
                        marks[axis][at / truths.stride(axis) % truths.shape[axis] / TESTS.len()] =
                            true;
                    }
                }
            }
            let free = axes
                .iter()
                .enumerate()
                .fold(values.clone(), |tensor, (axis, own)| own.interpolate(&tensor, axis));
            let coefficients =
                (0..axes.len()).fold(free, |tensor, axis| self.ordered(&tensor, axis));
            let given = fall.as_ref().map_or(0.0, |fall| fall.excess);
            if !marks.iter().flatten().any(|&mark| mark) {
                // A slope that vanishes along another axis may leave the coefficients out of order all the same.
                let found =
                    axes.iter().enumerate().fold(coefficients.clone(), |tensor, (axis, own)| {
                        own.evaluate(&tensor, axis, &sites[axis])
                    });
                for (at, _) in self
                    .errors(&found, &values)
                    .iter()
                    .enumerate()
                    .filter(|(_, error)| **error > share + given)
                {
                    for (axis, own) in axes.iter().enumerate() {
                        marks[axis][own.interval_of(
                            sites[axis][at / values.stride(axis) % values.shape[axis]],
                        )] = true;
                    }
                }
            }
            let is_close = !marks.iter().flatten().any(|&mark| mark);
            let mut finer = axes.clone();
            for ((own, marks), &whole) in finer.iter_mut().zip(&marks).zip(&spans) {
                let narrowest = (0..own.intervals())
                    .map(|interval| own.span(interval).width())
                    .fold(f64::MAX, f64::min);
                let is_evening =
                    is_close && whole.width() / narrowest <= EVEN * own.intervals() as f64;
                let is_split = |interval: usize| {
                    let span = own.span(interval);
                    let is_wanted =
                        if is_evening { span.width() > 1.5 * narrowest } else { marks[interval] };
                    is_wanted
                        && span.width()
                            > 64.0 * f64::EPSILON * largest([span.low, span.high, 1e-280])
                };
                let middles: Vec<f64> = (0..own.intervals())
                    .filter(|&interval| is_split(interval))
                    .map(|interval| own.span(interval).middle(whole))
                    .collect();
                own.breaks.extend(middles);
                own.breaks.sort_by(f64::total_cmp);
            }
            let is_same = finer.iter().zip(&axes).all(|(a, b)| a.breaks.len() == b.breaks.len());
            if is_same || given > self.hopeless || round == ROUNDS || !affordable(&finer) {
                return Ok(Spline { axes, coefficients, fall, is_close });
            }
            axes = finer;
        }
        unreachable!("the rounds end")
    }
}

impl Spline {
    /// The layer of pieces of a spline that has one base, on these `inputs`.
    pub fn pieces(axes: &[BSplines], coefficients: Tensor, inputs: Vec<Value>) -> Pieces {
        let (terms, outputs) =
            (axes[0].degree + 1, coefficients.shape[coefficients.shape.len() - 1]);
        let tensor = axes
            .iter()
            .enumerate()
            .fold(coefficients, |tensor, (axis, own)| own.to_powers(&tensor, axis));
        // By each axis's interval and power, and by output.
        let shape = axes.iter().flat_map(|own| [own.intervals(), terms]).chain([outputs]).collect();
        let (tensor, count) = (Tensor::new(shape, tensor.data), axes.len());
        let order = (0..count)
            .map(|axis| 2 * axis)
            .chain([2 * count])
            .chain((0..count).map(|axis| 2 * axis + 1));
        let coefficients =
            tensor.places(order).into_iter().map(|place| tensor.data[place]).collect();
        Pieces { inputs, outputs, partition: partition(axes), powers: powers(axes), coefficients }
    }
}

fn partition(axes: &[BSplines]) -> Partition {
    let whole = |own: &BSplines| Span { low: own.breaks[0], high: own.breaks[own.intervals()] };
    let borders: Vec<&[f64]> = axes.iter().map(|own| &own.breaks[1..own.intervals()]).collect();
    Partition::of_grid(axes.iter().map(whole).collect(), &borders)
}

fn powers(axes: &[BSplines]) -> Vec<Powers> {
    let each: Vec<Vec<f64>> =
        axes.iter().map(|own| (0..=own.degree).map(|power| power as f64).collect()).collect();
    grid_points(&each)
        .chunks(axes.len())
        .map(|term| std::array::from_fn(|axis| term.get(axis).map_or(0, |&power| power as u8)))
        .collect()
}

/// The cheapest spline in all the inputs, and the largest fall of the original.
pub(crate) fn shape(
    problem: &Problem,
    target: &Target,
    watch: &mut Watch,
) -> Result<(Shaped, Option<Fall>)> {
    let (cost, outputs) = (Cost::new(problem), target.signs.len());
    let mut best: Option<(f64, Spline)> = None;
    for degree in DEGREES {
        let is_affordable = |axes: &[BSplines]| {
            let cells: usize = axes.iter().map(BSplines::intervals).product();
            let layout = Layout::new(axes.len(), outputs, &powers(axes)).with_cells(cells);
            layout.parameters() <= MAX_COEFFICIENTS
                && best
                    .as_ref()
                    .is_none_or(|best| !best.1.is_close || cost.of_layout(&layout, 1.0) < best.0)
        };
        let spline = target.spline(degree, is_affordable, watch)?;
        let layout = Layout::new(spline.axes.len(), outputs, &powers(&spline.axes))
            .with_partition(&partition(&spline.axes));
        let (own, is_hopeless) = (
            cost.of_layout(&layout, 1.0),
            spline.fall.as_ref().is_some_and(|fall| fall.excess > target.hopeless),
        );
        match &best {
            Some((least, other))
                if !is_hopeless && (!spline.is_close || other.is_close && own >= *least) =>
            {
                if other.is_close && !spline.is_close {
                    break;
                }
            }
            _ => best = Some((own, spline)),
        }
        if is_hopeless {
            break;
        }
    }
    let Spline { axes, coefficients, fall, is_close } = best.expect("there is a degree").1;
    let mut builder = Builder::new(vec![Frame::IDENTITY; axes.len()]);
    let pieces = Spline::pieces(&axes, coefficients, (0..axes.len() as Value).collect());
    let reason = format!(
        "a monotone spline of {} of degree {}",
        counted(pieces.partition.cell_count(), "piece"),
        axes[0].degree
    );
    let values = builder.push(Layer::Pieces(pieces));
    let degrees = axes.iter().map(|own| own.degree).collect();
    Ok((
        Shaped {
            degrees,
            stop: (!is_close).then_some(Stop::Spline),
            ..Shaped::new(builder.finish(values), reason)
        },
        fall,
    ))
}
