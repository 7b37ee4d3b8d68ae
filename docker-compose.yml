# Kafka, Redis, ingest and workers on one machine. Every port is published on loopback only.
#
#   echo "SLOPESTREAM_API_KEY=$(openssl rand -hex 16)" > .env
#   docker compose up --build --scale ingest=3 --scale worker=2

name: slopestream

x-settings: &settings
  SLOPESTREAM_REDIS: redis://redis:6379
  SLOPESTREAM_KAFKA: kafka:19092

x-slopestream: &slopestream
  build: .
  environment: *settings
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    kafka: {condition: service_healthy}
    redis: {condition: service_healthy}

x-timing: &timing
  interval: 10s
  timeout: 10s
  start_period: 2m

x-worker: &worker
  <<: *slopestream
  command: [worker]
  healthcheck:
    <<: *timing
    test:
      - CMD
      - python
      - -c
      - import urllib.request as web; web.urlopen("http://127.0.0.1:8000/health/ready")

services:
  kafka:
    image: apache/kafka:4.1.1
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: HOST://:9092,INSIDE://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INSIDE://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    healthcheck:
      <<: *timing
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "localhost:19092"]

  redis:
    image: redis:7.4
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes", --save, "", --maxmemory-policy, noeviction]
    ports: ["127.0.0.1:6379:6379"]
    volumes: ["redis:/data"]
    healthcheck:
      <<: *timing
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]

  ingest:
    <<: *slopestream
    command: [ingest]
    healthcheck:
      <<: *timing
      test: [CMD, slopestream, ingest, --check]

  # The worker that serves HTTP and the dashboard. It has a fixed port, so there is one of it.
  web:
    <<: *worker
    ports: ["127.0.0.1:8000:8000"]
    environment:
      <<: *settings
      SLOPESTREAM_HOST: 0.0.0.0
      SLOPESTREAM_API_KEY: ${SLOPESTREAM_API_KEY:?put a key in .env, as the top of docker-compose.yml shows}

  # Any number more, which share the Redis RPC requests with it.
  worker: *worker

volumes:
  kafka:
  redis:
