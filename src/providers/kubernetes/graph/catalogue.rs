//! All the objects that have been listed, and finding one from another.

use smallvec::SmallVec;

use super::super::digest::KINDS_BY_KEY;
use super::super::keys::Settings;
use super::super::readings::{ANYWHERE, Activity, Name, Object, Owner, Target, Type};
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

    /// Its namespace, or its own name if it is one.
    pub fn place(self) -> Option<&'a str> {
        self.namespace()
            .or(self.of.is_namespace().then_some(&self.object.name))
    }

    pub fn uid(self) -> &'a str {
        &self.object.uid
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

    pub fn is_a_finished_pod(self) -> bool {
        self.of.is("Pod") && self.object.activity != Activity::Running
    }

    pub fn controller(self) -> Option<&'a Owner> {
        self.object.owners.iter().find(|owner| owner.is_controller)
    }
}

/// An object that another names.
#[derive(Clone, Copy)]
pub struct Mentioned<'a> {
    pub listed: Listed<'a>,
    /// Of the field that names it.
    pub path: &'a str,
    /// The mention is a reason to keep the object, but none to keep its whole namespace. It fits that name in any
    /// namespace, only grants an account some rights, or is left from a run that is over, such as the one that deployed it.
    pub is_slight: bool,
}

/// How many owners, namespaces and the like may stand above an object. Owners can form a circle.
const DEEPEST: usize = 8;

#[derive(Default)]
pub struct Catalogue<'a> {
    /// In the order that they were listed.
    pub all: Vec<Listed<'a>>,
    by_uid: HashMap<&'a str, Listed<'a>>,
    by_name: HashMap<Name, SmallVec<[Listed<'a>; 1]>>,
    namespaces: HashMap<&'a str, Listed<'a>>,
    /// By uid, those whose deletion deletes an object although they are not its owners.
    takers: HashMap<&'a str, Vec<Listed<'a>>>,
    kinds: HashSet<&'a str>,
    /// Each group, kind and namespace that has been listed whole.
    complete: HashSet<(&'a str, &'a str, Option<String>)>,
}

impl<'a> Catalogue<'a> {
    /// One object may be listed under two types, as OpenShift has each Namespace as a Project too. The first stands for both.
    pub fn add(&mut self, listed: Listed<'a>) {
        let is_new = !self.by_uid.contains_key(listed.uid());
        let first = *self.by_uid.entry(listed.uid()).or_insert(listed);
        if listed.of.is("Namespace") {
            self.namespaces.insert(&listed.object.name, first);
        }
        if is_new {
            self.all.push(listed);
            for name in listed.object.names(&listed.of.kind) {
                self.by_name.entry(name).or_default().push(listed);
            }
        }
    }

    /// Finds what goes with what, once all is listed.
    pub fn connect(&mut self) {
        let mut takers: HashMap<&str, Vec<Listed>> = HashMap::default();
        for &listed in &self.all {
            // An Application with no finalizer leaves its objects behind.
            let takes =
                |taker: &Listed| !taker.of.is_custom() || taker.object.installation.is_some();
            for taker in self.targets(&listed.object.goes_with).filter(takes) {
                takers.entry(listed.uid()).or_default().push(taker);
            }
            for taken in listed
                .object
                .installation
                .iter()
                .flat_map(|it| self.targets(&it.objects))
            {
                takers.entry(taken.uid()).or_default().push(listed);
            }
        }
        self.takers = takers;
    }

