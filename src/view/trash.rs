//! `lapse trash list`.

use super::{Page, Style};
use crate::engine::session::Quarantined;
use crate::{Error, Lapse};

use serde_json::json;

use crate::model::{HashSet, Time, show_bytes};
use crate::policy::show_age;
use crate::providers::files;
use crate::render::table::table;

/// A path in a trash, with its size and when it is purged.
type Item = (Quarantined, u64, Option<Time>);

fn items_of(lapse: &Lapse, page: &mut Page) -> Result<Vec<Item>, Error> {
    let (session, mut warnings) = (lapse.session()?, Vec::new());
    let items = session.trashed(None, &mut warnings);
    page.warnings.extend(
        warnings
            .into_iter()
            .filter(|it| session.rulebook.policy.gives(it)),
    );
    let bytes = |it: &Quarantined| {
        files::io::walk_one(&it.item.entry.path, None, &session.world.local).bytes
    };
    let purge = |it: &Quarantined| -> Option<Time> {
        let label = &it.item.label;
        let rule = session
            .rulebook
            .policy
            .rules
            .iter()
            .find(|rule| rule.address == label.rule);
        let by_its_rule = rule
            .and_then(|rule| rule.quarantine)
            .map(|span| label.at.plus(span));
        let by_another_policy = label.promise.as_ref().filter(|_| rule.is_none());
        by_its_rule.or(by_another_policy.map(|(_, until)| *until))
    };
    Ok(items
        .iter()
        .map(|it| (it.clone(), bytes(it), purge(it)))
        .collect())
}

/// `lapse trash list`: what these policies have in quarantine, and until when.
pub fn trash(all: &[Lapse], style: Style) -> Result<Page, Error> {
    let (mut page, mut items, now) = (Page::default(), Vec::new(), crate::os::now());
    for lapse in all {
        items.extend(items_of(lapse, &mut page)?);
    }
    // Two policies may share a trash.
    let mut seen = HashSet::default();
    items.retain(|(it, ..)| seen.insert(it.item.entry.path.clone()));
    if style.is_json() {
        let row = |(it, bytes, purge): &Item| {
            json!({
                "name": it.origin.to_string(),
                "in_trash_as": it.item.entry.path.to_string(),
                "bytes": bytes,
                "rule": it.item.label.rule,
                "run": it.item.label.run,
                "at": it.item.label.at.to_string(),
                "due": purge.map(|time| time.to_string()),
            })
        };
        page.json = Some(items.iter().map(row).collect());
    } else if items.is_empty() {
        page.say(style, "The trash is empty.");
    } else {
        let row = |(it, bytes, purge): &Item| {
            [
                it.origin.to_string(),
                show_bytes(*bytes),
                format!("{} ago", show_age(now.since(it.item.label.at))),
                purge.map_or("never".into(), |time| {
                    format!("in {}", show_age(time.since(now)))
                }),
                it.item.label.rule.clone(),
                it.item.label.run.clone(),
            ]
        };
        page.text = table(
            ["NAME", "SIZE", "MOVED", "PURGED", "RULE", "RUN"],
            items.iter().map(row),
        );
    }
    Ok(page)
}
