apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "lapse"
  namespace: "ci"
rules:
  - apiGroups: [""]
    resources: ["configmaps"]
    verbs: ["delete"]
  - apiGroups: [""]
    resources: ["namespaces"]
    verbs: ["get"]
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: ["list"]
  - apiGroups: ["batch"]
    resources: ["jobs"]
    verbs: ["delete"]
