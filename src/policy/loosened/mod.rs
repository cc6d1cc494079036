//! The safeguards that one policy has and another has loosened, in words.
//!
//! It compares keys, so a changed pattern or condition is listed even if it became narrower. So is a new rule, and
//! a change to a list, to the policy's `name`, or to a default that the host overrides. A rule that is dropped is
//! listed if another that keeps less could match the same resources, and one that is narrowed if the host has such
//! a resource. A renamed rule is compared with the old rule that had the same scope.

mod overlaps;

use std::collections::BTreeSet;
use std::fmt::Display;

use super::{Floor, Guard, Key, Lean, OverLimit, Policy, Retention, Rule, Sizing, show_duration};
use crate::model::{Plan, show_bytes};

/// Each policy comes with its plan for the same host.
pub fn loosened((old, before): (&Policy, &Plan), (new, after): (&Policy, &Plan)) -> Vec<String> {
    let mut lines = of_guard(&old.guard, &new.guard).about("[guard]");
    if let Some(name) = old.name.as_ref().filter(|_| old.name != new.name) {
        lines.push(format!(
            "the policy is no longer named {name}, and so loses its state"
        ));
    }
    // Where this host has a value of its own, the rules show no change.
    for (name, was) in &old.defaults {
        let is_hidden = old.variables.get(name) == new.variables.get(name);
        if let Some(is) = new.defaults.get(name).filter(|is| *is != was && is_hidden) {
            lines.push(format!(
                "{name} has the default {is} in place of {was}, which may keep less on other hosts"
            ));
        }
    }
    for (name, is) in &new.tables {
        // A new list can only keep more. A new `[docker]` replaces defaults.
        let was = old.tables.get(name).map(Vec::as_slice);
        if let Some(was) = was.or((!name.contains('.')).then_some(&[])) {
            lines.extend(of_table(was, is).about(&format!("[{name}]")));
        }
    }
    for rule in new.rules.iter().filter(|rule| !rule.is_off()) {
        match counterpart(rule, new, old) {
            Some(old) if !old.is_off() => lines.extend(of_rule(old, rule).about(&rule.address)),
            Some(_) => lines.push(format!(
                "{} is switched on ({})",
                rule.address,
                rule.terms(rule.retention)
            )),
            None => lines.push(format!(
                "{} is new ({})",
                rule.address,
                rule.terms(rule.retention)
            )),
        }
    }
    for rule in old.rules.iter().filter(|rule| rule.is_off()) {
        match counterpart(rule, old, new) {
            None => lines.push(format!(
                "{}, which was off and so kept what it matched, is gone",
                rule.address
            )),
            Some(new) if new.is_off() => {
                lines.extend(of_what_is_off(rule, new).about(&rule.address))
            }
            Some(_) => {}
        }
    }
    for (left, stayed) in overlaps::parted_rules((old, before), (new, after)) {
        let (left, stayed) = (old.rule(left), new.rule(stayed));
        let mut lost = of_terms(left, stayed);
        for key in ["keep_if", "ttl", "expires"] {
            lost.items(key, Lean::Keeps, written(left, key), written(stayed, key));
        }
        let subject = format!(
            "{} may no longer keep something from {}, for which",
            left.address, stayed.address
        );
        lines.extend(lost.0.iter().map(|line| format!("{subject} {line}")));
    }
    // A changed command is quoted, and may have a token from a variable.
    for policy in [old, new] {
        for name in &policy.named.secrets {
            let value = serde_json::json!(policy.variables[name]).to_string();
            let value = &value[1..value.len() - 1];
            if value.len() >= 4 {
                lines
                    .iter_mut()
                    .for_each(|line| *line = line.replace(value, &format!("${{{name}}}")));
            }
        }
    }
    lines
}

fn written<'r>(rule: &'r Rule, key: &str) -> &'r [String] {
    rule.written.get(key).map_or(&[], Vec::as_slice)
}

/// The rule of `other` that has this one's address. Failing that, one with its scope that has been renamed.
fn counterpart<'p>(rule: &Rule, own: &Policy, other: &'p Policy) -> Option<&'p Rule> {
    let scope = |rule: &Rule| {
        let widening = rule
            .kind
            .all_keys()
            .into_iter()
            .filter(|key| key.lean == Some(Lean::Widens));
        (
            rule.kind.word,
            widening
                .map(|key| rule.written.get(key.name).cloned())
                .collect::<Vec<_>>(),
        )
    };
    let is_renamed = |it: &&Rule| {
        own.rules.iter().all(|own| own.address != it.address) && scope(it) == scope(rule)
    };
    other
        .rules
        .iter()
        .find(|it| it.address == rule.address)
        .or_else(|| other.rules.iter().find(is_renamed))
}

