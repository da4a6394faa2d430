# This image runs a sweep by itself, and also every service of compose.yaml except PostgreSQL.
# Build it from the repository's root (docs/guides/cluster.md).
# `--build-arg TORCH=gpu` gives the CUDA variant.
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
ARG TORCH=cpu
# The CPU build of torch comes from torch's own index. The build on PyPI brings the CUDA libraries
# with it, so the GPU variant needs no CUDA base image.
ARG CPU_INDEX=https://download.pytorch.org/whl/cpu
COPY . /source
RUN case "$TORCH" in cpu) index="$CPU_INDEX" ;; gpu) index="" ;; *) echo "TORCH is cpu or gpu."; exit 2 ;; esac \
    && python3 -m venv /opt/rbm-sweep \
    && /opt/rbm-sweep/bin/pip install --no-cache-dir ${index:+--extra-index-url "$index"} \
        --constraint /source/constraints.txt '/source[cluster]'

FROM ${BASE}
COPY --from=build /opt/rbm-sweep /opt/rbm-sweep
# The mount points are made here because a new volume takes the owner of the folder it is mounted on.
# Where ray_bootstrap_config.yaml exists, Ray doesn't ask cloud metadata addresses where it runs.
RUN useradd --create-home --uid 1000 sweeper \
    && install -d -o sweeper /work /home/sweeper/rbm-sweep /home/sweeper/mlartifacts /run/ray-token /run/db-password \
    && echo '{}' > /home/sweeper/ray_bootstrap_config.yaml
USER sweeper
WORKDIR /work
ENV PATH=/opt/rbm-sweep/bin:$PATH \
    MLFLOW_DISABLE_TELEMETRY=true \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=off
ENTRYPOINT ["rbm-sweep"]
CMD ["run", "digits"]
