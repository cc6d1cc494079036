//! What keeps an object with no configuration, besides what uses it.

use std::time::Duration;

use super::super::keys::{OBJECT, ObjectScope};
use super::super::readings::{Cluster, Termination};
use super::catalogue::{Catalogue, Listed};
use super::matching::is_kept_by;
use crate::model::{Keeping, Time, Unknown, WarningCode};
use crate::plan::Hold;
use crate::policy::{Policy, keeping_mark, show_age};
use crate::providers::draft::Draft;

/// For how long an object may be terminating before its finalizers count as stuck.
const STUCK_AFTER: Duration = Duration::from_secs(300);

fn protected(detail: impl Into<String>) -> Option<Hold> {
    Some(Hold::new(Keeping::Protected, detail))
}

/// Why no policy may delete it, if that is so.
pub fn reservation(listed: Listed, cluster: Option<&Cluster>) -> Option<Hold> {
    let Listed { of, object } = listed;
    let namespace = listed.place();
    let own_pod = cluster.and_then(|cluster| cluster.own_pod.as_ref());
    let is_the_servers = object.labels.contains_key("kubernetes.io/bootstrapping")
        || (of.is("Service") && namespace == Some("default") && object.name == "kubernetes");
    if of.is_reserved() {
        protected(format!("lapse deletes no {}", of.kind))
    } else if is_the_servers
        || namespace.is_some_and(|name| name.starts_with("kube-"))
        || (of.is_namespace() && object.name == "default")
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
                .help("fix the controller that is to finish it; lapse never strips a finalizer"),
        );
    }
    Some(Hold::new(Keeping::Waiting, detail))
}

/// One resource, with what decides whether it, its namespace or a passenger keeps it.
pub struct Inspection<'i, 'a> {
    pub policy: &'i Policy,
    pub now: Time,
    pub cluster: Option<&'i Cluster>,
    pub catalogue: &'i Catalogue<'a>,
    /// Those of its rules that match it. With none, as when a record owns it, nothing is opted in.
    pub scopes: Vec<&'i ObjectScope>,
    pub own: Listed<'a>,

    pub passengers: &'i [Listed<'a>],
    pub unretained_claims: &'i [Listed<'a>],
}

impl Inspection<'_, '_> {
    pub fn hold(&self) -> Result<Option<Hold>, Unknown> {
        let own = self.own;
        if let Some(mark) = self.mark(own)? {
            return Ok(protected(format!("it is marked {mark}")));
        }
        if let Some(namespace) = self.catalogue.namespace_of(own)
            && let Some(why) = self.asked_to_keep(namespace)?
        {
            return Ok(protected(format!("its namespace {why}")));
        }
        // Such a pod has the labels of its template, but no tool would make it again.
        let is_left_over = own.is_a_finished_pod() && own.controller().is_some();
        let manager = own.object.manager.as_ref().filter(|_| !is_left_over);
        if let Some(manager) = manager.filter(|_| !self.opts_in(|scope| scope.includes_managed)) {
            return Ok(protected(format!(
                "{manager} manages it, and `include_managed` is not set"
            )));
        }
        for &passenger in self.passengers.iter().chain(self.unretained_claims) {
            let reserved = || {
                reservation(passenger, self.cluster)
                    .map(|hold| format!("is protected: {}", hold.detail))
            };
            if let Some(why) = self
                .asked_to_keep(passenger)?
                .or_else(reserved)
                .or_else(|| self.lacking_opt_in(passenger))
            {
                let hold = protected(format!("its {} {why}", passenger.short_name()));
                return Ok(hold.map(|hold| hold.by(passenger.full_name())));
            }
        }
        // One that goes with its claim is held by that. Any other has to be released first, and then ages anew.
        let awaits_release =
            own.object.is_bound && !own.of.is_namespaced && !self.goes_with_a_claim(own);
        Ok(awaits_release.then(|| Hold::new(Keeping::InUse, "a claim is bound to it")))
    }

    fn goes_with_a_claim(&self, listed: Listed) -> bool {
        self.catalogue
            .takers(listed)
            .iter()
            .any(|taker| taker.object.is_bound)
    }

    fn mark(&self, listed: Listed) -> Result<Option<String>, Unknown> {
        let marks = listed.object.labels.iter().chain(&listed.object.marks);
        keeping_mark(marks, self.now).map_err(|cause| {
            cause
                .doubt
                .because(format_args!("on {}, {cause}", listed.short_name()))
        })
    }

    fn opts_in(&self, has: fn(&ObjectScope) -> bool) -> bool {
        !self.scopes.is_empty() && self.scopes.iter().all(|scope| has(scope))
    }

    /// How somebody has asked that an object other than the resource stays.
    fn asked_to_keep(&self, other: Listed) -> Result<Option<String>, Unknown> {
        let mut patterns = self
            .policy
            .guard
            .protect_names
            .iter()
            .filter(|(kind, _)| kind.is_none_or(|kind| kind == OBJECT));
        if let Some((_, pattern)) = patterns.find(|(_, pattern)| is_kept_by(pattern, other)) {
            return Ok(Some(format!(
                "is matched by [guard] protect ({})",
                pattern.text()
            )));
        }
        Ok(self.mark(other)?.map(|mark| format!("is marked {mark}")))
    }

    fn lacking_opt_in(&self, passenger: Listed) -> Option<String> {
        let object = passenger.object;
        if object.is_bound
            && !self.goes_with_a_claim(passenger)
            && !self.opts_in(|scope| scope.includes_volumes)
        {
            return Some("is bound, and `include_volumes` is not set".into());
        }
        // To delete an Application is how Argo CD is told to let go of its objects.
        let uninstalls = self.own.object.installation.is_some() && !self.own.of.is_namespace();
        let manager = object
            .manager
            .as_ref()
            .filter(|_| !uninstalls)
            .filter(|_| !self.opts_in(|scope| scope.includes_managed))?;
        Some(format!(
            "is managed by {manager}, and `include_managed` is not set"
        ))
    }
}
