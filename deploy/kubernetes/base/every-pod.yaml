apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  template:
    spec:
      # Otherwise a Service called hatesift would set HATESIFT_PORT to a URL.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: hatesift
          envFrom:
            - configMapRef: {name: hatesift}
            - secretRef: {name: hatesift}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: registry, mountPath: /registry}
            - {name: open-records, mountPath: /var/lib/hatesift/open-records}
      volumes:
        - name: registry
          persistentVolumeClaim: {claimName: hatesift-registry}
        # Outlives a container, so that the next one can set aside a record that killed it.
        - name: open-records
          emptyDir: {}
