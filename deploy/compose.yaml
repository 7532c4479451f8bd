# The whole service on one machine. docs/operations.md says how to start it.
name: reviewstream

x-settings: &settings
  REVIEWSTREAM_KAFKA: kafka:19092
  REVIEWSTREAM_REDIS: redis://:${REDIS_PASSWORD:?see docs/operations.md}@redis:6379/0
  REVIEWSTREAM_SERVER__READ_KEY: ${READ_KEY:?see docs/operations.md}

x-service: &service
  restart: unless-stopped
  security_opt: [no-new-privileges:true]
  logging: {driver: local} # rotates, unlike the default

# The health check is the image's own.
x-role: &role
  <<: *service
  image: reviewstream:0.2.0
  pull_policy: never
  init: true
  cap_drop: [ALL]
  stop_grace_period: 15s
  environment: *settings
  volumes: [data:/data]
  depends_on:
    kafka: {condition: service_healthy}
    redis: {condition: service_healthy}

services:
  server:
    <<: *role
    # Built once, for all five roles.
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args:
        EXTRAS: ${EXTRAS-towers,reader}
    command: [run, server]
    environment:
      <<: *settings
      REVIEWSTREAM_SERVER__WRITE_KEY: ${WRITE_KEY:?see docs/operations.md}
      REVIEWSTREAM_SERVER__ADMIN_KEY: ${ADMIN_KEY:?see docs/operations.md}
      REVIEWSTREAM_SERVER__WORKERS: ${SERVER_WORKERS:-1}
    ports: [127.0.0.1:8000:8000]

  analyser:
    <<: *role
    command: [run, analyser]

  learner:
    <<: *role
    command: [run, learner]

  writer:
    <<: *role
    command: [run, writer]

  trainer:
    <<: *role
    command: [run, trainer]

  kafka:
    <<: *service
    image: apache/kafka:4.1.2
    environment:
      CLUSTER_ID: cmV2aWV3c3RyZWFtLWxvZw
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LISTENERS: ROLES://0.0.0.0:19092,HOST://0.0.0.0:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: ROLES://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: ROLES:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: ROLES
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      # A topic that an early producer made would lack the service's partitions, timestamps and retention.
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: 4
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    volumes: [kafka:/var/lib/kafka/data]
    ports: [127.0.0.1:9092:9092]
    stop_grace_period: 30s
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, kafka:19092]
      interval: 30s
      timeout: 30s
      start_period: 2m

  redis:
    <<: *service
    image: redis:7.4
    command: [redis-server, /etc/redis/redis.conf, --requirepass, "${REDIS_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    volumes: [redis:/data, ./redis.conf:/etc/redis/redis.conf:ro]
    stop_grace_period: 30s
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 10s
      start_period: 5m

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    secrets: [read_key]
    volumes:
      - prometheus:/prometheus
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./alerts.yml:/etc/prometheus/alerts.yml:ro
    ports: [127.0.0.1:9090:9090]
    healthcheck:
      test: [CMD, wget, -qO-, http://127.0.0.1:9090/-/ready]
      start_period: 1m

  grafana:
    <<: *service
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?see docs/operations.md}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/reviewstream.json
    volumes:
      - grafana:/var/lib/grafana
      - ./grafana/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./grafana/datasources:/etc/grafana/provisioning/datasources:ro
    ports: [127.0.0.1:3000:3000]
    healthcheck:
      test: [CMD, wget, -qO-, http://127.0.0.1:3000/api/health]
      start_period: 1m

secrets:
  read_key: {environment: READ_KEY}

volumes:
  data:
  kafka:
  redis:
  prometheus:
  grafana:
