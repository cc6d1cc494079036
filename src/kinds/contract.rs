//! What a family of kinds has to provide.
//!
//! No method has a default, and no field of what they return: a kind that forgets its size must
//! fail to compile, rather than weigh nothing.

use super::described::{DescribedHost, Subject};
use super::draft::{Draft, View};
use super::inventory::{Asker, Inventory};
use super::local::Local;
use crate::model::{
    Asked, Identity, Kind, NodeId, Notes, Outcome, Pending, Plan, Pool, Reading, Report, Resource,
    RuleId, Text, Time, Undo, Unknown, Version, Warning,
};
use crate::os::Deadline;
use crate::plan::{Claim, Effort, Findings, Fit, Likeness, Measure, Name, Said, Size};
use crate::policy::{
    AskingRule, Condition, Dialect, Field, Pattern, Policy, RuleHead, Scope, Table, Thing, Values,
};
use crate::verify::Permit;

/// Implemented by a family's `Settings`, which collect what a policy says about it.
pub trait Keys: Default {
    /// Every kind of resource that the family has.
    const KINDS: &'static [Kind];
    const DIALECT: Dialect;

    /// Reads one of the dialect's top-level tables, or one entry of a table of named tables. These
    /// come before rules.
    fn read_table(&mut self, key: &str, field: Field);

    /// Reads a rule's own keys.
    fn read_scope(&mut self, rule: RuleHead, table: &Table) -> Scope;

    /// Reads the condition that `field` names. `table` has its options.
    fn read_condition(
        &mut self,
        field: Field,
        table: &Table,
        rule: &AskingRule,
    ) -> Option<Condition>;

    /// Takes note of an item of a record's `owns` that names one of the family's kinds. `field` has the name.
    fn read_owned(&mut self, field: Field, table: &Table);

    /// Remarks on a table of [`Self::read_table`] once the rules have been read, as when none of
    /// them uses it.
    fn review_table(&self, key: &str, field: Field);
}

/// Implemented by a family's `Question`.
pub trait Questions {
    type Answer;

    fn effects(&self) -> Effects;

    /// How long the answer may be used. `answer` is `None` if the reading failed.
    fn lifetime(&self, answer: Option<&Self::Answer>) -> Lifetime;

    /// For questions that a snapshot was not asked: what its other readings tell of each, in their
    /// order.
    fn infer(snapshot: &Inventory, questions: &[&Self]) -> Vec<Option<Self::Answer>>;

    /// Takes out of a snapshot what is none of its reader's business.
    fn redact(inventory: &mut Inventory, policy: &Policy);
}

/// What answering a question does. `--no-exec`, `--light` and batching all follow from it.
#[derive(Clone, Copy, Debug)]
pub struct Effects {
    /// It runs a command that the policy names.
    pub runs_a_command: bool,
    /// It talks to an engine or a cluster.
    pub uses_network: bool,
    pub speed: Speed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Speed {
    /// It takes a few system calls, or a search for names.
    Quick,
    /// It reads all of something large, and keeps a core busy.
    Walks,
    /// It waits for something else, so it gets a thread of its own.
    Waits,
    /// It waits, perhaps for many seconds, to answer a condition.
    Probes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifetime {
    /// Every second look asks again.
    Look,
    /// As [`Self::Look`], but a slow look does not ask once more at its end, since the removal itself
    /// checks that nothing has changed.
    Checked,
    /// It lasts through a `destroy`, but an `apply` asks again.
    Destroy,
    /// It lasts until the run ends or a person is asked. It only nominates what is then looked at
    /// afresh.
    Run,
}

/// Implemented by a family's `Nodes`, its part of one graph. Methods with a namesake in `plan::Kinds`
/// are described there, and are called only for the family's own nodes.
pub trait Nodes<'a>: Sized {
    type Settings;
    /// What the family's `io` needs to delete one resource, besides what the plan has.
    type Ticket;

    /// What the family has to read, each with all that it could hold. [`Self::gather`] lists them in the
    /// draft. What a source reaches stays unknown until then.
    fn sources(settings: &Self::Settings, policy: &Policy) -> Vec<crate::model::sources::Source>;

    /// Adds the family's resources, the claims on them and their links to the draft.
    fn gather(settings: &'a Self::Settings, draft: &mut Draft<'a>) -> Result<Self, Pending>;

    fn identity(&self, view: View<'_, 'a>, node: NodeId) -> Identity;
    fn version(&self, node: NodeId) -> Version;
    fn fit(&self, view: View<'_, 'a>, node: NodeId, name: &Name) -> Option<Fit>;
    fn is_named_by(&self, node: NodeId, pattern: &Pattern) -> bool;
    fn placeholders<'v>(&'v self, view: View<'v, 'a>, claim: &Claim) -> Box<dyn Values + 'v>;
    /// The time that one of the kind's own `since` words gives.
    fn age(&self, view: View<'_, 'a>, claim: &Claim, young_after: Option<Time>) -> Asked<Time>;
    fn likeness(&self, node: NodeId, stated: Option<Time>) -> Likeness;
    fn inspect(
        &self,
        view: View<'_, 'a>,
        node: NodeId,
        findings: &mut Findings,
    ) -> Result<(), Pending>;
    fn size(
        &self,
        view: View<'_, 'a>,
        node: NodeId,
        measure: Measure,
        effort: Effort,
    ) -> Result<Size, Pending>;
    /// Also called for the family's unread sources.
    fn pool(&self, view: View<'_, 'a>, node: NodeId) -> Asked<Option<Pool>>;
    /// Called for the rules of every family, since a rule may own this family's resources.
    fn pools(&self, view: View<'_, 'a>, rule: RuleId) -> Result<Vec<Reading<Pool>>, Pending>;

