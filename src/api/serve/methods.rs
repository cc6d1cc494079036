//! Each method's parameters, and the library's call that answers it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::rpc::Fault;
use crate::engine::session::LOCK_WAIT;
use crate::policy::nearest;
use crate::{Action, Entry, Error, Lapse, Policy, Report, Scan, Selection, Synced, Target, Term};

pub enum Begun<'a> {
    Done(Value),
    /// What is left of it may take long.
    Later(Box<dyn FnOnce() -> Result<Value, Error> + Send + 'a>),
}

const METHODS: [&str; 11] = [
    "add",
    "sync",
    "list",
    "forget",
    "lease",
    "release",
    "check",
    "destroy",
    "sweep",
    "gone",
    "acknowledge",
];

#[derive(Deserialize)]
#[serde(
    tag = "method",
    content = "params",
    rename_all = "lowercase",
    deny_unknown_fields
)]
enum Method {
    Add {
        rule: String,
        id: String,
        #[serde(default)]
        fields: Map<String, Value>,
        group: Option<String>,
        #[serde(default)]
        reopen: bool,
    },
    Sync {
        rule: String,
        alive: Vec<Map<String, Value>>,
        group: Option<String>,
        began: Option<String>,
        #[serde(default)]
        allow_empty: bool,
    },
    List {
        rule: String,
        group: Option<String>,
    },
    Forget {
        rule: String,
        id: String,
    },
    Lease {
        name: String,
        r#for: String,
        r#as: Option<String>,
    },
    Release {
        name: String,
        r#as: Option<String>,
    },
    Check {
        name: String,
        #[serde(default)]
        clear: bool,
    },
    Destroy {
        rule: String,
        id: Option<String>,
        group: Option<String>,
        #[serde(default)]
        ignore_leases: bool,
    },
    Sweep {
        #[serde(default)]
        only: Vec<String>,
        #[serde(default)]
        ignore_limits: bool,
    },
    Gone {
        wait: Option<String>,
    },
    Acknowledge {
        numbers: Vec<i64>,
    },
}

fn later<'a>(work: impl FnOnce() -> Result<Value, Error> + Send + 'a) -> Result<Begun<'a>, Fault> {
    Ok(Begun::Later(Box::new(work)))
}

/// A write that has to wait for a deletion must not hold up the leases behind it.
fn now_unless<'a>(
    would_wait: bool,
    work: impl FnOnce() -> Result<Value, Error> + Send + 'a,
) -> Result<Begun<'a>, Fault> {
    if would_wait {
        later(work)
    } else {
        Ok(Begun::Done(work()?))
    }
}

/// Only what went, was to go or is unknown. All that merely stays may be a million resources.
fn told(report: Report, is_a_destroy: bool) -> Value {
    let plan = report.plan();
    let is_news = |it: &crate::Resource| {
        it.action() != Action::Keep
            || it.outcome().is_some()
            || (is_a_destroy && it.row().is_held())
    };
    json!({ "complete": report.is_complete(), "run": report.run(), "resources": Vec::from_iter(plan.resources().filter(is_news)), "warnings": plan.warnings() })
}

