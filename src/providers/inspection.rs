//! What the planner can ask a provider about one resource, once the graph is built.
//!
//! The planner asks for one fact at a time, and only where a decision needs it: the size of a folder takes
//! a walk, and most folders are too young for their size to matter.

use super::Ticket;
use super::draft::View;
use crate::model::{Asked, NodeId, Notes, Pending, Plan, Pool, Reading, RuleId, Time, Unknown};
use crate::plan::{Claim, Counted, Effort, Findings, Fit, Measure, Name, Said, Size};
use crate::policy::{Condition, Pattern, Values};

/// One resource that a plan would delete, for [`Provider::inspect`](super::Provider::inspect).
pub struct Inspection<'i, 'v, 'a> {
    pub(super) view: View<'v, 'a>,
    pub(super) node: NodeId,
    pub(super) wanted: Wanted<'i, 'v>,
}

/// Each fact comes with the place for its answer, which holds what it means to give none. Those with a
/// namesake in `plan::Kinds` are described there.
pub(super) enum Wanted<'i, 'v> {
    Subject(&'i mut Option<crate::model::Subject>),
    Fit(&'i Name, &'i mut Option<Fit>),
    Aliases(&'i mut Vec<crate::model::Alias>),
    Starts(&'i mut Option<crate::model::Starts>),
    IsNamedBy(&'i Pattern, &'i mut bool),
    Placeholders(&'i Claim, &'i mut Option<Box<dyn Values + 'v>>),
    /// The time that one of the kind's own `since` words gives, as in `AgeRequest`.
    Age(&'i Claim, Option<Time>, &'i mut Asked<Time>),
    Arrival(&'i Claim, Time, &'i mut Asked<Option<Time>>),
    Counted(Option<Time>, &'i mut Counted),
    Holds(&'i mut Findings, &'i mut Result<(), Pending>),
    Size(Measure, Effort, &'i mut Result<Size, Pending>),
    /// Also asked about the provider's unread sources.
    Pool(&'i mut Asked<Option<Pool>>),
    /// What the finished plan should also say of a resource that it lists.
    Notes(&'i Plan, &'i mut Notes),
    Ticket(&'i Plan, &'i mut Option<Ticket>),
    /// One of the provider's own conditions, on a claim of any provider.
    Condition(&'i Claim, &'i Condition, &'i mut Asked<Said>),
    /// What it means that such a condition says no: `no process 41 lives`.
    Denial(&'i Claim, &'i Condition, &'i mut Result<String, Unknown>),
    OwnList(&'i Claim, &'i Condition, &'i mut Option<crate::model::Text>),
    /// About no one resource. Every provider is asked, since a rule may own another's resources.
    Pools(RuleId, &'i mut Result<Vec<Reading<Pool>>, Pending>),
    /// About no one resource. For `why`: each rule whose pattern fits the name although the rule does
    /// not match, with the reason.
    NearMisses(&'i Name, &'i mut Vec<(RuleId, String)>),
}
