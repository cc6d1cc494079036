//! Adds an engine's objects to the graph, with what they need: each other, and the paths that
//! containers mount.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::last_binds;
use super::matching::{selects, spellings};
use super::object::Object;
use crate::model::sources::{self, Reach, Source};
use crate::model::{
    Answered, Asked, Doubt, Firmness, Keeping, Kind, Link, Missing, Need, NodeId, Pending, Reading,
    RuleId, Text, Unknown, WarningCode, all_answered,
};
use crate::plan::{Claim, Graph, Hold, Item, Life, Role};
use crate::policy::{Captures, Rule};
use crate::providers::docker::keys::{
    BUILD_CACHE, CONTAINER, DOCKER, DockerScope, IMAGE, NETWORK, Settings, VOLUME,
};
use crate::providers::docker::readings::{
    Container, Image, Service, ask, listed_digest, listed_name,
};
use crate::providers::draft::{Context, Draft};
use crate::providers::files;
use crate::providers::inventory::Asker;
use crate::providers::names::{Names, Respell};

const USES: Link = Link::Needs(&Need::new("uses", "used by", Firmness::Required));
const BUILT_ON: Link = Link::Needs(&Need::new("built on", "the parent of", Firmness::Required));

static NO_SERVICES: Vec<Service> = Vec::new();

const ENGINE: &str = "the Docker engine";

/// A container may mount any path.
pub fn sources() -> Vec<Source> {
    vec![Source::new(
        ENGINE,
        [Reach::all(&[files::FOLDER, files::FILE])],
    )]
}

/// The engine's objects, and the address that it was asked at.
#[derive(Default)]
pub struct Gathered<'a> {
    pub endpoint: Option<Arc<String>>,
    pub objects: BTreeMap<NodeId, Object<'a>>,
    /// Why the engine was not read, if paths go ahead all the same.
    pub absence: Option<Unknown>,
}

