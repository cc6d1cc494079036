//! The plan as a coloured diff. Colour is never the only signal.

use std::fmt::Write;

use super::review::Review;
use super::rows::{Line, Rows};
use super::words::{change_totals, freed_later_in, totals};
use super::{BOLD, CYAN, DIM, RED, YELLOW, coloured_diff, fleet, paint};
use crate::model::printable;

/// How many deletions of one rule are listed without `-v`.
const LIMIT: usize = 20;

fn write_lines(out: &mut String, lines: Vec<Line>) {
    for line in lines {
        let _ = match line {
            Line::Heading { title, note } if note.is_empty() => {
                writeln!(out, "{}", paint(BOLD, title))
            }
            Line::Heading { title, note } => {
                writeln!(
                    out,
                    "{}  {}",
                    paint(BOLD, title),
                    paint(DIM, format_args!("({note})"))
                )
            }
            Line::Note(note) => writeln!(out, "    {}", paint(DIM, note)),
            Line::Resource {
                sign,
                columns: [name, age, size],
                why,
            } => {
                let colour = match sign {
                    '-' => RED,
                    '?' => YELLOW,
                    _ => CYAN,
                };
                let figures: String = [age, size]
                    .iter()
                    .filter(|figure| !figure.is_empty())
                    .map(|figure| format!("{figure}   "))
                    .collect();
                writeln!(
                    out,
                    "  {}   {figures}{why}",
                    paint(colour, format_args!("{sign} {name}"))
                )
            }
        };
    }
}

pub fn review(review: &Review, verbose: bool) -> String {
    let mut out = String::new();
    let limit = if verbose { None } else { Some(LIMIT) };
    if review.is_fleet {
        out += &(fleet::host_table(review) + "\n");
    }
    for change in review.changes() {
        let lines = Rows::of_change(review, change, limit);
        if !lines.is_empty() {
            out += &(paint(BOLD, change.title()) + "\n");
            write_lines(&mut out, lines);
            out.push('\n');
        }
    }
    if !review.loosened.is_empty() {
        out += &(paint(BOLD, "Loosened") + "\n");
        for line in &review.loosened {
            let _ = writeln!(
                out,
                "  {}",
                paint(YELLOW, printable(format_args!("! {line}")))
            );
        }
        out.push('\n');
    }
    match review.policy_diff.as_deref() {
        Some("") => out += "The policy's text is the same.\n\n",
        Some(diff) => out += &(coloured_diff(diff) + "\n"),
        None => {}
    }
    if review.shows_plan(verbose) {
        write_plans(&mut out, review, limit);
    }
    out + &summary(review)
}

/// Without a `limit`, each host of a fleet has its whole plan.
fn write_plans(out: &mut String, review: &Review, limit: Option<usize>) {
    if let Some(limit) = limit.filter(|_| review.is_fleet) {
        write_lines(out, fleet::plan_lines(review, limit / 2));
        return out.push('\n');
    }
    for host in &review.hosts {
        if let Some(name) = host.name() {
            let _ = writeln!(
                out,
                "{} as of {}",
                paint(BOLD.underline(), printable(name)),
                host.plan.at
            );
        }
        write_lines(out, Rows::of_plan(&host.plan, limit, review));
        if review.is_fleet {
            let _ = writeln!(out, "  {}.", totals(std::slice::from_ref(host), false));
        }
        out.push('\n');
    }
}

/// The verdict on a change comes last.
pub fn summary(review: &Review) -> String {
    let title = format!("Plan{}:", review.qualifier());
    let mut out = format!(
        "{} {}.{}\n",
        paint(BOLD, title),
        totals(&review.hosts, review.is_narrow),
        freed_later_in(&review.hosts)
    );
    if review.policy_diff.is_some() {
        let _ = writeln!(
            out,
            "{} {}.",
            paint(BOLD, "This change:"),
            change_totals(review)
        );
    }
    out
}
