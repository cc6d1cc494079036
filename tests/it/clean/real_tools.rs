//! The catalogue against the tools themselves: each fills its cache and builds, `clean` takes all that, and the tool
//! builds again. The packages come from folders beside the home folder, so no test needs the network.

use super::*;
use crate::harness::{Running, has};

/// `setup` runs once, and `build` in `~/app` before and after `clean`. It has to print `ok`.
#[track_caller]
fn survives(world: &World, setup: &str, build: &str, entries: &[&str]) {
    let prelude = "up=$(dirname ~)/upstream; mkdir -p $up ~/app; cd ~/app";
    world.sh(&format!("{prelude}; {setup}"));
    let build = || assert!(world.sh(&format!("{prelude}; {build}")).ends_with("ok"));
    build();
    world.age(".", 60);
    let plan = clean(world, "");
    let going = plan
        .resources()
        .iter()
        .filter(|it| it["action"] == "delete");
    let rules: std::collections::BTreeSet<_> = going
        .map(|it| &it["rules"][0].as_str().unwrap()["folders.".len()..])
        .collect();
    assert_eq!(Vec::from_iter(rules), entries, "{:#}", plan.json);
    build();
}

const NPM_PACKAGE: &str = r#"mkdir $up/package; echo '{"name":"dep","version":"1.0.0"}' > $up/package/package.json
    echo 'console.log("ok")' > $up/package/index.js; tar -C $up -czf $up/dep.tgz package
    echo "{\"name\":\"app\",\"version\":\"1.0.0\",\"dependencies\":{\"dep\":\"file:$up/dep.tgz\"}}" > package.json"#;

#[test]
fn npm() {
    if has("npm") {
        let build = "npm install --offline --no-audit; node -e 'require(\"dep\")'";
        survives(&home(), NPM_PACKAGE, build, &["node_modules", "npm_cache"]);
    }
}

#[test]
fn yarn() {
    if has("yarn") {
        let setup = format!(
            "{NPM_PACKAGE}; touch yarn.lock; echo 'enableImmutableInstalls: false' > .yarnrc.yml"
        );
        let world = home();
        let entries: &[_] = match world.sh("yarn --version").starts_with("1.") {
            true => &["node_modules", "yarn_cache"],
            false => &["yarn_berry_cache"],
        };
        survives(
            &world,
            &setup,
            "yarn install; yarn node -e 'require(\"dep\")' | grep -x ok",
            entries,
        );
    }
}

#[test]
fn pnpm() {
    if has("pnpm") {
        let world = home();
        survives(
            &world,
            NPM_PACKAGE,
            "pnpm install --offline; node -e 'require(\"dep\")'",
            &["node_modules"],
        );
        world.lapse("scan").exits(0).says("pnpm store prune");
    }
}

#[test]
fn cargo() {
    let world = home();
    // The toolchain stays where it is.
    let toolchain = std::path::Path::new(env!("CARGO")).parent().unwrap();
    world.env(
        "PATH",
        &*format!("{}:{}", toolchain.display(), std::env::var("PATH").unwrap()),
    );
    let setup = r#"cargo new -q --lib $up/from_git; (cd $up/from_git; git add .; git commit -qm 1)
        cargo new -q --lib $up/dep; (cd $up/dep; cargo package -q --allow-dirty --no-verify); crate=$up/dep/target/package/dep-0.1.0.crate
        mkdir -p $up/index/3/d; echo "{\"dl\":\"file://$up/dep/target/package/{crate}-{version}.crate\"}" > $up/index/config.json
        echo "{\"name\":\"dep\",\"vers\":\"0.1.0\",\"deps\":[],\"features\":{},\"cksum\":\"$(sha256sum < $crate | cut -c-64)\"}" > $up/index/3/d/dep
        (cd $up/index; git init -q; git add .; git commit -qm 1)
        mkdir -p ~/.cargo; echo "registries.own.index = 'file://$up/index'" > ~/.cargo/config.toml
        cargo init -q; echo "from_git.git = 'file://$up/from_git'
            dep = { version = '0.1', registry = 'own' }" >> Cargo.toml
        echo 'fn main() { dep::add(1, from_git::add(1, 1)); println!("ok") }' > src/main.rs"#;
    if has("git") {
        survives(
            &world,
            setup,
            "cargo run -q",
            &["cargo_downloads", "cargo_sources", "cargo_target"],
        );
        assert!(world.path(".cargo/config.toml").exists());
    }
}

