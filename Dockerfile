ARG PYTHON_IMAGE=python:3.11-slim

FROM ${PYTHON_IMAGE} AS build
RUN pip install --no-cache-dir uv && python -m venv /opt/precontext
COPY . /source
# The default torch for Linux brings gigabytes of CUDA libraries that CPU workers never load.
ARG TORCH_BACKEND=cpu
RUN uv pip install --no-cache --compile-bytecode --python /opt/precontext/bin/python \
    --torch-backend "${TORCH_BACKEND}" "/source[s3]"

FROM ${PYTHON_IMAGE}
# A new volume takes its owner from the folder that it covers.
RUN useradd --create-home --uid 10001 precontext && install -d -o precontext -g precontext /cache
COPY --from=build /opt/precontext /opt/precontext
ENV PATH=/opt/precontext/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    PRECONTEXT_CACHE_DIR=/cache/precontext \
    HF_HOME=/cache/huggingface
USER 10001
WORKDIR /home/precontext
ENTRYPOINT ["precontext"]
CMD ["worker"]
