//! One input as a learner sees it.
//!
//! Whole numbers lie far apart, and so do doubles under a logarithm that is centred next to them. Such
//! a stretch of an axis is *coarse*: nodes and checks there move to values that the input can take.

use mulnet_runtime::{
    base::{
        float::{steps_between, ulp},
        random::Random,
    },
    geometry::{input::Input, region::Span},
};

use super::warp::Warp;
use crate::numerics::chebyshev;

/// A whole number stands for this much on either side, so that even draws give each the same chance.
const CELL_OF_A_WHOLE: f64 = 0.49;
/// Values are coarse if they lie this many roundings of the warp apart. A border halfway between two
/// then separates them on any processor.
const COARSE: f64 = 8.0;
/// A cell of fewer roundings than this cannot be halved to any purpose.
const NARROWEST: f64 = 64.0;
/// Functions of physics and statistics have most of their features within so many decades of 1.
const USUAL_DECADES: f64 = 9.0;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Axis {
    pub input: Input,
    pub warp: Warp,
    /// In the input's own units.
    pub given: Span,
    /// Under the warp.
    pub span: Span,
}

impl Axis {
    pub fn new(input: Input, given: Span, warp: Warp) -> Self {
        let margin = if input.is_whole() { CELL_OF_A_WHOLE } else { 0.0 };
        let span =
            Span { low: warp.apply(given.low - margin), high: warp.apply(given.high + margin) };
        Self { input, warp, given, span }
    }

    pub fn is_plain(&self) -> bool {
        self.warp == Warp::None && !self.input.is_whole()
    }

    /// The value of the input that is nearest to `u`. The ends are exact.
    pub fn invert(&self, u: f64) -> f64 {
        match u {
            _ if u <= self.span.low => self.given.low,
            _ if u >= self.span.high => self.given.high,
            _ => self.nearest(self.warp.invert(u)),
        }
    }

    pub fn nearest(&self, x: f64) -> f64 {
        self.given.clamp(if self.input.is_whole() { x.round() + 0.0 } else { x })
    }

    /// The distance from `x` to the next value of the input.
    pub fn spacing(&self, x: f64) -> f64 {
        if self.input.is_whole() { 1.0 } else { ulp(x) }
    }

    /// The next value above `x`, or below if `direction` is negative.
    pub fn next(&self, x: f64, direction: f64) -> f64 {
        self.given.clamp(match self.input.is_whole() {
            true => x + direction.signum(),
            false if direction < 0.0 => x.next_down(),
            false => x.next_up(),
        })
    }

    fn is_coarse_at(&self, x: f64) -> bool {
        let step = || self.warp.apply(self.next(x, 1.0)) - self.warp.apply(self.next(x, -1.0));
        self.input.is_whole() || !self.is_plain() && step() > 2.0 * COARSE * self.warp.rounding(x)
    }

    pub fn is_coarse_in(&self, part: Span) -> bool {
        [part.low, part.high].into_iter().any(|u| self.is_coarse_at(self.invert(u)))
    }

    /// Where the function is in fact called for `u`.
    pub fn snap(&self, u: f64) -> f64 {
        let x = self.invert(u);
        if self.is_coarse_at(x) { self.warp.apply(x) } else { u }
    }

    /// The same within `part`, unless that holds no value of the input.
    pub fn snap_within(&self, u: f64, part: Span) -> Option<f64> {
        let snapped = self.snap(u);
        let inwards = || self.warp.apply(self.next(self.invert(u), part.low - snapped));
        Some(if part.contains(snapped) { snapped } else { inwards() }).filter(|&u| part.contains(u))
    }

    /// The first and the last value of the input in `part`, and their number, if it is coarse all over.
    fn values_in(&self, part: Span) -> Option<(f64, f64, u64)> {
        let end =
            |u| Some(self.invert(self.snap_within(u, part)?)).filter(|&x| self.is_coarse_at(x));
        let (first, last) = (end(part.low)?, end(part.high)?);
        let steps =
            if self.input.is_whole() { (last - first) as u64 } else { steps_between(first, last) };
        Some((first, last, steps + 1))
    }

