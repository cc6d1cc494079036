//! `lapse scan`.

use std::path::Path;

use lapse::Policy;
use lapse::view::{self, Scan};

use super::clean;
use crate::cli::location::Found;
use crate::cli::{Context, Ending};

pub fn run(context: &Context, path: &Path) -> Ending {
    let Context {
        common, console, ..
    } = context;
    let path = &clean::at_home(path);
    let mut builder = context.builder_of(Policy::for_cleaning(path, &[], &[])?);
    let (mut policy, mut gaps) = (None, Vec::new());
    for (place, protector) in clean::protectors(context, path).enumerate() {
        let is_the_policy = place == 0 && common.found != Found::Nowhere;
        match protector {
            Ok(other) => {
                builder = builder.protected_by(&other);
                policy = policy.or(is_the_policy.then_some(other));
            }
            Err(failure) if is_the_policy && common.found == Found::Given => return Err(failure),
            Err(_) if is_the_policy => gaps.push(format!(
                "The policy {} is left out, and stops `lapse clean`; `lapse validate` says why.",
                common.policy.display()
            )),
            Err(_) => gaps.push("A policy has a mistake, which `lapse clean` will name.".into()),
        }
    }
    let scan = Scan {
        clean: &builder.build()?,
        path,
        entries: Default::default(),
        policy: policy.as_ref().map(|it| (it, &*common.policy)),
        is_named: common.found == Found::Given,
        // Looking around in somebody's checkout must not run what its policy says.
        no_exec: common.found == Found::Here,
        gaps,
    };
    context.signals.listen();
    let spinner = console.counter("Scanning", scan.entries.clone());
    let page = view::scan(&scan, console.style)?;
    drop(spinner);
    Ok(console.conclude(&page))
}
