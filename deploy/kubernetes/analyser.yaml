apiVersion: apps/v1
kind: Deployment
metadata:
  name: reviewstream-analyser
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: analyser}
  template:
    metadata:
      labels: {app.kubernetes.io/component: analyser}
    spec:
      containers:
        - name: reviewstream
          args: [run, analyser]
          resources:
            requests: {cpu: "1", memory: 512Mi}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: reviewstream-analyser
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: reviewstream-analyser}
  minReplicas: 2
  maxReplicas: 4 # pipeline.partitions: any more would stand by
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
