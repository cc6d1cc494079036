//! Whether an object runs, and its last signs of life.
//!
//! A custom object runs if its `phase`, `state` or `status` is a word such as `Pending` or `InProgress`; if its
//! condition `Succeeded` is `Unknown`, as for a Tekton PipelineRun; or if `Complete`, `Completed` or `Finished` is
//! not true yet, or `Running` is. A controller's edits are told from a person's by owners, and by the names in
//! `managedFields`.

use serde_json::Value;

use super::super::readings::{Activity, Type};
use super::{condition, items, time};
use crate::model::Time;

/// What a custom kind may call a phase that has an end still to come, in lower case and without dashes.
const UNFINISHED: [&str; 16] = [
    "new",
    "pending",
    "queued",
    "scheduled",
    "submitted",
    "waiting",
    "initializing",
    "starting",
    "started",
    "running",
    "inprogress",
    "progressing",
    "processing",
    "paused",
    "suspended",
    "finalizing",
];
const FINISHED: [&str; 13] = [
    "succeeded",
    "successful",
    "success",
    "complete",
    "completed",
    "finished",
    "done",
    "failed",
    "partiallyfailed",
    "error",
    "cancelled",
    "canceled",
    "aborted",
];

/// The conditions that say whether an object has come to its end.
const ENDINGS: [&str; 5] = ["Succeeded", "Complete", "Completed", "Finished", "Failed"];

fn is_among(words: &[&str], value: &Value) -> bool {
    let plain = |text: &str| text.to_ascii_lowercase().replace(['-', '_', ' '], "");
    value
        .as_str()
        .is_some_and(|text| words.contains(&&plain(text)[..]))
}

fn latest<'v>(values: impl IntoIterator<Item = &'v Value>) -> Option<Time> {
    values.into_iter().filter_map(time).max()
}

fn transitions(object: &Value) -> impl Iterator<Item = &Value> {
    items(&object["status"]["conditions"])
        .iter()
        .map(|condition| &condition["lastTransitionTime"])
}

pub fn activity(of: &Type, object: &Value) -> Activity {
    if of.is("Pod") {
        of_pod(object)
    } else if of.is("Job") {
        // A failed Job has no `completionTime`.
        let mut endings = ["Complete", "Failed"]
            .into_iter()
            .filter_map(|name| condition(object, name));
        let ending = endings.find(|condition| condition["status"] == "True");
        ending.map_or(Activity::Running, |ending| {
            Activity::Finished(time(&ending["lastTransitionTime"]))
        })
    } else if of.is_custom() {
        of_custom(object)
    } else {
        Activity::Inert
    }
}

fn of_pod(pod: &Value) -> Activity {
    let status = &pod["status"];
    if status["phase"] != "Succeeded" && status["phase"] != "Failed" {
        return Activity::Running;
    }
    // An evicted pod may have no container that says when it ended, but for an init container of long ago.
    let containers = ["containerStatuses", "initContainerStatuses"]
        .into_iter()
        .flat_map(|key| items(&status[key]));
    let ended = containers.map(|container| &container["state"]["terminated"]["finishedAt"]);
    Activity::Finished(latest(
        ended.chain(transitions(pod)).chain([&status["startTime"]]),
    ))
}

/// A phase says more than a condition, which may be left from an earlier try.
fn of_custom(object: &Value) -> Activity {
    let status = &object["status"];
    let phases = [&status["phase"], &status["state"], &status["status"]];
    let has_phase = |words: &[&str]| phases.iter().any(|phase| is_among(words, phase));
    let endings = || {
        ENDINGS
            .into_iter()
            .filter_map(|name| condition(object, name))
    };
    // Tekton says `Succeeded=False` of what has failed, and `Succeeded=Unknown` of what runs.
    let is_over = |it: &Value| {
        it["status"] == "True"
            || (it["type"] == "Succeeded"
                && it["status"] == "False"
                && !is_among(&UNFINISHED, &it["reason"]))
    };
    let is_underway = || {
        endings().any(|it| it["type"] != "Failed")
            || condition(object, "Running").is_some_and(|it| it["status"] == "True")
    };
    if has_phase(&UNFINISHED) {
        Activity::Running
    } else if has_phase(&FINISHED) || endings().any(is_over) {
        let keys = [
            "completionTime",
            "completionTimestamp",
            "completedAt",
            "finishedAt",
            "finishTime",
            "endTime",
        ];
        let ends = endings().map(|it| &it["lastTransitionTime"]);
        let stated = latest(keys.map(|key| &status[key]).into_iter().chain(ends));
        Activity::Finished(stated.or_else(|| last_write(object, |write| !is_an_edit(write))))
    } else if is_underway() {
        Activity::Running
    } else {
        Activity::Inert
    }
}

fn writes(object: &Value) -> &[Value] {
    items(&object["metadata"]["managedFields"])
}

fn last_write(object: &Value, counts: impl Fn(&Value) -> bool) -> Option<Time> {
    latest(
        writes(object)
            .iter()
            .filter(|write| counts(write))
            .map(|write| &write["time"]),
    )
}

/// Whether a write was to anything but the status.
fn is_an_edit(write: &Value) -> bool {
    let has_only_status = write["fieldsV1"]
        .as_object()
        .is_some_and(|fields| fields.len() == 1 && fields.contains_key("f:status"));
    write["subresource"] != "status" && !has_only_status
}

/// When it last finished, ran, was released, was renewed or was edited.
pub fn last_sign_of_life(of: &Type, object: &Value, activity: Activity) -> Option<Time> {
    let (spec, status) = (&object["spec"], &object["status"]);
    let own = match activity {
        Activity::Finished(end) => end,
        _ if of.is("PersistentVolume") => {
            time(&status["lastPhaseTransitionTime"]).or_else(|| last_write(object, |_| true))
        }
        _ => latest([
            &spec["renewTime"],
            &spec["acquireTime"],
            &status["lastScheduleTime"],
        ]),
    };
    own.max(last_write(object, is_an_edit))
}

/// A field manager that acts with nobody's doing. A GitOps tool passes on what a person has pushed.
fn is_a_controller(manager: &str) -> bool {
    let starts = |starts: &[&str]| starts.iter().any(|start| manager.starts_with(start));
    let says_so = ["controller", "operator", "manager"]
        .iter()
        .any(|word| manager.contains(word));
    (says_so || starts(&["kube-", "kubelet", "k3s"]))
        && !starts(&["argocd", "kustomize-controller", "helm-controller"])
}

/// When something other than a controller last made or changed it. A restarted pod, a CronJob's run, an
/// autoscaler and a renewed lease are no sign that anybody works in their namespace.
pub fn last_work(of: &Type, object: &Value) -> Option<Time> {
    let metadata = &object["metadata"];
    let is_controlled = items(&metadata["ownerReferences"])
        .iter()
        .any(|owner| owner["controller"] == true);
    if of.is_bookkeeping()
        || metadata["annotations"]
            .get("control-plane.alpha.kubernetes.io/leader")
            .is_some()
    {
        return None;
    } else if writes(object).is_empty() && !is_controlled {
        return time(&metadata["creationTimestamp"]);
    }
    last_write(object, |write| {
        let manager = write["manager"].as_str().unwrap_or_default();
        let has_made_it = write["fieldsV1"]["f:metadata"]
            .get("f:ownerReferences")
            .is_some();
        is_an_edit(write)
            && if is_controlled {
                manager.starts_with("kubectl") && !has_made_it
            } else {
                !is_a_controller(manager)
            }
    })
}
