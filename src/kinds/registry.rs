//! The macro that joins the families: closed enums of their questions, answers and tickets, and the
//! dispatch to each.
//!
//! The enums keep `Hash`, serde and exhaustive matches, which trait objects would lose.

/// Each line names a family's variant and its module. The module has the types `Settings`,
/// `Question`, `Answer`, `Nodes`, `Ticket`, `Given` and `Io`.
macro_rules! families {
    ($($(#[$cfg:meta])* $name:ident: $module:ident,)*) => {
        pub use self::joined::{Answer, Providers, Question, Settings, Ticket, kind_named};

        mod joined {
            use serde::{Deserialize, Serialize};

            use $crate::kinds::contract::{
                Absence, Attempt, Deletion, Effects, Io, Keys, Lane, Lifetime, Nodes, Occasion, Permitted, Questions,
            };
            use $crate::kinds::contract::Described;
            use $crate::kinds::described::{DescribedHost, Subject};
            use $crate::kinds::draft::{Draft, View};
            use $crate::kinds::{Asker, Inventory, Local};
            use $crate::model::{
                Asked, Identity, Kind, NodeId, Notes, Outcome, Pending, Plan, Pool, Reading, Report, Resource, RuleId,
                Table, Time, Undo, Unknown, Version, Warning, all_answered,
            };
            use $crate::plan::{Claim, Effort, Findings, Fit, Likeness, Measure, Name, Said, Size};
            use $crate::policy::{self, AskingRule, Condition, Dialect, Field, KindReader, Pattern, RuleHead, Scope, Values};
            $($(#[$cfg])* use $crate::kinds::$module;)*

            #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
            pub enum Family { $($(#[$cfg])* $name,)* }

            const FAMILIES: &[(Family, &[Kind], Dialect)] =
                &[$($(#[$cfg])* (Family::$name, $module::Settings::KINDS, $module::Settings::DIALECT),)*];

            impl Family {
                fn with(has: impl Fn(&[Kind], &Dialect) -> bool) -> Self {
                    let found = FAMILIES.iter().find(|(_, kinds, dialect)| has(kinds, dialect));
                    found.expect("only a family declares kinds and keys").0
                }

                fn of(kind: Kind) -> Self {
                    Self::with(|kinds, _| kinds.contains(&kind))
                }

                pub fn of_condition(key: &str) -> Self {
                    Self::with(|_, dialect| dialect.conditions.iter().any(|own| own.key.name == key))
                }

                fn of_table(key: &str) -> Self {
                    Self::with(|_, dialect| dialect.tables.iter().any(|own| own.name == key))
                }
            }

            /// The kind that plans and history call by this word.
            pub fn kind_named(word: &str) -> Option<Kind> {
                FAMILIES.iter().flat_map(|(_, kinds, _)| *kinds).copied().find(|kind| kind.word() == word)
            }

            /// What a policy says about each family.
            #[derive(Debug, Default)]
            pub struct Settings { $($(#[$cfg])* pub $module: $module::Settings,)* }

            impl KindReader for Settings {
                fn dialects(&self) -> Vec<Dialect> {
                    FAMILIES.iter().map(|(_, _, dialect)| *dialect).collect()
                }

                fn read_table(&mut self, key: &str, field: Field) {
                    match Family::of_table(key) {
                        $($(#[$cfg])* Family::$name => self.$module.read_table(key, field),)*
                    }
                }

                fn review_table(&self, key: &str, field: Field) {
                    match Family::of_table(key) {
                        $($(#[$cfg])* Family::$name => self.$module.review_table(key, field),)*
                    }
                }

                fn read_scope(&mut self, rule: RuleHead, table: &policy::Table) -> Scope {
                    match Family::with(|_, dialect| dialect.rules.iter().any(|own| own.word == rule.kind.word)) {
                        $($(#[$cfg])* Family::$name => self.$module.read_scope(rule, table),)*
                    }
                }

                fn read_owned(&mut self, field: Field, table: &policy::Table) {
                    match Family::with(|_, dialect| dialect.ownable.iter().any(|(kind, _)| kind.word() == field.key)) {
                        $($(#[$cfg])* Family::$name => self.$module.read_owned(field, table),)*
                    }
                }

                fn read_condition(&mut self, field: Field, table: &policy::Table, rule: &AskingRule) -> Option<Condition> {
                    match Family::of_condition(field.key) {
                        $($(#[$cfg])* Family::$name => self.$module.read_condition(field, table, rule),)*
                    }
                }
            }

            #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
            pub enum Question { $($(#[$cfg])* $name($module::Question),)* }

            /// Boxed, as tickets are, so that one large answer does not make a map of small ones large.
            #[derive(Clone, Debug, Serialize, Deserialize)]
            pub enum Answer { $($(#[$cfg])* $name(Box<$module::Answer>),)* }

            impl Question {
                pub fn effects(&self) -> Effects {
                    match self { $($(#[$cfg])* Self::$name(question) => question.effects(),)* }
                }

                pub fn lifetime(&self, reading: &Reading<Answer>) -> Lifetime {
                    match self {
                        $($(#[$cfg])* Self::$name(question) => {
                            question.lifetime(if let Reading::Known(Answer::$name(answer)) = reading { Some(answer) } else { None })
                        })*
                    }
                }
            }

            /// Each family's things in one test.
            #[derive(Default)]
            pub struct AllGiven {
                $($(#[$cfg])* pub $module: $module::Given,)*
            }

            impl AllGiven {
                pub fn read(&mut self, settings: &Settings, policy: &policy::Policy, thing: &policy::Thing) -> Option<Subject> {
                    match Family::with(|_, dialect| dialect.things.iter().any(|own| own.key.name == thing.word())) {
                        $($(#[$cfg])* Family::$name => self.$module.read(&settings.$module, policy, thing),)*
                    }
                }

                pub fn answer(&self, host: &DescribedHost, question: &Question) -> Result<Answer, Unknown> {
                    match question {
                        $($(#[$cfg])* Question::$name(own) => self.$module.answer(host, own).map(Box::new).map(Answer::$name),)*
                    }
                }
            }

            impl Inventory {
                pub(in $crate::kinds) fn infer_each_family(&mut self, questions: &[Question]) {
                    $($(#[$cfg])* {
                        let own = questions.iter().filter_map(|question| {
                            if let Question::$name(own) = question { Some(own) } else { None }
                        });
                        let own: Vec<_> = own.collect();
                        let answers = own.iter().zip($module::Question::infer(self, &own));
                        self.extend(answers.filter_map(|(question, answer)| {
                            Some((Question::$name((*question).clone()), Reading::Known(Answer::$name(Box::new(answer?)))))
                        }));
                    })*
                }

                pub(in $crate::kinds) fn redact_each_family(&mut self, policy: &policy::Policy) {
                    $($(#[$cfg])* $module::Question::redact(self, policy);)*
                }
            }

            pub enum Ticket { $($(#[$cfg])* $name(Box<$module::Ticket>),)* }

            /// Each family's part of one graph.
            pub struct AllNodes<'a> {
                pub owners: Table<NodeId, Family>,
                $($(#[$cfg])* pub $module: $module::Nodes<'a>,)*
            }

            impl<'a> AllNodes<'a> {
                /// Every family has its turn even if one is pending, so that one round of questions
                /// serves them all.
                pub fn gather(settings: &'a Settings, draft: &mut Draft<'a>) -> Result<Self, Pending> {
                    let mut owners = Vec::new();
                    $($(#[$cfg])* draft.sources.declare($module::Nodes::sources(&settings.$module, draft.context.policy));)*
                    $(
                        $(#[$cfg])*
                        let $module = {
                            let nodes = $module::Nodes::gather(&settings.$module, draft);
                            draft.settle_claims();
                            owners.resize(draft.graph.next_node().index(), Family::$name);
                            nodes
                        };
                    )*
                    Ok(Self { owners: owners.into(), $($(#[$cfg])* $module: $module?,)* })
                }

                pub fn identity(&self, view: View<'_, 'a>, node: NodeId) -> Identity {
                    match self.owners[node] {
                        $($(#[$cfg])* Family::$name => self.$module.identity(view, node),)*
                    }
                }

                pub fn version(&self, node: NodeId) -> Version {
                    match self.owners[node] {
                        $($(#[$cfg])* Family::$name => self.$module.version(node),)*
                    }
                }

                pub fn fit(&self, view: View<'_, 'a>, node: NodeId, name: &Name) -> Option<Fit> {
                    match self.owners[node] {
                        $($(#[$cfg])* Family::$name => self.$module.fit(view, node, name),)*
                    }
                }

                pub fn is_named_by(&self, node: NodeId, pattern: &Pattern) -> bool {
                    match self.owners[node] {
                        $($(#[$cfg])* Family::$name => self.$module.is_named_by(node, pattern),)*
                    }
                }

                pub fn placeholders<'v>(&'v self, view: View<'v, 'a>, claim: &Claim) -> Box<dyn Values + 'v> {
                    match self.owners[claim.node] {
                        $($(#[$cfg])* Family::$name => self.$module.placeholders(view, claim),)*
                    }
                }

                pub fn age(&self, view: View<'_, 'a>, claim: &Claim, young_after: Option<Time>) -> Asked<Time> {
                    match self.owners[claim.node] {
                        $($(#[$cfg])* Family::$name => self.$module.age(view, claim, young_after),)*
                    }
                }

                pub fn likeness(&self, node: NodeId, stated: Option<Time>) -> Likeness {
                    match self.owners[node] {
                        $($(#[$cfg])* Family::$name => self.$module.likeness(node, stated),)*
                    }
                }

                pub fn inspect(&self, view: View<'_, 'a>, node: NodeId, findings: &mut Findings) -> Result<(), Pending> {
                    match self.owners[node] {
                        $($(#[$cfg])* Family::$name => self.$module.inspect(view, node, findings),)*
                    }
                }

                pub fn size(&self, view: View<'_, 'a>, node: NodeId, measure: Measure, effort: Effort) -> Result<Size, Pending> {
                    match self.owners[node] {
                        $($(#[$cfg])* Family::$name => self.$module.size(view, node, measure, effort),)*
                    }
                }

                pub fn pool(&self, view: View<'_, 'a>, node: NodeId) -> Asked<Option<Pool>> {
                    match self.owners[node] {
                        $($(#[$cfg])* Family::$name => self.$module.pool(view, node),)*
                    }
                }

                pub fn pools(&self, view: View<'_, 'a>, rule: RuleId) -> Result<Vec<Reading<Pool>>, Pending> {
                    let pools: Vec<_> = all_answered([$($(#[$cfg])* self.$module.pools(view, rule),)*])?;
                    Ok(pools.into_iter().flatten().collect())
                }

                pub fn condition(&self, view: View<'_, 'a>, claim: &Claim, condition: &Condition) -> Asked<Said> {
                    match Family::of_condition(condition.key) {
                        $($(#[$cfg])* Family::$name => self.$module.condition(view, claim, condition),)*
                    }
                }

                pub fn denial(&self, view: View<'_, 'a>, claim: &Claim, condition: &Condition) -> Result<String, Unknown> {
                    match Family::of_condition(condition.key) {
                        $($(#[$cfg])* Family::$name => self.$module.denial(view, claim, condition),)*
                    }
                }

                pub fn notes(&self, view: View<'_, 'a>, node: NodeId, plan: &Plan) -> Notes {
                    match self.owners[node] {
                        $($(#[$cfg])* Family::$name => self.$module.notes(view, node, plan),)*
                    }
                }

                pub fn near_misses(&self, view: View<'_, 'a>, name: &Name) -> Vec<(RuleId, String)> {
                    [$($(#[$cfg])* self.$module.near_misses(view, name),)*].concat()
                }

                pub fn ticket(&self, view: View<'_, 'a>, node: NodeId, plan: &Plan) -> Option<Ticket> {
                    match self.owners[node] {
                        $($(#[$cfg])* Family::$name => self.$module.ticket(view, node, plan).map(Box::new).map(Ticket::$name),)*
                    }
                }
            }

            $(
                $(#[$cfg])*
                /// A deletion, as this family's `io` takes it.
                fn $module(deletion: Deletion<Ticket>) -> Deletion<$module::Ticket> {
                    let Deletion { index, resource, ticket } = deletion;
                    let ticket = if let Some(Ticket::$name(own)) = ticket { Some(&**own) } else { None };
                    Deletion { index, resource, ticket }
                }
            )*

            /// The world as one policy reaches it.
            pub struct Providers {
                pub local: Local,
                $($(#[$cfg])* pub $module: $module::Io,)*
            }

            impl Providers {
                pub fn new(settings: &Settings, local: Local) -> Self {
                    Self { $($(#[$cfg])* $module: $module::Io::new(&settings.$module, &local),)* local }
                }

                pub fn is_remote_by_policy(&self, question: &Question) -> bool {
                    match question {
                        $($(#[$cfg])* Question::$name(_) => self.$module.is_remote_by_policy(),)*
                    }
                }

                /// Each family answers its share of the questions as one batch.
                pub fn answer(&self, inventory: &Inventory, questions: &[&Question]) -> Vec<(Question, Reading<Answer>)> {
                    let mut answers = Vec::with_capacity(questions.len());
                    $(
                        $(#[$cfg])*
                        {
                            let own = questions.iter().filter_map(|question| {
                                if let Question::$name(own) = question { Some(own) } else { None }
                            });
                            let own: Vec<_> = own.collect();
                            let readings =
                                if own.is_empty() { Vec::new() } else { self.$module.answer(&self.local, inventory, &own) };
                            assert_eq!(readings.len(), own.len(), "each question has one reading");
                            for (question, reading) in own.into_iter().zip(readings) {
                                answers.push((Question::$name(question.clone()), reading.map(Box::new).map(Answer::$name).into()));
                            }
                        }
                    )*
                    answers
                }

                pub fn refresh(&self) {
                    $($(#[$cfg])* self.$module.refresh();)*
                }

                pub fn remember(&self, asker: &Asker, plan: &Plan) -> Result<Vec<Warning>, Pending> {
                    let warnings: Vec<_> = all_answered([$($(#[$cfg])* self.$module.remember(&self.local, asker, plan),)*])?;
                    Ok(warnings.into_iter().flatten().collect())
                }

                pub fn begin(&self, plan: &Plan, run: &str) {
                    $($(#[$cfg])* self.$module.begin(&self.local, plan, run);)*
                }

                pub fn end(&self, plan: &Plan, report: &Report) {
                    $($(#[$cfg])* self.$module.end(&self.local, plan, report);)*
                }

                pub fn undo(deletion: Deletion<Ticket>) -> Option<Undo> {
                    match Family::of(deletion.resource.kind()) {
                        $($(#[$cfg])* Family::$name => $module::Io::undo($module(deletion)),)*
                    }
                }

                pub fn lane(deletion: Deletion<Ticket>) -> Lane {
                    match Family::of(deletion.resource.kind()) {
                        $($(#[$cfg])* Family::$name => $module::Io::lane($module(deletion)),)*
                    }
                }

                pub fn cost_of_look(deletion: Deletion<Ticket>) -> u64 {
                    match Family::of(deletion.resource.kind()) {
                        $($(#[$cfg])* Family::$name => $module::Io::cost_of_look($module(deletion)),)*
                    }
                }

                pub fn expected(&self, deletion: Deletion<Ticket>) -> (Identity, Option<Version>) {
                    match Family::of(deletion.resource.kind()) {
                        $($(#[$cfg])* Family::$name => self.$module.expected(&self.local, $module(deletion)),)*
                    }
                }

                pub fn absence(asker: &Asker, resource: &Resource) -> Asked<Absence> {
                    match Family::of(resource.kind()) {
                        $($(#[$cfg])* Family::$name => $module::Io::absence(asker, resource),)*
                    }
                }

                /// The deletions are all of one lane, and so of one family.
                pub fn check(&self, deletions: &[Deletion<Ticket>]) -> Vec<Option<Outcome>> {
                    match Family::of(deletions[0].resource.kind()) {
                        $($(#[$cfg])* Family::$name => {
                            let own: Vec<_> = deletions.iter().copied().map($module).collect();
                            self.$module.check(&self.local, &own)
                        })*
                    }
                }

                /// The deletions are all of one lane, and so of one family.
                pub fn remove(&self, occasion: &Occasion, permitted: &[Permitted<Ticket>]) -> Vec<Attempt> {
                    match Family::of(permitted[0].permit.resource().kind()) {
                        $($(#[$cfg])* Family::$name => {
                            let own = permitted.iter().map(|it| Permitted { permit: it.permit, ticket: $module(it.deletion()).ticket });
                            let own: Vec<_> = own.collect();
                            self.$module.remove(&self.local, occasion, &own)
                        })*
                    }
                }

                pub fn went_with(content: &Resource, parent: &Resource) -> bool {
                    match Family::of(content.kind()) {
                        $($(#[$cfg])* Family::$name => $module::Io::went_with(content, parent),)*
                    }
                }
            }
        }
    };
}
pub(super) use families;
