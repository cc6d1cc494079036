//! Finding and reading each rule's stores.

use std::sync::Arc;

use crate::kinds::draft::{Context, Draft};
use crate::kinds::files;
use crate::kinds::files::readings::{Entry, Search};
use crate::kinds::records::keys::{Owns, RecordScope, StoreKind};
use crate::kinds::records::readings::{Layout, Record, Store, ask};
use crate::model::{
    Answered, Doubt, FileKind, HashSet, Kind, Pending, RuleId, Text, Unknown, WarningCode,
    all_answered, below, parent_of,
};
use crate::policy::{Captures, PathPattern, absolute};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum StoreAddress {
    Ledger {
        rule: String,
    },
    Json {
        file: Text,
        lock: Option<Text>,
        layout: Arc<Layout>,
        prune: usize,
    },
    Commands(ask::CommandStore),
}

/// One store, as one rule has read it. A record's claim has the store's number as its `origin`.
pub struct OpenStore<'a> {
    pub rule: RuleId,
    pub address: Arc<StoreAddress>,
    /// Tells it from other stores, whichever rule reads it. Records' identities are made from it.
    pub key: Text,
    /// Tells this rule's use of it from another's. Edits that share it are made one at a time.
    pub lane: Text,
    /// The captures of `files`, with `file` and `dir`.
    pub values: Captures,
    pub records: &'a [Record],
}

/// What a store that could not be read may own, besides paths.
pub type MaybeOwned = Vec<(Kind, Unknown)>;

pub struct Opener<'d, 'a> {
    pub draft: &'d mut Draft<'a>,
    pub stores: Vec<OpenStore<'a>>,
    pub maybe_owned: MaybeOwned,
}

