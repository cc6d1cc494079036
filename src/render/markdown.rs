//! The plan as one pull-request comment. Every name stands inside a code fence that no name can
//! close.

use std::fmt::Write;

use super::fleet;
use super::review::Review;
use super::rows::{Line, Rows};
use super::words::{change_totals, freed_later_in, totals};
use crate::model::{counted, printable};

/// Lets a job find and update its own comment.
const MARKER: &str = "<!-- lapse-plan -->";
/// The longest comment, in bytes. GitHub allows 65,536 characters, and a character is at least one
/// byte.
const MOST: usize = 65_000;
const LONGEST_LINE: usize = 400;
/// Room for a section's tags and fences.
const FRAME: usize = 1200;

fn text_of(lines: Vec<Line>) -> Vec<String> {
    let text = |line| match line {
        Line::Heading { title, note } if note.is_empty() => format!("@@ {title} @@"),
        Line::Heading { title, note } => format!("@@ {title} ({note}) @@"),
        Line::Note(note) => format!("  {note}"),
        Line::Resource { sign, columns, why } => {
            format!(
                "{} {}  {why}",
                if sign == '?' { '!' } else { sign },
                columns.join("  ")
            )
        }
    };
    lines.into_iter().map(text).collect()
}

/// Adds as many lines as `room` allows, and says how many it left out.
fn section(out: &mut String, title: &str, open: bool, lines: &[String], room: usize) {
    let mut body = String::new();
    let mut shown = 0;
    for line in lines {
        let cut = line.floor_char_boundary(LONGEST_LINE);
        if body.len() + cut + FRAME > room {
            break;
        }
        // A job finds its comment by the marker, so no name may pass for it.
        let text = line[..cut].replace("<!--", "<!~-");
        let ellipsis = if cut < line.len() { "…" } else { "" };
        let _ = writeln!(body, "{text}{ellipsis}");
        shown += 1;
    }
    if shown < lines.len() {
        let _ = writeln!(
            body,
            "  … {} left out to fit one comment",
            counted(lines.len() - shown, "line")
        );
    }
    // The fence is longer than any run of backticks in the body, so nothing in the body can close
    // it.
    let longest_run = body.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    let _ = write!(
        out,
        "\n<details{}><summary>{title}</summary>\n\n{fence}diff\n{body}{fence}\n\n</details>\n",
        if open { " open" } else { "" }
    );
}

fn whole_plan(review: &Review, verbose: bool, limit: Option<usize>) -> Vec<String> {
    if !review.shows_plan(verbose) {
        return Vec::new();
    }
    if review.is_fleet {
        return text_of(fleet::plan_lines(review, limit.unwrap_or(usize::MAX) / 2));
    }
    let host = &review.hosts[0];
    let heading = host
        .name()
        .map(|name| format!("# {} as of {}", printable(name), host.plan.at));
    heading
        .into_iter()
        .chain(text_of(Rows::of_plan(&host.plan, limit, review)))
        .collect()
}

pub fn review(review: &Review, verbose: bool) -> String {
    let limit = Some(if verbose { 1000 } else { 50 });
    let mut out = format!("{MARKER}\n### lapse plan{}\n\n", review.qualifier());
    if review.policy_diff.is_some() {
        let _ = writeln!(out, "**This change:** {}.\n", change_totals(review));
    }
    let _ = writeln!(
        out,
        "**Plan:** {}.{}",
        totals(&review.hosts, false),
        freed_later_in(&review.hosts)
    );
    if let Some(refusal) = review.refusal() {
        let _ = writeln!(
            out,
            "\n**Refused:** {}.",
            // A host's name comes from a file, and this line is outside any fence.
            refusal
                .replace("[guard] ", "")
                .replace(
                    |c: char| !c.is_ascii_alphanumeric() && !" ,.;:-_()".contains(c),
                    ""
                )
                .replace('_', "\\_")
        );
    }

    let table = if review.is_fleet {
        fleet::host_table(review)
    } else {
        String::new()
    };
    let table = anstream::adapter::strip_str(&table).to_string();
    let hosts = (
        "Hosts",
        true,
        table.lines().map(|row| format!("  {row}")).collect(),
    );
    let changes = review.changes().map(|change| {
        (
            change.title(),
            true,
            text_of(Rows::of_change(review, change, limit)),
        )
    });
    let rest = [
        (
            "Loosened",
            true,
            review
                .loosened
                .iter()
                .map(|line| format!("! {}", printable(line)))
                .collect(),
        ),
        (
            "Policy",
            true,
            review
                .policy_diff
                .iter()
                .flat_map(|diff| diff.lines())
                .map(Into::into)
                .collect(),
        ),
        (
            "Warnings",
            true,
            review
                .merged_warnings()
                .iter()
                .map(|warning| format!("! {} [{}]", printable(warning), warning.code()))
                .collect(),
        ),
        ("The whole plan", false, whole_plan(review, verbose, limit)),
    ];
    let sections: Vec<(_, _, Vec<String>)> = [hosts]
        .into_iter()
        .chain(changes)
        .chain(rest)
        .filter(|(_, _, lines)| !lines.is_empty())
        .collect();
    for (index, (title, open, lines)) in sections.iter().enumerate() {
        // Each section but the last takes at most half of the room that is left, so that every one
        // gets some.
        let later_sections = sections.len() - index - 1;
        let left = MOST.saturating_sub(out.len() + FRAME * later_sections);
        let room = if later_sections > 0 { left / 2 } else { left };
        section(&mut out, title, *open, lines, room);
    }
    out
}
