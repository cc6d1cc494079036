//! Each entry of the catalogue, on files that are laid out as its tool does it.

use super::*;

/// An entry, the files that it is tried on, and the folders that go. All other files have to stay.
/// A `%` stands for a space.
#[rustfmt::skip]
const GOING: &[(&str, &str, &str)] = &[
    ("node_modules", "p/package.json p/node_modules/a/i.js lone/node_modules/a", "p/node_modules"),
    ("js_build", "p/package.json p/.next/a p/.turbo/config.json p/.turbo/cache/a", "p/.next p/.turbo/cache"),
    ("cargo_target", "p/Cargo.toml p/target/debug/a photos/target/a any/.rustc_info.json any/CACHEDIR.TAG", "any p/target"),
    ("cargo_target", "p/Cargo.toml p/target/debug/a p/target/criterion/a p/target/deploy/a-keypair.json", "p/target/debug"),
    ("maven_target", "p/pom.xml p/target/a.jar", "p/target"),
    ("sbt_target", "p/build.sbt p/target/a p/project/build.properties p/project/target/a", "p/project/target p/target"),
    ("gradle_build", "p/build.gradle.kts p/.cxx/a p/build/classes/a p/build/outputs/apk/a p/build/outputs/mapping/a", "p/.cxx p/build/classes p/build/outputs/apk"),
    ("cmake_build", "p/CMakeLists.txt p/b1/CMakeCache.txt q/out/x64/CMakeCache.txt Downloads/CMakeCache.txt build/CMakeCache.txt build/CMakeLists.txt", "p/b1 q/out/x64"),
    ("virtualenvs", "p/uv.lock p/deps/pyvenv.cfg p/deps/lib/3/site-packages/six-1.dist-info/a new/venv/pyvenv.cfg new/venv/lib/3/site-packages/pip-1.dist-info/a", "new/venv p/deps"),
    ("virtualenvs", "p/.venv/pyvenv.cfg p/.venv/lib/3/site-packages/six-1.dist-info/a q/env/pyvenv.cfg q/env/mine.py r/.venv/pyvenv.cfg", "r/.venv"),
    ("tox", "p/.tox/a p/.nox/a", "p/.nox p/.tox"),
    ("bytecode", "p/app/__pycache__/a.pyc p/.mypy_cache/3.12/cache.db", "p/.mypy_cache p/app/__pycache__"),
    ("pixi", "p/pixi.lock p/.pixi/envs/a p/.pixi/config.toml", "p/.pixi/envs"),
    ("dotnet_build", "p/a.csproj p/obj/a p/bin/Debug/a q/a.csproj q/bin/run.sh", "p/bin p/obj"),
    ("composer", "p/composer.json p/vendor/a/b/c go/vendor/a", "p/vendor"),
    ("mix_build", "p/mix.exs p/_build/a p/deps/a", "p/_build p/deps"),
    ("dune_build", "p/dune-project p/_build/a", "p/_build"),
    ("swift_build", "p/Package.swift p/.build/debug/a p/.build/repositories/a", "p/.build/debug"),
    ("pods", "p/Podfile p/Pods/a", "p/Pods"),
    ("dart_build", "p/pubspec.yaml p/.dart_tool/a p/build/a", "p/.dart_tool p/build"),
    ("zig_build", "p/build.zig p/.zig-cache/a", "p/.zig-cache"),
    ("stack_work", "p/stack.yaml p/.stack-work/stack.sqlite3", "p/.stack-work"),
    ("terraform", "p/.terraform/providers/a p/.terraform/environment p/.terraform/terraform.tfstate", "p/.terraform/providers"),
    ("unity", "p/ProjectSettings/a p/Library/ShaderCache.db ProjectSettings/a Library/Mail/a", "p/Library"),
    ("godot", "p/project.godot p/.godot/imported/a p/.godot/export_credentials.cfg", "p/.godot/imported"),
    ("unreal", "p/a.uproject p/Intermediate/a p/Saved/a p/Build/a", "p/Intermediate"),
    ("npm_cache", ".npm/_cacache/a .npm/_npx/1/a .npm/_logs/a .npmrc", ".npm/_cacache .npm/_npx/1"),
    ("yarn_cache", ".cache/yarn/v6/a Library/Caches/Yarn/v6/a p/.yarn/cache/a.zip", ".cache/yarn Library/Caches/Yarn"),
    ("yarn_berry_cache", ".yarn/berry/cache/a.zip .yarn/releases/a", ".yarn/berry/cache"),
    ("node_gyp", ".cache/node-gyp/20/a", ".cache/node-gyp"),
    ("pip_cache", ".cache/pip/http-v2/a Library/Caches/pip/wheels/a", ".cache/pip/http-v2 Library/Caches/pip/wheels"),
    ("poetry_cache", ".cache/pypoetry/artifacts/a .cache/pypoetry/virtualenvs/app/pyvenv.cfg", ".cache/pypoetry/artifacts"),
    ("uv_cache", ".cache/uv/archive-v0/a .local/share/uv/python/a", ".cache/uv"),
    ("pre_commit", ".cache/pre-commit/db.db", ".cache/pre-commit"),
    ("cargo_sources", ".cargo/registry/src/io/a-1/a .cargo/git/checkouts/a/1/a .cargo/bin/a .cargo/credentials.toml", ".cargo/git/checkouts/a .cargo/registry/src/io/a-1"),
    ("cargo_downloads", ".cargo/registry/cache/io/a.crate .cargo/git/db/a/a .cargo/config.toml", ".cargo/git/db .cargo/registry/cache"),
    ("go_modules", "go/pkg/mod/cache/download/a go/bin/a go/src/a", "go/pkg/mod"),
    ("go_build", ".cache/go-build/00/a-d .cache/go-build/fuzz/a", ".cache/go-build/00"),
    ("gradle_cache", ".gradle/caches/8.5/a .gradle/wrapper/dists/8.5/a .gradle/gradle.properties .gradle/init.d/a", ".gradle/caches/8.5 .gradle/wrapper/dists/8.5"),
    ("maven_cache", ".m2/repository/org/a/1/_remote.repositories .m2/repository/org/mine/1/a.jar .m2/settings.xml", ".m2/repository/org/a/1"),
    ("nuget_cache", ".nuget/packages/a/1/a.nupkg .nuget/NuGet/NuGet.Config", ".nuget/packages/a/1"),
    ("homebrew_cache", "Library/Caches/Homebrew/downloads/a", "Library/Caches/Homebrew/downloads"),
    ("terraform_cache", ".terraform.d/plugin-cache/registry.terraform.io/a .terraform.d/credentials.tfrc.json", ".terraform.d/plugin-cache/registry.terraform.io"),
    ("bazel", ".cache/bazel/_bazel_me/0f/execroot/a .cache/bazel/_bazel_me/install/a", ".cache/bazel/_bazel_me/0f"),
    ("ccache", ".cache/ccache/0/a .cache/ccache/ccache.conf .ccache/f/a", ".cache/ccache/0 .ccache/f"),
    ("sccache", "Library/Caches/Mozilla.sccache/0/1/a", "Library/Caches/Mozilla.sccache/0"),
    ("playwright", ".cache/ms-playwright/chromium-1100/a .cache/ms-playwright/mcp-chrome-profile/a", ".cache/ms-playwright/chromium-1100"),
    ("xcode", "Library/Developer/Xcode/DerivedData/App-x/a Library/Developer/Xcode/iOS%DeviceSupport/17/a Library/Developer/Xcode/Archives/a", "Library/Developer/Xcode/DerivedData/App-x Library/Developer/Xcode/iOS%DeviceSupport/17"),
    ("jetbrains", ".cache/JetBrains/Go2023.1/index/a .cache/JetBrains/Go2025.1/LocalHistory/a .cache/JetBrains/Toolbox/a", ".cache/JetBrains/Go2023.1"),
];

