//! `lapse clean`, and the commands that fall back on its policy.

use std::path::{Path, PathBuf};

use lapse::{Explanation, Lapse, Policy, Selection};

use crate::cli::args::CleanArgs;
use crate::cli::location::{self, Found};
use crate::cli::{Context, Ending, Failure};

pub fn run(context: &Context, args: CleanArgs) -> Ending {
    let folder = at_home(&args.path);
    let policy = Policy::for_cleaning(&folder, &args.only, &args.allow)?;
    let lapse = protected(context, policy, &folder)?;
    let selection = Selection {
        only: Policy::cleaning_rules(&args.only)?,
        except: Policy::cleaning_rules(&args.except)?,
        older_than: args.older_than,
        free: args.free,
        ignore_limits: args.ignore_limits,
        without_docker: args.without_docker,
        ..Selection::all()
    };
    super::apply::run(
        context,
        Some(lapse),
        selection,
        args.confirm,
        args.interactive,
        None,
    )
}

/// launchd and other callers that are no shell leave a `~` as it is.
pub fn at_home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) if path.symlink_metadata().is_err() => home.join(rest),
        _ => path.into(),
    }
}

/// Each policy whose `protect` holds in `folder`.
pub fn protectors<'c>(
    context: &'c Context,
    folder: &Path,
) -> impl Iterator<Item = Result<Lapse, Failure>> + use<'c> {
    let common = &context.common;
    let first = (common.found != Found::Nowhere).then(|| context.load());
    let is_another = |path: &PathBuf| path.canonicalize().ok() != common.policy.canonicalize().ok();
    let others = location::all(folder).into_iter().filter(is_another);
    let load = |path| Ok(context.builder_of(Policy::load(path)?).build()?);
    first.into_iter().chain(others.map(load))
}

/// `policy`, under the `protect` of each policy that holds in `folder`.
fn protected(context: &Context, policy: Policy, folder: &Path) -> Result<Lapse, Failure> {
    let mut builder = context.builder_of(policy);
    for other in protectors(context, folder) {
        builder = builder.protected_by(&other?);
    }
    Ok(builder.build()?)
}

/// For a command that is about what `clean` has done or would find in `folder`.
pub fn own(context: &Context, folder: &Path) -> Result<Lapse, Failure> {
    Ok(context
        .builder_of(Policy::for_cleaning(folder, &[], &[])?)
        .build()?)
}

/// Why `clean` would take or leave a path.
pub fn why(
    context: &Context,
    path: &Path,
    ask: impl Fn(&Lapse) -> Result<Explanation, Failure>,
) -> Result<Explanation, Failure> {
    let ask_in = |folder: &Path| {
        ask(&protected(
            context,
            Policy::for_cleaning(folder, &[], &[])?,
            folder,
        )?)
    };
    let explanation = ask_in(path.parent().unwrap_or(path))?;
    // It may lie in something that goes whole. Only a wider search, which takes longer, finds that.
    let mut wider = [std::env::home_dir(), std::env::current_dir().ok()]
        .into_iter()
        .flatten();
    match wider.find(|it| path.starts_with(it)) {
        Some(folder) if explanation.resources().next().is_none() => ask_in(&folder),
        _ => Ok(explanation),
    }
}

/// Whose history and trash a command is about: the policy's if there is one, and then those of `clean`, unless
/// `--policy` was given.
pub fn with_a_past(context: &Context) -> Result<Vec<Lapse>, Failure> {
    let found = context.common.found;
    let of_policy = (found != Found::Nowhere).then(|| context.load());
    let of_clean = (found != Found::Given).then(|| own(context, Path::new("/")));
    of_policy.into_iter().chain(of_clean).collect()
}

/// Says why a history or a trash may lack what the user is looking for.
pub fn note_missing_policy(context: &Context) {
    if context.common.found == Found::Nowhere {
        let note =
            "There is no policy here, so this covers only `lapse clean`. Name one with --policy.\n";
        context.console.aside(note);
    }
}
