apiVersion: apps/v1
kind: Deployment
metadata: {name: hatesift-desk}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: hatesift-desk}
  template:
    metadata:
      labels: {app.kubernetes.io/name: hatesift-desk}
    spec:
      containers:
        - name: hatesift
          image: hatesift:cpu
          args: [serve]
          ports: [{name: http, containerPort: 8080}]
          # The port answers only once the model is loaded, and a new model must first be prepared.
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 5}
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {cpu: "2", memory: 3Gi} # the old model serves while a new one is prepared
---
apiVersion: v1
kind: Service
metadata: {name: hatesift-desk}
spec:
  selector: {app.kubernetes.io/name: hatesift-desk}
  ports: [{name: http, port: 8080, targetPort: http}]
