//! Why work ended short of the tolerance.

use std::fmt;

use mulnet_runtime::{
    base::error::{Error, ErrorKind},
    model::report::{counted, shown},
};

/// Fewer held-out rows than this cannot vouch for a tolerance.
pub(crate) const MIN_VOUCHING_ROWS: usize = 20;

/// Code steers by the variant. Its sentence is for the report alone.
#[derive(Clone, Debug, PartialEq)]
pub enum Stop {
    /// The whole budget, of which learning must leave a part for the checks.
    Calls(usize),
    Time,
    Work,
    /// One of those three, during the checks.
    Unchecked(Box<Stop>),
    /// The checks refuted the reference in each of so many rounds.
    Refuted(u64),
    /// The checks of the finished network found the reference wrong.
    Missed,
    /// An input needs a higher degree than this.
    Degree(usize),
    /// A learner that had a stand-in gave way to it.
    Slow,
    /// The function has a value that a change of variable cannot take.
    OutOfRange,
    /// The function jumps at this point, where a chart has too few digits to tell the two sides apart.
    Jump(String),
    /// A border runs through this point, and could not be followed. It may have a cause.
    Border(String, Option<Box<Stop>>),
    /// What the prover could not show.
    Unproved(String),
    /// With its standard deviation.
    Noise(f64),
    Rounding,
    /// What the analysis of single precision found.
    Floats(String),
    /// With the highest degree that they allow, if there is one polynomial.
    Levels(usize, Option<usize>),
    /// Its degrees, and the option that forbids pieces.
    OnePolynomial(String, &'static str),
    Coefficients(usize),
    /// The limit, the least size that meets the tolerance if any does, and whether even the smallest
    /// network is over the limit.
    Bytes {
        most: usize,
        least: Option<usize>,
        is_exceeded: bool,
    },
    /// A monotone spline has not come close enough.
    Spline,
    /// The derivative that misses its tolerance, its error and where.
    Derivative(String, f64, String),
    /// A region of a callable may narrow to a tip, across which errors of the values are amplified without end.
    Tip,
    /// What kept the network of a table from the accuracy of its models.
    Cramped(String),
    /// No network of a table is within so many bytes.
    TooLarge(usize),
    /// So many components leave too much of a field.
    Components(usize),
    /// The best network of a method that the user chose.
    Method(String),
    /// The held-out rows of this target err by too much.
    Rows(String),
    /// They leave room for this error.
    Uncertain(String, f64),
    FewRows,
    /// The model of this target is cut off far from the values of the rows, which may add this error.
    CutOff(String, f64),
    /// What may lie between the few values that an input of a table takes.
    Gaps(String),
}

impl Stop {
    /// Whether learning or checking was cut short, or had too little to go on. The tolerance
    /// is then not met, however small the errors that were seen. The other stops only explain
    /// an error that is too large.
    pub fn is_unfinished(&self) -> bool {
        use Stop::*;
        matches!(
            self,
            Calls(_) | Time | Work | Unchecked(_) | Refuted(_) | Degree(_) | Slow | Unproved(_)
        ) || matches!(
            self,
            Jump(_)
                | Border(..)
                | Uncertain(..)
                | FewRows
                | CutOff(..)
                | Gaps(_)
                | TooLarge(_)
                | Derivative(..)
                | Tip
                | Bytes { is_exceeded: true, .. }
        )
    }

    pub(crate) fn is_for_calls(&self) -> bool {
        matches!(self, Self::Calls(_))
            || matches!(self, Self::Unchecked(stop) if stop.is_for_calls())
    }

    /// Whether a kink or a jump may be to blame.
    pub(crate) fn may_be_a_border(&self) -> bool {
        matches!(self, Self::Refuted(_) | Self::Degree(_) | Self::Jump(_) | Self::Work)
    }

