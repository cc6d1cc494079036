//! `keep_if`: three answers, of which a failure to look is never the no.

use super::facts::Facts;
use super::holds::candidates;
use super::trace::{self, Fate};
use super::world::{Hold, Thing, World};
use super::{Depth, Questions, removal};
use crate::model::ask::ListSource;
use crate::model::*;
use crate::policy::{Condition, List, ListKind, PlaceTemplate, Template, Test};

/// An answer that is not unknown.
enum Said {
    /// Why.
    Yes(String),
    /// No, provided that the plan deletes these nodes first.
    No(Vec<usize>),
}

/// The questions that stand between each node and its deletion.
pub type Unasked = Vec<(usize, Questions)>;

/// Applies the answers that are at hand, and returns the questions that each node would need next.
pub fn weigh(world: &mut World) -> Unasked {
    let survey = world.selection.depth == Depth::Everything;
    let asks = |rule: &crate::policy::Rule| !rule.keep_if.is_empty() || removal::runs_commands(rule);
    if !world.policy.rules.iter().any(asks) {
        return Vec::new();
    }
    let mut unasked = Vec::new();
    for node in candidates(world) {
        if let Err(unknown) = removal::commands(world, node) {
            world.nodes[node].distrust(unknown);
        }
        let claims = world.nodes[node].matches().filter(|_| !world.nodes[node].forced);
        let mut conditions: Vec<_> =
            claims.flat_map(|claim| world.rule(claim).keep_if.iter().map(|condition| (*claim, condition))).collect();
        // A cheap yes saves a costly probe.
        conditions.sort_by_key(|(_, condition)| {
            matches!(condition.test, Test::GitUnsaved | Test::Command { .. } | Test::Exec { .. })
        });
        let mut next = Questions::new();
        for (claim, condition) in conditions {
            let said = Asking { world, node, facts: Facts::new(world, node, claim) }.answer(condition);
            let open = world.asker.take_open();
            match said {
                _ if !open.is_empty() => next.extend(if survey || next.is_empty() { open } else { Vec::new() }),
                Ok(Said::Yes(why)) => world.nodes[node].keep(Hold::new(Keeping::Live, why)),
                Ok(Said::No(unless)) => unless.into_iter().for_each(|holder| world.link(holder, node, Link::Keeps)),
                Err(unknown) => world.nodes[node].distrust(unknown),
            }
        }
        if !next.is_empty() {
            unasked.push((node, next));
        }
    }
    unasked
}

pub fn ask_about_what_goes(world: &World, unasked: Unasked) {
    if unasked.is_empty() {
        return;
    }
    let fates = trace::from_roots(world, |node| !node.is_loose() || !node.selected);
    for (node, questions) in unasked {
        if fates[node] == Fate::Goes || world.selection.depth == Depth::Everything {
            world.asker.note(questions);
        }
    }
}

/// `None` only if the process is surely dead: from inside a pid namespace, one outside looks dead too.
pub fn find_process<'a>(world: &World<'a>, pid: u32) -> Reading<Option<&'a Process>> {
    let process = world.asker.ask(ask::Pid { pid })?.as_ref();
    if process.is_none() && !world.policy.guard.local_pids && !world.asker.ask(ask::Host {})?.initial_pid_namespace {
        let cause = format_args!(
            "process {pid} may live outside this pid namespace; if it cannot, set [guard] local_pids = true"
        );
        return Err(Doubt::ProbeFailed.because(cause));
    }
    Ok(process)
}

/// Joins several answers: one yes beats any unknown, and one unknown any no.
fn any(answers: impl IntoIterator<Item = Reading<Said>>) -> Reading<Said> {
    let (mut yes, mut no) = (None, Ok(Vec::new()));
    // Every one is asked, so that one round of questions serves them all.
    for answer in answers {
        match answer {
            Ok(Said::Yes(why)) => yes = yes.or(Some(why)),
            Ok(Said::No(unless)) => no = no.map(|nodes| [nodes, unless].concat()),
            Err(unknown) => no = no.and(Err(unknown)),
        }
    }
    yes.map_or(no.map(Said::No), |why| Ok(Said::Yes(why)))
}

fn yes_if(is: bool, why: impl FnOnce() -> String) -> Reading<Said> {
    Ok(if is { Said::Yes(why()) } else { Said::No(Vec::new()) })
}

struct Asking<'w, 'a> {
    world: &'w World<'a>,
    node: usize,
    facts: Facts<'w, 'a>,
}

