//! `trim_to`: the oldest part of a log that is over that size, as a resource of its own.

use super::index::Nodes;
use super::pointers::Pointers;
use crate::model::{
    Answered, FileKind, HashSet, Identity, NodeId, Pending, Reading, Serial, Text, Warning,
    WarningCode, all_answered, last_part, parts,
};
use crate::plan::{Claim, Item, Role};
use crate::providers::draft::Draft;
use crate::providers::files::keys::LOG_START;
use crate::providers::files::readings::{Entry, Surplus, ask};

/// What is to be cut from one log.
pub struct Start {
    /// `None` if the log could not be read.
    pub bytes: Option<u64>,
    /// Tells these lines from those that the log starts with after a trim.
    pub digest: Text,
    pub keep: u64,
}

pub fn identity(Entry { path, stat }: &Entry) -> Identity {
    let serial = Serial::Numbers(stat.id.device, stat.id.inode, stat.born);
    Identity {
        kind: LOG_START,
        endpoint: None,
        alias: path.clone(),
        serial,
    }
}

/// Whether the path is in a container's own folder, and named as Docker's log drivers name theirs.
fn is_dockers(path: &[u8]) -> bool {
    let is_id = |name: &[u8]| name.len() == 64 && name.iter().all(u8::is_ascii_hexdigit);
    let name = last_part(path);
    let names = [&b"container.log"[..], b"container-cached.log"];
    let mut ids = parts(path).filter(|part| is_id(part));
    ids.any(|id| {
        name.starts_with(&[id, b"-json.log"].concat())
            || names.iter().any(|own| name.starts_with(own))
    })
}

impl<'a> Nodes<'a> {
    pub(super) fn add_log_starts(
        &mut self,
        draft: &mut Draft<'a>,
        pointers: &Pointers,
    ) -> Result<(), Pending> {
        let context = draft.context;
        if context.selection.destroy.is_some()
            || context
                .policy
                .rules
                .iter()
                .all(|rule| rule.trim_to.is_none())
        {
            return Ok(());
        }
        let stores = pointers.store_files();
        all_answered(
            self.index
                .all()
                .map(|log| self.add_start_of(draft, log, &stores)),
        )
    }

    fn add_start_of(
        &mut self,
        draft: &mut Draft<'a>,
        log: NodeId,
        stores: &HashSet<&Text>,
    ) -> Result<(), Pending> {
        let context = draft.context;
        let entry = self.entry(log);
        let trim_to = |claim: &Claim| {
            let rule = context.policy.rule(claim.rule);
            rule.trim_to.filter(|_| !rule.is_off())
        };
        let claims: Vec<Claim> = draft
            .graph
            .matches(log)
            .map(|(_, claim)| *claim)
            .filter(|claim| trim_to(claim).is_some())
            .collect();
        // Where two rules disagree, keeping wins.
        let Some(keep) = claims.iter().filter_map(trim_to).max() else {
            return Ok(());
        };
        if entry.stat.kind != FileKind::File || entry.stat.bytes <= keep {
            return Ok(());
        }
        let refusal = |what: &str, help: &str| -> Warning {
            let complaint = WarningCode::NotTrimmed
                .says(format_args!("{} is over trim_to, but {what}", entry.path));
            complaint
                .of_rule(&context.policy.rule(claims[0].rule).address)
                .help(help)
        };
        if is_dockers(&entry.path) {
            let help = "give the container `--log-opt max-size=100m`, or set `max-size` under `log-opts` in daemon.json";
            draft.warn(refusal(
                "is Docker's own log, which a trim would break",
                help,
            ));
            return Ok(());
        }
        if stores.contains(&entry.path) {
            draft.warn(refusal(
                "is a store of records, which a trim would break",
                "`exclude` it",
            ));
            return Ok(());
        }
        if entry.stat.links > 1 {
            draft.warn(refusal(
                "has another name, which would lose the lines too",
                "remove that hard link, or `exclude` it",
            ));
            return Ok(());
        }
        let found = context
            .asker
            .ask(ask::Surplus {
                path: entry.path.clone(),
                keep,
            })
            .answered()?;
        let mut start = Start {
            bytes: None,
            digest: Text::default(),
            keep,
        };
        match &found {
            // An archive is meant to be left to a retention.
            Reading::Known(Surplus::None | Surplus::Compressed) => return Ok(()),
            Reading::Known(Surplus::Binary) => {
                draft.warn(refusal(
                    "is not plain text",
                    "have its program rotate it, or `exclude` it",
                ));
                return Ok(());
            }
            Reading::Known(Surplus::Lines {
                bytes,
                start: digest,
            }) => {
                let shown = context
                    .selection
                    .bound
                    .as_ref()
                    .and_then(|bound| bound.shown.get(&identity(entry))?.bytes);
                start.bytes = Some(shown.map_or(*bytes, |shown| shown.min(*bytes)));
                start.digest = digest.clone();
            }
            Reading::Unknown(_) => {}
        }
        let item = Item {
            kind: LOG_START,
            name: entry.path.clone(),
            parent: Some(log),
            life: None,
        };
        let node = draft.graph.add_surplus(
            item,
            claims.iter().map(|claim| Claim {
                role: Role::Surplus,
                ..*claim
            }),
        );
        if let Reading::Unknown(cause) = found {
            draft.graph.findings.mark_unknown(node, cause);
        }
        self.index.append(entry);
        self.log_starts.insert(node, start);
        Ok(())
    }
}