    /// Called for the family's own conditions, on a claim of any family.
    fn condition(&self, view: View<'_, 'a>, claim: &Claim, condition: &Condition) -> Asked<Said>;
    /// What it means that one of the family's own conditions says no: `no process 41 lives`.
    fn denial(
        &self,
        view: View<'_, 'a>,
        claim: &Claim,
        condition: &Condition,
    ) -> Result<String, Unknown>;

    fn ticket(&self, view: View<'_, 'a>, node: NodeId, plan: &Plan) -> Option<Self::Ticket>;

    /// What the finished plan should also say of a resource that it lists.
    fn notes(&self, view: View<'_, 'a>, node: NodeId, plan: &Plan) -> Notes;

    /// For `why`: each rule whose pattern fits the name although the rule does not match, with the
    /// reason.
    fn near_misses(&self, view: View<'_, 'a>, name: &Name) -> Vec<(RuleId, String)>;
}

/// Implemented by a family's `Given`: its things in one of a policy's tests. It stands in for `Io`.
pub trait Described: Default {
    type Settings;
    type Question;
    type Answer;

    /// Takes in one of the things that the family's dialect declares. Returns how to find it in a plan,
    /// if it is a resource.
    fn read(
        &mut self,
        settings: &Self::Settings,
        policy: &Policy,
        thing: &Thing,
    ) -> Option<Subject>;

    fn answer(
        &self,
        host: &DescribedHost,
        question: &Self::Question,
    ) -> Result<Self::Answer, Unknown>;
}

/// Implemented by a family's `Io`, its way to the world.
pub trait Io: Sync {
    type Settings;
    type Question;
    type Answer;
    type Ticket;

    /// Contacts nothing yet.
    fn new(settings: &Self::Settings, local: &Local) -> Self;

    /// Whether the policy, and not the person who runs it, points lapse at another machine.
    fn is_remote_by_policy(&self) -> bool;

    /// One reading for each question, in their order. `inventory` has the readings of earlier
    /// rounds.
    fn answer(
        &self,
        local: &Local,
        inventory: &Inventory,
        questions: &[&Self::Question],
    ) -> Vec<Result<Self::Answer, Unknown>>;

    /// Drops what it has cached, before a second look.
    fn refresh(&self);

    /// Saves what later runs need to know, before this one deletes the evidence.
    fn remember(
        &self,
        local: &Local,
        asker: &Asker,
        plan: &Plan,
    ) -> Result<Option<Warning>, Pending>;

    /// Notes, before the first deletion, what the next run will need should this one be killed.
    fn begin(&self, local: &Local, plan: &Plan, run: &str);

    /// Drops those notes, as far as the run has finished.
    fn end(&self, local: &Local, plan: &Plan, report: &Report);

    fn lane(deletion: Deletion<Self::Ticket>) -> Lane;

    /// How many things a second look at it has to read.
    fn cost_of_look(deletion: Deletion<Self::Ticket>) -> u64;

    /// What a second look should expect, given all that this run has changed itself. No version
    /// means any.
    fn expected(
        &self,
        local: &Local,
        deletion: Deletion<Self::Ticket>,
    ) -> (Identity, Option<Version>);