/// An entry, the variable that moves it, what is at the new place, and what of that goes.
#[rustfmt::skip]
const MOVED: &[(&str, &str, &str, &str)] = &[
    ("terraform", "TF_DATA_DIR", "providers/a environment", "/providers"),
    ("npm_cache", "npm_config_cache", "_cacache/a", "/_cacache"),
    ("yarn_cache", "YARN_CACHE_FOLDER", "v6/a", ""),
    ("pip_cache", "PIP_CACHE_DIR", "http-v2/a", "/http-v2"),
    ("pip_cache", "XDG_CACHE_HOME", "pip/http-v2/a", "/pip/http-v2"),
    ("poetry_cache", "POETRY_CACHE_DIR", "artifacts/a", "/artifacts"),
    ("uv_cache", "UV_CACHE_DIR", "archive-v0/a", ""),
    ("cargo_sources", "CARGO_HOME", "registry/src/io/a-1/a bin/a", "/registry/src/io/a-1"),
    ("cargo_shared_target", "CARGO_TARGET_DIR", "debug/deps/a deploy/a-keypair.json", "/debug"),
    ("go_modules", "GOMODCACHE", "cache/download/a", ""),
    ("go_modules", "GOPATH", "pkg/mod/cache/download/a src/a", "/pkg/mod"),
    ("go_build", "GOCACHE", "trim.txt", ""),
    ("gradle_cache", "GRADLE_USER_HOME", "caches/8.5/a", "/caches/8.5"),
    ("nuget_cache", "NUGET_PACKAGES", "a/1/a.nupkg", "/a/1"),
    ("terraform_cache", "TF_PLUGIN_CACHE_DIR", "registry.terraform.io/a", "/registry.terraform.io"),
    ("ccache", "CCACHE_DIR", "0/a ccache.conf", "/0"),
    ("sccache", "SCCACHE_DIR", "0/1/a", "/0"),
    ("playwright", "PLAYWRIGHT_BROWSERS_PATH", "firefox-1/a", "/firefox-1"),
];

