//! Why one name stays or goes.

use std::ffi::OsStr;

use crate::engine::observe::Observer;
use crate::engine::select;
use crate::engine::sites::{Site, Sites};
use crate::model::{RuleId, Text, at_or_below, last_part, parent_of};
use crate::plan::{Fit, Name, Purpose};
use crate::policy::absolute;
use crate::providers::{Planned, files};
use crate::render::{self, HostPlan};
use crate::state::HistoryRow;
use crate::{Error, Lapse, Resource, Review, Selection};

/// What the policy makes of one name. [`view::why`](crate::view::why) puts it in words.
pub struct Explanation {
    pub(crate) name: Text,
    pub(crate) review: render::Review,
    /// One for each host.
    pub(crate) meanings: Vec<Meaning>,
}

/// What a name means on one host.
#[derive(Default)]
pub struct Meaning {
    pub subjects: Vec<(usize, Fit)>,
    pub near_misses: Vec<(RuleId, String)>,
    /// Those on the name itself.
    pub leases: Vec<std::sync::Arc<crate::model::Lease>>,
    /// Set if lapse has removed it from this host.
    pub removal: Option<HistoryRow>,
}

impl Explanation {
    /// The resources with that name, or else the folder that it lies in. None if no rule matches it.
    pub fn resources(&self) -> impl Iterator<Item = Resource<'_>> {
        self.review
            .hosts
            .iter()
            .zip(&self.meanings)
            .flat_map(|(host, meaning)| {
                meaning.subjects.iter().map(|(index, _)| Resource {
                    plan: &host.plan,
                    index: *index,
                    outcome: None,
                })
            })
    }
}

impl<'p> Resource<'p> {
    /// What holds it, then what holds that, and so on to the root cause.
    pub fn holders(&self) -> impl Iterator<Item = Self> + use<'p> {
        let plan = self.plan;
        let chain = crate::model::chain(&plan.resources, self.index)
            .into_iter()
            .skip(1);
        chain.map(move |index| Self {
            plan,
            index,
            outcome: None,
        })
    }
}

impl Meaning {
    pub fn has_fit(&self, wanted: Fit) -> bool {
        self.subjects.iter().any(|(_, fit)| *fit == wanted)
    }

    /// What no rule matches still shares the fate of a folder above it.
    pub fn is_unmatched(&self) -> bool {
        self.subjects.is_empty() || self.has_fit(Fit::Inside)
    }
}

impl Lapse {
    /// Explains the decision for a path, a record's id, or a name in an engine or a cluster. It runs only the
    /// probes that bear on that name.
    pub fn why(
        &self,
        name: impl AsRef<OsStr>,
        selection: &Selection,
        review: &Review,
    ) -> Result<Explanation, Error> {
        let given = name.as_ref();
        let sites = Sites::new(self, review.at.as_deref())?;
        let mut explanation = Explanation {
            name: Text::of_path(given),
            review: render::Review {
                is_fleet: sites.is_fleet(),
                ..Default::default()
            },
            meanings: Vec::new(),
        };
        sites.visit(Observer::with(review.no_exec), |site| {
            let unread = |plan| Ok((plan, Meaning::default()));
            let (host, meaning) =
                site.map_or_else(unread, |site| look_up(site, given, selection))?;
            explanation.review.hosts.push(host);
            explanation.meanings.push(meaning);
            Ok(())
        })?;
        Ok(explanation)
    }
}

fn look_up(
    mut site: Site,
    given: &OsStr,
    selection: &Selection,
) -> Result<(HostPlan, Meaning), Error> {
    let name = match site.session {
        Some(session) => select::name(&session.world.local, given),
        None => name_in_snapshot(&mut site, given)?,
    };
    let selection = crate::plan::Selection {
        purpose: Purpose::Explain(name.clone()),
        ..select::rules(site.system, &site.rulebook.policy, selection)?
    };
    let Planned {
        plan,
        subjects,
        near_misses,
        ..
    } = site.plan(&selection)?;
    // If they cannot be read, the plan says so.
    let all = site
        .inventory
        .get(crate::providers::probes::readings::ask::Leases {})
        .and_then(|it| it.need().ok());
    let is_on_it = |lease: &&std::sync::Arc<crate::model::Lease>| {
        let is_around = |path: &Text| lease.paths.iter().any(|leased| at_or_below(path, leased));
        lease.holds_at(plan.at)
            && (lease.word.as_ref() == Some(&name.text)
                || name.path.as_ref().is_some_and(is_around))
    };
    let mut meaning = Meaning {
        leases: all
            .into_iter()
            .flatten()
            .filter(is_on_it)
            .cloned()
            .collect(),
        subjects,
        near_misses,
        removal: None,
    };

    let is_there = || {
        name.path
            .as_ref()
            .is_some_and(|path| path.path().symlink_metadata().is_ok())
    };
    if let Some(session) = site
        .session
        .filter(|_| meaning.is_unmatched() && !is_there())
    {
        // A history that cannot be read only has nothing to add.
        let rows = session.world.local.state.history().unwrap_or_default();
        let was_it = |row: &HistoryRow| {
            row.is_called(&name.text)
                || name
                    .path
                    .as_ref()
                    .is_some_and(|path| at_or_below(path, row.origin()))
        };
        meaning.removal = rows
            .into_iter()
            .rfind(|row| row.is_a_removal() && was_it(row));
    }
    Ok((
        HostPlan {
            host: site.facts,
            ..HostPlan::alone(plan)
        },
        meaning,
    ))
}

/// This machine's folders mean nothing there, so a relative path starts at the policy's folder on that host.
fn name_in_snapshot(site: &mut Site, given: &OsStr) -> Result<Name, Error> {
    let text = Text::of_path(given);
    let path = absolute(&site.surroundings.folder, &text);
    let folder = files::readings::ask::Real {
        path: parent_of(&path).unwrap_or(b"/").into(),
    };
    let real = site
        .observer
        .ask(&mut site.inventory, folder)?
        .map(|folder| folder.join(last_part(&path)));
    Ok(Name {
        text,
        path: Some(real.need().unwrap_or(path)),
    })
}
