//! Whether one thing is still alive.
//!
//! A check reads only what bears on its one thing, so it runs no other's probes. It answers unknown if the last
//! apply found a sudden drop in its rule. If the rule's probe kept five or more at the last apply, `clear` also
//! asks it about a few others, to see that it still works.

use std::ffi::OsStr;
use std::sync::Arc;

use serde::Serialize;

use super::lease::{at, name, path_of};
use crate::engine::lookup::{self, Lookup};
use crate::engine::revival::Remains;
use crate::engine::session::Session;
use crate::model::{Cause, HashSet, Lease, Plan, Resource, SOURCE, Text, Time, Until};
use crate::plan::Name;
use crate::providers::{Planned, Rulebook};
use crate::{Error, Lapse, Presence, Sweep, render};

/// What a check has found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Liveness {
    /// It is there, and something keeps it, or nothing but its age speaks against it.
    Live,
    /// Nothing has that name, or its rule finds that what it stood for has ended.
    Gone,
    /// Something that could keep it could not be read.
    Unknown,
}

/// The answer of [`Lapse::check`] and [`Lapse::clear`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Checked {
    /// What it is.
    #[serde(rename = "found")]
    pub liveness: Liveness,
    /// The evidence, for a person.
    pub detail: String,
    /// It is gone, and nothing is left of it to delete.
    #[serde(rename = "cleared")]
    pub is_cleared: bool,
}

impl Checked {
    fn new(liveness: Liveness, detail: impl Into<String>) -> Self {
        Self {
            liveness,
            detail: detail.into(),
            is_cleared: false,
        }
    }

    /// For what no condition judges.
    fn by_presence(presence: Presence) -> Self {
        match presence {
            Presence::Whole => Self::new(Liveness::Live, "it is there"),
            Presence::Gone => Self {
                is_cleared: true,
                ..Self::new(Liveness::Gone, "nothing has that name")
            },
            Presence::Partial(why) | Presence::Unknown(why) => Self::new(Liveness::Unknown, why),
        }
    }

    /// Age alone makes nothing gone: a session that has expired can still be resumed.
    fn of(rulebook: &Rulebook, resource: &Resource) -> Self {
        let knows_of_life = |rule: &crate::model::RuleId| {
            !rulebook.policy.rule(*rule).keep_if.is_empty()
                || rulebook.settings.records.uses_ledger(*rule)
        };
        let liveness = match resource.cause() {
            _ if resource.is_unknown() => Liveness::Unknown,
            Some(cause) if cause == Cause::Gone || resource.rules.iter().any(knows_of_life) => {
                Liveness::Gone
            }
            None if resource.is_listed() => Liveness::Live,
            Some(_) | None => return Self::by_presence(Presence::Whole),
        };
        let detail = Some(render::detail(resource)).filter(|it| !it.is_empty());
        Self::new(
            liveness,
            detail.unwrap_or_else(|| format!("it is {}", resource.decision.reason())),
        )
    }

    /// Of several with one name, one that lives is enough, and all have to be gone.
    fn of_all(all: impl Iterator<Item = Self>) -> Option<Self> {
        all.min_by_key(|it| {
            (
                it.liveness != Liveness::Live,
                it.liveness != Liveness::Unknown,
                it.is_cleared,
            )
        })
    }
}

/// The kind and name of each resource that a check is about.
type Subjects = HashSet<(String, Text)>;

fn subjects(planned: &Planned) -> impl Iterator<Item = &Resource> {
    let fitting = planned
        .subjects
        .iter()
        .filter(|(_, fit)| fit.is_the_resource());
    fitting
        .map(|(index, _)| &planned.plan.resources[*index])
        .filter(|it| it.kind() != SOURCE)
}

fn unread(plan: &Plan) -> Option<Checked> {
    let source = plan
        .resources
        .iter()
        .find(|it| it.kind() == SOURCE && it.is_unknown())?;
    Some(Checked::new(Liveness::Unknown, render::detail(source)))
}

impl Lapse {
    /// Looks at the one thing that has this name, which is one that [`Self::why`] takes. It runs only that thing's probes, and does
    /// not wait for its `due_for`.
    pub fn check(&self, name: impl AsRef<OsStr>) -> Result<Checked, Error> {
        Ok(self.check_name(name.as_ref())?.0)
    }

