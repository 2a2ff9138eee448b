//! Messages and exit statuses.

use std::io::{self, Write};

use mulnet::{ErrorKind, visible};

pub(crate) type Result<T = ()> = std::result::Result<T, Failure>;

/// Any end other than success.
pub(crate) struct Failure {
    status: u8,
    message: String,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self { status: 1, message: format!("error: {}", message.into()) }
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self { status: 2, ..Self::new(message) }
    }

    pub fn missed(message: String) -> Self {
        Self { status: 3, message }
    }

    /// Prints the message, and returns the exit status.
    pub fn report(self) -> u8 {
        if !self.message.is_empty() {
            tell(&self.message);
        }
        self.status
    }
}

/// Prints to standard error, and unlike `eprintln!` does not panic if that is closed.
pub(crate) fn tell(message: &str) {
    let lines: Vec<String> = message.split('\n').map(visible).collect();
    let _ = writeln!(io::stderr(), "{}", lines.join("\n"));
}

impl From<mulnet::Error> for Failure {
    fn from(error: mulnet::Error) -> Self {
        match error.kind() {
            ErrorKind::Unproved => Self::missed(error.to_string()),
            ErrorKind::Waiting => Self { status: 4, message: error.to_string() },
            // What a shell reports for Ctrl-C.
            ErrorKind::Interrupted => Self { status: 130, message: error.to_string() },
            ErrorKind::Argument | ErrorKind::Formula => Self::usage(error.to_string()),
            _ => Self::new(error.to_string()),
        }
    }
}

/// For errors in writing results.
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            // The reader, such as `head`, has all it wants.
            io::ErrorKind::BrokenPipe => Self { status: 0, message: String::new() },
            _ => Self::new(format!("cannot write the results: {error}")),
        }
    }
}
