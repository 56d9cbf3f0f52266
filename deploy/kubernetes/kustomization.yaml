# (umask 077; shardfeed keygen > cluster.key)
# kubectl apply -k .
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: shardfeed
resources:
  - namespace.yaml
  - service.yaml
  - daemonset.yaml
secretGenerator:
  - name: shardfeed-key
    files:
      - cluster.key
images:
  # Add newName: the registry to which you pushed the image of ../docker/Dockerfile.
  - name: shardfeed
    newTag: 0.1.0
