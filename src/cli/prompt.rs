//! The question before deleting. Only a person at a terminal can answer it.

use std::io::{self, BufRead, IsTerminal};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::Failure;

use super::Context;
use super::failure::plainly;
use lapse::view::{self, Format, Style};

pub fn unreadable(error: &io::Error) -> Failure {
    Failure::usage(format_args!("cannot read the answer ({})", plainly(error)))
}

pub fn confirm(context: &Context, plan: &lapse::Plan) -> Result<(), Failure> {
    let (console, stdin) = (context.console, io::stdin());
    if !stdin.is_terminal() {
        return Err(Failure::usage(
            "nothing was deleted: there is no terminal to ask on; pass --yes to delete what the plan shows",
        ));
    }
    if console.style.format != Format::Text || console.style.quiet || !io::stdout().is_terminal() {
        console.aside(
            &view::plan(
                plan,
                Style {
                    verbose: console.style.verbose,
                    ..Style::default()
                },
            )
            .text,
        );
    }
    let bold = anstyle::Style::new().bold();
    let question = format!("\n{bold}{}{bold:#} [y/N] ", view::question(plan));
    if io::stdout().is_terminal() && !io::stderr().is_terminal() {
        console.print(&question)
    } else {
        console.aside(&question)
    }
    // Wait in short steps, since a blocking read would not notice Ctrl-C.
    let tick = Timespec {
        tv_sec: 0,
        tv_nsec: 25_000_000,
    };
    while matches!(
        poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&tick)),
        Ok(0) | Err(rustix::io::Errno::INTR)
    ) {
        if context.signals.cancel().is_cancelled() {
            console.aside("\n");
            return Err(Failure::Interrupted);
        }
    }
    let mut answer = Vec::new();
    stdin
        .lock()
        .read_until(b'\n', &mut answer)
        .map_err(|error| unreadable(&error))?;
    match answer.trim_ascii().to_ascii_lowercase().as_slice() {
        b"y" | b"yes" => Ok(()),
        _ => Err(Failure::NotConfirmed),
    }
}
