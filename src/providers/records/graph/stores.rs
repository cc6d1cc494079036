//! Finding and reading each rule's stores.

use crate::model::HashMap;
use crate::providers::records::readings::KeptFields;
use std::sync::Arc;

use super::reach;
use crate::model::sources::{Gap, Reach};
use crate::model::{
    Answered, Doubt, FileKind, HashSet, Pending, Reading, RuleId, Text, Unknown, WarningCode,
    all_answered, below, parent_of,
};
use crate::policy::Values;
use crate::policy::{Captures, PathPattern, absolute};
use crate::providers::draft::{Context, Draft};
use crate::providers::files;
use crate::providers::files::readings::{Entry, Search};
use crate::providers::files::{FILE, PATHS};
use crate::providers::records::keys::{RecordScope, StoreKind};
use crate::providers::records::readings::{Lack, Layout, Record, Store, ask};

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

pub struct Opener<'d, 'a> {
    pub draft: &'d mut Draft<'a>,
    pub stores: Vec<OpenStore<'a>>,
    /// What each rule's stores could hold, as far as they could not be read.
    pub gaps: HashMap<RuleId, Vec<Gap>>,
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
        let search = Arc::new(Search::of(pattern.glob.clone(), FileKind::File));
        let is_mounted = files::check_mounted(self.draft.context, &pattern.glob.folder);
        let found = self.draft.context.asker.ask(files::readings::ask::Stores {
            search: search.clone(),
        });
        let found = found.and_then(|matches| {
            if matches.entries.is_empty() {
                is_mounted.map(|()| matches)
            } else {
                Ok(matches)
            }
        });
        let matches = match found.answered()? {
            Reading::Known(matches) => matches,
            Reading::Unknown(cause) => {
                self.draft.add_source(
                    pattern.glob.to_string().into(),
                    rule,
                    &cause,
                    Captures::new(),
                );
                self.unread_at(rule, scope, &pattern.glob.folder, &cause)?;
                return Ok(Vec::new());
            }
        };
        let unsearched = files::report_unsearched(self.draft, rule, pattern, matches);
        self.gaps.entry(rule).or_default().extend(unsearched);
        // A folder that cannot be searched may have a store in it.
        for (path, cause) in &matches.unreadable {
            self.may_own(
                rule,
                scope,
                cause,
                &Captures::new(),
                parent_of(path).map(Text::from).as_ref(),
            )?;
        }
        for point in &matches.mounts {
            let cause = Doubt::Barred.because(format_args!("the mount point {point} is not searched for stores; give it a pattern, or narrow `files`"));
            self.may_own(rule, scope, &cause, &Captures::new(), Some(point))?;
        }
        let Some(folder) = &matches.folder else {
            // As when a share is not mounted: its stores may own what another rule finds due.
            let cause = Doubt::Unreadable.because(format_args!(
                "the folder {} does not exist",
                pattern.glob.folder
            ));
            self.may_own(
                rule,
                scope,
                &cause,
                &Captures::new(),
                Some(&pattern.glob.folder),
            )?;
            return Ok(Vec::new());
        };
        // One file among many goes when its sandbox does. But a store that the policy spells out has more
        // likely been moved. A second look is spared this, since the run itself may have deleted it.
        let context = self.draft.context;
        if matches.entries.is_empty()
            && !pattern.matcher.has_wildcard()
            && !scope.owns.is_empty()
            && context.selection.focus().is_none()
        {
            let cause = match context.asker.ask(files::readings::ask::HadStores { search }).answered()? {
Reading::Known(false) => return Ok(Vec::new()),
Reading::Known(true) => Doubt::Unreadable.because(format_args!("{} has gone since an earlier apply; put it back, or if it is gone for good, apply once with --ignore-limits", pattern.glob)),
Reading::Unknown(cause) => cause,
};
            self.may_own(rule, scope, &cause, &Captures::new(), Some(folder))?;
        }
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
        let Context {
            asker,
            policy,
            selection,
            ..
        } = self.draft.context;
        let rule_address = policy.rule(rule).address.as_str();
        let (name, key, reading): (Text, Text, _) = match &address {
            StoreAddress::Ledger { rule } => (
                rule_address.into(),
                rule_address.into(),
                match selection.checked().filter(|_| scope.id.is_none()) {
                    Some(name) => asker.ask(ask::LedgerEntry {
                        rule: rule.clone(),
                        id: name.text.to_string(),
                    }),
                    None => asker.ask(ask::Ledger { rule: rule.clone() }),
                },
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
        let needed = || KeptFields::for_plans_of(&policy.named);
        if let Some(field) = asker
            .at_hand(ask::KeptFields {})
            .and_then(|kept| kept.lacks(&needed()))
        {
            let cause =
                Doubt::Uncovered.because(format_args!("the snapshot was taken without {field}"));
            return self.unreadable(rule, scope, name, &cause, values);
        }
        match reading.answered()? {
            Reading::Known(store @ (Store::Entries(records) | Store::Partial(records, _))) => {
                if let Store::Partial(_, lacks) = store {
                    let prune = if let StoreAddress::Json { prune, .. } = address {
                        Some(prune)
                    } else {
                        None
                    };
                    self.note_lacks(rule, scope, &name, lacks, prune, &values)?;
                }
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
            Reading::Known(Store::Foreign(why)) => {
                self.draft.warn(
                    WarningCode::ForeignStore
                        .says(format_args!("skipped {name}: {why}"))
                        .of_rule(rule_address)
                        .help(
                            "narrow the rule's `files` pattern, or fix its `select` or `require`",
                        ),
                );
                let cause = Doubt::Invalid.because(format_args!("{name} is not the store that {rule_address} expects ({why}); fix its `select` or `require`, or narrow its `files`"));
                self.may_own(rule, scope, &cause, &values, None)?;
                let why = format!("{name} is a store that the policy cannot read");
                self.draft.paths.protected.push((name, why));
            }
            Reading::Unknown(cause) => self.unreadable(rule, scope, name, &cause, values)?,
        }
        Ok(())
    }

    /// Notes a document that does not have all that `select` spells out. Its entries may have been moved.
    fn note_lacks(
        &mut self,
        rule: RuleId,
        scope: &RecordScope,
        name: &Text,
        lacks: &[Lack],
        prune: Option<usize>,
        values: &Captures,
    ) -> Result<(), Pending> {
        // lapse itself removes an entry, and `prune` levels above it.
        let may_be_own_doing = |lack: &Lack| lack.levels_below <= prune.unwrap_or(0);
        let lack = lacks.iter().find(|lack| !may_be_own_doing(lack));
        let Some(lack) = lack.or(lacks.iter().find(|lack| lack.has_neighbour)) else {
            return Ok(());
        };
        let (message, help) = (
            format!("{name} has no `{}`", lack.path),
            "fix the rule's `select`, or have the store's writer leave that empty rather than out",
        );
        if !may_be_own_doing(lack) {
            let address = &self.draft.context.policy.rule(rule).address;
            self.draft.warn(
                WarningCode::ForeignStore
                    .says(&message)
                    .of_rule(address)
                    .help(help),
            );
        }
        self.may_own(
            rule,
            scope,
            &Doubt::Invalid.because(format_args!("{message}; {help}")),
            values,
            None,
        )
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
            self.gaps
                .entry(rule)
                .or_default()
                .push(Reach::around(PATHS, &name).unread(cause));
        }
        self.may_own(rule, scope, cause, &values, None)?;
        self.draft.add_source(name, rule, cause, values);
        Ok(())
    }

    /// Notes a fixed folder that could not be searched. Any file in it may be a store.
    fn unread_at(
        &mut self,
        rule: RuleId,
        scope: &RecordScope,
        folder: &Text,
        cause: &Unknown,
    ) -> Result<(), Pending> {
        let mut folders = vec![folder];
        if let Reading::Known(real) = self
            .draft
            .context
            .asker
            .ask(files::readings::ask::Real {
                path: folder.clone(),
            })
            .answered()?
        {
            folders.push(real);
        }
        let gaps = folders
            .into_iter()
            .map(|folder| Reach::around(&[FILE], folder).unread(cause));
        self.gaps.entry(rule).or_default().extend(gaps);
        self.may_own(rule, scope, cause, &Captures::new(), Some(folder))
    }

    /// `home` is a folder that the store is in or below, if `values` does not say where it is.
    fn may_own(
        &mut self,
        rule: RuleId,
        scope: &RecordScope,
        cause: &Unknown,
        values: &Captures,
        home: Option<&Text>,
    ) -> Result<(), Pending> {
        let cause = cause
            .doubt
            .because(format_args!("a record may own it: {cause}"));
        let gaps = reach::gaps(
            self.draft.context,
            &scope.owns,
            &|name| values.value(name),
            home,
            &cause,
        )?;
        self.gaps.entry(rule).or_default().extend(gaps);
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
