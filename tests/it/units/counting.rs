//! What floors and `max_count` count as one with no `unit`.

use crate::harness::{World, days_ago};

const COUNTS: [&str; 2] = ["retention = '1d'\nkeep_last = 2", "max_count = 2"];

#[test]
fn files_with_the_same_time_in_their_names_count_as_one() {
    let world = World::new();
    let dates = [10, 11, 12].map(|days| days_ago(days)[..10].to_owned());
    for date in &dates {
        world.file(&format!("b/db-{date}.dump"), 9);
        world.file(&format!("b/db-{date}.globals"), 9);
    }
    let oldest = ["dump", "globals"].map(|end| format!("b/db-{}.{end}", dates[2]));
    for keys in COUNTS
        .into_iter()
        .chain(["retention = '1d'\nkeep_daily = 2"])
    {
        world.policy(&format!(
            "[files.b]\npaths = 'b/db-{{date}}.*'\nsince = '{{date}}'\n{keys}\n"
        ));
        assert_eq!(world.plan("", 0).deletions(), oldest, "{keys}");
    }
}

#[test]
fn a_file_counts_as_one_with_its_checksum_and_its_signature() {
    let world = World::new();
    for (name, days) in [("a", 30), ("b", 20), ("c", 10)] {
        world.file(&format!("r/{name}.tar"), days);
        world.file(&format!("r/{name}.tar.sha256"), days - 1);
        world.file(&format!("r/{name}.tar.asc"), days - 2);
    }
    for keys in COUNTS {
        world.policy(&format!("[files.r]\npaths = 'r/*'\n{keys}\n"));
        let oldest = ["r/a.tar", "r/a.tar.asc", "r/a.tar.sha256"];
        assert_eq!(world.plan("", 0).deletions(), oldest, "{keys}");
    }
}

#[test]
fn the_tags_of_one_image_count_as_one() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let images = ["a:1", "a:2", "a:3"].map(|name| docker.image(name));
    docker.run(&["tag", &images[2], &format!("{}/a:latest", world.tag)]);
    for keys in COUNTS {
        world.policy(&format!("[images.i]\nlabels = 'lapse-test=TAG'\n{keys}\n"));
        assert_eq!(world.plan("--at +2d", 0).deletions(), images[..1], "{keys}");
    }
}
