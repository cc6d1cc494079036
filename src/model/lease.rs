//! Leases, and which names they cover.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{HashMap, Resource, Text, Time, below, folders_above, last_part};

/// A program's word that it is using something.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lease {
    /// As it was given. `None` in a lease of another policy, whose ids mean nothing in this one.
    pub word: Option<Text>,
    /// What that is as a path. If it is a link, also where it leads.
    pub paths: Vec<Text>,
    pub holder: Option<String>,
    pub until: Until,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Until {
    Time(Time),
    /// This process ends.
    Exit(u32),
}

/// One more way to name a resource.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Alias {
    Exactly(Text),
    /// In lower case.
    InAnyCase(Text),
    /// The first twelve digits of an id, of which a person may give more.
    ShortId(Text),
}

/// All that a resource goes by.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Named {
    pub kind: String,
    pub name: Text,
    pub is_path: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aliases: Vec<Alias>,
}

/// Leases, by the names that they cover.
#[derive(Default)]
pub struct Leases {
    by_path: BTreeMap<Text, Vec<Arc<Lease>>>,
    by_word: HashMap<Alias, Vec<Arc<Lease>>>,
}

impl Alias {
    pub fn in_any_case(name: &[u8]) -> Self {
        Self::InAnyCase(name.to_ascii_lowercase().as_slice().into())
    }

    pub fn short_id(id: &[u8]) -> Option<Self> {
        let digits = id.strip_prefix(b"sha256:").unwrap_or(id).get(..12)?;
        Some(Self::ShortId(digits.to_ascii_lowercase().as_slice().into()))
    }
}

impl Named {
    pub fn of(resource: &Resource) -> Self {
        let aliases = resource.notes.iter().flat_map(|notes| &notes.aliases);
        Self {
            kind: resource.kind().word().into(),
            name: resource.name().clone(),
            is_path: resource.kind().is_path(),
            aliases: aliases.cloned().collect(),
        }
    }
}

impl Lease {
    pub fn holds_at(&self, now: Time) -> bool {
        !matches!(self.until, Until::Time(end) if end <= now)
    }

    fn words(&self) -> impl Iterator<Item = Alias> {
        let forms = |word: &Text| {
            [
                Some(Alias::Exactly(word.clone())),
                Some(Alias::in_any_case(word)),
                Alias::short_id(word),
            ]
        };
        self.word.iter().flat_map(forms).flatten()
    }
}

/// `leased by ci until 2030-01-31T12:00:00Z`.
impl fmt::Display for Lease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let by = self.holder.as_ref().map(|holder| format!(" by {holder}"));
        write!(f, "leased{} until ", by.unwrap_or_default())?;
        match self.until {
            Until::Time(end) => end.fmt(f),
            Until::Exit(pid) => write!(f, "process {pid} ends"),
        }
    }
}

impl Leases {
    pub fn is_empty(&self) -> bool {
        self.by_path.is_empty()
    }

    pub fn add(&mut self, lease: &Arc<Lease>) {
        for path in &lease.paths {
            self.by_path
                .entry(path.clone())
                .or_default()
                .push(lease.clone());
        }
        for word in lease.words() {
            self.by_word.entry(word).or_default().push(lease.clone());
        }
    }

    /// The leases on a resource itself. For a path, also those on a folder above it, and on its last part.
    pub fn on<'a>(
        &'a self,
        name: &Text,
        is_path: bool,
        aliases: &[Alias],
    ) -> impl Iterator<Item = &'a Arc<Lease>> {
        let paths = is_path.then(|| [&name[..]].into_iter().chain(folders_above(name)));
        let by_path = paths
            .into_iter()
            .flatten()
            .filter_map(|path| self.by_path.get(&name.slice(path)));
        let own = Alias::Exactly(if is_path {
            name.slice(last_part(name))
        } else {
            name.clone()
        });
        let by_alias = aliases.iter().filter_map(|alias| self.by_word.get(alias));
        by_path
            .chain(self.by_word.get(&own))
            .chain(by_alias)
            .flatten()
    }

    /// The leases on paths below a folder.
    pub fn inside<'a>(&'a self, folder: &Text) -> impl Iterator<Item = &'a Arc<Lease>> {
        let later = self.by_path.range::<Text, _>((
            std::ops::Bound::Excluded(folder),
            std::ops::Bound::Unbounded,
        ));
        later
            .take_while(|(path, _)| below(path, folder).is_some())
            .flat_map(|(_, leases)| leases)
    }
}

impl<'a> FromIterator<&'a Arc<Lease>> for Leases {
    fn from_iter<All: IntoIterator<Item = &'a Arc<Lease>>>(all: All) -> Self {
        let mut leases = Self::default();
        all.into_iter().for_each(|lease| leases.add(lease));
        leases
    }
}
