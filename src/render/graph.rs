//! The dependency graph as DOT or Mermaid. An arrow leads from a holder to what it holds.

use std::collections::BTreeMap;
use std::fmt::Write;

use crate::model::{HashMap, Link, Plan, printable};

/// Each action, and its colour.
const COLOURS: [(&str, &str); 4] = [
    ("delete", "#f8d7da"),
    ("keep", "#d1ecf1"),
    ("unknown", "#fff3cd"),
    ("outside", "#eeeeee"),
];

#[derive(Default)]
struct Graph {
    /// The two lines of each label, and the action.
    nodes: BTreeMap<usize, ([String; 2], &'static str)>,
    edges: Vec<(usize, usize, &'static str)>,
}

fn label(link: Link) -> Option<&'static str> {
    Some(match link {
        Link::Needs(need) => need.verb,
        Link::Inside => "inside",
        Link::Keeps => "keeps",
        Link::Owns => "owns",
        Link::Unit => "with",
        Link::PartOf | Link::Carries | Link::Precedes => return None,
    })
}

impl Graph {
    /// What the policy matches, and whatever holds that.
    fn of(plan: &Plan) -> Self {
        let mut graph = Self::default();
        let edges = plan
            .edges
            .iter()
            .filter(|edge| plan.resources[edge.to].is_listed());
        graph.edges = edges
            .filter_map(|edge| Some((edge.from, edge.to, label(edge.link)?)))
            .collect();
        for index in plan
            .listed()
            .map(|(index, _)| index)
            .chain(graph.edges.iter().map(|(from, ..)| *from))
        {
            let resource = &plan.resources[index];
            let (action, reason) = if resource.is_listed() {
                (resource.decision.action(), resource.decision.reason())
            } else {
                ("outside", "no rule")
            };
            let name = printable(format_args!(
                "{} {}",
                resource.kind().word(),
                resource.name()
            ));
            let decision = format!("{action}: {reason}");
            graph.nodes.insert(index, ([name, decision], action));
        }
        // A process is not a resource of the plan, so its node is numbered after the resources.
        let mut processes = HashMap::default();
        for (index, resource) in plan.listed() {
            let Some(evidence) = resource.decision.evidence() else {
                continue;
            };
            for name in evidence
                .held_by
                .iter()
                .filter(|name| name.starts_with(b"process "))
            {
                let next = plan.resources.len() + processes.len();
                let process = *processes.entry(name).or_insert(next);
                graph.nodes.insert(
                    process,
                    ([printable(name), "outside: running".into()], "outside"),
                );
                graph.edges.push((process, index, "uses"));
            }
        }
        graph
    }
}

pub fn dot(plan: &Plan) -> String {
    let graph = Graph::of(plan);
    let mut out =
        String::from("digraph lapse {\n  rankdir=LR;\n  node [shape=box, style=filled];\n");
    for (index, ([name, decision], action)) in &graph.nodes {
        let colour = COLOURS
            .iter()
            .find(|(word, _)| word == action)
            .map_or("white", |(_, colour)| colour);
        let name = name
            .replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('&', "&amp;");
        let _ = writeln!(
            out,
            "  n{index} [label=\"{name}\\n{decision}\", fillcolor=\"{colour}\"];"
        );
    }
    for (from, to, label) in &graph.edges {
        let _ = writeln!(out, "  n{from} -> n{to} [label=\"{label}\"];");
    }
    out + "}\n"
}

pub fn mermaid(plan: &Plan) -> String {
    let graph = Graph::of(plan);
    let mut out = String::from("flowchart LR\n");
    let escape = |c: char| {
        if c.is_alphanumeric() || " /._-:".contains(c) {
            c.to_string()
        } else {
            format!("#{};", u32::from(c))
        }
    };
    for (index, ([name, decision], action)) in &graph.nodes {
        let name: String = name.chars().map(escape).collect();
        let _ = writeln!(out, "  n{index}[\"{name}<br>{decision}\"]:::{action}");
    }
    for (from, to, label) in &graph.edges {
        let _ = writeln!(out, "  n{from} -->|{label}| n{to}");
    }
    for (action, colour) in COLOURS {
        let _ = writeln!(out, "  classDef {action} fill:{colour},color:#000");
    }
    out
}
