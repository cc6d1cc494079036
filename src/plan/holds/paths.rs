//! What holds a path: protections, markers, mounts and processes, at it, inside it or above it.

use super::processes::{Usage, Usages};
use crate::model::*;
use crate::plan::world::{Hold, Node, Verdict, World};

pub struct PathHolds<'a> {
    host: Reading<&'a Host>,
    usages: Reading<Usages<'a>>,
    /// Whether the plan may stop anything.
    stops: bool,
    /// For each folder that holds a resource: the nearest folder at or above it with a keep marker.
    markers: HashMap<&'a [u8], Reading<Option<&'a [u8]>>>,
}

/// A path inside a resource, as a message about that resource names it.
fn within(path: &[u8], resource: &[u8]) -> Text {
    if path == resource { "it".into() } else { below(path, resource).unwrap_or(path).into() }
}

fn is_stopped(node: &Node) -> bool {
    node.life().is_some() && !node.is_fixed()
}

impl<'a> PathHolds<'a> {
    pub fn new(world: &mut World<'a>) -> Self {
        let processes = world.asker.ask(ask::Processes {});
        let host = world.asker.ask(ask::Host {});
        let unseen = match (&host, &processes) {
            (Ok(Host { initial_pid_namespace: false, .. }), _) if !world.policy.guard.local_pids => {
                Some("outside its pid namespace; give it the host's, or set [guard] local_pids = true".into())
            }
            (_, Ok(Processes { hidden: Some(pid), .. })) => {
                Some(format!("that it has no right to inspect, such as pid {pid}"))
            }
            _ => None,
        };
        world.warnings.extend(unseen.map(|which| format!("lapse cannot see what is open in processes {which}")));
        Self {
            host,
            usages: processes.map(|processes| Usages::new(world, processes)),
            stops: world.nodes[..world.paths.start].iter().any(is_stopped),
            markers: HashMap::default(),
        }
    }

    /// Gives a path node its hold, its doubt, and an edge from each resource whose processes use it.
    pub fn apply(&mut self, world: &mut World<'a>, index: usize) {
        let Some(entry) = world.nodes[index].entry() else { return };
        let mut stoppers = Vec::new();
        let found = [self.protection(world, index, entry), self.usage(world, index, entry, &mut stoppers)];
        let node = &mut world.nodes[index];
        for reading in found {
            match reading {
                Ok(hold) => hold.into_iter().for_each(|hold| node.keep(hold)),
                Err(unknown) => node.distrust(unknown),
            }
        }
        if let Some(unknown) = node.tree.and_then(|tree| tree.unreadable.as_ref().or(tree.stuck.as_ref())) {
            node.distrust(unknown.clone());
        }
        stoppers.sort();
        stoppers.dedup();
        stoppers.into_iter().for_each(|stopper| world.link(stopper, index, Link::Opens));
        if self.stops {
            self.writers_above(world, entry).into_iter().for_each(|writer| world.link(writer, index, Link::Precedes));
        }
    }

    /// What the plan stops, and mounts or works in a folder above a path. It holds nothing from there, but may
    /// write to the path until it has exited.
    fn writers_above(&self, world: &World<'a>, entry: &Entry) -> Vec<usize> {
        let mut writers = Vec::new();
        for folder in folders_above(&entry.path).map(Text::from) {
            writers.extend(world.binds.get(&folder).into_iter().flatten());
            if let (true, Ok(usages), Ok(above)) =
                (folder.len() > 1, &self.usages, world.asker.ask(ask::Above { folder }))
            {
                writers.extend(usages.of(above.id).filter_map(|usage| usage.stopper));
            }
        }
        writers.retain(|writer: &usize| is_stopped(&world.nodes[*writer]));
        writers
    }

