//! What holds a path: protections, markers, mounts and processes, at it, inside it or above it.

use super::index::{HostUse, Nodes};
use crate::model::{
    Answered, Asked, DAY, Doubt, Firmness, How, Keeping, Link, Need, NodeId, Pending, Reading,
    Text, all_answered, at_or_below, below, folders_above, last_part, parent_of,
};
use crate::plan::{Findings, Graph, Hold, Role};
use crate::providers::draft::View;
use crate::providers::files::graph::index::NearestMarker;
use crate::providers::files::graph::sites::Site;
use crate::providers::files::readings::{KEEP_MARKER, Pin, Trashed, Tree, ask};
use crate::providers::files::uses::{Usage, watchers, within};

pub const MOUNTS: Link = Link::Needs(&Need::new("mounts", "mounted by", Firmness::Required));
const OPENS: Link = Link::Needs(&Need::new("uses", "used by", Firmness::Prudent));

pub fn may_be_stopped(graph: &Graph, node: NodeId) -> bool {
    graph[node].life.is_some() && graph.is_claimed(node)
}

fn protected(detail: String, by: &Text) -> Option<Hold> {
    Some(Hold::new(Keeping::Protected, detail).by(by.clone()))
}

impl<'a> Nodes<'a> {
    pub fn find_holds(
        &self,
        view: View<'_, 'a>,
        node: NodeId,
        findings: &mut Findings,
    ) -> Result<(), Pending> {
        let Some(surroundings) = &self.surroundings else {
            findings.mark_unknown(node, Doubt::Unreadable.because("what uses it was not read"));
            return Ok(());
        };
        // A log is trimmed while it is open, so only protection holds its start.
        if self.log_starts.contains_key(&node) {
            findings.note(
                node,
                self.protection(view, surroundings, node, None).answered()?,
            );
            return Ok(());
        }
        let mut tree = None;
        // An emptied folder is removed only if it is empty by then, so what is in it now does not
        // matter.
        if self.entry(node).is_folder() && !view.graph.has_role(node, Role::Emptied) {
            match self.walk(view, node, None).answered()? {
                Reading::Known(walked) => tree = Some(walked),
                Reading::Unknown(cause) => findings.mark_unknown(node, cause),
            }
        }
        let protection = self.protection(view, surroundings, node, tree).answered();
        let uses = self.uses(view, surroundings, node, tree).answered();
        findings.note(node, protection?);
        match uses? {
            Reading::Known(uses) => note_uses(node, &self.entry(node).path, uses, findings),
            Reading::Unknown(cause) => findings.mark_unknown(node, cause),
        }
        if let Some(cause) = tree.and_then(|tree| tree.unreadable.as_ref().or(tree.stuck.as_ref()))
        {
            findings.mark_unknown(node, cause.clone());
        }
        findings.note(
            node,
            self.check_removable(view, node).map(|()| None).answered()?,
        );
        let of_catalogue = view
            .graph
            .matches(node)
            .map(|(_, claim)| self.hold_made(view, surroundings, claim).answered());
        let of_catalogue: Result<Vec<_>, _> = all_answered(of_catalogue);
        let borrowed = tree.map(|tree| self.hold_borrowed(view, node, tree, findings).answered());
        self.hold_unsaved(view, node, findings)?;
        for hold in of_catalogue?.into_iter().chain(borrowed.transpose()?) {
            findings.note(node, hold);
        }
        if let Some(cause) = self.unread_repository.as_ref().filter(|_| {
            tree.is_some_and(|tree| !tree.git_files.is_empty())
                && !self.is_a_known_worktree(view, node)
        }) {
            findings.mark_unknown(
                node,
                cause
                    .doubt
                    .because(format_args!("a `worktrees` rule may keep it: {cause}")),
            );
        }
        findings.note(
            node,
            self.check_users_are_seen(view, node, tree)
                .map(|()| None)
                .answered()?,
        );
        for folder in tree.iter().flat_map(|tree| &tree.trashes) {
            findings.note(node, self.promised(view, surroundings, folder).answered()?);
        }
        if surroundings.may_stop_something {
            for writer in self.writers_above(view, surroundings, node)? {
                findings.link(writer, node, Link::Precedes);
            }
        }
        Ok(())
    }

