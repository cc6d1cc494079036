//! Running a command so that nothing it does can hang lapse: not flooding, not stalling, not leaving a child.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, Signal, WaitId, WaitIdOptions, kill_process_group, pidfd_open, waitid};

use crate::model::*;
use crate::policy::{absolute, show_duration};
use crate::providers::fs::too_large;
use crate::providers::system::interrupt;

const MAX_STDERR: usize = 64 << 10;
const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: interrupt::TICK.as_nanos() as _ };

pub struct Exit {
    pub code: i64,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// Only the exit matters.
    Probe,
    Output,
    /// It may finish after an interrupt, and what it starts in the background is not killed.
    Hook,
}

impl Exit {
    /// Keeps the end, where a program says how it failed.
    pub fn keep_stderr(&mut self, more: &[u8]) {
        self.stderr.extend(more);
        self.stderr.drain(..self.stderr.len().saturating_sub(MAX_STDERR));
    }

    /// `exited 2: no such thing`.
    pub(super) fn describe(&self) -> String {
        let text = String::from_utf8_lossy(&self.stderr);
        let last = text.lines().rev().map(str::trim).find(|line| !line.is_empty());
        format!(
            "exited {}{}",
            self.code,
            last.map(|line| format!(": {}", line.chars().take(300).collect::<String>())).unwrap_or_default()
        )
    }
}

fn prepare(run: &Invocation, folder: &Text) -> Command {
    let program = run.argv.first().cloned().unwrap_or_default();
    let mut command = Command::new(if program.contains(&b'/') { absolute(folder, &program) } else { program }.path());
    command.args(run.argv.iter().skip(1).map(|arg| OsStr::from_bytes(arg))).current_dir(folder.path());
    // Under another lapse's hook, that one's fields must not pass for this resource's.
    for (name, _) in std::env::vars_os().filter(|(name, _)| {
        [&b"LAPSE_FIELD_"[..], b"LAPSE_LABEL_"].iter().any(|ours| name.as_bytes().starts_with(ours))
    }) {
        command.env_remove(name);
    }
    command.envs(
        run.env.iter().filter(|(name, _)| name != "LAPSE_STATE").map(|(name, value)| (name, OsStr::from_bytes(value))),
    );
    command
}

/// The error says how it failed to give an exit code.
pub(super) fn run(mut command: Command, timeout: Duration, purpose: Purpose) -> Result<Exit, String> {
    let stdout = if purpose == Purpose::Output { Stdio::piped() } else { Stdio::null() };
    command.stdin(Stdio::null()).stdout(stdout).stderr(Stdio::piped()).process_group(0);
    let mut child = command.spawn().map_err(|error| format!("could not be run ({})", plainly(error)))?;
    let pid = Pid::from_child(&child);
    let pipes = [child.stdout.take().map(OwnedFd::from), child.stderr.take().map(OwnedFd::from)];
    let mut exit = Exit { code: 0, stdout: Vec::new(), stderr: Vec::new() };
    let watched = watch(pid, pipes, &mut exit, timeout, purpose);
    // It has not been reaped, so its pid still names its group.
    if watched.is_err() || purpose != Purpose::Hook {
        let _ = kill_process_group(pid, Signal::KILL);
    }
    if let Err(error) = watched {
        // One that is stuck in the kernel, as on a dead share, must not take lapse with it.
        std::thread::spawn(move || child.wait());
        return Err(plainly(error));
    }
    let status = child.wait().map_err(plainly)?;
    exit.code = status.code().ok_or_else(|| format!("was killed by signal {}", status.signal().unwrap_or(0)))?.into();
    Ok(exit)
}

