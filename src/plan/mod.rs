//! The planner: a pure function from a policy and a graph of resources to a [`Plan`].
//!
//! It is a tracing collector. The rules say what they want gone; whatever stays holds what it
//! needs; the rest goes, users first. It knows no kind. All that it learns of a resource comes from
//! the [`Graph`], or from asking [`Kinds`].
//!
//! Each stage below takes the tables of earlier stages and returns its own, so it can be read, and
//! run, alone. The contributor's page follows one example through them.
//!
//! A stage that needs a reading which nobody has taken returns [`Pending`], after asking for all
//! that it can see it will need. The caller takes those readings and plans again from the start.
//! That is how a walk or a probe is spent only on what earlier stages left open, without any I/O
//! here.
//!
//! The graph's *nodes* are resources, a *claim* is one rule's interest in one node, and a *link* says that one node
//! holds another, or goes before it.
#![deny(clippy::wildcard_enum_match_arm, clippy::disallowed_methods)]

mod ages;
mod candidates;
mod ceilings;
mod combined;
mod conclude;
mod conditions;
mod contents;
mod due;
mod exposures;
mod final_verdicts;
mod findings;
mod floors;
mod graph;
mod groups;
mod holds;
mod input;
mod judgement;
mod kinds;
mod leases;
mod limits;
mod obstacles;
mod order;
mod probes;
mod removal;
mod select;
mod selection;
mod sets;
mod sizes;
mod sudden_drops;
mod trace;
mod traced;
mod units;
mod waiting;

pub use exposures::exposures;
pub use findings::{Findings, Hold};
pub use graph::{Claim, Graph, Item, Life, Role};
pub use input::Input;
pub use kinds::{
    AgeRequest, Asking, Counted, Effort, Extent, Fit, HasTo, Kinds, Measure, Proviso, Said, Share,
    Size, Trash,
};
pub use selection::{Bound, Focus, Name, Purpose, Selection, Shown, ShownSizes};

use self::judgement::Judgement;
use self::obstacles::Obstacles;
use crate::model::{Pending, Plan};

pub fn plan(input: Input) -> Result<Plan, Pending> {
    // What do the rules want?
    let selected = select::select(input)?;
    let (units, joined) = units::join(input);
    let (ages, undated) = ages::read(input, &selected, &units)?;
    let (groups, ungrouped) = groups::sort(input, &units, &ages);
    let verdicts = due::judge(input, &selected, &ages);
    let (verdicts, picked, unpicked) = floors::apply(input, &groups, &ages, verdicts)?;
    let combined = combined::combine(input, &selected, &ages, &verdicts);
    let judgement = Judgement {
        selected,
        units,
        ages,
        groups,
        verdicts,
        picked,
        combined,
    };

    // What stands in the way?
    let (leased, of_leases) = leases::hold(input, &joined)?;
    let obstacles = Obstacles::new([
        of_leases,
        input.graph.findings.clone(),
        joined,
        undated,
        ungrouped,
        unpicked,
    ]);
    let (contents, carried) = contents::mark(input, &judgement, &obstacles);
    let obstacles = obstacles
        .with(carried)
        .with(sets::tie(input, &judgement, &contents))
        .with(holds::choose_alternatives(input, &judgement));
    let holds = holds::find(input, &judgement, &contents, &obstacles)?;
    let obstacles = obstacles.with(holds);
    let (sizes, unmeasured) = sizes::read(input, &judgement, &contents, &obstacles)?;
    let (conditions, kept) = conditions::weigh(input, &judgement, &contents, &obstacles);
    let oversized = limits::hold_oversized(input, &sizes);
    let (tallies, doubted) = sudden_drops::doubt(input, &conditions)?;
    let obstacles = obstacles
        .with(unmeasured)
        .with(kept)
        .with(doubted)
        .with(oversized);
    let contents = contents.without_held(&obstacles);

    // What more do the ceilings take?
    let (queues, unplaced) = ceilings::line_up(input, &judgement, &sizes, &obstacles)?;
    let obstacles = obstacles.with(unplaced);
    let facts = ceilings::Facts {
        input,
        judgement: &judgement,
        contents: &contents,
        obstacles: &obstacles,
        sizes: &sizes,
    };
    let evictions = ceilings::meet(facts, &queues, &conditions);

    // What goes, and in which order?
    let (mut final_verdicts, carried) =
        final_verdicts::settle(input, &judgement, contents, &evictions, &obstacles);
    let obstacles = obstacles.with(carried);
    let facts = ceilings::Facts {
        input,
        judgement: &judgement,
        contents: &final_verdicts.contents,
        obstacles: &obstacles,
        sizes: &sizes,
    };
    probes::ask(facts, &final_verdicts, &conditions, &queues, &evictions)?;
    let facts = limits::Facts {
        input,
        judgement: &judgement,
        conditions: &conditions,
        obstacles: &obstacles,
        sizes: &sizes,
        evictions: &evictions,
    };
    let (traced, limits) = limits::apply(facts, &mut final_verdicts);
    let contents = final_verdicts.into_contents();
    let order = order::order(input, &traced, &contents, &obstacles);

    let tables = conclude::Tables {
        input,
        judgement: &judgement,
        conditions: &conditions,
        leased: &leased,
        obstacles: &obstacles,
        sizes: &sizes,
        evictions: &evictions,
        contents: &contents,
        traced: &traced,
    };
    let plan = conclude::plan(tables, &queues, limits, order);
    let shows_leases =
        input.selection.ignores_leases || matches!(input.selection.purpose, Purpose::Explain(_));
    let leases = leased
        .into_iter()
        .filter(|_| shows_leases)
        .map(|(node, leases)| (node.index(), leases));
    Ok(Plan {
        tallies,
        leases: leases.collect(),
        ..plan
    })
}
