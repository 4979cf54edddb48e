# Workers on a card each. The desk and the refresher stay on CPU. It needs KEDA and NVIDIA's device plugin.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../scaled]
patches:
  - path: worker.yaml
  - target: {kind: ScaledObject}
    patch: |
      - {op: replace, path: /spec/maxReplicaCount, value: 2}
      - {op: replace, path: /spec/triggers/0/metadata/lagThreshold, value: "100000"}
