//! Checksums and links accompany backups, and are none themselves.

use crate::harness::World;

const RULE: &str = "[files.b]\npaths = 'b/*'\n";

fn left_after(terms: &str, files: &[(&str, i64)], set_up: &str) -> Vec<String> {
    let world = World::new();
    files
        .iter()
        .for_each(|(name, days)| drop(world.file(&format!("b/{name}"), *days)));
    world.sh(set_up);
    world.policy(&format!("{RULE}{terms}"));
    world.apply(0);
    world.left("b")
}

#[test]
fn a_lone_checksum_or_a_link_takes_no_backups_place() {
    let files = [
        ("1.dump", 30),
        ("2.dump", 20),
        ("2.dump.sha256", 20),
        ("3.dump.sha256", 10),
    ];
    for terms in ["retention = '7d'\nkeep_last = 1", "max_count = 1"] {
        assert_eq!(
            left_after(terms, &files, "true"),
            ["2.dump", "2.dump.sha256", "3.dump.sha256"]
        );
        assert_eq!(
            left_after(terms, &files[..2], "ln -s 2.dump b/latest"),
            ["2.dump", "latest"]
        );
    }
}

#[test]
fn a_late_signature_does_not_make_its_dump_the_newest() {
    let files = [("1.dump", 30), ("1.dump.asc", 8), ("2.dump", 20)];
    for terms in ["retention = '7d'\nkeep_last = 1", "max_count = 1"] {
        assert_eq!(left_after(terms, &files, "true"), ["2.dump"]);
    }
}

#[test]
fn a_dump_that_is_held_keeps_its_checksum() {
    let files = [("1.dump", 30), ("1.dump.sha256", 30), ("2.dump", 20)];
    let terms = "retention = '7d'\nkeep_last = 1\nkeep_if = [{ path = 'pins/{name}' }]";
    assert_eq!(
        left_after(terms, &files, "mkdir pins; touch pins/1.dump").len(),
        3
    );
}

#[test]
fn a_pattern_that_can_never_name_a_unit_gets_a_warning() {
    let world = World::new();
    for (paths, warns) in [
        ("['w/{job}', 'w/{job}@tmp']", true),
        ("['w/{job}@tmp', 'w/{job}']", false),
    ] {
        world.policy(&format!(
            "[folders.w]\npaths = {paths}\nunit = '{{job}}'\nretention = '1d'"
        ));
        assert_eq!(
            world
                .lapse("validate")
                .exits(0)
                .stderr
                .contains("narrower pattern first"),
            warns
        );
    }
}
