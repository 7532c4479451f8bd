apiVersion: apps/v1
kind: Deployment
metadata:
  name: reviewstream-server
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: server}
  template:
    metadata:
      labels: {app.kubernetes.io/component: server}
    spec:
      containers:
        - name: reviewstream
          args: [run, server]
          resources:
            requests: {cpu: "1", memory: 2560Mi} # with the careful reader, while /v1/analyze is in use
          env:
            - name: REVIEWSTREAM_SERVER__WRITE_KEY
              valueFrom:
                secretKeyRef: {name: reviewstream, key: write-key}
            - name: REVIEWSTREAM_SERVER__ADMIN_KEY
              valueFrom:
                secretKeyRef: {name: reviewstream, key: admin-key}
          lifecycle:
            # Goes on answering until the Service has stopped sending to it.
            preStop:
              sleep: {seconds: 5}
---
apiVersion: v1
kind: Service
metadata:
  name: reviewstream
spec:
  selector: {app.kubernetes.io/component: server}
  ports:
    - {name: http, port: 8000, targetPort: http}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: reviewstream-server
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: reviewstream-server}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: reviewstream-server
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: server}
