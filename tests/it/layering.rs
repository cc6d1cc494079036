//! The table of which module may use which, and the promises that rest on it.

use std::path::{Path, PathBuf};

use petgraph::algo::tarjan_scc;
use petgraph::graph::DiGraph;

use crate::harness::REPOSITORY;

const BELOW_THE_API: &str = "model policy plan render os state leases providers verify scan formats engine Error ErrorKind error";

/// `src/cli` is a crate of its own, so the compiler keeps it to the public API.
const MAY_USE: [(&str, &[&str]); 14] = [
    ("model", &[]),
    ("verify", &["model"]),
    ("policy", &["model"]),
    ("plan", &["model policy"]),
    ("render", &["model policy"]),
    ("state", &["model"]),
    ("os", &["model policy"]),
    ("leases", &["model os state"]),
    (
        "providers",
        &["model policy plan os state leases verify provider"],
    ),
    ("scan", &["model policy os providers"]),
    (
        "formats",
        &["model policy plan os providers Error ErrorKind Plan"],
    ),
    ("engine", &[BELOW_THE_API, THE_API]),
    ("api", &[BELOW_THE_API, THE_API, "provider"]),
    ("view", &[BELOW_THE_API, THE_API]),
];

const THE_API: &str = "api view Action Builder Cancel Entry Event Explanation Lapse Outcome Plan Policy Report Resource \
    Leased Ledger Presence Restored Review Scan Synced Term Selection ShownSizes Summary Sweep Target Warning";

/// What is compiled only for tests, besides the `tests` module at the end of a file.
const ONLY_TESTS: [&str; 2] = ["providers/properties", "policy/fuzz.rs"];

/// A file of the product, without its comments and its tests.
struct Source {
    /// Relative to `src`.
    path: PathBuf,
    code: String,
}

fn sources(below: impl AsRef<Path>) -> Vec<Source> {
    let path = below.as_ref();
    let whole = Path::new(REPOSITORY).join("src").join(path);
    if ONLY_TESTS.iter().any(|tests| path.starts_with(tests)) {
        return Vec::new();
    }
    if whole.is_dir() {
        return whole
            .read_dir()
            .unwrap()
            .flat_map(|entry| sources(path.join(entry.unwrap().file_name())))
            .collect();
    }
    let text = std::fs::read_to_string(whole).unwrap();
    let product = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let lines: Vec<_> = product
        .lines()
        .filter(|line| !line.trim_start().starts_with("//"))
        .collect();
    vec![Source {
        path: path.into(),
        code: lines.join("\n"),
    }]
}

/// However the code is broken into lines.
fn files_that_say(below: &str, words: &[&str]) -> Vec<String> {
    let packed = |text: &str| text.split_whitespace().collect::<String>();
    let found = sources(below).into_iter().filter(|source| {
        let code = packed(&source.code);
        words.iter().any(|word| code.contains(&packed(word)))
    });

    found
        .map(|source| source.path.display().to_string())
        .collect()
}

#[test]
fn each_module_uses_only_what_the_table_allows() {
    let entries = Path::new(REPOSITORY).join("src").read_dir().unwrap();
    assert_eq!(
        entries
            .filter(|entry| entry.as_ref().unwrap().path().is_dir())
            .count(),
        MAY_USE.len() + 1
    );
    for (module, allowed) in MAY_USE {
        for Source { path, code } in sources(module) {
            let used = code.split("crate::").skip(1).flat_map(first_names);
            for used in used.filter(|used| *used != module) {
                assert!(
                    allowed
                        .iter()
                        .any(|names| names.split_whitespace().any(|it| it == used)),
                    "{} uses crate::{used}",
                    path.display()
                );
            }
        }
    }
}

/// The name that a path starts with, or those of a list: `a` for `a::b`, and `a` and `c` for
/// `{a::b, c}`.
fn first_names(text: &str) -> Vec<&str> {
    let paths = match text.strip_prefix('{') {
        Some(list) => list
            .split('}')
            .next()
            .unwrap()
            .split(',')
            .map(str::trim)
            .collect(),
        None => vec![text],
    };
    let names = paths.into_iter().filter_map(|path| {
        path.split(|c: char| !c.is_alphanumeric() && c != '_')
            .next()
    });
    names.filter(|name| !name.is_empty()).collect()
}

#[test]
fn the_planner_and_the_views_touch_no_disk_socket_or_clock() {
    let contact = [
        "std::fs",
        "std::net",
        "std::env",
        "std::process",
        "rustix",
        "::now()",
        "TimeZone::system",
        ".exists()",
        "println!",
        "crate::os",
        "crate::state",
        "super::io",
    ];
    for module in ["model", "plan", "render", "verify"] {
        assert_eq!(files_that_say(module, &contact), [""; 0]);
    }
    let is_pure_part = |path: &String| {
        ["/keys", "/readings", "/graph", "/given", "/testing"]
            .iter()
            .any(|part| path.contains(part))
    };
    let impure: Vec<_> = files_that_say("providers", &contact)
        .into_iter()
        .filter(is_pure_part)
        .collect();
    assert_eq!(impure, [""; 0]);
}

