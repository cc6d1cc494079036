//! `cargo run --example demo`: a real plan and apply on a scratch tree and, where a local engine
//! answers, on Docker objects made for the purpose. It touches nothing else, and leaves nothing
//! behind.

#[path = "../src/cli/mod.rs"]
mod cli;

use std::fs::{self, File};
use std::io::{Error, Result};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use signal_hook::consts::{SIGINT, SIGTERM};

const PATH_RULES: &str = r#"version = 1

[folders.workspaces]
paths = ["jobs/*"]
retention = "14d"

[logs.app]
paths = ["logs/*"]
retention = "7d"
keep_last = 2
"#;

/// Each file, and its age in days.
const TREE: [(&str, u64); 9] = [
    ("jobs/1038/.lapse-keep", 41),
    ("jobs/1039/build.out", 34),
    ("jobs/1040/build.out", 20),
    ("jobs/1041/build.out", 32),
    ("jobs/1042/build.out", 2),
    ("logs/app.log", 0),
    ("logs/app.log.1", 10),
    ("logs/app.log.2.gz", 20),
    ("logs/app.log.3.gz", 30),
];

fn main() -> ExitCode {
    // With arguments this program is lapse, so that the demo can give lapse an environment of its
    // own.
    if std::env::args_os().len() > 1 {
        return cli::run();
    }
    demo().map_or_else(
        |error| {
            eprintln!("demo: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn demo() -> Result<()> {
    // Ctrl-C ends the command under way. The demo has to outlive it, to clean up.
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::default())?;
    }
    let scratch = tempfile::Builder::new().prefix("lapse-demo-").tempdir()?;
    let root = scratch.path().canonicalize()?;
    plant(&root)?;

    let mut policy = PATH_RULES.to_owned();
    let stacks = Stacks::on_local_engine(&root);
    match &stacks {
        Some(stacks) => policy += &stacks.make()?,
        None => println!("No local Docker engine answers, so this demo has only files.\n"),
    }
    fs::write(root.join("lapse.toml"), &policy)?;
    println!("$ cd {}\n$ cat lapse.toml\n{policy}", root.display());

    for args in [&["plan"][..], &["apply", "--yes"], &["plan"]] {
        println!("$ lapse {}", args.join(" "));
        let mut lapse = Command::new(std::env::current_exe()?);
        let status = lapse
            .args(args)
            .current_dir(&root)
            .env("LAPSE_STATE", root.join("state"))
            .status()?;
        if !status.success() {
            return Err(Error::other(format!(
                "lapse {} ended with {status}",
                args[0]
            )));
        }
        println!();
    }

    let paths = TREE
        .iter()
        .filter(|(path, _)| root.join(path).exists())
        .map(|(path, _)| path.to_string());
    println!("Still there, until the demo cleans up:");
    paths
        .chain(stacks.iter().flat_map(Stacks::left))
        .for_each(|name| println!("  {name}"));
    Ok(())
}

fn plant(root: &Path) -> Result<()> {
    for (path, days) in TREE {
        let file = root.join(path);
        let folder = file.parent().unwrap_or(root);
        fs::create_dir_all(folder)?;
        fs::write(&file, vec![b'x'; 250_000])?;
        for path in [&file, folder] {
            File::open(path)?
                .set_modified(SystemTime::now() - Duration::from_secs(days * 24 * 60 * 60))?;
        }
    }
    Ok(())
}

fn output(command: &mut Command) -> Result<String> {
    let output = command.stdin(Stdio::null()).output()?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned()),
        false => Err(Error::other(format!(
            "{command:?}: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        ))),
    }
}

fn docker(args: &[&str]) -> Result<String> {
    output(Command::new("docker").args(args))
}

/// Two jobs, each a container with its image, network, volume and workspace. All carry a label that
/// is this run's alone, by which the policy selects them and `drop` removes them.
struct Stacks {
    root: PathBuf,
    prefix: String,
    label: String,
}

impl Stacks {
    /// Each kind, with the flags that list its names.
    const KINDS: [(&str, &[&str]); 4] = [
        ("container", &["--all", "--format", "{{.Names}}"]),
        ("network", &["--format", "{{.Name}}"]),
        ("volume", &["--format", "{{.Name}}"]),
        ("image", &["--format", "{{.Repository}}:{{.Tag}}"]),
    ];

    /// A remote engine would make the mounted folders on its own machine, and leave them there.
    fn on_local_engine(root: &Path) -> Option<Self> {
        let host = docker(&[
            "context",
            "inspect",
            "--format",
            "{{.Endpoints.docker.Host}}",
        ])
        .ok()?;
        let prefix = root.file_name()?.to_string_lossy().to_lowercase();
        (host.starts_with("unix://") && docker(&["version"]).is_ok()).then(|| Self {
            root: root.into(),
            label: format!("lapse-demo={prefix}"),
            prefix,
        })
    }

    /// Returns the rules for what it made.
    fn make(&self) -> Result<String> {
        let [live, finished] = [self.job(1040)?, self.job(1041)?];
        let ran = docker(&["start", "--attach", &finished]).and_then(|_| docker(&["start", &live]));
        let mut spared = String::new();
        if ran.is_err() {
            println!(
                "No container can run without a static busybox, so the policy protects one instead.\n"
            );
            spared = format!("\n[guard]\nprotect = [\"{live}\"]\n");
        }
        let rule = |kind| {
            format!(
                "\n[{kind}s.job-{kind}s]\nlabels = [\"{}\"]\nretention = \"immediate\"\n",
                self.label
            )
        };
        Ok(Self::KINDS
            .iter()
            .map(|(kind, _)| rule(kind))
            .chain([spared])
            .collect())
    }

    /// Creates a job's objects, all under the name that it returns. Job 1040 runs on once it is
    /// started.
    fn job(&self, number: u32) -> Result<String> {
        let name = format!("{}-job-{number}", self.prefix);
        // The image is made here, so that the demo needs no registry.
        let pack = r#"mkdir "$1"; cp "$(command -v busybox)" "$1/busybox" 2>/dev/null; tar cf image.tar "$1""#;
        output(
            Command::new("sh")
                .args(["-c", pack, "sh", &name])
                .current_dir(&self.root),
        )?;
        let archive = self.root.join("image.tar");
        docker(&[
            "import",
            "--change",
            &format!("LABEL {}", self.label),
            &archive.to_string_lossy(),
            &name,
        ])?;
        docker(&[
            "network",
            "create",
            "--internal",
            "--label",
            &self.label,
            &name,
        ])?;
        docker(&["volume", "create", "--label", &self.label, &name])?;
        output(
            Command::new("docker")
                .args([
                    "create",
                    "--name",
                    &name,
                    "--label",
                    &self.label,
                    "--network",
                    &name,
                ])
                .args(["--volume", &format!("{name}:/cache")])
                .args([
                    "--volume",
                    &format!("{}/jobs/{number}:/work", self.root.display()),
                ])
                .args([
                    name.as_str(),
                    &format!("/{name}/busybox"),
                    "sleep",
                    if number == 1040 { "600" } else { "0" },
                ]),
        )?;
        Ok(name)
    }

    fn names(&self, kind: &str, flags: &[&str]) -> Vec<String> {
        let listed = docker(
            &[
                &[kind, "ls", "--filter", &format!("label={}", self.label)],
                flags,
            ]
            .concat(),
        );
        let listed = listed
            .inspect_err(|error| eprintln!("demo: {error}"))
            .unwrap_or_default();
        listed.lines().map(str::to_owned).collect()
    }

    fn left(&self) -> impl Iterator<Item = String> {
        Self::KINDS.into_iter().flat_map(|(kind, flags)| {
            self.names(kind, flags)
                .into_iter()
                .map(move |name| format!("{kind} {name}"))
        })
    }
}

impl Drop for Stacks {
    fn drop(&mut self) {
        for (kind, flags) in Self::KINDS {
            let force: &[&str] = if kind == "container" {
                &["--force"]
            } else {
                &[]
            };
            for name in self.names(kind, flags) {
                if let Err(error) = docker(&[&[kind, "rm"], force, &[&name]].concat()) {
                    eprintln!("demo: {error}");
                }
            }
        }
    }
}
