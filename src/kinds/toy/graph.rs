//! Toys as items of the graph.

use crate::model::sources::Source;
use crate::policy::Policy;
use std::convert::Infallible;
use std::sync::Arc;

use super::keys::{Settings, TOY};
use super::readings::{Toy, ask};
use crate::kinds::contract;
use crate::kinds::draft::{Draft, View};
use crate::kinds::placeholders::Placeholders;
use crate::model::{
    Answered, Asked, Doubt, HashMap, Identity, NodeId, Notes, Pending, Plan, Pool, Reading, RuleId,
    Serial, Text, Time, Unknown, Version,
};
use crate::plan::{Claim, Effort, Findings, Fit, Item, Likeness, Measure, Name, Role, Said, Size};
use crate::policy::{Captures, Condition, Pattern, Values, parse_time};

pub struct Nodes<'a> {
    /// Each toy, with its shelf and its name.
    toys: HashMap<NodeId, (&'a Text, &'a str, &'a Toy)>,
}

impl<'a> contract::Nodes<'a> for Nodes<'a> {
    type Settings = Settings;
    type Ticket = Infallible;

    /// No toy holds anything.
    fn sources(_: &Settings, _: &Policy) -> Vec<Source> {
        Vec::new()
    }

    fn gather(settings: &'a Settings, draft: &mut Draft<'a>) -> Result<Self, Pending> {
        let mut nodes = HashMap::default();
        let mut toys = HashMap::default();
        for (&rule, shelf) in &settings.shelves {
            match draft
                .context
                .asker
                .ask(ask::Shelf {
                    folder: shelf.clone(),
                })
                .answered()?
            {
                Reading::Unknown(cause) => {
                    draft.add_source(shelf.clone(), rule, &cause, Captures::new())
                }
                Reading::Known(found) => {
                    for (name, toy) in found {
                        let item = Item {
                            kind: TOY,
                            name: name.as_str().into(),
                            parent: None,
                            life: None,
                        };
                        let node = *nodes
                            .entry((shelf, name))
                            .or_insert_with(|| draft.graph.add(item, []));
                        draft.claim_later(Claim {
                            node,
                            rule,
                            role: Role::Match,
                            origin: 0,
                            generation: 0,
                            is_orphan: false,
                        });
                        toys.insert(node, (shelf, name.as_str(), toy));
                    }
                }
            }
        }
        Ok(Self { toys })
    }

    fn identity(&self, _: View<'_, 'a>, node: NodeId) -> Identity {
        let (shelf, name, _) = self.toys[&node];
        Identity {
            kind: TOY,
            endpoint: Some(Arc::new(shelf.to_string())),
            alias: Text::default(),
            serial: Serial::Text(name.into()),
        }
    }

    fn version(&self, node: NodeId) -> Version {
        Version::Digest(Box::new(self.toys[&node].2.made.as_str().into()))
    }

    fn fit(&self, view: View<'_, 'a>, node: NodeId, name: &Name) -> Option<Fit> {
        (view.graph[node].name == name.text).then_some(Fit::Name)
    }

    fn is_named_by(&self, node: NodeId, pattern: &Pattern) -> bool {
        pattern.matches(self.toys[&node].1.as_bytes())
    }

    fn placeholders<'v>(&'v self, view: View<'v, 'a>, claim: &Claim) -> Box<dyn Values + 'v> {
        let (_, name, _) = self.toys[&claim.node];
        let built_in =
            move |placeholder: &str| matches!(placeholder, "name" | "id").then(|| name.into());
        Placeholders::boxed(view.rule(claim), Captures::new, built_in, Vec::new())
    }

    fn age(&self, view: View<'_, 'a>, claim: &Claim, _: Option<Time>) -> Asked<Time> {
        let (_, _, toy) = self.toys[&claim.node];
        Ok(parse_time(&toy.made, view.context.zone)
            .ok_or_else(|| Doubt::Invalid.because("it has no date"))?)
    }

    fn likeness(&self, _: NodeId, _: Option<Time>) -> Likeness {
        Likeness::Single
    }

    fn inspect(&self, _: View<'_, 'a>, _: NodeId, _: &mut Findings) -> Result<(), Pending> {
        Ok(())
    }

    fn size(
        &self,
        _: View<'_, 'a>,
        node: NodeId,
        measure: Measure,
        _: Effort,
    ) -> Result<Size, Pending> {
        Ok(match measure {
            Measure::Freed | Measure::Taken => Size::Exclusive(self.toys[&node].2.bytes),
            Measure::Inodes => Size::NotApplicable,
        })
    }

    fn pools(&self, _: View<'_, 'a>, _: RuleId) -> Result<Vec<Reading<Pool>>, Pending> {
        Ok(Vec::new())
    }

    fn pool(&self, _: View<'_, 'a>, _: NodeId) -> Asked<Option<Pool>> {
        Ok(None)
    }

    fn condition(&self, _: View<'_, 'a>, _: &Claim, condition: &Condition) -> Asked<Said> {
        unreachable!("the family has no condition `{}`", condition.key)
    }

    fn denial(&self, _: View<'_, 'a>, _: &Claim, condition: &Condition) -> Result<String, Unknown> {
        unreachable!("the family has no condition `{}`", condition.key)
    }

    fn notes(&self, _: View<'_, 'a>, _: NodeId, _: &Plan) -> Notes {
        Notes::default()
    }

    fn near_misses(&self, _: View<'_, 'a>, _: &Name) -> Vec<(RuleId, String)> {
        Vec::new()
    }

    fn ticket(&self, _: View<'_, 'a>, _: NodeId, _: &Plan) -> Option<Infallible> {
        None
    }
}