pub fn gather<'a>(settings: &Settings, draft: &mut Draft<'a>) -> Result<Gathered<'a>, Pending> {
    let Context {
        policy,
        asker,
        selection,
        ..
    } = draft.context;
    let mut gathered = Gathered::default();
    // A policy of paths alone still has to know what containers have mounted. A check deletes nothing, and need not.
    let is_mentioned = settings.is_mentioned(policy);
    if !is_mentioned && selection.checked().is_some() {
        draft.sources.list(ENGINE, sources::Listing::Complete);
        return Ok(gathered);
    } else if !is_mentioned && !files::is_mentioned(policy) {
        return Ok(gathered);
    }
    if selection.is_survey() {
        asker.prefetch(ask::LastBinds {});
    }
    let is_left_out = selection.without.contains(&DOCKER);
    let endpoint = asker.ask(ask::Endpoint {}).answered()?;
    if !is_mentioned
        && let Reading::Known(endpoint) = &endpoint
        && (endpoint.absent || !endpoint.local)
    {
        // An engine that has stopped may have taken its socket along, and a context that is remote
        // now does not remove the local containers.
        gathered.go_on_without(draft, None, false)?;
        return Ok(gathered);
    }
    if let Reading::Known(endpoint) = &endpoint {
        gathered.endpoint = Some(Arc::new(endpoint.address.clone()));
    }
    if let Some(engine) = gathered
        .endpoint
        .as_deref()
        .filter(|_| is_mentioned && selection.is_survey())
    {
        asker.prefetch(ask::EngineSpace {});
        asker.prefetch(ask::Events {});
        asker.prefetch(ask::Memory {
            engine: engine.clone(),
        });
    }

    let may_be_local = !matches!(&endpoint, Reading::Known(endpoint) if !endpoint.local);
    let endpoint = if is_left_out {
        Err(Doubt::Unreadable.because("--without-docker leaves the engine out"))
    } else {
        endpoint.need()
    };

    // Every kind needs the containers and the services, since they are what holds the rest.
    let services = endpoint.is_ok().then(|| asker.ask(ask::Services {}));
    let containers = match &endpoint {
        Ok(_) => asker
            .ask_or(
                ask::Containers { inspected: true },
                ask::Containers {
                    inspected: is_mentioned,
                },
            )
            .answered()?
            .need(),
        Err(cause) => Err(cause.clone()),
    };
    let services = services.unwrap_or(Ok(&NO_SERVICES)).answered()?.need();
    let containers = containers.and_then(|containers| services.clone().map(|_| containers));
    let is_optional = settings
        .engine
        .as_ref()
        .is_some_and(|engine| engine.is_optional);
    match &containers {
        Err(cause) if is_left_out || is_optional || !is_mentioned => {
            gathered.go_on_without(draft, Some(cause).filter(|_| may_be_local), is_optional)?;
            gathered.absence = Some(cause.clone());
            if !is_mentioned {
                return Ok(gathered);
            }
        }
        Err(cause) if may_be_local => draft.sources.fail(ENGINE, &may_be_mounted(cause)),
        // A remote engine's containers mount nothing of this host's.
        Ok(_) | Err(_) => draft.sources.list(ENGINE, sources::Listing::Complete),
    }
    let is_wanted = |kind: Kind| {
        kind == CONTAINER
            || policy
                .rules
                .iter()
                .flat_map(Rule::kinds)
                .any(|named| named == kind)
    };
    let list = |listing: &'static Listing| {
        let objects = containers
            .clone()
            .map_err(Missing::from)
            .and_then(|containers| (listing.list)(asker, containers));
        Ok((listing, objects.answered()?.need()))
    };
    let listed: Vec<_> = all_answered(
        LISTINGS
            .iter()
            .filter(|listing| is_wanted(listing.kind))
            .map(list),
    )?;
    for (listing, objects) in listed {
        draft.names.declare(
            listing.kind,
            objects
                .as_ref()
                .map(|_| listing.respell)
                .map_err(Unknown::clone),
        );
        match objects {
            Ok(objects) => gathered.objects.extend(
                objects
                    .into_iter()
                    .map(|object| (add(settings, draft, object), object)),
            ),
            Err(cause) => {
                let name = gathered
                    .endpoint
                    .as_deref()
                    .map_or("docker", String::as_str);
                for (rule, _) in policy
                    .each_rule()
                    .filter(|(_, rule)| rule.kind.resource == listing.kind)
                {
                    draft.add_source(name.into(), rule, &cause, Captures::new());
                }
            }
        }
    }
    for object in services.into_iter().flatten().map(Object::Service) {
        gathered
            .objects
            .insert(add(settings, draft, object), object);
    }
    for (node, object) in &gathered.objects {
        link(draft, *node, *object);
    }
    Ok(gathered)
}

fn may_be_mounted(cause: &Unknown) -> Unknown {
    cause.doubt.because(format_args!(
        "a container may mount it: {cause}; --without-docker goes ahead without the engine"
    ))
}

