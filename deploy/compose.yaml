# The whole system on one host. Run ./make-secrets first: see docs/deploying.md.

x-settings: &settings
  HATESIFT_BROKER: kafka:19092
  HATESIFT_BROKER_SASL: PLAIN
  HATESIFT_BROKER_USERNAME: hatesift
  HATESIFT_BROKER_PASSWORD_FILE: /run/secrets/kafka_password
  HATESIFT_REDIS_FILE: /run/secrets/redis_url
  HATESIFT_DATABASE_FILE: /run/secrets/database_url
  HATESIFT_TOKEN_FILE: /run/secrets/token
  HATESIFT_PUBLIC_URL: http://localhost:8080

x-hatesift: &hatesift
  build: {context: .., dockerfile: deploy/Dockerfile}
  environment: *settings
  secrets: [token, kafka_password, redis_url, database_url]
  volumes: ["hatesift:/var/lib/hatesift"] # holds the model registry
  depends_on:
    kafka: {condition: service_healthy}
    postgres: {condition: service_healthy}
    redis: {condition: service_started}
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 30s

services:
  worker:
    <<: *hatesift
    command: [worker]
    healthcheck:
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:9464/healthz')"]
      interval: 10s
      timeout: 5s
      start_period: 5m

  desk:
    <<: *hatesift
    command: [serve]
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:8080/healthz')"]
      interval: 10s
      timeout: 5s
      start_period: 5m

  refresher:
    <<: *hatesift
    build: {context: .., dockerfile: deploy/Dockerfile, args: {TRAIN: "yes"}} # only this image has torch
    command: [refresh, --watch]

  kafka:
    image: apache/kafka:4.1.1
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      # Any user of the host can reach a container's address, so only the container's own loopback needs no password.
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,LOCAL://localhost:9094,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:9092,LOCAL://localhost:9094
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:SASL_PLAINTEXT,OUTSIDE:SASL_PLAINTEXT,LOCAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_SASL_ENABLED_MECHANISMS: PLAIN
      KAFKA_OPTS: -Djava.security.auth.login.config=/run/secrets/kafka_jaas
      KAFKA_INTER_BROKER_LISTENER_NAME: LOCAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false" # they would have one partition
      KAFKA_MESSAGE_MAX_BYTES: 4194304 # room for a record at Hatesift's limit of 1 MiB
    secrets: [kafka_jaas]
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "localhost:9094"]
      interval: 15s
      timeout: 15s
      start_period: 2m
    restart: unless-stopped

  redis:
    image: redis:8
    command: [redis-server, /run/secrets/redis_conf]
    secrets: [redis_conf]
    volumes: ["redis:/data"]
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: hatesift
      POSTGRES_PASSWORD_FILE: /run/secrets/postgres_password
    secrets: [postgres_password]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, which the first start's temporary server does not offer.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, hatesift]
      interval: 5s
      start_period: 1m
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    secrets: [token]
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.3.1
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/grafana_password
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/hatesift.json
      # Each of these would call grafana.com or gravatar.com.
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
    secrets: [grafana_password]
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/hatesift.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/hatesift.yaml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/hatesift.json:ro
      - grafana:/var/lib/grafana
    restart: unless-stopped

secrets:
  token: {file: secrets/token}
  kafka_password: {file: secrets/kafka_password}
  kafka_jaas: {file: secrets/kafka_jaas}
  database_url: {file: secrets/database_url}
  postgres_password: {file: secrets/postgres_password}
  redis_url: {file: secrets/redis_url}
  redis_conf: {file: secrets/redis_conf}
  grafana_password: {file: secrets/grafana_password}

volumes:
  hatesift:
  kafka:
  redis:
  postgres:
  prometheus:
  grafana:
