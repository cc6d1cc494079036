//! The conditions of `keep_if` as a provider. It has no resources of its own.

use super::graph::Nodes;
use super::{DESCRIPTION, Settings, io};
use crate::policy::{Description, Part};
use crate::providers::inspection::Wanted;
use crate::providers::{At, Inspection, Listing, Moment, Permits, Provider, Removed, Setting};

impl Provider for Settings {
    fn describe(&self) -> Description {
        DESCRIPTION
    }

    fn configure(&mut self, setting: &mut Setting) {
        match &mut setting.0 {
            Part::Table(_, field) => self.read_table(*field),
            Part::TableAfterRules(_, field) => self.review_table(*field),
            Part::Condition(field, table, rule, read) => {
                **read = self.read_condition(*field, table, rule)
            }
            Part::Rule(..) | Part::Owned(..) => {}
        }
    }

    /// A condition is no source: it is asked about one resource, which stays unless it says no.
    fn list<'a>(&'a self, listing: &mut Listing<'a>) {
        listing.found.probes = listing.gather(Vec::new(), |draft| Nodes::gather(self, draft));
    }

    fn inspect(&self, it: &mut Inspection) {
        let view = it.view;
        let Some(nodes) = &view.found.probes else {
            return;
        };
        match &mut it.wanted {
            Wanted::Condition(claim, condition, said) => {
                **said = nodes.condition(view, claim, condition)
            }
            Wanted::Denial(claim, condition, words) => {
                **words = nodes.denial(view, claim, condition)
            }
            Wanted::OwnList(claim, condition, list) => {
                **list = nodes.own_list(view, claim, condition)
            }
            _ => {}
        }
    }

    fn remove(&self, _: Permits) -> Removed {
        unreachable!("it has no resources")
    }

    fn remember(&self, moment: &mut Moment) {
        match moment.at {
            At::Planned(_) => moment.result = io::remember(moment.local, moment.plan),
            At::Deleting(_) => {}
            At::Finished(report) => io::end(moment.local, moment.plan, report),
        }
    }
}