    fn protection(&mut self, world: &World<'a>, index: usize, entry: &'a Entry) -> Reading<Option<Hold>> {
        let (node, path) = (&world.nodes[index], &entry.path);
        let protected = |detail: String, by: &[u8]| Ok(Some(Hold::new(Keeping::Protected, detail).by(by)));
        let parent = parent_of(path).unwrap_or(b"/");
        if parent == b"/" || (entry.is_folder() && last_part(path) == b"lost+found") {
            return Ok(Some(Hold::new(Keeping::Protected, "a system folder")));
        }
        let host = self.host.clone()?;
        if let Some((kept, what)) = host.protected.iter().find(|(kept, _)| at_or_below(kept, path)) {
            return protected(format!("it {} {what}", if kept == path { "is" } else { "contains" }), kept);
        }
        if at_or_below(&host.state, path) || below(path, &host.state).is_some() {
            return protected("lapse keeps its state there".into(), &host.state);
        }
        if let Some(glob) = node.claims.iter().find_map(|claim| world.site(claim).protect.covering(path)) {
            return Ok(Some(Hold::new(Keeping::Protected, format!("[guard] protect matches it ({glob})"))));
        }
        for folder in world.above(index).map(|folder| &world.nodes[folder]) {
            if let Some(claim) = folder.claims.iter().find(|claim| claim.verdict == Verdict::Off) {
                let detail = format!("it is inside {}, and {} is off", folder.name, world.rule(claim).address);
                return Ok(Some(Hold::new(Keeping::Overruled, detail).by(folder.name.clone())));
            }
        }
        let mount = entry.stat.mount_point.then(|| (path.clone(), Pin::MountPoint));
        if let Some((inner, pin)) = mount.or_else(|| node.tree?.pinned.clone()) {
            let name = within(&inner, path);
            return match pin {
                Pin::Marker => protected(format!("it contains {name}"), &inner),
                Pin::Protected => protected(format!("it contains {name}, which [guard] protect matches"), &inner),
                Pin::Excluded => protected(format!("it contains {name}, which is excluded"), &inner),
                Pin::MountPoint => Ok(Some(Hold::new(Keeping::InUse, format!("{name} is a mount point")).by(inner))),
            };
        }
        let marked = self.markers.entry(parent).or_insert_with(|| {
            let marks: Vec<_> = folders_above(path)
                .map(|folder| Ok((folder, world.asker.ask(ask::Above { folder: folder.into() })?.marked)))
                .collect();
            Ok(marks
                .into_iter()
                .collect::<Reading<Vec<_>>>()?
                .into_iter()
                .find_map(|(folder, marked)| marked.then_some(folder)))
        });
        match marked.clone()?.map(|folder| Text::from(folder).join(KEEP_MARKER)) {
            Some(marker) => protected(format!("{marker} keeps all below its folder"), &marker),
            None => Ok(None),
        }
    }

    fn usage(
        &self,
        world: &World<'a>,
        index: usize,
        entry: &'a Entry,
        stoppers: &mut Vec<usize>,
    ) -> Reading<Option<Hold>> {
        let usages = self.usages.as_ref().map_err(Unknown::clone)?;
        let node = &world.nodes[index];
        let mut hold: Option<Hold> = None;
        let mut note = |usage: Usage, path: &[u8]| match usage.stopper {
            Some(stopper) => stoppers.push(stopper),
            None => {
                let hold =
                    hold.get_or_insert_with(|| Hold::new(Keeping::InUse, usage.describe(within(path, &entry.path))));
                let process = Text::from(usage.process());
                if !hold.by.contains(&process) {
                    hold.by.push(process);
                }
            }
        };
        usages.of(entry.stat.id).for_each(|usage| note(usage, &entry.path));
        if entry.is_folder() {
            for (path, id) in node.tree.iter().flat_map(|tree| &tree.open) {
                usages.of(*id).for_each(|usage| note(usage, path));
            }
            usages.inside(index).for_each(|(usage, path)| note(usage, path));
            for folder in folders_above(&entry.path).take_while(|folder| world.shelters(folder, node)) {
                let above = world.asker.ask(ask::Above { folder: folder.into() })?;
                usages.of(above.id).filter(|usage| usage.how == How::WorksIn).for_each(|usage| note(usage, folder));
            }
        }
        Ok(hold)
    }
}
