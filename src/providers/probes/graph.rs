//! Answers conditions from readings. A failure to look is never a no.
#![deny(clippy::wildcard_enum_match_arm)]

use crate::policy::Form;
use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use super::keys::{List, ListKind, Settings, Test};
use super::readings::{ListSource, Work, ask};
use crate::model::Answered;
use crate::model::{
    Asked, DAY, Doubt, Invocation, NodeId, Pending, Place, Process, Reading, Text, Unknown,
    at_or_below, below, conceal, last_part, list_item, parent_of, parse_pid,
};
use crate::plan::{Claim, HasTo, Proviso, Said};
use crate::policy::{Condition, PlaceTemplate, Probe, Values, is_near_miss, show_age};
use crate::providers::draft::{Context, Draft, View};
use crate::providers::files;
use crate::providers::files::readings::Found;
use crate::providers::probes::readings::{PidFile, in_any_case};

pub struct Nodes<'a> {
    settings: &'a Settings,
    /// The items of each list that has missed a key, in any letter case.
    folded: RefCell<HashMap<*const BTreeSet<Text>, HashSet<Text>>>,
}

/// How far the clock may be ahead. A small jump, as when a virtual machine wakes, is taken off every age.
/// After a large one no age is believed.
pub fn clock_jump(context: Context) -> Asked<Duration> {
    // A state that cannot be read has no earlier time that could contradict the clock.
    let Reading::Known(&jump) = context.asker.ask(ask::ClockJump {}).answered()? else {
        return Ok(Duration::ZERO);
    };
    if context.selection.ignore_limits {
        return Ok(Duration::ZERO);
    } else if jump <= DAY {
        return Ok(jump);
    }
    let cause = format_args!(
        "the clock has jumped {} ahead since an earlier apply; set it right, or if it is right now, wait a day or apply once with --ignore-limits",
        show_age(jump)
    );
    Err(Doubt::Invalid.because(cause).into())
}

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
pub fn denied_by(probe: &Probe, values: &dyn Values) -> Result<String, Unknown> {
    let answer = if probe.tries.keeping { "no" } else { "yes" };
    Ok(format!(
        "`{}` said {answer}",
        probe.command.render(values)?.shown()
    ))
}

/// Whether deleting a folder would lose work in git.
pub fn unsaved_in(view: View, node: NodeId, counted: &[Work]) -> Asked<Said> {
    let values = Box::new(crate::policy::Captures::new());
    view.probed(
        node,
        Asking {
            view,
            node,
            values,
            provider: None,
        }
        .git(node, counted)?,
    )
}

/// The kinds of work that a rule's `git = "unsaved"` counts, if it has that condition.
pub fn chosen_work<'a>(view: View<'_, 'a>, claim: &Claim) -> Option<&'a [Work]> {
    let tests = &view.found.probes.as_ref()?.settings.tests;
    let mut conditions = view.rule(claim).keep_if.iter().filter(|it| it.key == "git");
    conditions.find_map(|it| {
        let Test::GitUnsaved(counted) = &tests[it.test] else {
            return None;
        };
        Some(&counted[..])
    })
}

/// One resource, as one rule asks about it.
struct Asking<'v, 'a> {
    view: View<'v, 'a>,
    node: NodeId,
    values: Box<dyn Values + 'v>,
    provider: Option<&'v Nodes<'a>>,
}

