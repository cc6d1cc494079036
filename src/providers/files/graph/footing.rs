//! A path is missing only if its filesystem is still there.
//!
//! While a share is not mounted, all that was on it looks deleted. So applies note the mounts that
//! they have looked at, and a look at a place where one of those has gone is unknown.

use crate::model::{Asked, Doubt, Place, Text, parent_of};
use crate::policy::{PlaceTemplate, Values};
use crate::providers::draft::Context;
use crate::providers::files::readings::ask;

pub fn check_mounted(context: Context, folder: &Text) -> Asked<()> {
    match &context.asker.ask(ask::Footing { folder: folder.clone() })?.unmounted {
        Some(point) if !context.selection.ignore_limits => Err(Doubt::Unreadable
            .because(format_args!(
                "{point} is not mounted any more; mount it, or if it is gone for good, apply once with --ignore-limits"
            ))
            .into()),
        Some(_) | None => Ok(()),
    }
}

/// Where a condition, a list or `age_of` has to look for one resource.
pub fn locate(context: Context, template: &PlaceTemplate, values: &dyn Values) -> Asked<Place> {
    let place = template.render(values)?;
    // A path may itself be a mount point that comes and goes, as a network namespace's is.
    let folder = match parent_of(&place.glob.folder) {
        Some(folder) if place.glob.rest.is_empty() => folder.into(),
        Some(_) | None => place.glob.folder.clone(),
    };
    check_mounted(context, &folder)?;
    Ok(place)
}
