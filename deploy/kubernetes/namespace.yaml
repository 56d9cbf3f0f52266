apiVersion: v1
kind: Namespace
metadata:
  name: shardfeed
  labels:
    # The lower levels forbid hostNetwork and hostPath.
    pod-security.kubernetes.io/enforce: privileged
