apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: hatesift-registry}
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 10Gi}
