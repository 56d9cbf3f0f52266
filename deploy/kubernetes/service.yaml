# A DNS name for every daemon's address, which is how they find each other.
apiVersion: v1
kind: Service
metadata:
  name: shardfeed
  labels:
    app.kubernetes.io/name: shardfeed
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: shardfeed
  ports:
    - name: gossip
      port: 17946
    - name: http
      port: 9464
