# Runs rbm-sweep on one machine. Build it from the repository's root (docs/commands.md).
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
# torch's own index has the CPU build. Leave this empty for PyPI's, with CUDA.
ARG PIP_EXTRA_INDEX_URL=https://download.pytorch.org/whl/cpu
COPY . /source
RUN python3 -m venv /opt/rbm-sweep \
    && /opt/rbm-sweep/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source

FROM ${BASE}
COPY --from=build /opt/rbm-sweep /opt/rbm-sweep
RUN useradd --create-home --uid 1000 sweeper && install -d -o sweeper /work
USER sweeper
WORKDIR /work
ENV PATH=/opt/rbm-sweep/bin:$PATH
ENTRYPOINT ["rbm-sweep"]
CMD ["run", "digits"]
