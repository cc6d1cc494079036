//! Running a command so that it cannot hang lapse, even if it floods its output, stalls or leaves a
//! child behind.

use crate::os::System;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

use super::error::OsError;
use super::input::too_large;
use super::turns::Turn;
use crate::model::{Doubt, Invocation, MAX_INPUT_BYTES, Text, Tries, Unknown};
use crate::os::shares;
use crate::policy::{absolute, show_duration};
use rustix::fs::Access;

const MAX_STDERR: usize = 64 << 10;
const TICK: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: crate::os::TICK.as_nanos() as _,
};

const MOMENT: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 1_000_000,
};

#[derive(Debug, Default)]
pub struct Exit {
    pub code: i64,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

/// Why a command gave no exit code. Each message completes a sentence that starts with the command.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error("could not be run ({0})")]
    NotStarted(OsError),
    #[error("timed out after {}", show_duration(*.0))]
    TimedOut(Duration),
    #[error("was interrupted")]
    Interrupted,
    #[error("was killed by signal {0}")]
    Killed(i32),
    #[error("printed too much: {}", too_large())]
    TooMuchOutput,
    #[error(transparent)]
    Os(OsError),
}

impl From<io::Error> for RunError {
    fn from(error: io::Error) -> Self {
        Self::Os(error.into())
    }
}

impl From<Errno> for RunError {
    fn from(error: Errno) -> Self {
        Self::Os(error.into())
    }
}

/// A command that had to succeed did not.
#[derive(Debug, thiserror::Error)]
pub enum CommandError {
    #[error("`{command}` {cause}")]
    NoExit { command: String, cause: RunError },
    #[error("`{command}` {exit}")]
    Failed { command: String, exit: Exit },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Only the exit matters.
    Probe,
    /// What it prints is kept.
    Output,
    /// It may finish after an interrupt, and what it starts in the background is not killed.
    Hook,
    /// What it prints is kept, and it runs after an interrupt too, since work that has begun needs it to
    /// finish.
    Lookup,
}

impl Exit {
    /// Keeps the end, where a program says how it failed.
    pub fn keep_stderr(&mut self, more: &[u8]) {
        self.stderr.extend(more);
        self.stderr
            .drain(..self.stderr.len().saturating_sub(MAX_STDERR));
    }
}

/// `exited 2: no such thing`.
impl std::fmt::Display for Exit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "exited {}", self.code)?;
        let stderr = String::from_utf8_lossy(&self.stderr);
        let mut lines = stderr
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty());
        // Advice and usage often follow the line that says what went wrong.
        let names_a_cause = |line: &&str| {
            let line = line.to_lowercase();
            [
                "error",
                "fatal",
                "fail",
                "denied",
                "refused",
                "cannot",
                "unable",
                "not found",
                "no such",
            ]
            .iter()
            .any(|word| line.contains(word))
        };
        match lines.clone().rfind(names_a_cause).or(lines.next_back()) {
            Some(line) => write!(f, ": {line:.300}"),
            None => Ok(()),
        }
    }
}

impl Purpose {
    fn is_interrupted(self, system: &System) -> bool {
        matches!(self, Self::Probe | Self::Output) && system.is_cancelled()
    }
}

