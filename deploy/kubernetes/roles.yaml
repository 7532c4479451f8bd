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
