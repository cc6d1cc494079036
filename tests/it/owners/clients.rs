//! The two clients in `clients/`, each on the same errand.

use std::process::Command;

use super::*;

fn errand(program: &str, file: &str, script: &str) {
    let world = sessions(&["a", "b"], &format!("{LEDGER}{OWNS}"));
    world.sh(&format!(
        "cp {REPOSITORY}/clients/lapse.* .; mkdir bin; ln -s {} bin/lapse",
        env!("CARGO_BIN_EXE_lapse")
    ));
    crate::examples::lead_path_with_bin(&world);
    world.write("package.json", r#"{"type": "module"}"#);
    world.write(file, script);
    // A server that is slow to end: its input is closed while its output is still open.
    world.write("ending", "#!/bin/sh\nexec <&-\ntouch closed\nsleep 1\n");
    world.sh("chmod +x ending");
    assert_eq!(
        world.sh(&format!("{program} {file}")),
        "whole\ntrue\nfolder\nrecord\n0\nusage\nlapse serve has ended\nlapse serve has ended"
    );
    assert_eq!(world.left("work"), ["a"]);
}

#[test]
fn python() {
    if has("python3") {
        errand(
            "python3",
            "errand.py",
            r#"
import os, time
from lapse import Lapse, LapseError
with Lapse() as lapse:
    for id in "ab":
        lapse.call("add", rule="s", id=id)
    print(lapse.call("lease", name="a", for_="1h", as_="me")["found"])
    print(str(lapse.call("sweep")["complete"]).lower())
    lapse.on_gone(lambda event: print(event["kind"]))
    print(lapse.on_gone(print))
    try:
        lapse.call("lease", name="a")
    except LapseError as error:
        print(error.kind)
try:
    Lapse("--policy", "none.toml").call("sweep")
except LapseError as error:
    print(error)
with Lapse(program="./ending") as lapse:
    while not os.path.exists("closed"):
        time.sleep(0.01)
    try:
        lapse.call("sweep")
    except LapseError as error:
        print(error)
"#,
        );
    }
}

#[test]
fn typescript() {
    let runs_it = Command::new("node")
        .args([
            "--eval",
            "process.exit(process.features.typescript ? 0 : 1)",
        ])
        .status();
    if !runs_it.is_ok_and(|status| status.success()) {
        return skip("Node 22.18 or later");
    }
    errand(
        "node",
        "errand.ts",
        r#"
import { existsSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { Lapse } from "./lapse.ts";
const lapse = new Lapse();
await Promise.all(["a", "b"].map((id) => lapse.call("add", { rule: "s", id })));
console.log((await lapse.call("lease", { name: "a", for: "1h", as: "me" })).found);
console.log(String((await lapse.call("sweep")).complete));
await lapse.onGone((event) => console.log(event.kind));
console.log(String(await lapse.onGone(console.log)));
await lapse.call("lease", { name: "a" }).catch((error) => console.log(error.kind));
await lapse.close();
await new Lapse(["--policy", "none.toml"]).call("sweep").catch((error) => console.log(error.message));
const ending = new Lapse([], "./ending");
while (!existsSync("closed")) await setTimeout(10);
await ending.call("sweep").catch((error) => console.log(error.message));
"#,
    );
}
