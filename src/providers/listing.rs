//! One round in which every provider adds its resources to the graph.

use super::draft::{Context, Draft};
use super::{Provider, added, docker, files, probes, records};
use crate::model::sources::Source;
use crate::model::{NodeId, Pending};

/// Where a provider puts what exists, in [`Provider::list`].
pub struct Listing<'a> {
    pub(super) draft: Draft<'a>,
    pub(super) found: Found<'a>,
    /// Set while an added provider has its turn.
    pub(super) added: Option<added::Gathering<'a>>,
    /// A provider lacks a reading, so this round makes no graph.
    pub(super) is_pending: bool,
}

/// What each provider keeps of its listing, to answer the planner from.
#[derive(Default)]
pub struct Found<'a> {
    pub docker: Option<docker::Nodes<'a>>,
    #[cfg(feature = "kubernetes")]
    pub kubernetes: Option<super::kubernetes::Nodes<'a>>,
    pub added: added::Nodes<'a>,
    pub records: Option<records::Nodes<'a>>,
    pub probes: Option<probes::Nodes<'a>>,
    pub files: Option<files::Nodes<'a>>,
}

impl<'a> Listing<'a> {
    /// Also returns the first node of each provider. Every provider has its turn even if one is pending, so that one
    /// round of questions serves them all.
    pub(super) fn of(
        providers: &[&'a dyn Provider],
        context: Context<'a>,
    ) -> Result<(Self, Vec<NodeId>), Pending> {
        let mut listing = Self {
            draft: Draft::new(context),
            found: Found::default(),
            added: None,
            is_pending: false,
        };
        let mut starts = Vec::new();
        for provider in providers {
            starts.push(listing.draft.graph.next_node());
            provider.list(&mut listing);
            listing.draft.settle_claims();
        }
        if listing.is_pending {
            Err(Pending)
        } else {
            Ok((listing, starts))
        }
    }

    /// For a built-in provider. All that `sources` reach is unknown until `gather` lists them in the draft.
    pub(super) fn gather<T>(
        &mut self,
        sources: Vec<Source>,
        gather: impl FnOnce(&mut Draft<'a>) -> Result<T, Pending>,
    ) -> Option<T> {
        self.draft.sources.declare(sources);
        let Ok(nodes) = gather(&mut self.draft) else {
            self.is_pending = true;
            return None;
        };
        Some(nodes)
    }
}
