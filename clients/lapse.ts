// A client of `lapse serve`. Copy it into your program.
//
//   const lapse = new Lapse(["--policy", "lapse.toml"]);
//   const { found } = await lapse.call("lease", { name: "jobs/1041", for: "10min", as: "ci" });
//   await lapse.close();

import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

export type Gone = { number: number; at: string; kind: string; name: string; rule: string; reason: string; entry: unknown };
type Waiting = { resolve: (result: any) => void; reject: (error: Error) => void };

export class LapseError extends Error {
  kind: string;
  constructor(message: string, kind = "io") {
    super(message);
    this.kind = kind;
  }
}

export class Lapse {
  #server;
  #ended: Promise<void>;
  #failure?: Error;
  #next = 0;
  #waiting = new Map<number, Waiting>();

  constructor(flags: string[] = [], program = "lapse") {
    this.#server = spawn(program, ["serve", ...flags], { stdio: ["pipe", "pipe", "inherit"] });
    this.#server.on("error", (error) => (this.#failure = error));
    this.#server.stdin.on("error", () => {}); // `close` follows
    this.#ended = new Promise<void>((resolve) => this.#server.on("close", () => resolve())).then(() => {
      this.#failure ??= new LapseError("lapse serve has ended");
      for (const { reject } of this.#waiting.values()) reject(this.#failure);
    });
    createInterface({ input: this.#server.stdout }).on("line", (line) => {
      const { id, result, error } = JSON.parse(line);
      // An error with no id is about a line that could not be read, so any call may be the one.
      for (const number of id === null ? [...this.#waiting.keys()] : [id]) {
        const waiting = this.#waiting.get(number);
        this.#waiting.delete(number);
        error ? waiting?.reject(new LapseError(error.message, error.data.kind)) : waiting?.resolve(result);
      }
    });
  }

  call(method: string, params: object = {}): Promise<any> {
    return new Promise((resolve, reject) => {
      if (this.#failure) return reject(this.#failure);
      this.#waiting.set(++this.#next, { resolve, reject });
      this.#server.stdin.write(JSON.stringify({ jsonrpc: "2.0", id: this.#next, method, params }) + "\n");
    });
  }

  /** Calls `handle` with each deletion, and only then acknowledges them. Resolves to how many there were. */
  async onGone(handle: (event: Gone) => unknown, wait = "0s"): Promise<number> {
    const { events }: { events: Gone[] } = await this.call("gone", { wait });
    for (const event of events) await handle(event);
    if (events.length) await this.call("acknowledge", { numbers: events.map((event) => event.number) });
    return events.length;
  }

  close(): Promise<void> {
    this.#server.stdin.end();
    return this.#ended;
  }
}
