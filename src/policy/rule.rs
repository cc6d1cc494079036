//! A checked rule: its scope, what makes a resource due, and what keeps one.

use std::sync::Arc;
use std::time::Duration;

use super::{Command, PathMatcher, Pattern, PlaceTemplate, Sizing, Template, show_bytes, show_duration};
use crate::model::ask::Layout;
use crate::model::{Clock, Glob, Text, Tries};

#[derive(Debug)]
pub struct Rule {
    pub kind: RuleKind,
    /// `KIND.NAME`.
    pub address: String,
    pub scope: Scope,
    pub vocabulary: Vocabulary,
    pub since: Since,
    pub retention: Option<Retention>,
    pub min_age: Option<Duration>,
    pub floors: Vec<(Floor, usize)>,
    pub max_count: Option<u64>,
    pub max_size: Option<u64>,
    pub min_free: Option<Sizing>,
    pub group_by: Option<Template>,
    pub keep_if: Vec<Condition>,
    pub quarantine: Option<Duration>,
    pub before_delete: Option<Command>,
    pub after_delete: Option<Command>,
    pub drain: Duration,
}

/// In the order that ceilings are met in: users before what they use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RuleKind {
    Records,
    Containers,
    Logs,
    Files,
    Folders,
    Networks,
    Volumes,
    Images,
    BuildCache,
}

#[derive(Debug)]
pub enum Scope {
    Paths(PathScope),
    Docker(DockerScope),
    Records(RecordScope),
}

#[derive(Debug)]
pub struct PathScope {
    pub paths: Vec<PathPattern>,
    pub exclude: Vec<KeepPattern>,
    pub hidden: bool,
    pub contains: Option<Text>,
    pub beside: Option<Text>,
    pub age_of: Vec<PlaceTemplate>,
    pub prune_empty: bool,
}

#[derive(Debug)]
pub struct PathPattern {
    pub glob: Glob,
    pub matcher: PathMatcher,
}

/// A path pattern that keeps. A relative one applies both at the policy's folder and at a rule's fixed folder.
#[derive(Debug)]
pub struct KeepPattern {
    pub glob: Glob,
    /// The pattern to apply below a rule's fixed folder.
    pub below_fixed: Option<Text>,
}

#[derive(Debug, Default)]
pub struct DockerScope {
    pub names: Vec<Pattern>,
    pub exclude: Vec<Pattern>,
    pub labels: Vec<LabelPattern>,
    pub exclude_labels: Vec<LabelPattern>,
    pub images: Vec<Pattern>,
    pub exclude_images: Vec<Pattern>,
    pub include_running: bool,
    /// `anonymous` for volumes, `dangling` for images.
    pub nameless: Option<bool>,
}

#[derive(Debug)]
pub struct LabelPattern {
    pub key: Pattern,
    pub value: Option<Pattern>,
}

#[derive(Debug)]
pub struct RecordScope {
    pub store: StoreKind,
    pub id: Option<Template>,
    pub owns: Vec<Owns>,
    pub gone_after: Option<Duration>,
}

#[derive(Debug)]
pub enum StoreKind {
    Ledger,
    Json { files: Vec<PathPattern>, select: Vec<Pattern>, layout: Arc<Layout>, lock: Option<Template>, prune: usize },
    Commands { list: Command, delete: Command },
}

#[derive(Debug)]
pub struct Owns {
    pub what: Owned,
    pub name: Template,
    pub optional: bool,
}

#[derive(Debug)]
pub enum Owned {
    Folder { within: Template },
    File { within: Template },
    Container,
    Network,
    Volume,
    Image,
    Process,
}

/// The placeholders that a rule's resources can have.
#[derive(Clone, Debug, Default)]
pub struct Vocabulary {
    pub captures: Vec<String>,
    /// One that ends in `.` takes any suffix.
    pub built_in: Vec<&'static str>,
}