pub fn begin<'a>(
    lapse: &'a Lapse,
    method: &str,
    params: Value,
    has_input_ended: &'a AtomicBool,
) -> Result<Begun<'a>, Fault> {
    if !METHODS.contains(&method) {
        let hint = nearest(method, METHODS.into_iter())
            .map_or(format!("the methods are {}", METHODS.join(", ")), |near| {
                format!("did you mean `{near}`?")
            });
        return Err(Fault::no_such_method(format_args!(
            "there is no method `{method:.80}`; {hint}"
        )));
    } else if !params.is_object() {
        return Err(Fault::params(
            "`params` is an object, which names each argument",
        ));
    }
    let mut call = json!({ "method": method });
    call["params"] = params;
    let sweep = move |selection: Selection| {
        let is_a_destroy = !matches!(selection.target, Target::Due);
        later(move || {
            Ok(told(
                lapse.sweep(
                    &Selection {
                        lock_timeout: LOCK_WAIT,
                        ..selection
                    },
                    |_| (),
                )?,
                is_a_destroy,
            ))
        })
    };
    Ok(Begun::Done(
        match serde_json::from_value(call).map_err(Fault::params)? {
            Method::Add {
                rule,
                id,
                fields,
                group,
                reopen,
            } => {
                let add = if reopen {
                    crate::Ledger::reopen
                } else {
                    crate::Ledger::add
                };
                let (ledger, entry) = (
                    lapse.ledger(&rule)?,
                    Entry {
                        fields,
                        ..Entry::new(id)
                    },
                );
                return now_unless(ledger.would_wait(std::slice::from_ref(&entry)), move || {
                    let found = add(&ledger, entry, group.as_deref())?;
                    Ok(json!({ "found": found.word(), "detail": found.detail() }))
                });
            }
            Method::Sync {
                rule,
                alive,
                group,
                began,
                allow_empty,
            } => {
                let alive: Option<Vec<Entry>> = alive.into_iter().map(Entry::of_object).collect();
                let mut scan = Scan::of(group.as_deref())
                    .found(alive.ok_or_else(|| Fault::params("each of `alive` needs an `id`"))?);
                scan.is_vouched_for = allow_empty;
                if let Some(began) = began {
                    scan.began = began.parse().map_err(|_| {
                        Fault::params("`began` is a time such as 2030-01-31T12:00:00.250Z")
                    })?;
                }
                let ledger = lapse.ledger(&rule)?;
                return now_unless(ledger.would_wait(&scan.alive), move || {
                    let synced = ledger.sync(scan)?;
                    let in_doubt = if let Synced::SuddenDrop(count) = synced {
                        count
                    } else {
                        0
                    };
                    Ok(json!({ "believed": synced == Synced::Believed, "in_doubt": in_doubt }))
                });
            }
            Method::List { rule, group } => {
                let mut entries = lapse.ledger(&rule)?.list()?;
                entries.retain(|entry| group.as_ref().is_none_or(|group| entry.is_in(group)));
                json!({ "entries": entries })
            }
            Method::Forget { rule, id } => {
                json!({ "forgotten": lapse.ledger(&rule)?.forget(&id)? })
            }
            Method::Lease { name, r#for, r#as } => {
                let taken = lapse.take_lease(
                    name.as_ref(),
                    Term::For(Policy::duration(&r#for, true)?),
                    r#as.as_deref(),
                )?;
                match lapse.answer_at_once(&taken) {
                    Some(leased) => json!(leased),
                    None => return later(move || Ok(json!(lapse.answer(taken)?))),
                }
            }
            Method::Release { name, r#as } => {
                json!({ "released": lapse.release(name, r#as.as_deref())? })
            }
            Method::Check { name, clear } => match lapse.check_at_once(name.as_ref()) {
                Some(checked) => json!(checked),
                None => {
                    return later(move || {
                        Ok(json!(if clear {
                            lapse.clear(name)
                        } else {
                            lapse.check(name)
                        }?))
                    });
                }
            },
            Method::Destroy {
                rule,
                id,
                group,
                ignore_leases,
            } => {
                let selection = Selection {
                    only: vec![rule],
                    ignore_leases,
                    ..Selection::all()
                };
                return sweep(match (id, group) {
                    (Some(id), None) => Selection {
                        target: Target::Destroy(vec![id.into()]),
                        ..selection
                    },
                    (None, Some(group)) if !group.trim().is_empty() => Selection {
                        target: Target::DestroyAll,
                        filters: vec![("group".into(), group)],
                        ..selection
                    },
                    _ => return Err(Fault::params("`destroy` takes either an `id` or a `group`")),
                });
            }
            Method::Sweep {
                only,
                ignore_limits,
            } => {
                return sweep(Selection {
                    only,
                    ignore_limits,
                    ..Selection::all()
                });
            }
            Method::Gone { wait } => {
                let wait = wait.map_or(Ok(Duration::ZERO), |wait| Policy::duration(&wait, true))?;
                return later(move || {
                    Ok(
                        json!({ "events": lapse.gone_unless(wait, &|| has_input_ended.load(Ordering::Relaxed))? }),
                    )
                });
            }
            Method::Acknowledge { numbers } => lapse.acknowledge(&numbers).map(|()| json!({}))?,
        },
    ))
}
