//! The command line: arguments, the prompt and exit codes.

mod args;
mod commands;
mod console;
mod context;
mod failure;
mod help;
mod location;
mod log;
mod picker;
mod progress_bar;
mod prompt;
mod recipes;
mod signals;
mod var_file;

use context::Context;
use lapse::Review;
use lapse::view::{self, Format};

use std::process::ExitCode;

use clap::FromArgMatches;

use self::args::{Cli, Command};
use self::commands::clean::{note_missing_policy, with_a_past};
use self::console::Console;
use self::failure::Failure;
use self::location::Found;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exit {
    Done = 0,
    Refused = 1,
    Deletions = 2,
    Incomplete = 3,
}

type Ending = Result<Exit, Failure>;

pub fn run() -> ExitCode {
    let matches = help::command().try_get_matches();
    let cli = match matches.and_then(|matches| Cli::from_arg_matches(&matches)) {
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
            | Command::Clean(_)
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
            | Command::Clean(_)
            | Command::Serve { schema: true }
            | Command::Schema
            | Command::Completions { .. }
            | Command::Man
    );
    if common.found == Found::Configuration && command.deletes_unasked() {
        return Err(Failure::usage(format_args!(
            "there is no lapse.toml here, and --yes does not fall back to {}; name it with --policy or LAPSE_POLICY",
            common.policy.display()
        )));
    }
    if reads_it
        && matches!(common.found, Found::Environment | Found::Configuration)
        && !console.style.quiet
    {
        console.aside(
            &(view::printable(format_args!(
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
    let (context, style) = (
        &Context {
            common,
            console,
            signals: signals::Signals::new(),
        },
        console.style,
    );
    let page = match command {
        Command::Scan { path } => return commands::scan::run(context, &path),
        Command::Init { recipe } => return commands::init::run(context, recipe.as_deref()),
        Command::Plan(args) => return commands::plan::run(context, &args),
        Command::Apply(args) => return commands::apply::apply(context, args),
        Command::Destroy(args) => return commands::apply::destroy(context, args),
        Command::Trash(args::TrashCommand::Empty {
            name,
            ignore_limits,
            confirm,
        }) => return commands::restore::empty_trash(context, name, ignore_limits, confirm),
        Command::Clean(args) => return commands::clean::run(context, args),
        Command::Watch(args) => return commands::watch::run(context, &args),
        Command::Record(command) => return commands::record::run(context, command),
        Command::Lease(args) => return commands::lease::run(context, args),
        Command::Serve { schema: true } => {
            console.print(lapse::Lapse::PROTOCOL);
            return Ok(Exit::Done);
        }
        Command::Serve { schema: false } => {
            let served = context
                .open(&[])?
                .serve(std::io::stdin(), std::io::stdout());
            // Exit 1 promises that nothing was changed.
            return Ok(Exit::complete_if(
                served.inspect_err(|error| console.error(error)).is_ok(),
            ));
        }
        Command::Restore(args) => return commands::restore::run(context, &args),
        Command::Schema => return commands::generate::schema(console),
        Command::Completions { shell } => return commands::generate::completions(console, shell),
        Command::Man => return commands::generate::man(console),
        Command::Test => {
            let exit = console.conclude(&view::test(&context.builder()?, style)?);
            return Ok(if exit == Exit::Done {
                exit
            } else {
                Exit::Refused
            });
        }

        Command::Validate => view::validate(&context.load()?, &context.common.policy, style)?,
        Command::Trash(args::TrashCommand::List) => {
            note_missing_policy(context);
            view::trash(&with_a_past(context)?, style)?
        }
        Command::History { name, since, run } => {
            note_missing_policy(context);
            view::history(
                &with_a_past(context)?,
                name.as_deref(),
                since.as_deref(),
                run.as_deref(),
                style,
            )?
        }
        Command::Why {
            name,
            select,
            elsewhere,
        } => {
            let is_about_clean =
                context.common.found == Found::Nowhere && elsewhere.snapshot.is_empty();
            let around = std::path::absolute(&name).ok().filter(|_| is_about_clean);
            let review = Review {
                at: elsewhere.at,
                ..Review::default()
            };
            let selection = select.selection();
            let ask =
                |lapse: &lapse::Lapse| context.looking(|| lapse.why(&name, &selection, &review));
            let explanation = match around {
                Some(path) => commands::clean::why(context, &path, ask)?,
                None => ask(&context.open(&elsewhere.snapshot)?)?,
            };
            view::why(&explanation, style)
        }
        Command::Graph(select) => {
            let lapse = context.open(&[])?;
            view::graph(&context.looking(|| lapse.plan(&select.selection()))?, style)
        }
        Command::Status { light, elsewhere } => {
            let lapse = if light {
                context.load()?
            } else {
                context.open(&elsewhere.snapshot)?
            };
            context.looking(|| view::status(&lapse, light, elsewhere.at.as_deref(), style))?
        }
        Command::Snapshot { out } => {
            let lapse = context.open(&[])?;
            view::snapshot(&context.looking(|| lapse.snapshot(&out))?, &out, style)
        }
        #[cfg(feature = "kubernetes")]
        Command::Rbac { name, account } => {
            view::roles(&context.open(&[])?, &name, (&account.0, &account.1))?
        }
    };
    Ok(console.conclude(&page))
}

fn check_format(command: &Command, format: Format) -> Result<(), Failure> {
    match (command, format) {
        (Command::Graph(_), Format::Json | Format::Markdown) => {
            Err(Failure::usage("`graph` prints --format dot or mermaid"))
        }
        (Command::Graph(_), _)
        | (Command::Plan(_), Format::Markdown)
        | (_, Format::Text | Format::Json) => Ok(()),
        _ => Err(Failure::usage(
            "this command prints --format text or json; markdown is for `plan`, dot and mermaid for `graph`",
        )),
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