    fn called(&self, name: &Name) -> impl Iterator<Item = Listed<'a>> {
        self.by_name.get(name).into_iter().flatten().copied()
    }

    fn targets(&self, targets: &[Target]) -> impl Iterator<Item = Listed<'a>> {
        let is_it = |target: &Target, it: &Listed| {
            it.of.kind == target.kind || (target.kind == "Namespace" && it.of.is_project())
        };
        targets.iter().flat_map(move |target| {
            self.called(&target.name)
                .filter(move |it| is_it(target, it))
        })
    }

    pub fn takers(&self, listed: Listed) -> &[Listed<'a>] {
        self.takers.get(listed.uid()).map_or(&[], Vec::as_slice)
    }

    /// Those whose deletion could delete it: its owners, its namespace and its takers.
    pub fn above(&self, listed: Listed<'a>) -> impl Iterator<Item = Listed<'a>> {
        let owners = listed
            .object
            .owners
            .iter()
            .filter_map(|owner| self.get(&owner.uid));
        owners
            .chain(self.takers(listed).iter().copied())
            .chain(self.namespace_of(listed))
    }

    /// Whether deleting `other` alone deletes it. The cluster keeps an object for as long as it has any owner.
    pub fn goes_with(&self, listed: Listed<'a>, other: Listed<'a>) -> bool {
        self.goes_within(listed, other, DEEPEST)
    }

    fn goes_within(&self, listed: Listed<'a>, other: Listed<'a>, depth: usize) -> bool {
        let goes = |above: Listed<'a>| depth > 0 && self.goes_within(above, other, depth - 1);
        let owners = &listed.object.owners;
        listed.uid() == other.uid()
            || self.namespace_of(listed).is_some_and(goes)
            || (!owners.is_empty()
                && owners
                    .iter()
                    .all(|owner| self.get(&owner.uid).is_some_and(goes)))
            || self.takers(listed).iter().copied().any(goes)
    }

    pub fn has_listed_everywhere(&self, of: &Type) -> bool {
        self.complete.contains(&(&of.group[..], &of.kind[..], None))
    }

    pub fn add_listing(&mut self, of: &'a Type, namespace: Option<&str>, objects: &'a [Object]) {
        self.kinds.insert(&of.kind);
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

    pub fn namespace_of(&self, listed: Listed<'a>) -> Option<Listed<'a>> {
        self.namespaces.get(listed.namespace()?).copied()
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

    /// As [`Self::is_doomed`], however far above it the deletion has begun.
    pub fn is_leaving(&self, listed: Listed<'a>) -> bool {
        self.leaves_within(listed, DEEPEST)
    }

    fn leaves_within(&self, listed: Listed<'a>, depth: usize) -> bool {
        let leaves = |above: Listed<'a>| depth > 0 && self.leaves_within(above, depth - 1);
        let is_lost =
            |it: &Owner| self.has_lost(listed, it) || self.get(&it.uid).is_some_and(leaves);
        let owners = &listed.object.owners;
        listed.object.terminating.is_some()
            || self.namespace_of(listed).is_some_and(leaves)
            || (!owners.is_empty() && owners.iter().all(is_lost))
    }

    pub fn mentioned_by(&self, holder: Listed<'a>) -> impl Iterator<Item = Mentioned<'a>> {
        holder.object.mentions.iter().flat_map(move |mention| {
            let (path, kind) = (&mention.field.path[..], mention.field.kind.as_deref());
            // A `kind` beside a name may mean something else in a custom object, and then narrows nothing.
            let is_a_kind = |kind: &str| {
                self.kinds.contains(kind)
                    || KINDS_BY_KEY.iter().any(|(_, own)| *own == kind)
                    || ["User", "Group"].contains(&kind)
            };
            let fits = move |it: &Listed| match kind {
                Some("Namespace") => it.of.is_namespace(),
                Some(kind) => it.of.kind.ends_with(kind) || !is_a_kind(kind),
                None => true,
            };
            let is_a_grant = path.starts_with("subjects.") && !holder.of.is_custom();
            mention.names.iter().flat_map(move |name| {
                self.called(name).filter(fits).map(move |listed| {
                    let is_vague =
                        listed.of.is_namespaced && *name == Name::of(ANYWHERE, &listed.object.name);
                    Mentioned {
                        listed,
                        path,
                        is_slight: is_a_grant
                            || is_vague
                            || matches!(holder.object.activity, Activity::Finished(_)),
                    }
                })
            })
        })
    }

    /// When each claim was last in use, by its uid, as far as what still mentions it tells.
    pub fn claim_uses(&self, settings: &Settings, now: Time) -> HashMap<&'a str, Time> {
        let mut uses: HashMap<&str, Time> = HashMap::default();
        for holder in &self.all {
            let last = if let Activity::Finished(Some(time)) = holder.object.activity {
                time
            } else {
                now
            };
            let is_a_use = |Mentioned {
                                listed: claim,
                                path,
                                ..
                            }: &Mentioned<'a>| {
                claim.of.is(CLAIM)
                    && !self.goes_with(*holder, *claim)
                    && !settings
                        .rules
                        .values()
                        .any(|scope| scope.ignores(holder.of, path))
            };
            for Mentioned { listed: claim, .. } in self.mentioned_by(*holder).filter(is_a_use) {
                uses.entry(&claim.object.uid)
                    .and_modify(|time| *time = last.max(*time))
                    .or_insert(last);
            }
        }
        uses
    }
}
