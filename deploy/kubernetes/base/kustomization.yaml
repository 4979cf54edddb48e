# Kafka, Redis and PostgreSQL are yours. A Secret called hatesift names them: see docs/deploying.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [worker.yaml, desk.yaml, refresher.yaml, registry.yaml]
labels:
  - pairs: {app.kubernetes.io/part-of: hatesift}
    includeTemplates: true
patches:
  - {path: every-pod.yaml, target: {kind: Deployment}}
configMapGenerator:
  - name: hatesift
    literals:
      - HATESIFT_REGISTRY=/registry
      - HATESIFT_REFRESH_SCHEDULE=0 3 * * 0
      # A CPU limit does not hide the node's cores, and a thread for each of them would be throttled.
      - HATESIFT_THREADS=2
      - OMP_NUM_THREADS=2
