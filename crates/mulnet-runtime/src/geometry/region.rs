//! Boxes, and the rule for halving them.

use serde::{Deserialize, Serialize};

use crate::base::float::{first_passing, middle_double};

/// Borders made by halving lie on a lattice of this many cells across the domain, for as long as
/// they can, so that the evaluator finds a point's piece by arithmetic.
pub const LATTICE_CELLS: usize = 1 << 12;

/// The doubles from `low` to `high`, both included.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "[f64; 2]", into = "[f64; 2]")]
pub struct Span {
    pub low: f64,
    pub high: f64,
}

impl From<[f64; 2]> for Span {
    fn from([low, high]: [f64; 2]) -> Self {
        Self { low, high }
    }
}

impl From<Span> for [f64; 2] {
    fn from(span: Span) -> Self {
        [span.low, span.high]
    }
}

impl Span {
    /// Every finite double.
    pub const ALL: Self = Self { low: f64::MIN, high: f64::MAX };

    #[inline]
    pub fn width(self) -> f64 {
        self.high - self.low
    }

    #[inline]
    pub fn contains(self, x: f64) -> bool {
        self.low <= x && x <= self.high
    }

    #[inline]
    pub fn clamp(self, x: f64) -> f64 {
        x.max(self.low).min(self.high)
    }

    pub fn overlap(self, other: Self) -> Option<Self> {
        let (low, high) = (self.low.max(other.low), self.high.min(other.high));
        (low <= high).then_some(Self { low, high })
    }

    /// The map of this span to [-1, 1].
    #[inline]
    pub fn frame(self) -> Frame {
        let scale = if self.width() > 0.0 { (2.0 / self.width()).min(f64::MAX) } else { 0.0 };
        Frame { centre: self.low + self.width() / 2.0, scale }
    }

    /// The point at `t` of [-1, 1]. It never leaves the span, and the ends are exact.
    #[inline]
    pub fn point(self, t: f64) -> f64 {
        let half = self.width() / 2.0;
        self.clamp(if t <= 0.0 {
            self.low + half * (1.0 + t)
        } else {
            self.high - half * (1.0 - t)
        })
    }

    /// The doubles below `border`, and the rest.
    pub fn split(self, border: f64) -> [Self; 2] {
        [Self { high: border.next_down(), ..self }, Self { low: border, ..self }]
    }

    /// The position of `x` on a lattice of `cells` cells, a power of two. Scaling by such a power
    /// is exact, so coarse lattices share their borders with fine ones.
    pub fn lattice_position(self, cells: usize, x: f64) -> f64 {
        (x - self.low) * (cells as f64 / self.width())
    }

    /// The least double in cell `index` or above, for `0 < index < cells`.
    pub fn lattice_border(self, cells: usize, index: usize) -> f64 {
        first_passing(self.low, self.high, |x| self.lattice_position(cells, x) >= index as f64)
    }

    /// Where to halve this part of `whole`. It must hold two doubles or more.
    pub fn middle(self, whole: Self) -> f64 {
        let share = self.width() / whole.width();
        let middle = if share < f64::EPSILON / 256.0 {
            // Only spans near zero get this narrow. Halving the count of their doubles gets to a
            // single one in 64 steps, where halving the width would take a thousand.
            middle_double(self.low, self.high)
        } else if share * LATTICE_CELLS as f64 > 1.5 {
            let index = whole.lattice_position(LATTICE_CELLS, self.point(0.0)).round();
            whole.lattice_border(LATTICE_CELLS, index as usize)
        } else {
            self.point(0.0)
        };
        middle.max(self.low.next_up()).min(self.high)
    }
}

/// The map (x − centre)·scale. Subtracting first keeps the digits of a domain far from zero.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Frame {
    pub centre: f64,
    pub scale: f64,
}

impl Frame {
    pub const IDENTITY: Self = Self { centre: 0.0, scale: 1.0 };

    #[inline(always)]
    pub fn apply(self, x: f64) -> f64 {
        (x - self.centre) * self.scale
    }
}

#[inline]
pub fn contains(region: &[Span], point: &[f64]) -> bool {
    region.iter().zip(point).all(|(span, &x)| span.contains(x))
}

/// The share of the volume of `whole` that `region` takes.
pub fn share(region: &[Span], whole: &[Span]) -> f64 {
    region.iter().zip(whole).map(|(part, all)| part.width() / all.width()).product()
}

/// All combinations of one coordinate from each axis, row by row, the last axis changing fastest.
pub fn grid_points(axes: &[impl AsRef<[f64]>]) -> Vec<f64> {
    let count: usize = axes.iter().map(|axis| axis.as_ref().len()).product();
    let mut points = vec![0.0; count * axes.len()];
    let mut run = count;
    for (index, axis) in axes.iter().map(AsRef::as_ref).enumerate().filter(|_| count > 0) {
        run /= axis.len();
        for (rows, &x) in points.chunks_mut(run * axes.len()).zip(axis.iter().cycle()) {
            rows.iter_mut().skip(index).step_by(axes.len()).for_each(|slot| *slot = x);
        }
    }
    points
}
