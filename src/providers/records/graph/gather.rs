//! Adds the entries of each rule's stores to the graph.

use super::fields::Fields;
use super::owned::{Belongings, Owner};
use super::stores::{OpenStore, Opener, StoreAddress};
use crate::model::{
    Answered, Asked, Firmness, HashMap, HashSet, Identity, Invocation, Link, Need, NodeId, Pending,
    Reading, Serial, Text, WarningCode, all_answered, digest,
};
use crate::plan::{Claim, Graph, Item, Life, Role, Selection};
use crate::policy::{Template, absolute};
use crate::providers::draft::{Context, Draft};
use crate::providers::files::FOLDER;
use crate::providers::records::entry_text::field;
use crate::providers::records::keys::{Owns, RECORD, Settings, StoreKind};
use crate::providers::records::liveness::Liveness;
use crate::providers::records::readings::{Anchor, Record, Report, Step, ask};

pub struct Gathered<'a> {
    pub stores: Vec<OpenStore<'a>>,
    pub entries: Entries<'a>,
    pub belongings: Belongings<'a>,
}

/// By node, from that of the first record. A process in between has `None`.
pub struct Entries<'a>(usize, Vec<Option<Placed<'a>>>);

impl<'a> Entries<'a> {
    pub fn get(&self, node: &NodeId) -> Option<&Placed<'a>> {
        self.1.get(node.index().checked_sub(self.0)?)?.as_ref()
    }

    fn insert(&mut self, node: NodeId, placed: Placed<'a>) {
        self.1.resize_with(node.index() - self.0, || None);
        self.1.push(Some(placed));
    }
}

impl<'a> std::ops::Index<&NodeId> for Entries<'a> {
    type Output = Placed<'a>;

    fn index(&self, node: &NodeId) -> &Placed<'a> {
        self.get(node).expect("the node is a record")
    }
}

const SHARES_ID: Link = Link::Needs(&Need::new(
    "shares its id with",
    "its `delete` would also take",
    Firmness::Prudent,
));

/// A record, with what tells it from its neighbours.
pub struct Placed<'a> {
    pub record: &'a Record,
    /// A digest of its store, and of its place or its naming fields.
    pub serial: Text,
    pub anchor: Anchor,
    /// Another entry of its store has the same anchor.
    pub has_namesake: bool,
}

pub fn identity(serial: &Text) -> Identity {
    Identity {
        kind: RECORD,
        endpoint: None,
        alias: Text::default(),
        serial: Serial::Text(serial.clone()),
    }
}