/// A command that runs in `folder`, with the run's environment.
///
/// It fails if the start would touch a mount that hangs: for the folder, the program, that program's
/// interpreter or the search of `PATH`. No time-out can end a start that is stuck there.
pub fn command(system: &System, program: &[u8], folder: &Text) -> Result<Command, RunError> {
    let reach = |path: &Text| match shares::through(system, path, start_of_program) {
        Err(error) if error.kind() == ErrorKind::TimedOut => {
            Err(RunError::NotStarted(error.into()))
        }
        found => Ok(found),
    };
    reach(folder).map(drop)?;

    let is_a_path = program.contains(&b'/');
    let search = if is_a_path {
        b""
    } else {
        system.env.search_path().as_bytes()
    };
    let mut refusal = io::Error::from(Errno::NOENT);
    for place in search.split(|&byte| byte == b':') {
        let path = absolute(&absolute(folder, place), program);
        let start = match reach(&path)? {
            Ok(start) => start,
            Err(error) => {
                if error.kind() == ErrorKind::PermissionDenied {
                    refusal = error;
                }
                continue;
            }
        };
        let mut words = start
            .strip_prefix(b"#!")
            .unwrap_or_default()
            .split(u8::is_ascii_whitespace);
        if let Some(interpreter) = words.find(|word| !word.is_empty()) {
            reach(&absolute(folder, interpreter)).map(drop)?;
        }

        // If this lapse was started by another's hook, the fields that it inherited describe some other
        // resource.
        let is_a_field =
            |name: &[u8]| name.starts_with(b"LAPSE_FIELD_") || name.starts_with(b"LAPSE_LABEL_");
        let env = system
            .env
            .iter()
            .filter(|(name, _)| !is_a_field(name.as_bytes()));
        let mut command = Command::new(path.path());
        if !is_a_path {
            command.arg0(OsStr::from_bytes(program));
        }
        command
            .current_dir(folder.path())
            .env_clear()
            .envs(env)
            .stdin(Stdio::null());
        return Ok(command);
    }
    Err(RunError::NotStarted(refusal.into()))
}

/// The first bytes of a file that lapse may run. It need not be allowed to read them.
fn start_of_program(path: &Text) -> io::Result<Vec<u8>> {
    rustix::fs::access(&path[..], Access::EXEC_OK)?;
    if path.path().is_dir() {
        return Err(Errno::ACCESS.into());
    }
    let start = super::open_file(path, true).and_then(|file| super::read_limited(file.take(256)));
    Ok(start.unwrap_or_default())
}

/// A program that comes with the system. It gets no environment but `PATH`, so that nothing changes the
/// form of its output.
pub(super) fn of_the_system(system: &System, program: &str) -> Command {
    // cron's `PATH` lacks the folders of `lsof` and `mount`.
    let given = system
        .env
        .search_path()
        .as_bytes()
        .split(|&byte| byte == b':');
    let local = given
        .filter(|folder| folder.starts_with(b"/") && shares::point_of(system, folder).is_none());
    let path = [
        &local.collect::<Vec<_>>().join(&b':')[..],
        b":/usr/bin:/bin:/usr/sbin:/sbin",
    ]
    .concat();
    let mut command = Command::new(program);
    command
        .current_dir("/")
        .stdin(Stdio::null())
        .env_clear()
        .env(
            "PATH",
            OsStr::from_bytes(path.strip_prefix(b":").unwrap_or(&path)),
        );
    command
}

fn invoke(
    system: &System,
    invocation: &Invocation,
    folder: &Text,
    purpose: Purpose,
    input: Option<File>,
) -> Result<Exit, RunError> {
    let program = invocation.argv.first().cloned().unwrap_or_default();
    let mut command = command(system, &program, folder)?;
    if let Some(input) = input {
        command.stdin(input);
    }
    command.args(
        invocation
            .argv
            .iter()
            .skip(1)
            .map(|arg| OsStr::from_bytes(arg)),
    );
    let env = invocation
        .env
        .iter()
        .filter(|(name, _)| name != "LAPSE_STATE");
    command.envs(env.map(|(name, value)| (name, OsStr::from_bytes(value))));
    run(system, command, invocation.timeout, purpose)
}

/// Waits for a turn, and runs the command. `timeout` counts from the command's own start.
pub fn run(
    system: &System,
    command: Command,
    timeout: Duration,
    purpose: Purpose,
) -> Result<Exit, RunError> {
    // The arguments are not logged, since placeholders put a record's fields into them.
    let program = command.get_program().to_owned();
    let mut turn = system.commands.wait();
    let start = Instant::now();
    let result = spawn(system, command, purpose, &mut turn).and_then(|child| {
        let pid = child.id();
        let exit = finish(system, child, timeout, purpose);
        system.own_commands.has_ended(pid);
        exit
    });
    match &result {
        Ok(exit) => {
            tracing::debug!(?program, code = exit.code, took = ?start.elapsed(), "command exited")
        }
        Err(error) => {
            tracing::debug!(?program, %error, took = ?start.elapsed(), "command gave no exit code")
        }
    }
    result
}

