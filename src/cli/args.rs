//! The command line's grammar.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ColorChoice, Parser, Subcommand, ValueEnum};

use lapse::view::Format;
use lapse::{Policy, Selection, ShownSizes};

type Cause = Box<dyn std::error::Error + Send + Sync>;

const EXIT_CODES: &str = "Exit codes:
  0  done, or nothing to do
  1  nothing was changed: bad usage or policy, not confirmed, or a guard refused
  2  only with `plan --detailed-exitcode`: there is something to delete
  3  incomplete: something is unknown, or a deletion failed";

/// Terraform for cleanup: plan and apply retention policies over folders, logs, Docker objects and
/// records.
#[derive(Parser)]
#[command(name = "lapse", bin_name = "lapse", version, after_help = EXIT_CODES, max_term_width = 80)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
#[command(next_help_heading = "Common options")]
pub struct Common {
    /// The policy: a file, or a folder of *.toml files [default: ./lapse.toml, $LAPSE_POLICY,
    /// ~/.config/lapse, /etc/lapse]
    #[arg(long = "policy", global = true, value_name = "FILE|DIR")]
    pub given_policy: Option<PathBuf>,
    #[arg(skip)]
    pub policy: PathBuf,
    #[arg(skip)]
    pub found: super::location::Found,
    /// Override a variable of the policy
    #[arg(long = "var", global = true, value_name = "K=V", value_parser = pair)]
    pub vars: Vec<(String, String)>,
    /// Override variables from a TOML file of name = "value"; --var wins over it
    #[arg(long = "var-file", global = true, value_name = "FILE")]
    pub var_files: Vec<PathBuf>,
    /// markdown is for `plan`; dot and mermaid are for `graph`
    #[arg(long, global = true, default_value = "text", ignore_case = true)]
    pub format: Format,
    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto")]
    pub color: ColorChoice,
    /// List everything
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    pub verbose: u8,
    /// Print only totals, warnings and errors
    #[arg(short, long, global = true, conflicts_with = "verbose")]
    pub quiet: bool,
    /// Exit 3 after any warning that `[guard]` allow does not name
    #[arg(long, global = true)]
    pub deny_warnings: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Delete idle build output, caches and worktrees; needs no policy
    Clean(CleanArgs),
    /// Show what fills the disk, and what `clean` would free
    Scan {
        #[arg(default_value = ".")]
        path: PathBuf,
    },
    /// Write a starter policy from what a scan finds, with every rule off
    Init {
        /// Write this recipe instead
        #[arg(long, value_name = "NAME", value_parser = clap::builder::PossibleValuesParser::new(super::recipes::RECIPES.iter().map(|recipe| recipe.name)))]
        recipe: Option<String>,
    },
    /// Check the policy, reading nothing else and running nothing
    Validate,
    /// Run the policy's [[test]] tables on the hosts that they describe; touches no disk, engine or command
    Test,
    /// Show what would be deleted, in order, and why the rest stays
    Plan(PlanArgs),
    /// Show the plan, ask, and delete
    Apply(ApplyArgs),
    /// Delete the selected things now, whatever their age
    Destroy(DestroyArgs),
    /// Explain why one thing goes or stays
    Why {
        /// A path, a record's id, or a name in an engine or a cluster
        #[arg(value_parser = filled())]
        name: OsString,
        #[command(flatten)]
        select: Select,
        #[command(flatten)]
        elsewhere: Elsewhere,
    },
    /// Print the dependency graph, as dot or mermaid
    Graph(Select),
    /// Count what each rule matches and finds due
    Status {
        /// Make no Docker call, run no command and measure no tree
        #[arg(long, conflicts_with = "snapshot")]
        light: bool,
        #[command(flatten)]
        elsewhere: Elsewhere,
    },
    /// Save what this host looks like to the policy, for planning elsewhere
    Snapshot {
        /// Where to write it
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
    },
    /// Apply now, and again at an interval
    Watch(WatchArgs),
    /// Work with the ledger
    #[command(subcommand)]
    Record(RecordCommand),
    /// Keep something while it is in use; says whether it is whole or gone
    Lease(LeaseArgs),
    /// Answer an owner's requests: JSON-RPC 2.0, a message to a line, on stdin and stdout
    Serve {
        /// Print the protocol's JSON Schema instead
        #[arg(long)]
        schema: bool,
    },
    /// Show what was deleted, when and why
    History {
        /// Show only what had this path or name, or was in this folder
        #[arg(value_parser = filled())]
        name: Option<OsString>,
        /// Show only what is from this time on, or from a span such as 2d
        #[arg(long, value_name = "WHEN")]
        since: Option<String>,
        /// Show only this run
        #[arg(long, value_name = "ID")]
        run: Option<String>,
    },
    /// Bring back what is in the trash, or a removed entry
    #[command(arg_required_else_help = true)]
    Restore(RestoreArgs),
    /// List or empty what is quarantined
    #[command(subcommand)]
    Trash(TrashCommand),
    /// Print the least Kubernetes roles that the policy needs, and their bindings, as YAML
    #[cfg(feature = "kubernetes")]
    Rbac {
        /// The name of each role and binding
        #[arg(long, default_value = "lapse", value_parser = word)]
        name: String,
        /// The ServiceAccount that gets the roles
        #[arg(long, default_value = "lapse/lapse", value_name = "NAMESPACE/NAME", value_parser = account)]
        account: (String, String),
    },
    /// Print the policy's JSON Schema
    Schema,
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    Man,
}

