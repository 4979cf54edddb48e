global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: hatesift-worker
    authorization: {credentials_file: /run/secrets/token}
    dns_sd_configs: # finds every replica
      - {names: [worker], type: A, port: 9464}
  - job_name: hatesift-desk
    authorization: {credentials_file: /run/secrets/token}
    static_configs:
      - targets: ["desk:8080"]
