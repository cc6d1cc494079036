//! Answers conditions from readings. A failure to look is never a no.
#![deny(clippy::wildcard_enum_match_arm)]

use std::collections::BTreeSet;
use std::convert::Infallible;

use super::keys::{List, ListKind, Settings, Test};
use super::readings::{ListSource, ask};
use crate::kinds::draft::{Context, Draft, View};
use crate::kinds::files::readings::Found;
use crate::kinds::{contract, files};
use crate::model::{
    Asked, Doubt, Identity, Invocation, NodeId, Notes, Pending, Plan, Pool, Process, Reading,
    RuleId, Text, Time, Version, at_or_below, below, list_item, parent_of, parse_pid,
};
use crate::plan::{Claim, Effort, Findings, Fit, Likeness, Measure, Name, Said, Size};
use crate::policy::{Condition, Pattern, PlaceTemplate, Probe, Values};

pub struct Nodes<'a>(&'a Settings);

/// `None` only if the process is surely dead: from inside a pid namespace, one outside looks dead
/// too.
pub fn find_process(context: Context<'_>, pid: u32) -> Asked<Option<&Process>> {
    let Context { asker, policy, .. } = context;
    let process = asker.ask(ask::Pid { pid })?.as_ref();
    if process.is_none()
        && !policy.guard.local_pids
        && !asker
            .ask(files::readings::ask::Host {})?
            .initial_pid_namespace
    {
        let cause = format_args!(
            "process {pid} may live outside this pid namespace; if it cannot, set [guard] local_pids = true"
        );
        return Err(Doubt::ProbeFailed.because(cause).into());
    }
    Ok(process)
}

/// What a probe's own answer comes to, once `not` has been applied.
pub fn said(probe: &Probe, run: &Invocation, answer: bool) -> Said {
    Said::yes_if(answer == probe.tries.keeping, || {
        format!(
            "`{}` said {}",
            run.shown(),
            if answer { "yes" } else { "no" }
        )
    })
}

/// A probe's answer that keeps nothing, in words.
pub fn denied_by(probe: &Probe, values: &dyn Values) -> Reading<String> {
    let answer = if probe.tries.keeping { "no" } else { "yes" };
    Ok(format!(
        "`{}` said {answer}",
        probe.command.render(values)?.shown()
    ))
}

/// Whether deleting a folder would lose work in git.
pub fn unsaved_in(view: View, node: NodeId) -> Asked<Said> {
    let values = Box::new(crate::policy::Captures::new());
    view.probed(node, Subject { view, node, values }.git(node)?)
}

/// One resource, as one rule asks about it.
struct Subject<'v, 'a> {
    view: View<'v, 'a>,
    node: NodeId,
    values: Box<dyn Values + 'v>,
}

