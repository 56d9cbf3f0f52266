# A worker that is fed by its node's daemon. It needs the four settings that are marked, and no mount of the data.
apiVersion: v1
kind: Pod
metadata:
  name: train
  namespace: shardfeed
spec:
  restartPolicy: Never
  hostNetwork: true # 1. The daemon listens on the node's loopback.
  dnsPolicy: ClusterFirstWithHostNet
  securityContext:
    runAsUser: 1000
    runAsGroup: 1000
    supplementalGroups: [65532] # 2. The daemon's --group. Run as any user but the daemon's own.
  containers:
    - name: train
      image: your-training-image # with the shardfeed wheel installed
      command:
        - python
        - -c
        - |
          import shardfeed
          with shardfeed.Loader("/data/train", batch_size=8, shuffle=True, ops=[{"random_resized_crop": 224}]) as loader:
              print(sum(int(batch["valid"].sum()) for batch in loader), "samples")
      env:
        - {name: SHARDFEED_HOME, value: /var/lib/shardfeed} # 3.
      volumeMounts:
        - {name: home, mountPath: /var/lib/shardfeed, readOnly: true} # 4.
  volumes:
    - name: home
      hostPath: {path: /var/lib/shardfeed, type: Directory}
