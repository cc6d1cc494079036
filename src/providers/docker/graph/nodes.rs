//! What the planner can ask about a Docker object.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::gather::Gathered;
use super::inherited::OfContainer;
use super::last_use::LastUse;
use super::object::Object;
use super::space::Sizer;
use super::{gather, matching};
use crate::model::{
    Alias, Answered, Asked, Doubt, HashSet, Identity, Keeping, Missing, NodeId, Notes, Pending,
    Pool, RuleId, Serial, Starts, Text, Time, Unknown, Version,
};
use crate::plan::{Claim, Counted, Findings, Fit, HasTo, Hold, Name, Proviso, Said};
use crate::policy::{Condition, Pattern, Values};
use crate::providers::docker::keys::{BUILD_CACHE, CONTAINER, DockerSince, IMAGE, Settings, Test};
use crate::providers::docker::readings::{
    Container, HUB, Image, Labels, Network, Volume, ask, split_tag,
};
use crate::providers::draft::{Draft, View};
use crate::providers::files::readings::Host;
use crate::providers::placeholders::Placeholders;
use crate::providers::{files, probes};

pub struct Nodes<'a> {
    settings: &'a Settings,
    endpoint: Option<Arc<String>>,
    pub objects: BTreeMap<NodeId, Object<'a>>,
    pub sizer: Sizer<'a>,
    /// The volumes that a running container has mounted.
    mounted: HashSet<&'a [u8]>,
    last_use: OnceCell<Asked<LastUse<'a>>>,
}

impl<'a> Nodes<'a> {
    pub fn gather(settings: &'a Settings, draft: &mut Draft<'a>) -> Result<Self, Pending> {
        let Gathered {
            endpoint,
            objects,
            absence,
        } = gather::gather(settings, draft)?;
        let mut mounted = HashSet::default();
        for object in objects.values() {
            if let Object::Container(Container {
                running: true,
                volumes,
                ..
            }) = object
            {
                mounted.extend(volumes.iter().map(String::as_bytes));
            }
        }
        Ok(Self {
            settings,
            endpoint,
            sizer: Sizer::new(draft.context, &objects, absence),
            objects,
            mounted,
            last_use: OnceCell::new(),
        })
    }

    pub fn identity(&self, view: View<'_, 'a>, node: NodeId) -> Identity {
        let object = self.objects[&node];
        if matches!(object, Object::LastSeen) {
            return Identity {
                kind: CONTAINER,
                endpoint: None,
                alias: Text::default(),
                serial: Serial::Text(view.graph[node].name.clone()),
            };
        }
        let alias = if let Object::Image(_, Some(tag)) = object {
            tag.into()
        } else {
            Text::default()
        };
        Identity {
            kind: object.kind(),
            endpoint: self.endpoint.clone(),
            alias,
            serial: Serial::Text(object.id()),
        }
    }

    pub fn version(&self, node: NodeId) -> Version {
        match self.objects[&node] {
            Object::Container(container) if container.running => Version::None,
            Object::Container(container) => {
                Version::Time(container.started.unwrap_or(container.created))
            }
            Object::Network(Network { created, .. }) | Object::Volume(Volume { created, .. }) => {
                created.map_or(Version::None, Version::Time)
            }
            Object::Image(..) | Object::Cache(_) | Object::Service(_) | Object::LastSeen => {
                Version::None
            }
        }
    }

