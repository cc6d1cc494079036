//! The plan of `lapse clean`: what it frees by project and by tool, and what stays.

use std::collections::BTreeMap;

use super::screen::Screen;
use super::sized::{Row, list};
use super::words::detail;
use super::{BOLD, CYAN, DIM, YELLOW, paint};
use crate::model::{
    Cause, DAY, MadeBy, Plan, Resource, SOURCE, Text, at_or_below, counted, parent_of, show_bytes,
};

pub struct Cleaning<'a> {
    pub plan: &'a Plan,
    pub screen: Screen,
    pub folder: &'a Text,
    /// For how long a thing has to be idle, in words. `None` where that is not what decides.
    pub idle: Option<String>,
}

fn made(resource: &Resource) -> Option<&MadeBy> {
    resource.notes.as_ref()?.made.as_ref()
}

/// What a person would call a resource of this plan.
pub fn what(resource: &Resource) -> &'static str {
    match made(resource) {
        Some(made) => made.what,
        None if resource.is_in_trash() => "from the trash",
        None if resource.cause() == Some(Cause::Leftover) => "half deleted",
        None if resource.kind().is_path() => "git worktree",
        None => resource.kind().word(),
    }
}

/// Where it was, if it is in the trash.
fn name(resource: &Resource) -> &Text {
    let origin = resource.notes.as_ref().and_then(|it| it.origin.as_ref());
    origin.unwrap_or(resource.name())
}

