# Sayso with PostgreSQL and Redis. Write .env first: see docs/deployment.md.
name: sayso

x-sayso: &sayso
  build: .
  env_file: .env  # any other setting, and the SAYSO_CREDENTIAL_* variables
  environment:
    SAYSO_SECRET_KEY: ${SAYSO_SECRET_KEY:?set it in .env}
    SAYSO_PUBLIC_URL: ${SAYSO_PUBLIC_URL:?set it in .env}
    SAYSO_DATA_DIR: /data
    DATABASE_URL: postgres://sayso:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/sayso
    REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
  volumes: [data:/data]
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}
  init: true  # reaps what git leaves behind
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 90s  # longer than the longest timeout of a connection

services:
  web:
    <<: *sayso
    command: [sayso, serve, --host, 0.0.0.0, --port, "8000"]
    ports: ["127.0.0.1:8000:8000"]  # for the TLS proxy on this host
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8000/healthz', trust_env=False).raise_for_status()"]
      interval: 10s
      start_period: 60s

  worker:
    <<: *sayso
    command: [sayso, worker, --touch, /tmp/swept]
    healthcheck:
      test: [CMD-SHELL, "find /tmp/swept -mmin -1 | grep -q ."]
      interval: 10s
      start_period: 60s

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: sayso
      POSTGRES_DB: sayso
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, sayso]
      interval: 5s
      start_period: 60s
    restart: unless-stopped

  redis:  # it carries only hints, so it saves nothing
    image: redis:7
    command: [redis-server, --port, "6379", --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    healthcheck:
      test: [CMD-SHELL, "redis-cli -p 6379 ping | grep -q PONG"]
      interval: 5s
    restart: unless-stopped

volumes:
  data:
  postgres:
