//! Asking for a type's objects, and for all that bears on them.

use super::super::keys::Settings;
use super::super::readings::{Discovery, Object, Type, ask};
use super::super::types::Neighbours;
use super::catalogue::full_name;
use super::catalogue::{Catalogue, Listed};
use crate::model::sources::{Gap, Reach};
use crate::model::{Answered, Asked, Doubt, Pending, Reading, Unknown, all_answered};
use crate::providers::Asker;
use crate::providers::kubernetes::keys::OBJECT;

#[derive(Clone, Copy)]
pub struct Lister<'l, 'a> {
    pub settings: &'l Settings,
    pub asker: &'a Asker<'a>,
    pub discovery: &'a Discovery,
}

/// A type's objects in one namespace, or in the whole cluster.
pub struct Listing<'a> {
    pub objects: Vec<Listed<'a>>,
    /// Covers them if it is not known what holds them, or what would go with them.
    pub gap: Option<Gap>,
}

impl<'a> Lister<'_, 'a> {
    pub fn objects(self, of: &Type, namespace: Option<&str>) -> Asked<&'a Vec<Object>> {
        let is_matched = self
            .settings
            .rules
            .values()
            .any(|scope| self.discovery.resolve(&scope.kind) == Ok(of));
        let wanted = if is_matched {
            self.settings.wanted.clone()
        } else {
            Default::default()
        };
        self.asker.ask(ask::Objects {
            of: of.clone(),
            namespace: namespace.map(Into::into),
            wanted,
        })
    }

    /// A list in a namespace that does not exist is empty, and so would hide a typo.
    pub fn namespace(self, name: &str) -> Asked<Listed<'a>> {
        let found = self
            .asker
            .ask(ask::Namespace { name: name.into() })?
            .as_deref();
        let object = found.ok_or_else(|| {
            Doubt::Invalid.because(format_args!("the cluster has no namespace {name}"))
        })?;
        Ok(Listed {
            of: self.discovery.resolve("Namespace")?,
            object,
        })
    }

    /// The types without which nothing of this one can be judged.
    fn neighbours(self, of: &Type) -> Result<Vec<&'a Type>, Unknown> {
        match of.neighbours() {
            Neighbours::All => self
                .discovery
                .is_whole()
                .map(|()| self.discovery.dependants_of(of)),
            Neighbours::Holders(built_in) => {
                let custom = self
                    .settings
                    .cluster
                    .iter()
                    .flat_map(|cluster| &cluster.holders)
                    .map(String::as_str);
                custom
                    .chain(built_in)
                    .map(|kind| self.discovery.resolve(kind))
                    .collect()
            }
        }
    }

    /// Adds the objects to the catalogue, with their namespaces and their neighbours.
    pub fn list(
        self,
        catalogue: &mut Catalogue<'a>,
        of: &'a Type,
        namespace: Option<&str>,
    ) -> Result<Result<Listing<'a>, Unknown>, Pending> {
        let own_namespace =
            namespace.map(|name| self.namespace(name).answered().map(Reading::need));
        let own = self.objects(of, namespace).answered().map(Reading::need);
        let mut neighbours = self.neighbours(of);
        if let (Ok(types), None) = (&mut neighbours, namespace) {
            types.extend(self.discovery.resolve("Namespace"));
        }
        let mut types = self.discovery.dependants_of(of);
        let further: Vec<&Type> = neighbours
            .iter()
            .flatten()
            .copied()
            .filter(|it| !types.contains(it))
            .collect();
        types.extend(further);
        let area = |other: &Type| namespace.filter(|_| other.is_namespaced);
        let others = types
            .into_iter()
            .map(|other| Ok((other, self.objects(other, area(other)).answered()?)));
        let others: Vec<_> = all_answered(others)?;
        let (own_namespace, own) = match (own_namespace.transpose()?.transpose(), own?) {
            (Ok(own_namespace), Ok(own)) => (own_namespace, own),
            (_, Err(cause)) | (Err(cause), _) => return Ok(Err(cause)),
        };
        catalogue.add_listing(of, namespace, own);
        own_namespace.into_iter().for_each(|it| catalogue.add(it));
        let mut failure = neighbours.clone().err();
        let is_needed = |other: &Type| neighbours.iter().flatten().any(|needed| *needed == other);
        for (other, objects) in others {
            match objects {
                Reading::Known(objects) => catalogue.add_listing(other, area(other), objects),
                Reading::Unknown(cause)
                    if matches!(cause.doubt, Doubt::Barred | Doubt::Uncovered)
                        && !is_needed(other) => {}
                Reading::Unknown(cause) => failure = failure.or(Some(cause)),
            }
        }
        let gap = failure.map(|cause| {
            let cause = cause.doubt.because(format_args!(
                "something may need it, or go with it: {cause}"
            ));
            Reach::starting(&[OBJECT], full_name(&of.kind, namespace, "").into()).unread(&cause)
        });
        Ok(Ok(Listing {
            objects: own.iter().map(|object| Listed { of, object }).collect(),
            gap,
        }))
    }
}
