//! What records own. A record and its things hold each other, so they go together or not at all.

use std::collections::BTreeMap;
use std::time::Duration;

use super::sites::Anchors;
use super::{Blind, Gathered};
use crate::model::*;
use crate::plan::conditions::find_process;
use crate::plan::facts::Facts;
use crate::plan::world::{Claim, Hold, Role, Thing, World};
use crate::policy::{Owned, Owns, Since, Template, Values, absolute, read_time};

/// File times lag the clock by a tick, and start times are rounded to one.
const CLOCK_SLACK: Duration = Duration::from_millis(50);

pub fn kind_of(what: &Owned) -> Kind {
    match what {
        Owned::Folder { .. } => Kind::Folder,
        Owned::File { .. } => Kind::File,
        Owned::Container => Kind::Container,
        Owned::Network => Kind::Network,
        Owned::Volume => Kind::Volume,
        Owned::Image => Kind::Image,
        Owned::Process => Kind::Process,
    }
}

pub struct Owning<'s> {
    anchors: &'s Anchors,
    /// The site of each `within`.
    sites: HashMap<Text, usize>,
    processes: HashMap<u32, usize>,
    /// Folders from which an owned folder is missing, perhaps because its removal was cut short.
    gaps: BTreeMap<Text, Claim>,
}

impl<'s> Owning<'s> {
    pub fn new(anchors: &'s Anchors) -> Self {
        Self { anchors, sites: HashMap::default(), processes: HashMap::default(), gaps: BTreeMap::new() }
    }

