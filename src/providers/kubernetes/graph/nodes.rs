//! What the planner can ask about a cluster's object.

use std::cell::OnceCell;

use super::super::keys::{OBJECT, Settings};
use super::super::readings::{Object, Type, ask};
use super::super::types::CLAIM;
use super::catalogue::Listed;
use super::gather::{Gathered, gather};
use super::holds::Inspection;
use super::listing::Lister;
use super::matching::{DEADLINE, captures, failing_key, is_kept_by};
use crate::model::{
    Asked, Doubt, HashMap, Identity, NodeId, Notes, Pending, Plan, RuleId, Serial, Text, Time,
    Unknown, Version, digest,
};
use crate::plan::{Claim, Findings, Fit, HasTo, Name, Proviso, Said};
use crate::policy::{Condition, Pattern, Values};
use crate::providers::draft::{Draft, View};
use crate::providers::placeholders::Placeholders;

/// How many passengers a plan's line names. `why` and the JSON have all.
const NAMED: usize = 4;

pub struct Nodes<'a> {
    settings: &'a Settings,
    gathered: Gathered<'a>,
    claim_uses: OnceCell<HashMap<&'a str, Time>>,
    /// For each namespace, the latest [`Object::last_work`] on it or in it.
    work: OnceCell<HashMap<&'a str, Time>>,
}

/// The object as the latest look has seen it. The cluster refuses to delete any other.
pub struct Ticket {
    pub of: Type,
    pub namespace: Option<String>,
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    /// For its Event: `kubernetes.jobs (expired)`.
    pub grounds: String,
}

pub fn misnamed(of: &Type) -> Unknown {
    let form = if of.is_namespaced {
        "NAMESPACE/NAME"
    } else {
        "NAME, with no namespace"
    };
    Doubt::Invalid.because(format_args!("`object` has to name a {} as {form}", of.kind))
}

fn spellings(listed: Listed) -> [String; 5] {
    [
        listed.object.name.clone(),
        listed.address(),
        listed.short_name(),
        listed.full_name(),
        listed.object.uid.clone(),
    ]
}

fn is_called(listed: Listed, name: &Text) -> bool {
    spellings(listed)
        .iter()
        .any(|spelling| spelling.as_bytes().eq_ignore_ascii_case(name))
}

impl<'a> Nodes<'a> {
    fn listed(&self, node: NodeId) -> Listed<'a> {
        self.gathered.objects[&node]
    }

    fn passengers(&self, node: NodeId) -> &[Listed<'a>] {
        self.gathered
            .passengers
            .get(&node)
            .map_or(&[], Vec::as_slice)
    }

    fn last_work_in(&self, namespace: &str) -> Option<Time> {
        let all = || {
            let mut work: HashMap<&str, Time> = HashMap::default();
            for listed in &self.gathered.catalogue.all {
                if let Some((namespace, time)) = listed.place().zip(listed.object.last_work) {
                    work.entry(namespace)
                        .and_modify(|latest| *latest = time.max(*latest))
                        .or_insert(time);
                }
            }
            work
        };
        self.work.get_or_init(all).get(namespace).copied()
    }

    fn last_use_of(&self, view: View<'_, 'a>, claim: &Object) -> Asked<Option<Time>> {
        let cluster = self
            .gathered
            .cluster
            .map(|cluster| cluster.address.clone())
            .unwrap_or_default();
        let remembered = view
            .ask(ask::ClaimUses { cluster })?
            .get(&claim.uid)
            .copied();
        let seen = self.claim_uses.get_or_init(|| {
            self.gathered
                .catalogue
                .claim_uses(self.settings, view.context.now)
        });
        Ok(remembered.max(seen.get(&claim.uid[..]).copied()))
    }
}

impl<'a> Nodes<'a> {
    pub fn gather(settings: &'a Settings, draft: &mut Draft<'a>) -> Result<Self, Pending> {
        Ok(Self {
            settings,
            gathered: gather(settings, draft)?,
            claim_uses: OnceCell::new(),
            work: OnceCell::new(),
        })
    }

    /// The resources whose deletion, if they all go, deletes the object with this uid.
    pub fn deleting(&self, uid: &str) -> Vec<NodeId> {
        let gathered = &self.gathered;
        match (gathered.resources.get(uid), gathered.catalogue.get(uid)) {
            (Some(own), _) => vec![*own],
            (None, Some(listed)) => gathered.sure_to_take(listed),
            (None, None) => Vec::new(),
        }
    }

    /// Whether the cluster is deleting the object with this uid, or something that takes it along.
    pub fn is_leaving(&self, uid: &str) -> bool {
        let catalogue = &self.gathered.catalogue;
        catalogue
            .get(uid)
            .is_some_and(|it| catalogue.is_leaving(it))
    }

