//! The questions that providers put to the host, joined into one enum.
//!
//! Providers share them: a record's condition asks about a path, and a path asks about processes. A
//! snapshot stores them, so that it can answer for another policy than the one it was taken with. An enum
//! keeps `Hash` and serde, which trait objects would lose.

use serde::{Deserialize, Serialize};

use super::described::{DescribedHost, TestedThing};
#[cfg(feature = "kubernetes")]
use super::kubernetes;
use super::{Inventory, Local, Settings, added, docker, files, probes, records};
use crate::model::{Reading, Unknown};
use crate::policy::{Description, Policy, Thing};
use crate::providers::Provider;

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

/// How long an answer may be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifetime {
    /// Every second look asks again.
    Look,
    /// As [`Self::Look`], but a slow look does not ask once more at its end, since the removal itself
    /// checks that nothing has changed.
    Checked,
    /// `destroy` reuses this reading. `apply` reads it again before each deletion.
    Destroy,
    /// It lasts until the run ends or a person is asked. It only nominates what is then looked at
    /// afresh.
    Run,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Question {
    Docker(docker::Question),
    #[cfg(feature = "kubernetes")]
    Kubernetes(kubernetes::Question),
    Added(added::Question),
    Records(records::Question),
    Probes(probes::Question),
    Files(files::Question),
}

/// Boxed, so that one large answer does not make a map of small ones large.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Answer {
    Docker(Box<docker::Answer>),
    #[cfg(feature = "kubernetes")]
    Kubernetes(Box<kubernetes::Answer>),
    Added(Box<added::Answer>),
    Records(Box<records::Answer>),
    Probes(Box<probes::Answer>),
    Files(Box<files::Answer>),
}

impl Question {
    pub fn effects(&self) -> Effects {
        match self {
            Self::Docker(own) => own.effects(),
            #[cfg(feature = "kubernetes")]
            Self::Kubernetes(own) => own.effects(),
            Self::Added(own) => own.effects(),
            Self::Records(own) => own.effects(),
            Self::Probes(own) => own.effects(),
            Self::Files(own) => own.effects(),
        }
    }

    pub fn lifetime(&self, reading: &Reading<Answer>) -> Lifetime {
        match (self, reading) {
            (Self::Files(own), Reading::Known(Answer::Files(answer))) => own.lifetime(Some(answer)),
            (Self::Files(own), _) => own.lifetime(None),
            (Self::Records(_), Reading::Known(_)) => Lifetime::Destroy,
            (Self::Probes(probes::Question::ClockJump(_)), _) => Lifetime::Run,
            #[cfg(feature = "kubernetes")]
            (Self::Kubernetes(own), _) => own.lifetime(),
            _ => Lifetime::Look,
        }
    }
}

/// The host as one policy reaches it. Making one contacts nothing yet.
pub struct World {
    pub local: Local,
    pub docker: std::sync::Arc<docker::io::Engine>,
    #[cfg(feature = "kubernetes")]
    pub kubernetes: kubernetes::Io,
    pub remover: std::sync::Arc<files::io::Remover>,
}

impl World {
    pub fn new(settings: &Settings, local: Local) -> Self {
        Self {
            docker: docker::io::Engine::new(
                &local,
                settings.docker.engine.clone().unwrap_or_default(),
            )
            .into(),
            #[cfg(feature = "kubernetes")]
            kubernetes: kubernetes::Io::new(&settings.kubernetes, &local),
            remover: files::io::Remover::new(local.clone()).into(),
            local,
        }
    }

    /// Whether the policy, and not the person who runs it, may point a question that uses the network at
    /// another machine. A kubeconfig can also name a command to run.
    pub fn is_remote_by_policy(&self, question: &Question) -> bool {
        !matches!(question, Question::Docker(_)) || self.docker.is_remote_by_policy()
    }

