//! The errors of a network's derivatives, each as a share of its own largest size.

use mulnet_runtime::{
    base::{
        error::{Error, ErrorKind, Result},
        float::{largest, ulp},
        progress::Watch,
        random::Random,
        text::excerpt,
    },
    eval::Evaluator,
    geometry::{domain::Domain, region::Span},
    network::{Network, Regions},
};

use super::{
    climb::{Climber, climb, highest_apart},
    points::probes,
};

/// The multiply-adds for the points that a search starts from, and the least and most of those.
const WORK: f64 = 1.5e9;
const POINTS: [usize; 2] = [300, 40_000];
const CLIMBERS: usize = 32;
/// A partial derivative below this share of the largest of its order is the rounding of one that vanishes.
const VANISHING: f64 = 1e-12;
/// Within this share of a range from a kink, either side's derivative is allowed. So many of a batch's
/// worst points are examined for that.
const AT_A_KINK: f64 = 1e-7;
const EXAMINED: usize = 48;
/// A derivative that doubles within this share of a range from a face has no bound there.
const AT_A_FACE: f64 = 1e-12;

/// Gives derivatives at points, by point, by output and by input, and what each may be off by.
pub(crate) type Truth<'a> = &'a dyn Fn(&[f64]) -> [Vec<f64>; 2];

/// The derivatives of one order on a domain.
pub(crate) struct Gauge<'a> {
    pub domain: &'a Domain,
    pub order: usize,
    pub outputs: &'a [String],
    pub tol: f64,
    /// How far a border may be from a kink, as a share of a range.
    pub border: f64,
}

/// The worst of one output.
#[derive(Clone, Default)]
pub(crate) struct Worst {
    pub error: f64,
    pub entry: usize,
    pub point: Vec<f64>,
}

