//! The question before deleting. Only a person at a terminal can answer it.

use std::io::{self, BufRead, IsTerminal};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::Failure;
use super::args::Format;
use super::console::Console;
use crate::model::counted;
use crate::os::interrupt;
use crate::render::{BOLD, Review, paint, text};

pub fn confirm(console: &Console, review: &Review) -> Result<(), Failure> {
    let stdin = io::stdin();
    if !stdin.is_terminal() {
        return Err(Failure::NoTerminal);
    }
    if console.format != Format::Text || console.quiet || !io::stdout().is_terminal() {
        console.aside(&text::review(review, console.verbose));
    }
    let resources = counted(review.summary().delete, "resource");
    let question = format!(
        "\n{} [y/N] ",
        paint(BOLD, format_args!("Delete {resources}?"))
    );
    if io::stdout().is_terminal() && !io::stderr().is_terminal() {
        console.print(&question)
    } else {
        console.aside(&question)
    }
    // Wait in short steps, since a blocking read would not notice Ctrl-C.
    let tick = Timespec {
        tv_sec: 0,
        tv_nsec: interrupt::TICK.as_nanos() as _,
    };
    while matches!(
        poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&tick)),
        Ok(0) | Err(rustix::io::Errno::INTR)
    ) {
        if interrupt::requested() {
            console.aside("\n");
            return Err(Failure::Interrupted);
        }
    }
    let mut answer = Vec::new();
    stdin
        .lock()
        .read_until(b'\n', &mut answer)
        .map_err(Failure::AnswerUnreadable)?;
    match answer.trim_ascii().to_ascii_lowercase().as_slice() {
        b"y" | b"yes" => Ok(()),
        _ => Err(Failure::NotConfirmed),
    }
}
