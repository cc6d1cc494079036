apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: lapse
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: lapse
  template:
    metadata:
      labels:
        app.kubernetes.io/name: lapse
    spec:
      # Without this, lapse sees no other process, and so cannot tell that any folder is unused.
      hostPID: true
      automountServiceAccountToken: false
      containers:
        - name: lapse
          # Built from ../Dockerfile, and pushed to your registry.
          image: lapse:0.3.0
          args: [watch, --yes, --every, 1h, --format, json, --metrics, /var/lib/lapse/lapse.prom]
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            # The runtime's own AppArmor profile hides what processes outside it have open.
            appArmorProfile:
              type: Unconfined
            seccompProfile:
              type: RuntimeDefault
            capabilities:
              drop: [ALL]
              add:
                - SYS_PTRACE # see what other processes have open
                - DAC_OVERRIDE # read and delete other users' files
                - FOWNER # delete in sticky folders, and put a parent's mtime back
          resources:
            requests: { cpu: 10m, memory: 64Mi }
            limits: { memory: 512Mi }
          volumeMounts:
            # The same path as on the node, since that is how Docker names bind mounts. Mount a folder above the
            # rule's: a container holds what it mounts, and that goes for lapse's own too.
            - { name: work, mountPath: /srv/ci, mountPropagation: HostToContainer }
            # - { name: docker, mountPath: /var/run/docker.sock }
            - { name: state, mountPath: /var/lib/lapse }
            - { name: policy, mountPath: /etc/lapse, readOnly: true }
      volumes:
        - { name: work, hostPath: { path: /srv/ci, type: DirectoryOrCreate } }
        # On nodes that also have a Docker engine, add this volume and its mount.
        # - { name: docker, hostPath: { path: /var/run/docker.sock, type: Socket } }
        - { name: state, hostPath: { path: /var/lib/lapse, type: DirectoryOrCreate } }
        - { name: policy, configMap: { name: lapse } }