    /// The hold of a trash that has something whose time is not up, and that no rule here looks after.
    fn promised(
        &self,
        view: View<'_, 'a>,
        surroundings: &HostUse,
        folder: &Text,
    ) -> Asked<Option<Hold>> {
        /// A label of version 1 does not say for how long.
        const USUAL: std::time::Duration = DAY.saturating_mul(30);
        let host = surroundings.host.clone().need()?;
        let trash = view.ask(ask::Trash {
            folder: folder.clone(),
        })?;
        if let Some((_, cause)) = trash.unreadable.first() {
            return Err(cause.clone().into());
        }
        let is_second_look = view.context.selection.focus().is_some();
        let hold = |Trashed { entry, label }: &Trashed| {
            let (is_foreign, until) = match &label.promise {
                Some((policy, until)) => (*policy != host.policy, *until),
                None => (false, label.at.plus(USUAL)),
            };
            let is_judged_here =
                self.index.at(&entry.path).is_some() || (is_second_look && !is_foreign);
            (!is_judged_here && view.context.now < until).then(|| {
                let detail = format!(
                    "{} is in quarantine in it until {until}",
                    folder.join(&label.path)
                );
                Hold::new(Keeping::Overruled, detail).by(entry.path.clone())
            })
        };
        Ok(trash.items.iter().find_map(hold))
    }

    /// The nearest keep marker in `folder` or above it.
    fn nearest_marker(&self, view: View<'_, 'a>, folder: &'a [u8]) -> NearestMarker {
        let mut known = self.markers.borrow_mut();
        let way = std::iter::once(folder).chain(folders_above(folder));
        let new: Vec<&[u8]> = way.take_while(|it| !known.contains_key(it)).collect();
        for &folder in new.iter().rev() {
            let above = parent_of(folder).map_or(Ok(None), |above| known[above].clone());
            let nearest = self
                .marker_in(view, folder)
                .and_then(|own| Ok(own.or(above?)));
            known.insert(folder, nearest);
        }
        known[folder].clone()
    }

    fn marker_in(&self, view: View<'_, 'a>, folder: &[u8]) -> NearestMarker {
        let asker = view.context.asker;
        let folder = Text::from(folder);
        if view
            .ask(ask::Above {
                folder: folder.clone(),
            })?
            .marked
        {
            return Ok(Some(folder.join(KEEP_MARKER)));
        }
        let question = ask::Marker {
            folder: folder.clone(),
        };
        let mut searches = self
            .sites
            .iter()
            .filter(|site| site.search.is_some() && at_or_below(&folder, &site.folder))
            .peekable();
        // Only a search that has passed through the folder can tell, and an owned path may lie beside its way.
        let is_searched = searches.peek().is_some()
            && self.index.below(&folder).next().is_some_and(|node| {
                view.graph.matches(node).any(|(_, claim)| {
                    self.site(claim).search.is_some()
                        && at_or_below(&folder, &self.site(claim).folder)
                })
            });
        if !is_searched || asker.readings().has(&question.clone().into()) {
            return Ok(view.ask(question)?.as_ref().map(|name| folder.join(name)));
        }
        let own = |site: &Site| {
            let first = site
                .markers
                .partition_point(|marker| parent_of(marker) < Some(&folder[..]));
            site.markers
                .get(first)
                .filter(|marker| parent_of(marker) == Some(&folder[..]))
                .cloned()
        };
        Ok(searches.find_map(own))
    }

    /// A ceiling on free space must not count on a path whose removal is bound to fail, or it would
    /// try the same ones for ever.
    fn check_removable(&self, view: View<'_, 'a>, node: NodeId) -> Asked<()> {
        let mut claims = view.graph.claims_on(node);
        if !claims.any(|(_, claim)| view.context.selection.frees_space(view.rule(claim))) {
            return Ok(());
        }
        let folder = Text::from(parent_of(&self.entry(node).path).unwrap_or(b"/"));
        if view
            .ask(ask::Above {
                folder: folder.clone(),
            })?
            .is_read_only
        {
            return Err(Doubt::Barred
                .because(format_args!("lapse may not write to {folder}"))
                .into());
        }
        Ok(())
    }

    fn protection(
        &self,
        view: View<'_, 'a>,
        surroundings: &HostUse,
        node: NodeId,
        tree: Option<&Tree>,
    ) -> Asked<Option<Hold>> {
        let entry = self.entry(node);
        let path = &entry.path;
        let parent = parent_of(path).unwrap_or(b"/");
        if parent == b"/" || (entry.is_folder() && last_part(path) == b"lost+found") {
            return Ok(Some(Hold::new(Keeping::Protected, "a system folder")));
        }
        let host = surroundings.host.clone().need()?;
        if let Some((kept, what)) = host
            .protected
            .iter()
            .find(|(kept, _)| at_or_below(kept, path))
        {
            return Ok(protected(
                format!("it {} {what}", if kept == path { "is" } else { "contains" }),
                kept,
            ));
        }
        if at_or_below(&host.state, path) || below(path, &host.state).is_some() {
            return Ok(protected("lapse keeps its state there".into(), &host.state));
        }
        if let Some(glob) = view
            .graph
            .claims_on(node)
            .find_map(|(_, claim)| self.site(claim).protecting(entry))
        {
            return Ok(Some(Hold::new(
                Keeping::Protected,
                format!("[guard] protect matches it ({glob})"),
            )));
        }
        let as_mount_point = entry
            .stat
            .mount_point
            .then(|| (path.clone(), Pin::MountPoint));
        if let Some((inner, pin)) = as_mount_point.or_else(|| tree?.pinned.clone()) {
            let name = within(&inner, path);
            return Ok(match pin {
                Pin::Marker => protected(format!("it contains {name}"), &inner),
                Pin::Protected => protected(
                    format!("it contains {name}, which [guard] protect matches"),
                    &inner,
                ),
                Pin::Excluded => {
                    protected(format!("it contains {name}, which is excluded"), &inner)
                }
                Pin::MountPoint => {
                    Some(Hold::new(Keeping::InUse, format!("{name} is a mount point")).by(inner))
                }
            });
        }
        if let Some((policy, until)) = self
            .labels
            .get(path)
            .and_then(|label| label.promise.as_ref())
            && *policy != host.policy
            && view.context.now < *until
        {
            let detail = format!("another policy has quarantined it until {until}");
            return Ok(Some(Hold::new(Keeping::Overruled, detail)));
        }
        let Some(marker) = self.nearest_marker(view, parent)? else {
            return Ok(None);
        };
        Ok(protected(
            format!("{marker} keeps all below its folder"),
            &marker,
        ))
    }

