//! The policy of `lapse clean`, which the catalogue writes.

use std::path::Path;

use crate::model::WarningCode;
use crate::policy::warning_code;
use crate::providers::files::catalogue::CATALOGUE;
use crate::scan::{IDLE, ON_THE_ENGINE, of_catalogue};
use crate::{Builder, Error, Lapse, Policy};

impl Policy {
    /// The policy of `lapse clean`: all in `folder` that the built-in catalogue knows, once it has been idle for
    /// 30 days. Whatever the folder, such policies share one history.
    ///
    /// It has a rule for a kind of Docker object only if [`Selection::only`](crate::Selection::only) will name that,
    /// so pass the same words as `only`. `allow` has what `[guard] allow` would.
    pub fn for_cleaning(
        folder: impl AsRef<Path>,
        only: &[String],
        allow: &[String],
    ) -> Result<Self, Error> {
        let folder = folder.as_ref();
        let allow = allow
            .iter()
            .map(|word| warning_code(word).map_err(Error::usage));
        // What is held is listed in any case.
        let allow: Vec<_> = allow
            .chain([Ok(WarningCode::OverdueHeld)])
            .collect::<Result<_, _>>()?;
        let allow = toml::Value::from(Vec::from_iter(allow.iter().map(|it| it.word())));
        let mut text = format!("version = 1\nname = \"lapse clean\"\nguard.allow = {allow}\n");
        let is_named = |address: &str| only.iter().any(|word| names(word, address));
        let on_engine = ON_THE_ENGINE
            .iter()
            .filter(|(address, _)| is_named(address));
        for rule in of_catalogue().into_iter().chain(on_engine.map(Into::into)) {
            text += &rule.table(IDLE);
        }
        text += &crate::scan::left_to_their_tools().table("off");
        let mut policy = Self::from_text(text, folder)?;
        if !policy.sources.path.is_dir() {
            return Err(Error::usage(format_args!(
                "{} is not a folder",
                folder.display()
            )));
        }
        // An apply locks this path, and a lock on the folder itself would hold all that is in it.
        policy.sources.path = "/".into();
        policy.is_for_cleaning = true;
        Ok(policy)
    }

    /// The words for a [`Selection`](crate::Selection) of that policy, with `projects` and `caches` each spelled out as
    /// its rules.
    pub fn cleaning_rules(words: &[String]) -> Result<Vec<String>, Error> {
        let others = ON_THE_ENGINE
            .iter()
            .map(|(address, _)| *address)
            .chain(["worktrees.all", "folders"]);
        let mut rules = Vec::new();
        for word in words {
            let entries =
                Vec::from_iter(CATALOGUE.named(word.strip_prefix("folders.").unwrap_or(word)));
            if let Some(command) = entries
                .iter()
                .find_map(|it| CATALOGUE.entries[*it].remove_with.as_ref())
            {
                return Err(Error::usage(format_args!(
                    "`clean` leaves {word} to `{command}`"
                )));
            } else if !entries.is_empty() {
                rules.extend(entries.into_iter().map(String::from));
            } else if others.clone().any(|address| names(word, address)) {
                rules.push(word.clone());
            } else {
                let near = CATALOGUE.resembling(word).join(", ");
                let help = match near.is_empty() {
                    true => "write projects, caches, worktrees, a kind such as images, or an entry such as node_modules".into(),
                    false => format!("did you mean {near}?"),
                };
                return Err(Error::usage(format_args!(
                    "`clean` knows nothing called `{word}`; {help}"
                )));
            }
        }
        Ok(rules)
    }
}

fn names(word: &str, address: &str) -> bool {
    word == address || address.split('.').any(|part| part == word)
}

impl Builder {
    /// Also keeps all that another policy's `[guard] protect` names.
    pub fn protected_by(mut self, other: &Lapse) -> Self {
        self.0.protectors.extend(other.rulebook.clone());
        self
    }
}
