# `watch` reads the policy again for each sweep, so an edit needs no restart.
apiVersion: v1
kind: ConfigMap
metadata:
  name: lapse
data:
  lapse.toml: |
    version = 1
    name = "node"

    [guard]
    max_deletes = 1000

    [folders.workspaces]
    paths = ["/srv/ci/jobs/{job}"]
    retention = "14d"
    keep_if = [{ container = "ci-job-{job}" }, { git = "unsaved" }]

    # Containers that CI starts on the node's Docker engine. Those that Kubernetes owns never match.
    [containers.jobs]
    names = ["ci-job-*"]
    retention = "2d"
