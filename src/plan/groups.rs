//! Stage: the groups that floors and `max_count` work within, and what counts as one there.

use std::collections::BTreeMap;

use super::ages::Ages;
use super::findings::Findings;
use super::graph::Graph;
use super::input::Input;
use super::kinds::Likeness;
use super::units::Units;
use crate::model::{ClaimId, HashMap, HashSet, Reading, RuleId, Text, Time};
use crate::policy::Since;

#[derive(Default)]
pub struct Groups {
    by_rule: HashMap<RuleId, Vec<Group>>,
    /// The claims whose group or unit could not be told.
    pub ungrouped: Vec<ClaimId>,
}

pub struct Group {
    /// Empty if the rule has just one group.
    pub name: Text,
    /// Oldest first, with those of one set side by side.
    pub members: Vec<ClaimId>,
    /// For each set, the index just past its last member.
    ends: Vec<u32>,
}

/// What the members of a set have in common.
#[derive(PartialEq, Eq, Hash)]
enum SetKey {
    Unit(usize),
    Alike(Text),
}

impl Groups {
    pub fn of(&self, rule: RuleId) -> &[Group] {
        self.by_rule.get(&rule).map_or(&[], Vec::as_slice)
    }
}

impl Group {
    /// Oldest first. A *set* is what counts as one: a unit, a dump and its checksum, an image's tags.
    /// Most have one member.
    pub fn sets(&self) -> impl DoubleEndedIterator<Item = &[ClaimId]> + ExactSizeIterator + Clone {
        (0..self.ends.len()).map(|set| {
            let start = set.checked_sub(1).map_or(0, |previous| self.ends[previous]);
            &self.members[start as usize..self.ends[set] as usize]
        })
    }

    /// A set takes the place of its youngest member.
    fn new(
        graph: &Graph,
        ages: &Ages,
        name: Text,
        members: Vec<(ClaimId, Option<SetKey>)>,
    ) -> Self {
        let mut sets: HashMap<&SetKey, Vec<ClaimId>> = HashMap::default();
        let mut heads = Vec::new();
        for (member, key) in &members {
            match key {
                Some(key) => sets.entry(key).or_default().push(*member),
                None => heads.push(*member),
            }
        }
        let mut older: HashMap<ClaimId, Vec<ClaimId>> = HashMap::default();
        for set in sets.into_values() {
            let mut set = oldest_first(graph, ages, set);
            let youngest = set.pop().expect("a set has a member");
            heads.push(youngest);
            if !set.is_empty() {
                older.insert(youngest, set);
            }
        }
        heads.sort_unstable();
        let mut group = Self {
            name,
            members: Vec::with_capacity(members.len()),
            ends: Vec::new(),
        };
        for youngest in oldest_first(graph, ages, heads) {
            group
                .members
                .extend(older.remove(&youngest).unwrap_or_default());
            group.members.push(youngest);
            group.ends.push(group.members.len() as u32);
        }
        group
    }
}

/// When a set's age counts from.
pub fn since(ages: &Ages, set: &[ClaimId]) -> Option<Time> {
    ages.of(*set.last()?).since()
}

/// Also marks as unknown what fits no group.
pub fn sort(input: Input, units: &Units, ages: &Ages) -> (Groups, Findings) {
    let mut groups = Groups::default();
    let mut findings = Findings::default();
    let without_unit: HashSet<ClaimId> = units.unplaced.iter().copied().collect();
    for (id, _) in input
        .weighed_rules()
        .filter(|(_, rule)| !rule.floors.is_empty() || rule.max_count.is_some())
    {
        let mut by_name: BTreeMap<Text, Vec<_>> = BTreeMap::new();
        for member in input.graph.members(id) {
            match place(input, units, member) {
                _ if without_unit.contains(&member) => groups.ungrouped.push(member),
                Ok((name, key)) => by_name.entry(name).or_default().push((member, key)),
                Err(cause) => {
                    findings.mark_unknown(input.graph[member].node, cause);
                    groups.ungrouped.push(member);
                }
            }
        }
        let group = |(name, members)| Group::new(input.graph, ages, name, members);
        groups
            .by_rule
            .insert(id, by_name.into_iter().map(group).collect());
    }
    (groups, findings)
}

/// The name of a member's group, and its set there.
fn place(input: Input, units: &Units, member: ClaimId) -> Reading<(Text, Option<SetKey>)> {
    let claim = &input.graph[member];
    let rule = input.rule(claim);
    let values = || input.kinds.placeholders(claim);
    let name = match &rule.group_by {
        Some(group_by) => group_by.render(&*values())?,
        None => Text::default(),
    };
    if let Some(unit) = units.number_of(claim.node) {
        return Ok((name, Some(SetKey::Unit(unit))));
    }
    let stated = match &rule.since {
        Since::Template(template) => template.read(&*values(), input.zone, input.now).ok(),
        Since::Own | Since::Never => None,
    };
    Ok(match input.kinds.likeness(claim.node, stated) {
        Likeness::Single => (name, None),
        Likeness::Alike(key) => (name, Some(SetKey::Alike(key))),
        Likeness::Apart(how) => (format!("{name} {how}").trim_start().into(), None),
    })
}

/// What has no age comes first, since it may be the oldest. Of two with one age, the higher
/// generation is older, and then the earlier name: `a.log` is older than `b.log`, but `app.log-1`
/// is older than `app.log`.
pub fn oldest_first(graph: &Graph, ages: &Ages, mut claims: Vec<ClaimId>) -> Vec<ClaimId> {
    let by_name = |a: &Text, b: &Text| {
        let shared = a.len().min(b.len());
        a[..shared].cmp(&b[..shared]).then(b.len().cmp(&a.len()))
    };
    claims.sort_by(|a, b| {
        let by_age = ages.of(*a).since().cmp(&ages.of(*b).since());
        let [a, b] = [&graph[*a], &graph[*b]];
        by_age
            .then(b.generation.cmp(&a.generation))
            .then_with(|| by_name(&graph[a.node].name, &graph[b.node].name))
    });
    claims
}
