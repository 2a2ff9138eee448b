//! The one error type of the library.

use std::{fmt, io, path::Path};

use crate::base::text::visible;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Any error that a user's function may return.
pub type Cause = Box<dyn std::error::Error + Send + Sync>;

/// What went wrong, for callers that treat failures differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument or option makes no sense, or asks for the impossible.
    Argument,
    /// A formula could not be parsed.
    Formula,
    /// The function failed to return values.
    Function,
    /// The function has a pole, a NaN region or an overflow in the domain.
    Singular,
    /// A point lies outside the model's domain.
    Outside,
    /// A file could not be read or written.
    Io,
    /// A model file or a table is malformed.
    Format,
    /// A journal is malformed, in use, or belongs to another function.
    Journal,
    /// Points were added to the journal, and their values are awaited.
    Waiting,
    /// The progress callback asked to stop.
    Interrupted,
    /// A budget of calls or seconds ran out before there was any model.
    Budget,
    /// A model could be proved neither right nor wrong.
    Unproved,
}

/// A failure, with a message that names its cause.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    point: Option<Vec<f64>>,
    cause: Option<Cause>,
}

impl Error {
    #[doc(hidden)]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), point: None, cause: None }
    }

    #[doc(hidden)]
    pub fn argument(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Argument, message)
    }

    #[doc(hidden)]
    pub fn format(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Format, message)
    }

    /// `action` completes "cannot …", as in "read".
    #[doc(hidden)]
    pub fn io(action: &str, path: &Path, cause: io::Error) -> Self {
        let message = format!("cannot {action} {}: {cause}", path.display());
        Self::new(ErrorKind::Io, message).caused_by(cause.into())
    }

    #[doc(hidden)]
    pub fn at(mut self, point: &[f64]) -> Self {
        self.point = Some(point.to_vec());
        self
    }

    #[doc(hidden)]
    pub fn caused_by(mut self, cause: Cause) -> Self {
        self.cause = Some(cause);
        self
    }

    #[doc(hidden)]
    pub fn into_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    /// Puts the name of a file, say, before the message.
    #[doc(hidden)]
    pub fn within(mut self, place: impl fmt::Display) -> Self {
        self.message = format!("{place}: {}", self.message);
        self
    }

    /// The class of failure.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The point of the domain where the failure happened, if there is one.
    pub fn point(&self) -> Option<&[f64]> {
        self.point.as_deref()
    }

    /// The underlying error, such as the one that the user's function returned.
    pub fn into_cause(self) -> Option<Cause> {
        self.cause
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A message may have several lines, and quotes names and files that anyone may have written.
        f.write_str(&self.message.split('\n').map(visible).collect::<Vec<_>>().join("\n"))
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.cause.as_deref().map(|cause| cause as _)
    }
}

/// A hint to append to a message about an unknown name: the nearest known one, or nothing.
pub fn did_you_mean<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let distance = |other: &str| strsim::osa_distance(&name.to_lowercase(), &other.to_lowercase());
    known
        .into_iter()
        .min_by_key(|other| (distance(other), !name.starts_with(other)))
        // About one slip in three letters still looks like the same word.
        .filter(|other| distance(other) <= (name.chars().count() + 1) / 3)
        .map_or_else(String::new, |other| format!("; did you mean `{other}`?"))
}

/// Defines an option that users pick by name, with `FromStr`, `Display` and serde to match.
#[macro_export]
macro_rules! named_choice {
    (
        $(#[$meta:meta])* $visibility:vis enum $name:ident ($noun:literal) {
            $($(#[$variant_meta:meta])* $variant:ident = $text:literal,)+
        }
    ) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        $(#[$meta])*
        #[non_exhaustive]
        $visibility enum $name {
            $($(#[$variant_meta])* #[serde(rename = $text)] $variant,)+
        }

        impl std::str::FromStr for $name {
            type Err = $crate::base::error::Error;

            fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
                match text {
                    $($text => Ok(Self::$variant),)+
                    _ => Err($crate::base::error::Error::argument(format!(
                        "unknown {} `{text}`; choose from {}", $noun, [$($text),+].join(", ")
                    ))),
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(match self { $(Self::$variant => $text,)+ })
            }
        }
    };
}
pub use named_choice;
