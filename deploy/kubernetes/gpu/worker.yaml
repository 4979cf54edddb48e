apiVersion: apps/v1
kind: Deployment
metadata: {name: hatesift-worker}
spec:
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1} # a new pod may need the old one's card
  template:
    spec:
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: hatesift
          image: hatesift:cuda
          env:
            - {name: HATESIFT_DEVICE, value: cuda} # without a card it exits, instead of crawling on CPU
          resources:
            requests: {memory: 4Gi}
            limits: {memory: 8Gi, nvidia.com/gpu: 1}