    pub fn identity(&self, node: NodeId) -> Identity {
        let serial = Serial::Text(self.listed(node).object.uid.as_str().into());
        Identity {
            kind: OBJECT,
            endpoint: self.gathered.endpoint.clone(),
            alias: Text::default(),
            serial,
        }
    }

    /// An object's own version does not move when it gains a passenger, which no plan has shown. Those that
    /// a controller makes come and go, and belong to that controller.
    pub fn version(&self, node: NodeId) -> Version {
        let Listed { of, object } = self.listed(node);
        // Deleting a claim's last pod, or a namespace's contents, edits its status.
        let has_only_status_to_change = of.is(CLAIM) || of.is("Namespace") || of.is("Pod");
        let own = match object.generation {
            Some(generation) => generation.to_string(),
            None if has_only_status_to_change => String::new(),
            None => object.resource_version.clone(),
        };
        let free = self
            .passengers(node)
            .iter()
            .filter(|it| it.controller().is_none());
        let mut uids: Vec<&str> = free.map(|it| &it.object.uid[..]).collect();
        uids.sort();
        Version::Digest(Box::new(digest(own + &uids.concat()).into()))
    }

    pub fn fit(&self, node: NodeId, name: &Name) -> Option<Fit> {
        if is_called(self.listed(node), &name.text) {
            return Some(Fit::Name);
        }
        self.passengers(node)
            .iter()
            .any(|passenger| is_called(*passenger, &name.text))
            .then_some(Fit::Inside)
    }

    pub fn is_terminating(&self, node: NodeId) -> bool {
        self.listed(node).object.terminating.is_some()
    }

    /// A lease on what would go with it holds it too.
    pub fn aliases(&self, node: NodeId) -> Vec<crate::model::Alias> {
        let all = self
            .passengers(node)
            .iter()
            .copied()
            .chain([self.listed(node)]);
        all.flat_map(spellings)
            .map(|it| crate::model::Alias::in_any_case(it.as_bytes()))
            .collect()
    }

    pub fn is_named_by(&self, node: NodeId, pattern: &Pattern) -> bool {
        is_kept_by(pattern, self.listed(node))
    }