impl Cleaning<'_> {
    /// `taken` lines of the screen are needed for other things.
    pub fn text(&self, taken: usize) -> String {
        let resources = |is_it: &dyn Fn(&Resource) -> bool| {
            Vec::from_iter(self.plan.listed().map(|(_, it)| it).filter(|it| is_it(it)))
        };
        let project = |it: &Resource| made(it).and_then(|made| made.project.clone());
        let is_deleted = |it: &Resource| it.goes() && !it.is_quarantined();
        let by_project = self.summed(
            resources(&|it| is_deleted(it) && project(it).is_some()),
            project,
        );
        let by_tool = self.summed(
            resources(&|it| is_deleted(it) && project(it).is_none()),
            what,
        );
        let trashed = self.summed(resources(&Resource::is_quarantined), |it| it.name().clone());
        let going = resources(&Resource::goes);
        let freed_in = |folder: &Text| {
            let inside = going.iter().filter(|it| at_or_below(it.name(), folder));
            inside.filter_map(|it| it.bytes).sum::<u64>()
        };
        let with_reason = |it: &Resource| Row {
            bytes: it.bytes.map(|all| all.saturating_sub(freed_in(it.name()))),
            remark: Some((
                CYAN,
                self.screen.words(
                    it.decision
                        .evidence()
                        .map_or(detail(it), |it| it.detail.clone()),
                ),
            )),
            ..self.row(&[it])
        };
        let held = Vec::from_iter(resources(&Resource::is_held).into_iter().map(with_reason));
        let is_young = |it: &Resource| it.is_young() && !it.is_in_trash();
        let young = resources(&is_young);
        let unknown = resources(&Resource::is_unknown);

        self.screen.fit(taken, |most| {
            if most == 0 {
                return self.headline();
            }
            let sections = [
                list(&self.screen, "By project", &by_project, most),
                list(&self.screen, "By tool", &by_tool, most),
                list(
                    &self.screen,
                    "To the trash, from which `lapse restore --last` brings it back",
                    &trashed,
                    most,
                ),
                list(&self.screen, "Idle, but stays", &held, most.div_ceil(2)),
                self.unknown(&unknown, most.div_ceil(2)),
                self.young(&young),
            ];
            let sections = sections.concat();
            self.headline() + if sections.is_empty() { "" } else { "\n" } + &sections
        })
    }

    fn headline(&self) -> String {
        let (summary, folder) = (self.plan.summary(), self.folder);
        let idle = self
            .idle
            .as_ref()
            .map_or(String::new(), |it| format!(", idle for {it} or more"));
        let words = match summary.delete {
            0 if self
                .screen
                .homes
                .iter()
                .any(|home| at_or_below(home, folder)) =>
            {
                format!("Nothing to free in {folder}{idle}. `lapse scan` shows what fills it.")
            }
            0 => format!(
                "Nothing to free in {folder}{idle}. `lapse clean ~` looks in all of your home folder."
            ),
            _ => format!("Free {} in {folder}{idle}:", show_bytes(summary.bytes)),
        };
        paint(BOLD, self.screen.wrapped("", words)) + "\n"
    }

    /// A row for each value of `key`, or with `-v` for each resource.
    fn summed<K: Ord>(&self, resources: Vec<&Resource>, key: impl Fn(&Resource) -> K) -> Vec<Row> {
        let mut groups: BTreeMap<_, Vec<&Resource>> = BTreeMap::new();
        for it in resources {
            groups
                .entry((key(it), self.screen.verbose.then(|| it.name())))
                .or_default()
                .push(it);
        }
        groups.values().map(|group| self.row(group)).collect()
    }

    /// Several paths go by the folder that has them all.
    fn row(&self, group: &[&Resource]) -> Row {
        let mut largest_first = group.to_vec();
        largest_first.sort_by_key(|it| std::cmp::Reverse(it.bytes));
        let mut words = Vec::new();
        for word in largest_first.iter().map(|it| what(it)) {
            words.extend((!words.contains(&word)).then_some(word));
        }
        let first = &name(group[0])[..];
        let has_all = |folder: &&[u8]| group.iter().all(|it| at_or_below(name(it), folder));
        let shared = std::iter::successors(Some(first), |it| parent_of(it)).find(has_all);
        Row {
            bytes: group
                .iter()
                .filter_map(|it| it.bytes)
                .reduce(u64::saturating_add),
            age: group
                .iter()
                .filter_map(|it| it.since)
                .max()
                .map(|it| self.plan.at.since(it)),
            name: shared.map_or(counted(group.len(), "object"), |it| {
                self.screen.words(Text::from(it))
            }),
            what: words.join(", "),
            remark: None,
        }
    }

    /// Many have one cause, which says what to do, and so is not cut.
    fn unknown(&self, resources: &[&Resource], most: usize) -> String {
        let mut causes: BTreeMap<&str, Vec<&Resource>> = BTreeMap::new();
        for it in resources {
            let cause = it.decision.evidence().map_or("", |it| &it.detail);
            causes.entry(cause).or_default().push(it);
        }
        let mut causes = Vec::from_iter(causes);
        causes.sort_by_key(|(_, group)| std::cmp::Reverse(group.len()));
        let line = |(cause, group): &(&str, Vec<&Resource>)| {
            let words = match group[..] {
                [one] if one.kind() == SOURCE => format!("Left out: {cause}."),
                [one] => format!("{} stays: {cause}.", one.name()),
                _ => format!(
                    "{} and {} more stay: {cause}.",
                    group[0].name(),
                    group.len() - 1
                ),
            };
            paint(YELLOW, self.screen.wrapped("", words)) + "\n"
        };
        let mut out: String = causes.iter().take(most).map(line).collect();
        if let Some(more @ 1..) = causes.len().checked_sub(most) {
            out += &(paint(
                YELLOW,
                format_args!("{more} more could not be checked; -v lists all."),
            ) + "\n");
        }
        out
    }

    fn young(&self, resources: &[&Resource]) -> String {
        if self.screen.verbose {
            let rows = Vec::from_iter(resources.iter().map(|it| self.row(&[it])));
            return list(&self.screen, "Used too recently", &rows, usize::MAX);
        }
        match resources.len() {
            0 => String::new(),
            count => {
                let mut words = format!("Used too recently: {count}.");
                let mut ages = resources
                    .iter()
                    .filter_map(|it| it.since)
                    .map(|it| self.plan.at.since(it));
                if ages.any(|age| age > 7 * DAY) {
                    words += " `--older-than 7d` may take more.";
                }
                paint(DIM, self.screen.wrapped("", words)) + "\n"
            }
        }
    }
}
