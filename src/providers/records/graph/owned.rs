//! Finding what a record owns.

use super::fields::Fields;
use super::process::{self, Found};
use super::reach::climbs;
use crate::model::sources::Gap;
use crate::model::{
    Answered, Asked, Doubt, HashMap, HashSet, Keeping, NodeId, Pending, Process, Reading, RuleId,
    Text, WarningCode, all_answered,
};
use crate::plan::{Claim, Hold, Item, Life, Role};
use crate::policy::{Values, absolute};
use crate::providers::draft::Draft;
use crate::providers::files;
use crate::providers::files::OwnedPath;
use crate::providers::files::readings::Filling;
use crate::providers::records::keys::{Owns, PROCESS};
use serde_json::Value;

/// The things that records own, as far as this provider has to keep track of them.
#[derive(Default)]
pub struct Belongings<'a> {
    pub processes: HashMap<NodeId, &'a Process>,
    /// Records that own something which could not be looked at.
    pub with_unseen: HashSet<NodeId>,
    /// For each rule, what its stores and entries could hold although they do not say so.
    pub gaps: HashMap<RuleId, Vec<Gap>>,
    /// For each record that `destroy` takes, the processes that have its pid and are not stopped.
    pub left_running: HashMap<NodeId, Vec<String>>,
    claimed: HashSet<(NodeId, RuleId)>,
    gaps_of_numbers: HashMap<RuleId, Vec<Gap>>,
    names_by_number: HashSet<RuleId>,
}

/// One record, as one rule sees it.
#[derive(Clone, Copy)]
pub struct Owner<'f> {
    pub node: NodeId,
    pub rule: RuleId,
    pub fields: Fields<'f>,
    /// Whether a second look is about it.
    pub is_judged: bool,
}

impl<'a> Belongings<'a> {
    /// Joins a record to its things. Returns whether it names some, and they are all missing.
    pub fn resolve(&mut self, draft: &mut Draft<'a>, owner: Owner) -> Result<bool, Pending> {
        let Owner { node, fields, .. } = owner;
        let is_named = |owns: &&Owns| {
            !owns.optional
                || owns
                    .name
                    .placeholders()
                    .all(|name| fields.value(name).is_some())
        };
        let named = fields.scope.owns.iter().filter(is_named);
        let found: Vec<(&Owns, Reading<bool>)> =
            all_answered(named.map(|owns| Ok((owns, self.find(draft, owner, owns).answered()?))))?;
        for (owns, exists) in &found {
            let cause = match exists {
                Reading::Unknown(cause) => cause,
                Reading::Known(exists) => {
                    self.note_number(draft, owner, owns, *exists)?;
                    continue;
                }
            };
            if matches!(
                cause.doubt,
                Doubt::Unreadable | Doubt::Barred | Doubt::Uncovered
            ) {
                self.with_unseen.insert(node);
            }
            draft.graph.findings.mark_unknown(node, cause.clone());
            // The thing is still the record's, whatever another rule makes of it.
            let known = |name: &str| {
                fields.value(name).filter(|value| {
                    is_a_name(fields, name) && !value.is_empty() && !value.starts_with(b"~/")
                })
            };
            let cause = cause.doubt.because(format_args!(
                "{} may own it: {cause}",
                draft.graph[node].describe()
            ));
            let gaps = super::reach::gaps(draft.context, [*owns], &known, None, &cause)?;
            self.gaps.entry(owner.rule).or_default().extend(gaps);
        }
        Ok(!found.is_empty()
            && found
                .iter()
                .all(|(_, exists)| *exists != Reading::Known(true)))
    }

    /// A number may be a name, or a field that has changed its type: `"dir": 3` where `"dir": "s3"` was. It
    /// counts as a name if any number of the rule names something.
    fn note_number(
        &mut self,
        draft: &Draft<'a>,
        owner: Owner,
        owns: &Owns,
        exists: bool,
    ) -> Result<(), Pending> {
        let Owner {
            node, rule, fields, ..
        } = owner;
        let is_all_of_the_name =
            |value: &Value| owns.name.render_path(&fields) == Ok(value.to_string().into());
        let mut values = owns
            .name
            .placeholders()
            .filter_map(|name| fields.stored(name));
        let Some(number) = values
            .find(|value| value.is_number() && is_all_of_the_name(value))
            .filter(|_| owns.kind != PROCESS)
        else {
            return Ok(());
        };
        if exists {
            self.names_by_number.insert(rule);
        } else if !self.names_by_number.contains(&rule) {
            let cause = Doubt::Invalid.because(format_args!("{} may own it: it has the number {number} for a name, and nothing is called that; fix or destroy that entry", draft.graph[node].describe()));
            let gaps = super::reach::gaps(draft.context, [owns], &|_| None, None, &cause)?;
            self.gaps_of_numbers.entry(rule).or_default().extend(gaps);
        }
        Ok(())
    }