    /// As [`Self::check`], and deletes at once what is gone, with all that it owns. All that would keep it from a sweep still does, but
    /// for `due_for`. It waits a minute for another apply.
    pub fn clear(&self, name: impl AsRef<OsStr>) -> Result<Checked, Error> {
        let (checked, subjects) = self.check_name(name.as_ref())?;
        if checked.liveness != Liveness::Gone || checked.is_cleared {
            return Ok(checked);
        }
        let (subjects, rulebook) = (Arc::new(subjects), self.rulebook()?);
        let report = Sweep::of_particular(self, subjects.clone())?;
        let own = report
            .plan()
            .resources()
            .filter(|it| subjects.contains(&(it.kind().into(), it.row().name().clone())));
        let after = own.map(|it| match it.outcome() {
            Some(outcome) if outcome.is_done() => Checked {
                is_cleared: true,
                ..checked.clone()
            },
            Some(outcome @ crate::Outcome::Skipped(_)) => {
                Checked::new(Liveness::Live, outcome.why().unwrap_or_default())
            }
            Some(outcome) => Checked::new(Liveness::Gone, outcome.why().unwrap_or_default()),
            None => Checked::of(rulebook, it.row()),
        });
        Ok(Checked::of_all(after)
            .or_else(|| unread(report.plan().own()))
            .unwrap_or(Checked {
                is_cleared: true,
                ..checked
            }))
    }

    /// `None` if that takes more than a few system calls.
    pub(crate) fn check_at_once(&self, given: &OsStr) -> Option<Checked> {
        let name = name(given).ok()?;
        let is_clear = || {
            self.with_revival(&as_a_lease(&name), |revival| Ok(revival.is_clear()?))
                .unwrap_or(false)
        };
        match self.by_path_alone(&name)? {
            // A folder that is set aside for its last look may come back.
            checked if checked.is_cleared => {
                is_clear().then(|| self.by_path_alone(&name)).flatten()
            }
            checked => Some(checked),
        }
    }

    fn by_path_alone(&self, name: &Name) -> Option<Checked> {
        let mut rules = self.rulebook.as_ref()?.policy.rules.iter();
        let has_conditions =
            rules.any(|rule| rule.kind.resource.is_path() && !rule.keep_if.is_empty());
        self.as_a_path(name)
            .filter(|it| *it != Presence::Whole || !has_conditions)
            .map(Checked::by_presence)
    }

    fn check_name(&self, given: &OsStr) -> Result<(Checked, Subjects), Error> {
        if let Some(checked) = self.check_at_once(given) {
            return Ok((checked, Subjects::default()));
        }
        let name = name(given)?;
        self.with_revival(&as_a_lease(&name), |revival| revival.settle(Remains::Leave))?;
        let session = Session::load(&self.setup, self.rulebook()?)?;
        let (mut lookup, mut doubt) = (Lookup::new(&session), None);
        let judge = |planned: &Planned| {
            Checked::of_all(subjects(planned).map(|it| Checked::of(session.rulebook, it)))
        };
        for meaning in lookup::meanings(&session, &name) {
            let mut planned = lookup.plan(&meaning)?;
            if judge(&planned).is_some_and(|it| it.liveness == Liveness::Gone)
                && planned.plan.deletions().any(|(_, it)| it.kind().is_path())
            {
                lookup.read_processes();
                planned = lookup.plan(&meaning)?;
            }
            if let Some(checked) = judge(&planned) {
                return Ok((
                    checked,
                    subjects(&planned)
                        .map(|it| (it.kind().word().into(), it.name().clone()))
                        .collect(),
                ));
            }
            doubt = doubt.or_else(|| unread(&planned.plan));
        }
        let by_path = Checked::by_presence(at(path_of(&name).path()));
        Ok((
            doubt.filter(|_| by_path.is_cleared).unwrap_or(by_path),
            Subjects::default(),
        ))
    }
}

/// For asking which deletions are about a name.
fn as_a_lease(name: &Name) -> Arc<Lease> {
    Arc::new(Lease {
        word: Some(name.text.clone()),
        paths: vec![path_of(name).clone()],
        holder: None,
        until: Until::Time(Time::default()),
    })
}
