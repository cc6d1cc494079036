//! Plans and reports, as a program reads them.

use jiff::Timestamp;
use std::ffi::OsStr;
use std::fmt;

use serde::{Serialize, Serializer};

use crate::model::{self, Decision};
use crate::providers::Tickets;
use crate::render::{self, HostPlan, json};
use crate::{Error, ErrorKind, Outcome, Summary, Warning};

/// What would be deleted, and why the rest stays. It serialises as `lapse plan --format json` prints it.
#[derive(Default)]
pub struct Plan {
    pub(crate) review: render::Review,
    /// What it was made with.
    pub(crate) selection: crate::Selection,
    pub(crate) resolved: crate::plan::Selection,
    /// The digest of the policy's text.
    pub(crate) policy: String,
    /// The flag for what makes it no plan of this host as it is.
    pub(crate) hypothetical: Option<&'static str>,
    /// Every rule of its policy is off.
    pub(crate) is_all_off: bool,
    pub(crate) tickets: Tickets,
    /// The deletions of an earlier plan that this one no longer has.
    pub(crate) skipped: Vec<(usize, Outcome)>,
    /// Set once it has been applied.
    pub(crate) report: Option<model::Report>,
    /// A later round, or the hook of an earlier run, has failed.
    pub(crate) is_cut_short: bool,
    /// Set for the plan of `lapse clean`, which is shown in a form of its own.
    pub(crate) cleaned: Option<Cleaned>,
}

pub(crate) struct Cleaned {
    pub folder: model::Text,
    /// The home folder, under each of its names.
    pub homes: Vec<model::Text>,
}

/// What came of an apply: its plan, in which each deletion has its [`Resource::outcome`]. It serialises as
/// `lapse apply --format json` prints it.
#[derive(Debug, Serialize)]
#[must_use = "a deletion that failed shows only here"]
pub struct Report(pub(crate) Plan);

/// One resource of a plan. It serialises as an item of the JSON's `resources`.
#[derive(Clone, Copy)]
pub struct Resource<'p> {
    pub(crate) plan: &'p model::Plan,
    pub(crate) index: usize,
    pub(crate) outcome: Option<&'p Outcome>,
}

/// What a plan does with a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// It goes.
    Delete,
    /// It stays.
    Keep,
    /// It stays, because something that could keep it could not be read.
    Unknown,
}

impl Plan {
    /// The plan of a single host.
    pub(crate) fn own(&self) -> &model::Plan {
        &self.review.hosts[0].plan
    }

    /// An apply that is bound to an `earlier` plan judges only that plan's deletions. This gives the rest
    /// their reasons back, so that what was unknown there leaves the report incomplete.
    pub(crate) fn take_reasons_from(&mut self, earlier: &Self) {
        let staying = earlier.own().listed().filter(|(_, it)| !it.goes());
        let decisions: model::HashMap<_, _> = staying
            .map(|(_, it)| (it.identity(), &it.decision))
            .collect();
        // An index into the earlier plan means nothing in this one.
        let unlinked = |evidence: &model::Evidence| {
            Box::new(model::Evidence {
                through: None,
                ..evidence.clone()
            })
        };
        for resource in &mut self.review.hosts[0].plan.resources {
            if !matches!(
                resource.decision,
                Decision::Keep {
                    reason: model::Keeping::Unselected,
                    ..
                }
            ) {
                continue;
            }
            resource.decision = match decisions.get(&resource.identity()) {
                Some(Decision::Keep {
                    reason,
                    evidence,
                    due,
                }) => Decision::Keep {
                    reason: *reason,
                    evidence: evidence.as_deref().map(unlinked),
                    due: *due,
                },
                Some(Decision::Unknown { doubt, evidence }) => Decision::Unknown {
                    doubt: *doubt,
                    evidence: unlinked(evidence),
                },
                Some(Decision::Delete { .. }) | None => continue,
            };
        }
    }

