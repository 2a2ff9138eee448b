//! Closing in on a break that lies between two samples of a line.
//!
//! Each side is extrapolated from its nearest samples, and a new sample belongs to the side that predicts
//! it. At a jump that halves the bracket. At a kink the two extrapolations cross, and a pair of samples
//! around the crossing gains several digits at once.

use mulnet_runtime::{base::float::largest, geometry::region::Span};

use super::probe::Probe;

/// The samples that each side is extrapolated from. With fewer than the first, its error is unknown.
const NODES: std::ops::RangeInclusive<usize> = 3..=4;
/// The sides must differ by this many times the errors of their extrapolations.
pub(super) const CONFIDENT: f64 = 6.0;
/// A sample belongs to a side if it is within this share of their difference from that.
const NEAR: f64 = 0.3;
/// The share of the allowed error that a misplaced border may cause.
pub(crate) const NEGLIGIBLE: f64 = 0.004;
/// A kink is known once it is bracketed within so many times its precision. Closer samples would be put on
/// their sides by noise.
const CLOSED: f64 = 6.0;
/// Sides that differ by so many allowed errors may be hard to tell apart, through noise.
const BLURRED: f64 = 2.0;
/// Sides that have crossed, and differ by fewer allowed errors than this, hide no other break between them.
const CLOSE: f64 = 1000.0;
/// Sides touch if their least difference is below this share of the largest.
const TOUCHING: f64 = 0.1;
/// A jump is placed within this share of its slack.
const OF_THE_SLACK: f64 = 1.0 / 32.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Kink,
    Jump,
    /// There are values on one side only.
    Edge {
        has_values_above: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Break {
    pub at: f64,
    pub kind: Kind,
    /// How closely a border must follow it, or can.
    pub precision: f64,
    /// That of the steeper side, in allowed errors.
    pub slope: f64,
}

impl Break {
    /// It surely lies within this.
    pub fn span(self) -> Span {
        [-4.0, 4.0].map(|times| self.at + times * self.precision).into()
    }
}

/// The samples of a line, by place.
#[derive(Default)]
pub(super) struct Samples(pub Vec<(f64, Vec<f64>)>);

impl Samples {
    pub fn index(&self, place: f64) -> usize {
        self.0.partition_point(|sample| sample.0 < place)
    }

    pub fn get(&self, place: f64) -> Option<&[f64]> {
        self.0.get(self.index(place)).filter(|sample| sample.0 == place).map(|sample| &sample.1[..])
    }
}

/// Newton's form of the polynomial through the samples of one side, nearest first.
#[derive(Clone)]
struct Extrapolation {
    nodes: Vec<f64>,
    terms: Vec<f64>,
}

impl Extrapolation {
    /// Samples much closer than `spacing` would only amplify their noise.
    fn new<'a>(
        side: impl Iterator<Item = &'a (f64, Vec<f64>)>,
        output: usize,
        spacing: f64,
    ) -> Option<Self> {
        let (mut nodes, mut terms): (Vec<f64>, Vec<f64>) = Default::default();
        for (place, values) in side.take_while(|sample| !sample.1[output].is_nan()) {
            if nodes.last().is_none_or(|last| (place - last).abs() >= spacing) {
                let pairs = nodes.iter().zip(&terms);
                terms.push(
                    pairs.fold(values[output], |term, (node, known)| {
                        (term - known) / (place - node)
                    }),
                );
                nodes.push(*place);
            }
            if nodes.len() == *NODES.end() {
                break;
            }
        }
        NODES.contains(&nodes.len()).then_some(Self { nodes, terms })
    }

    /// The value at `place`, and what its last term adds.
    fn at(&self, place: f64) -> (f64, f64) {
        let (mut sum, mut last, mut factor) = (0.0, 0.0, 1.0);
        for (node, term) in self.nodes.iter().zip(&self.terms) {
            last = term * factor;
            (sum, factor) = (sum + last, factor * (place - node));
        }
        (sum, last.abs())
    }
}

/// One output on both sides of a bracket, in allowed errors.
#[derive(Clone)]
struct Sides {
    output: usize,
    sides: [Extrapolation; 2],
    allowed: f64,
    noise: f64,
}

