//! What `lapse scan` has found, on one screen or as JSON.

use std::fmt::Write;

use serde_json::{Value, json};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::{BOLD, CYAN, DIM, GREEN, YELLOW, json::FORMAT_VERSION, paint};
use crate::model::census::{Branch, Census, Coverage, Finding};
use crate::model::{Text, below, counted, printable, show_bytes};
use crate::policy::show_age;

/// How many lines each section has, without `-v`.
const BRANCHES: usize = 8;
const FINDINGS: usize = 8;
const DELETED: usize = 3;
/// A branch is shown only if it has one part in this many of all.
const SMALLEST_SHARE: u64 = 100;

pub struct Screen<'a> {
    pub census: &'a Census,
    /// `None` if the output is no terminal, so that no line is cut.
    pub width: Option<usize>,
    pub verbose: bool,
    /// Only the totals are shown.
    pub quiet: bool,
    /// The command to run next, and what it does.
    pub next: (String, &'a str),
}

/// A branch that is shown, with how deep it is and the folder that its name starts from.
struct Twig<'a> {
    branch: &'a Branch,
    depth: usize,
    from: &'a Text,
}

/// A folder with nearly all of its bytes in one child says nothing by itself, so that child stands for it.
fn opened(branch: &Branch) -> &Branch {
    match branch.children.first() {
        Some(child) if child.bytes >= branch.bytes / 20 * 19 => opened(child),
        _ => branch,
    }
}

/// The largest branches, in the order of a tree. Each is opened before anything smaller is shown.
fn twigs(top: &Branch, most: usize) -> Vec<Twig<'_>> {
    let mut shown: Vec<Twig> = Vec::new();
    let mut waiting: Vec<Twig> = children_of(top, 0).collect();
    while shown.len() < most {
        let Some(largest) = (0..waiting.len())
            .rev()
            .max_by_key(|place| waiting[*place].branch.bytes)
        else {
            break;
        };
        let twig = waiting.remove(largest);
        if twig.branch.bytes < top.bytes / SMALLEST_SHARE {
            break;
        }
        // The top level says most, so one deep branch may not take all the lines.
        if twig.depth > 0
            && shown.len() + waiting.iter().filter(|it| is_main(it, top)).count() >= most
        {
            continue;
        }
        waiting.extend(children_of(twig.branch, twig.depth + 1));
        let parent = shown.iter().position(|it| it.branch.path == *twig.from);
        let start = parent.map_or(0, |parent| parent + 1);
        let end = start
            + shown[start..]
                .iter()
                .take_while(|it| it.depth >= twig.depth)
                .count();
        shown.insert(end, twig);
    }
    shown
}

fn is_main(twig: &Twig, top: &Branch) -> bool {
    twig.depth == 0 && twig.branch.bytes >= top.bytes / 20
}

fn children_of(parent: &Branch, depth: usize) -> impl Iterator<Item = Twig<'_>> {
    parent.children.iter().map(move |child| Twig {
        branch: opened(child),
        depth,
        from: &parent.path,
    })
}

fn bar(part: u64, whole: u64, width: usize) -> String {
    let share = part as f64 / whole.max(1) as f64;
    let filled = ((share * width as f64).round() as usize).clamp(usize::from(part > 0), width);
    "█".repeat(filled) + &paint(DIM, "░".repeat(width - filled))
}

/// Takes what is too much from the start, since the end of a path says most.
pub(super) fn cut_start(text: &str, room: usize) -> String {
    if text.width() <= room {
        return text.into();
    }
    let end = fitting(text.chars().rev(), room);
    "…".chars().chain(end.into_iter().rev()).collect()
}

fn cut_end(text: &str, room: usize) -> String {
    if text.width() <= room {
        return text.into();
    }
    fitting(text.chars(), room)
        .into_iter()
        .chain(['…'])
        .collect()
}

/// As many as leave room for an ellipsis.
fn fitting(characters: impl Iterator<Item = char>, room: usize) -> Vec<char> {
    let mut used = 1;
    let fits = |character: &char| {
        used += character.width().unwrap_or(0);
        used <= room
    };
    characters.take_while(fits).collect()
}

fn padded(text: &str, width: usize) -> String {
    format!("{text}{}", " ".repeat(width.saturating_sub(text.width())))
}

impl Screen<'_> {
    pub fn text(&self) -> String {
        let sections = [
            self.filesystem(),
            self.largest(),
            self.found(),
            self.deleted(),
            self.coverage(),
            self.gaps(),
        ];
        let mut out: String = sections
            .iter()
            .filter(|section| !section.is_empty())
            .map(|section| format!("{section}\n"))
            .collect();
        let (command, purpose) = &self.next;
        let _ = writeln!(
            out,
            "{} {}  {}",
            paint(BOLD, "Next:"),
            printable(command),
            paint(DIM, purpose)
        );
        out
    }

    fn bar_width(&self) -> usize {
        if self.width.is_some_and(|width| width >= 120) {
            20
        } else {
            10
        }
    }

    /// What is left of a line after a size and a bar.
    fn room(&self) -> usize {
        self.width.map_or(usize::MAX, |width| {
            width.saturating_sub(self.bar_width() + 13).max(20)
        })
    }

    fn limit(&self, usual: usize) -> usize {
        if self.verbose {
            usize::MAX
        } else if self.quiet {
            0
        } else {
            usual
        }
    }

    fn row(&self, out: &mut String, bytes: u64, whole: u64, rest: impl std::fmt::Display) {
        let _ = writeln!(
            out,
            "{:>10} {} {rest}",
            show_bytes(bytes),
            bar(bytes, whole, self.bar_width())
        );
    }

    /// A path from the scanned folder.
    fn name(&self, path: &Text) -> String {
        match below(path, &self.census.top.path) {
            Some(rest) => printable(Text::from(rest)),
            None if *path == self.census.top.path => ".".into(),
            None => printable(path),
        }
    }

    fn filesystem(&self) -> String {
        let Census {
            mount_point, space, ..
        } = self.census;
        let used = space.total - space.free;
        let percent = |part: u64, whole: u64| (part as f64 * 100.0 / whole as f64).ceil();
        let mut words = format!(
            "{}% of {} used, {} free",
            percent(used, space.total),
            show_bytes(space.total),
            show_bytes(space.free)
        );
        if space.inodes > 0 {
            words += &format!(
                "; {}% of inodes",
                percent(space.inodes.saturating_sub(space.free_inodes), space.inodes)
            );
        }
        let mut out = paint(BOLD, printable(format_args!("Filesystem {mount_point}"))) + "\n";
        self.row(&mut out, used, space.total, words);
        out
    }

    fn largest(&self) -> String {
        let top = &self.census.top;
        let at_least = if self.census.unreadable.count > 0 {
            "at least "
        } else {
            ""
        };
        let title = printable(format_args!(
            "{} has {at_least}{}",
            top.path,
            show_bytes(top.bytes)
        ));
        let mut out = paint(BOLD, title) + "\n";
        for Twig {
            branch,
            depth,
            from,
        } in twigs(top, self.limit(BRANCHES))
        {
            let name = Text::from(below(&branch.path, from).unwrap_or(&branch.path));
            let name = printable(name) + if branch.is_folder { "/" } else { "" };
            let name = cut_start(&name, self.room().saturating_sub(2 * depth));
            self.row(
                &mut out,
                branch.bytes,
                top.bytes,
                "  ".repeat(depth) + &name,
            );
        }
        out
    }

    fn found(&self) -> String {
        let Census { found, at, .. } = self.census;
        let Some(largest) = found.first() else {
            return paint(BOLD, "Nothing here is recognised as clutter.") + "\n";
        };
        let idle: u64 = found
            .iter()
            .filter(|it| it.held_by.is_empty())
            .map(|it| it.own_bytes)
            .sum();
        let mut out = paint(
            BOLD,
            format_args!("Recognised: {} that nothing holds", show_bytes(idle)),
        ) + "\n";
        let (shown, rest) = found.split_at(self.limit(FINDINGS).min(found.len()));
        let what_width = shown.iter().map(|it| it.what.len()).max().unwrap_or(0);
        let room = self.room().saturating_sub(what_width + 8);
        let name_width = shown
            .iter()
            .map(|it| self.name(&it.name).width())
            .max()
            .unwrap_or(0)
            .min(room);
        for finding in shown {
            let age = finding
                .since
                .map(|since| show_age(at.since(since)))
                .unwrap_or_default();
            let name = cut_start(&self.name(&finding.name), room);
            let mut line = format!("{age:>5} {:<what_width$}  ", finding.what);
            let mut below_it = None;
            match status(finding) {
                None => line += &name,
                Some((style, words)) if name_width + 2 + words.width() <= room => {
                    line += &format!("{}  {}", padded(&name, name_width), paint(style, words))
                }
                Some((style, words)) => {
                    line += &name;
                    below_it = Some(paint(style, cut_end(&words, self.room() - 6)));
                }
            }
            self.row(&mut out, finding.bytes, largest.bytes, line);
            if let Some(words) = below_it {
                let _ = writeln!(out, "{}{words}", " ".repeat(self.bar_width() + 18));
            }
        }
        if !rest.is_empty() {
            let bytes = show_bytes(rest.iter().map(|it| it.own_bytes).sum());
            let _ = writeln!(
                out,
                "{}",
                paint(
                    DIM,
                    format_args!("{bytes:>10} in {} more; -v lists all", rest.len())
                )
            );
        }
        out
    }

    fn deleted(&self) -> String {
        let files = &self.census.deleted_but_open;
        let Some(largest) = files.first() else {
            return String::new();
        };
        let total = show_bytes(files.iter().map(|file| file.bytes).sum());
        let title = format!(
            "Deleted but still open: {total} in {}, free once closed",
            counted(files.len(), "file")
        );
        let mut out = paint(BOLD, title) + "\n";
        for file in files.iter().take(self.limit(DELETED)) {
            let process = printable(format_args!("process {} ({})", file.pid, file.command));
            let name = cut_start(
                &self.name(&file.name),
                self.room().saturating_sub(process.width() + 2),
            );
            self.row(
                &mut out,
                file.bytes,
                largest.bytes,
                format_args!("{name}  {}", paint(CYAN, process)),
            );
        }
        out
    }

    fn coverage(&self) -> String {
        let Some(Coverage {
            policy,
            due,
            held,
            young,
            unknown,
            uncovered,
        }) = &self.census.coverage
        else {
            return String::new();
        };
        let total = due + held + young + unknown + uncovered;
        let mut out = paint(BOLD, printable(format_args!("By the policy {policy}"))) + "\n";
        self.row(&mut out, *due, total, "would go now");
        self.row(&mut out, *held, total, "is held");
        self.row(
            &mut out,
            *young,
            total,
            "is too young, or kept by a floor or by \"off\"",
        );
        if *unknown > 0 {
            self.row(&mut out, *unknown, total, "is unknown");
        }
        self.row(
            &mut out,
            *uncovered,
            total,
            paint(BOLD, "is covered by no rule"),
        );
        out
    }

    fn gaps(&self) -> String {
        let Census {
            unreadable, gaps, ..
        } = self.census;
        let mut lines = gaps.clone();
        if unreadable.count > 0 {
            let names: Vec<String> = unreadable
                .examples
                .iter()
                .map(|(path, _)| self.name(path))
                .collect();
            let more = if unreadable.count > names.len() {
                ", …"
            } else {
                ""
            };
            let count = counted(unreadable.count, "path");
            lines.push(format!(
                "The totals are partial: {count} cannot be read ({}{more}).",
                names.join(", ")
            ));
        }
        lines
            .iter()
            .map(|line| paint(YELLOW, printable(line)) + "\n")
            .collect()
    }
}

