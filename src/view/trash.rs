//! `lapse trash list`.

use super::{Page, Style};
use crate::engine::session::Quarantined;
use crate::{Error, Lapse};

use serde_json::json;

use crate::model::{Time, show_bytes};
use crate::policy::show_age;
use crate::providers::files;
use crate::render::table::table;

/// `lapse trash list`: what is in quarantine, and until when.
pub fn trash(lapse: &Lapse, style: Style) -> Result<Page, Error> {
    let (session, mut page) = (lapse.session()?, Page::default());
    let items = session.trashed(None, &mut page.warnings);
    page.warnings.retain(|it| session.rulebook.policy.gives(it));
    let local = &session.world.local;
    let now = local.clock.now();
    let bytes = |it: &Quarantined| files::io::walk_one(&it.item.entry.path, None, local).bytes;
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
    if style.is_json() {
        let row = |it: &Quarantined| {
            json!({
                "name": it.origin.to_string(),
                "in_trash_as": it.item.entry.path.to_string(),
                "bytes": bytes(it),
                "rule": it.item.label.rule,
                "run": it.item.label.run,
                "at": it.item.label.at.to_string(),
                "due": purge(it).map(|time| time.to_string()),
            })
        };
        page.json = Some(items.iter().map(row).collect());
    } else if items.is_empty() {
        page.say(style, "The trash is empty.");
    } else {
        let row = |it: &Quarantined| {
            [
                it.origin.to_string(),
                show_bytes(bytes(it)),
                format!("{} ago", show_age(now.since(it.item.label.at))),
                purge(it).map_or("never".into(), |time| {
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
