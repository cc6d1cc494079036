//! Answers the family's questions, and removes its resources.

#![deny(clippy::wildcard_enum_match_arm)]

use std::sync::OnceLock;

use super::super::graph::{Catalogue, Ticket};
use super::super::keys::{ClusterSettings, Settings};
use super::super::readings::{Answer, Cluster, Question, ask};
use super::api::Deleted;
use super::client::Client;
use crate::kinds::contract::{self, Absence, Attempt, Batch, Deletion, Lane, Occasion};
use crate::kinds::{self, Asker, Inventory, Local, Permitted};
use crate::model::{
    Asked, Doubt, Identity, Outcome, Pending, Plan, Reading, Report, Resource, Undo, Unknown,
    Version, Warning,
};
use crate::os;
use crate::policy::show_duration;
use crate::state::StateError;

const CLUSTER: Lane = Lane {
    name: "cluster",
    instance: None,
    width: 8,
    batch: Batch::One,
};

const OWN_NAMESPACE: &str = "/var/run/secrets/kubernetes.io/serviceaccount/namespace";

pub struct Io {
    settings: Option<ClusterSettings>,
    client: OnceLock<Result<Client, Unknown>>,
}

/// A pod's host name is its own name, unless it sets another or shares its node's network.
#[expect(
    clippy::disallowed_methods,
    reason = "a pod that runs lapse is running, and so live"
)]
fn own_pod() -> Option<(String, String)> {
    let namespace = std::fs::read_to_string(OWN_NAMESPACE).ok()?.trim().into();
    Some((
        namespace,
        std::env::var("POD_NAME").unwrap_or_else(|_| os::hostname()),
    ))
}

impl Io {
    fn client(&self) -> Result<&Client, Unknown> {
        let connect = || {
            let settings = self
                .settings
                .clone()
                .ok_or_else(|| Doubt::Invalid.because("the policy has no [cluster]"))?;
            let limit = settings.timeout;
            // The kubeconfig may be on a mount that hangs, or name a command that never ends.
            os::within(limit, move || Client::new(&settings)).ok_or_else(|| {
                Doubt::Unreadable.because(format_args!(
                    "the kubeconfig and its credentials were not ready within {}",
                    show_duration(limit)
                ))
            })?
        };
        self.client
            .get_or_init(connect)
            .as_ref()
            .map_err(Clone::clone)
    }

    fn answer_one(&self, local: &Local, question: &Question) -> Result<Answer, Unknown> {
        Ok(match question {
            Question::Cluster(_) => Answer::Cluster(Cluster {
                address: self.client()?.address.clone(),
                own_pod: own_pod(),
            }),
            Question::Discovery(_) => Answer::Discovery(self.client()?.discovery()?),
            Question::Namespace(asked) => {
                Answer::Namespace(self.client()?.namespace(&asked.name)?.map(Box::new))
            }
            Question::Objects(asked) => Answer::Objects(self.client()?.objects(asked)?),
            Question::ClaimUses(asked) => {
                Answer::ClaimUses(local.state.claim_uses(&asked.cluster)?)
            }
        })
    }

    fn remove_one(&self, ticket: &Ticket) -> Attempt {
        match self.client().and_then(|client| client.delete(ticket)) {
            Ok(Deleted::Settled(outcome)) => outcome.into(),
            Err(cause) => Outcome::Failed(cause.to_string()).into(),
            Ok(Deleted::Conflict) => Attempt::Outdated,
        }
    }
}

