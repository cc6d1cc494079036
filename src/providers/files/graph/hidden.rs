//! The paths that processes may be using although lapse cannot see those processes.
//!
//! lapse need not see everybody, only those who could be working in the path. As an ordinary user it
//! deletes what is that user's alone. What another user owns or may write to is unknown.

use super::index::Nodes;
use crate::model::{Asked, Doubt, NodeId, WarningCode, folders_above};
use crate::providers::draft::View;
use crate::providers::files::readings::{Others, Outsiders, Tree, ask};
use crate::providers::files::uses::within;

impl<'a> Nodes<'a> {
    pub(super) fn check_users_are_seen(
        &self,
        view: View<'_, 'a>,
        node: NodeId,
        tree: Option<&Tree>,
    ) -> Asked<()> {
        let guard = &view.context.policy.guard;
        // A snapshot has the readings for a policy that no longer accepts the risk.
        let is_accepted = guard.allow.contains(&WarningCode::HiddenProcesses);
        if is_accepted && !view.context.selection.is_survey() {
            return Ok(());
        }
        let found = match self.outsiders(view, node)? {
            None => self.other_users(view, node, tree)?,
            outsiders => outsiders,
        };
        match found.filter(|_| !is_accepted) {
            Some(what) => Err(Doubt::Barred
                .because(format_args!(
                    "{what}, or accept the risk with {}",
                    guard.allowing(WarningCode::HiddenProcesses)
                ))
                .into()),
            None => Ok(()),
        }
    }

    fn outsiders(&self, view: View<'_, 'a>, node: NodeId) -> Asked<Option<String>> {
        let Some((_, claim)) = view.graph.claims_on(node).next() else {
            return Ok(None);
        };
        let site = self.site(claim);
        let ask = || {
            Ok(view
                .ask(ask::Outsiders {
                    folder: site.folder.clone(),
                })?
                .as_ref())
        };
        Ok(match site.outsiders.get_or_init(ask).clone()? {
            Some(Outsiders::Network(point)) => Some(format!(
                "other hosts may be using it, since {point} is a network filesystem; run lapse on its server"
            )),
            Some(Outsiders::Host(point)) if !view.context.policy.guard.local_pids => Some(format!(
                "processes outside lapse's container may be using it, since {point} was mounted in; \
                 give lapse the host's pid namespace"
            )),
            Some(Outsiders::Host(_)) | None => None,
        })
    }

    fn other_users(
        &self,
        view: View<'_, 'a>,
        node: NodeId,
        tree: Option<&Tree>,
    ) -> Asked<Option<String>> {
        let entry = self.entry(node);
        let (mut writers, path) = match tree.and_then(|tree| tree.writers.as_ref()) {
            Some((writers, inner)) if *writers > entry.stat.writers => (*writers, inner),
            Some(_) | None => (entry.stat.writers, &entry.path),
        };
        if writers == Others::Nobody {
            return Ok(None);
        }
        let Some(blindness) = view.ask(ask::Processes {})?.blindness else {
            return Ok(None);
        };
        // The right to write is worth nothing to those who may not get there.
        if writers < Others::Owner {
            for folder in folders_above(&entry.path) {
                writers = writers.min(
                    view.ask(ask::Above {
                        folder: folder.into(),
                    })?
                    .visitors,
                );
            }
        }
        let right = match writers {
            Others::Owner => "owns",
            Others::Strangers => "may write to",
            Others::OwnGroup if blindness.shares_group => "may write to",
            Others::OwnGroup | Others::Nobody => return Ok(None),
        };
        Ok(Some(format!(
            "another user {right} {}, and lapse cannot see that user's processes; run lapse as root, with CAP_SYS_PTRACE",
            within(path, &entry.path)
        )))
    }
}
