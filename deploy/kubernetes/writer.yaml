apiVersion: apps/v1
kind: Deployment
metadata:
  name: reviewstream-writer
spec:
  replicas: 2 # one writes, and one stands by
  selector:
    matchLabels: {app.kubernetes.io/component: writer}
  template:
    metadata:
      labels: {app.kubernetes.io/component: writer}
    spec:
      containers:
        - name: reviewstream
          args: [run, writer]
          resources:
            requests: {cpu: 500m, memory: 1Gi}
