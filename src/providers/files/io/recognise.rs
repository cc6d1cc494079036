//! The catalogue's search, on this host.

use rayon::Scope;

use super::look;
use crate::model::{Text, Unknown};
use crate::providers::Local;
use crate::providers::files::catalogue::{Folder, Places, Real, Search};
use crate::providers::files::readings::Recognised;

/// `root` has no link in it.
pub fn recognise(root: &Text, local: &Local) -> Result<Recognised, Unknown> {
    fn visit<'s>(search: &'s Search<Real>, local: &'s Local, scope: &Scope<'s>, folder: Folder) {
        for inner in search.visit(folder) {
            if !local.is_cancelled() {
                scope.spawn(move |scope| visit(search, local, scope, inner));
            }
        }
    }

    let disk = Real::around(local, root)?;
    let places = Places::new(&disk, &local.env, local.env.home().map(Text::of_path))?;
    let search = Search::new(&disk, places, root);
    local.parallel(|| rayon::scope(|scope| visit(&search, local, scope, Folder::top())));
    Ok(search.finish(|paths| look::stat_all(paths, local)))
}
