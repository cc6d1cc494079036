//! The cluster of a policy's test.

#![deny(clippy::wildcard_enum_match_arm)]

use std::collections::BTreeSet;

use super::graph::full_name;
use super::keys::OBJECT;
use super::readings::{
    self, Activity, Cluster, Discovery, Mention, Name, Object, Owner, Termination, Type,
};
use super::{Answer, Question, Settings};
use crate::model::{Doubt, Unknown};
use crate::policy::{
    Field, Invalid, KEEP, KEEP_UNTIL, Key, Policy, Shape, Since, Thing, ThingKind,
};
use crate::providers::described::{DescribedHost, TestedThing};

pub const THINGS: &[ThingKind] = &[
    ThingKind {
        key: Key::new(
            "object",
            Shape::Text,
            "A cluster's object, as `NAMESPACE/NAME` or `NAME`. With no age it is as old as its namespace.",
        ),
        resource: Some(OBJECT),
        options: &[
            Key::new("kind", Shape::Text, "Its kind. Required."),
            Key::new("labels", Shape::Values, "Its labels."),
            Key::new(
                "fields",
                Shape::Values,
                "Its other placeholders, such as `\"condition.Ready.reason\"`. Its age fills in the one that `since` names.",
            ),
            Key::new("running", Shape::Flag, "It runs, or has not finished."),
            Key::new(
                "uses",
                Shape::Texts,
                "The objects that it mentions, each as `Kind/name`. For a tag, give that tag `in_use`.",
            ),
            Key::new("owner", Shape::Text, "Its controller, as `Kind/name`."),
            Key::new("bound", Shape::Flag, "It is a claim that has a volume."),
            Key::new(
                "managed_by",
                Shape::Text,
                "The tool that manages it, such as `\"Helm\"`.",
            ),
            Key::new(
                "terminating",
                Shape::Flag,
                "Its deletion has been asked for.",
            ),
        ],
    },
    ThingKind {
        key: Key::new(
            "cluster",
            Shape::Text,
            "`\"down\"`: the cluster does not answer.",
        ),
        resource: None,
        options: &[],
    },
];

#[derive(Default)]
pub struct Given {
    objects: Vec<(Type, Object)>,
    pub is_down: bool,
}

/// A custom kind is as its spelling says.
fn type_of(spelling: &str, is_namespaced: bool) -> Type {
    Discovery::built_in()
        .resolve(spelling)
        .cloned()
        .unwrap_or_else(|_| {
            let (kind, group) = spelling.split_once('.').unwrap_or((spelling, "custom"));
            Type {
                group: group.into(),
                version: "v1".into(),
                kind: kind.into(),
                plural: kind.to_lowercase(),
                is_namespaced,
            }
        })
}

fn kind_and_name(field: Field) -> Option<(Type, String)> {
    let text = field.text()?;
    let parts = text
        .split_once('/')
        // That is an image, such as `team/app:pr-1`.
        .filter(|(kind, name)| kind.contains(char::is_uppercase) || !name.contains(':'))
        .map(|(kind, name)| (type_of(kind, true), name.into()));
    parts.or_else(|| {
        field.wrong(
            "this does not name a kind",
            "write one such as \"ConfigMap/settings\"",
        )
    })
}

impl Given {
    pub fn read(
        &mut self,
        settings: &Settings,
        policy: &Policy,
        thing: &Thing,
    ) -> Option<TestedThing> {
        if thing.kind.resource.is_none() {
            let is_down = |word: &str| match word {
                "down" => Ok(true),
                _ => Err(Invalid::new("a cluster is up unless a test says otherwise")
                    .help("write cluster = \"down\"")),
            };
            self.is_down = thing.field.parsed(is_down)?;
            return None;
        }
        let address = thing.field.text()?;
        let (namespace, name) = address
            .split_once('/')
            .map_or((None, &address[..]), |(namespace, name)| {
                (Some(namespace), name)
            });
        let kind = thing.table.need("kind", "\"Job\"")?;
        let spelling = kind.text()?;
        if !spelling.contains('.')
            && Self::default()
                .discovery(settings)
                .resolve(&spelling)
                .is_err()
        {
            return kind.wrong(
                format!("neither Kubernetes nor the policy has a kind {spelling}"),
                "fix it, or write it with its group",
            );
        }
        let of = type_of(&spelling, namespace.is_some());
        if of.is_namespaced != namespace.is_some() {
            let form = if of.is_namespaced {
                "NAMESPACE/NAME"
            } else {
                "its name alone"
            };
            return thing.field.wrong(
                format!("this is not how a {} is named", of.kind),
                format!("write {form}"),
            );
        }
        let time = thing.ago("age");
        let mut values = thing.labels("fields");
        for rule in settings.rules.keys() {
            if let Since::Template(since) = &policy.rule(*rule).since {
                let missing: Vec<&str> = since
                    .template
                    .placeholders()
                    .filter(|name| !values.contains_key(*name))
                    .collect();
                values.extend(
                    missing
                        .iter()
                        .map(|name| (name.to_string(), time.unwrap_or(thing.now).to_string())),
                );
            }
        }
        let owner = |(of, name): (Type, String)| Owner {
            uid: full_name(&of.kind, namespace, &name),
            group: of.group,
            kind: of.kind,
            name,
            is_controller: true,
        };
        let mention = |(of, name): (Type, String)| Mention {
            names: [namespace.unwrap_or(readings::ANYWHERE), ""]
                .map(|place| Name::of(place, &name))
                .into(),
            field: readings::Field {
                path: "uses".into(),
                kind: Some(of.kind),
            }
            .into(),
        };
        let mark = |key: &str| {
            Some((
                key.into(),
                values.get(&format!("annotation.{key}"))?.clone(),
            ))
        };
        let object = Object {
            uid: full_name(&of.kind, namespace, name),
            name: name.into(),
            namespace: namespace.map(Into::into),
            marks: [KEEP, KEEP_UNTIL].into_iter().filter_map(mark).collect(),
            labels: thing.labels("labels"),
            values,
            created: time,
            last_work: time.filter(|_| !thing.table.has("owner") && !of.is_bookkeeping()),
            activity: match thing.table.flag("running") {
                true => Activity::Running,
                false if of.is("Pod") || of.is("Job") => Activity::Finished(time),
                false => Activity::Inert,
            },
            terminating: thing.table.flag("terminating").then(|| Termination {
                since: thing.now,
                finalizers: Vec::new(),
            }),
            owners: Vec::from_iter(thing.table.get("owner").and_then(kind_and_name).map(owner)),
            mentions: thing
                .table
                .each("uses", kind_and_name)
                .into_iter()
                .map(mention)
                .collect(),
            is_bound: thing.table.flag("bound"),
            manager: thing.table.get("managed_by").and_then(|field| field.text()),
            ..Object::default()
        };
        let subject = TestedThing::named(OBJECT, object.uid.as_str());
        self.objects.push((of, object));
        Some(subject)
    }

