//! ConfigMaps on a cluster of the benchmark's own.

use std::cell::Cell;
use std::fs;
use std::process::Command;

use serde_json::json;

use crate::race::{Bench, Contender, output, race, verdict};

struct Cluster<'b>(&'b Bench);

impl Cluster<'_> {
    fn script(&self, verb: &str) -> Command {
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.ci/cluster"));
        command.arg(verb).arg(self.0.path("cluster"));
        command
    }

    fn kubectl(&self, args: &str) -> Command {
        let mut command = self.script("kubectl");
        command.args(args.split(' '));
        command
    }

    /// Side by side, since one `kubectl create` is slow.
    fn fill(&self, namespace: &str, count: usize) {
        let start = |part: usize| {
            let map = |number| json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": format!("job-{number}"), "labels": { "job": "1" } }, "data": { "a": "b" } });
            let items: Vec<_> = (part..count).step_by(8).map(map).collect();
            let file = self.0.path(format!("maps-{part}.json"));
            fs::write(
                &file,
                json!({ "apiVersion": "v1", "kind": "List", "items": items }).to_string(),
            )
            .unwrap();
            let mut create = self.kubectl(&format!(
                "create -n {namespace} --validate=false -f {}",
                file.display()
            ));
            std::thread::spawn(move || output(&mut create))
        };
        (0..8)
            .map(start)
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|thread| drop(thread.join().unwrap()));
    }

    fn lapse(&self, args: &str, namespace: &str) -> Command {
        let rule = format!(
            "[kubernetes.maps]\nkind = \"ConfigMap\"\nnamespaces = \"{namespace}\"\nnames = \"job-*\"\nretention = \"immediate\"\n"
        );
        self.0.lapse(
            args,
            namespace,
            &format!("[cluster]\ncontext = \"lab\"\nkubeconfig = \"cluster/kubeconfig\"\n{rule}"),
        )
    }
}

impl Drop for Cluster<'_> {
    fn drop(&mut self) {
        output(&mut self.script("down"));
    }
}

pub fn config_maps(bench: &Bench) {
    let cluster = Cluster(bench);
    output(&mut cluster.script("up"));
    for (namespace, count) in [("small", 2000), ("large", 20_000)] {
        output(&mut cluster.kubectl(&format!("create namespace {namespace}")));
        cluster.fill(namespace, count);
    }
    let planners = vec![
        Contender(
            "lapse plan",
            cluster.lapse("plan", "small"),
            "2000 to delete".into(),
        ),
        Contender(
            "kubectl get",
            cluster.kubectl("get configmaps -n small -o json"),
            "job-1999".into(),
        ),
        Contender(
            "lapse plan, 20,000",
            cluster.lapse("plan", "large"),
            "20000 to delete".into(),
        ),
    ];
    let times = race("plan: 2,000 ConfigMaps", 7, planners, |_| {}, |_| {});
    times.compare(&["kubectl get"], 1.0);
    verdict(
        "20,000 / 2,000",
        times.of("lapse plan, 20,000") / times.of("lapse plan"),
        12.0,
    );

    let large = Contender(
        "lapse apply, 20,000",
        cluster.lapse("apply --yes", "large"),
        "20000 deleted".into(),
    );
    let large =
        race("apply: 20,000 ConfigMaps", 1, vec![large], |_| {}, |_| {}).of("lapse apply, 20,000");
    let deleters = vec![
        Contender(
            "lapse apply",
            cluster.lapse("apply --yes", "small"),
            "2000 deleted".into(),
        ),
        Contender(
            "kubectl delete",
            cluster.kubectl("delete configmaps -n small -l job --wait=false"),
            "job-1999".into(),
        ),
    ];
    let is_full = Cell::new(true);
    let refill = |_: &str| {
        if !is_full.replace(false) {
            cluster.fill("small", 2000);
        }
    };
    let times = race("apply: 2,000 ConfigMaps", 3, deleters, refill, |_| {});
    times.compare(&["kubectl delete"], 0.6);
    verdict("20,000 / 2,000", large / times.of("lapse apply"), 12.0);
}
