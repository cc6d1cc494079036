//! `lapse status`.

use super::{Page, Style};
use crate::{Error, Lapse};
use serde_json::{Value, json};

use crate::engine::observe::Observer;
use crate::model::{RuleId, RuleSummary, show_bytes};
use crate::plan::{Purpose, Selection};
use crate::render::table::table;
use crate::render::{HostPlan, Review, fleet};

/// One rule's figures on one host, or their sum. Each is `None` where it was not measured.
#[derive(Clone, Copy)]
struct Figures {
    matched: Option<usize>,
    due: Option<usize>,
    bytes: Option<u64>,
}

struct Row<'a> {
    host: &'a HostPlan,
    rule: &'a RuleSummary,
    own: Figures,
    trash: Figures,
}

/// `lapse status`: what each rule matches and finds due, now or `at` another time. A `light` one makes no Docker call,
/// runs no command and measures no tree.
pub fn status(lapse: &Lapse, light: bool, at: Option<&str>, style: Style) -> Result<Page, Error> {
    let sites = crate::engine::sites::Sites::new(lapse, at)?;
    let mut review = Review {
        is_fleet: sites.is_fleet(),
        ..Review::default()
    };
    let observer: crate::engine::observe::Way = if light {
        |it| Observer::Light(it)
    } else {
        |it| Observer::Host(it)
    };
    sites.visit(observer, |site| {
        review.hosts.push(match site {
            Ok(mut site) => {
                // A snapshot has every probe's answer, so its host's row can say what is held.
                let purpose = if site.facts.is_some() {
                    Purpose::Survey
                } else {
                    Purpose::Count
                };
                let plan = site
                    .plan(&Selection {
                        purpose,
                        ..Selection::default()
                    })?
                    .plan;
                HostPlan {
                    host: site.facts,
                    ..HostPlan::alone(plan)
                }
            }
            Err(unread) => unread,
        });
        Ok(())
    })?;
    let mut page = Page::default();
    if !light {
        page.warn_of(&review);
        page.name_unknowns(&review);
        page.is_incomplete = review.summary().unknown > 0;
    }
    let rows: Vec<Row> = review.hosts.iter().flat_map(rows).collect();
    if style.is_json() {
        page.json = Some(rows.iter().map(as_json).collect());
    } else {
        let hosts = if review.is_fleet {
            fleet::host_table(&review) + "\n"
        } else {
            String::new()
        };
        page.text = hosts + &rule_table(&rows);
    }
    Ok(page)
}

fn rows(host: &HostPlan) -> impl Iterator<Item = Row<'_>> {
    (0..)
        .zip(&host.plan.rules)
        .map(move |(id, rule): (RuleId, _)| {
            let trashed = || {
                host.plan
                    .listed()
                    .map(|(_, it)| it)
                    .filter(move |it| it.is_in_trash() && it.rules[0] == id)
            };
            let trash = Figures {
                matched: Some(trashed().count()),
                due: Some(trashed().filter(|it| it.goes()).count()),
                bytes: trashed().map(|it| it.bytes).sum(),
            };
            Row {
                host,
                rule,
                own: Figures {
                    matched: rule.matched,
                    due: rule.due,
                    bytes: rule.bytes,
                },
                trash,
            }
        })
}

fn as_json(
    Row {
        host,
        rule,
        own,
        trash,
    }: &Row,
) -> Value {
    let mut row = json!({
        "rule": rule.address,
        "matched": own.matched,
        "due": own.due,
        "bytes": own.bytes,
        "trashed": trash.matched,
        "trashed_bytes": trash.bytes,
    });
    if let Some(name) = host.name() {
        row["host"] = name.into();
    }
    row
}

/// A line for each rule, with the sum of all hosts, and one for each trash.
fn rule_table(rows: &[Row]) -> String {
    let is_read = |row: &&Row| {
        row.host
            .host
            .as_ref()
            .is_none_or(|facts| facts.age.is_some())
    };
    let mut by_rule: Vec<Vec<&Row>> = Vec::new();
    for row in rows.iter().filter(is_read) {
        match by_rule
            .iter_mut()
            .find(|rows| rows[0].rule.address == row.rule.address)
        {
            Some(rows) => rows.push(row),
            None => by_rule.push(vec![row]),
        }
    }
    let line = |name: String, all: Vec<Figures>, terms: &str| {
        let count = |of: fn(&Figures) -> Option<usize>| {
            all.iter()
                .map(of)
                .sum::<Option<usize>>()
                .map_or("?".into(), |count| count.to_string())
        };
        let bytes = all
            .iter()
            .map(|it| it.bytes)
            .sum::<Option<u64>>()
            .map_or("?".into(), show_bytes);
        [
            name,
            count(|it| it.matched),
            count(|it| it.due),
            bytes,
            terms.into(),
        ]
    };
    let own = by_rule.iter().map(|rows| {
        let rule = rows[0].rule;
        let is_shared = rows.iter().all(|row| row.rule.terms == rule.terms);
        let terms = if is_shared {
            &rule.terms
        } else {
            "differ between hosts"
        };
        line(
            rule.address.clone(),
            rows.iter().map(|row| row.own).collect(),
            terms,
        )
    });
    let with_trash = by_rule
        .iter()
        .filter(|rows| rows.iter().any(|row| row.trash.matched > Some(0)));
    let trashes = with_trash.map(|rows| {
        line(
            format!("trash of {}", rows[0].rule.address),
            rows.iter().map(|row| row.trash).collect(),
            "see `lapse trash list`",
        )
    });
    table(
        ["RULE", "MATCHED", "DUE", "SIZE", "TERMS"],
        own.chain(trashes),
    )
}
