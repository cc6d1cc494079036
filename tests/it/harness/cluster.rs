//! A real cluster, which all tests share. Each has a namespace that is named after its world's tag.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::{REPOSITORY, World, run, skip, wait_for};

/// Names the folder of a cluster that `.ci/cluster up` has started.
const FOLDER: &str = "LAPSE_TEST_CLUSTER";

pub struct Cluster {
    pub folder: PathBuf,
    namespace: String,
}

impl World {
    pub fn cluster(&self) -> Option<Cluster> {
        let Some(folder) = std::env::var_os(FOLDER) else {
            skip("a cluster: run `.ci/cluster up DIR --node`, and set LAPSE_TEST_CLUSTER=DIR");
            return None;
        };
        let cluster = Cluster {
            folder: folder.into(),
            namespace: self.tag.clone(),
        };
        cluster.add_namespace(&self.tag);
        cluster.define_custom_kinds();
        Some(cluster)
    }
}

impl Cluster {
    fn command(&self, verb: &str) -> Command {
        let mut command = Command::new(Path::new(REPOSITORY).join(".ci/cluster"));
        command.arg(verb).arg(&self.folder);
        command
    }

    #[track_caller]
    pub fn script(&self, verb: &str, args: &[&str]) -> String {
        run(self.command(verb).args(args))
    }

    /// As the admin, in the world's namespace unless `args` name another. `TAG` stands for that namespace.
    #[track_caller]
    pub fn kubectl(&self, args: &str) -> String {
        run(self
            .command("kubectl")
            .args(["-n", &self.namespace])
            .args(args.replace("TAG", &self.namespace).split(' ')))
    }

    /// The same as a line for a shell.
    pub fn kubectl_line(&self, args: &str) -> String {
        format!(
            "{REPOSITORY}/.ci/cluster kubectl {} -n {} {args}",
            self.folder.display(),
            self.namespace
        )
    }

    /// A socket on which the API server takes plain HTTP as the admin, for as long as the process runs.
    pub fn proxy(&self, world: &World) -> (PathBuf, super::Running) {
        let socket = world.top.join("cluster.sock");
        let proxy = self.kubectl_line(&format!("proxy --unix-socket {}", socket.display()));
        let process = world.process(&format!("exec {proxy} 2>/dev/null"));
        wait_for("kubectl's proxy", || socket.exists());
        (socket, process)
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.folder.join("kubeconfig")
    }

    /// A policy's `[cluster]`, for the admin.
    pub fn table(&self) -> String {
        format!(
            "[cluster]\ncontext = 'lab'\nkubeconfig = '{}'\n",
            self.kubeconfig().display()
        )
    }

    pub fn has_node(&self) -> bool {
        let has_one = self.folder.join("kubelet.yaml").exists();
        if !has_one {
            skip("a cluster that was started with --node");
        }
        has_one
    }

    /// Waits for what the cluster puts into every namespace, so that it does not arrive during a plan.
    pub fn add_namespace(&self, name: &str) {
        self.kubectl(&format!("create namespace {name}"));
        let usual = format!(
            "get -n {name} serviceaccount/default configmap/kube-root-ca.crt --ignore-not-found -o name"
        );
        wait_for("a namespace's account", || {
            self.kubectl(&usual).lines().count() == 2
        });
    }

    /// Takes one object or a list of them, and returns them as the cluster has them.
    #[track_caller]
    pub fn create(&self, objects: Value) -> Value {
        let objects = if objects.is_array() {
            json!({ "apiVersion": "v1", "kind": "List", "items": objects })
        } else {
            objects
        };
        let text = objects.to_string().replace("TAG", &self.namespace);
        let mut command = self.command("kubectl");
        command.args(["apply", "-o", "json", "-f", "-"]);
        if !text.contains("\"namespace\"") {
            command.args(["-n", &self.namespace]);
        }
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        child
            .stdin
            .take()
            .unwrap()
            .write_all(text.as_bytes())
            .unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{text}");
        serde_json::from_slice(&output.stdout).unwrap()
    }

    /// The names of what is there and not terminating, sorted, without the cluster's own ConfigMap.
    pub fn alive(&self, what: &str) -> Vec<String> {
        let list: Value =
            serde_json::from_str(&self.kubectl(&format!("get {what} -o json"))).unwrap();
        let all = list["items"]
            .as_array()
            .unwrap()
            .iter()
            .map(|item| &item["metadata"]);
        let alive =
            all.filter(|it| it["deletionTimestamp"].is_null() && it["name"] != "kube-root-ca.crt");
        alive
            .map(|it| it["name"].as_str().unwrap().to_owned())
            .collect()
    }

    /// Before any test uses the cluster, since a kind that arrives later changes what a role has to list.
    fn define_custom_kinds(&self) {
        static DEFINED: std::sync::Once = std::sync::Once::new();
        DEFINED.call_once(|| {
            for (kind, group, scope) in [
                ("SandboxClaim", "extensions.agents.x-k8s.io", "Namespaced"),
                ("Application", "argoproj.io", "Namespaced"),
                ("Project", "project.openshift.io", "Cluster"),
            ] {
                let plural = kind.to_lowercase() + "s";
                let schema = json!({ "openAPIV3Schema": { "type": "object", "x-kubernetes-preserve-unknown-fields": true } });
                self.create(json!({
                    "apiVersion": "apiextensions.k8s.io/v1",
                    "kind": "CustomResourceDefinition",
                    "metadata": { "name": format!("{plural}.{group}"), "annotations": { "api-approved.kubernetes.io": "unapproved, for tests" } },
                    "spec": {
                        "group": group,
                        "scope": scope,
                        "names": { "kind": kind, "plural": plural },
                        "versions": [{ "name": "v1", "served": true, "storage": true, "schema": schema }],
                    },
                }));
                wait_for("a custom kind", || self.kubectl("api-resources -o name").contains(group));
            }
        });
    }
}

impl Drop for Cluster {
    /// Only what would keep the cluster busy. It is thrown away after the tests.
    fn drop(&mut self) {
        let _ = self
            .command("kubectl")
            .args([
                "-n",
                &self.namespace,
                "delete",
                "deployments,statefulsets,pods",
                "--all",
                "--wait=false",
            ])
            .output();
    }
}
