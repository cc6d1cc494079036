//! Stage: the groups that floors, `max_count` and `max_share` work within, and what counts as one there.

use std::collections::BTreeMap;

use super::ages::Ages;
use super::findings::Findings;
use super::graph::Graph;
use super::input::Input;
use super::kinds::Counted;
use super::units::Units;
use crate::model::{ClaimId, HashMap, HashSet, RuleId, Text, Time, Unknown};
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
#[derive(Clone, PartialEq, Eq, Hash)]
enum SetKey {
    Unit(usize),
    Alike(Text),
}

/// A member of a group, before it has its place there.
struct Member {
    claim: ClaimId,
    set: Option<SetKey>,
    is_companion: bool,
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

    /// A set takes the place of its youngest member that is no companion.
    fn new(graph: &Graph, ages: &Ages, name: Text, members: Vec<Member>) -> Self {
        let mut sets: HashMap<&SetKey, Vec<ClaimId>> = HashMap::default();
        let mut heads = Vec::new();
        for Member { claim, set, .. } in &members {
            match set {
                Some(key) => sets.entry(key).or_default().push(*claim),
                None => heads.push(*claim),
            }
        }
        let companions: HashSet<ClaimId> = members
            .iter()
            .filter(|it| it.is_companion)
            .map(|it| it.claim)
            .collect();
        let mut older: HashMap<ClaimId, Vec<ClaimId>> = HashMap::default();
        for set in sets.into_values() {
            let mut set = oldest_first(graph, ages, set);
            set.sort_by_key(|claim| !companions.contains(claim));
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

/// Also marks as unknown what fits no group.
pub fn sort(input: Input, units: &Units, ages: &Ages) -> (Groups, Findings) {
    let mut groups = Groups::default();
    let mut findings = Findings::default();
    let without_unit: HashSet<ClaimId> = units.unplaced.iter().copied().collect();
    for (id, _) in input.weighed_rules().filter(|(_, rule)| {
        !rule.floors.is_empty() || rule.max_count.is_some() || rule.max_share.is_some()
    }) {
        let mut by_name: BTreeMap<Text, Vec<_>> = BTreeMap::new();
        for member in input.graph.members(id) {
            match place(input, units, member) {
                _ if without_unit.contains(&member) => groups.ungrouped.push(member),
                Ok((name, member)) => by_name.entry(name).or_default().push(member),
                Err(cause) => {
                    findings.mark_unknown(input.graph[member].node, cause);
                    groups.ungrouped.push(member);
                }
            }
        }
        set_lone_companions_apart(&mut by_name);
        let group = |(name, members)| Group::new(input.graph, ages, name, members);
        groups
            .by_rule
            .insert(id, by_name.into_iter().map(group).collect());
    }
    (groups, findings)
}

/// Two checksums whose dumps were never written must not fill `keep_last = 2`. Where a group has
/// nothing but companions, they are what its rule is about.
fn set_lone_companions_apart(by_name: &mut BTreeMap<Text, Vec<Member>>) {
    let mut apart = Vec::new();
    for (name, members) in by_name
        .iter_mut()
        .filter(|(_, members)| members.iter().any(|it| it.is_companion))
    {
        let principals = members.iter().filter(|it| !it.is_companion);
        let accompanied: HashSet<Option<SetKey>> = principals.map(|it| it.set.clone()).collect();
        if !accompanied.is_empty() {
            let lone: Vec<Member> = members
                .extract_if(.., |it| !accompanied.contains(&it.set))
                .collect();
            apart.push((apart_from(name, "links and lone checksums"), lone));
        }
    }
    for (name, lone) in apart.into_iter().filter(|(_, lone)| !lone.is_empty()) {
        by_name.entry(name).or_default().extend(lone);
    }
}

fn apart_from(group: &Text, how: &str) -> Text {
    format!("{group} {how}").trim_start().into()
}

/// The name of a member's group, and its set there.
fn place(input: Input, units: &Units, member: ClaimId) -> Result<(Text, Member), Unknown> {
    let in_set = |set: Option<SetKey>| Member {
        claim: member,
        set,
        is_companion: false,
    };
    let claim = &input.graph[member];
    let rule = input.rule(claim);
    let values = || input.kinds.placeholders(claim);
    let name = match &rule.group_by {
        Some(group_by) => group_by.render(&*values())?,
        None => Text::default(),
    };
    if let Some(unit) = units.number_of(claim.node) {
        return Ok((name, in_set(Some(SetKey::Unit(unit)))));
    }
    let stated = match &rule.since {
        Since::Template(template) =>
        {
            #[expect(
                clippy::disallowed_methods,
                reason = "its age is unknown then, which says why"
            )]
            template.read(&*values(), input.zone, input.now).ok()
        }
        Since::Own | Since::Never => None,
    };
    Ok(match input.kinds.counted(claim.node, stated) {
        Counted::Single => (name, in_set(None)),
        Counted::Alike(key) => (name, in_set(Some(SetKey::Alike(key)))),
        Counted::Companion(key) => (
            name,
            Member {
                is_companion: true,
                ..in_set(Some(SetKey::Alike(key)))
            },
        ),
        Counted::Apart(how) => (apart_from(&name, how), in_set(None)),
    })
}

/// What has no age comes first, since it may be the oldest. Of two with one age, the higher
/// generation is older, and then the earlier name: `a.log` is older than `b.log`, but `app.log-1`
/// is older than `app.log`.
pub fn oldest_first(graph: &Graph, ages: &Ages, claims: Vec<ClaimId>) -> Vec<ClaimId> {
    in_order_of(graph, claims, |claim| ages.rank(claim))
}

/// As [`oldest_first`], by other times.
pub fn in_order_of(
    graph: &Graph,
    mut claims: Vec<ClaimId>,
    since: impl Fn(ClaimId) -> Option<Time>,
) -> Vec<ClaimId> {
    let by_name = |a: &Text, b: &Text| {
        let shared = a.len().min(b.len());
        a[..shared].cmp(&b[..shared]).then(b.len().cmp(&a.len()))
    };
    claims.sort_by(|a, b| {
        let by_age = since(*a).cmp(&since(*b));
        let [a, b] = [&graph[*a], &graph[*b]];
        by_age
            .then(b.generation.cmp(&a.generation))
            .then_with(|| by_name(&graph[a.node].name, &graph[b.node].name))
    });
    claims
}
