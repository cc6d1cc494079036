//! What sort of thing a resource is. Each kind is declared in its own folder under `providers/`.

use std::hash::{Hash, Hasher};
use std::ops::Deref;

/// Two kinds are the same if they have the same word.
#[derive(Clone, Copy, Debug)]
pub struct Kind(pub &'static KindTraits);

#[derive(Debug)]
pub struct KindTraits {
    /// As plans and history show it: `container`.
    pub word: &'static str,
    pub naming: Naming,
    /// It can be running. If a record owns it, it is deleted before that record's paths, which it
    /// may write to.
    pub can_run: bool,
    /// Finding its age takes a walk, so that is skipped where no decision needs it.
    pub is_slow_to_date: bool,
    /// Nothing refuses its deletion while it is in use. So it gets a second look however fresh the plan
    /// is, and another after its hook; and its ticket says what the latest look has seen.
    pub is_unguarded: bool,
    /// It may be held for many times its retention with nothing amiss, as a deployed image is.
    pub is_held_for_long: bool,
    /// What has to run after its deletion, before its space is free.
    pub freed_by: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Naming {
    /// By an absolute path on this host.
    Path,
    /// By the absolute path of the file that it is a part of.
    PartOfPath,
    /// Only one has a name at a time, so another with that name has replaced it.
    Unique,
    /// Several may share a name, as records of different stores do.
    Shared,
}

/// An engine, store or pattern that could not be read. It stands in the plan for whatever it may
/// hold.
pub const SOURCE: Kind = Kind(&KindTraits::named("source", Naming::Unique));

impl KindTraits {
    /// The traits of a plain kind.
    pub const fn named(word: &'static str, naming: Naming) -> Self {
        Self {
            word,
            naming,
            can_run: false,
            is_slow_to_date: false,
            is_unguarded: false,
            is_held_for_long: false,
            freed_by: None,
        }
    }
}

impl Kind {
    pub fn word(self) -> &'static str {
        self.0.word
    }

    pub fn is_path(self) -> bool {
        matches!(self.naming, Naming::Path | Naming::PartOfPath)
    }

    /// Whether a second look gives it a new ticket. Any other stays as it was first planned.
    pub fn renews_ticket(self) -> bool {
        self.is_path() || self.is_unguarded
    }

    /// A part may grow after it was shown, so a plan also bounds its size.
    pub fn is_part(self) -> bool {
        self.naming == Naming::PartOfPath
    }
}

impl Deref for Kind {
    type Target = KindTraits;

    fn deref(&self) -> &KindTraits {
        self.0
    }
}

impl PartialEq for Kind {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0) || self.word() == other.word()
    }
}

impl Eq for Kind {}

impl Hash for Kind {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.word().hash(state);
    }
}
