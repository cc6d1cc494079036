"""A client of `lapse serve`. Copy it into your program. Several threads may share one.

    with Lapse("--policy", "lapse.toml") as lapse:
        found = lapse.call("lease", name="jobs/1041", for_="10min", as_="ci")["found"]
"""

import itertools
import json
import subprocess
import threading
from concurrent.futures import Future
from contextlib import suppress


class LapseError(Exception):
    def __init__(self, message, kind="io"):
        super().__init__(message)
        self.kind = kind


class Lapse:
    def __init__(self, *flags, program="lapse"):
        self._server = subprocess.Popen([program, "serve", *flags], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._ids, self._waiting, self._lock = itertools.count(), {}, threading.Lock()
        self._has_ended = False
        threading.Thread(target=self._read, daemon=True).start()

    def call(self, method, **params):
        """Returns the result, or raises LapseError. `for_` and `as_` stand for `for` and `as`."""
        reply, number = Future(), next(self._ids)
        request = {"jsonrpc": "2.0", "id": number, "method": method, "params": {k.rstrip("_"): v for k, v in params.items()}}
        line = json.dumps(request, allow_nan=False, ensure_ascii=False).encode() + b"\n"
        with self._lock:
            if self._has_ended:
                raise LapseError("lapse serve has ended")
            self._waiting[number] = reply
            with suppress(BrokenPipeError):  # The server is ending, and `_read` will fail the call.
                self._server.stdin.write(line)
                self._server.stdin.flush()
        return reply.result()

    def on_gone(self, handle, wait="0s"):
        """Calls `handle` with each deletion, and only then acknowledges them. Returns how many there were."""
        events = self.call("gone", wait=wait)["events"]
        for event in events:
            handle(event)
        if events:
            self.call("acknowledge", numbers=[event["number"] for event in events])
        return len(events)

    def _read(self):
        for reply in map(json.loads, self._server.stdout):
            # An error with no id is about a line that could not be read, so any call may be the one.
            for number in list(self._waiting) if reply["id"] is None else [reply["id"]]:
                waiting, error = self._waiting.pop(number, Future()), reply.get("error")
                waiting.set_exception(LapseError(error["message"], error["data"]["kind"])) if error else waiting.set_result(reply["result"])
        with self._lock:
            self._has_ended = True
        for waiting in self._waiting.values():
            waiting.set_exception(LapseError("lapse serve has ended"))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(BrokenPipeError):
            self._server.stdin.close()
        self._server.wait()
