//! All the objects that have been listed, and finding one from another.

use std::collections::BTreeMap;

use super::super::readings::{Activity, Object, Owner, Reference, Type};
use super::super::types::CLAIM;
use crate::model::{HashMap, HashSet, Time};

#[derive(Clone, Copy)]
pub struct Listed<'a> {
    pub of: &'a Type,
    pub object: &'a Object,
}

pub fn full_name(kind: &str, namespace: Option<&str>, name: &str) -> String {
    [Some(kind), namespace, Some(name)]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join("/")
}

impl<'a> Listed<'a> {
    pub fn namespace(self) -> Option<&'a str> {
        self.object.namespace.as_deref()
    }

    pub fn full_name(self) -> String {
        full_name(&self.of.kind, self.namespace(), &self.object.name)
    }

    /// `Pod/web-1`, where its namespace goes without saying.
    pub fn short_name(self) -> String {
        full_name(&self.of.kind, None, &self.object.name)
    }

    /// `ci/web-1`, as a policy names it beside its kind.
    pub fn address(self) -> String {
        self.namespace()
            .map_or(self.object.name.clone(), |namespace| {
                format!("{namespace}/{}", self.object.name)
            })
    }

    pub fn controller(self) -> Option<&'a Owner> {
        self.object.owners.iter().find(|owner| owner.is_controller)
    }
}

#[derive(Default)]
pub struct Catalogue<'a> {
    /// In the order that they were listed.
    pub all: Vec<Listed<'a>>,
    by_uid: HashMap<&'a str, Listed<'a>>,
    /// The objects of the core group, by namespace, kind and name.
    by_name: BTreeMap<(Option<&'a str>, &'a str, &'a str), Listed<'a>>,
    /// Each group, kind and namespace that has been listed whole.
    complete: HashSet<(&'a str, &'a str, Option<String>)>,
}

impl<'a> Catalogue<'a> {
    pub fn add(&mut self, listed: Listed<'a>) {
        if self.by_uid.contains_key(&listed.object.uid[..]) {
            return;
        }
        self.by_uid.insert(&listed.object.uid, listed);
        self.all.push(listed);
        if listed.of.group.is_empty() {
            self.by_name.insert(
                (listed.namespace(), &listed.of.kind, &listed.object.name),
                listed,
            );
        }
    }

    pub fn add_listing(&mut self, of: &'a Type, namespace: Option<&str>, objects: &'a [Object]) {
        if self
            .complete
            .insert((&of.group, &of.kind, namespace.map(Into::into)))
        {
            objects
                .iter()
                .for_each(|object| self.add(Listed { of, object }));
        }
    }

    pub fn get(&self, uid: &str) -> Option<Listed<'a>> {
        self.by_uid.get(uid).copied()
    }

    pub fn named(
        &self,
        namespace: Option<&'a str>,
        kind: &'a str,
        name: &'a str,
    ) -> Option<Listed<'a>> {
        self.by_name.get(&(namespace, kind, name)).copied()
    }

    pub fn namespace_of(&self, listed: Listed<'a>) -> Option<Listed<'a>> {
        self.named(None, "Namespace", listed.namespace()?)
    }

    /// Whether an owner is gone or terminating. If its kind was not listed, it counts as present.
    pub fn has_lost(&self, listed: Listed, owner: &Owner) -> bool {
        let was_listed = |namespace: Option<&str>| {
            self.complete
                .contains(&(&owner.group[..], &owner.kind[..], namespace.map(Into::into)))
        };
        self.get(&owner.uid).map_or_else(
            || was_listed(None) || was_listed(listed.namespace()),
            |owner| owner.object.terminating.is_some(),
        )
    }

    /// Whether the cluster is deleting it already, or is about to since all its owners are gone.
    pub fn is_doomed(&self, listed: Listed) -> bool {
        let owners = &listed.object.owners;
        listed.object.terminating.is_some()
            || (!owners.is_empty() && owners.iter().all(|owner| self.has_lost(listed, owner)))
    }

    /// What an object refers to, as far as that exists.
    pub fn needed_by(&self, listed: Listed<'a>) -> Vec<Listed<'a>> {
        let namespace = listed.namespace();
        let mut needed = Vec::new();
        for reference in &listed.object.needs {
            match reference {
                Reference::Named(kind, name) => needed.extend(self.named(namespace, kind, name)),
                Reference::SecretIn(place, name) => {
                    needed.extend(self.named(Some(place), "Secret", name))
                }
                Reference::NumberedClaims(start) => {
                    let later = self.by_name.range((namespace, CLAIM, &start[..])..);
                    let with_start = later.take_while(|((place, kind, name), _)| {
                        (*place, *kind) == (namespace, CLAIM) && name.starts_with(start)
                    });
                    let numbered = with_start
                        .filter(|((.., name), _)| name[start.len()..].parse::<u32>().is_ok());
                    needed.extend(numbered.map(|(_, claim)| *claim));
                }
            }
        }
        needed
    }

    /// When each claim was last in use, by its uid, as far as what still refers to it tells.
    pub fn claim_uses(&self, now: Time) -> HashMap<&'a str, Time> {
        let mut uses: HashMap<&str, Time> = HashMap::default();
        for holder in &self.all {
            let last = if let Activity::Finished(Some(time)) = holder.object.activity {
                time
            } else {
                now
            };
            for claim in self
                .needed_by(*holder)
                .into_iter()
                .filter(|needed| needed.of.is(CLAIM))
            {
                uses.entry(&claim.object.uid)
                    .and_modify(|time| *time = last.max(*time))
                    .or_insert(last);
            }
        }
        uses
    }
}
