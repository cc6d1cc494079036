//! The command line: arguments, the prompt and exit codes.

mod args;
mod commands;
mod console;
mod edits;
mod failure;
mod formats;
mod location;
mod log;
mod metrics;
mod output_file;
mod picker;
mod progress_bar;
mod prompt;
mod rounds;
mod select;
mod session;
mod sites;
mod stored;
mod sweep;
mod var_file;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::Parser;

use self::args::{Cli, Command, Format};
use self::console::Console;
use self::failure::Failure;
use self::location::Found;
use crate::model::printable;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exit {
    Done = 0,
    Refused = 1,
    Deletions = 2,
    Incomplete = 3,
}

type Ending = Result<Exit, Failure>;

pub fn run(args: Vec<OsString>) -> ExitCode {
    let cli = match Cli::try_parse_from(args) {
        Ok(cli) => cli,
        // clap's own code for bad usage is 2, which here means that there is something to delete.
        Err(error) => {
            let is_printed = error.print().is_ok();
            let is_help_or_version = !error.use_stderr();
            let exit = if is_printed && is_help_or_version {
                Exit::Done
            } else {
                Exit::Refused
            };
            return ExitCode::from(exit as u8);
        }
    };
    let console = Console::new(&cli.common);
    log::start(&console);
    let deletes = matches!(
        cli.command,
        Command::Apply(_)
            | Command::Destroy(_)
            | Command::Watch(_)
            | Command::Trash(args::TrashCommand::Empty { .. })
    );
    let mut exit = dispatch(cli, &console).unwrap_or_else(|failure| console.fail(&failure));
    exit = console.judge(exit);
    if let Some(error) = console.lost_output() {
        console.error(format_args!("cannot write the output ({error})"));
        // Exit 1 promises that nothing was changed.
        let may_have_deleted = deletes && exit != Exit::Refused;
        exit = if may_have_deleted {
            Exit::Incomplete
        } else {
            Exit::Refused
        };
    }
    tracing::debug!(?exit, "finished");
    ExitCode::from(exit as u8)
}

/// Says which policy is used, where that is not plain from the command line.
fn locate_policy(
    command: &Command,
    common: &mut args::Common,
    console: &Console,
) -> Result<(), Failure> {
    (common.policy, common.found) = location::find(common.given_policy.as_deref());
    let reads_it = !matches!(
        command,
        Command::Init { .. }
            | Command::Scan { .. }
            | Command::Schema
            | Command::Completions { .. }
            | Command::Man
    );
    if common.found == Found::Configuration && command.deletes_unasked() {
        return Err(Failure::PolicyNotNamed {
            path: common.policy.clone(),
        });
    }
    if reads_it
        && matches!(common.found, Found::Environment | Found::Configuration)
        && !console.quiet
    {
        console.aside(
            &(printable(format_args!(
                "Using the policy {}.",
                common.policy.display()
            )) + "\n"),
        );
    }
    Ok(())
}

fn dispatch(
    Cli {
        command,
        mut common,
    }: Cli,
    console: &Console,
) -> Ending {
    locate_policy(&command, &mut common, console)?;
    check_format(&command, common.format)?;
    let from_files: Vec<_> = common
        .var_files
        .iter()
        .map(|path| var_file::read(path))
        .collect::<Result<_, _>>()?;
    common.vars.splice(..0, from_files.concat());
    if !command.outputs().is_empty() {
        // A share may hang, and the policy, which says how long to wait for one, has not been read yet.
        crate::os::shares::discover(session::MOUNT_TIMEOUT);
    }
    for path in command.outputs() {
        if !output_file::is_on_a_share(path)
            || !matches!(command, Command::Apply(_) | Command::Watch(_))
        {
            output_file::reach(path).map_err(Failure::from)?;
            output_file::check(path, &common.policy)?;
        }
    }

    let common = &common;
    match command {
        Command::Scan { path } => commands::scan::run(common, console, &path),
        Command::Init { recipe } => commands::init::run(common, console, recipe.as_deref()),
        Command::Trash(command) => commands::trash::run(common, console, command),
        Command::Validate => commands::validate::run(common, console),
        Command::Plan(args) => commands::plan::run(common, console, args),
        Command::Apply(args) => commands::apply::run(common, console, args),
        Command::Destroy(args) => commands::destroy::run(common, console, args),
        Command::Test => commands::test::run(common, console),
        Command::Why {
            name,
            select,
            elsewhere,
        } => commands::why::run(common, console, &name, &select, &elsewhere),
        Command::Graph(select) => commands::graph::run(common, console, &select),
        Command::Status { light, elsewhere } => {
            commands::status::run(common, console, light, &elsewhere)
        }
        Command::Snapshot { out } => commands::snapshot::run(common, console, &out),
        Command::Watch(args) => commands::watch::run(common, console, args),
        Command::Record(command) => commands::record::run(common, console, command),
        Command::History { name, since, run } => commands::history::run(
            common,
            console,
            name.as_deref(),
            since.as_deref(),
            run.as_deref(),
        ),
        Command::Restore { name, run, to } => commands::restore::run(
            common,
            console,
            name.as_deref(),
            run.as_deref(),
            to.as_deref(),
        ),
        #[cfg(feature = "kubernetes")]
        Command::Rbac { name } => commands::rbac::run(common, console, &name),
        Command::Schema => commands::generate::schema(console),
        Command::Completions { shell } => commands::generate::completions(console, shell),
        Command::Man => commands::generate::man(console),
    }
}

fn check_format(command: &Command, format: Format) -> Result<(), Failure> {
    match (command, format) {
        (Command::Graph(_), Format::Json | Format::Markdown) => Err(Failure::GraphFormat),
        (Command::Graph(_), _)
        | (Command::Plan(_), Format::Markdown)
        | (_, Format::Text | Format::Json) => Ok(()),
        _ => Err(Failure::UnsupportedFormat),
    }
}

impl Exit {
    fn complete_if(is_complete: bool) -> Self {
        if is_complete {
            Self::Done
        } else {
            Self::Incomplete
        }
    }
}
