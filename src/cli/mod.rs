//! The command line: arguments, the prompt and exit codes.

mod args;
mod commands;
mod console;
mod edits;
mod metrics;
mod prompt;
mod saved_plan;
mod select;
mod session;
mod stored;
mod sweep;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::Parser;

use self::args::{Cli, Command, Format};
use self::console::Console;
use crate::observe::Interrupted;
use crate::policy::{Mistakes, Sources};
use crate::state::StateError;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exit {
    Done = 0,
    Refused = 1,
    Deletions = 2,
    Incomplete = 3,
}

/// Why a command changed nothing.
#[derive(Debug)]
enum Failure {
    Message(String),
    Policy(Mistakes),
    Interrupted,
}

type Ending = Result<Exit, Failure>;

pub fn run(args: Vec<OsString>) -> ExitCode {
    let cli = match Cli::try_parse_from(args) {
        Ok(cli) => cli,
        // clap's own code for bad usage is 2, which here means that there is something to delete.
        Err(error) => return ExitCode::from(u8::from(error.print().is_err() || error.use_stderr())),
    };
    let console = Console::new(&cli.common);
    let deletes = matches!(cli.command, Command::Apply(_) | Command::Destroy(_) | Command::Watch(_));
    let exit = dispatch(cli, &console).unwrap_or_else(|failure| console.fail(&failure));
    ExitCode::from(match console.lost_output() {
        Some(error) => {
            console.error(format_args!("cannot write the output ({error})"));
            if deletes && exit != Exit::Refused { Exit::Incomplete } else { Exit::Refused }
        }
        None => exit,
    } as u8)
}

fn dispatch(Cli { command, common }: Cli, console: &Console) -> Ending {
    match (&command, common.format) {
        (Command::Graph(_), Format::Json | Format::Markdown) => {
            return Err("`graph` prints --format dot or mermaid".into());
        }
        (Command::Graph(_), _) | (Command::Plan(_), Format::Markdown) | (_, Format::Text | Format::Json) => {}
        _ => {
            return Err(
                "this command prints --format text or json; markdown is for `plan`, dot and mermaid for `graph`".into(),
            );
        }
    }
    if let Some(path) = command.output().filter(|path| is_a_policy(path, &common.policy)) {
        return Err(format!("writing {} would overwrite a policy; name another file", path.display()).into());
    }
    let common = &common;
    match command {
        Command::Init => commands::init::run(common, console),
        Command::Validate => commands::validate::run(common, console),
        Command::Plan(args) => commands::plan::run(common, console, args),
        Command::Apply(args) => commands::apply::run(common, console, args),
        Command::Destroy(args) => commands::destroy::run(common, console, args),
        Command::Why { name, select } => commands::why::run(common, console, &name, &select),
        Command::Graph(select) => commands::graph::run(common, console, &select),
        Command::Status { light } => commands::status::run(common, console, light),
        Command::Snapshot { out } => commands::snapshot::run(common, console, &out),
        Command::Watch(args) => commands::watch::run(common, console, args),
        Command::Record(command) => commands::record::run(common, console, command),
        Command::History { run } => commands::history::run(common, console, run.as_deref()),
        Command::Restore { name, run } => commands::restore::run(common, console, name.as_deref(), run.as_deref()),
        Command::Schema => commands::generate::schema(console),
        Command::Completions { shell } => commands::generate::completions(console, shell),
        Command::Man => commands::generate::man(console),
    }
}

fn is_a_policy(path: &Path, policy: &Path) -> bool {
    path.canonicalize().is_ok_and(|real| {
        Sources::belongs(&path.file_name().unwrap_or_default().to_string_lossy())
            || policy.canonicalize().is_ok_and(|policy| policy == real)
    })
}

impl Exit {
    fn complete_if(is_complete: bool) -> Self {
        if is_complete { Self::Done } else { Self::Incomplete }
    }
}

impl Failure {
    fn exit(&self) -> Exit {
        if matches!(self, Self::Interrupted) { Exit::Incomplete } else { Exit::Refused }
    }
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self::Message(message)
    }
}

impl From<&str> for Failure {
    fn from(message: &str) -> Self {
        Self::Message(message.into())
    }
}

impl From<StateError> for Failure {
    fn from(error: StateError) -> Self {
        Self::Message(error.to_string())
    }
}

impl From<Mistakes> for Failure {
    fn from(mistakes: Mistakes) -> Self {
        Self::Policy(mistakes)
    }
}

impl From<Interrupted> for Failure {
    fn from(_: Interrupted) -> Self {
        Self::Interrupted
    }
}
