# The base, with as many workers as the backlog calls for. It needs KEDA.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base, scaler.yaml]
