//! Following one border across a box, as a function of the other inputs.

use mulnet_runtime::geometry::region::Span;

use super::{
    bracket::{Break, Kind, NEGLIGIBLE},
    line::{Line, search},
    probe::Probe,
};
use crate::{chart::Scale, numerics::vectors::dot, problem::Budgeted};

/// The least share of the range that is searched on each side of a prediction. In less, a weak kink
/// would not show.
const LEAST_REACH: f64 = 1.0 / 1024.0;
/// A search that finds nothing is widened by this factor.
const WIDENING: f64 = 6.0;
/// A border that is expected within this share of a face and is not found has left through that.
const AT_A_FACE: f64 = 0.1;
/// A break that noise has blurred by this factor, or that is unlike its neighbour, is searched for again
/// within so many times its precision. Of three tries, the middle one is taken.
const BLURRED: f64 = 2.0;
const AGAIN: f64 = 3e4;
const TRIES: usize = 3;
/// A slope of more than so many times the median comes from another jump close by.
const STRAY_SLOPE: f64 = 8.0;
/// More known points than this predict no better, and take long to look through.
const MAX_KNOWN: usize = 2000;

/// Precisions that differ by more than this factor along a border are worth an exponential.
const VARIED: f64 = 16.0;

/// A point of a border.
#[derive(Clone)]
pub(super) struct Mark {
    pub point: Vec<f64>,
    pub found: Break,
    /// Its precision as a share of the range.
    pub share: f64,
    /// Of unit length, with every range of the box scaled to 1.
    pub normal: Vec<f64>,
}

impl Mark {
    /// Where its tangent plane meets the line through `point` along `axis`.
    pub fn predict(&self, point: &[f64], axis: usize, spans: &[Span]) -> f64 {
        let others = (0..spans.len()).filter(|&other| other != axis && spans[other].width() > 0.0);
        let rise: f64 = others
            .map(|other| {
                self.normal[other] * (point[other] - self.point[other]) / spans[other].width()
            })
            .sum();
        self.point[axis] - rise / self.normal[axis] * spans[axis].width()
    }

    /// From the line through `point` along `axis`, in shares of the ranges.
    pub fn distance(&self, point: &[f64], axis: usize, spans: &[Span]) -> f64 {
        let others = (0..spans.len()).filter(|&other| other != axis && spans[other].width() > 0.0);
        others
            .map(|other| ((point[other] - self.point[other]) / spans[other].width()).powi(2))
            .sum::<f64>()
            .sqrt()
    }
}

pub(crate) struct Trace {
    pub axis: usize,
    /// Those of the box, or of the face of it in which the border lies.
    pub spans: Vec<Span>,
    /// A jump if there has been one, with the precision and the steepest slope where `scale` is 1.
    pub worst: Break,
    /// How its precision varies.
    pub scale: Scale,
    /// Whether there has been a kink.
    pub has_kinks: bool,
    /// The least precision of any break so far, where `scale` is 1.
    pub finest: f64,
    /// Whether it is the lowest of several borders, which may come closer than a prediction is.
    is_lowest: bool,
    /// They ascend.
    slopes: Vec<f64>,
    known: Vec<Mark>,
}

impl Trace {
    pub(super) fn new(axis: usize, spans: Vec<Span>, known: Vec<Mark>, is_lowest: bool) -> Self {
        let worst = Break { slope: 0.0, ..known[0].found };
        let scale = scale_of(&known, axis, &spans);
        let mut trace = Self {
            axis,
            spans,
            worst,
            scale,
            has_kinks: false,
            finest: f64::INFINITY,
            is_lowest,
            slopes: Vec::new(),
            known,
        };
        trace.known.clone().iter().for_each(|mark| trace.take(mark));
        trace.worst.precision = trace.finest;
        trace
    }

    fn take(&mut self, Mark { point, found, .. }: &Mark) {
        let factor = self.scale.at(point);
        if self.worst.kind == Kind::Kink {
            self.worst.kind = found.kind;
        }
        self.has_kinks |= found.kind == Kind::Kink;
        let slope = found.slope * factor;
        self.slopes.insert(self.slopes.partition_point(|&other| other < slope), slope);
        self.worst.slope = self.slopes[self.slopes.len() - 1]
            .min(STRAY_SLOPE * self.slopes[self.slopes.len() / 2]);
        self.finest = self.finest.min(found.precision / factor);
    }

    /// One of its points.
    pub fn point(&self) -> &[f64] {
        &self.known[0].point
    }