impl<'a> Asking<'_, 'a> {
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
            Test::PidFile(place) => {
                let place = self.locate(place)?;
                Said::any(
                    view.ask(ask::PidFiles {
                        place: place.clone(),
                    })?
                    .iter()
                    .map(|file| self.wrote(file, &place)),
                )
            }
            Test::Lock(place) => {
                let place = self.locate(place)?;
                Ok(Said::yes_if(
                    *view.ask(ask::Locked {
                        place: place.clone(),
                    })?,
                    || format!("{place} is locked"),
                ))
            }
            Test::GitTracked => Said::any(self.paths().map(|path| self.tracked(path))),
            Test::GitUnsaved(counted) => {
                Said::any(self.paths().map(|folder| self.git(folder, counted)))
            }
            Test::Value { value, is, not } => {
                let text = value.render(values)?;
                let is_listed = is
                    .iter()
                    .any(|listed| list_item(listed.as_bytes(), false) == list_item(&text, false));
                let wanted: Vec<&str> = is.iter().map(|it| it.trim()).collect();
                let is_text = value
                    .placeholders()
                    .all(|name| values.form(name) == Form::Text);
                if !is_listed && !*not && is_near_miss(&text.to_string(), is_text, &wanted) {
                    let cause = format_args!(
                        "its value `{text}` may mean `{}`; add it to `is`, or fix the value",
                        wanted.join("` or `")
                    );
                    return Err(Doubt::Invalid.because(cause).into());
                }
                Ok(Said::yes_if(is_listed != *not, || {
                    format!("its value is `{text}`")
                }))
            }
            Test::ListedIn { list, key, not } => {
                let key = key.render_name(values)?;
                let items = self.items(list)?;
                let has =
                    |item: Text| items.contains(&item) || items.contains(&conceal(&item).into());
                let is_listed = has(list_item(&key, list.ignore_case));
                if !is_listed
                    && !*not
                    && (has(in_any_case(&key))
                        || self
                            .provider
                            .is_some_and(|it| it.has_in_any_case(items, &key)))
                {
                    let cause = format_args!(
                        "`{key}` is listed in {} in another letter case; if that counts, set ignore_case = true",
                        list.name
                    );
                    return Err(Doubt::Invalid.because(cause).into());
                }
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

    fn locate(&self, place: &PlaceTemplate) -> Asked<Place> {
        files::locate(self.view.context, place, &*self.values)
    }

    fn find(&self, place: &PlaceTemplate) -> Asked<&'a Vec<Found>> {
        self.view.ask(files::readings::ask::Find {
            place: self.locate(place)?,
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
            Some(other) => Said::No(vec![Proviso {
                other,
                has_to: HasTo::Go,
                evidence,
            }]),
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

    /// Whether the process that wrote a pid file lives. One that started later mostly just has its pid.
    /// But a clock that was set meanwhile makes the true one look later too, so that is no sure no.
    fn wrote(&self, file: &PidFile, place: &Place) -> Asked<Said> {
        const SLACK: Duration = Duration::from_secs(2);
        let PidFile { pid, written } = *file;
        let started = find_process(self.view.context, pid)?.map(|process| process.started);
        if started
            .zip(written)
            .is_some_and(|(started, written)| started > written.plus(SLACK))
        {
            let cause = format_args!(
                "process {pid} started after {place} was written, so it may only have the same pid; remove that file if it is stale"
            );
            return Err(Doubt::Invalid.because(cause).into());
        }
        self.lives(pid)
    }

    /// No, as long as the repository at `copy` outlasts the plan.
    fn saved_in(&self, copy: &Text, folder: &Text) -> Said {
        let View { graph, paths, .. } = self.view;
        let evidence =
            format!("unsaved git work (its only other copy is in {copy}, which may go too)");
        if at_or_below(copy, folder) {
            return Said::Yes(evidence);
        }
        let asks_too = |other: NodeId| {
            let mut chosen = graph
                .matches(other)
                .filter_map(|(_, claim)| chosen_work(self.view, claim));
            chosen.any(|counted| counted.contains(&Work::Commits))
        };
        let proviso = |other| Proviso {
            other,
            has_to: if asks_too(other) {
                HasTo::Wait
            } else {
                HasTo::Stay
            },
            evidence,
        };
        Said::No(Vec::from_iter(paths.enclosing(copy).map(proviso)))
    }

    fn git(&self, node: NodeId, counted: &[Work]) -> Asked<Said> {
        let folder = &self.view.graph[node].name;
        let counts_commits = counted.contains(&Work::Commits);
        Said::any(
            self.view
                .paths
                .repositories(self.view, node)?
                .iter()
                // A bare repository has no other work.
                .filter(|repository| counts_commits || last_part(repository) == b".git")
                .map(|repository| {
                    let work = self.view.ask(ask::Git {
                        repository: repository.clone(),
                    })?;
                    if let Some(what) = work.in_words(counted) {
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
                    let worktrees = elsewhere.map(|worktree| {
                        self.outlasts_the_plan(worktree, "is a linked worktree of it")
                    });
                    let copies = work.copies.iter().filter(|_| counts_commits);
                    let copies = copies.map(|copy| self.saved_in(copy, folder));
                    Said::any(worktrees.chain(copies).map(Ok))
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
                .map(|place| self.locate(place))
                .collect::<Asked<Vec<_>>>()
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
                Some(_) => ", so it may be broken",
                None => "; if that can be true, set allow_empty = true",
            };
            let cause = format_args!("the list {} is empty{advice}", list.name);
            return Err(Doubt::EmptyReading.because(cause).into());
        }
        Ok(items)
    }
}

impl Nodes<'_> {
    fn has_in_any_case(&self, items: &BTreeSet<Text>, key: &Text) -> bool {
        let mut folded = self.folded.borrow_mut();
        let fold = || items.iter().map(|item| in_any_case(item)).collect();
        folded
            .entry(items)
            .or_insert_with(fold)
            .contains(&in_any_case(key))
    }
}

impl<'a> Nodes<'a> {
    pub fn gather(settings: &'a Settings, draft: &mut Draft<'a>) -> Result<Self, Pending> {
        draft.context.asker.prefetch(ask::ClockJump {});
        let is_first_look = draft.context.selection.bound.is_none();
        if is_first_look {
            draft.context.asker.prefetch(ask::Leases {});
        }
        if is_first_look
            && draft
                .context
                .policy
                .rules
                .iter()
                .any(|rule| rule.is_checked_for_drops())
        {
            draft.context.asker.prefetch(ask::Tallies {});
        }
        Ok(Self {
            settings,
            folded: RefCell::default(),
        })
    }

    pub fn condition(
        &self,
        view: View<'_, 'a>,
        claim: &Claim,
        condition: &Condition,
    ) -> Asked<Said> {
        let test = &self.settings.tests[condition.test];
        let said = Asking {
            view,
            node: claim.node,
            values: view.kinds.placeholders(claim),
            provider: Some(self),
        }
        .answer(test)?;
        if test.is_a_probe() {
            view.probed(claim.node, said)
        } else {
            Ok(said)
        }
    }

    #[expect(clippy::disallowed_methods, reason = "the condition is unknown then")]
    pub fn own_list(
        &self,
        view: View<'_, 'a>,
        claim: &Claim,
        condition: &Condition,
    ) -> Option<Text> {
        let Test::ListedIn { list, .. } = &self.settings.tests[condition.test] else {
            return None;
        };
        if list.templates().iter().all(|it| it.is_constant()) {
            return None;
        }
        let values = view.kinds.placeholders(claim);
        let filled = list
            .templates()
            .into_iter()
            .flat_map(|it| it.placeholders())
            .map(|name| values.need(name).ok());
        let parts: Vec<Text> = [Some(list.name.as_str().into())]
            .into_iter()
            .chain(filled)
            .collect::<Option<_>>()?;
        Some(
            parts
                .iter()
                .map(|it| &it[..])
                .collect::<Vec<_>>()
                .join(&0)
                .as_slice()
                .into(),
        )
    }

    pub fn denial(
        &self,
        view: View<'_, 'a>,
        claim: &Claim,
        condition: &Condition,
    ) -> Result<String, Unknown> {
        let values = &*view.kinds.placeholders(claim);
        Ok(match &self.settings.tests[condition.test] {
            Test::Path(place) => format!("nothing stays at {}", place.render(values)?),
            Test::LinkedFrom(place) => format!("not linked from {}", place.render(values)?),
            Test::Pid(pid) => format!("no process {} lives", pid.render(values)?),
            Test::PidFile(place) => format!("no live pid in {}", place.render(values)?),
            Test::Lock(place) => format!("{} is not locked", place.render(values)?),
            Test::GitUnsaved(_) => "no unsaved git work".into(),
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
}