    pub fn resolve<'a>(&mut self, world: &mut World<'a>, gathered: &mut Gathered<'a>, record: usize, claim: Claim) {
        let (mut named, mut present, mut unseen) = (false, false, false);
        for owns in world.rule(&claim).owns() {
            let facts = Facts::new(world, record, claim);
            if owns.optional && owns.name.placeholders().any(|name| facts.value(name).is_none()) {
                continue;
            }
            named = true;
            match self.find(world, gathered, record, claim, owns) {
                Ok(found) => present |= found,
                Err(unknown) => {
                    unseen |= unknown.doubt == Doubt::Unreadable;
                    world.nodes[record].distrust(unknown);
                }
            }
        }
        if let Thing::Record(_, key) = &mut world.nodes[record].thing {
            key.all_missing = named && !present;
            key.owns_unseen |= unseen;
        }
    }

    /// Whether the thing exists.
    fn find<'a>(
        &mut self,
        world: &mut World<'a>,
        gathered: &mut Gathered<'a>,
        record: usize,
        claim: Claim,
        owns: &Owns,
    ) -> Reading<bool> {
        let name = owns.name.render_path(&Facts::new(world, record, claim))?;
        if let Thing::Record(Record { value, .. }, _) = world.nodes[record].thing
            && owns
                .name
                .placeholders()
                .filter_map(|name| field(value, name.strip_prefix("field.")?))
                .any(|part| !part.is_string() && !part.is_number())
        {
            return Err(Doubt::Invalid.because(format_args!("it owns `{name}`, which is not a name")));
        }
        let nodes = match &owns.what {
            Owned::Folder { within } | Owned::File { within } => {
                let found = self.path(world, gathered, (record, claim), &name, within, kind_of(&owns.what))?;
                gathered.paths.extend(found);
                gathered.owned.extend(found.map(|(entry, _)| (record, &entry.path)));
                return Ok(found.is_some());
            }
            Owned::Process => Vec::from_iter(self.process(world, record, claim, &name)?),
            what => world.named(kind_of(what), name)?.to_vec(),
        };
        for &node in &nodes {
            if !world.nodes[node].claims.iter().any(|other| other.rule == claim.rule) {
                world.nodes[node].claims.push(Claim::new(claim.rule, 0, Role::Owned));
            }
            join(world, record, node);
        }
        Ok(!nodes.is_empty())
    }

    fn path<'a>(
        &mut self,
        world: &mut World<'a>,
        gathered: &mut Gathered,
        (record, claim): (usize, Claim),
        name: &Text,
        within: &Template,
        kind: Kind,
    ) -> Reading<Option<(&'a Entry, Claim)>> {
        let invalid = |why: &str| Doubt::Invalid.because(format_args!("it owns `{name}`, which {why}"));
        let climbs = |path: &[u8]| parts(path).any(|part| part == b"..");
        let facts = Facts::new(world, record, claim);
        if climbs(name) || within.placeholders().any(|name| facts.value(name).is_some_and(|value| climbs(&value))) {
            return Err(invalid("leads out of its folder through `..`"));
        }
        let within = absolute(&world.policy.folder, &within.render_path(&facts)?);
        let path = absolute(&within, name);
        let real = world.asker.ask(ask::Real { path: within.clone() }).unwrap_or(&within);
        let real = below(&path, &within).map_or(path.clone(), |rest| real.join(rest));
        // A path that cannot be looked at is still the record's, whatever another rule makes of it.
        let mut blind = |unknown: &Unknown| {
            gathered
                .blind
                .extend((unknown.doubt == Doubt::Unreadable).then(|| Blind::Search(real.clone(), unknown.clone())))
        };
        let located =
            world.asker.ask(ask::Owned { within: within.clone(), path: path.clone() }).inspect_err(&mut blind)?;
        let site = match self.sites.get(&within) {
            Some(site) => *site,
            None => {
                world
                    .sites
                    .push(self.anchors.site(world, claim.rule, &within, &located.within, None).inspect_err(blind)?);
                *self.sites.entry(within.clone()).or_insert(world.sites.len() - 1)
            }
        };
        let Some(entry) = &located.entry else {
            if let Some(parent) = parent_of(&real).filter(|_| kind == Kind::Folder) {
                self.gaps.entry(parent.into()).or_insert(Claim::new(claim.rule, site, Role::Leftover));
            }
            return Ok(None);
        };
        match (kind, entry.stat.kind) {
            (Kind::Folder, FileKind::Folder) | (Kind::File, FileKind::File | FileKind::Link) => {
                Ok(Some((entry, Claim::new(claim.rule, site, Role::Owned))))
            }
            _ => Err(invalid(&format!("is not a {}", kind.word()))),
        }
    }

    /// The process with this pid, if it is the one that was recorded and not a successor.
    fn process(&mut self, world: &mut World, record: usize, claim: Claim, pid: &Text) -> Reading<Option<usize>> {
        let pid = parse_pid(pid)
            .filter(|pid| *pid > 1)
            .ok_or_else(|| Doubt::Invalid.because(format_args!("`{pid}` is not a pid that lapse may signal")))?;
        let Some(process) = find_process(world, pid)? else { return Ok(None) };
        let Thing::Record(entry, _) = world.nodes[record].thing else { return Ok(None) };
        // A time that cannot be read vouches for no process.
        let dated = match &world.rule(&claim).since {
            Since::Template { template, format } => {
                let text = template.render(&Facts::new(world, record, claim));
                text.and_then(|text| read_time(&text, format.as_deref(), world.zone, world.now)).ok()
            }
            _ => None,
        };
        let started_by = |time: Time, slack| process.started <= time.plus(slack);
        // A time in whole seconds may have been cut down to them.
        let rounding = |time: Time| Duration::from_secs(u64::from(time.0 % 1_000_000_000 == 0)) + CLOCK_SLACK;
        match (entry.written, dated) {
            (Some(written), _) if started_by(written, CLOCK_SLACK) => {}
            (Some(written), _) if !started_by(written, rounding(written)) => return Ok(None),
            (None, Some(dated)) if started_by(dated, rounding(dated)) => {}
            _ => {
                return Err(Doubt::Invalid
                    .because(format_args!("cannot tell whether process {pid} is the recorded one or a later one")));
            }
        }
        let node =
            *self.processes.entry(pid).or_insert_with(|| world.add(pid.to_string().into(), Thing::Process(process)));
        if process.ours {
            world.nodes[node].keep(Hold::new(Keeping::Protected, "lapse runs under it"));
        }
        Ok(Some(node))
    }

    pub fn find_leftovers<'a>(self, world: &mut World<'a>, gathered: &mut Gathered<'a>) {
        for (folder, claim) in self.gaps {
            let glob = Glob { folder: folder.clone(), rest: format!("{LEFTOVER_PREFIX}*").into() };
            match world.asker.ask(ask::Scan { search: ask::Search::of(glob, FileKind::Folder).into() }) {
                Ok(matches) => gathered.paths.extend(matches.leftovers.iter().map(|entry| (entry, claim))),
                Err(unknown) => gathered.source(world, folder, claim.rule, &unknown, &Vec::new()),
            }
        }
    }
}

pub fn join(world: &mut World, record: usize, thing: usize) {
    world.link(record, thing, Link::Owns);
    world.link(thing, record, Link::OwnedBy);
}

/// Puts a record's processes and containers, which may still write, before its paths.
pub fn stop_before_deleting(world: &mut World, record: usize) {
    let owned: Vec<_> = world.owned_by(record).collect();
    for &writer in &owned {
        for &path in &owned {
            if matches!(world.nodes[writer].kind(), Kind::Process | Kind::Container)
                && world.nodes[path].entry().is_some()
            {
                world.link(writer, path, Link::Precedes);
            }
        }
    }
}