/// Serves one wheel, with the headers that let a client cache it. Returns the index's address too.
fn python_index(world: &World) -> (Running, String) {
    world.write(
        "../index.py",
        r#"
import http.server, os, zipfile
os.makedirs("../simple/dep"); os.chdir("../simple")
with zipfile.ZipFile("dep/dep-1.0-py3-none-any.whl", "w") as wheel:
    wheel.writestr("dep.py", "print('ok')")
    wheel.writestr("dep-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: dep\nVersion: 1.0\n")
    wheel.writestr("dep-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
    wheel.writestr("dep-1.0.dist-info/RECORD", "dep.py,,\ndep-1.0.dist-info/METADATA,,\ndep-1.0.dist-info/WHEEL,,\ndep-1.0.dist-info/RECORD,,\n")
class Cacheable(http.server.SimpleHTTPRequestHandler):
    def end_headers(self):
        self.send_header("Cache-Control", "max-age=3600")
        super().end_headers()
    def log_message(self, *_): pass
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Cacheable)
open("../port", "w").write(str(server.server_port))
print(flush=True)
server.serve_forever()
"#,
    );
    let server = world.process("exec /usr/bin/python3 ../index.py");
    (
        server,
        format!("http://127.0.0.1:{}/", world.read("../port")),
    )
}

#[test]
fn pip() {
    if has("python3") {
        let world = home();
        let (_server, index) = python_index(&world);
        let build = format!(
            "/usr/bin/python3 -m venv .venv; .venv/bin/pip -q --disable-pip-version-check install --trusted-host 127.0.0.1 -i {index} -r requirements.txt
             .venv/bin/python main.py"
        );
        survives(
            &world,
            "echo dep > requirements.txt; echo 'import dep' > main.py",
            &build,
            &["pip_cache", "virtualenvs"],
        );
    }
}

const PYPROJECT: &str = "[project]\nname = \"app\"\nversion = \"1\"\nrequires-python = \">=3.9\"\ndependencies = [\"dep\"]\n";

#[test]
fn uv() {
    if has("uv") {
        let world = home();
        let (_server, index) = python_index(&world);
        world.write("app/pyproject.toml", PYPROJECT);
        let build = format!(
            "uv run -q --python /usr/bin/python3 --default-index {index} python -c 'import dep'"
        );
        survives(&world, ":", &build, &["uv_cache", "virtualenvs"]);
    }
}

#[test]
fn poetry() {
    if has("poetry") {
        let world = home();
        let (_server, index) = python_index(&world);
        let source = format!(
            "[tool.poetry]\npackage-mode = false\nsource = [{{ name = \"own\", url = \"{index}\" }}]"
        );
        world.write("app/pyproject.toml", PYPROJECT.to_owned() + &source);
        world.env("POETRY_KEYRING_ENABLED", "false");
        survives(
            &world,
            "poetry -q env use /usr/bin/python3",
            "poetry -q install; poetry run python -c 'import dep'",
            &["poetry_cache"],
        );
        assert!(world.path(".cache/pypoetry/virtualenvs").exists());
    }
}

#[test]
fn go() {
    if has("go") {
        let world = home();
        let setup = r#"dep=example.com/dep; mkdir -p $up/$dep@v1.0.0 $up/$dep/@v
            echo "module $dep" | tee $up/$dep/@v/v1.0.0.mod > $up/$dep@v1.0.0/go.mod; echo '{"Version":"v1.0.0"}' > $up/$dep/@v/v1.0.0.info
            echo 'package dep; const Ok = "ok"' > $up/$dep@v1.0.0/dep.go
            (cd $up; /usr/bin/python3 -c 'import sys, zipfile; zip = zipfile.ZipFile(sys.argv[1], "w"); [zip.write(it) for it in sys.argv[2:]]; zip.close()' $dep/@v/v1.0.0.zip $dep@v1.0.0/*)
            printf "module app\nrequire $dep v1.0.0\n" > go.mod; echo 'package main; import "example.com/dep"; func main() { print(dep.Ok) }' > main.go"#;
        let build = "GOPROXY=file://$up GOSUMDB=off GOFLAGS=-mod=mod CGO_ENABLED=0 go run . 2>&1";
        survives(&world, setup, build, &["go_build", "go_modules"]);
    }
}

#[test]
fn cmake_with_ccache() {
    if has("cmake") && has("ccache") {
        let setup = r#"echo 'cmake_minimum_required(VERSION 3.20)
            project(app C)
            add_executable(app main.c)' > CMakeLists.txt; echo 'int puts(const char*); int main() { puts("ok"); }' > main.c"#;
        let build = "cmake -B any-name -DCMAKE_C_COMPILER_LAUNCHER=ccache; cmake --build any-name; any-name/app";
        survives(&home(), setup, build, &["ccache", "cmake_build"]);
    }
}
