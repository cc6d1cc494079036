//! A *family* is what a plan deletes as one: a record with what it owns, a unit, or a single resource.

use std::sync::{Arc, Mutex};

use petgraph::unionfind::UnionFind;

use crate::leases::Mark;
use crate::model::{Edge, HashMap, HashSet, Link, Named, Need, Plan};

pub struct Families<'p> {
    plan: &'p Plan,
    /// For each member of a family of several, and all that goes with it, the first of them.
    first: HashMap<usize, usize>,
    /// By that first one, those that have a removal of their own, the earliest first.
    members: HashMap<usize, Vec<usize>>,
    /// The latest resource that was a family by itself, with what is around it. Its neighbours have the same, which may be much.
    latest: Mutex<Option<(usize, Arc<[Named]>)>>,
}

impl<'p> Families<'p> {
    pub fn of(plan: &'p Plan) -> Self {
        let mut families = Self {
            plan,
            first: HashMap::default(),
            members: HashMap::default(),
            latest: Mutex::default(),
        };
        let both_go =
            |edge: &&Edge| plan.resources[edge.from].goes() && plan.resources[edge.to].goes();
        let joining = plan
            .edges
            .iter()
            .filter(|edge| matches!(edge.link, Link::Owns | Link::Unit | Link::Carries))
            .filter(both_go);
        if joining.clone().next().is_none() {
            return families;
        }
        let mut joined = UnionFind::<usize>::new(plan.resources.len());
        joining
            .clone()
            .for_each(|edge| _ = joined.union(edge.from, edge.to));
        for resource in joining.flat_map(|edge| [edge.from, edge.to]) {
            let first = joined.find_mut(resource);
            if families.first.insert(resource, first).is_none()
                && !plan.resources[resource].is_deleted_with_parent()
            {
                families.members.entry(first).or_default().push(resource);
            }
        }
        for members in families.members.values_mut() {
            members.sort_by_key(|member| (plan.resources[*member].step(), *member));
        }
        families
    }

    /// The same for all its members.
    pub fn number(&self, resource: usize) -> usize {
        self.first.get(&resource).copied().unwrap_or(resource)
    }

    /// Of each family that has several.
    pub fn all_members(&self) -> impl Iterator<Item = &[usize]> {
        self.members
            .values()
            .map(Vec::as_slice)
            .filter(|members| members.len() > 1)
    }

    /// Those that have a removal of their own.
    pub fn members<'a>(&'a self, number: &'a usize) -> &'a [usize] {
        self.members
            .get(number)
            .map_or(std::slice::from_ref(number), Vec::as_slice)
    }

    pub fn size(&self, number: usize) -> usize {
        self.members.get(&number).map_or(1, Vec::len)
    }

    fn links_from(&self, resource: usize) -> impl Iterator<Item = &'p Edge> + use<'p> {
        let edges = &self.plan.edges;
        edges[edges.partition_point(|edge| edge.from < resource)..]
            .iter()
            .take_while(move |edge| edge.from == resource)
    }

    /// The records that own a resource, or something that goes with it. A record whose store goes with the family is left out, since
    /// that store is not there to the end.
    pub fn owners(&self, resource: usize) -> Vec<usize> {
        let is_its_store = |edge: &Edge| {
            matches!(edge.link, Link::Needs(Need { edits_it: true, .. }))
                && self.number(edge.to) == self.number(resource)
        };
        let own = self
            .links_from(resource)
            .filter(|edge| edge.link == Link::PartOf)
            .map(|edge| edge.to);
        let own = own.filter(|record| !self.links_from(*record).any(is_its_store));
        own.chain(
            self.plan
                .deleted_with(resource)
                .flat_map(|content| self.owners(content)),
        )
        .collect()
    }

    /// Every name that a lease could hold the family by.
    pub fn mark(&self, number: usize) -> Mark {
        let members = self.members(&number);
        let links = |resource| self.links_from(resource).map(|edge| (edge.to, &edge.link));
        let mut latest = self.latest.lock().expect("no holder panics");
        let around = match &*latest {
            _ if self.first.contains_key(&number) => self.around(number, members),
            Some((other, around)) if links(*other).eq(links(number)) => around.clone(),
            _ => latest
                .insert((number, self.around(number, members)))
                .1
                .clone(),
        };
        Mark {
            members: members
                .iter()
                .map(|it| Named::of(&self.plan.resources[*it]))
                .collect(),
            around,
        }
    }

    /// It follows the links of `plan::leases` backwards.
    fn around(&self, number: usize, members: &[usize]) -> Arc<[Named]> {
        let mut around = Vec::new();
        let mut seen: HashSet<usize> = members.iter().copied().collect();
        let mut to_visit = members.to_vec();
        while let Some(resource) = to_visit.pop() {
            let is_followed = |edge: &&Edge| match edge.link {
                Link::Owns | Link::PartOf | Link::Unit | Link::Inside => true,
                Link::Carries => self.number(edge.from) == number,
                Link::Needs(_) | Link::Keeps | Link::Precedes => false,
            };
            for edge in self
                .links_from(resource)
                .filter(is_followed)
                .filter(|edge| seen.insert(edge.to))
            {
                to_visit.push(edge.to);
                around.push(Named::of(&self.plan.resources[edge.to]));
            }
        }
        around.into()
    }
}
