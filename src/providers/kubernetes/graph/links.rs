//! What holds what, among a cluster's objects.

use super::super::keys::{OBJECT, Settings};
use super::super::readings::Activity;
use super::catalogue::Listed;
use super::gather::Gathered;
use crate::model::{Firmness, HashMap, Keeping, Link, Need, NodeId};
use crate::plan::{Hold, Item};
use crate::providers::draft::Draft;

const USES: Link = Link::Needs(&Need::new("uses", "used by", Firmness::Prudent));
const HAS_A_USER: Link = Link::Needs(&Need::new(
    "uses indirectly",
    "used by something that belongs to",
    Firmness::Prudent,
));
const USES_A_PART: Link = Link::Needs(&Need::new(
    "uses part of",
    "something that would go with it is used by",
    Firmness::Prudent,
));
/// If both go, the controller goes first. Otherwise it would make the other anew.
const CONTROLS: Link = Link::Needs(&Need::new("controls", "controlled by", Firmness::Prudent));
const HAS_DEPLOYED: Link = Link::Needs(&Need::new(
    "has deployed",
    "it is Helm's deployed revision in",
    Firmness::Preferred,
));
const HAS_STATE: Link = Link::Needs(&Need::new(
    "has Terraform's state",
    "it is Terraform's state in",
    Firmness::Preferred,
));
const PROVIDES: Link = Link::Needs(&Need::new(
    "provides",
    "Kubernetes would make it again in",
    Firmness::Preferred,
));
const BELONGS_TO: Link = Link::Needs(&Need::new(
    "belongs to",
    "deleting it would delete",
    Firmness::Preferred,
));

/// Set for what may go only with its namespace: the link from that, and the words if that is no resource.
fn fixture(Listed { of, object }: Listed) -> Option<(Link, &'static str)> {
    let label = |key: &str| object.labels.get(key).map_or("", String::as_str);
    // Helm cannot upgrade a release without it, nor finish an upgrade without the one that is pending.
    let is_deployed = label("owner") == "helm"
        && (label("status") == "deployed" || label("status").starts_with("pending"));
    if is_deployed && (of.is("Secret") || of.is("ConfigMap")) {
        Some((HAS_DEPLOYED, "it is Helm's deployed revision"))
    } else if of.is("Secret") && label("tfstate") == "true" {
        Some((HAS_STATE, "it is Terraform's state"))
    } else {
        let is_in_every_namespace = (of.is("ConfigMap") && object.name == "kube-root-ca.crt")
            || (of.is("ServiceAccount") && object.name == "default");
        is_in_every_namespace.then_some((PROVIDES, "Kubernetes would make it again"))
    }
}

impl<'a> Gathered<'a> {
    pub(super) fn link(&mut self, settings: &Settings, draft: &mut Draft<'a>) {
        // What this run has deleted takes a moment to go, and must not keep the rest of the plan.
        let is_second_look = draft.context.selection.focus().is_some();
        let catalogue = &self.catalogue;
        let mut needs = Vec::new();
        for &listed in &catalogue.all {
            let accounts = catalogue
                .takers(listed)
                .iter()
                .filter(|it| it.of.is("ServiceAccount"));
            let mut own: Vec<_> = accounts
                .map(|account| (*account, listed, None, false))
                .collect();
            if !catalogue.is_doomed(listed)
                || (listed.object.activity == Activity::Running && !is_second_look)
            {
                own.extend(
                    catalogue
                        .mentioned_by(listed)
                        .map(|it| (listed, it.listed, Some(it.path), it.is_slight)),
                );
            }
            for (holder, needed, path, is_slight) in own {
                let is_held = |node: &NodeId| !is_slight || !self.objects[node].of.is_namespace();
                for held in self.standing_for(needed).into_iter().filter(is_held) {
                    let mut scopes = draft
                        .graph
                        .matches(held)
                        .map(|(_, claim)| &settings.rules[&claim.rule])
                        .peekable();
                    let is_ignored = path.is_some_and(|path| {
                        scopes.peek().is_some() && scopes.all(|it| it.ignores(holder.of, path))
                    });
                    if !is_ignored && !catalogue.goes_with(holder, self.objects[&held]) {
                        needs.push((holder, needed, path, held));
                    }
                }
            }
        }
        let mut outsiders = HashMap::default();
        for (holder, needed, path, held) in needs {
            let is_a_passenger = !self.resources.contains_key(needed.uid());
            for (from, link) in self.holding(draft, holder, &mut outsiders) {
                let how = || match path {
                    Some(path) if link == USES && !is_a_passenger => {
                        format!("it is named in {path}")
                    }
                    Some(path) => format!(
                        "{} names {} in {path}",
                        holder.full_name(),
                        needed.short_name()
                    ),
                    None if link == USES && !is_a_passenger => "it is that account's token".into(),
                    None => format!(
                        "{} is a token of {}",
                        needed.short_name(),
                        holder.short_name()
                    ),
                };
                draft.graph.findings.link_explained(
                    from,
                    held,
                    if is_a_passenger { USES_A_PART } else { link },
                    how,
                );
            }
        }
        for (node, listed) in self
            .objects
            .iter()
            .filter(|(node, listed)| self.resources.get(&listed.object.uid[..]) == Some(node))
        {
            self.link_to_owners(draft, *node, *listed);
        }
    }

