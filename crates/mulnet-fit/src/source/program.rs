//! A function that is a program.

use std::{collections::VecDeque, ops::Range, time::Duration};

use mulnet_runtime::{
    base::{
        error::{Error, Result},
        text::excerpt,
    },
    geometry::{domain::Domain, input::Input},
    model::report::counted,
};

use super::{
    Batch,
    process::{Process, State, Watchdog},
};
use crate::table::parse_number;

/// A command that computes the function. No shell is involved, but quotes group words as in one.
/// On Windows, only double quotes do, and a backslash is special only before one.
///
/// With a placeholder such as `{x}` for each input, it is run once for each point, and prints the
/// outputs on its last line. Without any, it is run once for each batch, reads a point a line from
/// its standard input, and prints a line of outputs for each. Numbers are separated by spaces.
#[derive(Clone, Debug)]
#[must_use]
pub struct Program {
    command: String,
    jobs: usize,
    timeout: Option<f64>,
}

/// Each job holds two pipes open, and the usual limit is 1024.
const MAX_JOBS: usize = 256;
/// Quick programs are looked at again at once, and slow ones ever less often, up to this.
const LONGEST_PAUSE: Duration = Duration::from_millis(20);
const SHORTEST_PAUSE: Duration = Duration::from_micros(50);
/// A look that finds this much output comes sooner next time, since a full pipe holds a program up.
const BUSY_BYTES: u64 = 4096;

impl Program {
    /// One job at a time, with no time limit.
    pub fn new(command: impl Into<String>) -> Self {
        Self { command: command.into(), jobs: 1, timeout: None }
    }

    /// The number of runs at once.
    pub fn jobs(self, jobs: usize) -> Self {
        Self { jobs, ..self }
    }

    #[doc(hidden)]
    pub fn job_count(&self) -> usize {
        self.jobs
    }

    /// The seconds after which one run is stopped and the fit fails.
    pub fn timeout(self, seconds: f64) -> Self {
        Self { timeout: Some(seconds), ..self }
    }

    #[doc(hidden)]
    pub fn runner(&self, domain: &Domain) -> Result<Runner> {
        let fail = |message: String| Err(Error::argument(message));
        let words = split(&self.command, cfg!(windows))?;
        if !(1..=MAX_JOBS).contains(&self.jobs) {
            return fail(format!("jobs must be from 1 to {MAX_JOBS}, not {}", self.jobs));
        }
        if let Some(seconds) = self.timeout.filter(|seconds| seconds.is_nan() || *seconds <= 0.0) {
            return fail(format!("the timeout must be positive, not {seconds}"));
        }
        let placeholders: Vec<String> =
            domain.names().iter().map(|name| format!("{{{name}}}")).collect();
        // A placeholder in the wrong case is a slip, and must not turn it into the batch form.
        let command = self.command.to_lowercase();
        let is_per_point =
            placeholders.iter().any(|placeholder| command.contains(&placeholder.to_lowercase()));
        let is_absent =
            |placeholder: &&String| !words.iter().any(|word| word.contains(*placeholder));
        if let Some(absent) = placeholders.iter().find(is_absent).filter(|_| is_per_point) {
            return fail(format!(
                "the command lacks the placeholder `{absent}`; it needs one for every input, or none"
            ));
        }
        let mut labels = domain.inputs().iter().flat_map(Input::labels);
        if let Some(label) =
            labels.find(|label| !is_per_point && label.contains(char::is_whitespace))
        {
            return fail(format!(
                "the label `{}` has a space, which separates the inputs of a batch; use placeholders",
                excerpt(label)
            ));
        }
        let timeout = self.timeout.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        Ok(Runner {
            words,
            inputs: domain.inputs().to_vec(),
            placeholders: is_per_point.then_some(placeholders),
            jobs: self.jobs,
            timeout,
        })
    }
}

/// The words of `command`, by the rules of Windows or else of a Unix shell.
fn split(command: &str, is_windows: bool) -> Result<Vec<String>> {
    let words = if is_windows { Ok(windows_words(command)) } else { shell_words::split(command) };
    let words =
        words.map_err(|_| Error::argument("the command has a quote that is never closed"))?;
    let quote = if is_windows { '"' } else { '\'' };
    let is_operator = |word: &&String| {
        ["|", "<", ">", "&&", "||"].contains(&word.as_str())
            && !command.contains(&format!("{quote}{word}{quote}"))
    };
    match words.iter().find(is_operator) {
        Some(word) => Err(Error::argument(format!(
            "the command has `{word}`, but is run without a shell; put it in a script, or quote it as {quote}{word}{quote}"
        ))),
        None if words.is_empty() => Err(Error::argument("the command is empty")),
        None => Ok(words),
    }
}

