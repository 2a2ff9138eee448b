//! One run of a user's program, which leaves no process behind.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
    process::{Child, Command, ExitStatus},
    time::{Duration, Instant},
};

/// A program that prints more than this is taken to be in a loop, before it fills the disk.
const MAX_OUTPUT_BYTES: u64 = 1 << 30;
/// The end of the output that is searched for the last line.
const TAIL_BYTES: u64 = 1 << 20;

/// Its streams are temporary files. Unlike pipes, they never block either side, and a process that
/// the program left running cannot hold them open.
pub(super) struct Process {
    child: Child,
    started: Instant,
    output: File,
    errors: File,
    /// Output that was read, but is not yet a whole line.
    unfinished: Vec<u8>,
}

pub(super) enum State {
    Running,
    Succeeded,
    /// Completes "the program …".
    Failed(String),
}

/// A handle for the program to write to, and one with its own position to read from.
fn stream() -> io::Result<(File, File)> {
    let named = tempfile::NamedTempFile::new()?;
    let reader = named.reopen()?;
    Ok((named.into_file(), reader))
}

impl Process {
    pub fn start(program: &str, arguments: &[String], input: &str) -> io::Result<Self> {
        let ((mut writer, stdin), (stdout, output), (stderr, errors)) =
            (stream()?, stream()?, stream()?);
        writer.write_all(input.as_bytes())?;
        let mut command = Command::new(program);
        command.args(arguments).stdin(stdin).stdout(stdout).stderr(stderr);
        // A group of its own lets us end whatever it starts in turn.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        Ok(Self {
            child: command.spawn()?,
            started: Instant::now(),
            output,
            errors,
            unfinished: Vec::new(),
        })
    }

    pub fn state(&mut self, timeout: Option<Duration>) -> io::Result<State> {
        let printed = self.output.metadata()?.len().max(self.errors.metadata()?.len());
        Ok(match (self.child.try_wait()?, timeout) {
            (Some(status), _) if status.success() => State::Succeeded,
            (Some(status), _) => State::Failed(describe(status)),
            (None, Some(limit)) if self.started.elapsed() > limit => {
                State::Failed(format!("was stopped at its timeout of {} s", limit.as_secs_f64()))
            }
            (None, _) if printed > MAX_OUTPUT_BYTES => {
                State::Failed("was stopped after printing 1 GB".into())
            }
            (None, _) => State::Running,
        })
    }

    /// The lines printed since the last call, without blank ones. At the end, an open line counts too.
    pub fn new_lines(&mut self, is_at_end: bool) -> io::Result<Vec<String>> {
        let limit = if is_at_end { MAX_OUTPUT_BYTES } else { TAIL_BYTES };
        (&self.output).take(limit).read_to_end(&mut self.unfinished)?;
        let whole =
            self.unfinished.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
        let lines: Vec<u8> = self
            .unfinished
            .drain(..if is_at_end { self.unfinished.len() } else { whole })
            .collect();
        Ok(lines_of(&lines))
    }

    pub fn last_line(&self) -> io::Result<Option<String>> {
        Ok(tail(&self.output)?.pop())
    }

    /// The end of its standard error, ready to follow a message.
    pub fn error_output(&self) -> String {
        const LINES: usize = 10;
        let lines = tail(&self.errors).unwrap_or_default();
        let shown = lines[lines.len().saturating_sub(LINES)..].iter();
        let visible =
            |line: &String| line.chars().filter(|c| !c.is_control()).take(300).collect::<String>();
        let text: String = shown.map(|line| format!("\n  {}", visible(line))).collect();
        if text.is_empty() { text } else { format!("\nits standard error ends:{text}") }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // These fail only if there is nothing left to end.
        #[cfg(unix)]
        {
            use rustix::process::{Pid, Signal, kill_process_group};
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        }
        let _ = (self.child.kill(), self.child.wait());
    }
}

fn describe(status: ExitStatus) -> String {
    status.code().map_or_else(
        || format!("was ended by {status}"),
        |code| format!("exited with status {code}"),
    )
}

fn tail(mut file: &File) -> io::Result<Vec<String>> {
    let start = file.metadata()?.len().saturating_sub(TAIL_BYTES);
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(start))?;
    file.take(TAIL_BYTES).read_to_end(&mut bytes)?;
    Ok(lines_of(&bytes))
}

fn lines_of(bytes: &[u8]) -> Vec<String> {
    let text = String::from_utf8_lossy(bytes);
    text.split(['\n', '\r']).filter(|line| !line.trim().is_empty()).map(Into::into).collect()
}
