//! A program says what it is about to use.

use std::ffi::OsStr;
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::{Serialize, Serializer};

use crate::engine::lookup::{self, Lookup};
use crate::engine::revival::{Remains, Revival};
use crate::engine::session::Session;
use crate::leases::{End, Mark, Store, Stored, Underway};
use crate::model::{
    Lease, Leases, Named, Reading, Text, Until, folders_above, last_part, parent_of, plainly,
};
use crate::plan::Name;
use crate::policy::absolute;
use crate::{Error, Lapse};

/// How long a lease lasts, unless it is renewed or released.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Term {
    /// This long from the answer.
    For(Duration),
    /// As long as this process lives, also if it becomes another program by `exec`.
    Process,
}

/// What was there when a name was leased, or an entry added. No deletion of it is going on any more.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Presence {
    /// It is there, with all that it owns.
    Whole,
    /// It has been deleted, or was never made. For a lease, that includes a record whose things are all missing.
    Gone,
    /// A deletion took a part, and could not take the rest. With which parts those are. There is no lease, so that the next apply can go on.
    Partial(String),
    /// Something could not be read. With what that was.
    Unknown(String),
}

/// A lease that has been taken. It holds unless its `presence` is partial. It serialises as `lapse lease --format json` prints it.
#[derive(Clone, Debug)]
#[must_use = "what was leased may be gone"]
#[non_exhaustive]
pub struct Leased {
    /// What was there.
    pub presence: Presence,
    /// `None` for [`Term::Process`].
    pub until: Option<Timestamp>,
    pub(crate) lease: Arc<Lease>,
}

impl Presence {
    /// `whole`, `gone`, `partial` or `unknown`.
    pub fn word(&self) -> &'static str {
        match self {
            Self::Whole => "whole",
            Self::Gone => "gone",
            Self::Partial(_) => "partial",
            Self::Unknown(_) => "unknown",
        }
    }

    /// Why it is neither whole nor gone.
    pub fn detail(&self) -> Option<&str> {
        match self {
            Self::Whole | Self::Gone => None,
            Self::Partial(detail) | Self::Unknown(detail) => Some(detail),
        }
    }
}

impl Serialize for Leased {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let until = self.until.map(|time| format!("{time:.3}"));
        serde_json::json!({ "found": self.presence.word(), "detail": self.presence.detail(), "until": until }).serialize(serializer)
    }
}

/// A name from the caller. A path is as plans give it: from the caller's folder, with the links above it resolved.
pub(super) fn name(given: &OsStr) -> Result<Name, Error> {
    fn real(path: &Text) -> Text {
        match (path.path().canonicalize(), parent_of(path)) {
            (Ok(real), _) => Text::of_path(real),
            (Err(_), Some(folder)) => real(&folder.into()).join(last_part(path)),
            (Err(_), None) => path.clone(),
        }
    }
    /// As the kernel's limit on a path.
    const LONGEST: usize = 4096;
    let text = Text::of_path(given);
    if text.trim_ascii().is_empty() || text.contains(&0) || text.len() > LONGEST {
        return Err(Error::usage(format_args!(
            "a name cannot be empty, have a NUL in it, or be over {LONGEST} bytes long"
        )));
    }
    let from = match text.starts_with(b"/") {
        true => Text::default(),
        false => Text::of_path(std::env::current_dir().map_err(|error| {
            Error::io(format_args!(
                "cannot read the working folder ({})",
                plainly(error)
            ))
        })?),
    };
    let path = absolute(&from, &text);
    let path = match parent_of(&path).filter(|_| last_part(&path) != b"..") {
        Some(folder) => real(&folder.into()).join(last_part(&path)),
        None => real(&path),
    };
    Ok(Name {
        text,
        path: Some(path),
    })
}

pub(super) fn path_of(name: &Name) -> &Text {
    name.path.as_ref().expect("a caller's name has a path")
}

/// Whether anything has the path.
pub(super) fn at(path: &Path) -> Presence {
    match path.symlink_metadata() {
        Ok(_) => Presence::Whole,
        Err(error)
            if matches!(
                error.kind(),
                NotFound | NotADirectory | std::io::ErrorKind::InvalidFilename
            ) =>
        {
            Presence::Gone
        }
        Err(error) => Presence::Unknown(format!(
            "cannot read {} ({})",
            path.display(),
            plainly(error)
        )),
    }
}

/// A lease that is written, and whose answer may take a while.
pub(crate) struct Taken {
    name: Name,
    term: Term,
    stored: Stored,
    /// From just before it was written.
    since: Instant,
}

/// An answer that takes no longer than this, nor than a tenth of the term, is not worth a renewal.
const PROMPT: Duration = Duration::from_millis(100);

