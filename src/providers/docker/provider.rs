//! Docker as a provider.

use super::graph::{self, Nodes};
use super::{DESCRIPTION, Settings, io};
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
        match &mut setting.0 {
            Part::Table(_, field) => self.read_table(*field),
            Part::Rule(head, table, scope) => **scope = Some(self.read_scope(*head, table)),
            Part::Condition(field, table, rule, read) => {
                **read = self.read_condition(*field, table, rule)
            }
            Part::Owned(..) | Part::TableAfterRules(..) => {}
        }
    }

    fn list<'a>(&'a self, listing: &mut Listing<'a>) {
        listing.found.docker = listing.gather(graph::sources(), |draft| Nodes::gather(self, draft));
    }

    fn inspect(&self, it: &mut Inspection) {
        let (view, node) = (it.view, it.node);
        let Some(nodes) = &view.found.docker else {
            return;
        };
        match &mut it.wanted {
            Wanted::Subject(subject) => {
                **subject = view.subject(node, nodes.identity(view, node), nodes.version(node))
            }
            Wanted::Fit(name, fit) => **fit = nodes.fit(view, node, name),
            Wanted::Aliases(aliases) => **aliases = nodes.aliases(node),
            Wanted::Starts(starts) => **starts = nodes.starts(node),
            Wanted::OwnList(..) | Wanted::Arrival(..) => {}
            Wanted::IsNamedBy(pattern, is_named) => **is_named = nodes.is_named_by(node, pattern),
            Wanted::Placeholders(claim, values) => **values = Some(nodes.placeholders(view, claim)),
            Wanted::Age(claim, _, age) => **age = nodes.age(view, claim),
            Wanted::Counted(_, counted) => **counted = nodes.counted(node),
            Wanted::Holds(findings, result) => **result = nodes.inspect(view, node, findings),
            Wanted::Size(measure, effort, size) => {
                **size = nodes
                    .sizer
                    .size(view, nodes.objects[&node], *measure, *effort)
            }
            Wanted::Pool(pool) => **pool = nodes.pool(view, node),
            Wanted::Notes(_, notes) => **notes = nodes.notes(node),
            Wanted::Ticket(_, ticket) => {
                **ticket = nodes.is_mounted(node).then_some(Ticket::MountedVolume)
            }
            Wanted::Condition(claim, condition, said) => {
                **said = nodes.condition(view, claim, condition)
            }
            Wanted::Denial(claim, condition, words) => {
                **words = nodes.denial(view, claim, condition)
            }
            Wanted::Pools(rule, pools) => {
                **pools = nodes.sizer.pools(view, view.context.policy.rule(*rule))
            }
            Wanted::NearMisses(name, misses) => misses.extend(nodes.near_misses(view, name)),
        }
    }

    fn remove(&self, permits: Permits) -> Removed {
        let engine = &permits.world.docker;
        Removed(
            permits
                .deletions()
                .map(|it| engine.remove(it.resource, it.ticket.is_some()).into())
                .collect(),
        )
    }

    fn remember(&self, moment: &mut Moment) {
        if let At::Planned(asker) = moment.at {
            moment.result = io::remember(moment.local, asker, moment.plan);
        }
    }
}
