# kubectl apply -k deploy/kubernetes. Kafka, a Redis Cluster, a bucket and the Secret are yours:
# see docs/operations.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: reviewstream

labels:
  - pairs: {app.kubernetes.io/name: reviewstream}
    includeSelectors: true

resources: [server.yaml, analyser.yaml, learner.yaml, writer.yaml, trainer.yaml, roles.yaml]

patches:
  - path: every-role.yaml
    target: {kind: Deployment}

images:
  - name: reviewstream
    newTag: 0.2.0

configMapGenerator:
  - name: reviewstream
    literals:
      - REVIEWSTREAM_NAME=reviewstream
      - REVIEWSTREAM_KAFKA=kafka:9092
      - REVIEWSTREAM_STORAGE=s3://reviewstream
      - REVIEWSTREAM_S3__ENDPOINT=http://objects:8333 # leave it out for Amazon S3
      - REVIEWSTREAM_S3__REGION=us-east-1
