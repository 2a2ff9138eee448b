//! The part of the box that the user allows: dependent bounds and a condition.

use std::collections::HashMap;

use mulnet_runtime::{
    base::{
        error::{Error, ErrorKind, Result, did_you_mean},
        random::Random,
        text::excerpt,
    },
    geometry::{domain::Domain, input::Input, region::Span},
};

use crate::{
    formula::Formula,
    problem::{BoundKind, Options},
};

/// The points at which a bound's extremes are first looked for, for each input that it may read.
const TRIALS: usize = 64;
/// A climb to an extreme ends with steps of this share of a range. A smooth bound is then flat to the
/// last digit, and the box is wider by as much for one that has a corner.
const LAST_STEP: f64 = 1e-9;
/// Two bounds that meet may cross by this share of their size, through rounding.
const ROUNDING: f64 = 1e-12;

enum End<'a> {
    Formula(Formula),
    Other(BoundKind<'a>),
}

struct Range<'a> {
    axis: usize,
    ends: [End<'a>; 2],
    /// A closure may be dear, and grids repeat their earlier inputs.
    known: HashMap<Vec<u64>, Span>,
}

#[derive(Default)]
pub(crate) struct Constraints<'a> {
    names: Vec<String>,
    /// In the order of the inputs.
    ranges: Vec<Range<'a>>,
    pub condition: Option<Formula>,
}

impl<'a> Constraints<'a> {
    /// Takes them from `options`, whose domain becomes the box around them.
    pub fn new(options: &mut Options<'a>) -> Result<Self> {
        let names = options.domain.names().to_vec();
        let condition =
            options.condition.as_deref().map(|text| Formula::parse(text, &names)).transpose()?;
        if condition.as_ref().is_some_and(|condition| !condition.is_condition()) {
            return Err(Error::argument(
                "`where` must be a comparison such as x+y<=1, or several joined by `and` or `or`",
            ));
        }
        let mut this = Self { names, ranges: Vec::new(), condition };
        for (name, bounds) in &mut options.bounds {
            let [low, high] = bounds
                .each_mut()
                .map(|bound| std::mem::replace(&mut bound.0, BoundKind::Number(0.0)));
            let axis = this.names.iter().position(|known| known == name).ok_or_else(|| {
                let hint = did_you_mean(name, this.names.iter().map(String::as_str));
                Error::argument(format!(
                    "there are bounds for `{}`, but no such input{hint}",
                    excerpt(name)
                ))
            })?;
            this.ranges.retain(|range| range.axis != axis);
            this.ranges.push(Range {
                axis,
                ends: [this.end(low, axis)?, this.end(high, axis)?],
                known: HashMap::new(),
            });
        }
        this.ranges.sort_by_key(|range| range.axis);
        let mut inputs = options.domain.inputs().to_vec();
        for index in 0..this.ranges.len() {
            let axis = this.ranges[index].axis;
            let earlier = Domain::with_inputs(
                this.names.iter().cloned().zip(inputs.clone()).take(axis.max(1)),
            )?;
            earlier.refuse_unless("a bound that depends on other inputs", |input| {
                axis == 0 || !input.is_whole() && !input.is_infinite()
            })?;
            let spans = &earlier.spans()[..axis];
            inputs[axis] =
                Input::Real(-this.extreme(index, spans, 0)?, this.extreme(index, spans, 1)?);
        }
        options.domain = Domain::with_inputs(this.names.iter().cloned().zip(inputs))?;
        Ok(this)
    }

