//! What changes between the look and the deletion.

use crate::paths::old_jobs;

/// The hook does `change` just before the job `a` would go.
fn hook(change: &str) -> String {
    format!("before_delete = ['sh', '-c', '{change}']")
}

#[test]
fn a_link_a_marker_and_a_floors_pick_are_read_again_after_a_hook() {
    for (keeps, change) in [
        (
            "keep_if = [{ linked_from = 'current' }]",
            "ln -sfn jobs/a current",
        ),
        (
            "keep_if = [{ linked_from = 'current' }, { path = '{job}.pin' }]",
            "touch a.pin",
        ),
        ("keep_last = 1", "touch jobs/.Lapse-Keep"),
        ("keep_last = 1", "rm -r jobs/newest"),
    ] {
        let world = old_jobs(&["a"], &format!("{keeps}\n{}", hook(change)));
        world.folder("jobs/newest", 20);
        world.sh("ln -s jobs/newest current");
        world.apply(0).says("1 skipped");
        assert!(world.path("jobs/a/sub/data").exists(), "{change}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_folder_with_the_longest_name_is_set_aside_and_comes_back() {
    if !crate::harness::has("strace") {
        return;
    }
    let names = ["a", "b"].map(|letter| letter.repeat(255));
    let write = r#"case $LAPSE_JOB in a*) touch "$LAPSE_PATH/new";; esac"#;
    let world = old_jobs(&[&names[0], &names[1]], &hook(write));
    let trace = [
        "strace",
        "--follow-forks",
        "--output=../trace",
        "--trace=renameat,renameat2",
        "--successful-only",
    ];
    crate::harness::Output::of(&mut world.command_under(&trace, ["apply", "--yes"])).exits(0);
    assert_eq!(world.left("jobs"), names[..1]);
    assert!(world.read("../trace").contains(".lapse-aside-"));
}