    /// One reading for each question. `inventory` has the readings of earlier rounds.
    pub fn answer(
        &self,
        inventory: &Inventory,
        questions: &[&Question],
    ) -> Vec<(Question, Reading<Answer>)> {
        let local = &self.local;
        let (mut of_files, mut of_probes, mut answers) = (Vec::new(), Vec::new(), Vec::new());
        for &question in questions {
            let answer = match question {
                Question::Files(own) => {
                    of_files.push(own);
                    continue;
                }
                Question::Probes(own) => {
                    of_probes.push(own);
                    continue;
                }
                Question::Docker(own) => {
                    docker::io::answer(&self.docker, local, own).map(Into::into)
                }
                #[cfg(feature = "kubernetes")]
                Question::Kubernetes(own) => self.kubernetes.answer(local, own).map(Into::into),
                Question::Records(own) => records::io::answer(local, own).map(Into::into),
                Question::Added(own) => added::io::answer(self, own).map(Into::into),
            };
            answers.push((question.clone(), answer.into()));
        }
        answers.extend(paired(&of_probes, probes::io::answer(local, &of_probes)));
        if !of_files.is_empty() {
            answers.extend(paired(
                &of_files,
                files::io::answer(local, inventory, &of_files),
            ));
        }
        answers
    }

    /// Drops what is cached, before a second look.
    pub fn refresh(&self) {
        self.docker.refresh();
    }
}

fn paired<'q, Q: Clone + Into<Question>, A: Into<Answer> + 'q>(
    questions: &'q [&Q],
    readings: Vec<Result<A, Unknown>>,
) -> impl Iterator<Item = (Question, Reading<Answer>)> + 'q {
    assert_eq!(
        readings.len(),
        questions.len(),
        "each question has one reading"
    );
    let pair = |(question, reading): (&&Q, Result<A, Unknown>)| {
        ((*question).clone().into(), reading.map(Into::into).into())
    };
    questions.iter().zip(readings).map(pair)
}

/// The things in one of a policy's tests. They stand in for the [`World`].
#[derive(Default)]
pub struct Given {
    pub docker: docker::Given,
    #[cfg(feature = "kubernetes")]
    pub kubernetes: kubernetes::Given,
    pub added: added::Given,
    pub records: records::Given,
    pub probes: probes::Given,
    pub files: files::Given,
}

impl Given {
    /// Takes in one thing. Returns how to find it in a plan, if it is a resource.
    pub fn read(
        &mut self,
        settings: &Settings,
        policy: &Policy,
        thing: &Thing,
    ) -> Option<TestedThing> {
        let has_it = |it: Description| it.things.iter().any(|own| own.key.name == thing.word());
        #[cfg(feature = "kubernetes")]
        if has_it(settings.kubernetes.describe()) {
            return self.kubernetes.read(&settings.kubernetes, policy, thing);
        }
        if has_it(settings.docker.describe()) {
            self.docker.read(&settings.docker, policy, thing)
        } else if has_it(settings.records.describe()) {
            self.records.read(&settings.records, policy, thing)
        } else if has_it(settings.probes.describe()) {
            self.probes.read(&settings.probes, policy, thing)
        } else if has_it(settings.files.describe()) {
            self.files.read(&settings.files, policy, thing)
        } else {
            self.added.read(settings, policy, thing)
        }
    }

    pub fn answer(&self, host: &DescribedHost, question: &Question) -> Result<Answer, Unknown> {
        match question {
            Question::Docker(own) => self.docker.answer(host, own).map(Into::into),
            #[cfg(feature = "kubernetes")]
            Question::Kubernetes(own) => self.kubernetes.answer(host, own).map(Into::into),
            Question::Added(own) => self.added.answer(host, own).map(Into::into),
            Question::Records(own) => self.records.answer(host, own).map(Into::into),
            Question::Probes(own) => self.probes.answer(host, own).map(Into::into),
            Question::Files(own) => self.files.answer(host, own).map(Into::into),
        }
    }
}
