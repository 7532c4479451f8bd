apiVersion: apps/v1
kind: Deployment
metadata:
  name: reviewstream-learner
spec:
  replicas: 2 # one learns, and one stands by
  selector:
    matchLabels: {app.kubernetes.io/component: learner}
  template:
    metadata:
      labels: {app.kubernetes.io/component: learner}
    spec:
      containers:
        - name: reviewstream
          args: [run, learner]
          resources:
            requests: {cpu: "1", memory: 1Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: reviewstream-learner
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: learner}
