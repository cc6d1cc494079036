# Applies a policy to the cluster's own objects every hour. Its role is in role.yaml.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: lapse
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: lapse
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: lapse }
subjects:
  - { kind: ServiceAccount, name: lapse }
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: lapse-cluster
data:
  lapse.toml: |
    version = 1
    name = "cluster"

    [cluster]
    in_cluster = true

    [guard]
    max_deletes = 1000

    [kubernetes.jobs]
    kind = "Job"
    namespaces = ["ci"]
    all = true
    retention = "2d"

    [kubernetes.settings]
    kind = "ConfigMap"
    namespaces = ["ci"]
    names = ["job-*"]
    retention = "2d"
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: lapse
spec:
  schedule: "17 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # Exit 3 means that something is unknown. The next hour is soon enough to try again.
      backoffLimit: 0
      activeDeadlineSeconds: 3000
      template:
        spec:
          serviceAccountName: lapse
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            runAsUser: 65534
            fsGroup: 65534
            seccompProfile: { type: RuntimeDefault }
          containers:
            - name: lapse
              # Built from ../Dockerfile, and pushed to your registry.
              image: lapse:0.3.0
              args: [apply, --yes, --policy, /etc/lapse/lapse.toml]
              env:
                - { name: POD_NAME, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
              securityContext:
                readOnlyRootFilesystem: true
                allowPrivilegeEscalation: false
                capabilities: { drop: [ALL] }
              resources:
                requests: { cpu: 10m, memory: 64Mi }
                limits: { memory: 512Mi }
              volumeMounts:
                - { name: state, mountPath: /var/lib/lapse }
                - { name: policy, mountPath: /etc/lapse, readOnly: true }
          volumes:
            # Make this a claim if the policy has `due_for` or a rule for claims, or to keep the history.
            - { name: state, emptyDir: {} }
            - { name: policy, configMap: { name: lapse-cluster } }
