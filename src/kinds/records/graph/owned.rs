//! Finding what a record owns.

use std::time::Duration;

use super::fields::Fields;
use crate::kinds::draft::{Context, Draft};
use crate::kinds::files::OwnedPath;
use crate::kinds::records::keys::{Owns, PROCESS};
use crate::kinds::records::readings::field;
use crate::kinds::{files, probes};
use crate::model::{
    Answered, Asked, Doubt, HashMap, HashSet, Keeping, NodeId, Pending, Process, Reading, RuleId,
    Text, Time, all_answered, parse_pid, parts,
};
use crate::plan::{Claim, Hold, Item, Life, Role};
use crate::policy::{Since, Values, absolute};

/// File times lag the clock by a tick, and start times are rounded to one.
const CLOCK_SLACK: Duration = Duration::from_millis(50);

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
            if cause.doubt == Doubt::Unreadable {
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
        let invalid = |why: &str| {
            Err(Doubt::Invalid
                .because(format_args!("it owns `{name}`, which {why}"))
                .into())
        };
        let mut parts_of_name = owns
            .name
            .placeholders()
            .filter_map(|name| field(&fields.record.value, name.strip_prefix("field.")?));
        if parts_of_name.any(|part| !part.is_string() && !part.is_number()) {
            return invalid("is not a name");
        }

        if let Some(within) = &owns.within {
            let climbs = |path: &Text| parts(path).any(|part| part == b"..");
            if climbs(&name)
                || within
                    .placeholders()
                    .filter_map(|name| fields.value(name))
                    .any(|value| climbs(&value))
            {
                return invalid("leads out of its folder through `..`");
            }
            let within = absolute(&draft.context.policy.folder, &within.render_path(&fields)?);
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
            Vec::from_iter(self.process(draft, fields, &name)?)
        } else {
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

    /// The process with this pid, if it is the one that was recorded and not a successor.
    fn process(
        &mut self,
        draft: &mut Draft<'a>,
        fields: Fields,
        pid: &Text,
    ) -> Asked<Option<NodeId>> {
        let invalid =
            || Doubt::Invalid.because(format_args!("`{pid}` is not a pid that lapse may signal"));
        let pid = parse_pid(pid).filter(|pid| *pid > 1).ok_or_else(invalid)?;
        let Some(process) = probes::find_process(draft.context, pid)? else {
            return Ok(None);
        };
        if !is_the_recorded_one(draft.context, fields, process)? {
            return Ok(None);
        }
        let node = *draft.paths.stops_pid.entry(pid).or_insert_with(|| {
            let life = Some(Box::new(Life {
                evidence: "running".into(),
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
        Ok(Some(node))
    }
}

/// Pids are reused, so a process is believed only if it started before its entry was last written.
/// Where the store does not say when that was, the entry's `since` has to vouch for it.
fn is_the_recorded_one(context: Context, fields: Fields, process: &Process) -> Reading<bool> {
    let started_by = |time: Time, slack| process.started <= time.plus(slack);
    // A time in whole seconds may have been cut down to them.
    let rounding = |time: Time| {
        Duration::from_secs(u64::from(time.nanos() % 1_000_000_000 == 0)) + CLOCK_SLACK
    };
    let stated = || match &fields.rule.since {
        Since::Template(template) => template.read(&fields, context.zone, context.now).ok(),
        Since::Own | Since::Never => None,
    };
    match fields.record.written {
        Some(written) if started_by(written, CLOCK_SLACK) => Ok(true),
        Some(written) if !started_by(written, rounding(written)) => Ok(false),
        None if stated().is_some_and(|stated| started_by(stated, rounding(stated))) => Ok(true),
        _ => Err(Doubt::Invalid.because(format_args!(
            "cannot tell whether process {} is the recorded one or a later one",
            process.pid
        ))),
    }
}