    /// Each use that keeps the path, with the path that is used.
    fn uses<'s>(
        &'s self,
        view: View<'_, 'a>,
        surroundings: &'s HostUse<'a>,
        node: NodeId,
        tree: Option<&'a Tree>,
    ) -> Asked<Vec<(Usage, &'s [u8])>> {
        let uses = surroundings.uses.as_ref().need()?;
        let entry = self.entry(node);
        let mut found: Vec<(Usage, &[u8])> = Vec::new();
        let open = tree
            .iter()
            .flat_map(|tree| &tree.open)
            .map(|(path, id)| (path, *id));
        for (path, id) in [(&entry.path, entry.stat.id)].into_iter().chain(open) {
            found.extend(uses.of(path, id).map(|usage| (usage.clone(), &path[..])));
        }
        if entry.is_folder() {
            found.extend(
                uses.inside(&entry.path)
                    .map(|(usage, path)| (usage.clone(), path)),
            );
        }
        if entry.is_folder() || uses.has_locks() {
            for folder in self.holding_folders(view.graph, node) {
                let above = view.ask(ask::Above {
                    folder: folder.into(),
                })?;
                let reaching = uses.reaching_down(folder, above.id, entry.is_folder());
                found.extend(reaching.map(|usage| (usage.clone(), folder)));
            }
        }
        // Whoever watches an empty folder waits for something to arrive in it. A watch on a full one
        // says nothing, since indexers and editors watch whole trees.
        if tree.is_some_and(|tree| tree.entries == 1) || view.graph.has_role(node, Role::Emptied) {
            for pid in watchers(view.ask(ask::Watches {})?, entry.stat.id) {
                found.push((uses.by_process(pid, How::Watches), &entry.path));
            }
        }
        Ok(found)
    }

    /// What the plan may stop, and mounts or works in a folder above the path. It holds nothing
    /// from there, but may write to the path until it has exited.
    fn writers_above(
        &self,
        view: View<'_, 'a>,
        surroundings: &HostUse,
        node: NodeId,
    ) -> Result<Vec<NodeId>, Pending> {
        let mut writers = Vec::new();
        for folder in folders_above(&self.entry(node).path).map(Text::from) {
            writers.extend(self.mounts.get(&folder).into_iter().flatten());
            // Nearly every process has `/` as its root.
            if &folder[..] != b"/"
                && let Reading::Known(uses) = &surroundings.uses
                && let Reading::Known(above) = view
                    .ask(ask::Above {
                        folder: folder.clone(),
                    })
                    .answered()?
            {
                writers.extend(uses.of(&folder, above.id).filter_map(|usage| usage.stopper));
            }
        }
        writers.retain(|writer| may_be_stopped(view.graph, *writer));
        Ok(writers)
    }
}

/// A process that a resource would take down holds the path through that resource. Any other holds
/// it outright.
fn note_uses(node: NodeId, own_path: &Text, uses: Vec<(Usage, &[u8])>, findings: &mut Findings) {
    let mut hold: Option<Hold> = None;
    for (usage, path) in uses {
        if let Some(stopper) = usage.stopper {
            findings.link(
                stopper,
                node,
                if usage.is_by_a_mount() { MOUNTS } else { OPENS },
            );
            continue;
        }
        let hold = hold.get_or_insert_with(|| {
            Hold {
                remedy: below(own_path, path).map(|_| "if whatever uses that folder is always there, as a runner is, set `held_from_above = false`"),
                ..Hold::new(Keeping::InUse, usage.describe(within(path, own_path)))
            }
        });
        let holder = Text::from(usage.holder());
        if !hold.by.contains(&holder) {
            hold.by.push(holder);
        }
    }
    findings.note(node, Reading::Known(hold));
}
