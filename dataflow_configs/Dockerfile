# One image for Dataflow's workers and for its Flex Template launcher. Build it from the repository's root:
#   docker build --platform linux/amd64 -f dataflow_configs/Dockerfile -t IMAGE .
FROM python:3.14-slim

COPY --from=apache/beam_python3.14_sdk:2.79.0 /opt/apache/beam /opt/apache/beam
COPY --from=gcr.io/dataflow-templates-base/python314-template-launcher-base:latest \
    /opt/google/dataflow/python_template_launcher /opt/google/dataflow/python_template_launcher

# Kernels are cached for one kind of CPU, so name one that every worker has.
ENV NUMBA_CPU_NAME=x86-64-v3 NUMBA_CPU_FEATURES=""
ENV C4FORGE_CACHE=/opt/c4forge/cache
ENV OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
ENV MALLOC_MMAP_THRESHOLD_=33554432 MALLOC_TRIM_THRESHOLD_=134217728
ENV FLEX_TEMPLATE_PYTHON_PY_FILE=/opt/c4forge/source/dataflow_configs/launch.py

COPY . /opt/c4forge/source
RUN python -m pip install --no-cache-dir "/opt/c4forge/source[fineweb,gcp,html,hub,multilingual]"
RUN python -m c4forge.pipelines.build.in_process

ENTRYPOINT ["/opt/apache/beam/boot"]
