//! `lapse lease`.

use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::process::Command;

use lapse::{Presence, Term, view};

use crate::cli::args::LeaseArgs;
use crate::cli::failure::plainly;
use crate::cli::{Context, Ending, Exit};

pub fn run(context: &Context, args: LeaseArgs) -> Ending {
    let (console, lapse, holder) = (context.console, context.load()?, args.holder.as_deref());
    if args.release {
        let was_there = lapse.release(&args.name, holder)?;
        if console.is_json() {
            console.json(&serde_json::json!({ "released": was_there }));
        } else if !was_there {
            let whose = holder
                .map(|holder| format!(" by {holder}"))
                .unwrap_or_else(|| ", with no --as,".into());
            console.say(format_args!(
                "No lease was taken{whose} under the name {}.",
                args.name.display()
            ));
        }
        return Ok(Exit::Done);
    }
    let leased = lapse.lease(
        &args.name,
        args.span.map_or(Term::Process, Term::For),
        holder,
    )?;
    let page = view::leased(&leased, console.style);
    let Some((program, arguments)) = args.command.split_first() else {
        return Ok(console.conclude(&page));
    };
    console.aside(&page.asides);
    if matches!(leased.presence, Presence::Partial(_)) {
        console.error("the command was not run; apply or destroy what is left first");
        return Ok(Exit::Incomplete);
    }
    // lapse becomes the command. So the command gets its signals and gives its exit, and no kill can part it from its lease.
    let error = Command::new(program)
        .args(arguments)
        .env("LAPSE_FOUND", leased.presence.word())
        .exec();
    console.error(format_args!(
        "cannot run {} ({})",
        program.display(),
        plainly(&error)
    ));
    // As a shell does.
    std::process::exit(if error.kind() == ErrorKind::NotFound {
        127
    } else {
        126
    })
}
