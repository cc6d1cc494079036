//! What `plan` and `graph` print.

use crate::harness::World;
use crate::paths::old_jobs;

/// One of each decision. Sizes depend on the filesystem, so every file that goes is empty.
fn mixed() -> World {
    let world = World::new();
    for (name, days) in [
        ("old", 40),
        ("older", 50),
        ("held", 35),
        ("odd", 33),
        ("floor", 1),
        ("young", 2),
    ] {
        world.age(world.write(format!("d/{name}.log"), ""), days);
    }
    world.write("pids/odd", "garbage");
    world.write("pins/held", "");
    world.policy(
        "[files.logs]\npaths = 'd/{app}.log'\nretention = '14d'\nkeep_last = 1
         keep_if = [{ path = 'pins/{app}' }, { pid_file = 'pids/{app}' }]",
    );
    world
}

#[test]
fn a_text_plan_reads_as_a_diff() {
    let world = mixed();
    let plan = world.lapse("plan").exits(3).stdout;
    insta::assert_snapshot!(plan.replace(world.root.to_str().unwrap(), "/w"));
}

#[test]
fn colour_is_off_in_a_pipe_unless_asked_for() {
    let world = mixed();
    assert!(!world.lapse("plan").stdout.contains('\x1b'));
    assert!(world.lapse("plan --color always").stdout.contains('\x1b'));
}

#[test]
fn a_long_rule_is_cut_short_in_text_and_the_order_is_stable() {
    let names: Vec<_> = (0..80)
        .map(|number| format!("n{}", number * 37 % 80))
        .collect();
    let world = old_jobs(&names.iter().map(String::as_str).collect::<Vec<_>>(), "");
    let rows = |args| world.lapse(args).exits(0).stdout.matches("/jobs/n").count();
    assert!((1..80).contains(&rows("plan")));
    assert_eq!(rows("plan -v"), 80);
    let order = || {
        world
            .plan("", 0)
            .resources()
            .iter()
            .map(|resource| resource["name"].clone())
            .collect::<Vec<_>>()
    };
    let first = order();
    assert_eq!(first.len(), 80);
    (0..3).for_each(|_| assert_eq!(order(), first));
}

#[test]
fn no_name_breaks_out_of_a_graph() {
    let world = old_jobs(
        &["a\"]; x -> y\n<b>\\"],
        "[files.audit]\npaths = 'jobs/*/sub/data'\nretention = '1y'",
    );
    let dot = world.lapse("graph --format dot").exits(0).stdout;
    let unquoted = regex::bytes::Regex::new(r#"(?-u)"(?:[^"\\\n]|\\.)*""#)
        .unwrap()
        .replace_all(dot.as_bytes(), &b""[..]);
    let unquoted = String::from_utf8_lossy(&unquoted);
    assert!(
        unquoted.matches("->").count() == 1 && !unquoted.contains('"'),
        "{dot}"
    );
    let mermaid = world.lapse("graph --format mermaid").exits(0).stdout;
    assert!(
        mermaid.matches('"').count() == 4
            && mermaid.matches("-->").count() == 1
            && !mermaid.contains("<b>"),
        "{mermaid}"
    );
}

#[test]
fn a_newcomer_reads_subtotals_natural_order_evidence_and_one_line_for_a_disk() {
    let world = World::new();
    if !crate::budget::scratch_disk(&world, "disk", 20) {
        return;
    }
    for (name, days) in [("app.log", 0), ("app.log.2", 40), ("app.log.10", 48)] {
        crate::budget::weighty(&world, &format!("disk/logs/{name}"), 2, days);
    }
    world.sh("touch -d '5 min ago' disk/logs/app.log");
    world.folder("disk/boxes/dead", 3);
    world.folder("disk/boxes/odd", 3);
    let _writer = world.process("exec 3>> disk/logs/app.log; echo; exec sleep 600");
    world.policy(
        r#"[guard]
        allow = 'hidden-processes'
        [logs.app]
        paths = 'disk/logs/*'
        min_free = '99%'
        [files.none]
        paths = 'disk/*.tmp'
        min_free = '99%'
        [folders.boxes]
        paths = 'disk/boxes/*'
        retention = 'immediate'
        keep_if = [{ pid_file = '{path}/pid' }, { command = ['sh', 'probe', '{name}'] }]"#,
    );
    world.write("probe", "test $1 = dead && exit 1; printf 'error: the token has expired\\nSee --help.\\n' >&2; exit 2");
    let pid = regex::Regex::new(r"process \d+").unwrap();
    let shown = |args: &str| {
        let output = world.lapse(args);
        pid.replace_all(
            &(output.stdout + &output.stderr).replace(world.root.to_str().unwrap(), ""),
            "process N",
        )
        .into_owned()
    };
    let packed = |text: String| {
        regex::Regex::new(" {3,}")
            .unwrap()
            .replace_all(&text, "   ")
            .into_owned()
    };
    insta::assert_snapshot!("newcomer_plan", packed(shown("plan")));
    insta::assert_snapshot!(
        "newcomer_destroy",
        packed(shown("destroy boxes dead --dry-run"))
    );
}