#[derive(Default)]
struct Lines(Vec<String>);

impl Lines {
    fn about(self, subject: &str) -> Vec<String> {
        self.0
            .iter()
            .map(|line| format!("{subject}: {line}"))
            .collect()
    }

    /// For a key that keeps more the higher it is, and nothing where it is missing.
    fn lowered<T: PartialOrd + Copy, S: Display>(
        &mut self,
        key: &str,
        old: Option<T>,
        new: Option<T>,
        show: impl Fn(T) -> S,
    ) {
        match (old, new) {
            (Some(old), None) => self
                .0
                .push(format!("{key} is dropped; it was {}", show(old))),
            (Some(old), Some(new)) if new < old => {
                self.0
                    .push(format!("{key} falls from {} to {}", show(old), show(new)))
            }
            _ => {}
        }
    }

    /// For a limit on what one run deletes.
    fn raised<T: PartialOrd + Copy, S: Display>(
        &mut self,
        key: &str,
        old: Option<T>,
        new: Option<T>,
        show: impl Fn(T) -> S,
    ) {
        match (old, new) {
            (Some(old), Some(new)) if new > old => {
                self.0
                    .push(format!("{key} rises from {} to {}", show(old), show(new)))
            }
            (_, None) => self.lowered(key, old, None, show),
            _ => {}
        }
    }

    /// For a key that deletes more the lower it is, and nothing where it is missing.
    fn tightened<T: PartialOrd + Copy, S: Display>(
        &mut self,
        key: &str,
        old: Option<T>,
        new: Option<T>,
        show: impl Fn(T) -> S,
    ) {
        match (old, new) {
            (None, Some(new)) => self.0.push(format!("{key} is new, at {}", show(new))),
            _ => self.lowered(key, old.filter(|_| new.is_some()), new, show),
        }
    }

    /// For a ceiling on free space. A share and an amount cannot be compared, so such a change is named.
    fn more_free(&mut self, key: &str, old: Option<Sizing>, new: Option<Sizing>) {
        let asks_no_more = |old: Sizing, new: Sizing| match (old, new) {
            (Sizing::Percent(old), Sizing::Percent(new)) => new <= old,
            (Sizing::Percent(_), _) | (_, Sizing::Percent(_)) => false,
            _ => new.of(0) <= old.of(0),
        };
        match (old, new) {
            (None, Some(new)) => self.0.push(format!("{key} is new, at {new}")),
            (Some(old), Some(new)) if !asks_no_more(old, new) => {
                self.0.push(format!("{key} goes from {old} to {new}"))
            }
            _ => {}
        }
    }

    fn items(&mut self, key: &str, lean: Lean, old: &[String], new: &[String]) {
        let only_in = |these: &[String], those: &[String]| {
            let own: Vec<&str> = these
                .iter()
                .filter(|item| !those.contains(item))
                .map(String::as_str)
                .collect();
            (!own.is_empty()).then(|| own.join(", "))
        };
        let line = match (lean, only_in(old, new), only_in(new, old)) {
            (Lean::Waives, _, None) => return,
            (Lean::Widens | Lean::Waives, _, Some(added)) if added == "false" => return,
            (_, Some(dropped), Some(added)) => {
                format!("{key} has {added} in place of {dropped}, which may keep less")
            }
            (Lean::Keeps | Lean::Either, Some(dropped), None) => {
                format!("{key} no longer has {dropped}")
            }
            (Lean::Widens | Lean::Waives | Lean::Either, None, Some(added)) if old.is_empty() => {
                format!("{key} is now {added}")
            }
            (Lean::Widens | Lean::Waives | Lean::Either, None, Some(added)) => {
                format!("{key} now also has {added}")
            }
            // With no pattern left, a selector matches everything.
            (Lean::Widens, Some(dropped), None) if new.is_empty() && dropped.starts_with('"') => {
                format!("{key} is dropped; it was {dropped}")
            }
            _ => return,
        };
        self.0.push(line);
    }