impl Gauge<'_> {
    pub fn per_output(&self) -> usize {
        self.domain.dimension().pow(self.order as u32)
    }

    fn width(&self) -> usize {
        self.outputs.len() * self.per_output()
    }

    /// The inputs by which `entry` differentiates.
    fn axes(&self, entry: usize) -> impl Iterator<Item = usize> {
        let inputs = self.domain.dimension();
        [entry / inputs % inputs, entry % inputs].into_iter().skip(2 - self.order)
    }

    pub fn name(&self, entry: usize) -> String {
        let by: String = self
            .axes(entry)
            .map(|axis| format!("d({})", excerpt(&self.domain.names()[axis])))
            .collect();
        format!(
            "d{}({})/{by}",
            ["", "2"][self.order - 1],
            excerpt(&self.outputs[entry / self.per_output()])
        )
    }

    /// What turns `entry` into the units of its output. It is 0 for a derivative by a whole input.
    pub fn extent(&self, entry: usize) -> f64 {
        let extent = |axis: usize| {
            if self.domain.inputs()[axis].is_whole() {
                0.0
            } else {
                self.domain.spans()[axis].width()
            }
        };
        self.axes(entry).map(extent).product()
    }

    pub fn evaluator(&self, regions: &Regions) -> Result<Evaluator> {
        Ok(Evaluator::on(regions.derived(&|network| network.derivative(self.order))?, self.domain))
    }

    /// As many as `work` a point allows. Half of them crowd towards the faces, where polynomials err most.
    pub fn points(&self, work: usize) -> Vec<f64> {
        let unit = vec![Span { low: -1.0, high: 1.0 }; self.domain.dimension()];
        let positions = probes(&unit, ((WORK / work as f64) as usize).clamp(POINTS[0], POINTS[1]));
        positions
            .iter()
            .zip(self.domain.inputs().iter().cycle())
            .map(|(&t, input)| input.point(t))
            .collect()
    }

    /// The largest magnitude of each entry among `derivatives`.
    pub fn sizes(&self, derivatives: impl Iterator<Item = f64>) -> Vec<f64> {
        let mut sizes = vec![0.0f64; self.width()];
        derivatives
            .zip((0..self.width()).cycle())
            .for_each(|(own, entry)| sizes[entry] = sizes[entry].max(own.abs()));
        sizes
    }

    /// The error of each entry that counts as 1: its size, or for one that vanishes that of the output's
    /// largest. An entry also vanishes if it is within its `doubt`, and within the tolerance of that largest.
    /// Where all vanish, the output's `peaks` stand in.
    pub fn units(&self, sizes: &[f64], doubt: impl Fn(usize) -> f64, peaks: &[f64]) -> Vec<f64> {
        let of_output = |output: usize| {
            let entries = output * self.per_output()..(output + 1) * self.per_output();
            let most = largest(entries.clone().map(|entry| sizes[entry] * self.extent(entry)));
            let is_lost = |entry: usize, whole: f64| {
                sizes[entry] * self.extent(entry)
                    <= (VANISHING * whole)
                        .max((doubt(entry) * self.extent(entry)).min(self.tol * whole))
            };
            let whole = if entries.clone().all(|entry| is_lost(entry, peaks[output])) {
                most.max(peaks[output])
            } else {
                most
            };
            Vec::from_iter(entries.map(|entry| {
                if is_lost(entry, whole) {
                    whole.max(f64::MIN_POSITIVE) / self.extent(entry)
                } else {
                    sizes[entry]
                }
            }))
        };
        (0..self.outputs.len()).flat_map(of_output).collect()
    }

    /// Fails if `truth` has no bound at a face on which one of `points` lies.
    pub fn refuse_unbounded(&self, truth: Truth, points: &[f64], found: &[f64]) -> Result<()> {
        let (inputs, width) = (self.domain.dimension(), self.width());
        for entry in (0..width).filter(|&entry| self.extent(entry) > 0.0) {
            let sizes = found
                .iter()
                .skip(entry)
                .step_by(width)
                .map(|own| own.abs())
                .zip(points.chunks(inputs));
            let Some((size, point)) =
                sizes.filter(|own| !own.0.is_nan()).max_by(|a, b| a.0.total_cmp(&b.0))
            else {
                continue;
            };
            let inward = |(&x, span): (&f64, &Span)| {
                let step = (AT_A_FACE * span.width())
                    .min(if x == 0.0 { f64::MAX } else { 1e-6 * x.abs() })
                    .max(64.0 * ulp(x));
                x + step * (f64::from(x == span.low) - f64::from(x == span.high))
            };
            let inside: Vec<f64> = point.iter().zip(self.domain.spans()).map(inward).collect();
            let within =
                if size > 0.0 && inside != point { truth(&inside)[0][entry].abs() } else { size };
            let whole = largest(
                found
                    .iter()
                    .zip((0..width).cycle())
                    .map(|(own, entry)| own * self.extent(entry))
                    .filter(|own| own.is_finite())
                    .take(POINTS[0] * width),
            );
            if size.is_infinite() || size > 2.0 * within && size * self.extent(entry) > whole {
                let (name, place) = (self.name(entry), self.domain.describe(point));
                let message = format!(
                    "{name} grows without bound towards {place}, so no share of its size can be held; move that end of the range"
                );
                return Err(Error::new(ErrorKind::Singular, message).at(point));
            }
        }
        Ok(())
    }

    /// Searches from `points` for where `found` is furthest from `truth`, in `units`.
    pub fn search(
        &self,
        found: &Evaluator,
        truth: Truth,
        (points, units): (&[f64], &[f64]),
        watch: &mut Watch,
    ) -> Result<Vec<Worst>> {
        let (inputs, spans, outputs) =
            (self.domain.dimension(), self.domain.spans(), self.outputs.len());
        // By point and by output. Where either is NaN, the point is outside the domain or a 0/0.
        let errors = |points: &[f64]| -> Vec<(f64, usize)> {
            let ([truths, doubts], found) = (truth(points), found.values(points, 1));
            let error =
                |at: usize| ((found[at] - truths[at]).abs() - doubts[at]) / units[at % units.len()];
            let worst = |first: usize| {
                let own =
                    (first..first + self.per_output()).map(|at| (error(at), at % units.len()));
                own.fold(
                    (0.0, first % units.len()),
                    |most, own| if own.0 > most.0 { own } else { most },
                )
            };
            (0..found.len()).step_by(self.per_output()).map(worst).collect()
        };
        let height = |errors: &[(f64, usize)]| largest(errors.iter().map(|own| own.0));
        let mut worst = vec![Worst { point: points[..inputs].into(), ..Worst::default() }; outputs];
        let mut heights = |points: &[f64]| -> Result<Vec<f64>> {
            watch.tick()?;
            let points: Vec<f64> = points
                .iter()
                .zip(self.domain.inputs().iter().cycle())
                .map(|(&x, input)| if input.is_whole() { x.round() } else { x })
                .collect();
            let mut all = errors(&points);
            let mut order: Vec<usize> = (0..all.len() / outputs)
                .filter(|at| height(&all[at * outputs..][..outputs]) > self.tol)
                .collect();
            order.sort_by(|a, b| {
                height(&all[b * outputs..][..outputs])
                    .total_cmp(&height(&all[a * outputs..][..outputs]))
            });
            for &index in order.iter().take(EXAMINED / inputs.min(EXAMINED)) {
                let (point, reach) =
                    (&points[index * inputs..][..inputs], AT_A_KINK.max(2.0 * self.border));
                let shifted = |side: usize| {
                    let mut own = point.to_vec();
                    own[side / 2] = spans[side / 2]
                        .clamp(own[side / 2] + [-reach, reach][side % 2] * spans[side / 2].width());
                    own
                };
                for pair in
                    errors(&Vec::from_iter((0..2 * inputs).flat_map(shifted))).chunks(2 * outputs)
                {
                    for (output, own) in all[index * outputs..][..outputs].iter_mut().enumerate() {
                        own.0 = own.0.min(pair[output].0.max(pair[outputs + output].0));
                    }
                }
            }
            for (point, errors) in points.chunks(inputs).zip(all.chunks(outputs)) {
                for (worst, &(error, entry)) in
                    worst.iter_mut().zip(errors).filter(|(worst, own)| own.0 > worst.error)
                {
                    *worst = Worst { error, entry, point: point.into() };
                }
            }
            Ok(all.chunks(outputs).map(height).collect())
        };
        let count = points.len() / inputs;
        let gap = (count as f64).powf(-(inputs as f64).recip()) / 2.0;
        let climber = |(point, height): (&[f64], f64)| Climber {
            point: point.into(),
            height,
            steps: spans.iter().map(|span| gap * span.width()).collect(),
        };
        let mut starts: Vec<_> = points.chunks(inputs).zip(heights(points)?).collect();
        starts.sort_by(|a, b| b.1.total_cmp(&a.1));
        let mut climbers = highest_apart(
            starts.into_iter().take(8 * CLIMBERS).map(climber),
            (count / (40 * inputs)).clamp(2, CLIMBERS),
        );
        climb(&mut climbers, spans, (8, 40), heights)?;
        Ok(worst)
    }
}

/// Points at the corners of the pieces of `network`, where their derivatives err most.
pub(crate) fn corners(network: &Network, most: usize) -> Vec<f64> {
    let Some(pieces) =
        network.pieces().filter(|pieces| pieces.inputs.len() == network.frames.len())
    else {
        return Vec::new();
    };
    let (cells, random) = (pieces.partition.cells(), &mut Random::new(0, 0));
    let corner = |index: usize| {
        let (cell, mut point) = (
            &cells
                [if cells.len() <= most { index % cells.len() } else { random.below(cells.len()) }],
            vec![0.0; pieces.inputs.len()],
        );
        for (axis, (&input, span)) in pieces.inputs.iter().zip(cell).enumerate() {
            point[input as usize % pieces.inputs.len()] = if (index / cells.len()) >> axis & 1 == 0
            {
                span.low
            } else {
                span.high.next_down().max(span.low)
            };
        }
        point
    };
    (0..most.min(cells.len() << pieces.inputs.len())).flat_map(corner).collect()
}
