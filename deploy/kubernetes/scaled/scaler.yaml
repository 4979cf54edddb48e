apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: hatesift-worker}
spec:
  scaleTargetRef: {name: hatesift-worker}
  minReplicaCount: 1 # workers also fill the queue, send webhooks and expire old text
  maxReplicaCount: 12 # one for each partition
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # Each change rebalances the group.
        scaleDown: {stabilizationWindowSeconds: 600}
  triggers:
    - type: kafka
      metadata:
        bootstrapServersFromEnv: HATESIFT_BROKER
        consumerGroup: hatesift.score
        topic: hatesift.posts
        lagThreshold: "5000" # posts for each worker: about ten seconds of its work
        offsetResetPolicy: earliest
