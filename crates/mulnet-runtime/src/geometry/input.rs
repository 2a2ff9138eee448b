//! The values that one input takes.

use std::fmt;

use crate::{
    base::{float::Exact, text::visible},
    geometry::region::Span,
};

/// Beyond these, the map to [-1, 1] overflows or loses digits.
const WIDTHS: std::ops::RangeInclusive<f64> = 1e-300..=1e300;
/// The distance from a finite end up to this size to any double is a double too.
const MAX_END_OF_INFINITE: f64 = 1e280;
/// Up to here, doubles hold whole numbers and the halves between them.
const MAX_WHOLE: u64 = 1_000_000_000_000_000;
pub const MAX_LABELS: usize = 1000;

/// The values that an input takes. Ranges include their ends.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Input {
    /// The numbers from the first to the second. With an infinite end, all finite ones on that side.
    Real(f64, f64),
    /// The same, with a hint that they matter by their logarithm. It also weights a mean error, and
    /// sets the axis of plots.
    Log(f64, f64),
    /// Whole numbers only.
    Integers(i64, i64),
    /// One of these labels. A point holds its index.
    Choices(Vec<String>),
}

impl Input {
    /// The least and the greatest number that a point may hold for it.
    pub fn bounds(&self) -> (f64, f64) {
        match *self {
            Self::Real(low, high) | Self::Log(low, high) => (low, high),
            Self::Integers(low, high) => (low as f64, high as f64),
            Self::Choices(ref labels) => (0.0, labels.len() as f64 - 1.0),
        }
    }

    #[doc(hidden)]
    pub fn is_whole(&self) -> bool {
        matches!(self, Self::Integers(..) | Self::Choices(_))
    }

    #[doc(hidden)]
    pub fn is_infinite(&self) -> bool {
        let (low, high) = self.bounds();
        low.is_infinite() || high.is_infinite()
    }

    /// There are none unless it is a choice.
    #[doc(hidden)]
    pub fn labels(&self) -> &[String] {
        if let Self::Choices(labels) = self { labels } else { &[] }
    }

    pub(super) fn span(&self) -> Span {
        let (low, high) = self.bounds();
        Span { low: low.max(f64::MIN), high: high.min(f64::MAX) }
    }

    /// The value at `t` of [-1, 1], such that even steps give values as the input is meant to be used.
    #[doc(hidden)]
    pub fn point(&self, t: f64) -> f64 {
        let (span, (low, high)) = (self.span(), self.bounds());
        span.clamp(match *self {
            _ if low.is_infinite() && high.is_infinite() => t / (1.0 - t * t),
            _ if high.is_infinite() => low + low.abs().max(1.0) * (1.0 + t) / (1.0 - t),
            _ if low.is_infinite() => high - high.abs().max(1.0) * (1.0 - t) / (1.0 + t),
            Self::Real(..) => span.point(t),
            Self::Log(..) => {
                let [from, to] = [low, high].map(|end| end.abs().ln());
                (from.midpoint(to) + t * (to - from) / 2.0).exp().copysign(low)
            }
            _ => Span { low: low - 0.5, high: high + 0.5 }.point(t).round(),
        })
    }

    /// One of its values as users write it.
    #[doc(hidden)]
    pub fn spelled(&self, x: f64) -> String {
        let label = self.labels().get(x as usize).filter(|_| x >= 0.0 && x.fract() == 0.0);
        label.cloned().unwrap_or_else(|| Exact(x).to_string())
    }

    /// What is wrong with it, if anything.
    pub(super) fn fault(&self) -> Option<&'static str> {
        let ((low, high), labels) = (self.bounds(), self.labels());
        let is_repeat = |(index, label): (usize, &String)| labels[..index].contains(label);
        let finite_end = [low, high].into_iter().find(|end| end.is_finite()).unwrap_or(0.0);
        Some(match *self {
            Self::Choices(_) if !(2..=MAX_LABELS).contains(&labels.len()) => {
                "a choice needs 2 to 1,000 labels"
            }
            Self::Choices(_) if labels.iter().any(|label| label.trim().is_empty()) => {
                "a label is blank"
            }
            Self::Choices(_) if labels.iter().enumerate().any(is_repeat) => "a label comes twice",
            Self::Integers(low, high)
                if low.unsigned_abs().max(high.unsigned_abs()) > MAX_WHOLE =>
            {
                "whole numbers must lie within 1e15 of zero"
            }
            _ if low.is_nan() || high.is_nan() => "its bounds must be numbers",
            _ if low > high => "its lower bound is above its upper bound",
            _ if low == high => "it is empty; make that input a constant instead",
            Self::Log(..) if low <= 0.0 && high >= 0.0 => {
                "a `log` range must not include zero; move that end, or leave `log` out"
            }
            _ if self.is_infinite() && finite_end.abs() > MAX_END_OF_INFINITE => {
                "its finite end must lie within 1e280 of zero"
            }
            _ if !self.is_infinite() && !WIDTHS.contains(&(high - low)) => {
                "its width must lie between 1e-300 and 1e300, or be infinite"
            }
            _ => return None,
        })
    }
}

/// As the command's `--on` takes it.
impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Real(low, high) => write!(f, "{}:{}", Exact(low), Exact(high)),
            Self::Log(low, high) => write!(f, "{}:{}:log", Exact(low), Exact(high)),
            Self::Integers(low, high) => write!(f, "{low}..{high}"),
            Self::Choices(ref labels) => f.write_str(&visible(&labels.join(","))),
        }
    }
}