fn spawn(
    system: &System,
    mut command: Command,
    purpose: Purpose,
    turn: &mut Turn,
) -> Result<Child, RunError> {
    let stdout = if matches!(purpose, Purpose::Probe | Purpose::Hook) {
        Stdio::null()
    } else {
        Stdio::piped()
    };
    command
        .stdout(stdout)
        .stderr(Stdio::piped())
        .process_group(0);
    loop {
        if purpose.is_interrupted(system) {
            return Err(RunError::Interrupted);
        }
        let error = match system.own_commands.spawn(&mut command) {
            Ok(child) => return Ok(child),
            Err(error) => error,
        };
        let is_shortage = matches!(
            Errno::from_io_error(&error),
            Some(Errno::AGAIN | Errno::MFILE | Errno::NFILE)
        );
        if !is_shortage || !turn.wait_for_room() {
            return Err(RunError::NotStarted(error.into()));
        }
    }
}

fn finish(
    system: &System,
    mut child: Child,
    timeout: Duration,
    purpose: Purpose,
) -> Result<Exit, RunError> {
    let watched = watch(system, &mut child, timeout, purpose);
    if watched.is_err() || purpose != Purpose::Hook {
        // The child has not been reaped, so its pid still names its group.
        let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
    }
    let mut exit = match watched {
        Ok(exit) => exit,
        Err(error) => {
            reap_killed(child);
            return Err(error);
        }
    };
    let status = child.wait()?;
    exit.code = status
        .code()
        .ok_or(RunError::Killed(status.signal().unwrap_or(0)))?
        .into();
    Ok(exit)
}

