# One image for Ray nodes, Spark drivers and executors, and the nightly job. From the repository's root:
#     docker build -f infra/Dockerfile -t example.com/darlib:0.2.0 .
# PyPI's torch brings its CUDA libraries, so the image runs on GPU nodes as it is.
FROM apache/spark:4.3.0 AS spark

FROM python:3.14-slim-trixie
# Spark's entry point needs tini and procps, and KubeRay's probes need wget.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends openjdk-21-jre-headless procps tini wget \
    && rm -rf /var/lib/apt/lists/* \
    && ln -s /usr/lib/jvm/java-21-openjdk-* /opt/java \
    && useradd --create-home --uid 1000 darlib
COPY --from=spark /opt/entrypoint.sh /opt/

WORKDIR /app
COPY pyproject.toml constraints.txt README.md ./
COPY darlib darlib
RUN pip install --no-cache-dir --constraint constraints.txt uv \
    && uv pip install --system --no-cache --compile-bytecode --constraint constraints.txt '.[cluster]' \
    && rm -rf darlib build
COPY jobs jobs
COPY conf conf

ENV JAVA_HOME=/opt/java \
    SPARK_HOME=/usr/local/lib/python3.14/site-packages/pyspark \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    PYTHONUNBUFFERED=1 \
    RAY_USAGE_STATS_ENABLED=0
USER 1000
# It starts a Spark executor when told "executor", and runs any other command as it is.
ENTRYPOINT ["/opt/entrypoint.sh"]
CMD ["dar", "--help"]