    pub fn placeholders<'v>(&'v self, view: View<'v, 'a>, claim: &Claim) -> Box<dyn Values + 'v> {
        let listed @ Listed { of, object } = self.listed(claim.node);
        let scope = self.settings.rules.get(&claim.rule);
        let built_in = move |placeholder: &str| {
            let value = match placeholder {
                "name" => Some(&object.name),
                "id" => Some(&object.uid),
                "kind" => Some(&of.kind),
                "namespace" if of.is_namespace() => Some(&object.name),
                "namespace" => object.namespace.as_ref(),
                _ => placeholder.strip_prefix("label.").map_or_else(
                    || object.values.get(placeholder),
                    |key| object.labels.get(key),
                ),
            };
            value.map(|value| value.as_str().into())
        };
        let keyed = object
            .labels
            .keys()
            .map(|key| format!("label.{key}"))
            .chain(object.values.keys().cloned())
            .collect();
        let capture = move || {
            scope
                .map(|scope| captures(scope, listed))
                .unwrap_or_default()
        };
        Placeholders::boxed(view.rule(claim), capture, built_in, keyed)
    }

    pub fn age(&self, view: View<'_, 'a>, claim: &Claim) -> Asked<Time> {
        let Listed { of, object } = self.listed(claim.node);
        let later = if self.settings.rules[&claim.rule].is_dated_by_creation {
            None
        } else if of.is_namespace() {
            self.last_work_in(&object.name)
        } else if of.is(CLAIM) {
            self.last_use_of(view, object)?
                .max(object.last_sign_of_life)
        } else {
            object.last_sign_of_life
        };
        Ok(object
            .created
            .max(later)
            .ok_or_else(|| Doubt::Unreadable.because("it has no plausible creation time"))?)
    }

    pub fn inspect(
        &self,
        view: View<'_, 'a>,
        node: NodeId,
        findings: &mut Findings,
    ) -> Result<(), Pending> {
        let own = self.listed(node);
        let inspection = Inspection {
            policy: view.context.policy,
            now: view.context.now,
            cluster: self.gathered.cluster,
            catalogue: &self.gathered.catalogue,
            scopes: view
                .graph
                .matches(node)
                .map(|(_, claim)| &self.settings.rules[&claim.rule])
                .collect(),
            own,

            passengers: self.passengers(node),
            unretained_claims: self
                .gathered
                .unretained_claims
                .get(&node)
                .map_or(&[], Vec::as_slice),
        };
        findings.note(node, inspection.hold().into());
        Ok(())
    }

    pub fn condition(
        &self,
        view: View<'_, 'a>,
        claim: &Claim,
        condition: &Condition,
    ) -> Asked<Said> {
        let test = &self.settings.tests[condition.test];
        let address = test
            .name
            .render_name(&*view.kinds.placeholders(claim))?
            .to_string();
        let asker = view.context.asker;
        let lister = Lister::new(self.settings, asker, asker.ask(ask::Discovery {})?);
        let of = lister.discovery.resolve(&test.kind)?;
        let (namespace, name) = match (
            of.is_namespaced,
            &address.split('/').collect::<Vec<_>>()[..],
        ) {
            (true, [namespace, name]) if !namespace.is_empty() => (Some(*namespace), *name),
            (false, [name]) => (None, *name),
            _ => return Err(misnamed(of).into()),
        };
        let objects = lister.objects(of, namespace);
        namespace.map(|name| lister.namespace(name)).transpose()?;
        let objects = objects?;
        let Ok(place) = objects.binary_search_by(|object| object.name.as_str().cmp(name)) else {
            return Ok(Said::NO);
        };
        let listed = Listed {
            of,
            object: &objects[place],
        };
        let evidence = format!("{} exists", listed.full_name());
        // What would go only with the resource that asks must not count as gone already.
        let deleted_with = self.gathered.standing_for(listed);
        let is_its_own = deleted_with
            .iter()
            .any(|goer| view.graph.with_parts(claim.node).any(|own| own == *goer));
        if deleted_with.is_empty() || is_its_own {
            return Ok(Said::Yes(evidence));
        }
        Ok(Said::No(
            deleted_with
                .into_iter()
                .map(|node| Proviso {
                    other: node,
                    has_to: HasTo::Go,
                    evidence: evidence.clone(),
                })
                .collect(),
        ))
    }

    pub fn denial(
        &self,
        view: View<'_, 'a>,
        claim: &Claim,
        condition: &Condition,
    ) -> Result<String, Unknown> {
        let test = &self.settings.tests[condition.test];
        Ok(format!(
            "no {} {} stays",
            test.kind,
            test.name.render(&*view.kinds.placeholders(claim))?
        ))
    }

    pub fn ticket(&self, node: NodeId, plan: &Plan) -> Option<Ticket> {
        let Listed { of, object } = self.listed(node);
        let resource = &plan.resources[node.index()];
        let rule = resource
            .rules
            .first()
            .map_or("", |rule| plan.address(*rule));
        Some(Ticket {
            of: of.clone(),
            namespace: object.namespace.clone(),
            name: object.name.clone(),
            uid: object.uid.clone(),
            resource_version: object.resource_version.clone(),
            grounds: format!("{rule} ({})", resource.decision.reason()),
        })
    }

    pub fn notes(&self, node: NodeId, plan: &Plan) -> Notes {
        let mut passengers = self.passengers(node).to_vec();
        if passengers.is_empty() || !plan.resources[node.index()].goes() {
            return Notes::default();
        }
        // What a person has made says most, and what has data or runs comes first.
        passengers.sort_by_cached_key(|it| {
            (
                !it.object.is_bound,
                it.controller().is_some(),
                it.object.last_work.is_none() || it.object.name == "default",
                it.object.generation.is_none(),
                it.full_name(),
            )
        });
        let named: Vec<String> = passengers
            .iter()
            .take(NAMED)
            .map(|it| it.short_name())
            .collect();
        let more = Some(passengers.len() - named.len())
            .filter(|more| *more > 0)
            .map(|more| format!(" and {more} more"));
        Notes {
            remarks: vec![format!(
                "with {}{}",
                named.join(", "),
                more.unwrap_or_default()
            )],
            takes_along: passengers.iter().map(|it| it.full_name().into()).collect(),
            ..Notes::default()
        }
    }

    pub fn near_misses(&self, view: View<'_, 'a>, name: &Name) -> Vec<(RuleId, String)> {
        let Some(discovery) = view.context.asker.at_hand(ask::Discovery {}) else {
            return Vec::new();
        };
        let mut misses = Vec::new();
        for listed in self
            .gathered
            .catalogue
            .all
            .iter()
            .filter(|listed| is_called(**listed, &name.text))
        {
            let rules = self.settings.rules.iter().filter(|(_, scope)| {
                scope
                    .kinds
                    .iter()
                    .any(|kind| discovery.resolve(kind) == Ok(listed.of))
            });
            let failures = rules.filter_map(|(rule, scope)| {
                Some((
                    *rule,
                    failing_key(scope, *listed).filter(|key| *key != "names")?,
                ))
            });
            misses.extend(failures.map(|(rule, key)| match key {
                DEADLINE => (
                    rule,
                    format!("{} has no value for `ttl` or `expires`", listed.full_name()),
                ),
                _ => (rule, format!("`{key}` leaves {} out", listed.full_name())),
            }));
        }
        misses
    }
}
