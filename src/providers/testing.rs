//! Runs one of a policy's tests: the real planner, on readings that a described host gives.

use std::collections::BTreeSet;

use jiff::tz::TimeZone;

use super::described::{DescribedHost, HOME, TestedThing, Told};
use super::draft::Context;
use super::planning::plan_in;
use super::{Asker, Inventory, Planned, Rulebook};
use crate::model::{Plan, Resource, Text, below};
use crate::plan::{Name, Purpose, Selection};
use crate::policy::{self, KindReader, Mistakes, Source, Spot, Surroundings, Test, Thing};

pub struct Tested {
    pub checks: Vec<Check>,
    /// The addresses of the policy's rules.
    pub rules: Vec<String>,
    /// Those that match or own one of the test's things.
    pub reached: BTreeSet<String>,
    pub variable_names: Vec<String>,
}

/// One `expect`.
pub struct Check {
    /// `folder jobs/1`, as the test names it.
    pub label: String,
    pub spot: Spot,
    pub expected: &'static str,
    pub action: &'static str,
    /// `None` if no rule matches it.
    pub reason: Option<&'static str>,
    /// Set if it failed: a plan that explains it, and the resources there that decide its fate.
    pub failure: Option<(Planned, Vec<usize>)>,
}

struct Expectation {
    label: String,
    subject: TestedThing,
    word: &'static str,
    spot: Spot,
}

/// Nothing of this machine reaches a test but the policy's folder, and `here`'s `--var` flags.
fn surroundings(test: &Test, here: &Surroundings) -> Surroundings {
    let pairs = |pairs: &[(&str, &str)]| {
        pairs
            .iter()
            .map(|(key, value)| (key.to_string(), value.to_string()))
            .collect::<Vec<_>>()
    };
    Surroundings {
        folder: here.folder.clone(),
        home: Some(HOME.into()),
        env: pairs(&[("HOME", HOME)])
            .into_iter()
            .chain(test.env.clone())
            .collect(),
        system: pairs(&[("uid", "1000"), ("user", "user"), ("hostname", "host")])
            .into_iter()
            .collect(),
        overrides: here
            .overrides
            .clone()
            .into_iter()
            .chain(test.vars.clone())
            .collect(),
    }
}

pub fn run_test(
    added: &[super::Prototype],
    files: &[Source],
    here: &Surroundings,
    test: &Test,
) -> Result<Tested, Mistakes> {
    let surroundings = surroundings(test, here);
    let rulebook = Rulebook::parse(added, files, &surroundings)?;
    let variable_names = rulebook.policy.variable_names.clone();
    let mut host = DescribedHost {
        rulebook,
        now: test.now,
        things: Default::default(),
        told: Vec::new(),
    };
    let mut expectations = Vec::new();
    let descriptions = host.rulebook.settings.descriptions();
    policy::read_given(
        files,
        &surroundings,
        descriptions,
        (test, &variable_names),
        |thing| {
            expectations.extend(host.take(thing));
        },
    )?;

    let plan = host.plan(Purpose::Decide).plan;
    let reached = plan
        .listed()
        .flat_map(|(_, resource)| resource.rules.iter());
    Ok(Tested {
        checks: expectations
            .into_iter()
            .map(|expectation| host.check(&plan, expectation))
            .collect(),
        rules: plan.rules.iter().map(|rule| rule.address.clone()).collect(),
        variable_names,
        reached: reached.map(|rule| plan.address(*rule).to_owned()).collect(),
    })
}

