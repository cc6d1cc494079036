//! Adding a kind of resource.
//!
//! A [`Provider`] describes its kinds, lists what exists, and removes what it is given permits for. lapse
//! does the rest: rules with retention, floors and ceilings, `keep_if`, hooks, `protect`, `why`, saved plans,
//! snapshots, policy tests, the second look before each deletion, and the history.
//!
//! ```
//! use std::collections::BTreeMap;
//! use std::convert::Infallible;
//! use std::sync::{Arc, Mutex};
//!
//! use lapse::jiff::Timestamp;
//! use lapse::provider::{Description, Facts, Item, Kind, Listing, Permits, Provider, RemoveResult, Removed};
//! use lapse::{Lapse, Policy, Selection};
//!
//! const TOKEN: Kind = Kind::new("token", "tokens");
//!
//! /// When each token was last used.
//! #[derive(Clone)]
//! struct Tokens(Arc<Mutex<BTreeMap<String, Timestamp>>>);
//!
//! impl Provider for Tokens {
//!     fn describe(&self) -> Description {
//!         Description::of(&[TOKEN])
//!     }
//!
//!     fn list(&self, listing: &mut Listing) {
//!         let item = |(name, used): (&String, &Timestamp)| {
//!             let (id, version) = (name.clone(), used.to_string());
//!             Item::new(&TOKEN, name, Facts { id, version, used: Some(*used), bytes: None, alive: None })
//!         };
//!         listing.read("memory", || Ok::<_, Infallible>(self.0.lock().unwrap().iter().map(item).collect()));
//!     }
//!
//!     fn remove(&self, permits: Permits) -> Removed {
//!         permits.each(|permit| {
//!             let mut tokens = self.0.lock().unwrap();
//!             Ok::<_, Infallible>(match tokens.get(&permit.id()) {
//!                 None => RemoveResult::AlreadyGone,
//!                 Some(used) if used.to_string() != permit.version() => RemoveResult::Skipped("it was used".into()),
//!                 Some(_) => {
//!                     tokens.remove(&permit.id());
//!                     RemoveResult::Deleted
//!                 }
//!             })
//!         })
//!     }
//! }
//!
//! # let home = tempfile::tempdir()?;
//! let all = [("old".into(), "2020-01-01T00:00:00Z".parse()?), ("new".into(), Timestamp::now())];
//! let tokens = Tokens(Arc::new(Mutex::new(all.into())));
//! let policy = r#"
//!     version = 1
//!     tokens.idle = { all = true, retention = "30d" }
//! "#;
//! let lapse = Lapse::builder(Policy::from_text(policy, home.path())?)
//!     .provider(tokens.clone())
//!     .state(home.path().join("state"))
//!     .build()?;
//! lapse.sweep(&Selection::all(), |event| println!("{event}"))?;
//! assert!(tokens.0.lock().unwrap().keys().eq(["new"]));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The repository's `examples/provider.rs` has a longer one.
//!
//! # What a provider promises
//!
//! 1. **`list` returns everything, or an error.** A list that is short by a running job would let that job's input go.
//!    After an error, all the provider's resources are unknown.
//! 2. **`remove` removes that one resource, by its id.** lapse has listed it again some seconds before, or more if listing
//!    is slow. Only you can close that gap: skip it if it is alive or used by now, or no longer at the permit's version.
//!
//! An item can hold other items of its provider, but no path or Docker object. For that, use a `records` rule.
//!
//! # In a policy
//!
//! A rule for the kind has the keys of every rule, and `names`, `exclude`, `labels`, `exclude_labels`, `all` and
//! `max_size`. Its templates have `{name}`, `{id}`, `{place}` and `{label.KEY}`. In a policy's test, a thing takes `age`,
//! `size`, `labels`, `alive`, `in_use`, `uses`, `twin`, `keep_if` and `expect`. It is in every place of its provider,
//! unless it names a `rule`.
//!
//! ```toml
//! [jobs.old]
//! all = true
//! retention = "14d"
//!
//! [[test]]
//! name = "a running job keeps its input"
//! given = [
//!   { job = "input", age = "30d", expect = "in-use" },
//!   { job = "report", age = "30d", alive = true, uses = ["input"], expect = "live" },
//! ]
//! ```
//!
//! # Harder cases
//!
//! lapse's own provider for image registries, in `src/providers/registry`, needs nothing but this module, and shows these:
//!
//! | If | Use |
//! |---|---|
//! | A place is too large to list whole | [`Kind::in_parts`] and [`Listing::read_parts`] |
//! | It cannot tell when an item came | [`Kind::dated_by_sight`] |
//! | Several names are one thing | [`Item::name_for`] |
//! | An item is there only for another | [`Item::follows`], or [`Kind::without_rules`] |
//! | Items share their bytes | [`Item::shares`] |
//! | Clusters and engines run its items | [`Key::users`] |
//! | A rule brings its own command | [`Key::command`] and [`Permit::run`] |

pub use crate::policy::{Description, ItemKind as Kind, Key};
pub use crate::providers::{
    Facts, Failure, Host, Inspection, Item, Listing, Moment, Output, Parts, Permit, Permits,
    Provider, RemoveResult, Removed, Setting, Stage, Users,
};