impl Sides {
    fn difference(&self, place: f64) -> f64 {
        (self.sides[1].at(place).0 - self.sides[0].at(place).0) / self.allowed
    }

    fn doubt(&self, place: f64) -> f64 {
        (self.sides[0].at(place).1 + self.sides[1].at(place).1) / self.allowed + self.noise
    }

    fn most(&self, span: Span) -> f64 {
        largest([span.low, span.high].map(|end| self.difference(end)))
    }

    fn confidence(&self, span: Span) -> f64 {
        self.most(span) / (self.doubt(span.low) + self.doubt(span.high))
    }

    /// Where the sides meet, if that is near `span`.
    fn crossing(&self, span: Span) -> Option<f64> {
        if let Some((place, _)) = self.touch(span) {
            return Some(place);
        }
        let slope = self.bend(span);
        let place = (0..4).fold(span.point(0.0), |place, _| place - self.difference(place) / slope);
        ((place - span.point(0.0)).abs() <= span.width()).then_some(place)
    }

    /// Where they meet with one slope, as at an option's early exercise, and how their difference curves there.
    fn touch(&self, span: Span) -> Option<(f64, f64)> {
        let [low, middle, high] = [-1.0, 0.0, 1.0].map(|t| self.difference(span.point(t)));
        let (rise, curve) = ((high - low) / 2.0, (high + low) / 2.0 - middle);
        let vertex = -rise / (2.0 * curve);
        let is_level = (middle + rise * vertex / 2.0).abs()
            <= TOUCHING * self.most(span).min(4.0 * curve.abs());
        let place = span.point(0.0) + vertex * span.width() / 2.0;
        (vertex.abs() <= 2.0 && is_level)
            .then(|| (place, curve.abs() * (2.0 / span.width()).powi(2)))
    }

    /// How far from where they meet they differ by `level`.
    fn distance(&self, span: Span, level: f64) -> f64 {
        self.touch(span)
            .map_or(level / self.bend(span).abs(), |(_, curvature)| (level / curvature).sqrt())
    }

    /// The slope of their difference.
    fn bend(&self, span: Span) -> f64 {
        (self.difference(span.high) - self.difference(span.low)) / span.width()
    }
}

/// What came of a step.
pub(super) enum Progress {
    Narrowed(Box<Bracket>),
    Found(Break),
    /// The samples do not look like two smooth sides.
    Lost,
}

/// What a bracket is to work with.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    /// A kink or a jump is to be placed within this at least.
    finest: f64,
    /// Once the sides have been seen not to cross where they seemed to.
    must_halve: bool,
    /// Whether the last pair of samples had one on each side. A wrong side can make any sample look like a kink.
    has_crossed: bool,
    /// That of the samples so far, in allowed errors.
    noise: f64,
    /// The steepest slope of a side, at the last scale at which noise could not feign one. Another jump
    /// close by may have.
    slope: f64,
    /// The best estimate of a kink from sides that have been seen to cross, with the doubt about its place.
    /// Closer samples may show only noise.
    best: Option<(Break, f64)>,
}

impl Terms {
    pub fn new(finest: f64) -> Self {
        Self { finest, must_halve: false, has_crossed: false, noise: 0.0, slope: 0.0, best: None }
    }
}

/// A sample of each side, with the places to sample next.
#[derive(Clone)]
pub(super) struct Bracket {
    pub span: Span,
    pub wanted: Vec<f64>,
    /// How far the sides differ beyond the doubt about them.
    pub confidence: f64,
    guide: Sides,
    /// Where the sides cross, with the precision that a kink there needs.
    kink: Option<(f64, f64)>,
    /// The largest difference of the sides in any output, in allowed errors.
    pub most: f64,
    terms: Terms,
}