    /// What has become of a planned resource that a second look did not find.
    fn absence(asker: &Asker, resource: &Resource) -> Asked<Absence>;

    /// Looks at resources just before what they own is deleted. `None` for each that may go ahead.
    fn check(&self, local: &Local, deletions: &[Deletion<Self::Ticket>]) -> Vec<Option<Outcome>>;

    /// How to put the resource back. History has this before the removal starts.
    fn undo(deletion: Deletion<Self::Ticket>) -> Option<Undo>;

    /// Removes resources of one lane, each by its identity, and takes nothing along.
    fn remove(
        &self,
        local: &Local,
        occasion: &Occasion,
        permitted: &[Permitted<Self::Ticket>],
    ) -> Vec<Attempt>;

    /// Whether `content` is gone, although the removal of `parent`, which it was to go with, failed
    /// part way.
    fn went_with(content: &Resource, parent: &Resource) -> bool;
}

/// What the removals of one call have in common.
pub struct Occasion<'p> {
    pub plan: &'p Plan,
    /// The id of the run.
    pub run: &'p str,
    /// When the latest look at them goes stale.
    pub fresh: Deadline,
    /// The policy has hooks or probes, which may have run since that look.
    pub follows_commands: bool,
}

/// What came of trying one removal.
#[derive(Clone)]
pub enum Attempt {
    Settled(Outcome),
    /// The look at it went stale before its turn came. It is looked at again.
    Stale,
    /// Something that the look rested on has changed. It is looked at again, but only a few times.
    Outdated,
    /// It has changed since the look at it, and so is skipped. But if lapse has run or stopped
    /// something that may have done that, the rules judge it once more.
    Changed,
    /// It needs a little space, and the disk has none. It is tried again once the run has freed some,
    /// and otherwise fails for this reason.
    NoRoom(String),
}

impl Attempt {
    pub const CHANGED: &str = "it changed after the look at it";

    pub fn why(&self) -> Option<&str> {
        match self {
            Self::Settled(outcome) => outcome.why(),
            Self::NoRoom(why) => Some(why),
            Self::Stale => None,
            Self::Changed | Self::Outdated => Some(Self::CHANGED),
        }
    }
}

impl From<Outcome> for Attempt {
    fn from(outcome: Outcome) -> Self {
        Self::Settled(outcome)
    }
}

/// One deletion of a plan.
pub struct Deletion<'p, Ticket> {
    /// Of `resource`, in the plan.
    pub index: usize,
    pub resource: &'p Resource,
    pub ticket: Option<&'p Ticket>,
}

impl<Ticket> Clone for Deletion<'_, Ticket> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Ticket> Copy for Deletion<'_, Ticket> {}

/// A deletion that the verifier has permitted.
pub struct Permitted<'p, Ticket> {
    pub permit: &'p Permit<'p>,
    pub ticket: Option<&'p Ticket>,
}

impl<'p, Ticket> Permitted<'p, Ticket> {
    pub fn deletion(&self) -> Deletion<'p, Ticket> {
        Deletion {
            index: self.permit.index(),
            resource: self.permit.resource(),
            ticket: self.ticket,
        }
    }
}

/// Deletions that wait on the same thing share a lane, and with it a limit on how many run at once.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Lane {
    pub name: &'static str,
    /// Tells lanes of one name apart, such as one for each store.
    pub instance: Option<Text>,
    pub width: usize,
    pub batch: Batch,
}

/// Which of a lane's ready deletions are removed in one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Batch {
    One,
    /// Neighbours in one folder.
    Siblings,
    /// As many as are quick to look at together.
    Light,
    All,
}

impl Lane {
    /// For hooks, and for deletions that run a command of the policy.
    pub const COMMANDS: Self = Self {
        name: "commands",
        instance: None,
        width: 8,
        batch: Batch::One,
    };
    /// Waiting for something to exit costs nothing, so all wait side by side.
    pub const DRAIN: Self = Self {
        name: "drain",
        instance: None,
        width: 256,
        batch: Batch::One,
    };
}

pub enum Absence {
    Gone,
    /// It exists, but no rule has it any more.
    StillThere,
    /// The listing that it would be in does not have it. If that listing could be read, it is gone.
    NotListed,
    /// It is known only by its contents, so an edit and a removal look alike.
    ChangedOrGone,
}
