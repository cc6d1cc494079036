//! What works for any kind works for tags.

use serde_json::json;

use super::{OLD, rule, with_rule};
use crate::harness::registry::digest;
use crate::harness::{World, days_ago};

#[test]
fn protect_exclude_labels_leases_and_keep_if_keep_a_tag_by_any_of_its_names() {
    let Some((world, registry)) = with_rule(OLD) else {
        return;
    };
    let images = Vec::from_iter((1..=9).map(|number| registry.image(&format!("pr-{number}"), 30)));
    let labelled = |name, key: &str| {
        registry.image_with(
            name,
            json!({ "created": days_ago(30), "config": { "Labels": { key: "true" } } }),
        )
    };
    registry.index("pr-kept", &[&labelled("", "lapse.keep")]);
    labelled("pr-pinned", "pin");
    registry.image("lapse/web:pr-0", 30);
    world.write("open", "6\n");
    let protect = json!([
        "pr-1",
        "lapse/app:pr-2",
        "registry.test/lapse/app:pr-3",
        format!("lapse/app@{}", digest(&images[3])),
        "lapse/web"
    ]);
    let more = "exclude = 'lapse/app:pr-5'\nexclude_labels = 'pin'\nkeep_if = [{ listed_in = 'open', key = '{pr}' }]";
    let rule = rule(&(OLD.replace("pr-*", "pr-{pr}") + more));
    world.policy(&format!(
        "guard.protect = {protect}\nlists.open.files = ['open']\n{}{rule}",
        registry.table("")
    ));
    for name in ["pr-7", &format!("{}/lapse/app:pr-8", registry.host)] {
        world.lapse(&format!("lease {name} --for 1h")).exits(0);
    }
    assert_eq!(
        world.document("apply --yes", 0).deletions(),
        ["lapse/app:pr-9"]
    );
    world
        .lapse("why pr-pinned")
        .says("`exclude_labels` leaves it out");
}

#[test]
fn a_unit_joins_tags_of_several_repositories_with_a_folder() {
    let folders = "[folders.builds]\npaths = 'builds/{pr}'\nretention = '14d'\nunit = '{pr}'";
    let rest = OLD.replace("pr-*", "pr-{pr}") + "unit = '{pr}'\n" + folders;
    let Some((world, registry)) = with_rule(&rest) else {
        return;
    };
    for (pr, web, folder) in [(1, 30, 30), (2, 1, 30), (3, 30, 1)] {
        registry.image(&format!("pr-{pr}"), 30);
        registry.image(&format!("lapse/web:pr-{pr}"), web);
        world.folder(&format!("builds/{pr}"), folder);
    }
    assert_eq!(
        world.document("apply --yes", 0).deletions(),
        ["builds/1", "lapse/app:pr-1", "lapse/web:pr-1"]
    );
    registry.expect(&["pr-2", "pr-3"]);
}

#[test]
fn a_snapshot_answers_for_another_policy_and_a_review_names_what_is_loosened() {
    let Some((world, registry)) = with_rule(OLD) else {
        return;
    };
    registry.index("pr-1", &[&registry.image("", 30)]);
    registry.image_with(
        "pr-2",
        json!({ "created": days_ago(5), "config": { "Labels": { "token": "hunter2" } } }),
    );
    world
        .lapse("plan --no-exec")
        .exits(3)
        .says("--no-exec asks no registry");
    world.lapse("snapshot --out snapshot.json").exits(0);
    let (old, live) = (world.read("lapse.toml"), world.plan("", 0).deletions());
    drop(registry);
    assert!(!world.read("snapshot.json").contains("hunter2"));
    assert_eq!(world.plan("--snapshot snapshot.json", 0).deletions(), live);

    world.write("old.toml", &old);
    world.write("lapse.toml", old.replace("14d", "3d"));
    world
        .lapse("plan --snapshot snapshot.json --against old.toml")
        .says("1 newly deleted");
    let looser = old
        .replace("aliases = 'registry.test'\n", "")
        .replace("'lapse/*'", "['lapse/*', 'other']");
    world.write(
        "old.toml",
        old.replace("used_by = []", "used_by = [{ docker = 'ssh://build' }]"),
    );
    world.write("lapse.toml", looser);
    world
        .lapse("plan --snapshot snapshot.json --against old.toml")
        .says("[registries.main]: aliases no longer has \"registry.test\"")
        .says("[registries.main]: used_by no longer has { docker = \"ssh://build\" }")
        .says("tags.previews: repos now also has \"other\"");
}

