//! What an engine's objects take, and on which filesystem.
//!
//! The engine counts no files, so for `min_free_inodes` an object's inodes are estimated from its size and the
//! filesystem's average bytes per inode.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use super::cached_layers::{self, CachedLayers};
use super::object::Object;
use crate::model::{
    Answered, Asked, HashMap, HashSet, Kind, NodeId, Pending, Pool, Reading, Unknown, WarningCode,
    all_answered,
};
use crate::plan::{Effort, Extent, Findings, Measure, Share, ShownSizes, Size};
use crate::policy::Rule;
use crate::providers::docker::keys::{BUILD_CACHE, CONTAINER, IMAGE, VOLUME, is_about_docker};
use crate::providers::docker::readings::{Container, Folder, Layer, Volume, ask};
use crate::providers::draft::{Context, View};

pub struct Sizer<'a> {
    /// How many tags and untagged images have each layer.
    layer_users: HashMap<&'a str, u32>,
    /// Whether a ceiling on free space has to do with the engine, so that what it frees counts.
    frees_space: bool,
    /// Why the run goes on without the engine. Its objects then stand in no ceiling's way.
    absence: Option<Unknown>,
    /// Asking for the build cache can make an old engine walk every volume, so that is done only
    /// where a size matters.
    looks_at_cache: bool,
    cache: OnceCell<Result<Cache<'a>, Pending>>,
}

#[derive(Default)]
struct Cache<'a> {
    layers: CachedLayers<'a>,
    chains: HashSet<&'a str>,
    /// On that store a record that is flagged as shared, and yet holds no image's layer, frees its
    /// size. And a built layer is unpacked twice, once for its record and once for the image.
    is_containerd: bool,
}

impl<'a> Sizer<'a> {
    pub fn new(
        context: Context,
        objects: &BTreeMap<NodeId, Object<'a>>,
        absence: Option<Unknown>,
    ) -> Self {
        let Context {
            policy, selection, ..
        } = context;
        let mut layer_users: HashMap<&str, u32> = HashMap::default();
        for object in objects.values() {
            if let Object::Image(image, _) = object {
                for layer in &image.layers {
                    *layer_users.entry(&layer.chain).or_default() += 1;
                }
            }
        }
        let frees_space = policy
            .rules
            .iter()
            .any(|rule| selection.frees_space(rule) && is_about_docker(rule));
        let shows_all = selection.is_survey() || selection.shows_sizes == ShownSizes::All;
        let has_cache = objects
            .values()
            .any(|object| matches!(object, Object::Cache(_)));
        let has_images = !layer_users.is_empty();
        let looks_at_cache = selection.focus().is_none()
            && (has_cache || (has_images && (frees_space || shows_all)));
        Self {
            layer_users,
            frees_space,
            absence,
            looks_at_cache,
            cache: OnceCell::new(),
        }
    }

