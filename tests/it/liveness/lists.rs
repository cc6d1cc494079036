//! `listed_in`, and the lists that it reads.

use super::{FAILED, GOES, LIVE, expect, keep_if};
use crate::harness::World;
use crate::paths::old_jobs;

fn listed(world: &World, options: &str, list: &str) {
    keep_if(
        world,
        &format!("{{ listed_in = 'l', key = '{{job}}'{options} }}"),
        &format!("[lists.l]\n{list}"),
    );
}

#[test]
fn a_list_has_three_sources_and_trims_its_lines() {
    let world = old_jobs(&["a", "b", "C"], "");
    world.write("open.txt", "\u{feff} a \r\n\r\nc\r\n");
    world.sh("mkdir open; touch open/a open/c");
    for source in [
        "files = '*.txt'",
        "command = ['cat', 'open.txt']",
        "paths = 'open/*'",
    ] {
        listed(&world, "", source);
        expect(
            &world,
            &[("a", LIVE), ("b", GOES), ("C", "unknown invalid")],
        );
        listed(
            &world,
            ", not = true",
            &format!("{source}\nignore_case = true"),
        );
        expect(&world, &[("a", GOES), ("b", LIVE), ("C", GOES)]);
    }
}

#[test]
fn an_empty_or_failed_list_is_unknown() {
    let world = old_jobs(&["a"], "");
    for (list, decision) in [
        ("command = ['echo', ' ']", "unknown empty-reading"),
        ("paths = '*.none'", "unknown empty-reading"),
        (
            "command = ['sh', '-c', 'echo b; exit 1']\nallow_empty = true",
            FAILED,
        ),
        (
            "command = ['sh', '-c', 'echo b; sleep 600']\ntimeout = '100ms'",
            FAILED,
        ),
        (
            "files = 'missing.txt'\nallow_empty = true",
            "unknown unreadable",
        ),
        (
            "paths = 'share/*'\nallow_empty = true",
            "unknown unreadable",
        ),
    ] {
        for options in ["", ", not = true"] {
            listed(&world, options, list);
            expect(&world, &[("a", decision)]);
        }
    }
    listed(&world, "", "command = ['true']\nallow_empty = true");
    expect(&world, &[("a", GOES)]);
}

#[test]
fn a_list_that_never_ends_is_refused_at_the_limit() {
    let world = old_jobs(&["a"], "");
    listed(&world, "", "command = ['yes']\ntimeout = '5min'");
    world.apply(3).says("256 MiB");
}

#[test]
fn a_list_is_read_once_for_each_distinct_value() {
    let world = old_jobs(&["x-1", "x-2", "y-1", "y-2"], "");
    world.policy(
        "[folders.r]\npaths = 'jobs/{team}-{n}'\nretention = '7d'\nkeep_if = [{ listed_in = 'l', key = '{n}' }]
         [lists.l]\ncommand = ['sh', '-c', 'echo $1 >> asked; [ $1 = y ] || echo 1', '', '{team}']",
    );
    let frozen = "unknown empty-reading";
    expect(
        &world,
        &[
            ("x-1", LIVE),
            ("x-2", GOES),
            ("y-1", frozen),
            ("y-2", frozen),
        ],
    );
    assert_eq!(world.sh("sort asked"), "x\ny");
}

#[test]
fn each_line_has_to_fit_and_a_capture_is_the_item() {
    let world = old_jobs(&["a", "b"], "");
    listed(&world, "", "files = 'pods'\neach = 'pod/{name}'");
    world.write("pods", "\u{feff}pod/a\r\n\n");
    expect(&world, &[("a", LIVE), ("b", GOES)]);
    world.write("pods", "pod/a\nWarning: the server is slow\n");
    expect(
        &world,
        &[("a", "unknown invalid"), ("b", "unknown invalid")],
    );
}

#[test]
fn items_can_be_selected_from_a_document_and_no_other_is_believed() {
    let world = old_jobs(&["a", "7", "b"], "");
    listed(
        &world,
        "",
        "command = ['cat', 'reply']\nselect = 'items.*.name'\nallow_empty = true",
    );
    world.write(
        "reply",
        "\u{feff}{\"items\": [{\"name\": \"a\"}, {\"name\": 7}]}",
    );
    expect(&world, &[("a", LIVE), ("7", LIVE), ("b", GOES)]);
    for reply in [
        r#"{"code": 403}"#,
        r#"{"items": [{"name": {}}]}"#,
        r#"{"items": [{"title": "a"}]}"#,
        "",
        "{",
    ] {
        world.write("reply", reply);
        expect(&world, &[("a", "unknown invalid")]);
    }
}

#[test]
fn an_error_in_place_of_the_items_is_no_empty_list() {
    let list = "keep_if = [{ listed_in = 'l', key = '{job}' }]\n\
                [lists.l]\ncommand = ['cat', 'reply']\nselect = 'data.items.*.name'\nallow_empty = true";
    let world = old_jobs(&["a"], list);
    for reply in [
        r#"{"data": null, "errors": ["busy"]}"#,
        r#"[{"error": "busy"}]"#,
    ] {
        world.write("reply", reply);
        world.lapse("plan").exits(3).says("has no `data");
    }
    world.write("reply", r#"{"data": {"items": []}}"#);
    expect(&world, &[("a", GOES)]);
}
