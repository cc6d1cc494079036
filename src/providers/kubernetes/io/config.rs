//! Which server to talk to, as whom and by which way: from a kubeconfig, or from the pod that lapse runs in.

use std::path::PathBuf;

use kube::config::{KubeConfigOptions, Kubeconfig};

use super::super::keys::ClusterSettings;
use crate::model::{Doubt, Unknown};
use crate::os::System;

/// Says to use the pod's own account, whatever context the policy names.
const IN_CLUSTER: &str = "LAPSE_IN_CLUSTER";

fn is_told_to_use_the_pod(system: &System) -> Result<bool, Unknown> {
    match system
        .env
        .text(IN_CLUSTER)
        .map(|it| it.to_lowercase())
        .as_deref()
    {
        Some("true" | "1") => Ok(true),
        Some("false" | "0") | None => Ok(false),
        Some(other) => Err(Doubt::Invalid.because(format_args!(
            "{IN_CLUSTER} is `{other}`, and neither true nor false"
        ))),
    }
}

/// Its `proxy_url` is the kubeconfig's alone.
pub async fn configuration(
    system: &System,
    settings: &ClusterSettings,
) -> Result<kube::Config, Unknown> {
    let uses_the_pod = settings.is_the_policys && is_told_to_use_the_pod(system)?;
    let Some(context) = settings.context.as_ref().filter(|_| !uses_the_pod) else {
        let key = if uses_the_pod {
            IN_CLUSTER
        } else {
            "`in_cluster`"
        };
        let outside = |error: String| {
            Doubt::Unreadable.because(format_args!(
                "{key} is set, but lapse is not in a pod with an account ({error})"
            ))
        };
        let variable = |name| {
            system
                .env
                .text(name)
                .ok_or_else(|| outside(format!("{name} is not set")))
        };
        let (host, port) = (
            variable("KUBERNETES_SERVICE_HOST")?,
            variable("KUBERNETES_SERVICE_PORT")?,
        );
        let host = if host.contains(':') {
            format!("[{host}]")
        } else {
            host
        };
        let url = format!("https://{host}:{port}");
        let mut config =
            kube::Config::incluster_dns().map_err(|error| outside(error.to_string()))?;
        config.cluster_url = url
            .trim_end_matches(":443")
            .parse()
            .map_err(|_| outside(format!("{url} is no address")))?;
        return Ok(config);
    };
    // As kubectl does, it merges the files of `KUBECONFIG`.
    let listed = system
        .env
        .get("KUBECONFIG")
        .map(|list| std::env::split_paths(list).collect());
    let paths: Vec<PathBuf> = match &settings.kubeconfig {
        Some(path) => vec![path.path().into()],
        None => listed
            .unwrap_or_else(|| vec![system.env.home().unwrap_or_default().join(".kube/config")]),
    };
    let mut paths = paths.iter().filter(|path| !path.as_os_str().is_empty());
    let file = paths.try_fold(Kubeconfig::default(), |all, path| {
        all.merge(Kubeconfig::read_from(path)?)
    });
    // A parser's message may quote the file, with its credentials, so only its first line is shown.
    let unusable = |error: kube::config::KubeconfigError| {
        let is_in_a_pod = system.env.get("KUBERNETES_SERVICE_HOST").is_some();
        let help = match (is_in_a_pod, settings.is_the_policys) {
            (true, true) => format!("; to use this pod's account, set {IN_CLUSTER}=true"),
            (true, false) => "; for this pod's cluster, write { in_cluster = true }".into(),
            (false, _) => String::new(),
        };
        Doubt::Unreadable.because(format_args!(
            "cannot use the kubeconfig: {}{help}",
            error.to_string().lines().next().unwrap_or_default()
        ))
    };
    let mut file = file.map_err(unusable)?;
    let names: Vec<&str> = file
        .contexts
        .iter()
        .map(|context| &context.name[..])
        .collect();
    if !names.contains(&&context[..]) {
        return Err(Doubt::Invalid.because(format_args!(
            "the kubeconfig has no context {context}; it has: {}",
            names.join(", ")
        )));
    }
    let options = KubeConfigOptions {
        context: Some(context.clone()),
        ..KubeConfigOptions::default()
    };
    // Where a cluster names no proxy, `kube` would look for one in the environment of the process.
    const NONE: &str = "http://none.invalid/";
    for cluster in file
        .clusters
        .iter_mut()
        .filter_map(|it| it.cluster.as_mut())
    {
        cluster.proxy_url.take_if(|url| url.is_empty());
        cluster.proxy_url.get_or_insert(NONE.into());
    }
    let mut config = kube::Config::from_custom_kubeconfig(file, &options)
        .await
        .map_err(unusable)?;
    config.proxy_url.take_if(|url| *url == NONE);
    Ok(config)
}
