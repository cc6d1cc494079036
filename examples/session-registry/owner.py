#!/usr/bin/env python3
"""A tool that registers its sessions, and has no cleanup code. Run it in the policy's folder, with `clients/` on PYTHONPATH.

owner.py SANDBOX SESSION   starts or resumes a session, says which, and runs until its input ends
owner.py SANDBOX           is the policy's `scan`: it prints the sessions that run
"""

import fcntl
import json
import os
import sys
from pathlib import Path

REGISTRY = Path("sandbox-sessions.json")


def scan(sandbox):
    """A session runs for as long as its process has a lock on its file."""
    for path in Path("running", sandbox).iterdir():
        try:
            with path.open() as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            print(path.name)
        except FileNotFoundError:
            pass


def register(sandbox, session):
    with open("sandbox-sessions.lock", "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        registry = json.loads(REGISTRY.read_text()) if REGISTRY.exists() else {"version": 1, "sandboxes": {}}
        registry["sandboxes"].setdefault(sandbox, []).append({"session_id": session, "cwd": os.getcwd(), "pid": os.getpid()})
        Path("draft.json").write_text(json.dumps(registry, indent=2) + "\n")
        os.replace("draft.json", REGISTRY)


def tell_users(event):
    """An event may come twice, so this has to be safe to repeat."""
    with open("ended.log", "a") as log:
        print(event["number"], event["name"], file=log)


def run(sandbox, session):
    from lapse import Lapse

    Path("running", sandbox).mkdir(parents=True, exist_ok=True)
    with Lapse() as lapse, Path("running", sandbox, session).open("a") as running:
        # The lease covers the start. If this process dies meanwhile, it ends by itself.
        found = lapse.call("lease", name=session, for_=os.environ.get("START_TIME", "1min"))["found"]
        if found not in ("whole", "gone"):
            sys.exit(f"the session is {found}")
        fcntl.flock(running, fcntl.LOCK_EX)
        if found == "gone":
            register(sandbox, session)
        # From here on, the scan speaks for it.
        lapse.call("release", name=session)
        print("resumed" if found == "whole" else "new", flush=True)
        lapse.on_gone(tell_users)
        sys.stdin.read()


if __name__ == "__main__":
    (scan if len(sys.argv) == 2 else run)(*sys.argv[1:])
