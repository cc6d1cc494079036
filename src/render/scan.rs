//! What `lapse scan` has found, on one screen or as JSON.

use std::fmt::Write;

use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use super::screen::{Screen, cut_start};
use super::sized::{Row, list};
use super::{BOLD, CYAN, DIM, GREEN, YELLOW, json::FORMAT_VERSION, paint};
use crate::model::census::{Branch, Census, Coverage, Fate, Finding};
use crate::model::{Text, below, counted, printable, show_bytes};

/// A branch is shown only if it has one part in this many of all.
const SMALLEST_SHARE: u64 = 100;
const BAR: usize = 10;

pub struct ScanPage<'a> {
    pub census: &'a Census,
    pub screen: Screen,
    /// Those with which `lapse clean` frees what the page shows.
    pub arguments: Vec<Text>,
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

fn bar(part: u64, whole: u64) -> String {
    let share = part as f64 / whole.max(1) as f64;
    let filled = ((share * BAR as f64).round() as usize).clamp(usize::from(part > 0), BAR);
    "█".repeat(filled) + &paint(DIM, "░".repeat(BAR - filled))
}

impl ScanPage<'_> {
    pub fn text(&self) -> String {
        let Census {
            found,
            cleaned_bytes,
            ..
        } = self.census;
        let (going, staying): (Vec<_>, Vec<_>) = found.iter().partition(|it| it.fate.goes());
        let [going, staying] =
            [going, staying].map(|it| Vec::from_iter(it.into_iter().map(|it| self.row(it))));
        let deleted = self.deleted();
        let title = format!(
            "`lapse clean` frees {}, idle for 30 days or more:",
            show_bytes(*cleaned_bytes)
        );
        let nothing = paint(BOLD, "`lapse clean` has nothing to free here today.") + "\n";
        self.screen.fit(0, |most| {
            let sections = [
                if going.is_empty() {
                    nothing.clone()
                } else {
                    list(&self.screen, &title, &going, most)
                },
                list(
                    &self.screen,
                    "It leaves:",
                    &staying,
                    most.saturating_sub(most / 4),
                ),
                list(
                    &self.screen,
                    "Deleted but still open, and free once closed:",
                    &deleted,
                    most.div_ceil(3),
                ),
                "\n".into(),
                self.largest(most),
                self.coverage(),
                self.gaps(),
                "\n".into(),
                self.command(),
            ];
            sections.concat()
        })
    }

    /// A path from the scanned folder.
    fn name(&self, path: &Text) -> String {
        match below(path, &self.census.top.path) {
            Some(rest) => printable(Text::from(rest)),
            None if *path == self.census.top.path => ".".into(),
            None => self.screen.words(path),
        }
    }

    fn row(&self, finding: &Finding) -> Row {
        // What holds it, or else what would take it.
        let remark = match (&finding.held_by[..], &finding.rule, finding.fate) {
            (_, _, Fate::Deleted) => None,
            (_, _, Fate::Trashed) => Some((DIM, "to the trash".into())),
            ([one], ..) => Some((CYAN, one.clone())),
            ([first, rest @ ..], ..) => Some((CYAN, format!("{first}, and {} more", rest.len()))),
            ([], Some(rule), _) => Some((GREEN, rule.clone())),
            ([], None, Fate::LeftTo(command)) => Some((DIM, format!("see `{command}`"))),
            ([], None, Fate::Kept) => Some((DIM, "used lately".into())),
        };
        Row {
            bytes: Some(finding.bytes),
            age: finding.since.map(|since| self.census.at.since(since)),
            name: self.name(&finding.name),
            what: finding.what.into(),
            remark: remark.map(|(style, words)| (style, self.screen.words(words))),
        }
    }

    fn deleted(&self) -> Vec<Row> {
        let files = self.census.deleted_but_open.iter();
        let rows = files.map(|file| Row {
            bytes: Some(file.bytes),
            age: None,
            name: self.name(&file.name),
            what: printable(format_args!("process {} ({})", file.pid, file.command)),
            remark: None,
        });
        rows.collect()
    }

    fn largest(&self, most: usize) -> String {
        let Census {
            top,
            space,
            unreadable,
            ..
        } = self.census;
        let percent =
            |free: u64, all: u64| (all.saturating_sub(free) as f64 * 100.0 / all as f64).ceil();
        let at_least = if unreadable.count > 0 {
            "at least "
        } else {
            ""
        };
        let mut words = format!(
            " has {at_least}{}. Its disk is {}% full, with {} free",
            show_bytes(top.bytes),
            percent(space.free, space.total),
            show_bytes(space.free)
        );
        let inodes = percent(space.free_inodes, space.inodes);
        if inodes > percent(space.free, space.total) {
            words += &format!(" and {inodes}% of inodes used");
        }
        let name = cut_start(
            &self.screen.words(&top.path),
            self.screen.room(words.len() + 1),
        );
        let mut out = paint(
            BOLD,
            self.screen.wrapped("", format_args!("{name}{words}.")),
        ) + "\n";
        for Twig {
            branch,
            depth,
            from,
        } in twigs(top, most)
        {
            let name = Text::from(below(&branch.path, from).unwrap_or(&branch.path));
            let name = printable(name) + if branch.is_folder { "/" } else { "" };
            let name =
                "  ".repeat(depth) + &cut_start(&name, self.screen.room(BAR + 12 + 2 * depth));
            let _ = writeln!(
                out,
                "{:>10} {} {name}",
                show_bytes(branch.bytes),
                bar(branch.bytes, top.bytes)
            );
        }
        out
    }

    fn coverage(&self) -> String {
        let Some(it) = &self.census.coverage else {
            return String::new();
        };
        let rest = [
            (it.held, "held"),
            (it.young, "kept"),
            (it.unknown, "unknown"),
            (it.uncovered, "in no rule"),
        ];
        let rest = rest.iter().filter(|(bytes, _)| *bytes > 0);
        let rest: String = rest
            .map(|(bytes, words)| format!("; {} is {words}", show_bytes(*bytes)))
            .collect();
        let words = format!(
            "By {}, `lapse apply` frees {}{rest}.",
            it.policy,
            show_bytes(it.due)
        );
        self.screen.wrapped("", words) + "\n"
    }

    fn gaps(&self) -> String {
        let Census {
            unreadable, gaps, ..
        } = self.census;
        let mut lines = gaps.clone();
        if unreadable.count > 0 {
            let names = Vec::from_iter(unreadable.examples.iter().map(|(path, _)| self.name(path)));
            let more = if unreadable.count > names.len() {
                ", …"
            } else {
                ""
            };
            lines.push(format!(
                "The totals are partial: {} cannot be read ({}{more}).",
                counted(unreadable.count, "path"),
                names.join(", ")
            ));
        }
        let line = |line: &String| paint(YELLOW, self.screen.wrapped("", line)) + "\n";
        lines.iter().map(line).collect()
    }

    /// As a shell reads it. A word that is too long goes on after a `\` at the end of the line.
    fn command(&self) -> String {
        let room = self.screen.room(2);
        let mut lines = vec![String::from("lapse clean")];
        for word in &self.arguments {
            let short = self.screen.words(word);
            let at_home = short.strip_prefix('~').filter(|_| word.starts_with(b"/"));
            let whole = printable(word);
            let (start, rest) = at_home.map_or((" ", &whole[..]), |rest| (" ~", rest));
            let quoted = |letter: char| {
                let is_plain = letter.is_alphanumeric() || "/.-_=@+,:".contains(letter);
                if is_plain {
                    letter.into()
                } else {
                    format!("\\{letter}")
                }
            };
            for piece in [start.to_owned()]
                .into_iter()
                .chain(rest.chars().map(quoted))
            {
                match lines
                    .last_mut()
                    .filter(|line| line.width() + piece.width() <= room)
                {
                    Some(line) => *line += &piece,
                    None => lines.push(piece),
                }
            }
        }
        let remark = format!("   # frees {}", show_bytes(self.census.cleaned_bytes));
        let fits = lines
            .last()
            .is_some_and(|line| line.width() + remark.len() <= room);
        paint(BOLD, lines.join("\\\n")) + &paint(DIM, if fits { &remark[..] } else { "" }) + "\n"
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
            "entry": it.entry,
            "clean": match it.fate {
                Fate::Deleted => "delete",
                Fate::Trashed => "quarantine",
                Fate::Kept | Fate::LeftTo(_) => "keep",
            },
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
        "clean_bytes": census.cleaned_bytes,
        "deleted_but_open": deleted.collect::<Value>(),
        "policy": census.coverage.as_ref().map(coverage),
        "unreadable_count": unreadable.count,
        "unreadable": examples.collect::<Value>(),
        "gaps": census.gaps,
    })
}