impl<'a> Asking<'_, 'a> {
    fn answer(&self, condition: &Condition) -> Reading<Said> {
        let (asker, facts) = (&self.world.asker, &self.facts);
        let swapped = |is: bool, yes: String, no: String| yes_if(is != condition.not, || if is { yes } else { no });
        let probed = |is: bool, run: &Invocation| {
            swapped(is, format!("`{}` said yes", run.shown()), format!("`{}` said no", run.shown()))
        };
        match &condition.test {
            Test::Path(place) => {
                any(self.find(place)?.iter().map(|found| Ok(self.left_standing(&found.path, "exists"))))
            }
            Test::Container(name) => {
                let name = name.render_name(facts)?;
                let nodes = self.world.named(Kind::Container, name.clone())?;
                Ok(if nodes.contains(&self.node) {
                    Said::Yes(format!("container {name} exists"))
                } else {
                    Said::No(nodes.to_vec())
                })
            }
            Test::LinkedFrom(place) => self.linked_from(place),
            Test::Pid(pid) => {
                let text = pid.render(facts)?;
                self.lives(
                    parse_pid(&text).ok_or_else(|| Doubt::Invalid.because(format_args!("`{text}` is not a pid")))?,
                )
            }
            Test::PidFile(place) => {
                any(asker.ask(ask::PidFiles { place: place.render(facts)? })?.iter().map(|pid| self.lives(*pid)))
            }
            Test::Lock(place) => {
                let place = place.render(facts)?;
                yes_if(*asker.ask(ask::Locked { place: place.clone() })?, || format!("{place} is locked"))
            }
            Test::GitUnsaved => any(self.paths().into_iter().map(|folder| self.git(folder))),
            Test::Value { value, is } => {
                let text = value.render(facts)?;
                let found = is.iter().any(|listed| listed.trim().as_bytes() == text.trim_ascii());
                swapped(found, format!("its value is `{text}`"), format!("its value is `{text}`"))
            }
            Test::ListedIn { list, key } => {
                let (found, key) = self.listed(list, key)?;
                swapped(
                    found,
                    format!("`{key}` is listed in {}", list.name),
                    format!("`{key}` is not listed in {}", list.name),
                )
            }
            Test::Command { command, tries } => {
                let run = command.render(facts)?;
                probed(*asker.ask(ask::Command { run: run.clone(), tries: tries.clone() })?, &run)
            }
            Test::Exec { command, tries, user } => {
                let run = command.render(facts)?;
                match self.world.nodes[self.node].thing {
                    Thing::Container(container) if container.running => {
                        let user = user.as_ref().map(|user| user.render_name(facts)).transpose()?;
                        probed(
                            *asker.ask(ask::Exec {
                                container: container.id.clone(),
                                user,
                                run: run.clone(),
                                tries: tries.clone(),
                            })?,
                            &run,
                        )
                    }
                    _ => probed(false, &run),
                }
            }
        }
    }

    fn find(&self, place: &PlaceTemplate) -> Reading<&'a Vec<Found>> {
        self.world.asker.ask(ask::Find { place: place.render(&self.facts)? })
    }

    /// The resource if it is a path, or the paths that it owns.
    fn paths(&self) -> Vec<usize> {
        self.world.bundle(self.node).filter(|node| self.world.paths.contains(node)).collect()
    }

    /// Yes if `path` outlasts the plan. A marker inside the resource counts, although it would go with it.
    fn left_standing(&self, path: &Text, what: &str) -> Said {
        let is_own = |node: &usize| {
            self.paths().into_iter().any(|own| own == *node || self.world.above(own).any(|above| above == *node))
        };
        match self.world.enclosing(path).filter(|node| !is_own(&self.world.removed_as(*node))) {
            Some(node) => Said::No(vec![node]),
            None => Said::Yes(format!("{path} {what}")),
        }
    }

    fn linked_from(&self, place: &PlaceTemplate) -> Reading<Said> {
        let links: Vec<_> = self
            .find(place)?
            .iter()
            .flat_map(|found| found.leads_to.iter().map(|target| (&found.path, target)))
            .collect();
        if links.is_empty() {
            return Err(
                Doubt::EmptyReading.because(format_args!("no symbolic link matches {}", place.render(&self.facts)?))
            );
        }
        let paths = self.paths();
        let link = links
            .iter()
            .find(|(_, target)| paths.iter().any(|path| at_or_below(target, &self.world.nodes[*path].name)));
        Ok(link.map_or(Said::No(Vec::new()), |(link, _)| Said::Yes(format!("linked from {link}"))))
    }

    fn lives(&self, pid: u32) -> Reading<Said> {
        yes_if(find_process(self.world, pid)?.is_some(), || format!("process {pid} lives"))
    }

    fn git(&self, folder: usize) -> Reading<Said> {
        let node = &self.world.nodes[folder];
        any(node.tree.iter().flat_map(|tree| &tree.repositories).map(|repository| {
            let work = self.world.asker.ask(ask::Git { repository: repository.clone() })?;
            let inner = below(repository, &node.name).filter(|inner| *inner != b".git");
            let place = inner.map(|inner| format!(" in {}", Text::from(inner.strip_suffix(b"/.git").unwrap_or(inner))));
            let unsaved = work
                .unsaved
                .iter()
                .map(|what| Said::Yes(format!("unsaved git work{} ({what})", place.as_deref().unwrap_or(""))));
            let elsewhere = work.worktrees.iter().filter(|worktree| !at_or_below(worktree, &node.name));
            any(unsaved
                .chain(elsewhere.map(|worktree| self.left_standing(worktree, "is a linked worktree of it")))
                .map(Ok))
        }))
    }

    fn listed(&self, list: &List, key: &Template) -> Reading<(bool, Text)> {
        let places = |places: &[PlaceTemplate]| {
            places.iter().map(|place| place.render(&self.facts)).collect::<Reading<Vec<_>>>()
        };
        let source = match &list.source {
            ListKind::Command(command) => ListSource::Command(command.render_shared(&self.facts)?),
            ListKind::Files(files) => ListSource::Files(places(files)?),
            ListKind::Paths(paths) => ListSource::Paths(places(paths)?),
        };
        let key = key.render_name(&self.facts)?;
        let items = self.world.asker.ask(ask::List { source, lowercase: list.ignore_case })?;
        if items.is_empty() && !list.allow_empty {
            return Err(Doubt::EmptyReading.because(format_args!(
                "the list {} is empty; if that can be true, set allow_empty = true",
                list.name
            )));
        }
        Ok((items.contains(&list_item(&key, list.ignore_case)), key))
    }
}
