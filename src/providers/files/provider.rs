//! Paths as a provider.

use super::{DESCRIPTION, Settings, graph, io};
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
        listing.found.files =
            listing.gather(graph::sources(self), |draft| graph::gather(self, draft));
    }

    fn inspect(&self, it: &mut Inspection) {
        let (view, node, nodes) = (it.view, it.node, it.view.paths);
        match &mut it.wanted {
            Wanted::Subject(subject) => **subject = Some(nodes.subject(view, node)),
            Wanted::Fit(name, fit) => **fit = nodes.fit(node, name),
            Wanted::Placeholders(claim, values) => **values = Some(nodes.placeholders(view, claim)),
            Wanted::Age(claim, young_after, age) => {
                **age = nodes.own_age(view, claim, *young_after)
            }
            Wanted::Arrival(claim, since, arrival) => {
                **arrival = nodes.arrival(view, claim, *since)
            }
            Wanted::Counted(stated, counted) => **counted = nodes.counted(node, *stated),
            Wanted::Holds(findings, result) => **result = nodes.find_holds(view, node, findings),
            Wanted::Size(measure, effort, size) => {
                **size = nodes.size(view, node, *measure, *effort)
            }
            Wanted::Pool(pool) => **pool = nodes.pool(view, node),
            Wanted::Notes(plan, notes) => **notes = nodes.notes(view, node, plan),
            Wanted::Ticket(plan, ticket) => {
                **ticket = nodes
                    .ticket(view, node, plan)
                    .map(|it| Ticket::Path(it.into()))
            }
            Wanted::Pools(rule, pools) => **pools = nodes.pools(view, *rule),
            Wanted::NearMisses(name, misses) => misses.extend(nodes.near_misses(view, name)),
            // For a path, `protect` means path patterns, which depend on the fixed folder. They are among its holds.
            Wanted::IsNamedBy(..) | Wanted::Condition(..) | Wanted::Denial(..) => {}
            Wanted::Aliases(_) | Wanted::Starts(_) | Wanted::OwnList(..) => {}
        }
    }

    fn remove(&self, permits: Permits) -> Removed {
        Removed(io::remove(
            self,
            permits.world,
            permits.occasion,
            &Vec::from_iter(permits.deletions()),
        ))
    }

    fn remember(&self, moment: &mut Moment) {
        let (local, plan) = (moment.local, moment.plan);
        match moment.at {
            At::Planned(asker) => moment.result = io::remember(local, asker, plan),
            At::Deleting(run) => io::begin(local, plan, run),
            At::Finished(report) => io::end(local, plan, report),
        }
    }
}
