//! Planning and deleting folders and files.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::{Duration, SystemTime};

use rayon::iter::{IntoParallelIterator, ParallelIterator};

use crate::race::{Bench, Contender, Times, output, race, verdict};

const FOLDERS: &str = "[folders.f]\npaths = [\"tree/*\"]\nretention = \"14d\"\n";
const FILES: &str = "[files.f]\npaths = [\"tree/*\"]\nretention = \"14d\"\n";

fn old() -> SystemTime {
    SystemTime::now() - Duration::from_secs(40 * 86_400)
}

fn fill(folder: &Path, files: usize, data: &[u8]) {
    fs::create_dir_all(folder).unwrap();
    for number in 0..files {
        let mut file = File::create(folder.join(format!("file-{number}"))).unwrap();
        file.write_all(data).unwrap();
        file.set_modified(old()).unwrap();
    }
    File::open(folder).unwrap().set_modified(old()).unwrap();
}

/// Old folders of old files, on disk when this returns. With no folders, the files lie in `top`
/// itself.
fn tree(top: &Path, folders: usize, files: usize, data: &[u8]) {
    fill(top, if folders == 0 { files } else { 0 }, data);
    (0..folders)
        .into_par_iter()
        .for_each(|number| fill(&top.join(number.to_string()), files, data));
    rustix::fs::sync();
}

/// A tree that is made after an apply would count from its arrival.
fn forget_applies(bench: &Bench) {
    let _ = fs::remove_dir_all(bench.path("state"));
}

fn read_only(title: &str, contenders: Vec<Contender>) -> Times {
    race(title, 31, contenders, |_| {}, |_| {})
}

pub fn plan_folders(bench: &Bench) {
    tree(&bench.path("tree"), 2000, 100, b"");
    let contenders = |summary: &str, young: &str| {
        let bytes = output(&mut bench.command("du -sB1 tree"))
            .split('\t')
            .next()
            .unwrap()
            .to_owned();
        vec![
            Contender(
                "lapse plan",
                bench.lapse("plan", "a", FOLDERS),
                summary.into(),
            ),
            Contender("du", bench.command("du -sB1 tree"), bytes.clone()),
            Contender("diskus", bench.command("diskus tree"), bytes),
            // Printing only the young ones spares it 200,000 lines.
            Contender("find", bench.command("find tree -mtime -14"), young.into()),
        ]
    };
    read_only(
        "plan: 2,000 folders of 100 files, all due",
        contenders("2000 to delete", "tree\n"),
    )
    .compare(&["du", "diskus", "find"], 0.8)
    .compare(&["du"], 1.0);
    verdict(
        "peak memory in MB",
        bench
            .cost(&bench.lapse("plan", "a", FOLDERS))
            .peak_megabytes,
        50.0,
    );

    let young = || (0..2000).filter(|number| number % 10 != 0);
    let touch = |path: String| {
        File::open(bench.path(path))
            .unwrap()
            .set_modified(SystemTime::now())
            .unwrap()
    };
    young().for_each(|number| touch(format!("tree/{number}/file-{}", number % 97)));
    read_only(
        "plan: the same, with just one young file in nine folders of ten",
        contenders("200 to delete", "tree/1/file-1\n"),
    )
    .compare(&["du", "diskus", "find"], 0.25);
    young()
        .for_each(|number| (0..100).for_each(|file| touch(format!("tree/{number}/file-{file}"))));
    young().for_each(|number| touch(format!("tree/{number}")));
    let mut all_young = contenders("200 to delete", "");
    all_young[3] = Contender(
        "find",
        bench.command("find tree -mtime +14"),
        "tree/10/file-0\n".into(),
    );
    read_only(
        "plan: the same, with nine folders of ten young throughout",
        all_young,
    )
    .compare(&["du", "diskus", "find"], 0.25);
}

