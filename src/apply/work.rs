//! What one task does. This is the only place that calls a provider's remove.

use super::tasks::Phase;
use crate::model::*;
use crate::providers::fs::{Method, Remover, Target};
use crate::providers::{Providers, probes, records, system};

pub struct Worker<'a> {
    pub plan: &'a Plan,
    pub providers: &'a Providers,
    pub remover: Remover<'a>,
    pub run: &'a str,
}

impl Worker<'_> {
    /// Does one phase for resources that share a folder or a store. `None` lets a resource go on to its next phase.
    pub fn work(&self, phase: Phase, indices: &[usize]) -> Vec<Option<Outcome>> {
        let resources = || indices.iter().map(|index| &self.plan.resources[*index]);
        let entries: Vec<_> = resources()
            .filter_map(|resource| Some((resource.removal()?.entry.as_ref()?, resource.is_forced())))
            .collect();
        let hooks = |key: &str, of: fn(&Removal) -> &[Invocation]| {
            let run = |resource: &Resource| {
                resource
                    .removal()
                    .map_or(&[][..], of)
                    .iter()
                    .try_for_each(|hook| probes::hook(hook, &self.providers.folder))
            };
            resources().map(|resource| run(resource).err().map(|why| Outcome::Failed(format!("{key} {why}")))).collect()
        };
        let outcomes = match phase {
            Phase::Before => return hooks("before_delete", |removal| &removal.before),
            Phase::After => return hooks("after_delete", |removal| &removal.after),
            Phase::Check => return records::check(self.providers, &entries),
            Phase::Remove if !entries.is_empty() => records::remove(self.providers, &entries),
            Phase::Remove => match resources().map(|resource| self.target(resource)).collect::<Option<Vec<_>>>() {
                Some(targets) => self.remover.remove(&targets),
                None => resources().map(|resource| self.remove_object(resource)).collect(),
            },
        };
        outcomes.into_iter().map(Some).collect()
    }

    fn target<'r>(&'r self, resource: &'r Resource) -> Option<Target<'r>> {
        let (Identity::Path { file, born, .. }, version) = self.providers.touched.as_now(resource) else { return None };
        let removal = resource.removal();
        if let Some(removal) = removal.filter(|removal| !removal.links.is_empty()) {
            self.providers.touched.add(removal.links.iter().copied());
        }
        let method = match removal.and_then(|removal| removal.quarantine.as_ref()) {
            Some(Quarantine { folder, rule }) => {
                Method::Quarantine { folder, rule: self.plan.address(*rule), run: self.run }
            }
            None if resource.cause() == Some(Cause::Emptied) => Method::IfEmpty,
            None => Method::Whole,
        };
        let modified =
            if let (Version::Time(time), false) = (version, resource.is_forced()) { Some(time) } else { None };
        Some(Target { path: &resource.name, file, born, modified, method })
    }

    fn remove_object(&self, resource: &Resource) -> Outcome {
        match (&resource.identity, resource.removal().and_then(|removal| removal.drain)) {
            (Identity::Process { pid, ticks }, Some(drain)) => system::stop(*pid, *ticks, drain)
                .map_or_else(|error| Outcome::Failed(error.to_string()), |()| Outcome::Deleted(None)),
            _ => self.providers.engine.remove(resource),
        }
    }
}
