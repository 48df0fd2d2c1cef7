# One image for the driver, Ray and Dask. From the repository's root:
#   docker build --file infra/Dockerfile --tag voxveil:0.5.0 .
FROM python:3.11-slim-bookworm

# KubeRay's health checks may call wget.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends wget \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home voxveil \
    && install --directory --owner voxveil /models

COPY . /source
RUN pip install --no-cache-dir --constraint /source/constraints.txt /source

# Every container mounts the same /models.
ENV VOXVEIL_CACHE=/models/voxveil \
    HF_HOME=/models/huggingface \
    HF_HUB_DISABLE_TELEMETRY=1 \
    ORT_DISABLE_TELEMETRY=1 \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=disabled: \
    OMP_NUM_THREADS=1 \
    MALLOC_MMAP_THRESHOLD_=268435456 \
    MALLOC_TRIM_THRESHOLD_=268435456

USER 10001
WORKDIR /home/voxveil
# Without this file, Ray asks cloud metadata services where it runs.
RUN echo '{}' > ray_bootstrap_config.yaml
CMD ["voxveil", "--help"]