    pub fn answer(&self, host: &DescribedHost, question: &Question) -> Result<Answer, Unknown> {
        let namespaces = type_of("Namespace", false);
        Ok(match question {
            Question::Cluster(_) => Answer::Cluster(Cluster {
                address: "cluster".into(),
                own_pod: None,
            }),
            Question::ClaimUses(_) => Answer::ClaimUses([].into()),
            Question::Discovery(_) | Question::Namespace(_) | Question::Objects(_)
                if self.is_down =>
            {
                return Err(Doubt::Unreadable.because("the cluster is down"));
            }
            Question::Discovery(_) => {
                Answer::Discovery(self.discovery(&host.rulebook.settings.kubernetes))
            }
            // Every namespace exists, so that a test need not list those of other rules.
            Question::Namespace(asked) => {
                let given = self
                    .all_of(&namespaces, host)
                    .into_iter()
                    .find(|object| object.name == asked.name);
                Answer::Namespace(Some(
                    given
                        .unwrap_or_else(|| implied(&namespaces, None, &asked.name))
                        .into(),
                ))
            }
            Question::Objects(asked) => {
                let mut objects = self.all_of(&asked.of, host);
                objects.retain(|object| {
                    asked.namespace.is_none() || object.namespace == asked.namespace
                });
                Answer::Objects(objects)
            }
        })
    }
}

fn implied(of: &Type, namespace: Option<&str>, name: &str) -> Object {
    Object {
        uid: full_name(&of.kind, namespace, name),
        name: name.into(),
        namespace: namespace.map(Into::into),
        ..Object::default()
    }
}

impl Given {
    fn discovery(&self, settings: &Settings) -> Discovery {
        let is_given_in_one = |kind: &str| {
            self.objects
                .iter()
                .any(|(of, _)| of.is_namespaced && of.kind == type_of(kind, true).kind)
        };
        let of_rules = settings.rules.values().flat_map(|scope| {
            let of = move |kind: &String| {
                type_of(kind, !scope.namespaces.is_empty() || is_given_in_one(kind))
            };
            scope.kinds.iter().map(of)
        });
        let named = settings
            .tests
            .iter()
            .chain(&settings.owned)
            .map(|named| type_of(&named.kind, named.has_a_namespace()));
        let holders = settings.holders().iter().map(|kind| type_of(kind, true));
        let given = self.objects.iter().map(|(of, _)| of.clone());
        let mut discovery = Discovery::built_in();
        for found in of_rules.chain(named).chain(holders).chain(given) {
            let is_new = discovery
                .types
                .iter()
                .all(|known| !known.kind.eq_ignore_ascii_case(&found.kind));
            discovery.types.extend(is_new.then_some(found));
        }
        discovery
    }

    /// Sorted by name. An owner or a namespace exists without being given.
    fn all_of(&self, of: &Type, host: &DescribedHost) -> Vec<Object> {
        let is_of_it = |kind: &str| kind.eq_ignore_ascii_case(&of.kind);
        let mut all: Vec<Object> = self
            .objects
            .iter()
            .filter(|(own, _)| is_of_it(&own.kind))
            .map(|(_, object)| object.clone())
            .collect();
        let mut known: BTreeSet<String> = all.iter().map(|object| object.uid.clone()).collect();
        for (_, object) in &self.objects {
            let namespace = object.namespace.as_deref();
            let owners = object
                .owners
                .iter()
                .filter(|owner| is_of_it(&owner.kind))
                .map(|owner| implied(of, namespace, &owner.name));
            let around = namespace.filter(|_| of.is("Namespace")).map(|name| Object {
                created: object.created,
                ..implied(of, None, name)
            });
            all.extend(
                owners
                    .chain(around)
                    .filter(|other| known.insert(other.uid.clone())),
            );
        }
        for object in &mut all {
            let around = self.objects.iter().find(|(own, other)| {
                own.is("Namespace") && Some(&other.name) == object.namespace.as_ref()
            });
            object.created = object
                .created
                .or(around.and_then(|(_, namespace)| namespace.created))
                .or(Some(host.now));
        }
        all.sort_by(|a, b| a.name.cmp(&b.name));
        all
    }
}
