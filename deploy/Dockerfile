# From the repository's root:
#   docker build -f deploy/Dockerfile -t hatesift:cpu .
#   docker build -f deploy/Dockerfile -t hatesift:train --build-arg TRAIN=yes .
#   docker build -f deploy/Dockerfile -t hatesift:cuda --build-arg DEVICE=cuda .
ARG DEVICE=cpu

FROM python:3.11-bookworm AS build
ARG DEVICE
ARG TRAIN=no
ENV PATH=/opt/hatesift/bin:$PATH PIP_NO_CACHE_DIR=1
RUN python -m venv /opt/hatesift
# PyPI's torch brings gigabytes of CUDA libraries. The next step keeps a torch that is there already.
RUN if [ "$DEVICE" = cpu ] && [ "$TRAIN" = yes ]; then \
        pip install --no-deps --index-url https://download.pytorch.org/whl/cpu 'torch<3'; \
    fi
COPY . /source
RUN if [ "$DEVICE" = cuda ] || [ "$TRAIN" = yes ]; then \
        pip install '/source[msk,s3,schemas,train]'; \
    else \
        pip install '/source[msk,parquet,s3,schemas]'; \
    fi

FROM python:3.11-slim-bookworm AS cpu

FROM cpu AS cuda
# torch runs some operations through Triton, which compiles their launchers on first use.
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev && rm -rf /var/lib/apt/lists/*
# The host lends its driver. Some clusters mount it in this folder.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility LD_LIBRARY_PATH=/usr/local/nvidia/lib64

FROM ${DEVICE}
RUN useradd --uid 10001 --user-group --create-home hatesift \
    && install -d -o hatesift -g hatesift /var/lib/hatesift /var/cache/hatesift
COPY --from=build /opt/hatesift /opt/hatesift
ENV PATH=/opt/hatesift/bin:$PATH \
    HATESIFT_HOME=/var/lib/hatesift \
    HATESIFT_CACHE_DIR=/var/cache/hatesift \
    HF_HOME=/var/cache/hatesift/hub
USER 10001:10001
WORKDIR /home/hatesift
# Fetches the starter's encoder and builds its CPU form, so that a container starts at once and with no network.
RUN ["hatesift", "score", "--device", "cpu", "--text", "What a lovely day"]
ENV HF_HUB_OFFLINE=1 HATESIFT_HOST=0.0.0.0
EXPOSE 8080 9464
ENTRYPOINT ["hatesift"]
CMD ["worker"]