#[test]
fn a_mistake_in_the_policy_says_what_to_write() {
    let world = World::new();
    let good = "[registries.main]\nurl = 'https://r.test'\nused_by = []\n".to_owned() + &rule(OLD);
    world.policy(&good);
    world.lapse("validate").exits(0);
    for (from, to, words) in [
        ("used_by = []", "", "`used_by` is missing"),
        ("[]", "['prod']", "write { context = \"prod\" }"),
        (
            "[]",
            "[{ kubeconfig = 'k' }]",
            "give it one of context, in_cluster, docker",
        ),
        (
            "[]",
            "[{ context = 'a', docker = 'ssh://b' }]",
            "cannot share a table",
        ),
        (
            "[]",
            "[{ docker = 'build-1' }]",
            "is not an engine's address",
        ),
        ("[]", "[]\naliases = '*.test'", "is no host"),
        (
            "[]",
            "[]\n[registries.b]\nurl = 'https://R.test:443/v2/'\nused_by = []",
            "has this registry already",
        ),
        ("https://", "", "no http or https URL"),
        ("https://", "https://ann:secret@", "must not hold a login"),
        ("r.test", "r.test/team", "has no path"),
        (
            "registry = 'main'",
            "registry = 'mian'",
            "with one of: main",
        ),
        ("repos = 'lapse/*'", "", "`repos` is missing"),
        ("'lapse/*'", "'r.test/lapse/*'", "has no host"),
        ("'lapse/*'", "'lapse/app:pr-*'", "in `names`"),
        ("'pr-*'", "'lapse/app:pr-*'", "in `repos`"),
        ("names = 'pr-*'", "", "would match all tags"),
        ("'created'", "'pushed'", "write \"seen\", \"created\""),
    ] {
        world.policy(&good.replace(from, to));
        world.lapse("validate").exits(1).says(words);
    }
}

#[test]
fn a_policys_test_describes_indexes_twins_and_uses() {
    let world = World::new();
    let table = "[registries.main]\nurl = 'https://r.test'\nused_by = [{ context = 'prod' }]\n";
    let given = "[[test]]\nname = 'tags'\ngiven = [
        { tag = 'lapse/a:pr-1', age = '30d', expect = 'delete' },
        { tag = 'lapse/a:pr-2', age = '30d', in_use = true, expect = 'in-use' },
        { tag = 'lapse/a:pr-3', age = '30d', expect = 'in-use' },
        { tag = 'lapse/a:pr-4', age = '30d', twin = 'lapse/a:v1', expect = 'in-use' },
        { tag = 'lapse/a:v1', uses = ['lapse/a:pr-3'] },
        { tag = 'lapse/a:pr-5', age = '1d', expect = 'young' },
        { tag = 'other/a:pr-1', age = '30d', expect = 'keep' },
    ]";
    let policy = format!(
        "{table}{}{given}",
        rule("names = 'pr-*'\nretention = '14d'")
    );
    world.policy(&policy);
    world.lapse("test").exits(0).says("6 expectations");
    let users = policy.replace("'prod' }", "'prod' }, { docker = 'ssh://build' }");
    for (thing, fate) in [
        ("cluster = 'down'", "unknown"),
        ("docker = 'down'", "unknown"),
        ("container = 'web', image = 'r.test/lapse/a:pr-1'", "in-use"),
    ] {
        let (start, _) = users.split_once("given = [").unwrap();
        world.policy(&format!("{start}given = [{{ {thing} }}, {{ tag = 'lapse/a:pr-1', age = '30d', expect = '{fate}' }}]"));
        world.lapse("test").exits(0);
    }
    world.policy(&policy.replace("'lapse/a:pr-1'", "'pr-1'"));
    world
        .lapse("test")
        .says("this does not start with its repo");
}