#[derive(Subcommand)]
pub enum TrashCommand {
    /// List what is quarantined
    List,
    /// Purge it now, or just what had this name
    Empty {
        #[arg(value_parser = filled())]
        name: Option<OsString>,
        /// Go on although the plan is over a max_deletes or max_bytes
        #[arg(long)]
        ignore_limits: bool,
        #[command(flatten)]
        confirm: Confirm,
    },
}

impl Command {
    /// Whether it deletes without asking.
    pub fn deletes_unasked(&self) -> bool {
        match self {
            Self::Apply(ApplyArgs { confirm, .. })
            | Self::Destroy(DestroyArgs { confirm, .. })
            | Self::Trash(TrashCommand::Empty { confirm, .. }) => confirm.yes && !confirm.dry_run,
            Self::Watch(args) => !args.dry_run,
            Self::Serve { schema } => !schema,
            _ => false,
        }
    }
}

/// Another time, or other hosts.
#[derive(Args)]
pub struct Elsewhere {
    /// As of a time, or a span ahead such as +30d
    #[arg(long, value_name = "WHEN", allow_hyphen_values = true)]
    pub at: Option<String>,
    /// From a snapshot, with no access to the host; repeat it, or name a folder, for a fleet
    #[arg(long, value_name = "FILE|DIR")]
    pub snapshot: Vec<PathBuf>,
}