pub fn gather<'a>(settings: &'a Settings, draft: &mut Draft<'a>) -> Result<Gathered<'a>, Pending> {
    let Context {
        policy, selection, ..
    } = draft.context;
    let second_look = selection.focus().and(selection.bound.as_deref());
    let mut opener = Opener {
        draft,
        stores: Vec::new(),
        gaps: HashMap::default(),
    };
    let opened = all_answered::<(), ()>(
        settings
            .rules
            .iter()
            .map(|(rule, scope)| opener.open_all(*rule, scope)),
    );
    let Opener { stores, gaps, .. } = opener;
    note_homes(settings, draft);
    warn_of_orphans(settings, draft)?;
    opened?;

    let count = stores.iter().map(|store| store.records.len()).sum();
    let mut entries = Entries(draft.graph.next_node().index(), Vec::with_capacity(count));
    draft.graph.reserve(count);
    let mut belongings = Belongings::default();
    belongings.gaps = gaps;
    // Two rules that select one entry share its node.
    let mut by_place: HashMap<(&Text, &[Step]), NodeId> = HashMap::default();
    let mut serials = HashSet::with_capacity_and_hasher(count, Default::default());
    let mut resolved = Vec::new();
    let mut last_deleted_by: HashMap<(&Text, Text, Invocation), NodeId> = HashMap::default();
    for (origin, store) in (0..).zip(&stores) {
        let rule = store.rule;
        for record in store.records {
            let fields = Fields {
                rule: policy.rule(rule),
                scope: &settings.rules[&rule],
                record,
                store: &store.values,
            };
            if selection
                .checked()
                .is_some_and(|name| fields.id() != Ok(name.text.clone()))
            {
                continue;
            }
            let liveness = liveness(draft.context, fields).answered()?;
            let mut add_it = || {
                let node = add(draft, store, fields, &liveness);
                entries.insert(node, place(&store.key, fields, record, &mut serials));
                node
            };
            let node = if stores.len() == 1 {
                add_it()
            } else {
                *by_place
                    .entry((&store.key, &record.steps))
                    .or_insert_with(add_it)
            };
            // One run of `delete` takes every entry that it names, so those go only together.
            if let StoreKind::Commands { delete, .. } = &fields.scope.store
                && let Ok(run) = delete.render_shared(&fields)
                && let Some(twin) =
                    last_deleted_by.insert((&store.key, draft.graph[node].name.clone(), run), node)
                && twin != node
            {
                draft.graph.findings.link(twin, node, SHARES_ID);
                draft.graph.findings.link(node, twin, SHARES_ID);
            }
            let is_judged =
                second_look.is_some_and(|bound| !bound.stands(&identity(&entries[&node].serial)));
            resolved.push(
                belongings
                    .resolve(
                        draft,
                        Owner {
                            node,
                            rule,
                            fields,
                            is_judged,
                        },
                    )
                    .map(|is_orphan| {
                        if is_reported_by_others(selection, record) {
                            return;
                        }
                        draft.claim_later(Claim {
                            node,
                            rule,
                            role: Role::Match,
                            origin,
                            generation: 0,
                            is_orphan,
                        });
                    }),
            );
        }
    }
    all_answered::<(), ()>(resolved)?;
    if stores.len() > 1 {
        link_nested(&mut draft.graph, &by_place);
    }
    draft.settle_claims();
    for rule in settings.rules.keys() {
        let gaps = belongings.take_gaps(*rule).into_iter();
        draft
            .sources
            .list(&policy.rule(*rule).address, gaps.collect());
    }
    let has_namesake: HashSet<&[u8]> = serials
        .iter()
        .filter_map(|serial| {
            serial
                .split(|byte| *byte == b'-')
                .next()
                .filter(|first| first.len() < serial.len())
        })
        .collect();
    if !has_namesake.is_empty() {
        for placed in entries.1.iter_mut().flatten() {
            placed.has_namesake = has_namesake.contains(
                placed
                    .serial
                    .split(|byte| *byte == b'-')
                    .next()
                    .unwrap_or_default(),
            );
        }
    }
    Ok(Gathered {
        stores,
        entries,
        belongings,
    })
}

/// Whether `--where group=…` leaves out a group that still reports the entry.
fn is_reported_by_others(selection: &Selection, record: &Record) -> bool {
    let groups = || {
        selection
            .filters
            .iter()
            .filter(|(key, _)| key == "group")
            .map(|(_, group)| &group[..])
    };
    let mut reports = record.ledger.iter().flat_map(|facts| &facts.reports);
    let is_selected = |report: &Report| {
        groups().any(|group| {
            report
                .group
                .as_ref()
                .is_some_and(|own| own.as_bytes() == group)
        })
    };
    reports.clone().any(is_selected) && reports.any(|report| !is_selected(report))
}

pub fn liveness(context: Context, fields: Fields) -> Asked<Liveness> {
    let Some(facts) = &fields.record.ledger else {
        return Ok(Liveness::No(None));
    };
    let depends_on_the_clock = facts
        .reports
        .iter()
        .any(|it| fields.scope.live_for.is_some() || it.is_missed());
    let jump = if depends_on_the_clock {
        crate::providers::probes::clock_jump(context)?
    } else {
        Default::default()
    };
    Ok(facts.liveness(
        fields.scope.live_for,
        context.now.minus(jump),
        context.selection.ignore_limits || context.selection.destroy.is_some(),
    ))
}

fn note_homes(settings: &Settings, draft: &mut Draft) {
    for (rule, scope) in &settings.rules {
        let folders = scope.owns.iter().filter(|owns| owns.kind == FOLDER);
        let fixed = folders.filter_map(Owns::fixed_folder);
        for within in fixed {
            draft
                .paths
                .homes
                .push((*rule, absolute(&draft.context.policy.folder, &within)));
        }
    }
}

