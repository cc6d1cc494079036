//! The toy kind gets all that is general, through the real command line.

use std::fs;
use std::process::{Command, ExitCode};

use serde_json::{Value, json};

/// Set for a copy of this test program that is to be lapse, which is the only lapse that has toys.
const ARGUMENTS: &str = "LAPSE_TOY_ARGUMENTS";
const START_OF_OUTPUT: &str = "\n-- lapse --\n";

/// A shelf with the toys `1` to `5`, from the oldest, of 1 kB each.
struct Nursery(tempfile::TempDir);

impl Nursery {
    fn new(terms: &str) -> Self {
        if let Ok(arguments) = std::env::var(ARGUMENTS) {
            print!("{START_OF_OUTPUT}");
            let code = crate::run(["lapse"].into_iter().chain(arguments.split(' ')));
            std::process::exit(
                (0..=3)
                    .find(|number| code == ExitCode::from(*number))
                    .unwrap()
                    .into(),
            );
        }
        let folder = tempfile::tempdir().unwrap();
        let shelf = folder.path().join("shelf");
        fs::create_dir(&shelf).unwrap();
        for day in 1..=5 {
            let toy = json!({ "made": format!("2020-01-0{day}"), "bytes": 1000 });
            fs::write(shelf.join(day.to_string()), toy.to_string()).unwrap();
        }
        fs::write(
            folder.path().join("lapse.toml"),
            format!("version = 1\n[toys.all]\nshelf = {shelf:?}\n{terms}"),
        )
        .unwrap();
        Self(folder)
    }

    fn run(&self, arguments: &str) -> String {
        let output = Command::new(std::env::current_exe().unwrap())
            .args([
                "--exact",
                std::thread::current().name().unwrap(),
                "--nocapture",
            ])
            .current_dir(self.0.path())
            .env(ARGUMENTS, arguments)
            .env("LAPSE_STATE", self.0.path().join("state"))
            .env("LAPSE_STOPWATCH", self.0.path().join("stopwatch"))
            .env("DOCKER_HOST", "unix:///nonexistent/docker.sock")
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout)
            .unwrap()
            .split_once(START_OF_OUTPUT)
            .unwrap()
            .1
            .into()
    }

    /// One field of each resource.
    fn each(&self, field: &str, arguments: &str) -> Vec<String> {
        let document: Value =
            serde_json::from_str(&self.run(&format!("{arguments} --format json"))).unwrap();
        document["resources"]
            .as_array()
            .unwrap()
            .iter()
            .map(|toy| toy[field].as_str().unwrap().to_owned())
            .collect()
    }

    fn left(&self) -> usize {
        fs::read_dir(self.0.path().join("shelf")).unwrap().count()
    }
}

#[test]
fn a_new_kind_gets_floors_protect_and_why() {
    let nursery = Nursery::new("retention = '1d'\nkeep_last = 2\n[guard]\nprotect = '2'");
    assert_eq!(
        nursery.each("reason", "plan"),
        ["expired", "protected", "expired", "floor", "floor"]
    );
    assert_eq!(
        nursery.each("detail", "why 2"),
        ["[guard] protect matches it (2)"]
    );
    nursery.run("apply --yes");
    assert_eq!(nursery.each("name", "plan"), ["2", "4", "5"]);
}

#[test]
fn a_new_kind_gets_ceilings() {
    for ceiling in ["max_count = 3", "max_size = '3kB'"] {
        let nursery = Nursery::new(&format!(
            "{ceiling}\nkeep_if = [{{ value = '{{name}}', is = '1' }}]"
        ));
        assert_eq!(
            nursery.each("reason", "plan"),
            ["live", "over-budget", "over-budget", "young", "young"],
            "{ceiling}"
        );
    }
}

#[test]
fn a_new_kind_gets_snapshots_and_saved_plans() {
    let nursery = Nursery::new("max_count = 3");
    nursery.run("snapshot --out snapshot.json");
    nursery.run("plan --out saved");
    nursery.run("apply saved --yes");
    assert_eq!(nursery.left(), 3);
    assert_eq!(
        nursery.each("action", "plan --snapshot snapshot.json"),
        ["delete", "delete", "keep", "keep", "keep"]
    );
}

#[test]
fn a_new_kind_gets_the_second_look() {
    let hook = r#"before_delete = ['sh', '-c', 'touch 2.busy; echo 6 >> "$LAPSE_STOPWATCH"']"#;
    let nursery = Nursery::new(&format!(
        "retention = '1d'\nkeep_if = [{{ path = '{{name}}.busy' }}]\n{hook}"
    ));
    assert_eq!(
        nursery.each("outcome", "apply --yes"),
        ["deleted", "skipped", "deleted", "deleted", "deleted"]
    );
    assert_eq!(nursery.left(), 1);
}
