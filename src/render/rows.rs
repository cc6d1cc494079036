//! A plan as lines, which the text and Markdown views then format.

use std::cmp::Reverse;
use std::collections::HashSet;

use unicode_width::UnicodeWidthStr;

use super::comparison::Change;
use super::fleet;
use super::review::{HostPlan, Review};
use super::words::{
    IN_THE_TRASH, name_with_place, quiet_word, totals_of, why, why_changed, with_bytes,
};
use crate::model::{
    Ceiling, CeilingKey, Disk, HashMap, Plan, Resource, SOURCE, Text, Unit, below, counted,
    printable, show_bytes,
};
use crate::policy::show_age;

/// The widest that a column is padded to. A longer name shifts only the rest of its own line.
const NAME_COLUMN: usize = 64;

/// All text is safe to print.
pub enum Line {
    Heading {
        title: String,
        note: String,
    },
    /// `columns` has the name, age and size, padded.
    Resource {
        sign: char,
        columns: [String; 3],
        why: String,
    },
    Note(String),
}

pub struct Rows<'a> {
    plan: &'a Plan,
    /// How many deletions of one section are listed; half as many that are held or unknown. `None`
    /// lists all.
    limit: Option<usize>,
    /// The largest come first, rather than the first to go.
    is_by_size: bool,
    /// For each deletion, the first that it waits for, and how many it waits for.
    waits: HashMap<usize, (usize, usize)>,
    /// The units that are shown as one, each by the member that stands for it.
    units: HashMap<usize, &'a Unit>,
    /// Set where the lines are about a change of policy.
    compared: Option<&'a HostPlan>,
    lines: Vec<Line>,
}

/// The member whose decision says most about its unit.
fn speaker(plan: &Plan, unit: &Unit) -> usize {
    let rank = |index: &usize| {
        let resource = &plan.resources[*index];
        let through = resource
            .decision
            .evidence()
            .and_then(|evidence| evidence.through);
        let follows_a_member =
            through.is_some_and(|holder| unit.members.binary_search(&holder).is_ok());
        (
            quiet_word(resource).is_some(),
            follows_a_member,
            resource.step(),
        )
    };
    unit.members
        .iter()
        .copied()
        .min_by_key(rank)
        .expect("a unit has members")
}

pub fn sign(resource: &Resource) -> char {
    if resource.goes() {
        '-'
    } else if resource.is_unknown() {
        '?'
    } else {
        '='
    }
}

impl<'a> Rows<'a> {
    fn new(plan: &'a Plan, limit: Option<usize>) -> Self {
        let mut waits = HashMap::default();
        for edge in plan.order() {
            let (_, count) = waits.entry(edge.to).or_insert((edge.from, 0));
            *count += 1;
        }
        Self {
            plan,
            limit,
            is_by_size: false,
            waits,
            units: HashMap::default(),
            compared: None,
            lines: Vec::new(),
        }
    }

    /// One section for each rule, in the order of their first deletions or of their sizes.
    pub fn of_plan(plan: &'a Plan, limit: Option<usize>, review: &Review) -> Vec<Line> {
        let Review {
            is_by_size,
            is_narrow,
            ..
        } = *review;
        let mut rows = Self {
            is_by_size,
            ..Self::new(plan, limit)
        };
        let mut by_rule = vec![Vec::new(); plan.rules.len()];
        rows.units
            .extend(plan.units.joint().map(|unit| (speaker(plan, unit), unit)));
        let is_shown_by_itself = |(index, _): &(usize, &Resource)| {
            rows.units.contains_key(index)
                || plan
                    .units
                    .of(*index)
                    .is_none_or(|unit| unit.members.len() == 1)
        };
        for (index, resource) in plan.listed().filter(is_shown_by_itself) {
            let rules = if resource.kind() == SOURCE {
                &resource.rules[..]
            } else {
                &resource.rules[..1]
            };
            for rule in rules {
                by_rule[*rule as usize].push(index);
            }
        }
        let mut sections: Vec<_> = (0..).zip(by_rule).collect();
        sections.sort_by_cached_key(|(_, members)| {
            members
                .iter()
                .filter_map(|index| plan.resources[*index].step())
                .min()
                .unwrap_or(u32::MAX)
        });
        if is_by_size {
            sections.sort_by_cached_key(|(_, members)| Reverse(rows.bytes(members)));
        }
        if is_narrow {
            let evidence = plan
                .listed()
                .filter_map(|(_, resource)| resource.decision.evidence());
            let holders: HashSet<_> = evidence.filter_map(|evidence| evidence.through).collect();
            let is_concerned = |index: &usize| {
                holders.contains(index) || quiet_word(&plan.resources[*index]).is_none()
            };
            for (_, members) in &mut sections {
                members.retain(is_concerned);
            }
            sections.retain(|(_, members)| !members.is_empty());
        }
        for (rule, members) in sections {
            let summary = &plan.rules[rule as usize];
            rows.lines.push(Line::Heading {
                title: printable(&summary.address),
                note: summary.terms.clone(),
            });
            if members.is_empty() {
                let is_shared = plan
                    .listed()
                    .any(|(_, resource)| resource.rules.contains(&rule));
                let note = match (is_shared, summary.unread) {
                    (true, _) => "all that it matches is listed under another rule",
                    (_, true) if !summary.is_selected => "not selected",
                    (_, true) => "could not be read",
                    _ => "matches nothing",
                };
                rows.lines.push(Line::Note(note.into()));
            }
            rows.section(members, true);
            rows.ceilings(
                plan.ceilings
                    .iter()
                    .filter(|it| it.rule == rule && it.device.is_none())
                    .collect(),
            );
        }
        plan.disks.iter().for_each(|disk| rows.disk(disk));
        aligned(rows.lines)
    }