/// The first apply finds each folder's young file. Those that are timed follow it.
pub fn apply_again(bench: &Bench) {
    tree(&bench.path("tree"), 2000, 100, b"");
    for number in 0..2000 {
        let young = File::open(bench.path(format!("tree/{number}/file-{}", number % 97)));
        young.unwrap().set_modified(SystemTime::now()).unwrap();
    }
    let apply = || bench.lapse("apply --yes", "a", FOLDERS);
    output(&mut apply());
    let bytes = output(&mut bench.command("diskus tree"));
    let contenders = vec![
        Contender("lapse apply", apply(), "2000 younger".into()),
        Contender("diskus", bench.command("diskus tree"), bytes),
    ];
    read_only(
        "apply after another: 2,000 folders, each young by one file of 100",
        contenders,
    )
    .compare(&["diskus"], 0.15);
}

pub fn scan(bench: &Bench) {
    tree(&bench.path("tree"), 2000, 100, b"");
    let bytes = output(&mut bench.command("diskus tree"));
    let scan = || bench.lapse_alone("scan tree --format json");
    let contenders = vec![
        Contender("lapse scan", scan(), bytes.trim().into()),
        Contender("du", bench.command("du -sxB1 tree"), bytes.trim().into()),
        Contender("diskus", bench.command("diskus tree"), bytes),
        Contender("gdu", bench.command("gdu -nps tree"), "tree".into()),
    ];
    read_only("scan: 2,000 folders of 100 files", contenders)
        .compare(&["du", "diskus", "gdu"], 1.0);
    let contenders = vec![
        Contender(
            "lapse scan",
            bench.lapse("scan tree --format json", "a", FOLDERS),
            "\"due_bytes\"".into(),
        ),
        Contender("diskus", bench.command("diskus tree"), String::new()),
    ];
    read_only(
        "scan: the same, with a policy that finds it all due",
        contenders,
    )
    .compare(&["diskus"], 1.0);
    tree(&bench.path("tree/more"), 8000, 100, b"");
    verdict(
        "peak memory in MB for 1,000,000 files",
        bench.cost(&scan()).peak_megabytes,
        100.0,
    );
}

pub fn plan_files(bench: &Bench) {
    tree(&bench.path("tree"), 0, 200_000, b"");
    let contenders = vec![
        Contender(
            "lapse plan",
            bench.lapse("plan", "a", FILES),
            "200000 to delete".into(),
        ),
        Contender(
            "find",
            bench.command("find tree -mtime +14"),
            "tree/file-199999\n".into(),
        ),
    ];
    read_only(
        "plan: a files rule on 200,000 files in one folder",
        contenders,
    )
    .compare(&["find"], 0.9);
    for (args, target) in [
        ("plan", 40.0),
        ("plan --out plan.json", 100.0),
        ("snapshot --out host.json", 100.0),
        ("apply plan.json --yes", 100.0),
    ] {
        let peak = bench.cost(&bench.lapse(args, "a", FILES)).peak_megabytes;
        verdict(&format!("peak memory in MB of `{args}`"), peak, target);
    }
    assert!(bench.path("tree").read_dir().unwrap().next().is_none());
}

fn apply(
    bench: &Bench,
    title: &str,
    rounds: usize,
    (folders, files, data): (usize, usize, &[u8]),
) -> Times {
    let top = bench.path("tree");
    fs::write(
        bench.path("tmpfiles.conf"),
        format!("e {} - - - mM:14d\n", top.display()),
    )
    .unwrap();
    let mut tmpfiles = bench.command("systemd-tmpfiles --clean");
    tmpfiles.arg(bench.path("tmpfiles.conf"));
    let contenders = vec![
        Contender(
            "lapse apply",
            bench.lapse(
                "apply --yes",
                "a",
                if folders == 0 { FILES } else { FOLDERS },
            ),
            String::new(),
        ),
        Contender("rm", bench.command("rm -rf tree"), String::new()),
        Contender("rmz", bench.command("rmz tree"), String::new()),
        Contender(
            "find",
            bench.command("find tree -mindepth 1 -delete"),
            String::new(),
        ),
        Contender("systemd-tmpfiles", tmpfiles, String::new()),
    ];
    let is_empty = |name: &str| {
        assert!(
            !top.exists() || top.read_dir().unwrap().next().is_none(),
            "{name} left something"
        )
    };
    race(
        title,
        rounds,
        contenders,
        |_| {
            forget_applies(bench);
            tree(&top, folders, files, data)
        },
        is_empty,
    )
}