#[derive(Debug)]
pub enum Since {
    Activity(Clock),
    Created,
    Stopped,
    Used,
    Template {
        template: Template,
        format: Option<String>,
    },
    /// A record that has no time.
    Never,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retention {
    Off,
    Immediate,
    After(Duration),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Floor {
    Last,
    Daily,
    Weekly,
    Monthly,
    Yearly,
}

#[derive(Debug)]
pub struct Condition {
    pub test: Test,
    pub not: bool,
}

#[derive(Debug)]
pub enum Test {
    Path(PlaceTemplate),
    Container(Template),
    LinkedFrom(PlaceTemplate),
    Pid(Template),
    PidFile(PlaceTemplate),
    Lock(PlaceTemplate),
    GitUnsaved,
    Value { value: Template, is: Vec<String> },
    ListedIn { list: Arc<List>, key: Template },
    Command { command: Command, tries: Tries },
    Exec { command: Command, tries: Tries, user: Option<Template> },
}

#[derive(Debug)]
pub struct List {
    pub name: String,
    pub source: ListKind,
    pub ignore_case: bool,
    pub allow_empty: bool,
}

#[derive(Debug)]
pub enum ListKind {
    Command(Command),
    Files(Vec<PlaceTemplate>),
    Paths(Vec<PlaceTemplate>),
}

impl RuleKind {
    pub const ALL: [Self; 9] = [
        Self::Folders,
        Self::Files,
        Self::Logs,
        Self::Containers,
        Self::Networks,
        Self::Volumes,
        Self::Images,
        Self::BuildCache,
        Self::Records,
    ];

    pub fn word(self) -> &'static str {
        match self {
            Self::Folders => "folders",
            Self::Files => "files",
            Self::Logs => "logs",
            Self::Containers => "containers",
            Self::Networks => "networks",
            Self::Volumes => "volumes",
            Self::Images => "images",
            Self::BuildCache => "build_cache",
            Self::Records => "records",
        }
    }

    pub fn named(word: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.word() == word)
    }
}

impl Floor {
    pub const ALL: [Self; 5] = [Self::Last, Self::Daily, Self::Weekly, Self::Monthly, Self::Yearly];

    pub fn key(self) -> &'static str {
        match self {
            Self::Last => "keep_last",
            Self::Daily => "keep_daily",
            Self::Weekly => "keep_weekly",
            Self::Monthly => "keep_monthly",
            Self::Yearly => "keep_yearly",
        }
    }
}

impl Vocabulary {
    pub fn has(&self, placeholder: &str) -> bool {
        let fits = |known: &&str| match known.ends_with('.') {
            true => placeholder.strip_prefix(known).is_some_and(|rest| !rest.is_empty()),
            false => *known == placeholder,
        };
        self.captures.iter().any(|capture| capture == placeholder) || self.built_in.iter().any(fits)
    }
}

impl Owned {
    pub fn is_docker(&self) -> bool {
        matches!(self, Self::Container | Self::Network | Self::Volume | Self::Image)
    }
}

impl Rule {
    pub fn name(&self) -> &str {
        &self.address[self.kind.word().len() + 1..]
    }

    pub fn is_off(&self) -> bool {
        self.retention == Some(Retention::Off)
    }

    pub fn has_ceiling(&self) -> bool {
        self.max_count.is_some() || self.weighs()
    }

    /// Whether it has a ceiling in bytes.
    pub fn weighs(&self) -> bool {
        self.max_size.is_some() || self.min_free.is_some()
    }

    pub fn paths(&self) -> Option<&PathScope> {
        match &self.scope {
            Scope::Paths(scope) => Some(scope),
            _ => None,
        }
    }

    pub fn docker(&self) -> Option<&DockerScope> {
        match &self.scope {
            Scope::Docker(scope) => Some(scope),
            _ => None,
        }
    }

    pub fn records(&self) -> Option<&RecordScope> {
        match &self.scope {
            Scope::Records(scope) => Some(scope),
            _ => None,
        }
    }

    pub fn uses_ledger(&self) -> bool {
        self.records().is_some_and(|scope| matches!(scope.store, StoreKind::Ledger))
    }

    pub fn owns(&self) -> &[Owns] {
        self.records().map_or(&[], |scope| &scope.owns)
    }

    pub fn mentions_docker(&self) -> bool {
        self.docker().is_some()
            || self.owns().iter().any(|owns| owns.what.is_docker())
            || self.keep_if.iter().any(|condition| matches!(condition.test, Test::Container(_)))
    }

    /// `retention 14d, keep last 3`.
    pub fn terms(&self, retention: Option<Retention>) -> String {
        let retention = retention.map(|retention| match retention {
            Retention::Off => "retention off".into(),
            Retention::Immediate => "retention immediate".into(),
            Retention::After(span) => format!("retention {}", show_duration(span)),
        });
        let floors = self.floors.iter().map(|(floor, count)| format!("{} {count}", floor.key().replace('_', " ")));
        let rest = [
            self.max_count.map(|count| format!("max count {count}")),
            self.max_size.map(|size| format!("max size {}", show_bytes(size))),
            self.min_free.map(|free| format!("min free {free}")),
            self.quarantine.map(|span| format!("quarantine {}", show_duration(span))),
        ];
        retention.into_iter().chain(floors).chain(rest.into_iter().flatten()).collect::<Vec<_>>().join(", ")
    }
}
