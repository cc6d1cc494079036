//! `lapse --help`, on one screen. Each command's own help has the options.

use clap::{Command, CommandFactory};

use super::args::Cli;

const LEAD: &str = "To free disk space, run `lapse clean ~`. It spares what is in use, and asks.";

/// Commands that get a line each.
const EXPLAINED: [(&str, &[&str]); 2] = [
    (
        "Everyday commands",
        &["clean", "scan", "restore", "history", "why"],
    ),
    ("With a policy of your own", &["init", "plan", "apply"]),
];

/// Commands that are only named. The last group also has any that is in no other.
const NAMED: [(&str, &[&str]); 3] = [
    (
        "Policies",
        &["validate", "test", "status", "graph", "snapshot", "watch"],
    ),
    ("Programs", &["lease", "record", "destroy", "serve"]),
    ("Other", &[]),
];

pub fn command() -> Command {
    let command = Cli::command();
    let bold = anstyle::Style::new().bold();
    let mut rest = Vec::from_iter(command.get_subcommands());
    let mut take = |names: &[&str]| {
        let mut own = Vec::from_iter(
            rest.extract_if(.., |it| names.is_empty() || names.contains(&it.get_name())),
        );
        own.sort_by_key(|it| names.iter().position(|name| *name == it.get_name()));
        own
    };
    let mut text = format!("{LEAD}\n");
    for (title, names) in EXPLAINED {
        text += &format!("\n{bold}{title}:{bold:#}\n");
        for it in take(names) {
            text += &format!(
                "  {:<9} {}\n",
                it.get_name(),
                it.get_about().unwrap_or_default()
            );
        }
    }
    text += &format!("\n{bold}More commands:{bold:#}\n");
    for (title, names) in NAMED {
        let names = Vec::from_iter(take(names).into_iter().map(Command::get_name));
        text += &format!("  {title:<9} {}\n", names.join(", "));
    }
    text += "\nUsage: lapse COMMAND [OPTIONS]. `lapse COMMAND --help` lists the options.\n\
             Exit codes: 0 done, 1 nothing was changed, 3 incomplete.\n";
    command.override_help(text)
}