    #[expect(
        clippy::disallowed_methods,
        reason = "a name that cannot be looked up selects nothing"
    )]
    pub fn fit(&self, view: View<'_, 'a>, node: NodeId, name: &Name) -> Option<Fit> {
        let object = self.objects[&node];
        let is_named = view
            .names
            .find(object.kind(), &name.text)
            .is_ok_and(|nodes| nodes.contains(&node));
        (is_named || object.has_id(&name.text)).then_some(Fit::Name)
    }

    /// Every name that [`Self::fit`] takes.
    pub fn aliases(&self, node: NodeId) -> Vec<Alias> {
        let object = self.objects[&node];
        let mut names = matching::spellings(object);
        if object.kind() == CONTAINER {
            names.push(format!("/{}", object.name()).into());
        } else if object.kind() == IMAGE {
            let untagged: Vec<Text> = names
                .iter()
                .filter_map(|it| it.strip_suffix(b":latest"))
                .map(Text::from)
                .collect();
            names.extend(untagged);
            let on_hub = |name: &Text| {
                HUB.into_iter()
                    .flat_map(|hub| [format!("{hub}{name}"), format!("{hub}library/{name}")])
                    .collect::<Vec<_>>()
            };
            names.extend(
                names
                    .iter()
                    .filter(|it| !object.has_id(it))
                    .flat_map(on_hub)
                    .map(Text::from)
                    .collect::<Vec<_>>(),
            );
        }
        let id = Alias::short_id(&object.id()).filter(|_| object.has_id(&object.id()));
        names.into_iter().map(Alias::Exactly).chain(id).collect()
    }

    /// A container's count goes up when it crashes, before its next start.
    pub fn starts(&self, node: NodeId) -> Option<Starts> {
        let Object::Container(container @ Container { running: true, .. }) = self.objects[&node]
        else {
            return None;
        };
        Some(Starts {
            latest: container.started?,
            automatic: container
                .restarts
                .saturating_sub((container.state == "restarting").into()),
        })
    }

    pub fn is_named_by(&self, node: NodeId, pattern: &Pattern) -> bool {
        let object = self.objects[&node];
        object.kind() != BUILD_CACHE && matching::is_kept_by(pattern, object)
    }

    pub fn placeholders<'v>(&'v self, view: View<'v, 'a>, claim: &Claim) -> Box<dyn Values + 'v> {
        let object = self.objects[&claim.node];
        let scope = self.settings.rules.get(&claim.rule);
        let built_in = move |placeholder: &str| match placeholder {
            "id" => Some(object.id()),
            "name" => Some(object.name()),
            "image" => object.image_name().map(Text::from),
            "repo" => object.image_name().map(|image| split_tag(image).0.into()),
            "tag" if matches!(object, Object::Image(_, None)) => None,
            "tag" => object
                .image_name()
                .map(|image| split_tag(image).1.unwrap_or("latest").into()),
            _ => object
                .labels()?
                .get(placeholder.strip_prefix("label.")?)
                .map(|value| value.as_str().into()),
        };
        let labels = object
            .labels()
            .into_iter()
            .flat_map(Labels::keys)
            .map(|key| format!("label.{key}"))
            .collect();
        let capture = move || {
            scope
                .map(|scope| matching::captures(scope, object))
                .unwrap_or_default()
        };
        let values = Placeholders::boxed(view.rule(claim), capture, built_in, labels);
        let Object::Container(container) = object else {
            return values;
        };
        Box::new(OfContainer {
            values,
            container,
            view,
        })
    }

    pub fn age(&self, view: View<'_, 'a>, claim: &Claim) -> Asked<Time> {
        let since = self.settings.rules[&claim.rule].since;
        let last_use = || {
            let read = || LastUse::read(view.context.asker, view.context.now);
            self.last_use
                .get_or_init(read)
                .as_ref()
                .map_err(Missing::clone)
        };
        let (time, what) = match self.objects[&claim.node] {
            Object::Container(container) if since == Some(DockerSince::Stopped) => {
                let ended = container.finished.filter(|_| !container.running);
                (
                    ended
                        .max(container.started)
                        .or(container.created.believed()),
                    "creation",
                )
            }
            Object::Image(image, _) if since == Some(DockerSince::Used) => {
                return Ok(last_use()?.of_image(image));
            }
            Object::Image(image, _) if since == Some(DockerSince::Tagged) => {
                return Ok(last_use()?.arrival_of(image));
            }
            Object::Volume(volume) if since == Some(DockerSince::Used) => {
                return Ok(last_use()?.of_volume(volume));
            }
            Object::Volume(volume) if since == Some(DockerSince::Mounted) => {
                (last_use()?.mounted(volume).max(volume.created), "creation")
            }
            Object::Service(_) | Object::LastSeen => (None, "creation"),
            Object::Container(container) => (container.created.believed(), "creation"),
            Object::Network(Network { created, .. })
            | Object::Volume(Volume { created, .. })
            | Object::Image(Image { created, .. }, _) => (*created, "creation"),
            Object::Cache(record) => (record.used, "last use"),
        };
        Ok(time.ok_or_else(|| {
            Doubt::Unreadable.because(format_args!("it has no plausible {what} time"))
        })?)
    }

    /// An image's tags are one image. One that has only a digest must not push a tag out.
    pub fn counted(&self, node: NodeId) -> Counted {
        match self.objects[&node] {
            Object::Image(image, Some(_)) => Counted::Alike(image.id.as_str().into()),
            Object::Image(image, None) if !image.digests.is_empty() => Counted::Apart("by digest"),
            Object::Image(..)
            | Object::Container(_)
            | Object::Network(_)
            | Object::Volume(_)
            | Object::Cache(_)
            | Object::Service(_)
            | Object::LastSeen => Counted::Single,
        }
    }

    pub fn inspect(
        &self,
        view: View<'_, 'a>,
        node: NodeId,
        findings: &mut Findings,
    ) -> Result<(), Pending> {
        let object = self.objects[&node];
        findings.note(
            node,
            Hold::of_labels(object.labels().into_iter().flatten(), view.context.now),
        );
        match object {
            Object::Container(container) => {
                let host = view.ask(files::readings::ask::Host {}).answered()?;
                let own = |host: &Host| {
                    (host.container.as_ref() == Some(&container.id))
                        .then(|| Hold::new(Keeping::Protected, "lapse runs in it"))
                };
                findings.note(node, host.map(own));
            }
            Object::Cache(record) if record.in_use => {
                findings.hold(node, Hold::new(Keeping::InUse, "a build is using it"))
            }
            Object::Cache(_)
            | Object::Network(_)
            | Object::Volume(_)
            | Object::Image(..)
            | Object::Service(_)
            | Object::LastSeen => {}
        }
        self.sizer.warn(view, node, object, findings)
    }

    pub fn pool(&self, view: View<'_, 'a>, node: NodeId) -> Asked<Option<Pool>> {
        match self.objects.get(&node) {
            Some(Object::Container(container)) if view.graph.is_claimed(node) => {
                self.sizer.pool_of_container(view, container)
            }
            Some(object) => self.sizer.pool(view, object.kind()),
            // An engine that could not be read.
            None => self.sizer.pool(view, IMAGE),
        }
    }

    pub fn condition(
        &self,
        view: View<'_, 'a>,
        claim: &Claim,
        condition: &Condition,
    ) -> Asked<Said> {
        let values = view.kinds.placeholders(claim);
        match &self.settings.tests[condition.test] {
            Test::Container(name) => {
                let name = name.render_name(&*values)?;
                let containers = view.names.find(CONTAINER, &name)?;
                Ok(Said::No(
                    containers
                        .iter()
                        .map(|node| Proviso {
                            other: *node,
                            has_to: HasTo::Go,
                            evidence: format!("container {name} exists"),
                        })
                        .collect(),
                ))
            }
            Test::Exec { probe, user } => {
                let run = probe.command.render(&*values)?;
                let Some(Object::Container(container @ Container { running: true, .. })) =
                    self.objects.get(&claim.node)
                else {
                    return Ok(probes::said(probe, &run, false));
                };
                let user = user
                    .as_ref()
                    .map(|user| user.render_name(&*values))
                    .transpose()?;
                let exec = ask::Exec {
                    container: container.id.clone(),
                    user,
                    run: run.clone(),
                    tries: probe.tries.clone(),
                };
                view.probed(claim.node, probes::said(probe, &run, *view.ask(exec)?))
            }
        }
    }

    pub fn denial(
        &self,
        view: View<'_, 'a>,
        claim: &Claim,
        condition: &Condition,
    ) -> Result<String, Unknown> {
        let values = &*view.kinds.placeholders(claim);
        match &self.settings.tests[condition.test] {
            Test::Container(name) => Ok(format!("no container {} stays", name.render(values)?)),
            Test::Exec { .. } if view.graph[claim.node].life.is_none() => {
                Ok("it does not run".into())
            }
            Test::Exec { probe, .. } => probes::denied_by(probe, values),
        }
    }

    /// A cache record's id says nothing, so it is shown with the step that made it.
    pub fn notes(&self, node: NodeId) -> Notes {
        let Object::Cache(record) = self.objects[&node] else {
            return Notes::default();
        };
        let step = record
            .description
            .trim_start_matches("mount / from exec ")
            .trim_start_matches("/bin/sh -c ");
        if step.is_empty() {
            return Notes::default();
        }
        let ellipsis = if step.chars().count() > 34 { "…" } else { "" };
        Notes {
            place: Some(format!("{step:.34}{ellipsis}").into()),
            ..Notes::default()
        }
    }

    pub fn near_misses(&self, view: View<'_, 'a>, name: &Name) -> Vec<(RuleId, String)> {
        let mut misses = Vec::new();
        for (_, object) in self
            .objects
            .iter()
            .filter(|(node, _)| self.fit(view, **node, name).is_some())
        {
            for (rule, scope) in &self.settings.rules {
                let is_of_its_kind = view.context.policy.rule(*rule).kind.resource == object.kind();
                if let Some(key) = matching::failing_key(scope, *object)
                    .filter(|key| is_of_its_kind && *key != "names")
                {
                    misses.push((*rule, format!("`{key}` leaves it out")));
                }
            }
        }
        misses
    }

    /// Whether it is a volume that a running container has mounted.
    pub fn is_mounted(&self, node: NodeId) -> bool {
        matches!(self.objects[&node], Object::Volume(volume) if self.mounted.contains(&volume.name[..]))
    }
}
