//! The named inputs of a function, and their ranges.

use std::{collections::HashSet, fmt};

use serde::{Deserialize, Serialize};

use crate::{
    base::{
        error::{Error, Result},
        text::{excerpt, visible},
    },
    geometry::{input::Input, region::Span},
};

/// The named inputs of a function, each with the values that it takes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<SavedInput>", into = "Vec<SavedInput>")]
pub struct Domain {
    names: Vec<String>,
    inputs: Vec<Input>,
    /// An infinite end stands at the largest double.
    spans: Vec<Span>,
}

/// An infinite end is null.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedInput {
    name: String,
    low: Option<f64>,
    high: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    kind: Option<SavedKind>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum SavedKind {
    Log,
    Integers,
    Choices(Vec<String>),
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
        Self::with_inputs(
            inputs.into_iter().map(|(name, low, high)| (name, Input::Real(low, high))),
        )
    }

    /// A domain whose inputs may be of any kind.
    ///
    /// ```
    /// # use mulnet_runtime::geometry::{domain::Domain, input::Input};
    /// let gases = Input::Choices(vec!["argon".into(), "neon".into()]);
    /// let domain = Domain::with_inputs([("gas", gases), ("P", Input::Log(1e2, 1e7))])?;
    /// assert_eq!(domain.index_of("gas", "neon")?, 1.0);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn with_inputs<N: Into<String>>(
        inputs: impl IntoIterator<Item = (N, Input)>,
    ) -> Result<Self> {
        let (names, inputs): (Vec<String>, Vec<Input>) =
            inputs.into_iter().map(|(name, input)| (name.into(), input)).unzip();
        check_names("input", &names)?;
        for (name, input) in names.iter().zip(&inputs) {
            if let Some(fault) = input.fault() {
                let range = excerpt(&input.to_string());
                return Err(Error::argument(format!(
                    "the range of `{name}` is {range}, but {fault}"
                )));
            }
        }
        Ok(Self { names, spans: inputs.iter().map(Input::span).collect(), inputs })
    }

    /// The same names on other `spans`. Where an input `is_whole`, so are its points still.
    #[doc(hidden)]
    pub fn on_spans(&self, spans: Vec<Span>, is_whole: impl Fn(usize) -> bool) -> Self {
        let input = |(axis, span): (usize, &Span)| match is_whole(axis) {
            true => self.inputs[axis].clone(),
            false => Input::Real(span.low, span.high),
        };
        Self {
            names: self.names.clone(),
            inputs: spans.iter().enumerate().map(input).collect(),
            spans,
        }
    }

    /// The values that each input takes.
    pub fn inputs(&self) -> &[Input] {
        &self.inputs
    }

    /// The number that stands for `label` in a point, for the choice called `name`.
    pub fn index_of(&self, name: &str, label: &str) -> Result<f64> {
        let axis = self.names.iter().position(|known| known == name);
        let labels = axis.map_or(&[][..], |axis| self.inputs[axis].labels());
        let (name, shown) = (excerpt(name), excerpt(label));
        match labels.iter().position(|known| known == label) {
            Some(index) => Ok(index as f64),
            None if labels.is_empty() => {
                Err(Error::argument(format!("there is no choice `{name}`")))
            }
            None => Err(Error::argument(format!(
                "`{name}` has no label `{shown}`; its labels are {}",
                excerpt(&labels.join(", "))
            ))),
        }
    }

    /// Whether all its inputs are plain finite ranges.
    #[doc(hidden)]
    pub fn is_box(&self) -> bool {
        self.refuse_unless("", is_plain).is_ok()
    }

    /// For a `method` that takes only those.
    #[doc(hidden)]
    pub fn require_box(&self, method: &str) -> Result<()> {
        self.refuse_unless(method, is_plain)
    }

    /// Names the first input that `method` cannot take.
    #[doc(hidden)]
    pub fn refuse_unless(&self, method: &str, is_taken: impl Fn(&Input) -> bool) -> Result<()> {
        let found = self.names.iter().zip(&self.inputs).find(|(_, input)| !is_taken(input));
        let Some((name, input)) = found else { return Ok(()) };
        let kind = match input {
            _ if input.is_infinite() => "an infinite range",
            Input::Log(..) => "a `log` range",
            Input::Integers(..) => "whole numbers",
            _ => "a choice of labels",
        };
        let range = excerpt(&format!("{name}={input}"));
        Err(Error::argument(format!("{method} cannot take {kind}, as in {range}")))
    }

    #[doc(hidden)]
    pub fn contains(&self, point: &[f64]) -> bool {
        let mut axes = self.spans.iter().zip(&self.inputs).zip(point);
        axes.all(|((span, input), &x)| span.contains(x) && (!input.is_whole() || x.fract() == 0.0))
    }

    /// The names of the inputs.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The lower and upper bound of each input. Those of a choice are its first and last index.
    pub fn bounds(&self) -> impl ExactSizeIterator<Item = (f64, f64)> + '_ {
        self.inputs.iter().map(Input::bounds)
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
        let axes = self.names.iter().zip(&self.inputs).zip(point);
        let parts = axes.map(|((name, input), &x)| format!("{name}={}", input.spelled(x)));
        visible(&parts.collect::<Vec<_>>().join(", "))
    }
}

fn is_plain(input: &Input) -> bool {
    matches!(input, Input::Real(..)) && !input.is_infinite()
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
        for (index, (name, input)) in self.names.iter().zip(&self.inputs).enumerate() {
            let gap = if index == 0 { "" } else { " " };
            write!(f, "{gap}{}={input}", visible(name))?;
        }
        Ok(())
    }
}

impl TryFrom<Vec<SavedInput>> for Domain {
    type Error = Error;

    fn try_from(saved: Vec<SavedInput>) -> Result<Self> {
        let input = |SavedInput { name, low, high, kind }| {
            let (low, high) = (low.unwrap_or(f64::NEG_INFINITY), high.unwrap_or(f64::INFINITY));
            let input = match kind {
                None => return Ok((name, Input::Real(low, high))),
                Some(SavedKind::Log) => Input::Log(low, high),
                Some(SavedKind::Integers) => Input::Integers(low as i64, high as i64),
                Some(SavedKind::Choices(labels)) => Input::Choices(labels),
            };
            match input.bounds() == (low, high) {
                true => Ok((name, input)),
                false => Err(Error::format(format!("the bounds of `{name}` do not suit its kind"))),
            }
        };
        Self::with_inputs(saved.into_iter().map(input).collect::<Result<Vec<_>>>()?)
    }
}

impl From<Domain> for Vec<SavedInput> {
    fn from(domain: Domain) -> Self {
        let saved = |(name, input): (String, Input)| {
            let [low, high] =
                <[f64; 2]>::from(input.bounds()).map(|end| end.is_finite().then_some(end));
            let kind = match input {
                Input::Real(..) => None,
                Input::Log(..) => Some(SavedKind::Log),
                Input::Integers(..) => Some(SavedKind::Integers),
                Input::Choices(labels) => Some(SavedKind::Choices(labels)),
            };
            SavedInput { name, low, high, kind }
        };
        domain.names.into_iter().zip(domain.inputs).map(saved).collect()
    }
}