/// An entry that only its tool removes, and a folder of it.
#[rustfmt::skip]
const SHOWN: &[(&str, &str)] = &[
    ("pnpm_store", ".local/share/pnpm/store"),
    ("poetry_environments", ".cache/pypoetry/virtualenvs"),
    ("conda_packages", "miniforge3/pkgs"),
    ("homebrew", "brew/Cellar"),
    ("rustup", ".rustup/toolchains/1.80"),
    ("nvm", ".nvm/versions/node/v20"),
    ("pyenv", ".pyenv/versions/3.9"),
    ("huggingface", ".cache/huggingface/hub"),
    ("ollama", ".ollama/models"),
    ("simulators", "Library/Developer/CoreSimulator/Devices"),
    ("android_devices", ".android/avd"),
    ("android_sdk", "Android/Sdk/ndk/26"),
    ("docker_desktop", "Library/Containers/com.docker.docker/Data/vms"),
];

const TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55\n";

#[track_caller]
fn expect(world: &World, entry: &str, going: &str) {
    world.age(".", 60);
    let plan = clean(world, "");
    let going = Vec::from_iter(going.split_whitespace().map(|it| it.replace('%', " ")));
    assert_eq!(plan.deletions(), going, "{entry}");
    for path in going {
        assert_eq!(plan.get(&path)["rules"][0], format!("folders.{entry}"));
        assert!(!world.path(path).exists());
    }
}

#[test]
fn each_entry_takes_its_units_and_nothing_beside_them() {
    for (entry, layout, going) in GOING {
        let world = home();
        files(&world, layout);
        expect(&world, entry, going);
    }
}

#[test]
fn a_variable_moves_a_cache_but_makes_no_other_folder_one() {
    for (entry, variable, layout, going) in MOVED {
        let world = home();
        files(
            &world,
            "thesis/chapters/one/text.tex thesis/pkg/mod/notes/a",
        );
        world.env(variable, world.path("thesis").to_str());
        expect(&world, entry, "");
        layout
            .split(' ')
            .for_each(|it| files(&world, &format!("moved/{it}")));
        world.env(variable, world.path("moved").to_str());
        expect(&world, entry, &format!("moved{going}"));
    }
}