impl Bracket {
    /// Between the samples at the ends of `span`. Any within it are not known to belong to either side.
    pub fn new(samples: &Samples, span: Span, probe: &Probe, mut terms: Terms) -> Option<Self> {
        let (below, above) =
            (samples.0.get(..=samples.index(span.low))?, &samples.0[samples.index(span.high)..]);
        let (low, high) = (below.last()?, above.first()?);
        let of_output = |output: usize| {
            let magnitudes = [low, high].map(|sample| sample.1[output].abs());
            let (least, most) =
                (magnitudes[0].min(magnitudes[1]), magnitudes[0].max(magnitudes[1]));
            let allowed = probe.allowed(output, if least > 0.0 { least } else { most });
            Some(Sides {
                output,
                sides: [
                    Extrapolation::new(below.iter().rev(), output, span.width() / 2.0)?,
                    Extrapolation::new(above.iter(), output, span.width() / 2.0)?,
                ],
                allowed,
                noise: terms.noise + (4.0 * f64::EPSILON * most + f64::MIN_POSITIVE) / allowed,
            })
        };
        let all: Vec<Sides> = (0..probe.outputs()).map(of_output).collect::<Option<_>>()?;
        let most = largest(all.iter().map(|own| own.most(span)));
        let slope = largest(
            all.iter().flat_map(|own| own.sides.iter().map(|side| side.terms[1] / own.allowed)),
        );
        let precision =
            all.iter().map(|own| own.distance(span, NEGLIGIBLE)).fold(f64::INFINITY, f64::min);
        // An output whose sides already agree has no more to tell.
        let telling = all.into_iter().filter(|own| own.most(span) >= most.min(NEGLIGIBLE));
        let clarity = |own: &Sides| {
            own.most(span) / (own.doubt(span.low) + own.doubt(span.high) + NEGLIGIBLE)
        };
        let guide = telling.max_by(|a, b| clarity(a).total_cmp(&clarity(b)))?;
        let kink = guide.crossing(span).map(|place| (place, precision));
        if terms.slope == 0.0 || slope * span.width() > BLURRED || slope < terms.slope / 8.0 {
            terms.slope = slope;
        }
        if let Some((at, needed)) =
            kink.filter(|kink| terms.has_crossed && span.contains(kink.0) && most < CLOSE)
        {
            let doubt = guide.distance(span, guide.doubt(at) + NEGLIGIBLE / 4.0);
            let found = Break {
                at,
                kind: Kind::Kink,
                precision: needed.max(doubt / 4.0),
                slope: terms.slope,
            };
            terms.best = terms.best.filter(|best| best.1 < 2.0 * doubt).or(Some((found, doubt)));
        }
        let this = Self {
            span,
            wanted: Vec::new(),
            confidence: guide.confidence(span),
            guide,
            kink,
            most,
            terms,
        };
        Some(Self { wanted: this.places(), ..this })
    }

    /// Once `samples` has those that it wanted.
    pub fn narrowed(&self, samples: &Samples, probe: &Probe, axis: usize) -> Progress {
        match (self.step(samples, probe, axis), self.terms.best) {
            (Progress::Lost, Some((best, _))) if self.most < 4.0 * BLURRED => Progress::Found(best),
            (Progress::Found(last), Some((best, _)))
                if last.kind == Kind::Kink && last.precision > best.precision =>
            {
                Progress::Found(best)
            }
            (progress, _) => progress,
        }
    }

