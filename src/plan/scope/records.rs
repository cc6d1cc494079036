//! The entries of each rule's stores.

use std::sync::Arc;

use super::owned::Owning;
use super::paths::note_gaps;
use super::sites::Anchors;
use super::{Blind, Gathered, owned};
use crate::model::*;
use crate::plan::Questions;
use crate::plan::facts::RecordFacts;
use crate::plan::world::{Claim, Hold, RecordKey, Role, StoreSite, Thing, World};
use crate::policy::{Captures, Owned, Rule, StoreKind, absolute};

/// A store that has been read.
struct Opened<'a> {
    rule: RuleId,
    site: usize,
    /// Tells it from other stores, whichever rule reads it.
    key: Text,
    records: &'a [Record],
}

pub fn gather<'a>(world: &mut World<'a>, gathered: &mut Gathered<'a>, anchors: &Anchors) -> Result<(), Questions> {
    let mut opened = Vec::new();
    for (id, rule) in world.policy.each_rule() {
        for site in stores(world, gathered, id, rule) {
            opened.extend(open(world, gathered, id, site));
        }
    }
    world.asker.settled()?;

    let mut placed: HashMap<(Text, &[Step]), usize> = HashMap::default();
    let mut identities = HashSet::default();
    let mut owning = Owning::new(anchors);
    for Opened { rule, site, key, records } in &opened {
        for record in *records {
            let node = *placed
                .entry((key.clone(), &record.steps))
                .or_insert_with(|| add(world, *rule, *site, key, record, &mut identities));
            let claim = Claim::new(*rule, *site, Role::Match);
            world.nodes[node].claims.push(claim);
            owning.resolve(world, gathered, node, claim);
        }
    }
    owning.find_leftovers(world, gathered);
    // One rule's entries may lie inside another's.
    if opened.len() > 1 {
        let outer = |key: &Text, steps: &[Step]| {
            (1..steps.len()).rev().find_map(|depth| placed.get(&(key.clone(), &steps[..depth])).copied())
        };
        let mut nested: Vec<_> =
            placed.iter().filter_map(|((key, steps), node)| Some((*node, outer(key, steps)?))).collect();
        nested.sort();
        nested.into_iter().for_each(|(inner, outer)| world.link(inner, outer, Link::Inside));
    }
    Ok(())
}

fn stores<'a>(world: &mut World<'a>, gathered: &mut Gathered<'a>, id: RuleId, rule: &'a Rule) -> Vec<StoreSite> {
    let site = |address, values| StoreSite { address: Arc::new(address), values };
    let none = Captures::new();
    let (files, layout, lock, prune) = match rule.records().map(|scope| &scope.store) {
        None => return Vec::new(),
        Some(StoreKind::Ledger) => return vec![site(StoreAddress::Ledger { rule: rule.name().into() }, none)],
        Some(StoreKind::Commands { list, .. }) => {
            let run = list
                .render(&none)
                .inspect_err(|unknown| unreadable(world, gathered, id, rule.address.as_str().into(), unknown, &none));
            return run.into_iter().map(|run| site(StoreAddress::Commands(run), Captures::new())).collect();
        }
        Some(StoreKind::Json { files, layout, lock, prune, .. }) => (files, layout, lock, *prune),
    };
    let (mut sites, mut seen) = (Vec::new(), HashSet::default());
    for pattern in files {
        let search = ask::Search::of(pattern.glob.clone(), FileKind::File).into();
        let matches = match world.asker.ask(ask::Scan { search }) {
            Ok(matches) => matches,
            Err(unknown) => {
                unreadable(world, gathered, id, pattern.glob.to_string().into(), &unknown, &none);
                continue;
            }
        };
        note_gaps(world, gathered, id, pattern, matches);
        if matches.folder.is_none() {
            // As when a share is not mounted: its stores may own what another rule finds due.
            let unknown = Doubt::Unreadable.because(format_args!("the folder {} does not exist", pattern.glob.folder));
            may_own(world, gathered, id, &unknown, &none);
        }
        for Entry { path, .. } in matches.entries.iter().filter(|entry| seen.insert(&entry.path)) {
            let rest = matches.folder.as_ref().and_then(|folder| below(path, folder));
            let mut values = rest.map_or_else(Captures::new, |rest| pattern.matcher.captures(rest));
            values.extend([("file".into(), path.clone()), ("dir".into(), parent_of(path).unwrap_or(b"/").into())]);
            let lock =
                lock.as_ref().map(|lock| Ok(absolute(&world.policy.folder, &lock.render_name(&values)?))).transpose();
            match lock {
                Ok(lock) => sites
                    .push(site(StoreAddress::Json { file: path.clone(), lock, layout: layout.clone(), prune }, values)),
                Err(unknown) => unreadable(world, gathered, id, path.clone(), &unknown, &values),
            }
        }
    }
    sites
}

