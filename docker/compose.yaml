# A sweep service on one machine. From the repository's root, this starts it and runs the digits sweep:
#
#   docker compose -f docker/compose.yaml run --build --rm sweep
#
# docs/guides/cluster.md has the rest.
name: rbm-sweep

x-ours: &ours
  image: rbm-sweep:${RBM_SWEEP_TORCH:-cpu}
  pull_policy: never  # it is built here. An image of that name in a registry is not ours

x-ray: &ray
  <<: *ours
  # This is `ray start`, with time limits that a busy machine can meet.
  entrypoint: [python, -m, sweeps.cluster.start_ray, start, --block, "--object-store-memory=${RBM_SWEEP_STORE_GB:-4}000000000"]
  init: true
  restart: unless-stopped
  # Ray's object store holds the data of each running sweep. It is sized in GB and this in GiB, so it fits.
  shm_size: ${RBM_SWEEP_STORE_GB:-4}gb
  volumes:
    - ray-token:/run/ray-token:ro
    - sweeps:/home/sweeper/rbm-sweep

x-health-timing: &health-timing
  interval: 10s
  timeout: 20s
  retries: 6
  start_period: 10m  # for a busy machine. The first check that passes ends it

x-token: &token
  RAY_AUTH_TOKEN_PATH: /run/ray-token/token

services:
  # This service builds the image, and makes the Ray token and the database password on first use.
  secrets:
    <<: *ours
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args: {TORCH: "${RBM_SWEEP_TORCH:-cpu}"}
    entrypoint: [python, -m, sweeps.submission.first_use]
    command: [/run/ray-token, /run/db-password]
    volumes:
      - ray-token:/run/ray-token
      - db-password:/run/db-password

  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_DB: mlflow
      POSTGRES_PASSWORD_FILE: /run/db-password/password
    volumes:
      - db-password:/run/db-password:ro
      - postgres:/var/lib/postgresql/data
    healthcheck:
      <<: *health-timing
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, mlflow]
    depends_on:
      secrets: {condition: service_completed_successfully}

  mlflow:
    <<: *ours
    entrypoint: [mlflow, server]
    command:
      - --host=0.0.0.0
      - --port=5000
      - --workers=1
      - --backend-store-uri=postgresql+psycopg://mlflow@postgres/mlflow
      - --artifacts-destination=/home/sweeper/mlartifacts
      - --allowed-hosts=mlflow:5000,localhost:*,127.0.0.1:*
    init: true
    restart: unless-stopped
    environment:
      PGPASSFILE: /run/db-password/pgpass
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    ports: ["127.0.0.1:${RBM_SWEEP_MLFLOW_PORT:-5000}:5000"]
    volumes:
      - db-password:/run/db-password:ro
      - mlartifacts:/home/sweeper/mlartifacts
    healthcheck:
      <<: *health-timing
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:5000/health')"]
    depends_on:
      postgres: {condition: service_healthy}

  ray-head:
    <<: *ray
    command:
      - --head
      - --port=6379
      - --num-cpus=0
      - --include-dashboard=true  # it serves the Jobs API, so the head must not go on without it
      - --dashboard-host=0.0.0.0
      - --disable-usage-stats
    environment:
      <<: *token
      MLFLOW_TRACKING_URI: http://mlflow:5000
    ports: ["127.0.0.1:${RBM_SWEEP_DASHBOARD_PORT:-8265}:8265"]
    healthcheck: &ray-is-up
      <<: *health-timing
      # This asks the node's agent, which starts jobs, and is the last part of a node to come up.
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:52365/api/local_raylet_healthz')"]
    depends_on:
      secrets: {condition: service_completed_successfully}

  ray-worker:
    <<: *ray
    command: [--address=ray-head:6379, "--num-cpus=${RBM_SWEEP_WORKER_CPUS:-2}"]
    environment: *token
    healthcheck: *ray-is-up
    depends_on:
      ray-head: {condition: service_healthy}

  sweep:
    <<: *ours
    profiles: [sweep]  # so that `up` starts no sweep
    entrypoint: [rbm-sweep]
    command: [submit, "http://ray-head:8265", digits]
    init: true
    environment: *token
    volumes:
      - ray-token:/run/ray-token:ro
      - sweeps:/home/sweeper/rbm-sweep
      - ${RBM_SWEEP_FILES:-../tune_configs}:/work:ro
    depends_on:
      mlflow: {condition: service_healthy}
      ray-worker: {condition: service_healthy}

volumes:
  ray-token:
  db-password:
  postgres:
  mlartifacts:
  sweeps:
