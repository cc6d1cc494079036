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
    keep_if = [{ git = "unsaved" }]
