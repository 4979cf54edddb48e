# It refreshes on HATESIFT_REFRESH_SCHEDULE and on drift alarms, which a CronJob could not answer.
apiVersion: apps/v1
kind: Deployment
metadata: {name: hatesift-refresher}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: hatesift-refresher}
  template:
    metadata:
      labels: {app.kubernetes.io/name: hatesift-refresher}
    spec:
      containers:
        - name: hatesift
          image: hatesift:train
          args: [refresh, --watch]
          resources:
            requests: {cpu: 250m, memory: 2Gi, ephemeral-storage: 4Gi} # a refresh keeps the trunk's outputs on disk
            limits: {cpu: "2", memory: 6Gi}