    pub fn of_change(review: &'a Review, change: Change, limit: Option<usize>) -> Vec<Line> {
        let mut lines = match review.is_fleet {
            true => fleet::change_lines(review, change, limit.unwrap_or(usize::MAX)),
            false => Self::of_one_change(&review.hosts[0], change, limit),
        };
        if change == Change::AtRisk {
            let listed: usize = review
                .hosts
                .iter()
                .map(|host| host.changed(change).len())
                .sum();
            let elsewhere = review.total(change).0 - listed;
            lines.extend(
                (listed > 0 && elsewhere > 0)
                    .then(|| Line::Note(format!("and {elsewhere} in the other sections"))),
            );
        }
        lines
    }

    fn of_one_change(host: &'a HostPlan, change: Change, limit: Option<usize>) -> Vec<Line> {
        let mut rows = Self {
            compared: Some(host),
            ..Self::new(&host.plan, limit)
        };
        if change == Change::AtRisk {
            rows.list(host.changed(change), limit, "at risk");
        } else {
            rows.section(host.changed(change), false);
        }
        aligned(rows.lines)
    }

    /// A ceiling that several rules share is shown once.
    fn disk(&mut self, disk: &Disk) {
        let on_it = self
            .plan
            .ceilings
            .iter()
            .filter(|it| it.device == Some(disk.pool.space.device));
        let mut ceilings: Vec<&Ceiling> = on_it.collect();
        ceilings.sort_by_key(|it| (it.key, it.target));
        ceilings.dedup_by_key(|it| (it.key, it.target));
        self.lines.push(Line::Heading {
            title: printable(format_args!("filesystem {}", disk.name())),
            note: String::new(),
        });
        self.ceilings(ceilings);
    }

    /// A rule's subtotal, and a line for its trash.
    fn subtotal(&self, members: &[usize]) -> Vec<Line> {
        let is_kept_in_trash = |resource: &&Resource| quiet_word(resource) == Some(IN_THE_TRASH);
        let (trash, rest): (Vec<&Resource>, Vec<&Resource>) =
            self.with_their_units(members).partition(is_kept_in_trash);
        let mut notes = Vec::from_iter((!rest.is_empty()).then(|| totals_of(&rest)));
        if !trash.is_empty() {
            let count = with_bytes(
                format!("{} {IN_THE_TRASH}", trash.len()),
                trash.iter().filter_map(|it| it.bytes).sum(),
            );
            let next = trash.iter().filter_map(|it| super::why::due(it)).min();
            notes.push(
                count
                    + &next
                        .map(|due| {
                            format!(
                                ", to be purged in {} or later",
                                show_age(due.since(self.plan.at))
                            )
                        })
                        .unwrap_or_default(),
            );
        }
        notes.into_iter().map(Line::Note).collect()
    }