impl<'a> Subject<'_, 'a> {
    fn answer(&self, test: &Test) -> Asked<Said> {
        let Self { view, values, .. } = self;
        let values = &**values;
        match test {
            Test::Path(place) => {
                // A pattern for a resource's neighbours often fits the resource too.
                let own = &view.graph[self.node];
                let is_itself = |found: &&Found| {
                    place.has_wildcard && own.kind.is_path() && found.path == own.name
                };
                let others = self.find(place)?.iter().filter(|found| !is_itself(found));
                Said::any(others.map(|found| Ok(self.outlasts_the_plan(&found.path, "exists"))))
            }
            Test::LinkedFrom(place) => self.linked_from(place),
            Test::Pid(pid) => {
                let text = pid.render(values)?;
                self.lives(
                    parse_pid(&text).ok_or_else(|| {
                        Doubt::Invalid.because(format_args!("`{text}` is not a pid"))
                    })?,
                )
            }
            Test::PidFile(place) => Said::any(
                view.ask(ask::PidFiles {
                    place: place.render(values)?,
                })?
                .iter()
                .map(|pid| self.lives(*pid)),
            ),
            Test::Lock(place) => {
                let place = place.render(values)?;
                Ok(Said::yes_if(
                    *view.ask(ask::Locked {
                        place: place.clone(),
                    })?,
                    || format!("{place} is locked"),
                ))
            }
            Test::GitTracked => Said::any(self.paths().map(|path| self.tracked(path))),
            Test::GitUnsaved => Said::any(self.paths().map(|folder| self.git(folder))),
            Test::Value { value, is, not } => {
                let text = value.render(values)?;
                let is_listed = is
                    .iter()
                    .any(|listed| list_item(listed.as_bytes(), false) == list_item(&text, false));
                Ok(Said::yes_if(is_listed != *not, || {
                    format!("its value is `{text}`")
                }))
            }
            Test::ListedIn { list, key, not } => {
                let key = key.render_name(values)?;
                let is_listed = self
                    .items(list)?
                    .contains(&list_item(&key, list.ignore_case));
                Ok(Said::yes_if(is_listed != *not, || {
                    format!(
                        "`{key}` is {}listed in {}",
                        if is_listed { "" } else { "not " },
                        list.name
                    )
                }))
            }
            Test::Command(probe) => {
                let run = probe.command.render(values)?;
                Ok(said(
                    probe,
                    &run,
                    *view.ask(ask::Command {
                        run: run.clone(),
                        tries: probe.tries.clone(),
                    })?,
                ))
            }
        }
    }

    fn find(&self, place: &PlaceTemplate) -> Asked<&'a Vec<Found>> {
        self.view.ask(files::readings::ask::Find {
            place: place.render(&*self.values)?,
        })
    }

    /// The resource if it is a path, or the paths that it owns.
    fn paths(&self) -> impl Iterator<Item = NodeId> {
        let graph = self.view.graph;
        graph
            .with_parts(self.node)
            .filter(|node| graph[*node].kind.is_path())
    }

    /// Yes unless the plan deletes `path` first. A marker inside the resource counts, although it
    /// would go with it.
    fn outlasts_the_plan(&self, path: &Text, what: &str) -> Said {
        let graph = self.view.graph;
        let evidence = format!("{path} {what}");
        let is_at_or_around_own = |node: &NodeId| {
            self.paths()
                .any(|own| own == *node || graph.ancestors(own).any(|above| above == *node))
        };
        match self
            .view
            .paths
            .enclosing(path)
            .filter(|node| !is_at_or_around_own(node))
        {
            Some(node) => Said::No(vec![(node, evidence)]),
            None => Said::Yes(evidence),
        }
    }

    fn linked_from(&self, place: &PlaceTemplate) -> Asked<Said> {
        let links: Vec<&Found> = self
            .find(place)?
            .iter()
            .filter(|found| !found.leads_to.is_empty())
            .collect();
        if links.is_empty() {
            return Err(Doubt::EmptyReading
                .because(format_args!(
                    "no symbolic link matches {}",
                    place.render(&*self.values)?
                ))
                .into());
        }
        let is_in_it = |target: &Text| {
            self.paths()
                .any(|own| at_or_below(target, &self.view.graph[own].name))
        };
        let link = links.iter().find(|link| link.leads_to.iter().any(is_in_it));
        Ok(link.map_or(Said::NO, |link| {
            Said::Yes(format!("linked from {}", link.path))
        }))
    }

    fn lives(&self, pid: u32) -> Asked<Said> {
        Ok(Said::yes_if(
            find_process(self.view.context, pid)?.is_some(),
            || format!("process {pid} lives"),
        ))
    }

    fn git(&self, node: NodeId) -> Asked<Said> {
        let folder = &self.view.graph[node].name;
        Said::any(
            self.view
                .paths
                .repositories(self.view, node)?
                .iter()
                .map(|repository| {
                    let work = self.view.ask(ask::Git {
                        repository: repository.clone(),
                    })?;
                    if let Some(what) = &work.unsaved {
                        let inner = below(repository, folder).filter(|inner| *inner != b".git");
                        let place = inner.map(|inner| {
                            format!(
                                " in {}",
                                Text::from(inner.strip_suffix(b"/.git").unwrap_or(inner))
                            )
                        });
                        return Ok(Said::Yes(format!(
                            "unsaved git work{} ({what})",
                            place.unwrap_or_default()
                        )));
                    }
                    let elsewhere = work
                        .worktrees
                        .iter()
                        .filter(|worktree| !at_or_below(worktree, folder));
                    Said::any(elsewhere.map(|worktree| {
                        Ok(self.outlasts_the_plan(worktree, "is a linked worktree of it"))
                    }))
                }),
        )
    }

    fn tracked(&self, node: NodeId) -> Asked<Said> {
        let path = &self.view.graph[node].name;
        let folder = parent_of(path).unwrap_or(b"/").into();
        let Some(root) = self
            .view
            .ask(files::readings::ask::GitRoot { path: folder })?
        else {
            return Ok(Said::NO);
        };
        let is_tracked = self.view.ask(ask::Tracked {
            root: root.clone(),
            path: path.clone(),
        })?;
        Ok(Said::yes_if(*is_tracked, || {
            format!("git tracks it in {root}")
        }))
    }

    fn items(&self, list: &List) -> Asked<&'a BTreeSet<Text>> {
        let places = |places: &[PlaceTemplate]| {
            places
                .iter()
                .map(|place| place.render(&*self.values))
                .collect::<Reading<Vec<_>>>()
        };
        let source = match &list.source {
            ListKind::Command(command) => {
                ListSource::Command(command.render_shared(&*self.values)?)
            }
            ListKind::Files(files) => ListSource::Files(places(files)?),
            ListKind::Paths(paths) => ListSource::Paths(places(paths)?),
        };
        let question = ask::List {
            source,
            lowercase: list.ignore_case,
            select: list.select.clone(),
            each: list.each.clone(),
        };
        let given = self
            .view
            .context
            .described
            .and_then(|host| host.things.probes.items(&list.name));
        let items = given.map_or_else(|| self.view.ask(question), Ok)?;
        if items.is_empty() && !list.allow_empty {
            // Whoever checks each line does not trust the source to be silent only when it should.
            let advice = match list.each {
                Some(_) => ", which is not believed",
                None => "; if that can be true, set allow_empty = true",
            };
            let cause = format_args!("the list {} is empty{advice}", list.name);
            return Err(Doubt::EmptyReading.because(cause).into());
        }
        Ok(items)
    }
}