impl Gathered<'_> {
    /// Lets the binds that were last seen hold paths, in the engine's stead. `cause` is why a local
    /// engine is not asked, if there is such an engine.
    fn go_on_without(
        &mut self,
        draft: &mut Draft,
        cause: Option<&Unknown>,
        is_optional: bool,
    ) -> Result<(), Pending> {
        let Context {
            policy,
            selection,
            asker,
            ..
        } = draft.context;
        let is_asked_for = selection.without.contains(&DOCKER);
        let is_accepted =
            is_asked_for || is_optional || policy.guard.allow.contains(&WarningCode::HiddenMounts);
        let help = match (last_binds::add(draft)?, cause) {
            (Reading::Known(Some(holders)), _) => {
                self.objects
                    .extend(holders.into_iter().map(|holder| (holder, Object::LastSeen)));
                // Whoever passes the flag knows.
                (!is_asked_for).then_some("start the engine, or let lapse reach it; until then, lapse keeps what running containers mount, and what stopped ones mounted at the last apply")
            }
            (Reading::Known(None), Some(cause)) if !is_accepted => {
                let cause = format_args!(
                    "{}, and so does {}",
                    may_be_mounted(cause),
                    policy.guard.allowing(WarningCode::HiddenMounts)
                );
                draft
                    .sources
                    .fail(ENGINE, &Doubt::Unreadable.because(cause));
                return Ok(());
            }
            (Reading::Known(None), _) => Some(
                "no apply of this policy has seen the engine, so lapse keeps only what running containers mount; start it, or let lapse reach it, if a stopped container may need one",
            ),
            // With no engine and no bind ever noted, a damaged state has lost nothing.
            (Reading::Unknown(_), None)
                if asker.ask(ask::HadBinds {}).answered()? == Reading::Known(&false) =>
            {
                None
            }
            (Reading::Unknown(unread), _) => {
                draft.sources.fail(
                    ENGINE,
                    &unread
                        .doubt
                        .because(format_args!("a container may mount it: {unread}")),
                );
                return Ok(());
            }
        };
        if let Some((cause, help)) = cause.zip(help) {
            let complaint = WarningCode::HiddenMounts.says(format_args!(
                "lapse cannot see which paths containers have mounted: {cause}"
            ));
            draft.warn(complaint.help(help));
        }
        draft.sources.list(ENGINE, sources::Listing::Complete);
        Ok(())
    }
}

/// How the objects of one kind are listed and named.
struct Listing {
    kind: Kind,
    list: for<'a> fn(&Asker<'a>, &'a Vec<Container>) -> Asked<Vec<Object<'a>>>,
    respell: Respell,
}

static LISTINGS: [Listing; 5] = [
    Listing {
        kind: CONTAINER,
        list: |_, containers| Ok(containers.iter().map(Object::Container).collect()),
        // `docker inspect` gives a container's name with a leading slash.
        respell: |name| name.strip_prefix(b"/").map(Text::from),
    },
    Listing {
        kind: NETWORK,
        list: |asker, _| {
            Ok(asker
                .ask(ask::Networks {})?
                .iter()
                .map(Object::Network)
                .collect())
        },
        respell: |_| None,
    },
    Listing {
        kind: VOLUME,
        list: |asker, _| {
            Ok(asker
                .ask(ask::Volumes {})?
                .iter()
                .map(Object::Volume)
                .collect())
        },
        respell: |_| None,
    },
    Listing {
        kind: IMAGE,
        list: |asker, _| {
            Ok(asker
                .ask(ask::Images {})?
                .iter()
                .flat_map(each_tag)
                .collect())
        },
        respell: |name| {
            let name = name.to_string();
            Some(
                listed_digest(&name)
                    .unwrap_or_else(|| listed_name(&name))
                    .into(),
            )
        },
    },
    Listing {
        kind: BUILD_CACHE,
        list: |asker, _| {
            Ok(asker
                .ask(ask::BuildCache {})?
                .iter()
                .map(Object::Cache)
                .collect())
        },
        respell: |_| None,
    },
];

fn each_tag(image: &Image) -> Vec<Object<'_>> {
    if image.tags.is_empty() {
        return vec![Object::Image(image, None)];
    }
    image
        .tags
        .iter()
        .map(|tag| Object::Image(image, Some(tag)))
        .collect()
}

