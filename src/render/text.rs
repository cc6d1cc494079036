//! The plan as a coloured diff. Colour is never the only signal.

use std::fmt::Write;

use super::review::Review;
use super::rows::{Line, Rows};
use super::words::{change_totals, totals};
use super::{BOLD, CYAN, DIM, RED, YELLOW, coloured_diff, paint};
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
    let is_fleet = review.hosts.len() > 1;
    if is_fleet {
        out += &(summary(review) + "\n");
    }
    for change in review.changes() {
        for host in &review.hosts {
            let lines = Rows::of_change(host, change, limit);
            if !lines.is_empty() {
                write_lines(&mut out, lines);
                out.push('\n');
            }
        }
    }
    match review.policy_diff.as_deref() {
        Some("") => out += "The policy's text is the same.\n\n",
        Some(diff) => out += &(coloured_diff(diff) + "\n"),
        None => {}
    }
    for host in &review.hosts {
        if let Some(name) = &host.host {
            let _ = writeln!(
                out,
                "{} as of {}",
                paint(BOLD.underline(), printable(name)),
                host.plan.at
            );
        }
        write_lines(&mut out, Rows::of_plan(&host.plan, limit, review));
        if is_fleet {
            let _ = writeln!(out, "  {}.", totals(std::slice::from_ref(host), false));
        }
        out.push('\n');
    }
    if is_fleet {
        out
    } else {
        out + &summary(review)
    }
}

pub fn summary(review: &Review) -> String {
    let title = format!("Plan{}:", review.qualifier());
    let mut out = String::new();
    if review.policy_diff.is_some() {
        let _ = writeln!(
            out,
            "{} {}.",
            paint(BOLD, "This change:"),
            change_totals(review)
        );
    }
    let _ = writeln!(
        out,
        "{} {}.",
        paint(BOLD, title),
        totals(&review.hosts, review.is_narrow)
    );
    out
}
