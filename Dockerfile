# docker build --target cpu .   or   docker build --target cuda .
FROM python:3.14-slim AS base
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PYTHONUNBUFFERED=1
RUN useradd --system --uid 10001 --no-create-home cxr
COPY pyproject.toml README.md LICENSE /src/
COPY app /src/app
COPY models /src/models
RUN pip install /src
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health/ready')"]
ENTRYPOINT ["cxr-screen"]
# This address needs CXR_API_KEYS, or CXR_PROXY_AUTHENTICATES=true.
CMD ["serve", "--host", "0.0.0.0"]

# The CUDA libraries come as wheels; the host supplies only the driver.
FROM base AS cuda
RUN pip install "/src[cuda]"
ENV CXR_DEVICE=cuda NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER cxr

FROM base AS cpu
ENV CXR_DEVICE=cpu
USER cxr