#[test]
fn the_planner_names_no_kind() {
    let kinds = [
        "docker",
        "container",
        "network",
        "volume",
        "image",
        "build_cache",
        "ledger",
        "kubernetes",
        "namespace",
        "records",
        "folders",
    ];
    for Source { path, code } in sources("plan") {
        let code = code.to_lowercase();
        let named: Vec<_> = kinds.iter().filter(|kind| code.contains(*kind)).collect();
        assert!(named.is_empty(), "{} names {named:?}", path.display());
        assert!(
            !code.contains(".word() =="),
            "{} tells kinds apart by their words",
            path.display()
        );
    }
}

#[test]
fn the_planner_has_no_circle_of_imports() {
    let sources = sources("plan");
    let module_of =
        |source: &Source| match source.path.strip_prefix("plan").unwrap().with_extension("") {
            path if path.ends_with("mod") => path.parent().unwrap().to_owned(),
            path => path,
        };
    let modules: Vec<PathBuf> = sources.iter().map(module_of).collect();
    let number = |module: &Path| {
        modules
            .iter()
            .position(|other| other == module)
            .map(|number| number as u32)
    };
    let mut imports = Vec::new();
    for (module, source) in modules.iter().zip(&sources) {
        let parent = module.parent().unwrap_or(module);
        for (prefix, base) in [
            ("super::", parent),
            ("crate::plan::", Path::new("")),
            ("\nmod ", module),
        ] {
            for name in source.code.split(prefix).skip(1).flat_map(first_names) {
                // A name that is no module is an item of `base` itself.
                imports.extend(number(module).zip(number(&base.join(name)).or(number(base))));
            }
        }
    }
    let known = number(Path::new("due"))
        .zip(number(Path::new("ages")))
        .unwrap();
    assert!(imports.contains(&known), "the imports were not understood");
    for circle in tarjan_scc(&DiGraph::<(), ()>::from_edges(imports)) {
        let circle: Vec<_> = circle
            .iter()
            .map(|member| &modules[member.index()])
            .collect();
        assert_eq!(circle.len(), 1, "{circle:?} import each other");
    }
}

#[test]
fn there_is_one_way_to_delete() {
    assert_eq!(
        files_that_say("", &["Permits { world"]),
        ["engine/apply/work.rs"]
    );
    let mut callers = files_that_say(
        "",
        &[
            "remover.remove_files(",
            "remover.remove_folders(",
            "engine.remove(",
            "stores::remove(",
            "os::stop(",
            "client.delete(",
        ],
    );
    callers.sort();
    assert_eq!(
        callers,
        [
            "docker/provider",
            "files/io/apply",
            "kubernetes/io/apply",
            "records/io/apply"
        ]
        .map(|file| format!("providers/{file}.rs"))
    );
}

#[test]
fn the_network_libraries_stay_inside_the_providers() {
    let users = files_that_say("", &["tokio::", "kube::"]);
    let outside: Vec<_> = users
        .into_iter()
        .filter(|path| {
            ![
                "providers/docker/io/engine/",
                "providers/kubernetes/io/",
                "providers/http/",
            ]
            .iter()
            .any(|own| path.starts_with(own))
        })
        .collect();
    assert_eq!(outside, [""; 0]);
}

#[test]
fn the_provider_for_registries_has_only_the_public_api_and_the_plumbing() {
    for Source { path, code } in sources("providers/registry") {
        let is_allowed =
            |rest: &str| rest.starts_with("provider::") || rest.starts_with("providers::http");
        assert!(
            code.split("crate::").skip(1).all(is_allowed),
            "{}",
            path.display()
        );
        let climbs_out = if path.ends_with("mod.rs") {
            "super::"
        } else {
            "super::super"
        };
        assert!(!code.contains(climbs_out), "{}", path.display());
    }
}

#[test]
fn no_error_is_a_bare_string() {
    assert_eq!(
        files_that_say("", &["(), String>", "Self, String>", "Err(format!("]),
        [""; 0]
    );
}

#[test]
fn the_library_leaves_its_host_program_alone() {
    let words = [
        "println!",
        "print!",
        "io::stdout",
        "io::stderr",
        "env::var",
        "env::set_var",
        "current_exe",
        "signal_hook",
        "process::exit",
        "build_global",
        "TimeZone::system",
        "static mut",
        "panic::set_hook",
    ];
    let is_of_the_library = |path: &String| !path.starts_with("cli/") && path != "main.rs";
    let found: Vec<_> = files_that_say("", &words)
        .into_iter()
        .filter(is_of_the_library)
        .collect();
    assert_eq!(found, [""; 0]);

    for Source { path, code } in sources("")
        .into_iter()
        .filter(|it| is_of_the_library(&it.path.display().to_string()))
    {
        let is_mutable = |line: &&str| {
            line.trim_start_matches("pub ").starts_with("static ")
                && ["Lock", "Mutex", "Atomic", "Cell"]
                    .iter()
                    .any(|it| line.contains(it))
                // It is made from a constant, and never changes.
                && !line.contains("LazyLock<Catalogue>")
        };
        assert_eq!(code.lines().find(is_mutable), None, "{}", path.display());
    }
}
