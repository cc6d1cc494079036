//! A kind of one's own: the jobs of a queue, each a JSON file in a folder.
//!
//! ```toml
//! version = 1
//! jobs.old = { queue = "queue", all = true, retention = "14d", keep_last = 3 }
//! ```
//!
//! With that as `lapse.toml`, run `cargo run --example provider -- plan`. See `main` for the rest.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use lapse::provider::{
    Description, Facts, Item, Key, Kind, Listing, Permits, Provider, RemoveResult, Removed, Setting,
};
use lapse::view::{self, Format, Style};
use lapse::{Lapse, Policy, Review, Selection};

const JOB: Kind = Kind::new("job", "jobs").keys(&[Key::text("queue", "The folder of jobs.")]);

/// No field is optional, so a damaged file is an error, and never a job that looks finished.
#[derive(serde::Deserialize)]
struct Job {
    is_running: bool,
    updated: String,
    team: String,
    /// The jobs whose results it reads.
    needs: Vec<String>,
}

/// The folder of each rule.
#[derive(Clone, Default)]
struct Queues(BTreeMap<String, PathBuf>);

fn read_job(path: &Path) -> io::Result<Job> {
    Ok(serde_json::from_slice(&fs::read(path)?)?)
}

fn read_queue(folder: &Path) -> Result<Vec<Item>, Box<dyn std::error::Error>> {
    let mut items = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (name, job) = (
            entry.file_name().display().to_string(),
            read_job(&entry.path())?,
        );
        let facts = Facts {
            // This queue never gives a name out twice.
            id: name.clone(),
            used: Some(job.updated.parse()?),
            version: job.updated,
            bytes: Some(entry.metadata()?.len()),
            alive: job.is_running.then(|| "running".into()),
        };
        let item = Item::new(&JOB, name, facts).label("team", job.team);
        items.push(job.needs.into_iter().fold(item, Item::uses));
    }
    Ok(items)
}

impl Provider for Queues {
    fn describe(&self) -> Description {
        Description::of(&[JOB])
    }

    fn configure(&mut self, setting: &mut Setting) {
        match setting.path("queue") {
            Some(folder) => drop(self.0.insert(setting.rule(), folder)),
            None => setting.refuse("queue", "this rule has no queue", "add queue = \"FOLDER\""),
        }
    }

    fn list(&self, listing: &mut Listing) {
        for (rule, folder) in &self.0 {
            let place = folder.display().to_string();
            listing.read_for(|it| it == rule, &place, || read_queue(folder));
        }
    }

    fn remove(&self, permits: Permits) -> Removed {
        permits.each(|permit| {
            let path = PathBuf::from(permit.place()).join(permit.id());
            match read_job(&path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {
                    Ok(RemoveResult::AlreadyGone)
                }
                Err(error) => Err(error),
                Ok(job) if job.is_running || job.updated != permit.version() => {
                    Ok(RemoveResult::Skipped("it has changed".into()))
                }
                Ok(_) => fs::remove_file(path).map(|()| RemoveResult::Deleted),
            }
        })
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let builder = Lapse::builder(Policy::load("lapse.toml")?);
    let builder = builder.env(std::env::vars_os()).provider(Queues::default());
    let (lapse, mut all, style) = (builder.clone().build()?, Selection::all(), Style::default());
    let words: Vec<&str> = args.iter().map(String::as_str).collect();
    let as_json = |plan: lapse::Plan| {
        let mut page = view::plan(
            &plan,
            Style {
                format: Format::Json,
                ..style
            },
        );
        serde_json::to_string(&plan)
            .map(|json| page.text = json)
            .map(|()| page)
    };
    let page = match words[..] {
        ["plan"] => view::plan(&lapse.plan(&all)?, style),
        ["json"] => as_json(lapse.plan(&all)?)?,
        ["json", snapshot] => as_json(builder.snapshots([snapshot.into()]).build()?.plan(&all)?)?,
        ["save", file] => return Ok(lapse.save(&lapse.plan(&all)?, file)?),
        ["snapshot", file] => view::plan(&lapse.snapshot(file)?, style),
        ["why", name] => view::why(&lapse.why(name, &all, &Review::default())?, style),
        ["test"] => view::test(&builder, style)?,
        ["apply"] | ["apply", _] => {
            all.saved_plan = words.get(1).map(PathBuf::from);
            let report = lapse.sweep(&all, |event| println!("{event}"))?;
            std::process::exit(if report.is_complete() { 0 } else { 3 });
        }
        _ => Err(
            "say plan, json [SNAPSHOT], save FILE, apply [FILE], snapshot FILE, why NAME or test",
        )?,
    };
    anstream::eprint!("{}", page.asides);
    anstream::print!("{}", page.text);
    std::process::exit(if page.is_incomplete { 3 } else { 0 })
}