fn add(settings: &Settings, draft: &mut Draft, object: Object) -> NodeId {
    let policy = draft.context.policy;
    let kind = object.kind();
    let node = draft.graph.next_node();
    let mut life = None;
    if let Object::Container(Container {
        running: true,
        state,
        ..
    }) = object
    {
        life = Some(Box::new(Life {
            evidence: state.clone(),
            is_stopped_first: true,
            reported: None,
        }));
    }
    let cannot_tell = |scope: &DockerScope| {
        let mut patterns = scope.labels.iter().chain(&scope.exclude_labels);
        object
            .labels()
            .is_some_and(|labels| patterns.any(|it| it.cannot_tell(labels)))
    };
    let matches = |(rule, scope): &(&RuleId, &DockerScope)| {
        policy.rule(**rule).kind.resource == kind
            && !object.is_built_in()
            && (selects(scope, object) || cannot_tell(scope))
    };
    let reservation = object.reservation();
    let role = if reservation.is_some() {
        Role::Reserved
    } else {
        Role::Match
    };
    let claims = settings
        .rules
        .iter()
        .filter(matches)
        .map(|(rule, _)| Claim::new(node, *rule, role));
    draft.graph.add(
        Item {
            kind,
            name: object.name(),
            parent: None,
            life,
        },
        claims,
    );
    if draft
        .graph
        .claims_on(node)
        .any(|(_, claim)| cannot_tell(&settings.rules[&claim.rule]))
    {
        draft.graph.findings.mark_unknown(
            node,
            Doubt::Uncovered.because("the snapshot was taken without the value of a label"),
        );
    }
    if let Some(why) = reservation {
        draft
            .graph
            .findings
            .hold(node, Hold::new(Keeping::Protected, why));
    }
    for name in spellings(object) {
        draft.names.add(kind, name, node);
    }
    node
}

/// Holds the image that a reference, as it was typed, leads to now.
fn hold_image(graph: &mut Graph, names: &Names, holder: NodeId, reference: &str) {
    let found = |name: String| names.exactly(IMAGE, name).to_vec();
    let by_tag = found(listed_name(reference));
    let by_id = found(listed_digest(reference).unwrap_or_else(|| reference.to_owned()));
    // With a digest, the tag counts only while it still names that image.
    let choices = match by_tag
        .iter()
        .find(|tag| by_id.is_empty() || by_id.contains(tag))
    {
        Some(tag) => vec![*tag],
        None => by_id,
    };
    for tag in &choices {
        graph.findings.link(holder, *tag, Link::Precedes);
    }
    graph.hold_any(holder, choices, USES);
}

fn link<'a>(draft: &mut Draft<'a>, node: NodeId, object: Object<'a>) {
    let Draft {
        graph,
        names,
        paths,
        ..
    } = draft;
    let mut needs = |kind: Kind, needed: &[String], link: Link| {
        for other in needed
            .iter()
            .flat_map(|name| names.exactly(kind, name.as_str()))
        {
            graph.findings.link(node, *other, link);
        }
    };
    match object {
        Object::Container(container) => {
            needs(NETWORK, &container.networks, USES);
            needs(VOLUME, &container.volumes, USES);
            needs(CONTAINER, &container.shares, USES);
            needs(
                IMAGE,
                std::slice::from_ref(&container.image_id),
                Link::Precedes,
            );
            // It holds the tag that it was created from. If that tag has moved on, any one tag of
            // its image will do.
            let tags = names.exactly(IMAGE, container.image_id.as_str());
            match names
                .exactly(IMAGE, listed_name(&container.image))
                .iter()
                .find(|tag| tags.contains(tag))
            {
                Some(own) => graph.findings.link(node, *own, USES),
                None => graph.hold_any(node, tags.to_vec(), USES),
            }
            for image in &container.mounted_images {
                hold_image(graph, names, node, image);
            }
            paths.stops_container.insert(&container.id, node);
            for source in &container.binds {
                paths.mounts.entry(source.clone()).or_default().push(node);
            }
        }
        Object::Service(service) => {
            needs(NETWORK, &service.networks, USES);
            needs(VOLUME, &service.volumes, USES);
            for image in &service.images {
                hold_image(graph, names, node, image);
            }
            for source in &service.binds {
                paths.mounts.entry(source.clone()).or_default().push(node);
            }
        }
        Object::Image(image, _) => {
            needs(IMAGE, &image.parents, BUILT_ON);
            // The last tag takes the image along, so the tags of one image go one at a time.
            if let Some(previous) = names
                .exactly(IMAGE, image.id.as_str())
                .iter()
                .rfind(|tag| **tag < node)
            {
                graph.findings.link(*previous, node, Link::Precedes);
            }
        }
        Object::Cache(record) => needs(BUILD_CACHE, &record.parents, BUILT_ON),
        Object::Network(_) | Object::Volume(_) | Object::LastSeen => {}
    }
}