/// The resources of a plan that decide the subject's fate, its own first. What no rule matches goes
/// with a folder around it, and what could not be listed is as unknown as its source.
fn deciding(plan: &Plan, subject: &TestedThing) -> Vec<usize> {
    let all = || plan.resources.iter().enumerate();
    let is_it = |index: &usize| {
        let it = &plan.resources[*index];
        subject.is(it.kind(), it.name(), &it.version())
    };
    let mut own: Vec<usize> = all().map(|(index, _)| index).filter(is_it).collect();
    if own.iter().any(|index| plan.resources[*index].is_listed()) {
        let parts =
            all().filter(|(_, it)| it.kind().is_part() && *it.name() == subject.name && it.goes());
        own.extend(parts.map(|(index, _)| index));
        return own;
    }
    let around =
        all().filter(|(_, it)| subject.kind.is_path() && below(&subject.name, it.name()).is_some());
    let around = around
        .filter(|(_, it)| it.goes() || it.is_unknown())
        .max_by_key(|(_, it)| it.name().len());
    let takes_it = |it: &Resource| {
        it.notes
            .as_ref()
            .is_some_and(|notes| notes.takes_along.contains(&subject.name))
    };
    let around = around.or_else(|| all().find(|(_, it)| takes_it(it)));
    let source = || {
        all().find(|(_, it)| {
            plan.sources_of(subject.kind)
                .any(|source| std::ptr::eq(source, *it))
        })
    };
    around.or_else(source).map_or(own, |(index, _)| vec![index])
}

impl DescribedHost {
    fn take(&mut self, thing: &Thing) -> Option<Expectation> {
        let rulebook = &self.rulebook;
        let (expectation, probed, due_since) =
            (thing.expectation(), thing.probed(), thing.ago("due_for"));
        let subject = self
            .things
            .read(&rulebook.settings, &rulebook.policy, thing)?;
        let label = format!("{} {}", thing.word(), thing.field.plain()?);
        if self.told.iter().any(|told| told.subject == subject) {
            thing
                .field
                .wrong::<()>(format!("the {label} is given twice"), "describe it once");
        }
        if let Some(file) = &subject.stored_in {
            self.things.files.imply_file(file);
        }
        self.told.push(Told {
            subject: subject.clone(),
            probed,
            due_since,
        });
        let (word, spot) = expectation?;
        Some(Expectation {
            label,
            subject,
            word,
            spot,
        })
    }

    fn plan(&self, purpose: Purpose) -> Planned {
        let rulebook = &self.rulebook;
        let selection = Selection {
            purpose,
            ..Selection::default()
        };
        let mut inventory = Inventory::default();
        loop {
            let attempt = Asker::attempt(&inventory, None, |asker| {
                let context = Context {
                    policy: &rulebook.policy,
                    selection: &selection,
                    asker,
                    now: self.now,
                    zone: &TimeZone::UTC,
                    described: Some(self),
                };
                plan_in(&rulebook.settings, context)
            });
            match attempt {
                Ok(planned) => return planned,
                Err(open) => inventory.extend(open.questions.into_iter().map(|question| {
                    let reading = self.things.answer(self, &question);
                    (question, reading.into())
                })),
            }
        }
    }

    fn check(&self, plan: &Plan, expectation: Expectation) -> Check {
        let Expectation {
            label,
            subject,
            word,
            spot,
        } = expectation;
        let found = deciding(plan, &subject);
        let listed = || {
            found
                .iter()
                .map(|index| &plan.resources[*index])
                .filter(|it| it.is_listed())
        };
        // An added provider's thing may be in several places, and has to be as expected in each.
        let is_a_miss = |it: &&Resource| {
            it.kind() == subject.kind
                && ![it.decision.action(), it.decision.reason()].contains(&word)
        };
        let own = listed().find(is_a_miss).or(listed().next());
        // A plan that the guard refuses deletes nothing.
        let is_refused = plan.refusal.is_some() && own.is_some_and(|it| it.goes());
        let (action, reason) = match own {
            _ if is_refused => ("keep", Some(crate::model::Keeping::OverLimit.word())),
            Some(it) => (it.decision.action(), Some(it.decision.reason())),
            None => ("keep", None),
        };
        let is_for_a_part = listed().any(|it| {
            it.kind() != subject.kind && it.kind().is_part() && it.decision.reason() == word
        });
        let failure = (word != action && Some(word) != reason && !is_for_a_part).then(|| {
            let text: Text = own
                .filter(|it| it.kind() == subject.kind)
                .map_or(&subject.name, |it| it.name())
                .clone();
            let name = Name {
                path: subject.kind.is_path().then(|| subject.name.clone()),
                text,
            };
            let explained = self.plan(Purpose::Explain(name));
            let found = deciding(&explained.plan, &subject);
            (explained, found)
        });
        Check {
            label,
            spot,
            expected: word,
            action,
            reason,
            failure,
        }
    }
}