/// For when a disk is full.
#[derive(Args, Clone, Copy)]
pub struct Incident {
    /// Free this much, oldest first, through the selected rules that are not "off"
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub free: Option<u64>,
    /// How to list the plan; by size it measures everything
    #[arg(long, value_name = "ORDER", default_value = "step", ignore_case = true)]
    pub sort: Order,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Order {
    Step,
    Size,
}

#[derive(Args, Clone, Default)]
pub struct Select {
    /// Delete only what this rule, or the rules of this kind, find due
    #[arg(long, value_name = "RULE|KIND")]
    pub only: Vec<String>,
    /// Delete nothing through this rule, or the rules of this kind
    #[arg(long, value_name = "RULE|KIND")]
    pub except: Vec<String>,
    /// Leave the engine and its rules out; what containers mount now, or mounted at the last apply, stays
    #[arg(long)]
    pub without_docker: bool,
    /// Delete only what has this value for a capture or placeholder; values of one key are
    /// alternatives
    #[arg(long = "where", value_name = "KEY=VALUE", value_parser = filled_pair)]
    pub filters: Vec<(String, String)>,
    /// Replace each selected rule's retention, other than "off"; 0 is any age
    #[arg(long, value_name = "DURATION", value_parser = age)]
    pub older_than: Option<Duration>,
    /// Go on although the plan is over a max_deletes, max_bytes or max_share, the clock has jumped, a mount or store has gone, or a keep_if suddenly keeps almost nothing
    #[arg(long)]
    pub ignore_limits: bool,
}

impl Select {
    pub fn selection(&self) -> Selection {
        let Self {
            only,
            except,
            without_docker,
            filters,
            older_than,
            ignore_limits,
        } = self.clone();
        Selection {
            only,
            except,
            filters,
            older_than,
            without_docker,
            ignore_limits,
            ..Selection::all()
        }
    }
}

impl Incident {
    /// Adds `--free`, and the sizes that `--sort` and `--metrics` show.
    pub fn with(self, selection: Selection, has_metrics: bool) -> Selection {
        let sizes = match self.sort {
            Order::Size => ShownSizes::All,
            Order::Step if has_metrics => ShownSizes::Overdue,
            Order::Step => ShownSizes::Cheap,
        };
        Selection {
            free: self.free,
            sizes,
            ..selection
        }
    }
}

#[derive(Args)]
pub struct PlanArgs {
    #[command(flatten)]
    pub select: Select,
    #[command(flatten)]
    pub incident: Incident,
    /// Let --older-than apply to rules that are "off" too
    #[arg(long, requires = "older_than", conflicts_with_all = ["out", "metrics"])]
    pub include_off: bool,
    /// Exit 2 if there is something to delete (with --against: newly)
    #[arg(long)]
    pub detailed_exitcode: bool,
    /// Save the plan for `apply FILE`
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub elsewhere: Elsewhere,
    /// Compare with the policy at a git ref, or in a file or folder
    #[arg(long, value_name = "REF|FILE")]
    pub against: Option<String>,
    /// Run no command from the policy; their answers are unknown
    #[arg(long)]
    pub no_exec: bool,
    /// Write a Prometheus text file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["snapshot", "at"])]
    pub metrics: Option<PathBuf>,
}

#[derive(Args, Clone, Copy)]
pub struct Confirm {
    /// Do not ask
    #[arg(short, long)]
    pub yes: bool,
    /// Stop before the question
    #[arg(long)]
    pub dry_run: bool,
    /// How long to wait for another apply of this policy [default: none; 60s for destroy]
    #[arg(long, value_name = "DURATION", value_parser = interval)]
    pub lock_timeout: Option<Duration>,
}

#[derive(Args)]
pub struct CleanArgs {
    /// The folder to clean; nothing outside it is deleted
    #[arg(default_value = ".")]
    pub path: PathBuf,
    /// Take what has been idle this long; 0 is any age [default: 30d]
    #[arg(long, value_name = "DURATION", value_parser = age)]
    pub older_than: Option<Duration>,
    /// Pick from a list what goes
    #[arg(short, long, conflicts_with = "yes")]
    pub interactive: bool,
    /// If that frees less than this, take younger things too
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub free: Option<u64>,
    /// Take only this, such as node_modules, caches or images
    #[arg(long, value_name = "WHAT")]
    pub only: Vec<String>,
    /// Leave this alone
    #[arg(long, value_name = "WHAT")]
    pub except: Vec<String>,
    /// Accept a risk that lapse has named, such as hidden-mounts
    #[arg(long, value_name = "CODE")]
    pub allow: Vec<String>,
    #[command(flatten)]
    pub confirm: Confirm,
    /// Do not ask Docker what its containers have mounted
    #[arg(long)]
    pub without_docker: bool,
    /// Go on although the clock has jumped
    #[arg(long)]
    pub ignore_limits: bool,
}

#[derive(Args)]
pub struct RestoreArgs {
    /// A path, or a record's id
    #[arg(value_parser = filled(), required_unless_present_any = ["run", "last"])]
    pub name: Option<OsString>,
    /// Bring back all that the latest run removed
    #[arg(long, conflicts_with = "run")]
    pub last: bool,
    /// Bring back all that this run removed
    #[arg(long, value_name = "ID")]
    pub run: Option<String>,
    /// Put paths into this folder, and not where they were
    #[arg(long, value_name = "DIR")]
    pub to: Option<PathBuf>,
}

#[derive(Args)]
pub struct ApplyArgs {
    /// A saved plan: delete only what is in both it and a fresh one
    pub plan: Option<PathBuf>,
    /// Pick from a list which of the deletions go ahead
    #[arg(short, long, conflicts_with_all = ["yes", "plan"])]
    pub interactive: bool,
    #[command(flatten)]
    pub select: Select,
    #[command(flatten)]
    pub incident: Incident,
    #[command(flatten)]
    pub confirm: Confirm,
    /// Write a Prometheus text file
    #[arg(long, value_name = "FILE")]
    pub metrics: Option<PathBuf>,
}

#[derive(Args)]
pub struct DestroyArgs {
    /// The rule, or kind, to select from
    pub rule: Option<String>,
    /// Paths (or the last part of one), record ids, or names in an engine or a cluster
    #[arg(value_name = "ID", value_parser = filled())]
    pub ids: Vec<OsString>,
    /// Select from this rule or kind, in place of RULE; repeat it for more
    #[arg(long, value_name = "RULE|KIND", conflicts_with = "rule")]
    pub only: Vec<String>,
    /// Select what has this value for a capture or placeholder; values of one key are alternatives
    #[arg(long = "where", value_name = "KEY=VALUE", value_parser = filled_pair)]
    pub filters: Vec<(String, String)>,
    /// Select everything
    #[arg(long, conflicts_with_all = ["ids", "filters"])]
    pub all: bool,
    /// Leave the engine and its rules out; what containers mount now, or mounted at the last apply, stays
    #[arg(long)]
    pub without_docker: bool,
    /// Go on although the plan is over a max_deletes, max_bytes or max_share, the clock has jumped, or a mount or store has gone
    #[arg(long)]
    pub ignore_limits: bool,
    /// Also delete what is leased
    #[arg(long)]
    pub ignore_leases: bool,
    #[command(flatten)]
    pub confirm: Confirm,
}

#[derive(Args)]
#[command(group = clap::ArgGroup::new("term").required(true), override_usage = "lapse lease [OPTIONS] <NAME> <--for <DURATION>|--release|-- <COMMAND>...>")]
pub struct LeaseArgs {
    /// A path, a record's id, or a name in an engine or a cluster; it need not exist yet
    #[arg(value_parser = filled())]
    pub name: OsString,
    /// For this long from now; give it again to renew the lease
    #[arg(long = "for", value_name = "DURATION", value_parser = pause, group = "term")]
    pub span: Option<Duration>,
    /// End the lease
    #[arg(long, group = "term")]
    pub release: bool,
    /// Who holds it; each holder has a lease of its own
    #[arg(long = "as", value_name = "NAME", value_parser = word)]
    pub holder: Option<String>,
    /// For as long as this command lives; lapse exits as it does
    #[arg(last = true, group = "term")]
    pub command: Vec<OsString>,
}

#[derive(Args)]
pub struct WatchArgs {
    /// Agree that each apply deletes without asking
    #[arg(short, long, required_unless_present = "dry_run")]
    pub yes: bool,
    /// Only plan each time, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Also apply within seconds of a min_free or min_free_inodes being broken
    #[arg(long)]
    pub on_low_space: bool,
    /// The pause between applies
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = pause)]
    pub every: Duration,
    #[command(flatten)]
    pub select: Select,
    /// How long to wait for another apply of this policy
    #[arg(long, value_name = "DURATION", value_parser = interval)]
    pub lock_timeout: Option<Duration>,
    /// Write a Prometheus text file after each apply
    #[arg(long, value_name = "FILE")]
    pub metrics: Option<PathBuf>,
}

