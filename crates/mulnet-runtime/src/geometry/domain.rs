//! The named inputs of a function, and their ranges.

use std::{collections::HashSet, fmt};

use serde::{Deserialize, Serialize};

use crate::{
    base::{
        error::{Error, Result},
        float::Exact,
        text::visible,
    },
    geometry::region::Span,
};

/// Beyond these, the map to [-1, 1] overflows or loses digits.
const WIDTHS: std::ops::RangeInclusive<f64> = 1e-300..=1e300;

/// A box of named inputs. It includes its ends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<SavedInput>", into = "Vec<SavedInput>")]
pub struct Domain {
    names: Vec<String>,
    spans: Vec<Span>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedInput {
    name: String,
    low: f64,
    high: f64,
}

impl Domain {
    /// A domain from the name, lower bound and upper bound of each input, in order.
    ///
    /// ```
    /// # use mulnet_runtime::geometry::domain::Domain;
    /// let domain = Domain::new([("T", 300.0, 450.0), ("P", 1e6, 2e7)])?;
    /// assert_eq!(domain.names(), ["T", "P"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn new<N: Into<String>>(inputs: impl IntoIterator<Item = (N, f64, f64)>) -> Result<Self> {
        let (names, spans): (Vec<String>, Vec<Span>) =
            inputs.into_iter().map(|(name, low, high)| (name.into(), Span { low, high })).unzip();
        check_names("input", &names)?;
        for (name, span) in names.iter().zip(&spans) {
            let fault = if !(span.low.is_finite() && span.high.is_finite()) {
                "its bounds must be finite"
            } else if span.low > span.high {
                "its lower bound is above its upper bound"
            } else if span.low == span.high {
                "it is empty; make that input a constant instead"
            } else if !WIDTHS.contains(&span.width()) {
                "its width must lie between 1e-300 and 1e300"
            } else {
                continue;
            };
            let (low, high) = (Exact(span.low), Exact(span.high));
            return Err(Error::argument(format!(
                "the range of `{name}` is {low}:{high}, but {fault}"
            )));
        }
        Ok(Self { names, spans })
    }

    /// The names of the inputs.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The lower and upper bound of each input.
    pub fn bounds(&self) -> impl ExactSizeIterator<Item = (f64, f64)> + '_ {
        self.spans.iter().map(|span| (span.low, span.high))
    }

    #[doc(hidden)]
    pub fn dimension(&self) -> usize {
        self.spans.len()
    }

    #[doc(hidden)]
    pub fn spans(&self) -> &[Span] {
        &self.spans
    }

    /// A point as users write it: `x=1.5, y=2`.
    #[doc(hidden)]
    pub fn describe(&self, point: &[f64]) -> String {
        let parts = self.names.iter().zip(point).map(|(name, &x)| format!("{name}={}", Exact(x)));
        visible(&parts.collect::<Vec<_>>().join(", "))
    }
}

/// Refuses a list of names that is empty, or has a blank or a repeated one.
pub fn check_names(noun: &str, names: &[String]) -> Result<()> {
    if names.is_empty() {
        return Err(Error::argument(format!("there must be at least one {noun}")));
    }
    let mut seen = HashSet::new();
    for name in names {
        if name.trim().is_empty() {
            return Err(Error::argument(format!("an {noun} has no name")));
        }
        if !seen.insert(name) {
            return Err(Error::argument(format!("the {noun} `{name}` is named twice")));
        }
    }
    Ok(())
}

impl fmt::Display for Domain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (name, span)) in self.names.iter().zip(&self.spans).enumerate() {
            let gap = if index == 0 { "" } else { " " };
            write!(f, "{gap}{}={}:{}", visible(name), Exact(span.low), Exact(span.high))?;
        }
        Ok(())
    }
}

impl TryFrom<Vec<SavedInput>> for Domain {
    type Error = Error;

    fn try_from(inputs: Vec<SavedInput>) -> Result<Self> {
        Self::new(inputs.into_iter().map(|input| (input.name, input.low, input.high)))
    }
}

impl From<Domain> for Vec<SavedInput> {
    fn from(domain: Domain) -> Self {
        let inputs = domain.names.into_iter().zip(domain.spans);
        inputs.map(|(name, Span { low, high })| SavedInput { name, low, high }).collect()
    }
}
