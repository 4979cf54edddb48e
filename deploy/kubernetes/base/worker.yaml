apiVersion: apps/v1
kind: Deployment
metadata: {name: hatesift-worker}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: hatesift-worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: hatesift-worker}
    spec:
      containers:
        - name: hatesift
          image: hatesift:cpu
          args: [worker]
          ports: [{name: http, containerPort: 9464}]
          # The port answers only once the model is loaded, and a new model must first be prepared.
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 5}
          resources:
            requests: {cpu: "2", memory: 1Gi}
            limits: {cpu: "2", memory: 3Gi} # the old model serves while a new one is prepared
