//! Descriptors that stand for processes.

use std::io;
use std::os::fd::OwnedFd;

use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, Signal, kill_process, pidfd_open, pidfd_send_signal};

use super::proc::{Status, is_gone};

/// A descriptor that becomes readable when a child exits. Kernels before 5.3 give none.
pub fn exit_notice(child: Pid) -> Option<OwnedFd> {
    pidfd_open(child, PidfdFlags::empty()).ok()
}

/// Signals the process that started at `ticks`, unless it has exited.
pub fn signal(pid: u32, ticks: u64, signal: Signal) -> io::Result<()> {
    let send = || {
        // The descriptor pins the process, so the pid cannot pass to another between the check and
        // the signal.
        let number = Pid::from_raw(pid as i32).ok_or(Errno::INVAL)?;
        let handle = match pidfd_open(number, PidfdFlags::empty()) {
            // Kernels before 5.3 leave only the check.
            Err(Errno::NOSYS) => None,
            other => Some(other?),
        };
        if Status::of(pid)?.is_some_and(|status| status.ticks == ticks && status.lives()) {
            match handle {
                Some(handle) => pidfd_send_signal(handle, signal)?,
                None => kill_process(number, signal)?,
            }
        }
        io::Result::Ok(())
    };
    match send() {
        Err(error) if is_gone(&error) => Ok(()),
        other => other,
    }
}