    fn section(&mut self, mut members: Vec<usize>, count_the_quiet: bool) {
        let resources = &self.plan.resources;
        let subtotal = if count_the_quiet {
            self.subtotal(&members)
        } else {
            Vec::new()
        };
        let mut take = |is: &dyn Fn(&Resource) -> bool| {
            members
                .extract_if(.., |index| is(&resources[*index]))
                .collect::<Vec<_>>()
        };
        let quiet = take(&|resource| {
            count_the_quiet && self.limit.is_some() && quiet_word(resource).is_some()
        });
        let going = take(&Resource::goes);
        let unknown = take(&Resource::is_unknown);
        let half = self.limit.map(|limit| limit.div_ceil(2));
        self.list(going, self.limit, "to delete");
        self.list(members, half, if count_the_quiet { "held" } else { "kept" });
        self.list(unknown, half, "unknown");
        if self.is_by_size {
            self.list(quiet, half, "not due");
        }
        self.lines.extend(subtotal);
    }

    /// These resources, and the rest of each unit that one of them stands for.
    fn with_their_units<'s>(
        &'s self,
        indices: &'s [usize],
    ) -> impl Iterator<Item = &'a Resource> + 's {
        let members = |index: &'s usize| {
            self.units
                .get(index)
                .map_or(std::slice::from_ref(index), |unit| &unit.members)
        };
        indices
            .iter()
            .flat_map(members)
            .map(|index| &self.plan.resources[*index])
    }

    fn bytes(&self, indices: &[usize]) -> u64 {
        self.with_their_units(indices)
            .filter_map(|it| it.bytes)
            .fold(0, u64::saturating_add)
    }

    /// A line for the whole unit, and below it one for each member.
    fn unit(&mut self, speaker: usize, unit: &Unit) {
        let resources = &self.plan.resources;
        let mut members = unit.members.clone();
        members.sort_by_key(|index| (resources[*index].step(), *index != speaker));
        let all = || members.iter().map(|index| &resources[*index]);
        let age = all()
            .filter_map(|it| it.since)
            .max()
            .map(|since| show_age(self.plan.at.since(since)));
        let bytes = all().filter_map(|it| it.bytes).reduce(u64::saturating_add);
        self.lines.push(Line::Resource {
            sign: sign(&resources[speaker]),
            columns: [
                printable(format_args!("unit {}", unit.name)),
                age.unwrap_or_default(),
                bytes.map(show_bytes).unwrap_or_default(),
            ],
            why: counted(members.len(), "member"),
        });
        let shown = self.limit.unwrap_or(usize::MAX).min(members.len());
        for &index in &members[..shown] {
            let resource = &resources[index];
            let name = if resource.kind().is_path() {
                format!("  {}", resource.name())
            } else {
                format!("  {} {}", resource.kind().word(), name_with_place(resource))
            };
            self.lines.push(self.line_named(index, name));
        }
        if shown < members.len() {
            self.lines.push(Line::Note(format!(
                "  … and {} more in it",
                members.len() - shown
            )));
        }
    }

    /// Lists up to `limit` resources, and counts the rest. Live ones and what could not be read are chosen first,
    /// and then the largest.
    fn list(&mut self, mut members: Vec<usize>, limit: Option<usize>, word: &str) {
        let resources = &self.plan.resources;
        let mut rest = Vec::new();
        if let Some(limit) = limit.filter(|limit| members.len() > limit + 1) {
            let rank = |index: &usize| {
                let all = || self.with_their_units(std::slice::from_ref(index));
                let is_live =
                    all().any(|it| it.removal().is_some_and(|removal| removal.live.is_some()));
                let bytes = all().filter_map(|it| it.bytes).reduce(u64::saturating_add);
                let is_a_source = resources[*index].kind() == SOURCE;
                (Reverse(is_live || is_a_source), Reverse(bytes), *index)
            };
            members.select_nth_unstable_by_key(limit, rank);
            rest = members.split_off(limit);
        }
        // `app.log.2` comes before `app.log.10`.
        let names: HashMap<usize, String> = members
            .iter()
            .map(|index| (*index, resources[*index].name().to_string()))
            .collect();
        members.sort_by(|a, b| natord::compare(&names[a], &names[b]).then(a.cmp(b)));
        members.sort_by_key(|index| (resources[*index].step(), quiet_word(&resources[*index])));
        if self.is_by_size {
            members.sort_by_cached_key(|index| Reverse(self.bytes(&[*index])));
        }
        for index in members {
            match self.units.get(&index) {
                Some(unit) => self.unit(index, unit),
                None => self.lines.push(self.line(index)),
            }
        }
        if !rest.is_empty() {
            let bytes = self.bytes(&rest);
            self.lines.push(Line::Note(with_bytes(
                format!("… and {} more {word}", self.with_their_units(&rest).count()),
                bytes,
            )));
        }
    }

    fn line(&self, index: usize) -> Line {
        let resource = &self.plan.resources[index];
        // A rule's heading tells the kind of what it lists, except for what a record owns. There
        // the kind is added, unless the name is a path.
        let is_of_another_kind = resource
            .rules
            .first()
            .is_some_and(|rule| self.plan.rules[*rule as usize].kind != resource.kind());
        let is_owned =
            is_of_another_kind && !resource.kind().is_path() && resource.kind() != SOURCE;
        let name = if is_owned {
            format!("{} {}", resource.kind().word(), resource.name())
        } else {
            name_with_place(resource)
        };
        self.line_named(index, name)
    }

    fn line_named(&self, index: usize, name: String) -> Line {
        let resource = &self.plan.resources[index];
        let mut why = self
            .compared
            .map_or_else(|| why(resource), |host| why_changed(host, index));
        if let Some((first, count)) = self.waits.get(&index) {
            let first = &self.plan.resources[*first];
            let name = below(first.name(), resource.name())
                .map_or_else(|| first.name().clone(), Text::from);
            why += &format!(", after {} {name}", first.kind().word());
            if *count > 1 {
                why += &format!(" and {} more", count - 1);
            }
        }
        let age = resource
            .since
            .map(|since| show_age(self.plan.at.since(since)));
        Line::Resource {
            sign: sign(resource),
            columns: [
                printable(name),
                age.unwrap_or_default(),
                resource.bytes.map(show_bytes).unwrap_or_default(),
            ],
            why: printable(why),
        }
    }

    fn ceilings(&mut self, mut ceilings: Vec<&Ceiling>) {
        let all = ceilings.len();
        if let Some(limit) = self.limit
            && all > 3
        {
            ceilings.retain(|ceiling| {
                ceiling.key != CeilingKey::MaxCount || ceiling.before > ceiling.target
            });
            ceilings.sort_by_key(|ceiling| (ceiling.met == Some(true), Reverse(ceiling.key)));
            ceilings.truncate(limit.div_ceil(2));
        }
        for ceiling in &ceilings {
            let [before, after, target] = [ceiling.before, ceiling.after, ceiling.target]
                .map(|amount| amount.map_or("?".into(), |amount| ceiling.key.show(amount)));
            let scope = ceiling
                .scope
                .as_ref()
                .filter(|_| ceiling.device.is_none())
                .map(|scope| format!(" for {}", printable(scope)))
                .unwrap_or_default();
            let verdict = match ceiling.met {
                Some(true) => "",
                Some(false) => ", NOT MET",
                None if ceiling.before.is_none() => ", UNKNOWN",
                None => ", leaving out what is unknown",
            };
            let key = ceiling.key.spelling();
            self.lines.push(Line::Note(format!(
                "{key}{scope}: {before} → {after}, target {target}{verdict}"
            )));
        }
        let left_out = all - ceilings.len();
        if left_out > 0 {
            self.lines.push(Line::Note(format!(
                "… and {} more",
                counted(left_out, "ceiling")
            )));
        }
    }
}

pub fn aligned(mut lines: Vec<Line>) -> Vec<Line> {
    /// A cause that is longer than this is not repeated on the next line.
    const LONG: usize = 200;
    let mut above = String::new();
    for line in &mut lines {
        match line {
            Line::Resource { sign: '?', why, .. } if why.len() > LONG && *why == above => {
                *why = "unknown: as above".into()
            }
            Line::Resource { why, .. } if why.len() > LONG => above.clone_from(why),
            _ => above.clear(),
        }
    }
    let mut widths = [0; 3];
    for line in &lines {
        if let Line::Resource { columns, .. } = line {
            widths = std::array::from_fn(|at| widths[at].max(columns[at].width().min(NAME_COLUMN)));
        }
    }
    for line in &mut lines {
        if let Line::Resource {
            columns: [name, age, size],
            ..
        } = line
        {
            name.push_str(&" ".repeat(widths[0].saturating_sub(name.width())));
            *age = format!("{age:>0$}", widths[1]);
            *size = format!("{size:>0$}", widths[2]);
        }
    }
    lines
}