    /// The resources that take an object along if they all go: its owners, or else its namespace.
    pub(super) fn sure_to_take(&self, listed: Listed<'a>) -> Vec<NodeId> {
        match self.owning(listed) {
            (owners, true) => owners,
            (_, false) => Vec::from_iter(self.namespace_node(listed)),
        }
    }

    /// The nodes through which an object holds what it needs. If it may outlast every resource, it joins the
    /// graph itself, with no claim on it.
    fn holding(
        &mut self,
        draft: &mut Draft<'a>,
        holder: Listed<'a>,
        outsiders: &mut HashMap<&'a str, NodeId>,
    ) -> Vec<(NodeId, Link)> {
        let uid = &holder.object.uid[..];
        if let Some(node) = self.resources.get(uid) {
            return vec![(*node, USES)];
        }
        let through = self.sure_to_take(holder);
        if !through.is_empty() {
            return through.into_iter().map(|node| (node, HAS_A_USER)).collect();
        }
        let node = *outsiders.entry(uid).or_insert_with(|| {
            draft.graph.add(
                Item {
                    kind: OBJECT,
                    name: holder.full_name().into(),
                    parent: None,
                    life: None,
                },
                [],
            )
        });
        self.objects.insert(node, holder);
        vec![(node, USES)]
    }

    fn link_to_owners(&self, draft: &mut Draft, node: NodeId, listed: Listed<'a>) {
        if listed.object.terminating.is_some() {
            return;
        }
        let findings = &mut draft.graph.findings;
        let namespace = self.namespace_node(listed);
        for carrier in self
            .carriers(listed)
            .into_iter()
            .filter(|it| Some(*it) != namespace)
        {
            findings.link(node, carrier, BELONGS_TO);
        }
        match (fixture(listed), namespace) {
            (Some((link, _)), Some(namespace)) => findings.link(namespace, node, link),
            (Some((_, words)), None) => findings.hold(node, Hold::new(Keeping::InUse, words)),
            (None, _) => {}
        }
        // A ReplicaSet replaces a pod that has ended, and never removes it.
        let is_replaced = |kind: &str| {
            listed.is_a_finished_pod() && ["ReplicaSet", "ReplicationController"].contains(&kind)
        };
        let Some(controller) = listed
            .controller()
            .filter(|owner| !is_replaced(&owner.kind))
            .filter(|owner| !self.catalogue.has_lost(listed, owner))
        else {
            return;
        };
        let through = match (
            self.resources.get(&controller.uid[..]),
            self.catalogue
                .get(&controller.uid)
                .map(|it| self.owning(it)),
        ) {
            (Some(own), _) => vec![*own],
            (None, Some((owners, true))) => owners,
            (None, _) => Vec::from_iter(self.namespace_node(listed)),
        };
        if through.is_empty() {
            let name = format!("{}/{}", controller.kind, controller.name);
            findings.hold(
                node,
                Hold::new(Keeping::InUse, format!("controlled by {name}")).by(name),
            );
        }
        through
            .into_iter()
            .for_each(|holder| findings.link(holder, node, CONTROLS));
    }
}
