//! `lapse destroy`.

use std::time::Duration;

use crate::cli::args::{Common, DestroyArgs, Select};
use crate::cli::console::Console;
use crate::cli::failure::Failure;
use crate::cli::session::Session;
use crate::cli::sweep::Sweep;
use crate::cli::{Ending, select};
use crate::model::{Text, Warning};
use crate::plan::Name;

/// Tools call `destroy` to tear down, so it waits for a running sweep instead of failing at once.
const LOCK_WAIT: Duration = Duration::from_secs(60);

pub fn run(common: &Common, console: &Console, args: DestroyArgs) -> Ending {
    if args.ids.is_empty() && args.filters.is_empty() && !args.all {
        return Err(match args.rule {
            Some(rule) => Failure::DestroyNeedsSelectionAfterRule { rule },
            None => Failure::DestroyNeedsSelection,
        });
    }
    let session = Session::open(common, console)?;
    let select = Select {
        only: args.rule.into_iter().chain(args.only).collect(),
        filters: args.filters,
        except: Vec::new(),
        without_docker: args.without_docker,
        older_than: None,
        ignore_limits: args.ignore_limits,
    };
    let mut selection = select::selection(&session.rulebook.policy, &select)?;
    let rules: Vec<_> = session
        .rulebook
        .policy
        .each_rule()
        .filter(|(_, rule)| selection.has_rule(rule))
        .collect();
    let are_paths = rules.iter().all(|(_, rule)| rule.kind.resource.is_path());
    let name = |id: &std::ffi::OsString| {
        let path = are_paths.then(|| select::resolve_path(id));
        // Messages give a path as plans do, and a bare name as it was typed.
        let text = path
            .clone()
            .filter(|_| id.as_encoded_bytes().contains(&b'/'))
            .unwrap_or_else(|| Text::of_path(id));
        Name { text, path }
    };
    selection.destroy = Some(args.ids.iter().map(name).collect());

    // Destroying a whole group closes it. That happens before the deletions, so that no entry is
    // added during them.
    let is_whole = args.ids.is_empty() && select.filters.iter().all(|(key, _)| key == "group");
    let close = || {
        if !is_whole {
            return;
        }
        for (_, rule) in rules
            .iter()
            .filter(|(id, _)| session.rulebook.settings.records.uses_ledger(*id))
        {
            for (_, group) in &select.filters {
                match session
                    .providers
                    .local
                    .state
                    .close_group(rule.name(), group)
                {
                    Ok(()) => console.say(format_args!(
                        "Closed the group {group} of {}.",
                        rule.address
                    )),
                    Err(error) => console.warn(&Warning::of_state(
                        format_args!("the group {group} was not closed"),
                        error,
                    )),
                }
            }
        }
    };
    let lock = (!args.confirm.dry_run).then(|| args.confirm.lock_timeout.unwrap_or(LOCK_WAIT));
    Sweep::plan(&session, console, selection, lock, None)?.carry_out(console, args.confirm, close)
}