    /// For each rule, what its stores and entries could hold although they do not say so.
    pub fn take_gaps(&mut self, rule: RuleId) -> Vec<Gap> {
        let of_numbers = self
            .gaps_of_numbers
            .remove(&rule)
            .filter(|_| !self.names_by_number.contains(&rule));
        [self.gaps.remove(&rule), of_numbers]
            .into_iter()
            .flatten()
            .flatten()
            .collect()
    }

    /// Whether the thing exists.
    fn find(&mut self, draft: &mut Draft<'a>, owner: Owner, owns: &Owns) -> Asked<bool> {
        let Owner {
            node,
            rule,
            fields,
            is_judged,
        } = owner;
        let name = owns.name.render_path(&fields)?;
        let invalid =
            |why: &str| Doubt::Invalid.because(format_args!("it owns `{name}`, which {why}"));
        if let Some(field) = owns
            .name
            .placeholders()
            .find(|name| !is_a_name(fields, name))
        {
            return Err(invalid(&format!("is not a name; fix its {{{field}}}")).into());
        }

        if let Some(within) = &owns.within {
            let climbing = || invalid("leads out of its folder through `..`");
            let mut parts_of_within = within.placeholders().filter_map(|name| fields.value(name));
            if parts_of_within.any(|value| climbs(&value)) {
                return Err(climbing().into());
            }
            let within = absolute(&draft.context.policy.folder, &within.render_path(&fields)?);
            if climbs(&name) {
                return Err(climbing().into());
            }
            let filling = fields.rule.gone_after.map(|_| {
                draft.context.asker.ask(files::readings::ask::Filling {
                    folder: within.clone(),
                })
            });
            let exists = files::own(
                draft,
                OwnedPath {
                    owner: node,
                    rule,
                    is_judged,
                    kind: owns.kind,
                    within: within.clone(),
                    name,
                },
            )?;
            if !exists && matches!(filling.transpose()?, Some(Filling::NeverFilled)) {
                let complaint = WarningCode::MatchesNothing.says(format_args!("{within} is empty, as a mount point is while nothing is mounted, so `gone_after` takes nothing"));
                draft.warn(complaint.of_rule(&fields.rule.address).help("mount its disk; if it is the right folder, the entries go once anything is in it"));
                return Ok(true);
            }
            return Ok(exists);
        }
        let things = if owns.kind == PROCESS {
            match process::identify(draft.context, fields, owns, &name)? {
                Found::Recorded(process) => vec![self.add_process(draft, process)],
                Found::Late(process) => return Ok(self.note_late(draft, node, process)),
                Found::Missing => Vec::new(),
            }
        } else {
            let name = owns
                .qualifier
                .as_deref()
                .map_or(name.clone(), |qualifier| Text::from(qualifier).join(&name));
            draft.names.find(owns.kind, &name)?.to_vec()
        };
        for &thing in &things {
            if self.claimed.insert((thing, rule)) {
                draft.claim_later(Claim::new(thing, rule, Role::Owned));
            }
            draft.graph.own(node, thing);
        }
        Ok(!things.is_empty())
    }

    fn add_process(&mut self, draft: &mut Draft<'a>, process: &'a Process) -> NodeId {
        let pid = process.pid;
        let node = *draft.paths.stops_pid.entry(pid).or_insert_with(|| {
            let life = Some(Box::new(Life {
                evidence: running(process),
                is_stopped_first: true,
                reported: None,
            }));
            draft.graph.add(
                Item {
                    kind: PROCESS,
                    name: pid.to_string().into(),
                    parent: None,
                    life,
                },
                [],
            )
        });
        self.processes.insert(node, process);
        if process.ours {
            draft
                .graph
                .findings
                .hold(node, Hold::new(Keeping::Protected, "lapse runs under it"));
        }
        node
    }

    /// A process that started too late to be signalled may still be the entry's own, started anew. So it
    /// keeps the entry from all but `destroy`. Returns whether it does.
    fn note_late(&mut self, draft: &mut Draft, record: NodeId, process: &Process) -> bool {
        let late = format!("process {} ({})", process.pid, process.command);
        if draft.context.selection.destroy.is_some() {
            let remark = format!(
                "{late} has its pid but is not stopped, since no time in the entry shows that it is the recorded one; see `started_by`"
            );
            self.left_running.entry(record).or_default().push(remark);
            return false;
        }
        let detail = format!("{late} has its pid, although it started later");
        draft
            .graph
            .findings
            .hold(record, Hold::new(Keeping::Live, detail).by(late));
        true
    }
}

/// Whether a placeholder's value can be part of a name. A flag or a structure cannot.
fn is_a_name(fields: Fields, placeholder: &str) -> bool {
    fields
        .stored(placeholder)
        .is_none_or(|value| value.is_string() || value.is_number())
}

/// `running sleep 90`. A pid alone does not tell a person what is about to be stopped.
fn running(process: &Process) -> String {
    format!("running {}", process.command).trim_end().into()
}
