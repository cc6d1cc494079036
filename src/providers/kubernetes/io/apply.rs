//! Answers the provider's questions, and removes its resources.

#![deny(clippy::wildcard_enum_match_arm)]

use crate::model::plainly;
use crate::os::System;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use super::super::graph::{Catalogue, Ticket};
use super::super::keys::{ClusterSettings, Settings};
use super::super::readings::{Answer, Cluster, Discovery, Question, ask};
use super::api::Deleted;
use super::client::Client;
use crate::model::{
    Doubt, Outcome, Pending, Plan, Reading, Resource, Unknown, Warning, WarningCode,
};
use crate::os;
use crate::policy::show_duration;
use crate::providers::RemovalOutcome;
use crate::providers::added::ClusterUser;
use crate::providers::images::Usage;
use crate::providers::{self, Asker, Local};
use crate::state::StateError;

const OWN_NAMESPACE: &str = "/var/run/secrets/kubernetes.io/serviceaccount/namespace";

pub struct Io {
    system: System,
    settings: Option<ClusterSettings>,
    client: OnceLock<Result<Client, Unknown>>,
}

/// A pod's host name is its own name, unless it sets another or shares its node's network.
#[expect(
    clippy::disallowed_methods,
    reason = "a pod that runs lapse is running, and so live"
)]
fn own_pod(system: &System) -> Option<(String, String)> {
    let namespace = std::fs::read_to_string(OWN_NAMESPACE).ok()?.trim().into();
    Some((
        namespace,
        system.env.text("POD_NAME").unwrap_or_else(os::hostname),
    ))
}

impl Io {
    pub fn new(settings: &Settings, local: &Local) -> Self {
        Self {
            system: local.system.clone(),
            settings: settings.cluster.clone(),
            client: OnceLock::new(),
        }
    }
    fn client(&self) -> Result<&Client, Unknown> {
        let connect = || {
            let settings = self
                .settings
                .clone()
                .ok_or_else(|| Doubt::Invalid.because("the policy has no [cluster]"))?;
            let limit = settings.timeout;
            let (start, system) = (Instant::now(), self.system.clone());
            // The kubeconfig may be on a mount that hangs.
            let client = os::unless(
                || start.elapsed() >= limit,
                move || Client::new(&system, &settings),
            );
            client
                .map_err(|error| Doubt::Unreadable.because(plainly(error)))?
                .ok_or_else(|| {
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

    pub fn answer(&self, local: &Local, question: &Question) -> Result<Answer, Unknown> {
        Ok(match question {
            Question::Cluster(_) => Answer::Cluster(Cluster {
                address: self.client()?.address.clone(),
                own_pod: own_pod(local),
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

    /// The way to one of the clusters of a `used_by`, which lasts for the run.
    fn to_user(&self, local: &Local, user: &ClusterUser) -> Arc<Self> {
        local.host().shared(&format!("{user:?}"), || Self {
            system: self.system.clone(),
            settings: Some(ClusterSettings::of_user(user, self.settings.as_ref())),
            client: OnceLock::new(),
        })
    }

    pub fn usage(
        &self,
        local: &Local,
        user: &ClusterUser,
        hosts: &[String],
    ) -> Result<Usage, Unknown> {
        let settings = ClusterSettings::of_user(user, self.settings.as_ref());
        self.to_user(local, user).client()?.usage(&settings, hosts)
    }

    pub fn discovery_of(&self, local: &Local, user: &ClusterUser) -> Result<Discovery, Unknown> {
        self.to_user(local, user).client()?.discovery()
    }

    pub fn remove(&self, local: &Local, ticket: &Ticket) -> RemovalOutcome {
        match self.client().and_then(|client| client.delete(ticket)) {
            Ok(Deleted::Settled(Outcome::AlreadyGone)) => Outcome::AlreadyGone.into(),
            Ok(Deleted::Settled(outcome)) => {
                // After one failure no more are tried, since each could take the whole time-out.
                if local.missed_event.get().is_none()
                    && let Err(cause) = self
                        .client()
                        .and_then(|client| client.report(ticket, local.clock.now()))
                {
                    local.missed_event.get_or_init(|| cause);
                }
                outcome.into()
            }
            Err(cause) => Outcome::Failed(cause.to_string()).into(),
            Ok(Deleted::Conflict) => RemovalOutcome::Outdated,
        }
    }
}

/// Notes the claims that are in use now. One that is gone is forgotten, unless a listing has failed.
fn remember_claims(
    settings: &Settings,
    local: &Local,
    asker: &Asker,
    plan: &Plan,
    cluster: &str,
) -> Result<(), StateError> {
    let mut catalogue = Catalogue::default();
    let mut is_complete = plan.is_complete();
    for (question, reading) in asker.readings().iter() {
        if let providers::Question::Kubernetes(Question::Objects(asked)) = question {
            match asker.at_hand(asked.clone()) {
                Some(objects) => {
                    catalogue.add_listing(&asked.of, asked.namespace.as_deref(), objects)
                }
                None => {
                    is_complete &= matches!(
                        reading,
                        Reading::Known(_)
                            | Reading::Unknown(Unknown {
                                doubt: Doubt::Barred,
                                ..
                            })
                    )
                }
            }
        }
    }
    catalogue.connect();
    let before = local.state.claim_uses(cluster)?;
    let mut uses = before.clone();
    uses.retain(|uid, _| !is_complete || catalogue.get(uid).is_some());
    for (uid, time) in catalogue.claim_uses(settings, plan.at) {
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

pub fn missed_event(local: &Local) -> Option<Warning> {
    let complaint = WarningCode::EventNotWritten.says(format_args!(
        "deletions have left no Event: {}",
        local.missed_event.get()?
    ));
    Some(complaint.help("`lapse history` has them"))
}

pub fn remember(
    settings: &Settings,
    local: &Local,
    asker: &Asker,
    plan: &Plan,
) -> Result<Option<Warning>, Pending> {
    let failure = asker
        .at_hand(ask::Cluster {})
        .and_then(|cluster| remember_claims(settings, local, asker, plan, &cluster.address).err());
    Ok(failure.map(|error| Warning::of_state("the use of claims was not saved", error)))
}

/// It may only have lost the label that a rule matched it by.
pub fn still_has(asker: &Asker, resource: &Resource) -> bool {
    let uid = resource.identity().serial.to_string();
    let has_it = |(_, reading): (_, &Reading<providers::Answer>)| {
        let Reading::Known(providers::Answer::Kubernetes(answer)) = reading else {
            return false;
        };
        matches!(&**answer, Answer::Objects(objects) if objects.iter().any(|object| object.uid == uid))
    };
    asker.readings().iter().any(has_it)
}
