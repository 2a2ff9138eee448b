//! Telling the caller how long work is going, and letting the caller stop it.

use std::{
    ops::ControlFlow,
    time::{Duration, Instant},
};

use crate::base::error::{Error, ErrorKind, Result};

/// The state of work in progress.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Progress {
    /// What is being done, in a word or two.
    pub stage: &'static str,
    /// The calls of the function so far.
    pub calls: usize,
    /// A rough estimate of the share that is done, from 0 to 1.
    pub fraction: f64,
}

pub type Callback<'a> = Box<dyn FnMut(&Progress) -> ControlFlow<()> + 'a>;

/// Often enough for Ctrl-C to feel immediate.
const INTERVAL: Duration = Duration::from_millis(50);

/// Calls a progress callback now and then.
pub struct Watch<'a> {
    pub progress: Progress,
    callback: Option<Callback<'a>>,
    last: Instant,
}

impl<'a> Watch<'a> {
    pub fn new(callback: Option<Callback<'a>>) -> Self {
        Self { progress: Progress::default(), callback, last: Instant::now() }
    }

    /// One for a part of the work, whose own progress is not shown but which can be stopped.
    pub fn nested(&mut self) -> Watch<'_> {
        Watch::new(Some(Box::new(|_| match self.tick() {
            Ok(()) => ControlFlow::Continue(()),
            Err(_) => ControlFlow::Break(()),
        })))
    }

    /// Fails if the callback asks to stop. It is cheap enough for inner loops of a microsecond.
    pub fn tick(&mut self) -> Result<()> {
        let Some(callback) = self.callback.as_mut().filter(|_| self.last.elapsed() >= INTERVAL)
        else {
            return Ok(());
        };
        self.last = Instant::now();
        match callback(&self.progress) {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(()) => Err(Error::new(ErrorKind::Interrupted, "interrupted")),
        }
    }
}