    /// If the cache cannot be read, the sizes are as the engine gives them.
    fn cache(&self, view: View<'_, 'a>) -> Result<&Cache<'a>, Pending> {
        let read = || -> Asked<Cache<'a>> {
            let records = view.ask(ask::BuildCache {})?;
            if records.is_empty() {
                return Ok(Cache::default());
            }
            let images = view.ask(ask::Images {});
            let is_containerd = view.ask(ask::EngineSpace {})?.is_containerd;
            let layers = cached_layers::pair(records, images?, is_containerd);
            let chains = layers.values().map(|layer| &layer.chain[..]).collect();
            Ok(Cache {
                layers,
                chains,
                is_containerd,
            })
        };
        let cache = self.cache.get_or_init(|| match self.looks_at_cache {
            true => Ok(match read().answered()? {
                Reading::Known(cache) => cache,
                // An image then counts as freeing its layers, so a ceiling takes fewer.
                Reading::Unknown(_) => Cache::default(),
            }),
            false => Ok(Cache::default()),
        });
        cache.as_ref().map_err(|pending| *pending)
    }

    #[expect(
        clippy::disallowed_methods,
        reason = "only root can measure a log, and a plan notes the lack"
    )]
    pub fn size(
        &self,
        view: View<'_, 'a>,
        object: Object<'a>,
        measure: Measure,
        effort: Effort,
    ) -> Result<Size, Pending> {
        if measure == Measure::Inodes {
            return self.inodes(view, object, effort);
        }
        let cache = self.cache(view)?;
        let share = |layer: &Layer| {
            let is_cached = measure == Measure::Freed && cache.chains.contains(&layer.chain[..]);
            // Images that are not in the graph stay, so there is always at least one.
            let images = self.layer_users.get(&layer.chain[..]).copied().unwrap_or(1);
            Share {
                extent: Extent::Named(layer.chain.as_str().into()),
                amount: layer.bytes,
                users_here: 1,
                users: images + u32::from(is_cached),
            }
        };
        let bytes = match object {
            Object::Network(_) | Object::Service(_) | Object::LastSeen => {
                return Ok(Size::NotApplicable);
            }
            Object::Image(image, _) => {
                return Ok(Size::new(0, image.layers.iter().map(share).collect()));
            }
            Object::Cache(record) => match cache.layers.get(&record.id[..]) {
                Some(layer) if measure == Measure::Freed => {
                    let has_own_copy = cache.is_containerd && record.size() > layer.unpacked;
                    let own = if has_own_copy { layer.unpacked } else { 0 };
                    return Ok(Size::new(own, vec![share(layer)]));
                }
                None if cache.is_containerd => Ok(record.size()),
                Some(_) | None => Ok(record.bytes),
            },
            Object::Container(container) if effort == Effort::Full => {
                let [layer, log] = layer_and_log(view, container)?;
                layer.map(|layer| layer + log.unwrap_or(0))
            }
            Object::Volume(Volume { name, folder, .. }) if effort > Effort::None => {
                let question = |insist| ask::VolumeSize {
                    name: name.clone(),
                    folder: folder.clone(),
                    insist,
                };
                view.context
                    .asker
                    .ask_or(question(true), question(effort == Effort::Full))
                    .copied()
                    .answered()?
                    .need()
            }
            Object::Container(_) | Object::Volume(_) => return Ok(Size::NotMeasured),
        };
        Ok(Reading::from(bytes.map(Size::Exclusive)).into())
    }

    /// The engine counts no files. So an object is taken to have as many for its bytes as its whole
    /// filesystem has, and the apply measures what really comes free.
    fn inodes(
        &self,
        view: View<'_, 'a>,
        object: Object<'a>,
        effort: Effort,
    ) -> Result<Size, Pending> {
        let size = self.size(view, object, Measure::Freed, effort)?;
        let Reading::Known(Some(Pool { space, .. })) = self.pool(view, object.kind()).answered()?
        else {
            return Ok(size);
        };
        let used_inodes = space.inodes.saturating_sub(space.free_inodes);
        let bytes_each = space.total.saturating_sub(space.free) / used_inodes.max(1);
        Ok(size.converted(|bytes| bytes.div_ceil(bytes_each.max(1))))
    }

    /// Where the objects of a kind are. For a container, that is where its writable layer is.
    pub fn pool(&self, view: View<'_, 'a>, kind: Kind) -> Asked<Option<Pool>> {
        if !self.frees_space
            || self.absence.is_some()
            || ![CONTAINER, VOLUME, IMAGE, BUILD_CACHE].contains(&kind)
        {
            return Ok(None);
        }
        let storage = view.ask(ask::EngineSpace {})?;
        let (folder, label) = match kind == VOLUME {
            false if storage.is_containerd => (&storage.layers, "containerd's data folder"),
            false => (&storage.layers, "the engine's data folder"),
            true => (&storage.rest, "the engine's data folder"),
        };
        let Folder { path, space } = folder.clone().need()?;
        Ok(Some(space.pool(label.into(), path)))
    }

    /// A container whose layer and log are on two filesystems counts for the one that has more of it.
    pub fn pool_of_container(
        &self,
        view: View<'_, 'a>,
        container: &Container,
    ) -> Asked<Option<Pool>> {
        let [of_layer, of_log] = [CONTAINER, VOLUME].map(|kind| self.pool(view, kind));
        if let (Ok(Some(first)), Ok(Some(second))) = (&of_layer, &of_log)
            && first.space.device != second.space.device
            && let [Ok(layer), Ok(log)] = layer_and_log(view, container)?
            && log > layer
        {
            return of_log;
        }
        of_layer
    }

    pub fn pools(&self, view: View<'_, 'a>, rule: &Rule) -> Result<Vec<Reading<Pool>>, Pending> {
        let mut kinds: Vec<Kind> = rule
            .kinds()
            .filter(|kind| [CONTAINER, VOLUME, IMAGE, BUILD_CACHE].contains(kind))
            .collect();
        if let Some(cause) = self.absence.as_ref().filter(|_| !kinds.is_empty()) {
            return Ok(vec![Reading::Unknown(cause.clone())]);
        }
        // Their logs lie beside the volumes.
        kinds.extend(kinds.contains(&CONTAINER).then_some(VOLUME));
        let pools: Vec<_> = all_answered(
            kinds
                .into_iter()
                .map(|kind| self.pool(view, kind).answered()),
        )?;
        Ok(pools
            .into_iter()
            .filter_map(|pool| pool.need().transpose())
            .map(Reading::from)
            .collect())
    }

    /// Warns where a ceiling's figures for an object are not what its user would expect.
    pub fn warn(
        &self,
        view: View<'_, 'a>,
        node: NodeId,
        object: Object<'a>,
        findings: &mut Findings,
    ) -> Result<(), Pending> {
        let Context {
            policy, selection, ..
        } = view.context;
        let mut rules = view
            .graph
            .claims_on(node)
            .map(|(_, claim)| view.rule(claim));
        let Some(rule) =
            rules.find(|rule| selection.weighs_sizes(rule) && selection.focus().is_none())
        else {
            return Ok(());
        };
        if let Object::Container(container) = object
            && layer_and_log(view, container)?[1].is_err()
        {
            let complaint = WarningCode::UnknownSize
                .says("its sizes leave out the containers' logs, which lapse cannot read");
            findings.warn(
                complaint
                    .of_rule(&rule.address)
                    .help("run it as root on the engine's machine"),
            );
        }
        let cleans_cache = policy.rules.iter().any(|rule| {
            rule.kind.resource == BUILD_CACHE && !rule.is_off() && selection.has_rule(rule)
        });
        if let Object::Image(image, _) = object
            && selection.frees_space(rule)
            && !cleans_cache
            && let Some(top) = image.layers.last()
            && self.cache(view)?.chains.contains(&top.chain[..])
        {
            let complaint = WarningCode::HeldByCache.says("deleting images that were built here frees little, since the build cache keeps their layers");
            findings.warn(complaint.of_rule(&rule.address).help(
                "add and select a `build_cache` rule with the same `min_free` or `max_size`",
            ));
        }
        Ok(())
    }
}

fn layer_and_log(view: View, container: &Container) -> Result<[Result<u64, Unknown>; 2], Pending> {
    let layer = view
        .ask(ask::ContainerSize {
            id: container.id.clone(),
        })
        .answered();
    let log = view
        .ask(ask::ContainerLog {
            id: container.id.clone(),
        })
        .answered();
    Ok([layer?.need().copied(), log?.need().copied()])
}
