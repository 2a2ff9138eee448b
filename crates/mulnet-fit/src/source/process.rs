//! One run of a user's program, which leaves no process behind.

use std::{
    io::{self, Read, Seek, Write},
    process::{Child, Command, ExitStatus, Stdio},
    time::{Duration, Instant},
};

/// A program that prints more than this is taken to be in a loop.
const MAX_OUTPUT_BYTES: u64 = 1 << 30;
/// The end of the output that is searched for the last line, and the most that one look reads.
const TAIL_BYTES: usize = 1 << 20;
/// The end of the standard error that is kept for a message.
const ERROR_BYTES: usize = 1 << 14;

pub(super) struct Process {
    child: Child,
    started: Instant,
    output: Stream,
    errors: Stream,
}

pub(super) enum State {
    Running,
    Succeeded,
    /// Completes "the program …".
    Failed(String),
}

/// What a program prints. Reading never waits, so a process that it left running holds nothing up.
struct Stream {
    reader: Box<dyn Read>,
    /// What has been read and not yet used, and how much of that is whole lines.
    bytes: Vec<u8>,
    whole: usize,
    total: u64,
}

impl Stream {
    /// Also returns the end for the program to write to.
    fn new() -> io::Result<(Self, Stdio)> {
        // A file would be emptied by each `> /dev/stdout` in a script.
        #[cfg(unix)]
        let (reader, writer) = io::pipe()?;
        #[cfg(unix)]
        rustix::io::ioctl_fionbio(&reader, true)?;
        // Elsewhere, only a file can be read without waiting.
        #[cfg(not(unix))]
        let (reader, writer) = tempfile::NamedTempFile::new()
            .and_then(|file| Ok((file.reopen()?, file.into_file())))?;
        Ok((
            Self { reader: Box::new(reader), bytes: Vec::new(), whole: 0, total: 0 },
            writer.into(),
        ))
    }

    fn read(&mut self, limit: u64) -> io::Result<()> {
        let start = self.bytes.len();
        let outcome = (&mut self.reader).take(limit).read_to_end(&mut self.bytes);
        let new = &self.bytes[start..];
        self.total += new.len() as u64;
        let end = new.iter().rposition(|&byte| byte == b'\n');
        self.whole = end.map_or(self.whole, |end| start + end + 1);
        match outcome {
            Err(error) if error.kind() != io::ErrorKind::WouldBlock => Err(error),
            _ => Ok(()),
        }
    }

    /// Keeps at least the last `length` bytes. Allowing twice that saves moving them at each look.
    fn keep_tail(&mut self, length: usize) {
        if self.bytes.len() > 2 * length {
            self.bytes.drain(..self.bytes.len() - length);
            self.whole = 0;
        }
    }
}

impl Process {
    pub fn start(program: &str, arguments: &[String], input: &str) -> io::Result<Self> {
        // A file takes a batch of any size at once.
        let mut stdin = tempfile::tempfile()?;
        stdin.write_all(input.as_bytes())?;
        stdin.rewind()?;
        let ((output, stdout), (errors, stderr)) = (Stream::new()?, Stream::new()?);
        let child = spawn(
            Command::new(program).args(arguments).stdin(stdin).stdout(stdout).stderr(stderr),
        )?;
        Ok(Self { child, started: Instant::now(), output, errors })
    }

    /// Also takes in what it has printed: all of it, if it has ended.
    pub fn state(&mut self, timeout: Option<Duration>) -> io::Result<State> {
        let status = self.child.try_wait()?;
        let limit = if status.is_some() { MAX_OUTPUT_BYTES } else { TAIL_BYTES as u64 };
        self.output.read(limit)?;
        self.errors.read(limit)?;
        self.errors.keep_tail(ERROR_BYTES);
        Ok(State::Failed(match (status, timeout) {
            (Some(status), _) if status.success() => return Ok(State::Succeeded),
            (Some(status), _) => describe(status),
            (None, Some(limit)) if self.started.elapsed() > limit => {
                format!("was stopped at its timeout of {} s", limit.as_secs_f64())
            }
            _ if self.printed() > MAX_OUTPUT_BYTES => "was stopped after printing 1 GB".into(),
            #[cfg(any(target_os = "linux", target_os = "macos"))]
            _ if self.awaits_terminal() => "tried to use the terminal, which runs cannot share; \
                give it what it asks for in an option or a file"
                .into(),
            _ => return Ok(State::Running),
        }))
    }

    /// The system suspends a whole background group when one member reads or sets up the terminal.
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    fn awaits_terminal(&self) -> bool {
        use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, waitid};
        let options = WaitIdOptions::STOPPED | WaitIdOptions::NOHANG;
        let status = waitid(WaitId::Pid(Pid::from_child(&self.child)), options).ok().flatten();
        let signal = status.and_then(|status| status.stopping_signal());
        [Signal::TTIN, Signal::TTOU].iter().any(|stop| signal == Some(stop.as_raw()))
    }

    /// The bytes that have been taken in from both streams.
    pub fn printed(&self) -> u64 {
        self.output.total + self.errors.total
    }

    /// The lines printed since the last call, without blank ones. At the end, an open line counts too.
    pub fn new_lines(&mut self, is_at_end: bool) -> Vec<String> {
        let Stream { bytes, whole, .. } = &mut self.output;
        let end = if is_at_end { bytes.len() } else { *whole };
        *whole = 0;
        lines_of(bytes.drain(..end).as_slice())
    }

    /// The last line, once it is known. Output before that is dropped.
    pub fn last_line(&mut self, is_at_end: bool) -> Option<String> {
        self.output.keep_tail(TAIL_BYTES);
        is_at_end.then(|| lines_of(&self.output.bytes).pop())?
    }

    /// The end of its standard error, ready to follow a message.
    pub fn error_output(&self) -> String {
        const LINES: usize = 10;
        let lines = lines_of(&self.errors.bytes);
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

/// Ends the runs if this process dies without dropping them. A library cannot catch signals for the
/// program that it is part of, so a shell waits outside for its pipe from us to close.
pub(super) struct Watchdog(Option<Child>);

impl Watchdog {
    /// Where there is no shell, the runs go unwatched.
    pub fn start() -> Self {
        const SCRIPT: &str = "while read -r line; do groups=$line; done; kill -s KILL -- $groups";
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", SCRIPT, "mulnet-watchdog"]).env_clear();
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Self(cfg!(unix).then(|| spawn(&mut shell).ok()).flatten())
    }

    /// Replaces the list of runs to end.
    pub fn watch<'a>(&mut self, runs: impl Iterator<Item = &'a Process>) {
        if let Some(pipe) = self.0.as_mut().and_then(|shell| shell.stdin.as_mut()) {
            let groups: String = runs.map(|run| format!("-{} ", run.child.id())).collect();
            let _ = pipe.write_all((groups + "\n").as_bytes());
        }
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        if let Some(shell) = &mut self.0 {
            let _ = (shell.kill(), shell.wait());
        }
    }
}

/// In a group of its own, which signals to ours do not reach, and which holds whatever it starts.
fn spawn(command: &mut Command) -> io::Result<Child> {
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    command.spawn()
}

fn describe(status: ExitStatus) -> String {
    status.code().map_or_else(
        || format!("was ended by {status}"),
        |code| format!("exited with status {code}"),
    )
}

fn lines_of(bytes: &[u8]) -> Vec<String> {
    let text = String::from_utf8_lossy(bytes);
    text.split(['\n', '\r']).filter(|line| !line.trim().is_empty()).map(Into::into).collect()
}