impl<'a> Opener<'_, 'a> {
    pub fn open_all(&mut self, id: RuleId, scope: &'a RecordScope) -> Result<(), Pending> {
        let rule = self.draft.context.policy.rule(id);
        match &scope.store {
            StoreKind::Ledger => self.open(
                id,
                scope,
                StoreAddress::Ledger {
                    rule: rule.name().into(),
                },
                Captures::new(),
            ),
            StoreKind::Commands { list, select, .. } => match list.render(&Captures::new()) {
                Ok(run) => {
                    let select = select.iter().map(|level| level.text().into()).collect();
                    self.open(
                        id,
                        scope,
                        StoreAddress::Commands(ask::CommandStore { run, select }),
                        Captures::new(),
                    )
                }
                Err(cause) => self.unreadable(
                    id,
                    scope,
                    rule.address.as_str().into(),
                    &cause,
                    Captures::new(),
                ),
            },
            StoreKind::Json {
                files,
                layout,
                lock,
                prune,
                ..
            } => {
                let folder = &self.draft.context.policy.folder;
                let found: Vec<_> = all_answered(
                    files
                        .iter()
                        .map(|pattern| self.find_files(id, scope, pattern)),
                )?;
                let mut seen = HashSet::default();
                all_answered(
                    found
                        .into_iter()
                        .flatten()
                        .filter(|(file, _)| seen.insert(file.clone()))
                        .map(|(file, values)| {
                            match lock
                                .as_ref()
                                .map(|lock| lock.render_name(&values))
                                .transpose()
                            {
                                Ok(lock) => {
                                    let lock = lock.map(|lock| absolute(folder, &lock));
                                    self.open(
                                        id,
                                        scope,
                                        StoreAddress::Json {
                                            file,
                                            lock,
                                            layout: layout.clone(),
                                            prune: *prune,
                                        },
                                        values,
                                    )
                                }
                                Err(cause) => self.unreadable(id, scope, file, &cause, values),
                            }
                        }),
                )
            }
        }
    }

    /// Each file that a pattern matches, with its placeholders.
    fn find_files(
        &mut self,
        rule: RuleId,
        scope: &RecordScope,
        pattern: &PathPattern,
    ) -> Result<Vec<(Text, Captures)>, Pending> {
        let search = Search::of(pattern.glob.clone(), FileKind::File).into();
        let matches = match self
            .draft
            .context
            .asker
            .ask(files::readings::ask::Stores { search })
            .answered()?
        {
            Ok(matches) => matches,
            Err(cause) => {
                self.unreadable(
                    rule,
                    scope,
                    pattern.glob.to_string().into(),
                    &cause,
                    Captures::new(),
                )?;
                return Ok(Vec::new());
            }
        };
        files::report_unsearched(self.draft, rule, pattern, matches);
        // A folder that cannot be searched may have a store in it.
        for (_, cause) in &matches.unreadable {
            self.may_own(scope, cause, &Captures::new())?;
        }
        let Some(folder) = &matches.folder else {
            // As when a share is not mounted: its stores may own what another rule finds due.
            let cause = Doubt::Unreadable.because(format_args!(
                "the folder {} does not exist",
                pattern.glob.folder
            ));
            self.may_own(scope, &cause, &Captures::new())?;
            return Ok(Vec::new());
        };
        let with_values = |Entry { path, .. }: &Entry| {
            let mut values = below(path, folder)
                .map(|rest| pattern.matcher.captures(rest))
                .unwrap_or_default();
            values.push(("file".into(), path.clone()));
            values.push(("dir".into(), parent_of(path).unwrap_or(b"/").into()));
            (path.clone(), values)
        };
        Ok(matches.entries.iter().map(with_values).collect())
    }

    fn open(
        &mut self,
        rule: RuleId,
        scope: &RecordScope,
        address: StoreAddress,
        values: Captures,
    ) -> Result<(), Pending> {
        let Context { asker, policy, .. } = self.draft.context;
        let rule_address = policy.rule(rule).address.as_str();
        let (name, key, reading): (Text, Text, _) = match &address {
            StoreAddress::Ledger { rule } => (
                rule_address.into(),
                rule_address.into(),
                asker.ask(ask::Ledger { rule: rule.clone() }),
            ),
            StoreAddress::Commands(list) => (
                rule_address.into(),
                command_key(&list.run.argv),
                asker.ask(list.clone()),
            ),
            StoreAddress::Json {
                file, lock, layout, ..
            } => (
                file.clone(),
                file.clone(),
                asker.ask(ask::JsonStore {
                    file: file.clone(),
                    layout: layout.clone(),
                    lock: lock.clone(),
                }),
            ),
        };
        match reading.answered()? {
            Ok(Store::Entries(records)) => {
                let lane = format!("{rule_address} {key}").into();
                self.stores.push(OpenStore {
                    rule,
                    address: Arc::new(address),
                    key,
                    lane,
                    values,
                    records,
                });
            }
            Ok(Store::Foreign(why)) => {
                self.draft.warn(
                    WarningCode::ForeignStore
                        .says(format_args!("skipped {name}: {why}"))
                        .of_rule(rule_address)
                        .help(
                            "narrow the rule's `files` pattern, or mend its `select` or `require`",
                        ),
                );
                let why = format!("{name} is a store that the policy cannot read");
                self.draft.paths.protected.push((name, why));
            }
            Err(cause) => self.unreadable(rule, scope, name, &cause, values)?,
        }
        Ok(())
    }

    /// Notes a store that could not be read, and so may own anything that its rule allows.
    fn unreadable(
        &mut self,
        rule: RuleId,
        scope: &RecordScope,
        name: Text,
        cause: &Unknown,
        values: Captures,
    ) -> Result<(), Pending> {
        if name.starts_with(b"/") {
            self.draft.paths.unseen.push((name.clone(), cause.clone()));
        }
        self.may_own(scope, cause, &values)?;
        self.draft.add_source(name, rule, cause, values);
        Ok(())
    }

    fn may_own(
        &mut self,
        scope: &RecordScope,
        cause: &Unknown,
        values: &Captures,
    ) -> Result<(), Pending> {
        let Context { asker, policy, .. } = self.draft.context;
        let cause = cause
            .doubt
            .because(format_args!("a record may own it: {cause}"));
        for Owns { kind, within, .. } in &scope.owns {
            let Some(within) = within else {
                self.maybe_owned.push((*kind, cause.clone()));
                continue;
            };
            // Where `within` depends on the entry, the folder before its first placeholder covers
            // every entry.
            let before_placeholders = || {
                within
                    .lead()
                    .rsplit_once('/')
                    .map(|(folder, _)| folder)
                    .filter(|folder| !folder.is_empty())
                    .unwrap_or("/")
                    .into()
            };
            let written = absolute(
                &policy.folder,
                &within
                    .render(values)
                    .unwrap_or_else(|_| before_placeholders()),
            );
            let real = asker
                .ask(files::readings::ask::Real {
                    path: written.clone(),
                })
                .answered()?;
            self.draft.paths.maybe_owned.push((
                real.map_or(written, Text::clone),
                *kind,
                cause.clone(),
            ));
        }
        Ok(())
    }
}

/// `["leasectl", "list"]`. Saved plans hold identities that are made from it, so its spelling must
/// never change.
fn command_key(argv: &[Text]) -> Text {
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        '\n' => "\\n".into(),
        '\r' => "\\r".into(),
        '\t' => "\\t".into(),
        _ if c.is_control() || (c.is_whitespace() && c != ' ') => {
            format!("\\u{{{:x}}}", u32::from(c))
        }
        _ => c.to_string(),
    };
    let quoted: Vec<String> = argv
        .iter()
        .map(|arg| {
            format!(
                "\"{}\"",
                arg.to_string().chars().map(escape).collect::<String>()
            )
        })
        .collect();
    format!("[{}]", quoted.join(", ")).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_stores_key_is_spelled_as_version_1_spelled_it() {
        let argv = ["sh", "-c", "echo '{\"é\":\t\\1}'\n\u{1b}\u{a0}"].map(Text::from);
        assert_eq!(
            command_key(&argv),
            r#"["sh", "-c", "echo '{\"é\":\t\\1}'\n\u{1b}\u{a0}"]"#.into()
        );
    }
}
