//! `prune_empty`: the folders below a pattern's fixed part that a plan empties.

use std::collections::BTreeMap;

use super::holds::MOUNTS;
use super::index::Nodes;
use super::sites::Site;
use crate::model::{
    Answered, Cause, HashMap, Link, NodeId, Pending, Plan, Reading, Text, WarningCode,
    all_answered, at_or_below, below, folders_above, parent_of,
};
use crate::plan::{Bound, Claim, Graph, Item, Role};
use crate::providers::draft::Context;
use crate::providers::files::keys::FOLDER;
use crate::providers::files::readings::{Entry, ask};

/// For each folder, the site of a rule that prunes it.
type Prunable = BTreeMap<Text, u32>;

impl<'a> Nodes<'a> {
    /// Adds the folders that `plan` leaves empty to the graph. Returns whether there were any.
    pub fn add_emptied(
        &mut self,
        context: Context<'a>,
        graph: &mut Graph,
        plan: &mut Plan,
    ) -> Result<bool, Pending> {
        if !self.settings.rules.values().any(|scope| scope.prune_empty) {
            return Ok(false);
        }
        // What goes from each folder, by a removal of its own.
        let mut going: HashMap<&[u8], Vec<NodeId>> = HashMap::default();
        let is_removed = |node: &NodeId| {
            plan.resources[node.index()].goes()
                && !plan.resources[node.index()].is_deleted_with_parent()
        };
        let removed: Vec<NodeId> = self.index.all().filter(is_removed).collect();
        for node in &removed {
            going
                .entry(parent_of(&self.entry(*node).path).unwrap_or(b"/"))
                .or_default()
                .push(*node);
        }
        let focus = context.selection.focus();
        let prunable = match &context.selection.bound {
            Some(bound) if focus.is_some() => self.shown_as_emptied(bound),
            _ => {
                let mut prunable = self.above_removed(graph, &removed);
                // Without the note, what an interrupted run has emptied only stays.
                if let Reading::Known(left) = context.asker.ask(ask::Unpruned {}).answered()?
                    && !context.selection.is_for_particular_things()
                {
                    let is_selected = |(_, site): &(Text, u32)| {
                        context
                            .selection
                            .has_rule(context.policy.rule(self.sites[*site as usize].rule))
                    };
                    prunable.extend(
                        left.iter()
                            .filter_map(|folder| self.with_site(folder))
                            .filter(is_selected),
                    );
                }
                prunable
            }
        };
        let listing = |folder: &Text| {
            context
                .asker
                .ask(ask::Listing {
                    folder: folder.clone(),
                })
                .answered()
        };
        let listings: Vec<_> = all_answered(prunable.keys().map(listing))?;

        let before = graph.next_node();
        // A folder comes after all that is in it.
        for ((folder, site), listing) in prunable.into_iter().zip(listings).rev() {
            let listing = match listing {
                Reading::Known(listing) => listing,
                Reading::Unknown(cause) => {
                    let warning = WarningCode::NotPruned
                        .says(format_args!("{folder} is not pruned: {cause}"))
                        .help("let lapse list it");
                    graph.findings.warn(warning.clone());
                    plan.warnings.push(warning);
                    continue;
                }
            };
            let children = going.remove(&listing.entry.path[..]).unwrap_or_default();
            // A second look does not have what is already gone, so it cannot count. Removal takes
            // no full folder.
            let is_left_empty = focus.is_some() || listing.children == children.len();
            if is_left_empty && self.index.at(&folder).is_none() {
                let node = self.add_folder(graph, &listing.entry, site, children);
                going
                    .entry(parent_of(&listing.entry.path).unwrap_or(b"/"))
                    .or_default()
                    .push(node);
            }
        }
        Ok(graph.next_node() > before)
    }

    fn prunes(&self, site: &Site) -> bool {
        self.settings
            .rules
            .get(&site.rule)
            .is_some_and(|scope| scope.prune_empty)
    }

    fn above_removed(&self, graph: &Graph, removed: &[NodeId]) -> Prunable {
        let mut prunable = Prunable::new();
        for (_, claim) in removed
            .iter()
            .flat_map(|node| graph.matches(*node))
            .filter(|(_, claim)| self.prunes(self.site(claim)))
        {
            let is_below_fixed = |folder: &&[u8]| below(folder, &self.site(claim).folder).is_some();
            for folder in folders_above(&self.entry(claim.node).path).take_while(is_below_fixed) {
                if prunable.insert(folder.into(), claim.origin).is_some() {
                    break;
                }
            }
        }
        prunable
    }

    fn with_site(&self, folder: &Text) -> Option<(Text, u32)> {
        let prunes_it = |site: &Site| {
            self.prunes(site)
                && below(folder, &site.folder).is_some()
                && site.exclude.covering(folder).is_none()
        };
        Some((
            folder.clone(),
            self.sites.iter().position(prunes_it)? as u32,
        ))
    }

    fn shown_as_emptied(&self, bound: &Bound) -> Prunable {
        let emptied = bound
            .shown
            .iter()
            .filter(|(_, shown)| shown.cause == Cause::Emptied);
        emptied
            .filter_map(|(identity, _)| self.with_site(&identity.alias))
            .collect()
    }

    fn add_folder(
        &mut self,
        graph: &mut Graph,
        entry: &'a Entry,
        site: u32,
        children: Vec<NodeId>,
    ) -> NodeId {
        let folder = &entry.path;
        let node = graph.next_node();
        let claim = Claim {
            origin: site,
            ..Claim::new(node, self.sites[site as usize].rule, Role::Emptied)
        };
        graph.add(
            Item {
                kind: FOLDER,
                name: folder.clone(),
                parent: self.enclosing(folder),
                life: None,
            },
            [claim],
        );
        self.index.append(entry);
        for child in children {
            graph.findings.link(child, node, Link::Inside);
        }

        let mounts = self
            .mounts
            .range::<Text, _>(folder..)
            .take_while(|(source, _)| at_or_below(source, folder));
        for mounter in mounts.flat_map(|(_, mounters)| mounters) {
            graph.findings.link(*mounter, node, MOUNTS);
        }
        node
    }
}
