//! Adds the paths to the graph, and joins them to what other providers say about them.

use crate::plan::Role;
use crate::providers::files::keys::PATHS;
use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;

use super::holds::MOUNTS;
use super::index::{HostUse, Nodes, PathIndex, kind_of};
use super::pointers::{Ownership, Pointers};
use super::search::{Candidate, Searched, search};
use super::second_look::folders_around;
use super::{holds, rotation, sites};
use crate::model::sources::{Listing, Reach, Source};
use crate::model::{
    Answered, Firmness, HashMap, Keeping, Kind, Link, Need, NodeId, Pending, Processes, Reading,
    Text, User, all_answered, at_or_below, below, last_part,
};
use crate::plan::{Claim, Graph, Hold, Item};
use crate::policy::{Policy, Rule};
use crate::providers::draft::{Context, Draft};
use crate::providers::files::graph::sites::Site;
use crate::providers::files::keys::{FILE, FOLDER, Settings};
use crate::providers::files::readings::{AsideState, ask};
use crate::providers::files::uses::Uses;

const STORED_IN: Link = Link::Needs(&Need {
    verb: "stored in",
    phrase: "it stores",
    firmness: Firmness::Prudent,
    edits_it: true,
});

/// Whether the policy can delete a path.
pub fn is_mentioned(policy: &Policy) -> bool {
    policy.rules.iter().flat_map(Rule::kinds).any(Kind::is_path)
}

const PROCESSES: &str = "the process table";
const SEARCH: &str = "a rule's folder";

/// Any process may use any path. And a folder that cannot be searched may have something in it that a
/// rule would keep.
pub fn sources(settings: &Settings) -> Vec<Source> {
    vec![
        Source::new(PROCESSES, [Reach::all(&[FOLDER, FILE])]),
        Source::new(
            SEARCH,
            settings
                .fixed_folders()
                .iter()
                .map(|it| Reach::around(PATHS, it)),
        ),
    ]
}

pub fn gather<'a>(settings: &'a Settings, draft: &mut Draft<'a>) -> Result<Nodes<'a>, Pending> {
    let context = draft.context;
    ask_ahead(context, settings);
    let mut searched = search(settings, draft)?;
    // The sources that the search found come before the paths, and have their claims now.
    draft.settle_claims();

    if !searched
        .candidates
        .is_sorted_by_key(|candidate| &candidate.entry.path)
    {
        searched
            .candidates
            .sort_by_key(|candidate| &candidate.entry.path);
    }
    // Every path that may go needs these, and asking now saves building the graph once more.
    let folders = folders_around(
        searched
            .candidates
            .iter()
            .map(|candidate| &candidate.entry.path),
    );
    let above = all_answered::<(), ()>(folders.map(|folder| {
        // A first search has come by the markers in its own folders.
        let is_searched = |site: &Site| site.search.is_some() && at_or_below(folder, &site.folder);
        if searched.narrowed.is_some()
            || context.selection.checked().is_some()
            || !searched.sites.iter().any(is_searched)
        {
            context.asker.prefetch(ask::Marker {
                folder: folder.into(),
            });
        }
        context
            .asker
            .ask(ask::Above {
                folder: folder.into(),
            })
            .answered()
            .map(drop)
    }));
    if let Some(narrowed) = &searched.narrowed {
        searched
            .gaps
            .extend(narrowed.refresh(draft, &mut searched.candidates)?);
    }
    for site in searched
        .sites
        .iter()
        .filter(|_| !searched.candidates.is_empty())
    {
        context.asker.prefetch(ask::Outsiders {
            folder: site.folder.clone(),
        });
    }
    draft
        .sources
        .list(SEARCH, searched.gaps.drain(..).collect());
    let frees_space = context
        .policy
        .rules
        .iter()
        .any(|rule| context.selection.frees_space(rule));
    for Site { folder, .. } in searched
        .sites
        .iter()
        .filter(|_| searched.narrowed.is_none() && context.selection.checked().is_none())
    {
        context.asker.prefetch(ask::Space {
            path: folder.clone(),
        });
        if frees_space || context.selection.is_survey() {
            context.asker.prefetch(ask::MountPoint {
                path: folder.clone(),
            });
        }
    }
    above?;
    if context.selection.is_survey() {
        for Site { folder, .. } in &searched.sites {
            context.asker.prefetch(ask::Case {
                folder: folder.clone(),
            });
        }
        for search in searched.sites.iter().filter_map(|site| site.search.clone()) {
            context.asker.prefetch(ask::Hollows { search });
        }
        let is_unsearched = |it: &&Candidate| {
            it.role == Role::Match && searched.sites[it.site as usize].search.is_none()
        };
        for Candidate { entry, .. } in searched.candidates.iter().filter(is_unsearched) {
            context.asker.prefetch(ask::Hollow {
                path: entry.path.clone(),
            });
        }
    }
    let index = add_items(draft, settings, &searched);
    let pointers = std::mem::take(&mut draft.paths);
    // A plan may be about emptied folders alone, and those join the graph later.
    let may_get_folders = settings.rules.values().any(|scope| scope.prune_empty);
    let has_paths = !searched.candidates.is_empty() || may_get_folders;
    let surroundings = if has_paths {
        Some(host_use(draft, &pointers)?)
    } else {
        None
    };
    let mut nodes = Nodes {
        settings,
        index,
        sites: searched.sites,
        labels: searched.labels,
        abandoned: searched
            .asides
            .into_iter()
            .filter(|aside| aside.state == AsideState::Abandoned)
            .cloned()
            .collect(),
        mounts: BTreeMap::new(),
        unread_repository: searched.unread_repository,
        surroundings,
        trees: RefCell::default(),
        keep_nothing: Arc::default(),
        markers: RefCell::default(),
        restored: OnceCell::new(),
        trimmed: OnceCell::new(),
        shared: Default::default(),
        log_starts: HashMap::default(),
    };
    nodes.link_records(&mut draft.graph, &pointers);
    nodes.link_mounts(&mut draft.graph, &pointers);
    nodes.link_checksums(&mut draft.graph, context.policy);

    nodes.add_log_starts(draft, &pointers)?;
    nodes.mounts = pointers.mounts;
    Ok(nodes)
}

