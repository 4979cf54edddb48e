groups:
  - name: hatesift
    rules:
      - alert: HatesiftNoWorker
        expr: absent(up{job="hatesift-worker"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No worker answers, so posts wait unscored. Read the workers' log.

      - alert: HatesiftNoDesk
        expr: absent(up{job="hatesift-desk"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The desk and the API do not answer. Read the desk's log.

      - alert: HatesiftWorkerRestarting
        expr: changes(process_start_time_seconds{job="hatesift-worker"}[30m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps restarting. The last line before each exit says why."

      - alert: HatesiftStalled
        expr: sum(hatesift_consumer_lag) > 0 unless sum(rate(hatesift_records_total[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Posts wait, but none is being read. Check the broker, and restart the workers.

      - alert: HatesiftFallingBehind
        # The backlog in seconds of work, so that one rule suits a small feed and a large one.
        expr: sum(hatesift_consumer_lag) / (sum(rate(hatesift_records_total[5m])) > 0) > 300
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The backlog is more than five minutes of work. Start more workers.

      - alert: HatesiftStoreDown
        expr: max by (role) (hatesift_role_waiting) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.role }} role waits for its store. Check the database and Redis.

      - alert: HatesiftRoleRefused
        expr: max by (role) (hatesift_role_refused) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A worker refuses the {{ $labels.role }} role, since its store is not its group's. Read its log.

      - alert: HatesiftWebhookRefused
        expr: sum(increase(hatesift_webhook_requests_total{result="refused"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A webhook refused a request, which is set aside. See `hatesift webhooks list`.

      - alert: HatesiftActionsPaused
        expr: max(hatesift_actions_paused) == 1
        labels: {severity: warning}
        annotations:
          summary: Rules asked for too many actions, and are paused. See `hatesift actions list`.

      - alert: HatesiftActionsOpen
        expr: max(hatesift_actions_open) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: An action fails, or must be taken back by hand. See `hatesift actions list --open`.

      - alert: HatesiftCacheDown
        expr: sum(rate(hatesift_cache_lookups_total{result="unavailable"}[2m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Scoring goes on without its cache. Check Redis.

      - alert: HatesiftDeadLetters
        expr: sum(increase(hatesift_events_total{topic="dead-letter"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Some records could not be handled. See `hatesift dead-letters list`.

      - alert: HatesiftPolicyRefused
        expr: max(hatesift_policy_refused) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The policy file is broken, so the last good one serves, and no worker can start. The log names the line.

      - alert: HatesiftModelRefused
        expr: sum(increase(hatesift_model_swaps_total{result="refused"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The promoted model cannot be loaded, so the old one serves. Read the log, or run `hatesift models rollback`.

      - alert: HatesiftDrift
        expr: sum(increase(hatesift_drift_windows_total{result="alarm"}[1h])) > 0
        labels: {severity: info}
        annotations:
          summary: The feed has changed. The refresher needs verdicts on the drift samples in the desk's queue.

      - alert: HatesiftApiFailing
        expr: sum(rate(hatesift_http_requests_total{status=~"429|5.."}[5m])) / sum(rate(hatesift_http_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The API fails or turns away more than 5% of requests. Read the desk's log, or start more desks.
