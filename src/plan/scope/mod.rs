//! What the rules match: a node for each resource, a claim for each rule that matches it, and the edges that
//! follow from what the resources are.

mod docker;
mod owned;
mod paths;
mod records;
mod sites;

pub use docker::{captures as docker_captures, hold_tags, name_match};

use super::Questions;
use super::world::{Claim, Role, Thing, World};
use crate::model::*;
use crate::policy::{Captures, Owned};

/// What is gathered before the paths can be sorted into nodes.
#[derive(Default)]
struct Gathered<'a> {
    paths: Vec<(&'a Entry, Claim)>,
    /// Each record, and a path that it owns.
    owned: Vec<(usize, &'a Text)>,
    /// Places where a rule that could not look might have kept something.
    blind: Vec<Blind>,
    /// Store files that fail `require`.
    foreign: Vec<Text>,
    sources: HashMap<Text, usize>,
}

enum Blind {
    /// A pattern could not be searched here.
    Search(Text, Unknown),
    /// An unreadable store may own things of this kind; if paths, then in this folder.
    Owner(Kind, Option<Text>, Unknown),
}

pub fn gather(world: &mut World) -> Result<(), Questions> {
    let has_paths = world.policy.rules.iter().any(|rule| {
        rule.paths().is_some()
            || rule.owns().iter().any(|owns| matches!(owns.what, Owned::Folder { .. } | Owned::File { .. }))
    });
    world.asker.prefetch(ask::Host {});
    world.asker.prefetch(ask::Endpoint {});
    let anchors = sites::Anchors::resolve(world);
    world.asker.settled()?;
    // The engine, the processes and the searches all take a while, so they are asked in one round.
    let mut gathered = Gathered::default();
    docker::gather(world, &mut gathered, has_paths);
    if has_paths {
        world.asker.prefetch(ask::Processes {});
    }
    paths::gather(world, &mut gathered, &anchors);
    records::gather(world, &mut gathered, &anchors)?;
    paths::refresh(world, &mut gathered);
    world.asker.settled()?;
    paths::add_nodes(world, std::mem::take(&mut gathered.paths));
    records::link_paths(world, &gathered);
    docker::link_binds(world);
    gathered.blind.into_iter().for_each(|blind| distrust(world, blind));
    Ok(())
}

impl Gathered<'_> {
    /// Notes an engine, store or pattern that `rule` could not read. `values` is what is known of it for `--where`.
    fn source(&mut self, world: &mut World, name: Text, rule: RuleId, unknown: &Unknown, values: &Captures) {
        let node = *self.sources.entry(name.clone()).or_insert_with(|| world.add(name, Thing::Source));
        let (selection, of) = (world.selection, world.policy.rule(rule));
        let selected =
            selection.has_rule(of) && selection.passes(values, true) && (!of.is_off() || selection.destroy.is_some());
        world.nodes[node].claims.push(Claim { selected, ..Claim::new(rule, 0, Role::Match) });
        world.nodes[node].distrust(unknown.clone());
        world.unread.insert(rule);
    }
}

fn distrust(world: &mut World, blind: Blind) {
    let around = |folder: &[u8]| world.below(folder).chain(world.enclosing(folder)).collect::<Vec<_>>();
    let (nodes, unknown) = match blind {
        Blind::Search(folder, unknown) => (around(&folder), unknown),
        Blind::Owner(kind, folder, unknown) => {
            let mut nodes = folder.map_or_else(|| (0..world.nodes.len()).collect(), |folder| around(&folder));
            // What a readable record owns is taken to be that record's alone, or one torn file would stop them all.
            nodes.retain(|&node| {
                let node = &world.nodes[node];
                (node.kind() == kind || (kind == Kind::File && node.kind() == Kind::Folder))
                    && !node.has_role(Role::Owned)
                    && !node.has_role(Role::Leftover)
            });
            (nodes, unknown.doubt.because(format_args!("a record may own it: {unknown}")))
        }
    };
    nodes.into_iter().for_each(|node| world.nodes[node].distrust(unknown.clone()));
}
