//! The folders that the common ecosystems make, and can make again.

/// What proves a folder to be a tool's, since `target` or `build` could be anybody's.
#[derive(Debug)]
pub enum Proof {
    /// A pattern for a name next to it.
    Beside(&'static str),
    /// A name in it.
    Contains(&'static str),
    /// Its name is enough.
    Name,
}

#[derive(Debug)]
pub struct Artefact {
    /// The name of the rule that `init` writes for it.
    pub rule: &'static str,
    pub what: &'static str,
    pub names: &'static [&'static str],
    pub proof: Proof,
}

const fn beside(
    rule: &'static str,
    what: &'static str,
    names: &'static [&'static str],
    marker: &'static str,
) -> Artefact {
    Artefact {
        rule,
        what,
        names,
        proof: Proof::Beside(marker),
    }
}

const fn containing(
    rule: &'static str,
    what: &'static str,
    names: &'static [&'static str],
    marker: &'static str,
) -> Artefact {
    Artefact {
        rule,
        what,
        names,
        proof: Proof::Contains(marker),
    }
}

const fn named(rule: &'static str, what: &'static str, names: &'static [&'static str]) -> Artefact {
    Artefact {
        rule,
        what,
        names,
        proof: Proof::Name,
    }
}

#[rustfmt::skip]
pub static ARTEFACTS: &[Artefact] = &[
    beside("node_modules", "npm dependencies", &["node_modules"], "package.json"),
    beside("js_build", "JavaScript build", &[".next", ".nuxt", ".svelte-kit", ".turbo", ".parcel-cache", ".angular"], "package.json"),
    beside("cargo_target", "Cargo build", &["target"], "Cargo.toml"),
    beside("maven_target", "Maven build", &["target"], "pom.xml"),
    beside("sbt_target", "sbt build", &["target"], "build.sbt"),
    beside("gradle_build", "Gradle build", &["build", ".gradle"], "{build,settings}.gradle{,.kts}"),
    containing("cmake_build", "CMake build", &["build", "cmake-build-debug", "cmake-build-release"], "CMakeFiles"),
    containing("virtualenvs", "Python environment", &[".venv", "venv", "env", ".env"], "pyvenv.cfg"),
    named("bytecode", "Python cache", &["__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"]),
    named("tox", "tox environments", &[".tox", ".nox"]),
    beside("pixi", "Pixi environments", &[".pixi"], "pixi.lock"),
    beside("dotnet_build", ".NET build", &["bin", "obj"], "*.{cs,fs,vb}proj"),
    beside("composer", "Composer dependencies", &["vendor"], "composer.json"),
    beside("mix_build", "Mix build", &["_build", "deps"], "mix.exs"),
    beside("dune_build", "Dune build", &["_build"], "dune-project"),
    beside("swift_build", "Swift build", &[".build"], "Package.swift"),
    beside("pods", "CocoaPods", &["Pods"], "Podfile"),
    beside("dart_build", "Dart build", &[".dart_tool", "build"], "pubspec.yaml"),
    beside("zig_build", "Zig build", &[".zig-cache", "zig-cache", "zig-out"], "build.zig"),
    beside("stack_work", "Haskell build", &[".stack-work", "dist-newstyle"], "{stack.yaml,cabal.project,*.cabal}"),
    containing("terraform", "Terraform providers", &[".terraform"], "providers"),
    beside("unity", "Unity library", &["Library"], "ProjectSettings"),
    beside("godot", "Godot cache", &[".godot"], "project.godot"),
];

/// The names of logs. A database's `000003.log` is its data, so a name needs more than digits.
pub const LOGS: &str = "{*[!0-9]*.{log,log.gz,log[.-][0-9]*},{syslog,messages,*_log}{,[.-][0-9]*}}";

/// What a `CACHEDIR.TAG` starts with, by the Cache Directory Tagging Specification.
pub const CACHE_SIGNATURE: &[u8] = b"Signature: 8a477f597d28d172789f06886806bc55";

/// Installed software and containers' files have folders that look like a project's, and cannot be made
/// again from it.
pub fn is_installed(path: &[u8], name: &[u8]) -> bool {
    let is_an_id = name.len() == 64 && name.iter().all(u8::is_ascii_hexdigit);
    is_an_id
        || name.starts_with(b"io.containerd.")
        // A runner's own programs, and an unpacked Electron application.
        || name.starts_with(b"externals")
        || path.ends_with(b"/resources/app")
        || name == b"app.asar.unpacked"
        || matches!(path, b"/usr" | b"/nix" | b"/snap")
        || matches!(
            name,
            b".git"
                | b"site-packages"
                | b"node_modules"
                | b"overlay"
                | b"overlay2"
                | b"fuse-overlayfs"
                | b"_data"
                | b"_actions"
                | b"_tool"
        )
}
