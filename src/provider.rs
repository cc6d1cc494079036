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
//! The repository's `examples/provider.rs` has a longer one. lapse's own provider for image registries, in
//! `src/providers/registry`, needs nothing but this module too.

pub use crate::policy::{Description, ItemKind as Kind, Key};
pub use crate::providers::{
    Facts, Failure, Host, Inspection, Item, Listing, Moment, Output, Parts, Permit, Permits,
    Provider, RemoveResult, Removed, Setting, Stage, Users,
};
