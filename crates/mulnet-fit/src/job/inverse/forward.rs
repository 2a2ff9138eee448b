//! The model that is to be inverted: its direction, its roots, and what its error does to those.

use mulnet_runtime::{
    accuracy::tolerance::Measure,
    base::{
        error::{Error, Result},
        float::{largest, middle_double, rms, steps_between},
        text::excerpt,
    },
    geometry::{domain::Domain, region::Span},
    model::Model,
};

use crate::verify::{INHERITED, probes};

/// The lines along the input on which the model must be monotone, and their points.
const LINES: usize = 128;
const POINTS: usize = 1025;
/// The points at which the forward model's error is carried over.
const PROBES: usize = 4000;
/// A root that misses its target by less than this share of it has only met the steps of the doubles.
const SKIPPED: f64 = 1e-9;
/// Where the forward model's error leaves this share of the range open, the inverse is not unique.
const LEVEL: f64 = 0.1;

pub(super) struct Forward<'a> {
    pub model: &'a Model,
    pub axis: usize,
    pub span: Span,
    /// 1 if it rises with that input, and otherwise -1.
    pub sign: f64,
}

impl Forward<'_> {
    pub fn inputs(&self) -> usize {
        self.model.domain().dimension()
    }

    pub fn values(&self, points: &[f64]) -> Vec<f64> {
        self.model.evaluator().values(points, 1)
    }

    /// Moves each of `points` along the axis to where the model has its target, or else to the nearer end.
    pub fn solve(&self, points: &mut [f64], targets: &[f64]) {
        let mut brackets = vec![self.span; targets.len()];
        while brackets.iter().any(|own| steps_between(own.low, own.high) > 1) {
            let roots = points.iter_mut().skip(self.axis).step_by(self.inputs());
            roots.zip(&brackets).for_each(|(x, own)| *x = middle_double(own.low, own.high));
            let found = self
                .values(points)
                .into_iter()
                .zip(points.iter().skip(self.axis).step_by(self.inputs()));
            for ((own, target), (value, &x)) in brackets.iter_mut().zip(targets).zip(found) {
                *(if self.sign * (value - target) < 0.0 { &mut own.low } else { &mut own.high }) =
                    x;
            }
        }
    }

    /// The lower and the upper ends of what the function may be at `points`.
    pub fn band(&self, points: &[f64]) -> Result<(Vec<f64>, Vec<f64>)> {
        self.model.evaluation().interval(points, 0.95)
    }

    /// The points with these `others` for the other inputs, `count` numbers apart, and with `x` on the axis.
    pub fn points(&self, others: &[f64], count: usize, x: f64) -> Vec<f64> {
        others
            .chunks(count)
            .flat_map(|own| [&own[..self.axis], &[x], &own[self.axis..self.inputs() - 1]].concat())
            .collect()
    }

    /// The ends of the axis at which it is least and greatest.
    pub fn ends(&self) -> [f64; 2] {
        if self.sign > 0.0 { self.span.into() } else { [self.span.high, self.span.low] }
    }

    /// Moves `points` as [`Self::solve`] does, and returns their places on the axis, and whether a jump
    /// there skips the target.
    pub fn roots(&self, points: &mut [f64], targets: &[f64]) -> Result<Vec<(f64, bool)>> {
        self.solve(points, targets);
        let (low, high) = self.band(points)?;
        let root = |(index, &x): (usize, &f64)| {
            let (miss, target) =
                ((targets[index] - low[index].midpoint(high[index])).abs(), targets[index]);
            let is_inner =
                steps_between(self.span.low, x).min(steps_between(x, self.span.high)) > 1;
            (x, is_inner && miss > (high[index] - low[index]).max(SKIPPED * target.abs()))
        };
        Ok(points.iter().skip(self.axis).step_by(self.inputs()).enumerate().map(root).collect())
    }

    fn refusal(&self, fault: &str, [from, to]: [&[f64]; 2]) -> Error {
        let (domain, output) = (self.model.domain(), excerpt(&self.model.outputs()[0]));
        let (input, ends) =
            (excerpt(&domain.names()[self.axis]), [from, to].map(|point| domain.describe(point)));
        Error::argument(format!(
            "the inverse is not unique: `{output}` {fault} in `{input}` from {} to {}",
            ends[0], ends[1]
        ))
        .at(to)
    }

    /// Finds its direction, and fails where it goes the other way by more than its error.
    pub fn orient(&mut self) -> Result<()> {
        let (domain, inputs) = (self.model.domain(), self.inputs());
        let mut points = Vec::new();
        for base in spread(domain, if inputs == 1 { 1 } else { LINES }).chunks(inputs) {
            for step in 0..POINTS {
                points.extend_from_slice(base);
                let place = points.len() - inputs + self.axis;
                points[place] =
                    domain.inputs()[self.axis].point(2.0 * step as f64 / (POINTS - 1) as f64 - 1.0);
            }
        }
        let values = self.values(&points);
        self.sign = values
            .chunks(POINTS)
            .map(|line| (line[POINTS - 1] - line[0]).signum())
            .sum::<f64>()
            .signum();
        let mut falls = Vec::new();
        for first in (0..values.len()).step_by(POINTS) {
            let (mut peak, mut worst) = (first, (0.0, [first; 2]));
            for at in first..first + POINTS {
                match self.sign * (values[peak] - values[at]) {
                    fall if fall <= 0.0 => peak = at,
                    fall if fall > worst.0 => worst = (fall, [peak, at]),
                    _ => {}
                }
            }
            falls.push(worst);
        }
        falls.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (fall, ends) in falls.into_iter().filter(|own| own.0 > 0.0) {
            let ends = ends.map(|at| &points[at * inputs..][..inputs]);
            let (low, high) = self.band(&ends.concat())?;
            if fall > (high[0] - low[0]).midpoint(high[1] - low[1]) {
                return Err(self.refusal(
                    if self.sign > 0.0 {
                        "rises elsewhere, but falls"
                    } else {
                        "falls elsewhere, but rises"
                    },
                    ends,
                ));
            }
        }
        Ok(())
    }

    /// How far its error may move the root: the largest, and the same in the units of `measure` with its point.
    pub fn inherited(&self, measure: Measure) -> Result<(f64, f64, Vec<f64>)> {
        let (points, inputs) = (spread(self.model.domain(), PROBES), self.inputs());
        let (low, high) = self.band(&points)?;
        let moved = [low, high].map(|targets| {
            let mut own = points.clone();
            self.solve(&mut own, &targets);
            own
        });
        let roots = || points.iter().skip(self.axis).step_by(inputs).copied();
        let shift =
            |index: usize| {
                largest(moved.iter().map(|own| {
                    own[index * inputs + self.axis] - points[index * inputs + self.axis]
                }))
            };
        let shifts: Vec<f64> = (0..points.len() / inputs).map(shift).collect();
        let furthest =
            (0..shifts.len()).max_by(|&a, &b| shifts[a].total_cmp(&shifts[b])).unwrap_or(0);
        if shifts[furthest] > LEVEL * self.span.width() {
            let ends = moved.each_ref().map(|own| &own[furthest * inputs..][..inputs]);
            return Err(self.refusal("is level, within its error,", ends));
        }
        let unit = |root: f64| match measure {
            Measure::Absolute | Measure::L2 => 1.0,
            Measure::Relative => root.abs().max(f64::MIN_POSITIVE),
            Measure::Rms => rms(roots()),
            _ => largest([self.span.low, self.span.high]),
        };
        let errors: Vec<f64> = match measure.is_mean() {
            true => vec![rms(shifts.iter().copied()) / unit(0.0)],
            false => shifts.iter().zip(roots()).map(|(shift, root)| shift / unit(root)).collect(),
        };
        let worst = (0..errors.len()).max_by(|&a, &b| errors[a].total_cmp(&errors[b])).unwrap_or(0);
        Ok((
            INHERITED * shifts[furthest],
            INHERITED * errors[worst],
            points[worst * inputs..][..inputs].into(),
        ))
    }
}

/// Points all over `domain`, with some on its faces.
pub(super) fn spread(domain: &Domain, count: usize) -> Vec<f64> {
    let positions = probes(&vec![Span { low: -1.0, high: 1.0 }; domain.dimension()], count);
    positions.iter().zip(domain.inputs().iter().cycle()).map(|(&t, input)| input.point(t)).collect()
}
