# Merged into each Deployment.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: every-role
spec:
  template:
    spec:
      # A Service would add variables such as REVIEWSTREAM_SERVICE_HOST, and an unknown setting is an error.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: reviewstream}
          matchLabelKeys: [app.kubernetes.io/component]
      volumes:
        - name: data
          emptyDir: {} # all that must last is in the bucket
      containers:
        - name: reviewstream
          image: reviewstream
          ports:
            - {name: http, containerPort: 8000}
          envFrom:
            - configMapRef: {name: reviewstream}
          env:
            - name: REVIEWSTREAM_REDIS
              valueFrom:
                secretKeyRef: {name: reviewstream, key: redis-url}
            - name: REVIEWSTREAM_S3__ACCESS_KEY
              valueFrom:
                secretKeyRef: {name: reviewstream, key: s3-access-key}
            - name: REVIEWSTREAM_S3__SECRET_KEY
              valueFrom:
                secretKeyRef: {name: reviewstream, key: s3-secret-key}
            - name: REVIEWSTREAM_SERVER__READ_KEY
              valueFrom:
                secretKeyRef: {name: reviewstream, key: read-key}
          volumeMounts:
            - {name: data, mountPath: /data}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          # Long enough to compile the kernels for a CPU that the image was not built on.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 5
            failureThreshold: 6