/// The family adds no node, so it is asked only for conditions.
impl<'a> contract::Nodes<'a> for Nodes<'a> {
    type Settings = Settings;
    type Ticket = Infallible;

    fn gather(settings: &'a Settings, _: &mut Draft<'a>) -> Result<Self, Pending> {
        Ok(Self(settings))
    }

    fn condition(&self, view: View<'_, 'a>, claim: &Claim, condition: &Condition) -> Asked<Said> {
        let test = &self.0.tests[condition.test];
        let said = Subject {
            view,
            node: claim.node,
            values: view.kinds.placeholders(claim),
        }
        .answer(test)?;
        if test.is_a_probe() {
            view.probed(claim.node, said)
        } else {
            Ok(said)
        }
    }

    fn identity(&self, _: View<'_, 'a>, _: NodeId) -> Identity {
        no_resource()
    }

    fn version(&self, _: NodeId) -> Version {
        no_resource()
    }

    fn fit(&self, _: View<'_, 'a>, _: NodeId, _: &Name) -> Option<Fit> {
        no_resource()
    }

    fn is_named_by(&self, _: NodeId, _: &Pattern) -> bool {
        no_resource()
    }

    fn placeholders<'v>(&'v self, _: View<'v, 'a>, _: &Claim) -> Box<dyn Values + 'v> {
        no_resource()
    }

    fn age(&self, _: View<'_, 'a>, _: &Claim, _: Option<Time>) -> Asked<Time> {
        no_resource()
    }

    fn likeness(&self, _: NodeId, _: Option<Time>) -> Likeness {
        no_resource()
    }

    fn inspect(&self, _: View<'_, 'a>, _: NodeId, _: &mut Findings) -> Result<(), Pending> {
        no_resource()
    }

    fn size(&self, _: View<'_, 'a>, _: NodeId, _: Measure, _: Effort) -> Result<Size, Pending> {
        no_resource()
    }

    fn pools(&self, _: View<'_, 'a>, _: RuleId) -> Result<Vec<Reading<Pool>>, Pending> {
        Ok(Vec::new())
    }

    fn pool(&self, _: View<'_, 'a>, _: NodeId) -> Asked<Option<Pool>> {
        no_resource()
    }

    fn denial(&self, view: View<'_, 'a>, claim: &Claim, condition: &Condition) -> Reading<String> {
        let values = &*view.kinds.placeholders(claim);
        Ok(match &self.0.tests[condition.test] {
            Test::Path(place) => format!("nothing stays at {}", place.render(values)?),
            Test::LinkedFrom(place) => format!("not linked from {}", place.render(values)?),
            Test::Pid(pid) => format!("no process {} lives", pid.render(values)?),
            Test::PidFile(place) => format!("no live pid in {}", place.render(values)?),
            Test::Lock(place) => format!("{} is not locked", place.render(values)?),
            Test::GitUnsaved => "no unsaved git work".into(),
            Test::GitTracked => "not tracked by git".into(),
            Test::Value { value, .. } => {
                format!(
                    "{} is `{}`",
                    value.placeholders().next().unwrap_or("its value"),
                    value.render(values)?
                )
            }
            Test::ListedIn { list, not, .. } => {
                format!("{}listed in {}", if *not { "" } else { "not " }, list.name)
            }
            Test::Command(probe) => denied_by(probe, values)?,
        })
    }

    fn notes(&self, _: View<'_, 'a>, _: NodeId, _: &Plan) -> Notes {
        no_resource()
    }

    fn near_misses(&self, _: View<'_, 'a>, _: &Name) -> Vec<(RuleId, String)> {
        Vec::new()
    }

    fn ticket(&self, _: View<'_, 'a>, _: NodeId, _: &Plan) -> Option<Infallible> {
        no_resource()
    }
}

pub fn no_resource() -> ! {
    unreachable!("the family has no resources")
}
