//! Hosts that break a promise too rarely for the default number of cases to come across them.

use super::deleted;
use super::host::{Dice, Host, NOW, entry};
use crate::model::*;
use crate::plan::Selection;

const PROBE: &str = "keep_if = [{ command = ['probe', '{name}'] }]";
const RECORDS: &str = "[records.r]\nfiles = '/w/s.json'\nselect = '{key}'\nsince = '{field.at}'\nowns = [{ folder = '{field.dir}', within = '/w/f' }]";

/// Containers of 3 kB each, from `c0`, the oldest, and a disk that is 3 kB short of 20% free.
fn host(containers: u32, policy: &str) -> Host {
    let container = |number: u32| Container {
        id: format!("c{number}"),
        name: format!("c{number}").into(),
        created: NOW.minus(DAY * (5 - number)),
        ..Container::default()
    };
    let mut host = Host::new(&mut Dice([].iter()));
    host.policy = format!("version = 1\n[containers.c]\nall = true\n{policy}");
    (host.containers, host.free) = ((0..containers).map(container).collect(), 17_000);
    (host.records, host.networks, host.images) = (Vec::new(), Vec::new(), Vec::new());
    host
}

fn taken(host: &Host, only: &[&str], fails: fn(&Question) -> bool) -> Vec<String> {
    let selection = Selection { only: only.iter().map(ToString::to_string).collect(), ..Selection::default() };
    deleted(&host.plan(&host.parsed(), &selection, fails)).iter().map(Text::to_string).collect()
}

#[test]
fn free_space_takes_nothing_in_the_stead_of_an_owned_folder_that_could_not_be_seen() {
    for terms in ["retention = '7d'", "min_free = '20%'"] {
        let mut host = host(2, &format!("min_free = '20%'\n{RECORDS}\n{terms}"));
        host.paths = vec![entry("/w/f/a".into(), FileKind::Folder, NOW, 4000)];
        host.records = vec![("r".into(), NOW.minus(DAY * 9), "/w/f/a".into())];
        assert_eq!(taken(&host, &[], |_| false), ["/w/f/a", "r"]);
        assert_eq!(taken(&host, &[], |question| matches!(question, Question::Owned(_))), [""; 0], "{terms}");
    }
}

#[test]
fn free_space_takes_nothing_in_the_stead_of_what_may_be_on_its_disk() {
    let mut host = host(1, "min_free = '20%'\n[folders.f]\npaths = '/w/f/ours-*'\nmin_free = '20%'");
    host.paths = vec![entry("/w/f/ours-a".into(), FileKind::Folder, NOW.minus(DAY), 4000)];
    assert_eq!(taken(&host, &[], |_| false), ["c0"]);
    assert_eq!(taken(&host, &[], |question| matches!(question, Question::EngineSpace(_))), [""; 0]);
}

#[test]
fn what_an_unselected_rule_was_never_asked_about_is_in_doubt() {
    let mut host = host(2, &format!("max_count = 1\n{PROBE}\n[networks.n]\nall = true\nmax_count = 1"));
    let network = |(id, days): (&str, u32)| Network {
        id: id.into(),
        name: id.into(),
        created: Some(NOW.minus(DAY * days)),
        ..Network::default()
    };
    host.networks = [("old", 9), ("new", 8)].map(network).into();
    (host.containers[1].networks, host.live) = (vec!["old".into()], ["c0".into()].into());
    assert_eq!(taken(&host, &[], |_| false), ["c1", "old"]);
    assert_eq!(taken(&host, &["networks"], |_| false), [""; 0]);
}

#[test]
fn a_size_ceiling_takes_no_tag_of_an_image_that_stays() {
    let mut host = host(1, "max_count = 5\n[images.i]\nall = true\nsince = 'created'\nmax_size = '1kB'");
    let (id, layers) = ("sha256:1".to_owned(), vec![Layer { chain: "1".into(), bytes: 4000 }]);
    (host.containers[0].image, host.containers[0].image_id) = ("app:1".into(), id.clone());
    let tags = vec!["app:1".into(), "app:stable".into()];
    host.images = vec![Image { id, tags, layers, created: Some(NOW.minus(DAY)), ..Image::default() }];
    assert_eq!(taken(&host, &[], |_| false), [""; 0]);
}

#[test]
fn an_image_that_a_size_ceiling_could_not_ask_about_is_unknown() {
    let mut host =
        host(0, &format!("max_count = 5\n[images.i]\nall = true\nsince = 'created'\nmax_size = '1kB'\n{PROBE}"));
    let (id, layers) = ("sha256:1".to_owned(), vec![Layer { chain: "1".into(), bytes: 4000 }]);
    host.images =
        vec![Image { id, tags: vec!["app:1".into()], layers, created: Some(NOW.minus(DAY)), ..Image::default() }];
    assert_eq!(
        host.plan(&host.parsed(), &Selection::default(), |question| question.runs_a_command()).summary().unknown,
        1
    );
}
