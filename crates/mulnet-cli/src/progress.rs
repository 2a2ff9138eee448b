//! Showing the progress of long work on standard error.

use std::{
    io::{self, IsTerminal},
    ops::ControlFlow,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};
use mulnet::Progress;
use signal_hook::consts::TERM_SIGNALS;

use crate::failure::tell;

/// Work that is done sooner shows no bar.
const QUIET_TIME: Duration = Duration::from_millis(500);
/// The time between lines in a log, where a bar cannot be drawn.
const LOG_INTERVAL: Duration = Duration::from_secs(15);
const STEPS: u64 = 1000;

/// The bar disappears when this is dropped.
pub(crate) struct Display {
    started: Instant,
    logged: Instant,
    bar: Option<ProgressBar>,
    is_interrupted: Arc<AtomicBool>,
}

/// The signal of a closed terminal, unless it is being ignored, as under `nohup`.
#[cfg(unix)]
fn hangup() -> Option<&'static libc::c_int> {
    // SAFETY: zeros are a valid `sigaction`, and without a new action the call only fills it in.
    let action = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut action);
        action
    };
    (action.sa_sigaction != libc::SIG_IGN).then_some(&libc::SIGHUP)
}

impl Display {
    pub fn new() -> Self {
        let now = Instant::now();
        Self { started: now, logged: now, bar: None, is_interrupted: Arc::default() }
    }

    /// Turns Ctrl-C and its like into an orderly stop, for work that has processes to end.
    pub fn catching_signals(self) -> Self {
        #[cfg(unix)]
        let signals = TERM_SIGNALS.iter().chain(hangup());
        #[cfg(not(unix))]
        let signals = TERM_SIGNALS.iter();
        for &signal in signals {
            // If that fails, the signal just ends us at once, as it otherwise would.
            let _ = signal_hook::flag::register(signal, self.is_interrupted.clone());
        }
        self
    }

    pub fn update(&mut self, progress: &Progress) -> ControlFlow<()> {
        if self.is_interrupted.load(Ordering::Relaxed) {
            return ControlFlow::Break(());
        }
        let message = match progress.calls {
            0 => progress.stage.into(),
            calls => format!("{}, {} calls", progress.stage, HumanCount(calls as u64)),
        };
        if io::stderr().is_terminal() && self.started.elapsed() > QUIET_TIME {
            let bar = self.bar.get_or_insert_with(|| {
                let style = ProgressStyle::with_template("{bar:30} {elapsed:>3} {msg}")
                    .expect("the template is valid");
                ProgressBar::new(STEPS)
                    .with_style(style)
                    .with_elapsed(QUIET_TIME)
                    .with_finish(ProgressFinish::AndClear)
            });
            bar.set_message(message);
            bar.set_position((progress.fraction * STEPS as f64) as u64);
        } else if self.logged.elapsed() > LOG_INTERVAL {
            self.logged = Instant::now();
            tell(&format!("{} s: {message}", self.started.elapsed().as_secs()));
        }
        ControlFlow::Continue(())
    }
}