#[derive(Subcommand)]
pub enum RecordCommand {
    /// Note an entry; call it before creating the thing
    Add {
        rule: String,
        #[arg(value_parser = word)]
        id: String,
        #[arg(value_name = "KEY=VALUE", value_parser = pair)]
        fields: Vec<(String, String)>,
        /// The entry's group
        #[arg(long, value_parser = word)]
        group: Option<String>,
        /// Open the group again after a destroy
        #[arg(long)]
        reopen: bool,
    },
    /// Read what is alive now from stdin: JSON objects with an id, one a line
    Sync {
        rule: String,
        /// The group whose live entries these are
        #[arg(long, value_parser = word)]
        group: Option<String>,
        /// Accept input that is empty, or leaves out nearly all of the group
        #[arg(long)]
        allow_empty: bool,
    },
    /// Drop an entry, and leave what it owned
    Forget { rule: String, id: String },
    /// List a rule's entries
    List {
        rule: String,
        /// List only this group
        #[arg(long, value_parser = word)]
        group: Option<String>,
    },
}

#[derive(Debug, thiserror::Error)]
enum BadValue {
    #[error("write it as KEY=VALUE")]
    NotAPair,
    #[error("it is empty; is a variable unset?")]
    Empty,
    #[error("it cannot be zero")]
    Zero,
}