    /// `turn` gives the lean that a key has in these rules.
    fn keys(&mut self, old: &Rule, new: &Rule, turn: impl Fn(Lean) -> Lean) {
        for key in new.kind.all_keys() {
            let [was, is] = [old, new].map(|rule| written(rule, key.name));
            if let Some(lean) = key.lean {
                self.items(key.name, turn(lean), was, is);
            }
        }
    }
}

fn of_guard(old: &Guard, new: &Guard) -> Lines {
    let mut lines = Lines::default();
    lines.items("protect", Lean::Keeps, &old.protect, &new.protect);
    lines.raised("max_deletes", old.max_deletes, new.max_deletes, |count| {
        count
    });
    lines.raised("max_bytes", old.max_bytes, new.max_bytes, show_bytes);
    let was_limited = old.max_deletes.or(old.max_bytes).is_some();
    if was_limited
        && (old.over_limit, new.over_limit) == (OverLimit::Refuse, OverLimit::OldestFirst)
    {
        lines
            .0
            .push("a plan over the limit is no longer refused".into());
    }
    if new.local_pids && !old.local_pids {
        lines.0.push("local_pids is now true".into());
    }
    let silenced = new.allow.iter().filter(|code| !old.allow.contains(code));
    lines
        .0
        .extend(silenced.map(|code| format!("allow now silences {}", code.word())));
    lines
}

fn of_table(old: &[(Key, Vec<String>)], new: &[(Key, Vec<String>)]) -> Lines {
    let mut lines = Lines::default();
    let mut seen = BTreeSet::new();
    for (key, _) in old
        .iter()
        .chain(new)
        .filter(|(key, _)| seen.insert(key.name))
    {
        let [was, is] = [old, new].map(|table| {
            let entry = table.iter().find(|(own, _)| own.name == key.name);
            entry.map_or(&[][..], |(_, items)| items)
        });
        if let Some(lean) = key.lean {
            lines.items(key.name, lean, was, is);
        }
    }
    lines
}

fn of_rule(old: &Rule, new: &Rule) -> Lines {
    let mut lines = of_terms(old, new);
    lines.lowered("drain", Some(old.drain), Some(new.drain), show_duration);
    lines.keys(old, new, |lean| lean);
    lines
}

/// Retention, floors, ceilings and limits.
fn of_terms(old: &Rule, new: &Rule) -> Lines {
    let mut lines = Lines::default();
    let span = |rule: &Rule| match rule.retention? {
        Retention::After(span) => Some(span),
        Retention::Immediate => Some(std::time::Duration::ZERO),
        Retention::Off => None,
    };
    let show_retention = |span: std::time::Duration| {
        if span.is_zero() {
            "immediate".into()
        } else {
            show_duration(span)
        }
    };
    lines.tightened("retention", span(old), span(new), show_retention);
    // A `min_age` that is added may be lower than the default of a ceiling.
    let default = old
        .ceilings()
        .next()
        .and(new.min_age)
        .map(|_| super::CEILING_MIN_AGE);
    lines.lowered(
        "min_age",
        old.min_age.or(default),
        new.min_age,
        show_duration,
    );
    lines.lowered("due_for", old.due_for, new.due_for, show_duration);
    lines.lowered("quarantine", old.quarantine, new.quarantine, show_duration);
    for floor in Floor::ALL {
        let count = |rule: &Rule| {
            rule.floors
                .iter()
                .find(|(own, _)| *own == floor)
                .map(|(_, count)| *count)
        };
        lines.lowered(floor.key(), count(old), count(new), |count| count);
    }
    lines.tightened("gone_after", old.gone_after, new.gone_after, show_duration);
    lines.tightened("max_count", old.max_count, new.max_count, |count| count);
    lines.tightened("max_size", old.max_size, new.max_size, show_bytes);
    lines.tightened("trim_to", old.trim_to, new.trim_to, show_bytes);
    lines.more_free("min_free", old.min_free, new.min_free);
    lines.more_free("min_free_inodes", old.min_free_inodes, new.min_free_inodes);
    lines.raised("max_deletes", old.max_deletes, new.max_deletes, |count| {
        count
    });
    lines.raised("max_share", old.max_share, new.max_share, Sizing::Percent);
    lines
}

/// A rule that is off keeps what it matches, so there it is a narrower scope that loosens.
fn of_what_is_off(old: &Rule, new: &Rule) -> Lines {
    let mut lines = Lines::default();
    lines.keys(old, new, |lean| match lean {
        Lean::Keeps => Lean::Widens,
        Lean::Widens => Lean::Keeps,
        Lean::Waives | Lean::Either => lean,
    });
    lines
}
