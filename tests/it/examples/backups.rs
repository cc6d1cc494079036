//! `examples/backups`: dumps that thin out, and releases.

use super::with_policy_of;

#[test]
fn the_backups_thin_out_and_the_last_ones_stay_when_no_more_come() {
    let world = with_policy_of("backups");
    let days = jiff::civil::date(2020, 12, 30).series(jiff::Span::new().days(1));
    let wanted = |day: &jiff::civil::Date| day.year() == 2020 || day.month() > 2 || day.day() > 26;
    for day in days.take_while(|day| day.month() != 4).filter(wanted) {
        world.write(format!("backups/shop-db-{day}.sql.gz"), "x");
    }
    world.write("backups/wiki-2019-05-05.sql.gz", "x");
    world
        .lapse(&format!(
            "apply --yes --var root={} --only dumps",
            world.root.display()
        ))
        .exits(0);

    let daily = (25..=31).map(|day| format!("2021-03-{day}"));
    let older = [
        "2020-12-31",
        "2021-01-31",
        "2021-02-28",
        "2021-03-14",
        "2021-03-21",
    ]
    .map(String::from);
    let shop: Vec<_> = older
        .into_iter()
        .chain(daily)
        .map(|day| format!("shop-db-{day}.sql.gz"))
        .collect();
    assert_eq!(
        world.left("backups"),
        [
            vec![".lapse-trash".into()],
            shop,
            vec!["wiki-2019-05-05.sql.gz".into()]
        ]
        .concat()
    );
}

#[test]
fn the_release_that_is_served_stays_after_a_rollback() {
    let world = with_policy_of("backups");
    (1..=6)
        .for_each(|release| drop(world.folder(&format!("app/releases/{release}"), 50 - release)));
    let apply = format!("apply --yes --var root={}", world.root.display());
    world.lapse(&apply).exits(3);
    assert_eq!(world.left("app/releases").len(), 6);
    world.sh("ln -s releases/2 app/current");
    world.lapse(&apply).exits(0);
    assert_eq!(world.left("app/releases"), ["2", "4", "5", "6"]);
}
