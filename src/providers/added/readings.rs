//! What is read of an added provider, and of the clusters and engines that use its items.

use serde::{Deserialize, Serialize};

use super::{Item, User};
use crate::model::{Reading, Sightings, Time, conceal};
use crate::policy::Policy;
use crate::providers::images;
use crate::providers::inventory::{Inventory, questions};
use crate::providers::{Effects, Speed};

questions! {
    Added;
    /// All that one place has. `provider` is the word of the provider's first kind.
    Items { provider: String, place: String } -> Vec<Item>;
    /// The names of a place's parts.
    Parts { provider: String, place: String } -> Vec<String>;
    /// All that one part has, if there is such a part.
    Part { provider: String, place: String, part: String } -> Option<Vec<Item>>;
    /// An item that its part's listing lacks, with all that it leads to.
    Unlisted { provider: String, place: String, id: String } -> Vec<Item>;
    /// What a closer look has found to hold one item, if anything.
    Hold { kind: String, place: String, id: String, look: String } -> Option<String>;
    /// What names an image on one of these hosts, in one cluster or engine.
    Usage { user: User, hosts: Vec<String> } -> images::Usage;
    /// `part` is empty for a place that has none.
    Memory { place: String, part: String } -> self::Memory;
}

/// What earlier applies have seen of one part.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Memory {
    /// When this was read. What is new is first seen then, even in a plan for a later day.
    pub at: Time,
    /// `None` before the first apply.
    pub saved: Option<Time>,
    pub sightings: Sightings,
}

impl Question {
    pub fn effects(&self) -> Effects {
        let (uses_network, speed) = match self {
            Self::Memory(_) => (false, Speed::Quick),
            Self::Hold(_) => (true, Speed::Probes),
            Self::Items(_)
            | Self::Parts(_)
            | Self::Part(_)
            | Self::Unlisted(_)
            | Self::Usage(_) => (true, Speed::Waits),
        };
        Effects {
            runs_a_command: false,
            uses_network,
            speed,
        }
    }
}

/// A label may hold a password, so a snapshot has only the values that its policy asks about.
pub fn redact(inventory: &mut Inventory, policy: &Policy) {
    inventory.rewrite(|_, reading| {
        if let Reading::Known(crate::providers::Answer::Added(answer)) = reading
            && let Answer::Items(items) | Answer::Part(Some(items)) | Answer::Unlisted(items) =
                &mut **answer
        {
            let labels = items.iter_mut().flat_map(|item| &mut item.labels);
            for (_, value) in labels.filter(|(key, _)| !policy.named.has_label(key)) {
                *value = conceal(value.as_bytes());
            }
        }
    });
}
