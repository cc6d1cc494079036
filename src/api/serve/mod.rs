//! An owner's calls as JSON-RPC 2.0, a message to a line. `schema/serve.schema.json` describes them.
//!
//! Requests begin in the order in which they come. One that changes the ledger or a lease has done so before the next begins.
//! Whatever may take long goes on beside the later ones, on a thread of its own: a sweep must not hold up a lease.

mod methods;
mod rpc;

use std::io::{self, BufRead, BufReader, Read, Write};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};

use serde_json::Value;

use self::methods::Begun;
use self::rpc::{Fault, Request};
use crate::model::{MAX_INPUT_BYTES, plainly};
use crate::os::TICK;
use crate::{Error, Lapse};

/// With this many requests on threads of their own, the next is answered before another is read.
const MOST_AT_ONCE: usize = 64;

struct Server<'l, W> {
    lapse: &'l Lapse,
    /// With the first error that writing to it gave.
    output: Mutex<(W, io::Result<()>)>,
    has_input_ended: AtomicBool,
    running: AtomicUsize,
}

/// `None` for one that is over the limit.
type Line = io::Result<Option<Vec<u8>>>;

fn read_line(input: &mut impl BufRead) -> Option<Line> {
    let mut line = Vec::new();
    match input.take(MAX_INPUT_BYTES).read_until(b'\n', &mut line) {
        Ok(0) => None,
        Ok(length) if length as u64 == MAX_INPUT_BYTES && !line.ends_with(b"\n") => {
            Some(input.skip_until(b'\n').map(|_| None))
        }
        read => Some(read.map(|_| Some(line))),
    }
}

/// Reads on a thread of its own, which a cancelled server can leave behind.
fn lines_of(input: impl Read + Send + 'static) -> io::Result<Receiver<Line>> {
    let (lines, receiver) = sync_channel(0);
    let mut input = BufReader::new(input);
    std::thread::Builder::new().spawn(move || {
        std::iter::from_fn(|| read_line(&mut input)).try_for_each(|line| lines.send(line))
    })?;
    Ok(receiver)
}

impl Lapse {
    /// The JSON Schema of [`Self::serve`]'s messages.
    pub const PROTOCOL: &str = include_str!("../../../schema/serve.schema.json");

    /// Does what `lapse serve` does, until `input` ends and all its requests are answered, or this instance is cancelled. A bad
    /// message gets an error as its reply. The call itself fails only if `input` or `output` does.
    pub fn serve(
        &self,
        input: impl Read + Send + 'static,
        output: impl Write + Send,
    ) -> Result<(), Error> {
        let cannot =
            |what: &str, error| Error::io(format_args!("cannot {what} ({})", plainly(error)));
        let lines = lines_of(input).map_err(|error| cannot("start a thread", error))?;
        let server = &Server {
            lapse: self,
            output: Mutex::new((output, Ok(()))),
            has_input_ended: false.into(),
            running: 0.into(),
        };
        let read = std::thread::scope(|scope| {
            let read = loop {
                match lines.recv_timeout(TICK) {
                    _ if self.setup.cancel.is_cancelled() => break Ok(()),
                    Ok(Ok(line)) => server.take(scope, line),
                    Ok(Err(error)) => break Err(error),
                    Err(RecvTimeoutError::Disconnected) => break Ok(()),
                    Err(RecvTimeoutError::Timeout) => {}
                }
                if server.output.lock().expect("no holder panics").1.is_err() {
                    break Ok(());
                }
            };
            server.has_input_ended.store(true, Ordering::Relaxed);
            read
        });
        read.map_err(|error| cannot("read a request", error))?;
        let written = std::mem::replace(
            &mut server.output.lock().expect("no holder panics").1,
            Ok(()),
        );
        written.map_err(|error| cannot("write a reply", error))
    }
}

impl<W: Write + Send> Server<'_, W> {
    fn take<'s>(&'s self, scope: &'s std::thread::Scope<'s, '_>, line: Option<Vec<u8>>) {
        match rpc::parse(line) {
            Ok(None) => {}
            Err(fault) => self.send(fault.reply(Value::Null)),
            // A batch is how a caller has slow requests done one after another.
            Ok(Some(Value::Array(batch))) if !batch.is_empty() => self.beside(scope, move || {
                let replies = batch
                    .into_iter()
                    .filter_map(|message| self.begin(message).finish());
                Some(Value::Array(replies.collect())).filter(|it| *it != Value::Array(Vec::new()))
            }),
            Ok(Some(message)) => match self.begin(message) {
                call @ Call {
                    begun: Ok(Begun::Later(_)),
                    ..
                } => self.beside(scope, move || call.finish()),
                call => call.finish().into_iter().for_each(|reply| self.send(reply)),
            },
        }
    }

    fn begin(&self, message: Value) -> Call<'_> {
        match Request::of(message) {
            Ok(Request { id, method, params }) => Call {
                id,
                begun: methods::begin(self.lapse, &method, params, &self.has_input_ended),
            },
            Err((id, fault)) => Call {
                id: Some(id),
                begun: Err(fault),
            },
        }
    }

    fn beside<'s>(
        &'s self,
        scope: &'s std::thread::Scope<'s, '_>,
        work: impl FnOnce() -> Option<Value> + Send + 's,
    ) {
        let has_room = self.running.fetch_add(1, Ordering::Relaxed) < MOST_AT_ONCE;
        let work = std::sync::Arc::new(Mutex::new(Some(work)));
        let run = move || {
            let work = work.lock().expect("no holder panics").take();
            work.and_then(|work| work())
                .into_iter()
                .for_each(|reply| self.send(reply));
            self.running.fetch_sub(1, Ordering::Relaxed);
        };
        if !has_room
            || std::thread::Builder::new()
                .spawn_scoped(scope, run.clone())
                .is_err()
        {
            run();
        }
    }

    fn send(&self, reply: Value) {
        let line = format!("{reply}\n");
        let (output, result) = &mut *self.output.lock().expect("no holder panics");
        if result.is_ok() {
            *result = output
                .write_all(line.as_bytes())
                .and_then(|()| output.flush());
        }
    }
}

struct Call<'s> {
    /// `None` for a notification, which gets no reply.
    id: Option<Value>,
    begun: Result<Begun<'s>, Fault>,
}

impl Call<'_> {
    fn finish(self) -> Option<Value> {
        let result = self.begun.and_then(|begun| match begun {
            Begun::Done(result) => Ok(result),
            Begun::Later(work) => Ok(work()?),
        });
        Some(rpc::reply(self.id?, result))
    }
}
