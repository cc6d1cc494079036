//! What a rule's records could own, when a store or an entry does not say what they do own.
//!
//! Take `owns = [{ folder = "box-{field.dir}", within = "work/{team}" }]`. Before anything is read, that
//! reaches every folder in `work`. A store of team `a` that is torn reaches `work/a/box-*`, and an entry
//! whose path leads through a link reaches just the place that it leads to.

use crate::model::sources::{Gap, Reach};
use crate::model::{
    Answered, Pending, Reading, Text, Unknown, all_answered, at_or_below, below, parent_of, parts,
};
use crate::providers::draft::Context;
use crate::providers::files::readings::ask::Real;
use crate::providers::files::{FILE, FOLDER, PATHS};
use crate::providers::records::keys::{Owns, RecordScope, StoreKind};

use crate::policy::{Policy, absolute};

/// The value of a placeholder, if it is known and can be part of a name.
pub type Known<'k> = &'k dyn Fn(&str) -> Option<Text>;

/// As much of an owned path as can be told.
struct Start {
    /// It is in this folder.
    within: Text,
    /// It starts with this.
    start: Text,
    is_whole: bool,
}

pub fn climbs(path: &[u8]) -> bool {
    parts(path).any(|part| part == b"..")
}

impl Start {
    /// `None` for what is no path. `home` is the folder that the store is in, or below.
    fn of(policy: &Policy, owns: &Owns, known: Known, home: Option<&Text>) -> Option<Self> {
        let template = owns.within.as_ref()?;
        let (within, is_whole) = template.start(|name| known(name).filter(|value| !climbs(value)));
        if !is_whole {
            let is_beside_store = matches!(template.placeholders().next(), Some("dir" | "file"))
                && !climbs(template.start(|_| Some("x".into())).0.as_ref());
            let within = match home {
                Some(home) if within.is_empty() && is_beside_store => home.clone(),
                _ if within.is_empty() => "/".into(),
                _ => parent_of(&absolute(&policy.folder, &[&within[..], b"x"].concat()))?.into(),
            };
            return Some(Self {
                start: within.clone(),
                within,
                is_whole: false,
            });
        }
        let within = absolute(&policy.folder, &within);
        let (name, is_whole) = owns.name.start(known);
        Some(Self {
            start: absolute(&within, &name),
            within,
            is_whole,
        })
    }

    fn reach(&self, owns: &Owns) -> Option<Reach> {
        // A folder may have an owned file in it.
        let kinds = if owns.kind == FOLDER {
            &[FOLDER][..]
        } else {
            &[FOLDER, FILE]
        };
        match below(&self.start, &self.within) {
            Some(_) if self.is_whole => Some(Reach::around(&[FOLDER, FILE], &self.start)),
            Some(_) => Some(Reach::starting(kinds, self.start.clone()).unless_owned()),
            None if self.is_whole && !at_or_below(&self.within, &self.start) => None,
            None => Some(Reach::around(kinds, &self.within).unless_owned()),
        }
    }
}

/// For what is no path: those of its kind whose names could be the one.
fn by_name(owns: &Owns, known: Known) -> Reach {
    let (start, _) = owns.name.start(known);
    // An id, a registry or a leading slash is another spelling than the one that a plan has.
    let is_as_listed = owns.qualifier.is_none()
        && !start.iter().any(|byte| b"/:@".contains(byte))
        && !start.iter().all(u8::is_ascii_hexdigit);
    Reach::starting(
        &[owns.kind],
        if is_as_listed { start } else { Text::default() },
    )
    .unless_owned()
}

/// All that a rule's stores could hold, by the policy alone.
pub fn declared(policy: &Policy, scope: &RecordScope) -> Vec<Reach> {
    let homes: Vec<Option<&Text>> = match &scope.store {
        StoreKind::Json { files, .. } => files
            .iter()
            .map(|pattern| Some(&pattern.glob.folder))
            .collect(),
        StoreKind::Ledger | StoreKind::Commands { .. } => vec![None],
    };
    let mut reach: Vec<Reach> = homes
        .iter()
        .flatten()
        .map(|home| Reach::around(PATHS, home))
        .collect();
    for (owns, home) in scope
        .owns
        .iter()
        .flat_map(|owns| homes.iter().map(move |home| (owns, *home)))
    {
        match Start::of(policy, owns, &|_| None, home) {
            Some(start) => reach.extend(start.reach(owns)),
            None => reach.push(by_name(owns, &|_| None)),
        }
    }
    reach
}

/// What these items of `owns` could name, given only what is `known`.
pub fn gaps<'o>(
    context: Context,
    owns: impl IntoIterator<Item = &'o Owns>,
    known: Known,
    home: Option<&Text>,
    cause: &Unknown,
) -> Result<Vec<Gap>, Pending> {
    let real = |path: &Text| context.asker.ask(Real { path: path.clone() }).answered();
    let of_one = |owns: &Owns| {
        let Some(written) = Start::of(context.policy, owns, known, home) else {
            return Ok(vec![by_name(owns, known)]);
        };
        let mut reach = Vec::from_iter(written.reach(owns));
        let end = written.is_whole.then(|| real(&written.start));
        // Where links cannot be followed, it holds as it is written.
        if let Reading::Known(within) = real(&written.within)? {
            let mut starts = Vec::from_iter(
                below(&written.start, &written.within).map(|rest| within.join(rest)),
            );
            if let Some(Reading::Known(end)) = end.transpose()? {
                starts.push(end.clone());
            }
            if starts.is_empty() {
                starts.push(if at_or_below(&written.start, within) {
                    written.start.clone()
                } else {
                    within.clone()
                });
            }
            reach.extend(starts.into_iter().filter_map(|start| {
                Start {
                    within: within.clone(),
                    start,
                    is_whole: written.is_whole,
                }
                .reach(owns)
            }));
        }
        Ok(reach)
    };
    let reach: Vec<Vec<Reach>> = all_answered(owns.into_iter().map(of_one))?;
    Ok(reach
        .into_iter()
        .flatten()
        .map(|it| it.unread(cause))
        .collect())
}