impl Lapse {
    /// Keeps what has this name from being deleted, with its unit and all that it owns. The name is one that [`Self::why`] takes, and need not
    /// exist yet. A second call with the same name and `holder` renews the lease.
    ///
    /// If that very thing is being deleted, this waits for the end of it. So what it finds whole stays whole.
    ///
    /// ```
    /// # use lapse::{Lapse, Policy, Presence, Selection, Term};
    /// # let home = tempfile::tempdir()?;
    /// # let policy = "version = 1\nfolders.jobs = { paths = ['jobs/*'], retention = 'immediate' }";
    /// # let lapse = Lapse::builder(Policy::from_text(policy, home.path())?).env([("DOCKER_HOST", "unix:///nonexistent")]).state(home.path().join("state")).build()?;
    /// let job = home.path().join("jobs/1041");
    /// let leased = lapse.lease(&job, Term::For(std::time::Duration::from_secs(600)), Some("ci"))?;
    /// if leased.presence == Presence::Gone {
    ///     std::fs::create_dir_all(&job)?;
    /// }
    /// assert_eq!(lapse.plan(&Selection::all())?.summary().delete, 0);
    ///
    /// lapse.release(&job, Some("ci"))?;
    /// assert_eq!(lapse.plan(&Selection::all())?.summary().delete, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn lease(
        &self,
        name: impl AsRef<OsStr>,
        term: Term,
        holder: Option<&str>,
    ) -> Result<Leased, Error> {
        let taken = self.take_lease(name.as_ref(), term, holder)?;
        self.answer_at_once(&taken)
            .map_or_else(|| self.answer(taken), Ok)
    }

    /// Ends a holder's lease on a name. Returns whether there was one.
    pub fn release(&self, name: impl AsRef<OsStr>, holder: Option<&str>) -> Result<bool, Error> {
        let name = self::name(name.as_ref())?;
        let (store, mut leases) = (
            Store::new(self.state()?),
            self.leases.lock().expect("no holder panics"),
        );
        Ok(leases.get_or_insert_with(|| store.follow()).release(
            &name.text,
            path_of(&name),
            holder,
        )?)
    }

    pub(crate) fn take_lease(
        &self,
        given: &OsStr,
        term: Term,
        holder: Option<&str>,
    ) -> Result<Taken, Error> {
        if term == Term::For(Duration::ZERO)
            || holder.is_some_and(|it| it.trim().is_empty() || it.len() > 256)
        {
            return Err(Error::usage(
                "a lease cannot last for no time, and its holder's name has 1 to 256 bytes",
            ));
        }
        let (name, store) = (name(given)?, Store::new(self.state()?));
        let system = || self.setup.system(self.rulebook.as_deref());
        let end = match term {
            Term::For(span) => End::After(span),
            Term::Process => {
                let mut own = self.own_end.lock().expect("no holder panics");
                match *own {
                    Some(end) => end,
                    None => {
                        let (end, file) = store.this_process(&system())?;
                        // It has to outlast this instance.
                        std::mem::forget(file);
                        *own.insert(end)
                    }
                }
            }
        };
        let path = path_of(&name);
        let target = path
            .path()
            .is_symlink()
            .then(|| path.path().canonicalize().ok())
            .flatten();
        let paths = [path.clone()]
            .into_iter()
            .chain(target.map(Text::of_path))
            .collect();
        let since = Instant::now();
        let stored = store.take(
            name.text.clone(),
            paths,
            holder.map(Into::into),
            end,
            system,
        )?;
        Ok(Taken {
            name,
            term,
            stored,
            since,
        })
    }

    /// Calls `act` with the deletions that a lease would forbid.
    pub(super) fn with_revival<T>(
        &self,
        lease: &Arc<Lease>,
        act: impl FnOnce(Revival) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let of_others = std::cell::LazyCell::new(|| {
            Leases::from_iter([&Arc::new(Lease {
                word: None,
                ..Lease::clone(lease)
            })])
        });
        let own = std::cell::LazyCell::new(|| Leases::from_iter([lease]));
        let covers = |mark: &Mark, is_own: bool| {
            Mark::leased([mark], if is_own { &own } else { &of_others }).any(|it| it.is_some())
        };
        let is_about = |mark: &Mark| {
            let is_inside = |it: &Named| {
                it.is_path
                    && lease
                        .paths
                        .iter()
                        .any(|path| folders_above(&it.name).any(|above| above == &path[..]))
            };
            let is_named = |it: &Named| {
                own.on(&it.name, it.is_path, &it.aliases).next().is_some()
                    || (it.is_path && own.inside(&it.name).next().is_some())
            };
            mark.members.iter().any(|it| is_named(it) && !is_inside(it))
        };
        act(Revival {
            is_about: &is_about,
            lapse: self,
            underway: Underway::new(self.state()?),
            covers: &covers,
        })
    }

    /// `None` if that takes more than a few system calls.
    pub(crate) fn answer_at_once(&self, taken: &Taken) -> Option<Leased> {
        let is_clear = self
            .with_revival(&taken.stored.lease().into(), |revival| {
                Ok(revival.is_clear()?)
            })
            .ok()?;
        is_clear
            .then(|| self.as_a_path(&taken.name))
            .flatten()
            .filter(|_| taken.term_to_renew().is_none())
            .map(|presence| taken.found(presence))
    }

    /// The term counts from this answer, however long that takes.
    pub(crate) fn answer(&self, mut taken: Taken) -> Result<Leased, Error> {
        let (store, mut extra) = (Store::new(self.state()?), Duration::ZERO);
        loop {
            let presence = self.look(&taken)?;
            if matches!(presence, Presence::Partial(_)) {
                // The lease would only keep applies from clearing the rest.
                store.prolong(&mut taken.stored, Duration::ZERO)?;
                return Ok(taken.found(presence));
            }
            let Some(span) = taken
                .term_to_renew()
                .or_else(|| taken.span().filter(|_| !extra.is_zero()))
            else {
                return Ok(taken.found(presence));
            };
            store.prolong(&mut taken.stored, span)?;
            let took = taken.since.elapsed();
            if took < span.saturating_add(extra) {
                return Ok(taken.found(presence));
            }
            // It had run out, so another deletion may have begun. The next look gets more time.
            (extra, taken.since) = (2 * took, Instant::now());
            store.prolong(&mut taken.stored, span.saturating_add(extra))?;
        }
    }

    fn look(&self, taken: &Taken) -> Result<Presence, Error> {
        let look = || match self.with_revival(&taken.stored.lease().into(), |revival| {
            revival.settle(Remains::Finish)
        })? {
            Some(partial) => Ok(Presence::Partial(partial)),
            None => self
                .as_a_path(&taken.name)
                .map_or_else(|| self.look_for(&taken.name), Ok),
        };
        match look() {
            Err(error) if error.kind() == crate::ErrorKind::Cancelled => Err(error),
            // An error would say that there is no lease.
            found => Ok(found.unwrap_or_else(|error| Presence::Unknown(error.to_string()))),
        }
    }

    /// What is at the name's path, if that is all that the name can mean.
    pub(super) fn as_a_path(&self, name: &Name) -> Option<Presence> {
        let has_only_paths = self
            .rulebook
            .as_ref()?
            .policy
            .rules
            .iter()
            .all(|rule| rule.kind.resource.is_path());
        let (has_slash, presence) = (name.text.contains(&b'/'), at(path_of(name).path()));
        let is_it = match presence {
            Presence::Whole => has_slash || has_only_paths,
            // `docker inspect` gives a container's name with a leading slash.
            _ => {
                (has_slash && has_only_paths)
                    || name.text.starts_with(b"./")
                    || (name.text.starts_with(b"/")
                        && name.text[1..].contains(&b'/')
                        && !self.has_ids_that_may_be_paths())
            }
        };
        is_it.then_some(presence)
    }

    /// A record's id may be any text, such as the path of the folder that it owns.
    fn has_ids_that_may_be_paths(&self) -> bool {
        self.rulebook
            .iter()
            .flat_map(|it| &it.policy.rules)
            .any(|rule| rule.kind.resource == crate::providers::records::RECORD)
    }

    fn look_for(&self, name: &Name) -> Result<Presence, Error> {
        let session = Session::load(&self.setup, self.rulebook()?)?;
        let (mut lookup, mut doubt) = (Lookup::new(&session), None);
        for meaning in lookup::meanings(&session, name) {
            match lookup.find(&meaning)? {
                Reading::Known(found) if found.is_empty() => {}
                Reading::Known(found) if found.iter().all(|it| it.is_orphan) => {
                    return Ok(Presence::Gone);
                }
                Reading::Known(_) => return Ok(Presence::Whole),
                Reading::Unknown(cause) => doubt = Some(cause),
            }
        }
        // `jobs/7` is no image of an engine that is down, if there is a folder `jobs`.
        let path = path_of(name).path();
        let is_in_a_folder = name.text.contains(&b'/') && path.parent().is_some_and(Path::is_dir);
        Ok(match (at(path), doubt) {
            (Presence::Gone, Some(cause)) if !is_in_a_folder => {
                Presence::Unknown(cause.to_string())
            }
            (presence, _) => presence,
        })
    }
}

impl Taken {
    fn span(&self) -> Option<Duration> {
        match self.term {
            Term::For(span) => Some(span),
            Term::Process => None,
        }
    }

    /// `None` unless the wait for the answer has used up a part of the term that matters.
    fn term_to_renew(&self) -> Option<Duration> {
        self.span()
            .filter(|span| self.since.elapsed() > PROMPT.min(*span / 10))
    }

    fn found(&self, presence: Presence) -> Leased {
        let lease = Arc::new(self.stored.lease());
        let until = if let Until::Time(end) = lease.until {
            Some(end.timestamp())
        } else {
            None
        };
        Leased {
            presence,
            until,
            lease,
        }
    }
}
