apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: shardfeed
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: shardfeed
  template:
    metadata:
      labels:
        app.kubernetes.io/name: shardfeed
    spec:
      # Workers reach their daemon on the node's loopback.
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      automountServiceAccountToken: false
      # A Service named shardfeed would otherwise add SHARDFEED_ variables, which are flags.
      enableServiceLinks: false
      tolerations:
        - key: nvidia.com/gpu
          operator: Exists
      securityContext:
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      initContainers:
        # The kubelet makes host folders for root.
        - name: own-folders
          image: shardfeed
          command: [chown, "65532:65532", /var/lib/shardfeed, /var/cache/shardfeed]
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [CHOWN]
          volumeMounts:
            - {name: home, mountPath: /var/lib/shardfeed}
            - {name: cache, mountPath: /var/cache/shardfeed}
      containers:
        - name: shardfeed
          image: shardfeed
          args:
            - serve
            - --name=$(NODE_NAME)
            - --home=/var/lib/shardfeed
            - --group=65532
            - --root=/data
            - --cache-dir=/var/cache/shardfeed
            # The default, half of the free disk, knows nothing of the kubelet's eviction threshold.
            - --cache-size=100GB
            - --key-file=/etc/shardfeed/cluster.key
            # Not 7946, which MetalLB takes on the node.
            - --bind=[$(NODE_IP)]:17946
            - --route-port=17947
            - --join=shardfeed
            - --http=[$(NODE_IP)]:9464
            - --log-format=json
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            - name: NODE_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
          ports:
            - {name: gossip, containerPort: 17946}
            - {name: gossip-udp, containerPort: 17946, protocol: UDP}
            - {name: mesh, containerPort: 17947}
            - {name: http, containerPort: 9464}
          # /healthz answers once the daemon has its home, which a predecessor may hold for a minute.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 45
          # The daemon takes 5 s to call itself stuck.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 8
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 8
          # No limits: one on CPU throttles decoding, and one on memory also bounds the mapped cache.
          resources:
            requests: {cpu: "4", memory: 8Gi}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: home, mountPath: /var/lib/shardfeed}
            - {name: cache, mountPath: /var/cache/shardfeed}
            - {name: data, mountPath: /data, readOnly: true, mountPropagation: HostToContainer}
            - {name: key, mountPath: /etc/shardfeed, readOnly: true}
      volumes:
        - name: home
          hostPath: {path: /var/lib/shardfeed, type: DirectoryOrCreate}
        - name: cache
          hostPath: {path: /var/cache/shardfeed, type: DirectoryOrCreate}
        # Or a ReadOnlyMany claim.
        - name: data
          hostPath: {path: /data, type: Directory}
        - name: key
          secret: {secretName: shardfeed-key, defaultMode: 0440}