    fn end(&self, bound: BoundKind<'a>, axis: usize) -> Result<End<'a>> {
        let BoundKind::Formula(text) = bound else { return Ok(End::Other(bound)) };
        let place = format!("the range of `{}`", excerpt(&self.names[axis]));
        let formula = Formula::parse(&text, &self.names).map_err(|error| error.within(&place))?;
        let fault = match formula.inputs_read().into_iter().find(|&read| read >= axis) {
            Some(later) => format!(
                "it may depend only on earlier inputs, not on `{}`",
                excerpt(&self.names[later])
            ),
            None if formula.outputs() > 1 => {
                "a bound is one number; write decimals with a point".into()
            }
            None => return Ok(End::Formula(formula)),
        };
        Err(Error::argument(fault).within(place))
    }

    /// The same ones, for another source.
    pub fn lent(&mut self) -> Constraints<'_> {
        let mut ranges = Vec::new();
        for range in &mut self.ranges {
            let ends = range.ends.each_mut().map(|end| match end {
                End::Formula(formula) => End::Formula(formula.clone()),
                End::Other(BoundKind::Function(function)) => {
                    End::Other(BoundKind::Function(Box::new(function)))
                }
                End::Other(BoundKind::Number(number)) => End::Other(BoundKind::Number(*number)),
                End::Other(BoundKind::Formula(_)) => unreachable!("formulas are parsed"),
            });
            ranges.push(Range { axis: range.axis, ends, known: range.known.clone() });
        }
        Constraints { names: self.names.clone(), ranges, condition: self.condition.clone() }
    }

    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty() && self.condition.is_none()
    }

    /// The bounds that depend on other inputs, in order: the input of each, and whether it is the upper.
    pub fn dependent(&self) -> Vec<(usize, bool)> {
        let varies = |end: &End| match end {
            End::Formula(formula) => !formula.inputs_read().is_empty(),
            End::Other(bound) => matches!(bound, BoundKind::Function(_)),
        };
        let ends = self.ranges.iter().flat_map(|range| {
            range
                .ends
                .iter()
                .zip([false, true])
                .map(|(end, is_upper)| (end, (range.axis, is_upper)))
        });
        ends.filter(|pair| varies(pair.0)).map(|pair| pair.1).collect()
    }

    /// One of the dependent bounds, if it is a formula.
    pub fn as_condition(&self, axis: usize, is_upper: bool) -> Option<Formula> {
        match &self.ranges.iter().find(|range| range.axis == axis)?.ends[usize::from(is_upper)] {
            End::Formula(bound) => Some(bound.as_a_bound_of(axis, is_upper)),
            End::Other(_) => None,
        }
    }

    /// A random point of `domain` within its dependent bounds, with the share of the box that it stands for.
    pub fn draw(&mut self, domain: &Domain, random: &mut Random) -> Result<(Vec<f64>, f64)> {
        self.place(domain, |_| random.between(-1.0, 1.0))
    }

    /// The same for the point at which each axis has this `position` in [-1, 1].
    pub fn place(
        &mut self,
        domain: &Domain,
        mut position: impl FnMut(usize) -> f64,
    ) -> Result<(Vec<f64>, f64)> {
        let (mut point, mut share) = (Vec::new(), 1.0);
        for (axis, (input, whole)) in domain.inputs().iter().zip(domain.spans()).enumerate() {
            let t = position(axis);
            point.push(match self.ranges.iter().any(|range| range.axis == axis) {
                true => {
                    let span = self.span(axis, &point)?;
                    share *= span.width() / whole.width();
                    span.point(t)
                }
                false => input.point(t),
            });
        }
        Ok((point, share))
    }

    /// That of the dependent input `axis`, given the inputs of `point` before it.
    pub fn span(&mut self, axis: usize, point: &[f64]) -> Result<Span> {
        let (names, earlier) = (&self.names, &point[..axis]);
        let range =
            self.ranges.iter_mut().find(|range| range.axis == axis).expect("it is dependent");
        let key: Vec<u64> = earlier.iter().map(|x| x.to_bits()).collect();
        if let Some(&span) = range.known.get(&key) {
            return Ok(span);
        }
        let fail = |kind, fault: String| {
            let place: Vec<String> = names
                .iter()
                .zip(earlier)
                .map(|(name, x)| format!("{}={x}", excerpt(name)))
                .collect();
            Error::new(
                kind,
                format!(
                    "the bounds of `{}` {fault} at {}",
                    excerpt(&names[axis]),
                    place.join(", ")
                ),
            )
        };
        let mut padded = earlier.to_vec();
        padded.resize(names.len(), 0.0);
        let [low, high] = range.ends.each_mut().map(|end| match end {
            End::Formula(formula) => Ok(formula.evaluate(&padded, 1)[0]),
            End::Other(BoundKind::Function(function)) => function(earlier).map_err(|cause| {
                fail(ErrorKind::Function, format!("failed ({cause})")).caused_by(cause)
            }),
            End::Other(BoundKind::Number(number)) => Ok(*number),
            End::Other(BoundKind::Formula(_)) => unreachable!("formulas are parsed"),
        });
        let (low, high) = (low?, high?);
        if !(low.is_finite() && high.is_finite()) {
            return Err(fail(
                ErrorKind::Argument,
                format!("must be finite, but are {low} and {high}"),
            ));
        }
        if low - high
            > ROUNDING
                * low
                    .abs()
                    .max(high.abs())
                    .max(earlier.iter().fold(0.0, |most, x| x.abs().max(most)))
        {
            return Err(fail(
                ErrorKind::Argument,
                format!("cross: the lower is {low} and the upper {high}"),
            ));
        }
        let span = Span { low: low.min(high), high };
        if range.ends.iter().any(|end| matches!(end, End::Other(BoundKind::Function(_)))) {
            range.known.insert(key, span);
        }
        Ok(span)
    }

    /// Moves `point`, which may be only the first inputs, to within its dependent bounds. Returns whether
    /// it was there already.
    pub fn clamp(&mut self, point: &mut [f64]) -> Result<bool> {
        let mut was_inside = true;
        for index in 0..self.ranges.len() {
            let axis = self.ranges[index].axis;
            if axis < point.len() {
                let span = self.span(axis, point)?;
                was_inside &= span.contains(point[axis]);
                point[axis] = span.clamp(point[axis]);
            }
        }
        Ok(was_inside)
    }

    /// Whether the function may be called at each of `points`.
    pub fn allow(&mut self, points: &[f64]) -> Result<Vec<bool>> {
        let holds = self.condition.as_ref().map(|condition| condition.evaluate(points, 1));
        let mut allowed = Vec::new();
        for (index, point) in points.chunks(self.names.len()).enumerate() {
            allowed.push(
                holds.as_ref().is_none_or(|holds| holds[index] > 0.0)
                    && self.clamp(&mut point.to_vec())?,
            );
        }
        Ok(allowed)
    }

    /// The greatest upper bound of a range over the `spans` of the inputs before it, or for the `end` 0
    /// the negative of its least lower bound.
    fn extreme(&mut self, range: usize, spans: &[Span], end: usize) -> Result<f64> {
        let (axis, random) = (self.ranges[range].axis, &mut Random::new(0, 0));
        let mut height = |point: &mut [f64]| -> Result<f64> {
            self.clamp(point)?;
            self.span(axis, point).map(|span| [-span.low, span.high][end])
        };
        let (mut best, mut least) = ((f64::NEG_INFINITY, Vec::new()), f64::INFINITY);
        for trial in 0..(TRIALS * axis).max(1) {
            // Bounds are most often extreme at a vertex, or in the middle.
            let mut place = || {
                if trial % 2 == 0 {
                    random.below(3) as f64 - 1.0
                } else {
                    random.between(-1.0, 1.0)
                }
            };
            let mut point: Vec<f64> = spans.iter().map(|span| span.point(place())).collect();
            let own = height(&mut point)?;
            least = least.min(own);
            if own > best.0 {
                best = (own, point);
            }
        }
        let (first, mut step) = (best.0, 1.0 / 8.0);
        while step > LAST_STEP {
            let before = best.0;
            for (input, sign) in (0..axis).flat_map(|input| [(input, -1.0), (input, 1.0)]) {
                let mut point = best.1.clone();
                point[input] =
                    spans[input].clamp(point[input] + sign * step * spans[input].width());
                let own = height(&mut point)?;
                if own > best.0 {
                    best = (own, point);
                }
            }
            step /= if best.0 > before { 1.01 } else { 4.0 };
        }
        Ok(best.0 + if best.0 > first { 64.0 * LAST_STEP * (best.0 - least) } else { 0.0 })
    }
}