    /// Whether `count` nodes are all the values of the input in `part`.
    pub fn is_covered(&self, part: Span, count: usize) -> bool {
        self.values_in(part).is_some_and(|values| values.2 <= count as u64)
    }

    /// Up to `count` nested nodes of `part`.
    pub fn nodes(&self, part: Span, count: usize) -> Vec<f64> {
        let mut nodes = chebyshev::nodes(part, count);
        if let Some((first, _, all)) =
            self.values_in(part).filter(|values| values.2 <= count as u64)
        {
            let values = std::iter::successors(Some(first), |&x| Some(self.next(x, 1.0)));
            nodes.extend(values.take(all as usize).map(|x| self.warp.apply(x)));
        }
        self.snap_all(&mut nodes, part);
        nodes
    }

    /// Snaps `places` within `part`, and drops those that then repeat an earlier one.
    pub fn snap_all(&self, places: &mut Vec<f64>, part: Span) {
        if !self.is_plain() {
            let mut seen = std::collections::HashSet::new();
            let snapped = places.iter().filter_map(|&u| self.snap_within(u, part));
            *places = snapped.filter(|u| seen.insert((u + 0.0).to_bits())).collect();
        }
    }

    /// A border near `u` that leaves some of the values of `part` on each side, if it has several.
    pub fn border(&self, u: f64, part: Span) -> Option<f64> {
        let x = self.invert(u);
        if !self.is_coarse_at(x) {
            return (part.low < u && u <= part.high).then_some(u);
        }
        let [first, last] =
            [part.low, part.high].map(|end| self.snap_within(end, part).map(|u| self.invert(u)));
        let below = x.min(self.next(last?, -1.0)).max(first?);
        (first < last)
            .then(|| self.warp.apply(below).midpoint(self.warp.apply(self.next(below, 1.0))))
    }

    /// Whether the warp's rounding blurs `part`, so that no border could be placed in it exactly.
    pub fn blurs(&self, part: Span) -> bool {
        let x = self.invert(part.point(0.0));
        self.warp != Warp::None
            && !self.is_coarse_at(x)
            && part.width() < NARROWEST * self.warp.rounding(x)
    }

    /// How many powers of ten the magnitude of the input runs through, if it keeps its sign.
    pub fn decades(&self) -> f64 {
        let Span { low, high } = self.given;
        if low > 0.0 || high < 0.0 { (high.abs().log10() - low.abs().log10()).abs() } else { 0.0 }
    }

    /// A random value of the input: as it is meant to be used, or a random power of ten from an origin.
    pub fn draw(&self, random: &mut Random) -> f64 {
        let mut origins = self.warp.origins();
        if origins.is_empty() && self.decades() > 0.0 {
            origins.push(0.0);
        }
        if origins.is_empty() || self.warp != Warp::None && random.below(3) == 0 {
            return self.input.point(random.between(-1.0, 1.0));
        }
        let origin = origins[random.below(origins.len())];
        // Within the range, an origin is as near as any other point. Beyond it, the end is.
        let from = self.given.clamp(origin);
        let side = match from {
            _ if from == origin => random.between(-1.0, 1.0).signum(),
            _ => (from - origin).signum(),
        };
        let far = if side > 0.0 { self.given.high - from } else { from - self.given.low };
        let near = self.spacing(from).max((from - origin).abs() * f64::EPSILON);
        let [mut least, mut most] =
            [near.max(from.abs().min((from - origin).abs())), far].map(f64::log10);
        if random.below(4) == 0 && self.warp != Warp::None {
            least = near.log10();
        } else if random.below(2) == 0 && least < USUAL_DECADES && most > -USUAL_DECADES {
            (least, most) = (least.max(-USUAL_DECADES), most.min(USUAL_DECADES));
        }
        self.nearest(from + side * 10f64.powf(random.between(least.min(most), most)))
    }
}
