//! Finding what a record owns.

use super::fields::Fields;
use super::process::{self, Found};
use crate::kinds::draft::Draft;
use crate::kinds::files;
use crate::kinds::files::OwnedPath;
use crate::kinds::records::keys::{Owns, PROCESS};
use crate::kinds::records::readings::field;
use crate::model::{
    Answered, Asked, Doubt, HashMap, HashSet, Keeping, NodeId, Pending, Process, Reading, RuleId,
    Text, all_answered, parts,
};
use crate::plan::{Claim, Hold, Item, Life, Role};
use crate::policy::{Values, absolute};

/// The things that records own, as far as this family has to keep track of them.
#[derive(Default)]
pub struct Belongings<'a> {
    pub processes: HashMap<NodeId, &'a Process>,
    /// Records that own something which could not be looked at.
    pub with_unseen: HashSet<NodeId>,
    claimed: HashSet<(NodeId, RuleId)>,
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
        let found: Vec<Reading<bool>> =
            all_answered(named.map(|owns| self.find(draft, owner, owns).answered()))?;
        for cause in found.iter().filter_map(|exists| exists.as_ref().err()) {
            if matches!(
                cause.doubt,
                Doubt::Unreadable | Doubt::Barred | Doubt::Uncovered
            ) {
                self.with_unseen.insert(node);
            }
            draft.graph.findings.mark_unknown(node, cause.clone());
        }
        Ok(!found.is_empty() && !found.contains(&Ok(true)))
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
        let mut parts_of_name = owns
            .name
            .placeholders()
            .filter_map(|name| field(&fields.record.value, name.strip_prefix("field.")?));
        if parts_of_name.any(|part| !part.is_string() && !part.is_number()) {
            return Err(invalid("is not a name").into());
        }

        if let Some(within) = &owns.within {
            let climbs = |path: &Text| parts(path).any(|part| part == b"..");
            let climbing = || invalid("leads out of its folder through `..`");
            let mut parts_of_within = within.placeholders().filter_map(|name| fields.value(name));
            if parts_of_within.any(|value| climbs(&value)) {
                return Err(climbing().into());
            }
            let within = absolute(&draft.context.policy.folder, &within.render_path(&fields)?);
            if climbs(&name) {
                return files::refuse(draft, &within, &name, climbing());
            }
            return files::own(
                draft,
                OwnedPath {
                    owner: node,
                    rule,
                    is_judged,
                    kind: owns.kind,
                    within,
                    name,
                },
            );
        }
        let things = if owns.kind == PROCESS {
            match process::identify(draft.context, fields, owns, &name)? {
                Found::Recorded(process) => vec![self.add_process(draft, process)],
                Found::Late(process) => return Ok(note_late(draft, node, process)),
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
                draft.claim_later(Claim {
                    node: thing,
                    rule,
                    role: Role::Owned,
                    origin: 0,
                    generation: 0,
                    is_orphan: false,
                });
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
}

/// A process that started too late to be signalled may still be the entry's own, started anew. So it
/// keeps the entry from all but `destroy`. Returns whether it does.
fn note_late(draft: &mut Draft, record: NodeId, process: &Process) -> bool {
    let late = format!("process {} ({})", process.pid, process.command);
    if draft.context.selection.destroy.is_some() {
        return false;
    }
    let detail = format!("{late} has its pid, although it started later");
    draft
        .graph
        .findings
        .hold(record, Hold::new(Keeping::Live, detail).by(late));
    true
}

/// `running sleep 90`. A pid alone does not tell a person what is about to be stopped.
fn running(process: &Process) -> String {
    format!("running {}", process.command).trim_end().into()
}