    /// Its place on the lines through `points`, unless it is lost on one of them.
    pub fn places(&mut self, points: &[f64], probe: &mut Probe) -> Budgeted<Option<Vec<f64>>> {
        let mut searches: Vec<Search> =
            points.chunks(self.spans.len()).map(|point| self.start(point)).collect();
        let mut open: Vec<&mut Search> = searches.iter_mut().collect();
        while !open.is_empty() {
            let mut lines: Vec<Line> = open.iter().map(|own| self.line(own)).collect();
            search(&mut lines, probe)?;
            for (own, line) in std::mem::take(&mut open).into_iter().zip(lines) {
                let found = if self.is_lowest {
                    line.breaks.first().copied()
                } else {
                    line.nearest(own.guess)
                };
                match own.take(found, line.finest, self.spans[self.axis]) {
                    Some(true) => {}
                    Some(false) => open.push(own),
                    None => return Ok(None),
                }
            }
        }
        Ok(Some(searches.into_iter().map(|own| self.finish(own)).collect()))
    }

    fn start(&self, point: &[f64]) -> Search {
        let (axis, whole) = (self.axis, self.spans[self.axis]);
        let distances =
            self.known.iter().map(|mark| (mark.distance(point, axis, &self.spans), mark));
        let (distance, mark) =
            distances.min_by(|a, b| a.0.total_cmp(&b.0)).expect("it has a point");
        Search {
            guess: whole.clamp(mark.predict(point, axis, &self.spans)),
            reach: (0.5 * distance / mark.normal[axis].abs()).clamp(LEAST_REACH, 1.0)
                * whole.width(),
            mark: Mark { point: point.to_vec(), ..mark.clone() },
            found: Vec::new(),
        }
    }

    fn line(&self, Search { guess, reach, mark, .. }: &Search) -> Line {
        let mut line = Line::new(mark.point.clone(), self.axis);
        (line.finest, line.looks_on[0]) =
            (self.worst.precision * self.scale.at(&mark.point), self.is_lowest);
        // The guess falls between two samples, where a break is easiest to bracket.
        line.cover(
            [guess - 1.125 * reach, guess + 0.875 * reach]
                .map(|end| self.spans[self.axis].clamp(end))
                .into(),
        )
    }

    fn finish(&mut self, Search { guess, mut mark, mut found, .. }: Search) -> f64 {
        if found.len() == TRIES {
            found.sort_by(|a, b| a.at.total_cmp(&b.at));
            found.pop();
        }
        let Some(found) = found.pop() else { return guess };
        (mark.point[self.axis], mark.found) = (found.at, found);
        self.take(&mark);
        self.known.extend((self.known.len() < MAX_KNOWN).then_some(mark));
        found.at
    }
}

/// That of one line for the border.
struct Search {
    guess: f64,
    reach: f64,
    /// A point of the line, with what was found at the nearest point of the border.
    mark: Mark,
    found: Vec<Break>,
}

impl Search {
    /// Takes what was `found` within its reach on the `whole` line. Returns whether it is over, or `None` if
    /// the border is lost.
    fn take(&mut self, found: Option<Break>, finest: f64, whole: Span) -> Option<bool> {
        let face = if self.guess < whole.point(0.0) { whole.low } else { whole.high };
        // Further from a face, it would find another border.
        let is_at_a_face = (self.guess - face).abs() <= AT_A_FACE * whole.width();
        let most = whole.width() * if is_at_a_face { 2.0 * AT_A_FACE } else { 1.2 };
        let Some(found) = found else {
            if self.found.is_empty() && self.reach >= most {
                self.guess = face;
                return is_at_a_face.then_some(true);
            }
            self.reach = most.min(WIDENING * self.reach);
            return Some(!self.found.is_empty());
        };
        let is_sure = match self.found.last() {
            None => {
                found.kind == self.mark.found.kind
                    && found.precision <= BLURRED * finest.max(NEGLIGIBLE / found.slope)
            }
            Some(last) => (last.at - found.at).abs() <= BLURRED * finest,
        };
        self.found.push(found);
        (self.guess, self.reach) = (found.at, (0.37 * self.reach).min(AGAIN * found.precision));
        Some(is_sure || self.found.len() == TRIES)
    }
}

/// The trend of the precisions of `marks`, by the regression of their logarithms on each input.
fn scale_of(marks: &[Mark], axis: usize, spans: &[Span]) -> Scale {
    let centred = |value: &dyn Fn(&Mark) -> f64| {
        let mean = marks.iter().map(value).sum::<f64>() / marks.len() as f64;
        marks.iter().map(|mark| value(mark) - mean).collect::<Vec<_>>()
    };
    let logarithms = centred(&|mark| mark.found.precision.ln());
    let rate = |other: usize| {
        let places = centred(&|mark| mark.point[other]);
        let rate = dot(&places, &logarithms) / dot(&places, &places);
        (other != axis && rate.abs() * spans[other].width() > VARIED.ln() && rate.is_finite())
            .then_some((other, rate))
    };
    Scale::new((0..spans.len()).filter_map(rate).collect(), spans)
}
