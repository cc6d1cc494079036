//! What lapse has to read before it may delete, and what stays unknown when it cannot.
//!
//! A *source* is anything that could keep a resource: a store, an engine, the process table. Each
//! declares its *reach* from the policy alone, before it is read. All that is in reach starts
//! unknown, and only a listing of the source lifts that doubt. So code that forgets a source, or one
//! of its errors, keeps too much rather than deleting too much.
//!
//! Take a store whose records own folders `within = "work"`. It reaches every folder in `work`. If
//! it is read whole, its listing is complete, and a `folders` rule may take what no record owns. If
//! one record names `work/a` through a link, the listing is partial, with a gap for just `work/a`.
//! If the store is torn, the gap is all of its reach.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use super::{Doubt, Kind, Text, Unknown};

/// Some resources, by their kind and the start of their names.
#[derive(Clone, Debug, PartialEq)]
pub struct Reach {
    kinds: Vec<Kind>,
    start: Text,
    spares_owned: bool,
}

/// What a source could hold, although it could not be read.
#[derive(Clone, Debug)]
pub struct Gap {
    pub reach: Reach,
    pub cause: Unknown,
}

#[derive(Clone, Debug)]
#[must_use]
pub enum Listing {
    Complete,
    Partial(Vec<Gap>),
}

pub struct Source {
    /// As a message calls it: `the process table`.
    pub name: String,
    pub reach: Vec<Reach>,
}

/// The sources of one plan, while they are read.
#[derive(Default)]
pub struct Sources {
    unread: BTreeMap<String, Vec<Reach>>,
    gaps: Gaps,
}

/// All that the sources of one plan have left in doubt, by the start of the names.
#[derive(Clone, Debug, Default)]
pub struct Gaps {
    by_start: BTreeMap<Vec<u8>, Vec<Gap>>,
    /// Of those starts, so that a name is looked up once for each length and not for each gap.
    lengths: BTreeSet<usize>,
    /// Of all the gaps. Mostly a resource is of none of these.
    kinds: Vec<Kind>,
}

impl Reach {
    /// Every resource of these kinds.
    pub fn all(kinds: &[Kind]) -> Self {
        Self::starting(kinds, Text::default())
    }

    /// Those whose names have this start, and the folders above those.
    pub fn starting(kinds: &[Kind], start: Text) -> Self {
        Self {
            kinds: kinds.to_vec(),
            start,
            spares_owned: false,
        }
    }

    /// The path itself, all below it and the folders above it.
    pub fn around(kinds: &[Kind], path: &Text) -> Self {
        Self::starting(kinds, path.join(""))
    }

    /// Less what a readable record owns. That is taken to be its record's alone, or one torn store
    /// would stop the cleaning of all the others.
    pub fn unless_owned(self) -> Self {
        Self {
            spares_owned: true,
            ..self
        }
    }

    pub fn unread(self, cause: &Unknown) -> Gap {
        Gap {
            reach: self,
            cause: cause.clone(),
        }
    }
}

impl FromIterator<Gap> for Listing {
    fn from_iter<All: IntoIterator<Item = Gap>>(gaps: All) -> Self {
        match Vec::from_iter(gaps) {
            gaps if gaps.is_empty() => Self::Complete,
            gaps => Self::Partial(gaps),
        }
    }
}

impl Source {
    pub fn new(name: impl Into<String>, reach: impl IntoIterator<Item = Reach>) -> Self {
        Self {
            name: name.into(),
            reach: reach.into_iter().collect(),
        }
    }
}

impl Sources {
    pub fn declare(&mut self, sources: Vec<Source>) {
        self.unread
            .extend(sources.into_iter().map(|it| (it.name, it.reach)));
    }

    pub fn list(&mut self, name: &str, listing: Listing) {
        self.unread.remove(name);
        if let Listing::Partial(gaps) = listing {
            gaps.into_iter().for_each(|gap| self.gaps.add(gap));
        }
    }

    /// For a source that is known only once it has failed.
    pub fn doubt(&mut self, gap: Gap) {
        self.gaps.add(gap);
    }

    /// Notes why a source could not be read at all, which leaves its whole reach in doubt.
    pub fn fail(&mut self, name: &str, cause: &Unknown) {
        for reach in self.unread.remove(name).into_iter().flatten() {
            self.gaps.add(reach.unread(cause));
        }
    }

    pub fn into_gaps(mut self) -> Gaps {
        while let Some(name) = self.unread.keys().next().cloned() {
            let cause = Doubt::Unreadable.because(format_args!("{name} was not read"));
            self.fail(&name, &cause);
        }
        self.gaps
    }
}

impl Gaps {
    fn add(&mut self, gap: Gap) {
        self.lengths.insert(gap.reach.start.len());
        for kind in &gap.reach.kinds {
            if !self.kinds.contains(kind) {
                self.kinds.push(*kind);
            }
        }
        let alike = self.by_start.entry(gap.reach.start.to_vec()).or_default();
        if alike.iter().all(|other| other.reach != gap.reach) {
            alike.push(gap);
        }
    }

    /// Why a resource is in doubt, if it is.
    pub fn covering(
        &self,
        kind: Kind,
        name: &[u8],
        is_owned: impl Fn() -> bool,
    ) -> Option<&Unknown> {
        if !self.kinds.contains(&kind) {
            return None;
        }
        let starts = self.lengths.range(..=name.len());
        let around = starts.filter_map(|length| self.by_start.get(&name[..*length]));
        let as_folder = [name, b"/"].concat();
        let later = (Bound::Included(&as_folder[..]), Bound::Unbounded);
        let inside = self.by_start.range::<[u8], _>(later);
        let inside = inside.take_while(|(start, _)| start.starts_with(&as_folder));
        around
            .chain(inside.map(|(_, gaps)| gaps))
            .flatten()
            .find(|gap| gap.reach.kinds.contains(&kind) && !(gap.reach.spares_owned && is_owned()))
            .map(|gap| &gap.cause)
    }
}

#[cfg(test)]
mod tests {
    use super::{Gaps, Listing, Reach, Source, Sources};
    use crate::model::{Doubt, SOURCE as KIND};

    fn gaps(listing: Option<Listing>) -> Gaps {
        let mut sources = Sources::default();
        let reach = Reach::around(&[KIND], &"/w/work".into());
        sources.declare(vec![Source::new("the store", [reach])]);
        listing
            .into_iter()
            .for_each(|it| sources.list("the store", it));
        sources.into_gaps()
    }

    fn in_doubt(gaps: &Gaps) -> Vec<&'static str> {
        let mut names = vec![
            "/w",
            "/w/work",
            "/w/work/a",
            "/w/work/a/x",
            "/w/work/ab",
            "/w/works",
        ];
        names.retain(|name| gaps.covering(KIND, name.as_bytes(), || false).is_some());
        names
    }

    #[test]
    fn a_source_that_nobody_has_listed_leaves_all_its_reach_in_doubt() {
        assert_eq!(
            in_doubt(&gaps(None)),
            ["/w", "/w/work", "/w/work/a", "/w/work/a/x", "/w/work/ab"]
        );
    }

    #[test]
    fn a_listing_lifts_the_doubt_from_all_but_its_gaps() {
        assert_eq!(in_doubt(&gaps(Some(Listing::Complete))), [""; 0]);
        let gap = Reach::around(&[KIND], &"/w/work/a".into()).unread(&Doubt::Invalid.because("x"));
        assert_eq!(
            in_doubt(&gaps(Some(Listing::Partial(vec![gap])))),
            ["/w", "/w/work", "/w/work/a", "/w/work/a/x"]
        );
    }
}