/// As Microsoft's C runtime splits a command line.
fn windows_words(command: &str) -> Vec<String> {
    let (mut words, mut word) = (Vec::new(), None::<String>);
    let (mut chars, mut is_quoted, mut backslashes) = (command.chars().peekable(), false, 0usize);
    while let Some(c) = chars.next() {
        if c.is_ascii_whitespace() && !is_quoted {
            words.extend(word.take());
        } else if c != '"' {
            word.get_or_insert_default().push(c);
        } else {
            // Before a quote, two backslashes stand for one, and an odd one makes the quote text.
            let word = word.get_or_insert_default();
            word.truncate(word.len() - backslashes.div_ceil(2));
            if backslashes % 2 == 1 || (is_quoted && chars.next_if_eq(&'"').is_some()) {
                word.push('"');
            } else {
                is_quoted = !is_quoted;
            }
        }
        backslashes = if c == '\\' { backslashes + 1 } else { 0 };
    }
    words.into_iter().chain(word).collect()
}

pub struct Runner {
    words: Vec<String>,
    inputs: Vec<Input>,
    /// For each input, unless the program takes batches.
    placeholders: Option<Vec<String>>,
    jobs: usize,
    timeout: Option<Duration>,
}

struct Run {
    process: Process,
    /// Its share of the batch, and the first of those points that has no values yet.
    points: Range<usize>,
    next: usize,
}

/// Why a run gave no more values.
enum Fault {
    /// What the program did at its next point.
    Program(String),
    Other(Error),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl Fault {
    /// Ends the fit or the `run`, whose other points are then `waiting` again.
    fn settle(
        self,
        run: &Run,
        batch: &mut Batch,
        waiting: &mut VecDeque<Range<usize>>,
    ) -> Result<bool> {
        let (point, end) = (run.next.min(run.points.end - 1), run.points.end);
        match self {
            Self::Other(error) => Err(error),
            // Its last lines may have been lost in a buffer, so a point is blamed only in a run of its own.
            Self::Program(_) if batch.goes_on_after_failures() && run.points.len() > 1 => {
                let first = if run.next == run.points.start { point + 1 } else { run.next };
                let middle = first.midpoint(end);
                waiting.extend(
                    [run.next..first, first..middle, middle..end]
                        .into_iter()
                        .filter(|part| !part.is_empty()),
                );
                Ok(false)
            }
            Self::Program(fault) => batch.fail(point, fault).map(|()| false),
        }
    }
}

impl Runner {
    pub fn call(&self, batch: &mut Batch) -> Result<()> {
        let rows: Vec<&[f64]> = batch.rows().collect();
        let share = if self.placeholders.is_some() { 1 } else { rows.len().div_ceil(self.jobs) };
        let mut waiting: VecDeque<_> = (0..rows.len())
            .step_by(share)
            .map(|start| start..rows.len().min(start + share))
            .collect();
        let (mut watchdog, mut jobs) = (Watchdog::start(), self.jobs);
        let (mut running, mut pause): (Vec<Run>, _) = (Vec::new(), SHORTEST_PAUSE);
        while !(waiting.is_empty() && running.is_empty()) {
            while running.len() < jobs
                && let Some(points) = waiting.pop_front()
            {
                match self.start(&rows[points.clone()]) {
                    Ok(process) => running.push(Run { process, next: points.start, points }),
                    Err(cause) if running.is_empty() => {
                        let fault = format!("cannot start `{}`: {cause}", excerpt(&self.words[0]));
                        return Err(batch.failure(None, fault));
                    }
                    // The system limits open files and processes, so it waits for another run to end.
                    Err(cause) => {
                        jobs = running.len();
                        waiting.push_front(points);
                        batch.cache.warning = Some(format!(
                            "only {jobs} of the {} jobs could run at once: {cause}; see `ulimit`",
                            self.jobs
                        ));
                    }
                }
                watchdog.watch(running.iter().map(|run| &run.process));
                pause = SHORTEST_PAUSE;
            }
            std::thread::sleep(pause);
            pause = (pause + pause / 8).min(LONGEST_PAUSE);
            // Every run is looked at before an error is returned, so that no result is lost.
            let (mut outcome, started) = (Ok(()), running.len());
            running.retain_mut(|run| {
                let printed = run.process.printed();
                let is_running = self
                    .collect(run, batch)
                    .or_else(|fault| fault.settle(run, batch, &mut waiting));
                if run.process.printed() - printed >= BUSY_BYTES {
                    pause = (pause / 2).max(SHORTEST_PAUSE);
                }
                let keep = matches!(is_running, Ok(true));
                outcome = std::mem::replace(&mut outcome, Ok(())).and(is_running.map(drop));
                keep
            });
            if running.len() < started {
                watchdog.watch(running.iter().map(|run| &run.process));
            }
            outcome.and_then(|()| batch.tick())?;
        }
        Ok(())
    }