    /// Whether more calls would not help, so that the error reached is about the least there is.
    pub fn is_floor(&self) -> bool {
        matches!(self, Self::Noise(_) | Self::Rounding)
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&match self {
            Self::Calls(calls) => {
                format!("too little is left of the budget of {}; raise max-calls", counted(*calls, "call"))
            }
            Self::Time => "the time limit was reached; raise max-seconds".into(),
            Self::Work => "the budget of work ran out; raising max-calls raises it too".into(),
            Self::Unchecked(stop) => format!("{stop} (the checks could not be finished)"),
            Self::Refuted(rounds) => format!("the checks found new errors in each of {rounds} rounds"),
            Self::Degree(degree) => format!(
                "an input needs a degree above {degree}, as at a kink or a jump; fit each side on its own"
            ),
            Self::Missed => "the last checks found an error that learning had not seen; raise checks".into(),
            Self::Slow => "progress was slow".into(),
            Self::OutOfRange => "the function left the range of a change of variable".into(),
            Self::Jump(place) => format!("the function jumps at {place}, which a change of variable cannot place exactly; fit each side on its own"),
            Self::Border(place, None) => format!("the border through {place} could not be resolved; leave that place out, or loosen the tolerance"),
            Self::Border(place, Some(cause)) => format!("the border through {place} could not be resolved: {cause}"),
            Self::Noise(noise) => format!("the function has noise of about {noise:.1e}"),
            Self::Rounding => "the rounding of doubles limits the accuracy".into(),
            Self::Derivative(name, error, place) => format!("{name} may be off by {} of its largest size, at {place}", shown(*error)),
            Self::Tip => "a border leaves the box or meets another, and the derivatives of a callable cannot be checked \
                where a region narrows to a tip; fit a part of the box, or give a formula".into(),
            Self::Spline => "a monotone spline has no jumps, and cannot follow this function so closely".into(),
            Self::TooLarge(most) => format!("max-bytes allows {most}, and the smallest network takes more"),
            Self::Unproved(finding) | Self::Cramped(finding) | Self::Floats(finding) | Self::Gaps(finding) => finding.clone(),
            Self::Rows(name) => format!("no model of `{name}` does better on held-out rows; more or cleaner rows may help"),
            Self::Uncertain(name, error) => format!("the held-out rows leave room for an error of {} in `{name}`", shown(*error)),
            Self::CutOff(name, error) => format!("`{name}` leaves the range of the rows and is cut off, which may add an error of {}; add rows where it is most extreme", shown(*error)),
            Self::FewRows => format!("it takes {MIN_VOUCHING_ROWS} rows to vouch for a tolerance"),
            Self::Levels(levels, None) => {
                format!("{} allow no more; raise max-levels", counted(*levels, "level"))
            }
            Self::Levels(levels, Some(degree)) => format!(
                "with {} the degree is at most {degree}; allow more with `max-levels`",
                counted(*levels, "level")
            ),
            Self::OnePolynomial(degrees, option) => format!(
                "one polynomial of degree {degrees} cannot follow this function; without {option}, pieces may"
            ),
            Self::Coefficients(most) => format!("the network would need more than {most} coefficients"),
            Self::Bytes { most, least: Some(least), .. } => format!(
                "the tolerance takes {least} bytes, and max-bytes allows {most}; raise one of them"
            ),
            Self::Bytes { most, least: None, .. } => {
                format!("max-bytes allows {most}, but a larger network would miss the tolerance too")
            }
            Self::Components(count) => format!(
                "{} do not hold the field: it is noisy, or has a front that moves",
                counted(*count, "component")
            ),
            Self::Method(best) => format!("{best} got no closer; leave the method to be chosen"),
        })
    }
}

/// Why a step that calls the function did not finish.
#[derive(Debug)]
pub enum Halt {
    /// The fit goes on with what it has.
    Stopped(Stop),
    /// The fit ends.
    Failed(Error),
}

/// The result of such a step.
pub type Budgeted<T> = Result<T, Halt>;

/// The stop that ended a step, if any, for a caller that can go on without the rest of it.
pub fn stop_of(step: Budgeted<()>) -> Result<Option<Stop>, Error> {
    match step {
        Ok(()) => Ok(None),
        Err(Halt::Stopped(stop)) => Ok(Some(stop)),
        Err(Halt::Failed(error)) => Err(error),
    }
}

impl From<Stop> for Halt {
    fn from(stop: Stop) -> Self {
        Self::Stopped(stop)
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// A stop that nobody could go on from has left no model.
impl From<Halt> for Error {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Stopped(stop) => Self::new(ErrorKind::Budget, stop.to_string()),
            Halt::Failed(error) => error,
        }
    }
}