fn open<'a>(world: &mut World<'a>, gathered: &mut Gathered<'a>, rule: RuleId, site: StoreSite) -> Option<Opened<'a>> {
    let address = world.policy.rule(rule).address.as_str();
    let (name, key, reading): (Text, Text, _) = match &*site.address {
        StoreAddress::Ledger { rule } => {
            (address.into(), address.into(), world.asker.ask(ask::Ledger { rule: rule.clone() }))
        }
        StoreAddress::Commands(run) => {
            (address.into(), format!("{:?}", run.argv).into(), world.asker.ask(ask::CommandStore { run: run.clone() }))
        }
        StoreAddress::Json { file, lock, layout, .. } => (
            file.clone(),
            file.clone(),
            world.asker.ask(ask::JsonStore { file: file.clone(), layout: layout.clone(), lock: lock.clone() }),
        ),
    };
    match reading {
        Ok(Store::Entries(records)) => {
            world.stores.push(site);
            return Some(Opened { rule, site: world.stores.len() - 1, key, records });
        }
        Ok(Store::Foreign(why)) => {
            world.warnings.insert(format!("{address}: skipped {name}: {why}"));
            gathered.foreign.push(name);
        }
        Err(unknown) => unreadable(world, gathered, rule, name, &unknown, &site.values),
    }
    None
}

/// Notes a store that could not be read, and so may own anything that its rule allows.
fn unreadable(
    world: &mut World,
    gathered: &mut Gathered,
    rule: RuleId,
    name: Text,
    unknown: &Unknown,
    values: &Captures,
) {
    gathered.source(world, name.clone(), rule, unknown, values);
    if name.starts_with(b"/") {
        gathered.blind.push(Blind::Search(name, unknown.clone()));
    }
    may_own(world, gathered, rule, unknown, values);
}

fn may_own(world: &World, gathered: &mut Gathered, rule: RuleId, unknown: &Unknown, values: &Captures) {
    for owns in world.policy.rule(rule).owns() {
        let folder = match &owns.what {
            Owned::Folder { within } | Owned::File { within } => {
                let written = within
                    .render(values)
                    .unwrap_or_else(|_| within.lead().rsplit_once('/').map_or("/", |(folder, _)| folder).into());
                let written = absolute(&world.policy.folder, &written);
                Some(world.asker.ask(ask::Real { path: written.clone() }).map_or(written, Text::clone))
            }
            _ => None,
        };
        gathered.blind.push(Blind::Owner(owned::kind_of(&owns.what), folder, unknown.clone()));
    }
}

fn add<'a>(
    world: &mut World<'a>,
    rule: RuleId,
    site: usize,
    store: &Text,
    record: &'a Record,
    taken: &mut HashSet<Text>,
) -> usize {
    let rule = world.policy.rule(rule);
    let id = RecordFacts { rule, record, store: &world.stores[site].values }.id();
    let keys: Vec<_> = record.steps.iter().map(|step| step.key.as_deref()).collect();
    let in_array = keys.contains(&None);
    let fields = rule.records().and_then(|scope| scope.id.as_ref()).into_iter().flat_map(|id| id.placeholders());
    let fields = fields.filter_map(|name| name.strip_prefix("field.")).filter(|_| in_array);
    let anchor: Anchor =
        fields.filter_map(|name| Some((name.to_owned(), field(&record.value, name)?.clone()))).collect();

    // An array's index is no identity: where no field names the entry, its whole value must.
    let value = (in_array && anchor.is_empty()).then_some(&record.version);
    let mut identity =
        Text::from(digest(serde_json::to_vec(&(store, &keys, &anchor, value)).expect("plain data serialises")));
    if !taken.insert(identity.clone()) {
        identity = format!("{identity}-{}", record.steps.iter().map(Step::text).collect::<Vec<_>>().join(".")).into();
    }
    let unnamed =
        || format!("{}[{}]", rule.address, record.steps.iter().map(Step::text).collect::<Vec<_>>().join(".")).into();
    let key = RecordKey { identity, anchor, all_missing: false, owns_unseen: false };
    let node = world.add(id.clone().unwrap_or_else(|_| unnamed()), Thing::Record(record, Box::new(key)));
    if let Err(unknown) = id {
        world.nodes[node].distrust(unknown);
    }
    node
}

/// Joins each record to the paths that it owns, and to its store file.
pub fn link_paths(world: &mut World, gathered: &Gathered) {
    for (record, path) in &gathered.owned {
        if let Some(node) = world.path_at(path) {
            owned::join(world, *record, node);
        }
    }
    for record in 0..world.paths.start {
        let (Thing::Record(..), Some(claim)) = (&world.nodes[record].thing, world.nodes[record].claims.first()) else {
            continue;
        };
        if let StoreAddress::Json { file, .. } = &*world.stores[claim.site as usize].address
            && let Some(node) = world.enclosing(file)
        {
            world.link(record, node, Link::StoredIn);
        }
        owned::stop_before_deleting(world, record);
    }
    for file in &gathered.foreign {
        if let Some(node) = world.enclosing(file) {
            world.nodes[node].keep(
                Hold::new(Keeping::Protected, format!("{file} is a store that the policy cannot read"))
                    .by(file.clone()),
            );
        }
    }
}