/// Reads the pipes until the process itself exits, whoever else still holds them.
fn watch(
    pid: Pid,
    pipes: [Option<OwnedFd>; 2],
    exit: &mut Exit,
    timeout: Duration,
    purpose: Purpose,
) -> io::Result<()> {
    for pipe in pipes.iter().flatten() {
        rustix::io::ioctl_fionbio(pipe, true)?;
    }
    // Without it, the exit is noticed at the next tick.
    let handle = pidfd_open(pid, PidfdFlags::empty());
    let (mut pipes, start, mut buffer) = (pipes.map(|pipe| pipe.map(File::from)), Instant::now(), vec![0; 1 << 16]);
    loop {
        let exited =
            waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT)?.is_some();
        for (index, slot) in pipes.iter_mut().enumerate() {
            // Enough to empty the largest pipe, and yet come back from a flood.
            for _ in 0..32 {
                match slot.as_mut().map(|pipe| pipe.read(&mut buffer)) {
                    Some(Ok(0)) => *slot = None,
                    Some(Ok(count)) if index == 0 => exit.stdout.extend(&buffer[..count]),
                    Some(Ok(count)) => exit.keep_stderr(&buffer[..count]),
                    Some(Err(error)) if error.kind() != ErrorKind::WouldBlock => return Err(error),
                    _ => break,
                }
            }
        }
        if exit.stdout.len() as u64 > MAX_INPUT_BYTES {
            return Err(io::Error::other(format!("printed too much: {}", too_large())));
        } else if exited {
            return Ok(());
        } else if start.elapsed() >= timeout {
            return Err(io::Error::other(format!("timed out after {}", show_duration(timeout))));
        } else if purpose != Purpose::Hook && interrupt::requested() {
            return Err(io::Error::other("was interrupted"));
        }
        let waited_on = pipes.iter().flatten().map(AsFd::as_fd).chain(handle.iter().map(AsFd::as_fd));
        match poll(
            &mut waited_on.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect::<Vec<_>>(),
            Some(&TICK),
        ) {
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
}

fn failed(run: &Invocation, how: impl std::fmt::Display) -> Unknown {
    Doubt::ProbeFailed.because(format_args!("`{}` {how}", run.shown()))
}

/// Tools exit 1 when they break, too, so that is a no only if they are silent or say what was expected.
pub fn interpret(exit: Result<Exit, String>, run: &Invocation, tries: &Tries) -> Reading<bool> {
    let exit = exit.map_err(|how| failed(run, how))?;
    let stderr = String::from_utf8_lossy(&exit.stderr);
    match exit.code {
        0 => Ok(true),
        1 if stderr.trim().is_empty() || tries.no_says.iter().any(|text| stderr.contains(text)) => Ok(false),
        _ => Err(failed(run, exit.describe())),
    }
}

pub fn with_tries(tries: &Tries, attempt: impl Fn() -> Reading<bool>) -> Reading<bool> {
    let mut answer = attempt();
    for _ in 1..tries.count {
        if answer == Ok(tries.keeping) {
            break;
        }
        if !interrupt::sleep(tries.interval) {
            return Err(Doubt::ProbeFailed.because("interrupted"));
        }
        answer = match attempt() {
            Ok(said) if said != tries.keeping => answer,
            other => other,
        };
    }
    answer
}

pub fn probe(invocation: &Invocation, tries: &Tries, folder: &Text) -> Reading<bool> {
    with_tries(tries, || {
        interpret(run(prepare(invocation, folder), invocation.timeout, Purpose::Probe), invocation, tries)
    })
}

fn succeed(invocation: &Invocation, folder: &Text, purpose: Purpose) -> Reading<Vec<u8>> {
    match run(prepare(invocation, folder), invocation.timeout, purpose).map_err(|how| failed(invocation, how))? {
        Exit { code: 0, stdout, .. } => Ok(stdout),
        exit => Err(failed(invocation, exit.describe())),
    }
}

/// What a command prints, if it succeeds.
pub fn output(invocation: &Invocation, folder: &Text) -> Reading<Vec<u8>> {
    succeed(invocation, folder, Purpose::Output)
}

pub fn hook(invocation: &Invocation, folder: &Text) -> Result<(), String> {
    succeed(invocation, folder, Purpose::Hook).map(drop).map_err(|unknown| unknown.to_string())
}