    fn step(&self, samples: &Samples, probe: &Probe, axis: usize) -> Progress {
        let (guide, is_pair, mut below) = (&self.guide, self.wanted.len() > 1, 0);
        for (index, &place) in self.wanted.iter().enumerate() {
            let value = samples.get(place).map_or(f64::NAN, |values| values[guide.output]);
            let misses =
                guide.sides.each_ref().map(|side| (value - side.at(place).0).abs() / guide.allowed);
            let difference = guide.difference(place).abs();
            match misses.map(|miss| miss < NEAR * difference) {
                [true, _] if below == index && difference > 4.0 * guide.noise => below += 1,
                [_, true] if difference > 4.0 * guide.noise => {}
                // The two sides touch there, as closely as the function shows.
                _ if difference.max(misses[0]) < BLURRED && !value.is_nan() => {
                    let noise = (2.0 * guide.noise).max(misses[0].min(misses[1]));
                    return match noise < BLURRED / 8.0 && self.most > 32.0 * noise {
                        true => Progress::Narrowed(self.retried(noise).into()),
                        false => Progress::Lost,
                    };
                }
                _ => return Progress::Lost,
            }
        }
        let (first, last) = (self.wanted[0], self.wanted[self.wanted.len() - 1]);
        let next_to = |place: f64, step: isize| {
            Some(samples.0.get(samples.index(place).checked_add_signed(step)?)?.0)
        };
        let ends = match below {
            0 if first <= self.span.low => [next_to(first, -1), Some(first)],
            0 => [Some(self.span.low), Some(first.min(self.span.high))],
            1 if is_pair => [Some(first), Some(last)],
            _ if last >= self.span.high => [Some(last), next_to(last, 1)],
            _ => [Some(last.max(self.span.low)), Some(self.span.high)],
        };
        let [Some(low), Some(high)] = ends else { return Progress::Lost };
        // What looked like noise may have been the error of extrapolating far.
        let noise = self.terms.noise * (4.0 * (high - low) / self.span.width()).min(1.0);
        let has_crossed = if is_pair { below == 1 } else { self.terms.has_crossed };
        let terms = Terms { must_halve: is_pair && !has_crossed, has_crossed, noise, ..self.terms };
        let Some(next) = Self::new(samples, Span { low, high }, probe, terms) else {
            return Progress::Lost;
        };
        let (width, rounding, finest) =
            (next.span.width(), probe.region.rounding(axis), terms.finest);
        let is_closed = next.most <= CLOSED * NEGLIGIBLE && width <= CLOSED * finest
            || next.guide.most(next.span) <= 32.0 * next.guide.noise
            || width <= rounding && next.most < BLURRED;
        if is_closed && has_crossed {
            return next.blurred(probe, axis);
        }
        let precision =
            (NEGLIGIBLE / next.terms.slope).min(OF_THE_SLACK * probe.slack(axis)).max(rounding);
        if width <= (precision.min(finest) / 4.0).max(rounding / 2.0)
            && (!is_pair || width <= rounding)
        {
            let jump = Break {
                at: next.span.point(0.0),
                kind: Kind::Jump,
                precision,
                slope: next.terms.slope,
            };
            return match next.kink {
                None if next.most > NEGLIGIBLE => Progress::Found(jump),
                Some(_) if width > rounding => Progress::Narrowed(next.into()),
                Some(_) if next.most > BLURRED => Progress::Found(jump),
                _ => Progress::Lost,
            };
        }
        match next.confidence >= CONFIDENT / 2.0 {
            true => Progress::Narrowed(next.into()),
            false if next.most < BLURRED && has_crossed => next.blurred(probe, axis),
            false => Progress::Lost,
        }
    }

    /// The same with more `noise`, and samples that are further apart.
    fn retried(&self, noise: f64) -> Self {
        let mut this = self.clone();
        (this.terms.noise, this.guide.noise, this.terms.must_halve) = (noise, noise, false);
        this.wanted = this.places();
        this
    }

    /// The places to sample next.
    fn places(&self) -> Vec<f64> {
        let Some((place, precision)) = self.kink.filter(|_| !self.terms.must_halve) else {
            return vec![self.span.point(0.0)];
        };
        let (guide, least) = (&self.guide, precision.min(self.terms.finest) * CLOSED / 3.0);
        let clear = guide.distance(self.span, (4.0 * guide.doubt(place)).max(8.0 * guide.noise));
        let reach = clear.max(least).min(self.span.width() / 4.0);
        // They may lie beyond the bracket, which then shows if a sample was put on the wrong side.
        vec![place - reach, place + reach]
    }

    /// The kink in it, when its sides can be told apart no better, or need not be.
    fn blurred(&self, probe: &Probe, axis: usize) -> Progress {
        let (at, needed) =
            self.kink.unwrap_or((self.span.point(0.0), NEGLIGIBLE / self.terms.slope));
        let needed = self.terms.best.map_or(needed, |best| best.0.precision);
        let precision = needed.max(self.span.width() / CLOSED).max(probe.region.rounding(axis));
        Progress::Found(Break { at, kind: Kind::Kink, precision, slope: self.terms.slope })
    }
}