pub fn apply_empty(bench: &Bench) {
    apply(
        bench,
        "apply: 2,000 folders of 100 empty files",
        3,
        (2000, 100, b""),
    )
    .compare(&["rm"], 0.7)
    .compare(&["rmz"], 1.2);
}

pub fn apply_synced(bench: &Bench) {
    for (title, folders, files) in [
        ("apply: 10,000 synced files in 100 folders", 100, 100),
        ("apply: 10,000 synced files in one folder", 0, 10_000),
    ] {
        apply(bench, title, 3, (folders, files, &[1; 1000]))
            .compare(&["rm", "rmz", "find", "systemd-tmpfiles"], 0.9);
    }
}

pub fn apply_million(bench: &Bench) {
    let top = bench.path("tree");
    let cost_of = |folders: usize| {
        forget_applies(bench);
        tree(&top, folders, 1000, b"");
        let cost =
            bench.cost(&bench.lapse("apply --yes", "a", &FILES.replace("tree/*", "tree/*/*")));
        assert_eq!(
            output(&mut bench.command("find tree -type f")),
            "",
            "lapse left something"
        );
        println!(
            "  {folders} folders: {:.1} s of CPU, {:.0} MB",
            cost.cpu_seconds, cost.peak_megabytes
        );
        cost
    };
    println!("\napply: a files rule, on folders of 1,000 files");
    let mut small = [100; 3].map(|folders| cost_of(folders).cpu_seconds);
    small.sort_by(f64::total_cmp);
    let large = cost_of(1000);
    verdict(
        "CPU for ten times the files",
        large.cpu_seconds / small[1],
        11.0,
    );
    verdict("peak memory in MB", large.peak_megabytes, 200.0);
}

pub fn scale(bench: &Bench) {
    let inner = "[files.inner]\npaths = [\"tree/*/*\"]\nretention = \"14d\"\n";
    for (what, small, large, more) in [
        ("files", (200, 100), (200, 1000), ""),
        ("resources", (2000, 1), (20_000, 1), ""),
        ("edges", (200, 50), (2000, 50), inner),
    ] {
        let contender = |name: &'static str, (folders, files): (usize, usize)| {
            let top = format!("{what}-{folders}-{files}");
            tree(&bench.path(&top), folders, files, b"");
            let going = folders + if more.is_empty() { 0 } else { folders * files };
            Contender(
                name,
                bench.lapse(
                    "plan",
                    &top,
                    &format!("{FOLDERS}{more}").replace("tree", &top),
                ),
                format!("{going} to delete"),
            )
        };
        let contenders = vec![contender("ten times", large), contender("once", small)];
        let memory: Vec<_> = contenders
            .iter()
            .map(|contender| bench.cost(&contender.1).peak_megabytes)
            .collect();
        read_only(&format!("plan: ten times the {what}"), contenders).compare(&["once"], 12.0);
        println!(
            "  peak memory: {:.0} MB, against {:.0} MB",
            memory[0], memory[1]
        );
    }
}

/// Each rule has five files in the one folder, and keeps the newest.
pub fn rules(bench: &Bench) {
    let cpu_of = |count: usize| {
        let folder = format!("logs-{count}");
        fill(&bench.path(&folder), 0, b"");
        let mut policy = String::new();
        for rule in 0..count {
            for file in 0..5 {
                File::create(bench.path(format!("{folder}/r{rule}-{file}")))
                    .unwrap()
                    .set_modified(old())
                    .unwrap();
            }
            policy += &format!(
                "[files.r{rule}]\npaths = '{folder}/r{rule}-*'\nretention = '14d'\nkeep_last = 1\n"
            );
        }
        let mut plan = bench.lapse("plan", &folder, &policy);
        assert!(output(&mut plan).contains(&format!("{} to delete", 4 * count)));
        (0..21).map(|_| bench.cost(&plan).cpu_seconds).sum::<f64>() / 21.0
    };
    println!("\nplan: many rules on one folder (mean of 21)");
    let (few, many) = (cpu_of(200), cpu_of(2000));
    println!("  {few:.3} s of CPU for 200, and {many:.3} s for 2,000");
    verdict("CPU for ten times the rules", many / few, 12.0);
}