#[test]
fn what_only_its_tool_can_remove_is_shown_with_that_command_and_stays() {
    let world = home();
    world.env("HOMEBREW_CELLAR", world.path("brew/Cellar").to_str());
    for (_, folder) in SHOWN {
        files(
            &world,
            &format!("{folder}/lib/package.json {folder}/lib/node_modules/a"),
        );
        world.write(format!("{folder}/CACHEDIR.TAG"), TAG);
    }
    world.age(".", 400);
    assert_eq!(clean(&world, "--older-than 0").deletions(), [""; 0]);
    let scan = world.lapse("scan --format json").exits(0).json();
    for (entry, folder) in SHOWN {
        let mut all = scan["found"].as_array().unwrap().iter();
        let found = all
            .find(|it| it["entry"] == *entry)
            .unwrap_or_else(|| panic!("{entry}: {scan:#}"));
        assert_eq!(found["name"], world.path(folder).to_str().unwrap());
        assert!(
            found["bytes"].as_u64() > Some(0)
                && found["held_by"][0]
                    .as_str()
                    .unwrap()
                    .starts_with("left to `")
        );
    }
}

#[test]
fn a_tag_is_believed_only_in_a_cache_folder() {
    let world = home();
    for folder in [".cache", ".cache/fontconfig", "videos", ".cache/tools/ruff"] {
        world.write(format!("{folder}/CACHEDIR.TAG"), TAG);
    }
    files(
        &world,
        ".cache/tools/ruff/pyvenv.cfg .cache/other/CACHEDIR.TAG",
    );
    expect(&world, "tagged_caches", ".cache/fontconfig");
}

#[test]
fn every_entry_is_tried_above() {
    let catalogue: toml::Table =
        include_str!("../../../src/providers/files/catalogue/catalogue.toml")
            .parse()
            .unwrap();
    let tried = GOING
        .iter()
        .map(|it| it.0)
        .chain(MOVED.iter().map(|it| it.0));
    let tried = Vec::from_iter(
        tried
            .chain(SHOWN.iter().map(|it| it.0))
            .chain(["tagged_caches"]),
    );
    for name in catalogue["entries"].as_table().unwrap().keys() {
        assert!(tried.contains(&name.as_str()), "no test has {name}");
    }
}

#[test]
fn a_rule_names_entries_or_groups_and_the_folders_to_look_in() {
    let world = home();
    projects(&world, "a b");
    files(&world, "code/a/.tox/a other/.tox/a .cache/uv/a");
    world.age(".", 60);
    let rule = |keys: &str| world.policy(&format!("[folders.r]\nretention = '30d'\n{keys}"));
    rule("catalogue = 'projects'\nwithin = '~/code'\nexclude = 'b'");
    assert_eq!(
        world.plan("", 0).deletions(),
        ["code/a/.tox", "code/a/node_modules"]
    );
    rule("catalogue = ['tox', 'caches']\nwithin = ['other', '.cache']");
    assert_eq!(world.plan("", 0).deletions(), [".cache/uv", "other/.tox"]);
    world.lapse("snapshot --out host.json").exits(0);
    assert_eq!(
        world.plan("--snapshot host.json", 0).deletions(),
        [".cache/uv", "other/.tox"]
    );
    rule("catalogue = 'tox'\nwithin = 'missing'");
    world.lapse("plan").exits(0).says("matches-nothing");
    for (keys, words) in [
        (
            "catalogue = 'node_module'\nwithin = '.'",
            "did you mean \"node_modules\"",
        ),
        ("catalogue = 'tox'", "`within` is missing"),
        ("within = '.'", "`catalogue` is missing"),
        (
            "catalogue = 'tox'\nwithin = '.'\npaths = '*'",
            "`paths` has no effect",
        ),
    ] {
        rule(keys);
        world.lapse("validate").exits(1).says(words);
    }
}
