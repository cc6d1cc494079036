//! What the planner can ask about a path.

use super::index::{Nodes, kind_of};
use super::worktrees::GitEntry;
use super::{checksums, rotation, surplus};
use crate::model::{
    Answered, Asked, Doubt, FileId, FileKind, Identity, NodeId, Notes, Pending, Plan, Pool,
    Reading, RuleId, Serial, Text, Time, Version, all_answered, at_or_below, below, last_part,
    parent_of,
};
use crate::plan;
use crate::plan::{Claim, Counted, Effort, Extent, Fit, Measure, Name, Role, Share, Size};
use crate::policy::Values;
use crate::providers::draft::View;
use crate::providers::files::readings::{Entry, HardLink, Tree, ask};
use crate::providers::inventory::Asker;
use crate::providers::placeholders::Placeholders;

pub struct Ticket {
    /// How many files a second look has to read.
    pub entries: u64,
    /// Files whose other names get a new ctime from this deletion.
    pub links: Vec<FileId>,
    /// The newest ctime that the walk of a folder found.
    pub changed: Option<Time>,
    /// How many of the folders above it can keep it by being used.
    pub holding_folders: usize,
    /// For the start of a log, how much of that log has to stay.
    pub keep: Option<u64>,
    pub git_entries: Vec<GitEntry>,
}

/// The filesystem that a folder is on, or would be on.
pub fn pool_at(view: View, folder: &Text) -> Asked<Pool> {
    let space = view.ask(ask::Space {
        path: folder.clone(),
    })?;
    Ok(space.pool(folder.clone(), folder.clone()))
}

/// Whether a name from the command line is an absolute path that exists.
pub fn is_there(asker: &Asker, name: &Name) -> Asked<bool> {
    if !name.text.starts_with(b"/") {
        return Ok(false);
    }
    let readings = asker.ask(ask::Stat {
        paths: [name.text.clone()].into(),
    })?;
    Ok(readings[0].clone().need()?.is_some())
}

fn identity(entry: &Entry) -> Identity {
    let Entry { path, stat } = entry;
    let serial = Serial::Numbers(stat.id.device, stat.id.inode, stat.born);
    Identity {
        kind: kind_of(entry),
        endpoint: None,
        alias: path.clone(),
        serial,
    }
}

fn version(entry: &Entry) -> Version {
    if entry.is_folder() {
        Version::None
    } else {
        Version::Time(entry.stat.times.modified)
    }
}

impl crate::model::Rows for std::sync::Arc<Vec<Entry>> {
    fn name(&self, row: usize) -> &Text {
        &self[row].path
    }

    fn identity(&self, row: usize) -> Identity {
        identity(&self[row])
    }

    fn version(&self, row: usize) -> Version {
        version(&self[row])
    }
}

impl<'a> Nodes<'a> {
    pub fn subject(&self, view: View, node: NodeId) -> crate::model::Subject {
        use crate::model::Subject;

        let entry = self.entry(node);
        if let Some(start) = self.log_starts.get(&node) {
            let version = Version::Digest(Box::new(start.digest.clone()));
            return Subject::new(entry.path.clone(), surplus::identity(entry), version);
        }
        let row = view.graph.claims_on(node).next().and_then(|(_, claim)| {
            let (entries, listed) = self.site(claim).found.as_ref()?;
            Some(Subject::row(listed, entries.element_offset(entry)?))
        });
        row.unwrap_or_else(|| Subject::new(entry.path.clone(), identity(entry), version(entry)))
    }

    pub fn fit(&self, node: NodeId, name: &Name) -> Option<Fit> {
        let entry = self.entry(node);
        let own = &entry.path;
        let was_there = |origin: Text| {
            name.path.as_ref() == Some(&origin) || last_part(&origin) == &name.text[..]
        };
        if name.path.as_ref() == Some(own) {
            Some(Fit::Path)
        } else if name.text == *own {
            Some(Fit::Name)
        } else if self.origin(node).is_some_and(was_there) {
            Some(Fit::Trashed)
        } else if last_part(own) == &name.text[..] {
            Some(Fit::LastPart)
        } else {
            let is_inside = name
                .path
                .as_ref()
                .is_some_and(|path| entry.is_folder() && below(path, own).is_some());
            is_inside.then_some(Fit::Inside)
        }
    }

    pub fn placeholders<'v>(&'v self, view: View<'v, 'a>, claim: &Claim) -> Box<dyn Values + 'v> {
        let node = claim.node;
        let path = &self.entry(node).path;
        let site = self.site(claim);
        let capture = move || {
            site.matcher.zip(below(path, &site.folder)).map_or_else(
                || site.values.clone(),
                |(matcher, rest)| matcher.captures(rest),
            )
        };
        let built_in = move |placeholder: &str| match placeholder {
            "id" => Some(
                view.kinds
                    .subject(node)
                    .identity()
                    .serial
                    .to_string()
                    .into(),
            ),
            "name" => Some(last_part(path).into()),
            "path" => Some(path.clone()),
            "parent" => parent_of(path).map(Text::from),
            "family" => Some(rotation::family(last_part(path))),
            // Outside a repository, a project is the folder around the match.
            "git_root" => match self.clone_around(view, path) {
                Ok(Some(root)) => Some(root.clone()),
                Ok(None) => parent_of(path).map(Text::from),
                // Whatever needs a placeholder that has no value is unknown.
                Err(_) => None,
            },
            _ => site.values.value(placeholder),
        };
        Placeholders::boxed(view.rule(claim), capture, built_in, Vec::new())
    }

    /// A repository of dotfiles does not make one project of all that is in the home folder.
    fn clone_around(&self, view: View<'_, 'a>, path: &Text) -> Asked<Option<&'a Text>> {
        let root = view.ask(ask::GitRoot { path: path.clone() })?;
        let host = view.ask(ask::Host {})?;
        Ok(root
            .as_ref()
            .filter(|root| !host.homes().any(|home| at_or_below(home, root))))
    }

    /// Files with one date are one backup, and a checksum belongs to its file. A link is no backup.
    pub fn counted(&self, node: NodeId, stated: Option<Time>) -> Counted {
        let entry = self.entry(node);
        if entry.is_folder() {
            return Counted::Single;
        }
        let subject = checksums::subject(&entry.path);
        let is_companion = subject != entry.path || entry.stat.kind == FileKind::Link;
        let key = stated.map_or(subject, |time| time.nanos().to_string().into());
        if is_companion {
            Counted::Companion(key)
        } else {
            Counted::Alike(key)
        }
    }

    pub fn size(
        &self,
        view: View<'_, 'a>,
        node: NodeId,
        measure: Measure,
        effort: Effort,
    ) -> Result<Size, Pending> {
        let amount = |bytes: u64, inodes: u64| match measure {
            Measure::Freed | Measure::Taken => bytes,
            Measure::Inodes => inodes,
        };
        if let Some(start) = self.log_starts.get(&node) {
            return Ok(Size::Exclusive(amount(start.bytes.unwrap_or(0), 0)));
        }
        let share = |link: &HardLink| Share {
            extent: Extent::Inode(link.id),
            amount: amount(link.bytes, 1),
            users_here: link.names_here,
            users: link.names,
        };
        let entry @ Entry { stat, .. } = self.entry(node);
        if !entry.is_folder() && stat.links > 1 {
            return Ok(Size::new(
                0,
                vec![share(&HardLink {
                    id: stat.id,
                    bytes: stat.bytes,
                    names_here: 1,
                    names: stat.links,
                })],
            ));
        }
        if !entry.is_folder() || view.graph.has_role(node, Role::Emptied) {
            return Ok(Size::Exclusive(amount(stat.bytes, 1)));
        }
        if effort < Effort::Full && self.walked(node).is_none_or(|tree| tree.cut_short) {
            return Ok(Size::NotMeasured);
        }
        let of_tree = |tree: &Tree| match &tree.unreadable {
            Some(cause) => Err(cause.clone()),
            None => Ok(Size::new(
                amount(tree.bytes, tree.inodes),
                tree.links.iter().map(share).collect(),
            )),
        };
        Ok(self
            .walk(view, node, None)
            .and_then(|tree| Ok(of_tree(tree)?))
            .answered()?
            .into())
    }

    pub fn pool(&self, view: View<'_, 'a>, node: NodeId) -> Asked<Option<Pool>> {
        let site = if view.graph.is_source(node) {
            let around = self
                .sites
                .iter()
                .find(|site| below(&view.graph[node].name, &site.folder).is_some());
            around.ok_or_else(|| Doubt::Unreadable.because("it may be on any filesystem"))?
        } else {
            // An emptied folder has no pool. Otherwise it would count towards the ceiling that
            // decides whether it is emptied.
            let Some((_, claim)) = view
                .graph
                .claims_on(node)
                .find(|(_, claim)| claim.role != Role::Emptied)
            else {
                return Ok(None);
            };
            self.site(claim)
        };
        site.pool(view).map(Some)
    }

    pub fn pools(&self, view: View<'_, 'a>, rule: RuleId) -> Result<Vec<Reading<Pool>>, Pending> {
        let sites = self.sites.iter().filter(|site| site.rule == rule);
        all_answered(sites.map(|site| site.pool(view).answered()))
    }

    pub fn notes(&self, view: View<'_, 'a>, node: NodeId, plan: &Plan) -> Notes {
        let mut notes = Notes {
            origin: self.origin(node),
            made: self.made_at(view, node).map(|made| crate::model::MadeBy {
                entry: made.kind.clone(),
                what: &made.tool().what,
                project: made.project.clone(),
            }),
            ..Notes::default()
        };
        self.note_git_entries(view, node, plan, &mut notes);
        if let plan::Purpose::Explain(name) = &view.context.selection.purpose
            && self.fit(node, name).is_some()
            && let Some(since) = plan.resources[node.index()].since
        {
            notes.dated_by = self.dated_by(view, node, since);
        }
        notes
    }

    pub fn near_misses(&self, view: View<'_, 'a>, name: &Name) -> Vec<(RuleId, String)> {
        name.path
            .as_ref()
            .map_or(Vec::new(), |path| self.misses_of(view, path))
    }

    pub fn ticket(&self, view: View<'_, 'a>, node: NodeId, plan: &Plan) -> Option<Ticket> {
        let entry = self.entry(node);
        if !entry.is_folder() {
            let keep = self.log_starts.get(&node).map(|start| start.keep);
            return (entry.stat.links > 1 || keep.is_some()).then(|| Ticket {
                keep,
                entries: 1,
                links: vec![entry.stat.id],
                changed: None,
                holding_folders: 0,
                git_entries: Vec::new(),
            });
        }
        let tree = self.walked(node);
        Some(Ticket {
            entries: tree.map_or(1, |tree| tree.entries),
            links: tree
                .iter()
                .flat_map(|tree| &tree.links)
                .map(|link| link.id)
                .collect(),
            changed: tree.map(|tree| tree.times.changed),
            holding_folders: self.holding_folders(view.graph, node).count(),
            keep: None,
            git_entries: self.git_entries(view, node, plan, &mut Vec::new()),
        })
    }
}

impl Nodes<'_> {
    /// Where it was, if it is in the trash.
    fn origin(&self, node: NodeId) -> Option<Text> {
        let slot = &self.entry(node).path;
        let label = self.labels.get(slot)?;
        Some(Text::from(parent_of(parent_of(slot)?)?).join(&label.path))
    }

    /// The trash in the claim's fixed folder; `None` for what is no path.
    pub fn trash(&self, claim: &Claim) -> Option<plan::Trash> {
        self.index.get(claim.node)?;
        let folder = self.site(claim).folder.clone();
        Some(plan::Trash {
            inside: self.enclosing(&folder),
            folder,
        })
    }
}
