# For `promtool test rules`. Each case lists every alert that fires, so the others must be quiet.
rule_files: [../../deploy/prometheus/alerts.yaml]

tests:
  - name: a busy system that is well
    interval: 1m
    input_series:
      - &worker {series: 'up{job="hatesift-worker", instance="a"}', values: 1x90}
      - &desk {series: 'up{job="hatesift-desk"}', values: 1x90}
      - &reading {series: hatesift_records_total, values: 0+6000x90}
      - {series: 'up{job="hatesift-worker", instance="b"}', values: 0x90}
      - {series: 'process_start_time_seconds{job="hatesift-worker", instance="a"}', values: 1x10 2x80}
      - {series: hatesift_consumer_lag, values: 20000x90}
      - {series: 'hatesift_role_waiting{role="queue"}', values: 0x26 1x3}
      - {series: 'hatesift_cache_lookups_total{result="unavailable"}', values: 0x25 50x60}
      - {series: 'hatesift_events_total{topic="dead-letter"}', values: 4x90}
      - {series: 'hatesift_events_total{topic="labeled"}', values: 0+6000x90}
      - {series: 'hatesift_model_swaps_total{result="refused"}', values: 0x27 1x60}
      - {series: 'hatesift_drift_windows_total{result="quiet"}', values: 0+1x90}
      - {series: 'hatesift_http_requests_total{status="200"}', values: 0+100x90}
      - {series: 'hatesift_http_requests_total{status="400"}', values: 0+100x90}
      - {series: 'hatesift_http_requests_total{status="503"}', values: 0+1x90}
    promql_expr_test:
      - {expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: []}

  - name: a feed that is silent
    interval: 1m
    input_series:
      - *worker
      - *desk
      - &idle {series: hatesift_records_total, values: 500x90}
      - {series: hatesift_consumer_lag, values: 0x90}
    promql_expr_test:
      - {expr: *firing, eval_time: 30m, exp_samples: []}

  - name: the workers vanish and the desk stops answering
    interval: 1m
    input_series:
      - {series: 'up{job="hatesift-worker"}', values: 1x10 stale}
      - {series: 'up{job="hatesift-desk"}', values: 1x10 0x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 14m, exp_samples: []}
      - expr: *firing
        eval_time: 17m
        exp_samples:
          - {labels: '{alertname="HatesiftNoWorker"}', value: 1}
          - {labels: '{alertname="HatesiftNoDesk"}', value: 1}

  - name: a stall is not also a backlog
    interval: 1m
    input_series: [*worker, *desk, *idle, {series: hatesift_consumer_lag, values: 3x90}]
    promql_expr_test:
      - {expr: *firing, eval_time: 30m, exp_samples: [{labels: '{alertname="HatesiftStalled"}', value: 1}]}

  - name: a backlog that grows
    interval: 1m
    input_series: [*worker, *desk, *reading, {series: hatesift_consumer_lag, values: 0+4000x90}]
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}
      - {expr: *firing, eval_time: 30m, exp_samples: [{labels: '{alertname="HatesiftFallingBehind"}', value: 1}]}

  - name: Redis is down
    interval: 1m
    input_series:
      - *worker
      - *desk
      - {series: 'hatesift_role_waiting{role="authors"}', values: 1x90}
      - {series: 'hatesift_role_waiting{role="queue"}', values: 0x90}
      - {series: 'hatesift_cache_lookups_total{result="unavailable"}', values: 0+100x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="HatesiftStoreDown"}', value: 1}
          - {labels: '{alertname="HatesiftCacheDown"}', value: 1}
    alert_rule_test:
      - alertname: HatesiftStoreDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {role: authors, severity: critical}
            exp_annotations: {summary: The authors role waits for its store. Check the database and Redis.}

  - name: a worker has the wrong database, and a webhook refuses a request
    interval: 1m
    input_series:
      - *worker
      - *desk
      - {series: 'hatesift_role_refused{role="queue"}', values: 1x90}
      - {series: hatesift_policy_refused, values: 1x90}
      - {series: 'hatesift_webhook_requests_total{result="refused"}', values: 0x5 1x85}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="HatesiftPolicyRefused"}', value: 1}
          - {labels: '{alertname="HatesiftRoleRefused"}', value: 1}
          - {labels: '{alertname="HatesiftWebhookRefused"}', value: 1}

  - name: automatic actions are paused, and one has failed
    interval: 1m
    input_series:
      - *worker
      - *desk
      - {series: hatesift_actions_paused, values: 1x90}
      - {series: hatesift_actions_open, values: 1x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="HatesiftActionsPaused"}', value: 1}
          - {labels: '{alertname="HatesiftActionsOpen"}', value: 1}

  - name: the very first dead letter and drift alarm are seen, and pass
    interval: 1m
    input_series:
      - *worker
      - *desk
      - {series: 'hatesift_events_total{topic="dead-letter"}', values: 0x5 1x85}
      - {series: 'hatesift_drift_windows_total{result="alarm"}', values: 0x5 1x85}
    promql_expr_test:
      - expr: *firing
        eval_time: 7m
        exp_samples:
          - {labels: '{alertname="HatesiftDeadLetters"}', value: 1}
          - {labels: '{alertname="HatesiftDrift"}', value: 1}
      - {expr: *firing, eval_time: 70m, exp_samples: []}

  - name: a crash loop, a damaged model and an overloaded API
    interval: 1m
    input_series:
      - *worker
      - *desk
      - {series: 'process_start_time_seconds{job="hatesift-worker", instance="a"}', values: 1x5 2x5 3x5 4x20}
      - {series: 'hatesift_model_swaps_total{result="refused"}', values: 0+1x90}
      - {series: 'hatesift_http_requests_total{status="200"}', values: 0+100x90}
      - {series: 'hatesift_http_requests_total{status="429"}', values: 0+10x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="HatesiftWorkerRestarting"}', value: 1}
          - {labels: '{alertname="HatesiftModelRefused"}', value: 1}
          - {labels: '{alertname="HatesiftApiFailing"}', value: 1}
