//! Every key of the policy language, once: the parser's idea of an unknown key, the JSON Schema and the book's
//! reference all come from these tables.

use super::RuleKind::{self, *};

#[derive(Clone, Copy)]
pub(super) struct Key {
    pub name: &'static str,
    pub shape: Shape,
    pub doc: &'static str,
}

#[derive(Clone, Copy)]
pub(super) enum Shape {
    Version,
    Text,
    /// One string, or a list of them.
    Texts,
    Flag,
    Count,
    Command,
    /// A table with keys of the user's choosing.
    Strings,
    Values,
    Table(&'static [Key]),
    /// A table of named tables.
    Named(&'static [Key]),
    /// A list of inline tables: [`CONDITION`] or [`OWNS`].
    Items,
    Rules(RuleKind),
}

const fn key(name: &'static str, shape: Shape, doc: &'static str) -> Key {
    Key { name, shape, doc }
}

#[rustfmt::skip]
pub(super) const TOP: &[Key] = &[
    key("version", Shape::Version, "The version of the policy language. Required."),
    key("name", Shape::Text, "Names the policy's state. Required with a ledger. Default: the policy's absolute path."),
    key("vars", Shape::Strings, "Strings, used in any string as `${var.x}` and overridden by `--var x=…`."),
    key("docker", Shape::Table(DOCKER), "Which Docker engine to use."),
    key("guard", Shape::Table(GUARD), "Limits that hold for every rule."),
    key("lists", Shape::Named(LIST), "Sets of strings for `listed_in`."),
    key("folders", Shape::Rules(Folders), "Rules for folders, each of which goes whole or not at all."),
    key("files", Shape::Rules(Files), "Rules for files and symbolic links."),
    key("logs", Shape::Rules(Logs), "Rules for files, grouped by rotation family."),
    key("containers", Shape::Rules(Containers), "Rules for Docker containers."),
    key("networks", Shape::Rules(Networks), "Rules for Docker networks."),
    key("volumes", Shape::Rules(Volumes), "Rules for Docker volumes."),
    key("images", Shape::Rules(Images), "Rules for Docker images. Each tag is one resource."),
    key("build_cache", Shape::Rules(BuildCache), "Rules for BuildKit's cache records."),
    key("records", Shape::Rules(Records), "Rules for the entries of a registry, and what they own."),
];

#[rustfmt::skip]
pub(super) const DOCKER: &[Key] = &[
    key("host", Shape::Text, "A `unix://`, `tcp://` or `ssh://` address. Default: `DOCKER_HOST`, the current context, the default socket."),
    key("timeout", Shape::Text, "How long one request may take. Default: `\"30s\"`."),
];

#[rustfmt::skip]
pub(super) const GUARD: &[Key] = &[
    key("protect", Shape::Texts, "Path or Docker name patterns that nothing deletes."),
    key("max_deletes", Shape::Count, "A plan with more deletions is refused whole, unless `--ignore-limits`."),
    key("max_bytes", Shape::Text, "A plan that deletes more than this size is refused whole, unless `--ignore-limits`."),
    key("local_pids", Shape::Flag, "The policy's pids belong to lapse's own pid namespace, so a missing process is dead."),
];

#[rustfmt::skip]
pub(super) const LIST: &[Key] = &[
    key("command", Shape::Command, "Source: each line that this command prints."),
    key("files", Shape::Texts, "Source: the lines of the files that these patterns match."),
    key("paths", Shape::Texts, "Source: the last part of each path that these patterns match."),
    key("ignore_case", Shape::Flag, "Compare without regard to letter case."),
    key("timeout", Shape::Text, "How long `command` may take. Default: `\"10s\"`."),
    key("allow_empty", Shape::Flag, "Believe a reading with no items. Otherwise it is unknown."),
];

#[rustfmt::skip]
pub(super) const CONDITION: &[Key] = &[
    key("path", Shape::Text, "Yes if this path exists, and the plan leaves it."),
    key("container", Shape::Text, "Yes if a container of this name exists, and the plan leaves it."),
    key("linked_from", Shape::Text, "Yes if a symbolic link that matches points at or into the resource. No such link at all is unknown."),
    key("pid", Shape::Text, "Yes if the process with this id lives."),
    key("pid_file", Shape::Text, "Yes if the process named in this file lives. No file is no; an empty or garbled one is unknown."),
    key("lock", Shape::Text, "Yes if a process holds a `flock` or `fcntl` lock on this file."),
    key("git", Shape::Text, "`\"unsaved\"`: yes if deleting it would lose work in a repository at or in it."),
    key("value", Shape::Text, "Yes if this text is one of `is`."),
    key("listed_in", Shape::Text, "Yes if the list of this name holds `key`."),
    key("command", Shape::Command, "Yes if it exits 0. No if it exits 1, with nothing on stderr or with one of `no_says`. Else unknown."),
    key("exec", Shape::Command, "As `command`, inside the container. A stopped container is no."),
    key("is", Shape::Texts, "With `value`: the texts that mean yes."),
    key("key", Shape::Text, "With `listed_in`: what to look up."),
    key("user", Shape::Text, "With `exec`: the user to run as."),
    key("not", Shape::Flag, "With `value`, `listed_in`, `command` or `exec`: swap yes and no. Unknown stays unknown."),
    key("no_says", Shape::Texts, "With `command` or `exec`: texts on stderr that make exit 1 a no."),
    key("timeout", Shape::Text, "With `command` or `exec`: how long one try may take. Default: `\"10s\"`."),
    key("tries", Shape::Count, "With `command` or `exec`: no stands only if this many tries say no. Default: 1."),
    key("interval", Shape::Text, "With `tries`: the pause between them. Default: `\"1s\"`."),
];

#[rustfmt::skip]
pub(super) const OWNS: &[Key] = &[
    key("folder", Shape::Text, "A folder inside `within`."),
    key("file", Shape::Text, "A file inside `within`."),
    key("container", Shape::Text, "A container, by name or id."),
    key("network", Shape::Text, "A network, by name or id."),
    key("volume", Shape::Text, "A volume, by name."),
    key("image", Shape::Text, "An image, by name or id."),
    key("process", Shape::Text, "A process with its descendants, by pid."),
    key("within", Shape::Text, "With `folder` or `file`: the folder that the path starts at, and may not leave."),
    key("optional", Shape::Flag, "An entry that lacks the field owns nothing here, instead of being unknown."),
];

const EVERY: &[RuleKind] = &RuleKind::ALL;
const PATHS: &[RuleKind] = &[Folders, Files, Logs];
const NAMED: &[RuleKind] = &[Containers, Networks, Volumes, Images];
const SIZED: &[RuleKind] = &[Folders, Files, Logs, Containers, Volumes, Images, BuildCache, Records];

/// The keys of a rule, each with the kinds that have it.
#[rustfmt::skip]
pub(super) const RULE: &[(Key, &[RuleKind])] = &[
    (key("paths", Shape::Texts, "Patterns for the paths that the rule matches."), PATHS),
    (key("names", Shape::Texts, "Patterns for the names that the rule matches."), NAMED),
    (key("exclude", Shape::Texts, "Patterns for paths (with all below them) or names that the rule leaves alone."), &[Folders, Files, Logs, Containers, Networks, Volumes, Images]),
    (key("hidden", Shape::Flag, "Let wildcards match names that start with a dot."), PATHS),
    (key("contains", Shape::Text, "A name that must be inside the folder."), &[Folders]),
    (key("beside", Shape::Text, "A name that must be next to the folder."), &[Folders]),
    (key("age_of", Shape::Texts, "A path or pattern whose age counts too, such as `\"{parent}\"`."), &[Folders]),
    (key("prune_empty", Shape::Flag, "Also remove the folders below the fixed folder that the plan empties."), &[Files, Logs]),
    (key("labels", Shape::Texts, "`\"key\"` or `\"key=pattern\"`; all must hold."), NAMED),
    (key("exclude_labels", Shape::Texts, "`\"key\"` or `\"key=pattern\"`; any one takes an object out of the rule."), NAMED),
    (key("images", Shape::Texts, "Patterns for the image name that a container was created from."), &[Containers]),
    (key("exclude_images", Shape::Texts, "Leave containers that were created from these images alone."), &[Containers]),
    (key("include_running", Shape::Flag, "Stop and delete running containers too."), &[Containers]),
    (key("anonymous", Shape::Flag, "Match only anonymous volumes; or, if false, only named ones."), &[Volumes]),
    (key("dangling", Shape::Flag, "Match only untagged images; or, if false, only tags."), &[Images]),
    (key("all", Shape::Flag, "Match everything of the kind. Needed where there is no other selector."), &[Containers, Networks, Volumes, Images, BuildCache]),
    (key("files", Shape::Texts, "Patterns for the JSON files that hold the entries."), &[Records]),
    (key("select", Shape::Text, "With `files`: the dotted path to the entries, where a capture takes every key or index."), &[Records]),
    (key("require", Shape::Values, "With `files`: top-level values that a file must have. Others are skipped with a warning."), &[Records]),
    (key("lock", Shape::Text, "With `files`: the file that the owner also `flock`s."), &[Records]),
    (key("prune", Shape::Count, "With `files`: how many levels of emptied parents go too. Default: 0."), &[Records]),
    (key("list", Shape::Command, "Prints the entries as JSON objects, one a line or as an array."), &[Records]),
    (key("delete", Shape::Command, "With `list`: deletes one entry."), &[Records]),
    (key("id", Shape::Text, "A template for an entry's name. Default: the ledger's id, the last capture of `select`, or `{field.id}`."), &[Records]),
    (key("owns", Shape::Items, "What belongs to an entry, and goes with it."), &[Records]),
    (key("gone_after", Shape::Text, "Also remove an entry this old whose owned things are all missing."), &[Records]),
    (key("since", Shape::Text, "What age counts from: one of the kind's words, or a template that gives a time."), EVERY),
    (key("since_format", Shape::Text, "The strptime format of a `since` template."), EVERY),
    (key("retention", Shape::Text, "Due once older than this, such as `\"30d\"`; or `\"immediate\"`; or `\"off\"`, which keeps what the rule matches."), EVERY),
    (key("min_age", Shape::Text, "Only `destroy` takes anything younger. Default: `\"10min\"` for ceilings, none for retention."), EVERY),
    (key("max_count", Shape::Count, "Ceiling on the number in each group."), EVERY),
    (key("max_size", Shape::Text, "Ceiling on the rule's total, such as `\"40GB\"`."), SIZED),
    (key("min_free", Shape::Text, "Ceiling as free space on the filesystem that holds the resources: `\"20%\"` or a size."), SIZED),
    (key("keep_last", Shape::Count, "Floor: the newest N of each group."), EVERY),
    (key("keep_daily", Shape::Count, "Floor: the newest of each of the last N days that have one."), EVERY),
    (key("keep_weekly", Shape::Count, "Floor: the newest of each of the last N ISO weeks that have one."), EVERY),
    (key("keep_monthly", Shape::Count, "Floor: the newest of each of the last N months that have one."), EVERY),
    (key("keep_yearly", Shape::Count, "Floor: the newest of each of the last N years that have one."), EVERY),
    (key("group_by", Shape::Text, "A template that groups resources for floors and `max_count`. Default: the repository for images, the family for logs, else one group."), EVERY),
    (key("keep_if", Shape::Items, "Conditions, asked about what is otherwise due. One yes, or one unknown, keeps it."), EVERY),
    (key("quarantine", Shape::Text, "Move into `.lapse-trash` in the fixed folder, and purge after this long."), PATHS),
    (key("drain", Shape::Text, "How long a container or process has to exit after SIGTERM. Default: `\"5s\"`."), &[Containers, Records]),
    (key("before_delete", Shape::Command, "Run by `apply` before each deletion. If it fails, the resource stays."), EVERY),
    (key("after_delete", Shape::Command, "Run by `apply` after each deletion."), EVERY),
    (key("timeout", Shape::Text, "How long each command of the rule may take. Default: `\"60s\"`."), EVERY),
];

pub(super) fn of_rule(kind: RuleKind) -> Vec<Key> {
    RULE.iter().filter(|(_, kinds)| kinds.contains(&kind)).map(|(key, _)| *key).collect()
}
