apiVersion: apps/v1
kind: Deployment
metadata:
  name: reviewstream-trainer
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/component: trainer}
  template:
    metadata:
      labels: {app.kubernetes.io/component: trainer}
    spec:
      containers:
        - name: reviewstream
          args: [run, trainer]
          resources:
            requests: {cpu: "1", memory: 7Gi} # learning.training_megabytes, and the careful reader