/// A killed command may be stuck in the kernel, as on a dead share, so lapse waits for it only
/// briefly. One that takes longer is left to a thread of its own.
fn reap_killed(mut child: Child) {
    const PATIENCE: Duration = Duration::from_millis(250);
    let start = Instant::now();
    while matches!(child.try_wait(), Ok(None)) {
        if start.elapsed() >= PATIENCE {
            return drop(std::thread::Builder::new().spawn(move || child.wait()));
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// One of a command's outputs. `None` if it is not captured, or has been closed.
struct Pipe(Option<File>);

impl Pipe {
    fn new(end: Option<impl Into<OwnedFd>>) -> io::Result<Self> {
        let file = end.map(|end| File::from(end.into()));
        if let Some(file) = &file {
            rustix::io::ioctl_fionbio(file, true)?;
        }
        Ok(Self(file))
    }

    /// Passes on what is in the pipe now, without waiting for more.
    fn drain(&mut self, buffer: &mut [u8], mut keep: impl FnMut(&[u8])) -> io::Result<()> {
        // Enough reads to empty the largest pipe. The bound lets a command that floods it still
        // time out.
        for _ in 0..32 {
            let Some(file) = &mut self.0 else { break };
            match file.read(buffer) {
                Ok(0) => self.0 = None,
                Ok(count) => keep(&buffer[..count]),
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

/// Collects the output until the child itself exits, even if its own children still hold the pipes.
/// Leaves the child unreaped, and so the exit code unset.
fn watch(
    system: &System,
    child: &mut Child,
    timeout: Duration,
    purpose: Purpose,
) -> Result<Exit, RunError> {
    let start = Instant::now();
    let pid = Pid::from_child(child);
    let mut stdout = Pipe::new(child.stdout.take())?;
    let mut stderr = Pipe::new(child.stderr.take())?;
    let exit_notice = super::backend::exit_notice(pid);
    let mut exit = Exit::default();
    let mut buffer = vec![0; 1 << 16];
    loop {
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let has_exited = waitid(WaitId::Pid(pid), peek)?.is_some();
        stdout.drain(&mut buffer, |bytes| exit.stdout.extend(bytes))?;
        stderr.drain(&mut buffer, |bytes| exit.keep_stderr(bytes))?;
        if exit.stdout.len() as u64 > MAX_INPUT_BYTES {
            return Err(RunError::TooMuchOutput);
        } else if has_exited {
            return Ok(exit);
        } else if start.elapsed() >= timeout {
            return Err(RunError::TimedOut(timeout));
        } else if purpose.is_interrupted(system) {
            return Err(RunError::Interrupted);
        }
        let pipes = stdout.0.iter().chain(&stderr.0).map(AsFd::as_fd);
        let descriptors = pipes.chain(exit_notice.as_ref().map(AsFd::as_fd));
        let mut waited_on: Vec<_> = descriptors
            .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN))
            .collect();
        // A command closes its pipes just before it exits, and then nothing is left to wake lapse.
        let wait = if waited_on.is_empty() { MOMENT } else { TICK };
        match poll(&mut waited_on, Some(&wait)) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
}

fn failed(run: &Invocation, how: impl std::fmt::Display) -> Unknown {
    Doubt::ProbeFailed.because(format_args!("`{}` {how}", run.shown()))
}

/// Exit code 0 means yes. Many tools also exit 1 when they break, so 1 means no only if stderr is
/// empty or holds one of the texts in `no_says`.
pub fn interpret(
    exit: Result<Exit, impl std::fmt::Display>,
    run: &Invocation,
    tries: &Tries,
) -> Result<bool, Unknown> {
    let exit = exit.map_err(|how| failed(run, how))?;
    let stderr = String::from_utf8_lossy(&exit.stderr);
    match exit.code {
        0 => Ok(true),
        1 if stderr.trim().is_empty() || tries.no_says.iter().any(|text| stderr.contains(text)) => {
            Ok(false)
        }
        _ => Err(failed(run, &exit)),
    }
}

/// Repeats a probe until it gives the answer that keeps the resource. Short of that, one failed try
/// makes it unknown.
pub fn with_tries(
    system: &System,
    tries: &Tries,
    attempt: impl Fn() -> Result<bool, Unknown>,
) -> Result<bool, Unknown> {
    let mut answer = attempt();
    for _ in 1..tries.count {
        if answer == Ok(tries.keeping) {
            break;
        }
        if !system.cancel.sleep(tries.interval) {
            return Err(Doubt::ProbeFailed.because("interrupted"));
        }
        answer = match attempt() {
            Ok(said) if said != tries.keeping => answer,
            other => other,
        };
    }
    answer
}

pub fn probe(
    system: &System,
    invocation: &Invocation,
    tries: &Tries,
    folder: &Text,
) -> Result<bool, Unknown> {
    with_tries(system, tries, || {
        interpret(
            invoke(system, invocation, folder, Purpose::Probe, None),
            invocation,
            tries,
        )
    })
}

fn succeed(
    system: &System,
    invocation: &Invocation,
    folder: &Text,
    purpose: Purpose,
    input: Option<File>,
) -> Result<Vec<u8>, CommandError> {
    match invoke(system, invocation, folder, purpose, input) {
        Ok(Exit {
            code: 0, stdout, ..
        }) => Ok(stdout),
        Ok(exit) => Err(CommandError::Failed {
            command: invocation.shown(),
            exit,
        }),
        Err(cause) => Err(CommandError::NoExit {
            command: invocation.shown(),
            cause,
        }),
    }
}

/// What a command prints, if it succeeds.
pub fn output(system: &System, invocation: &Invocation, folder: &Text) -> Result<Vec<u8>, Unknown> {
    succeed(system, invocation, folder, Purpose::Output, None)
        .map_err(|error| Doubt::ProbeFailed.because(error))
}

/// As [`output`], but an interrupt does not end it.
pub fn output_to_the_end(
    system: &System,
    invocation: &Invocation,
    folder: &Text,
) -> Result<Vec<u8>, Unknown> {
    succeed(system, invocation, folder, Purpose::Lookup, None)
        .map_err(|error| Doubt::ProbeFailed.because(error))
}

pub fn hook(system: &System, invocation: &Invocation, folder: &Text) -> Result<(), CommandError> {
    hook_with_input(system, invocation, folder, None)
}

pub fn hook_with_input(
    system: &System,
    invocation: &Invocation,
    folder: &Text,
    input: Option<File>,
) -> Result<(), CommandError> {
    succeed(system, invocation, folder, Purpose::Hook, input).map(drop)
}
