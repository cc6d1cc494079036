//! A cluster as a provider.

use super::graph::{self, Nodes};
use super::{DESCRIPTION, Settings, io};
use crate::policy::{Description, Part};
use crate::providers::inspection::Wanted;
use crate::providers::{
    At, Deletion, Inspection, Listing, Moment, Permits, Provider, Removed, Setting, Ticket,
};

impl Provider for Settings {
    fn describe(&self) -> Description {
        DESCRIPTION
    }

    fn configure(&mut self, setting: &mut Setting) {
        match &mut setting.0 {
            Part::Table(_, field) => self.read_table(*field),
            Part::TableAfterRules(_, field) => self.review_table(*field),
            Part::Rule(head, table, scope) => **scope = Some(self.read_scope(*head, table)),
            Part::Condition(field, table, rule, read) => {
                **read = self.read_condition(*field, table, rule)
            }
            Part::Owned(field, table) => self.read_owned(*field, table),
        }
    }

    fn list<'a>(&'a self, listing: &mut Listing<'a>) {
        listing.found.kubernetes =
            listing.gather(graph::sources(), |draft| Nodes::gather(self, draft));
    }

    fn inspect(&self, it: &mut Inspection) {
        let (view, node) = (it.view, it.node);
        let Some(nodes) = &view.found.kubernetes else {
            return;
        };
        match &mut it.wanted {
            Wanted::Subject(subject) => {
                **subject = view.subject(node, nodes.identity(node), nodes.version(node))
            }
            // To a program that asks for it, what is terminating has gone.
            Wanted::Fit(..)
                if view.context.selection.checked().is_some() && nodes.is_terminating(node) => {}
            Wanted::Fit(name, fit) => **fit = nodes.fit(node, name),
            Wanted::Aliases(aliases) => **aliases = nodes.aliases(node),
            Wanted::Starts(_) | Wanted::OwnList(..) | Wanted::Arrival(..) => {}
            Wanted::IsNamedBy(pattern, is_named) => **is_named = nodes.is_named_by(node, pattern),
            Wanted::Placeholders(claim, values) => **values = Some(nodes.placeholders(view, claim)),
            Wanted::Age(claim, _, age) => **age = nodes.age(view, claim),
            Wanted::Holds(findings, result) => **result = nodes.inspect(view, node, findings),
            Wanted::Notes(plan, notes) => **notes = nodes.notes(node, plan),
            Wanted::Ticket(plan, ticket) => {
                **ticket = nodes.ticket(node, plan).map(|it| Ticket::Object(it.into()))
            }
            Wanted::Condition(claim, condition, said) => {
                **said = nodes.condition(view, claim, condition)
            }
            Wanted::Denial(claim, condition, words) => {
                **words = nodes.denial(view, claim, condition)
            }
            Wanted::NearMisses(name, misses) => misses.extend(nodes.near_misses(view, name)),
            // An object takes no space that lapse can measure.
            Wanted::Counted(..) | Wanted::Size(..) | Wanted::Pool(_) | Wanted::Pools(..) => {}
        }
    }

    fn remove(&self, permits: Permits) -> Removed {
        let remove = |deletion: Deletion| match deletion.ticket {
            Some(Ticket::Object(ticket)) => permits
                .world
                .kubernetes
                .remove(&permits.world.local, ticket),
            _ => unreachable!("each object has a ticket"),
        };
        Removed(permits.deletions().map(remove).collect())
    }

    fn remember(&self, moment: &mut Moment) {
        match moment.at {
            At::Planned(asker) => {
                moment.result = io::remember(self, moment.local, asker, moment.plan)
            }
            At::Deleting(_) => {}
            At::Finished(_) => moment.result = Ok(io::missed_event(moment.local)),
        }
    }
}