/// Entries of the ledger belong to a rule's name, so renaming the rule leaves them behind.
fn warn_of_orphans(settings: &Settings, draft: &mut Draft) -> Result<(), Pending> {
    let Context {
        policy,
        selection,
        asker,
        ..
    } = draft.context;
    if policy.name.is_none() || selection.focus().is_some() || selection.checked().is_some() {
        return Ok(());
    }
    // If the ledger cannot be read, each rule that uses it says so.
    let Reading::Known(rules) = asker.ask(ask::LedgerRules {}).answered()? else {
        return Ok(());
    };
    for (name, count) in rules {
        if !policy
            .each_rule()
            .any(|(id, rule)| settings.uses_ledger(id) && rule.name() == name)
        {
            let entries = if *count == 1 {
                "1 entry".into()
            } else {
                format!("{count} entries")
            };
            let warning = WarningCode::OrphanedEntries.says(format_args!(
                "the ledger has {entries} of records.{name}, which no rule cleans"
            ));
            draft.warn(
                warning
                    .help("if the rule was renamed, keep one of the old name until they are gone"),
            );
        }
    }
    Ok(())
}

fn dotted(steps: &[Step]) -> String {
    steps.iter().map(Step::text).collect::<Vec<_>>().join(".")
}

fn add(
    draft: &mut Draft,
    store: &OpenStore,
    fields: Fields,
    liveness: &Reading<Liveness>,
) -> NodeId {
    let Fields { rule, record, .. } = fields;
    let id = fields.id();
    let name = id
        .clone()
        .unwrap_or_else(|_| format!("{}[{}]", rule.address, dotted(&record.steps)).into());
    let (life, doubt) = match liveness {
        Reading::Known(Liveness::Live(evidence, reported)) => (
            Some(Box::new(Life {
                evidence: (*evidence).into(),
                reported: *reported,
                is_stopped_first: false,
            })),
            None,
        ),
        Reading::Known(Liveness::No(_)) => (None, None),
        Reading::Known(Liveness::Doubted(cause)) | Reading::Unknown(cause) => (None, Some(cause)),
    };
    let node = draft.graph.add(
        Item {
            kind: RECORD,
            name,
            parent: None,
            life,
        },
        [],
    );
    if let Err(cause) = id.as_ref().and(doubt.map_or(Ok(()), Err)) {
        draft.graph.findings.mark_unknown(node, cause.clone());
    }
    if let StoreAddress::Json { file, .. } = &*store.address {
        draft.paths.stored_in.push((node, file.clone()));
    }
    node
}

/// An array's index is no identity, since it shifts. There the fields of the `id` template name an
/// entry, or failing that its whole value does.
fn place<'a>(
    store: &Text,
    fields: Fields,
    record: &'a Record,
    taken: &mut HashSet<Text>,
) -> Placed<'a> {
    let keys: Vec<Option<&str>> = record
        .steps
        .iter()
        .map(|step| step.key.as_deref())
        .collect();
    let is_in_array = keys.contains(&None);
    let mut anchor = Anchor::new();
    if is_in_array {
        let naming = fields
            .scope
            .id
            .iter()
            .flat_map(Template::placeholders)
            .filter_map(|name| name.strip_prefix("field."));
        anchor.extend(
            naming.filter_map(|name| Some((name.to_owned(), field(record.value.text(), name)?))),
        );
    }
    let value = (is_in_array && anchor.is_empty()).then_some(&record.version);
    let mut serial = Text::from(digest(
        serde_json::to_vec(&(store, &keys, &anchor, value)).expect("plain data serialises"),
    ));
    if !taken.insert(serial.clone()) {
        serial = format!("{serial}-{}", dotted(&record.steps)).into();
        taken.insert(serial.clone());
    }
    Placed {
        record,
        serial,
        anchor,
        has_namesake: false,
    }
}

/// One rule's entries may lie inside another's.
fn link_nested(graph: &mut Graph, by_place: &HashMap<(&Text, &[Step]), NodeId>) {
    for ((store, steps), inner) in by_place {
        if let Some(outer) = (1..steps.len())
            .rev()
            .find_map(|depth| by_place.get(&(*store, &steps[..depth])))
        {
            graph.findings.link(*inner, *outer, Link::Inside);
        }
    }
}