    fn start(&self, points: &[&[f64]]) -> std::io::Result<Process> {
        let spelled = |(input, &x): (&Input, &f64)| match input {
            // Without an exponent, which a program's reader of integers would refuse.
            Input::Integers(..) => (x as i64).to_string(),
            _ => input.spelled(x),
        };
        let numbers =
            |point: &[f64]| self.inputs.iter().zip(point).map(spelled).collect::<Vec<_>>();
        let Some(placeholders) = &self.placeholders else {
            let input: String =
                points.iter().map(|point| numbers(point).join(" ") + "\n").collect();
            return Process::start(&self.words[0], &self.words[1..], &input);
        };
        let numbers = numbers(points[0]);
        // In one pass, since a label may look like a placeholder.
        let fill = |word: &String| {
            let (mut filled, mut rest) = (String::new(), word.as_str());
            while let Some(first) = rest.chars().next() {
                let found =
                    placeholders.iter().zip(&numbers).find(|(from, _)| rest.starts_with(*from));
                let (length, text) = found
                    .map_or((first.len_utf8(), &rest[..first.len_utf8()]), |(from, to)| {
                        (from.len(), to)
                    });
                filled += text;
                rest = &rest[length..];
            }
            filled
        };
        let words: Vec<String> = self.words.iter().map(fill).collect();
        Process::start(&words[0], &words[1..], "")
    }

    /// Hands over what `run` has printed, and returns whether it is still running.
    fn collect(&self, run: &mut Run, batch: &mut Batch) -> Result<bool, Fault> {
        let state = run.process.state(self.timeout).map_err(|cause| {
            batch.failure(None, format!("cannot read the program's output: {cause}"))
        })?;
        let has_succeeded = matches!(state, State::Succeeded);
        let lines = match self.placeholders {
            None => run.process.new_lines(has_succeeded),
            Some(_) => Vec::from_iter(run.process.last_line(has_succeeded)),
        };
        let fail = |run: &Run, fault: String| {
            Fault::Program(format!(
                "`{}` {fault}{}",
                excerpt(&self.words[0]),
                run.process.error_output()
            ))
        };
        let (mut printed, mut interruption) = (run.next - run.points.start, Ok(()));
        for line in lines {
            printed += 1;
            let Some(values) = numbers(&line) else {
                return Err(fail(
                    run,
                    format!(
                        "printed `{}`, which is not numbers separated by spaces",
                        excerpt(&line)
                    ),
                ));
            };
            if batch.outputs().is_some_and(|outputs| outputs != values.len()) {
                let wanted = counted(batch.outputs().unwrap_or(1), "number");
                return Err(fail(
                    run,
                    format!("printed `{}`, which is not {wanted}", excerpt(&line)),
                ));
            }
            if run.next < run.points.end {
                interruption = interruption.and(batch.set(run.next, &values));
                run.next += 1;
            }
        }
        if printed > run.points.len() || (has_succeeded && printed < run.points.len()) {
            // There is no telling which line belongs to which point.
            batch.retract(run.points.start..run.next)?;
            let fault = match printed {
                0 => "printed nothing".into(),
                _ => format!(
                    "printed {} for {}",
                    counted(printed, "line"),
                    counted(run.points.len(), "point")
                ),
            };
            let fault = fail(run, fault);
            return Err(match fault {
                Fault::Program(text) if printed > 0 => {
                    batch.failure(Some(run.next.min(run.points.end - 1)), text).into()
                }
                fault => fault,
            });
        }
        match state {
            State::Failed(fault) => Err(fail(run, fault)),
            _ => Ok(interruption.map(|()| !has_succeeded)?),
        }
    }
}

fn numbers(line: &str) -> Option<Vec<f64>> {
    line.split_whitespace().map(parse_number).collect()
}

#[cfg(test)]
mod tests {
    use super::split;

    #[test]
    fn commands_are_split_by_the_rules_of_the_system() {
        let on_windows: [(&str, &[&str]); 7] = [
            (r"C:\sim\solver.exe {x}", &[r"C:\sim\solver.exe", "{x}"]),
            (r#""C:\My Tools\a.exe"  -o="b c""#, &[r"C:\My Tools\a.exe", "-o=b c"]),
            (
                r"\\host\share\a.exe it's out\ last\",
                &[r"\\host\share\a.exe", "it's", r"out\", r"last\"],
            ),
            (r#"a \"b\" "c d\\" e"#, &["a", r#""b""#, r"c d\", "e"]),
            (r#"a "" b """#, &["a", "", "b", ""]),
            (r#"a\\\"b "c""d" e\\\\"f g""#, &[r#"a\"b"#, r#"c"d"#, r"e\\f g"]),
            (r#"a "|""#, &["a", "|"]),
        ];
        for (command, words) in on_windows {
            assert_eq!(split(command, true).unwrap(), words);
        }
        assert_eq!(split(r"my\ solver '|' 'a\b'", false).unwrap(), ["my solver", "|", r"a\b"]);
        for is_windows in [false, true] {
            assert!(split("a | b", is_windows).is_err() && split(" ", is_windows).is_err());
        }
    }
}
