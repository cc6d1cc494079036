//! `lapse validate`.

use crate::cli::args::Common;
use crate::cli::console::Console;
use crate::cli::{Ending, Exit, session};
use crate::kinds::Rulebook;
use crate::model::counted;
use crate::render::json::FORMAT_VERSION;

pub fn run(common: &Common, console: &Console) -> Ending {
    let sources = session::read_sources(common)?;
    let Rulebook { policy, .. } = session::parse(
        common,
        console,
        &sources,
        &session::surroundings(common, &sources),
    )?;
    policy
        .warnings
        .iter()
        .for_each(|warning| console.warn(warning));
    for remark in &policy.remarks {
        console.warn(&remark.into());
    }
    if console.is_json() {
        console.json(&serde_json::json!({ "format_version": FORMAT_VERSION, "valid": true, "rules": policy.rules.iter().map(|rule| &rule.address).collect::<Vec<_>>() }));
    }
    console.say(format_args!(
        "{} is valid: {}.",
        common.policy.display(),
        counted(policy.rules.len(), "rule")
    ));
    Ok(Exit::Done)
}