/// The links in fixed folders are resolved in a first round. The processes take a while, so they
/// are read in the second, beside the searches.
fn ask_ahead(context: Context, settings: &Settings) {
    let Context {
        asker,
        policy,
        selection,
        ..
    } = context;
    let has_host = asker.ask(ask::Host {}).answered().is_ok();
    for patterns in settings
        .rules
        .values()
        .map(|scope| &scope.exclude)
        .chain([&policy.guard.protect_paths])
    {
        let _ = sites::resolve(asker, patterns);
    }
    if has_host && is_mentioned(policy) {
        asker.prefetch(ask::Processes {});
    }
    if selection.checked().is_none() && settings.rules.values().any(|scope| scope.counts_arrival) {
        asker.prefetch(ask::Sightings {});
    }
    if settings.rules.values().any(|scope| scope.prune_empty) {
        asker.prefetch(ask::Unpruned {});
    }
    if selection.is_survey() {
        asker.prefetch(ask::Restored {});
        asker.prefetch(ask::Trimmed {});
        asker.prefetch(ask::Watches {});
    }
}

fn add_items<'a>(draft: &mut Draft, settings: &Settings, searched: &Searched<'a>) -> PathIndex<'a> {
    let graph = &mut draft.graph;
    let first = graph.next_node();
    graph.reserve(searched.candidates.len());
    let mut entries = Vec::with_capacity(searched.candidates.len());
    let mut open_folders: Vec<(NodeId, &Text)> = Vec::new();
    let mut claims: Vec<Claim> = Vec::new();
    for same_path in searched
        .candidates
        .chunk_by(|a, b| a.entry.path == b.entry.path)
    {
        let entry = same_path[0].entry;
        let node = graph.next_node();
        for &Candidate { site, role, .. } in same_path {
            let rule = searched.sites[site as usize].rule;
            let is_rotated = settings
                .rules
                .get(&rule)
                .is_some_and(|scope| scope.is_rotated);
            let generation = if is_rotated {
                rotation::number(last_part(&entry.path))
            } else {
                0
            };
            if !claims
                .iter()
                .any(|other| (other.rule, other.role) == (rule, role))
            {
                claims.push(Claim {
                    node,
                    rule,
                    role,
                    origin: site,
                    generation,
                    is_orphan: false,
                });
            }
        }
        while open_folders
            .pop_if(|(_, folder)| below(&entry.path, folder).is_none())
            .is_some()
        {}
        let parent = open_folders.last().map(|(folder, _)| *folder);
        graph.add(
            Item {
                kind: kind_of(entry),
                name: entry.path.clone(),
                parent,
                life: None,
            },
            claims.drain(..),
        );
        entries.push(entry);
        if entry.is_folder() {
            open_folders.push((node, &entry.path));
        }
    }
    PathIndex::new(first, entries)
}

