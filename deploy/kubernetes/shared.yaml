# The archive, the models and Feast's repository. The storage class must have working flock locks.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: reviewstream-data
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 50Gi}
---
# Resolves to every pod of every role, for Prometheus.
apiVersion: v1
kind: Service
metadata:
  name: reviewstream-roles
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: reviewstream}
  ports:
    - {name: http, port: 8000, targetPort: http}