/// Notes the claims that are in use now. One that is gone is forgotten, unless a listing has failed.
fn remember_claims(
    local: &Local,
    asker: &Asker,
    plan: &Plan,
    cluster: &str,
) -> Result<(), StateError> {
    let mut catalogue = Catalogue::default();
    let mut is_complete = plan.is_complete();
    for (question, reading) in asker.readings().iter() {
        if let kinds::Question::Kubernetes(Question::Objects(asked)) = question {
            match asker.at_hand(asked.clone()) {
                Some(objects) => {
                    catalogue.add_listing(&asked.of, asked.namespace.as_deref(), objects)
                }
                None => is_complete &= matches!(reading, Reading::Known(_)),
            }
        }
    }
    let before = local.state.claim_uses(cluster)?;
    let mut uses = before.clone();
    uses.retain(|uid, _| !is_complete || catalogue.get(uid).is_some());
    for (uid, time) in catalogue.claim_uses(plan.at) {
        uses.entry(uid.into())
            .and_modify(|last| *last = time.max(*last))
            .or_insert(time);
    }
    // A use that was noted under a wrong clock must not keep its claim until that time comes.
    uses.values_mut()
        .for_each(|time| *time = plan.at.min(*time));
    if uses == before {
        Ok(())
    } else {
        local.state.save_claim_uses(cluster, &uses)
    }
}

impl contract::Io for Io {
    type Settings = Settings;
    type Question = Question;
    type Answer = Answer;
    type Ticket = Ticket;

    fn new(settings: &Settings, _: &Local) -> Self {
        Self {
            settings: settings.cluster.clone(),
            client: OnceLock::new(),
        }
    }

    /// A kubeconfig can also name a command to run.
    fn is_remote_by_policy(&self) -> bool {
        true
    }

    fn answer(
        &self,
        local: &Local,
        _: &Inventory,
        questions: &[&Question],
    ) -> Vec<Result<Answer, Unknown>> {
        questions
            .iter()
            .map(|question| self.answer_one(local, question))
            .collect()
    }

    fn refresh(&self) {}

    fn remember(
        &self,
        local: &Local,
        asker: &Asker,
        plan: &Plan,
    ) -> Result<Option<Warning>, Pending> {
        let failure = asker
            .at_hand(ask::Cluster {})
            .and_then(|cluster| remember_claims(local, asker, plan, &cluster.address).err());
        Ok(failure.map(|error| Warning::of_state("the use of claims was not saved", error)))
    }

    fn begin(&self, _: &Local, _: &Plan, _: &str) {}

    fn end(&self, _: &Local, _: &Plan, _: &Report) {}

    fn lane(_: Deletion<Ticket>) -> Lane {
        CLUSTER
    }

    /// A look lists whole namespaces, however many of their objects it is about.
    fn cost_of_look(_: Deletion<Ticket>) -> u64 {
        0
    }

    fn expected(
        &self,
        _: &Local,
        Deletion { resource, .. }: Deletion<Ticket>,
    ) -> (Identity, Option<Version>) {
        (resource.identity.clone(), Some(resource.version.clone()))
    }

    /// It may only have lost the label that a rule matched it by.
    fn absence(asker: &Asker, resource: &Resource) -> Asked<Absence> {
        let uid = resource.identity.serial.to_string();
        let has_it = |(_, reading): (_, &Reading<kinds::Answer>)| {
            let Reading::Known(kinds::Answer::Kubernetes(answer)) = reading else {
                return false;
            };
            matches!(&**answer, Answer::Objects(objects) if objects.iter().any(|object| object.uid == uid))
        };
        Ok(if asker.readings().iter().any(has_it) {
            Absence::StillThere
        } else {
            Absence::NotListed
        })
    }

    fn check(&self, _: &Local, deletions: &[Deletion<Ticket>]) -> Vec<Option<Outcome>> {
        vec![None; deletions.len()]
    }

    fn undo(_: Deletion<Ticket>) -> Option<Undo> {
        None
    }

    fn remove(&self, _: &Local, _: &Occasion, permitted: &[Permitted<Ticket>]) -> Vec<Attempt> {
        permitted
            .iter()
            .map(|deletion| self.remove_one(deletion.ticket.expect("each object has a ticket")))
            .collect()
    }

    fn went_with(_: &Resource, _: &Resource) -> bool {
        false
    }
}
