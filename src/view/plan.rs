//! A plan as a diff, or as a graph.

use super::{Format, Page, Style};
use crate::Plan;
use crate::api::Cleaned;
use crate::policy::show_duration;
use crate::render::clean::Cleaning;
use crate::render::{graph, markdown, text};

/// The plan as a diff. For JSON it has no output: serialise the plan, or the report that comes of it.
pub fn plan(plan: &Plan, style: Style) -> Page {
    if let Some(cleaned) = plan
        .cleaned
        .as_ref()
        .filter(|_| style.format == Format::Text)
    {
        return cleaning(plan, cleaned, style);
    }
    let review = &plan.review;
    let lists_unknowns =
        style.format == Format::Text && !style.quiet && review.shows_plan(style.verbose);
    let mut page = doubts(plan);
    if lists_unknowns {
        page.asides.clear();
    }
    if plan.selection.older_than.is_some() && plan.is_all_off {
        page.asides +=
            "--older-than leaves rules that are off alone; add --include-off to preview them.\n";
    }
    match style.format {
        Format::Json => {}
        Format::Markdown => page.text = markdown::review(review, style.verbose),
        _ if style.quiet => page.text = text::summary(review),
        _ => page.text = text::review(review, style.verbose),
    }
    page
}

/// The plan of `lapse clean`, by project and by tool.
fn cleaning(plan: &Plan, Cleaned { folder, homes }: &Cleaned, style: Style) -> Page {
    let mut page = doubts(plan);
    if !style.quiet {
        page.asides.clear();
    }
    let idle = match plan.selection.older_than {
        _ if plan.selection.free.is_some() => None,
        Some(span) => Some(span).filter(|it| !it.is_zero()).map(show_duration),
        None => Some("30 days".into()),
    };
    let cleaning = Cleaning {
        plan: plan.own(),
        screen: style.screen(homes.clone()),
        folder,
        idle,
    };
    // The question takes one more line, and a warning about three.
    page.text = cleaning.text(1 + 3 * page.warnings.len());
    page
}

/// Only the plan's warnings, and what is unknown.
fn doubts(plan: &Plan) -> Page {
    let mut page = Page {
        warnings: plan.warnings(),
        is_incomplete: plan.summary().unknown > 0,
        ..Page::default()
    };
    page.name_unknowns(&plan.review);
    page
}

/// The plan's dependency graph, as Mermaid or else as DOT.
pub fn graph(plan: &Plan, style: Style) -> Page {
    let draw = if style.format == Format::Mermaid {
        graph::mermaid
    } else {
        graph::dot
    };
    Page {
        text: draw(plan.own()),
        ..doubts(plan)
    }
}

/// For `lapse snapshot`, which has written the file `out`.
pub fn snapshot(plan: &Plan, out: &std::path::Path, style: Style) -> Page {
    let mut page = doubts(plan);
    let resources = crate::model::counted(plan.resources().count(), "resource");
    page.say(
        style,
        format_args!(
            "Saved {resources} on {} to {}.",
            crate::os::hostname(),
            out.display()
        ),
    );
    page
}
