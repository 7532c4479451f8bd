# The whole service on one machine. docs/operations.md says how to start it.
name: reviewstream

x-settings: &settings
  REVIEWSTREAM_KAFKA: kafka:19092
  REVIEWSTREAM_REDIS: redis+cluster://:${REDIS_PASSWORD:?see docs/operations.md}@redis-1:6379,redis-2:6379,redis-3:6379
  REVIEWSTREAM_STORAGE: s3://reviewstream
  REVIEWSTREAM_S3__ENDPOINT: http://objects:8333
  REVIEWSTREAM_S3__REGION: us-east-1
  REVIEWSTREAM_S3__ACCESS_KEY: reviewstream
  REVIEWSTREAM_S3__SECRET_KEY: ${S3_SECRET_KEY:?see docs/operations.md}
  REVIEWSTREAM_SERVER__READ_KEY: ${READ_KEY:?see docs/operations.md}

x-service: &service
  restart: unless-stopped
  security_opt: [no-new-privileges:true]
  logging: {driver: local} # rotates, unlike the default

# The health check is the image's own, and so is /data, which each container has to itself.
x-role: &role
  <<: *service
  image: reviewstream:0.2.0
  pull_policy: never
  init: true
  cap_drop: [ALL]
  stop_grace_period: 15s
  environment: *settings
  depends_on:
    kafka: {condition: service_healthy}
    redis-cluster: {condition: service_completed_successfully}
    bucket: {condition: service_completed_successfully}

# A primary of the cluster. On one machine a replica would only double the memory.
x-redis: &redis
  <<: *service
  image: redis:7.4
  command: [redis-server, /etc/redis/redis.conf, --cluster-enabled, "yes", --requirepass, "${REDIS_PASSWORD}"]
  environment: &redis-login
    REDISCLI_AUTH: ${REDIS_PASSWORD}
  stop_grace_period: 30s
  healthcheck:
    test: [CMD, redis-cli, -e, ping]
    interval: 10s
    start_period: 5m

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

  # The nodes remember each other by address, so theirs are fixed.
  redis-1:
    <<: *redis
    volumes: [redis-1:/data, ./redis.conf:/etc/redis/redis.conf:ro]
    networks:
      default:
        ipv4_address: ${SUBNET:-172.28.71}.11

  redis-2:
    <<: *redis
    volumes: [redis-2:/data, ./redis.conf:/etc/redis/redis.conf:ro]
    networks:
      default:
        ipv4_address: ${SUBNET:-172.28.71}.12

  redis-3:
    <<: *redis
    volumes: [redis-3:/data, ./redis.conf:/etc/redis/redis.conf:ro]
    networks:
      default:
        ipv4_address: ${SUBNET:-172.28.71}.13

  # Joins them at the first start, and ends.
  redis-cluster:
    <<: *service
    image: redis:7.4
    restart: "no"
    environment:
      <<: *redis-login
      NODES: ${SUBNET:-172.28.71}.11:6379 ${SUBNET:-172.28.71}.12:6379 ${SUBNET:-172.28.71}.13:6379
    command:
      - sh
      - -ec
      - |
        has() { redis-cli -h "$${1%:*}" -p "$${1#*:}" cluster info | grep -q "$$2"; }
        has "$${NODES%% *}" cluster_slots_assigned:16384 || redis-cli --cluster create $$NODES --cluster-yes
        for node in $$NODES; do until has "$$node" cluster_state:ok; do sleep 1; done; done
    depends_on:
      redis-1: {condition: service_healthy}
      redis-2: {condition: service_healthy}
      redis-3: {condition: service_healthy}

  # Only its S3 gateway asks for a key, so its other parts stay on the container's loopback.
  objects:
    <<: *service
    image: chrislusf/seaweedfs:4.18
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -master.peers=none
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=1000
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
    environment:
      AWS_ACCESS_KEY_ID: reviewstream
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY}
    volumes: [objects:/data]
    stop_grace_period: 30s
    healthcheck:
      test: [CMD, wget, -qO-, http://127.0.0.1:8333/healthz]
      interval: 10s
      start_period: 2m

  # Makes the bucket if it is missing, and ends.
  bucket:
    <<: *service
    image: chrislusf/seaweedfs:4.18
    restart: "no"
    network_mode: service:objects
    entrypoint: [sh, -ec]
    command:
      - |
        ask() { echo "$$1" | weed shell -master=127.0.0.1:9333; }
        ask s3.bucket.list | grep -qw reviewstream || ask "s3.bucket.create -name reviewstream"
    depends_on:
      objects: {condition: service_healthy}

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

networks:
  default:
    ipam:
      config:
        - subnet: ${SUBNET:-172.28.71}.0/24
          ip_range: ${SUBNET:-172.28.71}.128/25

volumes:
  kafka:
  redis-1:
  redis-2:
  redis-3:
  objects:
  prometheus:
  grafana:
