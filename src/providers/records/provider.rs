//! Records and their processes as a provider.

use super::graph::Nodes;
use super::{DESCRIPTION, Settings, io};
use crate::plan::Fit;
use crate::policy::{Description, Part};
use crate::providers::inspection::Wanted;
use crate::providers::{
    At, Inspection, Listing, Moment, Permits, Provider, Removed, Setting, Ticket,
};

impl Provider for Settings {
    fn describe(&self) -> Description {
        DESCRIPTION
    }

    fn configure(&mut self, setting: &mut Setting) {
        if let Part::Rule(head, table, scope) = &mut setting.0 {
            **scope = Some(self.read_scope(*head, table));
        }
    }

    fn list<'a>(&'a self, listing: &mut Listing<'a>) {
        let sources = Nodes::sources(self, listing.draft.context.policy);
        listing.found.records = listing.gather(sources, |draft| Nodes::gather(self, draft));
    }

    fn inspect(&self, it: &mut Inspection) {
        let (view, node) = (it.view, it.node);
        let Some(nodes) = &view.found.records else {
            return;
        };
        match &mut it.wanted {
            Wanted::Subject(subject) => {
                **subject = view.subject(node, nodes.identity(node), nodes.version(node))
            }
            Wanted::Fit(name, fit) => {
                **fit = (view.graph[node].name == name.text).then_some(Fit::Name)
            }
            Wanted::Aliases(aliases) => aliases.extend(nodes.alias(view, node)),
            Wanted::Placeholders(claim, values) => **values = Some(nodes.placeholders(view, claim)),
            Wanted::Age(claim, _, age) => **age = nodes.age(view, claim),
            Wanted::Holds(findings, result) => **result = nodes.inspect(view, node, findings),
            Wanted::Pool(pool) => **pool = nodes.pool(view, node),
            Wanted::Notes(_, notes) => **notes = nodes.notes(view, node),
            Wanted::Ticket(_, ticket) => {
                **ticket = nodes.ticket(view, node).map(|it| Ticket::Record(it.into()))
            }
            Wanted::Pools(rule, pools) => **pools = nodes.pools(view, *rule),
            // A plain list in `protect` keeps a record through what it owns, and what it frees is what it owns.
            Wanted::IsNamedBy(..) | Wanted::Size(..) => {}
            Wanted::Counted(..)
            | Wanted::Arrival(..)
            | Wanted::Starts(_)
            | Wanted::OwnList(..)
            | Wanted::Condition(..)
            | Wanted::Denial(..)
            | Wanted::NearMisses(..) => {}
        }
    }

    fn remove(&self, permits: Permits) -> Removed {
        Removed(io::remove(
            &permits.world.local,
            permits.occasion,
            &Vec::from_iter(permits.deletions()),
        ))
    }

    fn remember(&self, moment: &mut Moment) {
        if let At::Planned(asker) = moment.at {
            io::remove_stray_copies(moment.local, asker);
        }
    }
}