/// What holds it, or else its rule.
fn status(finding: &Finding) -> Option<(anstyle::Style, String)> {
    match &finding.held_by[..] {
        [] => finding.rule.as_ref().map(|rule| (GREEN, printable(rule))),
        [one] => Some((CYAN, printable(one))),
        [first, rest @ ..] => Some((
            CYAN,
            printable(format_args!("{first}, and {} more", rest.len())),
        )),
    }
}

pub fn json(census: &Census) -> Value {
    let Census {
        space,
        top,
        unreadable,
        ..
    } = census;
    let branch = |branch: &Branch, depth: usize| json!({ "name": branch.path.to_string(), "bytes": branch.bytes, "depth": depth });
    let below_top = twigs(top, usize::MAX)
        .into_iter()
        .map(|twig| branch(twig.branch, twig.depth + 1));
    let finding = |it: &Finding| {
        json!({
            "what": it.what,
            "name": it.name.to_string(),
            "bytes": it.bytes,
            "age_seconds": it.since.map(|since| census.at.since(since).as_secs()),
            "held_by": it.held_by,
            "rule": it.rule,
        })
    };
    let deleted = census.deleted_but_open.iter().map(|it| {
        json!({ "name": it.name.to_string(), "bytes": it.bytes, "pid": it.pid, "command": it.command.to_string() })
    });
    let coverage = |it: &Coverage| {
        json!({
            "name": it.policy,
            "due_bytes": it.due,
            "held_bytes": it.held,
            "young_bytes": it.young,
            "unknown_bytes": it.unknown,
            "uncovered_bytes": it.uncovered,
        })
    };
    let examples = unreadable
        .examples
        .iter()
        .map(|(path, cause)| json!({ "name": path.to_string(), "detail": cause.to_string() }));
    json!({
        "format_version": FORMAT_VERSION,
        "path": top.path.to_string(),
        "bytes": top.bytes,
        "filesystem": {
            "mount_point": census.mount_point.to_string(),
            "total_bytes": space.total,
            "used_bytes": space.total - space.free,
            "free_bytes": space.free,
            "inodes": space.inodes,
            "free_inodes": space.free_inodes,
        },
        "largest": std::iter::once(branch(top, 0)).chain(below_top).collect::<Value>(),
        "found": census.found.iter().map(finding).collect::<Value>(),
        "deleted_but_open": deleted.collect::<Value>(),
        "policy": census.coverage.as_ref().map(coverage),
        "unreadable_count": unreadable.count,
        "unreadable": examples.collect::<Value>(),
        "gaps": census.gaps,
    })
}
