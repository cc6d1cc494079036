//! A repository is in use while another one reads its objects.

use std::collections::BTreeSet;

use super::index::Nodes;
use crate::model::{
    Answered, Asked, Firmness, Keeping, Link, Need, NodeId, Text, all_answered, at_or_below,
    parent_of,
};
use crate::plan::{Findings, Hold};
use crate::providers::draft::View;
use crate::providers::files::readings::{Tree, ask};
use crate::providers::probes::readings::Work;

const BORROWS: Link = Link::Needs(&Need::new(
    "borrows git objects from",
    "its git objects are borrowed by",
    Firmness::Required,
));

impl<'a> Nodes<'a> {
    /// Links it to the borrowers that the plan may delete first. Any other gives a hold.
    pub(super) fn hold_borrowed(
        &self,
        view: View<'_, 'a>,
        node: NodeId,
        tree: &Tree,
        findings: &mut Findings,
    ) -> Asked<Option<Hold>> {
        let made = self.made_at(view, node);
        let work = made.and_then(|it| it.tool().unsaved.as_ref());
        let is_a_tools_own = work.is_some_and(|it| !it.contains(&Work::Commits));
        if tree.repositories.len() == tree.git_files.len() || is_a_tools_own {
            return Ok(None);
        }
        let path = &self.entry(node).path;
        let readings: Vec<_> = all_answered(
            self.around(view, node)
                .into_iter()
                .map(|folder| view.ask(ask::Borrowers { folder }).answered()),
        )?;
        let mut hold = None;
        for reading in readings {
            let needing = reading.need()?.iter();
            for borrower in
                needing.filter(|it| at_or_below(&it.objects, path) && !at_or_below(&it.path, path))
            {
                // One that goes to the trash may come back.
                let is_final = |other: &NodeId| {
                    let mut claims = view.graph.claims_on(*other);
                    claims.all(|(_, claim)| view.rule(claim).quarantine.is_none())
                };
                let is_around_it = |other: &NodeId| at_or_below(path, &self.entry(*other).path);
                match self
                    .enclosing(&borrower.path)
                    .filter(|it| is_final(it) && !is_around_it(it))
                {
                    Some(other) => findings.link(other, node, BORROWS),
                    None => {
                        let detail = format!("{} borrows its git objects", borrower.path);
                        hold.get_or_insert(
                            Hold::new(Keeping::InUse, detail).by(borrower.path.clone()),
                        );
                    }
                }
            }
        }
        Ok(hold)
    }

    /// Where a borrower may be: in any fixed folder, or beside the path's own.
    fn around(&self, view: View, node: NodeId) -> BTreeSet<Text> {
        let own = view.graph.claims_on(node).map(|(_, claim)| {
            let site = self.site(claim);
            let above =
                parent_of(&site.folder).filter(|it| *it != b"/" && site.recognised.is_none());
            above.map_or(site.folder.clone(), Text::from)
        });
        let searched = self.sites.iter().filter(|site| site.search.is_some());
        own.chain(searched.map(|site| site.folder.clone()))
            .collect()
    }
}
