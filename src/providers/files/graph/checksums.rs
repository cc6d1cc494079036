//! Files that only vouch for another.

use super::index::Nodes;
use crate::model::{Firmness, Link, Need, RuleId, Text};
use crate::plan::Graph;
use crate::policy::{Policy, Rule};
use crate::providers::files::keys::FILE;

const ENDINGS: &str = "md5 md5sum sha sha1 sha1sum sha224 sha256 sha256sum sha384 sha512 sha512sum sha3 \
    b2 b2sum b3 blake2 blake2b blake3 xxh xxh64 xxh128 crc crc32 sfv sum checksum digest \
    asc sig sign signature minisig sigstore";

const VOUCHED_FOR: Link = Link::Needs(&Need::new(
    "checked by",
    "it vouches for",
    Firmness::Preferred,
));

impl Nodes<'_> {
    /// In a rule that counts backups, a file that stays keeps its checksums and signatures.
    pub(super) fn link_checksums(&self, graph: &mut Graph, policy: &Policy) {
        let counts = |rule: &Rule| {
            rule.kind.resource == FILE && (!rule.floors.is_empty() || rule.max_count.is_some())
        };
        if !policy.rules.iter().any(counts) {
            return;
        }
        for checksum in self.index.all() {
            let path = &self.entry(checksum).path;
            let Some(file) = Some(subject(path))
                .filter(|file| file != path)
                .and_then(|file| self.index.at(&file))
            else {
                continue;
            };
            let has_file = |rule: RuleId| graph.matches(file).any(|(_, claim)| claim.rule == rule);
            if graph
                .matches(checksum)
                .any(|(_, claim)| counts(policy.rule(claim.rule)) && has_file(claim.rule))
            {
                graph.findings.link(file, checksum, VOUCHED_FOR);
            }
        }
    }
}

/// `db.dump` for `db.dump.sha256.asc`, and for `db.dump` itself.
pub fn subject(path: &Text) -> Text {
    let Some(dot) = path.iter().rposition(|&byte| byte == b'.') else {
        return path.clone();
    };
    let is_its_ending = |ending: &str| ending.as_bytes().eq_ignore_ascii_case(&path[dot + 1..]);
    if ENDINGS.split(' ').any(is_its_ending) {
        subject(&path[..dot].into())
    } else {
        path.clone()
    }
}