fn pair(text: &str) -> Result<(String, String), BadValue> {
    match text.split_once('=') {
        Some((key, value)) if !key.is_empty() => Ok((key.into(), value.into())),
        _ => Err(BadValue::NotAPair),
    }
}

#[cfg(feature = "kubernetes")]
fn account(text: &str) -> Result<(String, String), &'static str> {
    match text.split('/').collect::<Vec<_>>()[..] {
        [namespace, name] if !namespace.is_empty() && !name.is_empty() => {
            Ok((namespace.into(), name.into()))
        }
        _ => Err("write NAMESPACE/NAME"),
    }
}

fn word(text: &str) -> Result<String, BadValue> {
    if text.trim().is_empty() {
        Err(BadValue::Empty)
    } else {
        Ok(text.into())
    }
}

fn filled_pair(text: &str) -> Result<(String, String), BadValue> {
    let (key, value) = pair(text)?;
    Ok((key, word(&value)?))
}

fn age(text: &str) -> Result<Duration, Cause> {
    Ok(Policy::duration(text, false)?)
}

fn size(text: &str) -> Result<u64, Cause> {
    Ok(Policy::size(text)?)
}

fn interval(text: &str) -> Result<Duration, Cause> {
    Ok(Policy::duration(text, true)?)
}

fn pause(text: &str) -> Result<Duration, Cause> {
    let span = interval(text)?;
    if span.is_zero() {
        Err(BadValue::Zero.into())
    } else {
        Ok(span)
    }
}

/// A name of any bytes that is not empty.
fn filled() -> impl clap::builder::TypedValueParser<Value = OsString> {
    use clap::builder::{OsStringValueParser, TypedValueParser};
    OsStringValueParser::new().try_map(|name| word(&name.to_string_lossy()).map(|_| as_meant(name)))
}

/// lapse prints a line break in a name as `\n`, and takes it back so, unless a path has that very name.
fn as_meant(name: OsString) -> OsString {
    match name
        .to_str()
        .filter(|text| text.contains('\\') && std::fs::symlink_metadata(text).is_err())
    {
        Some(text) => lapse::view::name(text),
        None => name,
    }
}