fn host_use<'a>(draft: &mut Draft<'a>, pointers: &Pointers) -> Result<HostUse<'a>, Pending> {
    let asker = draft.context.asker;
    let processes = asker.ask(ask::Processes {}).answered()?;
    let host = asker.ask(ask::Host {}).answered()?;
    match &processes {
        Reading::Known(_) => draft.sources.list(PROCESSES, Listing::Complete),
        Reading::Unknown(cause) => draft.sources.fail(PROCESSES, cause),
    }
    let graph = &draft.graph;
    let mut stoppers = pointers
        .stops_pid
        .values()
        .chain(pointers.stops_container.values());
    Ok(HostUse {
        host,
        uses: processes.map(|processes| uses(processes, pointers)),
        may_stop_something: stoppers.any(|node| holds::may_be_stopped(graph, *node)),
    })
}

/// A process is stopped with the owned process that it descends from, or with its container.
fn uses(processes: &Processes, pointers: &Pointers) -> Uses {
    let users = processes.users.iter();
    let parents: HashMap<u32, u32> = users.map(|user| (user.pid, user.parent)).collect();
    Uses::new(processes, |user: &User| {
        let lineage = std::iter::successors(Some(user.pid), |pid| parents.get(pid).copied());
        let by_ancestor = lineage
            .take(parents.len())
            .find_map(|pid| pointers.stops_pid.get(&pid));
        let by_container = || pointers.stops_container.get(user.container.as_deref()?);
        by_ancestor.or_else(by_container).copied()
    })
}

impl Nodes<'_> {
    fn link_records(&self, graph: &mut Graph, pointers: &Pointers) {
        for Ownership { owner, located, .. } in &pointers.owned {
            let Some(path) = located
                .entry
                .as_ref()
                .and_then(|entry| self.index.at(&entry.path))
            else {
                continue;
            };
            // What runs may still write to the path, so it goes first.
            let writers: Vec<NodeId> = graph
                .parts(*owner)
                .iter()
                .copied()
                .filter(|part| graph[*part].kind.can_run)
                .collect();
            for writer in writers {
                graph.findings.link(writer, path, Link::Precedes);
            }
            graph.own(*owner, path);
        }
        for of_one_store in pointers.stored_in.chunk_by(|a, b| a.1 == b.1) {
            if let Some(path) = self.enclosing(&of_one_store[0].1) {
                of_one_store
                    .iter()
                    .for_each(|(record, _)| graph.findings.link(*record, path, STORED_IN));
            }
        }
        for (file, why) in &pointers.protected {
            if let Some(path) = self.enclosing(file) {
                graph
                    .findings
                    .hold(path, Hold::new(Keeping::Protected, why).by(file.clone()));
            }
        }
    }

    /// A container's bind mount holds its source, and the matched folders below it. One of lapse's
    /// own container holds only its source.
    fn link_mounts(&self, graph: &mut Graph, pointers: &Pointers) {
        let own_id = match self.surroundings.as_ref().map(|it| &it.host) {
            Some(Reading::Known(host)) => host.container.as_deref(),
            Some(Reading::Unknown(_)) | None => None,
        };
        let own_container = own_id.and_then(|id| pointers.stops_container.get(id));
        for (source, mounters) in &pointers.mounts {
            let mut held_below = Vec::new();
            if self
                .sites
                .iter()
                .any(|site| site.recognised.is_some() || below(source, &site.folder).is_some())
            {
                held_below.extend(self.index.below(source).filter(|node| {
                    graph[*node].kind == FOLDER && self.is_held_from(graph, *node, source)
                }));
            }
            for mounter in mounters {
                let held_below = held_below.iter().filter(|_| Some(mounter) != own_container);
                for path in self.enclosing(source).iter().chain(held_below) {
                    graph.findings.link(*mounter, *path, MOUNTS);
                }
            }
        }
    }
}
