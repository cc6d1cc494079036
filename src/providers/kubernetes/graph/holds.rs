//! What keeps an object with no configuration, besides what uses it.

use std::time::Duration;

use super::super::keys::{OBJECT, ObjectScope};
use super::super::readings::{Cluster, KEEP_KEY, Termination};
use super::super::types::CLAIM;
use super::catalogue::Listed;
use super::matching::is_kept_by;
use crate::model::{Keeping, WarningCode};
use crate::plan::Hold;
use crate::policy::{Policy, show_age};
use crate::providers::draft::Draft;

/// For how long an object may be terminating before its finalizers count as stuck.
const STUCK_AFTER: Duration = Duration::from_secs(300);

fn protected(detail: impl Into<String>) -> Option<Hold> {
    Some(Hold::new(Keeping::Protected, detail))
}

/// Why no policy may delete it, if that is so.
pub fn reservation(listed: Listed, cluster: Option<&Cluster>) -> Option<Hold> {
    let Listed { of, object } = listed;
    let namespace = if of.is("Namespace") {
        Some(&object.name[..])
    } else {
        listed.namespace()
    };
    let own_pod = cluster.and_then(|cluster| cluster.own_pod.as_ref());
    let is_the_servers = object.labels.contains_key("kubernetes.io/bootstrapping")
        || (of.is("Service") && namespace == Some("default") && object.name == "kubernetes");
    if of.is_reserved() {
        protected(format!("lapse deletes no {}", of.kind))
    } else if is_the_servers
        || namespace.is_some_and(|name| name.starts_with("kube-"))
        || (of.is("Namespace") && object.name == "default")
    {
        protected("it belongs to Kubernetes itself")
    } else if of.is("Pod")
        && own_pod
            .is_some_and(|(place, name)| Some(&place[..]) == namespace && *name == object.name)
    {
        protected("lapse runs in it")
    } else {
        None
    }
}

/// `waiting for the finalizer a.io/b`.
pub fn waiting_for(Termination { finalizers, .. }: &Termination) -> Option<String> {
    let plural = if finalizers.len() > 1 { "s" } else { "" };
    (!finalizers.is_empty()).then(|| {
        format!(
            "waiting for the finalizer{plural} {}",
            finalizers.join(", ")
        )
    })
}

/// What is terminating needs no second deletion. It is warned of if that is taking too long.
pub fn termination(draft: &mut Draft, listed: Listed) -> Option<Hold> {
    let termination = listed.object.terminating.as_ref()?;
    let span = draft.context.now.since(termination.since);
    let waiting = waiting_for(termination)
        .map(|words| format!(", {words}"))
        .unwrap_or_default();
    let detail = format!("terminating for {}{waiting}", show_age(span));
    if span >= STUCK_AFTER {
        let complaint = WarningCode::StuckFinalizer
            .says(format_args!("{} has been {detail}", listed.full_name()));
        draft.warn(
            complaint
                .help("mend the controller that is to finish it; lapse never strips a finalizer"),
        );
    }
    Some(Hold::new(Keeping::Waiting, detail))
}

/// One resource, with what decides whether it, its namespace or a passenger keeps it.
pub struct Inspection<'i, 'a> {
    pub policy: &'i Policy,
    pub cluster: Option<&'i Cluster>,
    /// Those of its rules that match it. With none, as when a record owns it, nothing is opted in.
    pub scopes: Vec<&'i ObjectScope>,
    pub own: Listed<'a>,
    pub namespace: Option<Listed<'a>>,
    pub passengers: &'i [Listed<'a>],
    pub unretained_claims: &'i [Listed<'a>],
}

impl Inspection<'_, '_> {
    pub fn hold(&self) -> Option<Hold> {
        let own = self.own;
        if own.object.is_marked {
            return protected(format!("it is marked {KEEP_KEY}"));
        }
        if let Some(why) = self.namespace.and_then(|namespace| self.keeping(namespace)) {
            return protected(format!("its namespace {why}"));
        }
        if let Some(manager) = own
            .object
            .manager
            .as_ref()
            .filter(|_| !self.opts_in(|scope| scope.includes_managed))
        {
            return protected(format!(
                "{manager} manages it, and `include_managed` is not set"
            ));
        }
        let of_passenger = |passenger: &Listed| {
            let why = self
                .keeping(*passenger)
                .or_else(|| self.lacking_opt_in(*passenger))?;
            Some(
                protected(format!("its {} {why}", passenger.short_name()))?
                    .by(passenger.full_name()),
            )
        };
        let as_volume = (own.object.is_bound && !own.of.is(CLAIM))
            .then(|| Hold::new(Keeping::InUse, "a claim is bound to it"));
        let mut on_board = self.passengers.iter().chain(self.unretained_claims);
        on_board.find_map(of_passenger).or(as_volume)
    }

    fn opts_in(&self, has: fn(&ObjectScope) -> bool) -> bool {
        !self.scopes.is_empty() && self.scopes.iter().all(|scope| has(scope))
    }

    /// Why an object other than the resource has to stay.
    fn keeping(&self, other: Listed) -> Option<String> {
        let patterns = self
            .policy
            .guard
            .protect_names
            .iter()
            .filter(|(kind, _)| kind.is_none_or(|kind| kind == OBJECT));
        if other.object.is_marked {
            Some(format!("is marked {KEEP_KEY}"))
        } else if let Some(pattern) = patterns
            .map(|(_, pattern)| pattern)
            .find(|pattern| is_kept_by(pattern, other))
        {
            Some(format!(
                "is matched by [guard] protect ({})",
                pattern.text()
            ))
        } else {
            // `default` is protected, but what is in it is not.
            reservation(other, self.cluster)
                .filter(|_| !other.of.is("Namespace"))
                .map(|hold| format!("is protected: {}", hold.detail))
        }
    }

    fn lacking_opt_in(&self, passenger: Listed) -> Option<String> {
        let object = passenger.object;
        if object.is_bound && !self.opts_in(|scope| scope.includes_volumes) {
            return Some("is bound, and `include_volumes` is not set".into());
        }
        let manager = object
            .manager
            .as_ref()
            .filter(|_| !self.opts_in(|scope| scope.includes_managed))?;
        Some(format!(
            "is managed by {manager}, and `include_managed` is not set"
        ))
    }
}