    /// All that the policy matches. A source that could not be read stands here for what it may have.
    pub fn resources(&self) -> impl Iterator<Item = Resource<'_>> {
        self.review.hosts.iter().flat_map(move |host| {
            host.shown().map(move |(index, _)| Resource {
                plan: &host.plan,
                index,
                outcome: self
                    .report
                    .as_ref()
                    .and_then(|report| report.outcomes[index].as_ref()),
            })
        })
    }

    /// Whether it is of [`Policy::for_cleaning`](crate::Policy::for_cleaning).
    pub fn is_of_cleaning(&self) -> bool {
        self.cleaned.is_some()
    }

    /// Its totals.
    pub fn summary(&self) -> Summary {
        self.review.summary()
    }

    /// What a person should know. Those that `[guard] allow` names are left out.
    pub fn warnings(&self) -> Vec<Warning> {
        self.review.merged_warnings()
    }

    /// Fails with [`ErrorKind::Refused`] if an apply would.
    pub fn check(&self) -> Result<(), Error> {
        let refuse = |reason| Err(ErrorKind::Refused.says(format_args!("refused: {reason}")));
        self.review.refusal().map_or(Ok(()), refuse)
    }

    /// Whether all could be judged, and all that the rules want gone can go. The command exits 3 if not.
    pub fn is_complete(&self) -> bool {
        // `destroy` is asked for particular things, so it is incomplete while any of them stays.
        let leaves_something = || {
            self.own().listed().any(|(_, resource)| resource.is_held())
                || self
                    .report
                    .as_ref()
                    .is_some_and(|report| report.count("skipped") > 0)
        };
        self.review.hosts.iter().all(HostPlan::is_complete)
            && !(self.resolved.is_for_particular_things() && leaves_something())
            && self.report.as_ref().is_none_or(model::Report::is_complete)
            && !self.is_cut_short
    }

    /// Whether it deletes anything. In a comparison, whether it deletes what the other policy would not.
    pub fn has_news(&self) -> bool {
        self.review.has_news()
    }
}

impl Report {
    /// All its rounds, as one plan.
    pub fn plan(&self) -> &Plan {
        &self.0
    }

    /// The id that the history has for this run; `None` if it had nothing to delete.
    pub fn run(&self) -> Option<&str> {
        Some(&self.0.report.as_ref()?.run)
    }

    /// The bytes that its deletions gave back, as far as they were measured.
    pub fn freed(&self) -> u64 {
        self.0
            .report
            .as_ref()
            .map_or(0, |report| report.freed(self.0.own()))
    }

    /// Whether nothing was unknown, no deletion or hook failed, and nobody cancelled.
    pub fn is_complete(&self) -> bool {
        self.0.is_complete()
    }
}

impl<'p> Resource<'p> {
    pub(crate) fn row(&self) -> &'p model::Resource {
        &self.plan.resources[self.index]
    }

    /// Such as `folder` or `container`.
    pub fn kind(&self) -> &'p str {
        self.row().kind().word()
    }

    /// For a path, absolute and with no link among its folders.
    pub fn name(&self) -> &'p OsStr {
        self.row().name().path().as_os_str()
    }

    /// What tells it from a later resource with its name, such as a container's id or a file's inode.
    pub fn id(&self) -> String {
        self.row().identity().serial.to_string()
    }

    /// What tells it from its namesakes elsewhere, such as a record's store. `None` where no more is needed.
    pub fn place(&self) -> Option<&'p OsStr> {
        Some(self.row().place()?.path().as_os_str())
    }

    /// The addresses of the rules that match it.
    pub fn rules(&self) -> impl Iterator<Item = &'p str> + use<'p> {
        let plan = self.plan;
        self.row().rules.iter().map(move |rule| plan.address(*rule))
    }

    /// What the plan does with it.
    pub fn action(&self) -> Action {
        match self.row().decision {
            Decision::Delete { .. } => Action::Delete,
            Decision::Keep { .. } => Action::Keep,
            Decision::Unknown { .. } => Action::Unknown,
        }
    }

    /// Why, in one of the words that the book lists, such as `expired` or `in-use`.
    pub fn reason(&self) -> &'static str {
        self.row().decision.reason()
    }

    /// The evidence for that reason, for a person. It may be empty.
    pub fn detail(&self) -> String {
        render::detail(self.row())
    }

    /// When its age counts from.
    pub fn since(&self) -> Option<Timestamp> {
        Some(self.row().since?.timestamp())
    }

    /// What deleting it frees, if that was measured.
    pub fn bytes(&self) -> Option<u64> {
        self.row().bytes
    }

    /// Whether it goes to the trash, and so frees nothing yet.
    pub fn is_quarantined(&self) -> bool {
        self.row().is_quarantined()
    }

    /// Whether it goes only because something else does, as the folder that a record owns.
    pub fn follows_another(&self) -> bool {
        use model::Cause::{Emptied, Owned};
        self.row().is_deleted_with_parent() || matches!(self.row().cause(), Some(Owned | Emptied))
    }

    /// What came of its deletion, once that has been tried.
    pub fn outcome(&self) -> Option<&'p Outcome> {
        self.outcome
    }
}

impl Serialize for Plan {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        json::document(&self.review, self.report.as_ref()).serialize(serializer)
    }
}

impl Serialize for Resource<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        json::resource(self.plan, self.index, self.outcome).serialize(serializer)
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.resources()).finish()
    }
}

impl fmt::Debug for Resource<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {:?}: {:?} ({})",
            self.kind(),
            self.name(),
            self.action(),
            self.reason()
        )
    }
}
