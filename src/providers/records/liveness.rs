//! Whether an entry of the ledger is live, by what its groups have reported.

use std::time::Duration;

use super::readings::{LedgerFacts, Report, Standing};
use crate::model::{CONFIRMATION, Doubt, Time, Unknown};

pub enum Liveness {
    /// With the evidence, and when a group last reported it.
    Live(&'static str, Option<Time>),
    Doubted(Unknown),
    /// With when it stopped, if it ever was live.
    No(Option<Time>),
}

impl Report {
    /// When it no longer speaks for its entry, unless a sync comes first.
    fn end(&self, live_for: Option<Duration>) -> Option<Time> {
        let confirmed = (self.standing == Standing::MissedAgain).then_some(CONFIRMATION);
        live_for
            .into_iter()
            .chain(confirmed)
            .min()
            .map(|span| self.at.plus(span))
    }

    pub fn is_missed(&self) -> bool {
        matches!(self.standing, Standing::Missed | Standing::MissedAgain)
    }
}

impl LedgerFacts {
    /// With `believes_all`, no sudden drop is doubted.
    pub fn liveness(&self, live_for: Option<Duration>, now: Time, believes_all: bool) -> Liveness {
        let end = |it: &Report| {
            if believes_all && it.is_missed() {
                Some(it.at.min(now))
            } else {
                it.end(live_for)
            }
        };
        let standing = || {
            self.reports
                .iter()
                .filter(|it| end(it).is_none_or(|end| now < end))
        };
        let has = |wanted: Standing| standing().any(|it| it.standing == wanted);
        let reported = standing().map(|it| it.at).max();
        if has(Standing::Listed) || (self.live && self.reports.is_empty()) {
            Liveness::Live("in the last sync", reported)
        } else if has(Standing::Added) {
            Liveness::Live("added since the last sync", reported)
        } else if let Some(Report { at, .. }) = standing().next() {
            Liveness::Doubted(Doubt::EmptyReading.because(format_args!(
                "the sync at {at} left out nearly all of its group, so it may be wrong; if it is right, sync and apply again in an hour, or apply now with --ignore-limits"
            )))
        } else {
            let ends = self
                .reports
                .iter()
                .filter(|it| it.standing != Standing::Added)
                .filter_map(end);
            Liveness::No(ends.max().or(self.stopped))
        }
    }
}
