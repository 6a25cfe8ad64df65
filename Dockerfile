FROM python:3.11.7-slim-bookworm

# LightGBM needs OpenMP.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /opt/xp
COPY requirements.lock ./
# torch's own index has the CPU build; the default one would bring several GB of CUDA.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN pip install --no-cache-dir --no-deps --index-url "$TORCH_INDEX" torch==2.13.0 \
    && pip install --no-cache-dir --no-deps --requirement requirements.lock

COPY pyproject.toml README.md ./
COPY platform platform
COPY experiments experiments
RUN pip install --no-cache-dir --no-deps --no-build-isolation . \
    && useradd --create-home --uid 1000 xp \
    && install --directory --owner xp /project

USER 1000
WORKDIR /project
ENTRYPOINT ["xp"]
CMD ["--help"]
